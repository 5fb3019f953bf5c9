/* SPDX-License-Identifier: MIT */
#include "cudaring/writer.h"

#include "cudaring/gstcudaringmeta.h"
#include "cudaring/metas.h"
#include "cudaring/pool.h"
#include "cudaring/record.h"
#include "cudaring/report.h"
#include "cudaring/stats.h"
#include "cudaring/surface.h"
#include "device/fences.h"
#include "device/tensor.h"
#include "ring/error.h"
#include "ring/wait.h"

#include <string.h>

/* Reference-counted: frames that await the GPU keep it alive. */
struct CudaRingWriter {
  GstElement *owner;
  CudaRingStats *stats;
  CudaRingStore *ring;
  CudaRingFences *fences;

  CudaRingAddress *address;
  CudaRingWriterOptions options;
  gboolean told[CUDARING_PUBLISH_INCOMPLETE + 1];

  CudaRingStream stream;
  GByteArray *stream_info; /* empty when it needs writing */
  guint32 stream_serial;
  CudaRingSlotFormat format;
  CudaRingCopier copier;
  GByteArray *frame_info;
  GstClockTime latency;
  guint32 epoch;
  gboolean ended;

  GMutex lock; /* for other threads' access to the following */
  CudaRingPublisher *publisher;
  gboolean interrupted, woken;
  GError *gpu_error;
  guint64 dropped_before; /* on channels now closed */
};

/* A frame in a slot */
typedef struct {
  GstBuffer *buffer;
  GstBuffer *source; /* what it is being copied from, or NULL */
  CudaRingLoan *loan;
  GstVideoInfo layout;
} Placed;

/* A record that is staged, but whose frame the GPU has yet to finish */
typedef struct {
  CudaRingWriter *writer;
  CudaRingPublisher *publisher;
  guint64 number, time;
  GstBuffer *source;
} Pending;

/* The stream on which the frame is still being written, or NULL */
static GstCudaStream *
unfinished_on (const Placed *placed)
{
  GstMemory *memory = gst_buffer_peek_memory (placed->buffer, 0);

  return GST_MEMORY_FLAG_IS_SET (memory, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC)
      ? placed->loan->view.stream
      : NULL;
}

static void
placed_clear (Placed *placed)
{
  /* A copy that no fence took over must not land on the slot's next frame. */
  if (placed->source && unfinished_on (placed))
    cudaring_device_sync (placed->loan->view.device, unfinished_on (placed), NULL);
  gst_clear_buffer (&placed->buffer);
  gst_clear_buffer (&placed->source);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Placed, placed_clear)

CudaRingWriter *
cudaring_writer_new (GstElement *owner)
{
  CudaRingWriter *self = g_atomic_rc_box_new0 (CudaRingWriter);

  self->owner = owner;
  self->stats = cudaring_stats_new ();
  self->ring = cudaring_store_new ();
  self->stream_info = g_byte_array_new ();
  self->frame_info = g_byte_array_new ();
  g_mutex_init (&self->lock);
  return self;
}

static void
writer_clear (gpointer data)
{
  CudaRingWriter *self = data;

  cudaring_stats_free (self->stats);
  cudaring_store_unref (self->ring);
  g_byte_array_unref (self->stream_info);
  g_byte_array_unref (self->frame_info);
  g_clear_error (&self->gpu_error);
  g_mutex_clear (&self->lock);
}

void
cudaring_writer_free (CudaRingWriter *self)
{
  cudaring_writer_close (self);
  g_atomic_rc_box_release_full (self, writer_clear);
}

