/* SPDX-License-Identifier: MIT */
/* Which frames a reader gets, and what a slow one costs. */
#include "rig.h"

#include <signal.h>

GST_START_TEST (a_slow_lossless_reader_gets_every_frame)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=100 ! " SMALL " ! " SINK " slots=4");
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! identity sleep-time=50000 ! " APPSINK);

  for (guint64 i = 0; i < 100; i++) {
    g_autoptr (GstBuffer) buffer = pipe_pull (reader);

    assert_equals_uint64 (sequence_of (buffer), i);
    assert_equals_uint64 (GST_BUFFER_OFFSET (buffer), i);
    /* Beyond this one: four in flight, and those that the reader's pipeline has taken */
    guint64 sent = pipe_stat (writer, "sink", "delivered");
    fail_unless (sent <= pipe_stat (reader, "src", "delivered") + 1 + 4);
  }
  pipe_assert_verified (reader, 100);
  pipe_wait_for_eos (writer);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 0);
  fail_unless (pipe_stat (writer, "sink", "wait-p50") > 0);
  fail_unless (pipe_stat (writer, "sink", "return-p50") >= 50 * GST_MSECOND);
}
GST_END_TEST

GST_START_TEST (an_unthrottled_writer_keeps_memory_flat)
{
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! identity sleep-time=33333 ! fakesink");
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc ! video/x-raw(ANY),width=640,height=480 ! " SINK " live=%s",
          __i__ ? "true" : "auto");

  wait_until (pipe_stat (reader, "src", "delivered") >= 25);
  guint64 ring = pipe_stat (writer, "sink", "ring-bytes");
  gsize mapped = rig_mapped_bytes (), heap = rig_heap_bytes ();
  wait_until (pipe_stat (reader, "src", "delivered") >= 70);
  assert_equals_uint64 (pipe_stat (writer, "sink", "ring-bytes"), ring);
  assert_equals_uint64 (rig_mapped_bytes (), mapped);
  fail_unless (rig_heap_bytes () < heap + 300000);

  gst_element_send_event (pipe_get (writer, NULL), gst_event_new_eos ());
  pipe_wait_for_eos (reader);
  guint64 dropped = pipe_stat (reader, "src", "dropped");
  fail_unless (__i__ ? dropped > 0 : dropped == 0);
  assert_equals_uint64 (pipe_stat (writer, "sink", "dropped"), dropped);
  assert_equals_uint64 (pipe_stat (reader, "verify", "repeated"), 0);
  assert_equals_uint64 (
      pipe_stat (reader, "src", "delivered") + dropped, pipe_stat (writer, "sink", "delivered"));
  assert_equals_uint64 (
      pipe_stat (reader, "src", "copied") + pipe_stat (writer, "sink", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (the_ring_has_the_documented_size)
{
  /* 2 MiB a frame, so that no allocation is rounded up */
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc ! video/x-raw(ANY),format=RGBA,width=1024,height=512 ! " SINK
                 " slots=5 live=true");

  wait_until (pipe_stat (writer, "sink", "delivered") > 20);
  assert_equals_uint64 (pipe_stat (writer, "sink", "ring-slots"), 5 + 1);
  for (guint i = 0; i < 3; i++) {
    g_autoptr (Pipe) reader = pipe_play (SRC " max-held=3 num-buffers=50 ! fakesink");

    pipe_wait_for_eos (reader);
    g_clear_pointer (&reader, pipe_free);
    g_usleep (100000); /* for the writer to see the connection close */
    assert_equals_uint64 (pipe_stat (writer, "sink", "ring-bytes"), (guint64) (5 + 1 + 3) << 21);
  }
}
GST_END_TEST

GST_START_TEST (a_finished_reader_holds_up_nobody)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=300 ! " SMALL " ! " SINK " min-readers=2");
  g_autoptr (Pipe) readers = pipe_play (
      "cudaringsrc name=brief num-buffers=10 ! fakesink  cudaringsrc ! " VERIFY " ! fakesink");

  pipe_assert_verified (readers, 300);
  assert_equals_uint64 (pipe_stat (readers, "brief", "delivered"), 10);
  pipe_wait_for_eos (writer);
}
GST_END_TEST

GST_START_TEST (downstream_may_hold_more_than_the_ring_has)
{
  static const gchar *const holders[] = {
    VERIFY " ! video/x-raw ! videoconvert ! vp9enc deadline=1 lag-in-frames=25",
    "queue min-threshold-time=700000000 max-size-bytes=0 ! " VERIFY,
  };
  g_autoptr (Pipe) writer = pipe_play (
      "cudaringtestsrc num-buffers=90 ! video/x-raw(ANY),format=I420,width=64,height=48 ! " SINK
      " slots=4");
  g_autoptr (Pipe) reader = pipe_play (SRC " ! %s ! fakesink", holders[__i__]);

  pipe_assert_verified (reader, 90);
  fail_unless (__i__ == 0 || pipe_stat (reader, "src", "copied") > 0);
}
GST_END_TEST

