/* SPDX-License-Identifier: MIT */
/* Raises each colour to the power of 1 / `gamma`, so that values above 1 brighten. */
#pragma param gamma = 1, min = 0.01, max = 100

r = power (r, 1 / gamma);
g = power (g, 1 / gamma);
b = power (b, 1 / gamma);
