/* SPDX-License-Identifier: MIT */
/* The filter's scaling, cropping, turning and padding, and the metas that follow the picture. */
#include "reference.h"

#include "cudaring/gstcudaringmapmeta.h"

#include <math.h>

#define SQUARE ",pixel-aspect-ratio=1/1"

static const gchar *const methods[] = { "antialias", "bilinear", "nearest", "bicubic", "lanczos" };
static const gchar *const directions[] = { "identity", "90r", "180", "90l", "horiz", "vert",
  "ul-lr", "ur-ll" };

GST_START_TEST (every_method_matches_the_reference_on_noise)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (__i__);
  Way way = { .method = methods[__i__] };

  assert_converts (VIDEO (RGB, 1920, 1080), &way, VIDEO (RGB, 224, 224), STRIDES_ALIGNED, random);
  assert_converts (VIDEO (RGB, 17, 13), &way, VIDEO (RGB, 64, 64), STRIDES_ODD, random);
  assert_converts (VIDEO (NV12, 1283, 75), &way, VIDEO (RGBA, 601, 33), STRIDES_ODD, random);
  assert_converts (VIDEO (NV12, 1283, 75), &way, VIDEO (NV12, 601, 133), STRIDES_ALIGNED, random);
}
GST_END_TEST

GST_START_TEST (extreme_ratios_match_the_reference)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  Way way = { .method = "lanczos" };

  assert_converts (VIDEO (NV12, 7001, 301), &way, VIDEO (RGBA, 3, 1), STRIDES_ALIGNED, random);
  assert_converts (VIDEO (NV12, 1, 1), &way, VIDEO (RGBA, 1301, 9), STRIDES_ALIGNED, random);
  way.direction = "90l";
  assert_converts (VIDEO (RGBA, 3000, 40), &way, VIDEO (NV12, 70, 37) ",chroma-site=cosited",
      STRIDES_ALIGNED, random);
}
GST_END_TEST

GST_START_TEST (every_direction_matches_the_reference_and_videoflip)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (RGBA, 75, 41), STRIDES_ALIGNED, random);

  for (guint i = 0; i < G_N_ELEMENTS (directions); i++) {
    Way way = { .direction = directions[i], .fit = "letterbox" };
    g_autofree gchar *properties = g_strdup_printf ("video-direction=%s", directions[i]);
    g_autoptr (Pipe) ours = filter_pipe (in, properties, NULL);
    g_autoptr (Pipe) theirs =
        pipe_play (APPSRC " caps=" VIDEO (RGBA, 75, 41) ",framerate=30/1 ! videoflip %s ! " APPSINK,
            properties);
    g_autoptr (Frame) got = filter_next (ours, frame_to_buffer (in)), due = NULL;
    GstBuffer *copy = gst_buffer_new_memdup (in->bytes, in->info.size + 16);

    gst_buffer_add_video_meta_full (
        copy, 0, GST_VIDEO_FORMAT_RGBA, 75, 41, 1, in->info.offset, in->info.stride);
    due = filter_next (theirs, copy);
    assert_equals_int (got->info.width, due->info.width);
    fail_unless (memcmp (got->bytes, due->bytes, due->info.size) == 0, "%s differs", directions[i]);
    assert_converts (
        VIDEO (I420, 75, 41), &way, VIDEO (NV12, 91, 90) SQUARE, STRIDES_ALIGNED, random);
  }
}
GST_END_TEST

GST_START_TEST (a_letterbox_is_centred_and_padded_with_its_colour)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (RGB, 1280, 720), STRIDES_ALIGNED, random);

  memset (in->bytes, 200, in->info.size);
  for (guint i = 0; i < 2; i++) {
    g_autoptr (Frame) out = filter_frame (in, i ? "fit=letterbox pad-color=1,2,3" : "fit=letterbox",
        VIDEO (RGB, 640, 640), STRIDES_ALIGNED);

    for (gint at = 0; at < 640 * 640 * 3; at++) {
      gint y = at / (640 * 3), pad = i ? at % 3 + 1 : 114;

      if (out->bytes[at] != (y >= 140 && y <= 499 ? 200 : pad))
        fail ("row %d has %d", y, out->bytes[at]);
    }
  }
}
GST_END_TEST

