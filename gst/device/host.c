/* SPDX-License-Identifier: MIT */
/* The host device, for machines with no GPU. */
#include "device/compilers.h"
#include "device/crew.h"
#include "device/device-private.h"

#include "ring/error.h"

#include <gmodule.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static gboolean
host_map_block (CudaRingBlock *block, int fd, GError **error)
{
  return cudaring_fail (error, CUDARING_ERROR_NOT_FOUND, "Device memory needs a GPU.");
}

static gboolean
host_copy (CudaRingDevice *device, GstCudaStream *stream, const CudaRingPiece *piece,
    const guint8 *src, guint8 *dst, GError **error)
{
  if (piece->src_stride == (gssize) piece->width && piece->dst_stride == piece->src_stride) {
    memcpy (dst, src, piece->width * piece->rows);
    return TRUE;
  }
  for (gssize row = 0; row < (gssize) piece->rows; row++)
    memcpy (dst + row * piece->dst_stride, src + row * piece->src_stride, piece->width);
  return TRUE;
}

static gboolean
host_clear (CudaRingDevice *device, GstCudaStream *stream, guint8 *data, gsize size, GError **error)
{
  memset (data, 0, size);
  return TRUE;
}

/* From memory, since the cache may be unwritable or mounted noexec. The descriptor stays open, or
 * the loader would take the next library of its number for this one. */
static gboolean
host_compile (CudaRingKernel *kernel, const CudaRingKernelSource *source, GError **error)
{
  kernel->function = source->host_function;
  if (kernel->function)
    return TRUE;

  g_autoptr (GBytes) code = cudaring_cc_compile (source, error);
  if (!code)
    return FALSE;

  gsize size = g_bytes_get_size (code);
  kernel->fd = memfd_create ("kernel", MFD_CLOEXEC);
  if (kernel->fd < 0 || write (kernel->fd, g_bytes_get_data (code, NULL), size) != (gssize) size)
    return cudaring_fail_errno (error, "Could not load a kernel");

  g_autofree gchar *path = g_strdup_printf ("/proc/self/fd/%d", kernel->fd);
  kernel->module = g_module_open (path, G_MODULE_BIND_LOCAL);
  return (kernel->module && g_module_symbol (kernel->module, source->name, &kernel->function)) ||
      cudaring_fail (
          error, CUDARING_ERROR_FAILED, "Could not load a kernel: %s", g_module_error ());
}

static gboolean
host_launch (CudaRingKernel *kernel, GstCudaStream *stream, gconstpointer args, guint width,
    guint height, GError **error)
{
  CudaRingHostFunction function = kernel->function;

  /* The built-in kernels only move bytes, and a second core would cost more than it gave. */
  if (kernel->module)
    cudaring_crew_run (function, args, width, height, &kernel->cost);
  else
    function (args, width, 0, height);
  return TRUE;
}

static void
host_unload (CudaRingKernel *kernel)
{
  g_module_close (kernel->module);
}

CudaRingDevice *
cudaring_device_new_host (void)
{
  static const CudaRingDeviceOps ops = {
    .map_block = host_map_block,
    .copy = host_copy,
    .clear = host_clear,
    .compile = host_compile,
    .launch = host_launch,
    .unload = host_unload,
  };
  CudaRingDevice *self = cudaring_device_alloc (&ops);

  self->id = -1;
  g_strlcpy (self->name, "host", sizeof self->name);
  return self;
}
