/* SPDX-License-Identifier: MIT */
/* The compilers and their disk cache. NVRTC compiles here with or without a GPU. */
#include "filtering.h"

#include "device/cache.h"
#include "device/compilers.h"
#include "kernel/generator.h"
#include "kernel/text.h"

#include <glib/gstdio.h>
#include <unistd.h>
#include <utime.h>

#define JOB \
  "videotestsrc num-buffers=1 pattern=black ! " VIDEO ( \
      RGBA, 8, 8) " ! " FILTER " code=\"r = %d / 255.0;\" ! video/x-raw ! "

static gchar *
use_new_cache (void)
{
  gchar *folder = g_build_filename (rig_folder (), "cache", NULL);

  g_setenv ("CUDARING_CACHE_DIR", folder, TRUE);
  return folder;
}

static GPtrArray *
list_files (const gchar *folder)
{
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);

  for (const gchar *name; dir && (name = g_dir_read_name (dir));)
    g_ptr_array_add (paths, g_build_filename (folder, name, NULL));
  return paths;
}

static guint
count_files (const gchar *folder)
{
  g_autoptr (GPtrArray) paths = list_files (folder);

  return paths->len;
}

static GStatBuf
status_of (const gchar *path)
{
  GStatBuf status;

  fail_unless (g_stat (path, &status) == 0);
  return status;
}

static void
assert_runs (guint8 red)
{
  g_autoptr (Pipe) pipe = pipe_play (JOB APPSINK, red);
  g_autoptr (GstBuffer) buffer = pipe_pull (pipe);

  fail_unless (gst_buffer_memcmp (buffer, 0, &red, 1) == 0);
}

GST_START_TEST (an_entry_is_private_reused_and_replaced_if_damaged)
{
  g_autofree gchar *folder = use_new_cache (), *contents = NULL;
  gsize size;

  assert_runs (1);
  g_autoptr (GPtrArray) paths = list_files (folder);
  assert_equals_int (paths->len, 1);
  const gchar *path = paths->pdata[0];
  GStatBuf before = status_of (path);
  assert_equals_int ((before.st_mode | status_of (folder).st_mode) & 077, 0);
  assert_runs (1);
  assert_equals_uint64 (status_of (path).st_ino, before.st_ino);

  fail_unless (g_file_get_contents (path, &contents, &size, NULL));
  contents[size / 2] ^= 1;
  for (gsize i = 0; i < 3; i++) {
    fail_unless (g_file_set_contents (path, contents, (gssize) (size * i / 2), NULL));
    ino_t damaged = status_of (path).st_ino;
    assert_runs (1);
    fail_unless (
        status_of (path).st_ino != damaged && status_of (path).st_size > (gssize) size / 2);
  }
  assert_runs (2);
  assert_equals_int (count_files (folder), 2);
}
GST_END_TEST

GST_START_TEST (several_processes_fill_it_at_once)
{
  g_autofree gchar *folder = use_new_cache ();
  GSubprocess *processes[4];

  for (guint i = 0; i < G_N_ELEMENTS (processes); i++)
    processes[i] = launch (NULL, JOB "fakesink", 7);
  for (guint i = 0; i < G_N_ELEMENTS (processes); i++)
    fail_unless (launch_succeeds (processes[i]));
  assert_runs (7);
  assert_equals_int (count_files (folder), 1);
}
GST_END_TEST

GST_START_TEST (the_least_used_entries_go_and_other_files_stay)
{
  g_autofree gchar *folder = use_new_cache ();
  g_autoptr (GPtrArray) paths = g_ptr_array_new_with_free_func (g_free);

  fail_unless (g_mkdir (folder, 0700) == 0);
  for (gint i = 0; i < 4; i++) {
    g_autofree gchar *name = g_strdup_printf (i ? "cache/%064d.kernel" : "cache/%064d.txt", i);
    gchar *path = write_file (name, "");

    fail_unless (truncate (path, (off_t) CUDARING_CACHE_BYTES / 5 * 2) == 0 &&
        g_utime (path, &(struct utimbuf){ i, i }) == 0);
    g_ptr_array_add (paths, path);
  }
  assert_runs (1);
  for (guint i = 0; i < 4; i++)
    assert_equals_int (g_file_test (paths->pdata[i], G_FILE_TEST_EXISTS), i != 1);
}
GST_END_TEST

