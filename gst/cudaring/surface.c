/* SPDX-License-Identifier: MIT */
#include "cudaring/surface.h"

#include "cudaring/chunk.h"
#include "ring/error.h"

#include <string.h>

/* Buffers that wait for the GPU to have read them. More would only make upstream's pool grow. */
#define MAX_HELD 4

GstCudaMemory *
cudaring_buffer_get_cuda_memory (GstBuffer *buffer)
{
  GstMemory *memory = gst_buffer_n_memory (buffer) == 1 ? gst_buffer_peek_memory (buffer, 0) : NULL;

  return gst_is_cuda_memory (memory) ? GST_CUDA_MEMORY_CAST (memory) : NULL;
}

static void
let_go (gpointer mini_object, const GError *error)
{
  gst_mini_object_unref (mini_object);
}

gboolean
cudaring_buffer_needs_holding (GstBuffer *buffer, CudaRingDevice *device, GstCudaStream *stream)
{
  GstCudaMemory *memory = cudaring_buffer_get_cuda_memory (buffer);
  const CudaRingLoan *loan = cudaring_loan_from_buffer (buffer);

  /* A channel's reader and a fenced store fence their own releases. */
  return !memory || memory->context != device->context ||
      (gst_cuda_memory_get_stream (memory) != stream &&
          !(loan && (loan->fenced || loan->chunk->block->read_only)));
}

void
cudaring_hold_until_read (
    gpointer mini_object, CudaRingFences *fences, CudaRingDevice *device, GstCudaStream *stream)
{
  cudaring_fences_add (fences, device, stream, let_go, gst_mini_object_ref (mini_object));
  cudaring_fences_wait (fences, MAX_HELD, G_TIME_SPAN_SECOND);
}

void
cudaring_buffer_hold_until_read (
    GstBuffer *buffer, CudaRingFences *fences, CudaRingDevice *device, GstCudaStream *stream)
{
  if (cudaring_buffer_needs_holding (buffer, device, stream))
    cudaring_hold_until_read (buffer, fences, device, stream);
}

gboolean
cudaring_buffer_get_layout (
    GstBuffer *buffer, const GstVideoInfo *info, GstVideoInfo *layout, GError **error)
{
  const GstVideoMeta *meta = gst_buffer_get_video_meta (buffer);
  const GstCudaMemory *cuda = cudaring_buffer_get_cuda_memory (buffer);

  *layout = *info;
  if (meta) {
    if (meta->format != GST_VIDEO_INFO_FORMAT (info) ||
        meta->n_planes != GST_VIDEO_INFO_N_PLANES (info) || meta->width < (guint) info->width ||
        meta->height < (guint) info->height)
      return cudaring_fail (error, CUDARING_ERROR_INVALID,
          "A buffer holds %s at %ux%u, but its caps say %s at %dx%d. Correct the caps.",
          gst_video_format_to_string (meta->format), meta->width, meta->height,
          GST_VIDEO_INFO_NAME (info), info->width, info->height);
    memcpy (layout->offset, meta->offset, sizeof layout->offset);
    memcpy (layout->stride, meta->stride, sizeof layout->stride);
  } else if (cuda) {
    memcpy (layout->offset, cuda->info.offset, sizeof layout->offset);
    memcpy (layout->stride, cuda->info.stride, sizeof layout->stride);
  }
  return TRUE;
}

gboolean
cudaring_buffer_has_layout (GstBuffer *buffer, const GstVideoInfo *layout)
{
  GstVideoInfo its;

  return cudaring_buffer_get_layout (buffer, layout, &its, NULL) &&
      cudaring_layout_equal (&its, layout);
}

gboolean
cudaring_buffer_check_crop (GstBuffer *buffer, const GstVideoInfo *info, GError **error)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta (buffer);

  if (crop &&
      ((guint64) crop->x + crop->width > (guint) info->width ||
          (guint64) crop->y + crop->height > (guint) info->height))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "A frame's crop meta reaches outside the %dx%d of its caps. Give the caps the uncropped "
        "size, or crop with videocrop.",
        info->width, info->height);
  return TRUE;
}

static gboolean
too_small (GstBuffer *buffer, const GstVideoInfo *info, GError **error)
{
  return cudaring_fail (error, CUDARING_ERROR_INVALID,
      "A buffer of %zu bytes could not be mapped as a whole %s frame of %dx%d. Correct its caps or "
      "strides; after a byte stream, add rawvideoparse.",
      gst_buffer_get_size (buffer), GST_VIDEO_INFO_NAME (info), info->width, info->height);
}

gboolean
cudaring_surface_map (CudaRingSurface *self, GstBuffer *buffer, const GstVideoInfo *info,
    GstMapFlags flags, GError **error)
{
  GstVideoFrame *frame = &self->frame;

  self->cuda = cudaring_buffer_get_cuda_memory (buffer);
  self->stream = self->cuda ? gst_cuda_memory_get_stream (self->cuda) : NULL;
  if (!cudaring_buffer_get_layout (buffer, info, &self->layout, error))
    return FALSE;
  if (!gst_video_frame_map (frame, &self->layout, buffer,
          flags | GST_VIDEO_FRAME_MAP_FLAG_NO_REF | (self->cuda ? GST_MAP_CUDA : 0)))
    return too_small (buffer, info, error);

  self->data = frame->data[0];
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (info); i++) {
    const GstMapInfo *map = &frame->map[frame->meta ? i : 0];

    self->layout.stride[i] = frame->info.stride[i];
    self->layout.offset[i] = (guintptr) frame->data[i] - (guintptr) map->data;
    if (!cudaring_layout_plane_fits (&self->layout, i, map->size))
      return too_small (buffer, info, error);
    self->layout.offset[i] = (guintptr) frame->data[i] - (guintptr) self->data;
  }
  return TRUE;
}

void
cudaring_surface_unmap (CudaRingSurface *self)
{
  if (self->data)
    gst_video_frame_unmap (&self->frame);
  self->data = NULL;
}

gboolean
cudaring_surface_update_device (
    const CudaRingSurface *self, CudaRingDevice **device, gboolean *changed, GError **error)
{
  GstCudaContext *context = self->cuda ? self->cuda->context : NULL;

  *changed = !*device || (*device)->context != context;
  if (*changed) {
    g_clear_pointer (device, cudaring_device_unref);
    *device = context ? cudaring_device_new_cuda (context, error) : cudaring_device_new_host ();
  }
  return *device != NULL;
}

gboolean
cudaring_surface_await (
    const CudaRingSurface *self, CudaRingDevice *device, GstCudaStream *stream, GError **error)
{
  return !self->stream ||
      !GST_MEMORY_FLAG_IS_SET (self->cuda, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC) ||
      cudaring_device_order (device, stream, self->stream, error);
}
