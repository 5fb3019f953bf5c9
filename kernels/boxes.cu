/* SPDX-License-Identifier: MIT */
/* Outlines each region of interest, `thickness` pixels inward, in a colour that follows from its
 * label. Unless `labels` is 0, the label is written above it. */
#pragma param thickness = 2, min = 0, max = 1000
#pragma param labels = 1, min = 0, max = 1

for_regions (box) {
  int inset = min (min (x - box->x, box->x + box->width - 1 - x),
      min (y - box->y, box->y + box->height - 1 - y));

  if (!(inset >= 0 && inset < thickness) && !(labels && in_caption (box)))
    continue;

  /* A bright hue, on which black letters can be read */
  float hue = box->hash % 24 / 4.0f, lit = !(labels && in_letter (box));
  r = lit * mix (0.3f, 1, saturate (fabsf (hue - 3) - 1));
  g = lit * mix (0.3f, 1, saturate (2 - fabsf (hue - 2)));
  b = lit * mix (0.3f, 1, saturate (2 - fabsf (hue - 4)));
  a = 1;
}
