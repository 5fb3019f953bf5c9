/* SPDX-License-Identifier: MIT */
/* A Gaussian blur of `sigma` pixels, cut off at three times that: across, and then down. */
#pragma param sigma = 1, min = 0, max = 100
#pragma bound taps = 3 * sigma : 3 6 9
#pragma samples 6

#define BLUR(dx, dy) \
  float fall = -0.72134752f / (sigma * sigma), total = 1; \
  UNROLLED (n, taps) { \
    int i = n + 1; \
    pixel p = sample (x - i * dx, y - i * dy), q = sample (x + i * dx, y + i * dy); \
    float weight = exp2f (fall * (i * i)) * (n < 3 * sigma); \
    total += 2 * weight; \
    r += weight * (p.r + q.r); \
    g += weight * (p.g + q.g); \
    b += weight * (p.b + q.b); \
    a += weight * (p.a + q.a); \
  } \
  total = 1 / total; \
  r *= total, g *= total, b *= total, a *= total

#pragma cell 8 1
BLUR (1, 0);
#pragma pass
#pragma cell 1 8
BLUR (0, 1);
