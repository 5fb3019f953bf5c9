/* SPDX-License-Identifier: MIT */
/* Puts the frames of one writer after another on a reading pipeline's running time. */
#pragma once

#include "cudaring/reader.h"

/* Starts zeroed. */
typedef struct {
  gboolean placed;
  GstClockTimeDiff offset; /* our running time less the writer's */
  GstClockTimeDiff slack;  /* how much of the offset came from pauses, and may be taken back */
  GstClockTimeDiff last_start, last_end;
  GstClockTimeDiff origin; /* CLOCK_MONOTONIC at running time 0, as last seen */
  gint drops_late_frames;  /* atomic; set by the owner once it knows that downstream does */
} CudaRingTimeline;

/* One moment, on the pipeline's clock and on CLOCK_MONOTONIC */
typedef struct {
  GstClockTime running_time; /* NONE unless the clock runs */
  guint64 monotonic;
} CudaRingMoment;

/* The writer's segment, moved so that @frame, with its timestamps as they are, plays on time.
 * FALSE if @frame is the stale rest of a backlog that has lost frames already, and is to go too. */
gboolean cudaring_timeline_place (CudaRingTimeline *timeline, const CudaRingFrame *frame,
    const CudaRingMoment *now, GstSegment *segment);
/* The running time at which @frame was captured. It always rises. */
GstClockTime cudaring_timeline_capture (
    CudaRingTimeline *timeline, const CudaRingFrame *frame, const CudaRingMoment *now);
