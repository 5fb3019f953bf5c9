/* SPDX-License-Identifier: MIT */
/* Turns each region of interest into squares, `blocks` along its longer side. A square gets the
 * mean of 4x4 of its pixels. */
#pragma param blocks = 8, min = 1, max = 1000
#pragma samples 1
#pragma cell 4 2

for_regions (box) {
  if (!in_region (box))
    continue;

  int side = max ((max (box->width, box->height) - 1) / (int) blocks + 1, 2);
  int left = x - (x - box->x) % side, top = y - (y - box->y) % side;
  int across = min (side, box->x + box->width - left),
      down = min (side, box->y + box->height - top);

  r = g = b = 0;
  ROLLED for (int i = 0; i < 16; i++)
  {
    pixel p = sample (left + (i % 4 * 2 + 1) * across / 8, top + (i / 4 * 2 + 1) * down / 8);

    r += p.r / 16, g += p.g / 16, b += p.b / 16;
  }
  break;
}
