/* SPDX-License-Identifier: MIT */
/* Frames of random bytes in every format and layout, and GStreamer's own view of their pixels. */
#pragma once

#include <gst/video/video.h>

typedef enum {
  PICTURE_PLAIN,
  PICTURE_PADDED,
  PICTURE_SPLIT,     /* padded, and a memory for each plane */
  PICTURE_BOTTOM_UP, /* negative strides */
  N_PICTURE_STYLES,
} PictureStyle;

GstVideoInfo picture_info (GstVideoFormat format, gint width, gint height);
GstBuffer *picture_new (const GstVideoInfo *info, PictureStyle style, GRand *random);

/* The picture alone, whatever its strides */
GBytes *pixels_of (GstBuffer *buffer, const GstVideoInfo *info);
GBytes *pixels_of_sample (GstSample *sample);
gboolean pixels_equal (GstBuffer *a, GstBuffer *b, const GstVideoInfo *info);
