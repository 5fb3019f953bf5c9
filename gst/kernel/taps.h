/* SPDX-License-Identifier: MIT */
/* The weights of a resampling, worked out in double precision and laid out for the kernel. */
#pragma once

#include "kernel/args.h"

#include <glib.h>

typedef enum {
  CUDARING_METHOD_ANTIALIAS,
  CUDARING_METHOD_BILINEAR,
  CUDARING_METHOD_NEAREST,
  CUDARING_METHOD_BICUBIC,
  CUDARING_METHOD_LANCZOS,
} CudaRingMethod;

/* Source sample i spans i to i + 1. */
typedef struct {
  CudaRingMethod method;
  gdouble origin, pitch; /* output sample n is centred on origin + n * pitch */
  gint low, high;        /* the source samples that may be used */
  gint first, end;       /* the output samples that are picture */
  gint size;             /* with the padding */
} CudaRingAxis;

/* The most source samples behind one output sample */
gint cudaring_axis_count_taps (const CudaRingAxis *axis);

/* How tiles go down the source */
typedef struct {
  gint n_groups;
  gint period, phase; /* steps start at rows that leave this remainder */
  gboolean halo;      /* groups have the line before them too */
  gint batch;         /* the most steps to read at once; set to what suits their number */
} CudaRingStepping;

/* The tables for tiles or, with no @stepping, for gathering. The pointers in @taps are offsets into
 * the result. */
GBytes *cudaring_taps_build (CudaRingTaps *taps, const CudaRingAxis *across,
    const CudaRingAxis *down, CudaRingStepping *stepping);
void cudaring_taps_rebase (CudaRingTaps *taps, const guint8 *base);
