/* SPDX-License-Identifier: MIT */
#include "elements/gstcudaringbasesrc.h"

#include "cudaring/pool.h"
#include "cudaring/report.h"
#include "device/driver.h"
#include "elements/elements.h"
#include "ring/error.h"
#include "ring/wait.h"

#include "cudaring/debug.h"

/* How long a pipeline that pauses waits for a frame to preroll on */
#define PREROLL_PATIENCE (100 * GST_MSECOND)
#define DRAIN_PATIENCE (5 * GST_MSECOND)
#define FLOW_AGAIN GST_FLOW_CUSTOM_SUCCESS

enum {
  PROP_0,
  PROP_ON_EOS,
  PROP_TIMEOUT,
  PROP_IS_LIVE,
  PROP_DEVICE_ID,
  PROP_ROUTE,
  PROP_STATS
};

static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE (
    "src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_CHANNEL_CAPS));

#define parent_class gst_cuda_ring_base_src_parent_class
G_DEFINE_ABSTRACT_TYPE (GstCudaRingBaseSrc, gst_cuda_ring_base_src, GST_TYPE_PUSH_SRC);

/* Frames that will be moved are mapped in a context that the pipeline is not told of. */
static CudaRingDevice *
open_gpu (GstElement *element, gint id, GError **error)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (element);

  if (self->output.route == CUDARING_ROUTE_AUTO &&
      (self->gpu.device_id < 0 || self->gpu.device_id == id))
    return cudaring_gpu_open (&self->gpu, id, "CUDAMemory caps", error);

  g_autoptr (GstObject) context =
      (GstObject *) cudaring_driver_get_primary_context (MAX (id, 0), error);
  return context ? cudaring_device_new_cuda (GST_CUDA_CONTEXT (context), error) : NULL;
}

/* The writer's caps, in the memory that needs no copy if downstream takes that */
static GstCaps *
choose_caps (GstCudaRingBaseSrc *self, const CudaRingFrame *frame, GError **error)
{
  gboolean on_gpu = !frame->chunk->block->host;
  GstPad *pad = GST_BASE_SRC_PAD (self);

  for (guint i = 0; i < 2; i++, on_gpu = !on_gpu) {
    if (on_gpu && !cudaring_format_is_for_cuda (GST_VIDEO_INFO_FORMAT (&frame->layout)) &&
        !cudaring_format_is_only_ours (GST_VIDEO_INFO_FORMAT (&frame->layout)))
      continue;

    g_autoptr (GstCaps) caps = gst_caps_copy (frame->stream->caps);
    if (on_gpu)
      gst_caps_set_features_simple (
          caps, gst_caps_features_new (GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY, NULL));

    g_autoptr (GstCaps) taken = gst_pad_peer_query_caps (pad, caps);
    if (gst_caps_is_empty (taken))
      continue;
    /* A caps filter may insist on a field that the writer left open. */
    return gst_pad_peer_query_accept_caps (pad, caps) ? g_steal_pointer (&caps)
                                                      : gst_caps_fixate (g_steal_pointer (&taken));
  }

  g_autoptr (GstCaps) wanted = gst_pad_peer_query_caps (pad, NULL);
  g_autofree gchar *has = gst_caps_to_string (frame->stream->caps),
                   *wants = gst_caps_to_string (wanted);
  cudaring_fail (error, CUDARING_ERROR_INVALID,
      "The writer sends %s, but downstream takes only %.400s. A reader does not convert: add "
      "cudaringfilter or videorate after it, or give the writer other caps.",
      has, wants);
  return NULL;
}

