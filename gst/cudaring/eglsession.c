/* SPDX-License-Identifier: MIT */
#include "cudaring/eglsession.h"

#include "cudaring/report.h"
#include "device/eglframe.h"
#include "device/layout.h"
#include "ring/address.h"
#include "ring/error.h"
#include "ring/shm.h"

#include <string.h>
#include <sys/mman.h>

#include "cudaring/debug.h"

#define MAX_OUT 24
/* Upstream may hold any number of slots. Past this many, its frames are copied into spare ones, of
 * which MAX_OUT are enough. */
#define MAX_IN_PLACE (CUDARING_EGL_MAX_FRAMES - MAX_OUT)

/* By a plain consumer. With more out than these and its FIFO, a return comes before a present. */
#define USUALLY_HELD 4

#define SHORTEST_NAP (100 * CUDARING_US)
#define LONGEST_NAP (20 * CUDARING_MS)
/* The driver spins while it waits for a frame's work, so longer work is waited for first. */
#define LONG_WORK CUDARING_MS

/* Presenting and releasing each wait for the GPU, which takes 140 us to turn to the other process.
 * So our two ends take turns with as many frames as are ready, for at most this long each. */
#define TURN CUDARING_MS

/* A frame that the stream knows */
typedef struct {
  guint8 *address;
  CudaRingChunk *chunk;
  CudaRingParcel *parcel; /* while it is out */
  guint64 presented;      /* when */
  gboolean released, unseen;
} Entry;

struct CudaRingSession {
  const CudaRingSessionConfig *config;
  CudaRingSessionState state;
  CudaRingDevice *device;
  int socket;
  CudaRingEglBoard *board; /* NULL for a plain consumer */
  CudaRingEglEnd end;
  gboolean is_gone;

  Entry entries[CUDARING_EGL_MAX_FRAMES];
  guint n_entries, n_out;
  Entry *last;
  guint64 n_presented, n_acquired;
  guint32 ring;
  guint64 last_progress, next_try;
  gboolean work_is_long;
  guint64 turn_start;
  guint n_awaited; /* returns that end the consumer's turn */

  CudaRingStore *spares;
  CudaRingCopier *copier;
};

void
cudaring_parcel_free (CudaRingParcel *self)
{
  cudaring_placed_clear (&self->placed);
  cudaring_event_clear (&self->written);
  gst_clear_caps (&self->caps);
  g_bytes_unref (self->frame_info);
  g_bytes_unref (self->stream_info);
  g_free (self);
}

static gboolean
send_offer (CudaRingSession *self, const CudaRingSessionNews *news, GError **error)
{
  const CudaRingEglOptions *options = &self->config->options;
  int fd = -1;

  self->board = cudaring_shm_new (sizeof *self->board, 0, &fd, error);
  if (!self->board)
    return FALSE;
  memcpy (self->board->uuid, self->device->uuid, sizeof self->board->uuid);
  self->board->mailbox = options->mailbox;
  self->board->fifo_length = options->fifo_length;
  self->board->write_back = options->write_back;
  self->board->has_stream = options->stream != NULL;
  self->board->continues = news->continues;
  self->board->epoch = news->epoch;
  self->board->next_sequence = news->next_sequence;
  self->board->liveness = news->liveness;
  cudaring_wire_send (self->socket, &(CudaRingMessage){ .type = CUDARING_MESSAGE_OFFER }, &fd);
  cudaring_close (&fd);
  return TRUE;
}

static gboolean
adopt_stream (CudaRingSession *self, GError **error)
{
  const CudaRingEglOptions *options = &self->config->options;

  return cudaring_egl_end_adopt (
      &self->end, self->device, options->display, options->stream, error);
}

