/* SPDX-License-Identifier: MIT */
/* Presenting a frame waits for the GPU, and a consumer may come at any time. So the streaming
 * thread queues frames, for a thread that does all the rest. */
#include "cudaring/eglwriter.h"

#include "cudaring/eglsession.h"
#include "cudaring/report.h"
#include "ring/address.h"
#include "ring/error.h"
#include "ring/shm.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "cudaring/debug.h"

#define MAX_QUEUED 8
/* Frames this far apart find the presenting thread asleep. */
#define PACED_GAP (2 * CUDARING_MS)
/* For a consumer to come back for a new stream, or to let go of its last frame */
#define GRACE (2000 * CUDARING_MS)
#define LONG_GRACE (10000 * CUDARING_MS) /* if its changes are at stake */

typedef struct {
  CudaRingWriter writer;
  CudaRingSessionConfig config;
  CudaRingAddress *address;
  GThread *thread;
  int bell;

  /* The streaming thread's */
  GBytes *stream_info;
  guint32 stream_serial;
  guint64 last_time;
  gboolean told[2]; /* by whether there was a consumer */

  /* The presenting thread has this, but for when it sleeps. It is taken before the next lock. */
  GMutex serving;
  CudaRingListener *listener;
  CudaRingSession *session;
  GPtrArray *retired; /* sessions whose consumers may still hold frames */
  guint32 epoch;      /* of the last frame presented */
  gboolean has_had_consumer;

  GMutex lock;
  GCond changed;
  GQueue queue; /* of CudaRingParcel */
  CudaRingDevice *device;
  CudaRingLiveness liveness;
  guint64 next_sequence, flushed;
  gboolean ended, interrupted, stopping;
  /* The presenting thread's answers */
  gboolean has_consumer, is_mailbox;
  gboolean abandoned, drained, failed;
  guint64 renewing_until;
  guint n_out;
} EglWriter;

static void
drop_queue_locked (EglWriter *self)
{
  for (CudaRingParcel *parcel; (parcel = g_queue_pop_head (&self->queue));) {
    /* Our copy must not land on the slot's next frame, which may be written on another stream. */
    if (parcel->placed.copied)
      cudaring_event_wait (&parcel->written, NULL);
    cudaring_parcel_free (parcel);
  }
}

static gboolean
is_renewing_locked (const EglWriter *self)
{
  return cudaring_now () < self->renewing_until;
}

static CudaRingSessionNews
get_news_locked (EglWriter *self)
{
  const CudaRingParcel *next = g_queue_peek_head (&self->queue);

  return (CudaRingSessionNews){ self->liveness, self->flushed, self->ended && !next,
    next ? next->sequence : self->next_sequence, is_renewing_locked (self), self->epoch };
}

/* Takes @socket. */
static gboolean
begin_session (EglWriter *self, int socket, GError **error)
{
  g_mutex_lock (&self->lock);
  const CudaRingParcel *next = g_queue_peek_head (&self->queue);
  g_autoptr (CudaRingDevice) device =
      cudaring_device_ref (next ? next->placed.loan->chunk->block->device : self->device);
  CudaRingSessionNews news = get_news_locked (self);
  g_mutex_unlock (&self->lock);

  self->session = cudaring_session_new (&self->config, socket, device, &news, error);
  return self->session != NULL;
}

static gboolean
admit (EglWriter *self, GError **error)
{
  int socket = cudaring_listener_accept (self->listener);

  if (socket < 0)
    return (errno != EMFILE && errno != ENFILE) ||
        cudaring_fail_errno (error, "Could not accept a consumer of %s", self->address->label);
  /* The socket's mode would let root in. */
  if (!cudaring_socket_peer_is_same_user (socket))
    GST_WARNING_OBJECT (self->writer.owner, "turning away a consumer of another user");
  else if (!self->session)
    return begin_session (self, socket, error);
  else if (cudaring_socket_peer_is_ours (socket))
    cudaring_wire_send (socket, &(CudaRingMessage){ .type = CUDARING_MESSAGE_REFUSAL }, NULL);
  cudaring_close (&socket);
  return TRUE;
}

