/* SPDX-License-Identifier: MIT */
/* The link that consumes an EGLStream, from our producer or a plain one. */
#include "cudaring/link.h"
#include "cudaring/store.h"
#include "device/eglframe.h"
#include "device/layout.h"
#include "ring/error.h"
#include "ring/shm.h"

#include <string.h>
#include <sys/mman.h>

#include "cudaring/debug.h"

/* In microseconds. A plain producer wakes nobody, so the wait for it is the driver's, in slices. */
#define SHORTEST_SLICE 100
#define LONGEST_SLICE 10000
/* For when a release may be waiting for it to end, or no frame can end it early */
#define BRIEF_SLICE 2000

#define RETRY_TIME (500 * CUDARING_MS)
#define TEXTURE_ALIGNMENT 512

typedef struct {
  CudaRingLink link;
  CudaRingEglOptions options;
  gint device_id;
  guint max_held;

  GMutex lock;      /* an acquire can fail if a release, from any thread, runs beside it */
  gint n_releasing; /* atomic; the lock is not fair to them */
  guint64 failing_since;
  CudaRingEglEnd end;
  int socket;
  gboolean is_pair;
  guint64 hung_up; /* when, or 0 */

  guint64 last_number, last_time, next_sequence;
  GHashTable *chunks; /* by address; a frame keeps its own for the life of the stream */

  /* With our producer */
  const CudaRingEglBoard *board;
  CudaRingRecord *record; /* a copy, which the producer cannot change */

  /* With a plain one */
  CudaRingStore *gathered;
  guint64 first_time;
} EglLink;

typedef struct {
  CudaRingHold hold;
  EglLink *link;
  CUgraphicsResource resource; /* NULL once the frame has been gathered */
  guint8 index;
} EglHold;

static CudaRingAddress *
egl_locate (const CudaRingReaderOptions *options, GError **error)
{
  return cudaring_address_new_egl (options->channel, options->egl.stream != NULL, error);
}

static CudaRingLink *
egl_open (const CudaRingLink *base, int socket, const CudaRingReaderOptions *options, guint64 since)
{
  EglLink *self = g_atomic_rc_box_new0 (EglLink);

  self->link = *base;
  cudaring_holder_ref (base->holder);
  self->options = options->egl;
  self->device_id = options->device_id;
  g_mutex_init (&self->lock);
  self->socket = socket;
  self->is_pair = socket >= 0 && cudaring_socket_peer_is_ours (socket);
  /* A plain producer may need all its frames back before it goes on, as NVIDIA's sample does. */
  if (options->egl.write_back)
    self->max_held = G_MAXUINT;
  else if (options->max_held == CUDARING_AUTO_MAX_HELD)
    self->max_held = self->is_pair ? CUDARING_DEFAULT_MAX_HELD : 0;
  else
    self->max_held = options->max_held;
  self->chunks = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) cudaring_chunk_unref);
  self->gathered = cudaring_store_new ();
  cudaring_store_set_fenced (self->gathered, TRUE);
  return &self->link;
}

/* The producer takes the hang-up to mean that no frame is held any more. */
static void
link_clear (gpointer data)
{
  EglLink *self = data;

  cudaring_egl_end_clear (&self->end);
  cudaring_close (&self->socket);
  cudaring_holder_unref (self->link.holder);
  g_mutex_clear (&self->lock);
}

static void
tell (EglLink *self, guint8 byte)
{
  if (self->is_pair)
    cudaring_socket_send (self->socket, &byte, 1, NULL, 0);
}

static void
egl_close (CudaRingLink *link, CudaRingSeatState how)
{
  EglLink *self = (EglLink *) link;

  if (how != CUDARING_SEAT_READING && self->end.device)
    tell (self, how == CUDARING_SEAT_LEFT ? CUDARING_EGL_LEAVING : CUDARING_EGL_FAILING);
  if (self->board)
    munmap ((gpointer) self->board, sizeof *self->board);
  g_free (self->record);
  g_hash_table_unref (self->chunks);
  cudaring_store_unref (self->gathered);
  cudaring_stream_clear (&link->stream);
  g_atomic_rc_box_release_full (self, link_clear);
}

static void
release_frame (EglLink *self, CUgraphicsResource resource, guint8 index)
{
  g_atomic_int_inc (&self->n_releasing);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint64 start = cudaring_now ();

  g_atomic_int_add (&self->n_releasing, -1);
  cudaring_egl_end_release (&self->end, resource);
  cudaring_stats_time (self->link.holder->stats, CUDARING_TIME_RELEASE, cudaring_now () - start);
  tell (self, index);
}

