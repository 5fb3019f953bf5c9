/* SPDX-License-Identifier: MIT */
/* The CUDA device. */
#include "device/compilers.h"
#include "device/device-private.h"
#include "device/driver.h"

#include "ring/error.h"

#include <string.h>

/* The driver packs smaller allocations together. An EGLStream would show its consumer their
 * neighbours, and one that is freed here would be given out again while the consumer reads it. */
#define GPU_PAGE_SIZE ((gsize) 2 << 20)

static gboolean
create_allocation (CudaRingBlock *block, CUmemGenericAllocationHandle *handle, GError **error)
{
  CUmemAllocationProp properties = {
    .type = CU_MEM_ALLOCATION_TYPE_PINNED,
    .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
    .location = { .type = CU_MEM_LOCATION_TYPE_DEVICE, .id = block->device->id },
  };
  size_t granularity;

  if (!CUDARING_CU (error, cuMemGetAllocationGranularity, &granularity, &properties,
          CU_MEM_ALLOC_GRANULARITY_MINIMUM))
    return FALSE;
  block->size = (block->size + granularity - 1) / granularity * granularity;
  if (!CUDARING_CU (error, cuMemCreate, handle, block->size, &properties, 0))
    return FALSE;
  if (CUDARING_CU (error, cuMemExportToShareableHandle, &block->fd, *handle,
          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0))
    return TRUE;
  cudaring_driver.cuMemRelease (*handle);
  return FALSE;
}

static gboolean
cuda_admit (CudaRingBlock *block, CudaRingDevice *guest, GError **error)
{
  CUDARING_IN_CONTEXT (block->device->context);
  CUmemAccessDesc access = {
    { .type = CU_MEM_LOCATION_TYPE_DEVICE, .id = guest->id },
    block->read_only ? CU_MEM_ACCESS_FLAGS_PROT_READ : CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
  };

  return CUDARING_CU (error, cuMemSetAccess, (CUdeviceptr) block->gpu, block->size, &access, 1);
}

static gboolean
map_allocation (CudaRingBlock *block, CUmemGenericAllocationHandle handle, GError **error)
{
  CUdeviceptr address;

  if (!CUDARING_CU (error, cuMemAddressReserve, &address, block->size, 0, 0, 0))
    return FALSE;
  if (!CUDARING_CU (error, cuMemMap, address, block->size, 0, handle, 0)) {
    cudaring_driver.cuMemAddressFree (address, block->size);
    return FALSE;
  }
  block->gpu = (guint8 *) address;
  return cuda_admit (block, block->device, error);
}

static gboolean
cuda_map_block (CudaRingBlock *block, int fd, GError **error)
{
  CUDARING_IN_CONTEXT (block->device->context);
  CUmemGenericAllocationHandle handle;

  if (block->memory == CUDARING_MEMORY_PRESENTABLE)
    block->size = GST_ROUND_UP_N (block->size, GPU_PAGE_SIZE);
  if (block->memory != CUDARING_MEMORY_DEVICE)
    return CUDARING_CU (error, cuMemAlloc, (CUdeviceptr *) &block->gpu, block->size);
  if (fd < 0 ? !create_allocation (block, &handle, error)
             : !CUDARING_CU (error, cuMemImportFromShareableHandle, &handle, GINT_TO_POINTER (fd),
                   CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR))
    return FALSE;

  gboolean ok = map_allocation (block, handle, error);
  cudaring_driver.cuMemRelease (handle); /* the mapping keeps it */
  return ok;
}

static gboolean
cuda_pin_block (CudaRingBlock *block, CudaRingDevice *device, GError **error)
{
  CUDARING_IN_CONTEXT (device->context);
  unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
      (block->read_only ? CU_MEMHOSTREGISTER_READ_ONLY : 0);
  CUdeviceptr address;

  if (!CUDARING_CU (error, cuMemHostRegister, block->host, block->size, flags))
    return FALSE;
  if (!CUDARING_CU (error, cuMemHostGetDevicePointer, &address, block->host, 0)) {
    cudaring_driver.cuMemHostUnregister (block->host);
    return FALSE;
  }
  g_atomic_pointer_set (&block->gpu, (guint8 *) address);
  return TRUE;
}

