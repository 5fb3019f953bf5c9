/* SPDX-License-Identifier: MIT */
/**
 * SECTION:element-cudaringfilter
 * @title: cudaringfilter
 *
 * Crops, turns, scales and converts video, runs built-in operations and your own code on it, and
 * puts out video or a tensor. All that is one kernel, generated for the job, but an operation that
 * reads its neighbours or the last frame may need another. It runs on the GPU if there is one,
 * whichever memory the frames are in, and passes frames through if there is nothing to do.
 *
 * ```
 * gst-launch-1.0 videotestsrc ! cudaringfilter ops="blur(sigma=2)" code="r = 1 - r;" ! \
 *     videoconvert ! autovideosink
 * gst-launch-1.0 cudaringsrc channel=cam0 ! cudaringfilter fit=letterbox ! \
 *     'tensor/strided(ANY),type=float16,dims=<1,3,640,640>' ! cudaringsink channel=model
 * ```
 */
#include "cudaring/gpu.h"
#include "cudaring/input.h"
#include "cudaring/record.h"
#include "cudaring/report.h"
#include "cudaring/settings.h"
#include "cudaring/surface.h"
#include "elements/filtercaps.h"

#include <gst/base/gstbasetransform.h>

#include "cudaring/debug.h"

enum {
  PROP_DEVICE_ID = CUDARING_N_SETTINGS + 1,
  PROP_STATS
};

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE (
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_FILTER_VIDEO_CAPS));
static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE ("src", GST_PAD_SRC,
    GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_FILTER_VIDEO_CAPS "; " CUDARING_TENSOR_CAPS));

G_DECLARE_FINAL_TYPE (
    GstCudaRingFilter, gst_cuda_ring_filter, GST, CUDA_RING_FILTER, GstBaseTransform)

struct _GstCudaRingFilter {
  GstBaseTransform parent;

  CudaRingGpu gpu;
  CudaRingSettings *settings;

  /* The streaming thread's */
  CudaRingConverter *converter;
  CudaRingInput input;
  CudaRingLook look;
  gint size[2]; /* of the input */
  gboolean follows_tags;
  GstVideoOrientationMethod tagged;
  gboolean has_code;
  gboolean stays_busy;  /* a frame has had a crop meta or been on another GPU, and more may */
  gboolean has_offered; /* upstream has our answer to its allocation query, not downstream's */
  gboolean uses_cuda_caps;
  gdouble seconds;
};

#define parent_class gst_cuda_ring_filter_parent_class
G_DEFINE_TYPE_WITH_CODE (GstCudaRingFilter, gst_cuda_ring_filter, GST_TYPE_BASE_TRANSFORM,
    G_IMPLEMENT_INTERFACE (GST_TYPE_VIDEO_DIRECTION, NULL));
GST_ELEMENT_REGISTER_DEFINE (
    cudaringfilter, "cudaringfilter", GST_RANK_NONE, gst_cuda_ring_filter_get_type ());

static void
set_look (GstCudaRingFilter *self, CudaRingLook look)
{
  if (self->follows_tags)
    look.framing.direction = self->tagged;
  if (memcmp (&look.framing, &self->look.framing, sizeof look.framing) != 0)
    gst_base_transform_reconfigure_src (GST_BASE_TRANSFORM (self));
  self->look = look;
  cudaring_converter_set_look (self->converter, &look);
}

static gboolean
adopt_settings (GstCudaRingFilter *self)
{
  CudaRingConverter *converter = self->converter;
  guint serial = converter->serial;
  g_autoptr (GError) error = NULL;

  if (!cudaring_settings_apply (self->settings, converter, self->size, &error)) {
    cudaring_report_error (self, error);
    return FALSE;
  }
  if (converter->serial != serial) {
    self->follows_tags = converter->look.framing.direction == GST_VIDEO_ORIENTATION_AUTO;
    set_look (self, converter->look);
  }
  self->has_code = !cudaring_chain_is_empty (converter->chain);
  return TRUE;
}

static GstCaps *
gst_cuda_ring_filter_transform_caps (
    GstBaseTransform *trans, GstPadDirection direction, GstCaps *caps, GstCaps *filter)
{
  g_autoptr (GstCaps) loose = cudaring_filter_caps_transform (direction, caps);
  g_autoptr (GstCaps) template =
      gst_pad_get_pad_template_caps (direction == GST_PAD_SINK ? trans->srcpad : trans->sinkpad);
  g_autoptr (GstCaps) result = gst_caps_intersect_full (loose, template, GST_CAPS_INTERSECT_FIRST);

  return filter ? gst_caps_intersect_full (filter, result, GST_CAPS_INTERSECT_FIRST)
                : g_steal_pointer (&result);
}

