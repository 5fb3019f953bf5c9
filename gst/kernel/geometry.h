/* SPDX-License-Identifier: MIT */
/* Which part of the source lands where on the target, and which way up. All rectangles are of whole
 * pixels, so the mapping is exact. */
#pragma once

#include "kernel/format.h"

typedef enum {
  CUDARING_FIT_STRETCH,
  CUDARING_FIT_LETTERBOX,
  CUDARING_FIT_CROP,
} CudaRingFit;

/* Both by axis, x then y */
typedef struct {
  gint start[2], size[2];
} CudaRingBox;

typedef struct {
  gint crop_start[2], crop_end[2]; /* pixels to take off each side */
  GstVideoOrientationMethod direction;
  CudaRingFit fit;
} CudaRingFraming;

typedef struct {
  CudaRingBox source, picture;
  gboolean turns;    /* the source's x runs along the target's y */
  gboolean flips[2]; /* by the source's axis */
} CudaRingGeometry;

static inline GstVideoRectangle
cudaring_box_to_rectangle (const CudaRingBox *box)
{
  return (GstVideoRectangle) { box->start[0], box->start[1], box->size[0], box->size[1] };
}

static inline CudaRingBox
cudaring_box_from_rectangle (const GstVideoRectangle *rectangle)
{
  return (CudaRingBox) { { rectangle->x, rectangle->y }, { rectangle->w, rectangle->h } };
}

/* Cuts @box to the part within @bounds. FALSE if there is none. */
gboolean cudaring_box_clip (CudaRingBox *box, const CudaRingBox *bounds);

gboolean cudaring_direction_turns (GstVideoOrientationMethod direction);

/* Fails if cropping leaves nothing of a frame of @size. */
gboolean cudaring_framing_check (
    const CudaRingFraming *framing, const gint size[2], GError **error);

/* @visible is the part of @in that counts as the frame. */
gboolean cudaring_geometry_init (CudaRingGeometry *geometry, const CudaRingFraming *framing,
    const CudaRingFormat *in, const CudaRingBox *visible, const CudaRingFormat *out,
    GError **error);
/* Whether the source's rectangle is the whole of @out, pixel for pixel */
gboolean cudaring_geometry_only_crops (const CudaRingGeometry *geometry, const CudaRingFormat *out);

/* Along the source's @axis: from a place on the target to one on the source. Pixel i spans i to i
 * + 1. */
gdouble cudaring_geometry_to_source (const CudaRingGeometry *geometry, guint axis, gdouble place);
/* The target's pixels that show some of @box. FALSE if there are none. */
gboolean cudaring_geometry_map_box (
    const CudaRingGeometry *geometry, const CudaRingBox *box, CudaRingBox *mapped);
