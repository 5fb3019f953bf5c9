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
 * given copies. Readers with the same #GstCudaRingSrc:group share the frames.
 *
 * ```
 * gst-launch-1.0 cudaringsrc channel=cam0 ! videoconvert ! autovideosink
 * ```
 */
#include "elements/elements.h"
#include "elements/gstcudaringbasesrc.h"

enum {
  PROP_0,
  PROP_CHANNEL,
  PROP_DIRECTORY,
  PROP_DELIVERY,
  PROP_GROUP,
  PROP_TAG,
  PROP_MAX_HELD
};

G_DECLARE_FINAL_TYPE (GstCudaRingSrc, gst_cuda_ring_src, GST, CUDA_RING_SRC, GstCudaRingBaseSrc)

struct _GstCudaRingSrc {
  GstCudaRingBaseSrc parent;
};

G_DEFINE_TYPE (GstCudaRingSrc, gst_cuda_ring_src, GST_TYPE_CUDA_RING_BASE_SRC);
GST_ELEMENT_REGISTER_DEFINE (
    cudaringsrc, "cudaringsrc", GST_RANK_NONE, gst_cuda_ring_src_get_type ());

static void
gst_cuda_ring_src_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  switch (id) {
    case PROP_CHANNEL:
      g_free (self->options.channel);
      self->options.channel = g_value_dup_string (value);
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
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
  cudaring_reader_set_options (self->reader, &self->options);
}

static void
gst_cuda_ring_src_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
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
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_src_init (GstCudaRingSrc *self)
{
  self->parent.options.channel = g_strdup (CUDARING_DEFAULT_CHANNEL);
  gst_cuda_ring_base_src_set_transport (&self->parent, &cudaring_channel_transport);
}

static void
gst_cuda_ring_src_class_init (GstCudaRingSrcClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->set_property = gst_cuda_ring_src_set_property;
  object_class->get_property = gst_cuda_ring_src_get_property;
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

  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "CUDA ring source",
      "Source/Video/Hardware", "Reads frames from a named channel, without a copy",
      CUDARING_AUTHOR);
}
