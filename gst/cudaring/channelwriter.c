/* SPDX-License-Identifier: MIT */
#include "cudaring/channelwriter.h"

#include "cudaring/report.h"
#include "cudaring/writer-private.h"
#include "device/fences.h"
#include "ring/wait.h"

#include <string.h>

/* Frames that await the GPU keep it alive. */
typedef struct {
  CudaRingWriter writer;
  CudaRingFences *fences;

  CudaRingAddress *address;
  CudaRingWriterOptions options;
  gboolean told[CUDARING_PUBLISH_INCOMPLETE + 1];
  guint64 waited; /* in the awaits since the last that came to its end */

  GMutex lock; /* for other threads' access to the following */
  CudaRingPublisher *publisher;
  gboolean interrupted, woken;
  GError *gpu_error;
  guint64 dropped_before; /* on channels now closed */
} ChannelWriter;

/* A record that is staged, but whose frame the GPU has yet to finish */
typedef struct {
  ChannelWriter *writer;
  CudaRingPublisher *publisher;
  guint64 number, time;
} Pending;

static gboolean
provide (gpointer data, guint n_held, GError **error)
{
  ChannelWriter *self = data;

  /* One more is being filled. */
  return cudaring_store_reserve (self->writer.ring, self->options.slots + 1, n_held, error);
}

static void
note_return (gpointer data, guint64 time)
{
  cudaring_stats_time (((CudaRingWriter *) data)->stats, CUDARING_TIME_RETURN, time);
}

static void
on_frame_due (gpointer pending)
{
  cudaring_publisher_announce (((Pending *) pending)->publisher);
}

static void
update_interruption_locked (ChannelWriter *self)
{
  if (self->publisher)
    cudaring_publisher_set_interrupted (
        self->publisher, self->interrupted || self->woken || self->gpu_error);
}

static void
close_channel (ChannelWriter *self)
{
  if (!self->publisher)
    return;
  cudaring_fences_wait (self->fences, 0, CUDARING_FENCES_CLOSING_TIME);
  /* First, since a closed publisher no longer knows which slots its readers hold */
  cudaring_store_reset (self->writer.ring, NULL);
  cudaring_publisher_close (self->publisher);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  self->dropped_before += cudaring_publisher_count (self->publisher).dropped;
  g_clear_pointer (&self->publisher, cudaring_publisher_unref);
  g_clear_pointer (&self->fences, cudaring_fences_unref);
  g_clear_pointer (&self->address, cudaring_address_free);
  cudaring_store_reserve (self->writer.ring, 0, 0, NULL); /* after the last reader to come or go */
}

gboolean
cudaring_channel_writer_open (CudaRingWriter *writer, const gchar *channel, const gchar *directory,
    const CudaRingWriterOptions *options, GError **error)
{
  ChannelWriter *self = (ChannelWriter *) writer;
  CudaRingPublisherConfig config = { options->slots, options->min_readers, options->permissions,
    provide, note_return, self, writer->owner == NULL };
  g_autoptr (CudaRingAddress) address = cudaring_address_new (channel, directory, error);

  if (!address)
    return FALSE;
  if (self->address && cudaring_address_equal (address, self->address))
    return TRUE;

  CudaRingPublisher *publisher = cudaring_publisher_new (address, &config, error);
  if (!publisher)
    return FALSE;
  if (!self->publisher) {
    cudaring_stats_reset (self->writer.stats);
    self->dropped_before = 0;
  }
  close_channel (self);

  g_mutex_lock (&self->lock);
  self->publisher = publisher;
  self->address = g_steal_pointer (&address);
  self->options = *options;
  self->fences = cudaring_fences_new (on_frame_due);
  self->waited = 0;
  self->writer.id = 0;
  memset (self->told, 0, sizeof self->told);
  g_clear_error (&self->gpu_error);
  update_interruption_locked (self);
  cudaring_store_reset (self->writer.ring, publisher);
  g_mutex_unlock (&self->lock);

  provide (self, 0, NULL); /* there is no ring yet, so this only notes the size */
  cudaring_publisher_start (publisher);
  return TRUE;
}

