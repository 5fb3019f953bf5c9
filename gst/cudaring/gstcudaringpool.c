/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringpool.h"

#include "cudaring/gpu.h"
#include "cudaring/handle.h"
#include "cudaring/pool.h"
#include "cudaring/record.h"

static gboolean
choose_format (CudaRingSlotFormat *format, GstCaps *caps, GstPad *pad, GError **error)
{
  g_auto (CudaRingGpu) gpu;

  cudaring_gpu_init (&gpu, NULL);
  format->as_cuda = cudaring_caps_are_cuda (caps);
  format->memory = format->as_cuda ? CUDARING_MEMORY_PRIVATE : CUDARING_MEMORY_HOST;
  if (format->as_cuda && pad)
    gpu.context = cudaring_peer_get_context (pad);
  format->device = format->as_cuda ? cudaring_gpu_open (&gpu, -1, "CUDAMemory caps", error)
                                   : cudaring_device_new_host ();
  return format->device && cudaring_device_new_stream (format->device, &format->stream, error);
}

GstBufferPool *
gst_cuda_ring_buffer_pool_new (GstCaps *caps, GstPad *pad, GError **error)
{
  g_return_val_if_fail (GST_IS_CAPS (caps) && (!pad || GST_PAD_IS_SRC (pad)), NULL);

  CudaRingSlotFormat format = {};
  GstBufferPool *pool = NULL;

  if (!cudaring_caps_to_layout (caps, &format.layout, error))
    return NULL;

  g_autoptr (GstQuery) query = gst_query_new_allocation (caps, TRUE);
  if (pad)
    gst_pad_peer_query (pad, query);
  if (choose_format (&format, caps, pad, error) &&
      cudaring_pool_decide (query, &format, CUDARING_FILLED_BY_KERNELS, NULL, error))
    gst_query_parse_nth_allocation_pool (query, 0, &pool, NULL, NULL, NULL);
  cudaring_slot_format_clear (&format);
  if (pool && !gst_buffer_pool_set_active (pool, TRUE)) {
    cudaring_refuse (error, FAILED, "Downstream's buffer pool did not start.");
    gst_clear_object (&pool);
  }
  return pool;
}
