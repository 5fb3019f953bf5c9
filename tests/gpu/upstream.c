/* SPDX-License-Identifier: MIT */
/* Channels and the filter between upstream's CUDA elements. */
#include "h264.h"
#include "reference.h"

#include "device/layout.h"

#include <glib/gstdio.h>
#include <gst/cuda/gstcuda.h>

static void
assert_files_equal (const gchar *first, const gchar *second, gsize size)
{
  g_autoptr (GMappedFile) a = g_mapped_file_new (first, FALSE, NULL),
                          b = g_mapped_file_new (second, FALSE, NULL);

  assert_equals_uint64 (g_mapped_file_get_length (a), size);
  assert_equals_uint64 (g_mapped_file_get_length (b), size);
  fail_unless (memcmp (g_mapped_file_get_contents (a), g_mapped_file_get_contents (b), size) == 0,
      "%s differs from %s", second, first);
}

/* in.h264, in the test's folder, which becomes the current one */
static void
write_clip (void)
{
  g_autoptr (GBytes) stream = h264_make_stream (636, 356, 60);

  assert_equals_int (g_chdir (rig_folder ()), 0);
  fail_unless (g_file_set_contents (
      "in.h264", g_bytes_get_data (stream, NULL), (gssize) g_bytes_get_size (stream), NULL));
}

GST_START_TEST (a_decoded_file_reaches_two_processes_without_a_copy)
{
  write_clip ();
  fail_unless (launch_succeeds (launch (NULL,
      "filesrc location=in.h264 ! h264parse ! nvh264dec ! video/x-raw ! filesink "
      "location=direct")));

  GSubprocess *first = launch (NULL, "cudaringsrc ! video/x-raw ! filesink location=first");
  GSubprocess *second = launch (NULL, "cudaringsrc ! video/x-raw ! filesink location=second");
  g_autoptr (Pipe) writer =
      pipe_play ("filesrc location=in.h264 ! h264parse ! nvh264dec ! " SINK " min-readers=2");
  pipe_wait_for_eos (writer);
  assert_equals_uint64 (pipe_stat (writer, "sink", "delivered"), 60);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 0);
  pipe_assert_stat_text (writer, "sink", "memory", "device");
  g_clear_pointer (&writer, pipe_free);

  fail_unless (launch_succeeds (first) && launch_succeeds (second));
  assert_files_equal ("direct", "first", (gsize) 60 * 636 * 356 * 3 / 2);
  assert_files_equal ("direct", "second", (gsize) 60 * 636 * 356 * 3 / 2);
}
GST_END_TEST

GST_START_TEST (a_decoded_file_arrives_by_every_other_way)
{
  static const struct {
    const gchar *sink, *src;
  } ways[] = {
    { EGL_SINK, "cudaringeglsrc" },
    { SINK " memory=mapped", "cudaringsrc" },
    { SINK " memory=mapped", "cudaringsrc ! " CUDA " ! cudaringcopy" },
    { "cudaringcopy route=host ! " SINK, "cudaringsrc" },
    { "cudaringcopy ! video/x-raw ! " SINK " memory=mapped", "cudaringsrc" },
  };

  write_clip ();
  fail_unless (launch_succeeds (launch (NULL,
      "filesrc location=in.h264 ! h264parse ! nvh264dec ! video/x-raw ! filesink "
      "location=direct")));
  for (guint i = 0; i < G_N_ELEMENTS (ways); i++) {
    GSubprocess *reader = launch (NULL, "%s ! video/x-raw ! filesink location=got", ways[i].src);
    g_autoptr (Pipe) writer =
        pipe_play ("filesrc location=in.h264 ! h264parse ! nvh264dec ! %s", ways[i].sink);

    fail_unless (launch_succeeds (reader));
    assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 0);
    assert_files_equal ("direct", "got", (gsize) 60 * 636 * 356 * 3 / 2);
  }
}
GST_END_TEST

