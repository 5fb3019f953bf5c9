/* SPDX-License-Identifier: MIT */
/**
 * SECTION:element-cudaringbatch
 * @title: cudaringbatch
 *
 * Gathers the frames of many streams, or their regions of interest, into the rows of one tensor.
 * Each row is what cudaringfilter would make of its frame, and all that are alike share a launch. A
 * #GstCudaRingBatchMeta says where each came from.
 *
 * A batch leaves when it is full and, with live inputs, when its first frame has waited for the
 * #GstCudaRingBatch:deadline. No frame is dropped.
 *
 * ```
 * gst-launch-1.0 cudaringbatch name=batch fit=letterbox ! \
 *     'tensor/strided(ANY),type=float16,dims=<2,3,640,640>' ! cudaringsink channel=model \
 *     cudaringsrc channel=cam0 is-live=true ! batch. \
 *     cudaringsrc channel=cam1 is-live=true ! batch.
 * ```
 */
#include "cudaring/batcher.h"
#include "cudaring/gpu.h"
#include "cudaring/gstcudaringbatchmeta.h"
#include "cudaring/record.h"
#include "cudaring/report.h"
#include "elements/batchpad.h"
#include "elements/filtercaps.h"

#include "cudaring/debug.h"

/* With the two in a pad's queue and chain function, that is cudaringsrc's default `max-held`. */
#define MAX_WAITING 1

enum {
  PROP_REGIONS = CUDARING_N_SETTINGS + 1,
  PROP_DEADLINE,
  PROP_DEVICE_ID,
  PROP_STATS
};

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE (
    "sink_%u", GST_PAD_SINK, GST_PAD_REQUEST, GST_STATIC_CAPS (CUDARING_FILTER_VIDEO_CAPS));
static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE (
    "src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_TENSOR_CAPS));

G_DECLARE_FINAL_TYPE (GstCudaRingBatch, gst_cuda_ring_batch, GST, CUDA_RING_BATCH, GstAggregator)

struct _GstCudaRingBatch {
  GstAggregator parent;

  CudaRingGpu gpu;
  CudaRingSettings *settings;
  gboolean takes_regions;
  _Atomic guint64 deadline;
  _Atomic guint64 n_frames, n_rows;

  /* The streaming thread's */
  CudaRingConverter *converter;
  CudaRingBatcher *batcher;
  GstClockTime latency;   /* the base class's, as last seen; NONE unless the inputs are live */
  GstClockTime last_time; /* the running time of the last batch, or NONE */
  gboolean has_prerolled; /* something has left since the start or a flush */
  GstFlowReturn pool_flow;
};

#define parent_class gst_cuda_ring_batch_parent_class
G_DEFINE_TYPE (GstCudaRingBatch, gst_cuda_ring_batch, GST_TYPE_AGGREGATOR);
GST_ELEMENT_REGISTER_DEFINE (
    cudaringbatch, "cudaringbatch", GST_RANK_NONE, gst_cuda_ring_batch_get_type ());

/* Of GstCudaRingBatchPad */
static GPtrArray *
get_pads (GstCudaRingBatch *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));
  GPtrArray *pads = g_ptr_array_new_full (GST_ELEMENT (self)->numsinkpads, gst_object_unref);

  for (GList *link = GST_ELEMENT (self)->sinkpads; link; link = link->next)
    g_ptr_array_add (pads, gst_object_ref (link->data));
  return pads;
}

/* The pad by which the output is chosen: the first in CUDA memory, or else the first with caps */
static GstCudaRingBatchPad *
find_leader (const GPtrArray *pads)
{
  GstCudaRingBatchPad *leader = NULL;

  for (guint i = 0; i < pads->len; i++) {
    GstCudaRingBatchPad *pad = pads->pdata[i];

    if (pad->caps && cudaring_caps_are_cuda (pad->caps))
      return pad;
    leader = !leader && pad->caps ? pad : leader;
  }
  return leader;
}

