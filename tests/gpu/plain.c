/* SPDX-License-Identifier: MIT */
/* An EGLStream with a peer that knows nothing of this project, or with a program's own stream. */
#include "calls.h"

#define N_FRAMES 40

typedef struct {
  const gchar *format;
  gint width, height;
  const gchar *options;
  gboolean is_copied;
} Case;

static GSubprocess *
start_peer (const gchar *role, const Case *test, guint n_frames)
{
  g_autofree gchar *self = g_file_read_link ("/proc/self/exe", NULL),
                   *folder = g_path_get_dirname (self);

  return rig_spawn ("'%s/bare-peer' %s '%s/default.egl' %s %d %d %u %s", folder, role,
      rig_folder (), test->format, test->width, test->height, n_frames, test->options);
}

static GstVideoInfo
info_of (const Case *test)
{
  return picture_info (gst_video_format_from_string (test->format), test->width, test->height);
}

/* Writes the pattern of frame @number, or says whether it is there. */
static gboolean
visit (GstBuffer *buffer, const GstVideoInfo *info, guint number, GstMapFlags flags)
{
  gboolean is_there = TRUE;
  GstVideoFrame frame;

  fail_unless (gst_video_frame_map (&frame, info, buffer, flags | GST_VIDEO_FRAME_MAP_FLAG_NO_REF));
  for (guint plane = 0; plane < GST_VIDEO_INFO_N_PLANES (info); plane++) {
    for (gint y = 0; y < GST_VIDEO_INFO_COMP_HEIGHT (info, plane); y++) {
      guint8 *row = (guint8 *) frame.data[plane] + (gssize) y * frame.info.stride[plane];

      for (gint x = 0;
          x < GST_VIDEO_INFO_COMP_WIDTH (info, plane) * GST_VIDEO_INFO_COMP_PSTRIDE (info, plane);
          x++) {
        if (flags & GST_MAP_WRITE)
          row[x] = bare_pattern (number, plane, x, y);
        is_there &= row[x] == bare_pattern (number, plane, x, y);
      }
    }
  }
  gst_video_frame_unmap (&frame);
  return is_there;
}

static void
push_patterns (Pipe *pipe, const Case *test, guint n_frames)
{
  GstVideoInfo info = info_of (test);
  g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);

  gst_app_src_set_caps (GST_APP_SRC (pipe_get (pipe, "in")), caps);
  for (guint i = 0; i < n_frames; i++) {
    GstBuffer *buffer = gst_buffer_new_allocate (NULL, info.size, NULL);

    visit (buffer, &info, i, GST_MAP_WRITE);
    GST_BUFFER_OFFSET (buffer) = i;
    pipe_push (pipe, buffer);
  }
  pipe_end (pipe);
}

static void
pull_patterns (Pipe *pipe, const Case *test, guint n_frames)
{
  GstClockTime last = 0;

  for (guint i = 0; i < n_frames; i++) {
    g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
    GstBuffer *buffer = gst_sample_get_buffer (sample);
    GstVideoInfo info;

    fail_unless (gst_video_info_from_caps (&info, gst_sample_get_caps (sample)));
    assert_equals_string (GST_VIDEO_INFO_NAME (&info), test->format);
    fail_unless (info.width == test->width && info.height == test->height);
    fail_unless (visit (buffer, &info, i, GST_MAP_READ), "frame %u is wrong", i);
    assert_equals_uint64 (sequence_of (buffer), i);
    fail_unless (i == 0 || GST_BUFFER_PTS (buffer) > last);
    last = GST_BUFFER_PTS (buffer);
  }
  fail_if (pipe_pull_sample (pipe));
}

static const Case produced[] = {
  { "BGRA", 640, 360, "", FALSE },
  { "BGRA", 321, 241, "curt", TRUE },
  { "BGRA", 640, 360, "array", TRUE },
  { "NV12", 2048, 1024, "", TRUE },
  { "NV12", 322, 242, "padded", TRUE },
  { "NV12", 322, 242, "array", TRUE },
  { "I420", 720, 480, "", TRUE },
  { "I420", 322, 242, "padded", TRUE },
  { "I420", 720, 480, "array", TRUE },
};

GST_START_TEST (frames_of_a_plain_producer_arrive)
{
  const Case *test = &produced[__i__];
  GSubprocess *peer = start_peer ("produce", test, N_FRAMES);
  g_autoptr (Pipe) pipe =
      pipe_play (EGL_SRC " max-held=4 ! %s ! " APPSINK, __i__ % 4 == 3 ? "video/x-raw" : CUDA);

  pull_patterns (pipe, test, N_FRAMES);
  fail_unless (launch_succeeds (peer));
  assert_equals_uint64 (pipe_stat (pipe, "src", "copied"), test->is_copied ? N_FRAMES : 0);
}
GST_END_TEST

static const Case consumed[] = {
  { "BGRA", 321, 241, "", FALSE },
  { "NV12", 1920, 1080, "curt", FALSE },
  { "I420", 322, 242, "", TRUE },
  { "I420", 1920, 1080, "hasty", TRUE },
};