static gboolean
is_open (const EglWriter *self)
{
  return self->session && cudaring_session_get_state (self->session) == CUDARING_SESSION_OPEN;
}

static void
note_departure (EglWriter *self, CudaRingSessionState state)
{
  g_mutex_lock (&self->lock);
  gboolean is_file = self->liveness != CUDARING_LIVENESS_LIVE;
  gboolean is_news = state == CUDARING_SESSION_LOST && self->has_consumer && !self->drained;
  self->has_consumer = FALSE;
  self->abandoned |= state == CUDARING_SESSION_LEFT && is_file;
  self->renewing_until = state == CUDARING_SESSION_RENEWED ? CUDARING_FOREVER : 0;
  g_cond_signal (&self->changed);
  g_mutex_unlock (&self->lock);
  if (is_news && (is_file || self->config.options.stream))
    cudaring_report_warning (self->writer.owner, "The consumer of %s has died or failed. %s",
        self->address->label,
        self->config.options.stream ? "The stream ends here." : "Waiting for another.");
}

static gboolean
service_sessions (EglWriter *self, gboolean is_idle, GError **error)
{
  gboolean had_consumer = is_open (self);

  if (self->session && !cudaring_session_service (self->session, is_idle, error))
    return FALSE;
  if (self->session && cudaring_session_get_state (self->session) > CUDARING_SESSION_OPEN) {
    note_departure (self, cudaring_session_get_state (self->session));
    g_ptr_array_add (self->retired, g_steal_pointer (&self->session));
  }

  for (guint i = self->retired->len; i-- > 0;) {
    CudaRingSession *old = g_ptr_array_index (self->retired, i);
    CudaRingSessionState before = cudaring_session_get_state (old);

    cudaring_session_service (old, is_idle, NULL);
    /* It has left before it saw that it was to come back. */
    if (cudaring_session_get_state (old) != before && !self->session)
      note_departure (self, cudaring_session_get_state (old));
    if (!cudaring_session_is_over (old))
      continue;
    /* One that was to come back has let go of the old stream, or died. */
    g_mutex_lock (&self->lock);
    if (i + 1 == self->retired->len)
      self->renewing_until = MIN (self->renewing_until, cudaring_now () + GRACE);
    g_mutex_unlock (&self->lock);
    g_ptr_array_remove_index (self->retired, i);
    cudaring_session_free (old, NULL);
  }
  if (!had_consumer && is_open (self))
    GST_INFO_OBJECT (self->writer.owner, "%s consumer has connected",
        cudaring_session_is_plain (self->session) ? "a plain" : "our");
  return TRUE;
}

static guint
count_out (const EglWriter *self)
{
  guint n_out = self->session ? cudaring_session_count_out (self->session) : 0;

  for (guint i = 0; i < self->retired->len; i++)
    n_out += cudaring_session_count_out (g_ptr_array_index (self->retired, i));
  return n_out;
}

/* Whether the consumer would lose nothing if the stream were disconnected now */
static gboolean
is_drained_locked (EglWriter *self)
{
  const CudaRingSession *session = self->session;
  gboolean is_live = self->liveness == CUDARING_LIVENESS_LIVE;
  gboolean awaits_changes = self->config.options.write_back && self->n_out > 0;

  if (!self->has_consumer)
    return !awaits_changes && (self->abandoned || (is_live && !is_renewing_locked (self)));

  gboolean is_late = cudaring_session_get_silence (session) > (awaits_changes ? LONG_GRACE : GRACE);
  if (is_live && self->is_mailbox && is_late)
    return TRUE;
  if (self->queue.length > 0 || !cudaring_session_is_all_acquired (session))
    return FALSE;
  /* A plain consumer's release would fail afterwards, but it may keep its last frame for ever. */
  return cudaring_session_is_plain (session) ? self->n_out == 0 || is_late : !awaits_changes;
}

