/* SPDX-License-Identifier: MIT */
/* Gathers frames, or their regions, into the rows of one tensor after another. Its owner decides
 * which frames, and when a batch leaves. For one thread. */
#pragma once

#include "cudaring/settings.h"

typedef struct CudaRingBatcher CudaRingBatcher;

typedef struct {
  gboolean takes_regions;
  /* A source's pool or ring has only so many frames. When more than this wait, their rows are drawn
   * before the batch is full. */
  guint max_waiting;
  /* A batch keeps its frames for as long as it lives, and is full with @max_waiting of one source.
   */
  gboolean keeps_frames;
  /* A tensor to fill. It need not set @error. */
  GstBuffer *(*acquire) (gpointer user_data, GError **error);
  gpointer user_data;
} CudaRingBatcherOptions;

typedef struct {
  const gchar *source; /* the name of its pad or channel */
  GstCaps *caps;
  GstBuffer *buffer;
  gint pad;          /* or -1 */
  guint64 number;    /* its sequence number, if it comes from no channel */
  gboolean restarts; /* it has no previous frame */
  gdouble seconds;   /* `t`, for user code */
  GstClockTime time; /* the batch's PTS is the earliest of these */
  guint64 since;     /* when its wait began, on the owner's clock */
} CudaRingArrival;

/* @converter has been reset. It and @settings outlive the batcher. */
CudaRingBatcher *cudaring_batcher_new (CudaRingConverter *converter, CudaRingSettings *settings,
    const CudaRingBatcherOptions *options, GError **error);
void cudaring_batcher_free (CudaRingBatcher *batcher);

/* Whether some rows have been drawn. Until the batch is finished, the caps and the converter's
 * device must then stay. */
gboolean cudaring_batcher_is_begun (const CudaRingBatcher *batcher);
/* It may be full afterwards. */
gboolean cudaring_batcher_set_caps (CudaRingBatcher *batcher, GstCaps *caps, GError **error);

/* The rows that are in no finished batch */
guint cudaring_batcher_count (const CudaRingBatcher *batcher);
gboolean cudaring_batcher_is_empty (const CudaRingBatcher *batcher);
gboolean cudaring_batcher_is_full (const CudaRingBatcher *batcher);
/* The earliest among the frames that wait, or G_MAXUINT64 */
guint64 cudaring_batcher_get_since (const CudaRingBatcher *batcher);

/* It must not be full. A frame that is refused leaves the others as they were. */
gboolean cudaring_batcher_add (
    CudaRingBatcher *batcher, const CudaRingArrival *arrival, GError **error);
/* The batch, with its metas. It must not be empty. Regions that did not fit begin the next. */
GstBuffer *cudaring_batcher_finish (CudaRingBatcher *batcher, GError **error);
/* Whether drawing has failed, in either of those two. Then it must be flushed. */
gboolean cudaring_batcher_has_failed (const CudaRingBatcher *batcher);
/* Forgets the frames that are in no finished batch. */
void cudaring_batcher_flush (CudaRingBatcher *batcher);
