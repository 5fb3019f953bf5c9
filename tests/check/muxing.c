/* SPDX-License-Identifier: MIT */
/* Which frames cudaringbatch takes, and when a batch leaves. */
#include "batching.h"

#define FILE_OF(n, rate) \
  " cudaringtestsrc num-buffers=" #n " ! " SMALL ",framerate=" #rate "/1 ! batch."
#define CAMERA(n) \
  " appsrc name=in" #n " is-live=true format=time caps=" GRAY_CAPS " ! batch.sink_" #n
#define NEVER "deadline=3000000000000"

GST_START_TEST (files_lose_no_frame_and_go_in_step)
{
  static const guint sizes[] = { 1, 3, 16 }, n_frames[] = { 60, 25, 7 };
  g_autoptr (Pipe) pipe = pipe_play (BATCH " ! tensor/strided,dims=<%u,3,6,8> ! " APPSINK FILE_OF (
                                         60, 30) FILE_OF (25, 10) FILE_OF (7, 24),
      sizes[__i__]);
  GstClockTime newest = 0, last = 0;
  guint next[3] = {}, n_left = 92;

  for (GstBuffer *batch; (batch = pipe_pull (pipe)); gst_buffer_unref (batch)) {
    const GstCudaRingBatchMeta *meta = rows_of (batch);

    assert_equals_int (meta->n_rows, MIN (n_left, sizes[__i__]));
    assert_rest_is_clear (batch, ROW_SIZE * sizeof (gfloat));
    fail_unless (GST_BUFFER_PTS (batch) >= last && GST_BUFFER_PTS_IS_VALID (batch));
    last = GST_BUFFER_PTS (batch);
    n_left -= meta->n_rows;
    for (const GstCudaRingRow *row = meta->rows; row < meta->rows + meta->n_rows; row++) {
      assert_equals_uint64 (row->sequence, next[row->pad]++);
      fail_unless (row->pts + GST_SECOND / 10 > newest);
      newest = MAX (newest, row->pts);
    }
  }
  fail_unless (memcmp (next, n_frames, sizeof next) == 0);
}
GST_END_TEST

GST_START_TEST (open_caps_have_a_row_for_each_pad)
{
  g_autoptr (Pipe) pipe =
      pipe_play (BATCH " ! tensor/strided ! " APPSINK FILE_OF (1, 30) FILE_OF (1, 30));
  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
  g_autoptr (GstCaps) due =
      gst_caps_from_string ("tensor/strided,type=float32,dims=<2,3,48,64>,framerate=0/1");

  fail_unless (gst_caps_is_equal (gst_sample_get_caps (sample), due));
}
GST_END_TEST

GST_START_TEST (inputs_with_no_frames_or_no_times_end_cleanly)
{
  g_autoptr (Pipe) empty = pipe_play (BATCH " ! " APPSINK FILE_OF (0, 30) FILE_OF (0, 30));
  g_autoptr (Pipe) pipe = pipe_play (BATCH
      " ! " ROWS (4) " ! " APPSINK " appsrc name=in caps=" GRAY_CAPS " ! batch." FILE_OF (0, 30));

  fail_if (pipe_pull (empty));
  pipe_wait_for_eos (empty);
  pipe_push (pipe, gray_buffer (1));
  pipe_push (pipe, gray_buffer (2));
  pipe_end (pipe);

  g_autoptr (GstBuffer) batch = pipe_pull (pipe);
  fail_unless (rows_of (batch)->n_rows == 2 && level_of (batch, 1) == 2);
}
GST_END_TEST

