/* SPDX-License-Identifier: MIT */
/**
 * SECTION:element-cudaringcopy
 * @title: cudaringcopy
 *
 * Moves video frames and tensors to a GPU, from one, or from one to another, as the caps on its two
 * sides ask. It offers its neighbours pinned memory, and its transfers run beside their work. A
 * frame that is already where it should be passes through.
 *
 * ```
 * gst-launch-1.0 videotestsrc ! cudaringcopy ! cudaconvert ! cudaringcopy ! autovideosink
 * gst-launch-1.0 filesrc location=in.mp4 ! parsebin ! nvh264dec ! cudaringcopy cuda-device-id=1 ! \
 *     cudaringsink channel=cam0
 * ```
 */
#include "cudaring/copier.h"
#include "cudaring/gpu.h"
#include "cudaring/pool.h"
#include "cudaring/record.h"
#include "cudaring/report.h"
#include "cudaring/surface.h"
#include "elements/courier.h"
#include "elements/elements.h"
#include "ring/wait.h"

#include <gst/base/gstbasetransform.h>

#include "cudaring/debug.h"

enum {
  PROP_0,
  PROP_DEVICE_ID,
  PROP_ROUTE,
  PROP_STATS
};

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE (
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_CHANNEL_CAPS));
static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE (
    "src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_CHANNEL_CAPS));

G_DECLARE_FINAL_TYPE (GstCudaRingCopy, gst_cuda_ring_copy, GST, CUDA_RING_COPY, GstBaseTransform)

struct _GstCudaRingCopy {
  GstBaseTransform parent;

  CudaRingGpu gpu;
  CudaRingRoute route;
  CudaRingStats *stats;
  CudaRingCourier courier;

  /* The streaming thread's */
  CudaRingCopier *copier;
  gboolean from_cuda, to_cuda;
  gboolean is_live;
  gboolean has_offered;      /* upstream may send strides that downstream cannot take */
  CudaRingSlotFormat format; /* of the output */
};

#define parent_class gst_cuda_ring_copy_parent_class
G_DEFINE_TYPE (GstCudaRingCopy, gst_cuda_ring_copy, GST_TYPE_BASE_TRANSFORM);
GST_ELEMENT_REGISTER_DEFINE (
    cudaringcopy, "cudaringcopy", GST_RANK_NONE, gst_cuda_ring_copy_get_type ());

static GstCaps *
in_memory (GstCaps *caps, gboolean cuda)
{
  caps = gst_caps_copy (caps);
  gst_caps_set_features_simple (caps,
      gst_caps_features_new (
          cuda ? GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY : GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY,
          NULL));
  return caps;
}

/* CUDA memory comes first, so that a decoder leaves the download to us. */
static GstCaps *
gst_cuda_ring_copy_transform_caps (
    GstBaseTransform *trans, GstPadDirection direction, GstCaps *caps, GstCaps *filter)
{
  g_autoptr (GstCaps) template = gst_pad_get_pad_template_caps (trans->srcpad);
  g_autoptr (GstCaps) ours = gst_caps_intersect_full (caps, template, GST_CAPS_INTERSECT_FIRST);
  g_autoptr (GstCaps) both = gst_caps_merge (in_memory (ours, TRUE), in_memory (ours, FALSE));
  g_autoptr (GstCaps) result = gst_caps_intersect_full (both, template, GST_CAPS_INTERSECT_FIRST);

  return filter ? gst_caps_intersect_full (filter, result, GST_CAPS_INTERSECT_FIRST)
                : g_steal_pointer (&result);
}

static GstCaps *
gst_cuda_ring_copy_fixate_caps (
    GstBaseTransform *trans, GstPadDirection direction, GstCaps *caps, GstCaps *othercaps)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (trans);
  gboolean has_gpu = cudaring_caps_are_cuda (caps);

  if (!has_gpu)
    cudaring_gpu_is_preferred (&self->gpu, &has_gpu, NULL);

  g_autoptr (GstCaps) wanted = in_memory (caps,
      has_gpu &&
          (self->gpu.device_id >= 0 || self->route != CUDARING_ROUTE_AUTO ||
              cudaring_peer_prefers_cuda (trans->srcpad)));
  return gst_caps_fixate (gst_caps_merge (gst_caps_intersect (wanted, othercaps), othercaps));
}

static gboolean
gst_cuda_ring_copy_set_caps (GstBaseTransform *trans, GstCaps *in, GstCaps *out)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (trans);

  cudaring_courier_wait (&self->courier);
  self->from_cuda = cudaring_caps_are_cuda (in);
  self->to_cuda = cudaring_caps_are_cuda (out);
  gst_base_transform_set_passthrough (
      trans, !self->from_cuda && !self->to_cuda && !self->has_offered);
  return cudaring_layout_from_caps (&self->format.layout, in);
}

