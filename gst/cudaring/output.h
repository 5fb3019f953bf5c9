/* SPDX-License-Identifier: MIT */
/* Turns a reader's frames into the GstBuffers that a consumer has agreed to take: the slot itself
 * where possible, and otherwise a copy from a private pool. */
#pragma once

#include "cudaring/copier.h"
#include "cudaring/reader.h"
#include "cudaring/store.h"

typedef struct {
  CudaRingRoute route;       /* set by the owner; any but AUTO moves frames even within one GPU */
  gboolean writes_back;      /* set by the owner; then only the slot itself will do */
  gboolean always_copies;    /* set by the owner */
  CudaRingSlotFormat format; /* of copies, and the layout that the consumer expects */
  gboolean any_layout;
  CudaRingStore *copies;
  CudaRingCopier *copier;
} CudaRingOutput;

void cudaring_output_init (CudaRingOutput *output, GstElement *owner, CudaRingStats *stats);
/* Lets go of the devices and the copies. */
void cudaring_output_reset (CudaRingOutput *output);

/* For frames like @frame. With a @gpu they come as its CUDA memory, and copies are queued on
 * @stream, if it is not NULL. Without, they come as system memory, at their own strides if the
 * consumer @takes_video_meta. */
gboolean cudaring_output_configure (CudaRingOutput *output, const CudaRingFrame *frame,
    CudaRingDevice *gpu, GstCudaStream *stream, gboolean takes_video_meta, GError **error);
/* With the frame's times, flags and metas */
GstBuffer *cudaring_output_make_buffer (
    CudaRingOutput *output, CudaRingFrame *frame, gboolean *copied, GError **error);
void cudaring_output_clear (CudaRingOutput *output);
