/* SPDX-License-Identifier: MIT */
/* The CUDA driver, opened at run time, and the GPUs that it shows. */
#pragma once

#include <gst/cuda/gstcuda.h>

/* cuda.h renames some of these to the version that it declares, and the loader follows it. */
/* clang-format off */
#define CUDARING_DRIVER_FUNCTIONS(F) \
  F (cuInit) F (cuGetErrorName) F (cuGetErrorString) \
  F (cuDeviceGetCount) F (cuDeviceGetUuid) F (cuDeviceGetAttribute) F (cuDevicePrimaryCtxRetain) \
  F (cuDevicePrimaryCtxGetState) F (cuDeviceGetName) F (cuDriverGetVersion) \
  F (cuCtxPushCurrent) F (cuCtxPopCurrent) F (cuCtxSynchronize) \
  F (cuDeviceCanAccessPeer) F (cuCtxEnablePeerAccess) \
  F (cuMemAlloc) F (cuMemFree) \
  F (cuMemGetAllocationGranularity) F (cuMemCreate) F (cuMemRelease) \
  F (cuMemExportToShareableHandle) F (cuMemImportFromShareableHandle) \
  F (cuMemAddressReserve) F (cuMemAddressFree) F (cuMemMap) F (cuMemUnmap) F (cuMemSetAccess) \
  F (cuMemHostRegister) F (cuMemHostUnregister) F (cuMemHostGetDevicePointer) \
  F (cuMemcpyAsync) F (cuMemcpy2DAsync) F (cuMemsetD8Async) \
  F (cuStreamSynchronize) F (cuStreamQuery) F (cuStreamWaitEvent) \
  F (cuThreadExchangeStreamCaptureMode) \
  F (cuEventCreate) F (cuEventDestroy) F (cuEventRecord) F (cuEventQuery) F (cuEventSynchronize) \
  F (cuModuleLoadData) F (cuModuleGetFunction) F (cuModuleUnload) F (cuLaunchKernel)
/* clang-format on */

#define CUDARING_DECLARE_FUNCTION(name) typeof (name) *(name);

typedef struct {
  CUDARING_DRIVER_FUNCTIONS (CUDARING_DECLARE_FUNCTION)
  CUresult (*record_context) (CUcontext context, CUevent event); /* NULL before CUDA 12.5 */
  /* NULL before CUDA 12.4 */
  CUresult (*get_parameter) (CUfunction function, size_t index, size_t *offset, size_t *size);
} CudaRingDriver;

/* Filled in once cudaring_driver_load() has succeeded. */
extern CudaRingDriver cudaring_driver;

/* Fails with CUDARING_ERROR_NOT_FOUND where there is no driver or no visible GPU, and with
 * another code where there is one that does not work. */
gboolean cudaring_driver_load (GError **error);

/* Runs @load once in the process, and gives its verdict at each call. */
gboolean cudaring_load_once (GOnce *once, gboolean (*load) (GError **error), GError **error);

/* A function that not every driver has, or NULL */
gpointer cudaring_driver_find (const gchar *name);

gboolean cudaring_driver_check (CUresult result, const gchar *call, GError **error);
#define CUDARING_CU(error, function, ...) \
  cudaring_driver_check (cudaring_driver.function (__VA_ARGS__), #function, error)

/* Makes a GstCudaContext current until the end of the scope. If that fails, so does the next call.
 * Meanwhile a look at an event, or an allocation, does not spoil a graph that the program captures.
 */
#define CUDARING_IN_CONTEXT(context) \
  [[gnu::cleanup (cudaring_driver_leave), maybe_unused]] CudaRingVisit visit = \
      cudaring_driver_enter (context)

typedef struct {
  gboolean entered;
  CUstreamCaptureMode mode; /* the thread's own */
} CudaRingVisit;

static inline CudaRingVisit
cudaring_driver_enter (GstCudaContext *context)
{
  CudaRingVisit visit = {
    cudaring_driver.cuCtxPushCurrent (gst_cuda_context_get_handle (context)) == CUDA_SUCCESS,
    CU_STREAM_CAPTURE_MODE_RELAXED,
  };

  cudaring_driver.cuThreadExchangeStreamCaptureMode (&visit.mode);
  return visit;
}

static inline void
cudaring_driver_leave (CudaRingVisit *visit)
{
  cudaring_driver.cuThreadExchangeStreamCaptureMode (&visit->mode);
  if (visit->entered)
    cudaring_driver.cuCtxPopCurrent (&(CUcontext) { NULL });
}

gint cudaring_driver_count_gpus (void);
/* The number under which this process sees the GPU with @uuid, or -1. */
gint cudaring_driver_find_gpu (const guint8 *uuid);

/* The process's one wrapper of a GPU's primary context, which PyTorch and CuPy use too. */
GstCudaContext *cudaring_driver_get_primary_context (gint id, GError **error);
/* Whether the primary context of GPU @id is in use, and is not @context */
gboolean cudaring_driver_has_other_primary (GstCudaContext *context, gint id);
