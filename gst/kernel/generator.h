/* SPDX-License-Identifier: MIT */
/* A pass as source text: constants, the engine's files, and the operations. The text holds no size
 * and no parameter's value, so changing those needs no new kernel. */
#pragma once

#include "kernel/passes.h"

#define CUDARING_PASS_FUNCTION "cudaring_pass"

/* If @pass has a twin, that follows it in memory, and the text is for both. */
gchar *cudaring_generate (const CudaRingPass *pass, const CudaRingChain *chain, gboolean on_gpu);
