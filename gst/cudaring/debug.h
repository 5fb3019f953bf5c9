/* SPDX-License-Identifier: MIT */
/* The `cudaring` debug category. Include this last. */
#pragma once

#include <gst/gst.h>

GstDebugCategory *cudaring_debug_category (void);

#undef GST_CAT_DEFAULT
#define GST_CAT_DEFAULT cudaring_debug_category ()