static CudaRingPreference
choose_memory (GstCudaRingBatch *self, const GstCaps *in)
{
  gboolean use_gpu = FALSE;

  cudaring_gpu_is_preferred (&self->gpu, &use_gpu, NULL);
  if (cudaring_caps_are_cuda (in) ||
      (use_gpu && cudaring_peer_prefers_cuda (GST_AGGREGATOR_SRC_PAD (self))))
    return CUDARING_PREFER_CUDA;
  return use_gpu ? CUDARING_PREFER_SYSTEM : CUDARING_INSIST_ON_SYSTEM;
}

/* Inputs come and go, and a model takes one shape, so it stays for as long as it may. */
static GstFlowReturn
gst_cuda_ring_batch_update_src_caps (GstAggregator *agg, GstCaps *choices, GstCaps **caps)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);
  g_autoptr (GstCaps) current = gst_pad_get_current_caps (agg->srcpad);
  g_autoptr (GPtrArray) pads = get_pads (self);
  const GstCudaRingBatchPad *leader = find_leader (pads);

  if (current && self->converter->out.caps && gst_caps_is_subset (current, choices)) {
    *caps = g_steal_pointer (&current);
    return GST_FLOW_OK;
  }
  if (!leader)
    return GST_AGGREGATOR_FLOW_NEED_DATA;

  *caps = gst_caps_make_writable (cudaring_filter_caps_fixate (leader->caps, choices,
      &self->converter->look, pads->len, choose_memory (self, leader->caps)));
  if (!gst_caps_is_empty (*caps) &&
      !gst_structure_has_field (gst_caps_get_structure (*caps, 0), "framerate"))
    gst_caps_set_simple (*caps, "framerate", GST_TYPE_FRACTION, 0, 1, NULL);
  return GST_FLOW_OK;
}

static gboolean
refuse (GstCudaRingBatch *self, const GError *error)
{
  cudaring_report_error (self, error);
  return FALSE;
}

static gboolean
gst_cuda_ring_batch_negotiated_src_caps (GstAggregator *agg, GstCaps *caps)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);
  g_autoptr (GError) error = NULL;

  return cudaring_batcher_set_caps (self->batcher, caps, &error) || refuse (self, error);
}

static CudaRingDevice *
open_device (GstCudaRingBatch *self, GError **error)
{
  CudaRingDevice *device = self->converter->device;
  gboolean cuda_caps = cudaring_caps_are_cuda (self->converter->out.caps);
  g_autoptr (GPtrArray) pads = get_pads (self);
  GstCudaRingBatchPad *leader = find_leader (pads);

  if (device && (device->context || !cuda_caps))
    return cudaring_device_ref (device);
  return cudaring_gpu_choose_for_work (&self->gpu,
      cuda_caps || (leader && cudaring_caps_are_cuda (leader->caps)), (GstPad *) leader, error);
}

static gboolean
gst_cuda_ring_batch_decide_allocation (GstAggregator *agg, GstQuery *query)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);
  g_autoptr (GError) error = NULL;
  g_autoptr (CudaRingDevice) device = open_device (self, &error);

  return (device && cudaring_converter_decide_pool (self->converter, device, query, &error)) ||
      refuse (self, error);
}

/* A batch is finished with the caps, the pool and the stream that it began with. */
static gboolean
gst_cuda_ring_batch_negotiate (GstAggregator *agg)
{
  if (!cudaring_batcher_is_begun (GST_CUDA_RING_BATCH (agg)->batcher))
    return GST_AGGREGATOR_CLASS (parent_class)->negotiate (agg);
  gst_pad_mark_reconfigure (agg->srcpad);
  return TRUE;
}

static gboolean
renegotiate (GstCudaRingBatch *self)
{
  GstAggregator *agg = GST_AGGREGATOR (self);

  return (self->converter->device && !gst_pad_needs_reconfigure (agg->srcpad)) ||
      (gst_aggregator_negotiate (agg) && self->converter->device);
}

