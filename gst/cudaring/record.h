/* SPDX-License-Identifier: MIT */
/* What a record says of its frame and of its stream. A change here needs a new
 * CUDARING_WIRE_VERSION. */
#pragma once

#include <gst/video/video.h>

/* The frame info. The metas follow it. */
typedef struct {
  guint64 pts, dts, duration, offset, offset_end;
  guint64 capture_time, capture_utc;
  guint64 latency; /* the writer's */
  guint64 writer;  /* changes when the records' numbers start again; never 0 */
  guint32 flags;
  guint32 tag;
  guint32 epoch; /* changes when the writer's running time starts again */
  guint32 segment_flags;
  struct {
    gdouble rate, applied_rate;
    guint64 base, offset, start, stop, time, position, duration;
  } segment;
  guint64 plane_offsets[GST_VIDEO_MAX_PLANES];
  gint32 plane_strides[GST_VIDEO_MAX_PLANES];
} CudaRingFrameInfo;

static_assert (sizeof (CudaRingFrameInfo) == 208);

/* The stream info: three strings, of which the tags may be empty. */
typedef struct {
  GstCaps *caps;       /* fixed, and without a memory feature */
  GstTagList *tags[2]; /* by GstTagScope, or NULL */
  GstVideoInfo info;   /* from the caps */
} CudaRingStream;

/* All but the capture times, latency, writer, tag and epoch */
void cudaring_frame_info_fill (CudaRingFrameInfo *info, GstBuffer *buffer,
    const GstSegment *segment, const GstVideoInfo *layout);
void cudaring_frame_info_to_buffer (const CudaRingFrameInfo *info, GstBuffer *buffer);
/* Both are FALSE if the values make no sense. @layout comes with its format and size set. */
gboolean cudaring_frame_info_to_segment (const CudaRingFrameInfo *info, GstSegment *segment);
gboolean cudaring_frame_info_to_layout (
    const CudaRingFrameInfo *info, gsize slot_size, GstVideoInfo *layout);

/* Fails unless @caps describe a frame or a tensor in full. */
gboolean cudaring_caps_to_layout (const GstCaps *caps, GstVideoInfo *layout, GError **error);

gboolean cudaring_stream_set_caps (CudaRingStream *stream, const GstCaps *caps, GError **error);
gboolean cudaring_stream_write (const CudaRingStream *stream, GByteArray *bytes, GError **error);
/* Keeps the caps and tag lists that are unchanged, so that callers can compare pointers. */
gboolean cudaring_stream_read (
    CudaRingStream *stream, const guint8 *data, gsize size, GError **error);
void cudaring_stream_clear (CudaRingStream *stream);

gboolean cudaring_caps_are_cuda (const GstCaps *caps);
