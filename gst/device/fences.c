/* SPDX-License-Identifier: MIT */
#include "device/fences.h"

#include "device/device-private.h"
#include "ring/wait.h"

#include <sys/prctl.h>

/* Being woken by the driver takes longer than most frames do, so short work is polled for. */
#define LONG_WORK CUDARING_MS
/* Fences this far apart are a paced stream, whose work takes about as long each time. */
#define PACED_GAP CUDARING_MS
/* How long before the work is due the polling starts: a wake-up of ours, and one of a reader's */
#define LEAD (100 * CUDARING_US)
#define SHORTEST_NAP (20 * CUDARING_US)

typedef struct {
  CudaRingDevice *device;
  gpointer events[2]; /* by whether they block */
  gboolean blocking, paced;
  guint64 time, expected;
  CudaRingFenceFunc func;
  gpointer user_data;
} Fence;

struct CudaRingFences {
  CudaRingSoonFunc soon;

  GMutex lock;
  GCond done;
  GThreadPool *thread; /* made for the first fence */
  GPtrArray *spare;    /* fences whose events can be recorded again */
  guint n_pending;
  guint64 last_time;
  guint64 expected; /* how long work has lately taken, leaning to the shortest */
};

static void
fence_free (gpointer data)
{
  Fence *fence = data;

  for (guint i = 0; i < G_N_ELEMENTS (fence->events); i++) {
    if (fence->events[i])
      fence->device->ops->free_event (fence->device, fence->events[i]);
  }
  cudaring_device_unref (fence->device);
  g_free (fence);
}

CudaRingFences *
cudaring_fences_new (CudaRingSoonFunc soon)
{
  CudaRingFences *self = g_atomic_rc_box_new0 (CudaRingFences);

  self->soon = soon;
  g_mutex_init (&self->lock);
  g_cond_init (&self->done);
  self->spare = g_ptr_array_new_with_free_func (fence_free);
  return self;
}

static void
fences_clear (gpointer data)
{
  CudaRingFences *self = data;

  /* This may be the pool's own thread, so it is not waited for. */
  if (self->thread)
    g_thread_pool_free (self->thread, FALSE, FALSE);
  g_ptr_array_unref (self->spare);
  g_cond_clear (&self->done);
  g_mutex_clear (&self->lock);
}

void
cudaring_fences_unref (CudaRingFences *self)
{
  g_atomic_rc_box_release_full (self, fences_clear);
}

static void
finish (CudaRingFences *self, Fence *fence, guint64 took, const GError *error)
{
  fence->func (fence->user_data, error);

  g_mutex_lock (&self->lock);
  g_ptr_array_add (self->spare, fence);
  self->expected = took < self->expected ? took : self->expected + (took - self->expected) / 8;
  self->n_pending--;
  g_cond_broadcast (&self->done);
  g_mutex_unlock (&self->lock);
  cudaring_fences_unref (self);
}

/* TRUE if it slept */
static gboolean
nap_until_nearly_due (const Fence *fence)
{
  guint64 elapsed = cudaring_now () - fence->time;

  if (fence->expected < elapsed + LEAD + SHORTEST_NAP)
    return FALSE;
  g_usleep ((fence->expected - LEAD - elapsed) / CUDARING_US);
  return TRUE;
}

static void
wait_for_fence (gpointer data, gpointer user_data)
{
  static _Thread_local gboolean is_punctual;
  CudaRingFences *self = user_data;
  Fence *fence = data;
  CudaRingDevice *device = fence->device;
  g_autoptr (GError) error = NULL;
  gboolean overslept = FALSE;
  CudaRingSpin spin = { 0 };

  if (!is_punctual)
    is_punctual = prctl (PR_SET_TIMERSLACK, CUDARING_US) == 0;
  if (fence->paced && !fence->blocking) {
    overslept = nap_until_nearly_due (fence);
    self->soon (fence->user_data);
  }

  cudaring_spin_begin (&spin, cudaring_now ());
  while (
      !device->ops->poll_event (device, fence->events[fence->blocking], fence->blocking, &error)) {
    overslept = FALSE;
    if (!cudaring_spin_again (&spin))
      g_usleep (MAX ((cudaring_now () - spin.start) / 8, SHORTEST_NAP) / CUDARING_US);
  }
  finish (self, fence, overslept ? fence->expected / 2 : cudaring_now () - fence->time, error);
}

static Fence *
begin (CudaRingFences *self, CudaRingDevice *device)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Fence *fence = self->spare->len > 0
      ? g_ptr_array_steal_index_fast (self->spare, self->spare->len - 1)
      : NULL;

  if (fence && fence->device->context != device->context)
    g_clear_pointer (&fence, fence_free);
  if (!fence) {
    fence = g_new0 (Fence, 1);
    fence->device = cudaring_device_ref (device);
  }
  if (!self->thread)
    self->thread = g_thread_pool_new (wait_for_fence, self, 1, TRUE, NULL);
  fence->time = cudaring_now ();
  fence->expected = self->expected;
  fence->paced = self->n_pending == 0 && fence->time - self->last_time > PACED_GAP;
  fence->blocking = self->expected > LONG_WORK || (fence->paced && !self->soon);
  self->last_time = fence->time;
  self->n_pending++;
  g_atomic_rc_box_acquire (self);
  return fence;
}

void
cudaring_fences_add (CudaRingFences *self, CudaRingDevice *device, GstCudaStream *stream,
    CudaRingFenceFunc func, gpointer user_data)
{
  g_autoptr (GError) error = NULL;

  if (!device->ops->record_event) {
    func (user_data, NULL);
    return;
  }

  Fence *fence = begin (self, device);
  fence->func = func;
  fence->user_data = user_data;
  if (device->ops->record_event (
          device, stream, fence->blocking, &fence->events[fence->blocking], &error))
    g_thread_pool_push (self->thread, fence, NULL);
  else
    finish (self, fence, 0, error);
}

gboolean
cudaring_fences_wait (CudaRingFences *self, guint n_pending, gint64 timeout)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 deadline = g_get_monotonic_time () + timeout;

  while (self->n_pending > n_pending) {
    if (!g_cond_wait_until (&self->done, &self->lock, deadline))
      return FALSE;
  }
  return TRUE;
}
