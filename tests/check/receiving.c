/* SPDX-License-Identifier: MIT */
/* A program's reader and writer: how they meet, wait and end. */
#include "embedding.h"

#include <poll.h>

static gboolean
is_readable (gint fd, GstClockTime timeout)
{
  return poll (&(struct pollfd){ fd, POLLIN, 0 }, 1, (int) GST_TIME_AS_MSECONDS (timeout)) == 1;
}

GST_START_TEST (one_thread_reads_what_it_writes_in_either_order)
{
  g_autoptr (GstCudaRingReader) reader = __i__ ? open_reader ("a", NULL) : NULL;
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);

  if (!reader)
    reader = open_reader ("a", NULL);
  for (guint i = 0; i < 10; i++)
    send_number (writer, i, 0);
  end_stream (writer);
  for (guint i = 0; i < 10; i++) {
    g_autoptr (GstCudaRingFrame) frame = must (look (reader, NULL, ANY, 0, &error_));

    assert_equals_uint64 (number_in (frame), i);
  }
  for (guint i = 0; i < 2; i++) {
    GError *error = NULL;

    fail_unless (!gst_cuda_ring_reader_next (reader, &error) && !error);
  }
}
GST_END_TEST

GST_START_TEST (a_pattern_picks_up_later_channels)
{
  g_autoptr (GstCudaRingReader) reader = open_reader ("cam*", NULL);
  g_autoptr (GstCudaRingWriter) other = open_writer ("mic0", NULL);

  send_number (other, 99, 0);
  must_fail (look (reader, NULL, ANY, 0, &error_), TIMED_OUT, "*");
  must_fail (look (reader, "mic0", ANY, 0, &error_), INVALID, "*not one of*");
  for (guint round = 0; round < 3; round++) {
    const gchar *name = round == 1 ? "cam1" : "cam0";
    g_autoptr (GstCudaRingWriter) writer = open_writer (name, NULL);

    for (guint i = 0; i < 3; i++)
      send_number (writer, 10 * round + i, 0);
    must (gst_cuda_ring_writer_end (writer, RIG_PATIENCE, NULL, &error_));
    for (guint i = 0; i < 3; i++)
      assert_equals_uint64 (receive_number (reader, i ? NULL : name, ANY, 0), 10 * round + i);
    /* The end is told once, and the writer that is still there is not read again. */
    assert_has_ended (reader, ANY);
    must_fail (look (reader, NULL, ANY, 0, &error_), TIMED_OUT, "*");
    must_fail (look (reader, name, ANY, 0, &error_), ENDED, "*");
  }
  assert_equals_uint64 (writer_stat (other, "readers"), 0);
}
GST_END_TEST

GST_START_TEST (a_pattern_does_not_end_while_a_camera_may_return)
{
  g_autoptr (GstCudaRingReader) reader = open_reader ("cam*", NULL);
  GstCudaRingWriter *writers[] = { open_writer ("cam0", "live", TRUE, NULL),
    open_writer ("cam1", "live", TRUE, NULL) };

  for (guint i = 0; i < 2; i++) {
    send_number (writers[i], i, 0);
    assert_equals_uint64 (receive_number (reader, NULL, ANY, 0), i);
  }
  end_stream (writers[0]);
  g_object_unref (writers[0]);
  g_object_unref (writers[1]);
  must_fail (gst_cuda_ring_reader_receive (reader, NULL, ANY, 0, GST_SECOND / 10, NULL, &error_),
      TIMED_OUT, "*");

  /* The descriptor tells of the failure, and then of the end. */
  g_autoptr (GstCudaRingWriter) cut = open_writer ("cam1", NULL);
  send_number (cut, 2, 0);
  assert_equals_uint64 (receive_number (reader, NULL, ANY, 0), 2);
  must (gst_cuda_ring_writer_close (cut, &error_));
  fail_unless (is_readable (gst_cuda_ring_reader_get_fd (reader, NULL), RIG_PATIENCE));
  must_fail (look (reader, NULL, ANY, 0, &error_), PEER, "*");
  fail_unless (is_readable (gst_cuda_ring_reader_get_fd (reader, NULL), 0));
  must_fail (look (reader, NULL, ANY, 0, &error_), ENDED, "*");
}
GST_END_TEST

GST_START_TEST (unmatched_frames_do_not_hide_a_channels_next_writer)
{
  gboolean is_live = __i__ == 0;
  g_autoptr (GstCudaRingReader) reader = open_reader ("cam*", NULL);
  g_autoptr (GstCudaRingWriter) old = open_writer ("cam0", "live", is_live, NULL), next = NULL;

  send_number (old, 0, 0);
  send_number (old, 1, 1);
  assert_equals_uint64 (receive_number (reader, NULL, 1, 0), 1);
  end_stream (old);
  assert_has_ended (reader, 1);
  next = open_writer ("cam0", "live", is_live, NULL);
  send_number (next, 2, 1);
  if (!is_live) {
    must_fail (look (reader, NULL, 1, 0, &error_), FULL, "*");
    assert_equals_uint64 (receive_number (reader, NULL, 0, 0), 0);
  }
  assert_equals_uint64 (receive_number (reader, NULL, 1, 0), 2);
}
GST_END_TEST

