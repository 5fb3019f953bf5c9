/* SPDX-License-Identifier: MIT */
/* What the sinks have in common: they feed a writer with frames, events and upstream's liveness. */
#pragma once

#include "cudaring/gpu.h"
#include "cudaring/writer.h"
#include "elements/watch.h"

#include <gst/base/gstbasesink.h>

#define GST_TYPE_CUDA_RING_BASE_SINK (gst_cuda_ring_base_sink_get_type ())
#define GST_CUDA_RING_BASE_SINK(object) \
  G_TYPE_CHECK_INSTANCE_CAST (object, GST_TYPE_CUDA_RING_BASE_SINK, GstCudaRingBaseSink)
#define GST_CUDA_RING_BASE_SINK_GET_CLASS(object) \
  G_TYPE_INSTANCE_GET_CLASS (object, GST_TYPE_CUDA_RING_BASE_SINK, GstCudaRingBaseSinkClass)

typedef struct {
  GstBaseSink parent;

  CudaRingGpu gpu;
  CudaRingWatch watch;

  /* A subclass sets these. */
  CudaRingWriter *writer;
  CudaRingMemory memory;
  gint must_reopen; /* atomic; before the next frame */
  gint n_unlocks;   /* atomic: a flush and a state change may overlap */

  gint live; /* under the object lock */
  guint tag; /* atomic, as is the next */
  gint latency_changed;

  /* The streaming thread's */
  gint ring_gpu;           /* -1 on the host */
  GstCudaContext *checked; /* the context of the last frame; only compared */
  GstSegment segment;      /* as upstream sent it; the base class moves its own along */
  gboolean is_live;
  GstBuffer *prerolled; /* published already, and yet to be rendered */
} GstCudaRingBaseSink;

typedef struct {
  GstBaseSinkClass parent_class;

  /* Starts the GPU and opens the writer. */
  gboolean (*open) (GstCudaRingBaseSink *sink, GError **error);
  /* That of the ring */
  CudaRingDevice *(*choose_device) (GstCudaRingBaseSink *sink, gboolean cuda_caps, GError **error);
} GstCudaRingBaseSinkClass;

GType gst_cuda_ring_base_sink_get_type (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstCudaRingBaseSink, gst_object_unref)
