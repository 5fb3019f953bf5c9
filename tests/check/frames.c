/* SPDX-License-Identifier: MIT */
/* What a frame carries: pixels in every format, caps, times, flags, tags and metas. */
#include "rig.h"

#define GRAY "video/x-raw,format=GRAY8,width=16,height=16,framerate=30/1"

static GstBuffer *
gray_frame (void)
{
  return gst_buffer_new_wrapped (g_malloc0 (256), 256);
}

static GstPadProbeReturn
offer_video_meta (GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY (info);

  if (GST_QUERY_TYPE (query) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;
  gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  return GST_PAD_PROBE_HANDLED;
}

GST_START_TEST (every_format_size_and_stride_arrives)
{
  static const gint sizes[][2] = { { 1, 1 }, { 3, 3 }, { 321, 241 }, { 66, 34 } };
  g_autoptr (GRand) random = g_rand_new_with_seed (2);
  g_autoptr (Pipe) pipe = pipe_new (APPSRC " ! " SINK " slots=2  " SRC " ! %s ! " APPSINK,
      __i__ == 2 ? "identity" : "video/x-raw");
  guint n_formats;
  const GstVideoFormat *formats = gst_video_formats_raw (&n_formats);

  if (__i__ == 1)
    gst_pad_add_probe (pipe_get (pipe, "out")->sinkpads->data, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
        offer_video_meta, NULL, NULL);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  for (guint i = 0; i < n_formats * 4; i++) {
    GstVideoInfo info = picture_info (formats[i / 4], sizes[i % 4][0], sizes[i % 4][1]);
    g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);
    g_autoptr (GstBuffer) sent =
        picture_new (&info, (i + i / 4 + __i__) % N_PICTURE_STYLES, random);
    gst_app_src_set_caps (GST_APP_SRC (pipe_get (pipe, "in")), caps);
    pipe_push (pipe, gst_buffer_ref (sent));

    g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
    g_autoptr (GstBuffer) got = gst_buffer_copy (gst_sample_get_buffer (sample));
    fail_unless (gst_structure_is_equal (gst_caps_get_structure (caps, 0),
        gst_caps_get_structure (gst_sample_get_caps (sample), 0)));
    if (__i__ == 0) {
      /* As a consumer that knows nothing of metas sees it */
      gst_buffer_remove_meta (got, (GstMeta *) gst_buffer_get_video_meta (got));
      assert_equals_uint64 (gst_buffer_get_size (got), info.size);
    }
    fail_unless (pixels_equal (sent, got, &info), "%s %dx%d differs", GST_VIDEO_INFO_NAME (&info),
        info.width, info.height);
  }
  assert_equals_uint64 (pipe_stat (pipe, "sink", "copied"), (guint64) n_formats * 4);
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

static void
add_metas (GstBuffer *buffer)
{
  g_autoptr (GstCaps) reference = gst_caps_new_empty_simple ("timestamp/x-ntp");
  g_autoptr (GDateTime) jam = g_date_time_new_utc (2020, 2, 29, 1, 2, 3);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta (buffer);

  *crop = (GstVideoCropMeta){ crop->meta, 1, 2, 10, 12 };
  for (gint i = 0; i < 300; i++) {
    GstVideoRegionOfInterestMeta *region =
        gst_buffer_add_video_region_of_interest_meta (buffer, "caf\xc3\xa9, \"table\"", i, 2, 3, 4);

    region->id = i;
    region->parent_id = 7;
    gst_video_region_of_interest_meta_add_param (
        region, gst_structure_new ("detection", "score", G_TYPE_DOUBLE, 0.1, NULL));
  }
  gst_buffer_add_video_time_code_meta_full (
      buffer, 30000, 1001, jam, GST_VIDEO_TIME_CODE_FLAGS_DROP_FRAME, 1, 2, 3, 4, 0);
  gst_buffer_add_reference_timestamp_meta (buffer, reference, 1234, 56);
  gst_structure_set (
      gst_custom_meta_get_structure (gst_buffer_add_custom_meta (buffer, "TestMeta")), "note",
      G_TYPE_STRING, "a; b=\"c\"", NULL);
}

static void
check_metas (GstBuffer *buffer)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta (buffer);
  const GstVideoTimeCode *code = &gst_buffer_get_video_time_code_meta (buffer)->tc;
  GstVideoRegionOfInterestMeta *region =
      gst_buffer_get_video_region_of_interest_meta_id (buffer, 299);
  g_autofree gchar *time = gst_video_time_code_to_string (code),
                   *jam = g_date_time_format_iso8601 (code->config.latest_daily_jam);
  gdouble score = 0;

  fail_unless (crop->x == 1 && crop->y == 2 && crop->width == 10 && crop->height == 12);
  assert_equals_int (
      gst_buffer_get_n_meta (buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), 300);
  fail_unless (region->x == 299 && region->y == 2 && region->w == 3 && region->h == 4 &&
      region->parent_id == 7);
  assert_equals_string (g_quark_to_string (region->roi_type), "caf\xc3\xa9, \"table\"");
  fail_unless (
      gst_structure_get_double (
          gst_video_region_of_interest_meta_get_param (region, "detection"), "score", &score) &&
      score == 0.1);
  assert_equals_string (time, "01:02:03;04");
  assert_equals_string (jam, "2020-02-29T01:02:03Z");
  assert_equals_uint64 (gst_buffer_get_reference_timestamp_meta (buffer, NULL)->timestamp, 1234);
  assert_equals_string (
      gst_structure_get_string (
          gst_custom_meta_get_structure (gst_buffer_get_custom_meta (buffer, "TestMeta")), "note"),
      "a; b=\"c\"");
}

