/* SPDX-License-Identifier: MIT */
/* The kernel for a resampling with few taps: each pixel reads its own from the source. The pixels
 * of a cell share their weights and addresses. */

#define IS_PATCH (TAPS_U <= 2 && TAPS_V <= 2)
/* If nothing is clamped before the filter, it can sum the levels as they are stored. */
#ifdef IN_KR
#define SUMS_LEVELS 0
#else
#define SUMS_LEVELS (!IN_CLAMPS && !IN_SUB_X)
#endif

INLINE pixel
gather (const CudaRingArgs *args, int x, int y)
{
  const CudaRingImage *in = &args->frames.in;
  const CudaRingTaps *taps = &args->taps;
  int u = TURNS ? y : x, v = TURNS ? x : y;
  int across = max (min (u, taps->u.end - 1) - taps->u.start, 0);
  int down = max (min (v, taps->v.end - 1) - taps->v.start, 0);
  int left = taps->u.firsts[across], top = taps->v.firsts[down];
  float sums[4];
  pixel patch[2][2];

  if (IS_PATCH && !SUMS_LEVELS)
    load_patch (in, left, top, TAPS_U, TAPS_V, patch);
  UNROLLED (c, 4) {
    sums[c] = SUMS_LEVELS && IN_OFFSET (c) != 0 ? (float) IN_OFFSET (c) : -0.0f;
    UNROLLED (j, TAPS_V) {
      float row = -0.0f; /* which, unlike 0, the compiler may leave out of a sum */

      if (!CARRIES (c))
        continue;
      UNROLLED (i, TAPS_U) {
        float weight = TAPS_U > 1 ? weight_of (&taps->u, across, i) : 1;

        row += SUMS_LEVELS ? weight * LEVEL_SCALE (c) * load_level (in, c, left + i, top + j)
                           : weight *
                CHANNEL (IS_PATCH ? patch[j % 2][i % 2] : load_pixel (in, left + i, top + j), c);
      }
      sums[c] += TAPS_V > 1 ? weight_of (&taps->v, down, j) * row : row;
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
