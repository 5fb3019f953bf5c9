/* SPDX-License-Identifier: MIT */
/* Batches beside their peers. docs/performance.md has the method. Arguments name the cases to run;
 * with none, all that this machine can. */
#include "bare.h"
#include "common.h"
#include "stopwatch.h"
#include "table.h"

#include "device/driver.h"
#include "ring/wait.h"

#define NV12(width, height) "format=NV12,width=" #width ",height=" #height
#define MODEL "fit=letterbox mean=0.485,0.456,0.406 std=0.229,0.224,0.225"
#define SINK "fakesink sync=false async=false enable-last-sample=false"
#define FRAMES_A_STREAM 2
#define N_ROUNDS 5
#define ROUND (200 * CUDARING_MS)
#define N_QUEUED 12

/* Sources that send the same frames round and round, and what arrives from them */
typedef struct {
  gboolean on_gpu;
  guint n_regions;
  gint largest; /* side of a region */
  GstElement *pipeline;
  _Atomic guint n_arrived;
  _Atomic gboolean stops;

  /* For timing by events */
  _Atomic gint n_to_go;
  CUevent events[2];
} Run;

/* peers.py has the same. */
static void
add_regions (GstBuffer *buffer, guint n_regions, gint largest)
{
  for (guint i = 0; i < n_regions; i++) {
    guint width = 32 + i * 37 % (largest - 31), height = 32 + i * 101 % (largest - 31);

    gst_buffer_add_video_region_of_interest_meta (
        buffer, "box", i * 997 % (3840 - width), i * 613 % (2160 - height), width, height);
  }
}

static GstPadProbeReturn
replay (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Run *run = data;
  GPtrArray *frames = g_object_get_data (G_OBJECT (pad), "frames");
  g_autoptr (GstPad) peer = gst_pad_get_peer (pad);
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER (info);

  add_regions (buffer, run->n_regions, run->largest);
  bench_finish_work (buffer);
  GST_BUFFER_PTS (buffer) = 0;
  g_ptr_array_add (frames, buffer);
  for (guint i = 0; frames->len == FRAMES_A_STREAM && !run->stops; i++) {
    if (gst_pad_chain (peer, gst_buffer_ref (frames->pdata[i % FRAMES_A_STREAM])) != GST_FLOW_OK)
      break;
  }
  if (frames->len == FRAMES_A_STREAM)
    GST_PAD_PROBE_INFO_FLOW_RETURN (info) = GST_FLOW_FLUSHING;
  return GST_PAD_PROBE_HANDLED;
}

static void
hold_up (void *unused)
{
  g_usleep (30000);
}

/* The stream is held up while the batches are queued, so that the events time the GPU alone. */
static void
mark (Run *run, GstCudaStream *stream)
{
  CUDARING_IN_CONTEXT (stream->context);
  CUstream handle = gst_cuda_stream_get_handle (stream);

  if (run->n_to_go == N_QUEUED + 1) {
    BARE (cuLaunchHostFunc, handle, hold_up, NULL);
    BARE (cuEventRecord, run->events[0], handle);
  } else if (run->n_to_go == 1) {
    BARE (cuEventRecord, run->events[1], handle);
  }
  run->n_to_go--;
}

/* Like a model, it lets only a few results be under way. */
static GstPadProbeReturn
count (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER (info);
  Run *run = data;

  if (run->n_to_go > 0)
    mark (run,
        gst_cuda_memory_get_stream (GST_CUDA_MEMORY_CAST (gst_buffer_peek_memory (buffer, 0))));
  else if (run->n_arrived % 16 == 15)
    bench_finish_work (buffer);
  run->n_arrived++;
  return GST_PAD_PROBE_OK;
}

static void
add_probes (const GValue *value, gpointer run)
{
  GstElement *element = g_value_get_object (value);

  if (g_str_has_prefix (GST_ELEMENT_NAME (element), "fakesink")) {
    gst_pad_add_probe (element->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, count, run, NULL);
  } else if (g_str_has_prefix (GST_ELEMENT_NAME (element), "start")) {
    g_object_set_data_full (element->srcpads->data, "frames",
        g_ptr_array_new_with_free_func ((GDestroyNotify) gst_buffer_unref),
        (GDestroyNotify) g_ptr_array_unref);
    gst_pad_add_probe (element->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, replay, run, NULL);
  }
}

static const gchar *
memory_of (const Run *run)
{
  return run->on_gpu ? "(memory:CUDAMemory)" : "";
}

