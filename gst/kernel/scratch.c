/* SPDX-License-Identifier: MIT */
#include "kernel/scratch.h"

#include "ring/shm.h"

void
cudaring_scratch_clear (CudaRingScratch *self)
{
  g_clear_pointer (&self->block, cudaring_block_unref);
}

gboolean
cudaring_scratch_reserve (CudaRingScratch *self, CudaRingDevice *device, gsize size, GError **error)
{
  if (self->block && self->block->size >= size)
    return TRUE;
  /* Freeing waits for the GPU, so what has grown once gets room to grow again. */
  size += self->block ? size / 2 : 0;
  cudaring_scratch_clear (self);
  self->block = cudaring_block_new (
      device, device->context ? CUDARING_MEMORY_PRIVATE : CUDARING_MEMORY_HOST, size, error);
  if (!self->block)
    return FALSE;
  cudaring_close (&self->block->fd);
  self->data = device->context ? self->block->gpu : self->block->host;
  return TRUE;
}

/* The driver has copied pageable memory by the time it returns. */
gboolean
cudaring_scratch_upload (CudaRingScratch *self, CudaRingDevice *device, GstCudaStream *stream,
    gconstpointer data, gsize size, GError **error)
{
  return cudaring_scratch_reserve (self, device, size, error) &&
      cudaring_device_copy (
          device, stream, &(CudaRingPiece){ .width = size, .rows = 1 }, data, self->data, error);
}
