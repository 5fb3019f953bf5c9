/* SPDX-License-Identifier: MIT */
#include "elements/gstcudaringbasesink.h"

#include "cudaring/record.h"
#include "cudaring/report.h"
#include "cudaring/surface.h"
#include "elements/elements.h"

#include "cudaring/debug.h"

enum {
  LIVE_AUTO,
  LIVE_TRUE,
  LIVE_FALSE
};

enum {
  PROP_0,
  PROP_LIVE,
  PROP_TAG,
  PROP_DEVICE_ID,
  PROP_STATS
};

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE (
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_CHANNEL_CAPS));

#define parent_class gst_cuda_ring_base_sink_parent_class
G_DEFINE_ABSTRACT_TYPE (GstCudaRingBaseSink, gst_cuda_ring_base_sink, GST_TYPE_BASE_SINK);

static GType
live_get_type (void)
{
  static const GEnumValue values[] = {
    { LIVE_AUTO, "As upstream answers the latency query", "auto" },
    { LIVE_TRUE, "Live, like a camera", "true" },
    { LIVE_FALSE, "Not live, like a file", "false" },
    { 0, NULL, NULL },
  };
  static gsize type;

  return cudaring_register_enum (&type, "GstCudaRingLive", values);
}

static GstFlowReturn
fail (GstCudaRingBaseSink *self, const GError *error)
{
  g_atomic_int_set (&self->watch.failed, TRUE);
  return cudaring_report_error (self, error);
}

static gboolean
open_writer (GstCudaRingBaseSink *self, GError **error)
{
  g_atomic_int_set (&self->must_reopen, FALSE);
  g_atomic_int_set (&self->latency_changed, TRUE);
  return GST_CUDA_RING_BASE_SINK_GET_CLASS (self)->open (self, error);
}

static gboolean
configure (GstCudaRingBaseSink *self, GstCaps *caps, GError **error)
{
  g_autoptr (CudaRingDevice) device = GST_CUDA_RING_BASE_SINK_GET_CLASS (self)->choose_device (
      self, cudaring_caps_are_cuda (caps), error);

  if (!device)
    return FALSE;
  self->ring_gpu = device->id;
  return cudaring_writer_set_caps (self->writer, caps, device, self->memory, error);
}

static gboolean
gst_cuda_ring_base_sink_set_caps (GstBaseSink *sink, GstCaps *caps)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (sink);
  g_autoptr (GError) error = NULL;

  cudaring_gpu_follow_peer (&self->gpu, GST_BASE_SINK_PAD (sink));
  if (configure (self, caps, &error))
    return TRUE;
  fail (self, error);
  return FALSE;
}

static gboolean
gst_cuda_ring_base_sink_propose_allocation (GstBaseSink *sink, GstQuery *query)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (sink);
  GstCaps *caps;

  /* A program may ask for the pool before its appsrc has sent caps. */
  gst_query_parse_allocation (query, &caps, NULL);
  if (caps && !gst_pad_has_current_caps (sink->sinkpad) &&
      !gst_cuda_ring_base_sink_set_caps (sink, caps))
    return FALSE;
  if (cudaring_gpu_can_offer_pool (&self->gpu, sink->sinkpad, query))
    cudaring_writer_offer_pool (self->writer, query);
  gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  return TRUE;
}

/* Follows a producer, such as appsrc, whose GPU shows only in its frames. */
static gboolean
follow_frame (GstCudaRingBaseSink *self, GstBuffer *buffer, GError **error)
{
  GstCudaMemory *memory = cudaring_buffer_get_cuda_memory (buffer);
  GstCudaContext *context = memory ? memory->context : NULL;

  if (!context || context == self->checked)
    return TRUE;
  self->checked = context;
  if (self->ring_gpu < 0 || self->gpu.device_id >= 0 ||
      self->ring_gpu == cudaring_context_get_id (context))
    return TRUE;

  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (GST_BASE_SINK_PAD (self));
  cudaring_gpu_follow (&self->gpu, context);
  gst_pad_push_event (GST_BASE_SINK_PAD (self), gst_event_new_reconfigure ());
  return configure (self, caps, error);
}