static gboolean
gst_cuda_ring_batch_propose_allocation (
    GstAggregator *agg, GstAggregatorPad *pad, GstQuery *decided, GstQuery *query)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);

  /* Only then is the stream known on which upstream had best work. */
  if (renegotiate (self) && cudaring_gpu_can_offer_pool (&self->gpu, GST_PAD (pad), query))
    cudaring_converter_offer_pool (self->converter, query);
  gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  gst_query_add_allocation_meta (query, GST_VIDEO_CROP_META_API_TYPE, NULL);
  return TRUE;
}

static GstBuffer *
acquire (gpointer data, GError **error)
{
  GstCudaRingBatch *self = data;
  g_autoptr (GstBufferPool) pool = gst_aggregator_get_buffer_pool (GST_AGGREGATOR (self));
  GstBuffer *buffer = NULL;

  self->pool_flow =
      pool && (gst_buffer_pool_is_active (pool) || gst_buffer_pool_set_active (pool, TRUE))
      ? gst_buffer_pool_acquire_buffer (pool, &buffer, NULL)
      : GST_FLOW_NOT_NEGOTIATED;
  return buffer;
}

static GstFlowReturn
give_up (GstCudaRingBatch *self, const GError *error)
{
  cudaring_batcher_flush (self->batcher);
  return error ? cudaring_report_error (self, error) : self->pool_flow;
}

static GstFlowReturn
push_batch (GstCudaRingBatch *self)
{
  GstSegment *segment = &GST_AGGREGATOR_PAD (GST_AGGREGATOR_SRC_PAD (self))->segment;
  g_autoptr (GError) error = NULL;
  GstBuffer *batch = cudaring_batcher_finish (self->batcher, &error);

  if (!batch)
    return give_up (self, error);
  self->n_rows += gst_buffer_get_cuda_ring_batch_meta (batch)->n_rows;

  /* A camera that is behind the others must not turn the time back. */
  GstClockTime time = GST_BUFFER_PTS_IS_VALID (batch) ? GST_BUFFER_PTS (batch) : 0;
  self->last_time = GST_CLOCK_TIME_IS_VALID (self->last_time) ? MAX (self->last_time, time) : time;
  GST_OBJECT_LOCK (self);
  GST_BUFFER_PTS (batch) =
      gst_segment_position_from_running_time (segment, GST_FORMAT_TIME, self->last_time);
  if (GST_BUFFER_PTS_IS_VALID (batch))
    segment->position = GST_BUFFER_PTS (batch);
  GST_OBJECT_UNLOCK (self);
  return gst_aggregator_finish_buffer (GST_AGGREGATOR (self), batch);
}

static GstClockTime
get_now (GstCudaRingBatch *self)
{
  GstClockTime now = gst_element_get_current_running_time (GST_ELEMENT (self));

  return GST_CLOCK_TIME_IS_VALID (now) ? now : 0;
}

/* Pushes the batches that are full or, with @all, every row. */
static GstFlowReturn
push_batches (GstCudaRingBatch *self, gboolean all)
{
  GstFlowReturn flow = GST_FLOW_OK;

  while (flow == GST_FLOW_OK &&
      (all ? !cudaring_batcher_is_empty (self->batcher) : cudaring_batcher_is_full (self->batcher)))
    flow = push_batch (self);
  return flow;
}

static GstFlowReturn
take_frame (GstCudaRingBatch *self, CudaRingArrival *arrival)
{
  g_autoptr (GError) error = NULL;

  if (!arrival->caps || !renegotiate (self))
    return GST_PAD_IS_FLUSHING (GST_AGGREGATOR_SRC_PAD (self)) ? GST_FLOW_FLUSHING
                                                               : GST_FLOW_NOT_NEGOTIATED;

  /* New caps may have fewer rows. */
  GstFlowReturn flow = push_batches (self, FALSE);
  if (flow != GST_FLOW_OK)
    return flow;
  if (!cudaring_batcher_add (self->batcher, arrival, &error))
    return give_up (self, error);
  self->n_frames++;
  return push_batches (self, FALSE);
}

/* Files are taken in step, so that none runs ahead of another that shares its demuxer. */
static GstClockTime
find_horizon (const GPtrArray *pads)
{
  GstClockTime horizon = GST_CLOCK_TIME_NONE;

  for (guint i = 0; i < pads->len; i++) {
    GstClockTime end = gst_cuda_ring_batch_pad_peek_end (pads->pdata[i]);

    horizon = MIN (horizon, end);
  }
  return horizon;
}

