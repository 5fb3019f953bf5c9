/* SPDX-License-Identifier: MIT */
#include "picture.h"

#include <gio/gio.h>
#include <gst/gst.h>

#define PICTURE "cudaring-demo.png"
#define HALF " fit=letterbox ! video/x-raw,format=RGB,width=640,height=360 ! "

gboolean
demo_save_picture (const gchar *uri, GError **error)
{
  g_autoptr (GBytes) code = g_resources_lookup_data ("/demo/ripple.cu", 0, NULL);
  g_autofree gchar *description =
      g_strconcat (uri ? "uridecodebin name=file caps=video/x-raw(ANY) expose-all-streams=false"
                       : "videotestsrc ! video/x-raw,format=NV12,width=1280,height=720",
          " ! tee name=t"
          " t. ! queue ! cudaringfilter" HALF "both.sink_0"
          " t. ! queue ! cudaringfilter name=after" HALF "both.sink_1"
          " compositor name=both sink_1::xpos=640 start-time-selection=first ! pngenc "
          "snapshot=true ! filesink location=" PICTURE,
          NULL);

  gst_init (NULL, NULL);
  g_autoptr (GstElement) pipeline =
      gst_parse_launch_full (description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  if (!pipeline)
    return FALSE;

  g_autoptr (GstElement) filter = gst_bin_get_by_name (GST_BIN (pipeline), "after"),
                         decoder = gst_bin_get_by_name (GST_BIN (pipeline), "file");
  g_object_set (filter, "code", g_bytes_get_data (code, NULL), NULL);
  if (decoder)
    g_object_set (decoder, "uri", uri, NULL);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);

  g_autoptr (GstMessage) message = gst_bus_timed_pop_filtered (
      GST_ELEMENT_BUS (pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  g_autoptr (GstStructure) stats = NULL;
  g_object_get (filter, "stats", &stats, NULL);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR) {
    gst_message_parse_error (message, error, NULL);
    return FALSE;
  }
  g_print (
      "\ncudaringfilter compiled pipelines/ripple.cu and ran it on %s. Before and after: " PICTURE
      "\n",
      gst_structure_get_string (stats, "device"));
  return TRUE;
}
