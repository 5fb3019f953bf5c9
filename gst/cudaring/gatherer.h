/* SPDX-License-Identifier: MIT */
/* Turns the frames of a program's reader into batches. For one thread at a time. */
#pragma once

#include "cudaring/inbox.h"
#include "cudaring/settings.h"

typedef struct CudaRingGatherer CudaRingGatherer;

typedef struct {
  guint n_rows;
  gint size[2];
  gchar *type;
  gboolean is_gray, takes_regions;
  GstClockTime deadline;
} CudaRingBatchShape;

/* @wanted is what the program asked for. It sets @feeds to what the roster is to be made with.
 * @settings outlive it. */
CudaRingGatherer *cudaring_gatherer_new (const CudaRingBatchShape *shape,
    CudaRingSettings *settings, const CudaRingFeedOptions *wanted, CudaRingFeedOptions *feeds,
    GError **error);
void cudaring_gatherer_free (CudaRingGatherer *gatherer);

GstCudaRingFrame *cudaring_gatherer_receive (CudaRingGatherer *gatherer, CudaRingInbox *inbox,
    guint64 deadline, GCancellable *cancellable, GError **error);
/* Whether it has taken frames that are in no batch that the program has had */
gboolean cudaring_gatherer_has_frames (CudaRingGatherer *gatherer);
/* From now on the inbox's descriptor also tells when a batch is due. */
gboolean cudaring_gatherer_start_polling (
    CudaRingGatherer *gatherer, CudaRingInbox *inbox, GError **error);