static gboolean
provide (gpointer data, guint n_held, GError **error)
{
  CudaRingWriter *self = data;

  /* One more is being filled. */
  return cudaring_store_reserve (self->ring, self->options.slots + 1, n_held, error);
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
update_interruption_locked (CudaRingWriter *self)
{
  if (self->publisher)
    cudaring_publisher_set_interrupted (
        self->publisher, self->interrupted || self->woken || self->gpu_error);
}

static void
close_channel (CudaRingWriter *self)
{
  if (!self->publisher)
    return;
  cudaring_fences_wait (self->fences, 0, CUDARING_FENCES_CLOSING_TIME);
  /* First, since a closed publisher no longer knows which slots its readers hold */
  cudaring_store_reset (self->ring, NULL);
  cudaring_publisher_close (self->publisher);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  self->dropped_before += cudaring_publisher_count (self->publisher).dropped;
  g_clear_pointer (&self->publisher, cudaring_publisher_unref);
  g_clear_pointer (&self->fences, cudaring_fences_unref);
  g_clear_pointer (&self->address, cudaring_address_free);
  cudaring_store_reserve (self->ring, 0, 0, NULL); /* after the last reader to come or go */
}

gboolean
cudaring_writer_open (CudaRingWriter *self, const gchar *channel, const gchar *directory,
    const CudaRingWriterOptions *options, GError **error)
{
  CudaRingPublisherConfig config = { options->slots, options->min_readers, options->permissions,
    provide, note_return, self };
  g_autoptr (CudaRingAddress) address = cudaring_address_new (channel, directory, error);

  if (!address)
    return FALSE;
  if (self->address && cudaring_address_equal (address, self->address))
    return TRUE;

  CudaRingPublisher *publisher = cudaring_publisher_new (address, &config, error);
  if (!publisher)
    return FALSE;
  if (!self->publisher) {
    cudaring_stats_reset (self->stats);
    self->dropped_before = 0;
  }
  close_channel (self);

  g_mutex_lock (&self->lock);
  self->publisher = publisher;
  self->address = g_steal_pointer (&address);
  self->options = *options;
  self->fences = cudaring_fences_new (on_frame_due);
  memset (self->told, 0, sizeof self->told);
  g_clear_error (&self->gpu_error);
  update_interruption_locked (self);
  cudaring_store_reset (self->ring, publisher);
  g_mutex_unlock (&self->lock);

  provide (self, 0, NULL); /* there is no ring yet, so this only notes the size */
  cudaring_publisher_start (publisher);
  return TRUE;
}

void
cudaring_writer_close (CudaRingWriter *self)
{
  close_channel (self);
  cudaring_stream_clear (&self->stream);
  cudaring_slot_format_clear (&self->format);
  cudaring_copier_clear (&self->copier);
}

gboolean
cudaring_writer_set_caps (CudaRingWriter *self, GstCaps *caps, CudaRingDevice *device,
    CudaRingMemory memory, GError **error)
{
  CudaRingSlotFormat *format = &self->format;

  g_byte_array_set_size (self->stream_info, 0);
  if (!cudaring_stream_set_caps (&self->stream, caps, error))
    return FALSE;

  if (!format->device || format->device->context != device->context) {
    cudaring_slot_format_clear (format);
    if (!cudaring_device_new_stream (device, &format->stream, error))
      return FALSE;
    format->device = cudaring_device_ref (device);
  }

  /* A format that no CUDA element takes would be uploaded only to be downloaded again. */
  if (memory == CUDARING_MEMORY_AUTO && !device->context)
    memory = CUDARING_MEMORY_HOST;
  else if (memory == CUDARING_MEMORY_AUTO)
    memory = device->exports_memory &&
            (cudaring_caps_are_cuda (caps) || cudaring_caps_are_tensor (caps) ||
                cudaring_format_is_for_cuda (GST_VIDEO_INFO_FORMAT (&self->stream.info)))
        ? CUDARING_MEMORY_DEVICE
        : CUDARING_MEMORY_MAPPED;
  else if (memory == CUDARING_MEMORY_DEVICE && !device->exports_memory)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "The memory of %s cannot be shared between processes. Use memory=mapped.", device->name);

  format->memory = memory;
  format->as_cuda = memory == CUDARING_MEMORY_DEVICE ||
      (memory == CUDARING_MEMORY_MAPPED && cudaring_caps_are_cuda (caps));
  format->layout = self->stream.info;
  if (memory != CUDARING_MEMORY_HOST)
    cudaring_layout_make_pitched (&format->layout);
  cudaring_stats_set_device (self->stats, GST_OBJECT (self->owner), device, memory);
  return cudaring_store_prepare (self->ring, format, error);
}

