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
  gboolean has_ended, interrupted, has_told;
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

/* FALSE if it is time to stop */
static gboolean
read_next (CudaRingJoiner *self)
{
  g_autoptr (GError) cause = NULL;
  g_autoptr (GstCudaRingFrame) message = cudaring_inbox_receive (
      &self->inbox, NULL, CUDARING_QUERY_NEXT, CUDARING_FOREVER, self->stop, &cause);

  if (g_cancellable_is_cancelled (self->stop))
    return FALSE;
  /* The frames outlive their model. */
  if (g_error_matches (cause, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_PEER)) {
    cudaring_report_warning (self->owner, "%s Frames go on without its regions.", cause->message);
    return TRUE;
  }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  self->has_ended = g_error_matches (cause, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_ENDED);
  if (message)
    read_message_locked (self, message, &self->error);
  else if (!self->has_ended)
    self->error = g_steal_pointer (&cause);
  g_cond_signal (&self->changed);
  return !self->error;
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
  self->has_ended = self->has_told = FALSE;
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
is_settled_locked (CudaRingJoiner *self, const CudaRingFrame *frame)
{
  gboolean is_in_order = !cudaring_is_pattern (self->name);

  for (const GList *link = self->entries.head; link; link = link->next) {
    const CudaRingNote *note = link->data;

    if (note->writer == frame->info.writer &&
        (note->sequence == frame->sequence ? note->n_left == 0
                                           : is_in_order && note->sequence > frame->sequence))
      return TRUE;
  }
  return self->has_ended || self->interrupted || self->error;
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
  (*(has_notes ? &self->n_annotated : &self->n_unannotated))++;
  return TRUE;
}

gboolean
cudaring_joiner_annotate (CudaRingJoiner *self, const CudaRingFrame *frame, GstBuffer *buffer,
    guint64 deadline, GError **error)
{
  gboolean is_late = FALSE;

  g_mutex_lock (&self->lock);
  /* A new stream may have a new model. */
  self->has_ended &= self->writer == 0 || self->writer == frame->info.writer;
  self->writer = frame->info.writer;
  while (!is_settled_locked (self, frame) && !is_late)
    is_late = !g_cond_wait_until (&self->changed, &self->lock, (gint64) (deadline / CUDARING_US));

  gboolean tells = is_late && !self->has_told;
  gboolean ok = !self->error && attach_locked (self, frame, buffer, error);
  if (self->error)
    g_propagate_error (error, g_error_copy (self->error));
  self->has_told |= is_late;
  g_mutex_unlock (&self->lock);

  if (tells)
    cudaring_report_warning (self->owner,
        "No regions came on \"%s\" in time for frame %" G_GUINT64_FORMAT
        ", so it goes on without. If the model is slow, raise `annotations-timeout`.",
        self->name, frame->sequence);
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
