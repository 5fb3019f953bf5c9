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

#define LEVEL_SCALE(c) ((float) (IN_SCALE (c) / LEVEL_UNIT (IN_DEPTH (c))))

/* Sample @i of component @c among @words, as it is stored */
INLINE float
decode_level (const unsigned *words, int c, int i)
{
  int size = ELEMENT (IN_STEP (c));

  return get_level (words, i * IN_STEP (c) + IN_BIT (c) / (8 * size) * size, size,
      IN_BIT (c) % (8 * size), IN_DEPTH (c));
}

INLINE float
to_value (float level, int c)
{
  float value = level * LEVEL_SCALE (c);

  if (IN_OFFSET (c) != 0)
    value += (float) IN_OFFSET (c);
  return IN_CLAMPS ? saturate (value) : value;
}

#define decode_sample(words, c, i) to_value (decode_level (words, c, i), c)

/* Tiles are given their @rows, and cells their @y. */
INLINE void
fetch (const CudaRingImage *in, Raw *raw, int x, int y, const CudaRingRows *rows)
{
  UNROLLED (p, IN_PLANES) {
    const int unit = IN_UNIT (p), n = READ_W >> IN_WIDE (p), before = IN_TALL (p) && ROWS_BEFORE,
              after = IN_TALL (p) && BLENDS_Y;
    int first = x >> IN_WIDE (p), last = (in->width - 1) >> IN_WIDE (p);

    if (unit == 0)
      continue;
    EACH_OF (k, before + (READ_H >> IN_TALL (p)) + after, RAW_ROWS) {
      int row = GROUPS
          ? rows->of[IN_TALL (p)][k % CUDARING_STEP_ROWS]
          : clamp ((y >> IN_TALL (p)) + k - before, 0, (in->height - 1) >> IN_TALL (p));
      unsigned *words = raw->rows[p][k + 1 - before], *sides = raw->sides[p][k + 1 - before];

      if (!IN_RAGGED || first + n - 1 <= last)
        load_bytes (words, 0, address_of (in, p, first * unit, row), n * unit, IN_ALIGN (p));
      else
        EACH_OF (i, n, READ_W)
          load_bytes (words, i * unit, address_of (in, p, min (first + i, last) * unit, row), unit,
              IN_ALIGN (p));

      if (IN_WIDE (p) && BLENDS_X) {
        load_bytes (
            sides, 0, address_of (in, p, max (first - 1, 0) * unit, row), unit, IN_ALIGN (p));
        load_bytes (sides + 1, 0, address_of (in, p, min (first + n, last) * unit, row), unit,
            IN_ALIGN (p));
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

      line[i] =
          BLENDS_Y && down.share != 0 ? mix (above, rows[2 + down.before][i], down.share) : above;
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
load_level (const CudaRingImage *in, int c, int x, int y)
{
  unsigned words[2];

  load_bytes (words, 0, address_of (in, IN_PLANE (c), x * IN_STEP (c), y), IN_STEP (c),
      IN_ALIGN (IN_PLANE (c)));
  return decode_level (words, c, 0);
}

/* The chroma samples behind one or two pixels along an axis, and their shares in each */
typedef struct {
  int n, at[3];
  float shares[2][3];
} Footprint;

/* If the samples can be taken @in_a_row, that saves working out their addresses. */
INLINE Footprint
find_footprint (int first, int n_pixels, int size, int sub, int site, bool in_a_row)
{
  const bool blends = sub && site != SITE_NEAREST;
  const int last = (size - 1) >> sub;
  Between between = locate (first, sub, site);
  Footprint footprint = { !blends ? n_pixels : n_pixels == 2 && site == SITE_CENTRED ? 3 : 2 };
  int start = in_a_row ? clamp (between.before, 0, last + 1 - footprint.n) : between.before;

  UNROLLED (k, 3) {
    footprint.at[k] = !blends ? (first + k) >> sub
        : in_a_row            ? start + k
                              : clamp (start + k, 0, last);
    UNROLLED (i, 2) {
      float place = (float) (between.before - start) + between.share + 0.5f * (float) i;

      footprint.shares[i][k] =
          saturate (1 - fabsf ((in_a_row ? clamp (place, 0, footprint.n - 1) : place) - (float) k));
    }
  }
  return footprint;
}

/* @offset + @scale times the @values of a footprint at its pixel @i */
INLINE float
blend (const Footprint *footprint, const float *values, int i, float scale, float offset)
{
  UNROLLED (k, 3)
    if (k < footprint->n)
      offset += footprint->shares[i][k] * scale * values[k];
  return offset;
}

/* @width x @height pixels, 1 or 2 each way, from @x and @y. They are within the source. */
INLINE void
load_patch (const CudaRingImage *in, int x, int y, int width, int height, pixel patch[2][2])
{
  Footprint across = find_footprint (x, width, in->width, IN_SUB_X, IN_SITE_X, !IN_NARROW);
  Footprint down = find_footprint (y, height, in->height, IN_SUB_Y, IN_SITE_Y, false);
  float lines[4][2][3];

  UNROLLED (c, 4) {
    UNROLLED (k, 3) {
      float column[3] = { 0, 0, 0 };

      UNROLLED (n, 3)
        if (IS_SUBSAMPLED (c) && k < across.n && n < down.n)
          column[n] = load_level (in, c, across.at[k], down.at[n]);
      UNROLLED (j, 2)
        lines[c][j][k] = BLENDS_Y ? blend (&down, column, j, LEVEL_SCALE (c), (float) IN_OFFSET (c))
                                  : to_value (column[j], c);
    }
  }

  UNROLLED (n, 4) {
    const int i = n % 2, j = n / 2;
    float v[4];

    if (i >= width || j >= height)
      continue;
    UNROLLED (c, 4)
      v[c] = !IN_HAS (c)       ? c == 3
          : !IS_SUBSAMPLED (c) ? to_value (load_level (in, c, x + i, y + j), c)
          : BLENDS_X           ? blend (&across, lines[c][j], i, 1, 0)
                               : lines[c][j][i];
    patch[j][i] = to_rgb (make_pixel (v[0], v[1], v[2], v[3]));
  }
}

INLINE pixel
load_pixel (const CudaRingImage *in, int x, int y)
{
  pixel patch[2][2];

  load_patch (in, x, y, 1, 1, patch);
  return patch[0][0];
}
