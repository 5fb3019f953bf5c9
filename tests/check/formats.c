/* SPDX-License-Identifier: MIT */
/* The filter's formats and colours, against the reference. */
#include "reference.h"

#include <math.h>

#define N_PAIRS 50
#define PICK(random, list) (list)[g_rand_int_range (random, 0, G_N_ELEMENTS (list))]

static const Way plain;

/* Any range, matrix and siting, at one transfer function and one set of primaries */
static gchar *
random_caps (const gchar *format, gint width, gint height, GRand *random)
{
  static const gint matrices[] = { GST_VIDEO_COLOR_MATRIX_BT709, GST_VIDEO_COLOR_MATRIX_BT709,
    GST_VIDEO_COLOR_MATRIX_BT601, GST_VIDEO_COLOR_MATRIX_BT2020 };
  static const gchar *const sites[] = { "mpeg2", "mpeg2", "jpeg", "cosited", "v-cosited" };
  gboolean is_rgb = GST_VIDEO_FORMAT_INFO_IS_RGB (
      gst_video_format_get_info (gst_video_format_from_string (format)));
  gint range = g_rand_int_range (random, 1, 3), matrix = PICK (random, matrices);

  return g_strdup_printf (
      "video/x-raw,format=%s,width=%d,height=%d,colorimetry=%d:%d:5:1,chroma-site=%s", format,
      width, height, range, is_rgb ? GST_VIDEO_COLOR_MATRIX_RGB : matrix, PICK (random, sites));
}

GST_START_TEST (every_format_goes_in_and_comes_out)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (__i__);
  g_auto (GStrv) formats = filter_formats ();

  assert_equals_int (g_strv_length (formats), 39);
  for (guint i = 0; formats[i]; i++) {
    g_autofree gchar *one = random_caps (formats[i], 139, 13, random),
                     *other = random_caps (i % 2 ? "RGBA" : "Y444_16LE", 139, 13, random);

    assert_converts (__i__ ? other : one, &plain, __i__ ? one : other,
        i % 3 ? STRIDES_ALIGNED : STRIDES_ODD, random);
  }
}
GST_END_TEST

GST_START_TEST (random_pairs_match_the_reference)
{
  static const gchar *const methods[] = { "antialias", "bilinear", "nearest", "bicubic",
    "lanczos" };
  static const gchar *const fits[] = { "stretch", "stretch", "letterbox", "crop" };
  static const gchar *const directions[] = { "identity", "identity", "identity", "90r", "180",
    "90l", "horiz", "vert", "ul-lr", "ur-ll" };
  g_auto (GStrv) formats = filter_formats ();
  /* More, for a longer run */
  guint n_pairs = g_getenv ("CUDARING_TEST_PAIRS")
      ? strtol (g_getenv ("CUDARING_TEST_PAIRS"), NULL, 10)
      : N_PAIRS;

  for (guint seed = __i__; seed < n_pairs; seed += 2) {
    g_autoptr (GRand) random = g_rand_new_with_seed (seed);
    gint width = g_rand_int_range (random, 9, 400), height = g_rand_int_range (random, 9, 90);
    gint n_formats = (gint) g_strv_length (formats);
    gint format = g_rand_int_range (random, 0, n_formats);
    g_autofree gchar *in = random_caps (formats[format], width, height, random);
    Way way = { .method = PICK (random, methods) };

    if (seed % 3 == 0) {
      way.left = g_rand_int_range (random, 0, 5);
      way.top = g_rand_int_range (random, 0, 5);
      way.right = g_rand_int_range (random, 0, 4);
      way.bottom = g_rand_int_range (random, 0, 4);
    }
    width -= way.left + way.right;
    height -= way.top + way.bottom;
    if (seed % 5 > 1) {
      way.fit = PICK (random, fits);
      way.direction = PICK (random, directions);
      width = g_rand_int_range (random, 1, 400);
      height = g_rand_int_range (random, 1, 90);
    }

    format = (format + g_rand_int_range (random, 1, n_formats)) % n_formats;
    g_autofree gchar *out = random_caps (formats[format], width, height, random);
    g_autofree gchar *square = g_strconcat (out, ",pixel-aspect-ratio=1/1", NULL);
    assert_converts (
        in, &way, square, g_rand_boolean (random) ? STRIDES_ODD : STRIDES_ALIGNED, random);
  }
}
GST_END_TEST

