/* SPDX-License-Identifier: MIT */
/* What of an EGLStream needs no GPU: its socket, its frames' descriptions, and its refusals. */
#include "rig.h"

#include "device/eglframe.h"
#include "ring/address.h"
#include "ring/error.h"
#include "ring/shm.h"

#include <gio/gunixsocketaddress.h>
#include <glib/gstdio.h>
#include <sys/socket.h>

static gchar *
path_of (const gchar *name)
{
  return g_build_filename (rig_folder (), name, NULL);
}

static GSocket *
plain_socket (void)
{
  return g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, NULL);
}

GST_START_TEST (the_ends_know_each_other_and_a_plain_peer)
{
  g_autofree gchar *path = path_of ("it's caf\xc3\xa9 %s");
  g_autoptr (GSocketAddress) plain_address = g_unix_socket_address_new (path);
  g_autoptr (CudaRingAddress) address = cudaring_address_new_egl (path, FALSE, NULL);
  g_autoptr (GSocket) plain_consumer = plain_socket (), plain_producer = plain_socket ();
  int ours, accepted;
  GStatBuf status;

  fail_unless (g_socket_bind (plain_producer, plain_address, FALSE, NULL) &&
      g_socket_listen (plain_producer, NULL));
  fail_unless (cudaring_address_connect (address, &ours, NULL) && ours >= 0);
  fail_if (cudaring_socket_peer_is_ours (ours));
  cudaring_close (&ours);
  g_socket_close (plain_producer, NULL);

  /* It takes the place of the dead producer's socket. */
  CudaRingListener *listener = cudaring_listener_new (address, 0600, NULL);
  fail_unless (listener && g_stat (path, &status) == 0 && (status.st_mode & 0777) == 0600);
  fail_unless (cudaring_address_connect (address, &ours, NULL) && ours >= 0);
  accepted = accept (listener->socket, NULL, NULL);
  fail_unless (cudaring_socket_peer_is_ours (ours) && cudaring_socket_peer_is_ours (accepted));
  fail_unless (cudaring_socket_peer_is_same_user (accepted));
  cudaring_close (&accepted);
  cudaring_close (&ours);

  fail_unless (g_socket_connect (plain_consumer, plain_address, NULL, NULL));
  accepted = accept (listener->socket, NULL, NULL);
  fail_unless (accepted >= 0 && !cudaring_socket_peer_is_ours (accepted));
  cudaring_close (&accepted);
  cudaring_listener_free (listener);

  g_autoptr (GDir) folder = g_dir_open (rig_folder (), 0, NULL);
  fail_if (g_dir_read_name (folder));
}
GST_END_TEST

GST_START_TEST (a_file_at_the_socket_path_is_left_alone)
{
  g_autofree gchar *path = path_of ("notes"), *text = NULL;
  g_autoptr (CudaRingAddress) address = cudaring_address_new_egl (path, FALSE, NULL);
  g_autoptr (GError) error = NULL;

  fail_unless (g_file_set_contents (path, "mine", -1, NULL));
  fail_if (cudaring_listener_new (address, 0600, &error));
  fail_unless (g_pattern_match_simple (
      "A file that is not a socket is in the place of *notes.*", error->message));
  fail_unless (g_file_get_contents (path, &text, NULL, NULL));
  assert_equals_string (text, "mine");

  g_autofree gchar *long_name = g_strnfill (81, 'n');
  fail_if (cudaring_address_new_egl (long_name, FALSE, NULL) ||
      cudaring_address_new_egl ("a/", FALSE, NULL));
}
GST_END_TEST

