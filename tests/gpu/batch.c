/* SPDX-License-Identifier: MIT */
/* Batches among streams and contexts. */
#include "batching.h"
#include "calls.h"

#define N_FRAMES 30
#define SOURCE "cudaringtestsrc num-buffers=" G_STRINGIFY (N_FRAMES) " ! "
#define PICTURE ",format=NV12,width=320,height=180"
#define ROW "3,48,64>"

/* Every row of @n_pads streams of stamped frames is what the filter gives with these @properties.
 */
static void
assert_rows_are_whole (Pipe *pipe, guint n_pads, const gchar *properties)
{
  g_autoptr (Pipe) filter =
      pipe_play (SOURCE CUDA PICTURE " ! " FILTER " %s ! tensor/strided,dims=<1," ROW " ! " APPSINK,
          properties);
  g_autoptr (GPtrArray) due = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_buffer_unref);
  guint n_rows = 0;

  while (due->len < N_FRAMES)
    g_ptr_array_add (due, pipe_pull (filter));
  for (GstBuffer *batch; (batch = pipe_pull (pipe)); gst_buffer_unref (batch)) {
    const GstCudaRingBatchMeta *meta = rows_of (batch);

    for (guint i = 0; i < meta->n_rows; i++, n_rows++)
      assert_row_equals (batch, i, due->pdata[meta->rows[i].sequence], properties);
    assert_rest_is_clear (batch, gst_buffer_get_size (due->pdata[0]));
  }
  assert_equals_int (n_rows, n_pads * N_FRAMES);
}

/* One is late on a stream of its own, one is in another context, and one in system memory. */
GST_START_TEST (frames_are_read_when_written_wherever_they_lie)
{
  g_autoptr (Pipe) pipe = pipe_new (BATCH
      " ! tensor/strided%s,dims=<7," ROW " ! " APPSINK " " SOURCE CUDA PICTURE
      " ! batch. " SOURCE CUDA PICTURE " ! identity name=late drop-allocation=true ! batch. "
      "cudaringtestsrc name=far num-buffers=%d ! " CUDA PICTURE
      " ! identity drop-allocation=true ! batch. " SOURCE "video/x-raw" PICTURE " ! batch.",
      __i__ ? "" : "(memory:CUDAMemory)", N_FRAMES);

  pipe_give_context (pipe, "far");
  pipe_probe (pipe, "late", delay_work, NULL);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  assert_rows_are_whole (pipe, 4, "");
}
GST_END_TEST

GST_START_TEST (a_batch_that_is_drawn_late_has_its_own_frames)
{
  g_autoptr (Pipe) writer = pipe_play (SOURCE CUDA PICTURE " ! " SINK " slots=2");
  g_autoptr (Pipe) pipe =
      pipe_new (BATCH " ! tensor/strided(memory:CUDAMemory),dims=<2," ROW " ! " APPSINK " " SRC
                      " ! batch. " SOURCE CUDA PICTURE " ! identity drop-allocation=true ! batch.");

  pipe_probe (pipe, "batch", delay_work, NULL);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  assert_rows_are_whole (pipe, 2, "");
  fail_if (pipe_stat (pipe, "batch", "copied") || pipe_stat (pipe, "src", "copied"));
}
GST_END_TEST

GST_START_TEST (a_whole_kernel_runs_on_each_row)
{
  g_autofree gchar *path = write_file ("halve.cu",
      "__global__ void halve (CudaRingFrames f) {\n"
      "  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + "
      "threadIdx.y;\n"
      "  for (int p = 0; p < 3 && x < f.out.width && y < f.out.height; p++)\n"
      "    ((float *) (f.out.data[p] + y * f.out.pitch[p]))[x] =\n"
      "        ((float *) (f.in.data[p] + y * f.in.pitch[p]))[x] / 2 + f.frame;\n"
      "}\n");
  g_autofree gchar *properties =
      g_strdup_printf ("location=%s kernel=halve in-place=%d", path, __i__);
  g_autoptr (Pipe) pipe =
      pipe_play (BATCH " %s ! tensor/strided,dims=<7," ROW " ! " APPSINK " " SOURCE CUDA PICTURE
                       " ! batch. " SOURCE CUDA PICTURE " ! batch.",
          properties);

  assert_rows_are_whole (pipe, 2, properties);
}
GST_END_TEST

/* A grid has at most 65,535 rows of blocks. */
GST_START_TEST (a_batch_may_be_taller_than_a_grid)
{
  g_autoptr (Pipe) pipe =
      pipe_play (BATCH " regions=true ! tensor/strided,type=uint8,dims=<1024,1,2100,2> ! " APPSINK
                       " " APPSRC " caps=" GRAY_CAPS " ! batch.");
  GstBuffer *frame = gray_buffer (77);

  for (guint i = 0; i < 1024; i++)
    gst_buffer_add_video_region_of_interest_meta (frame, NULL, i % 20, 0, 5, 1 + i % 24);
  pipe_push (pipe, frame);

  g_autoptr (GstBuffer) batch = pipe_pull (pipe);
  g_autoptr (GBytes) bytes = row_bytes (batch, 0, gst_buffer_get_size (batch));
  const guint8 *data = g_bytes_get_data (bytes, NULL);
  fail_unless (data[0] == 77 && memcmp (data, data + 1, g_bytes_get_size (bytes) - 1) == 0);
  assert_equals_uint64 (pipe_stat (pipe, "batch", "launches"), 2);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gpu-batch", &tests);

  tcase_add_loop_test (tests, frames_are_read_when_written_wherever_they_lie, 0, 2);
  tcase_add_test (tests, a_batch_that_is_drawn_late_has_its_own_frames);
  tcase_add_loop_test (tests, a_whole_kernel_runs_on_each_row, 0, 2);
  tcase_add_test (tests, a_batch_may_be_taller_than_a_grid);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
