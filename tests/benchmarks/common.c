/* SPDX-License-Identifier: MIT */
#include "common.h"

#include "device/driver.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static GstBusSyncReply
die_on_error (GstBus *bus, GstMessage *message, gpointer unused)
{
  g_autoptr (GError) error = NULL;

  if (GST_MESSAGE_TYPE (message) != GST_MESSAGE_ERROR) {
    gst_message_unref (message);
    return GST_BUS_DROP;
  }
  gst_message_parse_error (message, &error, NULL);
  g_printerr ("%s: %s\n", GST_MESSAGE_SRC_NAME (message), error->message);
  _exit (1);
}

GstElement *
bench_make_pipeline (const gchar *description)
{
  g_autoptr (GError) error = NULL;
  GstElement *pipeline = gst_parse_launch (description, &error);

  if (error) {
    g_printerr ("%s\n", error->message);
    _exit (1);
  }
  if (!GST_IS_PIPELINE (pipeline)) {
    GstElement *only = pipeline;

    pipeline = gst_pipeline_new (NULL);
    gst_bin_add (GST_BIN (pipeline), only);
  }
  gst_bus_set_sync_handler (GST_ELEMENT_BUS (pipeline), die_on_error, NULL, NULL);
  return pipeline;
}

void
bench_finish_work (GstBuffer *buffer)
{
  GstMemory *memory = gst_buffer_peek_memory (buffer, 0);
  GstMapInfo map;

  if (gst_is_cuda_memory (memory))
    gst_cuda_memory_sync (GST_CUDA_MEMORY_CAST (memory));
  else if (gst_memory_map (memory, &map, GST_MAP_READ))
    gst_memory_unmap (memory, &map);
}

gboolean
bench_fork (pid_t *process)
{
  *process = fork ();
  if (*process != 0)
    return FALSE;
  prctl (PR_SET_PDEATHSIG, SIGKILL);
  gst_init (NULL, NULL);
  return TRUE;
}

gboolean
bench_has_gpu (void)
{
  pid_t process;
  int status;

  if (bench_fork (&process))
    _exit (cudaring_driver_load (NULL) ? 0 : 1);
  return waitpid (process, &status, 0) == process && status == 0;
}
