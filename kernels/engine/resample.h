/* SPDX-License-Identifier: MIT */
/* What the two kernels that scale, turn and pad have in common. CudaRingTaps explains u and v. */

#define CARRIES(c) (IN_HAS (c) || (!RAW_YUV && (c) < 3))
/* Constant where it is small, so that the loop can be unrolled */
#define N_TAPS_U(taps) (TAPS_U ? TAPS_U : (taps)->u.n_taps)

/* Tap @k of sample @n of the picture */
INLINE float
weight_of (const CudaRingWeights *axis, int n, int k)
{
  KNOW_GLOBAL (axis->weights);
  return axis->weights[k * (axis->end - axis->start) + n];
}

/* The target's pixel at @u and @v, given the filter's @sums there */
INLINE pixel
finish_resampling (const CudaRingTaps *taps, const float *sums, int u, int v)
{
  pixel p = make_pixel (sums[0], sums[1], sums[2], CARRIES (3) ? sums[3] : 1);
  bool is_padding =
      PADS && ((u < taps->u.start) | (u >= taps->u.end) | (v < taps->v.start) | (v >= taps->v.end));
  float values[4];

  if (!RAW_YUV)
    p = convert_gamut (saturate_pixel (p));
  UNROLLED (c, 4)
    values[c] = is_padding ? taps->pad[c] : CHANNEL (p, c);
  return make_pixel (values[0], values[1], values[2], values[3]);
}