static gboolean
set_up_output (GstCudaRingCopy *self, GstQuery *query, GError **error)
{
  GstBaseTransform *trans = GST_BASE_TRANSFORM (self);
  CudaRingSlotFormat *format = &self->format;

  cudaring_gpu_follow_peer (&self->gpu, self->to_cuda ? trans->srcpad : trans->sinkpad);
  cudaring_slot_format_clear (format);
  format->device = self->from_cuda || self->to_cuda
      ? cudaring_gpu_open (&self->gpu, -1, "CUDAMemory caps", error)
      : cudaring_device_new_host ();
  if (!format->device)
    return FALSE;
  format->as_cuda = self->to_cuda;
  format->memory = self->to_cuda ? CUDARING_MEMORY_PRIVATE
      : self->from_cuda          ? CUDARING_MEMORY_MAPPED
                                 : CUDARING_MEMORY_HOST;
  format->stream = cudaring_query_get_stream (query);
  cudaring_stats_set_device (self->stats, GST_OBJECT (self), format->device, format->memory);
  return ((format->stream && format->stream->context == format->device->context) ||
             cudaring_device_new_stream (format->device, &format->stream, error)) &&
      cudaring_pool_decide (query, format, CUDARING_FILLED_BY_TRANSFERS, GST_ELEMENT (self), error);
}

static gboolean
gst_cuda_ring_copy_decide_allocation (GstBaseTransform *trans, GstQuery *query)
{
  g_autoptr (GError) error = NULL;

  if (set_up_output (GST_CUDA_RING_COPY (trans), query, &error))
    return GST_BASE_TRANSFORM_CLASS (parent_class)->decide_allocation (trans, query);
  cudaring_report_error (trans, error);
  return FALSE;
}

/* An upstream with no @context yet will take ours. */
static gboolean
may_pass (GstCudaRingCopy *self, const GstCudaContext *context)
{
  return self->from_cuda && self->to_cuda && self->route == CUDARING_ROUTE_AUTO &&
      self->format.device && (!context || context == self->format.device->context);
}

static gboolean
gst_cuda_ring_copy_propose_allocation (GstBaseTransform *trans, GstQuery *decided, GstQuery *query)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (trans);
  g_autoptr (GstObject) context = (GstObject *) cudaring_peer_get_context (trans->sinkpad);
  GstCaps *caps;

  if (!decided || may_pass (self, GST_CUDA_CONTEXT (context)))
    return gst_pad_peer_query (trans->srcpad, query);

  gst_query_parse_allocation (query, &caps, NULL);
  self->has_offered |= !self->from_cuda;
  if (caps && !cudaring_caps_are_cuda (caps) && self->to_cuda && self->format.device)
    cudaring_pool_offer (query, caps, NULL,
        &(CudaRingSlotFormat){ .device = self->format.device, .memory = CUDARING_MEMORY_MAPPED },
        GST_ELEMENT (self));
  gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  return TRUE;
}

static gboolean
is_in_place (GstCudaRingCopy *self, GstBuffer *buffer)
{
  const GstCudaMemory *memory = cudaring_buffer_get_cuda_memory (buffer);

  if (self->from_cuda || self->to_cuda)
    return memory && may_pass (self, memory->context);
  return cudaring_buffer_has_layout (buffer, &self->format.layout);
}

static GstFlowReturn
gst_cuda_ring_copy_prepare_output_buffer (GstBaseTransform *trans, GstBuffer *in, GstBuffer **out)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (trans);

  cudaring_stats_count (self->stats, CUDARING_COUNT_DELIVERED, 1);
  if (!is_in_place (self, in))
    return GST_BASE_TRANSFORM_CLASS (parent_class)->prepare_output_buffer (trans, in, out);
  *out = in;
  return GST_FLOW_OK;
}

/* The base class has left out those that describe the memory, and no pixel changes. */
static gboolean
gst_cuda_ring_copy_transform_meta (
    GstBaseTransform *trans, GstBuffer *out, GstMeta *meta, GstBuffer *in)
{
  return TRUE;
}

static GstFlowReturn
gst_cuda_ring_copy_transform (GstBaseTransform *trans, GstBuffer *in, GstBuffer *out)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (trans);
  g_autoptr (GError) error = NULL;
  guint64 start = cudaring_now ();

  if (in == out)
    return GST_FLOW_OK;
  if (!cudaring_buffer_check_crop (in, &self->format.layout, &error) ||
      !cudaring_copier_copy (self->copier, &self->format.layout, in, out, &error))
    return cudaring_report_error (self, error);
  /* Before a slow downstream, a camera's frames would only grow old in the courier's queue. */
  if (self->from_cuda && !self->to_cuda && !self->is_live)
    cudaring_courier_expect (&self->courier);
  cudaring_stats_count (self->stats, CUDARING_COUNT_COPIED, 1);
  cudaring_stats_time (self->stats, CUDARING_TIME_PUBLISH, cudaring_now () - start);
  return GST_FLOW_OK;
}

