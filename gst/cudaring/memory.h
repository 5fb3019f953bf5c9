/* SPDX-License-Identifier: MIT */
/* The two kinds of GstMemory as which a slot appears. */
#pragma once

#include "cudaring/chunk.h"

/* As the view of @loan says. @notify gets @loan when the memory is freed. */
GstMemory *cudaring_memory_wrap (CudaRingLoan *loan, guint8 *address, GDestroyNotify notify);
