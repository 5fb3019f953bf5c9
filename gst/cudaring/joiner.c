/* SPDX-License-Identifier: MIT */
#include "cudaring/joiner.h"

#include "cudaring/inbox.h"
#include "cudaring/notes.h"
#include "cudaring/report.h"

/* No reader is further behind its writer than this, so older notes are about frames that it lost.
 */
#define MAX_FRAMES (CUDARING_MAX_WINDOW + CUDARING_MAX_HELD)
/* The same bound in bytes, for a writer that never stops noting one frame */
#define MAX_BYTES (64 << 20)
/* How soon the coming and going of a model is seen */
#define LOOK_INTERVAL (50 * CUDARING_MS)

typedef struct {
  CudaRingNote note;
  guint8 boxes[];
} Entry;

struct CudaRingJoiner {
  GstElement *owner;
  CudaRingFeedOptions options;
  CudaRingHandle handle;
  CudaRingInbox inbox;
  GCancellable *stop;
  GThread *thread;
  gchar *name;

  GMutex lock;
  GCond changed;
  gchar *channel;
  GQueue entries; /* oldest first */
  guint n_complete;
  gsize n_bytes;
  gboolean has_model, had_model;
  gboolean is_second_stage; /* so a frame with no regions gets no note */
  gboolean is_overdue;      /* a wait has run out, and no frame has had notes since */
  gboolean interrupted;
  gboolean has_waited, has_told_of_delay, has_told_of_loss;
  guint64 writer; /* of the last frame */
  guint64 n_annotated, n_unannotated;
  GError *error;
};

CudaRingJoiner *
cudaring_joiner_new (GstElement *owner)
{
  CudaRingJoiner *self = g_new0 (CudaRingJoiner, 1);

  self->owner = owner;
  cudaring_handle_init (&self->handle, "");
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);
  return self;
}

void
cudaring_joiner_free (CudaRingJoiner *self)
{
  cudaring_joiner_stop (self);
  cudaring_handle_clear (&self->handle);
  g_mutex_clear (&self->lock);
  g_cond_clear (&self->changed);
  g_free (self->channel);
  g_free (self);
}

static void
drop_locked (CudaRingJoiner *self, GList *link)
{
  g_autofree Entry *entry = link->data;

  self->n_complete -= entry->note.n_left == 0;
  self->n_bytes -= sizeof *entry + entry->note.size;
  g_queue_delete_link (&self->entries, link);
}

static void
keep_locked (CudaRingJoiner *self, const CudaRingNote *note, const guint8 *boxes)
{
  Entry *entry = g_malloc (sizeof *entry + note->size);

  entry->note = *note;
  memcpy (entry->boxes, boxes, note->size);
  g_queue_push_tail (&self->entries, entry);
  self->is_second_stage = note->is_of_region != 0;
  self->n_complete += note->n_left == 0;
  self->n_bytes += sizeof *entry + note->size;
  while (self->n_complete > MAX_FRAMES || self->n_bytes > MAX_BYTES)
    drop_locked (self, self->entries.head);
}

static gboolean
fail_damaged (const gchar *name, GError **error)
{
  return cudaring_fail (
      error, CUDARING_ERROR_PEER, "The writer of \"%s\" sent damaged regions.", name);
}

static gboolean
read_message_locked (CudaRingJoiner *self, GstCudaRingFrame *message, GError **error)
{
  GstByteReader notes;
  GstCudaRingArray array;

  if (!cudaring_caps_are_notes (message->info.caps) || message->info.device_id >= 0)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "Channel \"%s\" has frames, and `annotations` needs one on which a model sends regions.",
        message->info.channel);
  if (!gst_cuda_ring_frame_get_array (message, &array, error))
    return FALSE;
  if (!cudaring_notes_open (&notes, array.data, message->pixels->info.size))
    return fail_damaged (message->info.channel, error);

  while (gst_byte_reader_get_remaining (&notes) > 0) {
    const gchar *channel;
    const guint8 *boxes;
    CudaRingNote note;

    if (!cudaring_notes_next (&notes, &note, &channel, &boxes))
      return fail_damaged (message->info.channel, error);
    if (g_strcmp0 (channel, self->channel) == 0)
      keep_locked (self, &note, boxes);
  }
  return TRUE;
}