GST_START_TEST (a_busy_channel_does_not_starve_a_new_one)
{
  g_autoptr (Pipe) busy = pipe_play ("cudaringtestsrc ! " SMALL " ! " SINK " channel=cam0");
  g_autoptr (GstCudaRingReader) reader = open_reader ("cam?", NULL);
  g_autoptr (GstCudaRingWriter) late = open_writer ("cam1", NULL);
  GstClockTime end = gst_util_get_timestamp () + RIG_PATIENCE;

  send_number (late, 5, 7);
  for (guint32 tag = 0; tag != 7;) {
    g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);

    tag = info_of (frame)->tag;
    fail_unless (gst_util_get_timestamp () < end);
  }
}
GST_END_TEST

GST_START_TEST (one_channels_failure_is_told_once_and_the_others_go_on)
{
  g_autoptr (GstCudaRingWriter) cut = open_writer ("a", NULL), whole = open_writer ("b", NULL);
  g_autoptr (GstCudaRingReader) reader =
      open_reader (NULL, "channels", (const gchar *[]){ "a", "b", NULL }, NULL);

  send_number (cut, 1, 0);
  must (gst_cuda_ring_writer_close (cut, &error_));
  assert_equals_uint64 (receive_number (reader, NULL, ANY, 0), 1);
  must_fail (gst_cuda_ring_reader_next (reader, &error_), PEER, "*\"a\"*frames are missing*");
  send_number (whole, 2, 0);
  end_stream (whole);
  assert_equals_uint64 (receive_number (reader, NULL, ANY, 0), 2);
  assert_has_ended (reader, ANY);
}
GST_END_TEST

GST_START_TEST (it_waits_for_the_successor_of_a_camera_or_if_asked)
{
  gboolean is_live = __i__ == 0;
  g_autoptr (GstCudaRingReader) reader = open_reader (
      "a", "on-eos", is_live ? GST_CUDA_RING_ON_EOS_EOS : GST_CUDA_RING_ON_EOS_WAIT, NULL);
  guint descriptors = 0;

  for (guint round = 0; round < 10; round++) {
    g_autoptr (GstCudaRingWriter) writer = open_writer ("a", "live", is_live, NULL);

    send_number (writer, round, 0);

    g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);
    assert_equals_uint64 (number_in (frame), round);
    fail_unless (info_of (frame)->discont);
    if (round == 2)
      descriptors = rig_count_descriptors ();
    if (round == 9)
      wait_until (rig_count_descriptors () <= descriptors);
    if (!is_live)
      end_stream (writer);
  }
}
GST_END_TEST

GST_START_TEST (a_frame_again_does_not_hide_the_end)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", "live", TRUE, NULL);
  g_autoptr (GstCudaRingReader) reader =
      open_reader ("a", "delivery", GST_CUDA_RING_DELIVERY_LATEST, NULL);
  g_autoptr (GstCudaRingReader) ordered = open_reader ("a", NULL);

  send_number (writer, 1, 0);
  for (guint i = 0; i < 3; i++)
    assert_equals_uint64 (receive_number (reader, NULL, ANY, AGAIN), 1);
  must_fail (look (reader, NULL, ANY, 0, &error_), TIMED_OUT, "*");
  must_fail (look (ordered, NULL, ANY, AGAIN, &error_), INVALID, "*delivery=latest*");
  end_stream (writer);
  must_fail (look (reader, NULL, ANY, AGAIN, &error_), ENDED, "*");
}
GST_END_TEST

static gpointer
cancel_soon (gpointer cancellable)
{
  g_usleep (50000);
  g_cancellable_cancel (cancellable);
  return NULL;
}

static gpointer
close_soon (gpointer handle)
{
  g_usleep (50000);
  fail_unless (GST_IS_CUDA_RING_READER (handle) ? gst_cuda_ring_reader_close (handle, NULL)
                                                : gst_cuda_ring_writer_close (handle, NULL));
  return NULL;
}

static gboolean
wait_on (gpointer handle, GstClockTime timeout, GCancellable *cancellable, GError **error)
{
  return GST_IS_CUDA_RING_READER (handle)
      ? gst_cuda_ring_reader_receive (handle, NULL, ANY, 0, timeout, cancellable, error) != NULL
      : gst_cuda_ring_writer_end (handle, timeout, cancellable, error);
}

