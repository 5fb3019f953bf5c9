/* SPDX-License-Identifier: MIT */
/* How far each colour is from the previous frame's, times `scale` */
#pragma param scale = 1, min = 0, max = 1000

r = scale * fabsf (r - previous.r);
g = scale * fabsf (g - previous.g);
b = scale * fabsf (b - previous.b);