static void
release_hold (CudaRingHold *base)
{
  EglHold *hold = (EglHold *) base;

  if (hold->resource)
    release_frame (
        hold->link, hold->resource, hold->index | (base->was_lent ? 0 : CUDARING_EGL_UNSEEN));
  g_atomic_rc_box_release_full (hold->link, link_clear);
}

static gboolean
receive_board (EglLink *self, GError **error)
{
  CudaRingMessage message;
  int fds[CUDARING_WIRE_FDS];
  CudaRingWireResult result = cudaring_wire_receive (self->socket, &message, fds, error);

  if (result == CUDARING_WIRE_CLOSED)
    self->hung_up = cudaring_now ();
  if (result != CUDARING_WIRE_OK)
    return result != CUDARING_WIRE_BAD;
  if (message.type == CUDARING_MESSAGE_OFFER)
    self->board = cudaring_shm_map (fds[0], sizeof *self->board, FALSE, error);
  else
    cudaring_fail (error, CUDARING_ERROR_TAKEN,
        "The EGLStream already has a consumer, and takes only one. For more, use cudaringsink and "
        "cudaringsrc.");
  cudaring_wire_close_fds (fds);
  return self->board != NULL;
}

/* Takes over from the board what the producer wishes, and sets @id to the GPU to acquire on. */
static gboolean
agree (EglLink *self, gint *id, GError **error)
{
  const CudaRingEglBoard *board = self->board;
  CudaRingEglOptions *options = &self->options;

  if (!options->write_back != !board->write_back)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "Only the %s has write-back=true. Set it on both ends, or on neither.",
        options->write_back ? "consumer" : "producer");
  if (!options->stream != !board->has_stream)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "Only one end was given an `egl-stream`. Give it to both, or to neither.");
  options->mailbox |= board->mailbox != 0;
  if (options->fifo_length == 0)
    options->fifo_length = MIN (board->fifo_length, CUDARING_EGL_MAX_DEPTH);
  self->link.has_epoch = board->continues != 0;
  self->link.epoch = board->epoch;
  self->next_sequence = board->next_sequence;
  self->record = g_new (CudaRingRecord, 1);

  *id = cudaring_link_find_gpu (board->uuid, "use cudaringsink with memory=mapped", error);
  if (*id >= 0 && self->device_id >= 0 && cudaring_egl_crosses (*id, self->device_id))
    *id = self->device_id;
  return *id >= 0 &&
      cudaring_egl_check_write_back (board->write_back != 0, options->mailbox, error);
}

static gboolean
connect_stream (EglLink *self, GError **error)
{
  const CudaRingEglOptions *options = &self->options;
  gint id = self->device_id;
  int fd = -1;

  if (self->socket >= 0 && !cudaring_socket_peer_is_same_user (self->socket))
    return cudaring_fail (error, CUDARING_ERROR_DENIED,
        "The producer at `socket-path` belongs to another user. Run both ends as one user.");
  if (self->is_pair && !agree (self, &id, error))
    return FALSE;

  g_autoptr (CudaRingDevice) device = self->link.open_gpu (self->link.owner, id, error);
  guint fifo_length = options->fifo_length ? options->fifo_length : CUDARING_EGL_DEFAULT_FIFO;
  gboolean ok = device &&
      (options->stream ? cudaring_egl_end_adopt (
                             &self->end, device, options->display, options->stream, error)
                       : cudaring_egl_end_create (
                             &self->end, device, options->mailbox ? 0 : fifo_length, &fd, error)) &&
      cudaring_egl_end_connect_consumer (&self->end, error);

  if (ok && (fd >= 0 || self->is_pair))
    cudaring_socket_send (self->socket, "x", 1, &fd, fd >= 0);
  if (!ok)
    cudaring_egl_end_clear (&self->end);
  cudaring_close (&fd);
  return ok;
}

/* A chunk of one slot around the first plane of @egl_frame */
static CudaRingChunk *
get_chunk (EglLink *self, const CUeglFrame *egl_frame)
{
  gpointer address = egl_frame->frame.pPitch[0];
  gsize size = (gsize) egl_frame->pitch * egl_frame->height;
  CudaRingChunk *chunk = g_hash_table_lookup (self->chunks, address);

  if (!chunk || chunk->info.size != size) {
    chunk =
        cudaring_chunk_new (&(CudaRingChunkInfo){ .size = size, .slot_size = size, .n_slots = 1 },
            cudaring_block_wrap (self->end.device, address, size, !self->options.write_back));
    g_hash_table_replace (self->chunks, address, chunk);
  }
  return chunk;
}

