/* SPDX-License-Identifier: MIT */
/* A perspective warp. `matrix` takes input to output, row by row, as for OpenCV's warpPerspective.
 * What lies outside the input is black. */
#pragma param matrix = [1, 0, 0, 0, 1, 0, 0, 0, 1]
#pragma samples 4
#pragma cell 4 2

const float *m = matrix;
/* By the adjugate, which is the inverse but for a factor that cancels */
#define WARP_ROW(i, j) \
  ((m[3 + i] * m[6 + j] - m[3 + j] * m[6 + i]) * x + (m[j] * m[6 + i] - m[i] * m[6 + j]) * y + \
      (m[i] * m[3 + j] - m[j] * m[3 + i]))

float near = 1 / WARP_ROW (0, 1), u = WARP_ROW (1, 2) * near, v = WARP_ROW (2, 0) * near;
pixel p = sample_or_black (u, v);

r = p.r, g = p.g, b = p.b, a = p.a;
