/* SPDX-License-Identifier: MIT */
/* What a frame carries: pixels in every format, caps, times, flags, tags and metas. */
#include "cargo.h"

GST_START_TEST (every_format_size_and_stride_arrives)
{
  check_every_format (SINK " slots=2  " SRC, __i__);
}
GST_END_TEST

/* A producer that asks for padding, as software decoders do */
GST_START_TEST (padded_slots_are_repacked_only_where_needed)
{
  g_autoptr (Pipe) writer =
      pipe_play (APPSRC " caps=\"" GRAY "\" ! " SINK " memory=host min-readers=2");
  g_autoptr (Pipe) plain = pipe_play (SRC " ! " APPSINK);
  g_autoptr (Pipe) aware = pipe_new (SRC " ! " APPSINK);
  g_autoptr (GstCaps) caps = gst_caps_from_string (GRAY);
  g_autoptr (GstQuery) query = gst_query_new_allocation (caps, TRUE);
  g_autoptr (GstBufferPool) pool = NULL;
  g_autoptr (GRand) random = g_rand_new_with_seed (3);
  GstVideoAlignment padding = { 2, 2, 8, 8, { 31 } };
  GstVideoFrame from, to;
  GstVideoInfo info;
  GstBuffer *slot;

  gst_pad_add_probe (pipe_get (aware, "out")->sinkpads->data, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
      offer_video_meta, NULL, NULL);
  pipe_set_state (aware, GST_STATE_PLAYING);
  pipe_push (writer, gray_frame ());
  gst_buffer_unref (pipe_pull (plain));
  gst_buffer_unref (pipe_pull (aware));

  fail_unless (gst_pad_query (pipe_get (writer, "sink")->sinkpads->data, query));
  gst_query_parse_nth_allocation_pool (query, 0, &pool, NULL, NULL, NULL);
  GstStructure *config = gst_buffer_pool_get_config (pool);
  gst_buffer_pool_config_add_option (config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  gst_buffer_pool_config_add_option (config, GST_BUFFER_POOL_OPTION_VIDEO_ALIGNMENT);
  gst_buffer_pool_config_set_video_alignment (config, &padding);
  fail_unless (
      gst_buffer_pool_set_config (pool, config) && gst_buffer_pool_set_active (pool, TRUE));
  assert_equals_int (gst_buffer_pool_acquire_buffer (pool, &slot, NULL), GST_FLOW_OK);

  gst_video_info_from_caps (&info, caps);
  g_autoptr (GstBuffer) picture = picture_new (&info, PICTURE_PLAIN, random);
  fail_unless (gst_video_frame_map (&from, &info, picture, GST_MAP_READ) &&
      gst_video_frame_map (&to, &info, slot, GST_MAP_WRITE));
  gst_video_frame_copy (&to, &from);
  gst_video_frame_unmap (&to);
  gst_video_frame_unmap (&from);
  pipe_push (writer, gst_buffer_ref (slot));

  g_autoptr (GstBuffer) repacked = pipe_pull (plain), shared = pipe_pull (aware);
  assert_equals_uint64 (gst_buffer_get_size (repacked), 256);
  fail_unless (gst_buffer_get_video_meta (shared)->stride[0] >= 32);
  assert_equals_uint64 (pipe_stat (plain, "src", "copied"), 1);
  assert_equals_uint64 (pipe_stat (aware, "src", "copied"), 0);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 1); /* the first frame */

  /* A producer that writes to a frame that it has published changes only a copy. */
  wait_until (gst_buffer_is_writable (slot));
  assert_equals_uint64 (gst_buffer_memset (slot, 0, 0, 256), 256);
  fail_unless (pixels_equal (picture, repacked, &info) && pixels_equal (picture, shared, &info));
  gst_buffer_unref (slot);
  gst_buffer_pool_set_active (pool, FALSE);
}
GST_END_TEST

