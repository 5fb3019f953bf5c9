/* SPDX-License-Identifier: MIT */
/* The built-in operations, against the same sums in double precision. */
#include "reference.h"

#include <math.h>

#define WIDTH 141
#define HEIGHT 37
#define RGBA VIDEO (RGBA, 141, 37)
#define NV12 VIDEO (NV12, 141, 37) ",chroma-site=mpeg2"

/* Channel @c of the result at a pixel */
typedef gdouble (*Operation) (const Image *in, guint c, gint x, gint y);

static const Way plain;

#define AT(c, x, y) plane_get (&in->planes[c], x, y)

static gdouble
grey (const Image *in, gint x, gint y)
{
  return 0.299 * AT (0, x, y) + 0.587 * AT (1, x, y) + 0.114 * AT (2, x, y);
}

static gdouble
balance (const Image *in, guint c, gint x, gint y)
{
  gdouble luma = grey (in, x, y), cb = (AT (2, x, y) - luma) / 1.772,
          cr = (AT (0, x, y) - luma) / 1.402, angle = 0.3 * G_PI;
  gdouble u = 0.8 * (cb * cos (angle) - cr * sin (angle)),
          v = 0.8 * (cb * sin (angle) + cr * cos (angle));

  luma = (luma - 0.5) * 1.2 + 0.5 - 0.1;
  return c == 3 ? AT (c, x, y)
                : luma +
          (c == 0 ? 1.402 * v
                  : c == 2 ? 1.772 * u
                           : -0.344136 * u - 0.714136 * v);
}

static gdouble
gamma_2 (const Image *in, guint c, gint x, gint y)
{
  return c == 3 ? AT (c, x, y) : sqrt (AT (c, x, y));
}

static gdouble
invert (const Image *in, guint c, gint x, gint y)
{
  return c == 3 ? AT (c, x, y) : 1 - AT (c, x, y);
}

static gdouble
threshold (const Image *in, guint c, gint x, gint y)
{
  return c == 3 ? AT (c, x, y) : grey (in, x, y) > 0.4000021;
}

static gdouble
blur (const Image *in, guint c, gint x, gint y)
{
  gdouble sum = 0, total = 0;

  for (gint j = -6; j <= 6; j++) {
    for (gint i = -6; i <= 6; i++) {
      total += exp ((i * i + j * j) / -8.0);
      sum += exp ((i * i + j * j) / -8.0) * AT (c, x + i, y + j);
    }
  }
  return sum / total;
}

static gdouble
sharpen (const Image *in, guint c, gint x, gint y)
{
  return c == 3 ? AT (c, x, y)
                : 3 * AT (c, x, y) -
          (AT (c, x - 1, y) + AT (c, x + 1, y) + AT (c, x, y - 1) + AT (c, x, y + 1)) / 2;
}

static gdouble
sobel (const Image *in, guint c, gint x, gint y)
{
  gdouble across = 0, down = 0;

  for (gint i = -1; i <= 1; i++) {
    across += (2 - ABS (i)) * (AT (c, x + 1, y + i) - AT (c, x - 1, y + i));
    down += (2 - ABS (i)) * (AT (c, x + i, y + 1) - AT (c, x + i, y - 1));
  }
  return c == 3 ? AT (c, x, y) : hypot (across, down) / 4;
}

static int
compare (const void *a, const void *b)
{
  return (*(const gdouble *) a > *(const gdouble *) b) -
      (*(const gdouble *) a < *(const gdouble *) b);
}

static gdouble
median (const Image *in, guint c, gint x, gint y)
{
  gdouble values[9];

  for (gint i = 0; i < 9; i++)
    values[i] = AT (c, x + i % 3 - 1, y + i / 3 - 1);
  qsort (values, 9, sizeof values[0], compare);
  return c == 3 ? AT (c, x, y) : values[4];
}

static gdouble
on_black (const Image *in, guint c, gdouble u, gdouble v)
{
  gdouble sum = 0;

  for (gint i = 0; i < 4; i++) {
    gint x = (gint) floor (u) + i % 2, y = (gint) floor (v) + i / 2;
    gboolean inside = x >= 0 && y >= 0 && x < WIDTH && y < HEIGHT;

    sum += (1 - fabs (u - x)) * (1 - fabs (v - y)) * (inside ? AT (c, x, y) : c == 3);
  }
  return sum;
}

/* The inverse of [2, 0, -20, 0, 1, 3, 0.004, 0, 1], solved by hand */
static gdouble
warp (const Image *in, guint c, gint x, gint y)
{
  gdouble u = (x + 20) / (2 - 0.004 * x);

  return on_black (in, c, u, y * (0.004 * u + 1) - 3);
}