GST_START_TEST (a_wait_ends_by_timeout_cancellation_or_close)
{
  g_autoptr (GObject) handle =
      __i__ ? (gpointer) open_reader ("a", NULL) : (gpointer) open_writer ("a", NULL);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  GThread *thread = g_thread_new (NULL, cancel_soon, cancellable);

  fail_if (wait_on (handle, GST_CLOCK_TIME_NONE, cancellable, &error));
  fail_unless (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED));
  g_thread_join (thread);

  GstClockTime start = gst_util_get_timestamp ();
  must_fail (wait_on (handle, 30 * GST_MSECOND, NULL, &error_), TIMED_OUT, "*");
  fail_unless (gst_util_get_timestamp () - start >= 30 * GST_MSECOND);

  thread = g_thread_new (NULL, close_soon, handle);
  must_fail (wait_on (handle, GST_CLOCK_TIME_NONE, NULL, &error_), RELEASED, "*has been closed*");
  g_thread_join (thread);
}
GST_END_TEST

GST_START_TEST (the_descriptor_tells_of_frames_and_of_the_end)
{
  g_autoptr (GstCudaRingReader) reader = open_reader ("a", "group", __i__ ? "g" : NULL, NULL);
  g_autoptr (Pipe) writer = NULL;
  gint fd = gst_cuda_ring_reader_get_fd (reader, NULL);
  guint64 n_frames = 0, n_in_vain = 0;

  fail_unless (__i__ || !is_readable (fd, 0));
  writer = pipe_play ("cudaringtestsrc num-buffers=100 ! " SMALL
                      " ! identity sleep-time=1000 ! " SINK " channel=a");
  for (gboolean has_ended = FALSE; !has_ended;) {
    g_autoptr (GError) error = NULL;

    fail_unless (is_readable (fd, RIG_PATIENCE));
    g_autoptr (GstCudaRingFrame) frame = look (reader, NULL, ANY, 0, &error);
    has_ended = g_error_matches (error, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_ENDED);
    fail_unless (!frame || info_of (frame)->sequence == n_frames++);
    if (!frame && !has_ended)
      assert_error (error, GST_CUDA_RING_ERROR_TIMED_OUT, "*");
    n_in_vain += !frame;
  }
  assert_equals_uint64 (n_frames, 100);
  fail_unless (n_in_vain < 400);
  pipe_wait_for_eos (writer);
}
GST_END_TEST

static gpointer
sum_sequences (gpointer reader)
{
  gsize sum = 0;

  for (GstCudaRingFrame *frame; (frame = gst_cuda_ring_reader_next (reader, NULL));) {
    sum += info_of (frame)->sequence;
    g_object_unref (frame);
  }
  return GSIZE_TO_POINTER (sum);
}

GST_START_TEST (threads_share_a_reader)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc num-buffers=2000 ! " SMALL " ! " SINK);
  g_autoptr (GstCudaRingReader) reader = open_reader ("default", NULL);
  GThread *threads[3];
  gsize sum = 0;

  for (guint i = 0; i < 3; i++)
    threads[i] = g_thread_new (NULL, sum_sequences, reader);
  for (guint i = 0; i < 3; i++)
    sum += GPOINTER_TO_SIZE (g_thread_join (threads[i]));
  assert_equals_uint64 (sum, 1999 * 2000 / 2);
}
GST_END_TEST

static gpointer
receive_from_a (gpointer reader)
{
  for (guint i = 0; i < 200; i++)
    assert_equals_uint64 (receive_number (reader, "a", ANY, 0), i);
  return NULL;
}

GST_START_TEST (a_thread_that_waits_holds_up_no_other)
{
  g_autoptr (GstCudaRingWriter) a = open_writer ("a", NULL), b = open_writer ("b", NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("?", NULL);
  GThread *thread = g_thread_new (NULL, receive_from_a, reader);

  g_usleep (20000);
  gint fd = gst_cuda_ring_reader_get_fd (reader, NULL);
  for (guint i = 0; i < 220; i++) {
    send_number (b, i, 0);
    assert_equals_uint64 (receive_number (reader, "b", ANY, 0), i);
    if (i >= 20)
      send_number (a, i - 20, 0);
  }
  g_thread_join (thread);
  send_number (a, 0, 0);
  fail_unless (is_readable (fd, RIG_PATIENCE));
}
GST_END_TEST

GST_START_TEST (readers_that_want_another_tag_pile_up_nothing)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", "min-readers", 0, "slots", 2, NULL);
  g_autoptr (GstCudaRingReader) passive = open_reader ("a", "passive", TRUE, NULL);
  g_autoptr (GstCudaRingReader) choosy = open_reader ("a", "tag", (gint64) 9, NULL);

  for (guint i = 0; i < 50; i++) {
    send_number (writer, i, 0);
    must_fail (look (passive, NULL, 9, 0, &error_), TIMED_OUT, "*");
    must_fail (look (choosy, NULL, 9, 0, &error_), TIMED_OUT, "*");
  }
  assert_equals_uint64 (writer_stat (writer, "slots-held"), 0);
  must_fail (look (choosy, NULL, 0, 0, &error_), INVALID, "*only the frames with tag 9*");
}
GST_END_TEST