static void
update_latency (GstCudaRingBaseSink *self)
{
  if (!g_atomic_int_compare_and_exchange (&self->latency_changed, TRUE, FALSE))
    return;

  GstBaseSink *sink = GST_BASE_SINK (self);
  g_autoptr (GstQuery) query = gst_query_new_latency ();
  GstClockTime latency = 0;
  gboolean live = FALSE;

  if (gst_pad_peer_query (GST_BASE_SINK_PAD (self), query))
    gst_query_parse_latency (query, &live, &latency, NULL);
  if (gst_base_sink_get_sync (sink))
    latency = MAX (latency, gst_base_sink_get_latency (sink));
  self->is_live = live;
  cudaring_writer_set_latency (
      self->writer, self->live == LIVE_AUTO ? live : self->live == LIVE_TRUE, live ? latency : 0);
}

/* A live source stamps a frame with the running time of its capture. */
static GstClockTime
get_age (GstCudaRingBaseSink *self, GstBuffer *buffer)
{
  const GstSegment *segment = &self->segment;

  if (!self->is_live || segment->format != GST_FORMAT_TIME)
    return 0;

  GstClockTime captured =
      gst_segment_to_running_time (segment, GST_FORMAT_TIME, GST_BUFFER_PTS (buffer));
  GstClockTime now = gst_element_get_current_running_time (GST_ELEMENT (self));
  return GST_CLOCK_TIME_IS_VALID (now) && captured < now ? now - captured : 0;
}

static GstFlowReturn
publish (GstCudaRingBaseSink *self, GstBuffer *buffer, gboolean may_wait)
{
  g_autoptr (GError) error = NULL;
  GstFlowReturn flow = CUDARING_FLOW_WOKEN;

  while (flow == CUDARING_FLOW_WOKEN) {
    if ((g_atomic_int_get (&self->must_reopen) && !open_writer (self, &error)) ||
        !follow_frame (self, buffer, &error))
      return fail (self, error);
    update_latency (self);

    CudaRingFrameExtras extras = { &self->segment, get_age (self, buffer),
      g_atomic_int_get (&self->tag) };
    flow = cudaring_writer_publish (self->writer, buffer, &extras, may_wait, &error);
  }
  return error ? fail (self, error) : flow;
}

/* A reader in this pipeline needs the frame to preroll. If it cannot go at once, it is left for
 * rendering, since waiting here would hold up the state change. */
static GstFlowReturn
gst_cuda_ring_base_sink_preroll (GstBaseSink *sink, GstBuffer *buffer)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (sink);
  GstFlowReturn flow = buffer == self->prerolled ? GST_FLOW_OK : publish (self, buffer, FALSE);

  gst_buffer_replace (&self->prerolled, flow == GST_FLOW_OK ? buffer : NULL);
  return flow == GST_FLOW_ERROR ? flow : GST_FLOW_OK;
}

/* After an interrupted wait: TRUE if the cause was a pause, which is now over. */
static gboolean
resumes (GstBaseSink *sink, GstFlowReturn *flow)
{
  if (*flow != GST_FLOW_FLUSHING)
    return FALSE;
  *flow = gst_base_sink_wait_preroll (sink);
  return *flow == GST_FLOW_OK;
}

static GstFlowReturn
gst_cuda_ring_base_sink_render (GstBaseSink *sink, GstBuffer *buffer)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (sink);
  gboolean published = buffer == self->prerolled;
  GstFlowReturn flow;

  gst_clear_buffer (&self->prerolled);
  if (published)
    return GST_FLOW_OK;
  do
    flow = publish (self, buffer, TRUE);
  while (resumes (sink, &flow));
  return flow;
}

static GstFlowReturn
gst_cuda_ring_base_sink_wait_event (GstBaseSink *sink, GstEvent *event)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (sink);
  /* The EOS that follows an error is no clean end. */
  gboolean ends =
      GST_EVENT_TYPE (event) == GST_EVENT_EOS && !g_atomic_int_get (&self->watch.failed);
  g_autoptr (GError) error = NULL;

  /* First, since a reader in this pipeline may need the end to preroll */
  if (ends) {
    update_latency (self);
    cudaring_writer_end (self->writer);
  }

  GstFlowReturn flow = GST_BASE_SINK_CLASS (parent_class)->wait_event (sink, event);
  if (!ends || flow != GST_FLOW_OK)
    return flow;
  do
    flow = cudaring_writer_drain (self->writer, &error);
  while (resumes (sink, &flow));
  return error ? fail (self, error) : flow;
}