void
cudaring_writer_set_tags (CudaRingWriter *self, GstTagList *tags)
{
  gst_tag_list_replace (&self->stream.tags[gst_tag_list_get_scope (tags)], tags);
  g_byte_array_set_size (self->stream_info, 0);
}

void
cudaring_writer_start_stream (CudaRingWriter *self)
{
  gst_clear_tag_list (&self->stream.tags[GST_TAG_SCOPE_STREAM]);
  g_byte_array_set_size (self->stream_info, 0);
  if (self->ended)
    self->epoch++;
  self->ended = FALSE;
}

void
cudaring_writer_set_latency (CudaRingWriter *self, gboolean live, GstClockTime latency)
{
  self->latency = latency;
  cudaring_publisher_set_live (self->publisher, live);
}

void
cudaring_writer_offer_pool (CudaRingWriter *self, GstQuery *query)
{
  CudaRingSlotFormat format = self->format;
  GstCaps *caps;

  gst_query_parse_allocation (query, &caps, NULL);
  if (!caps || !format.device)
    return;

  if (cudaring_caps_are_cuda (caps) == format.as_cuda) {
    cudaring_pool_offer (query, caps, self->ring, &format, self->owner);
  } else if (format.memory == CUDARING_MEMORY_DEVICE) {
    /* The frame must be uploaded. From pinned memory, that is quick and needs no waiting. */
    g_autoptr (CudaRingStore) pinned = cudaring_store_new ();

    format.memory = CUDARING_MEMORY_MAPPED;
    format.as_cuda = FALSE;
    cudaring_pool_offer (query, caps, pinned, &format, self->owner);
  }
}

static gboolean
is_in_place (CudaRingWriter *self, GstBuffer *buffer, Placed *placed)
{
  GstMemory *memory = gst_buffer_n_memory (buffer) == 1 ? gst_buffer_peek_memory (buffer, 0) : NULL;

  placed->loan = memory ? cudaring_store_find (self->ring, memory) : NULL;
  if (!placed->loan || memory->offset != 0 || !cudaring_layout_fits (&placed->layout, memory->size))
    return FALSE;
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (&placed->layout); i++) {
    if (placed->layout.stride[i] < 0)
      return FALSE;
  }
  return TRUE;
}

/* What a producer wrote through a CPU map of CUDA memory is still in upstream's staging copy. */
static gboolean
finish_upload (GstMemory *memory, GError **error)
{
  GstMapInfo map;

  if (!gst_is_cuda_memory (memory) ||
      !GST_MEMORY_FLAG_IS_SET (memory, GST_CUDA_MEMORY_TRANSFER_NEED_UPLOAD))
    return TRUE;
  if (!gst_memory_map (memory, &map, GST_MAP_READ | GST_MAP_CUDA))
    return cudaring_fail (error, CUDARING_ERROR_FAILED, "A frame could not be uploaded.");
  gst_memory_unmap (memory, &map);
  return TRUE;
}

static gboolean
place (CudaRingWriter *self, GstBuffer *buffer, Placed *placed, GError **error)
{
  const GstVideoInfo *info = &self->stream.info;
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta (buffer);

  if (!self->format.device)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "A frame arrived without caps. Give the source raw video caps.");
  if (crop &&
      ((guint64) crop->x + crop->width > (guint) info->width ||
          (guint64) crop->y + crop->height > (guint) info->height))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "A frame's crop meta reaches outside the %dx%d of its caps. Give the caps the uncropped "
        "size, or crop with videocrop.",
        info->width, info->height);
  if (!cudaring_buffer_get_layout (buffer, info, &placed->layout, error))
    return FALSE;
  if (is_in_place (self, buffer, placed)) {
    placed->buffer = gst_buffer_ref (buffer);
    return finish_upload (gst_buffer_peek_memory (buffer, 0), error);
  }

  placed->buffer = cudaring_store_acquire (self->ring, &self->format, error);
  if (!placed->buffer)
    return FALSE;
  placed->source = gst_buffer_ref (buffer);
  placed->loan = cudaring_loan_from_memory (gst_buffer_peek_memory (placed->buffer, 0));
  placed->layout = self->format.layout;
  return cudaring_copier_copy (&self->copier, info, buffer, placed->buffer, error);
}