CudaRingSession *
cudaring_session_new (const CudaRingSessionConfig *config, int socket, CudaRingDevice *device,
    const CudaRingSessionNews *news, GError **error)
{
  CudaRingSession *self = g_new0 (CudaRingSession, 1);

  self->config = config;
  self->device = cudaring_device_ref (device);
  self->socket = socket;
  self->last_progress = cudaring_now ();
  self->spares = cudaring_store_new ();
  self->copier = cudaring_copier_new (config->owner, config->stats);
  if (socket < 0 ? adopt_stream (self, error)
                 : !cudaring_socket_peer_is_ours (socket) || send_offer (self, news, error))
    return self;
  cudaring_session_free (self, NULL);
  return NULL;
}

static void
finish (CudaRingSession *self, Entry *entry)
{
  const CudaRingSessionConfig *config = self->config;
  CudaRingParcel *parcel = g_steal_pointer (&entry->parcel);

  self->n_out--;
  self->n_awaited -= self->n_awaited > 0;
  self->last_progress = cudaring_now ();
  cudaring_stats_time (config->stats, CUDARING_TIME_RETURN, self->last_progress - entry->presented);
  if (config->options.write_back && !entry->unseen) {
    g_autoptr (GstSample) sample = gst_sample_new (parcel->placed.buffer, parcel->caps, NULL, NULL);

    /* Upstream's staging copy is from before the change. */
    GST_MINI_OBJECT_FLAG_SET (
        gst_buffer_peek_memory (parcel->placed.buffer, 0), GST_CUDA_MEMORY_TRANSFER_NEED_DOWNLOAD);
    config->hand_back (config->owner, sample);
  }
  cudaring_parcel_free (parcel);
}

void
cudaring_session_free (CudaRingSession *self, const GError *failure)
{
  if (self->board && failure)
    g_strlcpy (self->board->failure, failure->message, sizeof self->board->failure);
  cudaring_egl_end_clear (&self->end);
  cudaring_close (&self->socket);
  if (self->board)
    munmap (self->board, sizeof *self->board);
  for (guint i = 0; i < self->n_entries; i++) {
    g_clear_pointer (&self->entries[i].parcel, cudaring_parcel_free);
    cudaring_chunk_unref (self->entries[i].chunk);
  }
  cudaring_copier_free (self->copier);
  cudaring_store_unref (self->spares);
  cudaring_device_unref (self->device);
  g_free (self);
}

static guint64
count_queued (const CudaRingSession *self)
{
  return MIN (self->n_presented - cudaring_egl_end_get_acquired (&self->end),
      MAX (self->end.fifo_length, 1));
}

static void
stop_presenting (CudaRingSession *self, CudaRingSessionState state)
{
  if (self->state == CUDARING_SESSION_OPEN)
    cudaring_stats_count (self->config->stats, CUDARING_COUNT_DROPPED, count_queued (self));
  if (self->state <= CUDARING_SESSION_RENEWED)
    self->state = state;
}

void
cudaring_session_report_missing (CudaRingSession *self)
{
  guint64 n_missing = self->n_out > 0 ? self->n_out - MIN (count_queued (self), self->n_out) : 0;

  if (self->config->options.write_back && n_missing > 0)
    cudaring_report_warning (self->config->owner,
        "The consumer took %" G_GUINT64_FORMAT
        " frames that have not come back, so its changes to them are lost.",
        n_missing);
}

/* The driver returns nothing from then on, though the consumer may have released it in time. */
static void
note_gone (CudaRingSession *self)
{
  self->is_gone = TRUE;
  if (self->state <= CUDARING_SESSION_OPEN)
    stop_presenting (self,
        self->board || self->state == CUDARING_SESSION_MEETING ? CUDARING_SESSION_LOST
                                                               : CUDARING_SESSION_LEFT);
  for (guint i = 0; i < self->n_entries; i++) {
    if (self->entries[i].parcel && self->entries[i].released)
      finish (self, &self->entries[i]);
  }
  cudaring_session_report_missing (self);
}

static void
turn_away (CudaRingSession *self, const gchar *reason)
{
  cudaring_report_warning (self->config->owner, "A consumer was turned away. %s", reason);
  if (self->board)
    g_strlcpy (self->board->failure, reason, sizeof self->board->failure);
  note_gone (self);
}

