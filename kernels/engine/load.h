/* SPDX-License-Identifier: MIT */
/* From the source's bytes to pixels: a block at a time, or one from anywhere. Nothing outside the
 * source's rectangle is read. */

#define IS_SUBSAMPLED(c) (IS_CHROMA (c) && (IN_SUB_X || IN_SUB_Y))
#define UP_X (IN_SUB_X - KEEP_X)
#define UP_Y (IN_SUB_Y - KEEP_Y)
#define BLENDS_X (UP_X && IN_SITE_X != SITE_NEAREST)
#define BLENDS_Y (UP_Y && IN_SITE_Y != SITE_NEAREST)
#define CHROMA_W (READ_W >> IN_SUB_X)
#define RAW_ROWS (READ_H + 2)
/* A block needs the row of chroma after its own. Between centred rows it needs the one before as
 * well, unless it starts at an odd row, which READ_ODD says. */
#define ROWS_BEFORE (BLENDS_Y && IN_SITE_Y == SITE_CENTRED && !READ_ODD)

/* A block's bytes. Row 0 is the one above it, and `sides` has the samples to its left and right. */
typedef struct {
  unsigned rows[IN_PLANES][RAW_ROWS][(READ_W * IN_MAX_STEP + 3) / 4];
  unsigned sides[IN_PLANES][RAW_ROWS][2];
} Raw;

/* Where a pixel lies among the chroma samples */
typedef struct {
  int before;
  float share;
} Between;

INLINE Between
locate (int i, int sub, int site)
{
  int quarters = 2 * i - (site == SITE_CENTRED);
  Between exactly = { i >> sub, 0 }, between = { quarters >> 2, (float) (quarters & 3) / 4 };

  return sub && site != SITE_NEAREST ? between : exactly;
}

/* Sample @i of component @c among @words */
INLINE float
decode_sample (const unsigned *words, int c, int i)
{
  int size = ELEMENT (IN_STEP (c));
  float level = get_level (words, i * IN_STEP (c) + IN_BIT (c) / (8 * size) * size, size,
      IN_BIT (c) % (8 * size), IN_DEPTH (c));
  float value = level * (float) (IN_SCALE (c) / LEVEL_UNIT (IN_DEPTH (c)));

  if (IN_OFFSET (c) != 0)
    value += (float) IN_OFFSET (c);
  return IN_CLAMPS ? saturate (value) : value;
}

INLINE void
fetch (const CudaRingImage *in, Raw *raw, int x, int y)
{
  UNROLLED (p, IN_PLANES) {
    const int unit = IN_UNIT (p), n = READ_W >> IN_WIDE (p), before = IN_TALL (p) && ROWS_BEFORE, after = IN_TALL (p) && BLENDS_Y;
    int first = x >> IN_WIDE (p), last = (in->width - 1) >> IN_WIDE (p);

    if (unit == 0)
      continue;
    EACH_OF (k, before + (READ_H >> IN_TALL (p)) + after, RAW_ROWS) {
      int row = clamp ((y >> IN_TALL (p)) + k - before, 0, (in->height - 1) >> IN_TALL (p));
      unsigned *words = raw->rows[p][k + 1 - before], *sides = raw->sides[p][k + 1 - before];

      if (!IN_RAGGED || first + n - 1 <= last)
        load_bytes (words, 0, address_of (in, p, first * unit, row), n * unit, IN_ALIGN (p));
      else
        EACH_OF (i, n, READ_W)
 load_bytes (words, i * unit, address_of (in, p, min (first + i, last) * unit, row), unit, IN_ALIGN (p));

      if (IN_WIDE (p) && BLENDS_X) {
        load_bytes (sides, 0, address_of (in, p, max (first - 1, 0) * unit, row), unit, IN_ALIGN (p));
        load_bytes (sides + 1, 0, address_of (in, p, min (first + n, last) * unit, row), unit, IN_ALIGN (p));
      }
    }
  }
}

