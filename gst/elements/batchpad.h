/* SPDX-License-Identifier: MIT */
/* A sink pad of cudaringbatch: it turns buffers into a batcher's arrivals. */
#pragma once

#include "cudaring/batcher.h"

#include <gst/base/gstaggregator.h>

#define GST_TYPE_CUDA_RING_BATCH_PAD (gst_cuda_ring_batch_pad_get_type ())
G_DECLARE_FINAL_TYPE (
    GstCudaRingBatchPad, gst_cuda_ring_batch_pad, GST, CUDA_RING_BATCH_PAD, GstAggregatorPad)

/* The aggregator's thread has these. */
struct _GstCudaRingBatchPad {
  GstAggregatorPad parent;

  GstCaps *caps; /* of the next buffer; the pad's own may be ahead */
  guint64 n_frames;
  gdouble seconds;
  gint follows_on; /* atomic: from the frame before */
};

/* For each event as it leaves the queue */
void gst_cuda_ring_batch_pad_note_event (GstCudaRingBatchPad *pad, GstEvent *event);
/* The running time just after its next buffer, or NONE if there is none */
GstClockTime gst_cuda_ring_batch_pad_peek_end (GstCudaRingBatchPad *pad);
/* Its next buffer, if that starts before @horizon. Unless it is a gap, @arrival describes it. */
GstBuffer *gst_cuda_ring_batch_pad_pop (
    GstCudaRingBatchPad *pad, GstClockTime horizon, CudaRingArrival *arrival);
/* A GstElementForeachPadFunc */
gboolean gst_cuda_ring_batch_pad_reset (GstElement *element, GstPad *pad, gpointer unused);
