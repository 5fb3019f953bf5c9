/* SPDX-License-Identifier: MIT */
/* What the elements have in common. */
#pragma once

#include "device/layout.h"
#include "device/tensor.h"

#include <gst/cuda/gstcuda.h>

#define CUDARING_AUTHOR "The gst-cudaring authors"
#define CUDARING_DEFAULT_CHANNEL "default"

#define CUDARING_CUDA_CAPS \
  GST_VIDEO_CAPS_MAKE_WITH_FEATURES (GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY, CUDARING_CUDA_FORMATS)
#define CUDARING_SYSTEM_CAPS GST_VIDEO_CAPS_MAKE (GST_VIDEO_FORMATS_ALL)
#define CUDARING_CAPS CUDARING_CUDA_CAPS "; " CUDARING_SYSTEM_CAPS
#define CUDARING_GRAY_CAPS \
  GST_VIDEO_CAPS_MAKE_WITH_FEATURES ( \
      GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY, "{ " CUDARING_GRAY_FORMATS " }")
#define CUDARING_CHANNEL_CAPS \
  CUDARING_CUDA_CAPS "; " CUDARING_GRAY_CAPS "; " CUDARING_SYSTEM_CAPS "; " CUDARING_TENSOR_CAPS

#define CUDARING_PARAM_READY (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)
#define CUDARING_PARAM_PLAYING \
  (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)

GParamSpec *cudaring_param_channel (void);
GParamSpec *cudaring_param_directory (void);
GParamSpec *cudaring_param_device_id (void);
GParamSpec *cudaring_param_route (void);
GParamSpec *cudaring_param_stats (void);

/* Whether the peer of @pad names CUDA memory first. A filesink takes anything, and would write the
 * padding too. */
gboolean cudaring_peer_prefers_cuda (GstPad *pad);

/* @type starts as 0, and @values must be static. */
GType cudaring_register_enum (gsize *type, const gchar *name, const GEnumValue *values);

GST_ELEMENT_REGISTER_DECLARE (cudaringcopy);
GST_ELEMENT_REGISTER_DECLARE (cudaringeglsink);
GST_ELEMENT_REGISTER_DECLARE (cudaringeglsrc);
GST_ELEMENT_REGISTER_DECLARE (cudaringfilter);
GST_ELEMENT_REGISTER_DECLARE (cudaringsink);
GST_ELEMENT_REGISTER_DECLARE (cudaringsrc);
GST_ELEMENT_REGISTER_DECLARE (cudaringtestsrc);
GST_ELEMENT_REGISTER_DECLARE (cudaringverify);