static gdouble
undistort (const Image *in, guint c, gint x, gint y)
{
  gdouble u = (x - 68.5) / 100, v = (y - 18) / 100.0, r2 = u * u + v * v;
  gdouble radial = (1 + 0.3 * r2 - 0.1 * r2 * r2) / (1 + 0.05 * r2);

  return on_black (in, c, 100 * (u * radial + 2 * 0.01 * u * v - 0.02 * (r2 + 2 * u * u)) + 68.5,
      100 * (v * radial + 0.01 * (r2 + 2 * v * v) - 2 * 0.02 * u * v) + 18);
}

static Image *
apply (Image *in, Operation operation)
{
  gint width = in->planes[0].width, height = in->planes[0].height;
  Image *out = image_new (width, height);

  for (gint i = 0; i < 4 * width * height; i++) {
    gdouble value = operation (in, i % 4, i / 4 % width, i / 4 / width);

    out->planes[i % 4].values[i / 4] = CLAMP (value, 0, 1);
  }
  image_free (in);
  return out;
}

static const struct {
  const gchar *in, *ops, *out;
  guint n_launches;
  Operation steps[5];
} chains[] = {
  { RGBA, "balance(brightness=-0.1, contrast=1.2, saturation=0.8, hue=0.3)", RGBA, 1, { balance } },
  { RGBA, "threshold(level=0.4000021)", RGBA, 1, { threshold } },
  { NV12, "invert,gamma(gamma=2) , invert(), gamma( gamma = 2 ), invert", NV12, 1,
      { invert, gamma_2, invert, gamma_2, invert } },
  { RGBA, "blur(sigma=2)", RGBA, 2, { blur } },
  { RGBA, "sharpen(amount=0.5)", RGBA, 1, { sharpen } },
  { NV12, "invert, sobel(scale=0.25), invert", NV12, 2, { invert, sobel, invert } },
  { RGBA, "invert, median, invert", NV12, 1, { invert, median, invert } },
  { RGBA, "warp(matrix=[2, 0, -20, 0, 1, 3, 0.004, 0, 1])", RGBA, 1, { warp } },
  { NV12, "undistort(fx=100, cx=68.5, k1=0.3, k2=-0.1, k4=0.05, p1=0.01, p2=-0.02)", RGBA, 2,
      { undistort } },
  { NV12, "blur(sigma=2), sobel(scale=0.25)", RGBA, 4, { blur, sobel } },
  { VIDEO (NV12, 300, 50), "invert, median, invert", NV12, 2, { invert, median, invert } },
};

GST_START_TEST (chains_match_the_reference)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (__i__);
  g_autoptr (Frame) in =
      frame_new (chains[__i__].in, __i__ % 2 ? STRIDES_ODD : STRIDES_ALIGNED, random);
  g_autofree gchar *properties = g_strdup_printf ("ops=\"%s\"", chains[__i__].ops);
  g_autoptr (Pipe) pipe = filter_pipe (in, properties, chains[__i__].out);
  g_autoptr (Frame) out = filter_next (pipe, frame_to_buffer (in));
  g_autoptr (Image) image = image_from_frame (in, &plain, WIDTH, HEIGHT);

  for (guint i = 0; i < 5 && chains[__i__].steps[i]; i++)
    image = apply (image, chains[__i__].steps[i]);
  assert_shows (out, image, &plain, 0.6, properties);
  assert_equals_uint64 (pipe_stat (pipe, "filter", "launches"), chains[__i__].n_launches);
}
GST_END_TEST

/* Each channel is linear in each input, so that the table holds it exactly. */
static gdouble
mix_channels (const Image *in, guint c, gint x, gint y)
{
  return c == 3 ? AT (c, x, y)
      : c == 0  ? AT (2, x, y)
      : c == 1  ? AT (0, x, y) * AT (1, x, y)
                : 1 - AT (0, x, y);
}

static gchar *
cube_text (const gchar *head, const gchar *line_end, gdouble top)
{
  GString *text = g_string_new (head);

  for (gint i = 0; i < 125; i++) {
    gint red = i % 5, green = i / 5 % 5, blue = i / 25;

    g_string_append_printf (text, "%s%g %g\t%g", line_end, blue * top / 4,
        red * green * top * top / 16, 1 - red * top / 4);
  }
  return g_string_free (text, FALSE);
}