static gboolean
gst_cuda_ring_base_sink_event (GstBaseSink *sink, GstEvent *event)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (sink);
  GstTagList *tags;

  switch (GST_EVENT_TYPE (event)) {
    case GST_EVENT_STREAM_START:
      /* A source that is started again after its error begins afresh. */
      if (self->segment.format != GST_FORMAT_UNDEFINED)
        g_atomic_int_set (&self->watch.failed, FALSE);
      cudaring_writer_start_stream (self->writer);
      break;
    case GST_EVENT_SEGMENT:
      gst_event_copy_segment (event, &self->segment);
      g_atomic_int_set (&self->latency_changed, TRUE);
      break;
    case GST_EVENT_TAG:
      gst_event_parse_tag (event, &tags);
      cudaring_writer_set_tags (self->writer, tags);
      break;
    case GST_EVENT_FLUSH_STOP:
      g_atomic_int_set (&self->watch.failed, FALSE);
      gst_clear_buffer (&self->prerolled);
      cudaring_writer_flush (self->writer);
      break;
    default:
      break;
  }
  return GST_BASE_SINK_CLASS (parent_class)->event (sink, event);
}

static gboolean
gst_cuda_ring_base_sink_send_event (GstElement *element, GstEvent *event)
{
  gboolean is_latency = GST_EVENT_TYPE (event) == GST_EVENT_LATENCY;
  gboolean result = GST_ELEMENT_CLASS (parent_class)->send_event (element, event);

  if (is_latency)
    g_atomic_int_set (&GST_CUDA_RING_BASE_SINK (element)->latency_changed, TRUE);
  return result;
}

static gboolean
gst_cuda_ring_base_sink_query (GstBaseSink *sink, GstQuery *query)
{
  return cudaring_gpu_answer (&GST_CUDA_RING_BASE_SINK (sink)->gpu, query) ||
      GST_BASE_SINK_CLASS (parent_class)->query (sink, query);
}

static gboolean
gst_cuda_ring_base_sink_unlock (GstBaseSink *sink)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (sink);

  g_atomic_int_inc (&self->n_unlocks);
  cudaring_writer_set_interrupted (self->writer, TRUE);
  return TRUE;
}

static gboolean
gst_cuda_ring_base_sink_unlock_stop (GstBaseSink *sink)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (sink);

  /* In this order, another thread's unlock is never lost. */
  cudaring_writer_set_interrupted (self->writer, FALSE);
  if (!g_atomic_int_dec_and_test (&self->n_unlocks))
    cudaring_writer_set_interrupted (self->writer, TRUE);
  return TRUE;
}

static void
gst_cuda_ring_base_sink_set_context (GstElement *element, GstContext *context)
{
  cudaring_gpu_set_context (&GST_CUDA_RING_BASE_SINK (element)->gpu, context);
  GST_ELEMENT_CLASS (parent_class)->set_context (element, context);
}

/* For this the base class takes the preroll lock with no unlock, though a wait may hold it: after a
 * quick pause or with async=false, the streaming thread can be rendering already. */
static GstStateChangeReturn
play (GstBaseSink *sink)
{
  gst_cuda_ring_base_sink_unlock (sink);
  GstStateChangeReturn result =
      GST_ELEMENT_CLASS (parent_class)
          ->change_state (GST_ELEMENT (sink), GST_STATE_CHANGE_PAUSED_TO_PLAYING);

  GST_BASE_SINK_PREROLL_LOCK (sink);
  gst_cuda_ring_base_sink_unlock_stop (sink);
  GST_BASE_SINK_PREROLL_SIGNAL (sink);
  GST_BASE_SINK_PREROLL_UNLOCK (sink);
  return result;
}

