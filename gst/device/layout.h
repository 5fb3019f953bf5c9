/* SPDX-License-Identifier: MIT */
/* Where the bytes of a frame lie. A GstVideoInfo, with its true strides and offsets, is a layout.
 */
#pragma once

#include <gst/video/video.h>

/* The formats that upstream's elements take in CUDA memory */
#define CUDARING_CUDA_FORMAT_NAMES \
  "NV12, I420, YV12, NV21, P010_10LE, P012_LE, P016_LE, I420_10LE, I420_12LE, Y444, " \
  "Y444_10LE, Y444_12LE, Y444_16LE, BGRA, RGBA, RGBx, BGRx, ARGB, ABGR, ARGB64, RGB, BGR, " \
  "BGR10A2_LE, RGB10A2_LE, Y42B, I422_10LE, I422_12LE, YUY2, UYVY, RGBP, BGRP, GBR, " \
  "GBR_10LE, GBR_12LE, GBR_16LE, GBRA, VUYA"
#define CUDARING_CUDA_FORMATS "{ " CUDARING_CUDA_FORMAT_NAMES " }"
/* Those that only this plugin has there */
#define CUDARING_GRAY_FORMATS "GRAY8, GRAY16_LE"

/* The bytes of a plane that carry the picture. In a tiled plane, a row is a row of tiles. */
typedef struct {
  gssize offset, stride;
  gsize width, rows;
} CudaRingPlane;

CudaRingPlane cudaring_layout_get_plane (const GstVideoInfo *layout, guint plane);
gboolean cudaring_layout_is_tiled (const GstVideoInfo *layout, guint plane);

/* Whether the planes have one format and size, and lie in the same places. */
gboolean cudaring_layout_equal (const GstVideoInfo *a, const GstVideoInfo *b);

/* Whether every byte of @plane lies among the first @size. */
gboolean cudaring_layout_plane_fits (const GstVideoInfo *layout, guint plane, gsize size);
gboolean cudaring_layout_fits (const GstVideoInfo *layout, gsize size);

gboolean cudaring_format_is_for_cuda (GstVideoFormat format);
/* Tensors count as GRAY8. */
gboolean cudaring_format_is_only_ours (GstVideoFormat format);
/* Gives @layout what upstream's CUDA elements expect: one pitch that suits textures, and no gap
 * between planes. Formats that they do not take are left alone. */
void cudaring_layout_make_pitched (GstVideoInfo *layout);