static GstFlowReturn
negotiate (GstCudaRingBaseSrc *self, const CudaRingFrame *frame, GError **error)
{
  const CudaRingBlock *block = frame->chunk->block;
  GstPad *pad = GST_BASE_SRC_PAD (self);
  g_autoptr (GstCaps) caps = choose_caps (self, frame, error);
  g_autoptr (CudaRingDevice) gpu = NULL;

  if (!caps)
    return GST_FLOW_ERROR;
  if (cudaring_caps_are_cuda (caps)) {
    gpu = cudaring_gpu_open (&self->gpu, block->device->id, "CUDAMemory caps", error);
    if (!gpu)
      return GST_FLOW_ERROR;
  }
  if (!gst_base_src_set_caps (GST_BASE_SRC (self), caps))
    return GST_FLOW_NOT_NEGOTIATED;

  g_autoptr (GstQuery) query = gst_query_new_allocation (caps, gpu != NULL);
  self->own_query = query;
  gst_pad_peer_query (pad, query);
  self->own_query = NULL;
  GstCudaStream *stream = gpu ? cudaring_query_get_stream (query) : NULL;
  gboolean ok = cudaring_output_configure (&self->output, frame, gpu, stream,
      gst_query_find_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL), error);
  gst_clear_cuda_stream (&stream);
  if (!ok)
    return GST_FLOW_ERROR;

  cudaring_stats_set_device (cudaring_reader_peek_stats (self->reader), GST_OBJECT (self),
      self->output.format.device, block->memory);
  gst_caps_replace (&self->stream_caps, frame->stream->caps);
  self->ring = frame->chunk->info.ring;
  return GST_FLOW_OK;
}

/* Caps follow the frames, so a request to renegotiate is met with the next one. */
static gboolean
gst_cuda_ring_base_src_negotiate (GstBaseSrc *src)
{
  gst_clear_caps (&GST_CUDA_RING_BASE_SRC (src)->stream_caps);
  return TRUE;
}

/* The base class follows that with an allocation query, even before there are caps, and would set
 * up a pool that goes unused. */
static GstPadProbeReturn
on_query (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY (info);

  return GST_QUERY_TYPE (query) == GST_QUERY_ALLOCATION &&
          query != GST_CUDA_RING_BASE_SRC (data)->own_query
      ? GST_PAD_PROBE_HANDLED
      : GST_PAD_PROBE_OK;
}

static void
update_latency (GstCudaRingBaseSrc *self, const CudaRingFrame *frame)
{
  if (frame->live == self->writer_is_live && frame->info.latency == self->writer_latency)
    return;
  GST_OBJECT_LOCK (self);
  self->writer_is_live = frame->live;
  self->writer_latency = frame->info.latency;
  GST_OBJECT_UNLOCK (self);
  gst_element_post_message (GST_ELEMENT (self), gst_message_new_latency (GST_OBJECT (self)));
}

static CudaRingMoment
get_moment (GstCudaRingBaseSrc *self)
{
  GstElement *element = GST_ELEMENT (self);
  CudaRingMoment now = { GST_CLOCK_TIME_NONE, 0 };

  /* A live source runs only while playing, even before that state is committed. */
  if (gst_base_src_is_live (GST_BASE_SRC (self)) || GST_STATE (self) == GST_STATE_PLAYING)
    now.running_time = gst_element_get_current_running_time (element);
  now.monotonic = cudaring_now ();
  return now;
}

/* FALSE if the frame is to be passed over */
static gboolean
place_in_time (GstCudaRingBaseSrc *self, CudaRingFrame *frame)
{
  GstBaseSrc *src = GST_BASE_SRC (self);
  CudaRingMoment now = get_moment (self);
  GstSegment segment;

  if (g_atomic_int_compare_and_exchange (&self->time_was_reset, TRUE, FALSE))
    self->timeline = (CudaRingTimeline){};
  if (gst_base_src_is_live (src)) {
    gst_segment_init (&segment, GST_FORMAT_TIME);
    frame->info.pts = cudaring_timeline_capture (&self->timeline, frame, &now);
    frame->info.dts = GST_CLOCK_TIME_NONE;
  } else if (!cudaring_timeline_place (&self->timeline, frame, &now, &segment)) {
    return FALSE;
  }
  if (!gst_segment_is_equal (&segment, &self->segment))
    gst_base_src_push_segment (src, &segment);
  self->segment = segment;
  return TRUE;
}

