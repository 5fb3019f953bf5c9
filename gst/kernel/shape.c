/* SPDX-License-Identifier: MIT */
/* How a pass's work is cut up. None of this changes the result. The numbers are those that were
 * quickest on an H100, and on a processor with AVX-512. */
#include "kernel/passes.h"

#include <math.h>

#define THREADS 128
#define MAX_UNROLLED_TAPS 16
#define MAX_BATCH 4
#define MAX_KEPT_STEPS 48
#define ROAMING_BATCH 2
/* Of the 48 KiB that any GPU gives a block. The steps and a batch's arguments take the rest. */
#define MAX_SHARED (44 << 10)
static_assert (MAX_SHARED + (MAX_KEPT_STEPS + MAX_BATCH) * sizeof (CudaRingStep) +
        sizeof (CudaRingArgs) + sizeof (CudaRingRows) <=
    48 << 10);

static guint
divide_up (guint n, guint by)
{
  return (n + by - 1) / by;
}

/* In the plane that has the most */
static guint
bytes_a_pixel (const CudaRingFormat *format)
{
  guint most = 1;

  for (guint p = 0; p < 4; p++) {
    CudaRingUnit unit = cudaring_format_get_unit (format, p);

    most = MAX (most, unit.bytes >> unit.sub[0]);
  }
  return most;
}

static gint64
count_taps (const CudaRingPass *pass)
{
  return (gint64) cudaring_axis_count_taps (&pass->axes[0]) *
      cudaring_axis_count_taps (&pass->axes[1]);
}

/* The shape of a pass that roams suits the large rectangles, which are most of the work. */
static gdouble
pitch_of (const CudaRingPass *pass)
{
  return pass->roams ? 2 : fabs (pass->axes[0].pitch);
}

static gboolean
shrinks (const CudaRingPass *pass)
{
  return pitch_of (pass) > 1.2;
}

static gboolean
enlarges (const CudaRingPass *pass)
{
  return pitch_of (pass) < 0.7;
}

/* Gathering converts a source pixel for each tap, and tiles do so about once. But the host can only
 * vectorise tiles. */
static gboolean
gathers (const CudaRingPass *pass, gboolean on_gpu)
{
  if (!on_gpu)
    return pass->axes[0].size < 64 && count_taps (pass) <= 4;
  if (pass->in.format.sub[0])
    return count_taps (pass) <= (enlarges (pass) ? 1 : 4);
  return count_taps (pass) <= (shrinks (pass) ? 16 : 4);
}

static void
choose_cell (const CudaRingPass *pass, gint cell[2])
{
  guint in_bytes = bytes_a_pixel (&pass->in.format),
        bytes = MAX (in_bytes, bytes_a_pixel (&pass->out.format));

  if (pass->resamples) {
    /* A warp's reads lie further apart the more it shrinks. */
    cell[0] = !shrinks (pass) ? 4 : count_taps (pass) > 4 ? 1 : 2;
    cell[1] = pass->in.format.sub[0] && !shrinks (pass) ? 2 : 4;
  } else if (pass->samples) {
    for (guint i = 0; i < 2; i++)
      cell[i] = pass->cell[i] ? 1 << (g_bit_storage (pass->cell[i]) - 1) : 2;
    /* A halo takes registers too. */
    if (cudaring_pass_has_halo (pass, 0) && MAX (cell[0], 2) * cell[1] > 8)
      cell[cell[0] < cell[1]] /= 2;
  } else {
    /* A warp is quickest when each thread moves 16 bytes that follow the last one's. */
    cell[0] = !pass->uses_previous && (bytes <= 2 || (in_bytes == 3 && bytes == 3)) ? 8 : 4;
    cell[1] = cell[0] == 8 || pass->n_stages > 0 ? 2 : 4;
  }
}

static void
shape_cells (CudaRingPass *pass, gboolean on_gpu)
{
  const CudaRingFormat *in = &pass->in.format, *out = &pass->out.format;
  CudaRingShape *shape = &pass->shape;

  *shape =
      (CudaRingShape){ .cell = { pass->resamples ? 4 : 128, 4 }, .threads = 1, .block_width = 1 };
  if (on_gpu) {
    choose_cell (pass, shape->cell);
    /* A turned warp is made square, so that its rows are long on both sides. */
    shape->block_width = pass->turns ? 4 : 32;
    shape->threads = THREADS;
  }
  for (guint i = 0; i < 2; i++) {
    shape->read[i] = shape->cell[i] = MAX (shape->cell[i], 1 << MAX (in->sub[i], out->sub[i]));
    shape->grid[i] = divide_up (out->size[i],
        shape->cell[i] * (i ? shape->threads / shape->block_width : shape->block_width));
    shape->taps[i] = pass->resamples ? cudaring_axis_count_taps (&pass->axes[i]) : 0;
  }
  if (pass->resamples)
    pass->tables = cudaring_taps_build (&pass->taps, &pass->axes[0], &pass->axes[1], NULL);
}