/* Brings both sides up to date, and gives the next frame if it can go now. */
static CudaRingParcel *
exchange_news (EglWriter *self, gboolean *awaits_acquire)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CudaRingSessionNews news = get_news_locked (self);
  CudaRingParcel *next = g_queue_peek_head (&self->queue);

  self->has_consumer = is_open (self);
  self->n_out = count_out (self);
  if (self->has_consumer) {
    self->is_mailbox = cudaring_session_is_mailbox (self->session);
    self->has_had_consumer = TRUE;
    self->abandoned = FALSE;
    self->renewing_until = 0;
    cudaring_session_tell (self->session, &news);
  }
  /* A program's own stream takes only one consumer. */
  self->abandoned |= self->config.options.stream && self->has_had_consumer && !self->has_consumer;
  self->drained |= self->ended && is_drained_locked (self);
  *awaits_acquire = next || (self->ended && !self->drained);

  if (next && self->has_consumer && cudaring_session_needs_renewal (self->session, next)) {
    if (cudaring_session_is_all_acquired (self->session)) {
      cudaring_session_renew (self->session);
      cudaring_bell_ring (self->bell);
    }
    next = NULL;
  }
  next = next && self->has_consumer && cudaring_session_has_room (self->session)
      ? g_queue_pop_head (&self->queue)
      : NULL;
  if (next || self->drained || self->abandoned || self->is_mailbox)
    g_cond_signal (&self->changed);
  return next;
}

static gboolean
present (EglWriter *self, CudaRingParcel *parcel, GError **error)
{
  guint32 epoch = ((const CudaRingFrameInfo *) g_bytes_get_data (parcel->frame_info, NULL))->epoch;
  gboolean ok = cudaring_session_present (self->session, &parcel, error);

  if (!parcel) {
    self->epoch = epoch;
    return TRUE;
  }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_queue_push_head (&self->queue, parcel); /* for the next consumer */
  return ok;
}

/* A plain consumer learns of the end only by the disconnection. */
static void
end_plain_stream (EglWriter *self)
{
  g_mutex_lock (&self->lock);
  gboolean ends = self->drained && cudaring_session_is_plain (self->session);
  g_mutex_unlock (&self->lock);

  if (!ends)
    return;
  cudaring_session_report_missing (self->session);
  if (cudaring_session_count_out (self->session) > 0)
    cudaring_store_reset (self->writer.ring, NULL); /* so that what it holds is never rewritten */
  cudaring_session_free (g_steal_pointer (&self->session), NULL);
}

/* Returns whether a consumer is at the door. */
static gboolean
wait_for_news (EglWriter *self, gboolean is_idle, gboolean awaits_acquire)
{
  /* A newcomer waits there while another is being met. */
  gboolean listens = self->listener && (!self->session || is_open (self));
  g_autofree struct pollfd *fds = g_new0 (struct pollfd, 3 + self->retired->len);
  guint64 alarm = is_idle ? CUDARING_FOREVER : 0;
  guint n_fds = 2;

  fds[0] = (struct pollfd){ self->bell, POLLIN, 0 };
  fds[1] = (struct pollfd){ listens ? self->listener->socket : -1, POLLIN, 0 };
  for (guint i = 0; i <= self->retired->len; i++) {
    CudaRingSession *session = i == 0 ? self->session : g_ptr_array_index (self->retired, i - 1);

    if (!session)
      continue;
    guint64 its = cudaring_session_get_alarm (session, i == 0 && awaits_acquire, &fds[n_fds].fd);
    alarm = MIN (alarm, its);
    fds[n_fds++].events = POLLIN;
  }
  if (self->renewing_until > cudaring_now ())
    alarm = MIN (alarm, self->renewing_until);

  g_mutex_unlock (&self->serving);
  cudaring_poll (fds, n_fds, alarm);
  g_mutex_lock (&self->serving);
  if (fds[0].revents)
    cudaring_bell_clear (self->bell);
  return fds[1].revents != 0;
}