static void
push_tags (GstCudaRingBaseSrc *self, const CudaRingStream *stream)
{
  for (guint i = 0; i < G_N_ELEMENTS (self->tags); i++) {
    if (gst_tag_list_replace (&self->tags[i], stream->tags[i]) && self->tags[i])
      gst_pad_push_event (
          GST_BASE_SRC_PAD (self), gst_event_new_tag (gst_tag_list_ref (self->tags[i])));
  }
}

/* Sinks need something to finish pausing, and the writer may be paused in this very pipeline. */
static GstFlowReturn
push_gap (GstCudaRingBaseSrc *self)
{
  GstBaseSrc *src = GST_BASE_SRC (self);

  if (self->segment.format == GST_FORMAT_TIME)
    gst_pad_push_event (GST_BASE_SRC_PAD (src), gst_event_new_gap (src->segment.position, 0));
  return FLOW_AGAIN;
}

/* A sink keeps its last frame, and a writer may be waiting to have that back. */
static void
drain (GstCudaRingBaseSrc *self)
{
  g_autoptr (GstPad) peer = gst_pad_get_peer (GST_BASE_SRC_PAD (self));
  g_autoptr (GstQuery) query = gst_query_new_drain ();

  if (peer && self->must_drain)
    gst_pad_query (peer, query);
  self->must_drain = FALSE;
}

/* A member fails while it still has the frame, so that another gets it. */
static GstFlowReturn
give_up (GstCudaRingBaseSrc *self, const CudaRingFrame *frame, GstFlowReturn flow)
{
  if (frame->is_dealt)
    cudaring_reader_leave (self->reader, TRUE);
  return flow;
}

static GstFlowReturn
next_buffer (GstCudaRingBaseSrc *self, GstBuffer **buffer, GError **error)
{
  g_auto (CudaRingFrame) frame = {};
  GstFlowReturn flow = cudaring_reader_receive (self->reader, &frame,
      self->must_drain ? cudaring_now () + DRAIN_PATIENCE : CUDARING_FOREVER, error);
  gboolean copied;

  if (flow == CUDARING_FLOW_LATE) {
    drain (self);
    return FLOW_AGAIN;
  }
  if (flow != GST_FLOW_OK)
    return flow == CUDARING_FLOW_IDLE ? push_gap (self) : flow;
  update_latency (self, &frame);
  /* Downstream may have asked while we waited, and be about to refuse the old caps. */
  if (gst_pad_check_reconfigure (GST_BASE_SRC_PAD (self)) ||
      frame.stream->caps != self->stream_caps || frame.chunk->info.ring != self->ring)
    flow = negotiate (self, &frame, error);
  if (flow != GST_FLOW_OK) {
    gst_clear_caps (&self->stream_caps);
    return give_up (self, &frame, flow);
  }

  frame.skipped += self->passed_over;
  if (!place_in_time (self, &frame)) {
    self->passed_over = frame.skipped + 1;
    cudaring_stats_count (cudaring_reader_peek_stats (self->reader), CUDARING_COUNT_DROPPED, 1);
    return FLOW_AGAIN;
  }
  self->passed_over = 0;
  push_tags (self, frame.stream);
  *buffer = cudaring_output_make_buffer (&self->output, &frame, &copied, error);
  if (!*buffer)
    return give_up (self, &frame, GST_FLOW_ERROR);

  GstCudaRingBaseSrcClass *klass = GST_CUDA_RING_BASE_SRC_GET_CLASS (self);
  if (klass->finish && !klass->finish (self, &frame, *buffer, error)) {
    flow = give_up (self, &frame, GST_FLOW_ERROR);
    gst_clear_buffer (buffer);
    return flow;
  }
  self->must_drain = self->output.writes_back;
  self->pushed = frame.is_dealt ? gst_buffer_ref (*buffer) : NULL;
  if (copied || frame.was_copied)
    cudaring_stats_count (cudaring_reader_peek_stats (self->reader), CUDARING_COUNT_COPIED, 1);
  return GST_FLOW_OK;
}

