/* SPDX-License-Identifier: MIT */
/* The negative */
r = 1 - r;
g = 1 - g;
b = 1 - b;