static gboolean
read_record (
    EglLink *self, const CUeglFrame *egl_frame, EglHold *hold, CudaRingFrame *frame, GError **error)
{
  const CudaRingEglBoard *board = self->board;
  CudaRingRecordHeader *header = &self->record->header;
  guint index = 0;

  while (index < CUDARING_EGL_MAX_FRAMES && board->labels[index].number != self->last_number)
    index++;
  if (index < CUDARING_EGL_MAX_FRAMES)
    *header = board->records[index].header;
  if (index == CUDARING_EGL_MAX_FRAMES || egl_frame->frameType != CU_EGL_FRAME_TYPE_PITCH ||
      header->frame_size > CUDARING_MAX_FRAME_INFO ||
      header->stream_size > CUDARING_MAX_STREAM_INFO)
    return cudaring_fail (error, CUDARING_ERROR_PEER, "The producer described a frame wrongly.");

  hold->index = index;
  memcpy (self->record->frame_info, board->records[index].frame_info, header->frame_size);
  if (self->link.stream_serial == 0 || header->stream_serial != self->link.stream_serial)
    memcpy (self->record->stream_info, board->records[index].stream_info, header->stream_size);
  frame->chunk = get_chunk (self, egl_frame);
  frame->sequence = board->labels[index].sequence;
  frame->live = board->liveness == CUDARING_LIVENESS_LIVE;
  return cudaring_link_read_record (
      &self->link, header, self->record->frame_info, self->record->stream_info, frame, error);
}

/* Into a slot of our own, so that the stream can have its frame back at once */
static gboolean
gather (
    EglLink *self, const CUeglFrame *egl_frame, EglHold *hold, CudaRingFrame *frame, GError **error)
{
  CudaRingDevice *device = self->end.device;

  if (self->options.write_back)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "`write-back` needs a plain producer's frames in one pitch-linear plane, at a multiple of "
        "%d bytes.",
        TEXTURE_ALIGNMENT);
  cudaring_layout_make_pitched (&frame->layout);
  hold->hold.copy = cudaring_store_acquire (self->gathered,
      &(CudaRingSlotFormat){ device, CUDARING_MEMORY_PRIVATE, frame->layout, TRUE, NULL }, error);
  if (!hold->hold.copy)
    return FALSE;

  const CudaRingLoan *loan = cudaring_loan_from_buffer (hold->hold.copy);
  gboolean ok = cudaring_event_hold_up (&loan->released, self->end.work, error) &&
      cudaring_egl_frame_gather (egl_frame, device, self->end.work, &frame->layout,
          cudaring_loan_get_address (loan), error);
  ok &= cudaring_device_sync (device, self->end.work, ok ? error : NULL);
  release_frame (self, g_steal_pointer (&hold->resource), 0);
  frame->chunk = loan->chunk;
  frame->within_budget = frame->was_copied = TRUE;

  return ok;
}

static gboolean
update_caps (EglLink *self, const GstVideoInfo *info, GError **error)
{
  CudaRingStream *stream = &self->link.stream;

  if (stream->caps && stream->info.finfo == info->finfo && stream->info.width == info->width &&
      stream->info.height == info->height &&
      gst_video_colorimetry_is_equal (&stream->info.colorimetry, &info->colorimetry))
    return TRUE;

  g_autoptr (GstCaps) caps = gst_video_info_to_caps (info);
  return cudaring_stream_set_caps (stream, caps, error);
}

