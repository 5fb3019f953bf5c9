/* SPDX-License-Identifier: MIT */
/* The kernel for a target of the source's size: each thread loads, operates on and stores a cell.
 */

INLINE int get_bound (const CudaRingArgs *cudaring);

INLINE pixel
load_halo (const CudaRingImage *in, int x, int y)
{
  return convert_gamut (load_pixel (in, clamp (x, 0, in->width - 1), clamp (y, 0, in->height - 1)));
}

INLINE void
run_cell (const CudaRingArgs *args, int cell_x, int cell_y)
{
  const CudaRingImage *in = &args->frames.in, *out = &args->frames.out;
  int x = cell_x * CELL_W, y = cell_y * CELL_H;
  Cell cell;
  Raw raw;

  if (x >= out->width || y >= out->height)
    return;
  fetch (in, &raw, x, y, 0);
  decode (&raw, &cell);
#define FINISH FINISH_CELL (convert_gamut (GET (&cell, i, j)), load_halo (in, x + i, y + j))
#ifdef BOUNDS
  /* A copy of the operations for each bound, in which that is a constant */
  CudaRingArgs bounded = *args;
  args = &bounded;
  bounded.bound = get_bound (args);
#define FINISH_WITHIN(n) \
  if (bounded.bound <= n) { \
    bounded.bound = n; \
    FINISH \
  } else
  BOUNDS (FINISH_WITHIN)
#endif
  if (OPERATES || HALO_X || HALO_Y) {
    FINISH
  }
  store (out, &cell, x, y);
}

CELL_KERNEL (run_cell)
