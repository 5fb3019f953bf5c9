/* SPDX-License-Identifier: MIT */
/* A program's frames: what they show, how long they last, and the ways in and out of pipelines. */
#include "embedding.h"

#define publish(writer, frame, ...) \
  gst_cuda_ring_writer_publish (writer, frame, NULL, __VA_ARGS__, RIG_PATIENCE, NULL, &error_)

static void
assert_is_stamped (GstCudaRingFrame *frame)
{
  g_autoptr (GstCaps) caps = gst_caps_copy (info_of (frame)->caps);

  if (info_of (frame)->device_id >= 0)
    gst_caps_set_features_simple (caps, gst_caps_features_from_string ("memory:CUDAMemory"));

  g_autoptr (GstSample) sample =
      gst_sample_new (must (gst_cuda_ring_frame_get_buffer (frame, &error_)), caps, NULL, NULL);
  assert_is_whole (sample);
}

GST_START_TEST (a_frame_carries_its_time_tag_payload_and_metas)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("b", NULL);
  g_autoptr (Pipe) relay =
      pipe_play (SRC " channel=a ! cudaringfilter ops=invert ! " SINK " channel=b");
  g_autoptr (GstCudaRingFrame) slot =
      acquire (writer, "video/x-raw,format=NV12,width=65,height=49,framerate=25/1");
  guint8 *bytes = g_malloc (GST_CUDA_RING_MAX_PAYLOAD + 1);

  for (guint i = 0; i <= GST_CUDA_RING_MAX_PAYLOAD; i++)
    bytes[i] = i * 7;
  g_autoptr (GBytes) too_long = g_bytes_new_take (bytes, GST_CUDA_RING_MAX_PAYLOAD + 1);
  g_autoptr (GBytes) payload = g_bytes_new_from_bytes (too_long, 1, GST_CUDA_RING_MAX_PAYLOAD);
  gst_buffer_add_video_region_of_interest_meta (
      gst_cuda_ring_frame_get_buffer (slot, NULL), "cat", 1, 2, 30, 40);
  must_fail (publish (writer, slot, 0, 0, too_long), INVALID, "A payload has 65537 bytes*");
  must (publish (writer, slot, 5 * GST_SECOND, G_MAXUINT32, payload));
  fail_unless (gst_cuda_ring_frame_is_released (slot));

  g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, G_MAXUINT32, 0);
  const GstCudaRingFrameInfo *info = info_of (frame);
  assert_equals_string (info->channel, "b");
  fail_unless (info->format == GST_VIDEO_FORMAT_NV12 && info->width == 65 && info->height == 49);
  fail_unless (info->pts == 5 * GST_SECOND && info->duration == 40 * GST_MSECOND);
  fail_unless (info->capture_time / GST_USECOND <= (guint64) g_get_monotonic_time ());
  fail_unless (g_bytes_equal (info->payload, payload) && !info->writable);
  assert_equals_int (info->device_id, rig_has_gpu () ? 0 : -1);
  assert_equals_int (gst_buffer_get_video_region_of_interest_meta_id (
                         gst_cuda_ring_frame_get_buffer (frame, NULL), 0)
                         ->w,
      30);

  GstCudaRingArray chroma = plane_of (frame, 1);
  fail_unless (chroma.shape[0] == 25 && chroma.shape[1] == 33 && chroma.shape[2] == 2);
  assert_equals_int (chroma.strides[0], rig_has_gpu () ? 512 : 68);
  must_fail (gst_cuda_ring_frame_get_plane (frame, 2, &chroma, &error_), INVALID, "*no plane 2*");
  must_fail (gst_cuda_ring_frame_get_array (frame, &chroma, &error_), NOT_AN_ARRAY, "*NV12*");
  assert_equals_uint64 (writer_stat (writer, "copied"), 0);
}
GST_END_TEST

