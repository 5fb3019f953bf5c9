/* SPDX-License-Identifier: MIT */
/* A buffer whose address a program may have, and the order between its streams and ours. Each of
 * the program's handles has a reference. Thread-safe. */
#pragma once

#include "cudaring/gstcudaringtypes.h"
#include "cudaring/home.h"
#include "cudaring/surface.h"

typedef enum {
  CUDARING_PIXELS_WRITABLE = 1 << 0,
  CUDARING_PIXELS_FOREIGN = 1 << 1, /* not a slot or a copy of ours, so it stays mapped */
  CUDARING_PIXELS_HELD = 1 << 2,    /* it keeps a reader's slot */
} CudaRingPixelsFlags;

typedef struct {
  GstBuffer *buffer;
  GstVideoInfo info; /* from the caps */
  guint flags;
  CudaRingDevice *device; /* NULL in system memory */
  CudaRingSurface surface;
  CudaRingHome *home;

  /*< private >*/
  CudaRingDevice *user; /* where the program's streams are, or NULL if none can outlast a call */
  gint n_references;    /* atomic, as are the rest */
  gint is_exposed;
  gpointer used_on; /* the one stream that has been named, or CUDARING_EVERY_STREAM */
} CudaRingPixels;

/* Adds a reference to @buffer. */
CudaRingPixels *cudaring_pixels_new (
    CudaRingHome *home, GstBuffer *buffer, const GstVideoInfo *info, guint flags, GError **error);
CudaRingPixels *cudaring_pixels_ref (CudaRingPixels *pixels);
gboolean cudaring_pixels_are_shared (CudaRingPixels *pixels);
/* The buffer goes after the last reference, and after the work on all that named a @stream. */
void cudaring_pixels_release (CudaRingPixels *pixels, gpointer stream);

/* The address from which the surface's offsets count */
guint8 *cudaring_pixels_expose (CudaRingPixels *pixels, GError **error);
/* Makes later work on @stream, or with none the host, wait until the pixels can be used. */
gboolean cudaring_pixels_wait (CudaRingPixels *pixels, gpointer stream, GError **error);
/* Makes whoever maps the buffer follow what the program has queued to write it. */
gboolean cudaring_pixels_hand_over (CudaRingPixels *pixels, gpointer stream, GError **error);
/* For the last reference to a slot that is handed over and published */
void cudaring_pixels_let_go (CudaRingPixels *pixels);

/* These read their source after the work on @stream. Later work there may change it. The first
 * two take its times and metas along. */
CudaRingPixels *cudaring_pixels_duplicate (CudaRingPixels *pixels, GstCudaRingMemory memory,
    gint device_id, gpointer stream, GError **error);
gboolean cudaring_pixels_copy (
    CudaRingPixels *from, CudaRingPixels *to, gpointer stream, GError **error);
/* @data is on GPU @device_id, or with -1 on the host. */
gboolean cudaring_pixels_fill (CudaRingPixels *pixels, guint8 *data, const GstVideoInfo *layout,
    gint device_id, gpointer stream, GError **error);