/* Each of the sources is followed by @branch. It returns when every kernel has run. */
static void
start (Run *run, const gchar *shared, guint n_streams, const gchar *in, const gchar *branch)
{
  g_autoptr (GString) description = g_string_new (shared);

  for (guint i = 0; i < n_streams; i++)
    g_string_append_printf (description,
        " cudaringtestsrc pattern=noise ! capsfilter name=start%u caps=\"video/x-raw%s,%s\" ! %s",
        i, memory_of (run), in, branch);
  run->pipeline = bench_make_pipeline (description->str);

  g_autoptr (GstIterator) elements = gst_bin_iterate_elements (GST_BIN (run->pipeline));
  gst_iterator_foreach (elements, add_probes, run);
  gst_element_set_state (run->pipeline, GST_STATE_PLAYING);
  while (run->n_arrived < (*shared ? 4 : 8 * n_streams))
    g_usleep (10000);
  g_usleep (ROUND / CUDARING_US);
}

static void
stop (Run *run)
{
  run->stops = TRUE;
  gst_element_set_state (run->pipeline, GST_STATE_NULL);
  gst_object_unref (run->pipeline);
}

static void
start_batch (Run *run, guint n_streams, const gchar *in, const gchar *properties, gint side)
{
  g_autofree gchar *shared = g_strdup_printf (
      "cudaringbatch name=batch %s ! tensor/strided%s,type=float16,dims=<%u,3,%d,%d> ! " SINK,
      properties, memory_of (run), run->n_regions ? run->n_regions : n_streams, side, side);

  start (run, shared, n_streams, in, "batch.");
}

/* Microseconds between arrivals. A round is long beside the work that is under way at its ends. */
static gdouble
time_arrivals (Run *run)
{
  gdouble times[N_ROUNDS];

  for (guint i = 0; i < N_ROUNDS; i++) {
    for (guint seen = run->n_arrived; run->n_arrived == seen;)
      g_usleep (50);

    guint64 begin = cudaring_now ();
    guint first = run->n_arrived;
    g_usleep (ROUND / CUDARING_US);
    for (guint seen = run->n_arrived; run->n_arrived == seen;)
      g_usleep (50);
    times[i] = (gdouble) (cudaring_now () - begin) / (run->n_arrived - first) / CUDARING_US;
  }
  return bench_median (times, N_ROUNDS);
}

/* Microseconds of the GPU's time a batch */
static gdouble
time_kernels (Run *run)
{
  g_autoptr (GstObject) context = (GstObject *) cudaring_driver_get_primary_context (0, NULL);
  CUDARING_IN_CONTEXT (GST_CUDA_CONTEXT (context));
  gdouble times[N_ROUNDS];

  for (guint i = 0; i < 2; i++)
    BARE (cuEventCreate, &run->events[i], CU_EVENT_DEFAULT);
  for (guint i = 0; i < N_ROUNDS; i++) {
    float milliseconds;

    for (run->n_to_go = N_QUEUED + 1; run->n_to_go > 0;)
      g_usleep (1000);
    BARE (cuEventSynchronize, run->events[1]);
    BARE (cuEventElapsedTime, &milliseconds, run->events[0], run->events[1]);
    times[i] = 1000.0 * milliseconds / N_QUEUED;
  }
  return bench_median (times, N_ROUNDS);
}

static gdouble
time_batches (gboolean on_gpu, guint n_streams, const gchar *in, gint side)
{
  Run run = { .on_gpu = on_gpu };

  start_batch (&run, n_streams, in, MODEL, side);
  gdouble time = time_arrivals (&run);
  stop (&run);
  return time;
}

/* A scaler for each stream, which gives planes of bytes: no tensor, and not antialiased */
static gdouble
time_scalers (gboolean on_gpu, guint n_streams, const gchar *in, gint side)
{
  Run run = { .on_gpu = on_gpu };
  g_autofree gchar *branch = g_strdup_printf (
      "%s ! video/x-raw%s,format=RGBP,width=%d,height=%d,pixel-aspect-ratio=1/1 ! " SINK,
      on_gpu ? "cudaconvertscale add-borders=true" : "videoconvertscale dither=none",
      memory_of (&run), side, side);

  start (&run, "", n_streams, in, branch);
  gdouble time = time_arrivals (&run) * n_streams;
  stop (&run);
  return time;
}

