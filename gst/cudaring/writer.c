/* SPDX-License-Identifier: MIT */
/* What all writers do: keep the stream's caps and tags, put frames in the ring, and describe them.
 */
#include "cudaring/writer-private.h"

#include "cudaring/gstcudaringmeta.h"
#include "cudaring/metas.h"
#include "cudaring/pool.h"
#include "cudaring/surface.h"
#include "device/tensor.h"
#include "ring/error.h"
#include "ring/wait.h"

#include <sys/random.h>

GstCudaStream *
cudaring_placed_get_stream (const CudaRingPlaced *placed)
{
  GstMemory *memory = gst_buffer_peek_memory (placed->buffer, 0);

  return GST_MEMORY_FLAG_IS_SET (memory, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC)
      ? placed->loan->view.stream
      : NULL;
}

void
cudaring_placed_clear (CudaRingPlaced *placed)
{
  gst_clear_buffer (&placed->buffer);
}

gpointer
cudaring_writer_alloc (gsize size, const CudaRingWriterOps *ops, GstElement *owner)
{
  CudaRingWriter *self = g_atomic_rc_box_alloc0 (size);

  self->ops = ops;
  self->owner = owner;
  self->stats = cudaring_stats_new ();
  self->copier = cudaring_copier_new (owner, self->stats);
  self->ring = cudaring_store_new ();
  self->stream_info = g_byte_array_new ();
  self->frame_info = g_byte_array_new ();
  return self;
}

static void
writer_clear (gpointer data)
{
  CudaRingWriter *self = data;

  self->ops->clear (self);
  cudaring_copier_free (self->copier);
  cudaring_stats_free (self->stats);
  cudaring_store_unref (self->ring);
  g_byte_array_unref (self->stream_info);
  g_byte_array_unref (self->frame_info);
}

void
cudaring_writer_unref (CudaRingWriter *self)
{
  g_atomic_rc_box_release_full (self, writer_clear);
}

void
cudaring_writer_free (CudaRingWriter *self)
{
  cudaring_writer_close (self);
  cudaring_writer_unref (self);
}

void
cudaring_writer_close (CudaRingWriter *self)
{
  self->ops->close (self);
  self->id = 0;
  cudaring_store_close (self->ring);
  cudaring_stream_clear (&self->stream);
  cudaring_slot_format_clear (&self->format);
  cudaring_copier_reset (self->copier);
}

gboolean
cudaring_writer_set_caps (CudaRingWriter *self, GstCaps *caps, CudaRingDevice *device,
    CudaRingMemory memory, GError **error)
{
  CudaRingSlotFormat *format = &self->format;

  g_byte_array_set_size (self->stream_info, 0);
  if (!cudaring_stream_set_caps (&self->stream, caps, error))
    return FALSE;

  if (!format->device || format->device->context != device->context) {
    cudaring_slot_format_clear (format);
    if (!cudaring_device_new_stream (device, &format->stream, error))
      return FALSE;
    format->device = cudaring_device_ref (device);
  }

  /* A format that no CUDA element takes would be uploaded only to be downloaded again. */
  if (memory == CUDARING_MEMORY_AUTO && !device->context)
    memory = CUDARING_MEMORY_HOST;
  else if (memory == CUDARING_MEMORY_AUTO)
    memory = device->exports_memory &&
            (cudaring_caps_are_cuda (caps) || cudaring_caps_are_tensor (caps) ||
                cudaring_format_is_for_cuda (GST_VIDEO_INFO_FORMAT (&self->stream.info)))
        ? CUDARING_MEMORY_DEVICE
        : CUDARING_MEMORY_MAPPED;
  else if (memory == CUDARING_MEMORY_DEVICE && !device->exports_memory)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "The memory of %s cannot be shared between processes. Use memory=mapped.", device->name);

  format->memory = memory;
  format->as_cuda = memory == CUDARING_MEMORY_DEVICE || memory == CUDARING_MEMORY_PRESENTABLE ||
      (memory == CUDARING_MEMORY_MAPPED && cudaring_caps_are_cuda (caps));
  format->layout = self->stream.info;
  if (memory != CUDARING_MEMORY_HOST)
    cudaring_layout_make_pitched (&format->layout);
  cudaring_stats_set_device (self->stats, GST_OBJECT (self->owner), device, memory);
  return cudaring_store_prepare (self->ring, format, error);
}

