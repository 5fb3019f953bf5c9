/* SPDX-License-Identifier: MIT */
/* What cudaringfilter passes to a whole kernel:
 *
 *   extern "C" __global__ void NAME (CudaRingFrames frames)
 *
 * A .cu file gets this header without asking. Include it to build PTX, a cubin or a fatbin. */
#ifndef CUDARING_KERNEL_H
#define CUDARING_KERNEL_H

#define CUDARING_MAX_PARAMS 64

typedef struct {
  unsigned char *data[4]; /* by plane, in GStreamer's order; a planar tensor has one a channel */
  int pitch[4];           /* in bytes */
  int width, height;
} CudaRingImage;

typedef struct {
  CudaRingImage in, out; /* of one format and size; the same memory with `in-place` */
  double t;              /* the stream time, in seconds */
  long long frame;
  union {
    float values[CUDARING_MAX_PARAMS]; /* in the order of `params` */
#ifdef CUDARING_PARAM_NAMES
    struct {
      CUDARING_PARAM_NAMES
    };
#endif
  } params;
} CudaRingFrames;

#endif
