/* SPDX-License-Identifier: MIT */
/* A model's regions, on their way back to their frames. */
#include "batching.h"

#include "cudaring/notes.h"

#include <math.h>

#define PREVIEW SRC " channel=cam annotations=boxes"
#define PATIENT " annotations-timeout=3000000000000"

/* A camera, a model that reads it in batches, and a preview */
typedef struct {
  GstCudaRingWriter *camera, *boxes;
  GstCudaRingReader *model;
  Pipe *preview;
} Scene;

static void
scene_clear (Scene *scene)
{
  g_clear_pointer (&scene->preview, pipe_free);
  g_clear_object (&scene->model);
  g_clear_object (&scene->boxes);
  g_clear_object (&scene->camera);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Scene, scene_clear)

static Scene
set_scene (const gchar *preview, guint n_rows, gboolean is_live, gboolean takes_regions)
{
  Scene scene = { open_writer ("cam", "live", is_live, NULL), open_writer ("boxes", NULL),
    open_batch_reader ("cam", n_rows, "regions", takes_regions, NULL),
    pipe_play ("%s ! " APPSINK, preview) };

  wait_until (
      writer_stat (scene.camera, "readers") == 2 && writer_stat (scene.boxes, "readers") == 1);
  return scene;
}

/* The first row of the model's next batch */
static GstCudaRingRow
next_row (GstCudaRingReader *model)
{
  g_autoptr (GstCudaRingFrame) batch = receive (model, NULL, ANY, 0);

  return rows_of (buffer_of (batch))->rows[0];
}

static void
send_regions (GstCudaRingWriter *writer, const GstCudaRingRow *rows, guint n_rows,
    const GstCudaRingRegion *regions, guint n_regions)
{
  must (gst_cuda_ring_writer_send_regions (
      writer, rows, n_rows, regions, n_regions, RIG_PATIENCE, NULL, &error_));
}

static void
send_label (GstCudaRingWriter *writer, GstCudaRingRow row, const gchar *label)
{
  send_regions (writer, &row, 1, &(GstCudaRingRegion){ 0, { 0, 0, 4, 3 }, label, 1 }, 1);
}

static void
assert_next_has (Pipe *preview, const gchar *due)
{
  g_autoptr (GstBuffer) buffer = pipe_pull (preview);
  g_autoptr (GString) text = g_string_new (NULL);
  gpointer state = NULL;

  fail_unless (buffer != NULL);
  for (GstMeta *meta; (meta = gst_buffer_iterate_meta_filtered (
                           buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));) {
    GstVideoRegionOfInterestMeta *region = (GstVideoRegionOfInterestMeta *) meta;
    const GstStructure *detection =
        gst_video_region_of_interest_meta_get_param (region, "detection");
    gdouble score;

    if (detection && gst_structure_get_double (detection, "confidence", &score))
      g_string_append_printf (text, "%s %u,%u %ux%u %g #%d<%d;",
          region->roi_type ? g_quark_to_string (region->roi_type) : "-", region->x, region->y,
          region->w, region->h, score, region->id, region->parent_id);
  }
  assert_equals_string (text->str, due);
}

#define LABELLED(label) label " 0,0 16x12 1 #0<-1;"

GST_START_TEST (boxes_land_on_their_frames_in_the_frames_pixels)
{
  static const GstCudaRingRegion regions[] = { { 2, { 1, 1, 2.4, 2.6 }, "caf\xc3\xa9", 0.5 },
    { 0, { -4, -4, 99, 99 }, NULL, 0.25 }, { 2, { 3, 3, 3.01, 5 }, "thin", 1 },
    { 2, { 9, 0, 12, 6 }, "outside", 1 }, { 2, { 0, 0, 1, 1 }, "last", 2 } };
  g_auto (Scene) scene = set_scene (PREVIEW PATIENT, 3, FALSE, FALSE);

  for (guint8 i = 0; i < 3; i++)
    send_gray (scene.camera, i, 0);

  g_autoptr (GstCudaRingFrame) batch = receive (scene.model, NULL, ANY, 0);
  send_regions (scene.boxes, rows_of (buffer_of (batch))->rows, 3, regions, G_N_ELEMENTS (regions));
  assert_next_has (scene.preview, "- 0,0 32x24 0.25 #0<-1;");
  assert_next_has (scene.preview, "");
  assert_next_has (scene.preview, "caf\xc3\xa9 4,4 6x6 0.5 #0<-1;last 0,0 4x4 2 #1<-1;");
  assert_equals_uint64 (pipe_stat (scene.preview, "src", "annotated"), 3);
  assert_equals_uint64 (pipe_stat (scene.preview, "src", "copied"), 0);
}
GST_END_TEST

