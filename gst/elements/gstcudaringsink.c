/* SPDX-License-Identifier: MIT */
/**
 * SECTION:element-cudaringsink
 * @title: cudaringsink
 *
 * Publishes frames on a named channel, for any number of cudaringsrc elements in any process. It
 * offers its ring upstream as a buffer pool, so that decoders write straight into it.
 *
 * A live stream is sent whether or not anyone reads it. Any other waits for
 * #GstCudaRingSink:min-readers, and for lossless readers that are #GstCudaRingSink:slots frames
 * behind.
 *
 * ```
 * gst-launch-1.0 filesrc location=in.mp4 ! parsebin ! nvh264dec ! cudaringsink channel=cam0
 * ```
 */
#include "cudaring/channelwriter.h"
#include "elements/elements.h"
#include "elements/gstcudaringbasesink.h"

enum {
  PROP_0,
  PROP_CHANNEL,
  PROP_DIRECTORY,
  PROP_MEMORY,
  PROP_SLOTS,
  PROP_MIN_READERS,
  PROP_PERMISSIONS
};

G_DECLARE_FINAL_TYPE (GstCudaRingSink, gst_cuda_ring_sink, GST, CUDA_RING_SINK, GstCudaRingBaseSink)

struct _GstCudaRingSink {
  GstCudaRingBaseSink parent;

  /* Under the object lock */
  gchar *channel, *directory;
  CudaRingWriterOptions options;
};

#define parent_class gst_cuda_ring_sink_parent_class
G_DEFINE_TYPE (GstCudaRingSink, gst_cuda_ring_sink, GST_TYPE_CUDA_RING_BASE_SINK);
GST_ELEMENT_REGISTER_DEFINE (
    cudaringsink, "cudaringsink", GST_RANK_NONE, gst_cuda_ring_sink_get_type ());

static gboolean
gst_cuda_ring_sink_open (GstCudaRingBaseSink *sink, GError **error)
{
  GstCudaRingSink *self = GST_CUDA_RING_SINK (sink);

  GST_OBJECT_LOCK (self);
  g_autofree gchar *channel = g_strdup (self->channel), *directory = g_strdup (self->directory);
  CudaRingWriterOptions options = self->options;
  GST_OBJECT_UNLOCK (self);

  return cudaring_gpu_start (&sink->gpu, error) &&
      cudaring_channel_writer_open (sink->writer, channel, directory, &options, error);
}

static CudaRingDevice *
gst_cuda_ring_sink_choose_device (GstCudaRingBaseSink *self, gboolean cuda_caps, GError **error)
{
  return cudaring_gpu_choose_for_ring (&self->gpu, self->memory, cuda_caps, error);
}

/* A ring on the host is best filled from system memory, so that comes first. */
static GstCaps *
gst_cuda_ring_sink_get_caps (GstBaseSink *sink, GstCaps *filter)
{
  if (GST_CUDA_RING_BASE_SINK (sink)->memory != CUDARING_MEMORY_HOST)
    return NULL;

  g_autoptr (GstCaps) caps = gst_caps_merge (
      gst_caps_from_string (CUDARING_SYSTEM_CAPS "; " CUDARING_TENSOR CUDARING_TENSOR_FIELDS),
      gst_pad_get_pad_template_caps (GST_BASE_SINK_PAD (sink)));
  return filter ? gst_caps_intersect_full (caps, filter, GST_CAPS_INTERSECT_FIRST)
                : g_steal_pointer (&caps);
}

static void
gst_cuda_ring_sink_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingSink *self = GST_CUDA_RING_SINK (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  switch (id) {
    case PROP_CHANNEL:
      g_free (self->channel);
      self->channel = g_value_dup_string (value);
      g_atomic_int_set (&self->parent.must_reopen, TRUE);
      cudaring_channel_writer_wake (self->parent.writer);
      break;
    case PROP_DIRECTORY:
      g_free (self->directory);
      self->directory = g_value_dup_string (value);
      break;
    case PROP_MEMORY:
      self->parent.memory = g_value_get_enum (value);
      break;
    case PROP_SLOTS:
      self->options.slots = g_value_get_uint (value);
      break;
    case PROP_MIN_READERS:
      self->options.min_readers = g_value_get_uint (value);
      break;
    case PROP_PERMISSIONS:
      self->options.permissions = g_value_get_uint (value);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_sink_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingSink *self = GST_CUDA_RING_SINK (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  switch (id) {
    case PROP_CHANNEL:
      g_value_set_string (value, self->channel);
      break;
    case PROP_DIRECTORY:
      g_value_set_string (value, self->directory);
      break;
    case PROP_MEMORY:
      g_value_set_enum (value, (gint) self->parent.memory);
      break;
    case PROP_SLOTS:
      g_value_set_uint (value, self->options.slots);
      break;
    case PROP_MIN_READERS:
      g_value_set_uint (value, self->options.min_readers);
      break;
    case PROP_PERMISSIONS:
      g_value_set_uint (value, self->options.permissions);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_sink_finalize (GObject *object)
{
  GstCudaRingSink *self = GST_CUDA_RING_SINK (object);

  g_free (self->channel);
  g_free (self->directory);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
gst_cuda_ring_sink_init (GstCudaRingSink *self)
{
  self->parent.writer = cudaring_channel_writer_new (GST_ELEMENT (self));
  self->channel = g_strdup (CUDARING_DEFAULT_CHANNEL);
  self->options = (CudaRingWriterOptions){ CUDARING_DEFAULT_SLOTS, CUDARING_DEFAULT_MIN_READERS,
    CUDARING_DEFAULT_PERMISSIONS };
}

static void
gst_cuda_ring_sink_class_init (GstCudaRingSinkClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstCudaRingBaseSinkClass *base_class = (GstCudaRingBaseSinkClass *) klass;

  object_class->set_property = gst_cuda_ring_sink_set_property;
  object_class->get_property = gst_cuda_ring_sink_get_property;
  object_class->finalize = gst_cuda_ring_sink_finalize;
  g_object_class_install_property (
      object_class, PROP_CHANNEL, cudaring_param_channel (CUDARING_PARAM_PLAYING));
  g_object_class_install_property (
      object_class, PROP_DIRECTORY, cudaring_param_directory (CUDARING_PARAM_READY));
  g_object_class_install_property (
      object_class, PROP_MEMORY, cudaring_param_ring_memory (CUDARING_PARAM_READY));
  g_object_class_install_property (
      object_class, PROP_SLOTS, cudaring_param_slots (CUDARING_PARAM_READY));
  g_object_class_install_property (
      object_class, PROP_MIN_READERS, cudaring_param_min_readers (CUDARING_PARAM_READY));
  g_object_class_install_property (
      object_class, PROP_PERMISSIONS, cudaring_param_permissions (CUDARING_PARAM_READY));

  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "CUDA ring sink",
      "Sink/Video/Hardware", "Publishes frames on a named channel, without a copy",
      CUDARING_AUTHOR);
  GST_BASE_SINK_CLASS (klass)->get_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_sink_get_caps);
  base_class->open = gst_cuda_ring_sink_open;
  base_class->choose_device = gst_cuda_ring_sink_choose_device;
}
