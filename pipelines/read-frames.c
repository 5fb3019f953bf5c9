/* SPDX-License-Identifier: MIT */
/* Prints the mean of each frame's middle row, from wherever the frame lies.
 *
 *   cc read-frames.c -o read-frames -DGST_USE_UNSTABLE_API -I/usr/local/cuda/include \
 *       $(pkg-config --cflags --libs gstreamer-cudaring-1.0 gstreamer-cuda-1.0)
 *   gst-launch-1.0 filesrc location=in.mp4 ! decodebin3 ! cudaringsink channel=cam0 &
 *   ./read-frames cam0 */
#include <gst/cuda/gstcuda.h>
#include <gst/cudaring/cudaring.h>

static gboolean
print_frame (GstCudaRingFrame *frame, GstCudaRingDeviceSet *gpus, GError **error)
{
  const GstCudaRingFrameInfo *info = gst_cuda_ring_frame_get_info (frame, error);
  GstCudaRingArray luma;
  gpointer stream;
  guint sum = 0;

  if (!info || !gst_cuda_ring_frame_get_plane (frame, 0, &luma, error) ||
      !gst_cuda_ring_device_set_next_stream (gpus, info->device_id, &stream, error) ||
      !gst_cuda_ring_frame_wait (frame, stream, error))
    return FALSE;

  const guint8 *middle = (const guint8 *) luma.data + info->height / 2 * luma.strides[0];
  g_autofree guint8 *row = g_malloc (info->width);
  if (info->device_id < 0) {
    memcpy (row, middle, info->width);
  } else {
    /* Your kernels, or TensorRT, go here. */
    gst_cuda_context_push (
        GST_CUDA_CONTEXT (gst_cuda_ring_device_set_get_context (gpus, info->device_id, NULL)));
    CuMemcpy2DAsync (&(CUDA_MEMCPY2D){ .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = (CUdeviceptr) middle,
                         .dstMemoryType = CU_MEMORYTYPE_HOST,
                         .dstHost = row,
                         .WidthInBytes = info->width,
                         .Height = 1 },
        stream);
    gst_cuda_context_pop (NULL);
  }

  /* The slot goes back when the stream is done with it; nothing waits for that here. */
  if (!gst_cuda_ring_frame_release (frame, stream, error) ||
      !gst_cuda_ring_device_set_synchronize (gpus, error))
    return FALSE;
  for (gint x = 0; x < info->width; x++)
    sum += row[x];
  g_print ("%s %" G_GUINT64_FORMAT " %.2f\n", info->channel, info->sequence,
      (gdouble) sum / info->width);
  return TRUE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GstCudaRingDeviceSet) gpus = gst_cuda_ring_device_set_new (NULL, 0, 1, &error);
  g_autoptr (GstCudaRingReader) reader =
      gpus ? gst_cuda_ring_reader_new (argc > 1 ? argv[1] : "default", &error, NULL) : NULL;

  while (!error) {
    g_autoptr (GstCudaRingFrame) frame = gst_cuda_ring_reader_next (reader, &error);

    if (!frame || !print_frame (frame, gpus, &error))
      break;
  }
  if (error)
    g_printerr ("%s\n", error->message);
  return error != NULL;
}
