/* SPDX-License-Identifier: MIT */
/* Writers and readers that start, end, stop and die. */
#include "rig.h"

#define CAMERA "cudaringtestsrc is-live=true ! " SMALL ",framerate=100/1 ! "

static gpointer
play (gpointer pipe)
{
  pipe_set_state (pipe, GST_STATE_PLAYING);
  return NULL;
}

GST_START_TEST (either_side_may_start_first)
{
  for (guint i = 0; i < 100; i++) {
    g_autoptr (Pipe) writer = pipe_new ("cudaringtestsrc num-buffers=5 ! " SMALL " ! " SINK);
    g_autoptr (Pipe) reader = pipe_new (SRC " ! " VERIFY " ! " APPSINK);
    GThread *thread = g_thread_new (NULL, play, __i__ == 0 ? reader : writer);

    if (__i__ < 2)
      g_thread_join (g_steal_pointer (&thread));
    play (__i__ == 0 ? writer : reader);
    g_clear_pointer (&thread, g_thread_join);

    for (guint n = 0; n < 5; n++) {
      g_autoptr (GstSample) sample = pipe_pull_sample (reader);

      fail_unless (gst_structure_has_field (
          gst_caps_get_structure (gst_sample_get_caps (sample), 0), "width"));
      assert_equals_uint64 (running_time_of (sample), n * GST_SECOND / 30);
    }
    pipe_assert_verified (reader, 5);
    pipe_wait_for_eos (writer);
  }
}
GST_END_TEST

GST_START_TEST (a_waiting_reader_gets_a_cameras_first_frame)
{
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink");

  g_usleep (200000);
  g_autoptr (Pipe) writer = pipe_play (
      "cudaringtestsrc is-live=true num-buffers=10 ! " SMALL ",framerate=1000/1 ! " SINK);
  pipe_assert_verified (reader, 10);
}
GST_END_TEST

GST_START_TEST (a_writer_and_its_reader_share_a_pipeline)
{
  g_autoptr (Pipe) pipe =
      pipe_new ("cudaringtestsrc num-buffers=200 ! " SMALL " ! " SINK " slots=2  " SRC " ! " VERIFY
                " ! identity sleep-time=1000 ! fakesink");

  for (guint i = 0; i < 10; i++) {
    pipe_reach (pipe, GST_STATE_PAUSED);
    pipe_reach (pipe, GST_STATE_PLAYING);
    g_usleep (5000);
  }
  pipe_assert_verified (pipe, 200);

  for (guint n_frames = 0; n_frames < 3; n_frames++)
    fail_unless (launch_succeeds (launch (NULL,
        "cudaringtestsrc num-buffers=%u ! cudaringsink channel=line cudaringsrc channel=line ! "
        "cudaringverify ! fakesink",
        n_frames)));
}
GST_END_TEST

GST_START_TEST (a_late_reader_is_told_what_it_missed)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=50 ! " SMALL " ! " SINK " min-readers=0");

  pipe_wait_for_eos (writer);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink");
  pipe_assert_verified (reader, 16);
  assert_equals_int (pipe_count_warnings (reader, "*missed 34 frames*"), 1);
}
GST_END_TEST

GST_START_TEST (a_file_ends_when_its_last_reader_leaves)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc ! " SMALL " ! " SINK);
  g_autoptr (Pipe) reader = pipe_play (SRC " num-buffers=10 ! fakesink");

  pipe_wait_for_eos (writer);

  /* What is left of it does not pass for a whole stream. */
  g_autoptr (Pipe) late = pipe_play (SRC " timeout=200000000 ! fakesink");
  pipe_expect_error (late, GST_RESOURCE_ERROR_NOT_FOUND, "*timeout*");
}
GST_END_TEST

GST_START_TEST (a_file_waits_for_a_dead_readers_successor)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc num-buffers=100 ! " SMALL " ! " SINK);
  GSubprocess *first = launch (NULL, "cudaringsrc ! identity sleep-time=60000000 ! fakesink");

  wait_until (pipe_stat (writer, "sink", "delivered") == 17);
  launch_kill (first);
  wait_until (pipe_stat (writer, "sink", "readers") == 0);
  g_usleep (100000);
  fail_if (pipe_has_ended (writer));

  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink");
  pipe_assert_verified (reader, 99);
  pipe_wait_for_eos (writer);
}
GST_END_TEST

