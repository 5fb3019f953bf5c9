/* SPDX-License-Identifier: MIT */
/* The two ends of an EGLStream as they come, go, die and are refused. */
#include "calls.h"

#include "device/egl.h"
#include "ring/address.h"
#include "ring/shm.h"

#include <signal.h>

#define CAMERA "cudaringtestsrc is-live=true ! " SMALL ",framerate=100/1"

GST_START_TEST (a_cut_off_file_is_an_error_and_its_frames_stay_readable)
{
  GSubprocess *producer = launch (NULL, "cudaringtestsrc ! " SMALL " ! cudaringeglsink");
  g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " ! " APPSINK " max-buffers=1");
  g_autoptr (GstSample) held = pipe_pull_sample (consumer);

  launch_kill (producer);
  g_object_set (pipe_get (consumer, "out"), "max-buffers", 0, NULL);
  pipe_expect_error (consumer, GST_RESOURCE_ERROR_READ, "*before the end of its stream*");
  assert_is_at_rest ();
  assert_is_whole (held);
}
GST_END_TEST

GST_START_TEST (a_consumer_outlives_killed_cameras)
{
  g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " ! " VERIFY " ! fakesink");

  for (guint i = 0; i < 3; i++) {
    guint64 before = pipe_stat (consumer, "verify", "delivered");
    GSubprocess *producer = launch (NULL, CAMERA " ! cudaringeglsink");

    wait_until (pipe_stat (consumer, "verify", "delivered") > before + 10);
    launch_kill (producer);
  }
  assert_is_at_rest ();
}
GST_END_TEST

/* Each consumer is frozen first, so that the producer is waiting on a full FIFO. */
GST_START_TEST (a_producer_outlives_killed_consumers)
{
  g_autoptr (Pipe) producer =
      pipe_play ("%s ! " EGL_SINK, __i__ ? CAMERA : "cudaringtestsrc ! " SMALL);

  for (guint i = 0; i < 2; i++) {
    guint64 before = pipe_stat (producer, "sink", "delivered");
    GSubprocess *consumer = launch (NULL, "cudaringeglsrc ! cudaringverify ! fakesink");

    wait_until (pipe_stat (producer, "sink", "delivered") > before + 30);
    g_subprocess_send_signal (consumer, SIGSTOP);
    assert_is_at_rest ();
    launch_kill (consumer);
    wait_until (
        pipe_stat (producer, "sink", "readers") + pipe_stat (producer, "sink", "slots-held") == 0);
  }
  assert_is_at_rest ();
  assert_equals_int (pipe_count_warnings (producer, "The consumer of * has died*"), __i__ ? 0 : 2);

  g_autoptr (Pipe) last = pipe_play (EGL_SRC " num-buffers=30 ! " VERIFY " ! fakesink");
  pipe_assert_verified (last, 30);
  if (!__i__)
    pipe_wait_for_eos (producer); /* a file ends when its consumer leaves */
}
GST_END_TEST

/* The memory is freed here, and a like amount is allocated and written at once. */
GST_START_TEST (a_held_frame_outlives_both_ends_in_one_process)
{
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_sample_unref);

  for (guint i = 0; i < 6; i++) {
    g_autoptr (Pipe) producer = pipe_play ("cudaringtestsrc ! " SMALL " ! " EGL_SINK);
    g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " ! " APPSINK " max-buffers=1");

    for (guint n = 0; n < i; n++)
      gst_buffer_unref (pipe_pull (consumer));
    g_ptr_array_add (held, pipe_pull_sample (consumer));
  }
  g_ptr_array_foreach (held, (GFunc) (void (*) (void)) assert_is_whole, NULL);
}
GST_END_TEST

GST_START_TEST (starts_and_stops_leak_nothing)
{
  g_autoptr (Pipe) producer =
      pipe_new ("cudaringtestsrc ! " CUDA ",width=1920,height=1080 ! " EGL_SINK " live=true");
  g_autoptr (Pipe) consumer = pipe_new (EGL_SRC " ! " VERIFY " ! fakesink");
  guint descriptors = 0;

  for (guint i = 0; i < 40; i++) {
    pipe_set_state (producer, GST_STATE_PLAYING);
    pipe_set_state (consumer, GST_STATE_PLAYING);
    if (i % 4 > 0)
      wait_until (pipe_stat (consumer, "src", "delivered") > 5);
    pipe_reach (i % 2 ? producer : consumer, GST_STATE_NULL);
    pipe_reach (i % 2 ? consumer : producer, GST_STATE_NULL);
    if (i == 7)
      descriptors = rig_count_descriptors ();
  }
  wait_until (rig_count_descriptors () <= descriptors && rig_mapped_bytes () == 0);
}
GST_END_TEST

