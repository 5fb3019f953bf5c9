/* SPDX-License-Identifier: MIT */
/* The C API with a program's own streams, which do not block on any other. A delay is queued before
 * each write and each read, and no call waits for it. */
#include "calls.h"
#include "embedding.h"

#define N_FRAMES 12

enum {
  NAMED,
  UNNAMED,
  ANOTHER_NAMED, /* the release names a stream that has done nothing */
  OLD_DRIVER,
  OWN_CONTEXT,
  N_WAYS
};

typedef struct {
  GstCudaRingDeviceSet *set;
  CUstream writing, reading, idle;
  guint64 *seen; /* pinned */
} Program;

static Program
start (gint way)
{
  Program self = { .set = must (gst_cuda_ring_device_set_new ((gint[]){}, 1, 1, &error_)) };
  GstObject *context = way == OWN_CONTEXT
      ? GST_OBJECT (gst_cuda_context_new (0))
      : must (gst_cuda_ring_device_set_get_context (self.set, 0, &error_));

  gst_cuda_context_push (GST_CUDA_CONTEXT (context));
  if (way == OLD_DRIVER)
    cudaring_driver.record_context = NULL;
  CALL (cuStreamCreate, &self.writing, CU_STREAM_NON_BLOCKING);
  CALL (cuStreamCreate, &self.reading, CU_STREAM_NON_BLOCKING);
  CALL (cuStreamCreate, &self.idle, CU_STREAM_NON_BLOCKING);
  CALL (cuMemAllocHost, (void **) &self.seen, N_FRAMES * sizeof *self.seen);
  return self;
}

static void
write_late (Program *self, GstCudaRingFrame *frame, guint number)
{
  must (gst_cuda_ring_frame_wait (frame, self->writing, &error_));
  CALL (cuLaunchHostFunc, self->writing, sleep_20_ms, NULL);
  CALL (cuMemsetD32Async, (CUdeviceptr) plane_of (frame, 0).data, number, 2, self->writing);
}

static void
read_soon (Program *self, GstCudaRingFrame *frame, guint number, gboolean is_late)
{
  must (gst_cuda_ring_frame_wait (frame, self->reading, &error_));
  if (is_late)
    CALL (cuLaunchHostFunc, self->reading, sleep_20_ms, NULL);
  CALL (cuMemcpyDtoHAsync, &self->seen[number], (CUdeviceptr) plane_of (frame, 0).data, 8,
      self->reading);
}

static gpointer
name_of (const Program *self, CUstream stream, gint way)
{
  if (way == ANOTHER_NAMED)
    return self->idle;
  return way == NAMED || way == OWN_CONTEXT ? stream : NULL;
}

static void
assert_seen (Program *self, guint64 factor)
{
  CALL (cuStreamSynchronize, self->reading);
  for (guint i = 0; i < N_FRAMES; i++)
    assert_equals_uint64 (self->seen[i], (i + 1) * factor);
  g_object_unref (self->set);
}

#define TWICE 0x100000001

GST_START_TEST (a_frame_is_published_after_its_stream)
{
  Program program = start (__i__);
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("a", NULL);

  for (guint i = 0; i < N_FRAMES; i++) {
    g_autoptr (GstCudaRingFrame) slot = acquire (writer, NUMBER_CAPS), frame = NULL;

    write_late (&program, slot, i + 1);
    must (gst_cuda_ring_writer_publish (writer, slot, name_of (&program, program.writing, __i__), 0,
        0, NULL, RIG_PATIENCE, NULL, &error_));
    frame = receive (reader, NULL, ANY, 0);
    read_soon (&program, frame, i, FALSE);
  }
  assert_seen (&program, TWICE);
  assert_equals_uint64 (writer_stat (writer, "copied"), 0);
}
GST_END_TEST

static void
fill_at_once (Program *self, GstCudaRingWriter *writer, guint number)
{
  g_autoptr (GstCudaRingFrame) slot = acquire (writer, NUMBER_CAPS);

  CALL (cuMemsetD32Async, (CUdeviceptr) plane_of (slot, 0).data, number, 2, self->writing);
  must (gst_cuda_ring_writer_publish (
      writer, slot, self->writing, 0, 0, NULL, RIG_PATIENCE, NULL, &error_));
}

GST_START_TEST (a_slot_is_reused_only_after_its_stream)
{
  Program program = start (__i__ % N_WAYS);
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", "slots", 1, NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("a", "writable", __i__ >= N_WAYS, NULL);

  for (guint i = 0; i < N_FRAMES; i++) {
    fill_at_once (&program, writer, i + 1);

    g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);
    read_soon (&program, frame, i, TRUE);
    must (gst_cuda_ring_frame_release (
        frame, name_of (&program, program.reading, __i__ % N_WAYS), &error_));
  }
  assert_seen (&program, TWICE);
}
GST_END_TEST

static void
block_until_set (void *flag)
{
  while (!g_atomic_int_get ((gint *) flag))
    g_usleep (1000);
}