/* Such a frame has no times, so it counts as a camera's, taken just now. */
static gboolean
read_plain (
    EglLink *self, const CUeglFrame *egl_frame, EglHold *hold, CudaRingFrame *frame, GError **error)
{
  guint64 now = cudaring_now ();

  if (!cudaring_egl_frame_get_info (egl_frame, &frame->layout, error) ||
      !update_caps (self, &frame->layout, error))
    return FALSE;

  frame->restarted = self->first_time == 0;
  if (frame->restarted)
    self->first_time = now;
  frame->stream = &self->link.stream;
  frame->sequence = self->last_number - 1;
  frame->published = now;
  frame->live = TRUE;
  frame->metas_size = 0;
  frame->info = (CudaRingFrameInfo){ .pts = now - self->first_time,
    .dts = GST_CLOCK_TIME_NONE,
    .duration = GST_CLOCK_TIME_NONE,
    .offset = frame->sequence,
    .offset_end = frame->sequence + 1,
    .capture_time = now,
    .capture_utc = g_get_real_time () * GST_USECOND };
  gst_segment_init (&frame->segment, GST_FORMAT_TIME);

  if (egl_frame->frameType != CU_EGL_FRAME_TYPE_PITCH || egl_frame->planeCount > 1 ||
      (guintptr) egl_frame->frame.pPitch[0] % TEXTURE_ALIGNMENT != 0)
    return gather (self, egl_frame, hold, frame, error);
  frame->chunk = get_chunk (self, egl_frame);
  frame->layout.stride[0] = (gint) egl_frame->pitch;
  frame->layout.size = frame->chunk->info.slot_size;
  return TRUE;
}

static gboolean
is_disconnected (EglLink *self)
{
  return cudaring_egl_end_get_state (&self->end) == EGL_STREAM_STATE_DISCONNECTED_KHR;
}

static CudaRingLinkResult
take_frame (EglLink *self, guint timeout, CudaRingFrame *frame, GError **error)
{
  CudaRingHolder *holder = self->link.holder;
  g_autoptr (GError) cause = NULL;
  CUeglFrame egl_frame;

  g_mutex_lock (&self->lock);
  guint64 start = cudaring_now ();
  CUgraphicsResource resource = cudaring_egl_end_acquire (&self->end, timeout, &egl_frame, &cause);
  g_mutex_unlock (&self->lock);

  /* The driver may fail a frame's first acquire, and the next then succeeds. */
  self->failing_since = !cause ? 0 : self->failing_since ? self->failing_since : start;
  if (cause) {
    GST_INFO_OBJECT (self->link.owner, "after frame %" G_GUINT64_FORMAT ": %s", self->last_number,
        cause->message);
    g_usleep (SHORTEST_SLICE);
  }
  if (!resource && (!cause || is_disconnected (self) || start - self->failing_since < RETRY_TIME))
    return CUDARING_LINK_EMPTY;
  if (!resource) {
    g_propagate_error (error, g_steal_pointer (&cause));
    return CUDARING_LINK_ERROR;
  }
  cudaring_stats_time (holder->stats, CUDARING_TIME_ACQUIRE, cudaring_now () - start);
  self->last_number = cudaring_egl_end_get_acquired (&self->end);

  EglHold *hold =
      cudaring_frame_hold (frame, sizeof *hold, holder, 0, self->max_held, release_hold);
  hold->link = g_atomic_rc_box_acquire (self);
  hold->resource = resource;
  if (!(self->is_pair ? read_record : read_plain) (self, &egl_frame, hold, frame, error)) {
    cudaring_frame_drop (frame);
    return CUDARING_LINK_ERROR;
  }

  guint64 flushed = self->is_pair ? self->board->flushed : 0;
  guint64 expected = MAX (self->next_sequence, flushed);
  if (frame->sequence < flushed) {
    self->link.has_epoch &= !frame->restarted;
    cudaring_frame_drop (frame);
    return CUDARING_LINK_EMPTY;
  }
  frame->skipped = frame->sequence - MIN (expected, frame->sequence);
  frame->head_time = start;
  self->next_sequence = frame->sequence + 1;
  self->last_time = cudaring_now ();
  return CUDARING_LINK_FRAME;
}

/* A plain producer's end and its death look alike. */
static CudaRingLinkResult
judge_plain (EglLink *self, EGLint state, GError **error)
{
  /* It may close the socket as soon as it has the descriptor. */
  if (state == EGL_STREAM_STATE_CONNECTING_KHR && self->hung_up &&
      cudaring_now () - self->hung_up > CUDARING_EGL_SETUP_TIME)
    return CUDARING_LINK_GONE_LIVE;
  if (state != EGL_STREAM_STATE_DISCONNECTED_KHR)
    return CUDARING_LINK_EMPTY;

  guint64 presented = cudaring_egl_end_get_presented (&self->end);
  if (presented <= self->last_number || self->end.fifo_length == 0)
    return CUDARING_LINK_GONE_ENDED;
  cudaring_fail (error, CUDARING_ERROR_PEER,
      "The producer died or disconnected with %" G_GUINT64_FORMAT
      " frames still in the stream, and "
      "the driver has discarded them. It should wait until they are returned.",
      presented - self->last_number);
  return CUDARING_LINK_ERROR;
}

