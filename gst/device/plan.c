/* SPDX-License-Identifier: MIT */
#include "device/plan.h"

#include "device/crew.h"

#define CACHE_LINE 64
/* One core has copied less before a second one wakes. */
#define SHARED_SIZE (1 << 20)
#define N_SHARES 64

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
add (CudaRingPlan *self, CudaRingPiece piece)
{
  GArray *pieces = self->pieces;

  self->size += piece.width * piece.rows;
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
      add (self,
          (CudaRingPiece){ tile_offset (&self->src, plane, x, y),
              tile_offset (&self->dst, plane, x, y), size, size, size, 1 });
  }
}

gboolean
cudaring_plan_update (CudaRingPlan *self, const GstVideoInfo *src, const GstVideoInfo *dst)
{
  if (self->pieces && cudaring_layout_equal (&self->src, src) &&
      cudaring_layout_equal (&self->dst, dst))
    return FALSE;

  cudaring_plan_clear (self);
  *self = (CudaRingPlan){ *src, *dst, g_array_new (FALSE, FALSE, sizeof (CudaRingPiece)), 0, 0 };
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (src); i++) {
    CudaRingPlane from = cudaring_layout_get_plane (src, i),
                  to = cudaring_layout_get_plane (dst, i);

    if (cudaring_layout_is_tiled (src, i) && src->stride[i] != dst->stride[i])
      add_tiles (self, i);
    else
      add (self,
          (CudaRingPiece){ from.offset, to.offset, from.stride, to.stride,
              MIN (from.width, to.width), from.rows });
  }
  return TRUE;
}

void
cudaring_plan_chain (const CudaRingPlan *self, CudaRingPlan *first, CudaRingPlan *second)
{
  gssize offset = 0;

  cudaring_plan_clear (first);
  cudaring_plan_clear (second);
  *first = (CudaRingPlan){ .pieces = g_array_copy (self->pieces), .size = self->size };
  *second = (CudaRingPlan){ .pieces = g_array_copy (self->pieces), .size = self->size };
  for (guint i = 0; i < self->pieces->len; i++) {
    CudaRingPiece *in = &g_array_index (first->pieces, CudaRingPiece, i),
                  *out = &g_array_index (second->pieces, CudaRingPiece, i);

    in->dst = out->src = offset;
    in->dst_stride = out->src_stride = (gssize) in->width;
    offset += (gssize) (in->width * in->rows);
  }
}

/* Where part @index of @length begins, in whole units */
static gsize
boundary (gsize length, guint index, guint n_parts, gsize unit)
{
  return index == n_parts ? length : length * index / n_parts / unit * unit;
}

static CudaRingPiece
cut (CudaRingPiece piece, guint first, guint end, guint n_parts)
{
  if (piece.rows == 1) {
    gsize start = boundary (piece.width, first, n_parts, CACHE_LINE);

    piece.src += (gssize) start;
    piece.dst += (gssize) start;
    piece.width = boundary (piece.width, end, n_parts, CACHE_LINE) - start;
  } else {
    gsize start = boundary (piece.rows, first, n_parts, 1);

    piece.src += (gssize) start * piece.src_stride;
    piece.dst += (gssize) start * piece.dst_stride;
    piece.rows = boundary (piece.rows, end, n_parts, 1) - start;
  }
  return piece;
}

gboolean
cudaring_plan_run_parts (const CudaRingPlan *self, guint first, guint end, guint n_parts,
    CudaRingDevice *device, GstCudaStream *stream, const guint8 *src, guint8 *dst, GError **error)
{
  for (guint i = 0; i < self->pieces->len; i++) {
    CudaRingPiece piece = cut (g_array_index (self->pieces, CudaRingPiece, i), first, end, n_parts);

    if (piece.width > 0 && piece.rows > 0 &&
        !cudaring_device_copy (device, stream, &piece, src, dst, error))
      return FALSE;
  }
  return TRUE;
}

typedef struct {
  const CudaRingPlan *plan;
  CudaRingDevice *host;
  const guint8 *src;
  guint8 *dst;
} SharedRun;

static void
run_shares (const void *args, unsigned width, unsigned first, unsigned end)
{
  const SharedRun *run = args;

  cudaring_plan_run_parts (
      run->plan, first, end, N_SHARES, run->host, NULL, run->src, run->dst, NULL);
}

gboolean
cudaring_plan_run (CudaRingPlan *self, CudaRingDevice *device, GstCudaStream *stream,
    const guint8 *src, guint8 *dst, GError **error)
{
  if (device->context || self->size < SHARED_SIZE)
    return cudaring_plan_run_parts (self, 0, 1, 1, device, stream, src, dst, error);
  cudaring_crew_run (run_shares, &(SharedRun){ self, device, src, dst }, 1, N_SHARES, &self->cost);
  return TRUE;
}

void
cudaring_plan_clear (CudaRingPlan *self)
{
  g_clear_pointer (&self->pieces, g_array_unref);
}
