/* SPDX-License-Identifier: MIT */
#include "device/layout.h"

#include <string.h>

/* The texture alignment of every GPU divides this. It is fixed so that a reader can judge a
 * layout before it has opened a GPU. */
#define PITCH_ALIGNMENT 512
#define PALETTE_SIZE 1024

static gboolean
is_palette (const GstVideoInfo *layout, guint plane)
{
  return GST_VIDEO_FORMAT_INFO_HAS_PALETTE (layout->finfo) && plane == 1;
}

gboolean
cudaring_layout_is_tiled (const GstVideoInfo *layout, guint plane)
{
  return GST_VIDEO_FORMAT_INFO_IS_TILED (layout->finfo) && !is_palette (layout, plane);
}

static gint
default_stride (const GstVideoInfo *layout, guint plane)
{
  GstVideoInfo plain;

  gst_video_info_set_interlaced_format (&plain, GST_VIDEO_INFO_FORMAT (layout),
      layout->interlace_mode, layout->width, layout->height);
  return plain.stride[plane];
}

CudaRingPlane
cudaring_layout_get_plane (const GstVideoInfo *layout, guint plane)
{
  const GstVideoFormatInfo *format = layout->finfo;
  CudaRingPlane result = { (gssize) layout->offset[plane], layout->stride[plane], 0, 0 };
  gint components[GST_VIDEO_MAX_COMPONENTS];

  if (is_palette (layout, plane))
    return (CudaRingPlane){ result.offset, PALETTE_SIZE, PALETTE_SIZE, 1 };

  if (cudaring_layout_is_tiled (layout, plane)) {
    result.width = (gsize) GST_VIDEO_TILE_X_TILES (layout->stride[plane]) *
        GST_VIDEO_FORMAT_INFO_TILE_SIZE (format, plane);
    result.stride = (gssize) result.width;
    result.rows = GST_VIDEO_TILE_Y_TILES (layout->stride[plane]);
    return result;
  }

  gst_video_format_info_component (format, plane, components);
  result.rows = GST_VIDEO_INFO_COMP_HEIGHT (layout, components[0]);
  /* The widest component decides: YUY2 of odd width ends in a whole pair of pixels. */
  for (guint i = 0; i < GST_VIDEO_MAX_COMPONENTS && components[i] >= 0; i++)
    result.width = MAX (result.width,
        (gsize) GST_VIDEO_INFO_COMP_WIDTH (layout, components[i]) *
            GST_VIDEO_INFO_COMP_PSTRIDE (layout, components[i]));
  /* Where pixels are packed in groups, as in v210, only the stride tells. */
  if (result.width == 0 || GST_VIDEO_FORMAT_INFO_FLAGS (format) & GST_VIDEO_FORMAT_FLAG_COMPLEX)
    result.width = MIN (default_stride (layout, plane), ABS (result.stride));
  return result;
}

gboolean
cudaring_layout_equal (const GstVideoInfo *a, const GstVideoInfo *b)
{
  if (a->finfo != b->finfo || a->width != b->width ||
      GST_VIDEO_INFO_FIELD_HEIGHT (a) != GST_VIDEO_INFO_FIELD_HEIGHT (b))
    return FALSE;
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (a); i++) {
    if (a->offset[i] != b->offset[i] || a->stride[i] != b->stride[i])
      return FALSE;
  }
  return TRUE;
}

gboolean
cudaring_layout_plane_fits (const GstVideoInfo *layout, guint index, gsize size)
{
  CudaRingPlane plane = cudaring_layout_get_plane (layout, index);

  if (cudaring_layout_is_tiled (layout, index)) {
    gint needed = default_stride (layout, index);

    if (GST_VIDEO_TILE_X_TILES (layout->stride[index]) < GST_VIDEO_TILE_X_TILES (needed) ||
        GST_VIDEO_TILE_Y_TILES (layout->stride[index]) < GST_VIDEO_TILE_Y_TILES (needed))
      return FALSE;
  }
  if (layout->offset[index] > size || plane.width == 0 || (gsize) ABS (plane.stride) < plane.width)
    return FALSE;

  gssize last_row = plane.offset + plane.stride * ((gssize) plane.rows - 1);
  return last_row >= 0 && MAX (plane.offset, last_row) + plane.width <= size;
}

gboolean
cudaring_layout_fits (const GstVideoInfo *layout, gsize size)
{
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (layout); i++) {
    if (!cudaring_layout_plane_fits (layout, i, size))
      return FALSE;
  }
  return TRUE;
}

gboolean
cudaring_format_is_for_cuda (GstVideoFormat format)
{
  g_auto (GStrv) names = g_strsplit_set (CUDARING_CUDA_FORMATS, "{ ,}", -1);

  return g_strv_contains ((const gchar *const *) names, gst_video_format_to_string (format));
}

gboolean
cudaring_format_is_only_ours (GstVideoFormat format)
{
  return format == GST_VIDEO_FORMAT_GRAY8 || format == GST_VIDEO_FORMAT_GRAY16_LE;
}

void
cudaring_layout_make_pitched (GstVideoInfo *layout)
{
  gsize pitch = 0, rows = 0;

  if (!cudaring_format_is_for_cuda (GST_VIDEO_INFO_FORMAT (layout)))
    return;
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (layout); i++)
    pitch =
        MAX (pitch, GST_ROUND_UP_N (cudaring_layout_get_plane (layout, i).width, PITCH_ALIGNMENT));
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (layout); i++) {
    layout->stride[i] = (gint) pitch;
    layout->offset[i] = pitch * rows;
    rows += cudaring_layout_get_plane (layout, i).rows;
  }
  /* Upstream allocates an even height for 4:2:0, and may count on the extra row. */
  layout->size = pitch * (rows + layout->height % 2);
}
