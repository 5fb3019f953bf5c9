/* SPDX-License-Identifier: MIT */
/* Where frames fall on a reader's running time. */
#include "rig.h"

#include "cudaring/timeline.h"

#define CAMERA "cudaringtestsrc is-live=true ! " SMALL " ! "
#define FRAME (40 * GST_MSECOND)

/* Places a frame of a live writer that is published, and read, at @now. Times are in frames. */
static gdouble
place (CudaRingTimeline *timeline, guint pts, guint now, guint paused)
{
  CudaRingFrame frame = {
    .info = { .pts = pts * FRAME, .duration = FRAME }, .published = now * FRAME, .live = TRUE
  };
  CudaRingMoment moment = { (now - paused) * FRAME, now * FRAME };
  GstSegment segment;

  gst_segment_init (&frame.segment, GST_FORMAT_TIME);
  cudaring_timeline_place (timeline, &frame, &moment, &segment);
  return (gdouble) gst_segment_to_running_time (&segment, GST_FORMAT_TIME, frame.info.pts) / FRAME;
}

GST_START_TEST (pauses_move_a_live_stream_and_add_no_lasting_delay)
{
  CudaRingTimeline timeline = {};

  assert_equals_float (place (&timeline, 1000, 5, 0), 5);
  assert_equals_float (place (&timeline, 1001, 7, 0), 6); /* jitter moves nothing */
  assert_equals_float (place (&timeline, 1002, 7, 0), 7);
  assert_equals_float (place (&timeline, 1010, 8, 0), 15); /* nor does a burst */

  /* The writer stalls for 25 frames, and then catches up at once. */
  assert_equals_float (place (&timeline, 1011, 41, 0), 41);
  for (guint pts = 1012; pts <= 1036; pts++)
    fail_unless (place (&timeline, pts, 41, 0) < 43);
  fail_unless (place (&timeline, 1037, 42, 0) < 44);

  /* Our own pipeline pauses for 100 frames. */
  fail_unless (place (&timeline, 1140, 145, 100) < 47);
}
GST_END_TEST

GST_START_TEST (a_segment_keeps_its_rate_and_stream_time)
{
  static const gdouble rates[] = { 1, 2, -0.5 };
  CudaRingFrame frame = { .info = { .pts = 7 * GST_SECOND, .duration = FRAME } };
  CudaRingMoment stopped = { GST_CLOCK_TIME_NONE, 0 };
  CudaRingTimeline timeline = {};
  GstSegment segment;

  gst_segment_init (&frame.segment, GST_FORMAT_TIME);
  gst_segment_do_seek (&frame.segment, rates[__i__], GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
      GST_SEEK_TYPE_SET, 5 * GST_SECOND, GST_SEEK_TYPE_SET, 9 * GST_SECOND, NULL);
  cudaring_timeline_place (&timeline, &frame, &stopped, &segment);
  assert_equals_float (segment.rate, rates[__i__]);
  assert_equals_uint64 (gst_segment_to_running_time (&segment, GST_FORMAT_TIME,
                            frame.info.pts + (rates[__i__] < 0 ? FRAME : 0)),
      0);
  assert_equals_uint64 (
      gst_segment_to_stream_time (&segment, GST_FORMAT_TIME, frame.info.pts), 7 * GST_SECOND);
}
GST_END_TEST

GST_START_TEST (frames_after_a_cameras_pause_are_shown)
{
  g_autoptr (Pipe) writer = pipe_play (CAMERA SINK);
  g_autoptr (Pipe) reader =
      pipe_play (SRC " ! fakesink name=screen sync=true qos=true max-lateness=5000000");

  wait_until (pipe_stat (reader, "src", "delivered") > 15);
  pipe_reach (writer, GST_STATE_PAUSED);
  g_usleep (G_USEC_PER_SEC);
  pipe_reach (writer, GST_STATE_PLAYING);
  wait_until (pipe_stat (reader, "screen", "rendered") > 45);
  /* A busy machine may cost a few. Frames that came a second late would nearly all go. */
  fail_unless (pipe_stat (reader, "screen", "dropped") < 15);
}
GST_END_TEST

