/* SPDX-License-Identifier: MIT */
/* The median of each colour over 3x3 pixels */
#pragma samples 3
#pragma cell 4 4

pixel p[3][3];

UNROLLED (j, 3) {
  UNROLLED (i, 3)
    p[j][i] = sample (x + i - 1, y + j - 1);
}

#define MEDIAN_LOW(u, v, w) min (min (u, v), w)
#define MEDIAN_MID(u, v, w) max (min (u, v), min (max (u, v), w))
#define MEDIAN_HIGH(u, v, w) max (max (u, v), w)
/* With each row sorted, it is among the highest low, the middle middle and the lowest high. */
#define MEDIAN(c) \
  do { \
    float low[3], mid[3], high[3]; \
    UNROLLED (j, 3) { \
      low[j] = MEDIAN_LOW (p[j][0].c, p[j][1].c, p[j][2].c); \
      mid[j] = MEDIAN_MID (p[j][0].c, p[j][1].c, p[j][2].c); \
      high[j] = MEDIAN_HIGH (p[j][0].c, p[j][1].c, p[j][2].c); \
    } \
    float u = MEDIAN_HIGH (low[0], low[1], low[2]), v = MEDIAN_MID (mid[0], mid[1], mid[2]); \
    float w = MEDIAN_LOW (high[0], high[1], high[2]); \
    c = MEDIAN_MID (u, v, w); \
  } while (0)

MEDIAN (r);
MEDIAN (g);
MEDIAN (b);
