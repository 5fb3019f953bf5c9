/* SPDX-License-Identifier: MIT */
/* The pixels of cudaringbatch's rows, beside the filter's. */
#include "batching.h"

#include "kernel/taps.h"

#include <math.h>

#define N_INPUTS 5

static void
free_frames (Frame **frames, guint n)
{
  for (guint i = 0; i < n; i++)
    frame_free (frames[i]);
}

static const struct {
  const gchar *properties, *type, *dims;
} looks[] = {
  { "fit=letterbox mean=0.485,0.456,0.406 std=0.229,0.224,0.225", "float16", "3,64,96" },
  { "method=bilinear layout=nhwc channel-order=bgr", "uint8", "45,63,3" },
  { "method=lanczos fit=crop", "float32", "3,37,41" },
  { "method=nearest fit=letterbox pad-color=0,0,0", "bfloat16", "1,80,80" },
  { "method=bicubic ops=\"invert, blur(sigma=1), sharpen\" params=\"k=0.5\" code=\"r = k * g;\"",
      "float32", "3,48,64" },
};

static gchar *
caps_of_look (guint look, guint n_rows)
{
  return g_strdup_printf (
      "tensor/strided,type=%s,dims=<%u,%s>", looks[look].type, n_rows, looks[look].dims);
}

GST_START_TEST (every_row_is_what_the_filter_gives)
{
  static const gchar *const inputs[N_INPUTS] = { VIDEO (NV12, 320, 180), VIDEO (NV12, 64, 48),
    VIDEO (I420, 203, 161) ",colorimetry=bt709,chroma-site=jpeg", VIDEO (BGR, 50, 200),
    VIDEO (P010_10LE, 128, 72) ",colorimetry=bt2020,pixel-aspect-ratio=4/3" };
  g_autoptr (GRand) random = g_rand_new_with_seed (__i__);
  g_autofree gchar *one = caps_of_look (__i__, 1), *all = caps_of_look (__i__, N_INPUTS + 2);
  Frame *frames[N_INPUTS];

  for (guint i = 0; i < N_INPUTS; i++)
    frames[i] = frame_new (inputs[i], i % 2, random);

  g_autoptr (Pipe) pipe = batch_pipe (frames, N_INPUTS, looks[__i__].properties, all);
  for (guint i = 0; i < N_INPUTS; i++)
    batch_push (pipe, i, frame_to_buffer (frames[i]), 0);
  batch_end (pipe, N_INPUTS);

  g_autoptr (GstBuffer) batch = pipe_pull (pipe);
  assert_equals_int (rows_of (batch)->n_rows, N_INPUTS);
  for (guint i = 0; i < N_INPUTS; i++) {
    const GstCudaRingRow *row = &rows_of (batch)->rows[i];
    g_autoptr (GstBuffer) due =
        filter_tensor (frames[i], frame_to_buffer (frames[i]), looks[__i__].properties, one);
    const GstCudaRingMapMeta *map = gst_buffer_get_cuda_ring_map_meta (due);

    assert_row_equals (batch, i, due, inputs[i]);
    assert_rest_is_clear (batch, gst_buffer_get_size (due));
    fail_unless (row->pad == (gint) i && row->region == -1 && !row->channel && row->pts == 0);
    fail_unless (row->width == frames[i]->info.width && row->height == frames[i]->info.height);
    for (guint k = 0; k < 6; k++)
      fail_unless (row->matrix[k] == map->matrix[k]);
    fail_unless (memcmp (&row->picture, &map->picture, sizeof row->picture) == 0 &&
        memcmp (&row->source, &map->source, sizeof row->source) == 0);
  }
  fail_if (pipe_pull (pipe));
  free_frames (frames, N_INPUTS);
}
GST_END_TEST