static gboolean
serve (EglWriter *self, GError **error)
{
  gboolean is_idle = FALSE, has_visitor = FALSE, awaits_acquire;

  while (!g_atomic_int_get (&self->stopping)) {
    if (!service_sessions (self, is_idle, error) || (has_visitor && !admit (self, error)))
      return FALSE;

    CudaRingParcel *parcel = exchange_news (self, &awaits_acquire);
    if (parcel && !present (self, parcel, error))
      return FALSE;
    is_idle = !parcel;
    if (is_idle && is_open (self)) {
      cudaring_session_end_turn (self->session);
      end_plain_stream (self);
    }
    has_visitor = wait_for_news (self, is_idle, awaits_acquire);
  }
  return TRUE;
}

static gpointer
run_thread (gpointer data)
{
  EglWriter *self = data;
  g_autoptr (GError) error = NULL;

  prctl (PR_SET_TIMERSLACK, CUDARING_US);
  g_mutex_lock (&self->serving);
  gboolean ok = serve (self, &error);

  /* First, since the slots that consumers hold are about to count as free */
  cudaring_store_reset (self->writer.ring, NULL);
  g_clear_pointer (&self->listener, cudaring_listener_free);
  if (self->session)
    cudaring_session_free (g_steal_pointer (&self->session), error);
  while (self->retired->len > 0)
    cudaring_session_free (g_ptr_array_steal_index (self->retired, 0), NULL);
  g_mutex_unlock (&self->serving);
  if (!ok)
    cudaring_report_error (self->writer.owner, error);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  self->failed = !ok;
  self->has_consumer = FALSE;
  self->n_out = 0;
  g_cond_signal (&self->changed);
  return NULL;
}

static void
egl_close (CudaRingWriter *writer)
{
  EglWriter *self = (EglWriter *) writer;

  if (self->thread) {
    g_atomic_int_set (&self->stopping, TRUE);
    cudaring_bell_ring (self->bell);
    g_clear_pointer (&self->thread, g_thread_join);
  }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  drop_queue_locked (self);
  g_clear_pointer (&self->listener, cudaring_listener_free);
  g_clear_pointer (&self->address, cudaring_address_free);
  g_clear_pointer (&self->device, cudaring_device_unref);
  g_clear_pointer (&self->stream_info, g_bytes_unref);
  cudaring_close (&self->bell);
}

static gboolean
prepare_to_serve (EglWriter *self, GError **error)
{
  self->bell = cudaring_bell_new (error);
  if (self->bell < 0)
    return FALSE;
  if (!self->address->socket_file)
    return begin_session (self, -1, error);
  self->listener = cudaring_listener_new (self->address, 0600, error);
  return self->listener != NULL;
}

gboolean
cudaring_egl_writer_open (CudaRingWriter *writer, const gchar *socket_path,
    const CudaRingEglOptions *options, CudaRingDevice *device, GError **error)
{
  EglWriter *self = (EglWriter *) writer;

  cudaring_stats_reset (writer->stats);
  cudaring_store_reset (writer->ring, NULL);
  self->config.options = *options;
  self->device = cudaring_device_ref (device);
  self->told[0] = self->told[1] = FALSE;
  self->liveness = CUDARING_LIVENESS_UNKNOWN;
  self->next_sequence = self->flushed = self->renewing_until = 0;
  self->ended = self->stopping = self->abandoned = self->drained = self->failed = FALSE;
  self->has_had_consumer = FALSE;

  self->address = cudaring_address_new_egl (socket_path, options->stream != NULL, error);
  if (!self->address || !prepare_to_serve (self, error)) {
    egl_close (writer);
    return FALSE;
  }
  self->thread = g_thread_new ("cudaring-egl", run_thread, self);
  return TRUE;
}

static void
tell_once (EglWriter *self, gboolean has_consumer)
{
  if (!self->told[has_consumer])
    cudaring_report_warning (self->writer.owner,
        has_consumer ? "Waiting for the consumer of %s to take or release its frames."
                     : "Waiting for a consumer of %s.",
        self->address->label);
  self->told[has_consumer] = TRUE;
}

/* A live stream is sent whether or not anyone takes it. */
static gboolean
only_newest_counts_locked (const EglWriter *self)
{
  return self->has_consumer
      ? self->is_mailbox
      : self->liveness == CUDARING_LIVENESS_LIVE && !is_renewing_locked (self);
}