GST_START_TEST (a_plain_frame_keeps_its_format_and_colours)
{
  static const struct {
    const gchar *caps;
    CUeglColorFormat egl;
  } cases[] = {
    { "format=BGRA,width=33,height=17", CU_EGL_COLOR_FORMAT_ARGB },
    { "format=RGBA,width=33,height=17", CU_EGL_COLOR_FORMAT_ABGR },
    { "format=ARGB,width=33,height=17", CU_EGL_COLOR_FORMAT_BGRA },
    { "format=ABGR,width=33,height=17", CU_EGL_COLOR_FORMAT_RGBA },
    { "format=NV12,width=640,height=480,colorimetry=bt601", CU_EGL_COLOR_FORMAT_YUV420_SEMIPLANAR },
    { "format=NV12,width=1920,height=1080,colorimetry=bt709",
        CU_EGL_COLOR_FORMAT_YUV420_SEMIPLANAR },
    { "format=NV12,width=640,height=480,colorimetry=bt709",
        CU_EGL_COLOR_FORMAT_YUV420_SEMIPLANAR_709 },
    { "format=I420,width=1920,height=1080,colorimetry=bt2020",
        CU_EGL_COLOR_FORMAT_YUV420_PLANAR_2020 },
    { "format=I420,width=1920,height=1080,colorimetry=1:4:0:0",
        CU_EGL_COLOR_FORMAT_YUV420_PLANAR_ER },
  };
  static guint8 memory[8 << 20];

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *text = g_strconcat ("video/x-raw,", cases[i].caps, NULL);
    g_autoptr (GstCaps) caps = gst_caps_from_string (text);
    GstVideoInfo sent, received;

    fail_unless (gst_video_info_from_caps (&sent, caps) && cudaring_egl_make_plain (&sent, NULL));
    CUeglFrame frame = cudaring_egl_frame_of_video (memory, &sent);
    assert_equals_int (frame.eglColorFormat, cases[i].egl);
    fail_unless (cudaring_egl_frame_get_info (&frame, &received, NULL));
    fail_unless (received.finfo == sent.finfo && received.width == sent.width &&
        received.height == sent.height);
    assert_equals_int (received.colorimetry.matrix, sent.colorimetry.matrix);
    assert_equals_int (received.colorimetry.range, sent.colorimetry.range);

    frame.pitch = sent.width - 1;
    fail_if (cudaring_egl_frame_get_info (&frame, &received, NULL));
  }
}
GST_END_TEST

GST_START_TEST (without_a_gpu_the_error_points_to_channels)
{
  g_setenv ("CUDA_VISIBLE_DEVICES", "", TRUE);
  g_autoptr (Pipe) pipe =
      pipe_play (__i__ ? "cudaringtestsrc ! cudaringeglsink" : "cudaringeglsrc ! fakesink");

  pipe_expect_error (pipe, GST_RESOURCE_ERROR_NOT_FOUND,
      "EGLStream cannot be used. *NVIDIA driver* cudaringsink *");
}
GST_END_TEST

GST_START_TEST (settings_that_contradict_are_refused)
{
  g_autoptr (Pipe) mailbox = pipe_play ("cudaringeglsrc mode=mailbox write-back=true ! fakesink");
  g_autoptr (Pipe) half = pipe_new ("cudaringtestsrc ! cudaringeglsink name=sink");

  pipe_expect_error (mailbox, GST_RESOURCE_ERROR_SETTINGS, "`write-back` needs mode=fifo*");
  g_object_set (pipe_get (half, "sink"), "egl-stream", half, NULL);
  pipe_set_state (half, GST_STATE_PLAYING);
  pipe_expect_error (half, GST_RESOURCE_ERROR_SETTINGS, "Set both `egl-display` and `egl-stream`*");
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("meeting", &tests);

  tcase_add_test (tests, the_ends_know_each_other_and_a_plain_peer);
  tcase_add_test (tests, a_file_at_the_socket_path_is_left_alone);
  tcase_add_test (tests, a_plain_frame_keeps_its_format_and_colours);
  tcase_add_loop_test (tests, without_a_gpu_the_error_points_to_channels, 0, 2);
  tcase_add_test (tests, settings_that_contradict_are_refused);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