void
cudaring_writer_set_tags (CudaRingWriter *self, GstTagList *tags)
{
  gst_tag_list_replace (&self->stream.tags[gst_tag_list_get_scope (tags)], tags);
  g_byte_array_set_size (self->stream_info, 0);
}

void
cudaring_writer_start_stream (CudaRingWriter *self)
{
  gst_clear_tag_list (&self->stream.tags[GST_TAG_SCOPE_STREAM]);
  g_byte_array_set_size (self->stream_info, 0);
  if (self->ended)
    self->epoch++;
  self->ended = FALSE;
}

void
cudaring_writer_set_latency (CudaRingWriter *self, gboolean live, GstClockTime latency)
{
  self->latency = latency;
  self->ops->set_live (self, live);
}

void
cudaring_writer_offer_pool (CudaRingWriter *self, GstQuery *query)
{
  CudaRingSlotFormat format = self->format;
  GstCaps *caps;

  gst_query_parse_allocation (query, &caps, NULL);
  if (!caps || !format.device)
    return;

  if (cudaring_caps_are_cuda (caps) == format.as_cuda) {
    cudaring_pool_offer (query, caps, self->ring, &format, self->owner);
  } else if (format.as_cuda && format.memory != CUDARING_MEMORY_MAPPED) {
    /* The frame must be uploaded. From pinned memory, that is quick and needs no waiting. */
    format.memory = CUDARING_MEMORY_MAPPED;
    format.as_cuda = FALSE;
    cudaring_pool_offer (query, caps, NULL, &format, self->owner);
  }
}

static gboolean
is_in_place (CudaRingWriter *self, GstBuffer *buffer, CudaRingPlaced *placed)
{
  placed->loan = cudaring_loan_from_buffer (buffer);
  if (!placed->loan || !cudaring_store_has (self->ring, placed->loan))
    return FALSE;

  const GstMemory *memory = gst_buffer_peek_memory (buffer, 0);
  if (memory->offset != 0 || !cudaring_layout_fits (&placed->layout, memory->size))
    return FALSE;
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (&placed->layout); i++) {
    if (placed->layout.stride[i] < 0)
      return FALSE;
  }
  return TRUE;
}

gboolean
cudaring_writer_place (
    CudaRingWriter *self, GstBuffer *buffer, CudaRingPlaced *placed, GError **error)
{
  const GstVideoInfo *info = &self->stream.info;

  if (!self->format.device)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "A frame arrived without caps. Give the source raw video caps.");
  if (!cudaring_buffer_check_crop (buffer, info, error) ||
      !cudaring_buffer_get_layout (buffer, info, &placed->layout, error))
    return FALSE;
  if (is_in_place (self, buffer, placed)) {
    placed->buffer = gst_buffer_ref (buffer);
    return cudaring_loan_settle (placed->loan, error);
  }

  placed->buffer = cudaring_store_acquire (self->ring, &self->format, error);
  if (!placed->buffer)
    return FALSE;
  placed->copied = TRUE;
  placed->loan = cudaring_loan_from_buffer (placed->buffer);
  placed->layout = self->format.layout;
  return cudaring_copier_copy (self->copier, info, buffer, placed->buffer, error) &&
      cudaring_loan_settle (placed->loan, error);
}