static gboolean
has_room_locked (const EglWriter *self)
{
  return self->queue.length < MAX_QUEUED || self->abandoned || only_newest_counts_locked (self);
}

static gboolean
has_drained_locked (const EglWriter *self)
{
  return self->drained;
}

static GstFlowReturn
wait_locked (EglWriter *self, gboolean (*is_ready) (const EglWriter *self), gboolean may_wait)
{
  guint64 patience = cudaring_now () + CUDARING_PATIENCE;

  while (!self->failed && !self->interrupted && !is_ready (self)) {
    if (!may_wait)
      return CUDARING_FLOW_WOULD_WAIT;
    /* Nobody says when the time for a renewal is up. */
    g_cond_wait_until (
        &self->changed, &self->lock, g_get_monotonic_time () + G_TIME_SPAN_SECOND / 2);
    if (cudaring_now () >= patience) {
      gboolean has_consumer = self->has_consumer || self->n_out > 0;

      g_mutex_unlock (&self->lock);
      tell_once (self, has_consumer);
      g_mutex_lock (&self->lock);
    }
  }
  if (self->failed)
    return GST_FLOW_ERROR;
  return self->interrupted ? GST_FLOW_FLUSHING : GST_FLOW_OK;
}

static gboolean
pack (EglWriter *self, GstBuffer *buffer, const CudaRingFrameExtras *extras, CudaRingParcel *parcel,
    GError **error)
{
  CudaRingWriter *writer = &self->writer;
  CudaRingPlaced *placed = &parcel->placed;
  gboolean is_ours_alone =
      gst_buffer_is_writable (buffer) && gst_buffer_is_all_memory_writable (buffer);

  parcel->header.time = cudaring_now ();
  if (!cudaring_writer_place (writer, buffer, placed, error) ||
      !cudaring_writer_describe (writer, buffer, placed, extras, &parcel->header, error))
    return FALSE;
  parcel->layout = placed->layout;
  parcel->is_exclusive = is_ours_alone || placed->copied;
  if (self->config.options.write_back) {
    if (placed->copied)
      gst_buffer_copy_into (placed->buffer, buffer, GST_BUFFER_COPY_METADATA, 0, -1);
    parcel->caps = gst_caps_copy (writer->stream.caps);
    gst_caps_set_features_simple (
        parcel->caps, gst_caps_features_new (GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY, NULL));
  }

  if (!self->stream_info || self->stream_serial != writer->stream_serial) {
    g_bytes_unref (self->stream_info);
    self->stream_info = g_bytes_new (writer->stream_info->data, writer->stream_info->len);
    self->stream_serial = writer->stream_serial;
  }
  parcel->stream_info = g_bytes_ref (self->stream_info);
  parcel->frame_info = g_bytes_new (writer->frame_info->data, writer->frame_info->len);

  GstCudaStream *stream = cudaring_placed_get_stream (placed);
  return !stream ||
      cudaring_event_record (&parcel->written, placed->loan->view.device, stream, error);
}

/* Waking the presenting thread would add a third to a camera's latency. If anything is amiss, the
 * frame stays in the queue for that thread to find. */
static void
present_at_once (EglWriter *self)
{
  gboolean awaits_acquire;

  if (!g_mutex_trylock (&self->serving))
    return;
  if (is_open (self) && cudaring_session_is_brisk (self->session)) {
    CudaRingParcel *parcel = exchange_news (self, &awaits_acquire);

    if (parcel)
      present (self, parcel, NULL);
    cudaring_session_end_turn (self->session);
  }
  g_mutex_unlock (&self->serving);
}

