/* SPDX-License-Identifier: MIT */
#include "device/fences.h"

#include "device/device-private.h"
#include "ring/wait.h"

#include <sys/prctl.h>

/* Being woken by the driver takes longer, and costs more, than polling for work this short. */
#define LONG_WORK CUDARING_MS
/* Fences this far apart are a paced stream, whose work takes about as long each time. */
#define PACED_GAP CUDARING_MS
/* At a camera's rate and below, CPU time matters more than a tenth of a millisecond does. */
#define CAMERA_GAP (25 * CUDARING_MS)
/* How long before the work is due the polling starts: a wake-up of ours, and one of a reader's */
#define LEAD (100 * CUDARING_US)
#define SHORTEST_NAP (20 * CUDARING_US)

typedef struct {
  CudaRingFences *queue; /* NULL ends the thread */
  CudaRingDevice *device;
  gpointer events[2]; /* by whether they block */
  gboolean blocking, alone, paced, hurried;
  guint64 time, expected;
  guint64 nap; /* from @time until the first look */
  CudaRingFenceFunc func;
  gpointer user_data;
} Fence;

struct CudaRingFences {
  CudaRingSoonFunc soon;

  GMutex lock;
  GCond done;
  GAsyncQueue *pending; /* made, with its thread, for the first fence */
  GPtrArray *spare;     /* fences whose events can be recorded again */
  guint n_pending, n_waiting;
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
  static Fence end;
  CudaRingFences *self = data;

  /* This may be the queue's own thread, so it is not joined. */
  if (self->pending) {
    g_async_queue_push (self->pending, &end);
    g_async_queue_unref (self->pending);
  }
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
finish (Fence *fence, guint64 took, const GError *error)
{
  CudaRingFences *self = fence->queue;

  fence->func (fence->user_data, error);

  g_mutex_lock (&self->lock);
  g_ptr_array_add (self->spare, fence);
  self->expected = took < self->expected ? took : self->expected + (took - self->expected) / 8;
  self->n_pending--;
  if (self->n_waiting > 0) /* it is a system call */
    g_cond_broadcast (&self->done);
  g_mutex_unlock (&self->lock);
  cudaring_fences_unref (self);
}

static void
wait_for (Fence *fence)
{
  CudaRingDevice *device = fence->device;
  guint64 elapsed = cudaring_now () - fence->time;
  gboolean overslept = fence->nap > elapsed + SHORTEST_NAP;
  g_autoptr (GError) error = NULL;
  CudaRingSpin spin = {};

  if (overslept)
    g_usleep ((fence->nap - elapsed) / CUDARING_US);
  if (fence->hurried && !fence->blocking)
    fence->queue->soon (fence->user_data);

  cudaring_spin_begin (&spin, cudaring_now ());
  while (
      !device->ops->poll_event (device, fence->events[fence->blocking], fence->blocking, &error)) {
    overslept = FALSE;
    if (!cudaring_spin_again (&spin))
      g_usleep (MAX ((cudaring_now () - spin.start) / 8, SHORTEST_NAP) / CUDARING_US);
  }
  finish (fence, overslept ? fence->expected * 3 / 4 : cudaring_now () - fence->time, error);
}

/* Waking this thread would cost a busy stream's own thread more than the fence does. */
static Fence *
next_fence (GAsyncQueue *pending, CudaRingRhythm *rhythm, CudaRingSpin *spin)
{
  guint64 now = cudaring_now (), alarm = cudaring_rhythm_get_alarm (rhythm, now);
  Fence *fence = g_async_queue_try_pop (pending);

  cudaring_spin_begin (spin, now);
  if (alarm != CUDARING_FOREVER && !fence)
    fence = g_async_queue_timeout_pop (pending, (alarm - now) / CUDARING_US);
  if (alarm != CUDARING_FOREVER && !fence) {
    now = cudaring_now ();
    cudaring_rhythm_note_oversleep (rhythm, now - MIN (alarm, now));
    cudaring_spin_renew (spin);
  }
  while (!fence && cudaring_spin_again (spin))
    fence = g_async_queue_try_pop (pending);
  if (!fence)
    fence = g_async_queue_pop (pending);
  cudaring_spin_end (spin, cudaring_now ());
  return fence;
}

static gpointer
run_thread (gpointer data)
{
  g_autoptr (GAsyncQueue) pending = data;
  CudaRingRhythm rhythm = {};
  CudaRingSpin spin = {};

  prctl (PR_SET_TIMERSLACK, CUDARING_US);
  for (Fence *fence; (fence = next_fence (pending, &rhythm, &spin))->queue;) {
    if (fence->hurried)
      cudaring_rhythm_note (&rhythm, fence->time);
    wait_for (fence);
  }
  return NULL;
}

/* In a hurry, polling starts just before the work is due. Otherwise one look after it will do. */
static void
plan_wait_locked (CudaRingFences *self, Fence *fence)
{
  fence->time = cudaring_now ();

  guint64 gap = fence->time - self->last_time;
  fence->alone = self->n_pending == 0;
  fence->paced = fence->alone && gap > PACED_GAP;
  fence->hurried = fence->paced && self->soon && gap < CAMERA_GAP;
  fence->expected = self->expected;
  fence->blocking = self->expected > LONG_WORK;
  if (!fence->paced || fence->blocking)
    fence->nap = 0;
  else if (fence->hurried)
    fence->nap = self->expected - MIN (self->expected, LEAD);
  else
    fence->nap = self->soon ? self->expected + LEAD / 2 : MIN (gap / 4, LONG_WORK);
  self->last_time = fence->time;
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
  if (!self->pending) {
    self->pending = g_async_queue_new ();
    g_thread_unref (
        g_thread_new ("cudaring-fences", run_thread, g_async_queue_ref (self->pending)));
  }
  fence->queue = g_atomic_rc_box_acquire (self);
  plan_wait_locked (self, fence);
  self->n_pending++;
  return fence;
}

void
cudaring_fences_add (CudaRingFences *self, CudaRingDevice *device, GstCudaStream *stream,
    CudaRingFenceFunc func, gpointer user_data)
{
  cudaring_fences_add_bare (self, device, gst_cuda_stream_get_handle (stream), func, user_data);
}

void
cudaring_fences_add_bare (CudaRingFences *self, CudaRingDevice *device, gpointer stream,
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
  /* A source that waits for the clock has usually finished its frame long before, and so has a
   * program that has fetched its results. Then the thread need not hear of it. */
  gpointer *event = &fence->events[fence->blocking];
  if ((fence->paced && stream && device->ops->is_idle (device, stream)) ||
      !device->ops->record_event (device, stream, fence->blocking, event, &error) ||
      (fence->alone && device->ops->poll_event (device, *event, FALSE, &error)))
    finish (fence, 0, error);
  else
    g_async_queue_push (self->pending, fence);
}

gboolean
cudaring_fences_wait (CudaRingFences *self, guint n_pending, gint64 timeout)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 deadline = g_get_monotonic_time () + timeout;

  self->n_waiting++;
  while (self->n_pending > n_pending && g_cond_wait_until (&self->done, &self->lock, deadline))
    continue;
  self->n_waiting--;
  return self->n_pending <= n_pending;
}