GST_START_TEST (a_second_release_frees_nobody_elses_frame)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", "slots", 1, NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("a", NULL);
  g_autoptr (GstCudaRingFrame) old = NULL, shared = NULL;
  GstCudaRingArray plane;

  send_number (writer, 100, 0);
  old = receive (reader, NULL, ANY, 0);
  shared = must (gst_cuda_ring_frame_share (old, &error_));
  fail_if (gst_cuda_ring_frame_is_released (old));
  must (gst_cuda_ring_frame_release (old, NULL, &error_));
  fail_unless (gst_cuda_ring_frame_is_released (old));
  for (guint i = 0; i < 30; i++) {
    must_fail (gst_cuda_ring_frame_release (old, NULL, &error_), RELEASED, "*been released*");
    send_number (writer, i, 0);
    assert_equals_uint64 (receive_number (reader, NULL, ANY, 0), i);
  }
  assert_equals_uint64 (number_in (shared), 100);

  must_fail (gst_cuda_ring_frame_get_info (old, &error_), RELEASED, "*");
  must_fail (gst_cuda_ring_frame_get_buffer (old, &error_), RELEASED, "*");
  must_fail (gst_cuda_ring_frame_get_plane (old, 0, &plane, &error_), RELEASED, "*");
  must_fail (gst_cuda_ring_frame_wait (old, NULL, &error_), RELEASED, "*");
  must_fail (gst_cuda_ring_frame_share (old, &error_), RELEASED, "*");
  must_fail (gst_cuda_ring_frame_copy (old, 0, -1, NULL, &error_), RELEASED, "*");
  must_fail (publish (writer, old, 0, 0, NULL), RELEASED, "*");
  g_clear_object (&shared);
  wait_until (writer_stat (writer, "slots-held") == 0);
}
GST_END_TEST

GST_START_TEST (readers_writers_and_device_sets_close_once)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("a", NULL);
  g_autoptr (GstCudaRingDeviceSet) set = must (gst_cuda_ring_device_set_new (NULL, 0, 2, &error_));
  g_autoptr (GstCudaRingFrame) slot = acquire (writer, NUMBER_CAPS);
  gpointer streams[3];
  guint n_devices;
  gint id = *must (gst_cuda_ring_device_set_get_ids (set, &n_devices, &error_));

  assert_equals_int (id, rig_has_gpu () ? 0 : -1);
  for (guint i = 0; i < 3; i++)
    must (gst_cuda_ring_device_set_next_stream (set, id, &streams[i], &error_));
  fail_unless (streams[0] == streams[2] && (streams[0] != streams[1]) == rig_has_gpu ());
  must_fail (gst_cuda_ring_device_set_next_stream (set, 99, streams, &error_), INVALID, "GPU 99*");
  must_fail (gst_cuda_ring_device_set_new (NULL, 0, 0, &error_), INVALID, "*1 to 1024 streams*");
  fail_if (gst_cuda_ring_device_set_new ((gint[]){ 0, 99 }, 2, 1, NULL));

  must (gst_cuda_ring_reader_close (reader, &error_));
  must (gst_cuda_ring_writer_close (writer, &error_));
  must (gst_cuda_ring_device_set_close (set, &error_));
  fail_unless (gst_cuda_ring_reader_is_closed (reader) && gst_cuda_ring_writer_is_closed (writer) &&
      gst_cuda_ring_device_set_is_closed (set));
  must_fail (gst_cuda_ring_reader_close (reader, &error_), RELEASED, "The reader*");
  must_fail (gst_cuda_ring_reader_next (reader, &error_), RELEASED, "The reader*");
  must_fail (gst_cuda_ring_writer_close (writer, &error_), RELEASED, "The writer*");
  must_fail (publish (writer, slot, 0, 0, NULL), RELEASED, "The writer*");
  must_fail (gst_cuda_ring_device_set_close (set, &error_), RELEASED, "The device set*");
  must_fail (gst_cuda_ring_device_set_next_stream (set, id, streams, &error_), RELEASED, "*");
  put_number (slot, 3);
  assert_equals_uint64 (number_in (slot), 3);
}
GST_END_TEST

GST_START_TEST (a_frame_outlives_its_reader_and_its_writers_process)
{
  GSubprocess *writer = launch (NULL, "cudaringtestsrc ! " SMALL " ! cudaringsink");
  GstCudaRingReader *reader = open_reader ("default", NULL);
  g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);

  launch_kill (writer);
  g_object_unref (reader);
  assert_is_stamped (frame);
  g_clear_object (&frame);
  wait_until (rig_mapped_bytes () == 0);
}
GST_END_TEST

