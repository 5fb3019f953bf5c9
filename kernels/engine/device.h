/* SPDX-License-Identifier: MIT */
/* All that differs between the devices. The other files are the same pixel code for both.
 *
 * That code works on small arrays in loops of constant length. On a GPU the loops are short and
 * unrolled, and the arrays are registers. On the host they are long, and the compiler vectorises
 * them. */

#define PICK(i, a, b, c, d) ((i) == 0 ? (a) : (i) == 1 ? (b) : (i) == 2 ? (c) : (d))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

#define OR_FIELD(word, value, shift, depth) ((word) | ((value) & ((1u << (depth)) - 1)) << (shift))

#ifdef __CUDACC__

#define INLINE static __device__ __forceinline__
#define UNROLLED(i, n) _Pragma ("unroll") for (int i = 0; i < (n); i++)
#define EACH(i, n) UNROLLED (i, n)
/* For an @n that is constant only once an outer loop is unrolled, by when it is too late */
#define EACH_OF(i, n, most) \
  UNROLLED (i, most) \
    if (i < (n))
#define EACH_THREAD(i, n) ROLLED for (int i = threadIdx.x; i < (n); i += THREADS)
/* The same, with the first items for the last threads */
#define EACH_THREAD_BACKWARDS(i, n) \
  ROLLED for (int i = THREADS - 1 - threadIdx.x; i < (n); i += THREADS)
/* A batch's addresses come from memory, so the compiler cannot tell. */
#define KNOW_GLOBAL(pointer) \
  if (CUDARING_BATCHED) \
  __builtin_assume (__isGlobal (pointer))
#define ROLLED _Pragma ("unroll 1")
#define PARTLY_UNROLLED _Pragma ("unroll 4")
#define BARRIER() __syncthreads ()
/* Floats before a row of pixels, which has its halo there */
#define MARGIN 4
#define PAST_WEAVE CUDARING_PAST_WEAVE
/* These keep threads on different banks of shared memory. */
#define SPREAD(i) ((i) + (i) / 32)
#define COLUMN_FLOATS(n) ((n) | 1)

#define CELL_KERNEL(run) \
  typedef int Shared; \
  INLINE void run_block (const CudaRingArgs *args, Shared *, int x, int y) \
  { \
    run (args, x * BLOCK_W + threadIdx.x % BLOCK_W, \
        y * (THREADS / BLOCK_W) + threadIdx.x / BLOCK_W); \
  }

#define ENTRY extern "C" __global__ void __launch_bounds__ (THREADS, MIN_BLOCKS) cudaring_pass
#define ONE_PASS(Args, Memory, run) \
  ENTRY (const Args args) \
  { \
    __shared__ Memory shared; \
    run (&args, &shared, blockIdx.x, blockIdx.y); \
  }
/* One's rows of blocks are followed by the other's. */
#define TWO_PASSES(one, other) \
  struct Both { \
    CudaRingArgs args[2]; \
  }; \
  ENTRY (const Both both) \
  { \
    __shared__ union { \
      one::Shared first; \
      other::Shared second; \
    } shared; \
    int y = blockIdx.y - both.args[0].n_block_rows; \
    if (y < 0) \
      one::run_block (&both.args[0], &shared.first, blockIdx.x, blockIdx.y); \
    else \
      other::run_block (&both.args[1], &shared.second, blockIdx.x, y); \
  }

/* CUDA's own are ambiguous for an integer and a float. */
template <class A, class B>
INLINE decltype (A () + B ())
least (A a, B b)
{
  return min (decltype (a + b) (a), decltype (a + b) (b));
}

template <class A, class B>
INLINE decltype (A () + B ())
most (A a, B b)
{
  return max (decltype (a + b) (a), decltype (a + b) (b));
}

#define min(a, b) least (a, b)
#define max(a, b) most (a, b)
#define M_PI 3.14159265358979323846
#define float_bits __float_as_uint
#define saturate(v) __saturatef ((float) (v))
#define sine __sinf
#define cosine __cosf

