/* SPDX-License-Identifier: MIT */
#include "cudaring/link.h"

#include "device/driver.h"
#include "ring/error.h"
#include "ring/shm.h"
#include "ring/subscriber.h"
#include "ring/wait.h"

#include <string.h>

struct CudaRingLink {
  CudaRingHolder *holder;
  GstElement *owner;
  CudaRingOpenGpuFunc open_gpu;
  guint max_held;

  GMutex lock; /* frames are released on any thread */
  CudaRingSubscriber *subscriber;
  gboolean throttled; /* waiting for the GPU to finish with a frame */

  GPtrArray *chunks; /* oldest ring first */
  gboolean hung_up;
  CudaRingTaken taken;
  gboolean awaits_chunk; /* @taken is held, but its memory has not arrived */
  guint64 lost;          /* records whose memory never will */
  CudaRingStream stream;
  guint32 stream_serial; /* 0 before the first frame */
  guint32 epoch;
};

struct CudaRingHold {
  CudaRingLink *link;
  guint slot;
  guint64 published, received;
  gboolean kept;
};

static void
holder_clear (gpointer data)
{
  CudaRingHolder *self = data;

  cudaring_stats_free (self->stats);
  cudaring_fences_unref (self->fences);
  cudaring_close (&self->bell);
}

CudaRingHolder *
cudaring_holder_new (void)
{
  CudaRingHolder *self = g_atomic_rc_box_new0 (CudaRingHolder);

  self->stats = cudaring_stats_new ();
  self->fences = cudaring_fences_new (NULL);
  self->bell = -1;
  return self;
}

void
cudaring_holder_unref (CudaRingHolder *self)
{
  g_atomic_rc_box_release_full (self, holder_clear);
}

CudaRingLink *
cudaring_link_new (int socket, const CudaRingHello *hello, CudaRingHolder *holder,
    GstElement *owner, CudaRingOpenGpuFunc open_gpu)
{
  CudaRingLink *self = g_atomic_rc_box_new0 (CudaRingLink);

  self->holder = g_atomic_rc_box_acquire (holder);
  self->owner = owner;
  self->open_gpu = open_gpu;
  self->max_held = hello->max_held;
  g_mutex_init (&self->lock);
  self->subscriber = cudaring_subscriber_new (socket, hello);
  self->chunks = g_ptr_array_new_with_free_func ((GDestroyNotify) cudaring_chunk_unref);
  return self;
}

static void
link_clear (gpointer data)
{
  CudaRingLink *self = data;

  cudaring_subscriber_free (self->subscriber);
  cudaring_holder_unref (self->holder);
  g_mutex_clear (&self->lock);
}

static void
release_slot (CudaRingLink *self, guint slot, guint64 return_time)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_subscriber_release (self->subscriber, slot, return_time);
  if (self->throttled)
    cudaring_bell_ring (self->holder->bell);
  self->throttled = FALSE;
}

void
cudaring_link_leave (CudaRingLink *self, CudaRingSeatState how)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_subscriber_leave (self->subscriber, how);
}

void
cudaring_link_close (CudaRingLink *self, CudaRingSeatState how)
{
  if (self->awaits_chunk)
    release_slot (self, self->taken.header.slot, 0);
  cudaring_link_leave (self, how);
  /* Frames that are held keep their own chunks. */
  g_ptr_array_unref (self->chunks);
  cudaring_stream_clear (&self->stream);
  g_atomic_rc_box_release_full (self, link_clear);
}

static void
hold_release (CudaRingHold *hold)
{
  CudaRingLink *self = hold->link;
  guint64 now = cudaring_now ();

  release_slot (self, hold->slot, now - MIN (hold->published, now));
  g_atomic_int_add (&self->holder->n_held, -1);
  cudaring_stats_time (self->holder->stats, CUDARING_TIME_RETURN, now - hold->received);
  g_atomic_rc_box_release_full (self, link_clear);
  g_free (hold);
}

void
cudaring_frame_drop (CudaRingFrame *frame)
{
  g_clear_pointer (&frame->hold, hold_release);
}

/* If the GPU has failed, nothing on it reads the slot any more. */
static void
on_reads_done (gpointer data, const GError *error)
{
  CudaRingLoan *loan = data;
  CudaRingHold *hold = loan->user_data;

  cudaring_loan_end (loan);
  hold_release (hold);
}