/* For longer than the ring lasts: before it has played, or in the middle and behind a queue */
GST_START_TEST (a_paused_reader_returns_to_the_present)
{
  g_autoptr (Pipe) writer = pipe_play (CAMERA SINK);
  g_autoptr (Pipe) reader = pipe_new (
      SRC " ! %s ! appsink name=out sync=true", __i__ ? "queue max-size-buffers=3" : "identity");

  pipe_reach (reader, __i__ ? GST_STATE_PLAYING : GST_STATE_PAUSED);
  g_usleep (300000);
  pipe_reach (reader, GST_STATE_PAUSED);
  g_usleep (1500000);
  pipe_reach (reader, GST_STATE_PLAYING);
  for (guint i = 0; i < 20; i++)
    gst_buffer_unref (pipe_pull (reader));

  g_autoptr (GstSample) before = pipe_pull_sample (reader);
  for (guint i = 0; i < 30; i++)
    gst_buffer_unref (pipe_pull (reader));
  g_autoptr (GstSample) after = pipe_pull_sample (reader);
  guint64 sequence = sequence_of (gst_sample_get_buffer (after));
  assert_equals_uint64 (sequence - sequence_of (gst_sample_get_buffer (before)), 31);
  fail_unless (running_time_of (after) - running_time_of (before) >= 900 * GST_MSECOND);
  fail_unless (pipe_stat (writer, "sink", "delivered") - sequence < 12);
}
GST_END_TEST

GST_START_TEST (a_stalled_file_moves_only_for_a_sink_that_drops)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=45 ! " SMALL " ! " SINK " min-readers=3");
  g_autoptr (Pipe) viewer =
      pipe_new (SRC " ! fakesink name=screen sync=true qos=true max-lateness=5000000");
  g_autoptr (Pipe) recorder = pipe_new (SRC " ! " APPSINK);

  pipe_reach (viewer, GST_STATE_PLAYING);
  pipe_reach (recorder, GST_STATE_PLAYING);
  g_usleep (1500000);
  g_autoptr (Pipe) last = pipe_play (SRC " ! fakesink");
  for (guint i = 0; i < 45; i++) {
    g_autoptr (GstSample) sample = pipe_pull_sample (recorder);

    assert_equals_uint64 (running_time_of (sample), i * GST_SECOND / 30);
  }
  pipe_wait_for_eos (viewer);
  fail_unless (pipe_stat (viewer, "screen", "dropped") < 15);
}
GST_END_TEST

static GstPadProbeReturn
count_event (GstPad *pad, GstPadProbeInfo *info, gpointer count)
{
  g_atomic_int_inc ((gint *) count);
  return GST_PAD_PROBE_OK;
}

GST_START_TEST (a_steady_stream_has_no_events)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc num-buffers=50 ! " SMALL " ! " SINK);
  g_autoptr (Pipe) reader = pipe_new (SRC " ! fakesink");
  gint n_events = 0;

  gst_pad_add_probe (pipe_get (reader, "src")->srcpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
      count_event, &n_events, NULL);
  pipe_set_state (reader, GST_STATE_PLAYING);
  pipe_wait_for_eos (reader);
  assert_equals_int (n_events, 4); /* stream start, caps, segment and EOS */
}
GST_END_TEST

/* Checks that running time never falls. */
static GstSample *
pull_tagged (Pipe *reader, guint tag, GstClockTime *last)
{
  for (;;) {
    GstSample *sample = pipe_pull_sample (reader);

    fail_unless (
        GST_CLOCK_TIME_IS_VALID (running_time_of (sample)) && running_time_of (sample) >= *last);
    *last = running_time_of (sample);
    if (gst_buffer_get_cuda_ring_meta (gst_sample_get_buffer (sample))->tag == tag)
      return sample;
    gst_sample_unref (sample);
  }
}

