/* SPDX-License-Identifier: MIT */
/* Users' statements: what they can use, their files, their mistakes, and changes while playing. */
#include "reference.h"

#include "kernel/text.h"

#define RGBA VIDEO (RGBA, 70, 9)

static Frame *
noise (void)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (3);

  return frame_new (RGBA, STRIDES_ALIGNED, random);
}

static gint
level (const Frame *frame, gint x, gint y, gint c)
{
  return frame->bytes[y * frame->info.stride[0] + 4 * x + c];
}

/* Runs a frame, and checks every red. */
#define assert_red(pipe, in, due) \
  do { \
    g_autoptr (Frame) out = filter_next (pipe, frame_to_buffer (in)); \
    for (gint at = 0; at < 70 * 9; at++) { \
      gint x = at % 70, y = at / 70; \
      if (level (out, x, y, 0) != (due)) \
        fail ("red at %d,%d is %d, not %s", x, y, level (out, x, y, 0), #due); \
    } \
  } while (0)

GST_START_TEST (code_has_its_place_its_time_and_its_parameters)
{
  g_autoptr (Frame) in = noise ();
  g_autoptr (Pipe) pipe = filter_pipe (in,
      "params=\"gain=2.0f, list=[1, 5]\" code=\"r = (x + width) / 255.0; g = (y * gain + height) / "
      "255;"
      "b = (t * 10 + frame + list[1]) / 255; if (x < 5) return; a = min (2, 0.2f);\"",
      NULL);

  for (gint n = 0; n < 3; n++) {
    GstBuffer *buffer = frame_to_buffer (in);

    GST_BUFFER_PTS (buffer) = n * GST_SECOND;
    g_autoptr (Frame) out = filter_next (pipe, buffer);
    for (gint i = 0; i < 70 * 9; i++) {
      gint x = i % 70, y = i / 70;

      fail_unless (level (out, x, y, 0) == x + 70 && level (out, x, y, 1) == 2 * y + 9 &&
          level (out, x, y, 2) == 11 * n + 5 &&
          level (out, x, y, 3) == (x < 5 ? level (in, x, y, 3) : 51));
    }
  }
}
GST_END_TEST

GST_START_TEST (sample_reads_anywhere_and_never_outside)
{
  g_autoptr (Frame) in = noise ();
  g_autoptr (Pipe) pipe = filter_pipe (in, "code=\"r = sample (width - 1 - x, y + 3).g;\"", NULL);

  assert_red (pipe, in, level (in, 69 - x, MIN (y + 3, 8), 1));
  pipe_set (pipe, "filter", "code", "r = sample (x + 0.2f, y).r * 5 - 4 * r;");
  assert_red (pipe, in, level (in, MIN (x + 1, 69), y, 0));
  pipe_set (pipe, "filter", "code", "float zero = t; r = sample (zero / zero, -1e30).r;");
  assert_red (pipe, in, level (in, 0, 0, 0));
  /* It reads what the operations have made. */
  g_object_set (
      pipe_get (pipe, "filter"), "ops", "invert", "code", "r = sample (2147483647, y).b;", NULL);
  assert_red (pipe, in, 255 - level (in, 69, y, 2));
  assert_equals_int (pipe_count_warnings (pipe, "*"), 0);
}
GST_END_TEST

GST_START_TEST (a_new_value_needs_no_new_kernel)
{
  g_autoptr (Frame) in = noise ();
  g_autoptr (Pipe) pipe = filter_pipe (in, "code=\"r = v / 255;\" params=v=0 ops=blur", NULL);

  for (gint v = 1; v < 20; v++) {
    g_autofree gchar *params = g_strdup_printf ("v=%d", v),
                     *ops = g_strdup_printf ("blur(sigma=%d)", v);

    g_object_set (pipe_get (pipe, "filter"), "params", params, "ops", ops, NULL);
    assert_red (pipe, in, v);
  }
  assert_equals_uint64 (pipe_stat (pipe, "filter", "kernels"), 2);
}
GST_END_TEST

GST_START_TEST (bad_changes_leave_the_running_kernel)
{
  g_autoptr (Frame) in = noise ();
  g_autoptr (Pipe) pipe = filter_pipe (in, "", NULL);
  g_autofree gchar *path = write_file ("live.cu", "\n\nr = nothing;");
  GstElement *filter = pipe_get (pipe, "filter");

  assert_red (pipe, in, level (in, x, y, 0));
  pipe_set (pipe, "filter", "code", "r = ;");
  assert_red (pipe, in, level (in, x, y, 0));
  assert_equals_int (pipe_count_warnings (pipe, "A change was not made.*code:1:*"), 1);

  pipe_set (pipe, "filter", "code", "r = 1 - r;");
  assert_red (pipe, in, 255 - level (in, x, y, 0));
  g_object_set (filter, "code", NULL, "location", path, NULL);
  assert_red (pipe, in, 255 - level (in, x, y, 0));
  assert_red (pipe, in, 255 - level (in, x, y, 0));
  assert_equals_int (pipe_count_warnings (pipe, "*live.cu:3:*nothing*"), 1);
  pipe_set (pipe, "filter", "ops", "unknown");
  assert_red (pipe, in, 255 - level (in, x, y, 0));
  assert_equals_int (pipe_count_warnings (pipe, "*no operation `unknown`*"), 1);

  /* Setting `location` reads the file again. */
  g_free (write_file ("live.cu", "r = g;"));
  g_object_set (filter, "ops", NULL, "location", path, NULL);
  assert_red (pipe, in, level (in, x, y, 1));
  g_object_set (filter, "location", NULL, NULL);
  assert_red (pipe, in, level (in, x, y, 0));
  assert_equals_int (pipe_count_warnings (pipe, "*"), 3);
}
GST_END_TEST

/* Either pair of settings gives 10. Half of each would not. */
GST_START_TEST (one_call_changes_everything_between_two_frames)
{
  g_autoptr (Pipe) pipe =
      pipe_play ("videotestsrc ! " RGBA " ! " FILTER
                 " code=\"r = (v + 4) / 255;\" params=v=6 ! " RGBA " ! " APPSINK " max-buffers=4");

  for (guint i = 0; i < 400; i++) {
    g_object_set (pipe_get (pipe, "filter"), "code",
        i % 2 ? "r = (v + 4) / 255;" : "r = (v + 9) / 255;", "params", i % 2 ? "v=6" : "v=1", NULL);

    g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
    g_autoptr (Frame) out = frame_from_sample (sample);
    fail_unless (level (out, 0, 0, 0) == 10 && level (out, 69, 8, 0) == 10);
  }
}
GST_END_TEST

GST_START_TEST (a_file_loads_as_people_save_it)
{
  static const gchar *const texts[] = {
    "#pragma param v = 3\n#define N \\\n  255\nr = v / N;\n",
    "\xef\xbb\xbf#pragma param v = 3\r\n#define N \\\r\n  255\r\nr = v / N; // caf\xc3\xa9",
    "#pragma param v = 3\n/* \xe9t\xe9\n#pragma param no */ r = v / 255;",
    "#pragma param v = 3\r\tr = v / 255; // sample\r",
  };
  g_autoptr (Frame) in = noise ();
  g_autoptr (Pipe) pipe = filter_pipe (in, "", NULL);

  for (guint i = 0; i < G_N_ELEMENTS (texts); i++) {
    g_autofree gchar *path = write_file ("my \"k\xc3\xa9rnel\"\\\n#error $(x).cu", texts[i]);

    g_object_set (
        pipe_get (pipe, "filter"), "location", path, "params", i == 3 ? "v=8" : NULL, NULL);
    assert_red (pipe, in, i == 3 ? 8 : 3);
  }
  assert_equals_int (pipe_count_warnings (pipe, "*"), 0);
}
GST_END_TEST

GST_START_TEST (a_built_in_operation_is_a_file_like_a_users)
{
  g_autoptr (Frame) in = noise ();
  g_autofree gchar *path = write_file ("mine.cu", cudaring_text_get_builtin ("blur.cu"));
  g_autofree gchar *properties = g_strdup_printf ("location=%s params=sigma=1.5", path);
  g_autoptr (Frame) mine = filter_frame (in, properties, RGBA, STRIDES_ALIGNED);
  g_autoptr (Frame) built_in = filter_frame (in, "ops=\"blur(sigma=1.5)\"", RGBA, STRIDES_ALIGNED);

  fail_unless (memcmp (mine->bytes, built_in->bytes, mine->info.size) == 0);
  fail_if (memcmp (mine->bytes, in->bytes, 16) == 0);
}
GST_END_TEST

GST_START_TEST (mistakes_at_the_start_are_errors_that_name_the_place)
{
  static const gchar *const cases[][3] = {
    { "r = 1;\r\n/* two */\r\ng = 1 +;\r\n", "", "*/bad.cu:3:*" },
    { "/*\n\n*/\n#pragma pass\nr = nowhere (1);", "", "*/bad.cu:5:*nowhere*" },
    { "\n#pragma param gain\n", "", "*/bad.cu:2: write #pragma param NAME = DEFAULT*" },
    { "#pragma param gain = 1\n", "params=gian=2",
        "There is no parameter `gian`. The parameters are: gain." },
    { "r = 1;", "params=t=2", "The code already has a `t`.*" },
    { "r = 1;", "params=\"v=1; r = 0\"", "*`v` must be a number*" },
    { "r = 1;", "code=\"g = 1;\"", "`code` and `location` are both set.*" },
    { "__global__ void k () {}", "", "*has a __global__ function. Set `kernel`*" },
    { "", "", "*/bad.cu is empty." },
    { "float y = 1;\nfloat r = y;", "", "*/bad.cu:2:*" },
    { "float twice (float v) { return 2 * v; }", "", "*/bad.cu has a function*" },
    { "\n#pragma pas", "", "*/bad.cu:2: there is no #pragma pas.*" },
    { "#include <math.h>", "", "*/bad.cu has an #include*" },
    { ";", "kernel=\"k (); int z\"", "`kernel` must be a function's name*" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *path = write_file ("bad.cu", cases[i][0]),
                     *properties = g_strdup_printf ("location=%s %s", path, cases[i][1]);

    filter_expect_error (RGBA, properties, NULL, GST_RESOURCE_ERROR_SETTINGS, cases[i][2]);
  }
  filter_expect_error (RGBA, "location=/no/such.cu", NULL, GST_RESOURCE_ERROR_NOT_FOUND,
      "Could not read /no/such.cu*");
  filter_expect_error (RGBA, "ops=blur params=sigma=2", NULL, GST_RESOURCE_ERROR_SETTINGS,
      "`params` is for `code` or `location`*");
}
GST_END_TEST

GST_START_TEST (a_whole_kernel_needs_a_gpu)
{
  g_setenv ("CUDARING_DEVICE", "host", TRUE);
  filter_expect_error (RGBA, "kernel=k code=\"__global__ void k (CudaRingFrames f) {}\"", NULL,
      GST_RESOURCE_ERROR_SETTINGS, "*needs a GPU*");
}
GST_END_TEST

GST_START_TEST (directives_mean_the_same_on_both_devices_and_in_every_pass)
{
  g_autoptr (Frame) in = noise ();
  g_autoptr (Pipe) pipe = filter_pipe (in, "", NULL);

  pipe_set (pipe, "filter", "code",
      "#if 1\n#define K 9\n#else\n#define K 0\n#endif\ng = sample (x, y).r;\n#pragma pass\nr = K / "
      "255.0f + 0 * sample (x, y).r;");
  assert_red (pipe, in, 9);
  for (gint n = 1; n < 5; n++) {
    g_autofree gchar *params = g_strdup_printf ("n=%d", n);

    /* The mean of 0, 20, 40 and so on, before a stage that adds 1 */
    g_object_set (pipe_get (pipe, "filter"), "code",
        "#pragma laps n\nr += 3 * lap * 20 / 255.0f; total += 3;\n#pragma pass\nr += 1 / 255.0f;",
        "params", params, NULL);
    assert_red (pipe, in, 10 * (n - 1) + 1);
  }
}
GST_END_TEST

GST_START_TEST (previous_is_never_an_older_frame)
{
  static const struct {
    const gchar *direction;
    gboolean has_code;
    gint previous;
  } steps[] = { { "identity", TRUE, 0 }, { "identity", TRUE, 0 }, { "identity", FALSE, 2 },
    { "identity", TRUE, 3 }, { "horiz", TRUE, 4 }, { "identity", TRUE, 5 }, { "horiz", TRUE, 6 },
    { "horiz", TRUE, 6 } };
  g_autoptr (Frame) in = noise ();
  g_autoptr (Pipe) pipe = filter_pipe (in, "", NULL);

  /* Turning the picture moves the code into a second pass. */
  for (guint i = 0; i < G_N_ELEMENTS (steps); i++) {
    memset (in->bytes, (gint) i, in->info.size);
    g_object_set (pipe_get (pipe, "filter"), "code",
        steps[i].has_code ? "r = previous.r; g = sample (0, 0).g;" : NULL, NULL);
    pipe_set (pipe, "filter", "video-direction", steps[i].direction);
    assert_red (pipe, in, steps[i].previous);
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("code", &tests);

  tcase_add_test (tests, code_has_its_place_its_time_and_its_parameters);
  tcase_add_test (tests, sample_reads_anywhere_and_never_outside);
  tcase_add_test (tests, a_new_value_needs_no_new_kernel);
  tcase_add_test (tests, bad_changes_leave_the_running_kernel);
  tcase_add_test (tests, one_call_changes_everything_between_two_frames);
  tcase_add_test (tests, a_file_loads_as_people_save_it);
  tcase_add_test (tests, a_built_in_operation_is_a_file_like_a_users);
  tcase_add_test (tests, mistakes_at_the_start_are_errors_that_name_the_place);
  tcase_add_test (tests, a_whole_kernel_needs_a_gpu);
  tcase_add_test (tests, directives_mean_the_same_on_both_devices_and_in_every_pass);
  tcase_add_test (tests, previous_is_never_an_older_frame);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
