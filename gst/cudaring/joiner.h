/* SPDX-License-Identifier: MIT */
/* Puts a model's regions on the frames that they are about. A thread reads them as they come, so
 * that the model never waits for a pipeline that is busy, paused or short of frames. */
#pragma once

#include "cudaring/reader.h"

/* A camera's frames must leave its ring in time, and a file's can wait for a model to warm up. */
#define CUDARING_SHORT_ANNOTATIONS_TIMEOUT (200 * GST_MSECOND)
#define CUDARING_LONG_ANNOTATIONS_TIMEOUT (10 * GST_SECOND)

typedef struct CudaRingJoiner CudaRingJoiner;

/* Notices go to the bus of @owner. */
CudaRingJoiner *cudaring_joiner_new (GstElement *owner);
void cudaring_joiner_free (CudaRingJoiner *joiner);

/* @annotations is a channel or a pattern. */
gboolean cudaring_joiner_start (
    CudaRingJoiner *joiner, const gchar *annotations, const gchar *directory, GError **error);
void cudaring_joiner_stop (CudaRingJoiner *joiner);

/* Waits for the regions of @frame, for up to @timeout or until it is clear that none will come, and
 * adds them to its @buffer. Unless the reader @may_skip, frames that it loses meanwhile bring a
 * warning. */
gboolean cudaring_joiner_annotate (CudaRingJoiner *joiner, const CudaRingFrame *frame,
    GstBuffer *buffer, GstClockTime timeout, gboolean may_skip, GError **error);

/* The rest are for any thread. Notes on other channels' frames are passed over. */
void cudaring_joiner_set_channel (CudaRingJoiner *joiner, const gchar *channel);
void cudaring_joiner_set_interrupted (CudaRingJoiner *joiner, gboolean interrupted);
void cudaring_joiner_add_stats (CudaRingJoiner *joiner, GstStructure *stats);
