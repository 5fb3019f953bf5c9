/* SPDX-License-Identifier: MIT */
#include "cudaring/timeline.h"

#include <math.h>

/* A video sink drops a frame that comes its own length and 20 ms late. */
#define TOLERANCE (10 * (GstClockTimeDiff) GST_MSECOND)

typedef struct {
  GstClockTimeDiff start, length;
} Span;

/* In the writer's running time. FALSE if the frame has no place there. */
static gboolean
get_span (const CudaRingFrame *frame, Span *span)
{
  const CudaRingFrameInfo *info = &frame->info;
  guint64 from, to;

  if (!GST_CLOCK_TIME_IS_VALID (info->pts) ||
      !gst_segment_clip (&frame->segment, GST_FORMAT_TIME, info->pts,
          info->pts + (GST_CLOCK_TIME_IS_VALID (info->duration) ? info->duration : 0), &from, &to))
    return FALSE;
  from = gst_segment_to_running_time (&frame->segment, GST_FORMAT_TIME, from);
  to = gst_segment_to_running_time (&frame->segment, GST_FORMAT_TIME, to);
  *span = (Span){ (GstClockTimeDiff) MIN (from, to),
    (GstClockTimeDiff) (MAX (from, to) - MIN (from, to)) };
  return GST_CLOCK_TIME_IS_VALID (from) && GST_CLOCK_TIME_IS_VALID (to);
}

static GstClockTimeDiff
to_running_time (const CudaRingMoment *now, guint64 monotonic)
{
  return (GstClockTimeDiff) (now->running_time + monotonic - now->monotonic);
}

/* The frames of a writer that has paused are late for good, unless they are moved. That is judged
 * by when they were published, so that a slow reader moves nothing. */
static void
move_if_late (
    CudaRingTimeline *self, const CudaRingFrame *frame, const Span *span, const CudaRingMoment *now)
{
  GstClockTimeDiff start = span->start + self->offset;

  if (to_running_time (now, frame->published) >
      start + (GstClockTimeDiff) frame->info.latency + span->length + TOLERANCE) {
    GstClockTimeDiff change = MAX (self->last_end, (GstClockTimeDiff) now->running_time) - start;

    self->offset += change;
    self->slack += change;
  }
}

/* If a live writer then catches up, or if our own clock has stood still, they are early for good.
 * A mere burst is left alone. FALSE if the frame should be dropped instead. */
static gboolean
move_if_early (
    CudaRingTimeline *self, const CudaRingFrame *frame, const Span *span, const CudaRingMoment *now)
{
  GstClockTimeDiff start = span->start + self->offset, origin = -to_running_time (now, 0);
  GstClockTimeDiff earliness = start - to_running_time (now, frame->published);

  self->slack = MAX (self->slack + origin - self->origin, 0);
  self->origin = origin;
  if (earliness <= span->length + TOLERANCE)
    return TRUE;

  GstClockTimeDiff change = MIN (self->slack, earliness);
  if (frame->skipped > 0 && change > MAX (start - self->last_end, 0))
    return FALSE;
  change = MIN (change, MAX (start - self->last_start - 1, 0));
  self->offset -= change;
  self->slack -= change;
  return TRUE;
}

static void
shift (GstSegment *segment, GstClockTimeDiff offset)
{
  if (offset >= 0 || segment->base >= (guint64) -offset) {
    segment->base += offset;
  } else {
    segment->offset += (guint64) ((gdouble) (-offset - segment->base) * fabs (segment->rate));
    segment->base = 0;
  }
}

gboolean
cudaring_timeline_place (CudaRingTimeline *self, const CudaRingFrame *frame,
    const CudaRingMoment *now, GstSegment *segment)
{
  gboolean running = GST_CLOCK_TIME_IS_VALID (now->running_time);
  Span span;

  if (frame->restarted)
    self->placed = FALSE;

  if (get_span (frame, &span)) {
    if (!self->placed) {
      self->offset =
          MAX (self->last_end, running ? (GstClockTimeDiff) now->running_time : 0) - span.start;
      self->slack = 0;
      self->placed = TRUE;
      /* A clock that has yet to start is taken to show this frame's time now. */
      self->origin = (GstClockTimeDiff) now->monotonic -
          (running ? (GstClockTimeDiff) now->running_time : self->last_end);
    } else if (running) {
      /* A file keeps its timeline, unless that would lose its frames. */
      if (frame->live || g_atomic_int_get (&self->drops_late_frames))
        move_if_late (self, frame, &span, now);
      if (frame->live && !move_if_early (self, frame, &span, now))
        return FALSE;
    }
    self->last_start = span.start + self->offset;
    self->last_end = self->last_start + span.length;
  }

  *segment = frame->segment;
  shift (segment, self->offset);
  return TRUE;
}

GstClockTime
cudaring_timeline_capture (
    CudaRingTimeline *self, const CudaRingFrame *frame, const CudaRingMoment *now)
{
  GstClockTimeDiff time = GST_CLOCK_TIME_IS_VALID (now->running_time)
      ? to_running_time (now, frame->info.capture_time)
      : 0;

  self->last_start = MAX (time, self->last_end);
  self->last_end = self->last_start + 1;
  return self->last_start;
}