GST_START_TEST (upload_and_download_in_one_program)
{
  g_autoptr (Pipe) writer = pipe_new (
      "cudaringtestsrc num-buffers=100 ! video/x-raw,width=322,height=242 ! cudaupload ! " CUDA
      " ! " SINK);
  g_autoptr (Pipe) reader =
      pipe_new (SRC " ! " CUDA " ! cudadownload ! video/x-raw ! " VERIFY " ! fakesink");

  if (__i__ & 2) {
    GstCudaContext *own = gst_cuda_context_new (0);
    g_autoptr (GstContext) context = gst_context_new_cuda_context (own);

    gst_element_set_context (pipe_get (writer, NULL), context);
    gst_element_set_context (pipe_get (reader, NULL), context);
    gst_object_unref (own);
  }
  pipe_set_state (__i__ & 1 ? reader : writer, GST_STATE_PLAYING);
  pipe_set_state (__i__ & 1 ? writer : reader, GST_STATE_PLAYING);
  pipe_assert_verified (reader, 100);
  assert_equals_uint64 (
      pipe_stat (reader, "src", "copied") + pipe_stat (writer, "sink", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (converters_write_and_read_slots)
{
  static const gchar *const memories[] = { "device", "mapped", "host" };
  static const gchar front[] =
      "cudaringtestsrc num-buffers=40 ! " CUDA
      ",format=NV12,width=650,height=370 ! cudaconvert ! " CUDA ",format=RGBA";
  static const gchar back[] =
      "cudaconvertscale ! " CUDA ",format=RGBP,width=200,height=200 ! " APPSINK;
  g_autoptr (Pipe) direct = pipe_play ("%s ! %s", front, back);
  g_autoptr (Pipe) writer = pipe_play ("%s ! " SINK " memory=%s", front, memories[__i__]);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! %s", back);

  for (guint i = 0; i < 40; i++) {
    g_autoptr (GstSample) due = pipe_pull_sample (direct), got = pipe_pull_sample (reader);
    g_autoptr (GBytes) a = pixels_of_sample (due), b = pixels_of_sample (got);

    fail_unless (g_bytes_equal (a, b), "frame %u differs", i);
  }
  pipe_assert_stat_text (reader, "src", "memory", memories[__i__]);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), __i__ == 2 ? 40 : 0);
  assert_equals_uint64 (pipe_stat (reader, "src", "copied"), __i__ == 2 ? 40 : 0);
}
GST_END_TEST

/* The same frames in CUDA and in system memory, so that the two devices check each other */
GST_START_TEST (every_cuda_format_passes)
{
  static const gchar *const sizes[] = { "width=1,height=1", "width=321,height=241",
    "width=1024,height=6" };
  g_auto (GStrv) formats = g_strsplit_set (CUDARING_CUDA_FORMATS, "{ ,}", -1);

  for (gchar **format = formats; *format; format++) {
    if (!**format)
      continue;

    g_autoptr (Pipe) writer =
        pipe_play ("cudaringtestsrc num-buffers=3 ! " CUDA ",format=%s,%s ! " SINK " min-readers=2",
            *format, sizes[__i__]);
    g_autoptr (Pipe) on_gpu = pipe_play (SRC " ! " CUDA " ! " VERIFY " ! fakesink");
    g_autoptr (Pipe) on_host = pipe_play (SRC " ! video/x-raw ! " VERIFY " ! fakesink");

    pipe_assert_verified (on_gpu, 3);
    pipe_assert_verified (on_host, 3);
    assert_equals_uint64 (
        pipe_stat (on_gpu, "src", "copied") + pipe_stat (writer, "sink", "copied"), 0);
  }
}
GST_END_TEST

GST_START_TEST (our_layout_is_upstreams)
{
  g_auto (GStrv) formats = g_strsplit_set (CUDARING_CUDA_FORMATS, "{ ,}", -1);

  fail_unless (rig_has_gpu ());
  GstCudaContext *context = gst_cuda_context_new (0);
  for (gchar **format = formats; *format; format++) {
    GstVideoInfo layout;

    if (!**format)
      continue;
    gst_video_info_set_format (&layout, gst_video_format_from_string (*format), 650, 371);
    g_autoptr (GstMemory) memory = gst_cuda_allocator_alloc (NULL, context, NULL, &layout);
    cudaring_layout_make_pitched (&layout);
    fail_unless (memory && cudaring_layout_equal (&layout, &GST_CUDA_MEMORY_CAST (memory)->info),
        "%s differs", *format);
  }
  gst_object_unref (context);
}
GST_END_TEST

GST_START_TEST (frames_from_elsewhere_are_copied_in_once)
{
  static const gchar *const producers[] = {
    "video/x-raw,width=650,height=370", /* through the pinned pool */
    "video/x-raw,width=650,height=370 ! identity drop-allocation=true", /* pageable */
    CUDA ",width=650,height=370 ! identity drop-allocation=true",       /* another stream */
    "video/x-raw,width=650,height=370 ! cudaupload ! " CUDA
    " ! identity drop-allocation=true", /* upstream's pool */
  };
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=200 ! %s ! " SINK, producers[__i__]);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " CUDA " ! " VERIFY " ! fakesink");

  pipe_assert_verified (reader, 200);
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), 200);
  assert_equals_uint64 (pipe_stat (reader, "src", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (frames_of_another_context_are_copied_in)
{
  g_autoptr (Pipe) maker =
      pipe_play ("cudaringtestsrc num-buffers=50 ! " CUDA " ! cudaconvert ! " CUDA
                 ",format=NV12 ! " APPSINK " max-buffers=2");
  g_autoptr (Pipe) pipe = pipe_play (APPSRC " ! " SINK "  " SRC " ! " VERIFY " ! fakesink");

  for (GstSample *sample; (sample = pipe_pull_sample (maker)); gst_sample_unref (sample))
    gst_app_src_push_sample (GST_APP_SRC (pipe_get (pipe, "in")), sample);
  pipe_end (pipe);
  pipe_assert_verified (pipe, 50);
  assert_equals_uint64 (pipe_stat (pipe, "sink", "copied"), 50);
}
GST_END_TEST

GST_START_TEST (a_decoded_file_is_filtered_where_it_lies)
{
  const Way way = { .fit = "letterbox" };

  write_clip ();
  g_autoptr (Pipe) direct = pipe_play (
      "filesrc location=in.h264 ! h264parse ! nvh264dec ! video/x-raw ! " APPSINK " max-buffers=2");
  g_autoptr (Pipe) filtered = pipe_play (
      "filesrc location=in.h264 ! h264parse ! nvh264dec ! " FILTER " fit=letterbox ! " CUDA
      ",format=RGBA,width=200,height=200 ! cudadownload ! video/x-raw ! " APPSINK " max-buffers=2");

  for (guint i = 0; i < 60; i++) {
    g_autoptr (GstSample) before = pipe_pull_sample (direct), after = pipe_pull_sample (filtered);
    g_autoptr (Frame) in = frame_from_sample (before), out = frame_from_sample (after);
    g_autoptr (Image) image = image_from_frame (in, &way, 200, 200);

    assert_shows (out, image, &way, 0.51, "a decoded frame");
  }
  assert_equals_uint64 (pipe_stat (filtered, "filter", "copied"), 0);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gpu-upstream", &tests);

  tcase_add_test (tests, a_decoded_file_reaches_two_processes_without_a_copy);
  tcase_add_test (tests, a_decoded_file_arrives_by_every_other_way);
  tcase_add_loop_test (tests, upload_and_download_in_one_program, 0, 4);
  tcase_add_loop_test (tests, converters_write_and_read_slots, 0, 3);
  tcase_add_loop_test (tests, every_cuda_format_passes, 0, 3);
  tcase_add_test (tests, our_layout_is_upstreams);
  tcase_add_loop_test (tests, frames_from_elsewhere_are_copied_in_once, 0, 4);
  tcase_add_test (tests, frames_of_another_context_are_copied_in);
  tcase_add_test (tests, a_decoded_file_is_filtered_where_it_lies);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
