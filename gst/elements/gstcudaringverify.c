/* SPDX-License-Identifier: MIT */
/**
 * SECTION:element-cudaringverify
 * @title: cudaringverify
 *
 * Checks every byte of the stamped frames of cudaringtestsrc, on the device where they lie, and
 * passes them on. A wrong frame is an error. Missing and repeated frames are counted in
 * #GstCudaRingVerify:stats.
 *
 * ```
 * gst-launch-1.0 cudaringsrc channel=test ! cudaringverify ! fakesink
 * ```
 */
#include "cudaring/gpu.h"
#include "cudaring/report.h"
#include "cudaring/stats.h"
#include "device/fences.h"
#include "elements/elements.h"
#include "elements/stamper.h"
#include "ring/error.h"
#include "ring/wait.h"

#include <gst/base/gstbasetransform.h>

#include "cudaring/debug.h"

/* The most checks that are queued on the GPU */
#define N_CHECKS 64
#define FLUSH_POLL (10 * G_TIME_SPAN_MILLISECOND)

enum {
  PROP_0,
  PROP_DEVICE_ID,
  PROP_STATS
};

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE ("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE ("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_CAPS));

G_DECLARE_FINAL_TYPE (
    GstCudaRingVerify, gst_cuda_ring_verify, GST, CUDA_RING_VERIFY, GstBaseTransform)

typedef struct {
  GstCudaRingVerify *self;
  const StampResult *result;
  guint64 start;
} Check;

struct _GstCudaRingVerify {
  GstBaseTransform parent;

  CudaRingGpu gpu;
  CudaRingStats *stats;

  /* The streaming thread's */
  GstVideoInfo info;
  CudaRingStamper stamper;
  CudaRingFences *fences;
  CudaRingBlock *results; /* N_CHECKS of them, which the device writes and the host reads */
  Check checks[N_CHECKS];
  guint n_started;

  /* Under the object lock */
  guint64 wrong, missing, repeated;
  gboolean failed, has_last;
  guint32 last;
};

#define parent_class gst_cuda_ring_verify_parent_class
G_DEFINE_TYPE (GstCudaRingVerify, gst_cuda_ring_verify, GST_TYPE_BASE_TRANSFORM);
GST_ELEMENT_REGISTER_DEFINE_WITH_CODE (cudaringverify, "cudaringverify", GST_RANK_NONE,
    gst_cuda_ring_verify_get_type (), cudaring_stamp_meta_register ());

/* TRUE for the first failure */
static gboolean
tally (GstCudaRingVerify *self, const StampResult *result, gboolean gpu_failed)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));
  gint32 step = (gint32) (result->number - self->last);
  gboolean had_failed = self->failed;

  if (gpu_failed || result->wrong_row) {
    self->wrong += !gpu_failed;
    self->failed = TRUE;
    return !had_failed;
  }
  if (self->has_last && step > 0)
    self->missing += step - 1;
  else if (self->has_last)
    self->repeated++;
  self->last = result->number;
  self->has_last = TRUE;
  return FALSE;
}

static void
on_checked (gpointer data, const GError *error)
{
  const Check *check = data;
  GstCudaRingVerify *self = check->self;

  cudaring_stats_count (self->stats, CUDARING_COUNT_DELIVERED, 1);
  cudaring_stats_time (self->stats, CUDARING_TIME_RETURN, cudaring_now () - check->start);
  if (!tally (self, check->result, error != NULL))
    return;
  if (error)
    cudaring_report_error (self, error);
  else
    GST_ELEMENT_ERROR (self, STREAM, FAILED,
        ("Frame %u is wrong in row %u. It was changed after cudaringtestsrc stamped it, or is not "
         "a stamped frame.",
            check->result->number, check->result->wrong_row - 1),
        (NULL));
}

static GstFlowReturn
wait_for_checks (GstCudaRingVerify *self, guint n_left)
{
  while (!cudaring_fences_wait (self->fences, n_left, FLUSH_POLL)) {
    if (GST_PAD_IS_FLUSHING (GST_BASE_TRANSFORM_SINK_PAD (self)) ||
        GST_PAD_IS_FLUSHING (GST_BASE_TRANSFORM_SRC_PAD (self)))
      return GST_FLOW_FLUSHING;
  }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));
  return self->failed ? GST_FLOW_ERROR : GST_FLOW_OK;
}

/* For when what the queued checks use is about to go */
static void
finish_checks (GstCudaRingVerify *self)
{
  while (!cudaring_fences_wait (self->fences, 0, G_TIME_SPAN_SECOND))
    GST_DEBUG_OBJECT (self, "waiting for the GPU");
}

