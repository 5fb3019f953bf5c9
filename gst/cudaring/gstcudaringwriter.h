/* SPDX-License-Identifier: MIT */
#pragma once

#include <gio/gio.h>
#include <gst/cudaring/gstcudaringframe.h>

G_BEGIN_DECLS

/**
 * GstCudaRingWriter:
 *
 * Publishes a program's frames on a channel. Threads take turns with it, each for the whole of its
 * call.
 */
#define GST_TYPE_CUDA_RING_WRITER (gst_cuda_ring_writer_get_type ())
G_DECLARE_FINAL_TYPE (GstCudaRingWriter, gst_cuda_ring_writer, GST, CUDA_RING_WRITER, GObject)

/**
 * gst_cuda_ring_writer_new: (skip)
 * @channel: the name to publish under
 * @error: return location for a #GError
 * @...: names and values of properties, ending in %NULL
 *
 * Other languages make the object and call g_initable_init().
 *
 * Returns: (transfer full): a writer
 */
GstCudaRingWriter *gst_cuda_ring_writer_new (
    const gchar *channel, GError **error, ...) G_GNUC_NULL_TERMINATED;

/**
 * gst_cuda_ring_writer_acquire:
 * @writer: a #GstCudaRingWriter
 * @caps: (nullable): those of the frame, or %NULL for the writer's
 * @error: return location for a #GError
 *
 * Lends a slot of the ring, which holds some earlier frame's bytes. It does not wait for readers.
 * Publish the slot, or release it to give it up.
 *
 * Returns: (transfer full): a writable frame
 */
GstCudaRingFrame *gst_cuda_ring_writer_acquire (
    GstCudaRingWriter *writer, GstCaps *caps, GError **error);

/**
 * gst_cuda_ring_writer_acquire_for:
 * @writer: a #GstCudaRingWriter
 * @array: a whole frame, or its first plane
 * @error: return location for a #GError
 *
 * The same, with what the writer's caps leave open taken from @array. With no format, rows by
 * columns of integers are gray, and with 3 or 4 samples RGB or RGBA. Any other array is a tensor.
 *
 * Returns: (transfer full): a writable frame, for gst_cuda_ring_frame_fill()
 */
GstCudaRingFrame *gst_cuda_ring_writer_acquire_for (
    GstCudaRingWriter *writer, const GstCudaRingArray *array, GError **error);

/**
 * gst_cuda_ring_writer_publish:
 * @writer: a #GstCudaRingWriter
 * @frame: its slot, or any other frame, which is copied
 * @stream: (nullable): the one that fills @frame
 * @pts: in nanoseconds. With %GST_CLOCK_TIME_NONE, the frame's own, or else by the frame rate, or
 * for a writer that is live or has none, the time since its first frame.
 * @tag: a number that readers can ask for. With 0, the frame's own.
 * @payload: (nullable): up to %GST_CUDA_RING_MAX_PAYLOAD bytes. With %NULL, the frame's own.
 * @timeout: how long to wait for readers, in nanoseconds, or %GST_CLOCK_TIME_NONE
 * @cancellable: (nullable): ends the wait
 * @error: return location for a #GError
 *
 * Releases @frame. Readers see it when the work now on @stream is done; this does not wait for
 * that. A slot that has other handles is copied, so that no later write can reach a reader.
 *
 * Returns: %FALSE, and @frame is still the caller's, on %GST_CUDA_RING_ERROR_TIMED_OUT, on
 * %GST_CUDA_RING_ERROR_ENDED when the last reader of a writer that is not live has left, and on any
 * other failure
 */
gboolean gst_cuda_ring_writer_publish (GstCudaRingWriter *writer, GstCudaRingFrame *frame,
    gpointer stream, GstClockTime pts, guint32 tag, GBytes *payload, GstClockTime timeout,
    GCancellable *cancellable, GError **error);

#define GST_CUDA_RING_MAX_REGIONS 65536
#define GST_CUDA_RING_MAX_LABEL 255

/**
 * GstCudaRingRegion:
 * @row: its place among the rows that it is sent with
 * @box: its left, top, right and bottom, in the row's pixels
 * @label: (nullable): up to %GST_CUDA_RING_MAX_LABEL bytes of UTF-8
 * @score: the model's confidence
 *
 * Something that a model has found.
 */
typedef struct {
  guint row;
  gdouble box[4];
  const gchar *label;
  gdouble score;
} GstCudaRingRegion;

/**
 * gst_cuda_ring_writer_send_regions:
 * @writer: a #GstCudaRingWriter
 * @rows: (array length=n_rows): from gst_cuda_ring_frame_get_rows() or a #GstCudaRingBatchMeta
 * @n_rows: how many
 * @regions: (array length=n_regions) (nullable): all that was found in those rows, in any order
 * @n_regions: up to %GST_CUDA_RING_MAX_REGIONS
 * @timeout: how long to wait for readers, in nanoseconds, or %GST_CLOCK_TIME_NONE
 * @cancellable: (nullable): ends the wait
 * @error: return location for a #GError
 *
 * Publishes one message with no pixels, from which the `annotations` of a cudaringsrc put the
 * regions on their frames. Send the rows in which nothing was found too, or their frames will wait.
 *
 * Returns: %FALSE if nothing was sent, as for gst_cuda_ring_writer_publish()
 */
gboolean gst_cuda_ring_writer_send_regions (GstCudaRingWriter *writer, const GstCudaRingRow *rows,
    guint n_rows, const GstCudaRingRegion *regions, guint n_regions, GstClockTime timeout,
    GCancellable *cancellable, GError **error);

/**
 * gst_cuda_ring_writer_end:
 * @writer: a #GstCudaRingWriter
 * @timeout: in nanoseconds, or %GST_CLOCK_TIME_NONE
 * @cancellable: (nullable): ends the wait
 * @error: return location for a #GError
 *
 * Marks the clean end of the stream, and waits until the writer can close without a reader losing a
 * frame. It may be called again after a timeout.
 *
 * Returns: whether that is so
 */
gboolean gst_cuda_ring_writer_end (
    GstCudaRingWriter *writer, GstClockTime timeout, GCancellable *cancellable, GError **error);

/**
 * gst_cuda_ring_writer_close:
 * @writer: a #GstCudaRingWriter
 * @error: return location for a #GError
 *
 * Gives up the channel, and ends other threads' waits. Without gst_cuda_ring_writer_end() before
 * it, readers take that as the writer's death.
 *
 * Returns: %FALSE if it has been closed before
 */
gboolean gst_cuda_ring_writer_close (GstCudaRingWriter *writer, GError **error);

/**
 * gst_cuda_ring_writer_is_closed:
 * @writer: a #GstCudaRingWriter
 *
 * Returns: whether it has been closed
 */
gboolean gst_cuda_ring_writer_is_closed (GstCudaRingWriter *writer);

G_END_DECLS