GST_START_TEST (a_plain_consumer_gets_the_frames)
{
  const Case *test = &consumed[__i__];
  GSubprocess *peer = start_peer ("consume", test, N_FRAMES);
  g_autoptr (Pipe) pipe = pipe_play (APPSRC " ! cudaringcopy ! " EGL_SINK);

  push_patterns (pipe, test, N_FRAMES);
  pipe_wait_for_eos (pipe);
  fail_unless (launch_succeeds (peer));
  assert_equals_uint64 (pipe_stat (pipe, "sink", "copied"), test->is_copied ? N_FRAMES : 0);
}
GST_END_TEST

static const Case changing = { "BGRA", 322, 242, "changes", FALSE };

static void
check_returned (GstElement *sink, GstSample *sample, gint *n_returned)
{
  GstVideoInfo info = info_of (&changing);
  GstBuffer *buffer = gst_sample_get_buffer (sample);

  assert_equals_uint64 (GST_BUFFER_OFFSET (buffer), *n_returned);
  fail_unless (visit (buffer, &info, ++*n_returned, GST_MAP_READ));
}

/* The consumer writes whether or not it is asked to, and the other branch must not see that. */
GST_START_TEST (a_plain_consumer_changes_only_its_own_frames)
{
  GSubprocess *peer = start_peer ("consume", &changing, N_FRAMES);
  g_autoptr (Pipe) pipe =
      pipe_play (APPSRC " ! cudaringcopy ! " CUDA " ! tee name=t ! queue ! " APPSINK
                        "  t. ! queue ! " EGL_SINK " write-back=%d",
          __i__);
  GstVideoInfo info = info_of (&changing);
  gint n_returned = 0;

  g_signal_connect (
      pipe_get (pipe, "sink"), "frame-returned", G_CALLBACK (check_returned), &n_returned);
  push_patterns (pipe, &changing, N_FRAMES);
  fail_unless (launch_succeeds (peer));
  for (guint i = 0; i < N_FRAMES; i++) {
    g_autoptr (GstBuffer) buffer = pipe_pull (pipe);

    fail_unless (visit (buffer, &info, i, GST_MAP_READ));
  }
  assert_equals_int (n_returned, __i__ ? N_FRAMES : 0);
}
GST_END_TEST

static GstPadProbeReturn
write_next_pattern (GstPad *pad, GstPadProbeInfo *probe, gpointer unused)
{
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER (probe);
  GstVideoInfo info = info_of (&changing);

  visit (buffer, &info, sequence_of (buffer) + 1, GST_MAP_WRITE);
  return GST_PAD_PROBE_OK;
}

/* As in NVIDIA's sample, and though a sink keeps its last frame */
GST_START_TEST (a_plain_producer_gets_all_its_frames_back)
{
  GSubprocess *peer = start_peer ("produce",
      &(Case){ "BGRA", __i__ ? changing.width : 640, changing.height,
          __i__ ? "pairs changes" : "pairs", FALSE },
      N_FRAMES);
  g_autoptr (Pipe) pipe = pipe_new (EGL_SRC " write-back=%d ! queue ! fakesink", __i__);

  if (__i__)
    pipe_probe (pipe, "src", write_next_pattern, NULL);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  pipe_wait_for_eos (pipe);
  fail_unless (launch_succeeds (peer));
}
GST_END_TEST

GST_START_TEST (what_a_plain_peer_cannot_carry_is_named)
{
  static const Case cases[] = { { "GRAY8", 64, 48, "", FALSE }, { "NV12", 63, 48, "", FALSE },
    { "GRAY8", 64, 48, "", FALSE } };
  static const gchar *const patterns[] = { "*takes only BGRA*NV12 and I420*cudaringfilter.",
    "*NV12 only at an even width and height, and this is 63x48*",
    "*presents CUeglColorFormat 0x10*" };
  GSubprocess *peer = start_peer (__i__ < 2 ? "consume" : "produce", &cases[__i__], N_FRAMES);
  g_autoptr (Pipe) pipe = pipe_play (__i__ < 2 ? APPSRC " ! " EGL_SINK : EGL_SRC " ! fakesink");

  if (__i__ < 2)
    push_patterns (pipe, &cases[__i__], 1);
  pipe_expect_error (pipe, GST_RESOURCE_ERROR_SETTINGS, patterns[__i__]);
  launch_kill (peer);
}
GST_END_TEST

static GstPadProbeReturn
wait_for_peer (GstPad *pad, GstPadProbeInfo *info, gpointer peer)
{
  wait_until (!g_subprocess_get_identifier (peer));
  return GST_PAD_PROBE_REMOVE;
}