/* The time of moving so many bytes, read or written, at the rate of a large copy */
static gdouble
floor_of (gdouble n_bytes)
{
  const gsize size = 128 << 20;

  return bench_time_copy (size, CUDARING_MEMORY_PRIVATE, CUDARING_MEMORY_PRIVATE) * n_bytes /
      (2.0 * (gdouble) size);
}

static gdouble
time_stacking (void)
{
  g_auto (GStrv) lines = bench_ask_python ("stacking");
  gdouble best = 0;

  for (gchar **line = lines; *line && strrchr (*line, '\t'); line++) {
    gdouble time = g_ascii_strtod (strrchr (*line, '\t'), NULL);

    best = best > 0 ? MIN (best, time) : time;
  }
  return best;
}

static void
run_cameras (void)
{
  gdouble stacking = time_stacking (), scalers = time_scalers (TRUE, 32, NV12 (1920, 1080), 640);
  gdouble floor = floor_of (32 * (1920 * 1080 * 1.5 + 3 * 640 * 640 * 2));
  Run run = { .on_gpu = TRUE };

  start_batch (&run, 32, NV12 (1920, 1080), MODEL, 640);
  gdouble whole = time_arrivals (&run);
  bench_report (
      "32 x 1080p to 640x640, the kernel", time_kernels (&run), "memory floor", floor, 0.5);
  stop (&run);
  bench_report ("  the pipeline", whole, "32 cudaconvertscale", scalers, 0);
  bench_report ("  the pipeline", whole, "PyTorch's part", stacking, 0);
  bench_report ("  the pipeline", whole, "both, side by side", MAX (scalers, stacking), 2);
}

static void
run_regions (void)
{
  g_auto (GStrv) peers = bench_ask_python ("regions");

  for (gint largest = 128; largest <= 2048; largest *= 4) {
    g_autofree gchar *job = g_strdup_printf ("256 regions of 4K, up to %d, to 224x224", largest),
                     *key = g_strdup_printf ("regions-%d", largest);
    g_autoptr (GstStructure) stats = NULL;
    Run run = { .on_gpu = TRUE, .n_regions = 256, .largest = largest };
    guint64 n_launches = 0;

    start_batch (&run, 1, NV12 (3840, 2160), "regions=true", 224);
    bench_report_beside (job, time_arrivals (&run), peers, key, 2);

    g_autoptr (GstElement) batch = gst_bin_get_by_name (GST_BIN (run.pipeline), "batch");
    g_object_get (batch, "stats", &stats, NULL);
    gst_structure_get_uint64 (stats, "launches", &n_launches);
    g_print ("%-44s %9.1f  launches: %" G_GUINT64_FORMAT ", %s\n", "  the kernel",
        time_kernels (&run), n_launches, n_launches == 1 ? "met" : "MISSED");
    stop (&run);
  }
}

/* The peer is the time of as many frames in batches of four. */
static void
report_growth (gboolean on_gpu, const gchar *name, const gchar *in, gint side)
{
  gdouble four = time_batches (on_gpu, 4, in, side);

  for (guint n_streams = 8; n_streams <= 64; n_streams *= 2) {
    g_autofree gchar *job = g_strdup_printf ("%u x %s to %dx%d", n_streams, name, side, side);

    bench_report (
        job, time_batches (on_gpu, n_streams, in, side), "in fours", four * n_streams / 4, 1);
  }
}

static void
run_growth (void)
{
  report_growth (TRUE, "1080p", NV12 (1920, 1080), 640);
  report_growth (TRUE, "322x242", NV12 (322, 242), 96);
}

static void
run_host (void)
{
  g_setenv ("CUDARING_DEVICE", "host", TRUE);
  bench_report ("8 x 1080p to 640x640, on the host",
      time_batches (FALSE, 8, NV12 (1920, 1080), 640), "8 videoconvertscale",
      time_scalers (FALSE, 8, NV12 (1920, 1080), 640), 0);
  bench_report ("8 x 322x242 to 96x96", time_batches (FALSE, 8, NV12 (322, 242), 96),
      "8 videoconvertscale", time_scalers (FALSE, 8, NV12 (322, 242), 96), 0);
  report_growth (FALSE, "322x242", NV12 (322, 242), 96);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = {
    { "cameras", TRUE, run_cameras, NULL },
    { "regions", TRUE, run_regions, NULL },
    { "growth", TRUE, run_growth, NULL },
    { "cpu-batches", FALSE, run_host, NULL },
  };

  return bench_run_cases (cases, G_N_ELEMENTS (cases), argv, "us/batch");
}
