/* SPDX-License-Identifier: MIT */
/**
 * SECTION:element-cudaringeglsrc
 * @title: cudaringeglsrc
 *
 * Consumes an EGLStream with CUDA. It makes the stream and sends its descriptor to the producer at
 * #GstCudaRingEglSrc:socket-path, which it waits for, or it uses a program's own
 * #GstCudaRingEglSrc:egl-stream.
 *
 * From a cudaringeglsink it gets all that a channel carries. From any other producer it gets RGB
 * with alpha, NV12 and I420, pitch-linear or as arrays, and stamps each frame with the time of its
 * arrival.
 *
 * ```
 * gst-launch-1.0 cudaringeglsrc socket-path=/run/cam0.egl ! videoconvert ! autovideosink
 * ```
 */
#include "cudaring/report.h"
#include "elements/eglsettings.h"
#include "elements/elements.h"
#include "elements/gstcudaringbasesrc.h"

#include "cudaring/debug.h"

enum {
  PROP_MAX_HELD = CUDARING_N_EGL_SETTINGS + 1
};

G_DECLARE_FINAL_TYPE (
    GstCudaRingEglSrc, gst_cuda_ring_egl_src, GST, CUDA_RING_EGL_SRC, GstCudaRingBaseSrc)

struct _GstCudaRingEglSrc {
  GstCudaRingBaseSrc parent;
};

#define parent_class gst_cuda_ring_egl_src_parent_class
G_DEFINE_TYPE (GstCudaRingEglSrc, gst_cuda_ring_egl_src, GST_TYPE_CUDA_RING_BASE_SRC);
GST_ELEMENT_REGISTER_DEFINE (
    cudaringeglsrc, "cudaringeglsrc", GST_RANK_NONE, gst_cuda_ring_egl_src_get_type ());

static gboolean
gst_cuda_ring_egl_src_start (GstBaseSrc *src)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (src);
  g_autoptr (GError) error = NULL;

  self->output.writes_back = self->options.egl.write_back;
  /* Any GPU will do until the producer has named its own. */
  if (cudaring_egl_options_check (&self->options.egl, -1, &error))
    return GST_BASE_SRC_CLASS (parent_class)->start (src);
  cudaring_report_error (self, error);
  return FALSE;
}

static void
gst_cuda_ring_egl_src_add_stats (GstCudaRingBaseSrc *self, GstStructure *stats)
{
  cudaring_stats_add_time (cudaring_reader_peek_stats (self->reader), CUDARING_TIME_ACQUIRE, stats);
  cudaring_stats_add_time (cudaring_reader_peek_stats (self->reader), CUDARING_TIME_RELEASE, stats);
}

static void
gst_cuda_ring_egl_src_set_property (
    GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  if (id == PROP_MAX_HELD)
    self->options.max_held = g_value_get_int (value);
  else
    cudaring_egl_settings_set (&self->options.egl, &self->options.channel, id, value);
  cudaring_reader_set_options (self->reader, &self->options);
}

static void
gst_cuda_ring_egl_src_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingBaseSrc *self = GST_CUDA_RING_BASE_SRC (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  if (id == PROP_MAX_HELD)
    g_value_set_int (value, (gint) self->options.max_held);
  else
    cudaring_egl_settings_get (&self->options.egl, self->options.channel, id, value);
}

static void
gst_cuda_ring_egl_src_init (GstCudaRingEglSrc *self)
{
  self->parent.options.max_held = CUDARING_AUTO_MAX_HELD;
  gst_cuda_ring_base_src_set_transport (&self->parent, &cudaring_egl_transport);
}

static void
gst_cuda_ring_egl_src_class_init (GstCudaRingEglSrcClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->set_property = gst_cuda_ring_egl_src_set_property;
  object_class->get_property = gst_cuda_ring_egl_src_get_property;
  cudaring_egl_settings_install (object_class);
  g_object_class_install_property (object_class, PROP_MAX_HELD,
      g_param_spec_int ("max-held", "Maximum held",
          "The frames that downstream may hold before it is given copies (-1 = 4, or 0 from a "
          "plain producer)",
          -1, CUDARING_EGL_MAX_DEPTH, -1, CUDARING_PARAM_READY));

  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "CUDA EGLStream source",
      "Source/Video/Hardware", "Acquires frames from an EGLStream, without a copy",
      CUDARING_AUTHOR);
  GST_BASE_SRC_CLASS (klass)->start = GST_DEBUG_FUNCPTR (gst_cuda_ring_egl_src_start);
  ((GstCudaRingBaseSrcClass *) klass)->add_stats = gst_cuda_ring_egl_src_add_stats;
}
