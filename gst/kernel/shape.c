/* SPDX-License-Identifier: MIT */
/* How a pass's work is cut up. None of this changes the result. */
#include "kernel/passes.h"

#include <math.h>

#define TILE_THREADS 128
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

static void
shape_cells (CudaRingPass *pass, gboolean on_gpu)
{
  const CudaRingFormat *in = &pass->in.format, *out = &pass->out.format;
  guint bytes = MAX (bytes_a_pixel (in), bytes_a_pixel (out));
  CudaRingShape *shape = &pass->shape;

  if (!on_gpu) {
    *shape = (CudaRingShape){ .cell = { tune ("T_CW", 128), tune ("T_CH", 4) }, .block = { 1, 1 } };
  } else if (pass->samples) {
    /* Neighbours in a warp then read neighbouring pixels, and a column shares its samples. */
    *shape = (CudaRingShape){ .cell = { tune ("T_CW", 2), tune ("T_CH", 4) }, .block = { tune ("T_BX", 32), tune ("T_BY", 4) } };
  } else {
    /* A warp is quickest when each thread moves 16 bytes that follow the last one's. */
    *shape = (CudaRingShape){ .cell = { tune ("T_CW", bytes > 2 ? 4 : 8), tune ("T_CH", bytes > 2 ? 4 : 2) }, .block = { tune ("T_BX", 32), tune ("T_BY", 4) } };
  }
  for (guint i = 0; i < 2; i++) {
    shape->read[i] = shape->cell[i] = MAX (shape->cell[i], 1 << MAX (in->sub[i], out->sub[i]));
    shape->grid[i] = divide_up (out->size[i], shape->cell[i]);
  }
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
    .block = { on_gpu ? tune ("T_THREADS", TILE_THREADS) : 1, 1 },
  };
  if (on_gpu)
    shape->span = tune ("T_SPAN", pass->turns ? 64 : pitch > 2.5 ? 512 : pitch > 0.6 ? 256 : 128);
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
  pass->tables = cudaring_taps_build (&pass->taps, &pass->axes[0], &pass->axes[1], (gint) shape->grid[1] * shape->groups,
      1 << pass->in.format.sub[1], cudaring_pass_has_halo (pass, !pass->turns));
}

void
cudaring_pass_choose_shape (CudaRingPass *pass, gboolean on_gpu)
{
  if (pass->resamples)
    shape_tiles (pass, on_gpu);
  else
    shape_cells (pass, on_gpu);
}
