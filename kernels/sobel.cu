/* SPDX-License-Identifier: MIT */
/* The length of each colour's 3x3 Sobel gradient, times `scale` */
#pragma param scale = 1, min = 0, max = 100
#pragma samples 3
#pragma cell 4 4

pixel p[3][3];

UNROLLED (j, 3) {
  UNROLLED (i, 3)
    p[j][i] = sample (x + i - 1, y + j - 1);
}

#define SOBEL_RISE(j, c) (p[j][2].c - p[j][0].c)
#define SOBEL_SUM(j, c) (p[j][0].c + p[j][2].c + 2 * p[j][1].c)
#define SOBEL(c) \
  do { \
    float across = SOBEL_RISE (0, c) + SOBEL_RISE (2, c) + 2 * SOBEL_RISE (1, c); \
    float down = SOBEL_SUM (2, c) - SOBEL_SUM (0, c); \
    c = scale * root (across * across + down * down); \
  } while (0)

SOBEL (r);
SOBEL (g);
SOBEL (b);