static gboolean
prepare (GstCudaRingVerify *self, const CudaRingSurface *surface, GError **error)
{
  if (!cudaring_stamper_prepare (&self->stamper, CUDARING_STAMP_CHECK, surface, error))
    return FALSE;

  CudaRingDevice *device = self->stamper.device;
  if (self->results && self->results->device == device)
    return TRUE;
  finish_checks (self);
  g_clear_pointer (&self->results, cudaring_block_unref);
  self->results =
      cudaring_block_new (device, CUDARING_MEMORY_MAPPED, N_CHECKS * sizeof (StampResult), error);
  cudaring_stats_set_device (self->stats, GST_OBJECT (self), device,
      surface->cuda ? CUDARING_MEMORY_DEVICE : CUDARING_MEMORY_HOST);
  return self->results != NULL;
}

static gboolean
start_check (GstCudaRingVerify *self, GstBuffer *buffer, GError **error)
{
  GstCustomMeta *meta = gst_buffer_get_custom_meta (buffer, CUDARING_STAMP_META);
  g_auto (CudaRingSurface) surface = {};
  StampArgs args = {};

  if (!cudaring_surface_map (&surface, buffer, &self->info, GST_MAP_READ, error) ||
      !prepare (self, &surface, error))
    return FALSE;
  args.read_number = !meta ||
      !gst_structure_get_uint (gst_custom_meta_get_structure (meta), "number", &args.number);
  if (args.read_number && cudaring_layout_get_plane (&surface.layout, 0).width < sizeof (guint32))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "This frame has lost its stamp meta, and its rows are too short to hold its number. Use "
        "wider frames.");

  guint index = self->n_started++ % N_CHECKS;
  StampResult *result = (StampResult *) self->results->host + index;
  *result = (StampResult){};
  self->checks[index] = (Check){ self, result, cudaring_now () };
  args.result = surface.cuda ? (StampResult *) self->results->gpu + index : result;
  /* On the memory's own stream, or else the legacy one, so that it is not refilled too early */
  if (!cudaring_stamper_run (&self->stamper, &surface, &args, error))
    return FALSE;
  cudaring_fences_add (
      self->fences, self->stamper.device, surface.stream, on_checked, &self->checks[index]);
  return TRUE;
}

static GstFlowReturn
gst_cuda_ring_verify_transform_ip (GstBaseTransform *transform, GstBuffer *buffer)
{
  GstCudaRingVerify *self = GST_CUDA_RING_VERIFY (transform);
  g_autoptr (GError) error = NULL;
  guint64 start = cudaring_now ();
  GstFlowReturn flow = wait_for_checks (self, N_CHECKS - 1);

  if (flow != GST_FLOW_OK)
    return flow;
  cudaring_stats_time (self->stats, CUDARING_TIME_WAIT, cudaring_now () - start);
  if (!start_check (self, buffer, &error))
    return cudaring_report_error (self, error);
  cudaring_stats_time (self->stats, CUDARING_TIME_PUBLISH, cudaring_now () - start);
  return wait_for_checks (self, N_CHECKS);
}

static void
forget_last (GstCudaRingVerify *self)
{
  finish_checks (self);
  GST_OBJECT_LOCK (self);
  self->has_last = FALSE;
  GST_OBJECT_UNLOCK (self);
}

static gboolean
gst_cuda_ring_verify_sink_event (GstBaseTransform *transform, GstEvent *event)
{
  GstCudaRingVerify *self = GST_CUDA_RING_VERIFY (transform);

  /* So that the counts are whole, and an error comes before the end */
  if (GST_EVENT_TYPE (event) == GST_EVENT_EOS)
    wait_for_checks (self, 0);
  else if (GST_EVENT_TYPE (event) == GST_EVENT_FLUSH_STOP)
    forget_last (self);
  return GST_BASE_TRANSFORM_CLASS (parent_class)->sink_event (transform, event);
}

static gboolean
gst_cuda_ring_verify_set_caps (GstBaseTransform *transform, GstCaps *in, GstCaps *out)
{
  return gst_video_info_from_caps (&GST_CUDA_RING_VERIFY (transform)->info, in);
}

static gboolean
gst_cuda_ring_verify_query (GstBaseTransform *transform, GstPadDirection direction, GstQuery *query)
{
  return cudaring_gpu_answer (&GST_CUDA_RING_VERIFY (transform)->gpu, query) ||
      GST_BASE_TRANSFORM_CLASS (parent_class)->query (transform, direction, query);
}