static void
on_memory_released (CudaRingLoan *loan)
{
  CudaRingHold *hold = loan->user_data;
  CudaRingHolder *holder = hold->link->holder;

  if (hold->kept)
    g_atomic_int_add (&holder->n_kept, -1);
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

  cudaring_stats_count (hold->link->holder->stats, CUDARING_COUNT_DELIVERED, 1);
  hold->kept = kept;
  if (kept)
    g_atomic_int_inc (&hold->link->holder->n_kept);
  return cudaring_chunk_lend (frame->chunk, hold->slot, &view, on_memory_released, hold);
}

static CudaRingDevice *
device_for (CudaRingLink *self, const CudaRingChunkInfo *info, GError **error)
{
  g_autoptr (GError) cause = NULL;

  if (info->memory == CUDARING_MEMORY_HOST || info->memory == CUDARING_MEMORY_MAPPED)
    return cudaring_device_new_host ();
  if (info->memory != CUDARING_MEMORY_DEVICE) {
    cudaring_fail (error, CUDARING_ERROR_PEER, "The writer offered an unknown kind of memory.");
    return NULL;
  }

  gint id = cudaring_driver_load (&cause) ? cudaring_driver_find_gpu (info->uuid) : -1;
  if (id >= 0)
    return self->open_gpu (self->owner, id, error);
  cudaring_fail (error, CUDARING_ERROR_NOT_FOUND,
      "The channel's frames are on a GPU that this process cannot see. %s Make that GPU visible, "
      "or set memory=mapped on the writer.",
      cause ? cause->message : "It sees only others.");
  return NULL;
}

static gboolean
import_chunk (CudaRingLink *self, const CudaRingChunkInfo *info, int fd, GError **error)
{
  g_autoptr (CudaRingDevice) device = device_for (self, info, error);
  CudaRingBlock *block =
      device ? cudaring_block_import (device, info->memory, fd, info->size, error) : NULL;

  if (block)
    g_ptr_array_add (self->chunks, cudaring_chunk_new (info, block));
  return block != NULL;
}

static gboolean
read_socket (CudaRingLink *self, GError **error)
{
  while (!self->hung_up) {
    CudaRingChunkInfo info;
    int fd = -1;

    g_mutex_lock (&self->lock);
    CudaRingWireResult result = cudaring_subscriber_listen (self->subscriber, &info, &fd, error);
    g_mutex_unlock (&self->lock);
    if (result != CUDARING_WIRE_OK) {
      self->hung_up = result == CUDARING_WIRE_CLOSED;
      return result != CUDARING_WIRE_BAD;
    }

    gboolean ok = import_chunk (self, &info, fd, error);
    cudaring_close (&fd);
    if (!ok)
      return FALSE;
  }
  return TRUE;
}

static CudaRingLinkResult
take_record (CudaRingLink *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* The ring has only max_held slots for a reader that the writer does not wait for. Any frames
   * beyond those are queued on the GPU, and will be back without our doing. */
  self->throttled = !cudaring_subscriber_is_lossless (self->subscriber) &&
      cudaring_subscriber_get_taken (self->subscriber) > self->max_held;
  if (self->throttled)
    return CUDARING_LINK_EMPTY;

  switch (cudaring_subscriber_take (self->subscriber, &self->taken, error)) {
    case CUDARING_TAKE_OK:
      return CUDARING_LINK_FRAME;
    case CUDARING_TAKE_ENDED:
      return self->hung_up ? CUDARING_LINK_GONE_ENDED : CUDARING_LINK_ENDED;
    case CUDARING_TAKE_EMPTY:
      if (!self->hung_up)
        return CUDARING_LINK_EMPTY;
      return cudaring_subscriber_get_liveness (self->subscriber) == CUDARING_LIVENESS_NOT_LIVE
          ? CUDARING_LINK_GONE_CUT
          : CUDARING_LINK_GONE_LIVE;
    default:
      return CUDARING_LINK_ERROR;
  }
}

static guint32
ring_at (CudaRingLink *self, guint index)
{
  return ((CudaRingChunk *) g_ptr_array_index (self->chunks, index))->info.ring;
}