GST_START_TEST (a_plain_frame_is_a_row_and_many_regions_fit)
{
  g_auto (Scene) scene = set_scene (PREVIEW PATIENT, 1, FALSE, FALSE);
  g_autoptr (GstCudaRingReader) reader = open_reader ("cam", NULL);
  g_autofree GstCudaRingRegion *regions = g_new (GstCudaRingRegion, 5000);
  guint n_rows;

  for (guint i = 0; i < 5000; i++)
    regions[i] = (GstCudaRingRegion){ 0, { 2, 4, 10, 20 }, "many", 1 };
  for (guint n_regions = 1; n_regions <= 5000; n_regions += 4999) {
    send_gray (scene.camera, 0, 0);
    g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);
    const GstCudaRingRow *row = must (gst_cuda_ring_frame_get_rows (frame, &n_rows, &error_));
    send_regions (scene.boxes, row, n_rows, regions, n_regions);
  }
  assert_next_has (scene.preview, "many 2,4 8x16 1 #0<-1;");

  g_autoptr (GstBuffer) buffer = pipe_pull (scene.preview);
  assert_equals_int (
      gst_buffer_get_n_meta (buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), 5000);
}
GST_END_TEST

GST_START_TEST (a_frame_waits_for_all_its_rows_of_a_second_stage)
{
  g_auto (Scene) scene = set_scene (PREVIEW PATIENT, 1, FALSE, TRUE);

  send_gray (scene.camera, 0, 2);
  send_label (scene.boxes, next_row (scene.model), "one");
  g_usleep (50000);
  send_label (scene.boxes, next_row (scene.model), "two");
  assert_next_has (scene.preview, "one 0,2 5x6 1 #102<100;two 1,2 5x6 1 #103<101;");
}
GST_END_TEST

GST_START_TEST (a_frame_that_the_model_skips_or_outlives_does_not_wait)
{
  g_auto (Scene) scene = set_scene (PREVIEW PATIENT, 1, FALSE, FALSE);

  for (guint8 i = 0; i < 4; i++)
    send_gray (scene.camera, i, 0);
  next_row (scene.model);
  send_label (scene.boxes, next_row (scene.model), "second");
  assert_next_has (scene.preview, "");
  assert_next_has (scene.preview, LABELLED ("second"));
  if (__i__)
    g_clear_object (&scene.boxes);
  else
    end_stream (scene.boxes);
  assert_next_has (scene.preview, "");
  assert_next_has (scene.preview, "");
  assert_equals_int (
      pipe_count_warnings (scene.preview, "*died*go on without its regions."), __i__);
  assert_equals_uint64 (pipe_stat (scene.preview, "src", "unannotated"), 3);

  /* The next model is waited for. */
  g_autoptr (GstCudaRingWriter) successor = open_writer ("boxes", NULL);
  send_label (successor, next_row (scene.model), "late");
  next_row (scene.model);
  g_usleep (100000);
  send_gray (scene.camera, 4, 0);
  g_usleep (50000);
  send_label (successor, next_row (scene.model), "again");
  assert_next_has (scene.preview, LABELLED ("again"));
}
GST_END_TEST

GST_START_TEST (with_no_regions_in_time_a_cameras_frames_go_on)
{
  g_auto (Scene) scene = set_scene (PREVIEW " is-live=true", 1, TRUE, FALSE);
  g_autoptr (GstQuery) query = gst_query_new_latency ();
  GstClockTime start = gst_util_get_timestamp (), latency;

  for (guint8 i = 0; i < 3; i++)
    send_gray (scene.camera, i, 0);
  for (guint i = 0; i < 3; i++)
    assert_next_has (scene.preview, "");
  fail_unless (gst_util_get_timestamp () - start >= 200 * GST_MSECOND);
  assert_equals_int (pipe_count_warnings (scene.preview, "No regions came on \"boxes\"*"), 1);
  fail_unless (gst_element_query (pipe_get (scene.preview, "src"), query));
  gst_query_parse_latency (query, NULL, &latency, NULL);
  assert_equals_uint64 (latency, 200 * GST_MSECOND);
}
GST_END_TEST

