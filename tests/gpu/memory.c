/* SPDX-License-Identifier: MIT */
/* GPU memory: its ordering against queued work, its kinds, and its lifetime. */
#include "calls.h"

#define N_DELAYED 60
#define DELAYED_CAPS CUDA ",format=RGBA,width=256,height=64"

static CUdeviceptr
address_of (GstBuffer *buffer)
{
  GstMapInfo map;

  fail_unless (gst_buffer_map (buffer, &map, GST_MAP_READ | GST_MAP_CUDA));
  CUdeviceptr address = (CUdeviceptr) map.data;
  gst_buffer_unmap (buffer, &map);
  return address;
}

GST_START_TEST (a_frame_is_not_read_before_its_queued_write)
{
  g_autoptr (Pipe) writer = pipe_new ("cudaringtestsrc name=maker num-buffers=%d ! " DELAYED_CAPS
                                      " ! %s ! " SINK " slots=4",
      N_DELAYED, __i__ ? "identity drop-allocation=true" : "identity");
  GSubprocess *reader = launch (NULL, "cudaringsrc ! cudaringverify ! fakesink");

  gst_pad_add_probe (
      pipe_get (writer, "maker")->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, delay_work, NULL, NULL);
  pipe_set_state (writer, GST_STATE_PLAYING);
  fail_unless (launch_succeeds (reader));
  assert_equals_uint64 (pipe_stat (writer, "sink", "delivered"), N_DELAYED);
  /* Several were queued at once, so the streaming thread did not wait for each. */
  fail_unless (pipe_stat (writer, "sink", "publish-p50") > 40 * GST_MSECOND);
}
GST_END_TEST

/* Reads each frame's first word after a delay, on a stream that nobody is told of, and drops the
 * buffer at once. The first word of a stamped frame is a multiple of its number. */
GST_START_TEST (a_slot_is_not_rewritten_before_its_queued_reads)
{
  static const gchar *const options[] = { "", "max-held=0", "delivery=leaky" };
  GSubprocess *writer = launch (NULL, "cudaringtestsrc ! " DELAYED_CAPS " ! cudaringsink slots=2");
  g_autoptr (Pipe) reader =
      pipe_play (SRC " %s num-buffers=%d ! " APPSINK " max-buffers=1", options[__i__], N_DELAYED);
  guint32 numbers[N_DELAYED], *words = NULL;
  CUstream stream = NULL;

  for (guint i = 0; i < N_DELAYED; i++) {
    g_autoptr (GstBuffer) buffer = pipe_pull (reader);
    GstCudaMemory *memory = cuda_memory_of (buffer);

    if (i == 0) {
      gst_cuda_context_push (memory->context);
      CALL (cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
      CALL (cuMemAllocHost, (void **) &words, sizeof numbers);
    }
    gst_cuda_memory_sync (memory);
    numbers[i] = GST_BUFFER_OFFSET (buffer);
    CALL (cuLaunchHostFunc, stream, sleep_20_ms, NULL);
    CALL (cuMemcpyDtoHAsync, words + i, address_of (buffer), sizeof words[0], stream);
  }
  CALL (cuStreamSynchronize, stream);
  for (guint i = 0; i < N_DELAYED; i++)
    assert_equals_uint64 (words[i], (guint32) (numbers[i] * 0x9e3779b1U));
  assert_equals_uint64 (pipe_stat (reader, "src", "copied"), __i__ == 1 ? N_DELAYED : 0);
  gst_cuda_context_pop (NULL);
  fail_unless (launch_succeeds (writer));
}
GST_END_TEST

GST_START_TEST (readers_cannot_write_to_a_slot)
{
  GSubprocess *writer = launch (NULL, "cudaringtestsrc num-buffers=1 ! cudaringsink");
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " APPSINK);
  g_autoptr (GstBuffer) buffer = pipe_pull (reader);
  CUmemLocation gpu = { .type = CU_MEM_LOCATION_TYPE_DEVICE };
  unsigned long long access = 0;
  CUcontext primary;

  gst_cuda_context_push (cuda_memory_of (buffer)->context);
  CALL (cuMemGetAccess, &access, &gpu, address_of (buffer));
  assert_equals_int (access, CU_MEM_ACCESS_FLAGS_PROT_READ);
  gst_cuda_context_pop (NULL);

  /* With no context in the pipeline, it is the one that PyTorch uses. */
  CALL (cuDevicePrimaryCtxRetain, &primary, 0);
  fail_unless (gst_cuda_context_get_handle (cuda_memory_of (buffer)->context) == primary);
  fail_unless (launch_succeeds (writer));
}
GST_END_TEST

GST_START_TEST (mapped_memory_serves_cpu_and_gpu_readers_without_a_copy)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=10000 ! %s,format=RGBA,width=640,height=90 ! " SINK
                 " memory=mapped min-readers=3",
          __i__ ? CUDA : "video/x-raw");
  g_autoptr (Pipe) on_gpu = pipe_play (SRC " ! " CUDA " ! " VERIFY " ! fakesink");
  g_autoptr (Pipe) on_host = pipe_play (SRC " ! " VERIFY " ! fakesink");

  fail_unless (launch_succeeds (
      launch ("env CUDA_VISIBLE_DEVICES=", "cudaringsrc ! cudaringverify ! fakesink")));
  pipe_assert_verified (on_gpu, 10000);
  pipe_assert_verified (on_host, 10000);
  pipe_assert_stat_text (on_gpu, "verify", "device", "cuda:0");
  pipe_assert_stat_text (on_host, "verify", "device", "host");
  assert_equals_uint64 (pipe_stat (writer, "sink", "copied") + pipe_stat (on_gpu, "src", "copied") +
          pipe_stat (on_host, "src", "copied"),
      0);
}
GST_END_TEST

