/* SPDX-License-Identifier: MIT */
#include "cudaring/rows.h"

#include "cudaring/gstcudaringmeta.h"
#include "cudaring/remap.h"

void
cudaring_row_init (GstCudaRingRow *row, GstBuffer *buffer, gint width, gint height)
{
  const GstCudaRingMeta *meta = gst_buffer_get_cuda_ring_meta (buffer);

  *row = (GstCudaRingRow){ .pts = GST_BUFFER_PTS (buffer),
    .capture_time = GST_CLOCK_TIME_NONE,
    .matrix = { 1, 0, 0, 0, 1, 0 },
    .picture = { 0, 0, width, height },
    .source = { 0, 0, width, height },
    .width = width,
    .height = height,
    .pad = -1,
    .region = -1,
    .region_id = -1 };
  if (meta) {
    row->channel = meta->channel;
    row->writer = meta->writer;
    row->sequence = meta->sequence;
    row->skipped = meta->skipped;
    row->capture_time = meta->capture_time;
    row->tag = meta->tag;
  }
}

void
cudaring_rows_add_regions (GArray *rows, const GstCudaRingRow *whole, GstBuffer *buffer)
{
  CudaRingBox bounds = cudaring_box_from_rectangle (&whole->source);
  GstCudaRingRow row = *whole;
  guint first = rows->len;
  gpointer state = NULL;

  for (GstMeta *meta; (meta = gst_buffer_iterate_meta_filtered (
                           buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));) {
    const GstVideoRegionOfInterestMeta *region = (GstVideoRegionOfInterestMeta *) meta;
    CudaRingBox box = cudaring_region_get_box (region);

    row.region++;
    if (!cudaring_box_clip (&box, &bounds))
      continue;
    row.source = cudaring_box_to_rectangle (&box);
    row.region_id = region->id;
    row.label = g_quark_to_string (region->roi_type);
    g_array_append_val (rows, row);
  }
  for (guint i = first; i < rows->len; i++)
    g_array_index (rows, GstCudaRingRow, i).n_left = rows->len - 1 - i;
}
