/* SPDX-License-Identifier: MIT */
#pragma once

#include <gst/video/video.h>

G_BEGIN_DECLS

#define GST_CUDA_RING_MAX_ROWS 1024

/**
 * GstCudaRingRow:
 * @channel: (nullable): the one that the frame was read from; an interned string
 * @label: (nullable): the region's; an interned string
 * @writer: as in #GstCudaRingMeta, or 0 for a frame from no channel
 * @sequence: the same, or its number among the frames on its pad
 * @skipped: how many frames were lost just before it
 * @pts: the frame's
 * @capture_time: as in #GstCudaRingMeta, or %GST_CLOCK_TIME_NONE
 * @matrix: takes a place on the row to the frame, as that of #GstCudaRingMapMeta does
 * @picture: the part of the row that is not padding
 * @source: the part of the frame that it shows
 * @width: the frame's
 * @height: the frame's
 * @pad: the number in the name of cudaringbatch's pad, or -1
 * @tag: the frame's
 * @region: the place of its meta among the frame's regions of interest, or -1 for the whole frame
 * @region_id: that meta's `id`, or -1
 * @n_left: the rows of this frame that follow, in this batch and in later ones
 *
 * Where one row of a batch came from. It is a plain value, and may be kept after the batch.
 */
typedef struct {
  const gchar *channel, *label;
  guint64 writer, sequence, skipped;
  GstClockTime pts, capture_time;
  gdouble matrix[6];
  GstVideoRectangle picture, source;
  gint width, height;
  gint pad;
  guint32 tag;
  gint region, region_id;
  guint n_left;
} GstCudaRingRow;

/**
 * gst_cuda_ring_row_to_source: (skip)
 * @row: a #GstCudaRingRow
 * @boxes: for each box its left, top, right and bottom, in the row's pixels
 * @n_boxes: how many
 *
 * Turns them into the frame's pixels, and cuts them to the part that the row shows.
 */
void gst_cuda_ring_row_to_source (const GstCudaRingRow *row, gdouble *boxes, guint n_boxes);

/**
 * GstCudaRingBatchMeta:
 * @meta: the parent #GstMeta
 * @n_rows: the tensor's first so many rows have a picture. Every byte of the others is 0.
 * @rows: (array length=n_rows): where each came from
 *
 * Every batch has it, and it crosses channels.
 */
typedef struct {
  GstMeta meta;

  guint n_rows;
  GstCudaRingRow *rows;
} GstCudaRingBatchMeta;

#define GST_CUDA_RING_BATCH_META_API_TYPE (gst_cuda_ring_batch_meta_api_get_type ())
GType gst_cuda_ring_batch_meta_api_get_type (void);
const GstMetaInfo *gst_cuda_ring_batch_meta_get_info (void);

/**
 * gst_buffer_add_cuda_ring_batch_meta:
 * @buffer: a writable #GstBuffer
 * @rows: (array length=n_rows): these are copied
 * @n_rows: how many
 *
 * Returns: (transfer none): the meta
 */
GstCudaRingBatchMeta *gst_buffer_add_cuda_ring_batch_meta (
    GstBuffer *buffer, const GstCudaRingRow *rows, guint n_rows);

#define gst_buffer_get_cuda_ring_batch_meta(buffer) \
  ((GstCudaRingBatchMeta *) gst_buffer_get_meta ((buffer), GST_CUDA_RING_BATCH_META_API_TYPE))

G_END_DECLS
