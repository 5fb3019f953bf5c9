/* SPDX-License-Identifier: MIT */
/* What an EGLStream between our two ends carries. */
#include "calls.h"
#include "cargo.h"

#define N_MANY 10000
#define MEDIUM CUDA ",format=NV12,width=640,height=360"
#define INVERT "cudaringfilter ops=invert"

static guint64
count_copies (Pipe *producer, Pipe *consumer)
{
  return pipe_stat (producer, "sink", "copied") + pipe_stat (consumer, "src", "copied");
}

GST_START_TEST (every_frame_arrives_with_a_filter_on_each_side)
{
  GSubprocess *producer = launch (NULL,
      "cudaringtestsrc num-buffers=%d ! " CUDA ",format=RGBA,width=1920,height=1080 ! " INVERT
      " ! cudaringeglsink",
      N_MANY);
  g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " ! " INVERT " ! " VERIFY " ! fakesink");

  pipe_assert_verified (consumer, N_MANY);
  fail_unless (launch_succeeds (producer));
  assert_equals_uint64 (pipe_stat (consumer, "src", "copied"), 0);
  fail_unless (pipe_stat (consumer, "src", "acquire-p50") > 0 &&
      pipe_stat (consumer, "src", "release-p50") > 0);
}
GST_END_TEST

GST_START_TEST (the_ends_meet_in_any_order)
{
  for (guint i = 0; i < 30; i++) {
    g_autoptr (Pipe) producer = pipe_new (
        "cudaringtestsrc num-buffers=%u ! " MEDIUM " ! " EGL_SINK " fifo-length=%u", i, i % 3);
    g_autoptr (Pipe) consumer = pipe_new (EGL_SRC " ! " VERIFY " ! fakesink");

    pipe_set_state (i % 2 ? producer : consumer, GST_STATE_PLAYING);
    pipe_set_state (i % 2 ? consumer : producer, GST_STATE_PLAYING);
    pipe_assert_verified (consumer, i);
    pipe_wait_for_eos (producer);
    assert_equals_uint64 (count_copies (producer, consumer), 0);
    assert_equals_uint64 (pipe_stat (producer, "sink", "delivered"), i);
    fail_unless (i < 2 || pipe_stat (producer, "sink", "present-p50") > 0);
    wait_until (i < 2 || pipe_stat (producer, "sink", "return-p50") > 0);
  }

  g_autoptr (Pipe) both = pipe_play (
      "cudaringtestsrc num-buffers=50 ! " EGL_SINK "  " EGL_SRC " ! " VERIFY " ! fakesink");
  pipe_assert_verified (both, 50);
}
GST_END_TEST

GST_START_TEST (frames_cross_to_another_context)
{
  static const gchar *const routes[] = { "peer", "host" };
  GSubprocess *producer =
      launch (NULL, "cudaringtestsrc num-buffers=1000 ! " MEDIUM " ! cudaringeglsink");
  g_autoptr (Pipe) consumer = pipe_new (EGL_SRC " route=%s ! " VERIFY " ! fakesink", routes[__i__]);

  pipe_give_context (consumer, "src");
  pipe_set_state (consumer, GST_STATE_PLAYING);
  pipe_assert_verified (consumer, 1000);
  pipe_assert_stat_text (consumer, "src", "route", routes[__i__]);
  fail_unless (launch_succeeds (producer));
}
GST_END_TEST

GST_START_TEST (every_format_size_and_stride_arrives)
{
  check_every_format (EGL_SINK "  " EGL_SRC, __i__);
}
GST_END_TEST

GST_START_TEST (times_flags_and_metas_arrive)
{
  check_times_flags_and_metas (EGL_SINK "  " EGL_SRC " ! video/x-raw");
}
GST_END_TEST

