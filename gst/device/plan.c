/* SPDX-License-Identifier: MIT */
#include "device/plan.h"

static gboolean
merge (CudaRingPiece *last, const CudaRingPiece *next)
{
  gssize rows = (gssize) last->rows, width = (gssize) last->width;

  if (rows == 1 && next->rows == 1 && next->src == last->src + width &&
      next->dst == last->dst + width) {
    last->width += next->width;
    return TRUE;
  }
  if (next->width == last->width && next->src_stride == last->src_stride &&
      next->dst_stride == last->dst_stride && next->src == last->src + rows * last->src_stride &&
      next->dst == last->dst + rows * last->dst_stride) {
    last->rows += next->rows;
    return TRUE;
  }
  return FALSE;
}

static void
add (GArray *pieces, CudaRingPiece piece)
{
  if (piece.width == 0 || piece.rows == 0)
    return;
  if (piece.src_stride == (gssize) piece.width && piece.dst_stride == (gssize) piece.width) {
    piece.width *= piece.rows;
    piece.src_stride = piece.dst_stride = (gssize) piece.width;
    piece.rows = 1;
  }
  if (pieces->len == 0 || !merge (&g_array_index (pieces, CudaRingPiece, pieces->len - 1), &piece))
    g_array_append_val (pieces, piece);
}

static gssize
tile_offset (const GstVideoInfo *layout, guint plane, gint x, gint y)
{
  gint stride = layout->stride[plane];
  gsize index = gst_video_tile_get_index (GST_VIDEO_FORMAT_INFO_TILE_MODE (layout->finfo), x, y,
      GST_VIDEO_TILE_X_TILES (stride), GST_VIDEO_TILE_Y_TILES (stride));

  return (gssize) (layout->offset[plane] +
      index * GST_VIDEO_FORMAT_INFO_TILE_SIZE (layout->finfo, plane));
}

/* The order of tiles depends on their number, so different grids are copied tile by tile. */
static void
add_tiles (CudaRingPlan *self, guint plane)
{
  gint src = self->src.stride[plane], dst = self->dst.stride[plane];
  gssize size = GST_VIDEO_FORMAT_INFO_TILE_SIZE (self->src.finfo, plane);

  for (gint y = 0; y < MIN (GST_VIDEO_TILE_Y_TILES (src), GST_VIDEO_TILE_Y_TILES (dst)); y++) {
    for (gint x = 0; x < MIN (GST_VIDEO_TILE_X_TILES (src), GST_VIDEO_TILE_X_TILES (dst)); x++)
      add (self->pieces,
          (CudaRingPiece){ tile_offset (&self->src, plane, x, y),
              tile_offset (&self->dst, plane, x, y), size, size, size, 1 });
  }
}

void
cudaring_plan_update (CudaRingPlan *self, const GstVideoInfo *src, const GstVideoInfo *dst)
{
  if (self->pieces && cudaring_layout_equal (&self->src, src) &&
      cudaring_layout_equal (&self->dst, dst))
    return;

  cudaring_plan_clear (self);
  *self = (CudaRingPlan){ *src, *dst, g_array_new (FALSE, FALSE, sizeof (CudaRingPiece)) };
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (src); i++) {
    CudaRingPlane from = cudaring_layout_get_plane (src, i),
                  to = cudaring_layout_get_plane (dst, i);

    if (cudaring_layout_is_tiled (src, i) && src->stride[i] != dst->stride[i])
      add_tiles (self, i);
    else
      add (self->pieces,
          (CudaRingPiece){ from.offset, to.offset, from.stride, to.stride,
              MIN (from.width, to.width), from.rows });
  }
}

gboolean
cudaring_plan_run (const CudaRingPlan *self, CudaRingDevice *device, GstCudaStream *stream,
    const guint8 *src, guint8 *dst, GError **error)
{
  for (guint i = 0; i < self->pieces->len; i++) {
    if (!cudaring_device_copy (
            device, stream, &g_array_index (self->pieces, CudaRingPiece, i), src, dst, error))
      return FALSE;
  }
  return TRUE;
}

void
cudaring_plan_clear (CudaRingPlan *self)
{
  g_clear_pointer (&self->pieces, g_array_unref);
}
