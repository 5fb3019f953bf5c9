/* SPDX-License-Identifier: MIT */
/* Source text to machine code, through the disk cache. A fault in the source is
 * CUDARING_ERROR_INVALID, with the compiler's messages. */
#pragma once

#include "device/device.h"

/* A cubin for sm_@architecture. NVRTC is opened at run time, and needs no GPU. */
GBytes *cudaring_nvrtc_compile (
    const CudaRingKernelSource *source, guint architecture, GError **error);
/* Opens NVRTC, which takes 20 ms, so that a first frame need not wait for that. Returns a text that
 * tells this build of it from others. */
const gchar *cudaring_nvrtc_prepare (GError **error);

/* A shared library for this machine's processor, made by `cc` */
GBytes *cudaring_cc_compile (const CudaRingKernelSource *source, GError **error);