GST_START_TEST (a_pool_of_few_frames_feeds_a_large_batch)
{
  g_autoptr (Pipe) pipe = pipe_play (BATCH
      " ! " ROWS (32) " ! " APPSINK " appsrc name=in0 format=time caps=" GRAY_CAPS " ! batch.");
  g_autoptr (GstBufferPool) pool = gst_buffer_pool_new ();
  GstStructure *config = gst_buffer_pool_get_config (pool);

  gst_buffer_pool_config_set_params (config, NULL, 32 * 24, 2, 2);
  fail_unless (
      gst_buffer_pool_set_config (pool, config) && gst_buffer_pool_set_active (pool, TRUE));
  for (guint i = 0; i < 32; i++) {
    GstBuffer *buffer;

    assert_equals_int (gst_buffer_pool_acquire_buffer (pool, &buffer, NULL), GST_FLOW_OK);
    gst_buffer_memset (buffer, 0, i, (gsize) 32 * 24);
    batch_push (pipe, 0, buffer, i);
  }

  g_autoptr (GstBuffer) batch = pipe_pull (pipe);
  for (guint i = 0; i < 32; i++)
    assert_equals_int (level_of (batch, i), i);
  gst_buffer_pool_set_active (pool, FALSE);
}
GST_END_TEST

GST_START_TEST (a_full_batch_waits_for_no_absent_camera)
{
  g_autoptr (Pipe) pipe =
      pipe_play (BATCH " " NEVER " ! " ROWS (2) " ! " APPSINK CAMERA (0) CAMERA (1) CAMERA (2));

  for (guint round = 0; round < 3; round++) {
    batch_push (pipe, 0, gray_buffer (1), round);
    batch_push (pipe, round % 2 ? 0 : 2, gray_buffer (2), round);

    g_autoptr (GstBuffer) batch = pipe_pull (pipe);
    assert_equals_int (level_of (batch, 0) + level_of (batch, 1), 3);
  }
}
GST_END_TEST

/* The tensors come from a pool, so the second has the first one's memory. */
GST_START_TEST (at_the_deadline_it_leaves_with_the_other_rows_cleared)
{
  g_autoptr (Pipe) pipe =
      pipe_play (BATCH " " NEVER " ! " ROWS (3) " ! " APPSINK CAMERA (0) CAMERA (1) CAMERA (2));

  for (guint i = 0; i < 3; i++)
    batch_push (pipe, i, gray_buffer (200), 0);
  gst_buffer_unref (pipe_pull (pipe));
  pipe_set (pipe, "batch", "deadline", "60000000");

  for (guint i = 0; i < 3; i++) {
    GstClockTime start = gst_util_get_timestamp ();

    batch_push (pipe, i, gray_buffer (9), 1);
    g_autoptr (GstBuffer) batch = pipe_pull (pipe);
    fail_unless (gst_util_get_timestamp () - start >= 60 * GST_MSECOND);
    fail_unless (rows_of (batch)->n_rows == 1 && rows_of (batch)->rows->pad == (gint) i);
    assert_equals_int (level_of (batch, 0), 9);
    assert_rest_is_clear (batch, ROW_SIZE);
  }

  g_autoptr (GstQuery) query = gst_query_new_latency ();
  GstClockTime latency;
  gboolean is_live;
  fail_unless (gst_element_query (pipe_get (pipe, "batch"), query));
  gst_query_parse_latency (query, &is_live, &latency, NULL);
  fail_unless (is_live && latency == 60 * GST_MSECOND);
}
GST_END_TEST

/* Pulls until a row comes from @channel, and returns that. */
static GstCudaRingRow
await_row (Pipe *pipe, const gchar *channel, guint64 other_than_writer)
{
  for (;;) {
    g_autoptr (GstBuffer) batch = pipe_pull (pipe);
    const GstCudaRingBatchMeta *meta = rows_of (batch);

    for (guint i = 0; i < meta->n_rows; i++) {
      if (g_str_equal (meta->rows[i].channel, channel) && meta->rows[i].writer != other_than_writer)
        return meta->rows[i];
    }
  }
}