GST_START_TEST (frames_that_a_plain_producer_leaves_behind_are_an_error)
{
  GSubprocess *peer = start_peer ("produce", &(Case){ "NV12", 64, 48, "hasty", TRUE }, 3);
  g_autoptr (Pipe) pipe = pipe_new (EGL_SRC " ! fakesink");

  pipe_probe (pipe, "src", wait_for_peer, peer);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  pipe_expect_error (
      pipe, GST_RESOURCE_ERROR_READ, "*disconnected with 2 frames still in the stream*");
  fail_unless (launch_succeeds (peer));
}
GST_END_TEST

GST_START_TEST (a_killed_plain_peer_ends_the_stream)
{
  static const Case test = { "BGRA", 128, 48, "", FALSE };
  GSubprocess *peer = start_peer (__i__ ? "consume" : "produce", &test, __i__ ? G_MAXINT : 2);
  g_autoptr (Pipe) pipe = pipe_play (
      __i__ ? APPSRC " ! " EGL_SINK : EGL_SRC " max-held=2 ! " APPSINK " wait-on-eos=false");

  if (__i__) {
    g_autoptr (GstBuffer) buffer = gst_buffer_new_allocate (NULL, 128UL * 48 * 4, NULL);
    GstVideoInfo info = info_of (&test);
    g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);

    visit (buffer, &info, 0, GST_MAP_WRITE);
    gst_app_src_set_caps (GST_APP_SRC (pipe_get (pipe, "in")), caps);
    pipe_push (pipe, gst_buffer_ref (buffer));
  }
  wait_until (pipe_stat (pipe, __i__ ? "sink" : "src", "delivered") == (__i__ ? 1 : 2));
  assert_is_at_rest ();
  launch_kill (peer);
  if (__i__)
    push_patterns (pipe, &test, N_FRAMES);
  pipe_wait_for_eos (pipe);
  assert_is_at_rest ();
}
GST_END_TEST

static void
give (Pipe *pipe, const gchar *name, const BareEnd *end)
{
  g_object_set (
      pipe_get (pipe, name), "egl-display", end->display, "egl-stream", end->stream, NULL);
}

/* With a socket too, the two know each other, and any format will do. */
GST_START_TEST (a_program_may_hand_over_its_own_stream)
{
  gboolean meet = __i__ == 2;
  g_autofree gchar *option =
      meet ? g_strdup_printf ("socket-path=%s/own", rig_folder ()) : g_strdup ("");
  g_autoptr (Pipe) producer = pipe_new ("cudaringtestsrc num-buffers=200 ! " CUDA
                                        ",format=%s,width=640,height=360 ! " EGL_SINK " %s",
      meet        ? "P010_10LE"
          : __i__ ? "BGRA"
                  : "NV12",
      option);
  g_autoptr (Pipe) consumer =
      pipe_new (EGL_SRC " %s ! " VERIFY " ! fakesink enable-last-sample=false", option);
  BareEnd end;

  bare_start (&end);
  bare_make_stream (&end, 3, __i__ == 1); /* EGL's default is to reuse */
  give (producer, "sink", &end);
  give (consumer, "src", &end);
  pipe_set_state (producer, GST_STATE_PLAYING);
  pipe_set_state (consumer, GST_STATE_PLAYING);
  pipe_assert_verified (consumer, 200);
  pipe_wait_for_eos (producer);
}
GST_END_TEST

GST_START_TEST (a_refused_connection_points_to_channels)
{
  g_autoptr (Pipe) pipe = pipe_new (__i__ ? "cudaringtestsrc ! " EGL_SINK : EGL_SRC " ! fakesink");
  CUeglStreamConnection producer;
  BareEnd end;

  /* The stream has both its ends already. */
  bare_start (&end);
  bare_make_stream (&end, 3, FALSE);
  BARE (cuEGLStreamConsumerConnect, &end.connection, end.stream);
  BARE (cuEGLStreamProducerConnect, &producer, end.stream, 64, 48);
  give (pipe, __i__ ? "sink" : "src", &end);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  pipe_expect_error (pipe, GST_RESOURCE_ERROR_FAILED,
      "*The driver refused the connection on cuda:0*cudaringsink*");
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gpu-plain", &tests);

  tcase_add_loop_test (tests, frames_of_a_plain_producer_arrive, 0, G_N_ELEMENTS (produced));
  tcase_add_loop_test (tests, a_plain_consumer_gets_the_frames, 0, G_N_ELEMENTS (consumed));
  tcase_add_loop_test (tests, a_plain_consumer_changes_only_its_own_frames, 0, 2);
  tcase_add_loop_test (tests, a_plain_producer_gets_all_its_frames_back, 0, 2);
  tcase_add_loop_test (tests, what_a_plain_peer_cannot_carry_is_named, 0, 3);
  tcase_add_test (tests, frames_that_a_plain_producer_leaves_behind_are_an_error);
  tcase_add_loop_test (tests, a_killed_plain_peer_ends_the_stream, 0, 2);
  tcase_add_loop_test (tests, a_program_may_hand_over_its_own_stream, 0, 3);
  tcase_add_loop_test (tests, a_refused_connection_points_to_channels, 0, 2);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
