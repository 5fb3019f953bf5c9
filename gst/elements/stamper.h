/* SPDX-License-Identifier: MIT */
/* Runs kernels/stamp.h on a frame, on whichever device the frame lies. */
#pragma once

#include "cudaring/surface.h"
#include "kernels/stamp.h"

/* A GstCustomMeta with the frame's `number`. A checker that finds it can also tell a frame that is
 * whole but has another frame's metadata. */
#define CUDARING_STAMP_META "CudaRingStamp"

typedef enum {
  CUDARING_STAMP_FILL,
  CUDARING_STAMP_CHECK
} CudaRingStampJob;

/* Starts zeroed. */
typedef struct {
  CudaRingDevice *device;
  CudaRingKernel *kernel;
} CudaRingStamper;

void cudaring_stamp_meta_register (void);

/* Moves to the device of @surface, and compiles there if that is new. */
gboolean cudaring_stamper_prepare (
    CudaRingStamper *stamper, CudaRingStampJob job, const CudaRingSurface *surface, GError **error);
/* Fills in the planes of @args, and queues the kernel on the surface's stream. */
gboolean cudaring_stamper_run (
    CudaRingStamper *stamper, const CudaRingSurface *surface, StampArgs *args, GError **error);
void cudaring_stamper_clear (CudaRingStamper *stamper);