GST_START_TEST (a_switch_to_a_clip_and_back_keeps_time)
{
  g_autoptr (Pipe) camera = pipe_play (CAMERA SINK " channel=camera tag=1");
  g_autoptr (Pipe) clip =
      pipe_play ("cudaringtestsrc num-buffers=60 ! video/x-raw(ANY),width=128,height=96 ! " SINK
                 " channel=clip tag=2");
  g_autoptr (Pipe) reader =
      pipe_play (SRC " channel=camera on-eos=wait ! appsink name=out sync=true");
  GstElement *pipeline = pipe_get (reader, NULL);
  GstClockTime last = 0, origin = 0;

  while (last < 5 * GST_SECOND)
    gst_sample_unref (pull_tagged (reader, 1, &last));

  pipe_set (reader, "src", "channel", "clip");
  for (guint i = 0; i < 60; i++) {
    g_autoptr (GstSample) sample = pull_tagged (reader, 2, &last);

    origin = i == 0 ? last : origin;
    assert_equals_uint64 (GST_BUFFER_PTS (gst_sample_get_buffer (sample)), i * GST_SECOND / 30);
    assert_equals_uint64 (last - origin, i * GST_SECOND / 30);
    fail_unless (gst_element_get_current_running_time (pipeline) >= last);
  }
  pipe_wait_for_eos (clip);

  g_usleep (300000);
  GstClockTime now = gst_element_get_current_running_time (pipeline);
  pipe_set (reader, "src", "channel", "camera");
  g_autoptr (GstSample) back = pull_tagged (reader, 1, &last);
  fail_unless (last >= now && GST_BUFFER_IS_DISCONT (gst_sample_get_buffer (back)));
}
GST_END_TEST

GST_START_TEST (a_writers_flush_discards_undelivered_frames)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc ! " SMALL " ! " SINK);
  g_autoptr (Pipe) reader = pipe_new (SRC " ! " VERIFY " ! " APPSINK " max-buffers=1");

  pipe_reach (reader, GST_STATE_PAUSED);
  wait_until (pipe_stat (writer, "sink", "delivered") == 17);
  fail_if (gst_element_seek_simple (
      pipe_get (reader, NULL), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SECOND));
  fail_unless (gst_element_seek (pipe_get (writer, NULL), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
      GST_SEEK_TYPE_SET, 10 * GST_SECOND, GST_SEEK_TYPE_SET, 11 * GST_SECOND));
  pipe_set_state (reader, GST_STATE_PLAYING);

  gst_buffer_unref (pipe_pull (reader));
  for (guint i = 300; i < 330; i++) {
    g_autoptr (GstSample) sample = pipe_pull_sample (reader);
    GstBuffer *buffer = gst_sample_get_buffer (sample);

    assert_equals_uint64 (GST_BUFFER_OFFSET (buffer), i);
    assert_equals_int (GST_BUFFER_IS_DISCONT (buffer), i == 300);
    assert_equals_uint64 (gst_segment_to_stream_time (gst_sample_get_segment (sample),
                              GST_FORMAT_TIME, GST_BUFFER_PTS (buffer)),
        i * GST_SECOND / 30);
    fail_unless (running_time_of (sample) >= GST_SECOND / 30);
  }
  fail_unless (pipe_pull (reader) == NULL);
  assert_equals_uint64 (pipe_stat (reader, "src", "dropped"), 16);
}
GST_END_TEST

GST_START_TEST (a_file_may_loop_by_seeking_after_its_end)
{
  g_autoptr (Pipe) writer = pipe_new ("cudaringtestsrc ! " SMALL ",framerate=25/1 ! " SINK);
  g_autoptr (Pipe) reader = pipe_new (SRC " on-eos=wait ! " APPSINK);
  GstClockTime last = 0;

  pipe_reach (writer, GST_STATE_PAUSED);
  for (guint i = 0; i < 3; i++) {
    fail_unless (gst_element_seek (pipe_get (writer, NULL), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
        GST_SEEK_TYPE_SET, 0, GST_SEEK_TYPE_SET, FRAME));
    pipe_set_state (writer, GST_STATE_PLAYING);
    pipe_set_state (reader, GST_STATE_PLAYING);
    gst_sample_unref (pull_tagged (reader, 0, &last));
    fail_unless (last >= i * FRAME);
    wait_until (GST_PAD_IS_EOS (pipe_get (writer, "sink")->sinkpads->data));
  }
  assert_equals_uint64 (pipe_stat (reader, "src", "delivered"), 3);
}
GST_END_TEST

