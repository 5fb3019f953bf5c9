/* SPDX-License-Identifier: MIT */
#include "stopwatch.h"

#include "common.h"
#include "device/device.h"
#include "device/driver.h"
#include "ring/wait.h"

#define MAX_FRAMES 24
#define ENOUGH_BYTES (300 << 20)
#define N_ROUNDS 5
#define ROUND (12 * CUDARING_MS)

typedef struct {
  CudaRingDevice *gpu;
  GPtrArray *frames;
  GstPad *pad;
  GstCudaStream *stream;
  CudaRingBlock *target;
  GstCudaStream *other_stream;
  gint n_sent, n_arrived; /* atomic */
  gdouble result;
} Run;

static CudaRingDevice *
open_gpu (void)
{
  GstCudaContext *context =
      cudaring_driver_load (NULL) ? cudaring_driver_get_primary_context (0, NULL) : NULL;
  CudaRingDevice *gpu = context ? cudaring_device_new_cuda (context, NULL) : NULL;

  gst_clear_object (&context);
  return gpu;
}

static int
compare (const void *a, const void *b)
{
  return (*(const gdouble *) a > *(const gdouble *) b) -
      (*(const gdouble *) a < *(const gdouble *) b);
}

gdouble
bench_median (gdouble *times, guint n_times)
{
  qsort (times, n_times, sizeof *times, compare);
  return times[n_times / 2];
}

/* The median of the rounds. Two shorter ones warm up, and find how many frames fill a round. */
static void
time_rounds (Run *run, void (*step) (Run *run, gpointer frame))
{
  gdouble times[2 + N_ROUNDS];
  guint n_frames = run->frames->len;

  for (guint round = 0; round < G_N_ELEMENTS (times); round++) {
    guint64 start = cudaring_now ();

    if (run->pad)
      g_atomic_int_add (&run->n_sent, n_frames);
    for (guint i = 0; i < n_frames; i++)
      step (run, g_ptr_array_index (run->frames, i % run->frames->len));
    while (g_atomic_int_get (&run->n_arrived) < run->n_sent)
      g_thread_yield ();
    /* The legacy stream waits for all of GStreamer's. */
    if (run->gpu && !cudaring_device_sync (run->gpu, NULL, NULL))
      g_error ("the GPU failed");
    times[round] = (gdouble) (cudaring_now () - start) / n_frames;
    if (round == 1)
      n_frames = MAX (n_frames, (guint) (ROUND / times[round]));
  }
  run->result = bench_median (times + 2, N_ROUNDS) / CUDARING_US;
}

static void
push (Run *run, gpointer frame)
{
  if (gst_pad_chain (run->pad, gst_buffer_ref (frame)) != GST_FLOW_OK)
    g_error ("a frame was refused");
}

/* Keeps the source's frames, and then sends them round and round from its thread. */
static GstPadProbeReturn
on_frame (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER (info);
  Run *run = data;

  g_ptr_array_add (run->frames, buffer);
  if (run->frames->len == MAX_FRAMES ||
      run->frames->len * gst_buffer_get_size (buffer) > ENOUGH_BYTES) {
    time_rounds (run, push);
    GST_PAD_PROBE_INFO_FLOW_RETURN (info) = GST_FLOW_EOS;
  }
  return GST_PAD_PROBE_HANDLED;
}

/* Each frame in system memory is mapped, as any element would. */
static GstPadProbeReturn
on_result (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER (info);
  Run *run = data;

  if (!gst_is_cuda_memory (gst_buffer_peek_memory (buffer, 0)) ||
      run->n_arrived + 1 == g_atomic_int_get (&run->n_sent))
    bench_finish_work (buffer);
  g_atomic_int_inc (&run->n_arrived);
  return GST_PAD_PROBE_OK;
}

/* An element named `far` stands for one on another GPU. */
static void
set_contexts (GstElement *pipeline, CudaRingDevice *gpu)
{
  g_autoptr (GstElement) far = gst_bin_get_by_name (GST_BIN (pipeline), "far");
  g_autoptr (GstContext) context = gst_context_new_cuda_context (gpu->context);

  if (far) {
    g_autoptr (GstObject) second = (GstObject *) gst_cuda_context_new (0);
    g_autoptr (GstContext) other = gst_context_new_cuda_context (GST_CUDA_CONTEXT (second));

    gst_element_set_context (far, other);
  }
  gst_element_set_context (pipeline, context);
}

static GstPadProbeReturn
on_event (GstPad *pad, GstPadProbeInfo *info, gpointer ended)
{
  if (GST_EVENT_TYPE (GST_PAD_PROBE_INFO_EVENT (info)) == GST_EVENT_EOS)
    g_atomic_int_set ((gint *) ended, TRUE);
  return GST_PAD_PROBE_OK;
}

static void
play_to_end (GstElement *pipeline)
{
  g_autoptr (GstElement) sink = gst_bin_get_by_name (GST_BIN (pipeline), "end");
  gint ended = FALSE;

  gst_pad_add_probe (
      sink->sinkpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, &ended, NULL);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  while (!g_atomic_int_get (&ended))
    g_usleep (2000);
  gst_element_set_state (pipeline, GST_STATE_NULL);
}