GST_START_TEST (a_tensor_arrives)
{
  g_autoptr (Pipe) pipe =
      pipe_play (APPSRC " caps=\"tensor/strided,type=float16,dims=<1,3,7,11>\" ! " EGL_SINK
                        "  " EGL_SRC " ! " APPSINK);
  guint8 bytes[3 * 7 * 11 * 2];

  for (guint i = 0; i < sizeof bytes; i++)
    bytes[i] = i * 3;
  pipe_push (pipe, gst_buffer_new_memdup (bytes, sizeof bytes));

  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
  g_autoptr (GstCaps) caps =
      gst_caps_from_string ("tensor/strided(memory:CUDAMemory),type=float16,dims=<1,3,7,11>");
  gst_check_caps_equal (gst_sample_get_caps (sample), caps);
  gst_check_buffer_data (gst_sample_get_buffer (sample), bytes, sizeof bytes);
}
GST_END_TEST

static GstPadProbeReturn
grow_now_and_then (GstPad *pad, GstPadProbeInfo *info, gpointer pipe)
{
  guint64 next = GST_BUFFER_OFFSET (GST_PAD_PROBE_INFO_BUFFER (info)) + 1;
  g_autofree gchar *caps =
      g_strdup_printf (CUDA ",format=RGBA,width=256,height=%u", 16 + (guint) next);

  if (next % 10 == 0)
    pipe_set (pipe, "caps", "caps", caps);
  return GST_PAD_PROBE_OK;
}

/* Far more buffers than one stream takes, while the consumer holds the very first */
GST_START_TEST (frames_may_grow_again_and_again)
{
  g_autoptr (Pipe) producer = pipe_new (
      "cudaringtestsrc name=maker num-buffers=400 ! capsfilter name=caps caps-change-mode=delayed "
      "caps=\"" CUDA ",format=RGBA,width=256,height=16\" ! " EGL_SINK);
  g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " ! " VERIFY " ! " APPSINK " max-buffers=1");

  pipe_probe (producer, "maker", grow_now_and_then, producer);
  pipe_set_state (producer, GST_STATE_PLAYING);
  g_autoptr (GstSample) oldest = pipe_pull_sample (consumer);
  for (guint i = 1; i < 400; i++) {
    g_autoptr (GstSample) sample = pipe_pull_sample (consumer);
    GstBuffer *buffer = gst_sample_get_buffer (sample);

    assert_equals_uint64 (sequence_of (buffer), i);
    assert_equals_uint64 (
        running_time_of (sample) - running_time_of (oldest), GST_BUFFER_PTS (buffer));
    assert_equals_int (gst_buffer_get_video_meta (buffer)->height, 16 + i / 10 * 10);
    fail_if (GST_BUFFER_IS_DISCONT (buffer));
  }
  fail_if (pipe_pull_sample (consumer));
  assert_is_whole (oldest);
  assert_equals_uint64 (count_copies (producer, consumer), 0);
}
GST_END_TEST

GST_START_TEST (either_side_may_hold_many_frames)
{
  static const gchar queue[] = "queue max-size-time=0 max-size-bytes=0 min-threshold-buffers=150";
  g_autoptr (Pipe) producer = pipe_play (
      "cudaringtestsrc num-buffers=600 ! " MEDIUM " ! %s ! " EGL_SINK, __i__ ? queue : "identity");
  g_autoptr (Pipe) consumer =
      pipe_play (EGL_SRC " max-held=16 fifo-length=16 ! %s ! " VERIFY " ! fakesink",
          __i__ ? "identity" : queue);

  pipe_assert_verified (consumer, 600);
  fail_unless (count_copies (producer, consumer) > 0);
}
GST_END_TEST

GST_START_TEST (one_frame_may_be_presented_again)
{
  g_autoptr (Pipe) producer =
      pipe_play ("cudaringtestsrc num-buffers=40 ! " MEDIUM ",framerate=10/1 ! videorate ! " CUDA
                 ",framerate=30/1 ! " EGL_SINK);
  g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " ! " VERIFY " ! fakesink");

  pipe_wait_for_eos (consumer);
  fail_unless (pipe_stat (consumer, "verify", "delivered") > 110);
  assert_equals_uint64 (
      pipe_stat (consumer, "verify", "repeated"), pipe_stat (producer, "sink", "delivered") - 40);
  assert_equals_uint64 (pipe_stat (consumer, "verify", "missing"), 0);
}
GST_END_TEST

