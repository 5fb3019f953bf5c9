/* SPDX-License-Identifier: MIT */
/* From a cell's pixels to the target's bytes. No other byte is written. */

#define TYPE_INTEGER 0
#define TYPE_FLOAT16 1
#define TYPE_BFLOAT16 2

#define DOWN_X (OUT_SUB_X - KEEP_X)
#define DOWN_Y (OUT_SUB_Y - KEEP_Y)

INLINE unsigned
encode_sample (float value, int c)
{
#ifdef OUT_KR
  const double span = PICK (c, 1, BLUE_SPAN (OUT_KB), RED_SPAN (OUT_KR), 1);
#else
  const double span = 1;
#endif
  const double top = OUT_TYPE == TYPE_INTEGER ? (double) ((1LL << OUT_DEPTH (c)) - 1) : 1;
  const float scale = (float) (OUT_SCALE (c) / span / top), offset = (float) (OUT_OFFSET (c) / top);
  const bool as_is = scale == 1 && offset == 0;

  if (!as_is)
    value = value * scale + offset;
  if (OUT_TYPE == TYPE_INTEGER)
    return quantize (as_is && !RAW_YUV ? value : saturate (value), OUT_DEPTH (c));

  unsigned bits = float_bits (value);
  return OUT_TYPE == TYPE_FLOAT16 ? half_bits (value)
      : OUT_TYPE == TYPE_BFLOAT16 ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16
                                  : bits;
}

/* The mean over the two pixels' width around a site. Only the values that count are evaluated. */
#define SHRINK(site, before, at, after) \
  ((site) == SITE_NEAREST          ? (at) \
          : (site) == SITE_CENTRED ? ((at) + (after)) * 0.5f \
                                   : ((before) + (after)) * 0.25f + (at) * 0.5f)

/* @columns and @rows of the cell are within the target. Past them, the last pixel repeats. */
INLINE float
shrink_across (const Cell *cell, int c, int i, int j, int columns)
{
  if (!DOWN_X)
    return AT (cell, c, i, j);

  float at = AT (cell, c, 2 * i, j), after = AT (cell, c, 2 * i + 1, j);
  return SHRINK (
      OUT_SITE_X, AT (cell, c, 2 * i - 1, j), at, OUT_ODD && 2 * i + 1 >= columns ? at : after);
}

INLINE float
shrink (const Cell *cell, int c, int i, int j, int columns, int rows)
{
  if (!DOWN_Y)
    return shrink_across (cell, c, i, j, columns);

  float at = shrink_across (cell, c, i, 2 * j, columns);
  float after = shrink_across (cell, c, i, 2 * j + 1, columns);
  return SHRINK (OUT_SITE_Y, shrink_across (cell, c, i, 2 * j - 1, columns), at,
      OUT_ODD && 2 * j + 1 >= rows ? at : after);
}

/* Unit @i of row @j of plane @p */
INLINE void
encode_unit (const Cell *cell, unsigned *words, int p, int i, int j, int columns, int rows)
{
  const int size = ELEMENT (OUT_UNIT (p));
  unsigned elements[4] = { 0, 0, 0, 0 };

  UNROLLED (c, 4) {
    if (!OUT_HAS (c) || OUT_PLANE (c) != p)
      continue;

    const int n = OUT_UNIT (p) / OUT_STEP (c);
    UNROLLED (k, n) {
      int bit = 8 * k * OUT_STEP (c) + OUT_BIT (c);
      float value = IS_CHROMA (c) ? shrink (cell, c, i, j, columns, rows)
          : c == 3 && OUT_OPAQUE  ? 1
                                  : AT (cell, c, n * i + k, j);

      unsigned *element = &elements[bit / (8 * size)], bits = encode_sample (value, c);

      *element = OUT_DEPTH (c) == 8 * size
          ? bits
          : put_field (*element, bits, bit % (8 * size), OUT_DEPTH (c));
    }
  }
  UNROLLED (e, OUT_UNIT (p) / size)
    put_element (words, i * OUT_UNIT (p) + e * size, size, elements[e]);
}

/* Where luma and chroma share a plane but not a pass, each stores its own bytes. */
INLINE void
store_unit (unsigned char *to, const unsigned *words, int p, int i)
{
  if (!OUT_SHARED)
    store_bytes (to + i * OUT_UNIT (p), words, i * OUT_UNIT (p), OUT_UNIT (p), OUT_ALIGN (p));
  UNROLLED (c, 4) {
    int at = i * OUT_UNIT (p) + OUT_BIT (c) / 8;

    if (OUT_SHARED && OUT_HAS (c))
      store_bytes (to + at, words, at, 1, 1);
  }
}

INLINE void
store (const CudaRingImage *out, const Cell *cell, int x, int y)
{
  int columns = out->width - x, rows = out->height - y;

  UNROLLED (p, OUT_PLANES) {
    const int n = CELL_W >> OUT_WIDE (p);

    if (OUT_UNIT (p) == 0)
      continue;
    EACH_OF (j, CELL_H >> OUT_TALL (p), CELL_H) {
      unsigned char *to =
          address_of (out, p, (x >> OUT_WIDE (p)) * OUT_UNIT (p), (y >> OUT_TALL (p)) + j);
      unsigned words[(CELL_W * OUT_MAX_STEP + 3) / 4];

      if (OUT_RAGGED_Y && j << OUT_TALL (p) >= rows)
        continue;
      EACH_OF (i, n, CELL_W)
        encode_unit (cell, words, p, i, j, columns, rows);
      if (!OUT_SHARED && (!OUT_RAGGED || columns >= CELL_W))
        store_bytes (to, words, 0, n * OUT_UNIT (p), OUT_ALIGN (p));
      else
        EACH_OF (i, n, CELL_W)
          if (!OUT_RAGGED || i << OUT_WIDE (p) < columns)
            store_unit (to, words, p, i);
    }
  }
}
