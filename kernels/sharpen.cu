/* SPDX-License-Identifier: MIT */
/* Adds `amount` times the difference from the four neighbours. */
#pragma param amount = 1, min = 0, max = 100
#pragma samples 3
#pragma cell 4 4

pixel left = sample (x - 1, y), right = sample (x + 1, y);
pixel above = sample (x, y - 1), below = sample (x, y + 1);

r += amount * (4 * r - left.r - right.r - above.r - below.r);
g += amount * (4 * g - left.g - right.g - above.g - below.g);
b += amount * (4 * b - left.b - right.b - above.b - below.b);
