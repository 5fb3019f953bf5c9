/* SPDX-License-Identifier: MIT */
/* What operations can use, and how they are run on a cell. The generator appends them, with the two
 * functions that call them. */

/* Only the thread that stores a pixel owns it. Others may compute it too, as a halo or a sample. */
#define STAGE(name) \
  INLINE pixel name (const CudaRingArgs *cudaring, pixel cudaring_in, const int x, const int y, \
      bool cudaring_owns)
#define RUN_STAGE(name) \
  cudaring_in = saturate_pixel (name (cudaring, cudaring_in, x, y, cudaring_owns));
/* One that takes a mean in laps */
#define LAP_STAGE \
  INLINE pixel run_lap (const CudaRingArgs *cudaring, pixel cudaring_in, const int x, const int y, \
      const int lap, float *cudaring_total)

/* A stage is BEGIN_STAGE, its parameters, a block of BEGIN_CODE and its code, which returns
 * STAGE_RESULT. The code shares a block with r, g, b and a, so that declaring one again is an
 * error. */
#define BEGIN_STAGE \
  const int width = cudaring->frames.out.width, height = cudaring->frames.out.height; \
  const double t = cudaring->frames.t; \
  const long long frame = cudaring->frames.frame;
#define DECLARE_PREVIOUS \
  const pixel previous = exchange_with_past (cudaring, cudaring_in, x, y, cudaring_owns);
#define BEGIN_CODE \
  float r = cudaring_in.r, g = cudaring_in.g, b = cudaring_in.b, a = cudaring_in.a; \
  const float *cudaring_r = &r, *cudaring_g = &g, *cudaring_b = &b, *cudaring_a = &a;
#define STAGE_RESULT make_pixel (*cudaring_r, *cudaring_g, *cudaring_b, *cudaring_a)

/* The pass's operations, or those after one with laps; and those before the one that samples */
STAGE (operate);
STAGE (operate_first);

INLINE pixel
sample_whole (const CudaRingArgs *args, int x, int y)
{
  const CudaRingImage *in = &args->frames.in;

  x = clamp (x, 0, in->width - 1);
  y = clamp (y, 0, in->height - 1);
  return operate_first (args, convert_gamut (load_pixel (in, x, y)), x, y, false);
}

INLINE pixel
mix_pixels (pixel from, pixel to, float share)
{
  return make_pixel (mix (from.r, to.r, share), mix (from.g, to.g, share),
      mix (from.b, to.b, share), mix (from.a, to.a, share));
}

INLINE pixel
sample_between (const CudaRingArgs *args, float x, float y)
{
  /* This also takes care of infinities and NaN. */
  x = clamp (x, 0.0f, (float) (args->frames.in.width - 1));
  y = clamp (y, 0.0f, (float) (args->frames.in.height - 1));

  int left = (int) x, top = (int) y;
  float across = x - (float) left;
  pixel rows[2];

  UNROLLED (k, 2)
    rows[k] = mix_pixels (
        sample_whole (args, left, top + k), sample_whole (args, left + 1, top + k), across);
  return mix_pixels (rows[0], rows[1], y - (float) top);
}

/* The same, as if the input lay on opaque black */
INLINE pixel
sample_on_black (const CudaRingArgs *args, float x, float y)
{
  const CudaRingImage *in = &args->frames.in;
  float cover = saturate (min (x + 1, (float) in->width - x)) *
      saturate (min (y + 1, (float) in->height - y));

  return mix_pixels (make_pixel (0, 0, 0, 1), sample_between (args, x, y), cover);
}

#define sample_or_black(x, y) sample_on_black (cudaring, x, y)
#define IS_INTEGER(value) ((1 ? 1 : (value)) / 2 == 0)
#define sample(x, y) \
  (IS_INTEGER ((x) + (y)) ? sample_whole (cudaring, x, y) : sample_between (cudaring, x, y))

INLINE float
luma (float r, float g, float b)
{
  return 0.299f * r + 0.587f * g + 0.114f * b;
}

INLINE float
fract (float value)
{
  return value - floorf (value);
}

INLINE float
smoothstep (float low, float high, float value)
{
  float share = saturate ((value - low) / (high - low));

  return share * share * (3 - 2 * share);
}

typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;

/* Keeps @p for the next frame, at 16 bits, and returns what the last frame kept. */
INLINE pixel
exchange_with_past (const CudaRingArgs *args, pixel p, int x, int y, bool owns)
{
  /* Every PAST_WEAVE-th pixel of a row lies together, as a warp takes them. */
  int run = (args->frames.out.width + PAST_WEAVE - 1) / PAST_WEAVE;
  long long at =
      8 * ((long long) (y * PAST_WEAVE + (x & (PAST_WEAVE - 1))) * run + (unsigned) x / PAST_WEAVE);
  unsigned words[2];
  float v[4];

  UNROLLED (e, 2)
    words[e] = put_field (
        quantize (CHANNEL (p, 2 * e), 16) & 0xffff, quantize (CHANNEL (p, 2 * e + 1), 16), 16, 16);
  if (owns)
    store_bytes (args->present + at, words, 0, 8, 8);
  if (args->past && (!RUNS_OVER || (x < args->frames.out.width && y < args->frames.out.height)))
    load_bytes (words, 0, args->past + at, 8, 8);
  UNROLLED (c, 4)
    v[c] = get_level (words, c / 2 * 4, 4, c % 2 * 16, 16) * (float) (1 / LEVEL_UNIT (16) / 65535);
  return make_pixel (v[0], v[1], v[2], v[3]);
}

INLINE const CudaRingRegion *
regions_near (const CudaRingRegions *regions, int x, int y)
{
  return regions->lists +
      regions->bins[(y >> regions->bin_shift) * regions->bins_across + (x >> regions->bin_shift)];
}

#define for_regions(box) \
  for (const CudaRingRegion *box = regions_near (&cudaring->regions, \
           min (x, cudaring->frames.out.width - 1), min (y, cudaring->frames.out.height - 1)); \
      box->width; box++)

INLINE bool
is_within (int x, int y, int left, int top, int width, int height)
{
  return (unsigned) (x - left) < (unsigned) width && (unsigned) (y - top) < (unsigned) height;
}

#define in_region(box) is_within (x, y, (box)->x, (box)->y, (box)->width, (box)->height)
#define in_caption(box) \
  is_within (x, y, (box)->caption_x, (box)->caption_y, (box)->caption_width, (box)->caption_height)

INLINE bool
has_ink (const CudaRingRegions *regions, const CudaRingRegion *box, int x, int y)
{
  int dot = box->caption_height / CUDARING_CAPTION_ROWS;

  return in_caption (box) &&
      regions->ink[box->ink + (x - box->caption_x) / dot] >> (y - box->caption_y) / dot & 1;
}

#define in_letter(box) has_ink (&cudaring->regions, box, x, y)

/* Pixel @i of a cell that starts at @start, kept within the target's @size. Pixels cannot share
 * their samples after that, so a GPU, which does not mind, RUNS_OVER the edge for those that do. */
INLINE int
place_of (int start, int i, int size, bool is_ragged)
{
  return i < 0                  ? max (start + i, 0)
      : is_ragged && !RUNS_OVER ? min (start + i, size - 1)
                                : start + i;
}

#define COLUMN_OF(i) place_of (x, i, args->frames.out.width, OUT_RAGGED)
#define ROW_OF(j) place_of (y, j, args->frames.out.height, OUT_RAGGED_Y)

INLINE void
finish_pixel (const CudaRingArgs *args, Cell *cell, pixel p, int x, int y, int i, int j)
{
  const CudaRingImage *out = &args->frames.out;
  bool owns = i >= 0 && j >= 0 && (!OUT_RAGGED || x + i < out->width) &&
      (!OUT_RAGGED_Y || y + j < out->height);

  p = from_rgb (operate (args, p, COLUMN_OF (i), ROW_OF (j), owns));
  PUT (cell, i, j, p);
}

/* Finishes the cell at @x and @y. Its pixels are @INNER and those of its halo are @OUTER, both
 * written in terms of `i` and `j`. */
#define FINISH_CELL(INNER, OUTER) \
  EACH_PIXEL (finish_pixel (args, &cell, i < 0 || j < 0 ? OUTER : INNER, x, y, i, j))