static gboolean
receive_stream (CudaRingSession *self, GError **error)
{
  g_autoptr (GError) cause = NULL;
  gboolean is_given = self->config->options.stream != NULL, ok = TRUE;
  guint8 byte;
  int fd;
  gssize size = cudaring_socket_receive (self->socket, &byte, 1, &fd);

  if (size == 0)
    note_gone (self);
  else if (size > 0 && is_given && self->board)
    ok = adopt_stream (self, error);
  else if (size > 0 && (is_given || fd < 0))
    turn_away (self,
        is_given ? "This end was given an `egl-stream`."
                 : "Its first byte came with no descriptor.");
  else if (size > 0 && !cudaring_egl_end_import (&self->end, self->device, fd, &cause))
    turn_away (self, cause->message);
  cudaring_close (&fd);
  return ok;
}

static gboolean
meet (CudaRingSession *self, GError **error)
{
  if (!self->end.device && !receive_stream (self, error))
    return FALSE;
  if (self->is_gone)
    return TRUE;

  /* A plain consumer may send its descriptor before it connects. */
  EGLint state =
      self->end.device ? cudaring_egl_end_get_state (&self->end) : EGL_STREAM_STATE_CREATED_KHR;
  if (state == EGL_STREAM_STATE_CREATED_KHR) {
    if (self->socket >= 0 && cudaring_session_get_silence (self) > CUDARING_EGL_SETUP_TIME)
      turn_away (self, "It has not connected to a stream in 10 s.");
    return TRUE;
  }
  self->state = CUDARING_SESSION_OPEN;
  self->last_progress = cudaring_now ();
  return cudaring_egl_check_write_back (
      self->config->options.write_back, cudaring_session_is_mailbox (self), error);
}

static void
read_socket (CudaRingSession *self)
{
  guint8 bytes[2 * CUDARING_EGL_MAX_FRAMES];
  gssize size = -1;

  /* A second time, for a hang-up behind the bytes */
  for (guint turn = 0; turn < 2 && (turn == 0 || size > 0); turn++) {
    size = cudaring_socket_receive (self->socket, bytes, sizeof bytes, NULL);
    for (gssize i = 0; i < size; i++) {
      Entry *entry = &self->entries[bytes[i] % CUDARING_EGL_UNSEEN];

      if (bytes[i] >= 2 * CUDARING_EGL_UNSEEN) {
        stop_presenting (
            self, bytes[i] == CUDARING_EGL_LEAVING ? CUDARING_SESSION_LEFT : CUDARING_SESSION_LOST);
      } else if (entry->parcel) {
        entry->released = TRUE;
        entry->unseen = bytes[i] >= CUDARING_EGL_UNSEEN;
        self->next_try = 0;
      }
    }
  }
  if (size == 0)
    note_gone (self);
}

static Entry *
find_entry (CudaRingSession *self, gconstpointer address)
{
  for (guint i = 0; i < self->n_entries; i++) {
    if (self->entries[i].address == address)
      return &self->entries[i];
  }
  return NULL;
}

static guint64
get_nap (const CudaRingSession *self)
{
  return CLAMP (cudaring_session_get_silence (self) / 4, SHORTEST_NAP, LONGEST_NAP);
}

/* Our consumer says what it has released. A plain one may have released any frame that it has
 * acquired. */
static gboolean
may_return (const CudaRingSession *self)
{
  if (!self->board)
    return self->n_out > count_queued (self);
  for (guint i = 0; i < self->n_entries; i++) {
    if (self->entries[i].parcel && self->entries[i].released)
      return TRUE;
  }
  return FALSE;
}

/* A try that fails costs a millisecond. Changes that are not taken back before the consumer
 * disconnects are lost, so for those there is no pause between tries. */
static gboolean
take_one_back (CudaRingSession *self)
{
  if (cudaring_now () < self->next_try || !may_return (self))
    return FALSE;

  Entry *entry = find_entry (self, cudaring_egl_end_take_back (&self->end));
  if (entry && entry->parcel) {
    finish (self, entry);
    return TRUE;
  }
  if (self->board || !self->config->options.write_back)
    self->next_try = cudaring_now () + get_nap (self) - SHORTEST_NAP;
  return FALSE;
}