/* A sink needs something to preroll on, and the frames that would fill a batch may come only once
 * it has. */
static GstFlowReturn
push_gap (GstCudaRingBatch *self)
{
  GstAggregator *agg = GST_AGGREGATOR (self);

  if (!self->converter->device)
    return GST_FLOW_OK;

  /* This sends the caps and the segment, for which GStreamer 1.24 has no other call. */
  GstFlowReturn flow = gst_aggregator_finish_buffer_list (agg, gst_buffer_list_new ());
  GST_OBJECT_LOCK (self);
  const GstSegment *segment = &GST_AGGREGATOR_PAD (agg->srcpad)->segment;
  GstEvent *gap = gst_event_new_gap (
      GST_CLOCK_TIME_IS_VALID (segment->position) ? segment->position : segment->start, 0);
  GST_OBJECT_UNLOCK (self);
  gst_pad_push_event (agg->srcpad, gap);
  return flow;
}

/* The running time, or NONE */
static GstClockTime
get_due_time (GstCudaRingBatch *self)
{
  return GST_CLOCK_TIME_IS_VALID (self->latency) && !cudaring_batcher_is_empty (self->batcher)
      ? cudaring_batcher_get_since (self->batcher) + self->deadline
      : GST_CLOCK_TIME_NONE;
}

static GstFlowReturn
gst_cuda_ring_batch_aggregate (GstAggregator *agg, gboolean timeout)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);
  g_autoptr (GPtrArray) pads = get_pads (self);
  guint n_ended = 0, n_taken = 0;
  guint64 n_rows = self->n_rows;
  GstFlowReturn flow = GST_FLOW_OK;

  self->latency = gst_aggregator_get_latency (agg);

  GstClockTime horizon =
      GST_CLOCK_TIME_IS_VALID (self->latency) ? GST_CLOCK_TIME_NONE : find_horizon (pads);
  GstClockTime now = get_now (self);
  for (guint i = 0; flow == GST_FLOW_OK && i < pads->len; i++) {
    CudaRingArrival arrival = { .since = now };
    g_autoptr (GstBuffer) buffer = gst_cuda_ring_batch_pad_pop (pads->pdata[i], horizon, &arrival);

    n_taken += buffer != NULL;
    if (arrival.buffer)
      flow = take_frame (self, &arrival);
    else if (!buffer)
      n_ended += gst_aggregator_pad_is_eos (pads->pdata[i]);
  }

  gboolean has_ended = pads->len > 0 && n_ended == pads->len;
  if (flow == GST_FLOW_OK)
    flow = push_batches (self, has_ended || get_now (self) >= get_due_time (self));
  if (flow == GST_FLOW_OK && n_taken > 0 && self->n_rows == n_rows &&
      (GST_STATE (self) != GST_STATE_PLAYING || !self->has_prerolled))
    flow = push_gap (self);
  self->has_prerolled |= n_taken > 0 && self->converter->device;
  return flow == GST_FLOW_OK && has_ended ? GST_FLOW_EOS : flow;
}

static gboolean
lacks_buffer (GstElement *element, GstPad *pad, gpointer unused)
{
  return !gst_aggregator_pad_has_buffer (GST_AGGREGATOR_PAD (pad));
}

/* With live inputs, the base class calls aggregate() at this time plus its latency, unless every
 * pad has a frame before. A frame is taken as it comes, since it may be the one to fill a batch. */
static GstClockTime
gst_cuda_ring_batch_get_next_time (GstAggregator *agg)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);
  GstClockTime due = get_due_time (self);

  if (GST_ELEMENT (agg)->numsinkpads > 0 &&
      !gst_element_foreach_sink_pad (GST_ELEMENT (agg), lacks_buffer, NULL))
    return 0;
  return GST_CLOCK_TIME_IS_VALID (due) ? due - MIN (self->latency, due) : due;
}