/* Takes @error, for the next frame. */
static gboolean
fail (CudaRingJoiner *self, GError *error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->error = error;
  g_cond_signal (&self->changed);
  return FALSE;
}

/* FALSE if it is time to stop */
static gboolean
read_next (CudaRingJoiner *self)
{
  CudaRingRoster *roster = self->inbox.roster;
  g_autoptr (GError) cause = NULL;
  g_autoptr (GstCudaRingFrame) message = cudaring_inbox_receive (
      &self->inbox, NULL, CUDARING_QUERY_NEXT, cudaring_now () + LOOK_INTERVAL, self->stop, &cause);

  if (g_cancellable_is_cancelled (self->stop))
    return FALSE;
  /* The frames outlive their model. */
  if (g_error_matches (cause, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_PEER))
    cudaring_report_warning (self->owner, "%s Frames go on without its regions.", cause->message);
  else if (cause && !g_error_matches (cause, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_ENDED) &&
      !g_error_matches (cause, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_TIMED_OUT))
    return fail (self, g_steal_pointer (&cause));

  g_mutex_lock (&roster->lock);
  gboolean has_model = cudaring_roster_has_writer (roster);
  g_mutex_unlock (&roster->lock);

  GError *fault = NULL;
  g_mutex_lock (&self->lock);
  self->has_model = has_model;
  self->had_model |= has_model ||
      (cause && !g_error_matches (cause, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_TIMED_OUT));
  if (message)
    read_message_locked (self, message, &fault);
  g_cond_signal (&self->changed);
  g_mutex_unlock (&self->lock);
  return !fault || fail (self, fault);
}

static gpointer
run (gpointer data)
{
  CudaRingJoiner *self = data;

  while (read_next (self))
    continue;
  cudaring_roster_close (self->inbox.roster, FALSE);
  return NULL;
}

gboolean
cudaring_joiner_start (
    CudaRingJoiner *self, const gchar *annotations, const gchar *directory, GError **error)
{
  self->options = (CudaRingFeedOptions){
    .reader = { .directory = cudaring_address_pin_directory (directory), .tag = CUDARING_ANY_TAG },
    .device_id = -1,
    .takes_backlog = TRUE,
    .has_only_patterns = TRUE,
  };
  self->name = g_strdup (annotations);
  self->inbox = (CudaRingInbox){
    .roster = cudaring_roster_new ((const gchar *[]){ annotations, NULL }, &self->options, error),
    .handle = &self->handle,
  };
  if (!self->inbox.roster) {
    cudaring_joiner_stop (self);
    return FALSE;
  }

  g_mutex_lock (&self->lock);
  self->has_model = self->had_model = self->is_second_stage = self->is_overdue = FALSE;
  self->has_waited = self->has_told_of_delay = self->has_told_of_loss = FALSE;
  self->writer = self->n_annotated = self->n_unannotated = 0;
  g_mutex_unlock (&self->lock);
  self->stop = g_cancellable_new ();
  self->thread = g_thread_new ("cudaring-joiner", run, self);
  return TRUE;
}

void
cudaring_joiner_stop (CudaRingJoiner *self)
{
  g_cancellable_cancel (self->stop);
  g_clear_pointer (&self->thread, g_thread_join);
  g_clear_object (&self->stop);
  cudaring_inbox_clear (&self->inbox);
  self->inbox = (CudaRingInbox){};
  g_clear_pointer (&self->options.reader.directory, g_free);
  g_clear_pointer (&self->name, g_free);
  while (self->entries.head)
    drop_locked (self, self->entries.head);
  g_clear_error (&self->error);
}

/* One model takes frames in order, so a note on a later one says that this was skipped. Several
 * workers may overtake each other. */
static gboolean
is_settled_locked (CudaRingJoiner *self, const CudaRingFrame *frame, GstBuffer *buffer)
{
  gboolean is_in_order = !cudaring_is_pattern (self->name);

  for (const GList *link = self->entries.head; link; link = link->next) {
    const CudaRingNote *note = link->data;

    if (note->writer == frame->info.writer &&
        (note->sequence == frame->sequence ? note->n_left == 0
                                           : is_in_order && note->sequence > frame->sequence))
      return TRUE;
  }
  return (self->is_second_stage && !gst_buffer_get_video_region_of_interest_meta (buffer)) ||
      (self->had_model && !self->has_model) || self->interrupted || self->error;
}