GST_START_TEST (copies_begin_at_max_held)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc num-buffers=60 ! " SMALL " ! " SINK);
  g_autoptr (Pipe) reader = pipe_play (SRC " max-held=%d ! " VERIFY " ! " APPSINK, 3 * __i__);

  wait_until (pipe_stat (reader, "verify", "delivered") == 60);
  assert_equals_uint64 (pipe_stat (reader, "src", "copied"), 60 - 3 * __i__);
  wait_until (pipe_stat (writer, "sink", "slots-held") == 3 * (guint64) __i__);
  wait_until (pipe_stat (reader, "src", "slots-held") == 3 * (guint64) __i__);

  /* Writing to a frame changes a copy. */
  g_autoptr (GstSample) sample = pipe_pull_sample (reader);
  g_autoptr (GBytes) before = pixels_of_sample (sample);
  g_autoptr (GstBuffer) changed = gst_buffer_copy (gst_sample_get_buffer (sample));
  fail_unless (gst_buffer_memset (changed, 0, 0x55, 64) == 64);
  g_autoptr (GBytes) after = pixels_of_sample (sample);
  fail_unless (g_bytes_equal (before, after));
  assert_equals_int (gst_buffer_memcmp (changed, 0, "UUUU", 4), 0);
}
GST_END_TEST

GST_START_TEST (a_held_frame_never_changes)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=106 ! " SMALL " ! " SINK " slots=2");
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " APPSINK " max-buffers=1");
  g_autoptr (GstSample) held = NULL;

  for (guint i = 0; i < 106; i++) {
    GstSample *sample = pipe_pull_sample (reader);

    if (i == 5)
      held = sample;
    else
      gst_sample_unref (sample);
  }
  assert_equals_uint64 (pipe_stat (reader, "src", "copied"), 0);
  assert_equals_uint64 (GST_BUFFER_OFFSET (gst_sample_get_buffer (held)), 5);

  /* It outlives both pipelines, too. */
  g_clear_pointer (&reader, pipe_free);
  g_clear_pointer (&writer, pipe_free);
  assert_is_whole (held);
}
GST_END_TEST

GST_START_TEST (a_leaky_reader_loses_its_own_oldest_frames)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=100 ! " SMALL " ! " SINK " slots=8 min-readers=2");
  g_autoptr (Pipe) leaky = pipe_new (SRC " delivery=leaky ! " APPSINK);

  /* Paused, it has the first frame and takes no more. */
  pipe_reach (leaky, GST_STATE_PAUSED);
  g_autoptr (Pipe) lossless = pipe_play (SRC " ! " VERIFY " ! fakesink");
  pipe_assert_verified (lossless, 100);
  pipe_wait_for_eos (writer);
  g_clear_pointer (&writer, pipe_free);

  pipe_set_state (leaky, GST_STATE_PLAYING);
  gst_buffer_unref (pipe_pull (leaky));
  for (guint64 i = 92; i < 100; i++) {
    g_autoptr (GstBuffer) buffer = pipe_pull (leaky);

    assert_equals_uint64 (sequence_of (buffer), i);
    assert_equals_uint64 (gst_buffer_get_cuda_ring_meta (buffer)->skipped, i == 92 ? 91 : 0);
    assert_equals_int (GST_BUFFER_IS_DISCONT (buffer), i == 92);
  }
  fail_unless (pipe_pull (leaky) == NULL);
  assert_equals_uint64 (pipe_stat (leaky, "src", "dropped"), 91);
}
GST_END_TEST

typedef struct {
  Pipe *writer;
  guint64 next, newest, n_frames, skipped, faults;
} Latest;

static GstPadProbeReturn
take_200_ms (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const GstCudaRingMeta *meta = gst_buffer_get_cuda_ring_meta (GST_PAD_PROBE_INFO_BUFFER (info));
  Latest *latest = data;

  latest->faults += meta->sequence < latest->newest ||
      (latest->n_frames++ > 0 && meta->sequence != latest->next + meta->skipped);
  latest->next = meta->sequence + 1;
  latest->skipped += meta->skipped;
  g_usleep (200000);
  /* The last that is counted may still be on its way to being visible. */
  latest->newest = MAX (pipe_stat (latest->writer, "sink", "delivered"), 2) - 2;
  return GST_PAD_PROBE_OK;
}

GST_START_TEST (a_latest_reader_gets_the_newest_frame_once)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc is-live=true ! " SMALL ",framerate=60/1 ! " SINK);
  g_autoptr (Pipe) reader = pipe_new (SRC " delivery=latest num-buffers=8 ! " VERIFY " ! fakesink");
  Latest latest = { writer, 0, 0, 0, 0, 0 };

  gst_pad_add_probe (pipe_get (reader, "src")->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER,
      take_200_ms, &latest, NULL);
  pipe_set_state (reader, GST_STATE_PLAYING);
  pipe_wait_for_eos (reader);
  assert_equals_uint64 (latest.faults, 0);
  fail_unless (latest.skipped > 0);
  assert_equals_uint64 (pipe_stat (reader, "src", "dropped"), latest.skipped);
  assert_equals_uint64 (pipe_stat (reader, "verify", "repeated"), 0);
}
GST_END_TEST