GST_START_TEST (a_free_size_keeps_the_shape)
{
  static const struct {
    const gchar *in, *properties, *out;
    gint width, height, par_n, par_d;
  } cases[] = {
    { VIDEO (GRAY8, 320, 180), "", "video/x-raw,width=160", 160, 90, 1, 1 },
    { VIDEO (GRAY8, 320, 180), "", "video/x-raw,height=90", 160, 90, 1, 1 },
    { VIDEO (GRAY8, 320, 180), "", "video/x-raw,width=[1,80]", 80, 45, 1, 1 },
    { VIDEO (GRAY8, 320, 180), "", "video/x-raw,width=90,height=90", 90, 90, 16, 9 },
    { VIDEO (GRAY8, 320, 180), "fit=crop", "video/x-raw,width=90,height=90", 90, 90, 1, 1 },
    { VIDEO (GRAY8, 320, 180), "crop-left=20 crop-bottom=80 video-direction=90r", NULL, 100, 300, 1,
        1 },
    { VIDEO (GRAY8, 160, 180) ",pixel-aspect-ratio=2/1", "", "video/x-raw" SQUARE, 320, 180, 1, 1 },
    { VIDEO (GRAY8, 160, 180) ",pixel-aspect-ratio=2/1", "video-direction=90l", NULL, 180, 160, 1,
        2 },
  };
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Frame) in = frame_new (cases[i].in, STRIDES_ALIGNED, random);
    g_autoptr (Pipe) pipe = filter_pipe (in, cases[i].properties, cases[i].out);
    g_autoptr (Frame) out = filter_next (pipe, frame_to_buffer (in));

    fail_unless (out->info.width == cases[i].width && out->info.height == cases[i].height &&
            out->info.par_n == cases[i].par_n && out->info.par_d == cases[i].par_d &&
            out->info.finfo == in->info.finfo,
        "case %u gives %dx%d", i, out->info.width, out->info.height);
  }
}
GST_END_TEST

/* Caps may give the size after cropping, as a decoder's do, or before. */
GST_START_TEST (a_crop_meta_is_honoured)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (NV12, 80, 60), STRIDES_ALIGNED, random);
  g_autoptr (Frame) declared =
      frame_new (__i__ ? VIDEO (NV12, 80, 60) : VIDEO (NV12, 40, 30), STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = filter_pipe (declared, "", "video/x-raw,format=RGBA");

  for (gint i = 0; i < 4; i++) {
    Way way = {
      .left = 6 * i + i / 2, .top = 10 * i, .right = 40 - 6 * i - i / 2, .bottom = 30 - 10 * i
    };
    GstBuffer *buffer = frame_to_buffer (in);
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta (buffer);

    *crop = (GstVideoCropMeta){ crop->meta, way.left, way.top, 40, 30 };
    if (i == 3)
      pipe_set (pipe, "filter", "crop-left", "40");
    g_autoptr (Frame) out = filter_next (pipe, buffer);
    g_autoptr (Image) image =
        image_from_frame (in, &way, declared->info.width, declared->info.height);
    assert_shows (out, image, &way, 0.51, "a crop meta");
  }

  assert_equals_int (pipe_count_warnings (pipe, "*leave nothing of a 40x30 frame*"), 1);

  GstBuffer *buffer = frame_to_buffer (in);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta (buffer);
  *crop = (GstVideoCropMeta){ crop->meta, 41, 0, 40, 30 };
  pipe_push (pipe, buffer);
  pipe_expect_error (
      pipe, GST_RESOURCE_ERROR_SETTINGS, "A crop meta of 40x30 at 41,0 reaches outside*");
}
GST_END_TEST

GST_START_TEST (a_crop_meta_ends_passthrough)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (RGBA, 80, 60), STRIDES_ALIGNED, random);
  g_autoptr (Frame) declared = frame_new (VIDEO (RGBA, 40, 30), STRIDES_ALIGNED, random);
  g_autoptr (Pipe) pipe = filter_pipe (declared, "", NULL);
  Way way = { .left = 3, .top = 5, .right = 37, .bottom = 25 };
  GstBuffer *buffer = frame_to_buffer (in);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta (buffer);

  *crop = (GstVideoCropMeta){ crop->meta, 3, 5, 40, 30 };
  g_autoptr (Frame) out = filter_next (pipe, buffer);
  g_autoptr (Image) image = image_from_frame (in, &way, 40, 30);
  assert_shows (out, image, &way, 0.01, "a crop meta");
}
GST_END_TEST

