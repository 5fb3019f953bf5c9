/* SPDX-License-Identifier: MIT */
#include "calls.h"

#include <time.h>

GstCudaMemory *
cuda_memory_of (GstBuffer *buffer)
{
  fail_unless (gst_is_cuda_memory (gst_buffer_peek_memory (buffer, 0)));
  return GST_CUDA_MEMORY_CAST (gst_buffer_peek_memory (buffer, 0));
}

void
sleep_20_ms (void *unused)
{
  g_usleep (20000);
}

GstPadProbeReturn
delay_work (GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
  GstCudaMemory *memory = cuda_memory_of (GST_PAD_PROBE_INFO_BUFFER (info));

  gst_cuda_context_push (memory->context);
  CALL (cuLaunchHostFunc, gst_cuda_stream_get_handle (gst_cuda_memory_get_stream (memory)),
      sleep_20_ms, NULL);
  gst_cuda_context_pop (NULL);
  return GST_PAD_PROBE_OK;
}

GstCudaContext *
pipe_give_context (Pipe *pipe, const gchar *name)
{
  fail_unless (rig_has_gpu ());

  GstCudaContext *own = gst_cuda_context_new (0);
  g_autoptr (GstContext) context = gst_context_new_cuda_context (own);
  gst_element_set_context (pipe_get (pipe, name), context);
  gst_object_unref (own);
  return own;
}

void
pipe_probe (Pipe *pipe, const gchar *name, GstPadProbeCallback callback, gpointer data)
{
  gst_pad_add_probe (
      pipe_get (pipe, name)->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, callback, data, NULL);
}

void
assert_is_at_rest (void)
{
  g_usleep (100000);
  clock_t start = clock ();
  g_usleep (500000);
  fail_unless (clock () - start < CLOCKS_PER_SEC / 10, "a thread spins");
}