GST_START_TEST (the_last_row_and_column_are_right_at_any_size)
{
  static const gint sizes[][2] = { { 1, 1 }, { 3, 3 }, { 321, 241 }, { 1848, 1173 }, { 256, 16 } };
  static const gchar *const formats[] = { "NV12", "I420", "RGB" };
  g_autoptr (GRand) random = g_rand_new_with_seed (__i__);

  for (guint i = 0; i < G_N_ELEMENTS (sizes); i++) {
    g_autofree gchar *in = g_strdup_printf (
        "video/x-raw,format=%s,width=%d,height=%d", formats[__i__], sizes[i][0], sizes[i][1]);
    g_autofree gchar *out = g_strdup_printf ("video/x-raw,format=%s,width=%d,height=%d",
        formats[(__i__ + 1) % 3], sizes[i][0], sizes[i][1]);

    assert_converts (in, &plain, out, i == 2 ? STRIDES_ODD : STRIDES_ALIGNED, random);
  }
}
GST_END_TEST

static Frame *
flat_frame (const gchar *caps, const guint8 pixel[4])
{
  g_autoptr (GRand) random = g_rand_new_with_seed (0);
  Frame *frame = frame_new (caps, STRIDES_ALIGNED, random);

  for (gsize i = 0; i < frame->info.size; i++)
    frame->bytes[i] = pixel[i % 4];
  return frame;
}

GST_START_TEST (the_matrix_comes_from_the_caps)
{
  static const guint8 vuya[4] = { 240, 90, 81, 255 };
  g_autoptr (Frame) sd = flat_frame (VIDEO (VUYA, 4, 2) ",colorimetry=bt601", vuya);
  g_autoptr (Frame) hd = flat_frame (VIDEO (VUYA, 4, 2) ",colorimetry=bt709", vuya);
  g_autoptr (Frame) red = filter_frame (sd, "", VIDEO (RGBA, 4, 2), STRIDES_ALIGNED);
  g_autoptr (Frame) orange = filter_frame (hd, "", VIDEO (RGBA, 4, 2), STRIDES_ALIGNED);

  fail_unless (memcmp (red->bytes, (guint8[]){ 254, 0, 0, 255 }, 4) == 0);
  fail_unless (memcmp (orange->bytes, (guint8[]){ 255, 24, 0, 255 }, 4) == 0);
  /* The output says what it is. */
  assert_equals_int (red->info.colorimetry.primaries, GST_VIDEO_COLOR_PRIMARIES_SMPTE170M);
  assert_equals_int (orange->info.colorimetry.transfer, GST_VIDEO_TRANSFER_BT709);
}
GST_END_TEST

GST_START_TEST (repacking_yuv_changes_no_sample)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (NV12, 131, 721), STRIDES_ALIGNED, random);
  g_autoptr (Frame) deep = filter_frame (in, "", VIDEO (I420_10LE, 131, 721), STRIDES_ODD);
  g_autoptr (Frame) back = filter_frame (deep, "", VIDEO (YV12, 131, 721), STRIDES_ALIGNED);

  for (guint c = 0; c < 3; c++) {
    g_autofree guint *before = frame_get_levels (in, c), *after = frame_get_levels (back, c);

    fail_unless (memcmp (before, after,
                     sizeof (guint) * GST_VIDEO_INFO_COMP_WIDTH (&in->info, c) *
                         GST_VIDEO_INFO_COMP_HEIGHT (&in->info, c)) == 0);
  }
}
GST_END_TEST

