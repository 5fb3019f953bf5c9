/* SPDX-License-Identifier: MIT */
/* The binary interface of DLPack 1, and of the form before it. */
#pragma once

#include "native.h"

enum {
  DEVICE_CPU = 1,
  DEVICE_CUDA = 2,
  DEVICE_CUDA_HOST = 3,
  DEVICE_CUDA_MANAGED = 13
};

enum {
  FLAG_READ_ONLY = 1 << 0,
  FLAG_IS_COPIED = 1 << 1
};

#define OLD_NAME "dltensor"
#define EXCHANGE_NAME "dlpack_exchange_api"
#define NAME "dltensor_versioned"

typedef struct {
  gpointer data;
  gint32 device_type, device_id;
  gint32 n_dims;
  guint8 type_code, type_bits;
  guint16 type_lanes;
  gint64 *shape, *strides; /* the latter in elements */
  guint64 offset;
} Tensor;

typedef struct OldManaged {
  Tensor tensor;
  gpointer owner;
  void (*free) (struct OldManaged *self);
} OldManaged;

typedef struct Managed {
  guint32 major, minor;
  gpointer owner;
  void (*free) (struct Managed *self);
  guint64 flags;
  Tensor tensor;
} Managed;

/* What a type's __dlpack_c_exchange_api__ points to. Its functions return 0 when they succeed. */
typedef struct {
  guint32 major, minor;
  gpointer older, allocate;
  int (*from_object) (gpointer object, Managed **managed); /* orders no streams */
  gpointer to_object, view_object;
  int (*get_stream) (gint32 device_type, gint32 device_id, gpointer *stream);
} Exchange;

static_assert (sizeof (OldManaged) == 64 && sizeof (Managed) == 80);

static const guint8 type_codes[] = {
  [GST_CUDA_RING_DATA_TYPE_UINT8] = 1,
  [GST_CUDA_RING_DATA_TYPE_FLOAT16] = 2,
  [GST_CUDA_RING_DATA_TYPE_BFLOAT16] = 4,
  [GST_CUDA_RING_DATA_TYPE_FLOAT32] = 2,
  [GST_CUDA_RING_DATA_TYPE_UINT16] = 1,
};
