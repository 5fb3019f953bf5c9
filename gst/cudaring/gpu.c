/* SPDX-License-Identifier: MIT */
#include "cudaring/gpu.h"

#include "cudaring/record.h"
#include "device/compilers.h"
#include "device/driver.h"
#include "ring/error.h"

#include "cudaring/debug.h"

void
cudaring_gpu_init (CudaRingGpu *self, gpointer element)
{
  *self = (CudaRingGpu){ .element = element, .device_id = -1 };
  g_mutex_init (&self->lock);
}

void
cudaring_gpu_clear (CudaRingGpu *self)
{
  gst_clear_object (&self->context);
  g_mutex_clear (&self->lock);
}

void
cudaring_gpu_reset (CudaRingGpu *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  gst_clear_object (&self->context);
}

gboolean
cudaring_wants_gpu (GstCudaRingMemory memory, gint id, gboolean is_on_gpu)
{
  return memory != GST_CUDA_RING_MEMORY_HOST &&
      (memory != GST_CUDA_RING_MEMORY_AUTO || id >= 0 || is_on_gpu);
}

gint
cudaring_context_get_id (GstCudaContext *context)
{
  guint id;

  g_object_get (context, "cuda-device-id", &id, NULL);
  return (gint) id;
}

void
cudaring_gpu_set_context (CudaRingGpu *self, GstContext *context)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  gst_cuda_handle_set_context (self->element, context, self->device_id, &self->context);
}

gboolean
cudaring_gpu_answer (CudaRingGpu *self, GstQuery *query)
{
  if (GST_QUERY_TYPE (query) != GST_QUERY_CONTEXT)
    return FALSE;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  return gst_cuda_handle_context_query (self->element, query, self->context);
}

gboolean
cudaring_gpu_excludes (CudaRingGpu *self, GstCudaContext *context)
{
  return self->device_id >= 0 && self->device_id != cudaring_context_get_id (context);
}

void
cudaring_gpu_follow (CudaRingGpu *self, GstCudaContext *context)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!cudaring_gpu_excludes (self, context))
    gst_object_replace ((GstObject **) &self->context, GST_OBJECT (context));
}

GstCudaContext *
cudaring_peer_get_context (GstPad *pad)
{
  g_autoptr (GstQuery) query = gst_query_new_context (GST_CUDA_CONTEXT_TYPE);
  GstCudaContext *found = NULL;
  GstContext *context = NULL;

  if (gst_pad_peer_query (pad, query))
    gst_query_parse_context (query, &context);
  gst_cuda_handle_set_context (GST_PAD_PARENT (pad), context, -1, &found);
  return found;
}

gboolean
cudaring_gpu_can_offer_pool (CudaRingGpu *self, GstPad *pad, GstQuery *query)
{
  GstCaps *caps;

  gst_query_parse_allocation (query, &caps, NULL);
  g_autoptr (GstObject) theirs =
      caps && cudaring_caps_are_cuda (caps) ? (GstObject *) cudaring_peer_get_context (pad) : NULL;
  return !theirs || !cudaring_gpu_excludes (self, GST_CUDA_CONTEXT (theirs));
}

static gboolean
follow_peer (GstElement *element, GstPad *pad, gpointer data)
{
  GstCudaContext *found = cudaring_peer_get_context (pad);

  if (!found)
    return TRUE;
  cudaring_gpu_follow (data, found);
  gst_object_unref (found);
  return FALSE;
}

void
cudaring_gpu_follow_peer (CudaRingGpu *self, GstPad *pad)
{
  follow_peer (self->element, pad, self);
}

/* The context that we have, if it is on GPU @id or that is -1 */
static GstCudaContext *
get_context (CudaRingGpu *self, gint id)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->context && (id < 0 || id == cudaring_context_get_id (self->context))
      ? gst_object_ref (self->context)
      : NULL;
}

/* The search of gst_cuda_ensure_element_context(), which would end in a context of its own that
 * PyTorch and CuPy cannot use. */
static GstCudaContext *
find_context (CudaRingGpu *self, gint id, GError **error)
{
  GstElement *element = self->element;
  GstCudaContext *context = get_context (self, id);

  if (!element)
    return context ? context : cudaring_driver_get_primary_context (MAX (id, 0), error);
  if (!context) {
    gst_element_foreach_pad (element, follow_peer, self);
    context = get_context (self, id);
  }
  if (!context) {
    cudaring_gpu_reset (self);
    gst_element_post_message (
        element, gst_message_new_need_context (GST_OBJECT (element), GST_CUDA_CONTEXT_TYPE));
    context = get_context (self, id);
  }
  if (!context) {
    g_autoptr (GstContext) given = gst_element_get_context (element, GST_CUDA_CONTEXT_TYPE);

    /* One that the application set before an earlier run */
    cudaring_gpu_set_context (self, given);
    context = get_context (self, id);
  }
  if (context)
    return context;

  context = cudaring_driver_get_primary_context (MAX (id, 0), error);
  if (context) {
    cudaring_gpu_follow (self, context);
    gst_element_post_message (element,
        gst_message_new_have_context (
            GST_OBJECT (element), gst_context_new_cuda_context (context)));
  }
  return context;
}