static GstStateChangeReturn
gst_cuda_ring_base_sink_change_state (GstElement *element, GstStateChange transition)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (element);
  gboolean opens = transition == GST_STATE_CHANGE_READY_TO_PAUSED;
  g_autoptr (GError) error = NULL;

  if (transition == GST_STATE_CHANGE_PAUSED_TO_PLAYING)
    return play (GST_BASE_SINK (self));
  if (opens && !open_writer (self, &error)) {
    cudaring_report_error (self, error);
    cudaring_gpu_reset (&self->gpu);
    return GST_STATE_CHANGE_FAILURE;
  }
  if (opens)
    cudaring_watch_start (&self->watch, GST_BASE_SINK_PAD (self));

  GstStateChangeReturn result =
      GST_ELEMENT_CLASS (parent_class)->change_state (element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY ||
      (opens && result == GST_STATE_CHANGE_FAILURE)) {
    gst_clear_buffer (&self->prerolled);
    cudaring_writer_close (self->writer);
    cudaring_gpu_reset (&self->gpu);
    self->checked = NULL;
    gst_segment_init (&self->segment, GST_FORMAT_UNDEFINED);
    self->ring_gpu = -1;
    cudaring_watch_stop (&self->watch);
  }
  return result;
}

static void
gst_cuda_ring_base_sink_set_property (
    GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  switch (id) {
    case PROP_LIVE:
      self->live = g_value_get_enum (value);
      break;
    case PROP_TAG:
      g_atomic_int_set (&self->tag, g_value_get_uint (value));
      break;
    case PROP_DEVICE_ID:
      self->gpu.device_id = g_value_get_int (value);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_base_sink_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (object);

  if (id == PROP_STATS) {
    g_value_take_boxed (value, cudaring_writer_get_stats (self->writer));
    return;
  }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));
  switch (id) {
    case PROP_LIVE:
      g_value_set_enum (value, self->live);
      break;
    case PROP_TAG:
      g_value_set_uint (value, self->tag);
      break;
    case PROP_DEVICE_ID:
      g_value_set_int (value, self->gpu.device_id);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_base_sink_finalize (GObject *object)
{
  GstCudaRingBaseSink *self = GST_CUDA_RING_BASE_SINK (object);

  cudaring_writer_free (self->writer);
  cudaring_gpu_clear (&self->gpu);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
gst_cuda_ring_base_sink_init (GstCudaRingBaseSink *self)
{
  cudaring_gpu_init (&self->gpu, self);
  self->ring_gpu = -1;
  gst_base_sink_set_sync (GST_BASE_SINK (self), FALSE);
  gst_base_sink_set_last_sample_enabled (GST_BASE_SINK (self), FALSE);
}

static void
install_properties (GObjectClass *klass)
{
  g_object_class_install_property (klass, PROP_LIVE,
      g_param_spec_enum ("live", "Live", "Whether readers are to treat the stream as live",
          live_get_type (), LIVE_AUTO, CUDARING_PARAM_READY));
  g_object_class_install_property (klass, PROP_TAG,
      g_param_spec_uint ("tag", "Tag",
          "A number sent with each frame (0 = the one in the buffer's GstCudaRingMeta)", 0,
          G_MAXUINT32, 0, CUDARING_PARAM_PLAYING));
  g_object_class_install_property (
      klass, PROP_DEVICE_ID, cudaring_param_device_id (CUDARING_PARAM_READY));
  g_object_class_install_property (klass, PROP_STATS, cudaring_param_stats ());
}

static void
gst_cuda_ring_base_sink_class_init (GstCudaRingBaseSinkClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);
  GstBaseSinkClass *sink_class = GST_BASE_SINK_CLASS (klass);

  object_class->set_property = gst_cuda_ring_base_sink_set_property;
  object_class->get_property = gst_cuda_ring_base_sink_get_property;
  object_class->finalize = gst_cuda_ring_base_sink_finalize;
  install_properties (object_class);

  gst_type_mark_as_plugin_api (G_TYPE_FROM_CLASS (klass), 0);
  gst_element_class_add_static_pad_template (element_class, &sink_template);
  element_class->change_state = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_change_state);
  element_class->send_event = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_send_event);
  element_class->set_context = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_set_context);

  sink_class->set_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_set_caps);
  sink_class->propose_allocation = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_propose_allocation);
  sink_class->preroll = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_preroll);
  sink_class->render = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_render);
  sink_class->wait_event = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_wait_event);
  sink_class->event = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_event);
  sink_class->query = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_query);
  sink_class->unlock = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_unlock);
  sink_class->unlock_stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_sink_unlock_stop);
}
