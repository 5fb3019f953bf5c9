/* SPDX-License-Identifier: MIT */
#include "elements/batchpad.h"

G_DEFINE_TYPE (GstCudaRingBatchPad, gst_cuda_ring_batch_pad, GST_TYPE_AGGREGATOR_PAD);

void
gst_cuda_ring_batch_pad_note_event (GstCudaRingBatchPad *self, GstEvent *event)
{
  GstCaps *caps;

  if (GST_EVENT_TYPE (event) == GST_EVENT_STREAM_START)
    g_atomic_int_set (&self->follows_on, FALSE);
  if (GST_EVENT_TYPE (event) == GST_EVENT_CAPS) {
    gst_event_parse_caps (event, &caps);
    gst_caps_replace (&self->caps, caps);
  }
}

typedef guint64 (*Conversion) (const GstSegment *segment, GstFormat format, guint64 position);

static GstClockTime
convert (GstCudaRingBatchPad *self, Conversion conversion, GstClockTime position)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));
  const GstSegment *segment = &self->parent.segment;

  return segment->format == GST_FORMAT_TIME ? conversion (segment, GST_FORMAT_TIME, position)
                                            : position;
}

static GstClockTime
get_time (GstCudaRingBatchPad *self, GstBuffer *buffer)
{
  return convert (self, gst_segment_to_running_time, GST_BUFFER_PTS (buffer));
}

/* A buffer with no time is due at once, and holds up no other. */
GstClockTime
gst_cuda_ring_batch_pad_peek_end (GstCudaRingBatchPad *self)
{
  g_autoptr (GstBuffer) buffer = gst_aggregator_pad_peek_buffer (&self->parent);
  GstClockTime time = buffer ? get_time (self, buffer) : GST_CLOCK_TIME_NONE;

  if (!GST_CLOCK_TIME_IS_VALID (time))
    return GST_CLOCK_TIME_NONE;

  /* Times are rounded, and the frame after this one may start a little before this one ends. */
  GstClockTime duration = GST_BUFFER_DURATION_IS_VALID (buffer) ? GST_BUFFER_DURATION (buffer) : 0;
  return time + duration - duration / 16 + 1;
}

GstBuffer *
gst_cuda_ring_batch_pad_pop (
    GstCudaRingBatchPad *self, GstClockTime horizon, CudaRingArrival *arrival)
{
  g_autoptr (GstBuffer) buffer = gst_aggregator_pad_peek_buffer (&self->parent);
  GstClockTime time = buffer ? get_time (self, buffer) : GST_CLOCK_TIME_NONE;

  if (!buffer || (GST_CLOCK_TIME_IS_VALID (time) && time >= horizon))
    return NULL;
  gst_aggregator_pad_drop_buffer (&self->parent);
  if (gst_buffer_n_memory (buffer) == 0 && GST_BUFFER_FLAG_IS_SET (buffer, GST_BUFFER_FLAG_GAP))
    return g_steal_pointer (&buffer);

  GstClockTime stream_time = convert (self, gst_segment_to_stream_time, GST_BUFFER_PTS (buffer));
  if (GST_CLOCK_TIME_IS_VALID (stream_time))
    self->seconds = (gdouble) stream_time / GST_SECOND;
  arrival->source = GST_PAD_NAME (self);
  arrival->caps = self->caps;
  arrival->buffer = buffer;
  arrival->pad = (gint) g_ascii_strtoull (arrival->source + strlen ("sink_"), NULL, 10);
  arrival->number = self->n_frames++;
  arrival->restarts = g_atomic_int_compare_and_exchange (&self->follows_on, FALSE, TRUE);
  arrival->seconds = self->seconds;
  arrival->time = time;
  return g_steal_pointer (&buffer);
}

gboolean
gst_cuda_ring_batch_pad_reset (GstElement *element, GstPad *pad, gpointer unused)
{
  GstCudaRingBatchPad *self = GST_CUDA_RING_BATCH_PAD (pad);

  gst_clear_caps (&self->caps);
  self->n_frames = 0;
  self->seconds = 0;
  return TRUE;
}

static GstFlowReturn
gst_cuda_ring_batch_pad_flush (GstAggregatorPad *pad, GstAggregator *aggregator)
{
  g_atomic_int_set (&GST_CUDA_RING_BATCH_PAD (pad)->follows_on, FALSE);
  return GST_FLOW_OK;
}

static void
gst_cuda_ring_batch_pad_finalize (GObject *object)
{
  gst_clear_caps (&GST_CUDA_RING_BATCH_PAD (object)->caps);
  G_OBJECT_CLASS (gst_cuda_ring_batch_pad_parent_class)->finalize (object);
}

/* A source that has not started fails a latency query. The base class would then take no input for
 * live, and wait for every one. */
static GstPadProbeReturn
on_query (GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY (info);

  if (GST_QUERY_TYPE (query) != GST_QUERY_LATENCY)
    return GST_PAD_PROBE_OK;

  g_autoptr (GstPad) peer = gst_pad_get_peer (pad);
  if (!peer || !gst_pad_query (peer, query))
    gst_query_set_latency (query, FALSE, 0, GST_CLOCK_TIME_NONE);
  return GST_PAD_PROBE_HANDLED;
}

static void
gst_cuda_ring_batch_pad_init (GstCudaRingBatchPad *self)
{
  gst_pad_add_probe (GST_PAD (self), GST_PAD_PROBE_TYPE_QUERY_UPSTREAM | GST_PAD_PROBE_TYPE_PUSH,
      on_query, NULL, NULL);
}

static void
gst_cuda_ring_batch_pad_class_init (GstCudaRingBatchPadClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = gst_cuda_ring_batch_pad_finalize;
  GST_AGGREGATOR_PAD_CLASS (klass)->flush = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_pad_flush);
}
