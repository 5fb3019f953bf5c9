/* SPDX-License-Identifier: MIT */
/* cudaringtestsrc and cudaringverify, on which the other suites rely. */
#include "rig.h"

/* Of odd size, so that rows end in part of a cell */
#define ODD "format=NV12,width=37,height=11,framerate=30/1"

static GPtrArray *
make_frames (const gchar *pattern, const gchar *caps, guint count)
{
  g_autoptr (Pipe) pipe =
      pipe_play ("cudaringtestsrc pattern=%s num-buffers=%u ! %s ! " APPSINK, pattern, count, caps);
  GPtrArray *frames = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_buffer_unref);

  for (GstBuffer *buffer; (buffer = pipe_pull (pipe));) {
    g_ptr_array_add (frames, gst_buffer_copy_deep (buffer));
    gst_buffer_unref (buffer);
  }
  assert_equals_int (frames->len, count);
  return frames;
}

/* Through a channel, which puts the frames on the GPU if there is one */
static Pipe *
start_checker (void)
{
  return pipe_play (
      APPSRC " caps=\"video/x-raw," ODD "\" ! cudaringsink cudaringsrc ! " VERIFY " ! fakesink");
}

static GstMeta *
stamp_meta_of (GstBuffer *buffer)
{
  return (GstMeta *) gst_buffer_get_custom_meta (buffer, "CudaRingStamp");
}

GST_START_TEST (one_wrong_bit_is_an_error)
{
  /* In the first word, in a whole cell, at the end of a row, and in the last byte of chroma */
  static const gsize places[] = { 0, 40 + 17, 10 * 40 + 36, 12 * 40 + 5 * 40 + 37 };
  g_autoptr (GPtrArray) frames = make_frames ("stamp", "video/x-raw," ODD, 2);
  g_autoptr (Pipe) pipe = start_checker ();
  guint8 byte;

  gst_buffer_extract (frames->pdata[1], places[__i__], &byte, 1);
  byte ^= 0x10;
  gst_buffer_fill (frames->pdata[1], places[__i__], &byte, 1);
  pipe_push (pipe, gst_buffer_ref (frames->pdata[0]));
  pipe_push (pipe, gst_buffer_ref (frames->pdata[1]));
  pipe_expect_error (pipe, GST_STREAM_ERROR_FAILED, "Frame 1 is wrong in row *");
  assert_equals_uint64 (pipe_stat (pipe, "verify", "wrong"), 1);
}
GST_END_TEST

GST_START_TEST (another_frames_pixels_are_an_error)
{
  g_autoptr (GPtrArray) frames = make_frames ("stamp", "video/x-raw," ODD, 2);
  g_autoptr (Pipe) pipe = start_checker ();

  gst_buffer_replace_all_memory (frames->pdata[1], gst_buffer_get_all_memory (frames->pdata[0]));
  pipe_push (pipe, gst_buffer_ref (frames->pdata[1]));
  pipe_expect_error (pipe, GST_STREAM_ERROR_FAILED, "Frame 1 is wrong in row *");
}
GST_END_TEST

GST_START_TEST (missing_and_repeated_frames_are_counted)
{
  static const guint order[] = { 1, 2, 2, 5, 6, 6, 6, 8 };
  g_autoptr (GPtrArray) frames = make_frames ("stamp", "video/x-raw," ODD, 9);
  g_autoptr (Pipe) pipe = start_checker ();

  /* The second time without the meta, as after a file */
  for (guint i = 0; i < frames->len && __i__ == 1; i++)
    fail_unless (gst_buffer_remove_meta (frames->pdata[i], stamp_meta_of (frames->pdata[i])));
  for (guint i = 0; i < G_N_ELEMENTS (order); i++)
    pipe_push (pipe, gst_buffer_ref (frames->pdata[order[i]]));
  pipe_end (pipe);
  pipe_wait_for_eos (pipe);
  assert_equals_uint64 (pipe_stat (pipe, "verify", "delivered"), 8);
  assert_equals_uint64 (pipe_stat (pipe, "verify", "missing"), 3);
  assert_equals_uint64 (pipe_stat (pipe, "verify", "repeated"), 3);
  assert_equals_uint64 (pipe_stat (pipe, "verify", "wrong"), 0);
  pipe_assert_stat_text (pipe, "verify", "device", rig_has_gpu () ? "cuda:0" : "host");
}
GST_END_TEST

GST_START_TEST (bars_have_their_colours)
{
  static const guint8 argb[8][4] = { { 255, 255, 255, 255 }, { 255, 255, 255, 0 },
    { 255, 0, 255, 255 }, { 255, 0, 255, 0 }, { 255, 255, 0, 255 }, { 255, 255, 0, 0 },
    { 255, 0, 0, 255 }, { 255, 0, 0, 0 } };
  g_autoptr (Pipe) pipe = pipe_play ("cudaringtestsrc pattern=bars num-buffers=3 ! "
                                     "video/x-raw(ANY),format=BGR,width=8,height=1 ! " APPSINK);

  for (guint i = 0; i < 3; i++) {
    g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
    g_autoptr (GBytes) pixels = pixels_of_sample (sample);

    fail_unless (memcmp (g_bytes_get_data (pixels, NULL), argb, sizeof argb) == 0);
  }
}
GST_END_TEST

GST_START_TEST (noise_changes_and_keeps_to_the_formats_depth)
{
  g_autoptr (GPtrArray) frames =
      make_frames ("noise", "video/x-raw,format=I420_10LE,width=64,height=16", 2);
  guint16 samples[2][1024], bits = 0;
  guint n_equal = 0;

  for (guint i = 0; i < 2; i++)
    gst_buffer_extract (frames->pdata[i], 0, samples[i], sizeof samples[i]);
  for (guint i = 0; i < 1024; i++) {
    bits |= samples[0][i];
    n_equal += samples[0][i] == samples[1][i];
  }
  assert_equals_int (bits, 0x3ff);
  fail_unless (n_equal < 10);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("stamps", &tests);

  tcase_add_loop_test (tests, one_wrong_bit_is_an_error, 0, 4);
  tcase_add_test (tests, another_frames_pixels_are_an_error);
  tcase_add_loop_test (tests, missing_and_repeated_frames_are_counted, 0, 2);
  tcase_add_test (tests, bars_have_their_colours);
  tcase_add_test (tests, noise_changes_and_keeps_to_the_formats_depth);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
