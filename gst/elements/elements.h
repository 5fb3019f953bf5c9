/* SPDX-License-Identifier: MIT */
/* What the elements have in common. */
#pragma once

#include "cudaring/gstcudaringelements.h"
#include "cudaring/gstcudaringtypes.h"
#include "cudaring/params.h"
#include "device/layout.h"
#include "device/tensor.h"

#include <gst/cuda/gstcuda.h>

#define CUDARING_AUTHOR "The gst-cudaring authors"

#define CUDARING_CUDA_CAPS \
  GST_VIDEO_CAPS_MAKE_WITH_FEATURES (GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY, CUDARING_CUDA_FORMATS)
#define CUDARING_SYSTEM_CAPS GST_VIDEO_CAPS_MAKE (GST_VIDEO_FORMATS_ALL)
#define CUDARING_CAPS CUDARING_CUDA_CAPS "; " CUDARING_SYSTEM_CAPS
#define CUDARING_GRAY_CAPS \
  GST_VIDEO_CAPS_MAKE_WITH_FEATURES ( \
      GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY, "{ " CUDARING_GRAY_FORMATS " }")
#define CUDARING_CHANNEL_CAPS \
  CUDARING_CUDA_CAPS "; " CUDARING_GRAY_CAPS "; " CUDARING_SYSTEM_CAPS "; " CUDARING_TENSOR_CAPS

GParamSpec *cudaring_param_route (void);

/* Whether the peer of @pad names CUDA memory first. A filesink takes anything, and would write the
 * padding too. */
gboolean cudaring_peer_prefers_cuda (GstPad *pad);
