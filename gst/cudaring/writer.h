/* SPDX-License-Identifier: MIT */
/* Publishes GstBuffers, on a channel or an EGLStream. One thread at a time uses it; the calls
 * marked "any thread" may come from others. It can be opened again after it is closed. */
#pragma once

#include "cudaring/store.h"

typedef struct CudaRingWriter CudaRingWriter;

/* What a frame carries that a GstBuffer does not */
typedef struct {
  const GstSegment *segment;
  GstClockTime age; /* since its capture */
  guint32 tag;      /* if 0, the one in the buffer's GstCudaRingMeta */
} CudaRingFrameExtras;

/* The frame was not published, because that would have meant waiting. */
#define CUDARING_FLOW_WOULD_WAIT GST_FLOW_CUSTOM_SUCCESS
/* The frame was not published, because the writer is to be opened anew. */
#define CUDARING_FLOW_WOKEN GST_FLOW_CUSTOM_SUCCESS_1

void cudaring_writer_free (CudaRingWriter *writer);
void cudaring_writer_close (CudaRingWriter *writer);

/* Allocates the ring, unless the frames fit the present one. */
gboolean cudaring_writer_set_caps (CudaRingWriter *writer, GstCaps *caps, CudaRingDevice *device,
    CudaRingMemory memory, GError **error);
/* Replaces the list of the same scope. */
void cudaring_writer_set_tags (CudaRingWriter *writer, GstTagList *tags);
void cudaring_writer_start_stream (CudaRingWriter *writer);
void cudaring_writer_set_latency (CudaRingWriter *writer, gboolean live, GstClockTime latency);

/* Adds the pool that lets a producer of the query's caps write with the fewest copies. */
void cudaring_writer_offer_pool (CudaRingWriter *writer, GstQuery *query);

/* FLUSHING if interrupted, and EOS if the stream is not live and its last reader has left. */
GstFlowReturn cudaring_writer_publish (CudaRingWriter *writer, GstBuffer *buffer,
    const CudaRingFrameExtras *extras, gboolean may_wait, GError **error);
void cudaring_writer_flush (CudaRingWriter *writer);
void cudaring_writer_end (CudaRingWriter *writer);
/* After an end, waits until the writer can close without a reader losing a frame. */
GstFlowReturn cudaring_writer_drain (CudaRingWriter *writer, GError **error);

/* Any thread */
void cudaring_writer_set_interrupted (CudaRingWriter *writer, gboolean interrupted);
GstStructure *cudaring_writer_get_stats (CudaRingWriter *writer);
