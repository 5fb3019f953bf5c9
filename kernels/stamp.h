/* SPDX-License-Identifier: MIT */
/* Test frames: every byte follows from the frame's number and the byte's place. This text is
 * compiled as C for the host device, and by NVRTC for CUDA.
 *
 * A frame is taken as the rows of all its planes, one under the other. A cell is 16 bytes of a row.
 */
#ifndef CUDARING_STAMP_H
#define CUDARING_STAMP_H

#ifdef __CUDACC__
#define CUDARING_KERNEL(name, Args) \
  extern "C" __global__ void name (const Args args, unsigned width, unsigned height) \
  { \
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y; \
    if (x < width && y < height) \
      name##_span (&args, x, x + 1, y); \
  }
#define CUDARING_IS_ALIGNED(address) ((unsigned long long) (address) % 16 == 0)
typedef uint4 StampVector;
#else
#define CUDARING_KERNEL(name, Args) \
  static inline void name (const void *args, unsigned width, unsigned first, unsigned end) \
  { \
    const Args copy = *(const Args *) args; \
    for (unsigned y = first; y < end; y++) \
      name##_span (&copy, 0, width, y); \
  }
#define CUDARING_IS_ALIGNED(address) 1
typedef struct __attribute__ ((packed, may_alias)) {
  unsigned x, y, z, w;
} StampVector;
#endif

#define STAMP_CELL 16
/* A frame's first word is its number times the first of these, which the second undoes. */
#define STAMP_FACTOR 0x9e3779b1u
#define STAMP_INVERSE 0x0e8b2f51u

typedef struct {
  unsigned char *data;
  long long stride;
  unsigned width, rows;
} StampPlane;

typedef struct {
  unsigned number;
  unsigned wrong_row; /* 0, or 1 + a row with a wrong byte */
} StampResult;

typedef struct {
  StampPlane planes[4];
  unsigned number;
  unsigned noise_mask;  /* filling: if not 0, scramble each word and keep these bits */
  unsigned read_number; /* checking: take the number from the first word instead */
  StampResult *result;
} StampArgs;

static inline unsigned
stamp_word (unsigned number, unsigned noise_mask, unsigned x, unsigned y)
{
  unsigned word = number * STAMP_FACTOR ^ (x * 0x85ebca6bu + y * 0xc2b2ae35u);

  if (!noise_mask)
    return word;
  word = (word ^ word >> 16) * 0x7feb352du;
  word = (word ^ word >> 15) * 0x846ca68bu;
  return (word ^ word >> 16) & noise_mask;
}

static inline StampVector
stamp_cell (unsigned number, unsigned noise_mask, unsigned cell, unsigned y)
{
  StampVector value = { stamp_word (number, noise_mask, 4 * cell, y),
    stamp_word (number, noise_mask, 4 * cell + 1, y),
    stamp_word (number, noise_mask, 4 * cell + 2, y),
    stamp_word (number, noise_mask, 4 * cell + 3, y) };

  return value;
}

static inline unsigned char
stamp_byte (unsigned number, unsigned noise_mask, unsigned x, unsigned y)
{
  return (unsigned char) (stamp_word (number, noise_mask, x / 4, y) >> x % 4 * 8);
}

/* Part of a row: cells up to `whole` go as vectors, and the bytes from `rest` to `end` singly. */
typedef struct {
  unsigned char *row;
  unsigned whole, rest, end;
} StampSpan;

static inline StampSpan
stamp_locate (const StampArgs *args, unsigned first, unsigned last, unsigned y)
{
  StampPlane plane = args->planes[0];
  StampSpan span;

  for (int i = 1; i < 4; i++) {
    if (y >= plane.rows) {
      y -= plane.rows;
      plane = args->planes[i];
    }
  }
  span.row = plane.data + y * plane.stride;
  span.end = last * STAMP_CELL < plane.width ? last * STAMP_CELL : plane.width;
  span.whole = CUDARING_IS_ALIGNED (span.row) && span.end / STAMP_CELL > first
      ? span.end / STAMP_CELL
      : first;
  span.rest = span.whole * STAMP_CELL;
  return span;
}

static inline void
stamp_fill_span (const StampArgs *args, unsigned first, unsigned last, unsigned y)
{
  StampSpan span = stamp_locate (args, first, last, y);

  for (unsigned cell = first; cell < span.whole; cell++)
    ((StampVector *) span.row)[cell] = stamp_cell (args->number, args->noise_mask, cell, y);
  for (unsigned x = span.rest; x < span.end; x++)
    span.row[x] = stamp_byte (args->number, args->noise_mask, x, y);
}

static inline void
stamp_check_span (const StampArgs *args, unsigned first, unsigned last, unsigned y)
{
  StampSpan span = stamp_locate (args, first, last, y);
  const unsigned char *start = args->planes[0].data;
  unsigned number = args->number, difference = 0;

  if (args->read_number)
    number =
        (start[0] | start[1] << 8 | start[2] << 16 | (unsigned) start[3] << 24) * STAMP_INVERSE;
  if (first == 0 && y == 0)
    args->result->number = number;

  for (unsigned cell = first; cell < span.whole; cell++) {
    StampVector is = ((const StampVector *) span.row)[cell], due = stamp_cell (number, 0, cell, y);

    difference |= (is.x ^ due.x) | (is.y ^ due.y) | (is.z ^ due.z) | (is.w ^ due.w);
  }
  for (unsigned x = span.rest; x < span.end; x++)
    difference |= span.row[x] ^ stamp_byte (number, 0, x, y);
  if (difference)
    args->result->wrong_row = y + 1;
}

CUDARING_KERNEL (stamp_fill, StampArgs)
CUDARING_KERNEL (stamp_check, StampArgs)

#endif
