/* SPDX-License-Identifier: MIT */
/* The numbers behind kernels/engine/colour.h. */
#pragma once

#include "kernel/format.h"

/* Encoded = (1 + lift) * light ^ (1 / gamma) - lift, or light * slope below the knee */
typedef struct {
  gdouble gamma, lift, knee, slope;
} CudaRingCurve;

typedef struct {
  CudaRingCurve in, out;
  gdouble matrix[3][3]; /* between the linear RGBs */
} CudaRingGamut;

void cudaring_colour_get_weights (const CudaRingFormat *format, gdouble *kr, gdouble *kb);
/* Y, U and V of an RGB colour */
void cudaring_colour_to_yuv (const CudaRingFormat *format, gfloat colour[3]);
/* Whether @out's components can be had from @in's without going through RGB */
gboolean cudaring_colour_skips_matrix (const CudaRingFormat *in, const CudaRingFormat *out);

/* Whether primaries or transfer functions differ. One that is unknown differs from none. */
gboolean cudaring_colour_changes_gamut (const CudaRingFormat *in, const CudaRingFormat *out);
/* Refuses what would need tone mapping. */
gboolean cudaring_colour_get_gamut (
    const CudaRingFormat *in, const CudaRingFormat *out, CudaRingGamut *gamut, GError **error);