GST_START_TEST (a_cut_off_file_is_an_error)
{
  g_autoptr (Pipe) reader = pipe_play (SRC " on-eos=wait ! " VERIFY " ! fakesink");
  GSubprocess *process =
      __i__ == 0 ? launch (NULL, "cudaringtestsrc ! " SMALL " ! cudaringsink") : NULL;
  Pipe *pipe = __i__ == 1 ? pipe_play ("cudaringtestsrc ! " SMALL " ! cudaringsink") : NULL;

  wait_until (pipe_stat (reader, "src", "delivered") > 50);
  g_clear_pointer (&process, launch_kill);
  g_clear_pointer (&pipe, pipe_free);
  pipe_expect_error (reader, GST_RESOURCE_ERROR_READ, "*before the end of its stream*");
}
GST_END_TEST

GST_START_TEST (a_file_that_fails_upstream_is_no_clean_end)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc ! " SMALL
                 " ! identity error-after=30 ! queue max-size-buffers=2 ! " SINK " channel=a  "
                 "cudaringtestsrc num-buffers=200 ! " SMALL " ! cudaringsink channel=unharmed");
  g_autoptr (Pipe) relay = pipe_play ("cudaringsrc channel=a ! " SINK " channel=b");
  g_autoptr (Pipe) reader = pipe_play (SRC " channel=b ! fakesink");

  pipe_expect_error (writer, GST_CORE_ERROR_FAILED, "Failed after iterations*");
  wait_until (pipe_stat (reader, "src", "delivered") == 29);
  g_autoptr (Pipe) other = pipe_play (SRC " channel=unharmed ! " VERIFY " ! fakesink");
  pipe_assert_verified (other, 200);
  pipe_wait_for_eos (writer);

  g_clear_pointer (&writer, pipe_free);
  pipe_expect_error (relay, GST_RESOURCE_ERROR_READ, "*before the end of its stream*");
  pipe_wait_for_eos (relay);
  g_clear_pointer (&relay, pipe_free);
  pipe_expect_error (reader, GST_RESOURCE_ERROR_READ, "*before the end of its stream*");
}
GST_END_TEST

GST_START_TEST (a_reader_may_stay_for_the_next_file)
{
  g_autoptr (Pipe) reader = pipe_play (SRC " on-eos=wait ! " APPSINK);

  for (guint i = 0; i < 3; i++) {
    g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc num-buffers=30 ! " SMALL " ! " SINK);

    for (guint n = 0; n < 30; n++) {
      g_autoptr (GstBuffer) buffer = pipe_pull (reader);

      assert_equals_uint64 (sequence_of (buffer), n);
      assert_equals_int (GST_BUFFER_IS_DISCONT (buffer), n == 0);
    }
    pipe_wait_for_eos (writer);
  }
  fail_if (pipe_has_ended (reader));
}
GST_END_TEST

/* The first frame from the writer with @tag */
static GstSample *
pull_first_of (Pipe *reader, guint tag)
{
  GstSample *sample = pipe_pull_sample (reader);

  while (gst_buffer_get_cuda_ring_meta (gst_sample_get_buffer (sample))->tag != tag) {
    gst_sample_unref (sample);
    sample = pipe_pull_sample (reader);
  }
  fail_unless (GST_BUFFER_IS_DISCONT (gst_sample_get_buffer (sample)));
  return sample;
}

GST_START_TEST (a_killed_camera_comes_back_under_its_name)
{
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! " APPSINK);
  GSubprocess *first = launch (NULL, CAMERA "cudaringsink");
  g_autoptr (GstSample) before = pull_first_of (reader, 0);

  launch_kill (first);
  g_autoptr (Pipe) second = pipe_play (CAMERA SINK " tag=1");
  g_autoptr (GstSample) after = pull_first_of (reader, 1);
  fail_unless (running_time_of (after) > running_time_of (before));

  g_autoptr (Pipe) third = pipe_play (CAMERA SINK);
  pipe_expect_error (
      third, GST_RESOURCE_ERROR_BUSY, "Channel \"default\" in * already has a writer. *");
  g_clear_pointer (&third, pipe_free);
  g_autoptr (Pipe) newcomer =
      pipe_play (SRC " num-buffers=10 delivery=lossless ! " VERIFY " ! fakesink");
  pipe_assert_verified (newcomer, 10);
}
GST_END_TEST