gboolean
cudaring_payload_check (GBytes *payload, GError **error)
{
  return !payload || g_bytes_get_size (payload) <= GST_CUDA_RING_MAX_PAYLOAD ||
      cudaring_fail (error, CUDARING_ERROR_INVALID,
          "A payload has %zu bytes, and a frame carries up to %d. Send larger data as a tensor.",
          g_bytes_get_size (payload), GST_CUDA_RING_MAX_PAYLOAD);
}

gboolean
cudaring_writer_describe (CudaRingWriter *self, GstBuffer *buffer, const CudaRingPlaced *placed,
    const CudaRingFrameExtras *extras, CudaRingRecordHeader *header, GError **error)
{
  guint64 now = header->time;
  const GstCudaRingMeta *meta = gst_buffer_get_cuda_ring_meta (buffer);
  CudaRingFrameInfo info;

  if (meta && !cudaring_payload_check (meta->payload, error))
    return FALSE;
  /* Not GLib's generator, which a forked child shares with its siblings */
  if (self->id == 0 && getrandom (&self->id, sizeof self->id, 0) < 0)
    return cudaring_fail_errno (error, "Could not draw a number for the writer");
  cudaring_frame_info_fill (&info, buffer, extras->segment, &placed->layout);
  info.capture_time = meta && GST_CLOCK_TIME_IS_VALID (meta->capture_time)
      ? meta->capture_time
      : now - MIN (extras->age, now);
  info.capture_utc = meta && GST_CLOCK_TIME_IS_VALID (meta->capture_utc)
      ? meta->capture_utc
      : cudaring_to_utc (info.capture_time);
  info.tag = meta && extras->tag == 0 ? meta->tag : extras->tag;
  info.latency = self->latency;
  info.writer = self->id;
  info.epoch = self->epoch;

  g_byte_array_set_size (self->frame_info, 0);
  g_byte_array_append (self->frame_info, (const guint8 *) &info, sizeof info);
  cudaring_metas_write (buffer, self->frame_info);
  if (self->frame_info->len > CUDARING_MAX_FRAME_INFO)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "A frame's metas take %zu bytes, and a channel carries %zu. Remove some before the sink.",
        self->frame_info->len - sizeof info, CUDARING_MAX_FRAME_INFO - sizeof info);

  if (self->stream_info->len == 0) {
    self->stream_serial = MAX (self->stream_serial + 1, 1);
    if (!cudaring_stream_write (&self->stream, self->stream_info, error))
      return FALSE;
  }
  *header = (CudaRingRecordHeader){ now, placed->loan->chunk->info.ring, placed->loan->slot,
    self->frame_info->len, self->stream_info->len, self->stream_serial, info.tag };
  return TRUE;
}

GstFlowReturn
cudaring_writer_publish (CudaRingWriter *self, GstBuffer *buffer, const CudaRingFrameExtras *extras,
    gboolean may_wait, GError **error)
{
  return self->ops->publish (self, buffer, extras, may_wait, error);
}

void
cudaring_writer_flush (CudaRingWriter *self)
{
  self->epoch++;
  self->ops->flush (self);
}

void
cudaring_writer_end (CudaRingWriter *self)
{
  self->ended = TRUE;
  self->ops->end (self);
}

GstFlowReturn
cudaring_writer_drain (CudaRingWriter *self, GError **error)
{
  return self->ops->drain (self, error);
}

void
cudaring_writer_set_interrupted (CudaRingWriter *self, gboolean interrupted)
{
  self->ops->set_interrupted (self, interrupted);
}

GstStructure *
cudaring_writer_get_stats (CudaRingWriter *self)
{
  GstStructure *stats = self->ops->get_stats (self);
  guint64 bytes;
  guint n_slots;

  cudaring_store_get_size (self->ring, &n_slots, &bytes);
  gst_structure_set (stats, "ring-slots", G_TYPE_UINT64, (guint64) n_slots, "ring-bytes",
      G_TYPE_UINT64, bytes, NULL);
  return stats;
}
