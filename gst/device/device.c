/* SPDX-License-Identifier: MIT */
/* What the devices have in common, host memory included. */
#include "device/device-private.h"

#include "ring/error.h"
#include "ring/shm.h"
#include "ring/wait.h"

#include <sched.h>
#include <sys/mman.h>

/* A transfer takes less than this, and a sleep would add much to it. */
#define SHORT_WORK CUDARING_MS

/* For what a block gains after it is made */
G_LOCK_DEFINE_STATIC (blocks);

const gchar *
cudaring_memory_name (CudaRingMemory memory)
{
  static const gchar *const names[] = { "auto", "device", "mapped", "host", "device", "device" };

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
cudaring_device_join (CudaRingDevice *self, gpointer stream, gpointer other, GError **error)
{
  return !self->ops->join || stream == other || self->ops->join (self, stream, other, error);
}

gboolean
cudaring_device_copy (CudaRingDevice *self, GstCudaStream *stream, const CudaRingPiece *piece,
    const guint8 *src, guint8 *dst, GError **error)
{
  return self->ops->copy (self, stream, piece, src + piece->src, dst + piece->dst, error);
}

gboolean
cudaring_device_clear (
    CudaRingDevice *self, GstCudaStream *stream, guint8 *data, gsize size, GError **error)
{
  return size == 0 || self->ops->clear (self, stream, data, size, error);
}

gboolean
cudaring_device_reach (CudaRingDevice *self, CudaRingDevice *other)
{
  return self->id == other->id || self->ops->reach (self, other);
}

gboolean
cudaring_event_record (
    CudaRingEvent *self, CudaRingDevice *device, GstCudaStream *stream, GError **error)
{
  if (self->device && self->device->context != device->context)
    cudaring_event_clear (self);
  if (!self->device)
    self->device = cudaring_device_ref (device);
  return device->ops->record_event (
      device, gst_cuda_stream_get_handle (stream), FALSE, &self->handle, error);
}

static gboolean
poll_event (const CudaRingEvent *self, GError **error)
{
  return !self->handle || self->device->ops->poll_event (self->device, self->handle, FALSE, error);
}

gboolean
cudaring_event_is_reached (const CudaRingEvent *self)
{
  return poll_event (self, NULL);
}

gboolean
cudaring_event_wait (const CudaRingEvent *self, GError **error)
{
  guint64 start = cudaring_now ();
  GError *failure = NULL;

  while (!poll_event (self, &failure)) {
    guint64 waited = cudaring_now () - start;

    if (waited < SHORT_WORK)
      sched_yield ();
    else
      g_usleep (waited / 8 / CUDARING_US);
  }
  if (failure)
    g_propagate_error (error, failure);
  return !failure;
}

gboolean
cudaring_event_hold_up (const CudaRingEvent *self, GstCudaStream *stream, GError **error)
{
  return !self->handle || self->device->ops->await_event (stream, self->handle, error);
}

void
cudaring_event_clear (CudaRingEvent *self)
{
  if (self->handle)
    self->device->ops->free_event (self->device, g_steal_pointer (&self->handle));
  g_clear_pointer (&self->device, cudaring_device_unref);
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

static gboolean
map_on_gpu (CudaRingBlock *self, int fd, GError **error)
{
  self->mapper = cudaring_device_ref (self->device);
  return self->device->ops->map_block (self, fd, error);
}

CudaRingBlock *
cudaring_block_new (CudaRingDevice *device, CudaRingMemory memory, gsize size, GError **error)
{
  g_autoptr (CudaRingBlock) self = block_alloc (device, memory, size);

  if (memory != CUDARING_MEMORY_HOST && memory != CUDARING_MEMORY_MAPPED)
    return map_on_gpu (self, -1, error) ? g_steal_pointer (&self) : NULL;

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
    return map_on_gpu (self, fd, error) ? g_steal_pointer (&self) : NULL;

  self->host = cudaring_shm_map (fd, size, FALSE, error);
  return self->host ? g_steal_pointer (&self) : NULL;
}

CudaRingBlock *
cudaring_block_wrap (CudaRingDevice *device, gpointer address, gsize size, gboolean read_only)
{
  CudaRingBlock *self = block_alloc (device, CUDARING_MEMORY_PRESENTABLE, size);

  *(device->context ? &self->gpu : &self->host) = address;
  self->read_only = read_only;
  return self;
}

gboolean
cudaring_block_admit (CudaRingBlock *self, CudaRingDevice *guest, GError **error)
{
  gboolean ok = TRUE;

  /* Peer access covers the other kinds. */
  if (self->memory != CUDARING_MEMORY_DEVICE || guest->id == self->device->id)
    return TRUE;
  G_LOCK (blocks);
  if (!g_slist_find (self->guests, GINT_TO_POINTER (guest->id))) {
    ok = self->device->ops->admit (self, guest, error);
    if (ok)
      self->guests = g_slist_prepend (self->guests, GINT_TO_POINTER (guest->id));
  }
  G_UNLOCK (blocks);
  return ok;
}

gboolean
cudaring_block_pin (CudaRingBlock *self, CudaRingDevice *device, GError **error)
{
  gboolean ok = TRUE;

  if (g_atomic_pointer_get (&self->gpu) || !device->ops->pin_block)
    return TRUE;
  G_LOCK (blocks);
  if (!self->gpu) {
    ok = device->ops->pin_block (self, device, error);
    g_atomic_pointer_set (&self->mapper, ok ? cudaring_device_ref (device) : NULL);
  }
  G_UNLOCK (blocks);
  return ok;
}

CudaRingDevice *
cudaring_block_get_pinner (CudaRingBlock *self)
{
  return self->host ? g_atomic_pointer_get (&self->mapper) : NULL;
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

  if (self->gpu && self->mapper)
    self->mapper->ops->release_block (self);
  g_clear_pointer (&self->mapper, cudaring_device_unref);
  g_slist_free (self->guests);
  if (self->host && self->memory != CUDARING_MEMORY_PRESENTABLE)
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
  CudaRingKernel *self = g_atomic_rc_box_new0 (CudaRingKernel);

  self->device = cudaring_device_ref (device);
  self->block[0] = source->block[0];
  self->block[1] = source->block[1];
  self->fd = -1;
  if (!device->ops->compile (self, source, error))
    g_clear_pointer (&self, cudaring_kernel_unref);
  return self;
}

gboolean
cudaring_kernel_launch (CudaRingKernel *self, GstCudaStream *stream, gconstpointer args,
    guint width, guint height, GError **error)
{
  return self->device->ops->launch (self, stream, args, width, height, error);
}

CudaRingKernel *
cudaring_kernel_ref (CudaRingKernel *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
kernel_clear (gpointer data)
{
  CudaRingKernel *self = data;

  if (self->module)
    self->device->ops->unload (self);
  cudaring_close (&self->fd);
  cudaring_device_unref (self->device);
}

void
cudaring_kernel_unref (CudaRingKernel *self)
{
  g_atomic_rc_box_release_full (self, kernel_clear);
}
