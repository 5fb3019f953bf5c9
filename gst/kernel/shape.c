/* SPDX-License-Identifier: MIT */
/* How a pass's work is cut up. None of this changes the result. */
#include "kernel/passes.h"

#include <math.h>

#define THREADS 128
#define MAX_UNROLLED_TAPS 16
#define MAX_BATCH 4
/* Of the 48 KiB that any GPU gives a block */
#define MAX_SHARED (44 << 10)

static gint
tune (const gchar *name, gint usual)
{
  const gchar *text = g_getenv (name);

  return text ? atoi (text) : usual;
}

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

static gint
count_taps (const CudaRingPass *pass)
{
  return cudaring_axis_count_taps (&pass->axes[0]) * cudaring_axis_count_taps (&pass->axes[1]);
}

static gboolean
is_small (const CudaRingPass *pass)
{
  return pass->axes[0].size < 64;
}

gboolean
cudaring_pass_wants_converted_source (const CudaRingPass *pass, gboolean on_gpu)
{
  return tune ("T_MODE", 0) == 2;
}

static gboolean
gathers (const CudaRingPass *pass, gboolean on_gpu)
{
  if (!on_gpu)
    return is_small (pass) && count_taps (pass) <= 4;
  return tune ("T_MODE", count_taps (pass) <= 4);
}

static void
choose_cell (const CudaRingPass *pass, gint cell[2])
{
  guint in_bytes = bytes_a_pixel (&pass->in.format), bytes = MAX (in_bytes, bytes_a_pixel (&pass->out.format));

  if (pass->resamples) {
    cell[0] = 4;
    cell[1] = count_taps (pass) == 1 ? 4 : 2;
  } else if (pass->samples) {
    /* The powers of two that are asked for */
    cell[0] = pass->cell[0] ? 1 << (g_bit_storage (pass->cell[0]) - 1) : 2;
    cell[1] = pass->cell[1] ? 1 << (g_bit_storage (pass->cell[1]) - 1) : 2;
  } else {
    /* A warp is quickest when each thread moves 16 bytes that follow the last one's. */
    cell[0] = bytes <= 2 || (in_bytes == 3 && bytes == 3) ? 8 : 4;
    cell[1] = cell[0] == 8 || pass->n_stages > 0 ? 2 : 4;
  }
}

static void
shape_cells (CudaRingPass *pass, gboolean on_gpu)
{
  const CudaRingFormat *in = &pass->in.format, *out = &pass->out.format;
  CudaRingShape *shape = &pass->shape;

  *shape = (CudaRingShape){ .cell = { pass->resamples ? 4 : 128, 4 }, .block = { 1, 1 } };
  if (on_gpu) {
    choose_cell (pass, shape->cell);
    /* A turned warp is made square, so that its rows are long on both sides. */
    shape->block[0] = tune ("T_BX", pass->turns ? 8 : 32);
    shape->block[1] = tune ("T_THREADS", THREADS) / shape->block[0];
    shape->cell[0] = tune ("T_CW", shape->cell[0]);
    shape->cell[1] = tune ("T_CH", shape->cell[1]);
  }
  for (guint i = 0; i < 2; i++) {
    shape->read[i] = shape->cell[i] = MAX (shape->cell[i], 1 << MAX (in->sub[i], out->sub[i]));
    shape->grid[i] = divide_up (out->size[i], shape->cell[i]);
    shape->taps[i] = pass->resamples ? cudaring_axis_count_taps (&pass->axes[i]) : 0;
  }
  if (pass->resamples)
    pass->tables = cudaring_taps_build (&pass->taps, &pass->axes[0], &pass->axes[1], NULL);
}

/* The tile's length along u: the longest that one span feeds, evened out over the row */
static gint
choose_tile (CudaRingPass *pass, gint granule, gint limit)
{
  const CudaRingAxis *across = &pass->axes[0];
  CudaRingShape *shape = &pass->shape;
  gdouble spare = shape->span - cudaring_axis_count_taps (across) - shape->read[0];
  gint fits = (gint) CLAMP (spare / fabs (across->pitch) + 1 - cudaring_pass_has_halo (pass, pass->turns), 0, limit);

  shape->chunked = fits < granule;
  fits = MAX (fits / granule, 1) * granule;
  return (gint) divide_up (divide_up (across->size, divide_up (across->size, fits)), granule) * granule;
}

static gsize
shared_bytes (const CudaRingPass *pass)
{
  const CudaRingShape *shape = &pass->shape;
  gsize channels = pass->raw_yuv ? 0 : 3, lines = CUDARING_GROUP_LINES + cudaring_pass_has_halo (pass, !pass->turns);

  for (guint c = channels; c < 4; c++)
    channels += pass->in.format.components[c].depth > 0;
  return sizeof (gfloat) * shape->groups *
      ((shape->span + shape->span / 32) * (channels * lines + 1) + channels * lines * (shape->max_tile_u + 4));
}

static void
shape_tiles (CudaRingPass *pass, gboolean on_gpu)
{
  const CudaRingFormat *out = &pass->out.format;
  gdouble pitch = fabs (pass->axes[0].pitch);
  CudaRingShape *shape = &pass->shape;

  /* A turned tile is made square, so that its rows are long on both sides. */
  *shape = (CudaRingShape){
    .cell = { on_gpu ? tune ("T_CW", 4) : 32, MAX (tune ("T_CH", 1), 1 << out->sub[1]) },
    .read = { on_gpu ? tune ("T_RW", 4) : tune ("T_RW", 64), CUDARING_STEP_ROWS },
    .groups = pass->turns ? 8 : 1,
    .block = { on_gpu ? tune ("T_THREADS", THREADS) : 1, 1 },
  };
  if (on_gpu)
    shape->span = tune ("T_SPAN", pass->turns ? 64 : pitch > 1.7 ? 512 : pitch > 0.6 ? 256 : 128);
  else
    shape->span = tune ("T_SPAN", pass->turns ? 256 : 1024);

  for (;; shape->span /= 2) {
    gint granule = pass->turns ? 2 : MAX (shape->cell[0], 8);

    pass->taps.tile_u = choose_tile (pass, granule, tune ("T_LIMIT", pass->turns ? 32 : on_gpu ? 256 : 512));
    shape->max_tile_u = GST_ROUND_UP_32 (pass->taps.tile_u);
    if (!on_gpu || shared_bytes (pass) <= MAX_SHARED)
      break;
  }
  shape->grid[0] = divide_up (pass->axes[0].size, pass->taps.tile_u) * shape->block[0];
  shape->grid[1] = divide_up (pass->axes[1].size, shape->groups * CUDARING_GROUP_LINES);
  shape->reads_odd = pass->in.sites[1] == CUDARING_SITE_CENTRED;

  CudaRingStepping stepping = { (gint) shape->grid[1] * shape->groups, 1 << pass->in.format.sub[1], shape->reads_odd,
    cudaring_pass_has_halo (pass, !pass->turns), on_gpu ? tune ("T_BATCH", MAX_BATCH) : 1 };
  pass->tables = cudaring_taps_build (&pass->taps, &pass->axes[0], &pass->axes[1], &stepping);
  shape->batch = stepping.batch;
  if (on_gpu && !shape->chunked && pass->taps.u.n_taps <= tune ("T_TAPS", MAX_UNROLLED_TAPS))
    shape->taps[0] = pass->taps.u.n_taps;
}

void
cudaring_pass_choose_shape (CudaRingPass *pass, gboolean on_gpu)
{
  if (pass->resamples && !gathers (pass, on_gpu))
    shape_tiles (pass, on_gpu);
  else
    shape_cells (pass, on_gpu);
}
