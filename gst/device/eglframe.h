/* SPDX-License-Identifier: MIT */
/* What a CUeglFrame is in GStreamer's terms, and the other way round. */
#pragma once

#include "device/egl.h"

#include <gst/video/video.h>

/* @size bytes, a multiple of 4096, as one plane. Planes that are presented apart arrive in
 * unrelated mappings, which one GstCudaMemory cannot describe. */
CUeglFrame cudaring_egl_frame_of_bytes (guint8 *address, gsize size);

/* For a plain peer, which knows a frame by its CUeglFrame alone: */

/* Gives @layout the strides and offsets that such a peer assumes, if it has others. */
gboolean cudaring_egl_make_plain (GstVideoInfo *layout, GError **error);
/* @layout is one that the call above leaves as it is. */
CUeglFrame cudaring_egl_frame_of_video (guint8 *address, const GstVideoInfo *layout);
/* With GStreamer's default strides */
gboolean cudaring_egl_frame_get_info (const CUeglFrame *frame, GstVideoInfo *info, GError **error);
/* Queues a copy of @frame's planes, pitch-linear or arrays, to @layout at @dst. */
gboolean cudaring_egl_frame_gather (const CUeglFrame *frame, CudaRingDevice *device,
    GstCudaStream *stream, const GstVideoInfo *layout, guint8 *dst, GError **error);
