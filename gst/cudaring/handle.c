/* SPDX-License-Identifier: MIT */
#include "cudaring/handle.h"

#include "ring/fork.h"
#include "ring/wait.h"

/* How often one who waits for a turn looks at its cancellable */
#define LOOK_INTERVAL (10 * CUDARING_MS)
/* A turn that waits for nobody is over by then, so even a timeout of 0 allows for it. */
#define SHORT_TURN (100 * CUDARING_MS)

void
cudaring_init (void)
{
  if (!gst_is_initialized ())
    gst_init (NULL, NULL);
}

guint64
cudaring_deadline_from (GstClockTime timeout)
{
  return timeout > G_MAXINT64 ? CUDARING_FOREVER : cudaring_now () + timeout;
}

void
cudaring_handle_init (CudaRingHandle *self, const gchar *when_closed)
{
  cudaring_init ();
  *self = (CudaRingHandle){ .when_closed = when_closed, .process = cudaring_count_forks () };
  g_mutex_init (&self->lock);
  g_cond_init (&self->freed);
}

void
cudaring_handle_clear (CudaRingHandle *self)
{
  if (cudaring_handle_is_inherited (self))
    return;
  g_cond_clear (&self->freed);
  g_mutex_clear (&self->lock);
}

gboolean
cudaring_handle_is_inherited (const CudaRingHandle *self)
{
  return self->process != cudaring_count_forks ();
}

gboolean
cudaring_handle_is_closed (const CudaRingHandle *self)
{
  return g_atomic_int_get (&self->is_closed) || cudaring_handle_is_inherited (self);
}

static gboolean
fail_closed (const CudaRingHandle *self, GError **error)
{
  return cudaring_refuse (error, RELEASED, "%s",
      cudaring_handle_is_inherited (self)
          ? "This handle is the parent process's. Make a new one after the fork."
          : self->when_closed);
}

gboolean
cudaring_handle_check (const CudaRingHandle *self, GCancellable *cancellable, GError **error)
{
  if (cudaring_handle_is_closed (self))
    return fail_closed (self, error);
  return !cancellable || !g_cancellable_set_error_if_cancelled (cancellable, error);
}

static void
wait_locked (CudaRingHandle *self, guint64 until)
{
  self->n_waiting++;
  g_cond_wait_until (&self->freed, &self->lock, (gint64) (until / CUDARING_US) + 1);
  self->n_waiting--;
}

gboolean
cudaring_handle_enter (
    CudaRingHandle *self, guint64 deadline, GCancellable *cancellable, GError **error)
{
  if (cudaring_handle_is_inherited (self))
    return fail_closed (self, error);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  if (self->is_taken || self->n_waiting > 0)
    deadline = MAX (deadline, cudaring_now () + SHORT_TURN);
  /* One who has only just left does not get ahead of those who wait. */
  for (gboolean is_next = self->n_waiting == 0; cudaring_handle_check (self, cancellable, error);
      is_next = TRUE) {
    if (!self->is_taken && is_next)
      return self->is_taken = TRUE;

    guint64 now = cudaring_now ();
    if (now >= deadline)
      return cudaring_refuse (error, TIMED_OUT, "Another thread's call outlasted the timeout.");
    wait_locked (self, MIN (deadline, now + LOOK_INTERVAL));
  }
  return FALSE;
}

void
cudaring_handle_leave (CudaRingHandle *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->is_taken = FALSE;
  if (self->n_waiting > 0)
    g_cond_broadcast (&self->freed);
}

gboolean
cudaring_handle_close_in_turn (CudaRingHandle *self, GError **error)
{
  return (!cudaring_handle_is_inherited (self) &&
             g_atomic_int_compare_and_exchange (&self->is_closed, FALSE, TRUE)) ||
      fail_closed (self, error);
}

gboolean
cudaring_handle_close (
    CudaRingHandle *self, GDestroyNotify interrupt, gpointer data, GError **error)
{
  if (!cudaring_handle_close_in_turn (self, error))
    return FALSE;
  if (interrupt)
    interrupt (data);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  while (self->is_taken)
    wait_locked (self, cudaring_now () + LOOK_INTERVAL);
  return TRUE;
}
