/* SPDX-License-Identifier: MIT */
/* What a kind of writer implements, and what it can build on. */
#pragma once

#include "cudaring/copier.h"
#include "cudaring/record.h"
#include "cudaring/writer.h"

/* As the calls of writer.h with these names */
typedef struct {
  GstFlowReturn (*publish) (CudaRingWriter *writer, GstBuffer *buffer,
      const CudaRingFrameExtras *extras, gboolean may_wait, GError **error);
  void (*set_live) (CudaRingWriter *writer, gboolean live);
  void (*flush) (CudaRingWriter *writer);
  void (*end) (CudaRingWriter *writer);
  GstFlowReturn (*drain) (CudaRingWriter *writer, GError **error);
  void (*set_interrupted) (CudaRingWriter *writer, gboolean interrupted);
  GstStructure *(*get_stats) (CudaRingWriter *writer);
  void (*close) (CudaRingWriter *writer);
  /* Before its memory goes */
  void (*clear) (CudaRingWriter *writer);
} CudaRingWriterOps;

/* A kind's own writer begins with this. Reference-counted. */
struct CudaRingWriter {
  const CudaRingWriterOps *ops;
  GstElement *owner;
  CudaRingStats *stats;
  CudaRingStore *ring;

  CudaRingStream stream;
  CudaRingSlotFormat format;
  CudaRingCopier *copier;
  GstClockTime latency;
  guint64 id; /* 0 asks for a new one */
  guint32 epoch;
  gboolean ended;

  /* The record of the frame that was last described */
  GByteArray *frame_info;
  GByteArray *stream_info; /* empty when it needs writing */
  guint32 stream_serial;
};

/* A frame in a slot */
typedef struct {
  GstBuffer *buffer;
  gboolean copied;
  CudaRingLoan *loan;
  GstVideoInfo layout;
} CudaRingPlaced;

/* @size is that of the kind's own writer, which starts zeroed. */
gpointer cudaring_writer_alloc (gsize size, const CudaRingWriterOps *ops, GstElement *owner);
void cudaring_writer_unref (CudaRingWriter *writer);

/* Finds @buffer in the ring, or copies it there. @placed starts zeroed. */
gboolean cudaring_writer_place (
    CudaRingWriter *writer, GstBuffer *buffer, CudaRingPlaced *placed, GError **error);
/* @payload may be NULL. */
gboolean cudaring_payload_check (GBytes *payload, GError **error);
/* Writes the two infos of the record, and sets its @header, whose time is set already. */
gboolean cudaring_writer_describe (CudaRingWriter *writer, GstBuffer *buffer,
    const CudaRingPlaced *placed, const CudaRingFrameExtras *extras, CudaRingRecordHeader *header,
    GError **error);

/* The stream on which the frame is still being written, or NULL */
GstCudaStream *cudaring_placed_get_stream (const CudaRingPlaced *placed);
void cudaring_placed_clear (CudaRingPlaced *placed);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CudaRingPlaced, cudaring_placed_clear)