/* A pipeline stops its sinks first, and one of them may be our writer. */
static gboolean
is_stopping (GstCudaRingBaseSrc *self)
{
  gboolean stopping = GST_PAD_IS_FLUSHING (GST_BASE_SRC_PAD (self));

  for (GstObject *bin = gst_element_get_parent (self), *next; bin; bin = next) {
    GST_OBJECT_LOCK (bin);
    stopping |= GST_STATE (bin) >= GST_STATE_PAUSED && GST_STATE_TARGET (bin) <= GST_STATE_READY;
    GST_OBJECT_UNLOCK (bin);
    next = gst_object_get_parent (bin);
    gst_object_unref (bin);
  }
  return stopping;
}

static GstFlowReturn
gst_cuda_ring_base_src_create (GstPushSrc *src, GstBuffer **buffer)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (src);
  g_autoptr (GError) error = NULL;
  GstFlowReturn flow;

  gst_clear_buffer (&self->pushed);
  do
    flow = next_buffer (self, buffer, &error);
  while (flow == FLOW_AGAIN);

  if (flow >= GST_FLOW_EOS)
    return flow;
  if (is_stopping (self))
    return GST_FLOW_FLUSHING;
  cudaring_reader_leave (self->reader, TRUE);
  return error ? cudaring_report_error (self, error) : flow;
}

static GstPadProbeReturn
on_event (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstCudaRingBaseSrc *self = data;
  GstEvent *event = GST_PAD_PROBE_INFO_EVENT (info);
  gboolean resets_time = FALSE;

  /* Whatever stops the base class (num-buffers, an application's EOS, downstream), it sends an
   * EOS. From then on the writer must not wait for us. */
  if (GST_EVENT_TYPE (event) == GST_EVENT_EOS) {
    cudaring_reader_leave (self->reader, FALSE);
    gst_clear_buffer (&self->pushed);
    drain (self);
  } else if (GST_EVENT_TYPE (event) == GST_EVENT_QOS) {
    g_atomic_int_set (&self->timeline.drops_late_frames, TRUE);
  } else if (GST_EVENT_TYPE (event) == GST_EVENT_FLUSH_STOP &&
      GST_PAD_PROBE_INFO_TYPE (info) & GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM) {
    gst_event_parse_flush_stop (event, &resets_time);
  }

  if (resets_time)
    g_atomic_int_set (&self->time_was_reset, TRUE);
  return GST_PAD_PROBE_OK;
}

/* The base class tells of a push that failed only by this error, which comes before its EOS. */
static gboolean
gst_cuda_ring_base_src_post_message (GstElement *element, GstMessage *message)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (element);

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR && self->pushed)
    cudaring_reader_leave (self->reader, TRUE);
  return GST_ELEMENT_CLASS (parent_class)->post_message (element, message);
}

static gboolean
gst_cuda_ring_base_src_query (GstBaseSrc *src, GstQuery *query)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (src);

  if (GST_QUERY_TYPE (query) != GST_QUERY_LATENCY)
    return cudaring_gpu_answer (&self->gpu, query) ||
        GST_BASE_SRC_CLASS (parent_class)->query (src, query);

  gboolean is_live = gst_base_src_is_live (src);
  GST_OBJECT_LOCK (self);
  gst_query_set_latency (
      query, is_live || self->writer_is_live, self->writer_latency, GST_CLOCK_TIME_NONE);
  GST_OBJECT_UNLOCK (self);
  return TRUE;
}

static gboolean
gst_cuda_ring_base_src_start (GstBaseSrc *src)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (src);
  g_autoptr (GError) error = NULL;

  self->timeline = (CudaRingTimeline){};
  self->passed_over = 0;
  self->must_drain = FALSE;
  gst_segment_init (&self->segment, GST_FORMAT_UNDEFINED);
  if (cudaring_gpu_start (&self->gpu, &error) && cudaring_reader_open (self->reader, &error))
    return TRUE;
  cudaring_report_error (self, error);
  return FALSE;
}