GST_START_TEST (times_flags_and_metas_survive_a_relay)
{
  static const guint flags =
      GST_BUFFER_FLAG_MARKER | GST_BUFFER_FLAG_CORRUPTED | GST_VIDEO_BUFFER_FLAG_TFF;
  static const gchar caps_text[] =
      GRAY ",interlace-mode=mixed,colorimetry=bt2100-pq,pixel-aspect-ratio=4/3,camera=north";
  g_autoptr (Pipe) pipe = pipe_play (APPSRC
      " caps=\"%s\" ! " SINK " channel=a  cudaringsrc channel=a ! cudaringsink channel=b  "
      "cudaringsrc channel=b max-held=%d ! " APPSINK,
      caps_text, __i__);
  g_autoptr (GstCaps) caps = gst_caps_from_string (caps_text);
  GstClockTime monotonic = g_get_monotonic_time () * GST_USECOND,
               utc = g_get_real_time () * GST_USECOND;
  GstBuffer *sent = gray_frame ();

  gst_meta_register_custom_simple ("TestMeta");
  GST_BUFFER_PTS (sent) = 5 * GST_SECOND;
  GST_BUFFER_DTS (sent) = 4 * GST_SECOND;
  GST_BUFFER_DURATION (sent) = 123;
  GST_BUFFER_OFFSET (sent) = 77;
  GST_BUFFER_OFFSET_END (sent) = 78;
  GST_BUFFER_FLAG_SET (sent, flags);
  gst_buffer_add_cuda_ring_meta (sent)->tag = 0xfeedbeef;
  add_metas (sent);
  pipe_push (pipe, sent);

  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
  GstBuffer *got = gst_sample_get_buffer (sample);
  const GstCudaRingMeta *meta = gst_buffer_get_cuda_ring_meta (got);
  gst_check_caps_equal (gst_sample_get_caps (sample), caps);
  fail_unless (GST_BUFFER_PTS (got) == 5 * GST_SECOND && GST_BUFFER_DTS (got) == 4 * GST_SECOND &&
      GST_BUFFER_DURATION (got) == 123);
  fail_unless (GST_BUFFER_OFFSET (got) == 77 && GST_BUFFER_OFFSET_END (got) == 78);
  assert_equals_int (GST_BUFFER_FLAGS (got), flags | GST_BUFFER_FLAG_DISCONT);
  assert_equals_uint64 (meta->tag, 0xfeedbeef);
  fail_unless (meta->capture_time >= monotonic &&
      meta->capture_time <= (guint64) g_get_monotonic_time () * GST_USECOND);
  fail_unless (meta->capture_utc + GST_SECOND >= utc &&
      meta->capture_utc <= (guint64) g_get_real_time () * GST_USECOND);
  check_metas (got);

  /* Nothing sticks to the next frame. */
  pipe_set (pipe, "sink", "tag", "9");
  pipe_push (pipe, gray_frame ());
  g_autoptr (GstBuffer) next = pipe_pull (pipe);
  assert_equals_uint64 (gst_buffer_get_cuda_ring_meta (next)->tag, 9);
  assert_equals_int (GST_BUFFER_FLAGS (next), 0);
  fail_if (gst_buffer_get_video_crop_meta (next) || GST_BUFFER_PTS_IS_VALID (next));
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
  tcase_add_loop_test (tests, times_flags_and_metas_survive_a_relay, 0, 2);
  tcase_add_test (tests, stream_tags_reach_a_late_reader);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, FALSE);
}
