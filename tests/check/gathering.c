/* SPDX-License-Identifier: MIT */
/* A program's reader of batches. */
#include "batching.h"

#include <poll.h>

#define NEVER "deadline", (guint64) (3000 * GST_SECOND)

static GstCudaRingFrame *
next_batch (GstCudaRingReader *reader)
{
  return receive (reader, NULL, ANY, 0);
}

/* Its levels, such as "1 2 3" */
static void
assert_levels (GstCudaRingFrame *batch, const gchar *due)
{
  g_autoptr (GString) levels = g_string_new (NULL);
  GstBuffer *buffer = buffer_of (batch);

  for (guint i = 0; i < rows_of (buffer)->n_rows; i++)
    g_string_append_printf (levels, " %u", level_of (buffer, i));
  assert_equals_string (levels->str + 1, due);
  assert_rest_is_clear (buffer, ROW_SIZE);
}

static void
assert_next (GstCudaRingReader *reader, const gchar *due)
{
  g_autoptr (GstCudaRingFrame) batch = next_batch (reader);

  assert_levels (batch, due);
}

GST_START_TEST (rows_are_the_filters_and_every_frame_comes_once)
{
#define LOOK "fit=letterbox mean=0.5 std=0.25"
  static const gchar *const sources[] = { "num-buffers=23 ! video/x-raw(ANY),width=320,height=180",
    "num-buffers=40 ! video/x-raw(ANY),format=RGB,width=61,height=99" };
  g_autoptr (GstCudaRingReader) reader = open_reader ("cam*", "batch", 6, "width", 48, "height", 32,
      "type", "float16", "fit", 1, "mean", "0.5", "std", "0.25", "max-held", __i__ ? 0 : 4,
      "memory", __i__ ? GST_CUDA_RING_MEMORY_HOST : GST_CUDA_RING_MEMORY_AUTO, NULL);
  Pipe *writers[2], *filters[2];
  guint64 next[2] = {}, n_batches = 0;

  for (guint i = 0; i < 2; i++) {
    writers[i] = pipe_play ("cudaringtestsrc %s ! " SINK " channel=cam%u", sources[i], i);
    filters[i] = pipe_play ("cudaringtestsrc %s ! " FILTER " " LOOK
                            " ! tensor/strided,type=float16,dims=<1,3,32,48> ! " APPSINK,
        sources[i]);
  }
  for (GstCudaRingFrame *batch; (batch = gst_cuda_ring_reader_next (reader, NULL));
      g_object_unref (batch)) {
    const GstCudaRingBatchMeta *meta = rows_of (buffer_of (batch));

    fail_unless (info_of (batch)->writable && info_of (batch)->sequence == n_batches++);
    assert_equals_int (info_of (batch)->device_id, rig_has_gpu () && !__i__ ? 0 : -1);
    for (guint i = 0; i < meta->n_rows; i++) {
      guint camera = meta->rows[i].channel[3] - '0';
      g_autoptr (GstBuffer) due = pipe_pull (filters[camera]);

      assert_equals_uint64 (meta->rows[i].sequence, next[camera]++);
      assert_row_equals (buffer_of (batch), i, due, sources[camera]);
      assert_rest_is_clear (buffer_of (batch), gst_buffer_get_size (due));
    }
  }
  fail_unless (next[0] == 23 && next[1] == 40);
  for (guint i = 0; i < 2; i++) {
    pipe_free (writers[i]);
    pipe_free (filters[i]);
  }
}
GST_END_TEST

GST_START_TEST (a_timeout_keeps_the_rows_and_the_end_follows_the_last)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader) reader = open_batch_reader (__i__ ? "a*" : "a", 8, NEVER, NULL);

  for (guint8 i = 1; i <= 10; i++) {
    must_fail (look (reader, NULL, ANY, 0, &error_), TIMED_OUT, "No batch came in time.");
    send_gray (writer, i, 0);
    if (i == 8)
      assert_next (reader, "1 2 3 4 5 6 7 8");
  }
  end_stream (writer);
  assert_next (reader, "9 10");
  assert_has_ended (reader, ANY);
}
GST_END_TEST

GST_START_TEST (a_stalled_camera_holds_it_up_only_until_the_deadline)
{
  g_autoptr (GstCudaRingWriter) busy = open_writer ("a", "live", TRUE, NULL),
                                stalled = open_writer ("b", "live", TRUE, NULL);
  g_autoptr (GstCudaRingReader) reader =
      open_batch_reader ("[ab]", 2, "deadline", (guint64) (50 * GST_MSECOND), NULL);
  struct pollfd news = { __i__ ? gst_cuda_ring_reader_get_fd (reader, NULL) : -1, POLLIN, 0 };
  g_autoptr (GstCudaRingFrame) batch = NULL;
  GstClockTime start = gst_util_get_timestamp ();

  fail_if (gst_cuda_ring_writer_is_closed (stalled));
  send_gray (busy, 7, 0);
  while (!batch) {
    fail_unless (!__i__ || poll (&news, 1, RIG_PATIENCE / GST_MSECOND) == 1);
    batch = __i__ ? look (reader, NULL, ANY, 0, NULL) : next_batch (reader);
  }
  fail_unless (gst_util_get_timestamp () - start >= 50 * GST_MSECOND);
  assert_levels (batch, "7");
}
GST_END_TEST

