/* SPDX-License-Identifier: MIT */
/**
 * SECTION:element-cudaringsrc
 * @title: cudaringsrc
 *
 * Reads the frames that a cudaringsink publishes, from any pipeline or process, where they lie.
 * It waits for the writer if there is none, and for its successor if a live one dies.
 *
 * By default it gets every frame of a file, and drops its own oldest frames rather than stall a
 * camera. Buffers are read-only. Once downstream holds #GstCudaRingSrc:max-held of them, it is
 * given copies. Readers with the same #GstCudaRingSrc:group share the frames. With
 * #GstCudaRingSrc:annotations, each frame waits for a model's boxes, and gets them as metas.
 *
 * ```
 * gst-launch-1.0 cudaringsrc channel=cam0 ! videoconvert ! autovideosink
 * ```
 */
#include "cudaring/joiner.h"
#include "cudaring/report.h"
#include "elements/elements.h"
#include "elements/gstcudaringbasesrc.h"

enum {
  PROP_0,
  PROP_CHANNEL,
  PROP_DIRECTORY,
  PROP_DELIVERY,
  PROP_GROUP,
  PROP_TAG,
  PROP_MAX_HELD,
  PROP_ANNOTATIONS,
  PROP_ANNOTATIONS_TIMEOUT
};

G_DECLARE_FINAL_TYPE (GstCudaRingSrc, gst_cuda_ring_src, GST, CUDA_RING_SRC, GstCudaRingBaseSrc)

struct _GstCudaRingSrc {
  GstCudaRingBaseSrc parent;

  gchar *annotations; /* under the object lock */
  _Atomic guint64 timeout;
  CudaRingJoiner *joiner;
  _Atomic gboolean joins;
};

#define parent_class gst_cuda_ring_src_parent_class
G_DEFINE_TYPE (GstCudaRingSrc, gst_cuda_ring_src, GST_TYPE_CUDA_RING_BASE_SRC);
GST_ELEMENT_REGISTER_DEFINE (
    cudaringsrc, "cudaringsrc", GST_RANK_NONE, gst_cuda_ring_src_get_type ());

static GstClockTime
get_timeout (GstCudaRingSrc *self, gboolean is_live)
{
  GstClockTime timeout = self->timeout;

  return timeout > 0 ? timeout
      : is_live      ? CUDARING_SHORT_ANNOTATIONS_TIMEOUT
                     : CUDARING_LONG_ANNOTATIONS_TIMEOUT;
}

static gboolean
gst_cuda_ring_src_finish (
    GstCudaRingBaseSrc *src, const CudaRingFrame *frame, GstBuffer *buffer, GError **error)
{
  GstCudaRingSrc *self = GST_CUDA_RING_SRC (src);

  if (!self->joins)
    return TRUE;

  GST_OBJECT_LOCK (self);
  gboolean may_skip = src->options.delivery == CUDARING_DELIVERY_LATEST;
  GST_OBJECT_UNLOCK (self);
  return cudaring_joiner_annotate (
      self->joiner, frame, buffer, get_timeout (self, frame->live), may_skip, error);
}

static void
gst_cuda_ring_src_add_stats (GstCudaRingBaseSrc *src, GstStructure *stats)
{
  cudaring_joiner_add_stats (GST_CUDA_RING_SRC (src)->joiner, stats);
}

static gboolean
gst_cuda_ring_src_query (GstBaseSrc *src, GstQuery *query)
{
  GstCudaRingSrc *self = GST_CUDA_RING_SRC (src);
  GstClockTime min, max;
  gboolean is_live;

  if (!GST_BASE_SRC_CLASS (parent_class)->query (src, query))
    return FALSE;
  if (GST_QUERY_TYPE (query) == GST_QUERY_LATENCY && self->joins) {
    gst_query_parse_latency (query, &is_live, &min, &max);
    gst_query_set_latency (query, is_live, min + (is_live ? get_timeout (self, TRUE) : 0), max);
  }
  return TRUE;
}

static gboolean
gst_cuda_ring_src_start (GstBaseSrc *src)
{
  GstCudaRingSrc *self = GST_CUDA_RING_SRC (src);
  g_autofree gchar *annotations = NULL, *directory = NULL;
  g_autoptr (GError) error = NULL;

  g_object_get (self, "annotations", &annotations, "directory", &directory, NULL);
  self->joins = annotations && *annotations;
  if (self->joins && !cudaring_joiner_start (self->joiner, annotations, directory, &error)) {
    g_prefix_error (&error, "In `annotations`: ");
    cudaring_report_error (self, error);
    return FALSE;
  }
  if (GST_BASE_SRC_CLASS (parent_class)->start (src))
    return TRUE;
  cudaring_joiner_stop (self->joiner);
  return FALSE;
}

static gboolean
gst_cuda_ring_src_stop (GstBaseSrc *src)
{
  cudaring_joiner_stop (GST_CUDA_RING_SRC (src)->joiner);
  return GST_BASE_SRC_CLASS (parent_class)->stop (src);
}

static gboolean
gst_cuda_ring_src_unlock (GstBaseSrc *src)
{
  cudaring_joiner_set_interrupted (GST_CUDA_RING_SRC (src)->joiner, TRUE);
  return GST_BASE_SRC_CLASS (parent_class)->unlock (src);
}

static gboolean
gst_cuda_ring_src_unlock_stop (GstBaseSrc *src)
{
  cudaring_joiner_set_interrupted (GST_CUDA_RING_SRC (src)->joiner, FALSE);
  return GST_BASE_SRC_CLASS (parent_class)->unlock_stop (src);
}

