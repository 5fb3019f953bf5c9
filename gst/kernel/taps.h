/* SPDX-License-Identifier: MIT */
/* The tables of a resampling, worked out in double precision and laid out for the kernel. */
#pragma once

#include "kernel/args.h"

#include <glib.h>

/* The most source samples behind one output sample */
gint cudaring_axis_count_taps (const CudaRingAxis *axis);

/* Tiles' way down the source */
typedef struct {
  CudaRingStepping stepping;
  gint n_groups;
  gint batch; /* the most steps to read at once; set to what suits their number */
} CudaRingDescent;

/* The tables for tiles or, with no @descent, for gathering. The pointers in @taps are offsets into
 * the result. */
GBytes *cudaring_taps_build (CudaRingTaps *taps, const CudaRingAxis *across,
    const CudaRingAxis *down, CudaRingDescent *descent);
void cudaring_taps_rebase (CudaRingTaps *taps, const guint8 *base);

/* For tiles that make their own tables, and read a @batch of steps at once: sets all but the
 * pointers. Returns the bytes that one strip's tables take. */
gsize cudaring_taps_outline (
    CudaRingTaps *taps, const CudaRingAxis *across, const CudaRingAxis *down, gint batch);