GST_START_TEST (regions_of_an_earlier_writer_or_another_channel_land_nowhere)
{
  g_auto (Scene) scene = set_scene (PREVIEW PATIENT, 1, TRUE, FALSE);
  g_autoptr (GstCudaRingWriter) other = open_writer ("other", NULL);
  g_autoptr (GstCudaRingReader) other_model = open_batch_reader ("other", 1, NULL);

  send_gray (scene.camera, 0, 0);
  GstCudaRingRow old = next_row (scene.model);
  send_label (scene.boxes, old, "old");
  assert_next_has (scene.preview, LABELLED ("old"));

  g_clear_object (&scene.camera);
  scene.camera = open_writer ("cam", "live", TRUE, NULL);
  wait_until (writer_stat (scene.camera, "readers") >= 1);
  send_gray (scene.camera, 0, 0);
  send_gray (other, 0, 0);
  GstCudaRingRow row = next_row (scene.model);
  fail_unless (row.sequence == old.sequence && row.writer != old.writer);
  send_label (scene.boxes, old, "old");
  send_label (scene.boxes, next_row (other_model), "other");
  send_label (scene.boxes, row, "new");
  assert_next_has (scene.preview, LABELLED ("new"));
}
GST_END_TEST

GST_START_TEST (workers_may_overtake_each_other)
{
  g_auto (Scene) scene = set_scene (SRC " channel=cam annotations=box*" PATIENT, 1, FALSE, FALSE);
  g_autoptr (GstCudaRingWriter) quick = open_writer ("boxes2", NULL);

  send_gray (scene.camera, 0, 0);
  send_gray (scene.camera, 1, 0);
  GstCudaRingRow first = next_row (scene.model);
  send_label (quick, next_row (scene.model), "quick");
  g_usleep (50000);
  send_label (scene.boxes, first, "slow");
  assert_next_has (scene.preview, LABELLED ("slow"));
  assert_next_has (scene.preview, LABELLED ("quick"));
}
GST_END_TEST

GST_START_TEST (a_waiting_preview_stalls_no_model_and_stops_at_once)
{
  g_auto (Scene) scene = set_scene (PREVIEW PATIENT, 1, FALSE, FALSE);

  send_gray (scene.camera, 0, 0);
  GstCudaRingRow row = next_row (scene.model);
  row.writer++;
  for (; row.sequence < 3000; row.sequence++)
    send_label (scene.boxes, row, "not this writer's");
  assert_equals_uint64 (pipe_stat (scene.preview, "src", "annotated"), 0);
  pipe_reach (scene.preview, GST_STATE_NULL);
  wait_until (writer_stat (scene.boxes, "readers") == 0);
}
GST_END_TEST

/* Through a scaler and a batch, and back onto the frame, which is then drawn on and cut up again */
GST_START_TEST (they_feed_operations_and_a_second_stage)
{
  g_autoptr (GstCudaRingWriter) camera = open_writer ("cam", "min-readers", 2, NULL),
                                boxes = open_writer ("boxes", NULL);
  g_autoptr (Pipe) first =
      pipe_play ("cudaringsrc channel=cam ! cudaringfilter ! "
                 "video/x-raw(ANY),width=16,height=12 ! " BATCH " ! " ROWS (1) " ! " APPSINK);
  g_autoptr (Pipe) second =
      pipe_play (PREVIEW " ! cudaringfilter ops=\"boxes(thickness=99, labels=0)\" ! " BATCH
                         " regions=true ! " ROWS (1) " ! " APPSINK);

  send_gray (camera, 3, 0);
  g_autoptr (GstBuffer) seen = pipe_pull (first);
  send_regions (
      boxes, rows_of (seen)->rows, 1, &(GstCudaRingRegion){ 0, { 2, 1, 6, 5 }, "car", 1 }, 1);

  g_autoptr (GstBuffer) batch = pipe_pull (second);
  const GstCudaRingRow *row = rows_of (batch)->rows;
  fail_unless (
      row->source.x == 8 && row->source.y == 4 && row->source.w == 16 && row->source.h == 16);
  assert_equals_string (row->label, "car");
  fail_unless (level_of (batch, 0) > 70);
}
GST_END_TEST

