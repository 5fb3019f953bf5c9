/* SPDX-License-Identifier: MIT */
/* Frames as arrays, and arrays as frames. A frame here is its caps, its layout and an address. */
#pragma once

#include "cudaring/gstcudaringtypes.h"

#include <gst/video/video.h>

/* Both leave the device alone. A tensor is its own one plane. */
void cudaring_array_of_plane (const GstCaps *caps, const GstVideoInfo *layout, guint8 *data,
    guint plane, GstCudaRingArray *array);
gboolean cudaring_array_of_frame (const GstCaps *caps, const GstVideoInfo *layout, guint8 *data,
    GstCudaRingArray *array, GError **error);

/* Gives @layout the offsets, strides and size of @arrays, which are the whole frame or its planes.
 * Returns the address that the offsets count from. */
guint8 *cudaring_arrays_to_layout (const GstCudaRingArray *arrays, guint n_arrays,
    const GstCaps *caps, GstVideoInfo *layout, GError **error);
/* @wanted, which may be NULL, with the fields that it lacks taken from the first of some arrays */
GstCaps *cudaring_array_complete_caps (
    const GstCudaRingArray *array, const GstCaps *wanted, GError **error);
/* The same from a frame's @own caps, which must agree with it in all but the rate */
GstCaps *cudaring_frame_complete_caps (const GstCaps *own, const GstCaps *wanted, GError **error);