GST_START_TEST (a_cube_file_loads_as_people_save_it)
{
  static const struct {
    const gchar *head, *line_end;
    gdouble top;
  } styles[] = {
    { "LUT_3D_SIZE 5", "\n", 1 },
    { "\xef\xbb\xbfTITLE \"caf\xc3\xa9\"\r\n# \xe9t\xe9\r\n\r\nLUT_3D_SIZE 5 \r\nDOMAIN_MIN 0.0 "
      "0.0 0.0\r\nDOMAIN_MAX 2 2 2",
        "\r\n", 2 },
    { "LUT_3D_SIZE 5\rLUT_3D_INPUT_RANGE 0 1.5", "\r\r ", 1.5 },
  };
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (RGBA, STRIDES_ALIGNED, random);
  g_autoptr (Image) image = apply (image_from_frame (in, &plain, WIDTH, HEIGHT), mix_channels);
  g_autoptr (Pipe) pipe = filter_pipe (in, "", NULL);

  for (guint i = 0; i < G_N_ELEMENTS (styles); i++) {
    g_autofree gchar *text = cube_text (styles[i].head, styles[i].line_end, styles[i].top);
    g_autofree gchar *path = write_file ("a, (b).cube", text),
                     *ops = g_strdup_printf ("lut(file='%s')", path);

    pipe_set (pipe, "filter", "ops", ops);
    g_autoptr (Frame) out = filter_next (pipe, frame_to_buffer (in));
    assert_shows (out, image, &plain, 0.51, styles[i].head);
  }
  assert_equals_int (pipe_count_warnings (pipe, "*"), 0);
}
GST_END_TEST

GST_START_TEST (a_bad_cube_file_is_refused_with_its_line)
{
  static const gchar *const cases[][2] = {
    { "LUT_3D_SIZE 2\n0 0 0\n0,5 0,5 0,5\n", "*bad.cube:3: an entry is three numbers*" },
    { "LUT_3D_SIZE 2\n0 0 0\n", "*bad.cube ends after 1 entries*" },
    { "LUT_1D_SIZE 2\n", "*bad.cube:1: this is a 1D table*" },
    { "#\nLUT_3D_SIZE 4000\n", "*bad.cube:2: LUT_3D_SIZE*from 2 to 129*" },
    { "0 0 0\n", "*bad.cube:1: LUT_3D_SIZE must come first*" },
    { "#", "*bad.cube ends after 0 entries*" },
    { "", "*bad.cube is empty." },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *path = write_file ("bad.cube", cases[i][0]),
                     *properties = g_strdup_printf ("ops=\"lut(file=%s)\"", path);

    filter_expect_error (RGBA, properties, NULL, GST_RESOURCE_ERROR_SETTINGS, cases[i][1]);
  }
}
GST_END_TEST

GST_START_TEST (difference_is_from_the_previous_frame)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (NV12, STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = filter_pipe (in, "ops=\"invert, difference\"", NV12);
  g_autoptr (Image) before = image_from_frame (in, &plain, WIDTH, HEIGHT);

  for (guint n = 0; n < 4; n++) {
    g_autoptr (Frame) out = filter_next (pipe, frame_to_buffer (in));
    g_autoptr (Image) due = g_steal_pointer (&before);

    before = image_from_frame (in, &plain, WIDTH, HEIGHT);
    for (gint i = 0; i < 3 * WIDTH * HEIGHT; i++) {
      gdouble *value = &due->planes[i % 3].values[i / 3];

      *value = fabs (*value - before->planes[i % 3].values[i / 3]) * (n == 3 ? 0.5 : 1);
    }
    assert_shows (out, due, &plain, 0.52, "difference");
    frame_free (in);
    in = frame_new (NV12, STRIDES_ALIGNED, random);
    /* A new value does not make it forget. */
    if (n == 2)
      pipe_set (pipe, "filter", "ops", "invert, difference(scale=0.5)");
  }
  assert_equals_uint64 (pipe_stat (pipe, "filter", "launches"), 1);
}
GST_END_TEST

static guint32
pixel_of (const Frame *frame, gint x, gint y)
{
  guint32 pixel;

  memcpy (&pixel, frame->bytes + (gsize) y * frame->info.stride[0] + (gsize) 4 * x, 4);
  return pixel;
}