static GstCaps *
gst_cuda_ring_filter_fixate_caps (
    GstBaseTransform *trans, GstPadDirection direction, GstCaps *caps, GstCaps *othercaps)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);
  g_autoptr (GstCaps) choices = othercaps;
  gboolean use_gpu = FALSE;

  if (direction == GST_PAD_SRC)
    return gst_caps_fixate (g_steal_pointer (&choices));
  if (cudaring_caps_are_cuda (caps))
    return cudaring_filter_caps_fixate (caps, choices, &self->look, 1, CUDARING_PREFER_CUDA);

  /* A frame that is worked on is on the GPU by then, and had best stay there. */
  cudaring_gpu_is_preferred (&self->gpu, &use_gpu, NULL);
  g_autoptr (GstCaps) result = cudaring_filter_caps_fixate (
      caps, choices, &self->look, 1, use_gpu ? CUDARING_PREFER_SYSTEM : CUDARING_INSIST_ON_SYSTEM);
  if (use_gpu && (self->has_code || result != caps) && cudaring_peer_prefers_cuda (trans->srcpad))
    return cudaring_filter_caps_fixate (caps, choices, &self->look, 1, CUDARING_PREFER_CUDA);
  return g_steal_pointer (&result);
}

/* Frames that were made for us may have strides that downstream cannot take. @buffer may be NULL.
 */
static gboolean
may_pass (GstCudaRingFilter *self, GstBuffer *buffer)
{
  return !self->stays_busy && cudaring_input_is_idle (&self->input, buffer) &&
      (!self->has_offered || (buffer && cudaring_input_is_plain (&self->input, buffer)));
}

static gboolean
gst_cuda_ring_filter_set_caps (GstBaseTransform *trans, GstCaps *in, GstCaps *out)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);
  g_autoptr (GError) error = NULL;

  if (!cudaring_converter_set_caps (self->converter, out, &error) ||
      !cudaring_input_set_caps (&self->input, in, &error)) {
    cudaring_report_error (self, error);
    return FALSE;
  }
  self->uses_cuda_caps = cudaring_caps_are_cuda (in) || cudaring_caps_are_cuda (out);
  gst_base_transform_set_passthrough (trans, may_pass (self, NULL));
  return TRUE;
}

static gboolean
gst_cuda_ring_filter_decide_allocation (GstBaseTransform *trans, GstQuery *query)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);
  g_autoptr (GError) error = NULL;
  g_autoptr (CudaRingDevice) device =
      cudaring_gpu_choose_for_work (&self->gpu, self->uses_cuda_caps, trans->sinkpad, &error);

  if (device && cudaring_converter_decide_pool (self->converter, device, query, &error))
    return GST_BASE_TRANSFORM_CLASS (parent_class)->decide_allocation (trans, query);
  cudaring_report_error (self, error);
  return FALSE;
}

static gboolean
gst_cuda_ring_filter_propose_allocation (
    GstBaseTransform *trans, GstQuery *decided, GstQuery *query)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);

  self->has_offered = decided != NULL;
  if (!decided)
    return GST_BASE_TRANSFORM_CLASS (parent_class)->propose_allocation (trans, decided, query);
  if (cudaring_gpu_can_offer_pool (&self->gpu, trans->sinkpad, query))
    cudaring_converter_offer_pool (self->converter, query);
  gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  gst_query_add_allocation_meta (query, GST_VIDEO_CROP_META_API_TYPE, NULL);
  return TRUE;
}

static GstFlowReturn
gst_cuda_ring_filter_submit_input_buffer (
    GstBaseTransform *trans, gboolean is_discont, GstBuffer *buffer)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta (buffer);

  if (crop && crop->width > 0 && crop->height > 0) {
    self->size[0] = (gint) MIN (crop->width, G_MAXINT);
    self->size[1] = (gint) MIN (crop->height, G_MAXINT);
  }
  if (!adopt_settings (self)) {
    gst_buffer_unref (buffer);
    return GST_FLOW_ERROR;
  }

  const GstCudaMemory *memory = cudaring_buffer_get_cuda_memory (buffer);
  self->stays_busy |= memory && cudaring_gpu_excludes (&self->gpu, memory->context);

  /* The base class negotiates anew, and sets up or drops the pool, before it takes this frame. */
  gboolean is_idle = may_pass (self, buffer);
  self->stays_busy |= !is_idle && crop;
  if (is_idle != gst_base_transform_is_passthrough (trans) &&
      gst_pad_has_current_caps (trans->srcpad)) {
    gst_base_transform_set_passthrough (trans, is_idle);
    gst_base_transform_reconfigure_src (trans);
    gst_base_transform_reconfigure_sink (trans);
  }
  return GST_BASE_TRANSFORM_CLASS (parent_class)->submit_input_buffer (trans, is_discont, buffer);
}

