/* SPDX-License-Identifier: MIT */
/* What the devices have in common, host memory included. */
#include "device/device-private.h"

#include "ring/error.h"
#include "ring/shm.h"

#include <sys/mman.h>

const gchar *
cudaring_memory_name (CudaRingMemory memory)
{
  static const gchar *const names[] = { "auto", "device", "mapped", "host", "device" };

  return names[memory];
}

CudaRingDevice *
cudaring_device_alloc (const CudaRingDeviceOps *ops)
{
  CudaRingDevice *self = g_atomic_rc_box_new0 (CudaRingDevice);

  self->ops = ops;
  return self;
}

CudaRingDevice *
cudaring_device_ref (CudaRingDevice *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
device_clear (gpointer self)
{
  gst_clear_object (&((CudaRingDevice *) self)->context);
}

void
cudaring_device_unref (CudaRingDevice *self)
{
  g_atomic_rc_box_release_full (self, device_clear);
}

gboolean
cudaring_device_new_stream (CudaRingDevice *self, GstCudaStream **stream, GError **error)
{
  gst_clear_cuda_stream (stream);
  return !self->ops->new_stream || self->ops->new_stream (self, stream, error);
}

gboolean
cudaring_device_sync (CudaRingDevice *self, GstCudaStream *stream, GError **error)
{
  return !self->ops->sync || self->ops->sync (self, stream, error);
}

gboolean
cudaring_device_order (
    CudaRingDevice *self, GstCudaStream *stream, GstCudaStream *other, GError **error)
{
  return !self->ops->order || stream == other || self->ops->order (self, stream, other, error);
}

gboolean
cudaring_device_copy (CudaRingDevice *self, GstCudaStream *stream, const CudaRingPiece *piece,
    const guint8 *src, guint8 *dst, GError **error)
{
  return self->ops->copy (self, stream, piece, src + piece->src, dst + piece->dst, error);
}

static CudaRingBlock *
block_alloc (CudaRingDevice *device, CudaRingMemory memory, gsize size)
{
  CudaRingBlock *self = g_atomic_rc_box_new0 (CudaRingBlock);

  self->device = cudaring_device_ref (device);
  self->memory = memory;
  self->size = size;
  self->fd = -1;
  return self;
}

CudaRingBlock *
cudaring_block_new (CudaRingDevice *device, CudaRingMemory memory, gsize size, GError **error)
{
  g_autoptr (CudaRingBlock) self = block_alloc (device, memory, size);

  if (memory == CUDARING_MEMORY_DEVICE || memory == CUDARING_MEMORY_PRIVATE)
    return device->ops->map_block (self, -1, error) ? g_steal_pointer (&self) : NULL;

  self->host = cudaring_shm_new (size, CUDARING_SHM_RESERVE, &self->fd, error);
  if (!self->host ||
      (memory == CUDARING_MEMORY_MAPPED && !cudaring_block_pin (self, device, error)))
    return NULL;
  return g_steal_pointer (&self);
}

CudaRingBlock *
cudaring_block_import (
    CudaRingDevice *device, CudaRingMemory memory, int fd, gsize size, GError **error)
{
  g_autoptr (CudaRingBlock) self = block_alloc (device, memory, size);

  self->read_only = TRUE;
  if (memory == CUDARING_MEMORY_DEVICE)
    return device->ops->map_block (self, fd, error) ? g_steal_pointer (&self) : NULL;

  self->host = cudaring_shm_map (fd, size, FALSE, error);
  return self->host ? g_steal_pointer (&self) : NULL;
}

gboolean
cudaring_block_pin (CudaRingBlock *self, CudaRingDevice *device, GError **error)
{
  if (self->gpu || !device->ops->pin_block)
    return TRUE;
  cudaring_device_ref (device);
  cudaring_device_unref (self->device);
  self->device = device;
  return device->ops->pin_block (self, error);
}

CudaRingBlock *
cudaring_block_ref (CudaRingBlock *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
block_clear (gpointer data)
{
  CudaRingBlock *self = data;

  if (self->gpu)
    self->device->ops->release_block (self);
  if (self->host)
    munmap (self->host, self->size);
  cudaring_close (&self->fd);
  cudaring_device_unref (self->device);
}

void
cudaring_block_unref (CudaRingBlock *self)
{
  g_atomic_rc_box_release_full (self, block_clear);
}

CudaRingKernel *
cudaring_kernel_new (CudaRingDevice *device, const CudaRingKernelSource *source, GError **error)
{
  CudaRingKernel *self = g_new0 (CudaRingKernel, 1);

  self->device = cudaring_device_ref (device);
  self->block[0] = source->block[0];
  self->block[1] = source->block[1];
  self->fd = -1;
  if (!device->ops->compile (self, source, error))
    g_clear_pointer (&self, cudaring_kernel_free);
  return self;
}

gboolean
cudaring_kernel_launch (CudaRingKernel *self, GstCudaStream *stream, gconstpointer args,
    guint width, guint height, GError **error)
{
  return self->device->ops->launch (self, stream, args, width, height, error);
}

void
cudaring_kernel_free (CudaRingKernel *self)
{
  if (self->module)
    self->device->ops->unload (self);
  cudaring_close (&self->fd);
  cudaring_device_unref (self->device);
  g_free (self);
}