GST_START_TEST (a_reader_outlives_fifty_killed_writers)
{
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " APPSINK " max-buffers=1");
  g_autoptr (Pipe) checker = pipe_play (APPSRC " ! " VERIFY " ! fakesink enable-last-sample=false");
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_sample_unref);
  gsize one_ring = 0, start = rig_mapped_bytes ();

  for (guint i = 0; i < 50; i++) {
    GSubprocess *writer = launch (NULL, CAMERA "cudaringsink tag=%u", i);

    g_ptr_array_add (held, pull_first_of (reader, i));
    if (i == 0)
      one_ring = rig_mapped_bytes () - start;
    launch_kill (writer);
  }
  for (guint i = 0; i < held->len; i++)
    gst_app_src_push_sample (GST_APP_SRC (pipe_get (checker, "in")), held->pdata[i]);
  pipe_end (checker);
  pipe_wait_for_eos (checker);
  assert_equals_uint64 (pipe_stat (checker, "verify", "delivered"), 50);

  g_clear_pointer (&checker, pipe_free);
  g_ptr_array_set_size (held, 0);
  g_object_set (pipe_get (reader, "out"), "drop", TRUE, NULL);
  /* The private pool, in which most of the frames were kept, stays. */
  wait_until (rig_mapped_bytes () <= start + one_ring + 100 * (gsize) 8192);
  wait_until (pipe_stat (reader, "src", "slots-held") <= 1);
}
GST_END_TEST

static void
stop_promptly (Pipe *pipe)
{
  GstClockTime start = gst_util_get_timestamp ();

  pipe_reach (pipe, GST_STATE_NULL);
  fail_unless (gst_util_get_timestamp () - start < GST_SECOND);
}

GST_START_TEST (two_hundred_starts_and_stops_leave_nothing)
{
  enum {
    NO_READER,
    IDLE_READER,
    HOLDING_READER
  };
  g_autoptr (Pipe) writer = pipe_new (
      "cudaringtestsrc ! " SMALL " ! " SINK " live=%s", __i__ == NO_READER ? "false" : "true");
  g_autoptr (Pipe) reader = pipe_new (SRC " delivery=lossless ! " APPSINK " max-buffers=1");
  gsize mapped = 0, heap = 0;
  guint descriptors = 0;

  for (guint i = 0; i < 200; i++) {
    g_autoptr (GstBuffer) held = NULL;

    pipe_reach (writer, GST_STATE_PLAYING);
    if (__i__ != NO_READER)
      pipe_reach (reader, __i__ == IDLE_READER ? GST_STATE_PAUSED : GST_STATE_PLAYING);
    if (__i__ == HOLDING_READER)
      held = pipe_pull (reader);
    stop_promptly (i % 2 ? writer : reader);
    stop_promptly (i % 2 ? reader : writer);
    gst_clear_buffer (&held);

    if (i == 19) {
      descriptors = rig_count_descriptors ();
      mapped = rig_mapped_bytes ();
      heap = rig_heap_bytes ();
    }
  }
  wait_until (rig_count_descriptors () <= descriptors && rig_mapped_bytes () <= mapped);
  fail_unless (rig_heap_bytes () < heap + 500000, "the heap grew by %zu", rig_heap_bytes () - heap);
}
GST_END_TEST