static GstFlowReturn
gst_cuda_ring_filter_prepare_output_buffer (GstBaseTransform *trans, GstBuffer *in, GstBuffer **out)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);

  if (gst_base_transform_is_passthrough (trans)) {
    cudaring_input_pass (&self->input);
  } else if (!cudaring_input_works_in_place (&self->input, in)) {
    return GST_BASE_TRANSFORM_CLASS (parent_class)->prepare_output_buffer (trans, in, out);
  }
  *out = in;
  return GST_FLOW_OK;
}

/* The converter sees to the metas. */
static gboolean
gst_cuda_ring_filter_copy_metadata (GstBaseTransform *trans, GstBuffer *in, GstBuffer *out)
{
  gst_buffer_copy_into (out, in, GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  GST_BUFFER_FLAG_UNSET (out, GST_BUFFER_FLAG_GAP);
  return TRUE;
}

static GstFlowReturn
gst_cuda_ring_filter_transform (GstBaseTransform *trans, GstBuffer *in, GstBuffer *out)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);
  GstClockTime time = trans->segment.format == GST_FORMAT_TIME
      ? gst_segment_to_stream_time (&trans->segment, GST_FORMAT_TIME, GST_BUFFER_PTS (in))
      : GST_BUFFER_PTS (in);
  g_autoptr (GError) error = NULL;

  if (GST_CLOCK_TIME_IS_VALID (time))
    self->seconds = (gdouble) time / GST_SECOND;
  if (!cudaring_input_convert (&self->input, in, out, self->seconds, &error))
    return cudaring_report_error (self, error);
  return GST_FLOW_OK;
}

/* Settings count in the negotiation that follows. */
static gboolean
note_caps (GstCudaRingFilter *self, GstEvent *event)
{
  g_autoptr (GstCaps) old = gst_pad_get_current_caps (GST_BASE_TRANSFORM_SINK_PAD (self));
  GstCaps *caps;

  gst_event_parse_caps (event, &caps);
  gst_structure_get (gst_caps_get_structure (caps, 0), "width", G_TYPE_INT, &self->size[0],
      "height", G_TYPE_INT, &self->size[1], NULL);
  if (!old || !gst_caps_is_equal (old, caps))
    self->stays_busy = self->has_offered = FALSE;
  return adopt_settings (self);
}

/* Returns the event to pass on, which says that the picture is upright if we will make it so. */
static GstEvent *
follow_tags (GstCudaRingFilter *self, GstEvent *event)
{
  GstTagList *tags;

  gst_event_parse_tag (event, &tags);
  if (!gst_video_orientation_from_tag (tags, &self->tagged) || !self->follows_tags)
    return event;
  set_look (self, self->look);
  tags = gst_tag_list_copy (tags);
  gst_tag_list_add (tags, GST_TAG_MERGE_REPLACE, GST_TAG_IMAGE_ORIENTATION, "rotate-0", NULL);
  gst_event_unref (event);
  return gst_event_new_tag (tags);
}

static gboolean
gst_cuda_ring_filter_sink_event (GstBaseTransform *trans, GstEvent *event)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);

  switch (GST_EVENT_TYPE (event)) {
    case GST_EVENT_CAPS:
      if (!note_caps (self, event)) {
        gst_event_unref (event);
        return FALSE;
      }
      break;
    case GST_EVENT_TAG:
      event = follow_tags (self, event);
      break;
    case GST_EVENT_STREAM_START:
      self->tagged = GST_VIDEO_ORIENTATION_IDENTITY;
      set_look (self, self->look);
      cudaring_input_flush (&self->input);
      break;
    case GST_EVENT_FLUSH_STOP:
      cudaring_input_flush (&self->input);
      break;
    default:
      break;
  }
  return GST_BASE_TRANSFORM_CLASS (parent_class)->sink_event (trans, event);
}

static gboolean
gst_cuda_ring_filter_query (GstBaseTransform *trans, GstPadDirection direction, GstQuery *query)
{
  return cudaring_gpu_answer (&GST_CUDA_RING_FILTER (trans)->gpu, query) ||
      GST_BASE_TRANSFORM_CLASS (parent_class)->query (trans, direction, query);
}

static gboolean
gst_cuda_ring_filter_stop (GstBaseTransform *trans)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);

  cudaring_converter_reset (self->converter);
  cudaring_input_reset (&self->input);
  cudaring_gpu_reset (&self->gpu);
  return TRUE;
}