static gboolean
fill_frame (CudaRingLink *self, CudaRingChunk *chunk, CudaRingFrame *frame, GError **error)
{
  const CudaRingTaken *taken = &self->taken;
  const CudaRingRecordHeader *header = &taken->header;
  gboolean first = self->stream_serial == 0;

  frame->hold = g_new (CudaRingHold, 1);
  *frame->hold = (CudaRingHold){ g_atomic_rc_box_acquire (self), header->slot, header->time,
    cudaring_now (), FALSE };
  g_atomic_int_inc (&self->holder->n_held);

  if ((first || header->stream_serial != self->stream_serial) &&
      !cudaring_stream_read (&self->stream, taken->stream_info, header->stream_size, error))
    return FALSE;
  self->stream_serial = header->stream_serial;

  frame->layout = self->stream.info;
  memcpy (&frame->info, taken->frame_info, MIN (header->frame_size, sizeof frame->info));
  if (header->frame_size < sizeof frame->info ||
      !cudaring_frame_info_to_segment (&frame->info, &frame->segment) ||
      !cudaring_frame_info_to_layout (&frame->info, chunk->info.slot_size, &frame->layout))
    return cudaring_fail (error, CUDARING_ERROR_PEER, "The writer described a frame wrongly.");

  frame->stream = &self->stream;
  frame->metas = taken->frame_info + sizeof frame->info;
  frame->metas_size = header->frame_size - sizeof frame->info;
  frame->sequence = taken->number;
  frame->skipped = taken->skipped + self->lost;
  frame->published = header->time;
  frame->head_time = taken->head_time;
  frame->live = cudaring_subscriber_get_liveness (self->subscriber) == CUDARING_LIVENESS_LIVE;
  frame->restarted = first || frame->info.epoch != self->epoch;
  frame->within_budget = (guint) g_atomic_int_get (&self->holder->n_kept) < self->max_held;
  frame->chunk = chunk;
  self->epoch = frame->info.epoch;
  self->lost = 0;
  return TRUE;
}

CudaRingLinkResult
cudaring_link_next (CudaRingLink *self, CudaRingFrame *frame, GError **error)
{
  const CudaRingRecordHeader *header = &self->taken.header;
  CudaRingChunk *chunk = NULL;

  while (!chunk) {
    CudaRingLinkResult result =
        self->awaits_chunk ? CUDARING_LINK_FRAME : take_record (self, error);

    if (result != CUDARING_LINK_FRAME)
      return result;
    self->awaits_chunk = TRUE;
    if (!cudaring_chunk_find (self->chunks, header->ring, header->slot) &&
        !read_socket (self, error))
      return CUDARING_LINK_ERROR;
    chunk = cudaring_chunk_find (self->chunks, header->ring, header->slot);
    if (!chunk && !self->hung_up &&
        (self->chunks->len == 0 || ring_at (self, self->chunks->len - 1) <= header->ring))
      return CUDARING_LINK_EMPTY;

    self->awaits_chunk = FALSE;
    if (!chunk) {
      /* Our socket was full for as long as that ring lasted. */
      release_slot (self, header->slot, 0);
      if (cudaring_subscriber_is_lossless (self->subscriber))
        return CUDARING_LINK_GONE_CUT;
      self->lost += 1 + self->taken.skipped;
      cudaring_bell_ring (self->holder->bell); /* in place of a wake-up that we may have read */
    }
  }

  while (ring_at (self, 0) < header->ring)
    g_ptr_array_remove_index (self->chunks, 0);
  if (fill_frame (self, chunk, frame, error))
    return CUDARING_LINK_FRAME;
  cudaring_frame_drop (frame);
  return CUDARING_LINK_ERROR;
}

static void
set_sleeping (CudaRingLink *self, gboolean sleeping)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_subscriber_set_sleeping (self->subscriber, sleeping);
}

CudaRingLinkResult
cudaring_link_next_or_doze (CudaRingLink *self, CudaRingFrame *frame, int *socket, GError **error)
{
  if (!read_socket (self, error))
    return CUDARING_LINK_ERROR;
  set_sleeping (self, TRUE);
  *socket = self->hung_up ? -1 : cudaring_subscriber_get_socket (self->subscriber);
  return cudaring_link_next (self, frame, error);
}

void
cudaring_link_wake_up (CudaRingLink *self)
{
  set_sleeping (self, FALSE);
}

guint64
cudaring_link_get_missed (CudaRingLink *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return cudaring_subscriber_is_lossless (self->subscriber)
      ? cudaring_subscriber_get_missed (self->subscriber)
      : 0;
}

void
cudaring_link_set_delivery (CudaRingLink *self, CudaRingDelivery delivery)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_subscriber_set_delivery (self->subscriber, delivery);
}
