/* SPDX-License-Identifier: MIT */
/* Spreads a host kernel's rows over the processors. */
#pragma once

#include "device/device.h"

/* Returns when all @height rows are done. The caller's thread works too. */
void cudaring_crew_run (
    CudaRingHostFunction function, gconstpointer args, guint width, guint height);
