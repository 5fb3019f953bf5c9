/* SPDX-License-Identifier: MIT */
/* A Gaussian blur of `sigma` pixels, cut off at three times that: across, and then down. */
#pragma param sigma 1 0 100
#pragma samples 13

/* From one tap to the next, the weight falls by a ratio that itself falls by a constant one. */
#define BLUR(dx, dy) \
  float ratio = power (2, -0.72134752f / (sigma * sigma)), fall = ratio * ratio; \
  float weight = 1, total = 1; \
  for (int i = 1, radius = (int) ceilf (3 * sigma); i <= radius; i++) { \
    pixel p = sample (x - i * dx, y - i * dy), q = sample (x + i * dx, y + i * dy); \
    weight *= ratio; \
    ratio *= fall; \
    total += 2 * weight; \
    r += weight * (p.r + q.r); \
    g += weight * (p.g + q.g); \
    b += weight * (p.b + q.b); \
    a += weight * (p.a + q.a); \
  } \
  total = 1 / total; \
  r *= total, g *= total, b *= total, a *= total

BLUR (1, 0);
#pragma pass
BLUR (0, 1);