static gboolean
attach_locked (CudaRingJoiner *self, const CudaRingFrame *frame, GstBuffer *buffer, GError **error)
{
  const GstVideoInfo *info = &frame->stream->info;
  gboolean has_notes = FALSE;

  for (GList *link = self->entries.head, *next; link; link = next) {
    const Entry *entry = link->data;

    next = link->next;
    if (entry->note.writer != frame->info.writer || entry->note.sequence > frame->sequence)
      continue;
    if (entry->note.sequence == frame->sequence) {
      has_notes = TRUE;
      if (!cudaring_note_attach (&entry->note, entry->boxes, buffer, info->width, info->height))
        return fail_damaged (self->name, error);
    }
    drop_locked (self, link);
  }
  self->is_overdue &= !has_notes;
  (*(has_notes ? &self->n_annotated : &self->n_unannotated))++;
  return TRUE;
}

/* A camera's frames wait side by side, so that with no model they are late but not fewer. A file's
 * model may be waiting for frames that this very wait holds back, so that is not done for long
 * twice.
 */
static guint64
get_deadline_locked (CudaRingJoiner *self, const CudaRingFrame *frame, GstClockTime timeout)
{
  guint64 now = cudaring_now ();

  if (frame->live)
    return MIN (frame->published, now) + timeout;
  return now + (self->is_overdue ? MIN (timeout, CUDARING_SHORT_ANNOTATIONS_TIMEOUT) : timeout);
}

static void
tell_of_delay (CudaRingJoiner *self, const CudaRingFrame *frame, gboolean has_model)
{
  self->has_told_of_delay = TRUE;
  if (!has_model)
    cudaring_report_warning (self->owner,
        "Frames go on without regions, since \"%s\" has no writer. Start the model, or check "
        "`annotations`.",
        self->name);
  else
    cudaring_report_warning (self->owner,
        "No regions came on \"%s\" in time for frame %" G_GUINT64_FORMAT
        " of \"%s\". If the model reads that channel and is slow, raise `annotations-timeout`. "
        "If it answers only after later frames, as to fill a batch, raise `slots` on their writer.",
        self->name, frame->sequence, frame->channel);
}

gboolean
cudaring_joiner_annotate (CudaRingJoiner *self, const CudaRingFrame *frame, GstBuffer *buffer,
    GstClockTime timeout, gboolean may_skip, GError **error)
{
  gboolean is_late = FALSE;

  if (self->has_waited && frame->skipped > 0 && !may_skip && !self->has_told_of_loss) {
    self->has_told_of_loss = TRUE;
    cudaring_report_warning (self->owner,
        "Frames of \"%s\" were lost while one waited for its regions. Raise `slots` on their "
        "writer, or lower `annotations-timeout`.",
        frame->channel);
  }

  g_mutex_lock (&self->lock);
  guint64 deadline = get_deadline_locked (self, frame, timeout);
  /* A new stream may have a new model. */
  if (self->writer != 0 && self->writer != frame->info.writer)
    self->had_model = self->has_model;
  self->writer = frame->info.writer;
  for (self->has_waited = FALSE; !is_settled_locked (self, frame, buffer) && !is_late;
      self->has_waited = TRUE)
    is_late = !g_cond_wait_until (&self->changed, &self->lock, (gint64) (deadline / CUDARING_US));
  self->is_overdue |= is_late;

  gboolean has_model = self->has_model;
  gboolean ok = !self->error && attach_locked (self, frame, buffer, error);
  if (self->error)
    g_propagate_error (error, g_error_copy (self->error));
  g_mutex_unlock (&self->lock);

  if (is_late && !self->has_told_of_delay)
    tell_of_delay (self, frame, has_model);
  return ok;
}

void
cudaring_joiner_set_channel (CudaRingJoiner *self, const gchar *channel)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_free (self->channel);
  self->channel = g_strdup (channel);
}

void
cudaring_joiner_set_interrupted (CudaRingJoiner *self, gboolean interrupted)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->interrupted = interrupted;
  g_cond_signal (&self->changed);
}

void
cudaring_joiner_add_stats (CudaRingJoiner *self, GstStructure *stats)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  gst_structure_set (stats, "annotated", G_TYPE_UINT64, self->n_annotated, "unannotated",
      G_TYPE_UINT64, self->n_unannotated, NULL);
}
