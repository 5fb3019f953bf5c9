/* SPDX-License-Identifier: MIT */
/* The kernel for a resampling with many taps. A block of threads makes a tile in three phases: it
 * filters down the source's columns as it converts them, filters across the sums, and finishes the
 * tile's cells. The source is read SPAN columns at a time, which is once unless it shrinks a lot.
 */

#define HALO_U (TURNS ? HALO_Y : HALO_X)
#define HALO_V (TURNS ? HALO_X : HALO_Y)
#define LINES (CUDARING_GROUP_LINES + HALO_V)
#define TILE_V (CUDARING_GROUP_LINES * GROUPS)
#define SLOT(c) \
  (((c) > 0 && CARRIES (0)) + ((c) > 1 && CARRIES (1)) + ((c) > 2 && CARRIES (2)) + \
      ((c) > 3 && CARRIES (3)))
#define COLUMN COLUMN_FLOATS (SLOT (4) * LINES)

#define ALIGNED __attribute__ ((aligned (4 * MARGIN)))

typedef struct {
  CudaRingStep steps[KEPT_STEPS + BATCH];
  ALIGNED float columns[GROUPS][SPREAD (SPAN)][COLUMN];
#if TURNS
  float tile[SLOT (4)][HALO_Y + MAX_TILE_U][(HALO_X + TILE_V) | 1];
#define TILE_AT(c, u, v) shared->tile[SLOT (c)][HALO_Y + (u)][HALO_X + (v)]
#else
  ALIGNED float tile[SLOT (4)][HALO_Y + TILE_V][HALO_X * MARGIN + MAX_TILE_U];
#define TILE_AT(c, u, v) shared->tile[SLOT (c)][HALO_Y + (v)][HALO_X * MARGIN + (u)]
#endif
} Shared;

/* Line @n of a group. The halo is the last, so that the others keep their numbers. */
#define LINE_V(n) ((n) < CUDARING_GROUP_LINES ? (n) : -1)

typedef float Sums[SLOT (4)][LINES][READ_W];

INLINE void
add_step (Sums sums, const CudaRingStep *step, const Block *block)
{
  EACH (n, LINES) {
    float upper = step->weights[n][0], lower = step->weights[n][1];

    if (!(step->lines >> n & 1))
      continue;
    UNROLLED (c, 4)
      if (CARRIES (c))
        EACH (i, READ_W)
          sums[SLOT (c)][n][i] =
              sums[SLOT (c)][n][i] + upper * AT (block, c, i, 0) + lower * AT (block, c, i, 1);
  }
}

INLINE void
filter_down (
    const CudaRingArgs *args, const CudaRingStep *steps, int x, float (*columns)[COLUMN], int first)
{
  const CudaRingImage *in = &args->frames.in;
  Sums sums = { { { 0 } } };
  Raw raws[BATCH];
  Block block;

  /* Memory is slow to answer, so rows are asked for a batch of steps before they are used. */
  EACH (s, BATCH)
    fetch (in, &raws[s], x, 0, &steps[s].rows);
  ROLLED for (int left = args->taps.n_steps; left > 0; left -= BATCH, steps += BATCH)
  {
    EACH (s, BATCH) {
      const CudaRingStep step = steps[s];
      const CudaRingRows ahead = steps[BATCH + s].rows;

      decode (&raws[s], &block);
      if (left > BATCH)
        fetch (in, &raws[s], x, 0, &ahead);
      add_step (sums, &step, &block);
    }
  }

  EACH (i, READ_W)
    UNROLLED (slot, SLOT (4))
      UNROLLED (n, LINES)
        columns[SPREAD (first) + i][slot * LINES + n] = sums[slot][n][i];
}