GST_START_TEST (mistakes_are_named_and_send_nothing)
{
#define REFUSES(pattern, row, ...) \
  must_fail (gst_cuda_ring_writer_send_regions ( \
                 scene.boxes, row, 1, &(GstCudaRingRegion){ __VA_ARGS__ }, 1, 0, NULL, &error_), \
      INVALID, pattern)
  g_auto (Scene) scene = set_scene (PREVIEW PATIENT, 1, FALSE, FALSE);
  g_autofree gchar *long_label = g_strnfill (256, 'a');

  send_gray (scene.camera, 0, 0);
  GstCudaRingRow row = next_row (scene.model);
  REFUSES ("A region is about row 1, and there are 1 rows.", &row, .row = 1);
  REFUSES ("A box is its left, top, right and bottom*", &row, .box = { 5, 0, 2, 2 });
  REFUSES ("A box is*nan*", &row, .box = { 0, 0, NAN, 2 });
  REFUSES ("A box is*inf*", &row, .box = { 0, 0, INFINITY, 2 });
  REFUSES ("A label is UTF-8*", &row, .label = long_label);
  REFUSES ("A label is UTF-8*", &row, .label = "\xff");
  REFUSES ("*this tensor is no batch*", &(GstCudaRingRow){}, .row = 0);
  assert_equals_uint64 (writer_stat (scene.boxes, "delivered"), 0);

  g_autoptr (Pipe) confused = pipe_play (SRC " channel=cam annotations=cam ! fakesink"),
                   misnamed = pipe_play (SRC " annotations=../x ! fakesink");
  pipe_expect_error (
      confused, GST_RESOURCE_ERROR_SETTINGS, "Channel \"cam\" has frames, and `annotations`*");
  pipe_expect_error (misnamed, GST_RESOURCE_ERROR_SETTINGS, "In `annotations`: *");
}
GST_END_TEST

/* Whatever is read of them lies within the frame. */
GST_START_TEST (damaged_messages_and_metas_are_read_within_bounds)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  const GstCudaRingRow row = { "cam", "car", .matrix = { 1, 0, 0, 0, 1, 0 },
    .source = { 0, 0, 32, 24 }, .width = 32, .height = 24 };
  const GstCudaRingRegion regions[] = { { 0, { 1, 2, 3, 4 }, "a", 1 },
    { 1, { 0, 0, 9, 9 }, "bc", 1 } };
  g_autoptr (GByteArray) message =
      cudaring_notes_write ((GstCudaRingRow[]){ row, row }, 2, regions, 2, NULL);
  g_autoptr (GByteArray) serialized = g_byte_array_new ();
  g_autoptr (GstBuffer) batch = gst_buffer_new ();
  guint n_refused = 0;

  fail_unless (gst_meta_serialize_simple (
      (GstMeta *) gst_buffer_add_cuda_ring_batch_meta (batch, &row, 1), serialized));
  for (guint i = 0; i < 5000; i++) {
    const GByteArray *whole = i % 2 ? message : serialized;
    g_autofree guint8 *data = g_memdup2 (whole->data, whole->len);
    g_autoptr (GstBuffer) buffer = gst_buffer_new ();
    const guint8 *boxes;
    const gchar *channel;
    GstByteReader notes;
    CudaRingNote note;
    gpointer state = NULL;

    /* GStreamer's own header comes first. */
    data[g_rand_int_range (random, i % 2 ? 0 : 32, (gint) whole->len)] = g_rand_int (random);
    if (i % 2 == 0)
      n_refused += !gst_meta_deserialize (buffer, data, whole->len, &(guint32){ 0 });
    else if (cudaring_notes_open (&notes, data, whole->len))
      while (cudaring_notes_next (&notes, &note, &channel, &boxes))
        n_refused += !cudaring_note_attach (&note, boxes, buffer, 32, 24);
    for (GstMeta *meta; (meta = gst_buffer_iterate_meta_filtered (
                             buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));) {
      const GstVideoRegionOfInterestMeta *region = (GstVideoRegionOfInterestMeta *) meta;

      if (region->x >= 32 || region->y >= 24 || region->w > 32 - region->x ||
          region->h > 24 - region->y)
        fail ("a region lies outside its frame");
    }
  }
  fail_unless (n_refused > 0);
}
GST_END_TEST

