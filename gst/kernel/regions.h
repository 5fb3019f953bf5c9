/* SPDX-License-Identifier: MIT */
/* Regions of interest, sorted into bins so that a pixel looks only at those near it. */
#pragma once

#include "kernel/geometry.h"

typedef struct {
  CudaRingBox box;    /* within the picture */
  const gchar *label; /* or NULL */
} CudaRingLabelledBox;

/* Fills @bytes with the tables for a picture of @size. The pointers in @regions are offsets into
 * it. */
void cudaring_regions_build (
    CudaRingRegions *regions, GByteArray *bytes, const GArray *boxes, const gint size[2]);
void cudaring_regions_rebase (CudaRingRegions *regions, const guint8 *base);
