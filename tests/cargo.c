/* SPDX-License-Identifier: MIT */
#include "cargo.h"

GstBuffer *
gray_frame (void)
{
  return gst_buffer_new_wrapped (g_malloc0 (256), 256);
}

GstPadProbeReturn
offer_video_meta (GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY (info);

  if (GST_QUERY_TYPE (query) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;
  gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  return GST_PAD_PROBE_HANDLED;
}

void
check_every_format (const gchar *transport, guint variant)
{
  static const gint sizes[][2] = { { 1, 1 }, { 3, 3 }, { 321, 241 }, { 66, 34 } };
  g_autoptr (GRand) random = g_rand_new_with_seed (2);
  g_autoptr (Pipe) pipe = pipe_new (
      APPSRC " ! %s ! %s ! " APPSINK, transport, variant == 2 ? "identity" : "video/x-raw");
  guint n_formats;
  const GstVideoFormat *formats = gst_video_formats_raw (&n_formats);

  if (variant == 1)
    gst_pad_add_probe (pipe_get (pipe, "out")->sinkpads->data, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
        offer_video_meta, NULL, NULL);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  for (guint i = 0; i < n_formats * 4; i++) {
    GstVideoInfo info = picture_info (formats[i / 4], sizes[i % 4][0], sizes[i % 4][1]);
    g_autoptr (GstCaps) caps = gst_video_info_to_caps (&info);
    g_autoptr (GstBuffer) sent =
        picture_new (&info, (i + i / 4 + variant) % N_PICTURE_STYLES, random);
    gst_app_src_set_caps (GST_APP_SRC (pipe_get (pipe, "in")), caps);
    pipe_push (pipe, gst_buffer_ref (sent));

    g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
    g_autoptr (GstBuffer) got = gst_buffer_copy (gst_sample_get_buffer (sample));
    fail_unless (gst_structure_is_equal (gst_caps_get_structure (caps, 0),
        gst_caps_get_structure (gst_sample_get_caps (sample), 0)));
    if (variant == 0) {
      /* As a consumer that knows nothing of metas sees it */
      gst_buffer_remove_meta (got, (GstMeta *) gst_buffer_get_video_meta (got));
      assert_equals_uint64 (gst_buffer_get_size (got), info.size);
    }
    fail_unless (pixels_equal (sent, got, &info), "%s %dx%d differs", GST_VIDEO_INFO_NAME (&info),
        info.width, info.height);
  }
  assert_equals_uint64 (pipe_stat (pipe, "sink", "copied"), (guint64) n_formats * 4);
}

static void
add_metas (GstBuffer *buffer)
{
  g_autoptr (GstCaps) reference = gst_caps_new_empty_simple ("timestamp/x-ntp");
  g_autoptr (GDateTime) jam = g_date_time_new_utc (2020, 2, 29, 1, 2, 3);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta (buffer);

  *crop = (GstVideoCropMeta){ crop->meta, 1, 2, 10, 12 };
  for (gint i = 0; i < 300; i++) {
    GstVideoRegionOfInterestMeta *region =
        gst_buffer_add_video_region_of_interest_meta (buffer, "caf\xc3\xa9, \"table\"", i, 2, 3, 4);

    region->id = i;
    region->parent_id = 7;
    gst_video_region_of_interest_meta_add_param (
        region, gst_structure_new ("detection", "score", G_TYPE_DOUBLE, 0.1, NULL));
  }
  gst_buffer_add_video_time_code_meta_full (
      buffer, 30000, 1001, jam, GST_VIDEO_TIME_CODE_FLAGS_DROP_FRAME, 1, 2, 3, 4, 0);
  gst_buffer_add_reference_timestamp_meta (buffer, reference, 1234, 56);
  gst_structure_set (
      gst_custom_meta_get_structure (gst_buffer_add_custom_meta (buffer, "TestMeta")), "note",
      G_TYPE_STRING, "a; b=\"c\"", NULL);
}

static void
check_metas (GstBuffer *buffer)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta (buffer);
  const GstVideoTimeCode *code = &gst_buffer_get_video_time_code_meta (buffer)->tc;
  GstVideoRegionOfInterestMeta *region =
      gst_buffer_get_video_region_of_interest_meta_id (buffer, 299);
  g_autofree gchar *time = gst_video_time_code_to_string (code),
                   *jam = g_date_time_format_iso8601 (code->config.latest_daily_jam);
  gdouble score = 0;

  fail_unless (crop->x == 1 && crop->y == 2 && crop->width == 10 && crop->height == 12);
  assert_equals_int (
      gst_buffer_get_n_meta (buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), 300);
  fail_unless (region->x == 299 && region->y == 2 && region->w == 3 && region->h == 4 &&
      region->parent_id == 7);
  assert_equals_string (g_quark_to_string (region->roi_type), "caf\xc3\xa9, \"table\"");
  fail_unless (
      gst_structure_get_double (
          gst_video_region_of_interest_meta_get_param (region, "detection"), "score", &score) &&
      score == 0.1);
  assert_equals_string (time, "01:02:03;04");
  assert_equals_string (jam, "2020-02-29T01:02:03Z");
  assert_equals_uint64 (gst_buffer_get_reference_timestamp_meta (buffer, NULL)->timestamp, 1234);
  assert_equals_string (
      gst_structure_get_string (
          gst_custom_meta_get_structure (gst_buffer_get_custom_meta (buffer, "TestMeta")), "note"),
      "a; b=\"c\"");
}