GST_START_TEST (a_camera_may_be_late_die_and_return_with_other_caps)
{
#define LIVE "cudaringtestsrc is-live=true ! video/x-raw(ANY),framerate=100/1,"
  g_autoptr (Pipe) pipe = pipe_play (BATCH " ! " ROWS (
      2) " ! " APPSINK " max-buffers=2 "
         "cudaringsrc channel=a is-live=true ! batch. cudaringsrc channel=b is-live=true ! batch.");
  g_autoptr (Pipe) steady = pipe_play (LIVE "width=64,height=48 ! " SINK " channel=a");

  await_row (pipe, "a", 0);
  GSubprocess *camera = launch (NULL, LIVE "width=80,height=60 ! cudaringsink channel=b");
  GstCudaRingRow early = await_row (pipe, "b", 0);
  fail_unless (early.pad == 1 && early.width == 80 && GST_CLOCK_TIME_IS_VALID (early.capture_time));
  launch_kill (camera);

  guint64 n_frames = pipe_stat (steady, "sink", "delivered");
  while (await_row (pipe, "a", 0).sequence < n_frames + 10)
    continue;
  g_autoptr (Pipe) again = pipe_play (LIVE "format=RGBA,width=32,height=32 ! " SINK " channel=b");
  assert_equals_int (await_row (pipe, "b", early.writer).width, 32);
}
GST_END_TEST

GST_START_TEST (caps_change_within_a_batch)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) small = frame_new (VIDEO (NV12, 40, 30), STRIDES_ALIGNED, random),
                    large = frame_new (VIDEO (RGBA, 200, 90), STRIDES_ODD, random);
  g_autoptr (Pipe) pipe = batch_pipe (&small, 1, "", "tensor/strided,dims=<5,3,20,20>");
  const Frame *frames[] = { small, large, large, small, large };

  for (guint i = 0; i < 5; i++) {
    g_object_set (pipe_get (pipe, "in0"), "caps", frames[i]->caps, NULL);
    batch_push (pipe, 0, frame_to_buffer (frames[i]), i);
  }

  g_autoptr (GstBuffer) batch = pipe_pull (pipe);
  for (guint i = 0; i < 5; i++) {
    g_autoptr (GstBuffer) due = filter_tensor (
        frames[i], frame_to_buffer (frames[i]), "", "tensor/strided,dims=<1,3,20,20>");

    assert_row_equals (batch, i, due, "new caps");
  }
}
GST_END_TEST

GST_START_TEST (downstream_may_ask_for_another_shape)
{
  g_autoptr (Pipe) pipe = pipe_play (BATCH " ! capsfilter name=shape caps=\"" ROWS (
      8) "\" ! " APPSINK " max-buffers=1" FILE_OF (200, 30) FILE_OF (200, 30) FILE_OF (200, 30));
  guint next[3] = {}, n_batches = 0, n_small = 0;

  for (GstBuffer *batch; (batch = pipe_pull (pipe)); gst_buffer_unref (batch)) {
    const GstCudaRingBatchMeta *meta = rows_of (batch);

    if (++n_batches % 10 == 0)
      pipe_set (pipe, "shape", "caps", n_batches % 20 ? ROWS (2) : ROWS (8));
    fail_unless (meta->n_rows * ROW_SIZE <= gst_buffer_get_size (batch));
    n_small += gst_buffer_get_size (batch) == 2 * ROW_SIZE;
    for (guint i = 0; i < meta->n_rows; i++)
      assert_equals_uint64 (meta->rows[i].sequence, next[meta->rows[i].pad]++);
  }
  fail_unless (next[0] + next[1] + next[2] == 600 && n_small > 0 && n_small < n_batches);
}
GST_END_TEST

