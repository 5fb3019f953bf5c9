/* SPDX-License-Identifier: MIT */
/* A GstBufferPool over a store. It has no maximum and never waits. */
#pragma once

#include "cudaring/store.h"

/* Makes a pool, configured for @caps, and puts it first in the allocation @query. The pool
 * decides the layout; the rest comes from @format. Failures to allocate go to @owner's bus. */
gboolean cudaring_pool_offer (GstQuery *query, GstCaps *caps, CudaRingStore *store,
    const CudaRingSlotFormat *format, GstElement *owner);