GST_START_TEST (inputs_of_one_kind_share_each_launch)
{
  static const gchar *const properties[] = { "", "ops=\"blur(sigma=1)\"" };
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  Frame *frames[12];

  for (guint i = 0; i < 12; i++)
    frames[i] = frame_new (VIDEO (NV12, 192, 108), STRIDES_ALIGNED, random);

  g_autoptr (Pipe) pipe =
      batch_pipe (frames, 12, properties[__i__], "tensor/strided,dims=<12,3,64,64>");
  g_autoptr (Pipe) filter =
      filter_pipe (frames[0], properties[__i__], "tensor/strided,dims=<1,3,64,64>");
  for (guint i = 0; i < 12; i++)
    batch_push (pipe, i, frame_to_buffer (frames[i]), 0);

  g_autoptr (GstBuffer) batch = pipe_pull (pipe);
  for (guint i = 0; i < 12; i++) {
    pipe_push (filter, frame_to_buffer (frames[i]));
    g_autoptr (GstBuffer) due = pipe_pull (filter);
    assert_row_equals (batch, i, due, properties[__i__]);
  }
  assert_equals_uint64 (pipe_stat (pipe, "batch", "launches"), __i__ ? 3 : 1);
  assert_equals_uint64 (pipe_stat (pipe, "batch", "kernels"), __i__ ? 3 : 1);
  free_frames (frames, 12);
}
GST_END_TEST

static GstBuffer *
decorate (const Frame *frame, guint number)
{
  GstBuffer *buffer = frame_to_buffer (frame);

  GST_BUFFER_PTS (buffer) = number * GST_SECOND / 30;
  gst_buffer_add_video_region_of_interest_meta (buffer, "a", 5 * number, 20, 30, 25);
  if (number / 2 == 1) {
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta (buffer);

    *crop = (GstVideoCropMeta){ crop->meta, number, 4, 70 + number, 50 };
  }
  return buffer;
}

/* Each stream has its own time, count, past, regions and crop, though one batch has many of its
 * frames. */
GST_START_TEST (a_stream_is_drawn_as_by_a_filter_of_its_own)
{
  static const gchar *const properties[] = { "code=\"r = t; g = frame / 16.0;\"", "ops=difference",
    "ops=boxes", "ops=\"sobel, median\"" };
  g_autoptr (GRand) random = g_rand_new_with_seed (2);
  Frame *frames[14];

  for (guint i = 0; i < 14; i++)
    frames[i] = frame_new (VIDEO (NV12, 96, 64), STRIDES_ALIGNED, random);

  g_autoptr (Pipe) pipe =
      batch_pipe (frames, 2, properties[__i__], "tensor/strided,dims=<7,3,40,48>");
  g_autoptr (Pipe)
      even = filter_pipe (frames[0], properties[__i__], "tensor/strided,dims=<1,3,40,48>"),
      odd = filter_pipe (frames[0], properties[__i__], "tensor/strided,dims=<1,3,40,48>");
  for (guint i = 0; i < 14; i++)
    batch_push (pipe, i % 2, decorate (frames[i], i / 2), i / 2);

  for (guint first = 0; first < 14; first += 7) {
    g_autoptr (GstBuffer) batch = pipe_pull (pipe);

    for (guint i = first; i < first + 7; i++) {
      pipe_push (i % 2 ? odd : even, decorate (frames[i], i / 2));
      g_autoptr (GstBuffer) due = pipe_pull (i % 2 ? odd : even);
      assert_row_equals (batch, i - first, due, properties[__i__]);
    }
  }
  free_frames (frames, 14);
}
GST_END_TEST

/* A region's weights are worked out in single precision, and a frame's in double. */
static void
assert_region_matches (
    GstBuffer *batch, guint index, const Frame *frame, const gchar *properties, const gchar *caps)
{
  const GstCudaRingRow *row = &rows_of (batch)->rows[index];
  const GstVideoRectangle *box = &row->source;
  g_autofree gchar *cropped =
      g_strdup_printf ("%s crop-left=%d crop-top=%d crop-right=%d crop-bottom=%d", properties,
          box->x, box->y, row->width - box->x - box->w, row->height - box->y - box->h);
  g_autoptr (GstBuffer) tensor = filter_tensor (frame, frame_to_buffer (frame), cropped, caps);
  gsize size = gst_buffer_get_size (tensor);
  g_autoptr (GBytes) got = row_bytes (batch, index, size), due = row_bytes (tensor, 0, size);
  const gfloat *a = g_bytes_get_data (got, NULL), *b = g_bytes_get_data (due, NULL);

  for (gsize i = 0; i < size / sizeof *a; i++) {
    if (!(fabsf (a[i] - b[i]) <= (strstr (properties, "ops") ? 1e-4F : 4e-6F)))
      fail ("%s: element %zu is %.8f, and the filter's is %.8f", cropped, i, a[i], b[i]);
  }
}