/* Such a consumer may close its socket and go on. */
static void
service_plain (CudaRingSession *self, gboolean is_idle)
{
  guint64 n_acquired = cudaring_egl_end_get_acquired (&self->end);

  if (n_acquired != self->n_acquired)
    self->last_progress = cudaring_now ();
  self->n_acquired = n_acquired;
  if (is_idle || self->n_out > self->end.fifo_length + USUALLY_HELD)
    take_one_back (self);
  if (cudaring_egl_end_get_state (&self->end) != EGL_STREAM_STATE_DISCONNECTED_KHR)
    return;
  for (self->next_try = 0; take_one_back (self);)
    continue;
  note_gone (self);
}

gboolean
cudaring_session_service (CudaRingSession *self, gboolean is_idle, GError **error)
{
  if (self->is_gone)
    return TRUE;
  if (self->state == CUDARING_SESSION_MEETING)
    return meet (self, error);
  if (!self->board) {
    service_plain (self, is_idle);
    return TRUE;
  }

  read_socket (self);
  while (!self->is_gone && take_one_back (self))
    continue;
  return TRUE;
}

static gboolean
is_consumers_turn (const CudaRingSession *self)
{
  return self->n_awaited > 0 && cudaring_now () < self->turn_start + TURN;
}

guint64
cudaring_session_get_alarm (CudaRingSession *self, gboolean awaits_acquire, int *fd)
{
  guint64 now = cudaring_now ();

  *fd = self->board || !self->end.device ? self->socket : -1;
  if (self->n_out > 0 && may_return (self))
    return self->next_try;
  if (awaits_acquire && is_consumers_turn (self))
    return self->turn_start + TURN;
  if (self->state == CUDARING_SESSION_MEETING || awaits_acquire ||
      (!self->board && self->n_out > 0))
    return now + get_nap (self);
  return self->board ? CUDARING_FOREVER : now + 5 * LONGEST_NAP;
}

static void
wake_consumer (CudaRingSession *self)
{
  /* If the socket is full, the consumer has enough to wake it. */
  cudaring_socket_send (self->socket, "w", 1, NULL, 0);
}

void
cudaring_session_tell (CudaRingSession *self, const CudaRingSessionNews *news)
{
  guint64 ended = news->ended ? 1 + self->n_presented : 0;

  if (!self->board)
    return;
  self->board->liveness = news->liveness;
  self->board->flushed = news->flushed;
  if (self->state == CUDARING_SESSION_OPEN && atomic_exchange (&self->board->ended, ended) != ended)
    wake_consumer (self);
}

CudaRingSessionState
cudaring_session_get_state (const CudaRingSession *self)
{
  return self->state;
}

gboolean
cudaring_session_is_plain (const CudaRingSession *self)
{
  return !self->board;
}

gboolean
cudaring_session_is_mailbox (const CudaRingSession *self)
{
  return self->end.fifo_length == 0;
}

guint
cudaring_session_count_out (const CudaRingSession *self)
{
  return self->is_gone ? 0 : self->n_out;
}

gboolean
cudaring_session_is_over (const CudaRingSession *self)
{
  return self->is_gone;
}

gboolean
cudaring_session_is_all_acquired (const CudaRingSession *self)
{
  return cudaring_egl_end_get_acquired (&self->end) >= self->n_presented;
}

guint64
cudaring_session_get_silence (const CudaRingSession *self)
{
  return cudaring_now () - self->last_progress;
}

static gboolean
is_on_our_device (const CudaRingSession *self, const CudaRingParcel *parcel)
{
  return parcel->placed.loan->chunk->block->device->context == self->device->context;
}

