/* SPDX-License-Identifier: MIT */
#include "cudaring/hold.h"

#include "ring/shm.h"
#include "ring/wait.h"

CudaRingHolder *
cudaring_holder_new (void)
{
  CudaRingHolder *self = g_atomic_rc_box_new0 (CudaRingHolder);

  self->stats = cudaring_stats_new ();
  self->fences = cudaring_fences_new (NULL);
  self->bell = -1;
  return self;
}

CudaRingHolder *
cudaring_holder_ref (CudaRingHolder *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
holder_clear (gpointer data)
{
  CudaRingHolder *self = data;

  cudaring_stats_free (self->stats);
  cudaring_fences_unref (self->fences);
  cudaring_close (&self->bell);
}

void
cudaring_holder_unref (CudaRingHolder *self)
{
  g_atomic_rc_box_release_full (self, holder_clear);
}

gpointer
cudaring_frame_hold (CudaRingFrame *frame, gsize size, CudaRingHolder *holder, guint slot,
    guint max_held, CudaRingReleaseFunc release)
{
  frame->hold = g_malloc0 (size);
  *frame->hold = (CudaRingHold){ .slot = slot,
    .holder = cudaring_holder_ref (holder),
    .release = release,
    .received = cudaring_now () };
  frame->within_budget = (guint) g_atomic_int_get (&holder->n_kept) < max_held;
  g_atomic_int_inc (&holder->n_held);
  return frame->hold;
}

static void
hold_free (CudaRingHold *self)
{
  self->release (self);
  gst_clear_buffer (&self->copy);
  g_atomic_int_add (&self->holder->n_held, -1);
  cudaring_stats_time (self->holder->stats, CUDARING_TIME_RETURN, cudaring_now () - self->received);
  cudaring_holder_unref (self->holder);
  g_free (self);
}

void
cudaring_frame_drop (CudaRingFrame *frame)
{
  g_clear_pointer (&frame->hold, hold_free);
}

/* If the GPU has failed, nothing on it reads the slot any more. */
static void
on_reads_done (gpointer data, const GError *error)
{
  CudaRingLoan *loan = data;
  CudaRingHold *hold = loan->user_data;

  cudaring_loan_end (loan);
  hold_free (hold);
}

static void
on_memory_released (CudaRingLoan *loan)
{
  CudaRingHold *hold = loan->user_data;
  CudaRingHolder *holder = hold->holder;

  if (hold->kept)
    g_atomic_int_add (&holder->n_kept, -1);
  cudaring_loan_settle (loan, NULL); /* for a slot that may be written */
  /* Upstream's elements drop a buffer as soon as they have queued their work on it, on a stream
   * that nothing records. So the fence covers every stream. */
  if (g_atomic_int_get (&loan->used_on_gpu))
    cudaring_fences_add (holder->fences, loan->view.device, NULL, on_reads_done, loan);
  else
    on_reads_done (loan, NULL);
}

GstBuffer *
cudaring_frame_lend (CudaRingFrame *frame, CudaRingDevice *device, gboolean kept)
{
  CudaRingHold *hold = g_steal_pointer (&frame->hold);
  CudaRingView view = { frame->layout, device, NULL };

  cudaring_stats_count (hold->holder->stats, CUDARING_COUNT_DELIVERED, !frame->is_peek);
  hold->was_lent = TRUE;
  if (hold->copy) {
    GstBuffer *copy = g_steal_pointer (&hold->copy);

    hold_free (hold);
    return copy;
  }
  hold->kept = kept;
  if (kept)
    g_atomic_int_inc (&hold->holder->n_kept);
  return cudaring_chunk_lend (frame->chunk, hold->slot, &view, on_memory_released, hold);
}
