/* SPDX-License-Identifier: MIT */
/* The one way to copy a frame between two buffers, wherever they lie. For one thread. */
#pragma once

#include "cudaring/stats.h"
#include "device/route.h"

#include <gst/video/video.h>

/* In bytes. A smaller transfer is over sooner than two streams are put in order. */
#define CUDARING_WORTH_A_STREAM (1 << 20)

typedef struct CudaRingCopier CudaRingCopier;

/* The route of each copy goes into @stats, and warnings go to @owner's bus. */
CudaRingCopier *cudaring_copier_new (GstElement *owner, CudaRingStats *stats);
void cudaring_copier_free (CudaRingCopier *copier);
/* Lets go of the devices and the staging memory. */
void cudaring_copier_reset (CudaRingCopier *copier);

/* For copies from CUDA memory to CUDA memory. Any but AUTO is taken within one context too. */
void cudaring_copier_set_route (CudaRingCopier *copier, CudaRingRoute route);

/* A copy into CUDA memory that has a stream is only queued there, and one into a pinned slot is
 * waited for by whoever maps that. Any other is complete on return. @src is kept for as long as it
 * is being read. */
gboolean cudaring_copier_copy (CudaRingCopier *copier, const GstVideoInfo *info, GstBuffer *src,
    GstBuffer *dst, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CudaRingCopier, cudaring_copier_free)