GST_START_TEST (a_relayed_camera_stays_live)
{
  g_autoptr (Pipe) writer = pipe_play (
      "%s ! " SMALL " ! " SINK " channel=a", __i__ ? "videotestsrc is-live=true" : "videotestsrc");
  g_autoptr (Pipe) relay = pipe_play ("cudaringsrc channel=a ! cudaringsink channel=b");
  g_autoptr (Pipe) reader = pipe_play (SRC " channel=b ! " APPSINK " max-buffers=1");
  g_autoptr (GstQuery) query = gst_query_new_latency ();
  GstClockTime latency;
  gboolean live;

  gst_buffer_unref (pipe_pull (reader));
  fail_unless (gst_element_query (pipe_get (reader, "src"), query));
  gst_query_parse_latency (query, &live, &latency, NULL);
  assert_equals_int (live, __i__);
  assert_equals_uint64 (latency, __i__ ? GST_SECOND / 30 : 0);
}
GST_END_TEST

GST_START_TEST (a_live_reader_uses_capture_times)
{
  g_autoptr (Pipe) writer = pipe_play (CAMERA SINK);
  g_autoptr (Pipe) reader = pipe_new (SRC " is-live=true ! identity sleep-time=50000 ! " APPSINK);

  wait_until (pipe_stat (writer, "sink", "delivered") > 10);
  assert_equals_int (gst_element_set_state (pipe_get (reader, NULL), GST_STATE_PAUSED),
      GST_STATE_CHANGE_NO_PREROLL);
  pipe_set_state (reader, GST_STATE_PLAYING);
  gst_buffer_unref (pipe_pull (reader));

  /* The pipeline's clock is CLOCK_MONOTONIC. This reader falls behind, and it does not show. */
  guint n_exact = 0;
  for (guint i = 0; i < 15; i++) {
    g_autoptr (GstSample) sample = pipe_pull_sample (reader);
    GstClockTime captured =
        gst_buffer_get_cuda_ring_meta (gst_sample_get_buffer (sample))->capture_time;
    GstClockTime stamped =
        running_time_of (sample) + gst_element_get_base_time (pipe_get (reader, NULL));

    n_exact += ABS (GST_CLOCK_DIFF (captured, stamped)) < GST_MSECOND;
  }
  fail_unless (n_exact >= 12);
}
GST_END_TEST

GST_START_TEST (an_absent_camera_holds_up_nobody)
{
  g_autoptr (Pipe) writer = pipe_play (CAMERA SINK " channel=here");
  g_autoptr (Pipe) reader =
      pipe_play ("compositor name=mix ! " APPSINK "  " SRC
                 " is-live=true channel=here ! video/x-raw ! mix.  cudaringsrc is-live=true "
                 "channel=absent ! video/x-raw ! mix.");

  for (guint i = 0; i < 20; i++)
    gst_buffer_unref (pipe_pull (reader));
  wait_until (pipe_stat (reader, "src", "delivered") > 20);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("time", &tests);

  tcase_add_test (tests, pauses_move_a_live_stream_and_add_no_lasting_delay);
  tcase_add_loop_test (tests, a_segment_keeps_its_rate_and_stream_time, 0, 3);
  tcase_add_test (tests, frames_after_a_cameras_pause_are_shown);
  tcase_add_test (tests, a_steady_stream_has_no_events);
  tcase_add_test (tests, a_switch_to_a_clip_and_back_keeps_time);
  tcase_add_test (tests, a_writers_flush_discards_undelivered_frames);
  tcase_add_test (tests, a_file_may_loop_by_seeking_after_its_end);
  tcase_add_loop_test (tests, a_relayed_camera_stays_live, 0, 2);
  tcase_add_test (tests, a_live_reader_uses_capture_times);
  tcase_add_test (tests, an_absent_camera_holds_up_nobody);
  tcase_add_loop_test (tests, a_paused_reader_returns_to_the_present, 0, 2);
  tcase_add_test (tests, a_stalled_file_moves_only_for_a_sink_that_drops);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
