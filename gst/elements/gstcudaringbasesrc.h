/* SPDX-License-Identifier: MIT */
/* What the sources have in common: negotiation, time, and the making of buffers from a reader's
 * frames. */
#pragma once

#include "cudaring/gpu.h"
#include "cudaring/output.h"
#include "cudaring/timeline.h"

#include <gst/base/gstpushsrc.h>

#define GST_TYPE_CUDA_RING_BASE_SRC (gst_cuda_ring_base_src_get_type ())
#define GST_CUDA_RING_BASE_SRC(object) \
  G_TYPE_CHECK_INSTANCE_CAST (object, GST_TYPE_CUDA_RING_BASE_SRC, GstCudaRingBaseSrc)
#define GST_CUDA_RING_BASE_SRC_GET_CLASS(object) \
  G_TYPE_INSTANCE_GET_CLASS (object, GST_TYPE_CUDA_RING_BASE_SRC, GstCudaRingBaseSrcClass)

typedef struct {
  GstPushSrc parent;

  CudaRingGpu gpu;
  CudaRingReader *reader;
  gint time_was_reset; /* atomic */

  /* Under the object lock. A subclass passes its changes to the options on to the reader. */
  CudaRingReaderOptions options;
  gboolean writer_is_live;
  GstClockTime writer_latency;

  /* The streaming thread's */
  CudaRingOutput output;
  CudaRingTimeline timeline;
  GstCaps *stream_caps; /* the writer's, as last negotiated for; NULL asks for negotiation */
  guint32 ring;
  guint64 passed_over; /* frames since the last one pushed */
  gboolean must_drain; /* downstream may still have a frame that is to be written back */
  GstBuffer *pushed;   /* a group's frame, which is not done if its push fails or is cut short */
  GstQuery *own_query;
  GstTagList *tags[2];
  GstSegment segment; /* as last sent */
} GstCudaRingBaseSrc;

typedef struct {
  GstPushSrcClass parent_class;

  /* These may be NULL. The first has each buffer before it is pushed. */
  gboolean (*finish) (
      GstCudaRingBaseSrc *src, const CudaRingFrame *frame, GstBuffer *buffer, GError **error);
  void (*add_stats) (GstCudaRingBaseSrc *src, GstStructure *stats);
} GstCudaRingBaseSrcClass;

GType gst_cuda_ring_base_src_get_type (void);
/* For a subclass's init */
void gst_cuda_ring_base_src_set_transport (
    GstCudaRingBaseSrc *src, const CudaRingTransport *transport);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstCudaRingBaseSrc, gst_object_unref)