static gboolean
gst_cuda_ring_verify_start (GstBaseTransform *transform)
{
  GstCudaRingVerify *self = GST_CUDA_RING_VERIFY (transform);
  g_autoptr (GError) error = NULL;

  cudaring_stats_reset (self->stats);
  GST_OBJECT_LOCK (self);
  self->wrong = self->missing = self->repeated = 0;
  self->failed = FALSE;
  GST_OBJECT_UNLOCK (self);
  if (cudaring_gpu_start (&self->gpu, &error))
    return TRUE;
  cudaring_report_error (self, error);
  return FALSE;
}

static gboolean
gst_cuda_ring_verify_stop (GstBaseTransform *transform)
{
  GstCudaRingVerify *self = GST_CUDA_RING_VERIFY (transform);

  forget_last (self);
  g_clear_pointer (&self->results, cudaring_block_unref);
  cudaring_stamper_clear (&self->stamper);
  cudaring_gpu_reset (&self->gpu);
  return TRUE;
}

static void
gst_cuda_ring_verify_set_context (GstElement *element, GstContext *context)
{
  cudaring_gpu_set_context (&GST_CUDA_RING_VERIFY (element)->gpu, context);
  GST_ELEMENT_CLASS (parent_class)->set_context (element, context);
}

static GstStructure *
get_stats (GstCudaRingVerify *self)
{
  GstStructure *stats = cudaring_stats_to_structure (self->stats, 0);

  GST_OBJECT_LOCK (self);
  gst_structure_set (stats, "wrong", G_TYPE_UINT64, self->wrong, "missing", G_TYPE_UINT64,
      self->missing, "repeated", G_TYPE_UINT64, self->repeated, NULL);
  GST_OBJECT_UNLOCK (self);
  return stats;
}

static void
gst_cuda_ring_verify_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  if (id == PROP_DEVICE_ID)
    GST_CUDA_RING_VERIFY (object)->gpu.device_id = g_value_get_int (value);
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
}

static void
gst_cuda_ring_verify_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  if (id == PROP_DEVICE_ID)
    g_value_set_int (value, GST_CUDA_RING_VERIFY (object)->gpu.device_id);
  else if (id == PROP_STATS)
    g_value_take_boxed (value, get_stats (GST_CUDA_RING_VERIFY (object)));
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
}

static void
gst_cuda_ring_verify_finalize (GObject *object)
{
  GstCudaRingVerify *self = GST_CUDA_RING_VERIFY (object);

  cudaring_fences_unref (self->fences);
  cudaring_stats_free (self->stats);
  cudaring_gpu_clear (&self->gpu);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
gst_cuda_ring_verify_init (GstCudaRingVerify *self)
{
  cudaring_gpu_init (&self->gpu, self);
  self->stats = cudaring_stats_new ();
  self->fences = cudaring_fences_new (NULL);
  gst_base_transform_set_passthrough (GST_BASE_TRANSFORM (self), TRUE);
}

static void
gst_cuda_ring_verify_class_init (GstCudaRingVerifyClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);
  GstBaseTransformClass *transform_class = GST_BASE_TRANSFORM_CLASS (klass);

  object_class->set_property = gst_cuda_ring_verify_set_property;
  object_class->get_property = gst_cuda_ring_verify_get_property;
  object_class->finalize = gst_cuda_ring_verify_finalize;
  g_object_class_install_property (
      object_class, PROP_DEVICE_ID, cudaring_param_device_id (CUDARING_PARAM_READY));
  g_object_class_install_property (object_class, PROP_STATS, cudaring_param_stats ());

  gst_element_class_set_static_metadata (element_class, "CUDA ring verifier",
      "Filter/Analyzer/Video/Hardware", "Checks every byte of stamped frames", CUDARING_AUTHOR);
  gst_element_class_add_static_pad_template (element_class, &sink_template);
  gst_element_class_add_static_pad_template (element_class, &src_template);
  element_class->set_context = GST_DEBUG_FUNCPTR (gst_cuda_ring_verify_set_context);

  transform_class->start = GST_DEBUG_FUNCPTR (gst_cuda_ring_verify_start);
  transform_class->stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_verify_stop);
  transform_class->set_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_verify_set_caps);
  transform_class->query = GST_DEBUG_FUNCPTR (gst_cuda_ring_verify_query);
  transform_class->sink_event = GST_DEBUG_FUNCPTR (gst_cuda_ring_verify_sink_event);
  transform_class->transform_ip = GST_DEBUG_FUNCPTR (gst_cuda_ring_verify_transform_ip);
}