static GstFlowReturn
egl_publish (CudaRingWriter *writer, GstBuffer *buffer, const CudaRingFrameExtras *extras,
    gboolean may_wait, GError **error)
{
  EglWriter *self = (EglWriter *) writer;
  guint64 start = cudaring_now ();

  g_mutex_lock (&self->lock);
  GstFlowReturn flow = wait_locked (self, has_room_locked, may_wait);
  if (flow == GST_FLOW_OK && self->abandoned)
    flow = GST_FLOW_EOS;
  g_mutex_unlock (&self->lock);
  if (flow != GST_FLOW_OK)
    return flow;

  CudaRingFrameExtras aged = *extras;
  CudaRingParcel *parcel = g_new0 (CudaRingParcel, 1);
  guint64 waited = cudaring_now () - start;
  aged.age += extras->age > 0 ? waited : 0;
  cudaring_stats_time (writer->stats, CUDARING_TIME_WAIT, waited);
  if (!pack (self, buffer, &aged, parcel, error)) {
    cudaring_parcel_free (parcel);
    return GST_FLOW_ERROR;
  }

  g_mutex_lock (&self->lock);
  if (only_newest_counts_locked (self)) {
    cudaring_stats_count (writer->stats, CUDARING_COUNT_DROPPED, self->queue.length);
    drop_queue_locked (self);
  }
  parcel->sequence = self->next_sequence++;
  self->ended = self->drained = FALSE;
  g_queue_push_tail (&self->queue, parcel);
  gboolean is_first = self->queue.length == 1;
  gboolean is_urgent =
      self->liveness == CUDARING_LIVENESS_LIVE && start - self->last_time > PACED_GAP;
  g_mutex_unlock (&self->lock);

  self->last_time = start;
  if (is_first && is_urgent)
    present_at_once (self);
  if (is_first)
    cudaring_bell_ring (self->bell);
  return GST_FLOW_OK;
}

static void
egl_set_live (CudaRingWriter *writer, gboolean live)
{
  EglWriter *self = (EglWriter *) writer;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->liveness = live ? CUDARING_LIVENESS_LIVE : CUDARING_LIVENESS_NOT_LIVE;
}

static void
egl_flush (CudaRingWriter *writer)
{
  EglWriter *self = (EglWriter *) writer;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  drop_queue_locked (self);
  self->flushed = self->next_sequence;
  self->ended = self->drained = self->abandoned = FALSE;
  cudaring_bell_ring (self->bell);
}

static void
egl_end (CudaRingWriter *writer)
{
  EglWriter *self = (EglWriter *) writer;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->ended = TRUE;
  cudaring_bell_ring (self->bell);
}

static GstFlowReturn
egl_drain (CudaRingWriter *writer, GError **error)
{
  EglWriter *self = (EglWriter *) writer;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return wait_locked (self, has_drained_locked, TRUE);
}

static void
egl_set_interrupted (CudaRingWriter *writer, gboolean interrupted)
{
  EglWriter *self = (EglWriter *) writer;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->interrupted = interrupted;
  g_cond_signal (&self->changed);
}

static GstStructure *
egl_get_stats (CudaRingWriter *writer)
{
  EglWriter *self = (EglWriter *) writer;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GstStructure *stats = cudaring_stats_to_structure (writer->stats, self->n_out);

  cudaring_stats_add_time (writer->stats, CUDARING_TIME_PRESENT, stats);
  gst_structure_set (stats, "readers", G_TYPE_UINT64, (guint64) self->has_consumer, NULL);
  return stats;
}

static void
egl_clear (CudaRingWriter *writer)
{
  EglWriter *self = (EglWriter *) writer;

  g_ptr_array_unref (self->retired);
  g_cond_clear (&self->changed);
  g_mutex_clear (&self->lock);
  g_mutex_clear (&self->serving);
}

CudaRingWriter *
cudaring_egl_writer_new (GstElement *owner, CudaRingHandBackFunc hand_back)
{
  static const CudaRingWriterOps ops = {
    .publish = egl_publish,
    .set_live = egl_set_live,
    .flush = egl_flush,
    .end = egl_end,
    .drain = egl_drain,
    .set_interrupted = egl_set_interrupted,
    .get_stats = egl_get_stats,
    .close = egl_close,
    .clear = egl_clear,
  };
  EglWriter *self = cudaring_writer_alloc (sizeof *self, &ops, owner);

  self->config = (CudaRingSessionConfig){ owner, self->writer.stats, .hand_back = hand_back };
  self->bell = -1;
  self->retired = g_ptr_array_new ();
  g_mutex_init (&self->serving);
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);
  return &self->writer;
}
