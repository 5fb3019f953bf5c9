/* SPDX-License-Identifier: MIT */
#include "cudaring/arrays.h"
#include "cudaring/frame-private.h"
#include "cudaring/gstcudaringmeta.h"
#include "cudaring/record.h"
#include "cudaring/rows.h"
#include "device/tensor.h"
#include "ring/wait.h"

G_DEFINE_TYPE (GstCudaRingFrame, gst_cuda_ring_frame, G_TYPE_OBJECT);

static gboolean
enter (GstCudaRingFrame *self, GError **error)
{
  return cudaring_handle_enter (&self->handle, CUDARING_FOREVER, NULL, error);
}

static gboolean
leave (GstCudaRingFrame *self, gboolean result)
{
  cudaring_handle_leave (&self->handle);
  return result;
}

GstCudaRingFrame *
cudaring_frame_wrap (CudaRingPixels *pixels, GstCaps *caps, const gchar *channel)
{
  if (!pixels)
    return NULL;

  GstCudaRingFrame *self = g_object_new (GST_TYPE_CUDA_RING_FRAME, NULL);
  const GstCudaRingMeta *meta = gst_buffer_get_cuda_ring_meta (pixels->buffer);
  GstCudaRingFrameInfo *info = &self->info;

  self->pixels = pixels;
  *info = (GstCudaRingFrameInfo){
    .channel = channel ? g_ref_string_acquire ((gchar *) channel) : NULL,
    .caps = gst_caps_ref (caps),
    .n_planes = GST_VIDEO_INFO_N_PLANES (&pixels->info),
    .device_id = pixels->device ? pixels->device->id : -1,
    .writable = (pixels->flags & CUDARING_PIXELS_WRITABLE) != 0,
    .discont = GST_BUFFER_IS_DISCONT (pixels->buffer),
    .pts = GST_BUFFER_PTS (pixels->buffer),
    .dts = GST_BUFFER_DTS (pixels->buffer),
    .duration = GST_BUFFER_DURATION (pixels->buffer),
    .capture_time = meta ? meta->capture_time : GST_CLOCK_TIME_NONE,
    .capture_utc = meta ? meta->capture_utc : GST_CLOCK_TIME_NONE,
  };
  if (meta) {
    info->sequence = meta->sequence;
    info->skipped = meta->skipped;
    info->tag = meta->tag;
    info->payload = meta->payload ? g_bytes_ref (meta->payload) : NULL;
  }
  if (!cudaring_layout_is_tensor (&pixels->info)) {
    info->format = GST_VIDEO_INFO_FORMAT (&pixels->info);
    info->width = pixels->info.width;
    info->height = pixels->info.height;
  }
  return self;
}

GstCudaRingFrame *
gst_cuda_ring_frame_new_from_buffer (
    GstBuffer *buffer, GstCaps *caps, GstMapFlags flags, GError **error)
{
  g_return_val_if_fail (GST_IS_BUFFER (buffer) && GST_IS_CAPS (caps), NULL);

  gboolean writes = (flags & GST_MAP_WRITE) != 0;
  GstVideoInfo info;

  if (!cudaring_caps_to_layout (caps, &info, error))
    return NULL;
  if (writes && !gst_buffer_is_writable (buffer)) {
    cudaring_refuse (
        error, INVALID, "The buffer is shared. Call gst_buffer_make_writable() on it first.");
    return NULL;
  }
  return cudaring_frame_wrap (
      cudaring_pixels_new (cudaring_home_get_default (), buffer, &info,
          CUDARING_PIXELS_FOREIGN | (writes ? CUDARING_PIXELS_WRITABLE : 0), error),
      caps, NULL);
}

const GstCudaRingFrameInfo *
gst_cuda_ring_frame_get_info (GstCudaRingFrame *self, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self), NULL);

  return cudaring_handle_check (&self->handle, NULL, error) ? &self->info : NULL;
}

GstBuffer *
gst_cuda_ring_frame_get_buffer (GstCudaRingFrame *self, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self), NULL);

  if (!enter (self, error))
    return NULL;

  GstBuffer *buffer = self->pixels->buffer;
  leave (self, TRUE);
  return buffer;
}

const GstCudaRingRow *
gst_cuda_ring_frame_get_rows (GstCudaRingFrame *self, guint *n_rows, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self) && n_rows, NULL);

  if (!enter (self, error))
    return NULL;
  if (!self->rows) {
    const GstCudaRingBatchMeta *meta = gst_buffer_get_cuda_ring_batch_meta (self->pixels->buffer);

    self->n_rows = meta ? meta->n_rows : 1;
    self->rows = g_new (GstCudaRingRow, MAX (self->n_rows, 1));
    for (guint i = 0; meta && i < meta->n_rows; i++)
      self->rows[i] = meta->rows[i];
    if (!meta)
      cudaring_row_init (self->rows, self->pixels->buffer, self->info.width, self->info.height);
  }
  *n_rows = self->n_rows;
  leave (self, TRUE);
  return self->rows;
}