static void
gst_cuda_ring_src_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingSrc *src = GST_CUDA_RING_SRC (object);
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  switch (id) {
    case PROP_CHANNEL:
      g_free (self->options.channel);
      self->options.channel = g_value_dup_string (value);
      cudaring_joiner_set_channel (src->joiner, self->options.channel);
      break;
    case PROP_DIRECTORY:
      g_free (self->options.directory);
      self->options.directory = g_value_dup_string (value);
      break;
    case PROP_DELIVERY:
      self->options.delivery = g_value_get_enum (value);
      break;
    case PROP_GROUP:
      g_free (self->options.group);
      self->options.group = g_value_dup_string (value);
      break;
    case PROP_TAG:
      self->options.tag = g_value_get_int64 (value);
      break;
    case PROP_MAX_HELD:
      self->options.max_held = g_value_get_uint (value);
      break;
    case PROP_ANNOTATIONS:
      g_free (src->annotations);
      src->annotations = g_value_dup_string (value);
      break;
    case PROP_ANNOTATIONS_TIMEOUT:
      src->timeout = g_value_get_uint64 (value);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
  cudaring_reader_set_options (self->reader, &self->options);
}

static void
gst_cuda_ring_src_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingSrc *src = GST_CUDA_RING_SRC (object);
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  switch (id) {
    case PROP_CHANNEL:
      g_value_set_string (value, self->options.channel);
      break;
    case PROP_DIRECTORY:
      g_value_set_string (value, self->options.directory);
      break;
    case PROP_DELIVERY:
      g_value_set_enum (value, (gint) self->options.delivery);
      break;
    case PROP_GROUP:
      g_value_set_string (value, self->options.group);
      break;
    case PROP_TAG:
      g_value_set_int64 (value, self->options.tag);
      break;
    case PROP_MAX_HELD:
      g_value_set_uint (value, self->options.max_held);
      break;
    case PROP_ANNOTATIONS:
      g_value_set_string (value, src->annotations);
      break;
    case PROP_ANNOTATIONS_TIMEOUT:
      g_value_set_uint64 (value, src->timeout);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_src_finalize (GObject *object)
{
  GstCudaRingSrc *self = GST_CUDA_RING_SRC (object);

  cudaring_joiner_free (self->joiner);
  g_free (self->annotations);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
gst_cuda_ring_src_init (GstCudaRingSrc *self)
{
  self->joiner = cudaring_joiner_new (GST_ELEMENT (self));
  cudaring_joiner_set_channel (self->joiner, CUDARING_DEFAULT_CHANNEL);
  self->parent.options.channel = g_strdup (CUDARING_DEFAULT_CHANNEL);
  gst_cuda_ring_base_src_set_transport (&self->parent, &cudaring_channel_transport);
}

static void
gst_cuda_ring_src_class_init (GstCudaRingSrcClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstBaseSrcClass *src_class = GST_BASE_SRC_CLASS (klass);
  GstCudaRingBaseSrcClass *base_class = (GstCudaRingBaseSrcClass *) klass;

  object_class->set_property = gst_cuda_ring_src_set_property;
  object_class->get_property = gst_cuda_ring_src_get_property;
  object_class->finalize = gst_cuda_ring_src_finalize;
  g_object_class_install_property (
      object_class, PROP_CHANNEL, cudaring_param_channel (CUDARING_PARAM_PLAYING));
  g_object_class_install_property (
      object_class, PROP_DIRECTORY, cudaring_param_directory (CUDARING_PARAM_READY));
  g_object_class_install_property (
      object_class, PROP_DELIVERY, cudaring_param_delivery (CUDARING_PARAM_PLAYING));
  g_object_class_install_property (
      object_class, PROP_GROUP, cudaring_param_group (CUDARING_PARAM_READY));
  g_object_class_install_property (
      object_class, PROP_TAG, cudaring_param_only_tag (CUDARING_PARAM_READY));
  g_object_class_install_property (object_class, PROP_MAX_HELD,
      g_param_spec_uint ("max-held", "Maximum held",
          "The slots that downstream may hold before it is given copies", 0, CUDARING_MAX_HELD,
          CUDARING_DEFAULT_MAX_HELD, CUDARING_PARAM_READY));
  g_object_class_install_property (object_class, PROP_ANNOTATIONS,
      g_param_spec_string ("annotations", "Annotations",
          "A channel, or a pattern, on which a model sends regions of these frames (NULL = none)",
          NULL, CUDARING_PARAM_READY));
  g_object_class_install_property (object_class, PROP_ANNOTATIONS_TIMEOUT,
      g_param_spec_uint64 ("annotations-timeout", "Annotations timeout",
          "How many nanoseconds a frame waits for its regions (0 = 0.2 s if its writer is live, "
          "and otherwise 10 s)",
          0, 3600 * GST_SECOND, 0, CUDARING_PARAM_READY));

  src_class->start = GST_DEBUG_FUNCPTR (gst_cuda_ring_src_start);
  src_class->stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_src_stop);
  src_class->query = GST_DEBUG_FUNCPTR (gst_cuda_ring_src_query);
  src_class->unlock = GST_DEBUG_FUNCPTR (gst_cuda_ring_src_unlock);
  src_class->unlock_stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_src_unlock_stop);
  base_class->finish = gst_cuda_ring_src_finish;
  base_class->add_stats = gst_cuda_ring_src_add_stats;

  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "CUDA ring source",
      "Source/Video/Hardware", "Reads frames from a named channel, without a copy",
      CUDARING_AUTHOR);
}