static gboolean
gst_cuda_ring_base_src_stop (GstBaseSrc *src)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (src);

  cudaring_reader_leave (self->reader, self->pushed != NULL);
  gst_clear_buffer (&self->pushed);
  cudaring_reader_close (self->reader);
  cudaring_output_reset (&self->output);
  cudaring_gpu_reset (&self->gpu);
  gst_clear_caps (&self->stream_caps);
  for (guint i = 0; i < G_N_ELEMENTS (self->tags); i++)
    gst_clear_tag_list (&self->tags[i]);

  GST_OBJECT_LOCK (self);
  self->writer_is_live = FALSE;
  self->writer_latency = 0;
  GST_OBJECT_UNLOCK (self);
  return TRUE;
}

static gboolean
gst_cuda_ring_base_src_unlock (GstBaseSrc *src)
{
  cudaring_reader_set_interrupted (GST_CUDA_RING_BASE_SRC (src)->reader, TRUE);
  return TRUE;
}

static gboolean
gst_cuda_ring_base_src_unlock_stop (GstBaseSrc *src)
{
  cudaring_reader_set_interrupted (GST_CUDA_RING_BASE_SRC (src)->reader, FALSE);
  return TRUE;
}

static GstStateChangeReturn
gst_cuda_ring_base_src_change_state (GstElement *element, GstStateChange transition)
{
  gboolean prerolls_again = transition == GST_STATE_CHANGE_PLAYING_TO_PAUSED &&
      !gst_base_src_is_live (GST_BASE_SRC (element));

  if (GST_STATE_TRANSITION_CURRENT (transition) != GST_STATE_TRANSITION_NEXT (transition))
    cudaring_reader_report_idle_at (GST_CUDA_RING_BASE_SRC (element)->reader,
        prerolls_again ? cudaring_now () + PREROLL_PATIENCE : CUDARING_FOREVER);
  return GST_ELEMENT_CLASS (parent_class)->change_state (element, transition);
}

static void
gst_cuda_ring_base_src_set_context (GstElement *element, GstContext *context)
{
  cudaring_gpu_set_context (&GST_CUDA_RING_BASE_SRC (element)->gpu, context);
  GST_ELEMENT_CLASS (parent_class)->set_context (element, context);
}

static void
gst_cuda_ring_base_src_set_property (
    GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (object);

  if (id == PROP_IS_LIVE) {
    gst_base_src_set_live (GST_BASE_SRC (self), g_value_get_boolean (value));
    return;
  }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));
  switch (id) {
    case PROP_ON_EOS:
      self->options.wait_after_eos = g_value_get_enum (value) == GST_CUDA_RING_ON_EOS_WAIT;
      break;
    case PROP_TIMEOUT:
      self->options.timeout = g_value_get_uint64 (value);
      break;
    case PROP_DEVICE_ID:
      self->options.device_id = self->gpu.device_id = g_value_get_int (value);
      break;
    case PROP_ROUTE:
      self->output.route = g_value_get_enum (value);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
  cudaring_reader_set_options (self->reader, &self->options);
}

