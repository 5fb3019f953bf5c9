/* SPDX-License-Identifier: MIT */
/* Layouts, transfer plans and the statistics, without elements. */
#include "rig.h"

#include "cudaring/copier.h"
#include "cudaring/surface.h"
#include "device/plan.h"

GST_START_TEST (every_format_copies_between_any_layouts)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  CudaRingStats *stats = cudaring_stats_new ();
  CudaRingCopier *copier = cudaring_copier_new (NULL, stats);
  guint n_formats;
  const GstVideoFormat *formats = gst_video_formats_raw (&n_formats);

  for (guint i = 0; i < n_formats * 24; i++) {
    /* Now and then, one so large that threads share it */
    gint limit = i % 97 == 0 ? 1600 : i % 3 ? 200 : 5;
    gint width = g_rand_int_range (random, 1, limit);
    GstVideoInfo info = picture_info (formats[i / 24], width, g_rand_int_range (random, 1, limit));
    g_autoptr (GstBuffer) from = picture_new (&info, i % N_PICTURE_STYLES, random);
    g_autoptr (GstBuffer) to =
        picture_new (&info, g_rand_int_range (random, 0, N_PICTURE_STYLES), random);
    g_autoptr (GError) error = NULL;

    fail_unless (
        cudaring_copier_copy (copier, &info, from, to, &error) && pixels_equal (from, to, &info),
        "%s %dx%d: %s", GST_VIDEO_INFO_NAME (&info), info.width, info.height,
        error ? error->message : "differs");
  }
  cudaring_copier_free (copier);
  cudaring_stats_free (stats);
}
GST_END_TEST

static void
run_part (CudaRingPlan *plan, guint part, guint n_parts, gconstpointer src, gpointer dst)
{
  g_autoptr (CudaRingDevice) host = cudaring_device_new_host ();

  fail_unless (cudaring_plan_run_parts (plan, part, part + 1, n_parts, host, NULL, src, dst, NULL));
}

/* The staging memory is wiped after each part, so a part that needed another would show. Comparing
 * whole buffers shows a write to the padding too. */
GST_START_TEST (a_chain_run_in_parts_equals_the_plan)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (4);
  g_autoptr (CudaRingDevice) host = cudaring_device_new_host ();
  CudaRingPlan plan = { .pieces = NULL }, first = plan, second = plan;
  guint n_formats;
  const GstVideoFormat *formats = gst_video_formats_raw (&n_formats);

  for (guint i = 0; i < n_formats * 9; i++) {
    static const PictureStyle styles[] = { PICTURE_PLAIN, PICTURE_PADDED, PICTURE_BOTTOM_UP };
    gint width = g_rand_int_range (random, 1, 150);
    GstVideoInfo info = picture_info (formats[i / 9], width, g_rand_int_range (random, 1, 90));
    g_autoptr (GstBuffer) src = picture_new (&info, styles[i % 3], random),
                          whole = picture_new (&info, styles[i / 3 % 3], random),
                          chained = gst_buffer_copy_deep (whole);
    g_auto (CudaRingSurface) from = {}, to = {}, other = {};
    guint n_parts = g_rand_int_range (random, 1, 9);

    fail_unless (cudaring_surface_map (&from, src, &info, GST_MAP_READ, NULL) &&
        cudaring_surface_map (&to, whole, &info, GST_MAP_READWRITE, NULL) &&
        cudaring_surface_map (&other, chained, &info, GST_MAP_READWRITE, NULL));
    cudaring_plan_update (&plan, &from.layout, &to.layout);
    fail_if (cudaring_plan_update (&plan, &from.layout, &to.layout));
    cudaring_plan_chain (&plan, &first, &second);
    fail_unless (cudaring_plan_run (&plan, host, NULL, from.data, to.data, NULL));

    g_autofree guint8 *staging = g_malloc (plan.size);
    for (guint part = n_parts; part-- > 0;) {
      memset (staging, (int) part, plan.size);
      run_part (&first, part, n_parts, from.data, staging);
      run_part (&second, part, n_parts, staging, other.data);
    }
    fail_unless (memcmp (to.frame.map[0].data, other.frame.map[0].data, to.frame.map[0].size) == 0,
        "%s %dx%d in %u parts", GST_VIDEO_INFO_NAME (&info), info.width, info.height, n_parts);
  }
  cudaring_plan_clear (&plan);
  cudaring_plan_clear (&first);
  cudaring_plan_clear (&second);
}
GST_END_TEST

