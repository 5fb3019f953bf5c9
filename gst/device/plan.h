/* SPDX-License-Identifier: MIT */
/* A transfer plan: the strided pieces that take a frame from one layout to another. It is built
 * once for a pair of layouts, and run from each frame's addresses. */
#pragma once

#include "device/device.h"
#include "device/layout.h"

typedef struct {
  GstVideoInfo src, dst;
  GArray *pieces; /* of CudaRingPiece */
  gsize size;     /* the bytes that it moves */
  gint64 cost;    /* of its last run on the host */
} CudaRingPlan;

/* The layouts have one format and size. @plan starts zeroed, and is rebuilt only if they changed,
 * which gives TRUE. */
gboolean cudaring_plan_update (
    CudaRingPlan *plan, const GstVideoInfo *src, const GstVideoInfo *dst);
/* Makes two plans that do the work of @plan by way of its size in staging memory. Each part of the
 * second needs only that part of the first. Both start zeroed. */
void cudaring_plan_chain (const CudaRingPlan *plan, CudaRingPlan *first, CudaRingPlan *second);

/* On the host, a large frame is shared among threads. */
gboolean cudaring_plan_run (CudaRingPlan *plan, CudaRingDevice *device, GstCudaStream *stream,
    const guint8 *src, guint8 *dst, GError **error);
/* Runs the parts from @first up to @end, of @n_parts that are about equal. */
gboolean cudaring_plan_run_parts (const CudaRingPlan *plan, guint first, guint end, guint n_parts,
    CudaRingDevice *device, GstCudaStream *stream, const guint8 *src, guint8 *dst, GError **error);
void cudaring_plan_clear (CudaRingPlan *plan);
