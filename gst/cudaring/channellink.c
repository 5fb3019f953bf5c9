/* SPDX-License-Identifier: MIT */
/* The link that reads a channel. It makes no system call while frames flow, except in a group. */
#include "cudaring/link.h"
#include "ring/error.h"
#include "ring/shm.h"
#include "ring/subscriber.h"
#include "ring/wait.h"

/* How long a writer is given to answer a member */
#define ANSWER_TIME (100 * CUDARING_MS)

typedef struct {
  CudaRingLink link;
  guint max_held;
  gboolean is_member;

  GMutex lock; /* frames are released on any thread */
  CudaRingSubscriber *subscriber;
  gboolean throttled; /* waiting for the GPU to finish with a frame */

  GPtrArray *chunks; /* oldest ring first */
  gboolean hung_up;
  CudaRingTaken taken;
  guint64 lost; /* records whose memory never came */
} ChannelLink;

typedef struct {
  CudaRingHold hold;
  ChannelLink *link;
  gint ticket;
  guint64 published;
} ChannelHold;

static CudaRingAddress *
channel_locate (const CudaRingReaderOptions *options, GError **error)
{
  if (options->group && !cudaring_check_name (options->group, "group", error))
    return NULL;
  return cudaring_address_new (options->channel, options->directory, error);
}

static CudaRingLink *
channel_open (
    const CudaRingLink *base, int socket, const CudaRingReaderOptions *options, guint64 since)
{
  ChannelLink *self = g_atomic_rc_box_new0 (ChannelLink);
  CudaRingHello hello = { since, options->delivery, options->max_held,
    options->tag != CUDARING_ANY_TAG, (guint32) options->tag, options->is_passive, "" };

  if (options->group)
    g_strlcpy (hello.group, options->group, sizeof hello.group);
  self->is_member = options->group != NULL;
  self->link = *base;
  cudaring_holder_ref (base->holder);
  self->max_held = options->max_held;
  g_mutex_init (&self->lock);
  self->subscriber = cudaring_subscriber_new (socket, &hello);
  self->chunks = g_ptr_array_new_with_free_func ((GDestroyNotify) cudaring_chunk_unref);
  return &self->link;
}

static void
link_clear (gpointer data)
{
  ChannelLink *self = data;

  cudaring_subscriber_free (self->subscriber);
  cudaring_holder_unref (self->link.holder);
  g_mutex_clear (&self->lock);
}

static void
release_slot (ChannelLink *self, guint slot, gint ticket, guint64 return_time)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_subscriber_release (self->subscriber, slot, ticket, return_time);
  if (self->throttled)
    cudaring_bell_ring (self->link.holder->bell);
  self->throttled = FALSE;
}

static void
channel_close (CudaRingLink *link, CudaRingSeatState how)
{
  ChannelLink *self = (ChannelLink *) link;

  g_mutex_lock (&self->lock);
  cudaring_subscriber_leave (self->subscriber, how);
  g_mutex_unlock (&self->lock);
  /* Frames that are held keep their own chunks. */
  g_ptr_array_unref (self->chunks);
  cudaring_stream_clear (&link->stream);
  g_atomic_rc_box_release_full (self, link_clear);
}

static void
release_hold (CudaRingHold *base)
{
  ChannelHold *hold = (ChannelHold *) base;
  guint64 now = cudaring_now ();

  release_slot (hold->link, base->slot, hold->ticket, now - MIN (hold->published, now));
  g_atomic_rc_box_release_full (hold->link, link_clear);
}

static CudaRingDevice *
device_for (ChannelLink *self, const CudaRingChunkInfo *info, GError **error)
{
  if (info->memory == CUDARING_MEMORY_HOST || info->memory == CUDARING_MEMORY_MAPPED)
    return cudaring_device_new_host ();
  if (info->memory != CUDARING_MEMORY_DEVICE) {
    cudaring_fail (error, CUDARING_ERROR_PEER, "The writer offered an unknown kind of memory.");
    return NULL;
  }

  gint id = cudaring_link_find_gpu (info->uuid, "set memory=mapped on the writer", error);
  return id >= 0 ? self->link.open_gpu (self->link.owner, id, error) : NULL;
}

static gboolean
import_chunk (ChannelLink *self, const CudaRingChunkInfo *info, int fd, GError **error)
{
  g_autoptr (CudaRingDevice) device = device_for (self, info, error);
  CudaRingBlock *block =
      device ? cudaring_block_import (device, info->memory, fd, info->size, error) : NULL;

  if (block)
    g_ptr_array_add (self->chunks, cudaring_chunk_new (info, block));
  return block != NULL;
}

