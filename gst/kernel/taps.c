/* SPDX-License-Identifier: MIT */
/* Filters are centred, widened, cut at the edges and normalised as Pillow's are. */
#include "kernel/taps.h"

#include <math.h>

#define LINES (CUDARING_GROUP_LINES + 1)
/* Settles a tie that rounding could tip either way */
#define NUDGE 1e-7

static gdouble
sinc (gdouble x)
{
  return x == 0 ? 1 : sin (G_PI * x) / (G_PI * x);
}

static gdouble
radius_of (CudaRingMethod method)
{
  return method == CUDARING_METHOD_LANCZOS ? 3 : method == CUDARING_METHOD_BICUBIC ? 2 : 1;
}

static gdouble
weigh (CudaRingMethod method, gdouble x)
{
  if (x >= radius_of (method))
    return 0;
  if (method == CUDARING_METHOD_LANCZOS)
    return sinc (x) * sinc (x / 3);
  if (method == CUDARING_METHOD_BICUBIC)
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
  return 1 - x;
}

static gdouble
widening_of (const CudaRingAxis *axis)
{
  return axis->method == CUDARING_METHOD_BILINEAR ? 1 : MAX (fabs (axis->pitch), 1);
}

/* Also where the samples of source and output coincide, and every method comes to that */
static gboolean
takes_nearest (const CudaRingAxis *axis)
{
  return axis->method == CUDARING_METHOD_NEAREST ||
      (fabs (fabs (axis->pitch) - 1) < NUDGE &&
          fabs (axis->origin - floor (axis->origin) - 0.5) < NUDGE);
}

gint
cudaring_axis_count_taps (const CudaRingAxis *axis)
{
  gint n = (gint) ceil (2 * radius_of (axis->method) * widening_of (axis) - NUDGE);

  return takes_nearest (axis) ? 1 : MIN (n, axis->high - axis->low);
}

/* Fills in as many @weights as there are taps, and returns the source sample of the first. */
static gint
get_weights (const CudaRingAxis *axis, gint n, gdouble *weights)
{
  gdouble centre = CLAMP (axis->origin + n * axis->pitch, axis->low, axis->high), total = 0;
  gdouble widening = widening_of (axis);
  gint n_taps = cudaring_axis_count_taps (axis);

  if (takes_nearest (axis)) {
    weights[0] = 1;
    return MIN ((gint) (centre + NUDGE), axis->high - 1);
  }

  gint first = (gint) floor (centre - radius_of (axis->method) * widening + 0.5);
  first = CLAMP (first, axis->low, axis->high - n_taps);
  for (gint k = 0; k < n_taps; k++)
    total += weights[k] = weigh (axis->method, fabs (first + k + 0.5 - centre) / widening);
  for (gint k = 0; k < n_taps; k++)
    weights[k] /= total;
  return first;
}

/* The steps that cover the rows on which a group's lines draw. Rows with no weight are left out. */
static GArray *
build_group (
    const CudaRingAxis *axis, gint group, const CudaRingStepping *stepping, gdouble *weights)
{
  GArray *steps = g_array_new (FALSE, TRUE, sizeof (CudaRingStep));
  gint n_taps = cudaring_axis_count_taps (axis), firsts[LINES], low = G_MAXINT, high = 0;

  for (gint line = 0; line < LINES; line++) {
    gint n = group * CUDARING_GROUP_LINES + (line < CUDARING_GROUP_LINES ? line : -1);

    firsts[line] = -n_taps;
    if (n < axis->first || n >= axis->end || (line == CUDARING_GROUP_LINES && !stepping->halo))
      continue;
    firsts[line] = get_weights (axis, n, weights + (gsize) line * n_taps);
    low = MIN (low, firsts[line]);
    high = MAX (high, firsts[line] + n_taps);
  }

  CudaRingStep *step = NULL;
  for (gint y = low; y < high; y++) {
    for (gint line = 0; line < LINES; line++) {
      gint k = y - firsts[line];

      if (k < 0 || k >= n_taps || weights[line * n_taps + k] == 0)
        continue;
      if (!step || y >= step->y + CUDARING_STEP_ROWS) {
        g_array_set_size (steps, steps->len + 1);
        step = &g_array_index (steps, CudaRingStep, steps->len - 1);
        step->y = y - (y + stepping->phase) % stepping->period;
      }
      step->lines |= 1U << line;
      step->weights[line][y - step->y] = (gfloat) weights[line * n_taps + k];
    }
  }
  return steps;
}

