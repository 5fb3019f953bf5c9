/* SPDX-License-Identifier: MIT */
/* A transfer plan: the strided pieces that take a frame from one layout to another. It is built
 * once for a pair of layouts, and run from each frame's addresses. */
#pragma once

#include "device/device.h"
#include "device/layout.h"

typedef struct {
  GstVideoInfo src, dst;
  GArray *pieces; /* of CudaRingPiece */
} CudaRingPlan;

/* The layouts have one format and size. @plan starts zeroed, and is rebuilt only if they changed.
 */
void cudaring_plan_update (CudaRingPlan *plan, const GstVideoInfo *src, const GstVideoInfo *dst);
gboolean cudaring_plan_run (const CudaRingPlan *plan, CudaRingDevice *device, GstCudaStream *stream,
    const guint8 *src, guint8 *dst, GError **error);
void cudaring_plan_clear (CudaRingPlan *plan);