GST_START_TEST (pads_come_and_go_while_it_plays)
{
  g_autoptr (Pipe) pipe = pipe_play (BATCH " ! " ROWS (4) " ! " APPSINK " max-buffers=2 "
                                                          "cudaringtestsrc is-live=%d ! " SMALL
                                                          ",framerate=200/1 ! batch.",
      __i__);
  GstElement *batcher = pipe_get (pipe, "batch");
  GstBin *bin = GST_BIN (pipe_get (pipe, NULL));
  guint64 next = 0;

  for (gint round = 1; round <= 20; round++) {
    GstElement *source = gst_parse_bin_from_description (
        "videotestsrc ! capsfilter caps=" VIDEO (RGB, 30, 20), TRUE, NULL);
    gboolean has_come = FALSE;

    gst_bin_add (bin, source);
    fail_unless (gst_element_link (source, batcher));
    gst_element_sync_state_with_parent (source);
    while (!has_come) {
      g_autoptr (GstBuffer) batch = pipe_pull (pipe);

      for (guint i = 0; i < rows_of (batch)->n_rows; i++) {
        const GstCudaRingRow *row = &rows_of (batch)->rows[i];

        has_come |= row->pad == round;
        if (row->pad == 0)
          assert_equals_uint64 (row->sequence, next++);
      }
    }

    g_autoptr (GstPad) pad = gst_pad_get_peer (source->srcpads->data);
    gst_element_set_locked_state (source, TRUE);
    gst_pad_send_event (pad, gst_event_new_flush_start ());
    gst_element_set_state (source, GST_STATE_NULL);
    gst_element_release_request_pad (batcher, pad);
    gst_bin_remove (bin, source);
  }
}
GST_END_TEST

GST_START_TEST (a_seek_leaves_no_earlier_frame_behind)
{
  g_autoptr (Pipe) pipe = pipe_new (
      BATCH " ! " ROWS (5) " ! " APPSINK " max-buffers=1" FILE_OF (-1, 30) FILE_OF (-1, 30));

  pipe_reach (pipe, GST_STATE_PLAYING);
  for (GstClockTime time = 50 * GST_SECOND; time > 0; time -= 10 * GST_SECOND) {
    fail_unless (gst_element_seek_simple (
        pipe_get (pipe, NULL), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, time));
    pipe_reach (pipe, GST_STATE_PLAYING);

    g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
    GstBuffer *batch = gst_sample_get_buffer (sample);
    fail_unless (GST_BUFFER_PTS (batch) == time && running_time_of (sample) == 0);
    for (guint i = 0; i < 5; i++)
      assert_equals_uint64 (rows_of (batch)->rows[i].pts, time + i / 2 * GST_SECOND / 30);
  }
}
GST_END_TEST

GST_START_TEST (it_pauses_while_its_channels_are_silent_and_starts_again)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", "min-readers", 0, NULL);
  g_autoptr (Pipe) pipe =
      pipe_new (BATCH " ! " ROWS (2) " ! " APPSINK " cudaringsrc channel=a ! batch.");

  for (guint8 round = 0; round < 3; round++) {
    pipe_set_state (pipe, GST_STATE_PLAYING);
    wait_until (writer_stat (writer, "readers") == 1);
    for (guint i = 0; i < 2; i++)
      send_gray (writer, round, 0);
    for (gboolean is_new = FALSE; !is_new;) {
      g_autoptr (GstBuffer) batch = pipe_pull (pipe);

      is_new = level_of (batch, 1) == round;
    }
    pipe_reach (pipe, GST_STATE_PLAYING);
    pipe_reach (pipe, GST_STATE_PAUSED);
    pipe_reach (pipe, GST_STATE_NULL);
    wait_until (writer_stat (writer, "readers") == 0);
  }
}
GST_END_TEST