INLINE void
decode_chroma (const Raw *raw, Block *block, int c)
{
  float rows[RAW_ROWS][CHROMA_W + 2], line[CHROMA_W + 2];
  const int p = IN_PLANE (c);

  EACH (n, ROWS_BEFORE + (READ_H >> IN_SUB_Y) + BLENDS_Y) {
    int k = n + 1 - ROWS_BEFORE;

    EACH (i, CHROMA_W)
      rows[k][1 + i] = decode_sample (raw->rows[p][k], c, i);
    rows[k][0] = BLENDS_X ? decode_sample (raw->sides[p][k], c, 0) : 0;
    rows[k][CHROMA_W + 1] = BLENDS_X ? decode_sample (raw->sides[p][k] + 1, c, 0) : 0;
  }

  EACH (j, READ_H >> KEEP_Y) {
    Between down = locate (j + READ_ODD, UP_Y, IN_SITE_Y);

    EACH (i, CHROMA_W + 2) {
      float above = rows[1 + down.before][i];

      line[i] = BLENDS_Y && down.share != 0 ? mix (above, rows[2 + down.before][i], down.share) : above;
    }
    EACH (i, CHROMA_W) {
      UNROLLED (k, 1 << UP_X) {
        Between across = locate (k, UP_X, IN_SITE_X);
        float left = line[1 + i + across.before];

        AT (block, c, (i << UP_X) + k, j) =
            across.share != 0 ? mix (left, line[2 + i + across.before], across.share) : left;
      }
    }
  }
}

INLINE void
decode (const Raw *raw, Block *block)
{
  if (IS_SUBSAMPLED (1)) {
    decode_chroma (raw, block, 1);
    decode_chroma (raw, block, 2);
  }

  EACH (j, READ_H) {
    EACH (i, READ_W) {
      float v[4];

      UNROLLED (c, 4)
        v[c] = !IN_HAS (c)      ? c == 3
            : IS_SUBSAMPLED (c) ? AT (block, c, i, j)
                                : decode_sample (raw->rows[IN_PLANE (c)][1 + j], c, i);

      pixel p = to_rgb (make_pixel (v[0], v[1], v[2], v[3]));
      UNROLLED (c, 4)
        if (!RAW_YUV || (IN_HAS (c) && !IS_SUBSAMPLED (c)))
          AT (block, c, i, j) = CHANNEL (p, c);
    }
  }
}

INLINE float
load_sample (const CudaRingImage *in, int c, int x, int y)
{
  unsigned words[2];

  load_bytes (words, 0, address_of (in, IN_PLANE (c), x * IN_STEP (c), y), IN_STEP (c),
      IN_ALIGN (IN_PLANE (c)));
  return decode_sample (words, c, 0);
}

INLINE float
load_chroma (const CudaRingImage *in, int c, int x, int y)
{
  Between across = locate (x, IN_SUB_X, IN_SITE_X), down = locate (y, IN_SUB_Y, IN_SITE_Y);
  int left = max (across.before, 0), right = min (across.before + 1, (in->width - 1) >> IN_SUB_X);
  float rows[2];

  UNROLLED (k, 1 + BLENDS_Y) {
    int row = clamp (down.before + k, 0, (in->height - 1) >> IN_SUB_Y);

    rows[k] = load_sample (in, c, left, row);
    if (BLENDS_X)
      rows[k] = mix (rows[k], load_sample (in, c, right, row), across.share);
  }
  return BLENDS_Y ? mix (rows[0], rows[1], down.share) : rows[0];
}

/* @x and @y are within the source. */
INLINE pixel
load_pixel (const CudaRingImage *in, int x, int y)
{
  float v[4];

  UNROLLED (c, 4)
    v[c] = !IN_HAS (c)      ? c == 3
        : IS_SUBSAMPLED (c) ? load_chroma (in, c, x, y)
                            : load_sample (in, c, x, y);
  return to_rgb (make_pixel (v[0], v[1], v[2], v[3]));
}
