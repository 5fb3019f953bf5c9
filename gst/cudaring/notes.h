/* SPDX-License-Identifier: MIT */
/* A model's regions as bytes. A message has a note for each row, and travels as a tensor of bytes.
 * A change here needs a new CUDARING_WIRE_VERSION. */
#pragma once

#include "cudaring/bytes.h"
#include "cudaring/gstcudaringwriter.h"

/* It is followed by the name of the frame's channel, and then by the boxes. */
typedef struct {
  guint64 writer, sequence;
  gint32 width, height; /* of the frame as the row had it, or 0 */
  gint32 parent_id;
  guint32 n_left; /* notes on this frame that are yet to come */
  guint32 is_of_region;
  guint32 size; /* of the boxes, in bytes */
} CudaRingNote;

static_assert (sizeof (CudaRingNote) == 40);

/* Those of a message of @size bytes */
GstCaps *cudaring_notes_make_caps (gsize size);
gboolean cudaring_caps_are_notes (const GstCaps *caps);

GByteArray *cudaring_notes_write (const GstCudaRingRow *rows, guint n_rows,
    const GstCudaRingRegion *regions, guint n_regions, GError **error);
/* Sets @notes to those of a message, which may have bytes to spare after it. */
gboolean cudaring_notes_open (GstByteReader *notes, const guint8 *data, gsize size);
/* The pointers are into the message. */
gboolean cudaring_notes_next (
    GstByteReader *notes, CudaRingNote *note, const gchar **channel, const guint8 **boxes);
/* Adds a region of interest for each box to a frame of @width by @height. */
gboolean cudaring_note_attach (
    const CudaRingNote *note, const guint8 *boxes, GstBuffer *buffer, gint width, gint height);
