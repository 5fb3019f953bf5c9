/* SPDX-License-Identifier: MIT */
/* A Gaussian blur of `sigma` pixels, cut off at three times that: across, and then down. */
#pragma param sigma = 1, min = 0, max = 100
#pragma samples 6

/* Seven taps a lap */
#define BLUR(dx, dy) \
  int radius = (int) ceilf (3 * sigma); \
  float fall = -0.72134752f / max (sigma * sigma, 1e-6f), weights = 0; \
  UNROLLED (tap, 7) { \
    int i = 7 * lap - radius + tap; \
    float weight = exp2f (fall * (i * i)) * (i <= radius); \
    pixel p = sample (x + i * dx, y + i * dy); \
    weights += weight; \
    r += weight * p.r, g += weight * p.g, b += weight * p.b, a += weight * p.a; \
  } \
  total += weights

#pragma cell 8 1
#pragma laps(2 * ceilf(3 * sigma) + 1) / 7
BLUR (1, 0);

#pragma pass
#pragma cell 1 8
#pragma laps(2 * ceilf(3 * sigma) + 1) / 7
BLUR (0, 1);