gboolean
cudaring_session_needs_renewal (const CudaRingSession *self, const CudaRingParcel *next)
{
  return self->board && !self->end.is_given &&
      ((self->n_presented > 0 && next->header.ring != self->ring) ||
          self->n_entries == CUDARING_EGL_MAX_FRAMES || !is_on_our_device (self, next));
}

void
cudaring_session_renew (CudaRingSession *self)
{
  stop_presenting (self, CUDARING_SESSION_RENEWED);
  self->board->renewed = TRUE;
  wake_consumer (self);
}

gboolean
cudaring_session_has_room (const CudaRingSession *self)
{
  return self->n_out < MAX_OUT && !is_consumers_turn (self) &&
      (cudaring_session_is_mailbox (self) ||
          self->n_presented - cudaring_egl_end_get_acquired (&self->end) < self->end.fifo_length);
}

/* The driver lets any consumer write, and those that follow NVIDIA's sample do. */
static gboolean
can_go_in_place (CudaRingSession *self, const CudaRingParcel *parcel, const GstVideoInfo *layout)
{
  const Entry *entry = find_entry (self, cudaring_loan_get_address (parcel->placed.loan));
  gboolean may_be_changed = self->config->options.write_back || !self->board;

  return (entry ? !entry->parcel : self->n_entries < MAX_IN_PLACE) &&
      (parcel->is_exclusive || !may_be_changed) && is_on_our_device (self, parcel) &&
      cudaring_layout_equal (layout, &parcel->placed.layout);
}

static gboolean
move_to_spare (
    CudaRingSession *self, CudaRingParcel *parcel, const GstVideoInfo *layout, GError **error)
{
  CudaRingPlaced *placed = &parcel->placed;
  CudaRingSlotFormat format = { self->device, CUDARING_MEMORY_PRESENTABLE, *layout, TRUE,
    self->end.work };

  /* As large as the ring's slots, so that they last as long */
  format.layout.size = placed->loan->chunk->info.slot_size;
  if (!cudaring_store_prepare (self->spares, &format, error))
    return FALSE;
  format.layout.size = placed->loan->view.layout.size;
  g_autoptr (GstBuffer) spare = cudaring_store_acquire (self->spares, &format, error);
  if (!spare || !cudaring_copier_copy (self->copier, layout, placed->buffer, spare, error))
    return FALSE;
  if (self->config->options.write_back)
    gst_buffer_copy_into (spare, placed->buffer, GST_BUFFER_COPY_METADATA, 0, -1);
  gst_buffer_replace (&placed->buffer, spare);
  placed->copied = parcel->is_exclusive = TRUE;
  placed->loan = cudaring_loan_from_buffer (spare);
  placed->layout = *layout;
  return cudaring_event_record (&parcel->written, self->device, self->end.work, error);
}

static Entry *
enter (CudaRingSession *self, const CudaRingLoan *loan, GError **error)
{
  guint8 *address = cudaring_loan_get_address (loan);
  Entry *entry = find_entry (self, address);

  if (entry)
    return entry;
  if (self->n_entries == CUDARING_EGL_MAX_FRAMES) {
    cudaring_fail (error, CUDARING_ERROR_NO_MEMORY,
        "One EGLStream takes only %d different buffers. Let frames grow less often, or keep fewer "
        "of those that are handed back.",
        CUDARING_EGL_MAX_FRAMES);
    return NULL;
  }
  entry = &self->entries[self->n_entries++];
  *entry = (Entry){ .address = address, .chunk = cudaring_chunk_ref (loan->chunk) };
  return entry;
}

static void
write_record (CudaRingSession *self, guint index, const CudaRingParcel *parcel)
{
  CudaRingRecord *record = &self->board->records[index];

  memcpy (
      record->frame_info, g_bytes_get_data (parcel->frame_info, NULL), parcel->header.frame_size);
  if (record->header.stream_serial != parcel->header.stream_serial)
    memcpy (record->stream_info, g_bytes_get_data (parcel->stream_info, NULL),
        parcel->header.stream_size);
  record->header = parcel->header;
  self->board->labels[index].sequence = parcel->sequence;
  self->board->labels[index].number = self->n_presented + 1;
}

