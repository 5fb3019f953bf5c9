/* SPDX-License-Identifier: MIT */
/* Frames that cross from GPU 0 to GPU 1. */
#include "calls.h"
#include "h264.h"

#define N_FRAMES 1000
#define MAKER \
  "cudaringtestsrc cuda-device-id=0 num-buffers=" G_STRINGIFY ( \
      N_FRAMES) " ! " CUDA ",format=NV12,width=1920,height=1080"

static const gchar *const routes[] = { "auto", "host" };

/* By peer access if the pair has it, unless the element has warned of a wrong pattern */
static void
assert_route (Pipe *pipe, const gchar *name, gboolean is_forced)
{
  int can_reach = FALSE;

  CALL (cuDeviceCanAccessPeer, &can_reach, 0, 1);
  pipe_assert_stat_text (pipe, name, "route",
      can_reach && !is_forced && pipe_count_warnings (pipe, "*wrong bytes*") == 0 ? "peer"
                                                                                  : "host");
}

static void
assert_arrives (Pipe *pipe)
{
  pipe_assert_verified (pipe, N_FRAMES);
  pipe_assert_stat_text (pipe, "verify", "device", "cuda:1");
}

static void
see_only_the_second_gpu (void)
{
  const gchar *visible = g_getenv ("CUDA_VISIBLE_DEVICES");
  g_auto (GStrv) ids = g_strsplit (visible ? visible : "0,1", ",", -1);

  g_setenv ("CUDA_VISIBLE_DEVICES", ids[1], TRUE);
}

GST_START_TEST (a_reader_gets_frames_on_its_own_gpu)
{
  GSubprocess *writer = launch (NULL, MAKER " ! cudaringsink");
  g_autoptr (Pipe) reader =
      pipe_play (SRC " cuda-device-id=1 route=%s ! " VERIFY " ! fakesink", routes[__i__]);

  assert_arrives (reader);
  assert_route (reader, "src", __i__);
  fail_unless (launch_succeeds (writer));
}
GST_END_TEST

GST_START_TEST (a_consumer_gets_frames_on_its_own_gpu)
{
  GSubprocess *producer = launch (NULL, MAKER " ! cudaringeglsink");
  g_autoptr (Pipe) consumer =
      pipe_play (EGL_SRC " cuda-device-id=1 route=%s ! " VERIFY " ! fakesink", routes[__i__]);

  assert_arrives (consumer);
  assert_route (consumer, "src", __i__);
  fail_unless (launch_succeeds (producer));
}
GST_END_TEST

GST_START_TEST (the_copy_element_moves_frames)
{
  g_autoptr (Pipe) pipe = pipe_play (MAKER
      " ! cudaringcopy name=copy cuda-device-id=1 route=%s ! " VERIFY " ! fakesink",
      routes[__i__]);

  assert_arrives (pipe);
  assert_route (pipe, "copy", __i__);
}
GST_END_TEST

GST_START_TEST (a_filter_with_nothing_else_to_do_moves_frames)
{
  g_autoptr (Pipe) pipe = pipe_play (
      MAKER " ! cudaringfilter name=filter cuda-device-id=1 ! " CUDA " ! " VERIFY " ! fakesink");

  assert_arrives (pipe);
  assert_route (pipe, "filter", FALSE);
}
GST_END_TEST

GST_START_TEST (a_decoder_is_not_offered_the_other_gpus_ring)
{
  g_autoptr (GBytes) clip = h264_make_stream (636, 356, 60);
  g_autoptr (Pipe) writer = pipe_play (
      "appsrc name=in caps=video/x-h264,stream-format=byte-stream ! h264parse ! nvh264dec ! " CUDA
      " ! " SINK " cuda-device-id=1 min-readers=0");

  pipe_push (writer, gst_buffer_new_wrapped_bytes (clip));
  pipe_end (writer);
  pipe_wait_for_eos (writer);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 60);
  assert_route (writer, "sink", FALSE);
}
GST_END_TEST

/* A ring's memory needs a grant of its own beside peer access. */
GST_START_TEST (a_sink_moves_frames_into_its_ring)
{
  GSubprocess *writer = launch (NULL, MAKER " ! cudaringsink cuda-device-id=1");
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink");

  assert_arrives (reader);
  fail_unless (launch_succeeds (writer));
}
GST_END_TEST

GST_START_TEST (mapped_memory_serves_a_reader_that_sees_only_the_other_gpu)
{
  GSubprocess *writer = launch (NULL, MAKER " ! cudaringsink memory=mapped");

  see_only_the_second_gpu ();
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " CUDA " ! " VERIFY " ! fakesink");
  pipe_assert_verified (reader, N_FRAMES);
  assert_equals_uint64 (pipe_stat (reader, "src", "copied"), 0);
  fail_unless (launch_succeeds (writer));
}
GST_END_TEST

GST_START_TEST (a_reader_that_sees_only_the_other_gpu_is_told)
{
  GSubprocess *writer = launch (NULL, MAKER " ! cudaringsink");

  see_only_the_second_gpu ();
  g_autoptr (Pipe) reader = pipe_play (SRC " ! fakesink");
  pipe_expect_error (reader, GST_RESOURCE_ERROR_NOT_FOUND, "*It sees only others.*memory=mapped*");
  launch_kill (writer);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("two-gpus", &tests);

  tcase_add_loop_test (tests, a_reader_gets_frames_on_its_own_gpu, 0, 2);
  tcase_add_loop_test (tests, a_consumer_gets_frames_on_its_own_gpu, 0, 2);
  tcase_add_loop_test (tests, the_copy_element_moves_frames, 0, 2);
  tcase_add_test (tests, a_filter_with_nothing_else_to_do_moves_frames);
  tcase_add_test (tests, a_decoder_is_not_offered_the_other_gpus_ring);
  tcase_add_test (tests, a_sink_moves_frames_into_its_ring);
  tcase_add_test (tests, mapped_memory_serves_a_reader_that_sees_only_the_other_gpu);
  tcase_add_test (tests, a_reader_that_sees_only_the_other_gpu_is_told);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 2);
}
