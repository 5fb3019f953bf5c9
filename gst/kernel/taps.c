/* SPDX-License-Identifier: MIT */
#include "kernel/taps.h"

#include <gst/gst.h>
#include <math.h>

typedef gdouble Real;
#define INLINE static inline
#define ROLLED
#define UNROLLED(i, n) for (int i = 0; i < (n); i++)
#define min MIN
#define max MAX
#define clamp CLAMP
#include "kernels/engine/weights.h"

gint
cudaring_axis_count_taps (const CudaRingAxis *axis)
{
  return count_taps (axis);
}

/* Makes room for @size zeros, and returns where. */
static gsize
extend (GArray *bytes, gsize size)
{
  gsize at = bytes->len;

  g_array_set_size (bytes, at + size);
  return at;
}

/* They come first. Returns the number in each group. */
static gint
append_steps (GArray *bytes, const CudaRingAxis *axis, CudaRingDescent *descent)
{
  gint n_steps = 1;

  for (gint group = 0; group < descent->n_groups; group++) {
    gint n_needed = put_steps (axis, descent->stepping, group, NULL, 0);

    n_steps = MAX (n_steps, n_needed);
  }

  gint n_batches = (n_steps - 1) / descent->batch + 1;
  descent->batch = (n_steps - 1) / n_batches + 1;
  n_steps = n_batches * descent->batch;
  /* The kernel looks a batch ahead. */
  extend (bytes, ((gsize) descent->n_groups * n_steps + descent->batch) * sizeof (CudaRingStep));
  for (gint group = 0; group < descent->n_groups; group++)
    put_steps (axis, descent->stepping, group,
        (CudaRingStep *) bytes->data + (gsize) group * n_steps, n_steps);
  return n_steps;
}

static CudaRingWeights
outline_weights (const CudaRingAxis *axis)
{
  return (CudaRingWeights){ .n_taps = count_taps (axis), .start = axis->first, .end = axis->end };
}

static CudaRingWeights
append_weights (GArray *bytes, const CudaRingAxis *axis)
{
  CudaRingWeights table = outline_weights (axis);
  gsize length = count_entries (axis), firsts_at = extend (bytes, length * sizeof (gint)),
        weights_at = extend (bytes, length * table.n_taps * sizeof (gfloat));

  for (gint n = 0; n < (gint) length; n++)
    put_weights (
        axis, n, (gint *) (bytes->data + firsts_at), (gfloat *) (bytes->data + weights_at));
  table.firsts = (const gint *) firsts_at;
  table.weights = (const gfloat *) weights_at;
  return table;
}

GBytes *
cudaring_taps_build (CudaRingTaps *taps, const CudaRingAxis *across, const CudaRingAxis *down,
    CudaRingDescent *descent)
{
  GArray *bytes = g_array_new (FALSE, TRUE, 1);

  if (descent)
    taps->n_steps = append_steps (bytes, down, descent);
  taps->v = descent ? outline_weights (down) : append_weights (bytes, down);
  taps->u = append_weights (bytes, across);

  gsize size = bytes->len;
  return g_bytes_new_take (g_array_free (bytes, FALSE), size);
}

static void
rebase (CudaRingWeights *axis, const guint8 *base)
{
  axis->firsts = (const gint *) (base + (gsize) axis->firsts);
  axis->weights = (const gfloat *) (base + (gsize) axis->weights);
}

void
cudaring_taps_rebase (CudaRingTaps *taps, const guint8 *base)
{
  taps->steps = (const CudaRingStep *) base;
  rebase (&taps->u, base);
  rebase (&taps->v, base);
}

/* The steps that can touch @n_rows, wherever those start */
static gint
count_steps_over (gint n_rows)
{
  return n_rows / CUDARING_STEP_ROWS + 1;
}

gsize
cudaring_taps_outline (
    CudaRingTaps *taps, const CudaRingAxis *across, const CudaRingAxis *down, gint batch)
{
  /* From the first line's window to the last one's. A tensor has no halo. */
  gint shift = (gint) ((CUDARING_GROUP_LINES - 1) * fabs (down->pitch) + CUDARING_NUDGE) + 1;

  taps->u = outline_weights (across);
  taps->v = outline_weights (down);
  gint n_steps = MIN (count_steps_over (shift + taps->v.n_taps),
      CUDARING_GROUP_LINES * count_steps_over (taps->v.n_taps));
  taps->n_steps = (n_steps + batch - 1) / batch * batch;

  gsize size = (gsize) (CUDARING_STRIP_GROUPS * taps->n_steps + batch) * sizeof (CudaRingStep) +
      count_entries (across) * (sizeof (gint) + taps->u.n_taps * sizeof (gfloat));
  return GST_ROUND_UP_N (size, 128);
}