static CudaRingLinkResult
judge_pair (EglLink *self, GError **error)
{
  const CudaRingEglBoard *board = self->board;
  guint64 ended = board->ended;

  if (board->renewed)
    return CUDARING_LINK_RENEWED;
  if (ended > 0 &&
      (self->last_number + 1 >= ended || (self->hung_up && self->end.fifo_length == 0)))
    return self->hung_up ? CUDARING_LINK_GONE_ENDED : CUDARING_LINK_ENDED;
  if (!self->hung_up)
    return CUDARING_LINK_EMPTY;
  if (board->failure[0]) {
    g_autofree gchar *text = g_strndup (board->failure, sizeof board->failure),
                     *valid = g_utf8_make_valid (text, -1);

    cudaring_fail (error, CUDARING_ERROR_PEER, "The producer failed. %s", valid);
    return CUDARING_LINK_ERROR;
  }
  /* A program's own stream takes no second producer. */
  return board->liveness == CUDARING_LIVENESS_NOT_LIVE || self->end.is_given
      ? CUDARING_LINK_GONE_CUT
      : CUDARING_LINK_GONE_LIVE;
}

static CudaRingLinkResult
egl_next (CudaRingLink *link, CudaRingFrame *frame, GError **error)
{
  EglLink *self = (EglLink *) link;

  if (self->is_pair && !self->board && !receive_board (self, error))
    return CUDARING_LINK_ERROR;
  if (self->is_pair && !self->board)
    return self->hung_up ? CUDARING_LINK_GONE_LIVE : CUDARING_LINK_EMPTY;
  if (!self->end.device && !connect_stream (self, error))
    return CUDARING_LINK_ERROR;

  /* By the numbers, since the state may say that there is no new frame when there is one */
  EGLint state = cudaring_egl_end_get_state (&self->end);
  guint64 shown = self->is_pair ? self->board->shown : cudaring_egl_end_get_presented (&self->end);
  if (shown > self->last_number && state != EGL_STREAM_STATE_DISCONNECTED_KHR) {
    CudaRingLinkResult result = take_frame (self, BRIEF_SLICE, frame, error);
    if (result != CUDARING_LINK_EMPTY)
      return result;
    cudaring_bell_ring (link->holder->bell); /* since no further wake-up may come */
  }
  return self->is_pair ? judge_pair (self, error) : judge_plain (self, state, error);
}

static void
read_socket (EglLink *self)
{
  guint8 bytes[256];
  gssize size = sizeof bytes;

  while (self->socket >= 0 && !self->hung_up && size == sizeof bytes) {
    size = cudaring_socket_receive (self->socket, bytes, sizeof bytes, NULL);
    if (size == 0)
      self->hung_up = cudaring_now ();
  }
}

static CudaRingLinkResult
egl_next_or_doze (CudaRingLink *link, CudaRingFrame *frame, int *socket, GError **error)
{
  EglLink *self = (EglLink *) link;

  if (self->end.device)
    read_socket (self);
  *socket = self->is_pair && !self->hung_up ? self->socket : -1;

  CudaRingLinkResult result = egl_next (link, frame, error);
  if (result != CUDARING_LINK_EMPTY || self->is_pair)
    return result;

  /* A program's stream may be one that hands out its last frame again when the time is up. */
  gboolean can_block = !self->end.is_given && g_atomic_int_get (&self->n_releasing) == 0 &&
      cudaring_egl_end_get_state (&self->end) != EGL_STREAM_STATE_CONNECTING_KHR;
  guint slice = CLAMP ((cudaring_now () - self->last_time) / 4 / CUDARING_US, SHORTEST_SLICE,
      can_block && g_atomic_int_get (&link->holder->n_held) == 0 ? LONGEST_SLICE : BRIEF_SLICE);

  cudaring_bell_ring (link->holder->bell);
  if (can_block)
    return take_frame (self, slice, frame, error);
  g_usleep (g_atomic_int_get (&self->n_releasing) > 0 ? SHORTEST_SLICE : slice);
  return CUDARING_LINK_EMPTY;
}

const CudaRingTransport cudaring_egl_transport = {
  .locate = egl_locate,
  .open = egl_open,
  .close = egl_close,
  .next = egl_next,
  .next_or_doze = egl_next_or_doze,
};
