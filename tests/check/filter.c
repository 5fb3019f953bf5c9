/* SPDX-License-Identifier: MIT */
/* The filter among other elements: passthrough, pools, memories and changing caps. */
#include "reference.h"

static const Way plain;

GST_START_TEST (with_nothing_to_do_the_producer_writes_into_the_ring)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc num-buffers=30 ! " SMALL " ! " FILTER
                                       " fit=letterbox method=lanczos ! " SINK);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " FILTER " ! " VERIFY " ! fakesink");

  pipe_assert_verified (reader, 30);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 0);
  assert_equals_uint64 (pipe_stat (writer, "filter", "delivered"), 30);
  assert_equals_uint64 (
      pipe_stat (writer, "filter", "kernels") + pipe_stat (reader, "filter", "kernels"), 0);
}
GST_END_TEST

/* Stamps are exact only if every byte of every frame is. */
GST_START_TEST (filters_on_both_sides_of_a_channel_copy_nothing)
{
  g_autoptr (Pipe) writer = pipe_play (
      "cudaringtestsrc num-buffers=200 ! video/x-raw(ANY),format=RGBA,width=641,height=363 "
      "! " FILTER " ops=invert video-direction=90r ! video/x-raw(ANY),format=GBRA ! " SINK
      " slots=4");
  g_autoptr (Pipe) reader = pipe_play (
      SRC " ! " FILTER " ops=invert video-direction=90l ! video/x-raw(ANY),format=RGBA ! " VERIFY
          " ! fakesink");

  pipe_assert_verified (reader, 200);
  assert_equals_uint64 (
      pipe_stat (writer, "sink", "copied") + pipe_stat (writer, "filter", "copied"), 0);
  assert_equals_uint64 (
      pipe_stat (reader, "src", "copied") + pipe_stat (reader, "filter", "copied"), 0);
  pipe_assert_stat_text (reader, "filter", "device", rig_has_gpu () ? "cuda:0" : "host");
}
GST_END_TEST

GST_START_TEST (grey_frames_cross_a_channel_where_they_lie)
{
  g_autoptr (Pipe) writer = pipe_play ("videotestsrc pattern=white num-buffers=3 ! " VIDEO (
      RGB, 33, 7) " ! " FILTER " ! video/x-raw(ANY),format=GRAY16_LE ! " SINK);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " FILTER " ! video/x-raw,format=GRAY8 ! " APPSINK);
  g_autoptr (GstSample) sample = pipe_pull_sample (reader);
  g_autoptr (Frame) out = frame_from_sample (sample);

  for (guint i = 0; i < 33 * 7; i++)
    assert_equals_int (out->bytes[i / 33 * 36 + i % 33], 255);
  assert_equals_uint64 (
      pipe_stat (writer, "sink", "copied") + pipe_stat (reader, "src", "copied"), 0);
  pipe_assert_stat_text (writer, "sink", "memory", rig_has_gpu () ? "device" : "host");
}
GST_END_TEST

GST_START_TEST (the_other_branch_of_a_tee_is_unchanged)
{
  g_autoptr (Pipe) pipe = pipe_play (
      "cudaringtestsrc num-buffers=300 ! video/x-raw(ANY),format=RGBA ! tee name=t "
      "t. ! queue ! " FILTER
      " ops=invert ! cudaringfilter ops=invert ! cudaringverify ! fakesink t. ! queue ! " VERIFY
      " ! fakesink");

  pipe_assert_verified (pipe, 300);
  assert_equals_uint64 (pipe_stat (pipe, "filter", "delivered"), 300);
}
GST_END_TEST

