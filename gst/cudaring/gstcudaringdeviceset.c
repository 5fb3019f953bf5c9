/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringdeviceset.h"

#include "cudaring/gpu.h"
#include "cudaring/handle.h"
#include "device/driver.h"
#include "ring/wait.h"

typedef struct {
  CudaRingDevice *device;
  GstCudaStream **streams;
  guint next;
} Gpu;

struct _GstCudaRingDeviceSet {
  GObject parent;

  CudaRingHandle handle;
  GArray *ids;
  GArray *gpus; /* empty on the host */
  guint n_streams;
};

G_DEFINE_TYPE (GstCudaRingDeviceSet, gst_cuda_ring_device_set, G_TYPE_OBJECT);

static Gpu *
find_gpu (GstCudaRingDeviceSet *self, gint id, GError **error)
{
  for (guint i = 0; i < self->gpus->len; i++) {
    if (g_array_index (self->gpus, Gpu, i).device->id == id)
      return &g_array_index (self->gpus, Gpu, i);
  }
  cudaring_refuse (error, INVALID, "GPU %d is not in this device set.", id);
  return NULL;
}

static gboolean
add_gpu (GstCudaRingDeviceSet *self, gint id, GError **error)
{
  if (id < 0 || find_gpu (self, id, NULL))
    return cudaring_refuse (error, INVALID, "Name each GPU once, by a number from 0.");

  Gpu gpu = { cudaring_open_gpu (id, "a device set that names it", error), NULL, 0 };
  if (!gpu.device)
    return FALSE;
  gpu.streams = g_new0 (GstCudaStream *, self->n_streams);
  g_array_append_val (self->gpus, gpu);
  g_array_append_val (self->ids, id);
  for (guint i = 0; i < self->n_streams; i++) {
    if (!cudaring_device_new_stream (gpu.device, &gpu.streams[i], error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
add_all (GstCudaRingDeviceSet *self, GError **error)
{
  g_auto (CudaRingGpu) choice;
  gboolean has_gpus;

  cudaring_gpu_init (&choice, NULL);
  if (!cudaring_gpu_start (&choice, error) ||
      !cudaring_gpu_is_preferred (&choice, &has_gpus, error))
    return FALSE;
  if (!has_gpus)
    g_array_append_vals (self->ids, &(gint){ -1 }, 1);
  for (gint id = 0; has_gpus && id < cudaring_driver_count_gpus (); id++) {
    if (!add_gpu (self, id, error))
      return FALSE;
  }
  return TRUE;
}

GstCudaRingDeviceSet *
gst_cuda_ring_device_set_new (
    const gint *device_ids, guint n_devices, guint n_streams, GError **error)
{
  g_return_val_if_fail (device_ids || n_devices == 0, NULL);

  g_autoptr (GstCudaRingDeviceSet) self = g_object_new (GST_TYPE_CUDA_RING_DEVICE_SET, NULL);
  gboolean ok = (n_streams >= 1 && n_streams <= GST_CUDA_RING_MAX_STREAMS) ||
      cudaring_refuse (
          error, INVALID, "A device set has 1 to %d streams a GPU.", GST_CUDA_RING_MAX_STREAMS);

  self->n_streams = n_streams;
  for (guint i = 0; ok && i < n_devices; i++)
    ok = add_gpu (self, device_ids[i], error);
  return ok && (n_devices > 0 || add_all (self, error)) ? g_steal_pointer (&self) : NULL;
}

const gint *
gst_cuda_ring_device_set_get_ids (GstCudaRingDeviceSet *self, guint *n_devices, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_DEVICE_SET (self) && n_devices, NULL);

  gboolean is_open = cudaring_handle_check (&self->handle, NULL, error);
  *n_devices = is_open ? self->ids->len : 0;
  return is_open ? (const gint *) self->ids->data : NULL;
}

gboolean
gst_cuda_ring_device_set_next_stream (
    GstCudaRingDeviceSet *self, gint device_id, gpointer *stream, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_DEVICE_SET (self) && stream, FALSE);

  *stream = NULL;
  if (!cudaring_handle_enter (&self->handle, CUDARING_FOREVER, NULL, error))
    return FALSE;

  Gpu *gpu = device_id == -1 ? NULL : find_gpu (self, device_id, error);
  if (gpu)
    *stream = gst_cuda_stream_get_handle (gpu->streams[gpu->next++ % self->n_streams]);
  cudaring_handle_leave (&self->handle);
  return gpu || device_id == -1;
}

GstObject *
gst_cuda_ring_device_set_get_context (GstCudaRingDeviceSet *self, gint device_id, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_DEVICE_SET (self), NULL);

  if (!cudaring_handle_enter (&self->handle, CUDARING_FOREVER, NULL, error))
    return NULL;

  const Gpu *gpu = find_gpu (self, device_id, error);
  GstObject *context = gpu ? GST_OBJECT (gpu->device->context) : NULL;
  cudaring_handle_leave (&self->handle);
  return context;
}

static gboolean
finish_work (GstCudaRingDeviceSet *self, GError **error)
{
  for (guint i = 0; i < self->gpus->len; i++) {
    const Gpu *gpu = &g_array_index (self->gpus, Gpu, i);

    for (guint j = 0; j < self->n_streams && gpu->streams[j]; j++) {
      if (!cudaring_device_sync (gpu->device, gpu->streams[j], error))
        return FALSE;
    }
  }
  return TRUE;
}

gboolean
gst_cuda_ring_device_set_synchronize (GstCudaRingDeviceSet *self, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_DEVICE_SET (self), FALSE);

  if (!cudaring_handle_enter (&self->handle, CUDARING_FOREVER, NULL, error))
    return FALSE;

  gboolean ok = finish_work (self, error);
  cudaring_handle_leave (&self->handle);
  return ok;
}

gboolean
gst_cuda_ring_device_set_close (GstCudaRingDeviceSet *self, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_DEVICE_SET (self), FALSE);

  if (!cudaring_handle_close (&self->handle, NULL, NULL, error))
    return FALSE;

  gboolean ok = finish_work (self, error);
  for (guint i = 0; i < self->gpus->len; i++) {
    Gpu *gpu = &g_array_index (self->gpus, Gpu, i);

    for (guint j = 0; j < self->n_streams; j++)
      gst_clear_cuda_stream (&gpu->streams[j]);
    g_free (gpu->streams);
    cudaring_device_unref (gpu->device);
  }
  return ok;
}

gboolean
gst_cuda_ring_device_set_is_closed (GstCudaRingDeviceSet *self)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_DEVICE_SET (self), TRUE);

  return cudaring_handle_is_closed (&self->handle);
}

static void
gst_cuda_ring_device_set_finalize (GObject *object)
{
  GstCudaRingDeviceSet *self = GST_CUDA_RING_DEVICE_SET (object);

  gst_cuda_ring_device_set_close (self, NULL);
  g_array_unref (self->ids);
  g_array_unref (self->gpus);
  cudaring_handle_clear (&self->handle);
  G_OBJECT_CLASS (gst_cuda_ring_device_set_parent_class)->finalize (object);
}

static void
gst_cuda_ring_device_set_init (GstCudaRingDeviceSet *self)
{
  cudaring_handle_init (&self->handle, "The device set has been closed.");
  self->ids = g_array_new (FALSE, FALSE, sizeof (gint));
  self->gpus = g_array_new (FALSE, FALSE, sizeof (Gpu));
}

static void
gst_cuda_ring_device_set_class_init (GstCudaRingDeviceSetClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = gst_cuda_ring_device_set_finalize;
}