/* These spend no instructions on denormals. */
INLINE float
power (float base, float exponent)
{
  asm ("lg2.approx.ftz.f32 %0, %0;" : "+f"(base));
  base *= exponent;
  asm ("ex2.approx.ftz.f32 %0, %0;" : "+f"(base));
  return base;
}

INLINE float
root (float value)
{
  asm ("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

INLINE unsigned
half_bits (float value)
{
  unsigned short bits;

  asm ("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

/* Runs a statement for each `i` and `j` of a cell and its halo. It goes along the cell's longer
 * side, so that the samples that pixels share need not be kept for long. */
#define EACH_PIXEL(...) \
  UNROLLED (n, (HALO_X + CELL_W) * (HALO_Y + CELL_H)) { \
    const int i = (CELL_H > CELL_W ? n / (HALO_Y + CELL_H) : n % (HALO_X + CELL_W)) - HALO_X; \
    const int j = (CELL_H > CELL_W ? n % (HALO_Y + CELL_H) : n / (HALO_X + CELL_W)) - HALO_Y; \
    __VA_ARGS__; \
  }

/* @word with the low @depth bits of @value at @shift, where it has none yet */
INLINE unsigned
put_field (unsigned word, unsigned value, int shift, int depth)
{
  if (shift % 8 != 0 || depth % 8 != 0)
    return OR_FIELD (word, value, shift, depth);
  return __byte_perm (word, value,
      0x3210 & ~((1 << depth / 2) - 1 << shift / 2) | (depth == 8 ? 0x4 : 0x54) << shift / 2);
}

/* The low @size bytes of @value go to byte @at. Elements are put in order. */
INLINE void
put_element (unsigned *words, int at, int size, unsigned value)
{
  words[at / 4] = at % 4 ? put_field (words[at / 4], value, at % 4 * 8, 8 * size) : value;
}

/* Converting an integer is slow. As the mantissa of a denormal float it needs no converting, and
 * the multiplication that follows anyway takes out this factor. */
#define LEVEL_UNIT(depth) (0x1p-125 / (1 << (depth)))

INLINE float
get_level (const unsigned *words, int at, int size, int shift, int depth)
{
  unsigned word = words[at / 4];
  int bit = at % 4 * 8 + shift, byte = bit / 8;

  if (bit % 8 == 0 && depth == 8)
    return __uint_as_float (__byte_perm (word, 0, 0x4044 | byte << 8));
  if (bit % 8 == 0 && depth == 16)
    return __uint_as_float (__byte_perm (word, 0, 0x4104 + byte * 0x110));
  return __uint_as_float ((word >> bit & (1 << depth) - 1) << 24 - depth);
}

/* These two move @n bytes, at byte @at of @words, in the largest pieces that @alignment allows. */
INLINE void
load_bytes (unsigned *words, int at, const unsigned char *from, int n, int alignment)
{
  int size = LEAST (n & -n, alignment);

  UNROLLED (i, n / size) {
    unsigned *to = words + (at + i * size) / 4;

    if (size == 16) {
      uint4 v = ((const uint4 *) from)[i];
      to[0] = v.x, to[1] = v.y, to[2] = v.z, to[3] = v.w;
    } else if (size == 8) {
      unsigned long long v = ((const unsigned long long *) from)[i];
      to[0] = v, to[1] = v >> 32;
    } else {
      put_element (words, at + i * size, size,
          size == 4       ? ((const unsigned *) from)[i]
              : size == 2 ? ((const unsigned short *) from)[i]
                          : from[i]);
    }
  }
}

INLINE void
store_bytes (unsigned char *to, const unsigned *words, int at, int n, int alignment)
{
  int size = LEAST (n & -n, alignment);

  UNROLLED (i, n / size) {
    const unsigned *from = words + (at + i * size) / 4;
    unsigned value = from[0] >> (at + i * size) % 4 * 8;

    if (size == 16)
      ((uint4 *) to)[i] = make_uint4 (from[0], from[1], from[2], from[3]);
    else if (size == 8)
      ((uint2 *) to)[i] = make_uint2 (from[0], from[1]);
    else if (size == 4)
      ((unsigned *) to)[i] = value;
    else if (size == 2)
      ((unsigned short *) to)[i] = value;
    else
      to[i] = value;
  }
}

#else

#include <math.h>
#include <stdbool.h>

#define INLINE static inline __attribute__ ((always_inline))
#define UNROLLED(i, n) _Pragma ("GCC unroll 16") for (int i = 0, i##_end = (n); i < i##_end; i++)
#define EACH(i, n) for (int i = 0; i < (n); i++)
#define EACH_OF(i, n, most) EACH (i, n)
#define EACH_THREAD(i, n) EACH (i, n)
#define EACH_THREAD_BACKWARDS EACH_THREAD
#define KNOW_GLOBAL(pointer)
#define ROLLED
#define PARTLY_UNROLLED
#define BARRIER()
#define MARGIN 16
#define PAST_WEAVE 1
#define SPREAD(i) (i)
#define COLUMN_FLOATS(n) ((n) <= 4 ? 4 : ((n) + 7) / 8 * 8)

#define CELL_KERNEL(run) \
  typedef int Shared; \
  INLINE void run_block (const CudaRingArgs *args, Shared *shared, int x, int y) \
  { \
    run (args, x, y); \
  }
#define ONE_PASS(Args, Memory, run) \
  void cudaring_pass (const void *args, unsigned width, unsigned first, unsigned end) \
  { \
    const Args copy = *(const Args *) args; \
    Memory shared; \
    for (int y = (int) first; y < (int) end; y++) \
      for (int x = 0; x < (int) width; x++) \
        run (&copy, &shared, x, y); \
  }

/* The halo is kept out of the main loop. */
#define EACH_PIXEL(...) \
  for (int j = 0; j < CELL_H; j++) \
    EACH (i, CELL_W) \
      __VA_ARGS__; \
  for (int i = -1, j = 0; HALO_X && j < CELL_H; j++) \
    __VA_ARGS__; \
  for (int i = -HALO_X, j = -1; HALO_Y && i < CELL_W; i++) \
    __VA_ARGS__;

/* What CUDA has and C lacks */
#define min(a, b) \
  ({ \
    __auto_type a_ = (a) + 0; \
    __auto_type b_ = (b) + 0; \
    a_ < b_ ? a_ : b_; \
  })
#define max(a, b) \
  ({ \
    __auto_type c_ = (a) + 0; \
    __auto_type d_ = (b) + 0; \
    c_ > d_ ? c_ : d_; \
  })
#define abs(v) _Generic ((v), float: fabsf, double: fabs, default: __builtin_llabs) (v)
#define sine sinf
#define cosine cosf
#define put_field OR_FIELD

#define saturate(v) min (max ((float) (v), 0.0f), 1.0f)
#define power powf
#define root sqrtf

INLINE unsigned
float_bits (float value)
{
  unsigned bits;

  __builtin_memcpy (&bits, &value, sizeof bits);
  return bits;
}

INLINE unsigned
half_bits (float value)
{
  unsigned bits = float_bits (fabsf (value));
  unsigned normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  unsigned denormal = float_bits (fabsf (value) + 0.5f) - float_bits (0.5f);

  return (bits < 113 << 23 ? denormal : LEAST (normal, 0x7c00)) | float_bits (value) >> 31 << 15;
}

INLINE void
put_element (unsigned *words, int at, int size, unsigned value)
{
  unsigned char *to = (unsigned char *) words + at;

  if (size == 4)
    *(unsigned *) to = value;
  else if (size == 2)
    *(unsigned short *) to = value;
  else
    *to = value;
}

#define LEVEL_UNIT(depth) 1.0

INLINE float
get_level (const unsigned *words, int at, int size, int shift, int depth)
{
  const unsigned char *from = (const unsigned char *) words + at;
  unsigned word = size == 4 ? *(const unsigned *) from
      : size == 2           ? *(const unsigned short *) from
                            : *from;

  return (float) (int) (word >> shift & ((1 << depth) - 1));
}

#define load_bytes(words, at, from, n, alignment) \
  __builtin_memcpy ((unsigned char *) (words) + (at), from, n)
#define store_bytes(to, words, at, n, alignment) \
  __builtin_memcpy (to, (const unsigned char *) (words) + (at), n)

#endif
