/* SPDX-License-Identifier: MIT */
/* Anybody's video buffer, mapped where it lies. */
#pragma once

#include "device/fences.h"
#include "device/layout.h"

typedef struct {
  guint8 *data;
  GstVideoInfo layout;   /* offsets count from @data, and wrap if a plane lies before it */
  GstCudaMemory *cuda;   /* NULL in system memory */
  GstCudaStream *stream; /* on which work on the memory is ordered, or NULL */

  /*< private >*/
  GstVideoFrame frame;
} CudaRingSurface;

/* NULL unless the buffer is one CUDA memory */
GstCudaMemory *cudaring_buffer_get_cuda_memory (GstBuffer *buffer);

/* Work on @stream reads @buffer, and whoever next writes to it on another stream, or on the host,
 * cannot know of that. So it is kept until then. Waits while @fences keep several. */
void cudaring_buffer_hold_until_read (
    GstBuffer *buffer, CudaRingFences *fences, CudaRingDevice *device, GstCudaStream *stream);
/* The two halves of that, for a list of buffers that is to have one fence */
gboolean cudaring_buffer_needs_holding (
    GstBuffer *buffer, CudaRingDevice *device, GstCudaStream *stream);
void cudaring_hold_until_read (
    gpointer mini_object, CudaRingFences *fences, CudaRingDevice *device, GstCudaStream *stream);

/* The layout that @buffer declares for a frame described by @info. FALSE if they disagree. */
gboolean cudaring_buffer_get_layout (
    GstBuffer *buffer, const GstVideoInfo *info, GstVideoInfo *layout, GError **error);

/* Whether that is just @layout */
gboolean cudaring_buffer_has_layout (GstBuffer *buffer, const GstVideoInfo *layout);
/* Fails if a crop meta reaches outside what a copy of a frame described by @info keeps. */
gboolean cudaring_buffer_check_crop (GstBuffer *buffer, const GstVideoInfo *info, GError **error);

/* @surface starts zeroed. Fails unless every plane lies within the buffer's memory. */
gboolean cudaring_surface_map (CudaRingSurface *surface, GstBuffer *buffer,
    const GstVideoInfo *info, GstMapFlags flags, GError **error);
void cudaring_surface_unmap (CudaRingSurface *surface);
/* Sets *@device to the one that works on this memory. TRUE in @changed if that is a new one. */
gboolean cudaring_surface_update_device (
    const CudaRingSurface *surface, CudaRingDevice **device, gboolean *changed, GError **error);

/* Makes later work on @stream wait until the frame is written. */
gboolean cudaring_surface_await (
    const CudaRingSurface *surface, CudaRingDevice *device, GstCudaStream *stream, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CudaRingSurface, cudaring_surface_unmap)
