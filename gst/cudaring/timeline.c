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

/* A live writer that pauses has frames that are late for good, unless they are moved. If it then
 * catches up, or if it was our pipeline that paused, they are early for good, and move back.
 * Both are judged by when the frame was published, so that a slow reader moves nothing. */
static void
follow_live_writer (
    CudaRingTimeline *self, const CudaRingFrame *frame, const Span *span, const CudaRingMoment *now)
{
  GstClockTimeDiff start = span->start + self->offset, change = 0;
  GstClockTimeDiff lateness = to_running_time (now, frame->published) - start;
  GstClockTimeDiff margin = span->length + TOLERANCE;

  if (GST_CLOCK_TIME_IS_VALID (self->base_time) && now->base_time > self->base_time)
    self->slack += GST_CLOCK_DIFF (self->base_time, now->base_time);

  if (lateness > (GstClockTimeDiff) frame->info.latency + margin)
    change = MAX (self->last_end, (GstClockTimeDiff) now->running_time) - start;
  else if (lateness < -margin)
    change = -MIN (MIN (self->slack, -lateness), MAX (start - self->last_start - 1, 0));
  self->offset += change;
  self->slack += change;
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

void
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
    } else if (frame->live && running) {
      follow_live_writer (self, frame, &span, now);
    }
    self->last_start = span.start + self->offset;
    self->last_end = self->last_start + span.length;
    self->base_time = running ? now->base_time : GST_CLOCK_TIME_NONE;
  }

  *segment = frame->segment;
  shift (segment, self->offset);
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
