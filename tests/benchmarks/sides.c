/* SPDX-License-Identifier: MIT */
#include "sides.h"

#include "common.h"
#include "device/driver.h"
#include "ring/wait.h"

#include <gst/allocators/allocators.h>
#include <gst/cuda/gstcuda.h>
#include <gst/cudaring/cudaring.h>
#include <sys/mman.h>
#include <unistd.h>

#define MARK_INTERVAL (20 * CUDARING_MS)
/* For a pool that we make ourselves: as many frames as our ring has with one reader */
#define POOL_LIMIT 21
#define ROW_SIZE 4096

/* What unixfdsink sends without a copy. Its own allocator is a stub in some builds. */
typedef GstFdAllocator MemfdAllocator;
typedef GstFdAllocatorClass MemfdAllocatorClass;

GType memfd_allocator_get_type (void);
G_DEFINE_TYPE (MemfdAllocator, memfd_allocator, GST_TYPE_FD_ALLOCATOR);

static GstMemory *
memfd_allocator_alloc (GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
  int fd = memfd_create ("bench", MFD_CLOEXEC);

  return ftruncate (fd, (off_t) size) == 0
      ? gst_fd_allocator_alloc (allocator, fd, size, GST_FD_MEMORY_FLAG_KEEP_MAPPED)
      : NULL;
}

static void
memfd_allocator_class_init (MemfdAllocatorClass *klass)
{
  GST_ALLOCATOR_CLASS (klass)->alloc = memfd_allocator_alloc;
}

static void
memfd_allocator_init (MemfdAllocator *self)
{
}

static GstBufferPool *
get_pool (GstPad *pad, GstCaps *caps)
{
  g_autoptr (GstQuery) query = gst_query_new_allocation (caps, TRUE);
  g_autoptr (GstAllocator) allocator = NULL;
  GstBufferPool *pool = NULL;
  GstVideoInfo info;

  gst_video_info_from_caps (&info, caps);
  guint size = info.size, limit = 0;
  gst_pad_peer_query (pad, query);
  if (gst_query_get_n_allocation_pools (query) > 0)
    gst_query_parse_nth_allocation_pool (query, 0, &pool, &size, NULL, NULL);
  if (!pool) {
    allocator = gst_object_ref_sink (g_object_new (memfd_allocator_get_type (), NULL));
    pool = gst_video_buffer_pool_new ();
    limit = POOL_LIMIT;
  }

  GstStructure *config = gst_buffer_pool_get_config (pool);
  gst_buffer_pool_config_set_params (config, caps, size, 0, limit);
  if (gst_query_find_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL))
    gst_buffer_pool_config_add_option (config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (allocator)
    gst_buffer_pool_config_set_allocator (config, allocator, NULL);
  gst_buffer_pool_set_config (pool, config);
  gst_buffer_pool_set_active (pool, TRUE);
  return pool;
}

static void
fill_once (GstBuffer *buffer)
{
  GQuark filled = g_quark_from_static_string ("filled");
  GstMemory *memory = gst_buffer_peek_memory (buffer, 0);
  GstMapInfo map;

  if (gst_mini_object_get_qdata (GST_MINI_OBJECT (memory), filled) ||
      !gst_memory_map (memory, &map, GST_MAP_WRITE))
    return;
  for (gsize i = 0; i < map.size; i++)
    map.data[i] = i * 2654435761U >> 24;
  gst_memory_unmap (memory, &map);
  if (gst_is_cuda_memory (memory) && gst_memory_map (memory, &map, GST_MAP_READ | GST_MAP_CUDA)) {
    gst_memory_unmap (memory, &map);
    gst_cuda_memory_sync (GST_CUDA_MEMORY_CAST (memory));
  }
  gst_mini_object_set_qdata (GST_MINI_OBJECT (memory), filled, memory, NULL);
}