GST_START_TEST (pixelate_hides_the_regions_and_nothing_else)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (RGBx, 700, 300), STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = filter_pipe (in, "ops=\"pixelate(blocks=5)\"", NULL);
  GstBuffer *buffer = frame_to_buffer (in);

  /* 4x4 squares, so that each is the mean of all its pixels; and one that runs off the frame */
  for (guint i = 0; i < 100; i++)
    gst_buffer_add_video_region_of_interest_meta (
        buffer, "face", 30 * (i % 20) + 3, 30 * (i / 20) + 1, 20, 12);
  gst_buffer_add_video_region_of_interest_meta (buffer, "face", 680, 288, 500, G_MAXUINT);

  g_autoptr (Frame) out = filter_next (pipe, buffer),
                    untouched = filter_next (pipe, frame_to_buffer (in));
  for (gint i = 0; i < 700 * 300; i++) {
    gint x = i % 700, y = i / 700, u = x >= 680 ? x - 680 : (x + 27) % 30,
         v = y >= 288 ? y - 288 : (y + 29) % 30, sum = 0;
    gboolean inside = (x >= 680 && y >= 288) || (x < 600 && y < 150 && u < 20 && v < 12);

    for (gint k = 0; k < 16; k++)
      sum += (gint) (pixel_of (in, inside ? x - u % 4 + k % 4 : x, inside ? y - v % 4 + k / 4 : y) &
          255);
    if (fabs ((pixel_of (out, x, y) & 255) - sum / 16.0) > 0.51 ||
        (pixel_of (untouched, x, y) ^ pixel_of (in, x, y)) & 0xffffff)
      fail ("pixel %d,%d is wrong", x, y);
  }
}
GST_END_TEST

GST_START_TEST (boxes_are_outlined_and_labelled)
{
  static const gchar *const caption[] = { "-------------", "-#-----#####-", "-#-------#---",
    "-#-------#---", "-#-------#---", "-#-------#---", "-#-------#---", "-#####---#---",
    "-------------" };
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (RGBx, 400, 200), STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = filter_pipe (in, "ops=\"boxes(thickness=3)\"", "video/x-raw,width=200");
  const guint32 background = 0xff101010, black = 0xff000000;

  memset (in->bytes, 0x10, in->info.size);
  GstBuffer *buffer = frame_to_buffer (in);
  gst_buffer_add_video_region_of_interest_meta (buffer, "l\xc5\xa5", 100, 60, 20, 80);

  g_autoptr (Frame) out = filter_next (pipe, buffer);
  guint32 colour = pixel_of (out, 50, 30);
  fail_if (colour == background || colour == black);
  for (gint i = 0; i < 200 * 100; i++) {
    gint x = i % 200 - 50, y = i / 200 - 30, inset = MIN (MIN (x, 9 - x), MIN (y, 39 - y));
    guint32 due = inset >= 0 && inset < 3 ? colour : background;

    if (x >= 0 && x < 13 && y >= -9 && y < 0)
      due = caption[y + 9][x] == '#' ? black : colour;
    if (pixel_of (out, i % 200, i / 200) != due)
      fail ("pixel %d,%d is wrong", i % 200, i / 200);
  }
}
GST_END_TEST

GST_START_TEST (mistakes_in_ops_are_named)
{
  static const gchar *const cases[][2] = {
    { "blurr",
        "There is no operation `blurr`. The operations are: balance, blur, boxes, difference, "
        "gamma, invert, lut, median, pixelate, sharpen, sobel, threshold, undistort, warp." },
    { "balance(sat=0)",
        "In `balance`: There is no parameter `sat`. The parameters are: brightness, contrast, "
        "saturation, hue." },
    { "invert(x=1)", "*The parameters are: none." },
    { "blur(sigma=-1)", "*`sigma` must be from 0 to 100, not -1." },
    { "blur(sigma=wide)", "*`sigma` must be a number, not \"wide\"." },
    { "blur(sigma=nan)", "*`sigma` must be a number*" },
    { "blur(sigma=1, sigma=2)", "*`sigma` is set twice." },
    { "blur(2)", "In `ops`: Expected name=value or \")\" at \"2)\"." },
    { "blur(sigma=1,5)", "In `ops`: Expected name=value*" },
    { "blur(sigma=2", "In `ops`: Expected * at the end." },
    { "warp(matrix=[1, 0])", "*`matrix` must be a [list] of 9 numbers." },
    { "../stamp", "In `ops`: Expected an operation*" },
    { "lut", "*`file` must name a .cube file." },
    { "lut(file=/dev/zero)", "*/dev/zero is not a plain file*" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *properties = g_strdup_printf ("ops=\"%s\"", cases[i][0]);

    filter_expect_error (RGBA, properties, NULL, GST_RESOURCE_ERROR_SETTINGS, cases[i][1]);
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("operations", &tests);

  tcase_add_loop_test (tests, chains_match_the_reference, 0, G_N_ELEMENTS (chains));
  tcase_add_test (tests, a_cube_file_loads_as_people_save_it);
  tcase_add_test (tests, a_bad_cube_file_is_refused_with_its_line);
  tcase_add_test (tests, difference_is_from_the_previous_frame);
  tcase_add_test (tests, pixelate_hides_the_regions_and_nothing_else);
  tcase_add_test (tests, boxes_are_outlined_and_labelled);
  tcase_add_test (tests, mistakes_in_ops_are_named);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
