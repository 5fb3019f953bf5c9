/* SPDX-License-Identifier: MIT */
/* Looks the colour up in the .cube `file`, with trilinear interpolation. */
#pragma cube file

float in[3] = { r, g, b }, share[3], out[3] = { 0, 0, 0 };
int index = 0, steps[3] = { 4, 4 * file.size, 4 * file.size *file.size };

UNROLLED (c, 3) {
  float at =
      saturate ((in[c] - file.low[c]) * (1 / (file.high[c] - file.low[c]))) * (file.size - 1);
  int before = min ((int) at, file.size - 2);

  share[c] = at - before;
  index += before * steps[c];
}
UNROLLED (corner, 8) {
  const float *entry = file.data + index;
  float weight = 1;

  UNROLLED (c, 3) {
    weight *= corner >> c & 1 ? share[c] : 1 - share[c];
    entry += corner >> c & 1 ? steps[c] : 0;
  }

  pixel p = *(const pixel *) __builtin_assume_aligned (entry, 16);
  out[0] += weight * p.r;
  out[1] += weight * p.g;
  out[2] += weight * p.b;
}
r = out[0];
g = out[1];
b = out[2];