static gboolean
describe (CudaRingWriter *self, GstBuffer *buffer, const Placed *placed,
    const CudaRingFrameExtras *extras, guint64 now, GError **error)
{
  const GstCudaRingMeta *meta = gst_buffer_get_cuda_ring_meta (buffer);
  CudaRingFrameInfo info;

  cudaring_frame_info_fill (&info, buffer, extras->segment, &placed->layout);
  info.capture_time = meta && GST_CLOCK_TIME_IS_VALID (meta->capture_time)
      ? meta->capture_time
      : now - MIN (extras->age, now);
  info.capture_utc = meta && GST_CLOCK_TIME_IS_VALID (meta->capture_utc)
      ? meta->capture_utc
      : g_get_real_time () * GST_USECOND - (cudaring_now () - info.capture_time);
  info.tag = meta && extras->tag == 0 ? meta->tag : extras->tag;
  info.latency = self->latency;
  info.epoch = self->epoch;

  g_byte_array_set_size (self->frame_info, 0);
  g_byte_array_append (self->frame_info, (const guint8 *) &info, sizeof info);
  cudaring_metas_write (buffer, self->frame_info);
  if (self->frame_info->len > CUDARING_MAX_FRAME_INFO)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "A frame's metas take %zu bytes, and a channel carries %zu. Remove some before the sink.",
        self->frame_info->len - sizeof info, CUDARING_MAX_FRAME_INFO - sizeof info);

  if (self->stream_info->len > 0)
    return TRUE;
  self->stream_serial = MAX (self->stream_serial + 1, 1);
  return cudaring_stream_write (&self->stream, self->stream_info, error);
}

/* Turns the end of a wait into a flow. WOULD_WAIT means that it timed out. */
static GstFlowReturn
to_flow (CudaRingWriter *self, CudaRingPublishResult result, GError **error)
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
tell_once (CudaRingWriter *self, CudaRingPublishResult result)
{
  const CudaRingAddress *address = self->address;

  if (self->told[result])
    return;
  self->told[result] = TRUE;
  if (result == CUDARING_PUBLISH_NO_READERS)
    cudaring_report_warning (self->owner,
        "Waiting for readers of channel \"%s\" in %s (`min-readers` is %u, and there are %u).",
        address->name, address->directory, self->options.min_readers,
        cudaring_publisher_count (self->publisher).readers);
  else if (result == CUDARING_PUBLISH_SLOW_READER)
    cudaring_report_warning (self->owner,
        "Waiting for a lossless reader of channel \"%s\" in %s to take its frames.", address->name,
        address->directory);
}

static void
commit (const Pending *pending)
{
  CudaRingStats *stats = pending->writer->stats;

  /* Counted first, so that no reader can have more frames than the writer shows. */
  cudaring_stats_count (stats, CUDARING_COUNT_DELIVERED, 1);
  cudaring_stats_time (stats, CUDARING_TIME_PUBLISH, cudaring_now () - pending->time);
  cudaring_publisher_commit (pending->publisher, pending->number);
}

static void
on_frame_complete (gpointer data, const GError *error)
{
  g_autofree Pending *pending = data;
  CudaRingWriter *self = pending->writer;

  if (!error) {
    commit (pending);
  } else {
    g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

    /* The frame never becomes visible, and so none after it does. */
    if (!self->gpu_error && self->publisher == pending->publisher)
      self->gpu_error = g_error_copy (error);
    update_interruption_locked (self);
  }
  gst_clear_buffer (&pending->source);
  cudaring_publisher_unref (pending->publisher);
  g_atomic_rc_box_release_full (self, writer_clear);
}

