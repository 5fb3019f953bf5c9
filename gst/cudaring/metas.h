/* SPDX-License-Identifier: MIT */
/* A buffer's metas as bytes: those that GStreamer serializes, and crop, region of interest and
 * timecode, which it does not, and the payload of a GstCudaRingMeta. GstVideoMeta is left out, as
 * each side has its own. */
#pragma once

#include <gst/gst.h>

void cudaring_metas_write (GstBuffer *buffer, GByteArray *bytes);

/* @buffer has a GstCudaRingMeta. Passes over metas that this process has not registered. FALSE if
 * @data is damaged. */
gboolean cudaring_metas_read (GstBuffer *buffer, const guint8 *data, gsize size);
