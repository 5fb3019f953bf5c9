/* SPDX-License-Identifier: MIT */
/* The weights of a resampling. Filters are centred, widened, cut at the edges and normalised as
 * Pillow's are.
 *
 * The library compiles this too, to make tables ahead of time. A weight is a `Real`: a double
 * there, and a float in a kernel, since most GPUs are slow with doubles. A place is always a
 * double. */

#define CUDARING_LINES (CUDARING_GROUP_LINES + 1)
/* Settles a tie that rounding could tip either way */
#define CUDARING_NUDGE 1e-7

INLINE Real
sinc (Real x)
{
  const Real angle = (Real) 3.14159265358979323846 * x;

  return x == 0 ? 1 : (Real) sin (angle) / angle;
}

INLINE int
radius_of (CudaRingMethod method)
{
  return method == CUDARING_METHOD_LANCZOS ? 3 : method == CUDARING_METHOD_BICUBIC ? 2 : 1;
}

INLINE Real
weigh (CudaRingMethod method, Real x)
{
  if (x >= radius_of (method))
    return 0;
  if (method == CUDARING_METHOD_LANCZOS)
    return sinc (x) * sinc (x / 3);
  if (method == CUDARING_METHOD_BICUBIC)
    return x < 1 ? (1.5F * x - 2.5F) * x * x + 1 : ((2.5F - 0.5F * x) * x - 4) * x + 2;
  return 1 - x;
}

INLINE double
widening_of (const CudaRingAxis *axis)
{
  return axis->method == CUDARING_METHOD_BILINEAR ? 1 : max (fabs (axis->pitch), 1.0);
}

/* Also where the samples of source and output coincide, and every method comes to that */
INLINE bool
takes_nearest (const CudaRingAxis *axis)
{
  return axis->method == CUDARING_METHOD_NEAREST ||
      (fabs (fabs (axis->pitch) - 1) < CUDARING_NUDGE &&
          fabs (axis->origin - floor (axis->origin) - 0.5) < CUDARING_NUDGE);
}

INLINE int
count_taps (const CudaRingAxis *axis)
{
  int n = (int) ceil (2 * radius_of (axis->method) * widening_of (axis) - CUDARING_NUDGE);

  return takes_nearest (axis) ? 1 : min (n, axis->high - axis->low);
}

/* The source samples behind one output sample */
typedef struct {
  int first, n;
  Real offset; /* from the output sample's centre to the first one's */
  Real widening, total;
} Window;

INLINE Real
weigh_tap (const CudaRingAxis *axis, const Window *window, int k)
{
  Real distance = window->offset + (Real) k;

  return weigh (axis->method, (distance < 0 ? -distance : distance) / window->widening) /
      window->total;
}

INLINE Window
find_window (const CudaRingAxis *axis, int n)
{
  double centre = clamp (axis->origin + n * axis->pitch, axis->low, axis->high);
  Window window = { 0, count_taps (axis), 0, (Real) widening_of (axis), 1 };
  Real total = 0;

  if (takes_nearest (axis)) {
    window.first = min ((int) (centre + CUDARING_NUDGE), axis->high - 1);
    return window;
  }
  window.first = clamp ((int) floor (centre - radius_of (axis->method) * widening_of (axis) + 0.5),
      axis->low, axis->high - window.n);
  window.offset = (Real) (window.first + 0.5 - centre);
  ROLLED for (int k = 0; k < window.n; k++) total += weigh_tap (axis, &window, k);
  window.total = total;
  return window;
}

/* An empty picture, such as the chroma of one odd pixel, still has an entry to read. */
INLINE int
count_entries (const CudaRingAxis *axis)
{
  return max (axis->end - axis->first, 1);
}

/* Entry @n of the two tables of a CudaRingWeights */
INLINE void
put_weights (const CudaRingAxis *axis, int n, int *firsts, float *weights)
{
  Window window = find_window (axis, axis->first + n);

  firsts[n] = window.first;
  ROLLED for (int k = 0; k < window.n; k++) weights[k * count_entries (axis) + n] =
      (float) weigh_tap (axis, &window, k);
}

/* The step at row @y, for the lines that have these @windows */
INLINE CudaRingStep
make_step (const CudaRingAxis *axis, const Window *windows, int y)
{
  CudaRingStep step;

  step.lines = 0;
  step.y = y;
  UNROLLED (row, CUDARING_STEP_ROWS) {
    UNROLLED (line, CUDARING_LINES) {
      const Window *window = &windows[line];
      int k = y + row - window->first;
      Real weight = k >= 0 && k < window->n ? weigh_tap (axis, window, k) : 0;

      step.lines |= (unsigned) (weight != 0) << line;
      step.weights[line][row] = weight != 0 ? (float) weight : 0;
    }
    step.rows.of[0][row] = clamp (y + row, 0, axis->high - 1);
    step.rows.of[1][row] = clamp ((y >> 1) + row, 0, (axis->high - 1) / 2);
  }
  return step;
}

/* The first row from @y on that is in one of the @windows, or CUDARING_NO_ROW */
#define CUDARING_NO_ROW (1 << 30)
INLINE int
find_row (const Window *windows, int y)
{
  int row = CUDARING_NO_ROW;

  UNROLLED (line, CUDARING_LINES)
    if (y < windows[line].first + windows[line].n)
      row = min (row, max (y, windows[line].first));
  return row;
}

INLINE bool
starts_with_weight (const CudaRingStep *step)
{
  bool has_weight = false;

  UNROLLED (line, CUDARING_LINES)
    has_weight |= step->weights[line][0] != 0;
  return has_weight;
}

/* Fills @room steps with those that cover the rows on which a group's lines draw. Rows with no
 * weight are left out. Returns how many it takes. */
INLINE int
put_steps (
    const CudaRingAxis *axis, CudaRingStepping stepping, int group, CudaRingStep *steps, int room)
{
  const Window none = { 0, 0, 0, 1, 1 };
  Window windows[CUDARING_LINES];
  int n_steps = 0, last = -stepping.phase;

  UNROLLED (line, CUDARING_LINES) {
    int n = group * CUDARING_GROUP_LINES + (line < CUDARING_GROUP_LINES ? line : -1);
    bool counts =
        n >= axis->first && n < axis->end && (line < CUDARING_GROUP_LINES || stepping.halo);

    windows[line] = counts ? find_window (axis, n) : none;
  }

  ROLLED for (int y = find_row (windows, 0); y != CUDARING_NO_ROW; y = find_row (windows, y))
  {
    CudaRingStep step = make_step (axis, windows, y - (y + stepping.phase) % stepping.period);

    if (!step.lines || (stepping.period == 1 && !starts_with_weight (&step))) {
      y++;
      continue;
    }
    if (n_steps < room)
      steps[n_steps] = step;
    n_steps++;
    last = step.y;
    y = last + CUDARING_STEP_ROWS;
  }

  /* Spare steps have no weights, and read rows that are in the cache. */
  UNROLLED (line, CUDARING_LINES)
    windows[line] = none;
  ROLLED for (int s = n_steps; s < room; s++) steps[s] = make_step (axis, windows, last);
  return n_steps;
}