static void
cuda_release_block (CudaRingBlock *block)
{
  CUDARING_IN_CONTEXT (block->mapper->context);

  /* Unmapping does not wait for work that still uses the memory. An imported block needs no
   * wait: each of its frames was released behind a fence. */
  if (!block->read_only)
    cudaring_driver.cuCtxSynchronize ();
  if (block->host) {
    cudaring_driver.cuMemHostUnregister (block->host);
  } else if (block->memory != CUDARING_MEMORY_DEVICE) {
    cudaring_driver.cuMemFree ((CUdeviceptr) block->gpu);
  } else {
    cudaring_driver.cuMemUnmap ((CUdeviceptr) block->gpu, block->size);
    cudaring_driver.cuMemAddressFree ((CUdeviceptr) block->gpu, block->size);
  }
}

static gboolean
cuda_reach (CudaRingDevice *device, CudaRingDevice *other)
{
  CUDARING_IN_CONTEXT (device->context);
  int can = FALSE;

  if (!CUDARING_CU (NULL, cuDeviceCanAccessPeer, &can, device->id, other->id) || !can)
    return FALSE;

  CUresult result =
      cudaring_driver.cuCtxEnablePeerAccess (gst_cuda_context_get_handle (other->context), 0);
  return result == CUDA_SUCCESS || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

static gboolean
cuda_new_stream (CudaRingDevice *device, GstCudaStream **stream, GError **error)
{
  *stream = gst_cuda_stream_new (device->context);
  return *stream ||
      cudaring_fail (
          error, CUDARING_ERROR_FAILED, "Could not create a stream on %s.", device->name);
}

static gboolean
cuda_sync (CudaRingDevice *device, GstCudaStream *stream, GError **error)
{
  CUDARING_IN_CONTEXT (device->context);

  return CUDARING_CU (error, cuStreamSynchronize, gst_cuda_stream_get_handle (stream));
}

static gboolean
cuda_is_idle (CudaRingDevice *device, gpointer stream)
{
  CUDARING_IN_CONTEXT (device->context);

  return stream != CUDARING_EVERY_STREAM && cudaring_driver.cuStreamQuery (stream) == CUDA_SUCCESS;
}

static gboolean
record (
    GstCudaContext *context, CUstream stream, gboolean blocking, gpointer *event, GError **error)
{
  CUDARING_IN_CONTEXT (context);

  if (!*event &&
      !CUDARING_CU (error, cuEventCreate, (CUevent *) event,
          CU_EVENT_DISABLE_TIMING | (blocking ? CU_EVENT_BLOCKING_SYNC : 0)))
    return FALSE;
  if ((!stream || stream == CUDARING_EVERY_STREAM) && cudaring_driver.record_context &&
      cudaring_driver.record_context (gst_cuda_context_get_handle (context), *event) ==
          CUDA_SUCCESS)
    return TRUE;
  if (stream == CUDARING_EVERY_STREAM)
    return CUDARING_CU (error, cuCtxSynchronize);

  /* On an older driver, or during a graph capture, the legacy stream stands for all. It follows
   * every stream that is not non-blocking, which includes all of GStreamer's. */
  CUresult result = cudaring_driver.cuEventRecord (*event, stream);
  /* A program's stream in a context of its own takes no event of ours. */
  return result == CUDA_ERROR_INVALID_HANDLE
      ? CUDARING_CU (error, cuStreamSynchronize, stream)
      : cudaring_driver_check (result, "cuEventRecord", error);
}

static gboolean
cuda_record_event (
    CudaRingDevice *device, gpointer stream, gboolean blocking, gpointer *event, GError **error)
{
  return record (device->context, stream, blocking, event, error);
}

static gboolean
cuda_poll_event (CudaRingDevice *device, gpointer event, gboolean blocking, GError **error)
{
  CUDARING_IN_CONTEXT (device->context);
  CUresult result =
      blocking ? cudaring_driver.cuEventSynchronize (event) : cudaring_driver.cuEventQuery (event);

  if (result == CUDA_ERROR_NOT_READY)
    return FALSE;
  cudaring_driver_check (result, "Work on the GPU", error);
  return TRUE;
}

static gboolean
cuda_await_event (GstCudaStream *stream, gpointer event, GError **error)
{
  CUDARING_IN_CONTEXT (stream->context);

  return CUDARING_CU (error, cuStreamWaitEvent, gst_cuda_stream_get_handle (stream), event, 0);
}

static void
cuda_free_event (CudaRingDevice *device, gpointer event)
{
  CUDARING_IN_CONTEXT (device->context);

  cudaring_driver.cuEventDestroy (event);
}

static gboolean
order (CudaRingDevice *device, CUstream stream, GstCudaContext *other_context, CUstream other,
    GError **error)
{
  CUDARING_IN_CONTEXT (device->context);
  gpointer event = NULL;
  gboolean ok = record (other_context, other, FALSE, &event, error) &&
      CUDARING_CU (error, cuStreamWaitEvent, stream, event, 0);

  if (event)
    cudaring_driver.cuEventDestroy (event); /* takes effect when the event has happened */
  return ok;
}

static gboolean
cuda_order (CudaRingDevice *device, GstCudaStream *stream, GstCudaStream *other, GError **error)
{
  return order (device, gst_cuda_stream_get_handle (stream),
      other ? other->context : device->context, gst_cuda_stream_get_handle (other), error);
}

static gboolean
cuda_join (CudaRingDevice *device, gpointer stream, gpointer other, GError **error)
{
  if (stream)
    return order (device, stream, device->context, other, error);

  CUDARING_IN_CONTEXT (device->context);
  return other == CUDARING_EVERY_STREAM ? CUDARING_CU (error, cuCtxSynchronize)
                                        : CUDARING_CU (error, cuStreamSynchronize, other);
}

static gboolean
cuda_copy (CudaRingDevice *device, GstCudaStream *stream, const CudaRingPiece *piece,
    const guint8 *src, guint8 *dst, GError **error)
{
  CUDARING_IN_CONTEXT (device->context);
  CUstream handle = gst_cuda_stream_get_handle (stream);

  if (piece->rows > 1 && MIN (piece->src_stride, piece->dst_stride) >= (gssize) piece->width) {
    CUDA_MEMCPY2D copy = {
      .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
      .srcDevice = (CUdeviceptr) src,
      .srcPitch = piece->src_stride,
      .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
      .dstDevice = (CUdeviceptr) dst,
      .dstPitch = piece->dst_stride,
      .WidthInBytes = piece->width,
      .Height = piece->rows,
    };

    return CUDARING_CU (error, cuMemcpy2DAsync, &copy, handle);
  }

  /* One row, or rows that run bottom-up, which a pitch cannot express */
  for (gssize row = 0; row < (gssize) piece->rows; row++) {
    if (!CUDARING_CU (error, cuMemcpyAsync, (CUdeviceptr) (dst + row * piece->dst_stride),
            (CUdeviceptr) (src + row * piece->src_stride), piece->width, handle))
      return FALSE;
  }
  return TRUE;
}

static gboolean
cuda_clear (CudaRingDevice *device, GstCudaStream *stream, guint8 *data, gsize size, GError **error)
{
  CUDARING_IN_CONTEXT (device->context);

  return CUDARING_CU (
      error, cuMemsetD8Async, (CUdeviceptr) data, 0, size, gst_cuda_stream_get_handle (stream));
}

static GBytes *
get_code (CudaRingDevice *device, const CudaRingKernelSource *source, GError **error)
{
  int major, minor;

  if (source->binary)
    return g_bytes_ref (source->binary);
  if (!CUDARING_CU (error, cuDeviceGetAttribute, &major,
          CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device->id) ||
      !CUDARING_CU (error, cuDeviceGetAttribute, &minor,
          CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device->id))
    return NULL;
  return cudaring_nvrtc_compile (source, 10 * major + minor, error);
}

/* Launching a function with other parameters would read past the arguments. */
static gboolean
takes_args (CUfunction function, gsize args_size)
{
  size_t offset, size;

  return !args_size || !cudaring_driver.get_parameter ||
      (cudaring_driver.get_parameter (function, 0, &offset, &size) == CUDA_SUCCESS &&
          size == args_size &&
          cudaring_driver.get_parameter (function, 1, &offset, &size) != CUDA_SUCCESS);
}

static gboolean
cuda_compile (CudaRingKernel *kernel, const CudaRingKernelSource *source, GError **error)
{
  CUDARING_IN_CONTEXT (kernel->device->context);
  g_autoptr (GBytes) code = get_code (kernel->device, source, error);
  g_autoptr (GError) cause = NULL;
  CUmodule module;

  if (!code)
    return FALSE;
  if (!CUDARING_CU (&cause, cuModuleLoadData, &module, g_bytes_get_data (code, NULL)))
    return cudaring_fail (
        error, source->binary ? CUDARING_ERROR_INVALID : cause->code, "%s", cause->message);
  kernel->module = module;
  if (cudaring_driver.cuModuleGetFunction (
          (CUfunction *) &kernel->function, module, source->name) == CUDA_SUCCESS &&
      takes_args (kernel->function, source->args_size))
    return TRUE;
  return cudaring_fail (error, CUDARING_ERROR_INVALID,
      "There is no function `extern \"C\" __global__ void %s (CudaRingFrames)`.", source->name);
}

static gboolean
cuda_launch (CudaRingKernel *kernel, GstCudaStream *stream, gconstpointer args, guint width,
    guint height, GError **error)
{
  CUDARING_IN_CONTEXT (kernel->device->context);
  void *parameters[] = { (void *) args, &width, &height }; /* a kernel need not take them all */
  const guint *block = kernel->block;

  return CUDARING_CU (error, cuLaunchKernel, kernel->function, (width + block[0] - 1) / block[0],
      (height + block[1] - 1) / block[1], 1, block[0], block[1], 1, 0,
      gst_cuda_stream_get_handle (stream), parameters, NULL);
}

static void
cuda_unload (CudaRingKernel *kernel)
{
  CUDARING_IN_CONTEXT (kernel->device->context);

  cudaring_driver.cuCtxSynchronize (); /* a launch may still be queued */
  cudaring_driver.cuModuleUnload (kernel->module);
}

CudaRingDevice *
cudaring_device_new_cuda (GstCudaContext *context, GError **error)
{
  static const CudaRingDeviceOps ops = {
    .map_block = cuda_map_block,
    .pin_block = cuda_pin_block,
    .release_block = cuda_release_block,
    .admit = cuda_admit,
    .reach = cuda_reach,
    .new_stream = cuda_new_stream,
    .sync = cuda_sync,
    .order = cuda_order,
    .join = cuda_join,
    .copy = cuda_copy,
    .clear = cuda_clear,
    .is_idle = cuda_is_idle,
    .record_event = cuda_record_event,
    .poll_event = cuda_poll_event,
    .await_event = cuda_await_event,
    .free_event = cuda_free_event,
    .compile = cuda_compile,
    .launch = cuda_launch,
    .unload = cuda_unload,
  };
  g_autoptr (CudaRingDevice) self = cudaring_device_alloc (&ops);
  gboolean has_virtual_memory, has_descriptors;
  CUuuid uuid;

  self->context = gst_object_ref (context);
  g_object_get (context, "cuda-device-id", &self->id, "virtual-memory", &has_virtual_memory,
      "os-handle", &has_descriptors, NULL);
  self->exports_memory = has_virtual_memory && has_descriptors;
  g_snprintf (self->name, sizeof self->name, "cuda:%d", self->id);
  if (!cudaring_driver_load (error) || !CUDARING_CU (error, cuDeviceGetUuid, &uuid, self->id))
    return NULL;
  memcpy (self->uuid, uuid.bytes, sizeof self->uuid);
  return g_steal_pointer (&self);
}
