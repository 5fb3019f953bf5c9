/* SPDX-License-Identifier: MIT */
/* Frames between the host and a GPU, and between two contexts by each route. */
#include "calls.h"

#include "cudaring/copier.h"
#include "cudaring/store.h"
#include "device/layout.h"

#define N_MANY 10000
#define MEDIUM CUDA ",format=NV12,width=640,height=360"

static const gchar *const routes[] = { "peer", "host" };

static GstBuffer *
slot_new (CudaRingDevice *device, CudaRingStore *store, CudaRingMemory memory,
    GstCudaStream *stream, const GstVideoInfo *info, gboolean pitched)
{
  CudaRingSlotFormat format = { device, memory, *info, memory != CUDARING_MEMORY_MAPPED, stream };

  if (pitched)
    cudaring_layout_make_pitched (&format.layout);
  return cudaring_store_acquire (store, &format, NULL);
}

/* Each frame takes a random walk over pageable memory in any layout, pinned memory, and both kinds
 * of GPU memory in two contexts, with nothing waited for on the way. */
GST_START_TEST (every_format_survives_any_series_of_transfers)
{
  static const CudaRingMemory kinds[] = { CUDARING_MEMORY_MAPPED, CUDARING_MEMORY_PRIVATE,
    CUDARING_MEMORY_DEVICE, CUDARING_MEMORY_PRIVATE };
  enum {
    N_STORES = G_N_ELEMENTS (kinds),
    N_PLACES
  };
  g_autoptr (GRand) random = g_rand_new_with_seed (5 + __i__);
  CudaRingStats *stats = cudaring_stats_new ();
  CudaRingCopier *copiers[N_PLACES][N_PLACES];
  CudaRingStore *stores[N_STORES];
  CudaRingDevice *devices[2];
  GstCudaStream *streams[2] = { NULL };
  guint n_formats;
  const GstVideoFormat *formats = gst_video_formats_raw (&n_formats);

  fail_unless (rig_has_gpu ());
  for (guint i = 0; i < 2; i++) {
    devices[i] = cudaring_device_new_cuda (gst_cuda_context_new (0), NULL);
    fail_unless (cudaring_device_new_stream (devices[i], &streams[i], NULL));
  }
  for (guint i = 0; i < N_STORES; i++) {
    stores[i] = cudaring_store_new ();
    cudaring_store_set_fenced (stores[i], TRUE);
  }
  for (guint i = 0; i < N_PLACES * N_PLACES; i++) {
    copiers[i / N_PLACES][i % N_PLACES] = cudaring_copier_new (NULL, stats);
    cudaring_copier_set_route (copiers[i / N_PLACES][i % N_PLACES], __i__);
  }

  for (guint i = 0; i < n_formats * 3; i++) {
    gint limit = i % 29 == 0 ? 2000 : i % 3 ? 200 : 5, width = g_rand_int_range (random, 1, limit);
    GstVideoInfo info = picture_info (formats[i / 3], width, g_rand_int_range (random, 1, limit));
    g_autoptr (GstBuffer) first = picture_new (&info, i % N_PICTURE_STYLES, random),
                          now = gst_buffer_ref (first);

    for (guint step = 0, at = N_STORES; step < 6; step++) {
      guint to =
          step == 5 ? N_STORES : g_rand_int_range (random, 0, limit > 200 ? N_STORES : N_PLACES);
      g_autoptr (GError) error = NULL;
      g_autoptr (GstBuffer) next = to == N_STORES
          ? picture_new (&info, g_rand_int_range (random, 0, N_PICTURE_STYLES), random)
          : slot_new (devices[to / 3], stores[to], kinds[to],
                g_rand_int_range (random, 0, 4) ? streams[to / 3] : NULL, &info,
                g_rand_boolean (random));

      fail_unless (cudaring_copier_copy (copiers[at][to], &info, now, next, &error), "%s: %s",
          GST_VIDEO_INFO_NAME (&info), error ? error->message : "");
      gst_buffer_replace (&now, next);
      at = to;
    }
    fail_unless (pixels_equal (first, now, &info), "%s %dx%d differs", GST_VIDEO_INFO_NAME (&info),
        info.width, info.height);
  }
}
GST_END_TEST

static GstPadProbeReturn
assert_context (GstPad *pad, GstPadProbeInfo *info, gpointer context)
{
  fail_unless (cuda_memory_of (GST_PAD_PROBE_INFO_BUFFER (info))->context == context);
  return GST_PAD_PROBE_REMOVE;
}

static Pipe *
play_between_contexts (guint n_frames, const gchar *caps, const gchar *route)
{
  Pipe *pipe = pipe_new ("cudaringtestsrc name=maker num-buffers=%u ! %s ! cudaringcopy name=copy "
                         "route=%s ! " CUDA " ! " VERIFY " ! fakesink",
      n_frames, caps, route);

  pipe_probe (pipe, "maker", assert_context, pipe_give_context (pipe, "maker"));
  pipe_probe (pipe, "copy", assert_context, pipe_give_context (pipe, "copy"));
  pipe_set_state (pipe, GST_STATE_PLAYING);
  return pipe;
}

GST_START_TEST (the_copy_element_takes_a_forced_route)
{
  guint n_frames = __i__ < 2 ? N_MANY : 300;
  g_autoptr (Pipe) pipe = play_between_contexts (
      n_frames, __i__ < 2 ? MEDIUM : CUDA ",format=I420,width=3839,height=2161", routes[__i__ % 2]);

  pipe_assert_verified (pipe, n_frames);
  pipe_assert_stat_text (pipe, "copy", "route", routes[__i__ % 2]);
  assert_equals_uint64 (pipe_stat (pipe, "copy", "copied"), n_frames);
}
GST_END_TEST

