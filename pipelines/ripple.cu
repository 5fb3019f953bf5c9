/* SPDX-License-Identifier: MIT */
/* Rings that spread from the middle, as on water. It is the demo's kernel:
 *
 *   gst-launch-1.0 videotestsrc ! cudaringfilter location=ripple.cu params=depth=4 ! autovideosink
 */
#pragma param depth = 9, min = 0, max = 100

float across = x - width / 2.0f, down = y - height / 2.0f;
float distance = sqrtf (across * across + down * down) + 1;
float wave = sinf (distance / 10 - 4 * (float) fmod (t, M_PI));
pixel p = sample (x + depth * wave * across / distance, y + depth * wave * down / distance);

r = p.r + 0.1f * wave;
g = p.g + 0.1f * wave;
b = p.b + 0.1f * wave;
