/* SPDX-License-Identifier: MIT */
/* A device's memory that only grows. */
#pragma once

#include "device/device.h"

/* Starts zeroed. */
typedef struct {
  CudaRingBlock *block;
  guint8 *data;
} CudaRingScratch;

/* What it held is lost if it grows. */
gboolean cudaring_scratch_reserve (
    CudaRingScratch *scratch, CudaRingDevice *device, gsize size, GError **error);
/* Queues a copy to its start. @data has been read on return. */
gboolean cudaring_scratch_upload (CudaRingScratch *scratch, CudaRingDevice *device,
    GstCudaStream *stream, gconstpointer data, gsize size, GError **error);
void cudaring_scratch_clear (CudaRingScratch *scratch);
