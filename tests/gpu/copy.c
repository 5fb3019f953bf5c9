/* SPDX-License-Identifier: MIT */
/* cudaringcopy as an element: what it negotiates, and what it keeps in order. */
#include "calls.h"

#include "cudaring/chunk.h"

#define COPY "cudaringcopy name=copy"
#define SHAPE ",format=NV12,width=322,height=242"
#define THERE_AND_BACK "cudaringcopy ! " CUDA " ! " COPY " ! video/x-raw"

GST_START_TEST (the_caps_choose_the_direction)
{
  static const struct {
    const gchar *from, *options, *after, *route;
  } cases[] = {
    { "video/x-raw", "", "fakesink", "none" },
    { "video/x-raw", "cuda-device-id=0", "fakesink", "upload" },
    { "video/x-raw", "", "cudaconvert ! fakesink", "upload" },
    { CUDA, "", "fakesink", "download" },
    { CUDA, "", "videoconvert ! video/x-raw,format=RGB ! fakesink", "download" },
    { CUDA, "", "cudaconvert ! fakesink", "none" },
    { CUDA, "cuda-device-id=0", "fakesink", "none" },
    { CUDA, "route=host", "fakesink", "host" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Pipe) pipe =
        pipe_play ("cudaringtestsrc num-buffers=30 ! %s" SHAPE " ! " COPY " %s ! %s", cases[i].from,
            cases[i].options, cases[i].after);

    pipe_wait_for_eos (pipe);
    assert_equals_uint64 (pipe_stat (pipe, "copy", "delivered"), 30);
    pipe_assert_stat_text (pipe, "copy", "route", cases[i].route);
  }
}
GST_END_TEST

static GstPadProbeReturn
assert_pinned (GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
  CudaRingLoan *loan = cudaring_loan_from_buffer (GST_PAD_PROBE_INFO_BUFFER (info));

  fail_unless (loan && loan->chunk->block->memory == CUDARING_MEMORY_MAPPED);
  return GST_PAD_PROBE_OK;
}

GST_START_TEST (neighbours_work_in_pinned_memory)
{
  g_autoptr (Pipe) pipe =
      pipe_new ("videotestsrc name=maker num-buffers=10 ! video/x-raw" SHAPE " ! " THERE_AND_BACK
                " ! videoconvert ! video/x-raw,format=RGB ! fakesink");

  pipe_probe (pipe, "maker", assert_pinned, NULL);
  pipe_probe (pipe, "copy", assert_pinned, NULL);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  pipe_wait_for_eos (pipe);
  assert_equals_uint64 (pipe_stat (pipe, "copy", "copied"), 10);
}
GST_END_TEST

GST_START_TEST (frames_land_in_the_ring_of_a_sink)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=50 ! %s" SHAPE " ! " COPY " ! " SINK,
          __i__ ? CUDA : "video/x-raw");
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink");

  pipe_assert_verified (reader, 50);
  assert_equals_uint64 (pipe_stat (writer, "copy", "copied"), __i__ ? 0 : 50);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (it_works_with_upstreams_transfers)
{
  g_autoptr (Pipe) pipe = pipe_play ("cudaringtestsrc num-buffers=200 ! video/x-raw" SHAPE
                                     " ! %s ! " CUDA " ! %s ! video/x-raw ! " VERIFY " ! fakesink",
      __i__ ? "cudaupload" : COPY, __i__ ? COPY : "cudadownload");

  pipe_assert_verified (pipe, 200);
}
GST_END_TEST

/* Several downloads are under way when the caps change. */
GST_START_TEST (caps_metas_and_times_stay_with_their_frames)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (6);
  g_autoptr (GPtrArray) sent = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_sample_unref);
  g_autoptr (Pipe) pipe =
      pipe_play (APPSRC " ! " THERE_AND_BACK " ! identity sleep-time=300 ! " APPSINK);

  for (guint i = 0; i < 120; i++) {
    GstVideoInfo info = picture_info (
        i / 6 % 2 ? GST_VIDEO_FORMAT_I420 : GST_VIDEO_FORMAT_RGB, 33 + (gint) i / 6, 17);
    g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);
    g_autoptr (GstBuffer) buffer = picture_new (&info, i % N_PICTURE_STYLES, random);

    GST_BUFFER_PTS (buffer) = i * GST_MSECOND;
    gst_buffer_add_video_region_of_interest_meta (buffer, "thing", i, 1, 2, 3);
    g_ptr_array_add (sent, gst_sample_new (buffer, caps, NULL, NULL));
    gst_app_src_push_sample (GST_APP_SRC (pipe_get (pipe, "in")), sent->pdata[i]);
  }
  pipe_end (pipe);
  for (guint i = 0; i < sent->len; i++) {
    g_autoptr (GstSample) got = pipe_pull_sample (pipe);
    g_autoptr (GBytes) before = pixels_of_sample (sent->pdata[i]), after = pixels_of_sample (got);
    GstBuffer *buffer = gst_sample_get_buffer (got);

    gst_check_caps_equal (gst_sample_get_caps (got), gst_sample_get_caps (sent->pdata[i]));
    fail_unless (g_bytes_equal (before, after));
    assert_equals_uint64 (GST_BUFFER_PTS (buffer), i * GST_MSECOND);
    assert_equals_int (gst_buffer_get_video_region_of_interest_meta (buffer)->x, i);
    assert_equals_int (gst_buffer_get_n_meta (buffer, GST_VIDEO_META_API_TYPE), 1);
  }
  fail_if (pipe_pull_sample (pipe));
}
GST_END_TEST