/* With several GPUs, the writer sees only the last, as its number 0. */
GST_START_TEST (gpus_are_matched_by_uuid)
{
  int n_gpus = 0;

  fail_unless (rig_has_gpu ());
  CALL (cuDeviceGetCount, &n_gpus);
  CUuuid uuid;
  CALL (cuDeviceGetUuid, &uuid, n_gpus - 1);
  g_autoptr (GString) prefix = g_string_new ("env CUDA_VISIBLE_DEVICES=GPU");
  for (guint i = 0; i < sizeof uuid.bytes; i++)
    g_string_append_printf (prefix, "%s%02x",
        i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", (guint8) uuid.bytes[i]);

  GSubprocess *writer =
      launch (prefix->str, "cudaringtestsrc num-buffers=30 ! cudaringsink memory=device");
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " VERIFY " ! fakesink");
  g_autofree gchar *name = g_strdup_printf ("cuda:%d", n_gpus - 1);
  pipe_assert_verified (reader, 30);
  pipe_assert_stat_text (reader, "src", "device", name);
  fail_unless (launch_succeeds (writer));
}
GST_END_TEST

GST_START_TEST (a_reader_that_cannot_see_the_gpu_is_told)
{
  GSubprocess *writer = launch (NULL, "cudaringtestsrc ! cudaringsink");

  g_setenv ("CUDA_VISIBLE_DEVICES", "", TRUE);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! fakesink");
  pipe_expect_error (
      reader, GST_RESOURCE_ERROR_NOT_FOUND, "*a GPU that this process cannot see*memory=mapped*");
  launch_kill (writer);
}
GST_END_TEST

GST_START_TEST (a_gpu_number_that_does_not_exist_is_refused)
{
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc ! " SINK " cuda-device-id=99");

  pipe_expect_error (
      writer, GST_RESOURCE_ERROR_SETTINGS, "There is no GPU 99: this process sees *");
}
GST_END_TEST

GST_START_TEST (a_reader_that_memory_cannot_provide_for_is_refused)
{
  /* 1 GiB a frame */
  g_autoptr (Pipe) writer = pipe_play ("cudaringtestsrc num-buffers=5 ! " CUDA
                                       ",format=RGBA,width=16384,height=16384 ! " SINK " slots=1");

  wait_until (pipe_stat (writer, "sink", "delivered") == 1);
  g_autoptr (Pipe) greedy = pipe_play (SRC " max-held=256 ! fakesink");
  pipe_expect_error (greedy, GST_RESOURCE_ERROR_NO_SPACE_LEFT,
      "The writer refused this reader. There is no room on cuda:0 for 256 more slots *`max-held`*");
  g_autoptr (Pipe) modest =
      pipe_play (SRC " max-held=1 ! " VERIFY " ! fakesink enable-last-sample=false");
  pipe_assert_verified (modest, 5);
}
GST_END_TEST

static gsize
free_gpu_memory (void)
{
  GstCudaContext *context = cudaring_driver_get_primary_context (0, NULL);
  size_t available = 0, total;

  gst_cuda_context_push (context);
  CALL (cuMemGetInfo, &available, &total);
  gst_cuda_context_pop (NULL);
  gst_object_unref (context);
  return available;
}

GST_START_TEST (the_memory_of_killed_writers_comes_back)
{
  /* A ring of 21 slots of 32 MiB */
  const gsize ring = (gsize) 21 << 25;
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_buffer_unref);
  g_autoptr (Pipe) reader = pipe_play (SRC " ! " APPSINK);

  fail_unless (rig_has_gpu ());
  gsize start = free_gpu_memory ();
  for (guint i = 0; i < 4; i++) {
    GSubprocess *writer = launch (NULL,
        "cudaringtestsrc is-live=true ! " CUDA
        ",format=RGBA,width=4096,height=2048,framerate=1/60 ! cudaringsink");

    g_ptr_array_add (held, pipe_pull (reader));
    launch_kill (writer);
  }
  for (guint i = 0; i < held->len; i++) {
    guint32 words[2];

    gst_buffer_extract (held->pdata[i], 0, words, sizeof words);
    fail_unless (words[0] == 0 && words[1] != 0);
  }
  g_ptr_array_set_size (held, 0);
  wait_until (free_gpu_memory () + ring >= start);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("gpu-memory", &tests);

  tcase_add_loop_test (tests, a_frame_is_not_read_before_its_queued_write, 0, 2);
  tcase_add_loop_test (tests, a_slot_is_not_rewritten_before_its_queued_reads, 0, 3);
  tcase_add_test (tests, readers_cannot_write_to_a_slot);
  tcase_add_loop_test (tests, mapped_memory_serves_cpu_and_gpu_readers_without_a_copy, 0, 2);
  tcase_add_test (tests, gpus_are_matched_by_uuid);
  tcase_add_test (tests, a_reader_that_cannot_see_the_gpu_is_told);
  tcase_add_test (tests, a_gpu_number_that_does_not_exist_is_refused);
  tcase_add_test (tests, a_reader_that_memory_cannot_provide_for_is_refused);
  tcase_add_test (tests, the_memory_of_killed_writers_comes_back);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 1);
}
