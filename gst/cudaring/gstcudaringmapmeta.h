/* SPDX-License-Identifier: MIT */
#pragma once

#include <gst/video/video.h>

G_BEGIN_DECLS

/**
 * GstCudaRingMapMeta:
 * @meta: the parent #GstMeta
 * @matrix: takes a place (x, y) on this frame or tensor to the source's
 *   (matrix[0] * x + matrix[1] * y + matrix[2], matrix[3] * x + matrix[4] * y + matrix[5])
 * @picture: the part of this frame that is not padding
 * @source: the part of the source that it shows
 *
 * The way back from cudaringfilter's output to its input. Pixel (i, j) covers the square from
 * (i, j) to (i + 1, j + 1), so the corners of a box map as they are. The meta crosses channels.
 */
typedef struct {
  GstMeta meta;

  gdouble matrix[6];
  GstVideoRectangle picture;
  GstVideoRectangle source;
} GstCudaRingMapMeta;

#define GST_CUDA_RING_MAP_META_API_TYPE (gst_cuda_ring_map_meta_api_get_type ())
GType gst_cuda_ring_map_meta_api_get_type (void);
const GstMetaInfo *gst_cuda_ring_map_meta_get_info (void);

/**
 * gst_buffer_add_cuda_ring_map_meta:
 * @buffer: a writable #GstBuffer
 *
 * Returns: (transfer none): a meta that maps each place to itself, with empty rectangles
 */
GstCudaRingMapMeta *gst_buffer_add_cuda_ring_map_meta (GstBuffer *buffer);

/**
 * gst_cuda_ring_map_meta_to_source:
 * @meta: a #GstCudaRingMapMeta
 * @x: (inout): across
 * @y: (inout): down
 *
 * Turns a place on the frame into the one on the source. Padding maps to outside @meta's source.
 */
void gst_cuda_ring_map_meta_to_source (const GstCudaRingMapMeta *meta, gdouble *x, gdouble *y);

#define gst_buffer_get_cuda_ring_map_meta(buffer) \
  ((GstCudaRingMapMeta *) gst_buffer_get_meta ((buffer), GST_CUDA_RING_MAP_META_API_TYPE))

G_END_DECLS