static gboolean
gst_cuda_ring_batch_sink_event (GstAggregator *agg, GstAggregatorPad *pad, GstEvent *event)
{
  gst_cuda_ring_batch_pad_note_event (GST_CUDA_RING_BATCH_PAD (pad), event);
  return GST_AGGREGATOR_CLASS (parent_class)->sink_event (agg, pad, event);
}

static gboolean
gst_cuda_ring_batch_sink_query (GstAggregator *agg, GstAggregatorPad *pad, GstQuery *query)
{
  return cudaring_gpu_answer (&GST_CUDA_RING_BATCH (agg)->gpu, query) ||
      GST_AGGREGATOR_CLASS (parent_class)->sink_query (agg, pad, query);
}

/* The base class is not told of the deadline, since it would queue that much more on each pad. */
static gboolean
gst_cuda_ring_batch_src_query (GstAggregator *agg, GstQuery *query)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);
  GstClockTime min, max, deadline = self->deadline;
  gboolean is_live;

  if (!cudaring_gpu_answer (&self->gpu, query) &&
      !GST_AGGREGATOR_CLASS (parent_class)->src_query (agg, query))
    return FALSE;
  if (GST_QUERY_TYPE (query) == GST_QUERY_LATENCY) {
    gst_query_parse_latency (query, &is_live, &min, &max);
    if (is_live)
      gst_query_set_latency (
          query, TRUE, min + deadline, GST_CLOCK_TIME_IS_VALID (max) ? max + deadline : max);
  }
  return TRUE;
}

static GstFlowReturn
gst_cuda_ring_batch_flush (GstAggregator *agg)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);

  if (self->batcher)
    cudaring_batcher_flush (self->batcher);
  self->last_time = GST_CLOCK_TIME_NONE;
  self->has_prerolled = FALSE;
  return GST_FLOW_OK;
}

static gboolean
gst_cuda_ring_batch_stop (GstAggregator *agg)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);

  g_clear_pointer (&self->batcher, cudaring_batcher_free);
  cudaring_converter_reset (self->converter);
  cudaring_gpu_reset (&self->gpu);
  gst_element_foreach_sink_pad (GST_ELEMENT (agg), gst_cuda_ring_batch_pad_reset, NULL);
  return TRUE;
}

static gboolean
gst_cuda_ring_batch_start (GstAggregator *agg)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (agg);
  CudaRingBatcherOptions options = { self->takes_regions, MAX_WAITING, FALSE, acquire, self };
  g_autoptr (GError) error = NULL;

  self->latency = self->last_time = GST_CLOCK_TIME_NONE;
  self->n_frames = self->n_rows = 0;
  self->has_prerolled = FALSE;
  self->batcher = cudaring_batcher_new (self->converter, self->settings, &options, &error);
  if (self->batcher && cudaring_gpu_start_for_work (&self->gpu, &error))
    return TRUE;
  gst_cuda_ring_batch_stop (agg);
  return refuse (self, error);
}

static void
gst_cuda_ring_batch_set_context (GstElement *element, GstContext *context)
{
  cudaring_gpu_set_context (&GST_CUDA_RING_BATCH (element)->gpu, context);
  GST_ELEMENT_CLASS (parent_class)->set_context (element, context);
}

static void
gst_cuda_ring_batch_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (object);

  switch (id) {
    case PROP_REGIONS:
      self->takes_regions = g_value_get_boolean (value);
      break;
    case PROP_DEADLINE:
      self->deadline = g_value_get_uint64 (value);
      gst_element_post_message (GST_ELEMENT (self), gst_message_new_latency (GST_OBJECT (self)));
      break;
    case PROP_DEVICE_ID:
      self->gpu.device_id = g_value_get_int (value);
      break;
    default:
      cudaring_settings_set (self->settings, id, value);
  }
}

static GstStructure *
get_stats (GstCudaRingBatch *self)
{
  GstStructure *stats = cudaring_converter_get_stats (self->converter);

  gst_structure_set (stats, "frames", G_TYPE_UINT64, (guint64) self->n_frames, "rows",
      G_TYPE_UINT64, (guint64) self->n_rows, NULL);
  return stats;
}