GST_START_TEST (only_a_lossless_reader_stalls_a_camera)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc is-live=true ! " SMALL ",framerate=500/1 ! " SINK " slots=4");
  g_autoptr (Pipe) reader = pipe_new (SRC " ! fakesink");

  pipe_reach (reader, GST_STATE_PAUSED);
  guint64 sent = pipe_stat (writer, "sink", "delivered");
  wait_until (pipe_stat (writer, "sink", "delivered") > sent + 50);

  pipe_set (reader, "src", "delivery", "lossless");
  g_usleep (100000);
  sent = pipe_stat (writer, "sink", "delivered");
  g_usleep (200000);
  fail_unless (pipe_stat (writer, "sink", "delivered") <= sent + 4);

  pipe_set (reader, "src", "delivery", "latest");
  wait_until (pipe_stat (writer, "sink", "delivered") > sent + 50);
}
GST_END_TEST

GST_START_TEST (a_frozen_leaky_reader_costs_nothing)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc ! " SMALL " ! " SINK " live=true");
  GSubprocess *frozen =
      launch (NULL, "cudaringsrc ! queue ! identity sleep-time=1000000 ! fakesink");

  wait_until (pipe_stat (writer, "sink", "slots-held") >= 4);
  g_subprocess_send_signal (frozen, SIGSTOP);
  g_autoptr (Pipe) reader =
      pipe_play (SRC " delivery=lossless num-buffers=2000 ! " VERIFY " ! fakesink");
  pipe_assert_verified (reader, 2000);

  g_clear_pointer (&reader, pipe_free);
  launch_kill (frozen);
  wait_until (pipe_stat (writer, "sink", "slots-held") == 0);
}
GST_END_TEST

GST_START_TEST (sixty_four_readers_get_every_frame)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=100 ! " SMALL " ! " SINK " min-readers=64");
  Pipe *readers[64];

  for (guint i = 0; i < G_N_ELEMENTS (readers); i++)
    readers[i] = pipe_play (SRC " ! " VERIFY " ! fakesink");
  for (guint i = 0; i < G_N_ELEMENTS (readers); i++) {
    pipe_assert_verified (readers[i], 100);
    pipe_free (readers[i]);
  }
}
GST_END_TEST

GST_START_TEST (copies_have_no_limit)
{
  g_autoptr (Pipe) pipe = pipe_play (
      "cudaringtestsrc num-buffers=5000 ! video/x-raw(ANY),format=RGBA,width=4,height=4 ! " SINK
      "  " SRC " ! " VERIFY " ! " APPSINK " wait-on-eos=false");

  pipe_assert_verified (pipe, 5000);
  assert_equals_uint64 (pipe_stat (pipe, "src", "copied"), 4996);
}
GST_END_TEST

/* 16 readers that may hold 256 frames each ask for more slots than a ring can have. */
GST_START_TEST (a_reader_that_came_before_the_ring_may_still_be_refused)
{
  g_autoptr (Pipe) writer = pipe_play (APPSRC " ! " SINK);
  Pipe *readers[16];

  for (guint i = 0; i < 16; i++) {
    readers[i] = pipe_play (SRC " max-held=256 ! fakesink");
    wait_until (pipe_stat (writer, "sink", "readers") == i + 1);
  }
  pipe_set (writer, "in", "caps", "video/x-raw,format=RGBA,width=4,height=4,framerate=1/1");
  pipe_push (writer, gst_buffer_new_wrapped (g_malloc0 (64), 64));
  pipe_end (writer);
  pipe_expect_error (readers[15], GST_RESOURCE_ERROR_NO_SPACE_LEFT,
      "The writer refused this reader. *`max-held`*");
  pipe_free (readers[15]);
  pipe_wait_for_eos (writer);
  for (guint i = 0; i < 15; i++) {
    pipe_wait_for_eos (readers[i]);
    assert_equals_uint64 (pipe_stat (readers[i], "src", "delivered"), 1);
    pipe_free (readers[i]);
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("delivery", &tests);

  tcase_add_test (tests, a_slow_lossless_reader_gets_every_frame);
  tcase_add_loop_test (tests, an_unthrottled_writer_keeps_memory_flat, 0, 2);
  tcase_add_test (tests, the_ring_has_the_documented_size);
  tcase_add_test (tests, a_finished_reader_holds_up_nobody);
  tcase_add_loop_test (tests, downstream_may_hold_more_than_the_ring_has, 0, 2);
  tcase_add_loop_test (tests, copies_begin_at_max_held, 0, 2);
  tcase_add_test (tests, a_held_frame_never_changes);
  tcase_add_test (tests, a_leaky_reader_loses_its_own_oldest_frames);
  tcase_add_test (tests, a_latest_reader_gets_the_newest_frame_once);
  tcase_add_test (tests, only_a_lossless_reader_stalls_a_camera);
  tcase_add_test (tests, a_frozen_leaky_reader_costs_nothing);
  tcase_add_test (tests, sixty_four_readers_get_every_frame);
  tcase_add_test (tests, copies_have_no_limit);
  tcase_add_test (tests, a_reader_that_came_before_the_ring_may_still_be_refused);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