/* Turns the end of a wait into a flow. WOULD_WAIT means that it timed out. */
static GstFlowReturn
to_flow (ChannelWriter *self, CudaRingPublishResult result, GError **error)
{
  if (result == CUDARING_PUBLISH_OK)
    return GST_FLOW_OK;
  if (result != CUDARING_PUBLISH_INTERRUPTED)
    return result == CUDARING_PUBLISH_ABANDONED ? GST_FLOW_EOS : CUDARING_FLOW_WOULD_WAIT;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  if (self->gpu_error) {
    g_propagate_error (error, g_error_copy (self->gpu_error));
    return GST_FLOW_ERROR;
  }
  self->woken = FALSE;
  update_interruption_locked (self);
  return self->interrupted ? GST_FLOW_FLUSHING : CUDARING_FLOW_WOKEN;
}

static void
tell_once (ChannelWriter *self, CudaRingPublishResult result)
{
  const CudaRingAddress *address = self->address;

  if (self->told[result])
    return;
  self->told[result] = TRUE;
  if (result == CUDARING_PUBLISH_NO_READERS)
    cudaring_report_warning (self->writer.owner,
        "Waiting for readers of %s (`min-readers` is %u, and there are %u).", address->label,
        self->options.min_readers, cudaring_publisher_count (self->publisher).readers);
  else if (result == CUDARING_PUBLISH_SLOW_READER)
    cudaring_report_warning (self->writer.owner,
        "Waiting for a lossless reader of %s to take its frames.", address->label);
}

static void
commit (const Pending *pending)
{
  CudaRingStats *stats = pending->writer->writer.stats;

  /* Counted first, so that no reader can have more frames than the writer shows. */
  cudaring_stats_count (stats, CUDARING_COUNT_DELIVERED, 1);
  cudaring_stats_time (stats, CUDARING_TIME_PUBLISH, cudaring_now () - pending->time);
  cudaring_publisher_commit (pending->publisher, pending->number);
}

static void
on_frame_complete (gpointer data, const GError *error)
{
  g_autofree Pending *pending = data;
  ChannelWriter *self = pending->writer;

  if (!error) {
    commit (pending);
  } else {
    g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

    /* The frame never becomes visible, and so none after it does. */
    if (!self->gpu_error && self->publisher == pending->publisher)
      self->gpu_error = g_error_copy (error);
    update_interruption_locked (self);
  }

  cudaring_publisher_unref (pending->publisher);
  cudaring_writer_unref (&self->writer);
}

static void
commit_when_complete (ChannelWriter *self, CudaRingPlaced *placed, guint64 number, guint64 time)
{
  GstCudaStream *stream = cudaring_placed_get_stream (placed);
  Pending pending = { self, self->publisher, number, time };

  if (!stream) {
    commit (&pending);
    return;
  }
  g_atomic_rc_box_acquire (self);
  cudaring_publisher_ref (self->publisher);

  cudaring_fences_add (self->fences, placed->loan->chunk->block->device, stream, on_frame_complete,
      g_memdup2 (&pending, sizeof pending));
}

static GstFlowReturn
channel_publish (CudaRingWriter *writer, GstBuffer *buffer, const CudaRingFrameExtras *extras,
    gboolean may_wait, GError **error)
{
  ChannelWriter *self = (ChannelWriter *) writer;
  g_auto (CudaRingPlaced) placed = {};
  guint64 now = cudaring_now (), waited = 0, number;
  CudaRingRecordHeader header = { .time = now };
  GstFlowReturn flow;

  if (!cudaring_writer_place (writer, buffer, &placed, error))
    return GST_FLOW_ERROR;
  if (!cudaring_placed_get_stream (&placed))
    cudaring_publisher_announce (self->publisher);
  if (!cudaring_writer_describe (writer, buffer, &placed, extras, &header, error))
    return GST_FLOW_ERROR;

  for (;;) {
    CudaRingPublishResult result = cudaring_publisher_stage (self->publisher, &header,
        self->writer.frame_info->data, self->writer.stream_info->data,
        may_wait ? now + waited + CUDARING_PATIENCE : 0, &number, &waited);

    flow = to_flow (self, result, error);
    if (flow != CUDARING_FLOW_WOULD_WAIT || !may_wait)
      break;
    tell_once (self, result);
  }
  if (flow != GST_FLOW_OK) {
    /* A copy that no fence takes over must not land on the slot's next frame. */
    if (placed.copied && cudaring_placed_get_stream (&placed))
      cudaring_device_sync (placed.loan->view.device, cudaring_placed_get_stream (&placed), NULL);
    return flow;
  }

  cudaring_loan_seal (placed.loan);
  if (placed.copied)
    cudaring_stats_count (self->writer.stats, CUDARING_COUNT_COPIED, 1);
  commit_when_complete (self, &placed, number, now + waited);
  cudaring_stats_time (self->writer.stats, CUDARING_TIME_WAIT, waited);
  return GST_FLOW_OK;
}

