/* SPDX-License-Identifier: MIT */
/* Compiled kernels on disk. The cache is disposable: whatever goes wrong with it is a miss. */
#pragma once

#include "device/device.h"

#define CUDARING_CACHE_BYTES (64 << 20)

typedef GBytes *(*CudaRingCompileFunc) (
    const CudaRingKernelSource *source, const gchar *const *options, GError **error);

/* What @compile gives, now or in an earlier run. @compiler must differ between any two that could
 * give different code. */
GBytes *cudaring_cache_compile (const gchar *compiler, CudaRingCompileFunc compile,
    const CudaRingKernelSource *source, const gchar *const *options, GError **error);