GST_START_TEST (a_folder_that_others_can_write_is_not_used)
{
  g_autofree gchar *folder = use_new_cache ();

  fail_unless (g_mkdir (folder, 0700) == 0 && g_chmod (folder, 0777) == 0);
  assert_runs (1);
  assert_equals_int (count_files (folder), 0);
  g_setenv ("CUDARING_CACHE_DIR", "/dev/null/cache", TRUE);
  assert_runs (1);
}
GST_END_TEST

GST_START_TEST (without_a_compiler_only_the_filter_fails)
{
  g_setenv ("GST_CUDA_NVRTC_LIBNAME", "libnvrtc.so.0", TRUE);
  g_setenv ("PATH", rig_folder (), TRUE);
  filter_expect_error (VIDEO (RGBA, 8, 8), "ops=invert", NULL, GST_RESOURCE_ERROR_NOT_FOUND,
      rig_has_gpu () ? "libnvrtc.so.0 could not be loaded*" : "*need a C compiler called `cc`*");

  g_autoptr (Pipe) writer =
      pipe_play ("videotestsrc num-buffers=5 ! " VIDEO (NV12, 64, 48) " ! " SINK),
                   reader = pipe_play (SRC " ! " FILTER " ! fakesink");
  pipe_wait_for_eos (writer);
  pipe_wait_for_eos (reader);
  assert_equals_uint64 (pipe_stat (reader, "filter", "delivered"), 5);
}
GST_END_TEST

/* NULL, or the compiler's message */
static gchar *
compile_for_cuda (const gchar *in, const gchar *out, const CudaRingRecipe *recipe,
    GstVideoOrientationMethod direction, guint architecture, CudaRingJob job)
{
  g_autoptr (CudaRingChain) chain = cudaring_chain_new (recipe, NULL, NULL);
  g_autoptr (GstCaps) in_caps = gst_caps_from_string (in), out_caps = gst_caps_from_string (out);
  CudaRingFraming framing = { .direction = direction, .fit = CUDARING_FIT_LETTERBOX };
  CudaRingFrames frames = { .in.pitch = { direction ? 3 : 0 }, .out.pitch = { direction ? 6 : 0 } };
  g_autoptr (GError) error = NULL;
  GstVideoInfo info;

  job.on_gpu = TRUE;
  fail_unless (chain && gst_video_info_from_caps (&info, in_caps));
  cudaring_format_from_video (&job.in, &info);
  if (!cudaring_format_from_tensor (&job.out, gst_caps_get_structure (out_caps, 0),
          &(CudaRingTensorStyle){ .std = { 1, 2, 3 } }, NULL, NULL)) {
    fail_unless (gst_video_info_from_caps (&info, out_caps));
    cudaring_format_from_video (&job.out, &info);
  }
  fail_unless (cudaring_geometry_init (&job.geometry, &framing, &job.in,
      &(CudaRingBox){ .size = { job.in.size[0], job.in.size[1] } }, &job.out, NULL));

  g_autoptr (GArray) passes = cudaring_passes_plan (&job, chain, &frames, NULL);
  fail_unless (passes->len > 0);
  for (guint i = 0; i < passes->len; i += 1 + g_array_index (passes, CudaRingPass, i).has_twin) {
    g_autofree gchar *text =
        cudaring_generate (&g_array_index (passes, CudaRingPass, i), chain, TRUE);
    g_autoptr (GBytes) code =
        cudaring_nvrtc_compile (&(CudaRingKernelSource){ .text = text }, architecture, &error);

    if (!code)
      return g_strdup (error->message);
    fail_unless (memcmp (g_bytes_get_data (code, NULL), "\177ELF", 4) == 0);
  }
  return NULL;
}