static void
channel_set_live (CudaRingWriter *writer, gboolean live)
{
  cudaring_publisher_set_live (((ChannelWriter *) writer)->publisher, live);
}

static void
channel_flush (CudaRingWriter *writer)
{
  cudaring_publisher_flush (((ChannelWriter *) writer)->publisher);
}

static void
channel_end (CudaRingWriter *writer)
{
  cudaring_publisher_end (((ChannelWriter *) writer)->publisher);
}

GstFlowReturn
cudaring_channel_writer_await (
    CudaRingWriter *writer, gboolean drains, guint64 deadline, GError **error)
{
  ChannelWriter *self = (ChannelWriter *) writer;
  guint64 now = cudaring_now ();
  GstFlowReturn flow;

  do {
    guint64 start = now, until = MIN (deadline, now + CUDARING_PATIENCE);
    CudaRingPublishResult result = drains ? cudaring_publisher_drain (self->publisher, until)
                                          : cudaring_publisher_await_room (self->publisher, until);

    flow = to_flow (self, result, error);
    if (flow != CUDARING_FLOW_WOULD_WAIT && flow != CUDARING_FLOW_WOKEN) {
      self->waited = 0;
      return flow;
    }
    now = cudaring_now ();
    self->waited += now - start;
    if (self->waited >= CUDARING_PATIENCE)
      tell_once (self, result);
  } while (now < deadline);
  return CUDARING_FLOW_WOULD_WAIT;
}

static GstFlowReturn
channel_drain (CudaRingWriter *writer, GError **error)
{
  return cudaring_channel_writer_await (writer, TRUE, CUDARING_FOREVER, error);
}

static void
channel_set_interrupted (CudaRingWriter *writer, gboolean interrupted)
{
  ChannelWriter *self = (ChannelWriter *) writer;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->interrupted = interrupted;
  update_interruption_locked (self);
}

void
cudaring_channel_writer_wake (CudaRingWriter *writer)
{
  ChannelWriter *self = (ChannelWriter *) writer;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->woken = self->publisher != NULL;
  update_interruption_locked (self);
}

static GstStructure *
channel_get_stats (CudaRingWriter *writer)
{
  ChannelWriter *self = (ChannelWriter *) writer;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CudaRingPublisherCounts counts =
      self->publisher ? cudaring_publisher_count (self->publisher) : (CudaRingPublisherCounts){};
  GstStructure *stats = cudaring_stats_to_structure (writer->stats, counts.slots_held);

  gst_structure_set (stats, "dropped", G_TYPE_UINT64, self->dropped_before + counts.dropped,
      "readers", G_TYPE_UINT64, (guint64) counts.readers, NULL);
  return stats;
}

static void
channel_close (CudaRingWriter *writer)
{
  close_channel ((ChannelWriter *) writer);
}

static void
channel_clear (CudaRingWriter *writer)
{
  ChannelWriter *self = (ChannelWriter *) writer;

  g_clear_error (&self->gpu_error);
  g_mutex_clear (&self->lock);
}

CudaRingWriter *
cudaring_channel_writer_new (GstElement *owner)
{
  static const CudaRingWriterOps ops = {
    .publish = channel_publish,
    .set_live = channel_set_live,
    .flush = channel_flush,
    .end = channel_end,
    .drain = channel_drain,
    .set_interrupted = channel_set_interrupted,
    .get_stats = channel_get_stats,
    .close = channel_close,
    .clear = channel_clear,
  };
  ChannelWriter *self = cudaring_writer_alloc (sizeof *self, &ops, owner);

  g_mutex_init (&self->lock);
  return &self->writer;
}