GST_START_TEST (a_second_end_of_either_kind_is_refused)
{
  g_autoptr (Pipe) producer = pipe_play (CAMERA " ! " EGL_SINK);
  g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " ! " VERIFY " ! fakesink");

  wait_until (pipe_stat (consumer, "verify", "delivered") > 0);
  g_autoptr (Pipe) other_producer = pipe_play (CAMERA " ! " EGL_SINK),
                   other_consumer = pipe_play (EGL_SRC " ! fakesink");
  pipe_expect_error (other_producer, GST_RESOURCE_ERROR_BUSY,
      "The EGLStream at * already has a writer.*`socket-path`.");
  pipe_expect_error (
      other_consumer, GST_RESOURCE_ERROR_BUSY, "*already has a consumer*cudaringsink*");

  guint64 before = pipe_stat (consumer, "verify", "delivered");
  wait_until (pipe_stat (consumer, "verify", "delivered") > before + 10);
  assert_equals_uint64 (pipe_stat (consumer, "verify", "missing"), 0);
}
GST_END_TEST

GST_START_TEST (a_visitor_that_is_no_consumer_does_no_harm)
{
  g_autoptr (Pipe) producer = pipe_play ("cudaringtestsrc num-buffers=20 ! " SMALL " ! " EGL_SINK);
  g_autoptr (CudaRingAddress) address = cudaring_address_new_egl (NULL, FALSE, NULL);

  /* It hangs up, sends a byte alone, or sends a descriptor of something else. */
  for (guint i = 0; i < 3; i++) {
    int socket, other = STDIN_FILENO;

    fail_unless (cudaring_address_connect (address, &socket, NULL) && socket >= 0);
    if (i > 0)
      fail_unless (cudaring_socket_send (socket, "x", 1, &other, i - 1));
    wait_until (pipe_count_warnings (producer, "A consumer was turned away.*") == i);
    cudaring_close (&socket);
  }

  g_autoptr (Pipe) consumer = pipe_play (EGL_SRC " ! " VERIFY " ! fakesink");
  pipe_assert_verified (consumer, 20);
}
GST_END_TEST

static const char *
list_too_few (EGLDisplay display, EGLint name)
{
  return "EGL_KHR_stream EGL_KHR_stream_fifo_like EGL_KHR_stream_cross_process_fd";
}

static EGLBoolean
know_no_cuda (EGLDeviceEXT device, EGLint attribute, EGLAttrib *value)
{
  return EGL_FALSE;
}

static CUresult
refuse_producer (
    CUeglStreamConnection *connection, EGLStreamKHR stream, EGLint width, EGLint height)
{
  return CUDA_ERROR_NOT_SUPPORTED;
}

/* One call is made to answer as it does on a machine where EGLStream does not work. */
GST_START_TEST (a_lack_is_named_and_points_to_channels)
{
  static const gchar *const patterns[] = { "*NVIDIA's EGL driver*cudaringsink*",
    "*None of EGL's * devices is a CUDA GPU*cudaringsink*",
    "*lacks the extension EGL_KHR_stream_fifo.*cudaringsink*",
    "*The driver refused the connection*NOT_SUPPORTED*cudaringsink*" };

  if (__i__ == 0)
    g_setenv ("__EGL_VENDOR_LIBRARY_FILENAMES", "/dev/null", TRUE);
  else
    fail_unless (cudaring_egl_check (-1, NULL, NULL));
  if (__i__ == 1)
    cudaring_egl.eglQueryDeviceAttribEXT = know_no_cuda;
  else if (__i__ == 2)
    cudaring_egl.eglQueryString = list_too_few;
  else if (__i__ == 3)
    cudaring_egl.cuEGLStreamProducerConnect = refuse_producer;

  g_autoptr (Pipe) producer = pipe_play ("cudaringtestsrc ! " EGL_SINK),
                   consumer = pipe_play (EGL_SRC " ! fakesink");
  pipe_expect_error (producer, __i__ < 3 ? GST_RESOURCE_ERROR_NOT_FOUND : GST_RESOURCE_ERROR_FAILED,
      patterns[__i__]);
  pipe_expect_error (consumer, __i__ < 3 ? GST_RESOURCE_ERROR_NOT_FOUND : GST_RESOURCE_ERROR_READ,
      patterns[__i__]);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gpu-ends", &tests);

  tcase_add_test (tests, a_cut_off_file_is_an_error_and_its_frames_stay_readable);
  tcase_add_test (tests, a_consumer_outlives_killed_cameras);
  tcase_add_loop_test (tests, a_producer_outlives_killed_consumers, 0, 2);
  tcase_add_test (tests, a_held_frame_outlives_both_ends_in_one_process);
  tcase_add_test (tests, starts_and_stops_leak_nothing);
  tcase_add_test (tests, a_second_end_of_either_kind_is_refused);
  tcase_add_test (tests, a_visitor_that_is_no_consumer_does_no_harm);
  tcase_add_loop_test (tests, a_lack_is_named_and_points_to_channels, 0, 4);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
