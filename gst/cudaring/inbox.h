/* SPDX-License-Identifier: MIT */
/* A receive over all of a roster's channels: whose turn it is, what the lack of a frame means, and
 * the waiting. For the thread that has the handle's turn. */
#pragma once

#include "cudaring/roster.h"
#include "ring/wait.h"

/* Starts zeroed, but for the first two. */
typedef struct {
  CudaRingRoster *roster;
  const CudaRingHandle *handle;
  gint is_polled; /* atomic: the program waits on the roster's `news` itself */

  /*< private >*/
  guint turn;          /* the feed to look at first */
  gboolean has_an_end; /* a channel has ended since the program last heard that all had */
  guint64 last_heard;
  CudaRingSpin spin;
  CudaRingRhythm rhythm;
} CudaRingInbox;

/* @channel may be NULL. */
GstCudaRingFrame *cudaring_inbox_receive (CudaRingInbox *inbox, const gchar *channel,
    const CudaRingQuery *query, guint64 deadline, GCancellable *cancellable, GError **error);
/* Makes the roster's `news` readable, now or later, if a receive would not wait. */
void cudaring_inbox_arm (CudaRingInbox *inbox);