static void
assert_one_piece (const GstVideoInfo *from, const GstVideoInfo *to, gsize width, gsize rows)
{
  CudaRingPlan plan = { .pieces = NULL };

  cudaring_plan_update (&plan, from, to);
  assert_equals_int (plan.pieces->len, 1);
  assert_equals_uint64 (g_array_index (plan.pieces, CudaRingPiece, 0).width, width);
  assert_equals_uint64 (g_array_index (plan.pieces, CudaRingPiece, 0).rows, rows);
  cudaring_plan_clear (&plan);
}

GST_START_TEST (neighbouring_pieces_merge)
{
  GstVideoInfo plain, pitched;

  gst_video_info_set_format (&plain, GST_VIDEO_FORMAT_I420, 1920, 1080);
  assert_one_piece (&plain, &plain, 3110400, 1);

  gst_video_info_set_format (&plain, GST_VIDEO_FORMAT_NV12, 1920, 1080);
  pitched = plain;
  cudaring_layout_make_pitched (&pitched);
  assert_equals_int (pitched.stride[1], 2048);
  assert_one_piece (&plain, &pitched, 1920, 1620);
}
GST_END_TEST

GST_START_TEST (planes_outside_the_memory_are_refused)
{
  GstVideoInfo layout;

  gst_video_info_set_format (&layout, GST_VIDEO_FORMAT_NV12, 64, 48);
  fail_unless (cudaring_layout_fits (&layout, layout.size));
  fail_if (cudaring_layout_fits (&layout, layout.size - 1));
  layout.stride[0] = 63;
  fail_if (cudaring_layout_fits (&layout, layout.size));
  layout.stride[0] = -64;
  fail_if (cudaring_layout_fits (&layout, layout.size));
  layout.stride[0] = 64;
  layout.offset[1] = G_MAXSIZE - 100;
  fail_if (cudaring_layout_fits (&layout, layout.size));
}
GST_END_TEST

GST_START_TEST (times_are_summarised)
{
  static const struct {
    const gchar *field;
    gdouble value, tolerance;
  } expected[] = {
    { "wait-min", 1000, 0 },
    { "wait-max", 1000000, 0 },
    { "wait-mean", 500500, 0 },
    { "wait-deviation", 288675, 0 },
    { "wait-p50", 500000, 0.032 },
    { "wait-p99", 990000, 0.032 },
    { "return-p99", 0, 0 },
  };
  CudaRingStats *stats = cudaring_stats_new ();

  for (guint64 i = 1000; i > 0; i--)
    cudaring_stats_time (stats, CUDARING_TIME_WAIT, i * 1000);

  g_autoptr (GstStructure) structure = cudaring_stats_to_structure (stats, 0);
  for (guint i = 0; i < G_N_ELEMENTS (expected); i++) {
    guint64 value;

    fail_unless (gst_structure_get_uint64 (structure, expected[i].field, &value));
    fail_unless (
        ABS ((gdouble) value - expected[i].value) <= expected[i].value * expected[i].tolerance,
        "%s is %" G_GUINT64_FORMAT, expected[i].field, value);
  }
  cudaring_stats_free (stats);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("plan", &tests);

  tcase_add_test (tests, every_format_copies_between_any_layouts);
  tcase_add_test (tests, a_chain_run_in_parts_equals_the_plan);
  tcase_add_test (tests, neighbouring_pieces_merge);
  tcase_add_test (tests, planes_outside_the_memory_are_refused);
  tcase_add_test (tests, times_are_summarised);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
