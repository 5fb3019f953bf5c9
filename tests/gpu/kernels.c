/* SPDX-License-Identifier: MIT */
/* Whole kernels, and the filter beside upstream's CUDA elements. */
#include "reference.h"

#include "kernel/text.h"

#define FRAMES(n) \
  "cudaringtestsrc num-buffers=" #n " ! " CUDA ",format=RGBA,width=1283,height=719 ! "

#define EXCLUSIVE_OR \
  "__global__ void flip (CudaRingFrames f) {\n" \
  "#ifdef FIRST\n  FIRST\n#endif\n" \
  "  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;\n" \
  "  if (x < f.out.width && y < f.out.height)\n" \
  "    ((unsigned *) (f.out.data[0] + y * f.out.pitch[0]))[x] =\n" \
  "        ((unsigned *) (f.in.data[0] + y * f.in.pitch[0]))[x] ^ (unsigned) MASK;\n" \
  "}\n"

/* It inverts, and the built-in operation undoes that. */
static void
assert_inverts (const gchar *path, const gchar *properties, guint n_launches)
{
  g_autoptr (Pipe) pipe = pipe_play (FRAMES (50) FILTER
      " location=%s kernel=flip params=\"unused=1, mask=16777215\" %s ! " CUDA
      ",format=RGBA ! cudaringfilter ops=invert ! " VERIFY " ! fakesink",
      path, properties);

  pipe_assert_verified (pipe, 50);
  assert_equals_uint64 (pipe_stat (pipe, "filter", "launches"), n_launches);
}

GST_START_TEST (a_kernel_runs_in_place_or_not_and_after_operations)
{
  g_autofree gchar *path = write_file ("flip.cu",
      "\xef\xbb\xbf#include <gst/cudaring/cudaring-kernel.h>\r\n#include <cuda_fp16.h>\n#include "
      "\"mask.h\"\n" EXCLUSIVE_OR);

  g_free (write_file ("mask.h", "#define MASK f.params.mask"));
  assert_inverts (path, "", 1);
  assert_inverts (path, "in-place=true", 1);
  assert_inverts (path, "ops=\"invert, invert\"", 2);
  assert_inverts (path, "ops=\"invert, invert\" in-place=true", 2);
}
GST_END_TEST

GST_START_TEST (a_kernel_sees_the_converted_frame)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (NV12, 99, 35), STRIDES_ODD, random);
  g_autofree gchar *path = write_file ("copy.cu", "#define MASK 0\n" EXCLUSIVE_OR),
                   *properties = g_strdup_printf ("kernel=flip location=%s", path);
  g_autoptr (Frame) out = filter_frame (in, properties, VIDEO (RGBA, 64, 64), STRIDES_ALIGNED);
  g_autoptr (Image) image = image_from_frame (in, &(Way){}, 64, 64);

  assert_shows (out, image, &(Way){}, 0.51, "a copying kernel");
}
GST_END_TEST

GST_START_TEST (compiled_kernels_load)
{
  static const gchar *const kinds[] = { "ptx", "cubin", "fatbin" };
  g_autofree gchar *nvcc = g_find_program_in_path ("nvcc");
  g_autofree gchar *text = g_strconcat (cudaring_text_get_builtin ("cudaring-kernel.h"),
      "#define MASK f.params.values[1]\nextern \"C\" " EXCLUSIVE_OR
      "extern \"C\" __global__ void other (int n) {}",
      NULL);
  g_autofree gchar *source = write_file ("flip.cu", text);

  if (!nvcc) {
    g_printerr ("compiled_kernels_load is skipped: there is no nvcc\n");
    return;
  }
  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++) {
    g_autofree gchar *path = g_strdup_printf ("%s/flip.%s", rig_folder (), kinds[i]),
                     *option = g_strconcat ("--", kinds[i], NULL);
    g_autofree gchar *other = g_strdup_printf ("location=%s kernel=other", path),
                     *right = g_strdup_printf ("location=%s kernel=flip", path);
    g_autofree gchar *contents = NULL;
    gsize size;

    fail_unless (launch_succeeds (
        g_subprocess_new (0, NULL, nvcc, option, "-arch=native", source, "-o", path, NULL)));
    assert_inverts (path, "", 1);
    filter_expect_error (VIDEO (RGBA, 8, 8), other, NULL, GST_RESOURCE_ERROR_SETTINGS,
        "*There is no function*other (CudaRingFrames)*");

    fail_unless (g_file_get_contents (path, &contents, &size, NULL) &&
        g_file_set_contents (path, contents, (gssize) size / 2, NULL));
    filter_expect_error (VIDEO (RGBA, 8, 8), right, NULL, GST_RESOURCE_ERROR_SETTINGS, "*flip.*");
  }
}
GST_END_TEST

