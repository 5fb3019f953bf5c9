/* SPDX-License-Identifier: MIT */
#include "batching.h"

static GstAppSrc *
source_at (Pipe *pipe, guint pad)
{
  g_autofree gchar *name = g_strdup_printf ("in%u", pad);

  return GST_APP_SRC (pipe_get (pipe, name));
}

Pipe *
batch_pipe (Frame *const *frames, guint n_frames, const gchar *properties, const gchar *out_caps)
{
  g_autoptr (GString) sources = g_string_new (NULL);

  for (guint i = 0; i < n_frames; i++)
    g_string_append_printf (sources, " appsrc name=in%u format=time ! batch.sink_%u", i, i);

  Pipe *pipe = pipe_new (BATCH " %s ! %s ! " APPSINK "%s", properties, out_caps, sources->str);
  for (guint i = 0; i < n_frames; i++)
    gst_app_src_set_caps (source_at (pipe, i), frames[i]->caps);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  return pipe;
}

void
batch_push (Pipe *pipe, guint pad, GstBuffer *buffer, guint number)
{
  GST_BUFFER_PTS (buffer) = number * GST_SECOND / 30;
  GST_BUFFER_DURATION (buffer) = GST_SECOND / 30;
  assert_equals_int (gst_app_src_push_buffer (source_at (pipe, pad), buffer), GST_FLOW_OK);
}

void
batch_end (Pipe *pipe, guint n_pads)
{
  for (guint i = 0; i < n_pads; i++)
    gst_app_src_end_of_stream (source_at (pipe, i));
}

const GstCudaRingBatchMeta *
rows_of (GstBuffer *batch)
{
  fail_unless (batch != NULL, "there is no batch");

  const GstCudaRingBatchMeta *meta = gst_buffer_get_cuda_ring_batch_meta (batch);
  fail_unless (meta && meta->n_rows > 0);
  return meta;
}

GBytes *
row_bytes (GstBuffer *batch, guint index, gsize row_size)
{
  guint8 *data = g_malloc (row_size);

  assert_equals_uint64 (gst_buffer_extract (batch, index * row_size, data, row_size), row_size);
  return g_bytes_new_take (data, row_size);
}

void
assert_rest_is_clear (GstBuffer *batch, gsize row_size)
{
  GstMapInfo map;

  fail_unless (gst_buffer_map (batch, &map, GST_MAP_READ));
  for (gsize i = rows_of (batch)->n_rows * row_size; i < map.size; i++) {
    if (map.data[i] != 0)
      fail ("byte %zu of an empty row is %u", i, map.data[i]);
  }
  gst_buffer_unmap (batch, &map);
}

GstBuffer *
filter_tensor (
    const Frame *frame, GstBuffer *buffer, const gchar *properties, const gchar *out_caps)
{
  g_autoptr (Pipe) pipe = filter_pipe (frame, properties, out_caps);

  pipe_push (pipe, buffer);
  return pipe_pull (pipe);
}

void
assert_row_equals (GstBuffer *batch, guint index, GstBuffer *tensor, const gchar *what)
{
  gsize size = gst_buffer_get_size (tensor);
  g_autoptr (GBytes) got = row_bytes (batch, index, size), due = row_bytes (tensor, 0, size);

  fail_unless (g_bytes_equal (got, due), "%s: row %u is not the filter's", what, index);
}

GstBuffer *
gray_buffer (guint8 level)
{
  GstBuffer *buffer = gst_buffer_new_allocate (NULL, (gsize) 32 * 24, NULL);

  gst_buffer_memset (buffer, 0, level, (gsize) 32 * 24);
  return buffer;
}

void
send_gray (GstCudaRingWriter *writer, guint8 level, guint n_regions)
{
  g_autoptr (GstCaps) caps = gst_caps_from_string (GRAY_CAPS);
  g_autoptr (GstBuffer) buffer = gray_buffer (level);
  guint64 delivered = writer_stat (writer, "delivered");

  for (guint i = 0; i < n_regions; i++)
    gst_buffer_add_video_region_of_interest_meta (buffer, "thing", i % 16, 2, 10, 12)->id =
        (gint) (100 + i);

  g_autoptr (GstCudaRingFrame) frame =
      must (gst_cuda_ring_frame_new_from_buffer (buffer, caps, GST_MAP_READ, &error_));
  must (gst_cuda_ring_writer_publish (
      writer, frame, NULL, GST_CLOCK_TIME_NONE, level, NULL, RIG_PATIENCE, NULL, &error_));
  wait_until (writer_stat (writer, "delivered") > delivered);
}

guint8
level_of (GstBuffer *batch, guint index)
{
  g_autoptr (GBytes) bytes = row_bytes (batch, index, ROW_SIZE);
  const guint8 *data = g_bytes_get_data (bytes, NULL);

  fail_unless (memcmp (data, data + 1, ROW_SIZE - 1) == 0, "row %u is not of one level", index);
  return data[0];
}

GstBuffer *
buffer_of (GstCudaRingFrame *frame)
{
  return must (gst_cuda_ring_frame_get_buffer (frame, &error_));
}
