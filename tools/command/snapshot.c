/* SPDX-License-Identifier: MIT */
/* `snapshot`. Its reader is passive, so that looking at a file neither starts nor ends it. */
#include "command.h"

static const gchar *
get_media_type (const gchar *file, GError **error)
{
  g_autofree gchar *name = g_ascii_strdown (file, -1);

  if (g_str_has_suffix (name, ".png"))
    return "image/png";
  if (g_str_has_suffix (name, ".jpg") || g_str_has_suffix (name, ".jpeg"))
    return "image/jpeg";
  g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "The file must end in .png or .jpg.");
  return NULL;
}

static GstSample *
grab (const gchar *channel, gdouble seconds, GError **error)
{
  g_autoptr (GstStructure) status =
      gst_cuda_ring_inspect_channel (channel, command_directory, error);
  g_autoptr (GstCudaRingReader) reader = status
      ? gst_cuda_ring_reader_new (channel, error, "directory", command_directory, "passive", TRUE,
            "delivery", GST_CUDA_RING_DELIVERY_LATEST, "memory", GST_CUDA_RING_MEMORY_HOST, NULL)
      : NULL;
  g_autoptr (GstCudaRingFrame) frame = reader
      ? gst_cuda_ring_reader_receive (reader, NULL, GST_CUDA_RING_ANY_TAG,
            GST_CUDA_RING_RECEIVE_NONE, (GstClockTime) (CLAMP (seconds, 0, 1e6) * GST_SECOND), NULL,
            error)
      : NULL;
  const GstCudaRingFrameInfo *info = frame ? gst_cuda_ring_frame_get_info (frame, error) : NULL;

  if (info && info->format == GST_VIDEO_FORMAT_UNKNOWN)
    g_set_error (error, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_INVALID,
        "Channel \"%s\" carries tensors, which are no picture. Read them with cudaring.Reader.",
        channel);
  else if (info)
    return gst_sample_new (gst_cuda_ring_frame_get_buffer (frame, NULL), info->caps, NULL, NULL);
  return NULL;
}

gboolean
command_snapshot (gchar ***args, GError **error)
{
  gdouble seconds = 5;
  const GOptionEntry options[] = {
    { "timeout", 't', 0, G_OPTION_ARG_DOUBLE, &seconds, "How long to wait for a frame (5)",
        "SECONDS" },
    {},
  };
  GstMapInfo map;

  if (!command_parse (args, "CHANNEL FILE", 2, 2, options, error))
    return FALSE;

  const gchar *file = (*args)[2], *media_type = get_media_type (file, error);
  g_autoptr (GstSample) frame = media_type ? grab ((*args)[1], seconds, error) : NULL;
  if (!frame)
    return FALSE;

  g_autoptr (GstCaps) caps = gst_caps_new_empty_simple (media_type);
  g_autoptr (GstSample) picture = gst_video_convert_sample (frame, caps, 60 * GST_SECOND, error);
  if (!picture || !gst_buffer_map (gst_sample_get_buffer (picture), &map, GST_MAP_READ))
    return FALSE;

  gboolean ok = g_file_set_contents (file, (const gchar *) map.data, (gssize) map.size, error);
  gst_buffer_unmap (gst_sample_get_buffer (picture), &map);
  return ok;
}