/* The whole frame if @plane is negative */
static gboolean
locate (GstCudaRingFrame *self, gint plane, GstCudaRingArray *array, GError **error)
{
  if (!enter (self, error))
    return FALSE;

  const GstVideoInfo *layout = &self->pixels->surface.layout;
  guint8 *data = cudaring_pixels_expose (self->pixels, error);
  *array = (GstCudaRingArray){ .device_id = self->info.device_id };
  if (data && plane >= 0)
    cudaring_array_of_plane (self->info.caps, layout, data, plane, array);
  return leave (self,
      data &&
          (plane >= 0 || cudaring_array_of_frame (self->info.caps, layout, data, array, error)));
}

gboolean
gst_cuda_ring_frame_get_plane (
    GstCudaRingFrame *self, guint index, GstCudaRingArray *plane, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self) && plane, FALSE);

  if (index >= self->info.n_planes)
    return cudaring_refuse (
        error, INVALID, "There is no plane %u: the frame has %u.", index, self->info.n_planes);
  return locate (self, (gint) index, plane, error);
}

gboolean
gst_cuda_ring_frame_get_array (GstCudaRingFrame *self, GstCudaRingArray *array, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self) && array, FALSE);

  return locate (self, -1, array, error);
}

gboolean
gst_cuda_ring_frame_wait (GstCudaRingFrame *self, gpointer stream, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self), FALSE);

  return enter (self, error) && leave (self, cudaring_pixels_wait (self->pixels, stream, error));
}

GstCudaRingFrame *
gst_cuda_ring_frame_share (GstCudaRingFrame *self, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self), NULL);

  if (!enter (self, error))
    return NULL;

  CudaRingPixels *pixels = cudaring_pixels_ref (self->pixels);
  leave (self, TRUE);
  return cudaring_frame_wrap (pixels, self->info.caps, self->info.channel);
}

GstCudaRingFrame *
gst_cuda_ring_frame_copy (GstCudaRingFrame *self, GstCudaRingMemory memory, gint device_id,
    gpointer stream, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self), NULL);

  if (!enter (self, error))
    return NULL;

  CudaRingPixels *copy = cudaring_pixels_duplicate (self->pixels, memory, device_id, stream, error);
  leave (self, TRUE);
  return cudaring_frame_wrap (copy, self->info.caps, self->info.channel);
}

gboolean
gst_cuda_ring_frame_fill (GstCudaRingFrame *self, const GstCudaRingArray *arrays, guint n_arrays,
    gpointer stream, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self) && arrays, FALSE);

  if (!enter (self, error))
    return FALSE;

  GstVideoInfo layout = self->pixels->info;
  guint8 *data = cudaring_arrays_to_layout (arrays, n_arrays, self->info.caps, &layout, error);
  return leave (self,
      data && cudaring_pixels_fill (self->pixels, data, &layout, arrays->device_id, stream, error));
}

gboolean
gst_cuda_ring_frame_release (GstCudaRingFrame *self, gpointer stream, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self), FALSE);

  if (!cudaring_handle_close (&self->handle, NULL, NULL, error))
    return FALSE;
  /* Another thread may have published it meanwhile. */
  if (self->pixels)
    cudaring_pixels_release (g_steal_pointer (&self->pixels), stream);
  return TRUE;
}

gboolean
gst_cuda_ring_frame_is_released (GstCudaRingFrame *self)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_FRAME (self), TRUE);

  return cudaring_handle_is_closed (&self->handle);
}

static void
gst_cuda_ring_frame_finalize (GObject *object)
{
  GstCudaRingFrame *self = GST_CUDA_RING_FRAME (object);

  if (self->pixels && !cudaring_handle_is_inherited (&self->handle))
    cudaring_pixels_release (self->pixels, NULL);
  if (self->info.channel)
    g_ref_string_release ((gchar *) self->info.channel);
  gst_clear_caps (&self->info.caps);
  g_bytes_unref (self->info.payload);
  g_free (self->rows);
  cudaring_handle_clear (&self->handle);
  G_OBJECT_CLASS (gst_cuda_ring_frame_parent_class)->finalize (object);
}

static void
gst_cuda_ring_frame_init (GstCudaRingFrame *self)
{
  cudaring_handle_init (&self->handle,
      "The frame has been released, or published. Use it before that, or keep a copy.");
}

static void
gst_cuda_ring_frame_class_init (GstCudaRingFrameClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = gst_cuda_ring_frame_finalize;
}