GST_START_TEST (copies_are_whole_private_and_free_of_the_budget)
{
  g_autoptr (Pipe) writer = pipe_play (
      "cudaringtestsrc ! video/x-raw(ANY),format=I420,width=321,height=241 ! " SINK " slots=2");
  g_autoptr (GstCudaRingReader) reader =
      open_reader ("default", "max-held", 1, "writable", __i__ == 1, "memory",
          __i__ == 1 ? GST_CUDA_RING_MEMORY_HOST : GST_CUDA_RING_MEMORY_AUTO, NULL);
  g_autoptr (GPtrArray) copies = g_ptr_array_new_with_free_func (g_object_unref);

  for (guint i = 0; i < 20; i++) {
    g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);

    g_ptr_array_add (copies,
        __i__ == 1 ? g_object_ref (frame)
                   : must (gst_cuda_ring_frame_copy (frame,
                         i % 2 ? GST_CUDA_RING_MEMORY_HOST : GST_CUDA_RING_MEMORY_AUTO, -1, NULL,
                         &error_)));
  }
  wait_until (pipe_stat (writer, "sink", "slots-held") == 0);
  for (guint i = 0; i < 20; i += 3) {
    fail_unless (info_of (copies->pdata[i])->writable);
    assert_equals_uint64 (info_of (copies->pdata[i])->sequence, i);
    assert_is_stamped (copies->pdata[i]);
  }
}
GST_END_TEST

GST_START_TEST (a_write_after_publishing_reaches_no_reader)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("a", NULL);
  g_autoptr (GstCudaRingFrame) slot = acquire (writer, NUMBER_CAPS);
  g_autoptr (GstCudaRingFrame) leftover = must (gst_cuda_ring_frame_share (slot, &error_));

  put_number (slot, 1);
  must (publish (writer, slot, 0, 0, NULL));
  put_number (leftover, 2);

  g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);
  GstCudaRingArray array = plane_of (leftover, 0);
  assert_equals_uint64 (number_in (frame), 1);
  assert_equals_uint64 (writer_stat (writer, "copied"), 1);
  must_fail (gst_cuda_ring_frame_fill (frame, &array, 1, NULL, &error_), INVALID, "*be filled*");
}
GST_END_TEST

GST_START_TEST (any_buffer_has_a_view_that_a_writer_can_publish)
{
  g_autoptr (Pipe) source = pipe_play ("cudaringtestsrc num-buffers=1 ! " SMALL " ! " APPSINK);
  g_autoptr (GstCudaRingWriter) writer = open_writer ("default", NULL);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink sync=false");
  g_autoptr (GstSample) sample = pipe_pull_sample (source);
  g_autoptr (GstBuffer) buffer = gst_buffer_ref (gst_sample_get_buffer (sample));
  g_autoptr (GstBuffer) small = gst_buffer_new_allocate (NULL, 10, NULL);
  GstCaps *caps = gst_sample_get_caps (sample);
  g_autoptr (GstCudaRingFrame) view =
      must (gst_cuda_ring_frame_new_from_buffer (buffer, caps, GST_MAP_READ, &error_));

  assert_equals_int (plane_of (view, 1).strides[0], gst_buffer_get_video_meta (buffer)->stride[1]);
  assert_equals_int (info_of (view)->device_id, rig_has_gpu () ? 0 : -1);
  must_fail (gst_cuda_ring_frame_new_from_buffer (buffer, caps, GST_MAP_WRITE, &error_), INVALID,
      "*make_writable*");
  must_fail (gst_cuda_ring_frame_new_from_buffer (small, caps, GST_MAP_READ, &error_), INVALID,
      "A buffer of 10 bytes*");
  must (publish (writer, view, GST_CLOCK_TIME_NONE, 0, NULL));
  end_stream (writer);
  pipe_assert_verified (reader, 1);
}
GST_END_TEST

