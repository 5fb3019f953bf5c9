/* SPDX-License-Identifier: MIT */
/* A picture as a kernel sees it: where each component's bits lie, and what they mean. One
 * description serves every video format and every tensor. */
#pragma once

#include "device/tensor.h"
#include "kernel/args.h"

#define CUDARING_MAX_SIDE 32768
#define CUDARING_ALPHA 3

typedef enum {
  CUDARING_FAMILY_RGB,
  CUDARING_FAMILY_YUV,
  CUDARING_FAMILY_GRAY,
} CudaRingFamily;

typedef struct {
  guint plane, step, bit, depth; /* @depth is 0 if the format lacks it */
  gdouble scale, offset;         /* a value is stored as value * scale + offset */
} CudaRingComponent;

typedef struct {
  gint size[2];
  gdouble pixel_aspect;
  CudaRingFamily family;
  CudaRingType type;
  CudaRingComponent components[4];
  guint sub[2]; /* log2 of the chroma subsampling, across and down */
  gboolean cosited[2];
  gboolean opaque; /* the fourth component is padding */
  gboolean is_tensor;
  GstVideoColorimetry colorimetry;
} CudaRingFormat;

/* The part of a plane that repeats along a row */
typedef struct {
  guint bytes; /* 0 if no component lies in the plane */
  guint sub[2];
} CudaRingUnit;

typedef struct {
  gboolean channels_last, bgr;
  gfloat mean[3], std[3]; /* in the tensor's order of channels */
} CudaRingTensorStyle;

gboolean cudaring_tensor_style_is_plain (const CudaRingTensorStyle *style);

void cudaring_format_from_video (CudaRingFormat *format, const GstVideoInfo *info);
/* That of one picture. With no @n_pictures to set, the tensor must be just one. */
gboolean cudaring_format_from_tensor (CudaRingFormat *format, const GstStructure *structure,
    const CudaRingTensorStyle *style, guint *n_pictures, GError **error);
/* Whether the bytes of one are a valid picture of the other, with the same colours */
gboolean cudaring_format_equal (const CudaRingFormat *a, const CudaRingFormat *b);

CudaRingUnit cudaring_format_get_unit (const CudaRingFormat *format, guint plane);
/* Places a picture at @base, contiguously if it is a tensor. Returns its size in bytes. */
gsize cudaring_format_lay_out (const CudaRingFormat *format, guint8 *base, CudaRingImage *image);