GST_START_TEST (a_passive_reader_neither_starts_nor_ends_a_file)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc num-buffers=50 ! " SMALL " ! " SINK);
  g_autoptr (GstCudaRingReader) onlooker = open_reader ("default", "passive", TRUE, NULL);

  g_object_unref (receive (onlooker, NULL, ANY, 0));
  must_fail (gst_cuda_ring_reader_receive (onlooker, NULL, ANY, 0, GST_SECOND / 10, NULL, &error_),
      TIMED_OUT, "*");
  if (__i__)
    must (gst_cuda_ring_reader_close (onlooker, &error_));

  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink sync=false");
  pipe_assert_verified (reader, 50);
}
GST_END_TEST

GST_START_TEST (a_writer_hears_that_its_last_reader_has_left)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  GstCudaRingReader *reader = open_reader ("a", NULL);

  send_number (writer, 0, 0);
  assert_equals_uint64 (receive_number (reader, NULL, ANY, 0), 0);
  g_object_unref (reader);
  must_fail (try_to_send (writer, 1, 0, RIG_PATIENCE, &error_), ENDED, "The last reader*");
  must_fail (gst_cuda_ring_writer_new ("a", &error_, NULL), TAKEN, "*already has a writer*");
  must_fail (gst_cuda_ring_reader_new ("../*", &error_, NULL), INVALID, "*not a valid channel*");
  must_fail (gst_cuda_ring_reader_new (NULL, &error_, NULL), INVALID, "*needs a channel*");
}
GST_END_TEST

/* It has learned the camera's pace, and so wakes by itself when the next frame is due. */
GST_START_TEST (a_steady_camera_may_stop_and_be_succeeded)
{
  g_autoptr (GstCudaRingReader) reader =
      open_reader ("a", "on-eos", GST_CUDA_RING_ON_EOS_WAIT, NULL);

  for (guint round = 0; round < 6; round++) {
    g_autoptr (Pipe) camera = pipe_play ("cudaringtestsrc is-live=true num-buffers=%d ! " SMALL
                                         ",framerate=50/1 ! " SINK " channel=a",
        round % 2 ? 20 : -1);

    for (guint64 sequence = 0; sequence < 19;) {
      g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);

      sequence = info_of (frame)->sequence;
    }
    if (round % 2)
      pipe_wait_for_eos (camera);
    g_clear_pointer (&camera, pipe_free);

    g_autoptr (GError) error = NULL;
    for (GstCudaRingFrame *frame; (frame = gst_cuda_ring_reader_receive (
                                       reader, NULL, ANY, 0, 60 * GST_MSECOND, NULL, &error));)
      g_object_unref (frame);
    assert_error (error, GST_CUDA_RING_ERROR_TIMED_OUT, "*");
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("receiving", &tests);

  tcase_add_loop_test (tests, one_thread_reads_what_it_writes_in_either_order, 0, 2);
  tcase_add_test (tests, a_pattern_picks_up_later_channels);
  tcase_add_test (tests, a_pattern_does_not_end_while_a_camera_may_return);
  tcase_add_loop_test (tests, unmatched_frames_do_not_hide_a_channels_next_writer, 0, 2);
  tcase_add_test (tests, a_busy_channel_does_not_starve_a_new_one);
  tcase_add_test (tests, one_channels_failure_is_told_once_and_the_others_go_on);
  tcase_add_loop_test (tests, it_waits_for_the_successor_of_a_camera_or_if_asked, 0, 2);
  tcase_add_test (tests, a_frame_again_does_not_hide_the_end);
  tcase_add_loop_test (tests, a_wait_ends_by_timeout_cancellation_or_close, 0, 2);
  tcase_add_loop_test (tests, the_descriptor_tells_of_frames_and_of_the_end, 0, 2);
  tcase_add_test (tests, threads_share_a_reader);
  tcase_add_test (tests, a_thread_that_waits_holds_up_no_other);
  tcase_add_test (tests, readers_that_want_another_tag_pile_up_nothing);
  tcase_add_loop_test (tests, a_passive_reader_neither_starts_nor_ends_a_file, 0, 2);
  tcase_add_test (tests, a_writer_hears_that_its_last_reader_has_left);
  tcase_add_test (tests, a_steady_camera_may_stop_and_be_succeeded);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
