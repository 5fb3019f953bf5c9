/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringtypes.h"

#include "cudaring/params.h"
#include "device/device.h"
#include "device/tensor.h"
#include "ring/error.h"

/* The lower layers have these values under their own names. */
#define SAME(name) static_assert (+GST_CUDA_RING_##name == +CUDARING_##name)
SAME (ERROR_PEER);
SAME (ERROR_FULL);
SAME (DELIVERY_LATEST);
SAME (MEMORY_HOST);
SAME (MAX_DIMS);
static_assert (+GST_CUDA_RING_DATA_TYPE_FLOAT32 == +CUDARING_TYPE_FLOAT32);

GQuark
gst_cuda_ring_error_quark (void)
{
  return CUDARING_ERROR;
}

GType
gst_cuda_ring_delivery_get_type (void)
{
  static const GEnumValue values[] = {
    { GST_CUDA_RING_DELIVERY_AUTO, "Lossless from a writer that is not live, leaky from a live one",
        "auto" },
    { GST_CUDA_RING_DELIVERY_LOSSLESS, "Every frame; the writer waits", "lossless" },
    { GST_CUDA_RING_DELIVERY_LEAKY, "Frames in order; the oldest are dropped", "leaky" },
    { GST_CUDA_RING_DELIVERY_LATEST, "The newest frame", "latest" },
    { 0, NULL, NULL },
  };
  static gsize type;

  return cudaring_register_enum (&type, "GstCudaRingDelivery", values);
}

GType
gst_cuda_ring_memory_get_type (void)
{
  static const GEnumValue values[] = {
    { GST_CUDA_RING_MEMORY_AUTO, "Device memory on a GPU, and host memory without one", "auto" },
    { GST_CUDA_RING_MEMORY_DEVICE, "GPU memory", "device" },
    { GST_CUDA_RING_MEMORY_MAPPED, "Pinned host memory that GPUs address directly", "mapped" },
    { GST_CUDA_RING_MEMORY_HOST, "Plain shared memory", "host" },
    { 0, NULL, NULL },
  };
  static gsize type;

  return cudaring_register_enum (&type, "GstCudaRingMemory", values);
}

GType
gst_cuda_ring_on_eos_get_type (void)
{
  static const GEnumValue values[] = {
    { GST_CUDA_RING_ON_EOS_EOS, "Pass the EOS on", "eos" },
    { GST_CUDA_RING_ON_EOS_WAIT, "Wait for the next writer", "wait" },
    { 0, NULL, NULL },
  };
  static gsize type;

  return cudaring_register_enum (&type, "GstCudaRingOnEos", values);
}

guint
gst_cuda_ring_data_type_get_size (GstCudaRingDataType type)
{
  if (type == GST_CUDA_RING_DATA_TYPE_UINT8)
    return 1;
  return type == GST_CUDA_RING_DATA_TYPE_FLOAT32 ? 4 : 2;
}

const gchar *
gst_cuda_ring_data_type_get_name (GstCudaRingDataType type)
{
  static const gchar *const names[] = { "uint8", "float16", "bfloat16", "float32", "uint16" };

  g_return_val_if_fail (type < G_N_ELEMENTS (names), NULL);
  return names[type];
}
