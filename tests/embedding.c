/* SPDX-License-Identifier: MIT */
#include "embedding.h"

void
assert_error (const GError *error, gint code, const gchar *pattern)
{
  fail_unless (error != NULL);
  fail_unless (g_error_matches (error, GST_CUDA_RING_ERROR, code) &&
          g_pattern_match_simple (pattern, error->message),
      "%d, \"%s\" is not %d, \"%s\"", error->code, error->message, code, pattern);
}

GstCudaRingFrame *
acquire (GstCudaRingWriter *writer, const gchar *text)
{
  g_autoptr (GstCaps) caps = gst_caps_from_string (text);

  return must (gst_cuda_ring_writer_acquire (writer, caps, &error_));
}

void
put_number (GstCudaRingFrame *frame, guint64 number)
{
  GstCudaRingArray array = { &number, -1, GST_CUDA_RING_DATA_TYPE_UINT8, 1, { 8 }, { 1 } };

  must (gst_cuda_ring_frame_fill (frame, &array, 1, NULL, &error_));
}

gboolean
try_to_send (
    GstCudaRingWriter *writer, guint64 number, guint32 tag, GstClockTime timeout, GError **error)
{
  g_autoptr (GstCudaRingFrame) slot = acquire (writer, NUMBER_CAPS);

  put_number (slot, number);
  return gst_cuda_ring_writer_publish (
      writer, slot, NULL, GST_CLOCK_TIME_NONE, tag, NULL, timeout, NULL, error);
}

void
send_number (GstCudaRingWriter *writer, guint64 number, guint32 tag)
{
  guint64 delivered = writer_stat (writer, "delivered");

  must (try_to_send (writer, number, tag, RIG_PATIENCE, &error_));
  wait_until (writer_stat (writer, "delivered") > delivered);
}

void
end_stream (GstCudaRingWriter *writer)
{
  must (gst_cuda_ring_writer_end (writer, RIG_PATIENCE, NULL, &error_));
  must (gst_cuda_ring_writer_close (writer, &error_));
}

guint64
writer_stat (GstCudaRingWriter *writer, const gchar *field)
{
  g_autoptr (GstStructure) stats = NULL;
  guint64 value;

  g_object_get (writer, "stats", &stats, NULL);
  fail_unless (gst_structure_get_uint64 (stats, field, &value));
  return value;
}

GstCudaRingFrame *
receive (GstCudaRingReader *reader, const gchar *channel, gint64 tag, guint flags)
{
  return must (
      gst_cuda_ring_reader_receive (reader, channel, tag, flags, RIG_PATIENCE, NULL, &error_));
}

GstCudaRingFrame *
look (GstCudaRingReader *reader, const gchar *channel, gint64 tag, guint flags, GError **error)
{
  return gst_cuda_ring_reader_receive (reader, channel, tag, flags, 0, NULL, error);
}

guint64
receive_number (GstCudaRingReader *reader, const gchar *channel, gint64 tag, guint flags)
{
  g_autoptr (GstCudaRingFrame) frame = receive (reader, channel, tag, flags);

  return number_in (frame);
}

void
assert_has_ended (GstCudaRingReader *reader, gint64 tag)
{
  must_fail (gst_cuda_ring_reader_receive (reader, NULL, tag, 0, RIG_PATIENCE, NULL, &error_),
      ENDED, "The stream has ended*");
}

const GstCudaRingFrameInfo *
info_of (GstCudaRingFrame *frame)
{
  return must (gst_cuda_ring_frame_get_info (frame, &error_));
}

GstCudaRingArray
plane_of (GstCudaRingFrame *frame, guint index)
{
  GstCudaRingArray plane;

  must (gst_cuda_ring_frame_get_plane (frame, index, &plane, &error_));
  return plane;
}

guint64
number_in (GstCudaRingFrame *frame)
{
  g_autoptr (GstCudaRingFrame) local = info_of (frame)->device_id < 0
      ? g_object_ref (frame)
      : must (gst_cuda_ring_frame_copy (frame, GST_CUDA_RING_MEMORY_HOST, -1, NULL, &error_));

  return GST_READ_UINT64_LE (plane_of (local, 0).data);
}