static gboolean
need_driver (const gchar *reason, GError **error)
{
  g_autoptr (GError) cause = NULL;

  return cudaring_driver_load (&cause) ||
      cudaring_fail (error, cause->code,
          "A GPU is needed for %s. %s Make a GPU available, or leave that out to run on the host.",
          reason, cause->message);
}

CudaRingDevice *
cudaring_gpu_open (CudaRingGpu *self, gint id, const gchar *reason, GError **error)
{
  if (!need_driver (reason, error))
    return NULL;

  GstCudaContext *context = find_context (self, self->device_id >= 0 ? self->device_id : id, error);
  CudaRingDevice *device = context ? cudaring_device_new_cuda (context, error) : NULL;
  gst_clear_object (&context);
  return device;
}

CudaRingDevice *
cudaring_open_gpu (gint id, const gchar *reason, GError **error)
{
  g_auto (CudaRingGpu) gpu;

  cudaring_gpu_init (&gpu, NULL);
  return cudaring_gpu_open (&gpu, id, reason, error);
}

gboolean
cudaring_gpu_start (CudaRingGpu *self, GError **error)
{
  const gchar *wish = g_getenv ("CUDARING_DEVICE");

  if (wish && !g_strv_contains ((const gchar *const[]){ "", "auto", "cuda", "host", NULL }, wish))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "CUDARING_DEVICE is \"%s\". Set it to cuda, host or auto.", wish);
  if (self->device_id < 0)
    return g_strcmp0 (wish, "cuda") != 0 || need_driver ("CUDARING_DEVICE=cuda", error);

  g_autoptr (CudaRingDevice) device = cudaring_gpu_open (self, -1, "`cuda-device-id`", error);
  return device != NULL;
}

gboolean
cudaring_gpu_is_preferred (CudaRingGpu *self, gboolean *preferred, GError **error)
{
  g_autoptr (GError) cause = NULL;

  *preferred = (self->device_id >= 0 || g_strcmp0 (g_getenv ("CUDARING_DEVICE"), "host") != 0) &&
      cudaring_driver_load (&cause);
  if (cause && cause->code != CUDARING_ERROR_NOT_FOUND)
    return cudaring_fail (error, cause->code,
        "The GPU does not work: %s Repair the driver, or set CUDARING_DEVICE=host to do without.",
        cause->message);
  if (cause)
    GST_INFO_OBJECT (self->element, "not using a GPU: %s", cause->message);
  return TRUE;
}

gboolean
cudaring_gpu_start_for_work (CudaRingGpu *self, GError **error)
{
  gboolean use_gpu;

  if (cudaring_gpu_is_preferred (self, &use_gpu, NULL) && use_gpu)
    cudaring_nvrtc_prepare (NULL);
  return cudaring_gpu_start (self, error);
}

CudaRingDevice *
cudaring_gpu_choose_for_work (CudaRingGpu *self, gboolean cuda_caps, GstPad *pad, GError **error)
{
  gboolean use_gpu = TRUE;

  if (!cuda_caps && !cudaring_gpu_is_preferred (self, &use_gpu, error))
    return NULL;
  if (!use_gpu)
    return cudaring_device_new_host ();
  if (pad)
    cudaring_gpu_follow_peer (self, pad);
  return cudaring_gpu_open (self, -1, "CUDAMemory caps", error);
}

CudaRingDevice *
cudaring_gpu_choose_for_ring (
    CudaRingGpu *self, CudaRingMemory memory, gboolean cuda_caps, GError **error)
{
  gboolean use_gpu = memory != CUDARING_MEMORY_HOST;

  if (memory == CUDARING_MEMORY_AUTO && !cudaring_gpu_is_preferred (self, &use_gpu, error))
    return NULL;
  if (!use_gpu && !cuda_caps)
    return cudaring_device_new_host ();

  /* CUDA caps need a GPU even if the ring does not. */
  const gchar *reason = memory == CUDARING_MEMORY_DEVICE ? "memory=device" : "memory=mapped";
  CudaRingDevice *device =
      cudaring_gpu_open (self, -1, cuda_caps ? "CUDAMemory caps" : reason, error);
  if (!device || use_gpu)
    return device;
  cudaring_device_unref (device);
  return cudaring_device_new_host ();
}
