/* SPDX-License-Identifier: MIT */
/**
 * SECTION:element-cudaringeglsink
 * @title: cudaringeglsink
 *
 * Produces an EGLStream with CUDA, for one consumer at a time. It listens at
 * #GstCudaRingEglSink:socket-path for the stream's descriptor, or uses a program's own
 * #GstCudaRingEglSink:egl-stream. It offers upstream a pool of memory that EGL can present.
 *
 * A cudaringeglsrc gets all that a channel carries. Any other consumer gets RGB with alpha, NV12 or
 * I420, pitch-linear. While there is no consumer, a live stream is dropped and any other waits.
 *
 * ```
 * gst-launch-1.0 filesrc location=in.mp4 ! parsebin ! nvh264dec ! \
 *     cudaringeglsink socket-path=/run/cam0.egl
 * ```
 */
#include "cudaring/eglwriter.h"
#include "elements/eglsettings.h"
#include "elements/elements.h"
#include "elements/gstcudaringbasesink.h"

G_DECLARE_FINAL_TYPE (
    GstCudaRingEglSink, gst_cuda_ring_egl_sink, GST, CUDA_RING_EGL_SINK, GstCudaRingBaseSink)

struct _GstCudaRingEglSink {
  GstCudaRingBaseSink parent;

  /* Under the object lock */
  gchar *socket_path;
  CudaRingEglOptions options;
};

#define parent_class gst_cuda_ring_egl_sink_parent_class
G_DEFINE_TYPE (GstCudaRingEglSink, gst_cuda_ring_egl_sink, GST_TYPE_CUDA_RING_BASE_SINK);
GST_ELEMENT_REGISTER_DEFINE (
    cudaringeglsink, "cudaringeglsink", GST_RANK_NONE, gst_cuda_ring_egl_sink_get_type ());

static guint frame_returned_signal;

static void
hand_back (GstElement *element, GstSample *sample)
{
  g_signal_emit (element, frame_returned_signal, 0, sample);
}

static CudaRingDevice *
gst_cuda_ring_egl_sink_choose_device (GstCudaRingBaseSink *sink, gboolean cuda_caps, GError **error)
{
  g_autoptr (CudaRingDevice) device = cudaring_gpu_open (&sink->gpu, -1, "an EGLStream", error);

  return device &&
          cudaring_egl_check (device->id, GST_CUDA_RING_EGL_SINK (sink)->options.display, error)
      ? g_steal_pointer (&device)
      : NULL;
}

static gboolean
gst_cuda_ring_egl_sink_open (GstCudaRingBaseSink *sink, GError **error)
{
  GstCudaRingEglSink *self = GST_CUDA_RING_EGL_SINK (sink);

  GST_OBJECT_LOCK (self);
  g_autofree gchar *socket_path = g_strdup (self->socket_path);
  CudaRingEglOptions options = self->options;
  GST_OBJECT_UNLOCK (self);

  if (!cudaring_egl_options_check (&options, -1, error) || !cudaring_gpu_start (&sink->gpu, error))
    return FALSE;

  g_autoptr (CudaRingDevice) device = gst_cuda_ring_egl_sink_choose_device (sink, TRUE, error);
  return device && cudaring_egl_writer_open (sink->writer, socket_path, &options, device, error);
}

static void
gst_cuda_ring_egl_sink_set_property (
    GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingEglSink *self = GST_CUDA_RING_EGL_SINK (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  cudaring_egl_settings_set (&self->options, &self->socket_path, id, value);
}

static void
gst_cuda_ring_egl_sink_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingEglSink *self = GST_CUDA_RING_EGL_SINK (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (GST_OBJECT_GET_LOCK (self));

  cudaring_egl_settings_get (&self->options, self->socket_path, id, value);
}

static void
gst_cuda_ring_egl_sink_finalize (GObject *object)
{
  g_free (GST_CUDA_RING_EGL_SINK (object)->socket_path);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
gst_cuda_ring_egl_sink_init (GstCudaRingEglSink *self)
{
  self->parent.writer = cudaring_egl_writer_new (GST_ELEMENT (self), hand_back);
  self->parent.memory = CUDARING_MEMORY_PRESENTABLE;
}

static void
gst_cuda_ring_egl_sink_class_init (GstCudaRingEglSinkClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstCudaRingBaseSinkClass *base_class = (GstCudaRingBaseSinkClass *) klass;

  object_class->set_property = gst_cuda_ring_egl_sink_set_property;
  object_class->get_property = gst_cuda_ring_egl_sink_get_property;
  object_class->finalize = gst_cuda_ring_egl_sink_finalize;
  cudaring_egl_settings_install (object_class);

  /**
   * GstCudaRingEglSink::frame-returned:
   * @sink: the element
   * @sample: the frame in CUDA memory, with its caps, times and metas
   *
   * With #GstCudaRingEglSink:write-back, gives each frame as the consumer has left it. It is
   * emitted on the thread that presents frames, which waits for the handler. A reference to @sample
   * keeps the frame.
   */
  frame_returned_signal =
      g_signal_new ("frame-returned", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, NULL, NULL,
          NULL, G_TYPE_NONE, 1, GST_TYPE_SAMPLE | G_SIGNAL_TYPE_STATIC_SCOPE);

  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "CUDA EGLStream sink",
      "Sink/Video/Hardware", "Presents frames on an EGLStream, without a copy", CUDARING_AUTHOR);
  base_class->open = gst_cuda_ring_egl_sink_open;
  base_class->choose_device = gst_cuda_ring_egl_sink_choose_device;
}