static const struct {
  const gchar *in, *properties, *dims;
} region_cases[] = {
  { VIDEO (NV12, 1300, 420), "", "3,70,56" },
  { VIDEO (I420, 1301, 421) ",chroma-site=jpeg", "method=lanczos fit=letterbox", "3,37,41" },
  { VIDEO (RGB, 1300, 420), "method=bilinear layout=nhwc", "40,600,3" },
  { VIDEO (YUY2, 1300, 420), "method=nearest fit=letterbox", "3,64,64" },
  { VIDEO (NV12, 1300, 420), "method=bicubic", "1,64,64" },
  { VIDEO (NV12, 1300, 420), "ops=sharpen", "3,64,64" },
};

GST_START_TEST (a_region_is_what_the_filter_gives_for_that_crop)
{
  /* All of it, one pixel, a row's own size, and thin ones */
  static const GstVideoRectangle special[] = { { 0, 0, 1300, 420 }, { 1299, 419, 1, 1 },
    { 11, 7, 64, 64 }, { 3, 5, 2, 400 }, { 8, 2, 1200, 3 } };
  g_autoptr (GRand) random = g_rand_new_with_seed (__i__);
  g_autoptr (Frame) frame = frame_new (region_cases[__i__].in, __i__ % 2, random);
  g_autofree gchar *properties =
      g_strconcat ("regions=true ", region_cases[__i__].properties, NULL);
  g_autofree gchar *one = g_strdup_printf ("tensor/strided,dims=<1,%s>", region_cases[__i__].dims),
                   *all = g_strdup_printf ("tensor/strided,dims=<9,%s>", region_cases[__i__].dims);
  g_autoptr (Pipe) pipe = batch_pipe (&frame, 1, properties, all);
  GstBuffer *buffer = frame_to_buffer (frame);

  for (guint i = 0; i < 9; i++) {
    GstVideoRectangle box = i < G_N_ELEMENTS (special)
        ? special[i]
        : (GstVideoRectangle){ g_rand_int_range (random, 0, 900), g_rand_int_range (random, 0, 100),
            g_rand_int_range (random, 4, 400), g_rand_int_range (random, 4, 300) };

    gst_buffer_add_video_region_of_interest_meta (buffer, NULL, box.x, box.y, box.w, box.h);
  }
  batch_push (pipe, 0, buffer, 0);

  g_autoptr (GstBuffer) batch = pipe_pull (pipe);
  for (guint i = 0; i < 9; i++)
    assert_region_matches (batch, i, frame, region_cases[__i__].properties, one);
}
GST_END_TEST

GST_START_TEST (regions_of_any_size_take_one_kernel_and_one_launch)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (3);
  g_autoptr (Frame) frame = frame_new (VIDEO (NV12, 1280, 720), STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe =
      batch_pipe (&frame, 1, "regions=true fit=letterbox", "tensor/strided,dims=<256,3,32,32>");

  for (guint round = 0; round < 3; round++) {
    GstBuffer *buffer = frame_to_buffer (frame);

    for (guint i = 0; i < 256; i++)
      gst_buffer_add_video_region_of_interest_meta (buffer, NULL,
          g_rand_int_range (random, 0, 1280), g_rand_int_range (random, 0, 720),
          g_rand_int_range (random, 1, 200), g_rand_int_range (random, 1, 200));
    batch_push (pipe, 0, buffer, round);

    g_autoptr (GstBuffer) batch = pipe_pull (pipe);
    assert_region_matches (batch, 255, frame, "fit=letterbox", "tensor/strided,dims=<1,3,32,32>");
    assert_equals_uint64 (pipe_stat (pipe, "batch", "launches"), 1);
  }
  assert_equals_uint64 (pipe_stat (pipe, "batch", "kernels"), 1);
}
GST_END_TEST

