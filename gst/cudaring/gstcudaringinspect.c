/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringinspect.h"

#include "cudaring/handle.h"
#include "cudaring/record.h"
#include "device/device.h"
#include "ring/status.h"

gchar **
gst_cuda_ring_list_channels (const gchar *pattern, const gchar *directory)
{
  return cudaring_address_list (pattern ? pattern : "*", directory);
}

static GstStructure *
describe_reader (const CudaRingStatus *status, const CudaRingReaderStatus *reader)
{
  const gchar *delivery = "leaky";

  if (reader->delivery == CUDARING_DELIVERY_LATEST)
    delivery = "latest";
  else if (cudaring_is_lossless (reader->delivery, status->liveness))
    delivery = "lossless";
  return gst_structure_new ("reader", "pid", G_TYPE_INT, reader->pid, "delivery", G_TYPE_STRING,
      delivery, "group", G_TYPE_STRING, reader->group[0] ? reader->group : NULL, "held",
      G_TYPE_UINT, reader->held, "dropped", G_TYPE_UINT64, reader->dropped, NULL);
}

GstStructure *
gst_cuda_ring_inspect_channel (const gchar *channel, const gchar *directory, GError **error)
{
  g_autoptr (CudaRingAddress) address = cudaring_address_new (channel, directory, error);
  g_autofree CudaRingStatus *status = address ? cudaring_status_fetch (address, error) : NULL;
  CudaRingStream stream = {};
  GValue readers = G_VALUE_INIT;

  if (!status)
    return NULL;
  cudaring_init ();
  cudaring_stream_read (&stream, status->stream_info, status->stream_size, NULL);

  gboolean has_ring =
      status->memory >= CUDARING_MEMORY_DEVICE && status->memory <= CUDARING_MEMORY_HOST;
  GstStructure *result = gst_structure_new ("application/x-cudaring-channel", "name", G_TYPE_STRING,
      channel, "pid", G_TYPE_INT, status->pid, "caps", GST_TYPE_CAPS, stream.caps, "memory",
      G_TYPE_STRING, has_ring ? cudaring_memory_name (status->memory) : NULL, "live",
      G_TYPE_BOOLEAN, status->liveness == CUDARING_LIVENESS_LIVE, "ended", G_TYPE_BOOLEAN,
      status->has_ended != 0, "slots", G_TYPE_UINT, status->window, "published", G_TYPE_UINT64,
      status->published, "rate", G_TYPE_DOUBLE, status->rate, "dropped", G_TYPE_UINT64,
      status->dropped, NULL);
  cudaring_stream_clear (&stream);

  gst_value_array_init (&readers, status->n_readers);
  for (guint i = 0; i < status->n_readers; i++) {
    GValue reader = G_VALUE_INIT;

    g_value_take_boxed (
        g_value_init (&reader, GST_TYPE_STRUCTURE), describe_reader (status, &status->readers[i]));
    gst_value_array_append_and_take_value (&readers, &reader);
  }
  gst_structure_take_value (result, "readers", &readers);
  return result;
}
