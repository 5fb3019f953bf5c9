/* SPDX-License-Identifier: MIT */
/* The structures that the library shares with kernels. */
#pragma once

#include "kernels/cudaring-kernel.h"
#include "kernels/engine/args.h"
