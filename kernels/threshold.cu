/* SPDX-License-Identifier: MIT */
/* White where the luma is above `level`, and black elsewhere */
#pragma param level = 0.5, min = 0, max = 1

r = g = b = luma (r, g, b) > level;
