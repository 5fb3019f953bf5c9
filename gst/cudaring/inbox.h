/* SPDX-License-Identifier: MIT */
/* A receive over all of a roster's channels: whose turn it is, what the lack of a frame means, and
 * the waiting. Several threads may wait at once, unless the reader is in a group. */
#pragma once

#include "cudaring/roster.h"
#include "ring/wait.h"

/* Starts zeroed, but for the first two. The roster's lock covers the rest. */
typedef struct {
  CudaRingRoster *roster;
  const CudaRingHandle *handle;

  /*< private >*/
  gboolean is_polled;  /* the program waits on the roster's `news` itself */
  guint turn;          /* the feed to look at first */
  gboolean has_an_end; /* a channel has ended since the program last heard that all had */
  guint64 last_heard;
  CudaRingSpin spin;
  CudaRingRhythm rhythm;
  GSList *sleepers, *spare_bells; /* each sleeping thread has a bell */
} CudaRingInbox;

void cudaring_inbox_clear (CudaRingInbox *inbox);
/* @channel may be NULL. */
GstCudaRingFrame *cudaring_inbox_receive (CudaRingInbox *inbox, const gchar *channel,
    const CudaRingQuery *query, guint64 deadline, GCancellable *cancellable, GError **error);
/* From now on, the roster's `news` is readable when a receive would not wait. */
void cudaring_inbox_start_polling (CudaRingInbox *inbox);