GST_START_TEST (appsrc_writes_straight_into_the_ring)
{
  g_autoptr (GstCaps) caps = gst_caps_from_string (
      rig_has_gpu () ? "tensor/strided(memory:CUDAMemory),type=uint8,dims=<8>" : NUMBER_CAPS);
  g_autoptr (Pipe) writer = pipe_play (APPSRC " ! queue ! " SINK);
  g_autoptr (GstCudaRingReader) reader = open_reader ("default", NULL);
  g_autoptr (GstBufferPool) pool = must (gst_cuda_ring_buffer_pool_new (
      caps, __i__ ? pipe_get (writer, "in")->srcpads->data : NULL, &error_));

  g_object_set (pipe_get (writer, "in"), "caps", caps, NULL);
  for (guint64 i = 0; i < 40; i++) {
    GstBuffer *buffer;

    assert_equals_int (gst_buffer_pool_acquire_buffer (pool, &buffer, NULL), GST_FLOW_OK);
    g_autoptr (GstCudaRingFrame) view =
        must (gst_cuda_ring_frame_new_from_buffer (buffer, caps, GST_MAP_WRITE, &error_));
    put_number (view, i);
    must (gst_cuda_ring_frame_release (view, NULL, &error_));
    pipe_push (writer, buffer);
    assert_equals_uint64 (receive_number (reader, NULL, ANY, 0), i);
  }
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), __i__ ? 0 : 40);
  gst_buffer_pool_set_active (pool, FALSE);
}
GST_END_TEST

/* Each plane goes out as an array and comes back as one. */
GST_START_TEST (every_format_passes_as_its_planes)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", "live", TRUE, "slots", 1, NULL);
  guint n_formats;
  const GstVideoFormat *formats = gst_video_formats_raw (&n_formats);

  for (guint i = 0; i < n_formats; i++) {
    GstCudaRingArray planes[GST_VIDEO_MAX_PLANES];
    GstVideoInfo info;

    gst_video_info_set_format (&info, formats[i], 35, 19);
    g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);
    g_autoptr (GstBuffer) buffer = gst_buffer_new_allocate (NULL, info.size, NULL);
    for (gsize at = 0; at < info.size; at++)
      gst_buffer_memset (buffer, at, at * 13 + i, 1);

    g_autoptr (GstCudaRingFrame) view =
        must (gst_cuda_ring_frame_new_from_buffer (buffer, caps, GST_MAP_READ, &error_));
    g_autoptr (GstCudaRingFrame) slot = must (gst_cuda_ring_writer_acquire (writer, caps, &error_));
    for (guint p = 0; p < GST_VIDEO_INFO_N_PLANES (&info); p++)
      planes[p] = plane_of (view, p);
    must (gst_cuda_ring_frame_fill (slot, planes, GST_VIDEO_INFO_N_PLANES (&info), NULL, &error_));

    g_autoptr (GstCudaRingFrame) back =
        must (gst_cuda_ring_frame_copy (slot, GST_CUDA_RING_MEMORY_HOST, -1, NULL, &error_));
    for (guint p = 0; p < GST_VIDEO_INFO_N_PLANES (&info); p++) {
      GstCudaRingArray got = plane_of (back, p);

      for (gint64 y = 0; y < got.shape[0]; y++)
        fail_if (memcmp ((guint8 *) got.data + y * got.strides[0],
                     (guint8 *) planes[p].data + y * planes[p].strides[0],
                     got.shape[1] * got.strides[1]),
            "%s differs in plane %u", GST_VIDEO_INFO_NAME (&info), p);
    }
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("handles", &tests);

  tcase_add_test (tests, a_frame_carries_its_time_tag_payload_and_metas);
  tcase_add_test (tests, a_second_release_frees_nobody_elses_frame);
  tcase_add_test (tests, readers_writers_and_device_sets_close_once);
  tcase_add_test (tests, a_frame_outlives_its_reader_and_its_writers_process);
  tcase_add_loop_test (tests, copies_are_whole_private_and_free_of_the_budget, 0, 2);
  tcase_add_test (tests, a_write_after_publishing_reaches_no_reader);
  tcase_add_test (tests, any_buffer_has_a_view_that_a_writer_can_publish);
  tcase_add_loop_test (tests, appsrc_writes_straight_into_the_ring, 0, 2);
  tcase_add_test (tests, every_format_passes_as_its_planes);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
