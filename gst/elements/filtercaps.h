/* SPDX-License-Identifier: MIT */
/* The negotiation of the filter and the batch: what they can make of some caps, and which of that
 * they should. */
#pragma once

#include "cudaring/converter.h"
#include "elements/elements.h"

#define CUDARING_FILTER_FORMATS "{ " CUDARING_CUDA_FORMAT_NAMES ", " CUDARING_GRAY_FORMATS " }"
#define CUDARING_FILTER_VIDEO_CAPS \
  GST_VIDEO_CAPS_MAKE_WITH_FEATURES (GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY, CUDARING_FILTER_FORMATS) \
  "; " GST_VIDEO_CAPS_MAKE (CUDARING_FILTER_FORMATS)

/* What the other pad can have, given @caps on the pad of @direction */
GstCaps *cudaring_filter_caps_transform (GstPadDirection direction, GstCaps *caps);

typedef enum {
  CUDARING_PREFER_SYSTEM,
  CUDARING_PREFER_CUDA,
  CUDARING_INSIST_ON_SYSTEM, /* at any loss of format, since there is no GPU */
} CudaRingPreference;

/* The output among @choices that changes @in least. A tensor had best have @n_rows. */
GstCaps *cudaring_filter_caps_fixate (GstCaps *in, GstCaps *choices, const CudaRingLook *look,
    guint n_rows, CudaRingPreference memory);
