/* SPDX-License-Identifier: MIT */
/* Pixels as floats, and the terms in which the generator describes a format.
 *
 * For the source (IN_) and the target (OUT_), by component: HAS, PLANE, STEP (bytes from one sample
 * to the next), BIT (the lowest, within those), DEPTH, and the SCALE and OFFSET between a stored
 * level and a float. By plane: UNIT (the bytes that repeat), WIDE and TALL (log2 of the pixels that
 * a unit covers) and ALIGN. Components 1 and 2 are subsampled by SUB_X and SUB_Y, at SITE_X and
 * SITE_Y. Along an axis with KEEP_X or KEEP_Y, chroma stays subsampled from load to store. */

#define SITE_NEAREST 0
#define SITE_COSITED 1
#define SITE_CENTRED 2

#define IS_CHROMA(c) ((c) == 1 || (c) == 2)
/* The integer type, by its size, in which a step or a unit is handled */
#define ELEMENT(bytes) ((bytes) % 4 == 0 ? 4 : (bytes) % 2 == 0 ? 2 : 1)

/* Cosited chroma is filtered from the pixels on both sides, and so from one before the cell. */
#define HALO_X (OUT_SUB_X && OUT_SITE_X == SITE_COSITED)
#define HALO_Y (OUT_SUB_Y && OUT_SITE_Y == SITE_COSITED)

/* Where the matrix is skipped, r, g and b hold Y, U and V. */
typedef struct {
  float r, g, b, a;
} pixel;

#define CHANNEL(p, c) PICK (c, (p).r, (p).g, (p).b, (p).a)

/* Rows of pixels, a channel at a time, with room for row and column -1 */
#define PIXELS(width, height) \
  struct __attribute__ ((aligned (4 * MARGIN))) { \
    float v[4][1 + (height)][MARGIN + (width)]; \
  }
#define AT(pixels, c, i, j) (pixels)->v[c][1 + (j)][MARGIN + (i)]
#define GET(pixels, i, j) \
  make_pixel (AT (pixels, 0, i, j), AT (pixels, 1, i, j), AT (pixels, 2, i, j), \
      IN_HAS (3) ? AT (pixels, 3, i, j) : 1)
#define PUT(pixels, i, j, p) \
  UNROLLED (c_, 4) \
  AT (pixels, c_, i, j) = CHANNEL (p, c_)

/* A cell is what one thread stores, and a block is what it loads. */
typedef PIXELS (CELL_W, CELL_H) Cell;
#if GROUPS
typedef PIXELS (READ_W, READ_H) Block;
#else
typedef Cell Block;
#endif

#define clamp(v, low, high) min (max (v, low), high)

INLINE float
mix (float from, float to, float share)
{
  return from + share * (to - from);
}

INLINE pixel
make_pixel (float r, float g, float b, float a)
{
  pixel p = { r, g, b, a };

  return p;
}

INLINE pixel
saturate_pixel (pixel p)
{
  return make_pixel (saturate (p.r), saturate (p.g), saturate (p.b), saturate (p.a));
}

INLINE unsigned char *
address_of (const CudaRingImage *image, int plane, int byte, int y)
{
  KNOW_GLOBAL (image->data[plane]);
  return image->data[plane] + byte + (long long) y * image->pitch[plane];
}

/* @value, from 0 to 1, as the nearest level in the low @depth bits. The others are not 0. */
INLINE unsigned
quantize (float value, int depth)
{
  return float_bits (value * (float) ((1 << depth) - 1) + 0x1p23f);
}
