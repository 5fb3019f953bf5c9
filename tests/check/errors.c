/* SPDX-License-Identifier: MIT */
/* Bad input gives an error that names the cause and the remedy. */
#include "rig.h"

#include <glib/gstdio.h>
#include <sys/stat.h>

#define WRITER "cudaringtestsrc num-buffers=30 ! " SMALL " ! " SINK

GST_START_TEST (bad_channel_names_are_refused)
{
  static const gchar *const names[] = { NULL, "", "../up", "a/b", ".hidden", "cam*", "two words",
    "caf\xc3\xa9", "\xff%s%n",
    "a2345678901234567890123456789012345678901234567890123456789012345" };

  for (guint i = 0; i < G_N_ELEMENTS (names); i++) {
    g_autoptr (Pipe) pipe = pipe_new ("%s", __i__ ? WRITER : SRC " ! fakesink");

    g_object_set (pipe_get (pipe, __i__ ? "sink" : "src"), "channel", names[i], NULL);
    pipe_set_state (pipe, GST_STATE_PLAYING);
    pipe_expect_error (pipe, GST_RESOURCE_ERROR_SETTINGS, "* is not a valid channel name. Use *");
  }
}
GST_END_TEST

GST_START_TEST (any_folder_will_do)
{
  g_autofree gchar *deep = g_strnfill (200, 'd');
  g_autofree gchar *folder =
      g_build_filename (rig_folder (), "it's \"caf\xc3\xa9\" %s", deep, NULL);
  g_autoptr (Pipe) pipe = pipe_new (WRITER "  " SRC " ! " VERIFY " ! fakesink");

  g_object_set (pipe_get (pipe, "sink"), "directory", folder, NULL);
  g_object_set (pipe_get (pipe, "src"), "directory", folder, NULL);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  pipe_assert_verified (pipe, 30);
  pipe_set_state (pipe, GST_STATE_NULL);
  assert_equals_int (g_rmdir (folder), 0); /* nothing is left in it */

  g_autoptr (Pipe) nowhere = pipe_play (WRITER " directory=/dev/null/x");
  pipe_expect_error (
      nowhere, GST_RESOURCE_ERROR_FAILED, "Could not create the channel folder /dev/null/x *");
}
GST_END_TEST

GST_START_TEST (channels_are_private_unless_opened)
{
  g_autoptr (Pipe) pipe =
      pipe_new (WRITER " channel=a  cudaringtestsrc ! cudaringsink channel=b permissions=0660");
  g_autofree gchar *a = g_build_filename (rig_folder (), "a.sock", NULL),
                   *b = g_build_filename (rig_folder (), "b.sock", NULL);
  GStatBuf status;

  umask (__i__ ? 077 : 0);
  pipe_reach (pipe, GST_STATE_PAUSED);
  fail_unless (g_stat (a, &status) == 0 && (status.st_mode & 0777) == 0600);
  fail_unless (g_stat (b, &status) == 0 && (status.st_mode & 0777) == 0660);
}
GST_END_TEST

GST_START_TEST (caps_that_cannot_be_met_are_named)
{
  g_autoptr (Pipe) writer = pipe_play (WRITER);
  g_autoptr (Pipe) wrong = pipe_play (SRC " ! video/x-raw,format=RGB ! fakesink");

  pipe_expect_error (wrong, GST_RESOURCE_ERROR_SETTINGS,
      "The writer sends *NV12*, but downstream takes only *RGB*cudaringfilter*");

  /* The file has not been ended by that reader. */
  g_autoptr (Pipe) right =
      pipe_play (SRC " ! video/x-raw,pixel-aspect-ratio=1/1 ! " VERIFY " ! fakesink");
  pipe_wait_for_eos (right);
  fail_unless (pipe_stat (right, "verify", "delivered") >= 29);
}
GST_END_TEST

GST_START_TEST (a_ring_that_is_too_large_is_refused)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc ! video/x-raw(ANY),format=ARGB64,width=20000,height=20000 ! " SINK
                 " slots=1024");

  pipe_expect_error (writer, GST_RESOURCE_ERROR_NO_SPACE_LEFT,
      "There is no room on * for 1025 slots (*TiB of * memory). Lower `slots`*");
}
GST_END_TEST

