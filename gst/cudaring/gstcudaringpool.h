/* SPDX-License-Identifier: MIT */
#pragma once

#include <gst/cudaring/gstcudaringtypes.h>

G_BEGIN_DECLS

/**
 * gst_cuda_ring_buffer_pool_new:
 * @caps: those of its buffers, which are CUDA memory if these say so
 * @pad: (nullable): the source pad that they will leave by, such as appsrc's, in a pipeline that
 * has been set to PAUSED or PLAYING
 * @error: return location for a #GError
 *
 * If a cudaringsink lies downstream of @pad, the buffers are slots of its ring, and are published
 * without a copy. Another pool that suits is taken too. Otherwise it is a ring of its own, on
 * downstream's GPU or else the first, which has no maximum and never waits.
 *
 * Fill a buffer through gst_cuda_ring_frame_new_from_buffer(), or map it as usual.
 *
 * Returns: (transfer full): an active pool
 */
GstBufferPool *gst_cuda_ring_buffer_pool_new (GstCaps *caps, GstPad *pad, GError **error);

G_END_DECLS