static gboolean
gst_cuda_ring_filter_start (GstBaseTransform *trans)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (trans);
  g_autoptr (GError) error = NULL;

  self->stays_busy = FALSE;
  self->tagged = GST_VIDEO_ORIENTATION_IDENTITY;
  self->seconds = 0;
  gst_base_transform_set_passthrough (trans, FALSE);
  if (!adopt_settings (self))
    return FALSE;
  if (cudaring_gpu_start_for_work (&self->gpu, &error))
    return TRUE;
  cudaring_report_error (self, error);
  gst_cuda_ring_filter_stop (trans);
  return FALSE;
}

static void
gst_cuda_ring_filter_set_context (GstElement *element, GstContext *context)
{
  cudaring_gpu_set_context (&GST_CUDA_RING_FILTER (element)->gpu, context);
  GST_ELEMENT_CLASS (parent_class)->set_context (element, context);
}

static void
gst_cuda_ring_filter_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (object);

  if (id == PROP_DEVICE_ID)
    self->gpu.device_id = g_value_get_int (value);
  else
    cudaring_settings_set (self->settings, id, value);
}

static void
gst_cuda_ring_filter_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (object);

  if (id == PROP_DEVICE_ID)
    g_value_set_int (value, self->gpu.device_id);
  else if (id == PROP_STATS)
    g_value_take_boxed (value, cudaring_converter_get_stats (self->converter));
  else
    cudaring_settings_get (self->settings, id, value);
}

/* GObject calls this once, after all that one g_object_set() has set. */
static void
gst_cuda_ring_filter_dispatch_properties_changed (
    GObject *object, guint n_specs, GParamSpec **specs)
{
  cudaring_settings_commit (GST_CUDA_RING_FILTER (object)->settings);
  G_OBJECT_CLASS (parent_class)->dispatch_properties_changed (object, n_specs, specs);
}

static void
gst_cuda_ring_filter_finalize (GObject *object)
{
  GstCudaRingFilter *self = GST_CUDA_RING_FILTER (object);

  cudaring_input_clear (&self->input);
  cudaring_converter_free (self->converter);
  cudaring_settings_free (self->settings);
  cudaring_gpu_clear (&self->gpu);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
gst_cuda_ring_filter_init (GstCudaRingFilter *self)
{
  cudaring_gpu_init (&self->gpu, self);
  self->settings = cudaring_settings_new (G_OBJECT_GET_CLASS (self));
  self->converter = cudaring_converter_new (GST_ELEMENT (self));
  cudaring_input_init (&self->input, self->converter);
}

static void
gst_cuda_ring_filter_class_init (GstCudaRingFilterClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);
  GstBaseTransformClass *trans_class = GST_BASE_TRANSFORM_CLASS (klass);

  object_class->set_property = gst_cuda_ring_filter_set_property;
  object_class->get_property = gst_cuda_ring_filter_get_property;
  object_class->dispatch_properties_changed = gst_cuda_ring_filter_dispatch_properties_changed;
  object_class->finalize = gst_cuda_ring_filter_finalize;
  cudaring_settings_install (object_class, CUDARING_PARAM_READY, CUDARING_PARAM_PLAYING);
  cudaring_settings_install_framing (object_class);
  g_object_class_install_property (
      object_class, PROP_DEVICE_ID, cudaring_param_device_id (CUDARING_PARAM_READY));
  g_object_class_install_property (object_class, PROP_STATS, cudaring_param_stats ());

  gst_element_class_set_static_metadata (element_class, "CUDA ring filter",
      "Filter/Converter/Video/Scaler/Colorspace/Effect/Hardware",
      "Converts, scales and runs code on frames in one kernel, and makes tensors", CUDARING_AUTHOR);
  gst_element_class_add_static_pad_template (element_class, &sink_template);
  gst_element_class_add_static_pad_template (element_class, &src_template);
  element_class->set_context = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_set_context);

  trans_class->start = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_start);
  trans_class->stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_stop);
  trans_class->transform_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_transform_caps);
  trans_class->fixate_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_fixate_caps);
  trans_class->set_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_set_caps);
  trans_class->decide_allocation = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_decide_allocation);
  trans_class->propose_allocation = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_propose_allocation);
  trans_class->submit_input_buffer = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_submit_input_buffer);
  trans_class->prepare_output_buffer =
      GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_prepare_output_buffer);
  trans_class->copy_metadata = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_copy_metadata);
  trans_class->transform = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_transform);
  trans_class->sink_event = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_sink_event);
  trans_class->query = GST_DEBUG_FUNCPTR (gst_cuda_ring_filter_query);
}