GST_START_TEST (a_missing_gpu_is_an_error_once_asked_for)
{
  static const struct {
    const gchar *pipeline, *wish, *reason;
  } cases[] = {
    { WRITER " memory=device", "", "memory=device" },
    { WRITER " memory=mapped", "", "memory=mapped" },
    { WRITER " cuda-device-id=0", "", "`cuda-device-id`" },
    { "cudaringsrc cuda-device-id=0 ! fakesink", "", "`cuda-device-id`" },
    { "cudaringtestsrc ! " CUDA " ! fakesink", "", "CUDAMemory caps" },
    { WRITER " cudaringsrc ! " CUDA " ! fakesink", "", "CUDAMemory caps" },
    { WRITER, "cuda", "CUDARING_DEVICE=cuda" },
  };

  g_setenv ("CUDA_VISIBLE_DEVICES", "", TRUE);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_setenv ("CUDARING_DEVICE", cases[i].wish, TRUE);
    g_autoptr (Pipe) pipe = pipe_play ("%s", cases[i].pipeline);
    g_autofree gchar *pattern = g_strdup_printf (
        "A GPU is needed for %s. *NVIDIA driver* Make a GPU available, or *", cases[i].reason);

    pipe_expect_error (pipe, GST_RESOURCE_ERROR_NOT_FOUND, pattern);
  }

  g_setenv ("CUDARING_DEVICE", "gpu", TRUE);
  g_autoptr (Pipe) mistyped = pipe_play (WRITER);
  pipe_expect_error (
      mistyped, GST_RESOURCE_ERROR_SETTINGS, "CUDARING_DEVICE is \"gpu\". Set it to *");

  g_unsetenv ("CUDARING_DEVICE");
  g_autoptr (Pipe) unasked = pipe_play (WRITER "  " SRC " ! " VERIFY " ! fakesink");
  pipe_assert_verified (unasked, 30);
  pipe_assert_stat_text (unasked, "sink", "device", "host");
  pipe_assert_stat_text (unasked, "src", "memory", "host");
}
GST_END_TEST

GST_START_TEST (a_bad_frame_is_no_clean_end)
{
  static const gchar *const patterns[] = {
    "A buffer of 255 bytes could not be mapped as a whole GRAY8 frame of 16x16. *",
    "A frame's metas take * bytes, *", "A frame's crop meta reaches outside *"
  };
  g_autoptr (Pipe) writer =
      pipe_play (APPSRC " caps=video/x-raw,format=GRAY8,width=16,height=16,framerate=30/1 ! " SINK);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " APPSINK);
  GstBuffer *bad = gst_buffer_new_wrapped (g_malloc0 (256), __i__ == 0 ? 255 : 256);

  for (guint i = 0; i < 10000 && __i__ == 1; i++)
    gst_buffer_add_video_region_of_interest_meta (bad, "region", 0, 0, 1, 1);
  if (__i__ == 2)
    gst_buffer_add_video_crop_meta (bad)->width = 17;
  pipe_push (writer, gst_buffer_new_wrapped (g_malloc0 (256), 256));
  gst_buffer_unref (pipe_pull (reader));
  pipe_push (writer, bad);
  pipe_expect_error (writer, GST_RESOURCE_ERROR_SETTINGS, patterns[__i__]);

  g_usleep (100000); /* for the EOS that appsrc sends after an error */
  g_clear_pointer (&writer, pipe_free);
  pipe_expect_error (reader, GST_RESOURCE_ERROR_READ, "*before the end of its stream*");
}
GST_END_TEST

GST_START_TEST (the_timeout_bounds_a_wait_for_a_writer_or_a_frame)
{
  g_autoptr (Pipe) silent = pipe_play (APPSRC " ! " SINK " channel=silent");
  g_autoptr (Pipe) reader =
      pipe_play (SRC " channel=%s timeout=100000000 ! fakesink", __i__ ? "silent" : "absent");

  pipe_expect_error (reader, GST_RESOURCE_ERROR_NOT_FOUND,
      __i__ ? "*had no frame within the `timeout` of 0.1 s*"
            : "*had no writer within the `timeout` of 0.1 s*");
}
GST_END_TEST

GST_START_TEST (a_waiting_side_says_so_once)
{
  g_autoptr (Pipe) writer = pipe_play (WRITER " channel=a");
  g_autoptr (Pipe) reader = pipe_play (SRC " channel=b ! fakesink");
  g_autofree gchar *for_reader =
      g_strdup_printf ("Waiting for readers of channel \"a\" in %s *", rig_folder ());
  g_autofree gchar *for_writer =
      g_strdup_printf ("Waiting for a writer of channel \"b\" in %s.", rig_folder ());

  wait_until (pipe_count_warnings (writer, for_reader) && pipe_count_warnings (reader, for_writer));
  g_usleep (3500000);
  assert_equals_int (pipe_count_warnings (writer, "*") + pipe_count_warnings (reader, "*"), 2);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("errors", &tests);

  tcase_add_loop_test (tests, bad_channel_names_are_refused, 0, 2);
  tcase_add_test (tests, any_folder_will_do);
  tcase_add_loop_test (tests, channels_are_private_unless_opened, 0, 2);
  tcase_add_test (tests, caps_that_cannot_be_met_are_named);
  tcase_add_test (tests, a_ring_that_is_too_large_is_refused);
  tcase_add_test (tests, a_missing_gpu_is_an_error_once_asked_for);
  tcase_add_loop_test (tests, a_bad_frame_is_no_clean_end, 0, 3);
  tcase_add_loop_test (tests, the_timeout_bounds_a_wait_for_a_writer_or_a_frame, 0, 2);
  tcase_add_test (tests, a_waiting_side_says_so_once);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
