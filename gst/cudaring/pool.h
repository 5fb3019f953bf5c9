/* SPDX-License-Identifier: MIT */
/* A GstBufferPool over a store. It has no maximum and never waits. */
#pragma once

#include "cudaring/store.h"

typedef enum {
  CUDARING_FILLED_BY_KERNELS,   /* on the pool's stream */
  CUDARING_FILLED_BY_TRANSFERS, /* which need fenced slots to run beside the work there */
} CudaRingFilling;

/* Makes a pool, configured for @caps, and puts it first in the allocation @query. The pool
 * decides the layout; the rest comes from @format. With no @store it has a private one. Failures to
 * allocate go to @owner's bus. */
gboolean cudaring_pool_offer (GstQuery *query, GstCaps *caps, CudaRingStore *store,
    const CudaRingSlotFormat *format, GstElement *owner);
/* For a producer, with downstream's answer to @query: configures its pool if that suits @format,
 * and otherwise puts a private one in its place. A pool that has a stream keeps it. */
gboolean cudaring_pool_decide (GstQuery *query, const CudaRingSlotFormat *format,
    CudaRingFilling filling, GstElement *owner, GError **error);
/* That of the first pool in @query, or NULL */
GstCudaStream *cudaring_query_get_stream (GstQuery *query);
