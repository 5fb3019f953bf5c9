/* SPDX-License-Identifier: MIT */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

#define GST_CUDA_RING_ERROR (gst_cuda_ring_error_quark ())
GQuark gst_cuda_ring_error_quark (void);

/**
 * GstCudaRingError:
 * @GST_CUDA_RING_ERROR_FAILED: the GPU or the system failed
 * @GST_CUDA_RING_ERROR_INVALID: an argument or a setting is wrong
 * @GST_CUDA_RING_ERROR_TAKEN: the channel has a writer already, or all the readers that it can take
 * @GST_CUDA_RING_ERROR_NO_MEMORY: there is no room on the GPU or the host
 * @GST_CUDA_RING_ERROR_NOT_FOUND: a GPU, a library or a writer is missing
 * @GST_CUDA_RING_ERROR_DENIED: the channel is another user's
 * @GST_CUDA_RING_ERROR_PEER: the writer broke off, or broke the protocol
 * @GST_CUDA_RING_ERROR_FULL: frames that do not match fill the ring, so no match can come
 * @GST_CUDA_RING_ERROR_OVER_BUDGET: the program keeps more frames than `max-held`
 * @GST_CUDA_RING_ERROR_RELEASED: the handle is closed or released
 * @GST_CUDA_RING_ERROR_TIMED_OUT: the time is up
 * @GST_CUDA_RING_ERROR_ENDED: no more frames will come, or no reader wants any
 * @GST_CUDA_RING_ERROR_NOT_AN_ARRAY: the frame's planes do not make one array
 *
 * A wait that is cancelled fails with %G_IO_ERROR_CANCELLED.
 */
typedef enum {
  GST_CUDA_RING_ERROR_FAILED,
  GST_CUDA_RING_ERROR_INVALID,
  GST_CUDA_RING_ERROR_TAKEN,
  GST_CUDA_RING_ERROR_NO_MEMORY,
  GST_CUDA_RING_ERROR_NOT_FOUND,
  GST_CUDA_RING_ERROR_DENIED,
  GST_CUDA_RING_ERROR_PEER,
  GST_CUDA_RING_ERROR_FULL,
  GST_CUDA_RING_ERROR_OVER_BUDGET,
  GST_CUDA_RING_ERROR_RELEASED,
  GST_CUDA_RING_ERROR_TIMED_OUT,
  GST_CUDA_RING_ERROR_ENDED,
  GST_CUDA_RING_ERROR_NOT_AN_ARRAY,
} GstCudaRingError;

/**
 * GstCudaRingDelivery:
 * @GST_CUDA_RING_DELIVERY_AUTO: lossless from a writer that is not live, leaky from a live one
 * @GST_CUDA_RING_DELIVERY_LOSSLESS: every frame; the writer waits
 * @GST_CUDA_RING_DELIVERY_LEAKY: frames in order; the oldest are dropped
 * @GST_CUDA_RING_DELIVERY_LATEST: the newest frame
 */
typedef enum {
  GST_CUDA_RING_DELIVERY_AUTO,
  GST_CUDA_RING_DELIVERY_LOSSLESS,
  GST_CUDA_RING_DELIVERY_LEAKY,
  GST_CUDA_RING_DELIVERY_LATEST,
} GstCudaRingDelivery;

#define GST_TYPE_CUDA_RING_DELIVERY (gst_cuda_ring_delivery_get_type ())
GType gst_cuda_ring_delivery_get_type (void);

/**
 * GstCudaRingMemory:
 * @GST_CUDA_RING_MEMORY_AUTO: for a ring, the GPU if there is one; for frames, where they lie
 * @GST_CUDA_RING_MEMORY_DEVICE: GPU memory
 * @GST_CUDA_RING_MEMORY_MAPPED: pinned host memory that GPUs address directly; only for a ring
 * @GST_CUDA_RING_MEMORY_HOST: system memory
 */
typedef enum {
  GST_CUDA_RING_MEMORY_AUTO,
  GST_CUDA_RING_MEMORY_DEVICE,
  GST_CUDA_RING_MEMORY_MAPPED,
  GST_CUDA_RING_MEMORY_HOST,
} GstCudaRingMemory;

#define GST_TYPE_CUDA_RING_MEMORY (gst_cuda_ring_memory_get_type ())
GType gst_cuda_ring_memory_get_type (void);

/**
 * GstCudaRingOnEos:
 * @GST_CUDA_RING_ON_EOS_EOS: end with the writer
 * @GST_CUDA_RING_ON_EOS_WAIT: wait for the next writer
 */
typedef enum {
  GST_CUDA_RING_ON_EOS_EOS,
  GST_CUDA_RING_ON_EOS_WAIT,
} GstCudaRingOnEos;

#define GST_TYPE_CUDA_RING_ON_EOS (gst_cuda_ring_on_eos_get_type ())
GType gst_cuda_ring_on_eos_get_type (void);

typedef enum {
  GST_CUDA_RING_DATA_TYPE_UINT8,
  GST_CUDA_RING_DATA_TYPE_FLOAT16,
  GST_CUDA_RING_DATA_TYPE_BFLOAT16,
  GST_CUDA_RING_DATA_TYPE_FLOAT32,
  GST_CUDA_RING_DATA_TYPE_UINT16,
} GstCudaRingDataType;

#define GST_CUDA_RING_MAX_DIMS 8

/**
 * GstCudaRingArray:
 * @data: the first element, in the address space of @device_id
 * @device_id: the GPU, or -1 for system memory
 * @type: that of the elements
 * @n_dims: how many of @shape and @strides are set
 * @shape: the number of elements along each dimension
 * @strides: the bytes from one to the next. For a plane, the first is its pitch.
 *
 * Where a plane, a picture or a tensor lies.
 */
typedef struct {
  gpointer data;
  gint device_id;
  GstCudaRingDataType type;
  guint n_dims;
  gint64 shape[GST_CUDA_RING_MAX_DIMS];
  gint64 strides[GST_CUDA_RING_MAX_DIMS];
} GstCudaRingArray;

/**
 * gst_cuda_ring_data_type_get_size:
 * @type: a #GstCudaRingDataType
 *
 * Returns: the bytes of one element
 */
guint gst_cuda_ring_data_type_get_size (GstCudaRingDataType type);

/**
 * gst_cuda_ring_data_type_get_name:
 * @type: a #GstCudaRingDataType
 *
 * Returns: its name in caps and in NumPy, such as "uint8"
 */
const gchar *gst_cuda_ring_data_type_get_name (GstCudaRingDataType type);

G_END_DECLS