gdouble
bench_time_element (const gchar *in_caps, const gchar *element, const gchar *out_caps)
{
  g_autofree gchar *description = g_strdup_printf (
      "cudaringtestsrc pattern=noise ! capsfilter name=start caps=\"%s\" ! %s ! %s ! "
      "fakesink name=end sync=false enable-last-sample=false",
      in_caps, element, out_caps);
  g_autoptr (GstElement) pipeline = bench_make_pipeline (description),
                         start = gst_bin_get_by_name (GST_BIN (pipeline), "start"),
                         end = gst_bin_get_by_name (GST_BIN (pipeline), "end");
  g_autoptr (CudaRingDevice) gpu =
      g_strcmp0 (g_getenv ("CUDARING_DEVICE"), "host") == 0 ? NULL : open_gpu ();
  g_autoptr (GPtrArray) frames = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_buffer_unref);
  g_autoptr (GstPad) pad = gst_pad_get_peer (start->srcpads->data);
  Run run = { .gpu = gpu, .frames = frames, .pad = pad };

  if (gpu)
    set_contexts (pipeline, gpu);
  gst_pad_add_probe (end->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_result, &run, NULL);
  gst_pad_add_probe (start->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_frame, &run, NULL);
  play_to_end (pipeline);
  return run.result;
}

static void
copy (Run *run, gpointer frame)
{
  cudaring_device_copy (run->gpu, run->stream,
      &(CudaRingPiece){ .width = run->target->size, .rows = 1 }, ((CudaRingBlock *) frame)->gpu,
      run->target->gpu, NULL);
}

static gdouble
time_copies (gsize size, CudaRingMemory from, CudaRingMemory to, void (*step) (Run *, gpointer))
{
  g_autoptr (CudaRingDevice) gpu = open_gpu ();
  g_autoptr (GPtrArray) frames =
      g_ptr_array_new_with_free_func ((GDestroyNotify) cudaring_block_unref);
  g_autoptr (CudaRingBlock) target = cudaring_block_new (gpu, to, size, NULL);
  Run run = { .gpu = gpu, .frames = frames, .target = target };

  while (frames->len < MAX_FRAMES && frames->len * size <= ENOUGH_BYTES)
    g_ptr_array_add (frames, cudaring_block_new (gpu, from, size, NULL));
  cudaring_device_new_stream (gpu, &run.stream, NULL);
  cudaring_device_new_stream (gpu, &run.other_stream, NULL);
  time_rounds (&run, step);
  gst_clear_cuda_stream (&run.stream);
  gst_clear_cuda_stream (&run.other_stream);
  return run.result;
}

gdouble
bench_time_copy (gsize size, CudaRingMemory from, CudaRingMemory to)
{
  return time_copies (size, from, to, copy);
}

static void
copy_both_ways (Run *run, gpointer frame)
{
  CudaRingPiece half = { .width = run->target->size / 2, .rows = 1 };
  guint8 *pinned = ((CudaRingBlock *) frame)->gpu, *gpu = run->target->gpu;

  cudaring_device_copy (run->gpu, run->stream, &half, gpu, pinned, NULL);
  cudaring_device_copy (
      run->gpu, run->other_stream, &half, pinned + half.width, gpu + half.width, NULL);
}

gdouble
bench_time_both_ways (gsize size)
{
  return time_copies (2 * size, CUDARING_MEMORY_MAPPED, CUDARING_MEMORY_PRIVATE, copy_both_ways);
}

static GstBusSyncReply
note_context (GstBus *bus, GstMessage *message, gpointer time)
{
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_HAVE_CONTEXT)
    *(guint64 *) time = cudaring_now ();
  gst_message_unref (message);
  return GST_BUS_DROP;
}

static GstPadProbeReturn
note_frame (GstPad *pad, GstPadProbeInfo *info, gpointer time)
{
  gst_cuda_memory_sync (
      GST_CUDA_MEMORY_CAST (gst_buffer_peek_memory (GST_PAD_PROBE_INFO_BUFFER (info), 0)));
  *(guint64 *) time = cudaring_now ();
  return GST_PAD_PROBE_REMOVE;
}

gdouble
bench_time_first_frame (const gchar *description)
{
  g_autofree gchar *whole = g_strconcat (description, " ! fakesink name=end", NULL);
  g_autoptr (GstElement) pipeline = bench_make_pipeline (whole),
                         sink = gst_bin_get_by_name (GST_BIN (pipeline), "end");
  guint64 start = 0, end = 0;

  gst_bus_set_sync_handler (GST_ELEMENT_BUS (pipeline), NULL, NULL, NULL);
  gst_bus_set_sync_handler (GST_ELEMENT_BUS (pipeline), note_context, &start, NULL);
  gst_pad_add_probe (sink->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, note_frame, &end, NULL);
  play_to_end (pipeline);
  return (gdouble) (end - start) / CUDARING_US;
}
