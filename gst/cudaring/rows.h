/* SPDX-License-Identifier: MIT */
/* Describes frames as rows. */
#pragma once

#include "cudaring/gstcudaringbatchmeta.h"

/* The whole of a frame of @width by @height, where it is */
void cudaring_row_init (GstCudaRingRow *row, GstBuffer *buffer, gint width, gint height);
/* Appends to @rows a copy of @whole for each region of interest that has pixels within its source.
 */
void cudaring_rows_add_regions (GArray *rows, const GstCudaRingRow *whole, GstBuffer *buffer);