static void
gst_cuda_ring_base_src_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (object);

  if (id == PROP_STATS) {
    GstStructure *stats = cudaring_reader_get_stats (self->reader);

    if (GST_CUDA_RING_BASE_SRC_GET_CLASS (self)->add_stats)
      GST_CUDA_RING_BASE_SRC_GET_CLASS (self)->add_stats (self, stats);
    g_value_take_boxed (value, stats);
    return;
  }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));
  switch (id) {
    case PROP_ON_EOS:
      g_value_set_enum (value,
          self->options.wait_after_eos ? GST_CUDA_RING_ON_EOS_WAIT : GST_CUDA_RING_ON_EOS_EOS);
      break;
    case PROP_TIMEOUT:
      g_value_set_uint64 (value, self->options.timeout);
      break;
    case PROP_IS_LIVE:
      g_value_set_boolean (value, GST_BASE_SRC (self)->is_live);
      break;
    case PROP_DEVICE_ID:
      g_value_set_int (value, self->gpu.device_id);
      break;
    case PROP_ROUTE:
      g_value_set_enum (value, (gint) self->output.route);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_base_src_finalize (GObject *object)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (object);

  cudaring_output_clear (&self->output);
  cudaring_reader_free (self->reader);
  cudaring_gpu_clear (&self->gpu);
  g_free (self->options.channel);
  g_free (self->options.directory);
  g_free (self->options.group);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

void
gst_cuda_ring_base_src_set_transport (GstCudaRingBaseSrc *self, const CudaRingTransport *transport)
{
  self->reader = cudaring_reader_new (transport, GST_ELEMENT (self), open_gpu);
  cudaring_reader_set_options (self->reader, &self->options);
  cudaring_output_init (
      &self->output, GST_ELEMENT (self), cudaring_reader_peek_stats (self->reader));
}

static void
gst_cuda_ring_base_src_init (GstCudaRingBaseSrc *self)
{
  cudaring_gpu_init (&self->gpu, self);
  self->options = (CudaRingReaderOptions){
    .max_held = CUDARING_DEFAULT_MAX_HELD, .tag = CUDARING_ANY_TAG, .device_id = -1
  };

  gst_base_src_set_format (GST_BASE_SRC (self), GST_FORMAT_TIME);
  /* Only the writer knows where the stream ends. */
  gst_base_src_set_automatic_eos (GST_BASE_SRC (self), FALSE);
  gst_pad_add_probe (GST_BASE_SRC_PAD (self),
      GST_PAD_PROBE_TYPE_EVENT_BOTH | GST_PAD_PROBE_TYPE_EVENT_FLUSH, on_event, self, NULL);
  gst_pad_add_probe (GST_BASE_SRC_PAD (self),
      GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH, on_query, self, NULL);
}

static void
install_properties (GObjectClass *klass)
{
  g_object_class_install_property (
      klass, PROP_ON_EOS, cudaring_param_on_eos (CUDARING_PARAM_PLAYING));
  g_object_class_install_property (klass, PROP_TIMEOUT,
      g_param_spec_uint64 ("timeout", "Timeout",
          "Fail after this many nanoseconds without a writer or a frame (0 = never)", 0,
          G_MAXUINT64, 0, CUDARING_PARAM_PLAYING));
  g_object_class_install_property (klass, PROP_IS_LIVE,
      g_param_spec_boolean ("is-live", "Is live",
          "Do not preroll, and stamp frames with their capture times on this pipeline's clock",
          FALSE, CUDARING_PARAM_READY));
  g_object_class_install_property (
      klass, PROP_DEVICE_ID, cudaring_param_device_id (CUDARING_PARAM_READY));
  g_object_class_install_property (klass, PROP_ROUTE, cudaring_param_route ());
  g_object_class_install_property (klass, PROP_STATS, cudaring_param_stats ());
}

static void
gst_cuda_ring_base_src_class_init (GstCudaRingBaseSrcClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);
  GstBaseSrcClass *src_class = GST_BASE_SRC_CLASS (klass);

  object_class->set_property = gst_cuda_ring_base_src_set_property;
  object_class->get_property = gst_cuda_ring_base_src_get_property;
  object_class->finalize = gst_cuda_ring_base_src_finalize;
  install_properties (object_class);

  gst_type_mark_as_plugin_api (G_TYPE_FROM_CLASS (klass), 0);
  gst_element_class_add_static_pad_template (element_class, &src_template);
  element_class->change_state = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_change_state);
  element_class->post_message = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_post_message);
  element_class->set_context = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_set_context);

  src_class->start = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_start);
  src_class->stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_stop);
  src_class->negotiate = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_negotiate);
  src_class->query = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_query);
  src_class->unlock = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_unlock);
  src_class->unlock_stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_unlock_stop);
  GST_PUSH_SRC_CLASS (klass)->create = GST_DEBUG_FUNCPTR (gst_cuda_ring_base_src_create);
}
