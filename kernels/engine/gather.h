/* SPDX-License-Identifier: MIT */
/* The kernel for a resampling with few taps: each pixel reads its own from the source. The pixels
 * of a cell share their weights and addresses. */

#define IS_PATCH (TAPS_U <= 2 && TAPS_V <= 2)

INLINE pixel
gather (const CudaRingArgs *args, int x, int y)
{
  const CudaRingTaps *taps = &args->taps;
  int u = TURNS ? y : x, v = TURNS ? x : y;
  int across = max (min (u, taps->u.end - 1) - taps->u.start, 0);
  int down = max (min (v, taps->v.end - 1) - taps->v.start, 0);
  int left = taps->u.firsts[across], top = taps->v.firsts[down];
  float sums[4] = { 0, 0, 0, 0 };
  pixel patch[2][2];

  if (IS_PATCH)
    load_patch (&args->frames.in, left, top, TAPS_U, TAPS_V, patch);
  UNROLLED (j, TAPS_V) {
    UNROLLED (i, TAPS_U) {
      pixel p = IS_PATCH ? patch[j % 2][i % 2] : load_pixel (&args->frames.in, left + i, top + j);
      float weight = (TAPS_U > 1 ? weight_of (&taps->u, across, i) : 1) *
          (TAPS_V > 1 ? weight_of (&taps->v, down, j) : 1);

      UNROLLED (c, 4)
        sums[c] = i + j == 0 ? weight * CHANNEL (p, c) : sums[c] + weight * CHANNEL (p, c);
    }
  }
  return finish_resampling (taps, sums, u, v);
}

INLINE void
run_cell (const CudaRingArgs *args, int cell_x, int cell_y)
{
  const CudaRingImage *out = &args->frames.out;
  int x = cell_x * CELL_W, y = cell_y * CELL_H;
  Cell cell;

  if (x >= out->width || y >= out->height)
    return;
  FINISH_CELL (gather (args, x + i, y + j), gather (args, max (x + i, 0), max (y + j, 0)))
  store (out, &cell, x, y);
}

CELL_KERNEL (run_cell)
