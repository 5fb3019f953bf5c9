/* SPDX-License-Identifier: MIT */
#pragma once

#include <gst/cudaring/gstcudaringtypes.h>

G_BEGIN_DECLS

/**
 * GstCudaRingDeviceSet:
 *
 * GPUs, in their primary contexts, with a pool of streams on each.
 */
#define GST_TYPE_CUDA_RING_DEVICE_SET (gst_cuda_ring_device_set_get_type ())
G_DECLARE_FINAL_TYPE (
    GstCudaRingDeviceSet, gst_cuda_ring_device_set, GST, CUDA_RING_DEVICE_SET, GObject)

#define GST_CUDA_RING_MAX_STREAMS 1024

/**
 * gst_cuda_ring_device_set_new:
 * @device_ids: (array length=n_devices) (nullable): the GPUs
 * @n_devices: how many. With 0 it is all, or where the elements would use the host, just that,
 * whose id is -1 and whose streams are %NULL.
 * @n_streams: on each, from 1 to %GST_CUDA_RING_MAX_STREAMS
 * @error: return location for a #GError
 *
 * Returns: (transfer full): a device set
 */
GstCudaRingDeviceSet *gst_cuda_ring_device_set_new (
    const gint *device_ids, guint n_devices, guint n_streams, GError **error);

/**
 * gst_cuda_ring_device_set_get_ids:
 * @set: a #GstCudaRingDeviceSet
 * @n_devices: (out): how many
 * @error: return location for a #GError
 *
 * Returns: (array length=n_devices) (transfer none): its devices
 */
const gint *gst_cuda_ring_device_set_get_ids (
    GstCudaRingDeviceSet *set, guint *n_devices, GError **error);

/**
 * gst_cuda_ring_device_set_next_stream:
 * @set: a #GstCudaRingDeviceSet
 * @device_id: one of its devices. -1, as for a frame in system memory, always gives %NULL.
 * @stream: (out) (nullable): each of that device's streams in turn. They last until the set closes.
 * @error: return location for a #GError
 *
 * Returns: whether @stream is set
 */
gboolean gst_cuda_ring_device_set_next_stream (
    GstCudaRingDeviceSet *set, gint device_id, gpointer *stream, GError **error);

/**
 * gst_cuda_ring_device_set_get_context:
 * @set: a #GstCudaRingDeviceSet
 * @device_id: one of its GPUs
 * @error: return location for a #GError
 *
 * Returns: (transfer none): its GstCudaContext, to make current or to give to a pipeline
 */
GstObject *gst_cuda_ring_device_set_get_context (
    GstCudaRingDeviceSet *set, gint device_id, GError **error);

/**
 * gst_cuda_ring_device_set_synchronize:
 * @set: a #GstCudaRingDeviceSet
 * @error: return location for a #GError
 *
 * Waits for the work on all its streams.
 *
 * Returns: whether that succeeded
 */
gboolean gst_cuda_ring_device_set_synchronize (GstCudaRingDeviceSet *set, GError **error);

/**
 * gst_cuda_ring_device_set_close:
 * @set: a #GstCudaRingDeviceSet
 * @error: return location for a #GError
 *
 * Waits for the work on all its streams, and destroys them.
 *
 * Returns: %FALSE if it has been closed before, or if that work failed
 */
gboolean gst_cuda_ring_device_set_close (GstCudaRingDeviceSet *set, GError **error);

/**
 * gst_cuda_ring_device_set_is_closed:
 * @set: a #GstCudaRingDeviceSet
 *
 * Returns: whether it has been closed
 */
gboolean gst_cuda_ring_device_set_is_closed (GstCudaRingDeviceSet *set);

G_END_DECLS
