/* SPDX-License-Identifier: MIT */
#include "pictures.h"

#include <gst/check/gstcheck.h>

static GstMemory *
random_memory (gsize size, GRand *random)
{
  /* Some of GStreamer's unpacking reads a little past the last row. */
  guint8 *data = g_malloc0 (size + 64);

  for (gsize i = 0; i < size; i++)
    data[i] = g_rand_int (random);
  return gst_memory_new_wrapped (0, data, size, 0, size, data, g_free);
}

GstVideoInfo
picture_info (GstVideoFormat format, gint width, gint height)
{
  GstVideoInfo info;

  /* At some odd widths, GStreamer's stride for packed 10-bit formats is too short for the chroma.
   */
  if (gst_video_format_get_info (format)->pixel_stride[0] == 0)
    width = GST_ROUND_UP_2 (width);
  gst_video_info_set_format (&info, format, width, height);
  return info;
}

GstBuffer *
picture_new (const GstVideoInfo *info, PictureStyle style, GRand *random)
{
  const GstVideoFormatInfo *format = info->finfo;
  GstBuffer *buffer = gst_buffer_new ();
  GstVideoInfo layout = *info;

  if (style != PICTURE_PLAIN)
    gst_video_info_set_format (&layout, format->format,
        info->width + g_rand_int_range (random, 1, 300),
        info->height + g_rand_int_range (random, 0, 70));

  if (style != PICTURE_SPLIT)
    gst_buffer_append_memory (buffer, random_memory (layout.size, random));
  for (guint i = 0; i < format->n_planes; i++) {
    gsize size = (i + 1 < format->n_planes ? layout.offset[i + 1] : layout.size) - layout.offset[i];

    if (style == PICTURE_SPLIT)
      gst_buffer_append_memory (buffer, random_memory (size, random));
    if (style == PICTURE_BOTTOM_UP && !GST_VIDEO_FORMAT_INFO_IS_TILED (format) &&
        !GST_VIDEO_FORMAT_INFO_HAS_PALETTE (format)) {
      layout.offset[i] += size - layout.stride[i];
      layout.stride[i] = -layout.stride[i];
    }
  }
  if (style != PICTURE_PLAIN)
    gst_buffer_add_video_meta_full (buffer, GST_VIDEO_FRAME_FLAG_NONE, format->format, info->width,
        info->height, format->n_planes, layout.offset, layout.stride);
  return buffer;
}

/* By GStreamer's unpacking, which owes nothing to the plans under test */
GBytes *
pixels_of (GstBuffer *buffer, const GstVideoInfo *info)
{
  const GstVideoFormatInfo *format = info->finfo;
  gsize row =
      (gsize) info->width * gst_video_format_get_info (format->unpack_format)->pixel_stride[0];
  guint8 *pixels = g_malloc0 (row * info->height + 1024);
  GstVideoFrame frame;

  fail_unless (gst_video_frame_map (&frame, info, buffer, GST_MAP_READ));
  for (gint y = 0; y < info->height; y++)
    format->unpack_func (format, GST_VIDEO_PACK_FLAG_NONE, pixels + y * row, frame.data,
        frame.info.stride, 0, y, info->width);
  gst_video_frame_unmap (&frame);
  return g_bytes_new_take (pixels, row * info->height);
}

GBytes *
pixels_of_sample (GstSample *sample)
{
  GstVideoInfo info;

  fail_unless (sample && gst_video_info_from_caps (&info, gst_sample_get_caps (sample)));
  return pixels_of (gst_sample_get_buffer (sample), &info);
}

gboolean
pixels_equal (GstBuffer *a, GstBuffer *b, const GstVideoInfo *info)
{
  g_autoptr (GBytes) first = pixels_of (a, info), second = pixels_of (b, info);

  return g_bytes_equal (first, second);
}
