/* SPDX-License-Identifier: MIT */
/* The link that reads a channel. It makes no system call while frames flow. */
#include "cudaring/link.h"
#include "ring/error.h"
#include "ring/shm.h"
#include "ring/subscriber.h"
#include "ring/wait.h"

typedef struct {
  CudaRingLink link;
  guint max_held;

  GMutex lock; /* frames are released on any thread */
  CudaRingSubscriber *subscriber;
  gboolean throttled; /* waiting for the GPU to finish with a frame */

  GPtrArray *chunks; /* oldest ring first */
  gboolean hung_up;
  CudaRingTaken taken;
  gboolean awaits_chunk; /* @taken is held, but its memory has not arrived */
  guint64 lost;          /* records whose memory never will */
} ChannelLink;

typedef struct {
  CudaRingHold hold;
  ChannelLink *link;
  guint64 published;
} ChannelHold;

static CudaRingAddress *
channel_locate (const CudaRingReaderOptions *options, GError **error)
{
  return cudaring_address_new (options->channel, options->directory, error);
}

static CudaRingLink *
channel_open (
    const CudaRingLink *base, int socket, const CudaRingReaderOptions *options, guint64 since)
{
  ChannelLink *self = g_atomic_rc_box_new0 (ChannelLink);

  self->link = *base;
  cudaring_holder_ref (base->holder);
  self->max_held = options->max_held;
  g_mutex_init (&self->lock);
  self->subscriber = cudaring_subscriber_new (
      socket, &(CudaRingHello){ since, options->delivery, options->max_held });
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
release_slot (ChannelLink *self, guint slot, guint64 return_time)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_subscriber_release (self->subscriber, slot, return_time);
  if (self->throttled)
    cudaring_bell_ring (self->link.holder->bell);
  self->throttled = FALSE;
}

static void
channel_close (CudaRingLink *link, CudaRingSeatState how)
{
  ChannelLink *self = (ChannelLink *) link;

  if (self->awaits_chunk)
    release_slot (self, self->taken.header.slot, 0);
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

  release_slot (hold->link, base->slot, now - MIN (hold->published, now));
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
take_record (ChannelLink *self, GError **error)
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
  hold->published = taken->header.time;
  frame->chunk = chunk;
  frame->sequence = taken->number;
  frame->skipped = taken->skipped + self->lost;
  frame->head_time = taken->head_time;
  frame->live = cudaring_subscriber_get_liveness (self->subscriber) == CUDARING_LIVENESS_LIVE;
  self->lost = 0;
  return cudaring_link_read_record (
      &self->link, &taken->header, taken->frame_info, taken->stream_info, frame, error);
}

static CudaRingLinkResult
channel_next (CudaRingLink *link, CudaRingFrame *frame, GError **error)
{
  ChannelLink *self = (ChannelLink *) link;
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
      cudaring_bell_ring (
          self->link.holder->bell); /* in place of a wake-up that we may have read */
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
  .get_missed = channel_get_missed,
  .update = channel_update,
};