GST_START_TEST (regions_that_do_not_fit_are_ready_at_once)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader) reader = open_batch_reader ("a", 2, "regions", TRUE, NEVER, NULL);
  struct pollfd news = { gst_cuda_ring_reader_get_fd (reader, NULL), POLLIN, 0 };

  send_gray (writer, 1, 0);
  send_gray (writer, 2, 5);
  for (guint i = 0; i < 2; i++) {
    fail_unless (poll (&news, 1, RIG_PATIENCE / GST_MSECOND) == 1);
    assert_next (reader, "2 2");
  }
  send_gray (writer, 3, 1);
  assert_next (reader, "2 3");
}
GST_END_TEST

GST_START_TEST (a_channel_that_cannot_be_batched_costs_the_others_nothing)
{
  g_autoptr (GstCudaRingWriter) video = open_writer ("a", NULL), numbers = open_writer ("b", NULL);
  g_autoptr (GstCudaRingReader) reader = open_batch_reader ("*", 2, NEVER, NULL);

  send_gray (video, 1, 0);
  send_number (numbers, 5, 0);
  must_fail (gst_cuda_ring_reader_next (reader, &error_), INVALID, "*and \"b\" has tensors.*");
  send_gray (video, 2, 0);
  assert_next (reader, "1 2");
}
GST_END_TEST

GST_START_TEST (batches_are_the_programs_own_and_outlive_the_reader)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", "slots", 2, NULL);
  g_autoptr (GstCudaRingReader) reader = open_batch_reader ("a", 1, NULL);
  g_autoptr (GPtrArray) batches = g_ptr_array_new_with_free_func (g_object_unref);

  for (guint8 i = 0; i < 20; i++) {
    send_gray (writer, i, 0);
    g_ptr_array_add (batches, next_batch (reader));
  }
  wait_until (writer_stat (writer, "slots-held") == 0);
  g_clear_object (&reader);
  for (guint i = 0; i < 20; i++)
    assert_equals_int (level_of (buffer_of (batches->pdata[i]), 0), i);
}
GST_END_TEST

/* It dies with one batch in hand, or leaves with frames that the program never had. */
GST_START_TEST (a_members_unfinished_frames_go_to_another)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader)
      first = open_batch_reader ("a", 8, "group", "g", "max-held", 3, NEVER, NULL),
      second = open_batch_reader ("a", __i__ ? 2 : 3, "group", "g", NEVER, NULL);
  g_autoptr (GstCudaRingFrame) batch = NULL;

  for (gint i = 1; i <= (__i__ ? 5 : 6); i++)
    send_gray (writer, i, 0);
  assert_next (first, "1 2 3");
  wait_until (writer_stat (writer, "slots-held") <= 3);
  if (__i__) {
    must_fail (gst_cuda_ring_reader_receive (first, NULL, ANY, 0, 200 * GST_MSECOND, NULL, &error_),
        TIMED_OUT, "*");
    must (gst_cuda_ring_reader_close (first, &error_));
  } else {
    batch = next_batch (first);
    assert_levels (batch, "4 5 6");
    must (gst_cuda_ring_reader_abort (first, &error_));
  }
  assert_next (second, __i__ ? "4 5" : "4 5 6");
}
GST_END_TEST

GST_START_TEST (a_member_that_keeps_batches_gets_an_error_and_no_hang)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader) reader = open_batch_reader ("a", 4, "group", "g", NEVER, NULL);

  for (guint8 i = 1; i <= 12; i++)
    send_gray (writer, i, 0);

  g_autoptr (GstCudaRingFrame) one = next_batch (reader), other = next_batch (reader);
  must_fail (gst_cuda_ring_reader_next (reader, &error_), OVER_BUDGET, "*may keep only one*");
  g_clear_object (&one);
  assert_next (reader, "9 10 11 12");
  assert_levels (other, "5 6 7 8");
}
GST_END_TEST

GST_START_TEST (mistakes_are_named)
{
#define REFUSES(pattern, ...) \
  must_fail (gst_cuda_ring_reader_new ("a", &error_, __VA_ARGS__, NULL), INVALID, pattern)
#define SIZED "batch", 2, "width", 8, "height", 8
  REFUSES ("A batch needs a size*", "batch", 2);
  REFUSES ("`width` is for a reader of batches*", "width", 2);
  REFUSES ("`ops` is for a reader of batches*", "ops", "invert");
  REFUSES ("A batch's type is*not \"int8,x=1\".", SIZED, "type", "int8,x=1");
  REFUSES ("`std` must be from*", SIZED, "std", "0");
  REFUSES ("*under 2 GiB*", "batch", 1024, "width", 4000, "height", 4000);

  g_autoptr (GstCudaRingReader) reader = open_reader ("a", SIZED, NULL);
  must_fail (look (reader, "a", ANY, 0, &error_), INVALID, "A batch is of all*");
  must_fail (look (reader, NULL, ANY, PEEK, &error_), INVALID, "A batch is of all*");
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gathering", &tests);

  tcase_add_loop_test (tests, rows_are_the_filters_and_every_frame_comes_once, 0, 2);
  tcase_add_loop_test (tests, a_timeout_keeps_the_rows_and_the_end_follows_the_last, 0, 2);
  tcase_add_loop_test (tests, a_stalled_camera_holds_it_up_only_until_the_deadline, 0, 2);
  tcase_add_test (tests, regions_that_do_not_fit_are_ready_at_once);
  tcase_add_test (tests, a_channel_that_cannot_be_batched_costs_the_others_nothing);
  tcase_add_test (tests, batches_are_the_programs_own_and_outlive_the_reader);
  tcase_add_loop_test (tests, a_members_unfinished_frames_go_to_another, 0, 2);
  tcase_add_test (tests, a_member_that_keeps_batches_gets_an_error_and_no_hang);
  tcase_add_test (tests, mistakes_are_named);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