GST_START_TEST (a_reader_takes_a_forced_route)
{
  GSubprocess *writer =
      launch (NULL, "cudaringtestsrc num-buffers=%d ! " MEDIUM " ! cudaringsink", N_MANY);
  g_autoptr (Pipe) reader = pipe_new (SRC " route=%s ! " VERIFY " ! fakesink", routes[__i__]);

  pipe_probe (reader, "src", assert_context, pipe_give_context (reader, "src"));
  pipe_set_state (reader, GST_STATE_PLAYING);
  pipe_assert_verified (reader, N_MANY);
  pipe_assert_stat_text (reader, "src", "route", routes[__i__]);
  assert_equals_uint64 (pipe_stat (reader, "src", "copied"), N_MANY);
  fail_unless (launch_succeeds (writer));
}
GST_END_TEST

static typeof (cuMemcpy2DAsync) *true_copy;

static CUcontext
context_of (CUdeviceptr address)
{
  CUmemorytype type = CU_MEMORYTYPE_HOST;
  CUcontext context = NULL;

  BARE_TRY (cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
  if (type == CU_MEMORYTYPE_DEVICE)
    CALL (cuPointerGetAttribute, &context, CU_POINTER_ATTRIBUTE_CONTEXT, address);
  return context;
}

/* A link that loses the last row of each copy between two contexts, and says nothing */
static CUresult
faulty_copy (const CUDA_MEMCPY2D *copy, CUstream stream)
{
  CUcontext from = context_of (copy->srcDevice), to = context_of (copy->dstDevice);
  CUDA_MEMCPY2D shorter = *copy;

  shorter.Height -= from && to && from != to;
  return true_copy (&shorter, stream);
}

GST_START_TEST (a_link_that_delivers_wrong_bytes_is_avoided)
{
  fail_unless (rig_has_gpu ());
  g_autoptr (Pipe) sound = play_between_contexts (20, MEDIUM, "auto");
  pipe_assert_verified (sound, 20);
  pipe_assert_stat_text (sound, "copy", "route", "peer");
  assert_equals_int (pipe_count_warnings (sound, "*"), 0);

  true_copy = cudaring_driver.cuMemcpy2DAsync;
  cudaring_driver.cuMemcpy2DAsync = faulty_copy;
  g_autoptr (Pipe) faulty = play_between_contexts (20, MEDIUM, "auto");
  pipe_assert_verified (faulty, 20);
  pipe_assert_stat_text (faulty, "copy", "route", "host");
  assert_equals_int (pipe_count_warnings (faulty, "*wrong bytes*through the host."), 1);

  g_autoptr (Pipe) forced = play_between_contexts (20, MEDIUM, "peer");
  pipe_expect_error (
      forced, GST_RESOURCE_ERROR_FAILED, "*wrong bytes*Set `route` to auto or host.");
}
GST_END_TEST

/* The maker's writes, or the checks, lag far behind the streaming thread. */
GST_START_TEST (transfers_keep_their_place_among_queued_work)
{
  static const gchar *const middles[] = {
    "cudaringcopy name=copy route=peer",
    "cudaringcopy name=copy route=host",
    "cudaringcopy ! video/x-raw ! cudaringcopy name=copy",
    "cudaringcopy ! video/x-raw ! identity drop-allocation=true ! cudaringcopy name=copy",
    "cudaringfilter code=\"a = a;\" ! video/x-raw ! cudaringfilter name=copy code=\"a = a;\"",
  };
  g_autoptr (Pipe) pipe = pipe_new ("cudaringtestsrc name=maker num-buffers=30 ! " CUDA
                                    ",format=RGBA,width=256,height=64 ! %s ! " CUDA " ! " VERIFY
                                    " ! fakesink enable-last-sample=false",
      middles[__i__ / 2]);

  pipe_give_context (pipe, "maker");
  pipe_give_context (pipe, "copy");
  pipe_probe (pipe, __i__ % 2 ? "maker" : "copy", delay_work, NULL);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  pipe_assert_verified (pipe, 30);
}
GST_END_TEST

/* A sink does not map its frames, so it must wait for a download by itself. */
GST_START_TEST (a_frame_that_is_downloaded_into_a_ring_is_published_whole)
{
  static const gchar *const ends[] = { "cudaringcopy ! video/x-raw ! " SINK " memory=mapped",
    "cudaringcopy ! " SINK " memory=host", SINK " memory=host" };
  g_autoptr (Pipe) writer =
      pipe_new ("cudaringtestsrc name=maker num-buffers=30 ! " MEDIUM " ! %s", ends[__i__]);
  GSubprocess *reader = launch (NULL, "cudaringsrc ! video/x-raw ! cudaringverify ! fakesink");

  pipe_probe (writer, "maker", delay_work, NULL);
  pipe_set_state (writer, GST_STATE_PLAYING);
  fail_unless (launch_succeeds (reader));
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied"), __i__ == 2 ? 30 : 0);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gpu-transfers", &tests);

  tcase_add_loop_test (tests, every_format_survives_any_series_of_transfers, CUDARING_ROUTE_AUTO,
      CUDARING_ROUTE_HOST + 1);
  tcase_add_loop_test (tests, the_copy_element_takes_a_forced_route, 0, 4);
  tcase_add_loop_test (tests, a_reader_takes_a_forced_route, 0, 2);
  tcase_add_test (tests, a_link_that_delivers_wrong_bytes_is_avoided);
  tcase_add_loop_test (tests, transfers_keep_their_place_among_queued_work, 0, 10);
  tcase_add_loop_test (tests, a_frame_that_is_downloaded_into_a_ring_is_published_whole, 0, 3);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
