/* SPDX-License-Identifier: MIT */
#pragma once

#include <gst/cudaring/gstcudaringbatchmeta.h>
#include <gst/cudaring/gstcudaringtypes.h>
#include <gst/video/video.h>

G_BEGIN_DECLS

/**
 * GstCudaRingFrame:
 *
 * A handle on a video frame or a tensor, where it lies. It outlives its reader, its pipeline and
 * its writer's process. A reader's frames are read-only unless it is `writable`.
 */
#define GST_TYPE_CUDA_RING_FRAME (gst_cuda_ring_frame_get_type ())
G_DECLARE_FINAL_TYPE (GstCudaRingFrame, gst_cuda_ring_frame, GST, CUDA_RING_FRAME, GObject)

/**
 * GstCudaRingFrameInfo:
 * @channel: (nullable): the one that it came from
 * @caps: its format, size, colorimetry and rate, or a tensor's type and dimensions
 * @format: %GST_VIDEO_FORMAT_UNKNOWN for a tensor
 * @width: 0 for a tensor
 * @height: 0 for a tensor
 * @n_planes: 1 for a tensor
 * @device_id: the GPU, or -1 for system memory
 * @writable: whether it may be written
 * @discont: whether it does not follow on from the frame before
 * @pts: as its writer stamped it
 * @dts: the same
 * @duration: the same
 * @capture_time: in nanoseconds of CLOCK_MONOTONIC
 * @capture_utc: the same moment, in nanoseconds since 1970
 * @sequence: its number among those that its writer has published, from 0
 * @skipped: how many frames the reader, or its group, has lost since the one before
 * @tag: a number of the writer's choice
 * @payload: (nullable): bytes of the writer's choice
 *
 * A time that is not known is %GST_CLOCK_TIME_NONE.
 */
typedef struct {
  const gchar *channel;
  GstCaps *caps;
  GstVideoFormat format;
  gint width, height;
  guint n_planes;
  gint device_id;
  gboolean writable, discont;
  GstClockTime pts, dts, duration;
  GstClockTime capture_time, capture_utc;
  guint64 sequence, skipped;
  guint32 tag;
  GBytes *payload;
} GstCudaRingFrameInfo;

/**
 * gst_cuda_ring_frame_new_from_buffer:
 * @buffer: any raw video or tensor, as from appsink or a pad probe
 * @caps: those of @buffer
 * @flags: with %GST_MAP_WRITE, @buffer must be writable, and the frame is to be released before
 *   @buffer is passed on
 * @error: return location for a #GError
 *
 * Returns: (transfer full): a view of @buffer, which keeps a reference to it
 */
GstCudaRingFrame *gst_cuda_ring_frame_new_from_buffer (
    GstBuffer *buffer, GstCaps *caps, GstMapFlags flags, GError **error);

/**
 * gst_cuda_ring_frame_get_info:
 * @frame: a #GstCudaRingFrame
 * @error: return location for a #GError
 *
 * Returns: (transfer none): what is known of it, which lasts as long as the object
 */
const GstCudaRingFrameInfo *gst_cuda_ring_frame_get_info (GstCudaRingFrame *frame, GError **error);

/**
 * gst_cuda_ring_frame_get_buffer:
 * @frame: a #GstCudaRingFrame
 * @error: return location for a #GError
 *
 * The buffer has the frame's metas, and can be pushed into a pipeline. Metas may be added to that
 * of a writer's slot.
 *
 * Returns: (transfer none): a buffer that lasts until the frame is released
 */
GstBuffer *gst_cuda_ring_frame_get_buffer (GstCudaRingFrame *frame, GError **error);

/**
 * gst_cuda_ring_frame_get_rows:
 * @frame: a #GstCudaRingFrame
 * @n_rows: (out): how many
 * @error: return location for a #GError
 *
 * A batch has those of its #GstCudaRingBatchMeta. Any other frame has one, which is itself.
 *
 * Returns: (array length=n_rows) (transfer none): rows that last as long as the object
 */
const GstCudaRingRow *gst_cuda_ring_frame_get_rows (
    GstCudaRingFrame *frame, guint *n_rows, GError **error);