GST_START_TEST (nvrtc_compiles_every_kind_of_kernel)
{
  static const gchar *const pairs[][2] = {
    { VIDEO (NV12, 3840, 2160), VIDEO (RGBA, 3840, 2160) },
    { VIDEO (RGB, 321, 321),
        VIDEO (P010_10LE, 321, 321) ",colorimetry=bt2020,chroma-site=cosited" },
    { VIDEO (NV12, 1920, 1080), "tensor/strided,type=float16,dims=<1,3,640,640>" },
    { VIDEO (VUYA, 8000, 600), VIDEO (YUY2, 11, 11) ",colorimetry=bt709" },
    { VIDEO (NV12, 1920, 1080), VIDEO (I420, 1280, 720) },
    { VIDEO (ARGB64, 1920, 1080), VIDEO (RGB10A2_LE, 700, 700) },
  };
  const CudaRingRecipe nothing = { .ops = NULL };

  for (guint i = 0; i < 2 * G_N_ELEMENTS (pairs); i++)
    assert_equals_string (compile_for_cuda (pairs[i / 2][0], pairs[i / 2][1], &nothing, i % 2,
                              i % 2 ? 75 : 90, (CudaRingJob){}),
        NULL);

  g_auto (GStrv) names = cudaring_text_list_operations ();
  g_autofree gchar *cube = write_file (
      "a.cube", "LUT_3D_SIZE 2\n0 0 0\n0 0 0\n0 0 0\n0 0 0\n0 0 0\n0 0 0\n0 0 0\n0 0 0");
  g_autofree gchar *lut = g_strdup_printf ("lut(file=%s)", cube);
  for (gchar **name = names; *name; name++)
    assert_equals_string (compile_for_cuda (VIDEO (RGBA, 64, 64), VIDEO (RGBA, 64, 64),
                              &(CudaRingRecipe){ .ops = g_str_equal (*name, "lut") ? lut : *name },
                              0, 90, (CudaRingJob){}),
        NULL);

  CudaRingCode code = { .name = "d\xc3\xa9j\xc3\xa0 (1).cu",
    .text = "r = min (r, 1);\nif (x) return;\ng = 1 +;" };
  g_autofree gchar *message = compile_for_cuda (VIDEO (RGBA, 64, 64), VIDEO (RGBA, 64, 64),
      &(CudaRingRecipe){ .code = &code }, 0, 90, (CudaRingJob){});
  fail_unless (g_pattern_match_simple ("*\nd\xc3\xa9j\xc3\xa0 (1).cu:3: error*1 error*", message),
      "%s", message);
}
GST_END_TEST

GST_START_TEST (nvrtc_compiles_the_kernels_of_batches)
{
  static const gchar *const cases[][3] = {
    { VIDEO (NV12, 1920, 1080), "3,640,640", NULL },
    { VIDEO (VUYA, 8000, 600), "3,33,700", "boxes, blur(sigma=1)" },
    { VIDEO (I420, 64, 64), "3,64,64", NULL },
    { VIDEO (RGB, 100, 50), "1,200,200", NULL },
    { VIDEO (P010_10LE, 300, 300), "1,64,64", NULL },
  };

  for (guint i = 0; i < 2 * G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *out =
        g_strdup_printf ("tensor/strided,type=float16,dims=<1,%s>", cases[i / 2][1]);
    CudaRingJob job = { .method = i / 2, .is_batched = TRUE, .roams = i % 2 == 1 };

    assert_equals_string (
        compile_for_cuda (cases[i / 2][0], out, &(CudaRingRecipe){ .ops = cases[i / 2][2] }, 0,
            i % 4 < 2 ? 90 : 75, job),
        NULL);
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("cache", &tests);

  tcase_add_test (tests, an_entry_is_private_reused_and_replaced_if_damaged);
  tcase_add_test (tests, several_processes_fill_it_at_once);
  tcase_add_test (tests, the_least_used_entries_go_and_other_files_stay);
  tcase_add_test (tests, a_folder_that_others_can_write_is_not_used);
  tcase_add_test (tests, without_a_compiler_only_the_filter_fails);
  tcase_add_test (tests, nvrtc_compiles_every_kind_of_kernel);
  tcase_add_test (tests, nvrtc_compiles_the_kernels_of_batches);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