void
check_times_flags_and_metas (const gchar *transport)
{
  static const guint flags =
      GST_BUFFER_FLAG_MARKER | GST_BUFFER_FLAG_CORRUPTED | GST_VIDEO_BUFFER_FLAG_TFF;
  static const gchar caps_text[] =
      GRAY ",interlace-mode=mixed,colorimetry=bt2100-pq,pixel-aspect-ratio=4/3,camera=north";
  g_autoptr (Pipe) pipe = pipe_play (APPSRC " caps=\"%s\" ! %s ! " APPSINK, caps_text, transport);
  g_autoptr (GstCaps) caps = gst_caps_from_string (caps_text);
  GstClockTime monotonic = g_get_monotonic_time () * GST_USECOND,
               utc = g_get_real_time () * GST_USECOND;
  GstBuffer *sent = gray_frame ();

  gst_meta_register_custom_simple ("TestMeta");
  GST_BUFFER_PTS (sent) = 5 * GST_SECOND;
  GST_BUFFER_DTS (sent) = 4 * GST_SECOND;
  GST_BUFFER_DURATION (sent) = 123;
  GST_BUFFER_OFFSET (sent) = 77;
  GST_BUFFER_OFFSET_END (sent) = 78;
  GST_BUFFER_FLAG_SET (sent, flags);
  gst_buffer_add_cuda_ring_meta (sent)->tag = 0xfeedbeef;
  add_metas (sent);
  pipe_push (pipe, sent);

  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
  GstBuffer *got = gst_sample_get_buffer (sample);
  const GstCudaRingMeta *meta = gst_buffer_get_cuda_ring_meta (got);
  gst_check_caps_equal (gst_sample_get_caps (sample), caps);
  fail_unless (GST_BUFFER_PTS (got) == 5 * GST_SECOND && GST_BUFFER_DTS (got) == 4 * GST_SECOND &&
      GST_BUFFER_DURATION (got) == 123);
  fail_unless (GST_BUFFER_OFFSET (got) == 77 && GST_BUFFER_OFFSET_END (got) == 78);
  assert_equals_int (GST_BUFFER_FLAGS (got), flags | GST_BUFFER_FLAG_DISCONT);
  assert_equals_uint64 (meta->tag, 0xfeedbeef);
  fail_unless (meta->capture_time >= monotonic &&
      meta->capture_time <= (guint64) g_get_monotonic_time () * GST_USECOND);
  fail_unless (meta->capture_utc + GST_SECOND >= utc &&
      meta->capture_utc <= (guint64) g_get_real_time () * GST_USECOND);
  check_metas (got);

  /* Nothing sticks to the next frame. */
  pipe_set (pipe, "sink", "tag", "9");
  pipe_push (pipe, gray_frame ());
  g_autoptr (GstBuffer) next = pipe_pull (pipe);
  assert_equals_uint64 (gst_buffer_get_cuda_ring_meta (next)->tag, 9);
  assert_equals_int (GST_BUFFER_FLAGS (next), 0);
  fail_if (gst_buffer_get_video_crop_meta (next) || GST_BUFFER_PTS_IS_VALID (next));
}
