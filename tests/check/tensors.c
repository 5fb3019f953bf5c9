/* SPDX-License-Identifier: MIT */
/* The filter's tensors, and their way through channels. */
#include "reference.h"

#include "cudaring/gstcudaringmapmeta.h"

#include <math.h>

#define IMAGENET "mean=0.485,0.456,0.406 std=0.229,0.224,0.225"

static const struct {
  const gchar *type;
  guint size, fraction_bits;
} types[] = { { "uint8", 1, 0 }, { "float16", 2, 10 }, { "bfloat16", 2, 7 }, { "float32", 4, 23 } };

static gdouble
get_element (const guint8 *data, guint type, gsize index)
{
  guint32 bits = 0;

  memcpy (&bits, data + index * types[type].size, types[type].size);
  if (type == 0)
    return bits;

  guint n_fraction = types[type].fraction_bits, n_exponent = 8 * types[type].size - 1 - n_fraction;
  gint exponent = (gint) (bits >> n_fraction & ((1U << n_exponent) - 1));
  gdouble size =
      ldexp ((exponent > 0) + ldexp (bits & ((1U << n_fraction) - 1), -(gint) n_fraction),
          MAX (exponent, 1) - (1 << (n_exponent - 1)) + 1);
  return bits >> (n_fraction + n_exponent) ? -size : size;
}

GST_START_TEST (tensors_match_the_reference)
{
  static const gdouble mean[] = { 0.485, 0.456, 0.406 }, std[] = { 0.229, 0.224, 0.225 };
  const Way way = { .fit = "letterbox" };
  g_autoptr (GRand) random = g_rand_new_with_seed (__i__);
  g_autoptr (Frame) in = frame_new (VIDEO (NV12, 203, 61), STRIDES_ODD, random);

  for (guint variant = 0; variant < 4; variant++) {
    gboolean last = variant % 2 == 1, bgr = variant == 1 || variant == 2, scales = variant < 2,
             normalises = __i__ > 0 && variant != 3;
    gint width = scales ? 64 + (gint) variant : 203, height = scales ? 47 : 61;
    g_autofree gchar *properties = g_strdup_printf ("fit=letterbox layout=%s channel-order=%s %s",
        last ? "nhwc" : "nchw", bgr ? "bgr" : "rgb", normalises ? IMAGENET : "");
    g_autofree gchar *dims =
        g_strdup_printf (last ? ",dims=<1,%d,%d,3>" : ",dims=<1,3,%d,%d>", height, width);
    g_autofree gchar *caps =
        g_strconcat ("tensor/strided,type=", types[__i__].type, scales ? dims : "", NULL);
    g_autoptr (Image) image = image_from_frame (in, &way, width, height);
    g_autoptr (Pipe) pipe = filter_pipe (in, properties, caps);
    GstMapInfo map;

    pipe_push (pipe, frame_to_buffer (in));
    g_autoptr (GstBuffer) buffer = pipe_pull (pipe);
    fail_if (gst_buffer_get_video_meta (buffer));
    fail_unless (gst_buffer_map (buffer, &map, GST_MAP_READ));
    assert_equals_uint64 (map.size, (gsize) 3 * width * height * types[__i__].size);
    for (gint i = 0; i < 3 * width * height; i++) {
      gint channel = last ? i % 3 : i / (width * height), at = last ? i / 3 : i % (width * height);
      gdouble due = image->planes[bgr ? 2 - channel : channel].values[at],
              got = get_element (map.data, __i__, i);

      due = __i__ == 0 ? due * 255 : normalises ? (due - mean[channel]) / std[channel] : due;
      /* Half a step of the type, and what single precision loses on the way */
      if (!(fabs (got - due) <=
              (__i__ == 0 ? 0.501
                          : ldexp (1, ilogb (due + 1e-30) - 1 - (gint) types[__i__].fraction_bits) +
                          4e-6)))
        fail ("%s %s: element %d is %g, and should be %g", properties, caps, i, got, due);
    }
    gst_buffer_unmap (buffer, &map);
  }
}
GST_END_TEST

GST_START_TEST (one_channel_is_the_luma)
{
  g_autoptr (Pipe) pipe = pipe_play ("videotestsrc num-buffers=1 pattern=green ! " VIDEO (
      RGB, 32, 32) " ! " FILTER " ! tensor/strided,type=uint8,dims=<1,1,3,5> ! " APPSINK);
  g_autoptr (GstBuffer) buffer = pipe_pull (pipe);
  guint8 due[15];

  memset (due, 150, sizeof due);
  gst_check_buffer_data (buffer, due, sizeof due);
}
GST_END_TEST