GST_START_TEST (new_caps_reuse_slots_that_fit)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc ! capsfilter name=caps caps-change-mode=delayed "
                 "caps=\"video/x-raw(ANY),width=640,height=480\" ! " SINK);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! " APPSINK " max-buffers=1");
  g_autoptr (GstSample) oldest = pipe_pull_sample (reader);
  g_autoptr (GBytes) before = pixels_of_sample (oldest);
  guint64 bytes = pipe_stat (writer, "sink", "ring-bytes");
  static const gint widths[] = { 320, 640, 1920 };

  for (guint i = 0; i < G_N_ELEMENTS (widths); i++) {
    g_autofree gchar *caps = g_strdup_printf ("video/x-raw(ANY),width=%d,height=480", widths[i]);

    pipe_set (writer, "caps", "caps", caps);
    for (guint n = 0; n < 20;) {
      g_autoptr (GstBuffer) buffer = pipe_pull (reader);

      n += gst_buffer_get_video_meta (buffer)->width == (guint) widths[i];
    }
    assert_equals_int (pipe_stat (writer, "sink", "ring-bytes") == bytes, widths[i] <= 640);
  }

  g_autoptr (GBytes) after = pixels_of_sample (oldest);
  fail_unless (g_bytes_equal (before, after));
  assert_equals_uint64 (pipe_stat (reader, "verify", "missing"), 0);
  assert_equals_uint64 (
      pipe_stat (reader, "src", "copied") + pipe_stat (writer, "sink", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (one_slot_may_be_in_several_records)
{
  g_autoptr (Pipe) writer = pipe_play (
      "cudaringtestsrc num-buffers=40 ! " SMALL
      ",framerate=10/1 ! videorate ! video/x-raw(ANY),framerate=30/1 ! " SINK " slots=2");
  g_autoptr (Pipe) reader = pipe_play (
      SRC " ! queue max-size-buffers=2 ! " VERIFY " ! identity sleep-time=500 ! fakesink");

  pipe_wait_for_eos (reader);
  guint64 sent = pipe_stat (writer, "sink", "delivered");
  fail_unless (sent > 110);
  assert_equals_uint64 (pipe_stat (reader, "verify", "repeated"), sent - 40);
  assert_equals_uint64 (pipe_stat (reader, "verify", "missing"), 0);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (upstream_may_hold_many_slots)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=600 ! " SMALL
                 " ! queue name=queue max-size-time=0 max-size-bytes=0 ! " SINK);

  wait_until (pipe_stat (writer, "sink", "ring-slots") > 200);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink");
  pipe_assert_verified (reader, 600);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (a_part_of_a_frame_keeps_its_slot)
{
  g_autoptr (Pipe) pipe = pipe_play ("cudaringtestsrc num-buffers=60 ! " GRAY " ! " SINK
                                     " memory=host slots=2  " SRC " ! " APPSINK " max-buffers=1");
  GstBuffer *buffer = pipe_pull (pipe);
  g_autoptr (GstBuffer) half = gst_buffer_copy_region (buffer, GST_BUFFER_COPY_MEMORY, 128, 128),
                        part = gst_buffer_copy_region (half, GST_BUFFER_COPY_MEMORY, 16, 32);
  guint8 bytes[32];

  gst_buffer_extract (buffer, 144, bytes, sizeof bytes);
  fail_unless (gst_buffer_peek_memory (part, 0)->parent == gst_buffer_peek_memory (buffer, 0));
  do
    gst_buffer_unref (buffer);
  while ((buffer = pipe_pull (pipe)));
  assert_equals_int (gst_buffer_memcmp (part, 0, bytes, sizeof bytes), 0);
}
GST_END_TEST

GST_START_TEST (the_copy_element_leaves_system_memory_alone)
{
  g_autoptr (Pipe) writer = pipe_play (
      "cudaringtestsrc num-buffers=20 ! " GRAY " ! cudaringcopy name=copy ! " SINK " memory=host");
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink");

  pipe_assert_verified (reader, 20);
  assert_equals_uint64 (pipe_stat (writer, "copy", "delivered"), 20);
  assert_equals_uint64 (
      pipe_stat (writer, "copy", "copied") + pipe_stat (writer, "sink", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (times_flags_and_metas_survive_a_relay)
{
  g_autofree gchar *relay =
      g_strdup_printf (SINK " channel=a  cudaringsrc channel=a ! cudaringsink channel=b  "
                            "cudaringsrc channel=b max-held=%d",
          __i__);

  check_times_flags_and_metas (relay);
}
GST_END_TEST

GST_START_TEST (stream_tags_reach_a_late_reader)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc is-live=true ! " SMALL
                 ",framerate=500/1 ! taginject tags=image-orientation=rotate-90 ! " SINK);

  wait_until (pipe_stat (writer, "sink", "delivered") > 30);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " APPSINK);
  gst_buffer_unref (pipe_pull (reader));

  g_autoptr (GstEvent) event =
      gst_pad_get_sticky_event (pipe_get (reader, "out")->sinkpads->data, GST_EVENT_TAG, 0);
  g_autofree gchar *orientation = NULL;
  GstTagList *tags;
  gst_event_parse_tag (event, &tags);
  gst_tag_list_get_string (tags, GST_TAG_IMAGE_ORIENTATION, &orientation);
  assert_equals_string (orientation, "rotate-90");
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("frames", &tests);

  tcase_add_loop_test (tests, every_format_size_and_stride_arrives, 0, 3);
  tcase_add_test (tests, padded_slots_are_repacked_only_where_needed);
  tcase_add_test (tests, new_caps_reuse_slots_that_fit);
  tcase_add_test (tests, one_slot_may_be_in_several_records);
  tcase_add_test (tests, upstream_may_hold_many_slots);
  tcase_add_test (tests, a_part_of_a_frame_keeps_its_slot);
  tcase_add_test (tests, the_copy_element_leaves_system_memory_alone);
  tcase_add_loop_test (tests, times_flags_and_metas_survive_a_relay, 0, 2);
  tcase_add_test (tests, stream_tags_reach_a_late_reader);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
