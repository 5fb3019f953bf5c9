/* SPDX-License-Identifier: MIT */
/* What a device implements. A NULL entry means that the device has nothing to do there. */
#pragma once

#include "device/device.h"

struct CudaRingDeviceOps {
  /* Device memory, made or (with a descriptor) imported, and the pinning of mapped memory */
  gboolean (*map_block) (CudaRingBlock *block, int fd, GError **error);
  gboolean (*pin_block) (CudaRingBlock *block, CudaRingDevice *device, GError **error);
  void (*release_block) (CudaRingBlock *block);
  gboolean (*admit) (CudaRingBlock *block, CudaRingDevice *guest, GError **error);
  gboolean (*reach) (CudaRingDevice *device, CudaRingDevice *other);

  gboolean (*new_stream) (CudaRingDevice *device, GstCudaStream **stream, GError **error);
  gboolean (*sync) (CudaRingDevice *device, GstCudaStream *stream, GError **error);
  gboolean (*order) (
      CudaRingDevice *device, GstCudaStream *stream, GstCudaStream *other, GError **error);
  gboolean (*join) (CudaRingDevice *device, gpointer stream, gpointer other, GError **error);
  gboolean (*copy) (CudaRingDevice *device, GstCudaStream *stream, const CudaRingPiece *piece,
      const guint8 *src, guint8 *dst, GError **error);
  gboolean (*clear) (
      CudaRingDevice *device, GstCudaStream *stream, guint8 *data, gsize size, GError **error);

  /* These two take a CUstream. */
  gboolean (*is_idle) (CudaRingDevice *device, gpointer stream);
  /* Creates *@event if it is NULL. With no @stream, it marks all the device's work. Only a
   * @blocking event can be slept on, and it costs more. */
  gboolean (*record_event) (
      CudaRingDevice *device, gpointer stream, gboolean blocking, gpointer *event, GError **error);
  /* TRUE once the event has happened, or has failed with @error */
  gboolean (*poll_event) (
      CudaRingDevice *device, gpointer event, gboolean blocking, GError **error);
  gboolean (*await_event) (GstCudaStream *stream, gpointer event, GError **error);
  void (*free_event) (CudaRingDevice *device, gpointer event);

  gboolean (*compile) (CudaRingKernel *kernel, const CudaRingKernelSource *source, GError **error);
  gboolean (*launch) (CudaRingKernel *kernel, GstCudaStream *stream, gconstpointer args,
      guint width, guint height, GError **error);
  void (*unload) (CudaRingKernel *kernel);
};

CudaRingDevice *cudaring_device_alloc (const CudaRingDeviceOps *ops);
