/* SPDX-License-Identifier: MIT */
#include "device/crew.h"

#include "ring/wait.h"

#define MAX_THREADS 16
#define N_SHARES 64
/* In microseconds. Less would be done before another thread woke. */
#define WORK_A_HELPER 100

/* Reference-counted, since a helper may start after the others have done it all. */
typedef struct {
  CudaRingHostFunction function;
  gconstpointer args;
  guint width, height, rows_a_share;
  gint next_row; /* atomic */

  GMutex lock;
  GCond finished;
  guint rows_done; /* atomic */
  gint64 cost;
} Work;

static void
take_shares (Work *work)
{
  for (guint first;
      (first = g_atomic_int_add (&work->next_row, work->rows_a_share)) < work->height;) {
    guint end = MIN (first + work->rows_a_share, work->height);
    gint64 start = g_get_monotonic_time ();

    work->function (work->args, work->width, first, end);
    gint64 cost = g_get_monotonic_time () - start;
    g_mutex_lock (&work->lock);
    work->cost += cost;
    g_atomic_int_add (&work->rows_done, end - first);
    if (work->rows_done == work->height)
      g_cond_signal (&work->finished);
    g_mutex_unlock (&work->lock);
  }
}

static void
work_clear (gpointer data)
{
  Work *work = data;

  g_mutex_clear (&work->lock);
  g_cond_clear (&work->finished);
}

static void
help (gpointer work, gpointer unused)
{
  take_shares (work);
  g_atomic_rc_box_release_full (work, work_clear);
}

static gpointer
create_pool (gpointer unused)
{
  return g_thread_pool_new (
      help, NULL, MIN ((gint) g_get_num_processors (), MAX_THREADS) - 1, TRUE, NULL);
}

void
cudaring_crew_run (
    CudaRingHostFunction function, gconstpointer args, guint width, guint height, gint64 *cost)
{
  static GOnce once = G_ONCE_INIT;
  GThreadPool *pool = g_once (&once, create_pool, NULL);
  Work *work = g_atomic_rc_box_new (Work);

  *work = (Work){ .function = function,
    .args = args,
    .width = width,
    .height = height,
    .rows_a_share = MAX (height / N_SHARES, 1) };
  g_mutex_init (&work->lock);
  g_cond_init (&work->finished);
  guint n_helpers = MIN (*cost > 0 ? MIN (*cost / WORK_A_HELPER, height - 1) : height - 1,
      (guint) g_thread_pool_get_max_threads (pool));
  for (guint i = 0; i < n_helpers; i++)
    g_thread_pool_push (pool, g_atomic_rc_box_acquire (work), NULL);
  take_shares (work);

  /* The last shares are done sooner than this thread would wake. */
  CudaRingSpin spin = {};
  cudaring_spin_begin (&spin, cudaring_now ());
  while ((guint) g_atomic_int_get (&work->rows_done) < height && cudaring_spin_again (&spin))
    continue;

  g_mutex_lock (&work->lock);
  while (work->rows_done < height)
    g_cond_wait (&work->finished, &work->lock);
  *cost = MAX (work->cost, 1);
  g_mutex_unlock (&work->lock);
  g_atomic_rc_box_release_full (work, work_clear);
}