GST_START_TEST (frames_are_presented_and_released_after_the_work_on_them)
{
  g_autoptr (Pipe) producer = pipe_new ("cudaringtestsrc name=maker num-buffers=40 ! " CUDA
                                        ",format=RGBA,width=256,height=64 ! " EGL_SINK);
  g_autoptr (Pipe) consumer =
      pipe_new (EGL_SRC " ! cudaringfilter name=filter code=\"a = a;\" ! " VERIFY " ! fakesink");

  pipe_give_context (consumer, NULL);
  pipe_probe (__i__ ? producer : consumer, __i__ ? "maker" : "filter", delay_work, NULL);
  pipe_set_state (producer, GST_STATE_PLAYING);
  pipe_set_state (consumer, GST_STATE_PLAYING);
  pipe_assert_verified (consumer, 40);
}
GST_END_TEST

GST_START_TEST (a_mailbox_gives_the_newest_frame_and_never_stalls)
{
  g_autoptr (Pipe) producer =
      pipe_play ("cudaringtestsrc is-live=true ! " MEDIUM ",framerate=%d/1 ! " EGL_SINK " mode=%s",
          __i__ ? 1000 : 200, __i__ ? "mailbox" : "fifo");
  g_autoptr (Pipe) consumer = pipe_play (
      EGL_SRC " mode=%s is-live=true ! " APPSINK " max-buffers=1", __i__ ? "fifo" : "mailbox");
  g_autoptr (GstSample) oldest = pipe_pull_sample (consumer);
  guint64 last = sequence_of (gst_sample_get_buffer (oldest)), skipped = 0;

  for (guint i = 0; i < 8; i++) {
    guint64 sent = pipe_stat (producer, "sink", "delivered");

    wait_until (pipe_stat (producer, "sink", "delivered") > sent + 40);
    g_autoptr (GstSample) sample = pipe_pull_sample (consumer);
    GstBuffer *buffer = gst_sample_get_buffer (sample);
    const GstCudaRingMeta *meta = gst_buffer_get_cuda_ring_meta (buffer);
    assert_equals_uint64 (meta->sequence, last + 1 + meta->skipped);
    assert_equals_int (GST_BUFFER_IS_DISCONT (buffer), meta->skipped > 0);
    assert_equals_uint64 (GST_BUFFER_OFFSET (buffer), meta->sequence);
    assert_is_whole (sample);
    last = meta->sequence;
    skipped += meta->skipped;
  }
  assert_is_whole (oldest);
  fail_unless (skipped > 150 && pipe_stat (producer, "sink", "dropped") > 150);
  fail_unless (pipe_stat (producer, "sink", "slots-held") <= 8);
}
GST_END_TEST

GST_START_TEST (a_flush_discards_what_is_on_its_way)
{
  g_autoptr (Pipe) producer =
      pipe_play ("cudaringtestsrc ! " MEDIUM ",framerate=30/1 ! " EGL_SINK " fifo-length=4");
  g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " ! " APPSINK " max-buffers=1");
  GstBuffer *buffer;
  guint n_stale = 0;

  /* Two with the consumer, and a full FIFO */
  wait_until (pipe_stat (producer, "sink", "delivered") == 6);
  fail_unless (gst_element_seek_simple (
      pipe_get (producer, NULL), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 100 * GST_SECOND));
  pipe_reach (producer, GST_STATE_PLAYING);
  g_usleep (100000);
  for (; GST_BUFFER_OFFSET (buffer = pipe_pull (consumer)) < 3000; n_stale++)
    gst_buffer_unref (buffer);
  assert_equals_int (n_stale, 2);
  assert_equals_uint64 (GST_BUFFER_OFFSET (buffer), 3000);
  fail_unless (GST_BUFFER_IS_DISCONT (buffer));
  gst_buffer_unref (buffer);
}
GST_END_TEST

#define MARK 0x5a