/* Too few would leave source rows out of a region, with no other sign. */
GST_START_TEST (a_region_has_room_for_all_its_steps)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (4);

  for (guint i = 0; i < 4000; i++) {
    gint from = g_rand_int_range (random, 1, i % 4 ? 300 : 2000),
         to = g_rand_int_range (random, 1, 100);
    gint low = g_rand_int_range (random, 0, 2), first = g_rand_int_range (random, 0, 6);
    gdouble pitch = (gdouble) from / to;
    CudaRingAxis axis = { i % 5, low + (0.5 - first) * pitch, pitch, low, low + from, first,
      first + to, to + 6 };
    gint period = g_rand_int_range (random, 1, 3);
    CudaRingDescent descent = { { period, g_rand_int_range (random, 0, period), FALSE },
      (axis.size + 3) / 4, 1 };
    CudaRingTaps exact = {}, outline = {};

    g_bytes_unref (cudaring_taps_build (&exact, &axis, &axis, &descent));
    cudaring_taps_outline (&outline, &axis, &axis, 1);
    if (outline.n_steps < exact.n_steps)
      fail ("%d to %d rows by method %d take %d steps, not %d", from, to, axis.method,
          exact.n_steps, outline.n_steps);
  }
}
GST_END_TEST

GST_START_TEST (regions_are_clamped_skipped_and_carried_over)
{
  static const gint boxes[][4] = { { -5, -6, 15, 16 }, { 32, 0, 5, 5 }, { 4, 4, 0, 9 },
    { 30, 20, G_MAXINT, -1 }, { -9, 0, 9, 9 }, { 1, 2, 3, 4 }, { 0, 0, 32, 24 } };
  static const struct {
    gint region;
    GstVideoRectangle source;
  } due[] = { { 0, { 0, 0, 10, 10 } }, { 3, { 30, 20, 2, 4 } }, { 5, { 1, 2, 3, 4 } },
    { 6, { 0, 0, 32, 24 } } };
  g_autoptr (GRand) random = g_rand_new_with_seed (5);
  g_autoptr (Frame) frame = frame_new (GRAY_CAPS, STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = batch_pipe (&frame, 1, "regions=true", ROWS (3));
  guint n = 0;

  for (guint number = 0; number < 3; number++) {
    GstBuffer *buffer = gray_buffer (10 + number);

    for (guint i = 0; number != 1 && i < G_N_ELEMENTS (boxes); i++)
      gst_buffer_add_video_region_of_interest_meta (
          buffer, "face", boxes[i][0], boxes[i][1], boxes[i][2], boxes[i][3])
          ->id = (gint) (7 * i);
    batch_push (pipe, 0, buffer, number);
  }
  batch_end (pipe, 1);

  for (GstBuffer *batch; (batch = pipe_pull (pipe)); gst_buffer_unref (batch)) {
    assert_equals_int (rows_of (batch)->n_rows, MIN (8 - n, 3));
    assert_rest_is_clear (batch, ROW_SIZE);
    for (guint i = 0; i < rows_of (batch)->n_rows; i++, n++) {
      const GstCudaRingRow *row = &rows_of (batch)->rows[i];

      fail_unless (
          row->sequence == (guint64) n / 4 * 2 && level_of (batch, i) == 10 + row->sequence);
      fail_unless (row->region == due[n % 4].region && row->region_id == 7 * row->region);
      fail_unless (memcmp (&row->source, &due[n % 4].source, sizeof row->source) == 0);
      assert_equals_int (row->n_left, 3 - n % 4);
      assert_equals_string (row->label, "face");
    }
  }
  assert_equals_int (n, 8);
  assert_equals_uint64 (pipe_stat (pipe, "batch", "frames"), 3);
  assert_equals_uint64 (pipe_stat (pipe, "batch", "rows"), 8);
}
GST_END_TEST

GST_START_TEST (boxes_map_back_through_the_padding)
{
  g_autoptr (Pipe) pipe = pipe_play ("videotestsrc num-buffers=1 ! " VIDEO (
      NV12, 320, 180) " ! " BATCH " fit=letterbox ! tensor/strided,dims=<1,3,64,64> ! " APPSINK);
  g_autoptr (GstBuffer) batch = pipe_pull (pipe);
  gdouble boxes[] = { 8, 16, 32, 32, -3, 0, 70, 64 }, due[] = { 40, 10, 160, 90, 0, 0, 320, 180 };

  gst_cuda_ring_row_to_source (rows_of (batch)->rows, boxes, 2);
  for (guint i = 0; i < G_N_ELEMENTS (boxes); i++)
    assert_equals_float (boxes[i], due[i]);
}
GST_END_TEST

GST_START_TEST (settings_change_between_batches_and_a_bad_one_is_left_out)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (6);
  g_autoptr (Frame) frame = frame_new (GRAY_CAPS, STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = batch_pipe (&frame, 1, "", ROWS (4));
  static const gchar *const changes[][2] = { { "ops", "invert" }, { "code", "r = ;" },
    { "code", "" }, { "ops", "" } };
  static const guint8 due[] = { 55, 200, 200, 200, 55 };

  for (guint round = 0; round < 5; round++) {
    for (guint i = 0; i < 4; i++) {
      batch_push (pipe, 0, gray_buffer (55), 4 * round + i);
      wait_until (pipe_stat (pipe, "batch", "frames") > 4 * round + i);
      /* Two rows are drawn by now. */
      if (i == 2 && round < 4)
        pipe_set (pipe, "batch", changes[round][0], changes[round][1]);
    }

    g_autoptr (GstBuffer) batch = pipe_pull (pipe);
    for (guint i = 0; i < 4; i++)
      assert_equals_int (level_of (batch, i), due[round]);
  }
  assert_equals_int (pipe_count_warnings (pipe, "A change was not made.*does not compile*"), 1);
}
GST_END_TEST

GST_START_TEST (batches_that_cannot_be_made_are_refused)
{
  static const gchar *const cases[][3] = {
    { "", "dims=<2,64,64,3>", "With layout=nchw,*dims=<rows,channels,height,width>*" },
    { "", "dims=<1025,3,4,4>", "A batch has up to 1024 rows, not 1025." },
    { "", "dims=<1000,3,1000,1000>", "*under 2 GiB*" },
    { "", "dims=<1,1,1,40000>", "A row may have up to 32768 pixels a side." },
    { "mean=0.5", "type=uint8", "`mean` and `std` need a tensor of floats*" },
    { "regions=true ops=difference", "type=uint8", "A region has no previous frame*" },
    { "code=\"r = ;\"", "type=uint8", "The code does not compile*" },
    { "ops=nothing", "type=uint8", "*nothing*" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Pipe) pipe = pipe_play ("videotestsrc num-buffers=1 ! " VIDEO (NV12, 32,
                                           32) " ! " BATCH " %s ! tensor/strided,%s ! fakesink",
        cases[i][0], cases[i][1]);

    pipe_expect_error (pipe, GST_RESOURCE_ERROR_SETTINGS, cases[i][2]);
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("rows", &tests);

  tcase_add_loop_test (tests, every_row_is_what_the_filter_gives, 0, G_N_ELEMENTS (looks));
  tcase_add_loop_test (tests, inputs_of_one_kind_share_each_launch, 0, 2);
  tcase_add_loop_test (tests, a_stream_is_drawn_as_by_a_filter_of_its_own, 0, 4);
  tcase_add_loop_test (
      tests, a_region_is_what_the_filter_gives_for_that_crop, 0, G_N_ELEMENTS (region_cases));
  tcase_add_test (tests, regions_of_any_size_take_one_kernel_and_one_launch);
  tcase_add_test (tests, a_region_has_room_for_all_its_steps);
  tcase_add_test (tests, regions_are_clamped_skipped_and_carried_over);
  tcase_add_test (tests, boxes_map_back_through_the_padding);
  tcase_add_test (tests, settings_change_between_batches_and_a_bad_one_is_left_out);
  tcase_add_test (tests, batches_that_cannot_be_made_are_refused);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
