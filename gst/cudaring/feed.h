/* SPDX-License-Identifier: MIT */
/* One of the channels that a program's reader reads. It turns frames into the program's handles,
 * in the memory that it asked for. For one thread at a time. */
#pragma once

#include "cudaring/frame-private.h"
#include "cudaring/output.h"

typedef struct {
  CudaRingReaderOptions reader; /* but for the channel */
  GstCudaRingMemory memory;
  gint device_id;
  gboolean writable;
  gboolean takes_backlog;     /* of a live writer too, from before the reader was made */
  gboolean has_only_patterns; /* a plain name is one too, so its next writer is taken up */
} CudaRingFeedOptions;

typedef struct {
  gchar *name; /* a GRefString */
  guint64 key;
  CudaRingReader *reader;
  CudaRingHome *home;
  gboolean has_frames;
  gboolean is_spent;      /* its stream is over, and frames are left that did not match */
  gboolean is_in_the_way; /* of the next writer, since those must not be lost */
  gboolean has_failed;    /* and the program has been told */
  GError *error;          /* that it has yet to be told */

  /*< private >*/
  const CudaRingFeedOptions *options;
  CudaRingOutput output;
  GstCaps *caps;
  guint32 ring;
} CudaRingFeed;

/* @options outlive it. The rest is as for cudaring_reader_attach(). */
CudaRingFeed *cudaring_feed_new (const gchar *name, const CudaRingFeedOptions *options, int news,
    guint64 key, guint64 since, GError **error);
void cudaring_feed_free (CudaRingFeed *feed);

/* Waits until the frames that the program has released are back, or until g_get_monotonic_time() is
 * @deadline. */
void cudaring_feed_settle (CudaRingFeed *feed, gint64 deadline);
/* For a @frame of its reader's */
GstCudaRingFrame *cudaring_feed_deliver (CudaRingFeed *feed, CudaRingFrame *frame, GError **error);
