/* SPDX-License-Identifier: MIT */
/**
 * plugin-cudaring:
 *
 * Passes video frames between pipelines and processes through a ring of GPU buffers.
 */
#include "cudaring/gstcudaringelements.h"

static gboolean
plugin_init (GstPlugin *plugin)
{
  return GST_ELEMENT_REGISTER (cudaringbatch, plugin) &&
      GST_ELEMENT_REGISTER (cudaringcopy, plugin) &&
      GST_ELEMENT_REGISTER (cudaringeglsink, plugin) &&
      GST_ELEMENT_REGISTER (cudaringeglsrc, plugin) &&
      GST_ELEMENT_REGISTER (cudaringfilter, plugin) &&
      GST_ELEMENT_REGISTER (cudaringsink, plugin) && GST_ELEMENT_REGISTER (cudaringsrc, plugin) &&
      GST_ELEMENT_REGISTER (cudaringtestsrc, plugin) &&
      GST_ELEMENT_REGISTER (cudaringverify, plugin);
}

GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, GST_VERSION_MINOR, cudaring,
    "Zero-copy video channels on NVIDIA GPUs", plugin_init, VERSION, "MIT/X11", PACKAGE,
    "Unknown package origin")
