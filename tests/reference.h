/* SPDX-License-Identifier: MIT */
/* What the filter should give, by docs/filter.md, in double precision and a whole picture at a
 * time. It shares no code with the filter. */
#pragma once

#include "filtering.h"

typedef struct {
  gint width, height;
  gdouble *values;
} Plane;

/* Red, green, blue and alpha, from 0 to 1 */
typedef struct {
  Plane planes[4];
} Image;

/* The filter's properties. Zeroed, they are its defaults. */
typedef struct {
  const gchar *method, *fit, *direction;
  gint left, top, right, bottom;
} Way;

gchar *way_to_properties (const Way *way);

/* Clamped to the edges */
gdouble plane_get (const Plane *plane, gint x, gint y);

/* Up to where the operations come in */
Image *image_from_frame (const Frame *frame, const Way *way, gint width, gint height);
Image *image_new (gint width, gint height);
void image_free (Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Image, image_free)

/* Every sample of @frame is within @levels of @image's, before rounding. */
void assert_shows (
    const Frame *frame, const Image *image, const Way *way, gdouble levels, const gchar *what);
/* Runs the filter on noise, and checks that each sample is the nearest level, or at 16 bits within
 * one. */
void assert_converts (
    const gchar *in_caps, const Way *way, const gchar *out_caps, Strides strides, GRand *random);