/* Makes room for @size zeros, and returns where. */
static gsize
extend (GArray *bytes, gsize size)
{
  gsize at = bytes->len;

  g_array_set_size (bytes, at + size);
  return at;
}

/* Returns the number of steps in each group. */
static gint
append_steps (GArray *bytes, const CudaRingAxis *axis, CudaRingStepping *stepping)
{
  g_autoptr (GPtrArray) groups = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  g_autofree gdouble *weights = g_new (gdouble, LINES * (gsize) cudaring_axis_count_taps (axis));
  gint n_steps = 1;

  for (gint group = 0; group < stepping->n_groups; group++) {
    GArray *steps = build_group (axis, group, stepping, weights);

    n_steps = MAX (n_steps, (gint) steps->len);
    g_ptr_array_add (groups, steps);
  }

  gint n_batches = (n_steps - 1) / stepping->batch + 1;
  stepping->batch = (n_steps - 1) / n_batches + 1;
  n_steps = n_batches * stepping->batch;
  for (gint group = 0; group < stepping->n_groups; group++) {
    GArray *steps = g_ptr_array_index (groups, group);
    /* Spare steps have no weights, and read rows that are in the cache. */
    CudaRingStep spare = { .y = steps->len ? g_array_index (steps, CudaRingStep, steps->len - 1).y
                                           : -stepping->phase };

    while (steps->len < (guint) n_steps)
      g_array_append_val (steps, spare);
    for (gint s = 0; s < n_steps; s++) {
      CudaRingStep *step = &g_array_index (steps, CudaRingStep, s);

      for (gint k = 0; k < CUDARING_STEP_ROWS; k++) {
        step->rows.of[0][k] = CLAMP (step->y + k, 0, axis->high - 1);
        step->rows.of[1][k] = CLAMP ((step->y >> 1) + k, 0, (axis->high - 1) / 2);
      }
    }
    g_array_append_vals (bytes, steps->data, n_steps * sizeof spare);
  }
  /* The kernel looks a batch ahead. */
  extend (bytes, stepping->batch * sizeof (CudaRingStep));
  return n_steps;
}

/* An empty picture, such as the chroma of one odd pixel, still has an entry to read. */
static CudaRingWeights
append_weights (GArray *bytes, const CudaRingAxis *axis)
{
  gsize n_taps = cudaring_axis_count_taps (axis), length = MAX (axis->end - axis->first, 1);
  gsize firsts_at = extend (bytes, length * sizeof (gint)),
        weights_at = extend (bytes, length * n_taps * sizeof (gfloat));
  g_autofree gdouble *weights = g_new0 (gdouble, n_taps);

  for (gsize n = 0; n < length; n++) {
    ((gint *) (bytes->data + firsts_at))[n] = get_weights (axis, axis->first + (gint) n, weights);
    for (gsize k = 0; k < n_taps; k++)
      ((gfloat *) (bytes->data + weights_at))[k * length + n] = (gfloat) weights[k];
  }
  return (CudaRingWeights){ (const gint *) firsts_at, (const gfloat *) weights_at, (gint) n_taps,
    axis->first, axis->end };
}

GBytes *
cudaring_taps_build (CudaRingTaps *taps, const CudaRingAxis *across, const CudaRingAxis *down,
    CudaRingStepping *stepping)
{
  GArray *bytes = g_array_new (FALSE, TRUE, 1);

  if (stepping)
    taps->n_steps = append_steps (bytes, down, stepping);
  taps->v = stepping ? (CudaRingWeights){ .start = down->first, .end = down->end }
                     : append_weights (bytes, down);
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