static gboolean
send_frame (CudaRingSession *self, Entry *entry, const CudaRingParcel *parcel, GError **error)
{
  CUeglFrame frame = self->board
      ? cudaring_egl_frame_of_bytes (entry->address, entry->chunk->info.slot_size)
      : cudaring_egl_frame_of_video (entry->address, &parcel->placed.layout);
  guint64 start = cudaring_now ();

  if (self->board)
    write_record (self, entry - self->entries, parcel);
  if (self->board && self->board->shown == self->n_presented) {
    self->turn_start = start;
    self->n_awaited = 0;
  }
  if (self->work_is_long ? !cudaring_event_wait (&parcel->written, error)
                         : !cudaring_event_hold_up (&parcel->written, self->end.work, error))
    return FALSE;

  guint64 call = cudaring_now ();
  /* Waking an idle core takes about as long as presenting does. */
  if (self->board && cudaring_session_get_silence (self) > LONG_WORK)
    wake_consumer (self);
  if (!cudaring_egl_end_present (&self->end, &frame, error))
    return FALSE;
  self->last_progress = entry->presented = cudaring_now ();
  self->work_is_long = entry->presented - start > LONG_WORK;
  self->next_try = 0;
  cudaring_stats_time (self->config->stats, CUDARING_TIME_PRESENT, entry->presented - call);
  return TRUE;
}

void
cudaring_session_end_turn (CudaRingSession *self)
{
  guint n_frames = self->board ? self->n_presented - self->board->shown : 0;

  if (n_frames == 0)
    return;
  self->board->shown = self->n_presented;
  wake_consumer (self);
  self->turn_start = cudaring_now ();
  self->n_awaited = n_frames > 1 ? n_frames : 0;
}

gboolean
cudaring_session_is_brisk (const CudaRingSession *self)
{
  return self->n_presented > 0 && !self->work_is_long;
}

gboolean
cudaring_session_present (CudaRingSession *self, CudaRingParcel **pointer, GError **error)
{
  CudaRingStats *stats = self->config->stats;
  CudaRingParcel *parcel = *pointer;
  GstVideoInfo layout = parcel->layout;
  g_autoptr (GError) cause = NULL;

  if ((!self->board && !cudaring_egl_make_plain (&layout, error)) ||
      (!can_go_in_place (self, parcel, &layout) && !move_to_spare (self, parcel, &layout, error)))
    return FALSE;

  Entry *entry = enter (self, parcel->placed.loan, error);
  gboolean may_replace =
      cudaring_session_is_mailbox (self) && !cudaring_session_is_all_acquired (self);
  if (!entry)
    return FALSE;
  if (!send_frame (self, entry, parcel, &cause)) {
    if (cudaring_egl_end_get_state (&self->end) != EGL_STREAM_STATE_DISCONNECTED_KHR) {
      g_propagate_error (error, g_steal_pointer (&cause));
      return FALSE;
    }
    if (self->board)
      read_socket (self); /* for its last word */
    note_gone (self);
    return TRUE;
  }

  if (may_replace && cudaring_egl_end_get_acquired (&self->end) != self->n_presented) {
    cudaring_stats_count (stats, CUDARING_COUNT_DROPPED, 1);
    self->last->released = TRUE;
  }
  entry->parcel = g_steal_pointer (pointer);
  entry->released = entry->unseen = FALSE;
  self->last = entry;
  self->ring = parcel->header.ring;
  self->n_presented++;
  self->n_out++;
  cudaring_stats_count (stats, CUDARING_COUNT_DELIVERED, 1);
  cudaring_stats_count (stats, CUDARING_COUNT_COPIED, parcel->placed.copied);
  cudaring_stats_time (stats, CUDARING_TIME_PUBLISH, entry->presented - parcel->header.time);
  if (cudaring_session_is_mailbox (self) || entry->presented - self->turn_start > TURN)
    cudaring_session_end_turn (self);
  return TRUE;
}