GST_START_TEST (system_memory_of_any_layout_is_taken)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) declared = frame_new (VIDEO (I420, 131, 35), STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = filter_pipe (declared, "", "video/x-raw,format=BGR");
  GstVideoInfo info = picture_info (GST_VIDEO_FORMAT_I420, 131, 35);

  for (PictureStyle style = 0; style < N_PICTURE_STYLES; style++) {
    g_autoptr (GstBuffer) buffer = picture_new (&info, style, random);
    g_autoptr (GstSample) sample = gst_sample_new (buffer, declared->caps, NULL, NULL);
    g_autoptr (Frame) in = frame_from_sample (sample),
                      out = filter_next (pipe, gst_buffer_ref (buffer));
    g_autoptr (Image) image = image_from_frame (in, &plain, 131, 35);

    assert_shows (out, image, &plain, 0.51, "a picture");
  }
  assert_equals_uint64 (
      pipe_stat (pipe, "filter", "copied"), rig_has_gpu () ? 2 * N_PICTURE_STYLES : 0);

  pipe_push (pipe, gst_buffer_new_and_alloc (100));
  pipe_expect_error (pipe, GST_RESOURCE_ERROR_SETTINGS, "A buffer of 100 bytes*");
}
GST_END_TEST

GST_START_TEST (caps_and_framing_change_while_playing)
{
  static const gchar *const caps[] = { VIDEO (NV12, 64, 48), VIDEO (RGBA, 64, 48),
    VIDEO (YUY2, 200, 30), VIDEO (NV12, 64, 48) };
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) start = frame_new (caps[0], STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = filter_pipe (start, "", "video/x-raw,format=RGBA");

  for (gint i = 0; i < 8; i++) {
    g_autoptr (Frame) in = frame_new (caps[i / 2], STRIDES_ALIGNED, random);
    Way way = { .direction = i % 2 ? "90r" : "identity", .left = i % 2 * i };
    gint width = in->info.width - way.left, height = in->info.height;

    g_object_set (pipe_get (pipe, "in"), "caps", in->caps, NULL);
    g_object_set (pipe_get (pipe, "filter"), "video-direction", i % 2, "crop-left", way.left, NULL);
    g_autoptr (Frame) out = filter_next (pipe, frame_to_buffer (in));
    g_autoptr (Image) image =
        image_from_frame (in, &way, i % 2 ? height : width, i % 2 ? width : height);
    assert_shows (out, image, &way, 0.51, caps[i / 2]);
  }

  /* A camera is not stopped by a slip. */
  pipe_set (pipe, "filter", "crop-left", "64");
  g_autoptr (Frame) out = filter_next (pipe, frame_to_buffer (start));
  assert_equals_int (out->info.height, 57);
  assert_equals_int (pipe_count_warnings (pipe,
                         "A change was not made. `crop-left` and `crop-right` leave nothing*"),
      1);
}
GST_END_TEST

GST_START_TEST (times_flags_and_other_fields_are_kept)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in =
      frame_new (VIDEO (NV12, 64, 48) ",interlace-mode=mixed,mine=5", STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = filter_pipe (in, "ops=invert", NULL);
  GstBuffer *buffer = frame_to_buffer (in);

  GST_BUFFER_PTS (buffer) = 5;
  GST_BUFFER_DURATION (buffer) = 7;
  GST_BUFFER_FLAG_SET (buffer, GST_VIDEO_BUFFER_FLAG_TFF);
  pipe_push (pipe, buffer);

  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
  buffer = gst_sample_get_buffer (sample);
  fail_unless (gst_caps_is_equal (gst_sample_get_caps (sample), in->caps));
  fail_unless (GST_BUFFER_PTS (buffer) == 5 && GST_BUFFER_DURATION (buffer) == 7 &&
      GST_BUFFER_FLAG_IS_SET (buffer, GST_VIDEO_BUFFER_FLAG_TFF));
}
GST_END_TEST

