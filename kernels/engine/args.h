/* SPDX-License-Identifier: MIT */
/* The argument of a generated kernel, which the library fills in for each frame. It follows
 * cudaring-kernel.h. */
#ifndef CUDARING_ARGS_H
#define CUDARING_ARGS_H

#define CUDARING_MAX_CUBES 4
/* Output lines that one thread of the resampler filters at a time */
#define CUDARING_GROUP_LINES 4
/* Source rows that it reads at a time */
#define CUDARING_STEP_ROWS 2
/* Groups of lines that share one block's own weights */
#define CUDARING_STRIP_GROUPS 8
#define CUDARING_CAPTION_ROWS 9
/* The previous frame is kept in rows of a multiple of this many pixels. */
#define CUDARING_PAST_WEAVE 4

/* A 3D look-up table of RGBx entries, in which red changes fastest */
typedef struct {
  const float *data;
  int size;
  float low[3], high[3]; /* the inputs at the first entry and at the last */
} CudaRingCube;

/* A region of interest and its caption, in output pixels */
typedef struct {
  int x, y, width, height;
  unsigned hash; /* of the label */
  int caption_x, caption_y, caption_width, caption_height;
  int ink; /* where the caption starts in CudaRingRegions.ink */
} CudaRingRegion;

/* The picture is cut into square bins. Each has a list of the regions that touch it, which ends in
 * one of no width. */
typedef struct {
  const int *bins;
  const CudaRingRegion *lists;
  const unsigned char *ink; /* a byte a column of dots, with the top one in the low bit */
  int bin_shift, bins_across;
} CudaRingRegions;

/* Rows to read, of whole planes and of halved ones */
typedef struct __attribute__ ((aligned (16))) {
  int of[2][CUDARING_STEP_ROWS];
} CudaRingRows;

/* Source rows, and their share in each line of a group and in the line before the group */
typedef struct {
  float weights[CUDARING_GROUP_LINES + 1][CUDARING_STEP_ROWS];
  unsigned lines; /* a bit for each that has a share */
  int y;
  CudaRingRows rows; /* from @y on, but within the source */
} CudaRingStep;

typedef enum {
  CUDARING_METHOD_ANTIALIAS,
  CUDARING_METHOD_BILINEAR,
  CUDARING_METHOD_NEAREST,
  CUDARING_METHOD_BICUBIC,
  CUDARING_METHOD_LANCZOS,
} CudaRingMethod;

/* What a filter's weights follow from. Source sample i spans i to i + 1. */
typedef struct {
  CudaRingMethod method;
  double origin, pitch; /* output sample n is centred on origin + n * pitch */
  int low, high;        /* the source samples that may be used */
  int first, end;       /* the output samples that are picture */
  int size;             /* with the padding */
} CudaRingAxis;

/* How tiles go down the source */
typedef struct {
  int period, phase; /* steps start at rows that leave this remainder */
  int halo;          /* whether groups have the line before them too */
} CudaRingStepping;

/* A filter along one axis */
typedef struct {
  const int *firsts;    /* by sample of the picture: the first in the source */
  const float *weights; /* by tap, then by sample of the picture */
  int n_taps;
  int start, end; /* the picture; the rest is padding */
} CudaRingWeights;

/* A resampling. The output's u axis runs along the source's rows and its v axis down its columns,
 * so that they are x and y unless the picture is turned on its side. */
typedef struct {
  CudaRingWeights u, v;
  const CudaRingStep
      *steps; /* for tiles, in place of v's tables: by group of lines, then by step */
  int n_steps;
  int tile_u;
  float pad[4];
} CudaRingTaps;

typedef struct {
  CudaRingFrames frames;
  CudaRingTaps taps;
  CudaRingCube cubes[CUDARING_MAX_CUBES];
  CudaRingRegions regions;
  const unsigned char *past; /* NULL at the first frame */
  unsigned char *present;
  int n_block_rows;
} CudaRingArgs;

/* One of the pictures that a batch's launch makes */
typedef struct __attribute__ ((aligned (16))) {
  CudaRingArgs args;
  int n_block_columns;

  /* For a kernel that works out its own weights */
  CudaRingAxis axes[2];
  unsigned long long tables, strip_size; /* in bytes, within the batch's tables */
} CudaRingPicture;

/* The argument of a batch's kernel. Each picture has @height rows of its grid. */
typedef struct {
  const CudaRingPicture *pictures;
  unsigned char *tables;
  int height;
} CudaRingBatch;

#endif