static void
gst_cuda_ring_batch_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (object);

  switch (id) {
    case PROP_REGIONS:
      g_value_set_boolean (value, self->takes_regions);
      break;
    case PROP_DEADLINE:
      g_value_set_uint64 (value, self->deadline);
      break;
    case PROP_DEVICE_ID:
      g_value_set_int (value, self->gpu.device_id);
      break;
    case PROP_STATS:
      g_value_take_boxed (value, get_stats (self));
      break;
    default:
      cudaring_settings_get (self->settings, id, value);
  }
}

static void
gst_cuda_ring_batch_dispatch_properties_changed (GObject *object, guint n_specs, GParamSpec **specs)
{
  cudaring_settings_commit (GST_CUDA_RING_BATCH (object)->settings);
  G_OBJECT_CLASS (parent_class)->dispatch_properties_changed (object, n_specs, specs);
}

static void
gst_cuda_ring_batch_finalize (GObject *object)
{
  GstCudaRingBatch *self = GST_CUDA_RING_BATCH (object);

  cudaring_converter_free (self->converter);
  cudaring_settings_free (self->settings);
  cudaring_gpu_clear (&self->gpu);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
gst_cuda_ring_batch_init (GstCudaRingBatch *self)
{
  cudaring_gpu_init (&self->gpu, self);
  self->settings = cudaring_settings_new (G_OBJECT_GET_CLASS (self));
  self->converter = cudaring_converter_new (GST_ELEMENT (self));
  self->deadline = CUDARING_DEFAULT_DEADLINE;
}

static void
gst_cuda_ring_batch_class_init (GstCudaRingBatchClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);
  GstAggregatorClass *agg_class = GST_AGGREGATOR_CLASS (klass);

  object_class->set_property = gst_cuda_ring_batch_set_property;
  object_class->get_property = gst_cuda_ring_batch_get_property;
  object_class->dispatch_properties_changed = gst_cuda_ring_batch_dispatch_properties_changed;
  object_class->finalize = gst_cuda_ring_batch_finalize;
  cudaring_settings_install (object_class, CUDARING_PARAM_READY, CUDARING_PARAM_PLAYING);
  g_object_class_install_property (
      object_class, PROP_REGIONS, cudaring_param_regions (CUDARING_PARAM_READY));
  g_object_class_install_property (
      object_class, PROP_DEADLINE, cudaring_param_deadline (CUDARING_PARAM_PLAYING));
  g_object_class_install_property (
      object_class, PROP_DEVICE_ID, cudaring_param_device_id (CUDARING_PARAM_READY));
  g_object_class_install_property (object_class, PROP_STATS, cudaring_param_stats ());

  gst_element_class_set_static_metadata (element_class, "CUDA ring batch",
      "Muxer/Converter/Video/Scaler/Hardware",
      "Gathers many streams, or many regions, into one tensor with one launch", CUDARING_AUTHOR);
  gst_element_class_add_static_pad_template_with_gtype (
      element_class, &sink_template, GST_TYPE_CUDA_RING_BATCH_PAD);
  gst_element_class_add_static_pad_template_with_gtype (
      element_class, &src_template, GST_TYPE_AGGREGATOR_PAD);
  gst_type_mark_as_plugin_api (GST_TYPE_CUDA_RING_BATCH_PAD, 0);
  element_class->set_context = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_set_context);

  agg_class->start = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_start);
  agg_class->stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_stop);
  agg_class->flush = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_flush);
  agg_class->negotiate = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_negotiate);
  agg_class->update_src_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_update_src_caps);
  agg_class->negotiated_src_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_negotiated_src_caps);
  agg_class->decide_allocation = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_decide_allocation);
  agg_class->propose_allocation = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_propose_allocation);
  agg_class->aggregate = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_aggregate);
  agg_class->get_next_time = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_get_next_time);
  agg_class->sink_event = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_sink_event);
  agg_class->sink_query = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_sink_query);
  agg_class->src_query = GST_DEBUG_FUNCPTR (gst_cuda_ring_batch_src_query);
}