static gboolean
read_socket (ChannelLink *self, GError **error)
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
judge_lack_locked (ChannelLink *self, CudaRingTakeResult result)
{
  CudaRingSubscriber *subscriber = self->subscriber;

  if (!self->hung_up && result != CUDARING_TAKE_ENDED)
    return result == CUDARING_TAKE_FULL ? CUDARING_LINK_FULL : CUDARING_LINK_EMPTY;

  self->link.has_rest =
      !(self->is_member && self->hung_up) && cudaring_subscriber_has_rest (subscriber);
  self->link.owes_rest = self->link.has_rest && cudaring_subscriber_is_lossless (subscriber);
  if (!self->hung_up)
    return CUDARING_LINK_ENDED;
  if (self->is_member ? cudaring_subscriber_group_has_ended (subscriber)
                      : result == CUDARING_TAKE_ENDED)
    return CUDARING_LINK_GONE_ENDED;
  return cudaring_subscriber_get_liveness (subscriber) == CUDARING_LIVENESS_NOT_LIVE
      ? CUDARING_LINK_GONE_CUT
      : CUDARING_LINK_GONE_LIVE;
}

static CudaRingLinkResult
take_record (ChannelLink *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint n_kept = g_atomic_int_get (&self->link.holder->n_kept);

  /* Any frames beyond max_held are queued on the GPU, and will be back without our doing. But not
   * those that a pipeline keeps in a group, since that gets no copies in their place. */
  self->throttled = cudaring_subscriber_is_sated (self->subscriber,
      self->is_member && !self->link.is_program ? n_kept - MIN (n_kept, self->max_held) : 0);
  if (self->throttled)
    return CUDARING_LINK_EMPTY;

  CudaRingTakeResult result =
      cudaring_subscriber_take (self->subscriber, &self->link.query, &self->taken, error);
  if (result == CUDARING_TAKE_OK)
    return CUDARING_LINK_FRAME;
  return result == CUDARING_TAKE_BAD ? CUDARING_LINK_ERROR : judge_lack_locked (self, result);
}

/* Leaves the socket's messages alone, since one may be the wake-up of a doze. */
static void
await_answer (ChannelLink *self)
{
  struct pollfd hang_up = { cudaring_subscriber_get_socket (self->subscriber), 0, 0 };
  guint64 start = cudaring_now ();
  CudaRingSpin spin = {};

  cudaring_spin_begin (&spin, start);
  while (cudaring_subscriber_awaits_answer (self->subscriber)) {
    guint64 now = cudaring_now ();

    if (now - start >= ANSWER_TIME ||
        (!cudaring_spin_again (&spin) &&
            cudaring_poll (&hang_up, 1, now + (now - start) / 8) > 0)) {
      cudaring_subscriber_give_up (self->subscriber);
      return;
    }
  }
}

static guint32
ring_at (ChannelLink *self, guint index)
{
  return ((CudaRingChunk *) g_ptr_array_index (self->chunks, index))->info.ring;
}

static gboolean
fill_frame (ChannelLink *self, CudaRingChunk *chunk, CudaRingFrame *frame, GError **error)
{
  const CudaRingTaken *taken = &self->taken;
  ChannelHold *hold = cudaring_frame_hold (
      frame, sizeof *hold, self->link.holder, taken->header.slot, self->max_held, release_hold);

  hold->link = g_atomic_rc_box_acquire (self);
  hold->ticket = taken->ticket;
  hold->published = taken->header.time;
  frame->chunk = chunk;
  frame->sequence = taken->number;
  frame->skipped = taken->skipped + self->lost;
  frame->head_time = taken->head_time;
  frame->live = cudaring_subscriber_get_liveness (self->subscriber) == CUDARING_LIVENESS_LIVE;
  frame->is_peek = self->link.query.peek;
  frame->is_dealt = taken->ticket >= 0;
  frame->within_budget |= frame->is_dealt;
  if (!frame->is_peek)
    self->lost = 0;
  return cudaring_link_read_record (
      &self->link, &taken->header, taken->frame_info, taken->stream_info, frame, error);
}