/* A sink stops before its producer does. */
GST_START_TEST (a_slot_taken_after_the_stop_is_not_kept)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc name=maker ! " SMALL " ! " SINK);
  GstBuffer *buffer;

  wait_until (pipe_stat (writer, "sink", "delivered") > 0);
  g_autoptr (GstBufferPool) pool =
      gst_base_src_get_buffer_pool (GST_BASE_SRC (pipe_get (writer, "maker")));
  pipe_reach (writer, GST_STATE_READY);
  fail_unless (gst_buffer_pool_set_active (pool, TRUE));
  assert_equals_int (gst_buffer_pool_acquire_buffer (pool, &buffer, NULL), GST_FLOW_OK);
  fail_unless (gst_buffer_memset (buffer, 0, 1, 100) == 100);
  gst_buffer_unref (buffer);
  gst_buffer_pool_set_active (pool, FALSE);
  assert_equals_uint64 (pipe_stat (writer, "sink", "ring-bytes") + rig_mapped_bytes (), 0);
}
GST_END_TEST

GST_START_TEST (every_wait_ends_on_a_flush_or_a_state_change)
{
  static const gchar *const waiters[] = {
    "cudaringsrc channel=nobody ! fakesink async=false",
    "cudaringsrc channel=nobody is-live=true ! fakesink async=false",
    "cudaringtestsrc ! " SMALL " ! cudaringsink",               /* for a reader */
    "cudaringtestsrc num-buffers=1 ! " SMALL " ! cudaringsink", /* at EOS */
  };
  g_autoptr (Pipe) pipe = pipe_new ("%s", waiters[__i__]);
  GstElement *pipeline = pipe_get (pipe, NULL);

  for (guint i = 0; i < 3; i++) {
    pipe_reach (pipe, GST_STATE_PLAYING);
    g_usleep (20000);
    pipe_reach (pipe, GST_STATE_PAUSED);
  }
  pipe_reach (pipe, GST_STATE_PLAYING);
  fail_unless (gst_element_send_event (pipeline, gst_event_new_flush_start ()));
  gst_element_send_event (pipeline, gst_event_new_flush_stop (FALSE));
  /* Back to its wait. A stop just as the source restarts can fail, with stock elements too. */
  g_usleep (20000);
  fail_if (pipe_has_ended (pipe));
  stop_promptly (pipe);
}
GST_END_TEST

/* The pause may come before the sink's thread has woken to play. */
GST_START_TEST (a_waiting_writer_plays_and_pauses_in_quick_turns)
{
  guint n_frames = __i__ % 2 ? 1 : 50; /* it waits at EOS, or with a frame */
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=%u ! " SMALL " ! " SINK " channel=in async=%d",
          n_frames, __i__ / 2);

  for (guint i = 0; i < 500; i++) {
    pipe_reach (writer, GST_STATE_PLAYING);
    pipe_reach (writer, GST_STATE_PAUSED);
    g_usleep (200);
  }
  pipe_reach (writer, GST_STATE_PLAYING);

  g_autoptr (Pipe) reader = pipe_play (SRC " channel=in ! " VERIFY " ! fakesink");
  pipe_assert_verified (reader, n_frames);
}
GST_END_TEST

