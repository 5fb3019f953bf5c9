/* SPDX-License-Identifier: MIT */
/* Reads a file of statements, an operation's or the user's, into a chain that is being made: its
 * pragmas, its parameters and its stages. */
#pragma once

#include "kernel/chain.h"
#include "kernel/syntax.h"

/* Unless it is @built_in, code that declares no parameter takes whichever @settings there are. */
gboolean cudaring_chain_add_statements (CudaRingChain *chain, const CudaRingChain *previous,
    const CudaRingCode *code, GArray *settings, gboolean built_in, GError **error);
gboolean cudaring_chain_add_values (
    CudaRingChain *chain, const CudaRingSetting *setting, GError **error);
