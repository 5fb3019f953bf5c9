/* SPDX-License-Identifier: MIT */
/* Tensors, as `tensor/strided` caps describe them. They are contiguous, so to all that stores or
 * moves them, one is a layout of a single row of bytes. */
#pragma once

#include <gst/video/video.h>

#define CUDARING_TENSOR "tensor/strided"
#define CUDARING_TENSOR_FIELDS ", type = (string) { float32, float16, bfloat16, uint8 }"
#define CUDARING_TENSOR_CAPS \
  CUDARING_TENSOR "(memory:CUDAMemory)" CUDARING_TENSOR_FIELDS \
                  "; " CUDARING_TENSOR CUDARING_TENSOR_FIELDS
#define CUDARING_MAX_DIMS 8

/* Kernels know these by number. */
typedef enum {
  CUDARING_TYPE_INTEGER,
  CUDARING_TYPE_FLOAT16,
  CUDARING_TYPE_BFLOAT16,
  CUDARING_TYPE_FLOAT32,
} CudaRingType;

typedef struct {
  CudaRingType type;
  guint element_size, n_dims;
  gint dims[CUDARING_MAX_DIMS];
  gsize size;
} CudaRingTensor;

gboolean cudaring_caps_are_tensor (const GstCaps *caps);
/* FALSE unless @structure has a type and fixed dimensions, of under 2 GiB */
gboolean cudaring_tensor_parse (CudaRingTensor *tensor, const GstStructure *structure);

/* As gst_video_info_from_caps(), for tensors too */
gboolean cudaring_layout_from_caps (GstVideoInfo *layout, const GstCaps *caps);
gboolean cudaring_layout_is_tensor (const GstVideoInfo *layout);