GST_START_TEST (namespaces_need_only_the_folder)
{
  static const gchar apart[] =
      "unshare --user --map-root-user --pid --ipc --net --fork --kill-child --mount-proc";
  g_autofree gchar *probe = g_strconcat (apart, " true", NULL);
  gint status = 1;

  if (!g_spawn_command_line_sync (probe, NULL, NULL, &status, NULL) || status != 0) {
    g_printerr ("namespaces_need_only_the_folder is skipped: this machine allows no namespaces\n");
    return;
  }

  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=100 ! " SMALL " ! " SINK " channel=in");
  GSubprocess *relay =
      launch (apart, "cudaringsrc channel=in ! cudaringverify ! cudaringsink channel=out");
  g_autoptr (Pipe) reader = pipe_play (SRC " channel=out ! " VERIFY " ! fakesink");
  pipe_assert_verified (reader, 100);
  fail_unless (launch_succeeds (relay));
  assert_equals_uint64 (
      pipe_stat (reader, "src", "copied") + pipe_stat (writer, "sink", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (a_writer_may_move_to_another_channel)
{
  g_autoptr (Pipe) writer = pipe_play (CAMERA SINK " channel=a");
  g_autoptr (Pipe) old = pipe_play (SRC " channel=a ! " VERIFY " ! fakesink");
  g_autoptr (Pipe) new =
      pipe_play (SRC " channel=b num-buffers=30 delivery=lossless ! " VERIFY " ! fakesink");

  wait_until (pipe_stat (old, "src", "delivered") > 5);
  pipe_set (writer, "sink", "channel", "b");
  pipe_assert_verified (new, 30);
  fail_unless (pipe_stat (writer, "sink", "copied") <= 1);

  guint64 before = pipe_stat (old, "src", "delivered");
  g_autoptr (Pipe) successor = pipe_play (CAMERA SINK " channel=a");
  wait_until (pipe_stat (old, "src", "delivered") > before + 5);
}
GST_END_TEST

GST_START_TEST (a_reader_may_switch_channels_again_and_again)
{
  g_autoptr (Pipe) writers = pipe_play (
      "cudaringtestsrc ! " SMALL " ! cudaringsink live=true channel=0 tag=10  "
      "cudaringtestsrc is-live=true ! video/x-raw(ANY),width=200,height=100,framerate=500/1 ! "
      "cudaringsink channel=1 tag=11");
  g_autoptr (Pipe) reader = pipe_play (SRC " channel=0 ! " VERIFY " ! " APPSINK " max-buffers=2");

  for (guint i = 0; i < 200; i++) {
    pipe_set (reader, "src", "channel", i % 2 ? "1" : "0");
    for (guint n = 0; n < 3;) {
      g_autoptr (GstBuffer) buffer = pipe_pull (reader);

      n += gst_buffer_get_cuda_ring_meta (buffer)->tag == 10 + i % 2;
    }
  }
  assert_equals_uint64 (pipe_stat (reader, "verify", "wrong"), 0);
}
GST_END_TEST

GST_START_TEST (a_held_frame_survives_its_writers_going)
{
  for (guint i = 0; i < 40; i++) {
    g_autoptr (Pipe) writer =
        pipe_play ("cudaringtestsrc ! " SMALL " ! queue leaky=downstream max-size-buffers=2 ! " SINK
                   " slots=2 live=true");
    g_autoptr (Pipe) reader = pipe_play (SRC " num-buffers=1 ! " APPSINK);
    g_autoptr (GstSample) held = pipe_pull_sample (reader);
    guint64 sent = pipe_stat (writer, "sink", "delivered");

    wait_until (pipe_stat (writer, "sink", "delivered") > sent + 10);
    if (i % 2) {
      pipe_set (writer, "sink", "channel", "other");
      wait_until (pipe_stat (writer, "sink", "slots-held") == 0);
    }
    g_clear_pointer (&writer, pipe_free);
    assert_is_whole (held);
  }
}
GST_END_TEST

GST_START_TEST (a_waiting_writer_may_move_to_another_channel)
{
  g_autoptr (Pipe) writer =
      pipe_new ("cudaringtestsrc num-buffers=30 ! " SMALL " ! " SINK " channel=a");
  g_autoptr (Pipe) reader = pipe_play (SRC " channel=b ! " VERIFY " ! fakesink");

  pipe_reach (writer, GST_STATE_PLAYING);
  wait_until (GST_BASE_SINK (pipe_get (writer, "sink"))->segment.position > GST_SECOND / 30);
  pipe_set (writer, "sink", "channel", "b");
  pipe_assert_verified (reader, 29); /* the first went out on the old one */
}
GST_END_TEST

GST_START_TEST (a_reader_that_has_left_is_not_one_of_min_readers)
{
  g_autoptr (Pipe) writer =
      pipe_new ("cudaringtestsrc num-buffers=30 ! " SMALL " ! " SINK " min-readers=2");

  pipe_reach (writer, GST_STATE_PAUSED);
  g_autoptr (Pipe) gone = pipe_play (SRC " num-buffers=1 ! fakesink");
  pipe_wait_for_eos (gone);
  g_autoptr (Pipe) first = pipe_new (SRC " ! " VERIFY " ! fakesink");
  pipe_reach (first, GST_STATE_PLAYING);
  pipe_reach (writer, GST_STATE_PLAYING);
  g_usleep (200000);
  g_autoptr (Pipe) second = pipe_play (SRC " ! " VERIFY " ! fakesink");
  pipe_assert_verified (first, 30);
  pipe_assert_verified (second, 30);
}
GST_END_TEST

GST_START_TEST (a_replayed_file_waits_for_a_reader_again)
{
  g_autoptr (Pipe) writer = pipe_new ("cudaringtestsrc ! " SMALL " ! " SINK);

  pipe_reach (writer, GST_STATE_PAUSED);
  for (guint i = 0; i < 3; i++) {
    fail_unless (gst_element_seek (pipe_get (writer, NULL), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
        GST_SEEK_TYPE_SET, 0, GST_SEEK_TYPE_SET, GST_SECOND));
    pipe_reach (writer, GST_STATE_PLAYING);
    g_usleep (50000);
    g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! identity sleep-time=2000 ! fakesink");
    pipe_assert_verified (reader, 30);
  }
}
GST_END_TEST

GST_START_TEST (a_paused_reader_that_switches_frees_its_writer)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc ! " SMALL " ! " SINK);
  g_autoptr (Pipe) reader = pipe_new (SRC " ! fakesink");

  pipe_reach (reader, GST_STATE_PAUSED);
  pipe_set (reader, "src", "channel", "other");
  pipe_wait_for_eos (writer);
  assert_equals_uint64 (pipe_stat (writer, "sink", "readers"), 0);
}
GST_END_TEST

GST_START_TEST (a_reader_with_no_frame_to_come_can_pause)
{
  g_autoptr (Pipe) writer =
      pipe_play (APPSRC " caps=video/x-raw,format=RGBA,width=4,height=4,framerate=1/1 ! " SINK);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! videoconvert ! queue ! " APPSINK);

  for (guint i = 0; i < 3; i++) {
    pipe_push (writer, gst_buffer_new_wrapped (g_malloc0 (64), 64));
    g_autoptr (GstBuffer) buffer = pipe_pull (reader);
    assert_equals_uint64 (sequence_of (buffer), i);
    pipe_reach (reader, GST_STATE_PLAYING);
    pipe_reach (reader, GST_STATE_PAUSED);
    pipe_reach (reader, GST_STATE_PLAYING);
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("lifecycle", &tests);

  tcase_add_loop_test (tests, either_side_may_start_first, 0, 3);
  tcase_add_test (tests, a_waiting_reader_gets_a_cameras_first_frame);
  tcase_add_test (tests, a_writer_and_its_reader_share_a_pipeline);
  tcase_add_test (tests, a_late_reader_is_told_what_it_missed);
  tcase_add_test (tests, a_file_ends_when_its_last_reader_leaves);
  tcase_add_test (tests, a_file_waits_for_a_dead_readers_successor);
  tcase_add_loop_test (tests, a_cut_off_file_is_an_error, 0, 2);
  tcase_add_test (tests, a_file_that_fails_upstream_is_no_clean_end);
  tcase_add_test (tests, a_reader_may_stay_for_the_next_file);
  tcase_add_test (tests, a_killed_camera_comes_back_under_its_name);
  tcase_add_test (tests, a_reader_outlives_fifty_killed_writers);
  tcase_add_test (tests, a_slot_taken_after_the_stop_is_not_kept);
  tcase_add_loop_test (tests, two_hundred_starts_and_stops_leave_nothing, 0, 3);
  tcase_add_loop_test (tests, every_wait_ends_on_a_flush_or_a_state_change, 0, 4);
  tcase_add_loop_test (tests, a_waiting_writer_plays_and_pauses_in_quick_turns, 0, 4);
  tcase_add_test (tests, namespaces_need_only_the_folder);
  tcase_add_test (tests, a_writer_may_move_to_another_channel);
  tcase_add_test (tests, a_reader_may_switch_channels_again_and_again);
  tcase_add_test (tests, a_held_frame_survives_its_writers_going);
  tcase_add_test (tests, a_waiting_writer_may_move_to_another_channel);
  tcase_add_test (tests, a_reader_that_has_left_is_not_one_of_min_readers);
  tcase_add_test (tests, a_replayed_file_waits_for_a_reader_again);
  tcase_add_test (tests, a_paused_reader_that_switches_frees_its_writer);
  tcase_add_test (tests, a_reader_with_no_frame_to_come_can_pause);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