GST_START_TEST (a_tensor_goes_there_and_back)
{
  g_autoptr (Pipe) pipe = pipe_play (APPSRC
      " caps=\"tensor/strided,type=uint8,dims=<1,3,7,11>\" ! "
      "cudaringcopy ! tensor/strided(memory:CUDAMemory) ! " COPY " ! tensor/strided ! " APPSINK);
  guint8 bytes[3 * 7 * 11];

  for (guint i = 0; i < sizeof bytes; i++)
    bytes[i] = i + 1;
  pipe_push (pipe, gst_buffer_new_memdup (bytes, sizeof bytes));

  /* No later frame is needed to bring this one out. */
  g_autoptr (GstBuffer) buffer = pipe_pull (pipe);
  gst_check_buffer_data (buffer, bytes, sizeof bytes);
}
GST_END_TEST

GST_START_TEST (downloads_survive_seeks_and_restarts)
{
  g_autoptr (Pipe) pipe = pipe_new (
      "cudaringtestsrc ! " CUDA SHAPE ",framerate=30/1 ! " COPY " ! " APPSINK " max-buffers=1");

  for (guint i = 1; i <= 12; i++) {
    pipe_reach (pipe, GST_STATE_PLAYING);
    fail_unless (gst_element_seek_simple (
        pipe_get (pipe, NULL), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, (gint64) i * GST_SECOND));
    for (guint n = 0; n < 5; n++) {
      g_autoptr (GstSample) sample = pipe_pull_sample (pipe);

      assert_equals_uint64 (GST_BUFFER_OFFSET (gst_sample_get_buffer (sample)), 30 * i + n);
      assert_is_whole (sample);
    }
    if (i % 3 == 0)
      pipe_reach (pipe, GST_STATE_READY);
  }
}
GST_END_TEST

GST_START_TEST (a_cameras_frames_do_not_queue_up)
{
  g_autoptr (Pipe) pipe = pipe_play ("cudaringtestsrc is-live=true ! " CUDA SHAPE
                                     ",framerate=500/1 ! " COPY " ! " APPSINK " max-buffers=1");

  wait_until (pipe_stat (pipe, "copy", "copied") >= 2);
  g_usleep (100000);
  assert_equals_uint64 (pipe_stat (pipe, "copy", "copied"), 2);
}
GST_END_TEST

/* Frames from the pinned pool, with its padded rows, are still in the queue. */
GST_START_TEST (frames_are_repacked_when_the_upload_is_called_off)
{
  g_autoptr (Pipe) pipe = pipe_play (
      "videotestsrc ! video/x-raw,format=NV12,width=320,height=240 ! queue max-size-buffers=8 "
      "! " COPY " ! capsfilter name=caps caps-change-mode=delayed caps=\"" CUDA "\" ! " APPSINK
      " max-buffers=1");

  gst_buffer_unref (pipe_pull (pipe));
  g_usleep (100000);
  pipe_set (pipe, "caps", "caps", "video/x-raw");
  for (guint n_plain = 0; n_plain < 20;) {
    g_autoptr (GstBuffer) buffer = pipe_pull (pipe);

    if (gst_is_cuda_memory (gst_buffer_peek_memory (buffer, 0)))
      continue;
    assert_equals_uint64 (gst_buffer_get_size (buffer), 320 * 240 * 3 / 2);
    n_plain++;
  }
}
GST_END_TEST

GST_START_TEST (upstream_learns_what_downstream_answers)
{
  g_autoptr (Pipe) ending =
      pipe_play ("cudaringtestsrc ! " CUDA SHAPE " ! " COPY " ! fakesink num-buffers=20");
  g_autoptr (Pipe) unlinked = pipe_play ("cudaringtestsrc num-buffers=%d ! " CUDA SHAPE " ! " COPY
                                         " ! video/x-raw ! identity",
      __i__ ? 1 : -1);

  pipe_wait_for_eos (ending);
  pipe_expect_error (unlinked, GST_STREAM_ERROR_FAILED, "Internal data stream error.");
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gpu-copy", &tests);

  tcase_add_test (tests, the_caps_choose_the_direction);
  tcase_add_test (tests, neighbours_work_in_pinned_memory);
  tcase_add_loop_test (tests, frames_land_in_the_ring_of_a_sink, 0, 2);
  tcase_add_loop_test (tests, it_works_with_upstreams_transfers, 0, 2);
  tcase_add_test (tests, caps_metas_and_times_stay_with_their_frames);
  tcase_add_test (tests, a_tensor_goes_there_and_back);
  tcase_add_test (tests, downloads_survive_seeks_and_restarts);
  tcase_add_test (tests, a_cameras_frames_do_not_queue_up);
  tcase_add_test (tests, frames_are_repacked_when_the_upload_is_called_off);
  tcase_add_loop_test (tests, upstream_learns_what_downstream_answers, 0, 2);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
