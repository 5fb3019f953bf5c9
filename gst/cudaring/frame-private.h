/* SPDX-License-Identifier: MIT */
/* What readers and writers need of a program's frames. */
#pragma once

#include "cudaring/gstcudaringframe.h"
#include "cudaring/handle.h"
#include "cudaring/pixels.h"

struct _GstCudaRingFrame {
  GObject parent;

  CudaRingHandle handle;
  CudaRingPixels *pixels; /* until it is closed */
  GstCudaRingFrameInfo info;
  guint64 live_since;   /* when a live writer published it, or 0 */
  GstCudaRingRow *rows; /* NULL until they are asked for */
  guint n_rows;
};

/* Takes @pixels, and passes a NULL on. @channel is a GRefString, or NULL. */
GstCudaRingFrame *cudaring_frame_wrap (CudaRingPixels *pixels, GstCaps *caps, const gchar *channel);
