/* SPDX-License-Identifier: MIT */
/* Puts a model's regions on the frames that they are about. A thread reads them as they come, so
 * that the model never waits for a pipeline that is busy, paused or short of frames. */
#pragma once

#include "cudaring/reader.h"

typedef struct CudaRingJoiner CudaRingJoiner;

/* Notices go to the bus of @owner. */
CudaRingJoiner *cudaring_joiner_new (GstElement *owner);
void cudaring_joiner_free (CudaRingJoiner *joiner);

/* @annotations is a channel or a pattern. */
gboolean cudaring_joiner_start (
    CudaRingJoiner *joiner, const gchar *annotations, const gchar *directory, GError **error);
void cudaring_joiner_stop (CudaRingJoiner *joiner);

/* Waits for the regions of @frame, until @deadline or until it is clear that none will come, and
 * adds them to its @buffer. */
gboolean cudaring_joiner_annotate (CudaRingJoiner *joiner, const CudaRingFrame *frame,
    GstBuffer *buffer, guint64 deadline, GError **error);

/* The rest are for any thread. Notes on other channels' frames are passed over. */
void cudaring_joiner_set_channel (CudaRingJoiner *joiner, const gchar *channel);
void cudaring_joiner_set_interrupted (CudaRingJoiner *joiner, gboolean interrupted);
void cudaring_joiner_add_stats (CudaRingJoiner *joiner, GstStructure *stats);