GST_START_TEST (scaling_keeps_the_colours_that_caps_leave_to_their_size)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (NV12, 64, 720), STRIDES_ALIGNED, random);
  g_autoptr (Frame) out = filter_frame (in, "", VIDEO (NV12, 32, 360), STRIDES_ALIGNED);

  fail_unless (gst_video_colorimetry_matches (&out->info.colorimetry, GST_VIDEO_COLORIMETRY_BT709));
  assert_equals_int (out->info.chroma_site, GST_VIDEO_CHROMA_SITE_MPEG2);
}
GST_END_TEST

GST_START_TEST (primaries_and_transfer_functions_are_converted)
{
  /* From BT.2020's linear RGB to BT.709's */
  static const gdouble matrix[3][3] = { { 1.660491, -0.587641, -0.072850 },
    { -0.124550, 1.132900, -0.008349 }, { -0.018151, -0.100579, 1.118730 } };
  const gint width = __i__ ? 50 : 77;
  g_autoptr (GRand) random = g_rand_new_with_seed (2);
  g_autoptr (Frame) in =
      frame_new (VIDEO (P010_10LE, 77, 20) ",colorimetry=bt2020-10", STRIDES_ALIGNED, random);
  g_autofree gchar *caps =
      g_strdup_printf ("video/x-raw,format=RGB,width=%d,height=20,colorimetry=sRGB", width);
  g_autoptr (Frame) out = filter_frame (in, "", caps, STRIDES_ALIGNED);
  g_autoptr (Image) image = image_from_frame (in, &plain, width, 20);

  for (gint i = 0; i < width * 20; i++) {
    gdouble light[3];

    for (guint c = 0; c < 3; c++)
      light[c] =
          gst_video_transfer_function_decode (GST_VIDEO_TRANSFER_BT709, image->planes[c].values[i]);
    for (guint c = 0; c < 3; c++) {
      gdouble mixed = matrix[c][0] * light[0] + matrix[c][1] * light[1] + matrix[c][2] * light[2];

      image->planes[c].values[i] =
          gst_video_transfer_function_encode (GST_VIDEO_TRANSFER_SRGB, CLAMP (mixed, 0, 1));
    }
  }
  assert_shows (out, image, &plain, 1, caps);
}
GST_END_TEST

GST_START_TEST (hdr_is_kept_or_refused)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (2);
  g_autoptr (Frame) in =
      frame_new (VIDEO (P010_10LE, 16, 16) ",colorimetry=bt2100-pq", STRIDES_ALIGNED, random);
  g_autoptr (Frame) out = filter_frame (in, "", VIDEO (RGB10A2_LE, 16, 16), STRIDES_ALIGNED);

  assert_equals_int (out->info.colorimetry.transfer, GST_VIDEO_TRANSFER_SMPTE2084);
  filter_expect_error (VIDEO (P010_10LE, 16, 16) ",colorimetry=bt2100-pq", "",
      "video/x-raw,format=NV12,colorimetry=bt709", GST_RESOURCE_ERROR_SETTINGS,
      "*bt2100-pq cannot be converted to bt709*tone mapping*");
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("formats", &tests);

  tcase_add_loop_test (tests, every_format_goes_in_and_comes_out, 0, 2);
  tcase_add_loop_test (tests, random_pairs_match_the_reference, 0, 2);
  tcase_add_loop_test (tests, the_last_row_and_column_are_right_at_any_size, 0, 3);
  tcase_add_test (tests, the_matrix_comes_from_the_caps);
  tcase_add_test (tests, repacking_yuv_changes_no_sample);
  tcase_add_test (tests, scaling_keeps_the_colours_that_caps_leave_to_their_size);
  tcase_add_loop_test (tests, primaries_and_transfer_functions_are_converted, 0, 2);
  tcase_add_test (tests, hdr_is_kept_or_refused);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