/* The tile's length along u: the longest that one span feeds, evened out over the row */
static gint
choose_tile (CudaRingPass *pass, gint limit)
{
  const CudaRingAxis *across = &pass->axes[0];
  CudaRingShape *shape = &pass->shape;
  gint granule = pass->turns ? 2 : MAX (shape->cell[0], 8);
  gdouble spare = shape->span - cudaring_axis_count_taps (across) - shape->read[0];
  gint fits = pass->roams
      ? limit
      : (gint) CLAMP (spare / fabs (across->pitch) + 1 - cudaring_pass_has_halo (pass, pass->turns),
            0, limit);

  shape->chunked = fits < granule || pass->roams;
  fits = MAX (fits / granule, 1) * granule;
  return (gint) divide_up (divide_up (across->size, divide_up (across->size, fits)), granule) *
      granule;
}

static gsize
shared_bytes (const CudaRingPass *pass)
{
  const CudaRingShape *shape = &pass->shape;
  gsize channels = pass->raw_yuv ? 0 : 3,
        lines = CUDARING_GROUP_LINES + cudaring_pass_has_halo (pass, !pass->turns);

  for (gsize c = channels; c < 4; c++)
    channels += pass->in.format.components[c].depth > 0;
  return sizeof (gfloat) * shape->groups *
      ((shape->span + shape->span / 32) * (channels * lines + 1) +
          channels * lines * (shape->max_tile_u + 4));
}

static void
fit_tile (CudaRingPass *pass, gint limit)
{
  pass->taps.tile_u = choose_tile (pass, pass->turns ? 32 : limit);
  pass->shape.max_tile_u = GST_ROUND_UP_32 (pass->taps.tile_u);
}

static void
shape_gpu_tiles (CudaRingPass *pass)
{
  CudaRingShape *shape = &pass->shape;

  shape->cell[0] = 4;
  shape->read[0] = enlarges (pass) ? 2 : 4;
  shape->span = pass->turns ? 64 : enlarges (pass) ? 128 : pitch_of (pass) > 1.7 ? 512 : 256;
  for (fit_tile (pass, 256); shared_bytes (pass) > MAX_SHARED; fit_tile (pass, 256))
    shape->span /= 2;

  /* When it shrinks, the first phase is most of the work, and no thread should sit that out. */
  shape->threads = shrinks (pass) && shape->groups * shape->span < THREADS * shape->read[0]
      ? THREADS / 2
      : THREADS;
  shape->max_registers = 32 * shape->read[0];
  if (!shape->chunked && cudaring_axis_count_taps (&pass->axes[0]) <= MAX_UNROLLED_TAPS)
    shape->taps[0] = cudaring_axis_count_taps (&pass->axes[0]);
}

static void
shape_tiles (CudaRingPass *pass, gboolean on_gpu)
{
  CudaRingShape *shape = &pass->shape;

  /* A turned tile is made square, so that its rows are long on both sides. */
  *shape = (CudaRingShape){
    .cell = { 32, 1 << pass->out.format.sub[1] },
    .read = { 64, CUDARING_STEP_ROWS },
    .reads_odd = pass->in.sites[1] == CUDARING_SITE_CENTRED,
    .groups = pass->turns ? 8 : 1,
    .span = pass->turns ? 256 : 1024,
    .threads = 1,
  };
  if (on_gpu)
    shape_gpu_tiles (pass);
  else
    fit_tile (pass, 512);
  shape->grid[0] = divide_up (pass->axes[0].size, pass->taps.tile_u);
  shape->grid[1] = divide_up (pass->axes[1].size, shape->groups * CUDARING_GROUP_LINES);

  if (pass->roams) {
    shape->batch = on_gpu ? ROAMING_BATCH : 1;
    return;
  }

  CudaRingDescent descent = { { 1 << pass->in.format.sub[1], shape->reads_odd,
                                  cudaring_pass_has_halo (pass, !pass->turns) },
    (gint) shape->grid[1] * shape->groups, on_gpu ? MAX_BATCH : 1 };
  pass->tables = cudaring_taps_build (&pass->taps, &pass->axes[0], &pass->axes[1], &descent);
  shape->batch = descent.batch;
  if (on_gpu && shape->groups * pass->taps.n_steps <= MAX_KEPT_STEPS)
    shape->kept_steps = MAX_KEPT_STEPS;
}

void
cudaring_pass_choose_shape (CudaRingPass *pass, gboolean on_gpu)
{
  if (pass->roams || (pass->resamples && !gathers (pass, on_gpu)))
    shape_tiles (pass, on_gpu);
  else
    shape_cells (pass, on_gpu);
}

/* Tiles take any number of threads, and cells have the most already. */
void
cudaring_shapes_match (CudaRingShape *a, CudaRingShape *b)
{
  a->threads = b->threads = MAX (a->threads, b->threads);
  a->max_registers = b->max_registers = MAX (a->max_registers, b->max_registers);
}