/* Marks even frames on the GPU, behind a delay, and odd ones through a CPU map. */
static GstPadProbeReturn
mark_frame (GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
  static CUstream stream;
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER (info);
  gboolean on_gpu = GST_BUFFER_OFFSET (buffer) % 2 == 0;
  GstMapInfo map;

  fail_unless (gst_buffer_map (buffer, &map, GST_MAP_READWRITE | (on_gpu ? GST_MAP_CUDA : 0)));
  gst_cuda_context_push (cuda_memory_of (buffer)->context);
  if (!stream)
    CALL (cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  if (on_gpu) {
    CALL (cuLaunchHostFunc, stream, sleep_20_ms, NULL);
    CALL (cuMemsetD8Async, (CUdeviceptr) map.data + 4, MARK, 4, stream);
  } else {
    memset (map.data + 4, MARK, 4);
  }
  gst_cuda_context_pop (NULL);
  gst_buffer_unmap (buffer, &map);
  return GST_PAD_PROBE_OK;
}

static void
check_mark (GstElement *sink, GstSample *sample, gint *n_returned)
{
  GstBuffer *buffer = gst_sample_get_buffer (sample);
  guint32 words[2];

  gst_buffer_extract (buffer, 0, words, sizeof words);
  assert_equals_uint64 (words[0], (guint32) (GST_BUFFER_OFFSET (buffer) * 0x9e3779b1U));
  assert_equals_uint64 (words[1], MARK * 0x01010101UL);
  fail_unless (gst_caps_is_fixed (gst_sample_get_caps (sample)));
  g_atomic_int_inc (n_returned);
}

GST_START_TEST (the_producer_is_handed_the_consumers_changes)
{
  g_autoptr (Pipe) pipe =
      pipe_new ("cudaringtestsrc num-buffers=40 ! %s,format=RGBA,width=256,height=64 ! " EGL_SINK
                " write-back=true  " EGL_SRC " write-back=true max-held=0 ! fakesink",
          __i__ ? "video/x-raw" : CUDA);
  gint n_returned = 0;

  pipe_probe (pipe, "src", mark_frame, NULL);
  g_signal_connect (
      pipe_get (pipe, "sink"), "frame-returned", G_CALLBACK (check_mark), &n_returned);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  pipe_wait_for_eos (pipe);
  assert_equals_int (n_returned, 40);
  assert_equals_uint64 (pipe_stat (pipe, "sink", "copied"), __i__ ? 40 : 0);
}
GST_END_TEST

static void
count_returned (GstElement *sink, GstSample *sample, gint *n_returned)
{
  g_atomic_int_inc (n_returned);
}

static void
keep_returned (GstElement *sink, GstSample *sample, GPtrArray *kept)
{
  g_ptr_array_add (kept, gst_sample_ref (sample));
}

/* A sink after the source keeps its last frame, and the handler keeps more than one stream takes.
 */
GST_START_TEST (write_back_ends_however_the_consumer_does)
{
  g_autoptr (GPtrArray) kept = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_sample_unref);
  g_autoptr (Pipe) producer =
      pipe_new ("cudaringtestsrc num-buffers=200 ! " SMALL " ! " EGL_SINK " write-back=true");
  g_autoptr (Pipe) consumer = pipe_play (
      EGL_SRC " write-back=true %s ! fakesink", __i__ ? "num-buffers=10" : "on-eos=wait");

  g_signal_connect (
      pipe_get (producer, "sink"), "frame-returned", G_CALLBACK (keep_returned), kept);
  pipe_set_state (producer, GST_STATE_PLAYING);
  pipe_wait_for_eos (producer);
  assert_equals_int (kept->len, __i__ ? 10 : 200);
  assert_equals_uint64 (
      GST_BUFFER_OFFSET (gst_sample_get_buffer (kept->pdata[kept->len - 1])), kept->len - 1);
  assert_is_whole (kept->pdata[0]);
  assert_is_whole (kept->pdata[kept->len - 1]);
  assert_equals_int (pipe_count_warnings (producer, "*lost*"), 0);
}
GST_END_TEST