GST_START_TEST (restarts_leave_nothing_open)
{
  g_autoptr (Pipe) pipe = pipe_new ("videotestsrc ! " VIDEO (
      NV12, 64, 48) " ! " FILTER " ops=\"blur, difference\" ! video/x-raw,width=32 ! fakesink");
  guint n_descriptors = 0;

  for (guint i = 0; i < 20; i++) {
    pipe_reach (pipe, GST_STATE_PAUSED);
    assert_equals_uint64 (pipe_stat (pipe, "filter", "delivered"), 1);
    pipe_reach (pipe, GST_STATE_NULL);
    if (i == 1)
      n_descriptors = rig_count_descriptors ();
  }
  assert_equals_int (rig_count_descriptors (), n_descriptors);
}
GST_END_TEST

GST_START_TEST (bad_properties_are_named)
{
  filter_expect_error (VIDEO (NV12, 64, 48), "crop-top=40 crop-bottom=8", NULL,
      GST_RESOURCE_ERROR_SETTINGS, "`crop-top` and `crop-bottom` leave nothing of a 64x48 frame.");
  filter_expect_error (VIDEO (NV12, 64, 48), "pad-color=red", NULL, GST_RESOURCE_ERROR_SETTINGS,
      "`pad-color` must be one number, or three*");
  filter_expect_error (VIDEO (NV12, 64, 48), "pad-color=0,0,256", NULL, GST_RESOURCE_ERROR_SETTINGS,
      "`pad-color` must be from 0 to 255, not 256.");
  filter_expect_error (VIDEO (NV12, 64, 48), "", "video/x-raw,width=40000,height=2",
      GST_RESOURCE_ERROR_SETTINGS, "*up to 32768 pixels a side.");
  if (!rig_has_gpu () && !g_getenv ("CUDARING_DEVICE"))
    filter_expect_error (VIDEO (NV12, 64, 48), "", CUDA, GST_RESOURCE_ERROR_NOT_FOUND,
        "A GPU is needed for CUDAMemory caps.*");
}
GST_END_TEST

/* The frames are padded, as the filter allowed, and the sink takes no GstVideoMeta. */
GST_START_TEST (going_idle_passes_on_no_padded_frame)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) declared = frame_new (VIDEO (RGBA, 64, 32), STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = filter_pipe (declared, __i__ ? "crop-left=8" : "ops=invert", NULL);
  g_autoptr (GstQuery) query = gst_query_new_allocation (declared->caps, TRUE);

  frame_free (filter_next (pipe, picture_new (&declared->info, PICTURE_PLAIN, random)));
  fail_unless (gst_pad_peer_query (pipe_get (pipe, "in")->srcpads->data, query));
  fail_unless (gst_query_find_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL));
  g_object_set (pipe_get (pipe, "filter"), "crop-left", 0, "ops", NULL, NULL);
  for (guint i = 0; i < 4; i++) {
    g_autoptr (GstBuffer) in =
        picture_new (&declared->info, i < 2 ? PICTURE_PADDED : PICTURE_PLAIN, random);

    pipe_push (pipe, gst_buffer_ref (in));
    g_autoptr (GstBuffer) out = pipe_pull (pipe);
    assert_equals_uint64 (gst_buffer_get_size (out), declared->info.size);
    fail_unless (pixels_equal (in, out, &declared->info));
    assert_equals_uint64 (pipe_stat (pipe, "filter", "launches"), i < 2);
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("filter", &tests);

  tcase_add_test (tests, with_nothing_to_do_the_producer_writes_into_the_ring);
  tcase_add_test (tests, filters_on_both_sides_of_a_channel_copy_nothing);
  tcase_add_test (tests, grey_frames_cross_a_channel_where_they_lie);
  tcase_add_test (tests, the_other_branch_of_a_tee_is_unchanged);
  tcase_add_test (tests, system_memory_of_any_layout_is_taken);
  tcase_add_test (tests, caps_and_framing_change_while_playing);
  tcase_add_test (tests, times_flags_and_other_fields_are_kept);
  tcase_add_test (tests, restarts_leave_nothing_open);
  tcase_add_test (tests, bad_properties_are_named);
  tcase_add_loop_test (tests, going_idle_passes_on_no_padded_frame, 0, 2);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
