/* SPDX-License-Identifier: MIT */
/* The kernel for a target of the source's size: each thread loads, operates on and stores a cell.
 */

#if HAS_LAPS
INLINE int count_laps (const CudaRingArgs *cudaring);
LAP_STAGE;

#define SUMS(i, j) \
  make_pixel (AT (sums, 0, i, j), AT (sums, 1, i, j), AT (sums, 2, i, j), AT (sums, 3, i, j))

/* The loop is around the whole cell, so that in each lap its pixels can share their samples. */
INLINE void
take_means (const CudaRingArgs *args, Cell *sums, int x, int y)
{
  Cell totals;

  EACH_PIXEL ({
    PUT (sums, i, j, make_pixel (0, 0, 0, 0));
    AT (&totals, 0, i, j) = 0;
  })
  ROLLED for (int lap = 0, n_laps = count_laps (args); lap < n_laps; lap++)
  {
    EACH_PIXEL ({
      pixel p = run_lap (args, SUMS (i, j), COLUMN_OF (i), ROW_OF (j), lap, &AT (&totals, 0, i, j));
      PUT (sums, i, j, p);
    })
  }
  EACH_PIXEL ({
    float share = 1 / AT (&totals, 0, i, j);
    UNROLLED (c, 4)
      AT (sums, c, i, j) = saturate (AT (sums, c, i, j) * share);
  })
}
#endif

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

  if (x >= out->width || y >= out->height)
    return;
#if HAS_LAPS
  Cell *sums = &cell;
  take_means (args, sums, x, y);
  FINISH_CELL (SUMS (i, j), SUMS (i, j))
#else
  Raw raw;
  fetch (in, &raw, x, y, 0);
  decode (&raw, &cell);
  if (OPERATES || HALO_X || HALO_Y) {
    FINISH_CELL (convert_gamut (GET (&cell, i, j)), load_halo (in, x + i, y + j))
  }
#endif
  store (out, &cell, x, y);
}

CELL_KERNEL (run_cell)
