/* SPDX-License-Identifier: MIT */
/* The host device, for machines with no GPU. */
#include "device/device-private.h"

#include "ring/error.h"

#include <string.h>

static gboolean
host_map_block (CudaRingBlock *block, int fd, GError **error)
{
  return cudaring_fail (error, CUDARING_ERROR_NOT_FOUND, "Device memory needs a GPU.");
}

static gboolean
host_copy (CudaRingDevice *device, GstCudaStream *stream, const CudaRingPiece *piece,
    const guint8 *src, guint8 *dst, GError **error)
{
  for (gssize row = 0; row < (gssize) piece->rows; row++)
    memcpy (dst + row * piece->dst_stride, src + row * piece->src_stride, piece->width);
  return TRUE;
}

static gboolean
host_launch (CudaRingKernel *kernel, GstCudaStream *stream, gconstpointer args, guint width,
    guint height, GError **error)
{
  kernel->source->host_function (args, width, height);
  return TRUE;
}

CudaRingDevice *
cudaring_device_new_host (void)
{
  static const CudaRingDeviceOps ops = {
    .map_block = host_map_block,
    .copy = host_copy,
    .launch = host_launch,
  };
  CudaRingDevice *self = cudaring_device_alloc (&ops);

  self->id = -1;
  g_strlcpy (self->name, "host", sizeof self->name);
  return self;
}
