/* SPDX-License-Identifier: MIT */
/* Adds `brightness`, scales around mid-grey by `contrast`, scales the colour by `saturation`, and
 * turns it by `hue` half-circles. */
#pragma param brightness = 0, min = -1, max = 1
#pragma param contrast = 1, min = 0, max = 16
#pragma param saturation = 1, min = 0, max = 16
#pragma param hue = 0, min = -1, max = 1

float grey = luma (r, g, b), blue = b - grey, red = r - grey;
float keep = saturation * cosine ((float) M_PI * hue),
      turn = saturation * sine ((float) M_PI * hue);
/* The turn is in the plane of Cb and Cr, which are these differences over 1.772 and 1.402. */
float new_blue = keep * blue - turn * (1.772f / 1.402f) * red;
float new_red = keep * red + turn * (1.402f / 1.772f) * blue;

grey = grey * contrast + (0.5f - 0.5f * contrast + brightness);
r = grey + new_red;
g = grey - 0.299f / 0.587f * new_red - 0.114f / 0.587f * new_blue;
b = grey + new_blue;