/* Adds the columns from @start to column @u of the picture, which is column @tile_u of the tile. */
INLINE void
filter_across (
    const CudaRingTaps *taps, Shared *shared, int group, int u, int tile_u, int start, bool adds)
{
  int first = taps->u.firsts[u] - start;
  int begin = CHUNKED ? max (-first, 0) : 0,
      end = CHUNKED ? min (N_TAPS_U (taps), SPAN - first) : N_TAPS_U (taps);
  float sums[COLUMN] = { 0 };

#if TAPS_U
  EACH (k, end) {
#else
  PARTLY_UNROLLED for (int k = begin; k < end; k++)
  {
#endif
    float weight = weight_of (&taps->u, u, k);
    const float *column = shared->columns[group][SPREAD ((unsigned) (first + k))];

    EACH (n, COLUMN)
      sums[n] += weight * column[n];
  }

  UNROLLED (c, 4) {
    UNROLLED (n, LINES) {
      if (!CARRIES (c) || (LINE_V (n) < 0 && group > 0))
        continue;

      float *to = &TILE_AT (c, tile_u, CUDARING_GROUP_LINES * group + LINE_V (n));
      *to = CHUNKED && adds ? *to + sums[SLOT (c) * LINES + n] : sums[SLOT (c) * LINES + n];
    }
  }
}

INLINE void
fill_tile (const CudaRingArgs *args, Shared *shared, int u, int v)
{
  const CudaRingTaps *taps = &args->taps;
  int low = max (u - HALO_U, taps->u.start) - taps->u.start,
      high = min (u + taps->tile_u, taps->u.end) - taps->u.start;

  if (low >= high || v + TILE_V <= taps->v.start || v - HALO_V >= taps->v.end)
    return;

  /* In a mirror image, the first is the last. */
  int one = taps->u.firsts[low], other = taps->u.firsts[high - 1];
  int begin = min (one, other) & -READ_W, end = max (one, other) + N_TAPS_U (taps), start = begin;

  const CudaRingStep *steps = taps->steps + v / CUDARING_GROUP_LINES * taps->n_steps;

  /* A GPU answers a thread's loads in order, so a step would wait behind the rows ahead. */
  if (KEPT_STEPS) {
    EACH_THREAD (i, GROUPS * taps->n_steps * (int) (sizeof *steps / sizeof steps->rows))
      ((CudaRingRows *) shared->steps)[i] = ((const CudaRingRows *) steps)[i];
    BARRIER ();
    steps = shared->steps;
  }

  do {
    EACH_THREAD (item, GROUPS * (SPAN / READ_W)) {
      int group = item / (SPAN / READ_W), first = item % (SPAN / READ_W) * READ_W;

      if (start + first < end)
        filter_down (
            args, steps + group * taps->n_steps, start + first, shared->columns[group], first);
    }
    BARRIER ();
    EACH_THREAD (item, GROUPS * (high - low)) {
      int at = low + item / GROUPS;

      filter_across (taps, shared, item % GROUPS, at, at + taps->u.start - u, start, start > begin);
    }
    BARRIER ();
    start += SPAN;
  } while (CHUNKED && start < end);
}

/* The target's pixel at @x and @y, in the tile that starts at @tile_u and @tile_v */
INLINE pixel
get_resampled (const CudaRingTaps *taps, const Shared *shared, int tile_u, int tile_v, int x, int y)
{
  int u = TURNS ? y : x, v = TURNS ? x : y;
  float sums[4];

  /* What was never filled is padding, or lies outside the target. */
  UNROLLED (c, 4)
    sums[c] = CARRIES (c) ? TILE_AT (c, u - tile_u, v - tile_v) : 0; /* NOLINT */
  return finish_resampling (taps, sums, u, v);
}

INLINE void
run_block (const CudaRingArgs *args, Shared *shared, int tile_x, int tile_y)
{
  const CudaRingImage *out = &args->frames.out;
  const CudaRingTaps *taps = &args->taps;
  const int across = (TURNS ? TILE_V : MAX_TILE_U) / CELL_W;
  const int down = (TURNS ? MAX_TILE_U : TILE_V) / CELL_H;
  int u = tile_x * taps->tile_u, v = tile_y * TILE_V;

  fill_tile (args, shared, u, v);
  EACH_THREAD (item, across * down) {
    int left = item % across * CELL_W, top = item / across * CELL_H;
    int x = (TURNS ? v : u) + left, y = (TURNS ? u : v) + top;
    Cell cell;

    if ((TURNS ? top : left) >= taps->tile_u || x >= out->width || y >= out->height)
      continue;
    FINISH_CELL (get_resampled (taps, shared, u, v, x + i, y + j),
        get_resampled (taps, shared, u, v, max (x + i, 0), max (y + j, 0)))
    store (out, &cell, x, y);
  }
}
