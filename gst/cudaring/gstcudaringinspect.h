/* SPDX-License-Identifier: MIT */
#pragma once

#include <gst/cudaring/gstcudaringtypes.h>

G_BEGIN_DECLS

/**
 * gst_cuda_ring_list_channels:
 * @pattern: (nullable): a shell pattern, or %NULL for all
 * @directory: (nullable): the folder of channels, or %NULL for the default
 *
 * Returns: (transfer full): their names, sorted. A writer that was killed leaves its name behind.
 */
gchar **gst_cuda_ring_list_channels (const gchar *pattern, const gchar *directory);

/**
 * gst_cuda_ring_inspect_channel:
 * @channel: a name
 * @directory: (nullable): the folder of channels, or %NULL for the default
 * @error: return location for a #GError, which is %GST_CUDA_RING_ERROR_NOT_FOUND if there is no
 *   writer
 *
 * Asks the writer, for up to a second. That does not count as reading. docs/command.md has the
 * fields.
 *
 * Returns: (transfer full): the channel's caps, rate, readers and drops
 */
GstStructure *gst_cuda_ring_inspect_channel (
    const gchar *channel, const gchar *directory, GError **error);

/**
 * gst_cuda_ring_diagnose:
 * @directory: (nullable): the folder of channels, or %NULL for the default
 *
 * Tries the folder, the driver, each GPU, NVRTC, EGLStream and peer access. Each result has the
 * strings `subject` and `text`, which says what to do about a lack, and the boolean `ok`.
 *
 * Returns: (transfer full) (element-type GstStructure): the results
 */
GList *gst_cuda_ring_diagnose (const gchar *directory);

G_END_DECLS