GST_START_TEST (flushed_frames_are_not_handed_back)
{
  g_autoptr (Pipe) producer = pipe_new (
      "cudaringtestsrc num-buffers=40 ! " SMALL ",framerate=30/1 ! " EGL_SINK " write-back=true");
  g_autoptr (Pipe) consumer = pipe_new (EGL_SRC " write-back=true ! fakesink");
  gint n_returned = 0;

  g_signal_connect (
      pipe_get (producer, "sink"), "frame-returned", G_CALLBACK (count_returned), &n_returned);
  pipe_set_state (producer, GST_STATE_PLAYING);
  pipe_reach (consumer, GST_STATE_PAUSED);
  wait_until (pipe_stat (producer, "sink", "delivered") == 9);
  fail_unless (gst_element_seek_simple (
      pipe_get (producer, NULL), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SECOND));
  g_usleep (100000);
  pipe_set_state (consumer, GST_STATE_PLAYING);
  pipe_wait_for_eos (producer);
  assert_equals_uint64 (n_returned, pipe_stat (consumer, "src", "delivered"));
  assert_equals_uint64 (pipe_stat (producer, "sink", "delivered"), n_returned + 8);
}
GST_END_TEST

GST_START_TEST (a_write_back_that_cannot_work_is_refused)
{
  static const struct {
    const gchar *sink, *after_src, *pattern;
  } cases[] = {
    { "", "write-back=true", "Only the consumer has write-back=true.*" },
    { "write-back=true", "", "Only the producer has write-back=true.*" },
    { "write-back=true", "write-back=true ! video/x-raw",
        "`write-back` needs downstream to take the frames where they lie*" },
    { "write-back=true", "write-back=true mode=mailbox", "`write-back` needs mode=fifo*" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Pipe) producer = pipe_play ("cudaringtestsrc ! " EGL_SINK " %s", cases[i].sink);
    g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " %s ! fakesink", cases[i].after_src);

    pipe_expect_error (consumer, GST_RESOURCE_ERROR_SETTINGS, cases[i].pattern);
  }
}
GST_END_TEST

GST_START_TEST (without_write_back_a_consumer_changes_only_a_copy)
{
  g_autoptr (Pipe) pipe = pipe_play (
      "cudaringtestsrc num-buffers=1 ! " MEDIUM " ! " EGL_SINK "  " EGL_SRC " ! " APPSINK);
  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
  g_autoptr (GstBuffer) changed = gst_buffer_copy (gst_sample_get_buffer (sample));

  fail_unless (GST_MEMORY_IS_READONLY (gst_buffer_peek_memory (changed, 0)));
  assert_equals_uint64 (gst_buffer_memset (changed, 0, MARK, 100), 100);
  assert_is_whole (sample);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gpu-egl", &tests);

  tcase_add_test (tests, every_frame_arrives_with_a_filter_on_each_side);
  tcase_add_test (tests, the_ends_meet_in_any_order);
  tcase_add_loop_test (tests, frames_cross_to_another_context, 0, 2);
  tcase_add_loop_test (tests, every_format_size_and_stride_arrives, 0, 3);
  tcase_add_test (tests, times_flags_and_metas_arrive);
  tcase_add_test (tests, a_tensor_arrives);
  tcase_add_test (tests, frames_may_grow_again_and_again);
  tcase_add_loop_test (tests, either_side_may_hold_many_frames, 0, 2);
  tcase_add_test (tests, one_frame_may_be_presented_again);
  tcase_add_loop_test (tests, frames_are_presented_and_released_after_the_work_on_them, 0, 2);
  tcase_add_loop_test (tests, a_mailbox_gives_the_newest_frame_and_never_stalls, 0, 2);
  tcase_add_test (tests, a_flush_discards_what_is_on_its_way);
  tcase_add_loop_test (tests, the_producer_is_handed_the_consumers_changes, 0, 2);
  tcase_add_loop_test (tests, write_back_ends_however_the_consumer_does, 0, 2);
  tcase_add_test (tests, flushed_frames_are_not_handed_back);
  tcase_add_test (tests, a_write_back_that_cannot_work_is_refused);
  tcase_add_test (tests, without_write_back_a_consumer_changes_only_a_copy);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