void
bench_pace (BenchControl *control)
{
  guint rate = control->rate;
  guint64 last = control->sent_at + (control->uneven ? g_random_int_range (0, 2 * CUDARING_MS) : 0);
  guint64 due = rate ? last + GST_SECOND / rate : 0, now = cudaring_now ();

  /* A sleep is too coarse for high rates. */
  if (rate <= 1000 && due > now)
    g_usleep ((due - now) / CUDARING_US);
  while (now < due && rate > 1000)
    now = cudaring_now ();
  control->sent_at = cudaring_now ();
}

/* Starts @pipeline, and returns a pad that feeds it. */
static GstPad *
start_feeding (GstElement *pipeline, GstCaps *caps)
{
  GstPad *pad = gst_pad_new ("src", GST_PAD_SRC);
  GstSegment segment;

  gst_pad_link_full (pad, gst_bin_find_unlinked_pad (GST_BIN (pipeline), GST_PAD_SINK),
      GST_PAD_LINK_CHECK_NOTHING);
  gst_pad_set_active (pad, TRUE);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  gst_segment_init (&segment, GST_FORMAT_TIME);
  gst_pad_push_event (pad, gst_event_new_stream_start ("bench"));
  gst_pad_push_event (pad, gst_event_new_caps (caps));
  gst_pad_push_event (pad, gst_event_new_segment (&segment));
  return pad;
}

static GstPadProbeReturn
on_floor_frame (GstPad *pad, GstPadProbeInfo *info, gpointer control)
{
  bench_finish_work (GST_PAD_PROBE_INFO_BUFFER (info));
  ((BenchControl *) control)->finished++;
  return GST_PAD_PROBE_OK;
}

void
bench_write (BenchControl *control, const gchar *caps_text, const gchar *elements)
{
  GstElement *pipeline = bench_make_pipeline (elements);
  GstElement *floor = gst_bin_get_by_name (GST_BIN (pipeline), "floor");
  GstCaps *caps = gst_caps_from_string (caps_text);
  GstPad *pad = start_feeding (pipeline, caps);
  GstBufferPool *pool = get_pool (pad, caps);
  guint64 first = cudaring_now ();

  if (floor)
    gst_pad_add_probe (
        floor->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_floor_frame, control, NULL);
  for (GstBuffer *buffer; gst_buffer_pool_acquire_buffer (pool, &buffer, NULL) == GST_FLOW_OK;) {
    fill_once (buffer);
    bench_pace (control);
    GST_BUFFER_PTS (buffer) = control->sent_at - first;
    if (gst_pad_push (pad, buffer) != GST_FLOW_OK)
      break;
    control->writer_ready = TRUE;
  }
  _exit (1);
}

void
bench_count (BenchCounter *counter, void (*finish_work) (gpointer), gpointer data)
{
  BenchReader *shared = counter->shared;
  gboolean timing = counter->control->timing;

  counter->mark.frames++;
  if (counter->control->resting ||
      (!timing && cudaring_now () - counter->mark.time < MARK_INTERVAL))
    return;

  /* Only finished work counts. */
  finish_work (data);
  counter->mark.time = cudaring_now ();
  shared->marks[!shared->mark] = counter->mark;
  shared->mark = !shared->mark;
  if (timing && shared->n_samples < BENCH_MAX_SAMPLES) {
    shared->latencies[shared->n_samples] = counter->mark.time - counter->control->sent_at;
    shared->n_samples++;
  }
}

static GstPadProbeReturn
on_frame (GstPad *pad, GstPadProbeInfo *info, gpointer counter)
{
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER (info);

  /* Each frame in system memory is mapped, as any element would. */
  if (!gst_is_cuda_memory (gst_buffer_peek_memory (buffer, 0)))
    bench_finish_work (buffer);
  bench_count (counter, (void (*) (gpointer)) bench_finish_work, buffer);
  return GST_PAD_PROBE_OK;
}

/* A reader that uses frames, on a stream of its own */
typedef struct {
  GstCudaRingDeviceSet *set;
  GstCudaContext *context;
  gpointer stream;
  CUdeviceptr row;
} User;

static User user;

