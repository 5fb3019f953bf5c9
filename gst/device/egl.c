/* SPDX-License-Identifier: MIT */
#include "device/egl.h"

#include "device/driver.h"
#include "ring/error.h"

#include <gmodule.h>

#define LIBRARY "libEGL.so.1"
#define MAX_DEVICES 64

#define unusable(error, code, format, ...) \
  cudaring_fail (error, code, \
      "EGLStream cannot be used. " format \
      " cudaringsink and cudaringsrc pass frames without EGL.", \
      ##__VA_ARGS__)

#define CALL(error, function, ...) \
  cudaring_driver_check (cudaring_egl.function (__VA_ARGS__), #function, error)

CudaRingEgl cudaring_egl;

static gboolean
load (GError **error)
{
#define DRIVER_ENTRY(name) { G_STRINGIFY (name), (gpointer *) &cudaring_egl.name },
#define EGL_ENTRY(type, name) DRIVER_ENTRY (name)
  static const struct {
    const gchar *name;
    gpointer *address;
  } in_driver[] = { CUDARING_EGL_DRIVER_FUNCTIONS (DRIVER_ENTRY) },
    in_egl[] = { CUDARING_EGL_FUNCTIONS (EGL_ENTRY) };
  g_autoptr (GError) cause = NULL;
  gpointer (*find) (const gchar *name);

  if (!cudaring_driver_load (&cause))
    return unusable (error, cause->code, "%s", cause->message);
  for (guint i = 0; i < G_N_ELEMENTS (in_driver); i++) {
    *in_driver[i].address = cudaring_driver_find (in_driver[i].name);
    if (!*in_driver[i].address)
      return unusable (
          error, CUDARING_ERROR_NOT_FOUND, "The NVIDIA driver lacks %s.", in_driver[i].name);
  }

  GModule *module = g_module_open (LIBRARY, G_MODULE_BIND_LAZY | G_MODULE_BIND_LOCAL);
  if (!module || !g_module_symbol (module, "eglGetProcAddress", (gpointer *) &find))
    return unusable (error, CUDARING_ERROR_NOT_FOUND, LIBRARY " could not be loaded.");
  for (guint i = 0; i < G_N_ELEMENTS (in_egl); i++) {
    *in_egl[i].address = find (in_egl[i].name);
    if (!*in_egl[i].address)
      return unusable (error, CUDARING_ERROR_NOT_FOUND,
          "EGL lacks %s, so NVIDIA's EGL driver is not installed. A container gets it with the "
          "`graphics` capability.",
          in_egl[i].name);
  }
  return TRUE;
}

/* It stays initialised, since the program may be using the same one. */
static EGLDisplay
open_display (gint id, GError **error)
{
  EGLDeviceEXT devices[MAX_DEVICES];
  EGLint n_devices = 0;

  cudaring_egl.eglQueryDevicesEXT (MAX_DEVICES, devices, &n_devices);
  for (EGLint i = 0; i < n_devices; i++) {
    EGLAttrib its_id;

    if (!cudaring_egl.eglQueryDeviceAttribEXT (devices[i], EGL_CUDA_DEVICE_NV, &its_id) ||
        (id >= 0 && its_id != id))
      continue;

    EGLDisplay display =
        cudaring_egl.eglGetPlatformDisplayEXT (EGL_PLATFORM_DEVICE_EXT, devices[i], NULL);
    if (display && cudaring_egl.eglInitialize (display, NULL, NULL))
      return display;
    unusable (error, CUDARING_ERROR_FAILED, "The EGL display of GPU %d does not start (error %#x).",
        (gint) its_id, cudaring_egl.eglGetError ());
    return NULL;
  }

  g_autofree gchar *which =
      id < 0 ? g_strdup ("a CUDA GPU") : g_strdup_printf ("CUDA's GPU %d", id);
  unusable (error, CUDARING_ERROR_NOT_FOUND,
      "None of EGL's %d devices is %s. Is NVIDIA's EGL driver installed?", n_devices, which);
  return NULL;
}

static gboolean
check_extensions (EGLDisplay display, GError **error)
{
  static const gchar *const needed[] = { "EGL_KHR_stream", "EGL_KHR_stream_fifo",
    "EGL_KHR_stream_cross_process_fd" };
  const gchar *text = cudaring_egl.eglQueryString (display, EGL_EXTENSIONS);
  g_auto (GStrv) names = g_strsplit (text ? text : "", " ", -1);

  for (guint i = 0; i < G_N_ELEMENTS (needed); i++) {
    if (!g_strv_contains ((const gchar *const *) names, needed[i]))
      return unusable (
          error, CUDARING_ERROR_NOT_FOUND, "The EGL display lacks the extension %s.", needed[i]);
  }
  return TRUE;
}

gboolean
cudaring_egl_check (gint id, EGLDisplay display, GError **error)
{
  static GOnce once = G_ONCE_INIT;

  if (!cudaring_load_once (&once, load, error))
    return FALSE;
  if (!display)
    display = open_display (id, error);
  return display && check_extensions (display, error);
}

static gboolean
is_integrated (gint id)
{
  int integrated = FALSE;

  cudaring_driver.cuDeviceGetAttribute (&integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, id);
  return integrated;
}

gboolean
cudaring_egl_crosses (gint id, gint other_id)
{
  return is_integrated (id) || is_integrated (other_id);
}

static gboolean
begin (CudaRingEglEnd *self, CudaRingDevice *device, EGLDisplay display, GError **error)
{
  self->device = cudaring_device_ref (device);
  self->display = display ? display : open_display (device->id, error);
  return self->display && cudaring_device_new_stream (device, &self->work, error) &&
      cudaring_device_new_stream (device, &self->returns, error);
}

static gboolean
read_fifo_length (CudaRingEglEnd *self)
{
  return self->stream &&
      cudaring_egl.eglQueryStreamKHR (
          self->display, self->stream, EGL_STREAM_FIFO_LENGTH_KHR, (EGLint *) &self->fifo_length);
}

gboolean
cudaring_egl_end_create (
    CudaRingEglEnd *self, CudaRingDevice *device, guint fifo_length, int *fd, GError **error)
{
  /* With reuse, the last frame is not returned until the next one is acquired. */
  const EGLint attributes[] = { EGL_STREAM_FIFO_LENGTH_KHR, (EGLint) fifo_length,
    EGL_SUPPORT_REUSE_NV, EGL_FALSE, EGL_NONE };

  if (!begin (self, device, NULL, error))
    return FALSE;
  self->fifo_length = fifo_length;
  self->stream = cudaring_egl.eglCreateStreamKHR (self->display, attributes);
  *fd =
      self->stream ? cudaring_egl.eglGetStreamFileDescriptorKHR (self->display, self->stream) : -1;
  return *fd >= 0 ||
      unusable (error, CUDARING_ERROR_FAILED, "EGL refused to make a stream (error %#x).",
          cudaring_egl.eglGetError ());
}

gboolean
cudaring_egl_end_import (CudaRingEglEnd *self, CudaRingDevice *device, int fd, GError **error)
{
  if (!begin (self, device, NULL, error))
    return FALSE;
  self->stream = cudaring_egl.eglCreateStreamFromFileDescriptorKHR (self->display, fd);
  return read_fifo_length (self) ||
      unusable (error, CUDARING_ERROR_PEER,
          "The consumer's descriptor is not that of a new stream that %s can use (error %#x).",
          device->name, cudaring_egl.eglGetError ());
}

gboolean
cudaring_egl_end_adopt (CudaRingEglEnd *self, CudaRingDevice *device, EGLDisplay display,
    EGLStreamKHR stream, GError **error)
{
  self->is_given = TRUE;
  if (!begin (self, device, display, error))
    return FALSE;
  self->stream = stream;
  return read_fifo_length (self) ||
      cudaring_fail (error, CUDARING_ERROR_INVALID,
          "`egl-stream` is not a stream of `egl-display` (error %#x).",
          cudaring_egl.eglGetError ());
}

void
cudaring_egl_end_clear (CudaRingEglEnd *self)
{
  if (self->connection) {
    CUDARING_IN_CONTEXT (self->device->context);

    (self->is_producer ? cudaring_egl.cuEGLStreamProducerDisconnect
                       : cudaring_egl.cuEGLStreamConsumerDisconnect) (&self->connection);
  }
  if (self->stream && !self->is_given)
    cudaring_egl.eglDestroyStreamKHR (self->display, self->stream);
  gst_clear_cuda_stream (&self->work);
  gst_clear_cuda_stream (&self->returns);
  g_clear_pointer (&self->device, cudaring_device_unref);
  *self = (CudaRingEglEnd){ .device = NULL };
}

EGLint
cudaring_egl_end_get_state (const CudaRingEglEnd *self)
{
  EGLint state;

  return cudaring_egl.eglQueryStreamKHR (self->display, self->stream, EGL_STREAM_STATE_KHR, &state)
      ? state
      : EGL_STREAM_STATE_DISCONNECTED_KHR;
}

static guint64
get_number (const CudaRingEglEnd *self, EGLenum which)
{
  EGLuint64KHR number = 0;

  cudaring_egl.eglQueryStreamu64KHR (self->display, self->stream, which, &number);
  return number;
}

guint64
cudaring_egl_end_get_presented (const CudaRingEglEnd *self)
{
  return get_number (self, EGL_PRODUCER_FRAME_KHR);
}

guint64
cudaring_egl_end_get_acquired (const CudaRingEglEnd *self)
{
  return get_number (self, EGL_CONSUMER_FRAME_KHR);
}

static gboolean
refused (CudaRingEglEnd *self, const GError *cause, GError **error)
{
  self->connection = NULL;
  return unusable (error, cause->code, "The driver refused the connection on %s: %s",
      self->device->name, cause->message);
}

gboolean
cudaring_egl_end_present (CudaRingEglEnd *self, const CUeglFrame *frame, GError **error)
{
  CUDARING_IN_CONTEXT (self->device->context);
  CUstream work = gst_cuda_stream_get_handle (self->work);
  g_autoptr (GError) cause = NULL;

  self->is_producer = TRUE;
  if (!self->connection &&
      !CALL (&cause, cuEGLStreamProducerConnect, &self->connection, self->stream,
          (EGLint) frame->width, (EGLint) frame->height))
    return refused (self, cause, error);
  return CALL (error, cuEGLStreamProducerPresentFrame, &self->connection, *frame, &work);
}

gpointer
cudaring_egl_end_take_back (CudaRingEglEnd *self)
{
  CUDARING_IN_CONTEXT (self->device->context);
  CUstream returns = gst_cuda_stream_get_handle (self->returns);
  CUeglFrame frame;

  return CALL (NULL, cuEGLStreamProducerReturnFrame, &self->connection, &frame, &returns) &&
          cudaring_device_sync (self->device, self->returns, NULL)
      ? frame.frame.pPitch[0]
      : NULL;
}

gboolean
cudaring_egl_end_connect_consumer (CudaRingEglEnd *self, GError **error)
{
  CUDARING_IN_CONTEXT (self->device->context);
  g_autoptr (GError) cause = NULL;

  return CALL (&cause, cuEGLStreamConsumerConnect, &self->connection, self->stream) ||
      refused (self, cause, error);
}

CUgraphicsResource
cudaring_egl_end_acquire (CudaRingEglEnd *self, guint timeout, CUeglFrame *frame, GError **error)
{
  CUDARING_IN_CONTEXT (self->device->context);
  CUstream work = gst_cuda_stream_get_handle (self->work);
  CUgraphicsResource resource;
  CUresult result =
      cudaring_egl.cuEGLStreamConsumerAcquireFrame (&self->connection, &resource, &work, timeout);

  if (result == CUDA_ERROR_LAUNCH_TIMEOUT ||
      !cudaring_driver_check (result, "cuEGLStreamConsumerAcquireFrame", error))
    return NULL;
  if (CALL (error, cuGraphicsResourceGetMappedEglFrame, frame, resource, 0, 0) &&
      cudaring_device_sync (self->device, self->work, error))
    return resource;
  cudaring_egl_end_release (self, resource);
  return NULL;
}

/* It fails once the producer has gone, and then nobody waits for the frame. */
void
cudaring_egl_end_release (CudaRingEglEnd *self, CUgraphicsResource resource)
{
  CUDARING_IN_CONTEXT (self->device->context);
  CUstream returns = gst_cuda_stream_get_handle (self->returns);

  cudaring_egl.cuEGLStreamConsumerReleaseFrame (&self->connection, resource, &returns);
}
