/* SPDX-License-Identifier: MIT */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/**
 * GstCudaRingMeta:
 * @meta: the parent #GstMeta
 * @sequence: the frame's number among those that its writer has published, from 0
 * @skipped: how many frames this reader passed over just before this one
 * @capture_time: when the frame was captured, in nanoseconds of CLOCK_MONOTONIC
 * @capture_utc: the same moment, in nanoseconds since 1970
 * @tag: a number of the application's choice
 * @payload: (nullable): bytes of the application's choice, such as detections
 * @channel: (nullable): the one that it was last read from; an interned string
 * @writer: a random number, which tells the frame's writer from all others
 *
 * What a channel knows of a frame. cudaringsrc adds it to every buffer. cudaringsink publishes
 * the tag, the payload and the capture times of a buffer that has it, so they survive a relay.
 */
typedef struct {
  GstMeta meta;

  guint64 sequence;
  guint64 skipped;
  GstClockTime capture_time;
  GstClockTime capture_utc;
  guint32 tag;
  GBytes *payload;
  const gchar *channel;
  guint64 writer;
} GstCudaRingMeta;

#define GST_CUDA_RING_MAX_PAYLOAD 65536

#define GST_CUDA_RING_META_API_TYPE (gst_cuda_ring_meta_api_get_type ())
GType gst_cuda_ring_meta_api_get_type (void);
const GstMetaInfo *gst_cuda_ring_meta_get_info (void);

/**
 * gst_buffer_add_cuda_ring_meta:
 * @buffer: a writable #GstBuffer
 *
 * Returns: (transfer none): a meta with no capture times, and 0 in the other fields
 */
GstCudaRingMeta *gst_buffer_add_cuda_ring_meta (GstBuffer *buffer);

/**
 * gst_cuda_ring_meta_set_payload:
 * @meta: the #GstCudaRingMeta of a writable buffer
 * @payload: (nullable): up to %GST_CUDA_RING_MAX_PAYLOAD bytes. A writer refuses a frame with more.
 */
void gst_cuda_ring_meta_set_payload (GstCudaRingMeta *meta, GBytes *payload);

#define gst_buffer_get_cuda_ring_meta(buffer) \
  ((GstCudaRingMeta *) gst_buffer_get_meta ((buffer), GST_CUDA_RING_META_API_TYPE))

G_END_DECLS
