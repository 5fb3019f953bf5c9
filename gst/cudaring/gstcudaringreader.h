/* SPDX-License-Identifier: MIT */
#pragma once

#include <gio/gio.h>
#include <gst/cudaring/gstcudaringframe.h>

G_BEGIN_DECLS

/**
 * GstCudaRingReader:
 *
 * Receives the frames of one or more channels. It counts as their reader from when it is made, so a
 * writer that is not live starts, and then waits for it. Several threads may wait at once; in a
 * group they take turns, each for the whole of its call.
 *
 * With the properties `batch`, `width` and `height`, it gives tensors of many frames, as
 * cudaringbatch does. Those are writable, and threads take turns for them too.
 */
#define GST_TYPE_CUDA_RING_READER (gst_cuda_ring_reader_get_type ())
G_DECLARE_FINAL_TYPE (GstCudaRingReader, gst_cuda_ring_reader, GST, CUDA_RING_READER, GObject)

#define GST_CUDA_RING_ANY_TAG (-1)

/**
 * GstCudaRingReceiveFlags:
 * @GST_CUDA_RING_RECEIVE_NONE: no flags
 * @GST_CUDA_RING_RECEIVE_PEEK: the frame also stays to be received
 * @GST_CUDA_RING_RECEIVE_AGAIN: a `latest` reader gets the newest frame even if it has had it
 */
typedef enum { /*< flags >*/
  GST_CUDA_RING_RECEIVE_NONE = 0,
  GST_CUDA_RING_RECEIVE_PEEK = 1 << 0,
  GST_CUDA_RING_RECEIVE_AGAIN = 1 << 1,
} GstCudaRingReceiveFlags;

/**
 * gst_cuda_ring_reader_new: (skip)
 * @channel: (nullable): a name, or a shell pattern such as `cam*`. For several, pass %NULL and set
 *   the property `channels`.
 * @error: return location for a #GError
 * @...: names and values of properties, ending in %NULL
 *
 * Other languages make the object and call g_initable_init().
 *
 * Returns: (transfer full): a reader. Its writers need not be there yet.
 */
GstCudaRingReader *gst_cuda_ring_reader_new (
    const gchar *channel, GError **error, ...) G_GNUC_NULL_TERMINATED;

/**
 * gst_cuda_ring_reader_receive:
 * @reader: a #GstCudaRingReader
 * @channel: (nullable): one of its channels, or %NULL for each in turn
 * @tag: the frame's, or %GST_CUDA_RING_ANY_TAG. Frames with another stay queued, in order.
 * @flags: #GstCudaRingReceiveFlags
 * @timeout: in nanoseconds; 0 does not wait, and %GST_CLOCK_TIME_NONE waits for ever
 * @cancellable: (nullable): ends the wait
 * @error: return location for a #GError
 *
 * With no frame, the error says why: %GST_CUDA_RING_ERROR_TIMED_OUT, %GST_CUDA_RING_ERROR_ENDED,
 * %GST_CUDA_RING_ERROR_FULL, %GST_CUDA_RING_ERROR_OVER_BUDGET, or a channel's own failure, after
 * which the other channels go on.
 *
 * Returns: (transfer full): a frame
 */
GstCudaRingFrame *gst_cuda_ring_reader_receive (GstCudaRingReader *reader, const gchar *channel,
    gint64 tag, GstCudaRingReceiveFlags flags, GstClockTime timeout, GCancellable *cancellable,
    GError **error);

/**
 * gst_cuda_ring_reader_next:
 * @reader: a #GstCudaRingReader
 * @error: return location for a #GError
 *
 * Waits for any frame.
 *
 * Returns: (transfer full) (nullable): a frame, or %NULL at the end, with no error
 */
GstCudaRingFrame *gst_cuda_ring_reader_next (GstCudaRingReader *reader, GError **error);

/**
 * gst_cuda_ring_reader_get_fd:
 * @reader: a #GstCudaRingReader
 * @error: return location for a #GError
 *
 * The descriptor is readable when a receive would not wait, and now and then when it would, so
 * receive with a timeout of 0. After one that timed out, it tells only of what that asked for. Do
 * not read or close it. A member of a group counts as free from such a receive until its next.
 *
 * Returns: a descriptor that lasts as long as the object, or -1
 */
gint gst_cuda_ring_reader_get_fd (GstCudaRingReader *reader, GError **error);

/**
 * gst_cuda_ring_reader_close:
 * @reader: a #GstCudaRingReader
 * @error: return location for a #GError
 *
 * Leaves its channels, and ends other threads' waits. Frames that are held stay valid.
 *
 * Returns: %FALSE if it has been closed before
 */
gboolean gst_cuda_ring_reader_close (GstCudaRingReader *reader, GError **error);

/**
 * gst_cuda_ring_reader_abort:
 * @reader: a #GstCudaRingReader
 * @error: return location for a #GError
 *
 * Closes it, and has its writers treat that as its death: a file waits for another reader, and the
 * frames that a group's member has not released go to another.
 *
 * Returns: %FALSE if it has been closed before
 */
gboolean gst_cuda_ring_reader_abort (GstCudaRingReader *reader, GError **error);

/**
 * gst_cuda_ring_reader_is_closed:
 * @reader: a #GstCudaRingReader
 *
 * Returns: whether it has been closed
 */
gboolean gst_cuda_ring_reader_is_closed (GstCudaRingReader *reader);

G_END_DECLS