GST_START_TEST (a_batch_crosses_a_channel_with_its_rows_and_no_copy)
{
  g_autoptr (GstCudaRingReader) reader = open_reader ("model", NULL);
  g_autoptr (Pipe) pipe =
      pipe_play (BATCH " ! tensor/strided(ANY),dims=<4,3,6,8> ! " SINK " channel=model "
                       "cudaringsrc name=src channel=a ! batch. cudaringsrc channel=b ! batch.");
  g_autoptr (Pipe)
      a = pipe_play ("cudaringtestsrc num-buffers=41 ! " SMALL " ! " SINK " channel=a tag=5"),
      b = pipe_play ("cudaringtestsrc num-buffers=30 ! " SMALL " ! " SINK " channel=b");
  guint64 next[2] = {}, writers[2] = {};

  for (GstCudaRingFrame *batch; (batch = gst_cuda_ring_reader_next (reader, NULL));
      g_object_unref (batch)) {
    guint n_rows;
    const GstCudaRingRow *rows = must (gst_cuda_ring_frame_get_rows (batch, &n_rows, &error_));

    for (const GstCudaRingRow *row = rows; row < rows + n_rows; row++) {
      assert_equals_string (row->channel, row->pad ? "b" : "a");
      fail_unless (row->tag == (row->pad ? 0 : 5) && row->pts == row->sequence * GST_SECOND / 30);
      fail_unless (row->sequence == 0 || row->writer == writers[row->pad]);
      fail_unless (row->capture_time >= info_of (batch)->capture_time && row->matrix[0] == 8);
      assert_equals_uint64 (row->sequence, next[row->pad]++);
      writers[row->pad] = row->writer;
    }
  }
  pipe_wait_for_eos (a);
  pipe_wait_for_eos (b);
  fail_unless (next[0] == 41 && next[1] == 30 && writers[0] && writers[0] != writers[1]);
  fail_if (pipe_stat (pipe, "src", "copied") || pipe_stat (pipe, "batch", "copied") ||
      pipe_stat (pipe, "sink", "copied"));
}
GST_END_TEST

/* The frames that would fill a batch come only once the pipeline plays, or never. */
GST_START_TEST (it_prerolls_with_no_full_batch)
{
  static const gchar *const inputs[] = {
    "cudaringtestsrc num-buffers=8 ! " SMALL " ! " SINK " " SRC " ! " BATCH,
    "cudaringtestsrc num-buffers=100 ! " SMALL
    " ! tee name=t ! queue ! fakesink t. ! queue ! " BATCH " regions=true",
  };
  g_autoptr (Pipe) pipe = pipe_new ("%s ! " ROWS (4) " ! fakesink", inputs[__i__]);

  pipe_reach (pipe, GST_STATE_PAUSED);
  pipe_reach (pipe, GST_STATE_PLAYING);
  pipe_wait_for_eos (pipe);
  assert_equals_uint64 (pipe_stat (pipe, "batch", "frames"), __i__ ? 100 : 8);
  assert_equals_uint64 (pipe_stat (pipe, "batch", "delivered"), __i__ ? 0 : 2);
}
GST_END_TEST

GST_START_TEST (a_source_that_has_not_started_holds_up_no_camera)
{
  g_autoptr (Pipe) pipe = pipe_new (BATCH " ! " ROWS (2) " ! " APPSINK CAMERA (
      0) " videotestsrc name=idle is-live=true ! batch.sink_1");

  gst_element_set_locked_state (pipe_get (pipe, "idle"), TRUE);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  batch_push (pipe, 0, gray_buffer (5), 0);

  g_autoptr (GstBuffer) batch = pipe_pull (pipe);
  assert_equals_int (level_of (batch, 0), 5);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("muxing", &tests);

  tcase_add_loop_test (tests, files_lose_no_frame_and_go_in_step, 0, 3);
  tcase_add_test (tests, open_caps_have_a_row_for_each_pad);
  tcase_add_test (tests, inputs_with_no_frames_or_no_times_end_cleanly);
  tcase_add_test (tests, a_pool_of_few_frames_feeds_a_large_batch);
  tcase_add_test (tests, a_full_batch_waits_for_no_absent_camera);
  tcase_add_test (tests, at_the_deadline_it_leaves_with_the_other_rows_cleared);
  tcase_add_test (tests, a_camera_may_be_late_die_and_return_with_other_caps);
  tcase_add_test (tests, caps_change_within_a_batch);
  tcase_add_test (tests, downstream_may_ask_for_another_shape);
  tcase_add_loop_test (tests, pads_come_and_go_while_it_plays, 0, 2);
  tcase_add_test (tests, a_seek_leaves_no_earlier_frame_behind);
  tcase_add_test (tests, it_pauses_while_its_channels_are_silent_and_starts_again);
  tcase_add_test (tests, a_batch_crosses_a_channel_with_its_rows_and_no_copy);
  tcase_add_loop_test (tests, it_prerolls_with_no_full_batch, 0, 2);
  tcase_add_test (tests, a_source_that_has_not_started_holds_up_no_camera);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
