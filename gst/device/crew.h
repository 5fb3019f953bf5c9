/* SPDX-License-Identifier: MIT */
/* Spreads the rows of a host kernel or a copy over the processors. */
#pragma once

#include "device/device.h"

/* Returns when all @height rows are done. The caller's thread works too. @cost is the
 * time that the work took last, summed over the threads, or 0; it is brought up to date. */
void cudaring_crew_run (
    CudaRingHostFunction function, gconstpointer args, guint width, guint height, gint64 *cost);
