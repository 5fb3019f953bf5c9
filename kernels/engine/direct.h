/* SPDX-License-Identifier: MIT */
/* The kernel for a target of the source's size: each thread loads, operates on and stores a cell. */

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
  fetch (in, &raw, x, y);
  decode (&raw, &cell);
  if (OPERATES || HALO_X || HALO_Y)
    FINISH_CELL (convert_gamut (GET (&cell, i, j)), load_halo (in, x + i, y + j))
  store (out, &cell, x, y);
}

CELL_KERNEL (run_cell)