static void
start_using (void)
{
  user.set = gst_cuda_ring_device_set_new ((gint[]){}, 1, 1, NULL);
  user.context = GST_CUDA_CONTEXT (gst_cuda_ring_device_set_get_context (user.set, 0, NULL));
  gst_cuda_ring_device_set_next_stream (user.set, 0, &user.stream, NULL);
  gst_cuda_context_push (user.context);
  CuMemAlloc (&user.row, ROW_SIZE);
  gst_cuda_context_pop (NULL);
}

static void
copy_row (gconstpointer data)
{
  gst_cuda_context_push (user.context);
  cudaring_driver.cuMemcpyAsync (user.row, (CUdeviceptr) data, ROW_SIZE, user.stream);
  gst_cuda_context_pop (NULL);
}

static void
finish_using (gpointer unused)
{
  if (user.set)
    gst_cuda_ring_device_set_synchronize (user.set, NULL);
}

G_NORETURN static void
read_with_api (BenchControl *control, guint index)
{
  GError *error = NULL;
  GstCudaRingReader *reader = gst_cuda_ring_reader_new ("default", &error, NULL);
  BenchCounter counter = { control, &control->readers[index], { 0, 0 } };

  for (GstCudaRingFrame *frame; !error && (frame = gst_cuda_ring_reader_next (reader, &error));) {
    GstCudaRingArray plane;

    if (user.set && gst_cuda_ring_frame_get_plane (frame, 0, &plane, &error) &&
        gst_cuda_ring_frame_wait (frame, user.stream, &error))
      copy_row (plane.data);
    bench_count (&counter, finish_using, NULL);
    gst_cuda_ring_frame_release (frame, user.stream, NULL);
    g_object_unref (frame);
  }
  g_printerr ("%s\n", error ? error->message : "The stream ended.");
  _exit (1);
}

static GstPadProbeReturn
on_used_frame (GstPad *pad, GstPadProbeInfo *info, gpointer counter)
{
  GstMemory *memory = gst_buffer_peek_memory (GST_PAD_PROBE_INFO_BUFFER (info), 0);
  GstMapInfo map;

  if (gst_memory_map (memory, &map, GST_MAP_READ | GST_MAP_CUDA)) {
    copy_row (map.data);
    gst_memory_unmap (memory, &map);
  }
  bench_count (counter, finish_using, NULL);
  return GST_PAD_PROBE_OK;
}

static GstElement *
make_reader (BenchControl *control, guint index, const gchar *elements)
{
  g_autofree gchar *description =
      g_strconcat (elements, " ! fakesink name=end sync=false enable-last-sample=false", NULL);
  GstElement *pipeline = bench_make_pipeline (description);
  GstElement *end = gst_bin_get_by_name (GST_BIN (pipeline), "end");
  static BenchCounter counter;

  counter = (BenchCounter){ control, &control->readers[index], { 0, 0 } };
  gst_pad_add_probe (end->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER,
      user.set ? on_used_frame : on_frame, &counter, NULL);
  return pipeline;
}

void
bench_read (BenchControl *control, guint index, const gchar *elements)
{
  if (g_str_has_suffix (elements, BENCH_USER))
    start_using ();
  if (g_str_has_prefix (elements, BENCH_API))
    read_with_api (control, index);
  gst_element_set_state (make_reader (control, index, elements), GST_STATE_PLAYING);
  for (;;)
    pause ();
}

void
bench_read_floor (BenchControl *control, const gchar *caps_text, const gchar *elements)
{
  GstCaps *caps = gst_caps_from_string (caps_text);
  GstPad *pad = start_feeding (make_reader (control, 0, elements), caps);
  GstBufferPool *pool = get_pool (pad, caps);

  for (GstBuffer *buffer; gst_buffer_pool_acquire_buffer (pool, &buffer, NULL) == GST_FLOW_OK;) {
    fill_once (buffer);
    for (guint64 seen = control->finished; control->finished == seen;)
      continue;
    gst_pad_push (pad, buffer);
  }
  _exit (1);
}