/* For a record whose memory has not arrived. FRAME means that the next is to be tried. */
static CudaRingLinkResult
put_off (ChannelLink *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  const CudaRingTaken *taken = &self->taken;
  gboolean is_peek = self->link.query.peek || self->link.query.again;
  gboolean may_come = !self->hung_up &&
      (self->chunks->len == 0 || ring_at (self, self->chunks->len - 1) <= taken->header.ring);

  if (may_come && !is_peek)
    cudaring_subscriber_park (self->subscriber, taken);
  else
    cudaring_subscriber_release (self->subscriber, taken->header.slot, taken->ticket, 0);
  if (may_come)
    return CUDARING_LINK_EMPTY;

  /* Our socket was full for as long as that ring lasted. */
  if (cudaring_subscriber_is_lossless (self->subscriber))
    return CUDARING_LINK_GONE_CUT;
  if (is_peek)
    cudaring_subscriber_set_oldest_ring (self->subscriber, taken->header.ring + 1);
  else
    self->lost += 1 + taken->skipped;
  cudaring_bell_ring (self->link.holder->bell); /* in place of a wake-up that we may have read */
  return is_peek ? CUDARING_LINK_EMPTY : CUDARING_LINK_FRAME;
}

static CudaRingLinkResult
channel_next (CudaRingLink *link, CudaRingFrame *frame, GError **error)
{
  ChannelLink *self = (ChannelLink *) link;
  const CudaRingRecordHeader *header = &self->taken.header;
  CudaRingChunk *chunk = NULL;

  while (!chunk) {
    CudaRingLinkResult result = take_record (self, error);

    if (result == CUDARING_LINK_EMPTY && self->is_member && link->is_program) {
      await_answer (self);
      result = take_record (self, error);
    }
    if (result != CUDARING_LINK_FRAME)
      return result;
    if (!cudaring_chunk_find (self->chunks, header->ring, header->slot) &&
        !read_socket (self, error)) {
      release_slot (self, header->slot, -1, 0);
      return CUDARING_LINK_ERROR;
    }
    chunk = cudaring_chunk_find (self->chunks, header->ring, header->slot);
    result = chunk ? CUDARING_LINK_FRAME : put_off (self);
    if (result != CUDARING_LINK_FRAME)
      return result;
  }

  while (ring_at (self, 0) < self->taken.oldest_ring) {
    cudaring_subscriber_set_oldest_ring (self->subscriber, self->taken.oldest_ring);
    g_ptr_array_remove_index (self->chunks, 0);
  }
  if (fill_frame (self, chunk, frame, error))
    return CUDARING_LINK_FRAME;
  cudaring_frame_drop (frame);
  return CUDARING_LINK_ERROR;
}

static void
set_sleeping (ChannelLink *self, gboolean sleeping)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_subscriber_set_sleeping (self->subscriber, sleeping);
}

static CudaRingLinkResult
channel_next_or_doze (CudaRingLink *link, CudaRingFrame *frame, int *socket, GError **error)
{
  ChannelLink *self = (ChannelLink *) link;

  if (!read_socket (self, error))
    return CUDARING_LINK_ERROR;
  set_sleeping (self, TRUE);
  *socket = self->hung_up ? -1 : cudaring_subscriber_get_socket (self->subscriber);
  return channel_next (link, frame, error);
}

static void
channel_wake_up (CudaRingLink *link)
{
  set_sleeping ((ChannelLink *) link, FALSE);
}

static void
channel_withdraw (CudaRingLink *link)
{
  ChannelLink *self = (ChannelLink *) link;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_subscriber_withdraw (self->subscriber);
}

static guint64
channel_get_missed (CudaRingLink *link)
{
  ChannelLink *self = (ChannelLink *) link;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return cudaring_subscriber_is_lossless (self->subscriber)
      ? cudaring_subscriber_get_missed (self->subscriber)
      : 0;
}

static void
channel_update (CudaRingLink *link, CudaRingDelivery delivery, gboolean has_left)
{
  ChannelLink *self = (ChannelLink *) link;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_subscriber_set_delivery (self->subscriber, delivery);
  if (has_left)
    cudaring_subscriber_leave (self->subscriber, CUDARING_SEAT_LEFT);
}

const CudaRingTransport cudaring_channel_transport = {
  .locate = channel_locate,
  .open = channel_open,
  .close = channel_close,
  .next = channel_next,
  .next_or_doze = channel_next_or_doze,
  .wake_up = channel_wake_up,
  .withdraw = channel_withdraw,
  .get_missed = channel_get_missed,
  .update = channel_update,
};