static gboolean
gst_cuda_ring_copy_sink_event (GstBaseTransform *trans, GstEvent *event)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (trans);

  cudaring_courier_note_event (&self->courier, event);
  if (GST_EVENT_TYPE (event) == GST_EVENT_SEGMENT) {
    g_autoptr (GstQuery) query = gst_query_new_latency ();

    gst_pad_peer_query (trans->sinkpad, query);
    gst_query_parse_latency (query, &self->is_live, NULL, NULL);
  }
  return GST_BASE_TRANSFORM_CLASS (parent_class)->sink_event (trans, event);
}

static gboolean
gst_cuda_ring_copy_query (GstBaseTransform *trans, GstPadDirection direction, GstQuery *query)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (trans);

  cudaring_courier_note_query (&self->courier, query);
  return cudaring_gpu_answer (&self->gpu, query) ||
      GST_BASE_TRANSFORM_CLASS (parent_class)->query (trans, direction, query);
}

static gboolean
gst_cuda_ring_copy_start (GstBaseTransform *trans)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (trans);
  g_autoptr (GError) error = NULL;

  self->has_offered = FALSE;
  cudaring_stats_reset (self->stats);
  cudaring_copier_set_route (self->copier, self->route);
  if (cudaring_gpu_start (&self->gpu, &error))
    return TRUE;
  cudaring_report_error (self, error);
  return FALSE;
}

static gboolean
gst_cuda_ring_copy_stop (GstBaseTransform *trans)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (trans);

  cudaring_courier_stop (&self->courier);
  cudaring_copier_reset (self->copier);
  cudaring_slot_format_clear (&self->format);
  cudaring_gpu_reset (&self->gpu);
  return TRUE;
}

static void
gst_cuda_ring_copy_set_context (GstElement *element, GstContext *context)
{
  cudaring_gpu_set_context (&GST_CUDA_RING_COPY (element)->gpu, context);
  GST_ELEMENT_CLASS (parent_class)->set_context (element, context);
}

static void
gst_cuda_ring_copy_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (object);

  if (id == PROP_DEVICE_ID)
    self->gpu.device_id = g_value_get_int (value);
  else if (id == PROP_ROUTE)
    self->route = g_value_get_enum (value);
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
}

static void
gst_cuda_ring_copy_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (object);

  if (id == PROP_DEVICE_ID)
    g_value_set_int (value, self->gpu.device_id);
  else if (id == PROP_ROUTE)
    g_value_set_enum (value, (gint) self->route);
  else if (id == PROP_STATS)
    g_value_take_boxed (value, cudaring_stats_to_structure (self->stats, 0));
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
}

static void
gst_cuda_ring_copy_finalize (GObject *object)
{
  GstCudaRingCopy *self = GST_CUDA_RING_COPY (object);

  cudaring_courier_clear (&self->courier);
  cudaring_copier_free (self->copier);
  cudaring_stats_free (self->stats);
  cudaring_gpu_clear (&self->gpu);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
gst_cuda_ring_copy_init (GstCudaRingCopy *self)
{
  cudaring_gpu_init (&self->gpu, self);
  self->stats = cudaring_stats_new ();
  self->copier = cudaring_copier_new (GST_ELEMENT (self), self->stats);
  cudaring_courier_init (&self->courier, GST_BASE_TRANSFORM_SRC_PAD (self));
  gst_base_transform_set_gap_aware (GST_BASE_TRANSFORM (self), TRUE);
}

static void
gst_cuda_ring_copy_class_init (GstCudaRingCopyClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);
  GstBaseTransformClass *trans_class = GST_BASE_TRANSFORM_CLASS (klass);

  object_class->set_property = gst_cuda_ring_copy_set_property;
  object_class->get_property = gst_cuda_ring_copy_get_property;
  object_class->finalize = gst_cuda_ring_copy_finalize;
  g_object_class_install_property (
      object_class, PROP_DEVICE_ID, cudaring_param_device_id (CUDARING_PARAM_READY));
  g_object_class_install_property (object_class, PROP_ROUTE, cudaring_param_route ());
  g_object_class_install_property (object_class, PROP_STATS, cudaring_param_stats ());

  gst_element_class_set_static_metadata (element_class, "CUDA ring copy", "Filter/Video/Hardware",
      "Uploads, downloads and moves frames between GPUs", CUDARING_AUTHOR);
  gst_element_class_add_static_pad_template (element_class, &sink_template);
  gst_element_class_add_static_pad_template (element_class, &src_template);
  element_class->set_context = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_set_context);

  trans_class->start = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_start);
  trans_class->stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_stop);
  trans_class->transform_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_transform_caps);
  trans_class->fixate_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_fixate_caps);
  trans_class->set_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_set_caps);
  trans_class->decide_allocation = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_decide_allocation);
  trans_class->propose_allocation = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_propose_allocation);
  trans_class->prepare_output_buffer = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_prepare_output_buffer);
  trans_class->transform_meta = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_transform_meta);
  trans_class->transform = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_transform);
  trans_class->sink_event = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_sink_event);
  trans_class->query = GST_DEBUG_FUNCPTR (gst_cuda_ring_copy_query);
}