GST_START_TEST (tensors_cross_channels_with_their_map)
{
#define MAKER \
  "cudaringtestsrc num-buffers=20 pattern=noise ! video/x-raw(ANY),width=320,height=180 ! " FILTER \
  " fit=letterbox ! "
#define TENSOR ",type=float16,dims=<1,3,63,63>"
  g_autoptr (Pipe) direct = pipe_play (MAKER "tensor/strided" TENSOR " ! " APPSINK);
  g_autoptr (Pipe) writer = pipe_play (
      MAKER "tensor/strided(ANY)" TENSOR " ! " SINK " memory=%s", __i__ == 2 ? "host" : "auto");
  g_autoptr (Pipe) reader =
      pipe_play (SRC " max-held=20 ! tensor/strided%s ! " APPSINK, __i__ == 1 ? "" : "(ANY)");
  g_autoptr (GstCaps) caps = gst_caps_from_string ("tensor/strided(ANY)" TENSOR ",framerate=30/1");

  for (guint i = 0; i < 20; i++) {
    g_autoptr (GstBuffer) due = pipe_pull (direct);
    g_autoptr (GstSample) sample = pipe_pull_sample (reader);
    GstBuffer *got = gst_sample_get_buffer (sample);
    GstMapInfo map;

    fail_unless (gst_caps_is_subset (gst_sample_get_caps (sample), caps));
    fail_unless (gst_buffer_map (due, &map, GST_MAP_READ));
    gst_check_buffer_data (got, map.data, map.size);
    gst_buffer_unmap (due, &map);
    assert_equals_uint64 (GST_BUFFER_PTS (got), GST_BUFFER_PTS (due));
    assert_equals_int (gst_buffer_get_cuda_ring_map_meta (got)->picture.y, 14);
    assert_equals_float (gst_buffer_get_cuda_ring_map_meta (got)->matrix[0], 320 / 63.0);
  }
  pipe_wait_for_eos (writer);
  assert_equals_uint64 (
      pipe_stat (writer, "sink", "copied"), __i__ == 2 && rig_has_gpu () ? 20 : 0);
  assert_equals_uint64 (pipe_stat (reader, "src", "copied"), __i__ == 1 && rig_has_gpu () ? 20 : 0);
}
GST_END_TEST

GST_START_TEST (tensors_that_cannot_be_made_are_refused)
{
  static const gchar *const cases[][3] = {
    { "", "type=float32,dims=<1,64,64,3>", "With layout=nchw,*dims=<1,channels,height,width>*" },
    { "layout=nhwc", "type=float32,dims=<1,3,64,64>", "With layout=nhwc,*" },
    { "", "type=float32,dims=<2,3,64,64>", "With layout=nchw,*" },
    { "", "type=float32,dims=<1,3,30000,30000>", "*under 2 GiB*" },
    { "mean=0.5", "type=uint8", "`mean` and `std` need a tensor of floats*" },
    { "", "width=8,height=8", "A tensor has no width or height.*" },
    { "std=0", "type=float32", "`std` must be from*" },
    { "mean=1,2", "type=float32", "`mean` must be one number, or three*" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *caps = g_strconcat ("tensor/strided,", cases[i][1], NULL);

    filter_expect_error (
        VIDEO (NV12, 32, 32), cases[i][0], caps, GST_RESOURCE_ERROR_SETTINGS, cases[i][2]);
  }
  filter_expect_error (VIDEO (NV12, 32, 32), "channel-order=bgr", "video/x-raw",
      GST_RESOURCE_ERROR_SETTINGS, "*are for tensors*");
}
GST_END_TEST

GST_START_TEST (open_dimensions_keep_the_shape)
{
  static const gchar *const cases[][3] = {
    { VIDEO (NV12, 64, 36), "tensor/strided,dims=<1,[1,3],[1,32],[1,32]>", "<1,3,18,32>" },
    { VIDEO (NV12, 64, 36), "tensor/strided,dims=<1,3,[1,100],16>", "<1,3,9,16>" },
    { VIDEO (NV12, 32, 36) ",pixel-aspect-ratio=2/1", "tensor/strided", "<1,3,36,64>" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Pipe) pipe = pipe_play (
        "videotestsrc num-buffers=1 ! %s ! " FILTER " ! %s ! " APPSINK, cases[i][0], cases[i][1]);
    g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
    g_autofree gchar *text = g_strconcat ("tensor/strided,type=float32,dims=", cases[i][2], NULL);
    g_autoptr (GstCaps) due = gst_caps_from_string (text);

    fail_unless (gst_caps_is_subset (gst_sample_get_caps (sample), due), "case %u", i);
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("tensors", &tests);

  tcase_add_loop_test (tests, tensors_match_the_reference, 0, G_N_ELEMENTS (types));
  tcase_add_test (tests, one_channel_is_the_luma);
  tcase_add_loop_test (tests, tensors_cross_channels_with_their_map, 0, 3);
  tcase_add_test (tests, tensors_that_cannot_be_made_are_refused);
  tcase_add_test (tests, open_dimensions_keep_the_shape);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