static void
commit_when_complete (CudaRingWriter *self, Placed *placed, guint64 number, guint64 time)
{
  GstCudaStream *stream = unfinished_on (placed);
  Pending pending = { self, self->publisher, number, time, NULL };

  if (!stream) {
    commit (&pending);
    return;
  }
  g_atomic_rc_box_acquire (self);
  cudaring_publisher_ref (self->publisher);
  pending.source = g_steal_pointer (&placed->source);
  cudaring_fences_add (self->fences, placed->loan->chunk->block->device, stream, on_frame_complete,
      g_memdup2 (&pending, sizeof pending));
}

GstFlowReturn
cudaring_writer_publish (CudaRingWriter *self, GstBuffer *buffer, const CudaRingFrameExtras *extras,
    gboolean may_wait, GError **error)
{
  g_auto (Placed) placed = { 0 };
  guint64 now = cudaring_now (), waited = 0, number;
  GstFlowReturn flow;

  if (!place (self, buffer, &placed, error))
    return GST_FLOW_ERROR;
  if (!unfinished_on (&placed))
    cudaring_publisher_announce (self->publisher);
  if (!describe (self, buffer, &placed, extras, now, error))
    return GST_FLOW_ERROR;

  CudaRingRecordHeader header = { now, placed.loan->chunk->info.ring, placed.loan->slot,
    self->frame_info->len, self->stream_info->len, self->stream_serial, 0 };
  for (;;) {
    CudaRingPublishResult result = cudaring_publisher_stage (self->publisher, &header,
        self->frame_info->data, self->stream_info->data,
        may_wait ? now + waited + CUDARING_PATIENCE : 0, &number, &waited);

    flow = to_flow (self, result, error);
    if (flow != CUDARING_FLOW_WOULD_WAIT || !may_wait)
      break;
    tell_once (self, result);
  }
  if (flow != GST_FLOW_OK)
    return flow;

  cudaring_loan_seal (placed.loan);
  if (placed.source)
    cudaring_stats_count (self->stats, CUDARING_COUNT_COPIED, 1);
  commit_when_complete (self, &placed, number, now + waited);
  cudaring_stats_time (self->stats, CUDARING_TIME_WAIT, waited);
  return GST_FLOW_OK;
}

void
cudaring_writer_flush (CudaRingWriter *self)
{
  self->epoch++;
  cudaring_publisher_flush (self->publisher);
}

void
cudaring_writer_end (CudaRingWriter *self)
{
  self->ended = TRUE;
  cudaring_publisher_end (self->publisher);
}

GstFlowReturn
cudaring_writer_drain (CudaRingWriter *self, GError **error)
{
  for (;;) {
    CudaRingPublishResult result =
        cudaring_publisher_drain (self->publisher, cudaring_now () + CUDARING_PATIENCE);
    GstFlowReturn flow = to_flow (self, result, error);

    if (flow != CUDARING_FLOW_WOULD_WAIT && flow != CUDARING_FLOW_WOKEN)
      return flow;
    tell_once (self, result);
  }
}

void
cudaring_writer_set_interrupted (CudaRingWriter *self, gboolean interrupted)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->interrupted = interrupted;
  update_interruption_locked (self);
}

void
cudaring_writer_wake (CudaRingWriter *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->woken = self->publisher != NULL;
  update_interruption_locked (self);
}

GstStructure *
cudaring_writer_get_stats (CudaRingWriter *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CudaRingPublisherCounts counts =
      self->publisher ? cudaring_publisher_count (self->publisher) : (CudaRingPublisherCounts){ 0 };
  GstStructure *stats = cudaring_stats_to_structure (self->stats, counts.slots_held);
  guint64 bytes;
  guint n_slots;

  cudaring_store_get_size (self->ring, &n_slots, &bytes);
  gst_structure_set (stats, "dropped", G_TYPE_UINT64, self->dropped_before + counts.dropped,
      "readers", G_TYPE_UINT64, (guint64) counts.readers, "ring-slots", G_TYPE_UINT64,
      (guint64) n_slots, "ring-bytes", G_TYPE_UINT64, bytes, NULL);
  return stats;
}