/**
 * gst_cuda_ring_frame_get_plane:
 * @frame: a #GstCudaRingFrame
 * @index: below the frame's `n_planes`
 * @plane: (out caller-allocates): rows by columns, and by samples if a pixel has several. Where
 *   samples share elements, as in YUY2 or v210, it is rows by bytes.
 * @error: return location for a #GError
 *
 * An address on a GPU may be used from gst_cuda_ring_frame_wait() until the frame is released.
 *
 * Returns: whether @plane is set
 */
gboolean gst_cuda_ring_frame_get_plane (
    GstCudaRingFrame *frame, guint index, GstCudaRingArray *plane, GError **error);

/**
 * gst_cuda_ring_frame_get_array:
 * @frame: a #GstCudaRingFrame
 * @array: (out caller-allocates): a tensor, the one plane of packed RGB or gray, or planar RGB as
 *   planes by rows by columns
 * @error: return location for a #GError
 *
 * Returns: %FALSE, with %GST_CUDA_RING_ERROR_NOT_AN_ARRAY, for any other frame
 */
gboolean gst_cuda_ring_frame_get_array (
    GstCudaRingFrame *frame, GstCudaRingArray *array, GError **error);

/**
 * gst_cuda_ring_frame_wait:
 * @frame: a #GstCudaRingFrame
 * @stream: (nullable): the one that is to use the frame. With %NULL, the caller waits.
 * @error: return location for a #GError
 *
 * Makes later work on @stream wait until the frame is complete. For a frame that lies in its
 * writer's ring, it has nothing to do.
 *
 * Returns: whether it succeeded
 */
gboolean gst_cuda_ring_frame_wait (GstCudaRingFrame *frame, gpointer stream, GError **error);

/**
 * gst_cuda_ring_frame_share:
 * @frame: a #GstCudaRingFrame
 * @error: return location for a #GError
 *
 * Returns: (transfer full): another handle on the same memory, which is released on its own
 */
GstCudaRingFrame *gst_cuda_ring_frame_share (GstCudaRingFrame *frame, GError **error);

/**
 * gst_cuda_ring_frame_copy:
 * @frame: a #GstCudaRingFrame
 * @memory: where the copy is to lie
 * @device_id: its GPU, or -1 for the frame's own, or else the first
 * @stream: (nullable): the one that writes to @frame, if that is writable
 * @error: return location for a #GError
 *
 * Returns: (transfer full): a writable copy, which holds no slot of a ring
 */
GstCudaRingFrame *gst_cuda_ring_frame_copy (GstCudaRingFrame *frame, GstCudaRingMemory memory,
    gint device_id, gpointer stream, GError **error);

/**
 * gst_cuda_ring_frame_fill:
 * @frame: a writable one
 * @arrays: (array length=n_arrays): the whole frame, or each plane, on any one device. There may be
 *   gaps between rows.
 * @n_arrays: how many
 * @stream: (nullable): the one that writes to @arrays, on which later work may change or free them.
 *   With %NULL, they have been read when this returns.
 * @error: return location for a #GError
 *
 * Returns: whether the copy is done or queued
 */
gboolean gst_cuda_ring_frame_fill (GstCudaRingFrame *frame, const GstCudaRingArray *arrays,
    guint n_arrays, gpointer stream, GError **error);

/**
 * gst_cuda_ring_frame_release:
 * @frame: a #GstCudaRingFrame
 * @stream: (nullable): the one that has used the frame
 * @error: return location for a #GError
 *
 * Ends this handle, and does not wait. The memory is reused after its last handle, when the work
 * that is queued by then on @stream is done. If another stream has been waited on, or there have
 * been other handles, that goes for every stream.
 *
 * Returns: %FALSE if it has been released before
 */
gboolean gst_cuda_ring_frame_release (GstCudaRingFrame *frame, gpointer stream, GError **error);

/**
 * gst_cuda_ring_frame_is_released:
 * @frame: a #GstCudaRingFrame
 *
 * Returns: whether it has been released or published
 */
gboolean gst_cuda_ring_frame_is_released (GstCudaRingFrame *frame);

G_END_DECLS