/* A white box on black, marked as a region: the region must still fit it, and map back to it. */
GST_START_TEST (regions_and_the_map_follow_the_picture)
{
  const GstVideoRectangle box = { 300, 200, 400, 100 };
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (Frame) in = frame_new (VIDEO (GRAY8, 1280, 720), STRIDES_ALIGNED, random);

  memset (in->bytes, 0, in->info.size);
  for (gsize y = box.y; y < (gsize) box.y + box.h; y++)
    memset (in->bytes + y * 1280 + box.x, 255, box.w);

  for (guint i = 0; i < G_N_ELEMENTS (directions); i++) {
    g_autofree gchar *properties = g_strdup_printf (
        "fit=letterbox pad-color=0 video-direction=%s crop-top=%d", directions[i], i ? 80 : 0);
    g_autoptr (Pipe) pipe = filter_pipe (in, properties, "video/x-raw,width=640,height=640");
    GstBuffer *buffer = frame_to_buffer (in);
    GstVideoRegionOfInterestMeta *region =
        gst_buffer_add_video_region_of_interest_meta (buffer, "cat", box.x, box.y, box.w, box.h);

    region->id = 7;
    gst_video_region_of_interest_meta_add_param (region, gst_structure_new_empty ("score"));
    gst_buffer_add_video_region_of_interest_meta (buffer, "gone", 1280, 0, 10, 10);
    gst_buffer_add_cuda_ring_meta (buffer)->tag = 9;
    pipe_push (pipe, buffer);

    g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
    g_autoptr (Frame) out = frame_from_sample (sample);
    buffer = gst_sample_get_buffer (sample);
    assert_equals_int (
        gst_buffer_get_n_meta (buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), 1);
    assert_equals_int (gst_buffer_get_cuda_ring_meta (buffer)->tag, 9);
    region = gst_buffer_get_video_region_of_interest_meta_id (buffer, 7);
    fail_unless (region->roi_type == g_quark_from_string ("cat") &&
        gst_video_region_of_interest_meta_get_param (region, "score"));
    for (guint at = 0; at < 640 * 640; at++) {
      if ((out->bytes[at] > 127) !=
          (at % 640 - region->x < region->w && at / 640 - region->y < region->h))
        fail ("%s: the region misses the box at %u,%u", directions[i], at % 640, at / 640);
    }

    const GstCudaRingMapMeta *map = gst_buffer_get_cuda_ring_map_meta (buffer);
    gdouble x[2] = { region->x, region->x + region->w },
            y[2] = { region->y, region->y + region->h };
    gst_cuda_ring_map_meta_to_source (map, &x[0], &y[0]);
    gst_cuda_ring_map_meta_to_source (map, &x[1], &y[1]);
    fail_unless (MIN (x[0], x[1]) == box.x && MIN (y[0], y[1]) == box.y &&
        fabs (x[1] - x[0]) == box.w && fabs (y[1] - y[0]) == box.h);
    fail_unless (
        i > 0 || (map->picture.y == 140 && map->picture.h == 360 && map->source.w == 1280));
  }
}
GST_END_TEST

GST_START_TEST (auto_turns_the_picture_as_its_tag_says)
{
  g_autoptr (Pipe) pipe = pipe_play ("videotestsrc num-buffers=1 ! " VIDEO (
      RGBA, 64, 48) " ! taginject tags=image-orientation=rotate-90 ! " FILTER
                    " video-direction=auto ! video/x-raw ! " APPSINK);
  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
  g_autoptr (Frame) out = frame_from_sample (sample);
  g_autoptr (GstEvent) event =
      gst_pad_get_sticky_event (pipe_get (pipe, "out")->sinkpads->data, GST_EVENT_TAG, 0);
  GstVideoOrientationMethod left;
  GstTagList *tags;

  assert_equals_int (out->info.width, 48);
  gst_event_parse_tag (event, &tags);
  fail_unless (
      gst_video_orientation_from_tag (tags, &left) && left == GST_VIDEO_ORIENTATION_IDENTITY);
}
GST_END_TEST

GST_START_TEST (a_tag_ends_with_its_stream)
{
  g_autoptr (Pipe) pipe =
      pipe_play ("concat name=both ! " FILTER " video-direction=auto ! video/x-raw ! " APPSINK
                 " videotestsrc num-buffers=1 ! " VIDEO (RGBA, 64,
                     48) " ! taginject tags=image-orientation=rotate-90 ! both."
                         " videotestsrc num-buffers=1 ! " VIDEO (RGBA, 64, 48) " ! both.");

  for (guint i = 0; i < 2; i++) {
    g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
    g_autoptr (Frame) out = frame_from_sample (sample);

    assert_equals_int (out->info.width, i ? 64 : 48);
  }
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("geometry", &tests);

  tcase_add_loop_test (
      tests, every_method_matches_the_reference_on_noise, 0, G_N_ELEMENTS (methods));
  tcase_add_test (tests, extreme_ratios_match_the_reference);
  tcase_add_test (tests, every_direction_matches_the_reference_and_videoflip);
  tcase_add_test (tests, a_letterbox_is_centred_and_padded_with_its_colour);
  tcase_add_test (tests, a_free_size_keeps_the_shape);
  tcase_add_loop_test (tests, a_crop_meta_is_honoured, 0, 2);
  tcase_add_test (tests, a_crop_meta_ends_passthrough);
  tcase_add_test (tests, regions_and_the_map_follow_the_picture);
  tcase_add_test (tests, auto_turns_the_picture_as_its_tag_says);
  tcase_add_test (tests, a_tag_ends_with_its_stream);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