GST_START_TEST (a_named_release_waits_for_no_other_stream)
{
  Program program = start (NAMED);
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("a", NULL);
  gint go_on = FALSE;

  send_number (writer, 1, 0);
  g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);
  read_soon (&program, frame, 0, FALSE);
  CALL (cuLaunchHostFunc, program.idle, block_until_set, &go_on);
  must (gst_cuda_ring_frame_release (frame, program.reading, &error_));
  wait_until (writer_stat (writer, "slots-held") == 0);
  g_atomic_int_set (&go_on, TRUE);
  CALL (cuCtxSynchronize);
  g_object_unref (program.set);
}
GST_END_TEST

/* The one array is written again at once after each fill. */
GST_START_TEST (an_array_is_read_between_its_writes)
{
  Program program = start (NAMED);
  g_autoptr (GstCudaRingWriter) writer =
      open_writer ("a", "memory", GST_CUDA_RING_MEMORY_DEVICE + __i__ % 3, NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("a", "cuda-device-id", 0, NULL);
  GstCudaRingArray array = { NULL, 0, GST_CUDA_RING_DATA_TYPE_UINT8, 1, { 8 }, { 1 } };
  gpointer stream = __i__ < 3 ? program.writing : NULL;

  CALL (cuMemAlloc, (CUdeviceptr *) &array.data, 8);
  for (guint i = 0; i < N_FRAMES; i++) {
    g_autoptr (GstCudaRingFrame) slot =
        must (gst_cuda_ring_writer_acquire_for (writer, &array, &error_));

    CALL (cuLaunchHostFunc, program.writing, sleep_20_ms, NULL);
    CALL (cuMemsetD32Async, (CUdeviceptr) array.data, i + 1, 2, program.writing);
    must (gst_cuda_ring_frame_fill (slot, &array, 1, stream, &error_));
    CALL (cuMemsetD32Async, (CUdeviceptr) array.data, 0, 2, program.writing);
    must (gst_cuda_ring_writer_publish (
        writer, slot, stream, 0, 0, NULL, RIG_PATIENCE, NULL, &error_));
  }
  for (guint i = 0; i < N_FRAMES; i++) {
    g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, ANY, 0);

    assert_equals_int (info_of (frame)->device_id, 0);
    read_soon (&program, frame, i, FALSE);
  }
  assert_seen (&program, TWICE);
}
GST_END_TEST

GST_START_TEST (views_order_a_pipeline_with_the_programs_streams)
{
  Program program = start (NAMED);
  g_autoptr (GstCaps) caps =
      gst_caps_from_string ("tensor/strided(memory:CUDAMemory),type=uint8,dims=<8>");
  g_autoptr (Pipe) pipe =
      pipe_new (APPSRC " ! %s " APPSINK, __i__ ? SINK " slots=1 " SRC " !" : "");
  gboolean is_named = __i__ < 3;

  /* The pipeline has a context of its own, and the program's streams are in the primary one. */
  if (__i__ >= 2) {
    pipe_give_context (pipe, "sink");
    pipe_give_context (pipe, "src");
  }
  pipe_set_state (pipe, GST_STATE_PLAYING);

  g_autoptr (GstBufferPool) pool =
      must (gst_cuda_ring_buffer_pool_new (caps, pipe_get (pipe, "in")->srcpads->data, &error_));

  g_object_set (pipe_get (pipe, "in"), "caps", caps, NULL);
  for (guint i = 0; i < N_FRAMES; i++) {
    GstBuffer *buffer;

    assert_equals_int (gst_buffer_pool_acquire_buffer (pool, &buffer, NULL), GST_FLOW_OK);
    g_autoptr (GstCudaRingFrame) in =
        must (gst_cuda_ring_frame_new_from_buffer (buffer, caps, GST_MAP_WRITE, &error_));
    write_late (&program, in, i + 1);
    must (gst_cuda_ring_frame_release (in, is_named ? program.writing : NULL, &error_));
    pipe_push (pipe, buffer);

    g_autoptr (GstBuffer) pulled = pipe_pull (pipe);
    g_autoptr (GstCudaRingFrame) out =
        must (gst_cuda_ring_frame_new_from_buffer (pulled, caps, GST_MAP_READ, &error_));
    read_soon (&program, out, i, TRUE);
    CALL (cuLaunchHostFunc, program.reading, sleep_20_ms, NULL);
    must (gst_cuda_ring_frame_release (out, is_named ? program.reading : NULL, &error_));
  }
  assert_seen (&program, TWICE);
  gst_buffer_pool_set_active (pool, FALSE);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("streams", &tests);

  tcase_add_loop_test (tests, a_frame_is_published_after_its_stream, 0, N_WAYS);
  tcase_add_loop_test (tests, a_slot_is_reused_only_after_its_stream, 0, N_WAYS + 2);
  tcase_add_test (tests, a_named_release_waits_for_no_other_stream);
  tcase_add_loop_test (tests, an_array_is_read_between_its_writes, 0, 6);
  tcase_add_loop_test (tests, views_order_a_pipeline_with_the_programs_streams, 0, 4);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