GST_START_TEST (a_live_model_may_answer_before_the_preview_starts_and_then_die)
{
  g_autoptr (GstCudaRingWriter) camera = open_writer ("cam", "min-readers", 2, NULL),
                                boxes = open_writer ("boxes", "live", TRUE, NULL);
  g_autoptr (GstCudaRingReader) model = open_batch_reader ("cam", 1, NULL);

  send_gray (camera, 0, 0);
  send_label (boxes, next_row (model), "first");

  g_autoptr (Pipe) preview = pipe_play (PREVIEW PATIENT " ! " APPSINK);
  assert_next_has (preview, LABELLED ("first"));
  send_gray (camera, 1, 0);
  g_clear_object (&boxes);
  assert_next_has (preview, "");
}
GST_END_TEST

GST_START_TEST (a_second_stage_is_not_awaited_for_frames_with_no_regions)
{
  g_auto (Scene) scene = set_scene (PREVIEW PATIENT, 1, FALSE, TRUE);

  send_gray (scene.camera, 0, 1);
  send_regions (scene.boxes, (GstCudaRingRow[]){ next_row (scene.model) }, 1, NULL, 0);
  assert_next_has (scene.preview, "");
  for (guint8 i = 1; i < 10; i++) {
    send_gray (scene.camera, i, 0);
    assert_next_has (scene.preview, "");
  }
  send_gray (scene.camera, 10, 1);
  g_usleep (50000);
  send_label (scene.boxes, next_row (scene.model), "late");
  assert_next_has (scene.preview, "late 0,2 5x6 1 #101<100;");
}
GST_END_TEST

/* At the whole timeout for each, the frames would outlast the rig's patience. */
GST_START_TEST (a_file_with_no_model_waits_long_only_once_and_says_why)
{
  g_autoptr (Pipe) file =
      pipe_play ("cudaringtestsrc num-buffers=22 ! " SMALL " ! " SINK " channel=cam"),
                   preview = pipe_play (PREVIEW " annotations-timeout=2000000000 ! fakesink");

  pipe_wait_for_eos (preview);
  pipe_wait_for_eos (file);
  assert_equals_uint64 (pipe_stat (preview, "src", "unannotated"), 22);
  assert_equals_int (pipe_count_warnings (preview, "*since \"boxes\" has no writer*"), 1);
}
GST_END_TEST

GST_START_TEST (a_wait_that_outlasts_a_cameras_ring_is_reported)
{
  g_autoptr (Pipe) camera = pipe_play (
      "cudaringtestsrc is-live=true ! " SMALL ",framerate=100/1 ! " SINK " channel=cam slots=2"),
                   preview = pipe_play (PREVIEW " ! fakesink");

  wait_until (pipe_count_warnings (preview, "Frames of \"cam\" were lost*Raise `slots`*") == 1);
  fail_unless (pipe_stat (camera, "sink", "dropped") > 0);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("annotations", &tests);

  tcase_add_test (tests, boxes_land_on_their_frames_in_the_frames_pixels);
  tcase_add_test (tests, a_plain_frame_is_a_row_and_many_regions_fit);
  tcase_add_test (tests, a_frame_waits_for_all_its_rows_of_a_second_stage);
  tcase_add_loop_test (tests, a_frame_that_the_model_skips_or_outlives_does_not_wait, 0, 2);
  tcase_add_test (tests, with_no_regions_in_time_a_cameras_frames_go_on);
  tcase_add_test (tests, regions_of_an_earlier_writer_or_another_channel_land_nowhere);
  tcase_add_test (tests, workers_may_overtake_each_other);
  tcase_add_test (tests, a_waiting_preview_stalls_no_model_and_stops_at_once);
  tcase_add_test (tests, they_feed_operations_and_a_second_stage);
  tcase_add_test (tests, mistakes_are_named_and_send_nothing);
  tcase_add_test (tests, damaged_messages_and_metas_are_read_within_bounds);
  tcase_add_test (tests, a_live_model_may_answer_before_the_preview_starts_and_then_die);
  tcase_add_test (tests, a_second_stage_is_not_awaited_for_frames_with_no_regions);
  tcase_add_test (tests, a_file_with_no_model_waits_long_only_once_and_says_why);
  tcase_add_test (tests, a_wait_that_outlasts_a_cameras_ring_is_reported);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