GST_START_TEST (mistakes_in_a_kernel_are_named)
{
  g_autofree gchar *path =
      write_file ("bad.cu", "__global__ void k (CudaRingFrames f)\n{\n  f.nothing = 1;\n}");
  g_autofree gchar *properties = g_strdup_printf ("kernel=k location=%s", path);

  filter_expect_error (
      VIDEO (RGBA, 8, 8), properties, NULL, GST_RESOURCE_ERROR_SETTINGS, "*bad.cu:3:*nothing*");
  g_free (write_file ("bad.cu", "__global__ void k (float *data) {}"));
  filter_expect_error (VIDEO (RGBA, 8, 8), properties, NULL, GST_RESOURCE_ERROR_SETTINGS,
      "*There is no function*k (CudaRingFrames)*");
}
GST_END_TEST

GST_START_TEST (a_kernel_in_place_changes_no_frame_that_others_have)
{
  g_autofree gchar *path = write_file ("flip.cu", "#define MASK 255\n" EXCLUSIVE_OR);
  g_autoptr (Pipe) writer = pipe_play (FRAMES (200) SINK " min-readers=2");
  g_autoptr (Pipe) changer =
      pipe_play (SRC " ! " FILTER " location=%s kernel=flip in-place=true ! fakesink", path);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink");
  g_autoptr (Pipe) tee =
      pipe_play (FRAMES (200) "tee name=t t. ! queue ! " FILTER
                              " location=%s kernel=flip in-place=true ! fakesink "
                              "t. ! queue ! " VERIFY " ! fakesink",
          path);

  pipe_assert_verified (reader, 200);
  pipe_assert_verified (tee, 200);
  pipe_wait_for_eos (changer);
}
GST_END_TEST

/* The kernel dawdles, so that whoever does not wait for it, or reuses its input, shows. */
GST_START_TEST (work_is_ordered_among_other_streams)
{
  static const gchar *const around[][2] = {
    { "tee name=t t. ! queue ! fakesink t. ! queue", "identity" },
    { "identity drop-allocation=true",
        "identity drop-allocation=true ! cudaringfilter ops=invert ! cudaringfilter ops=invert" },
    { "cudadownload ! video/x-raw ! cudaupload", "cudadownload ! video/x-raw" },
    { "cudaringfilter ! video/x-raw", "video/x-raw ! cudaupload" },
  };
  g_autofree gchar *path = write_file ("slow.cu",
      "#define MASK 0\n#define FIRST for (long long end = clock64 () + 100000; clock64 () < "
      "end;);\n" EXCLUSIVE_OR);
  g_autoptr (Pipe) pipe =
      pipe_play (FRAMES (60) "%s ! " FILTER " location=%s kernel=flip ! %s ! " VERIFY " ! fakesink",
          around[__i__][0], path, around[__i__][1]);

  pipe_assert_verified (pipe, 60);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gpu-kernels", &tests);

  tcase_add_test (tests, a_kernel_runs_in_place_or_not_and_after_operations);
  tcase_add_test (tests, a_kernel_sees_the_converted_frame);
  tcase_add_test (tests, compiled_kernels_load);
  tcase_add_test (tests, mistakes_in_a_kernel_are_named);
  tcase_add_test (tests, a_kernel_in_place_changes_no_frame_that_others_have);
  tcase_add_loop_test (tests, work_is_ordered_among_other_streams, 0, 4);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
