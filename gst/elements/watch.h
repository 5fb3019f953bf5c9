/* SPDX-License-Identifier: MIT */
/* Notices errors upstream of a pad. A source that fails sends an EOS just as one that finishes
 * does, and only the error on the bus tells the two apart. */
#pragma once

#include <gst/gst.h>

/* Starts zeroed. */
typedef struct {
  gint failed; /* atomic; the owner may set and clear it too */

  GstPad *pad;
  GstBus *bus;
  gulong handler;
} CudaRingWatch;

/* @watch lies within the element that owns the sink pad @pad. */
void cudaring_watch_start (CudaRingWatch *watch, GstPad *pad);
void cudaring_watch_stop (CudaRingWatch *watch);
