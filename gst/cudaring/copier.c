/* SPDX-License-Identifier: MIT */
#include "cudaring/copier.h"

#include "cudaring/chunk.h"
#include "cudaring/report.h"
#include "cudaring/surface.h"
#include "device/plan.h"
#include "ring/error.h"

#include "cudaring/debug.h"

#define MAX_LANES 4
/* A frame goes through the host in parts, so that one goes up while the next comes down. */
#define PART_SIZE (3 << 19)
#define MAX_PARTS 4

/* Where one of the two frames lies, and a stream of our own there */
typedef struct {
  CudaRingDevice *device;
  GstCudaStream *stream;
} End;

/* Pinned memory for one frame on its way */
typedef struct {
  CudaRingBlock *block;
  CudaRingEvent emptied;
} Lane;

struct CudaRingCopier {
  GstElement *owner;
  CudaRingStats *stats;
  CudaRingRoute wanted, route; /* the latter is AUTO until it is chosen for the present ends */

  End source, target;
  CudaRingPlan direct, into_lane, out_of_lane;
  Lane lanes[MAX_LANES]; /* the last used comes last */
  guint n_lanes;
  gboolean cannot_pin;
  CudaRingFences *fences;
};

/* One copy */
typedef struct {
  GstBuffer *src, *dst;
  CudaRingSurface from, to;
  CudaRingLoan *loan; /* of @dst, or NULL */
} Copy;

CudaRingCopier *
cudaring_copier_new (GstElement *owner, CudaRingStats *stats)
{
  CudaRingCopier *self = g_new0 (CudaRingCopier, 1);

  self->owner = owner;
  self->stats = stats;
  self->fences = cudaring_fences_new (NULL);
  return self;
}

static void
end_clear (End *end)
{
  gst_clear_cuda_stream (&end->stream);
  g_clear_pointer (&end->device, cudaring_device_unref);
}

void
cudaring_copier_reset (CudaRingCopier *self)
{
  cudaring_fences_wait (self->fences, 0, CUDARING_FENCES_CLOSING_TIME);
  for (; self->n_lanes > 0; self->n_lanes--) {
    Lane *lane = &self->lanes[self->n_lanes - 1];

    cudaring_event_wait (&lane->emptied, NULL);
    cudaring_event_clear (&lane->emptied);
    g_clear_pointer (&lane->block, cudaring_block_unref);
  }
  cudaring_plan_clear (&self->direct);
  cudaring_plan_clear (&self->into_lane);
  cudaring_plan_clear (&self->out_of_lane);
  end_clear (&self->source);
  end_clear (&self->target);
  self->cannot_pin = FALSE;
}

void
cudaring_copier_free (CudaRingCopier *self)
{
  cudaring_copier_reset (self);
  cudaring_fences_unref (self->fences);
  g_free (self);
}

void
cudaring_copier_set_route (CudaRingCopier *self, CudaRingRoute route)
{
  if (route != self->wanted)
    self->route = CUDARING_ROUTE_AUTO;
  self->wanted = route;
}

static gboolean
update_end (CudaRingCopier *self, End *end, const CudaRingSurface *surface, GError **error)
{
  gboolean changed;

  if (!cudaring_surface_update_device (surface, &end->device, &changed, error))
    return FALSE;
  if (changed)
    self->route = CUDARING_ROUTE_AUTO;
  return !changed || cudaring_device_new_stream (end->device, &end->stream, error);
}

/* The one used longest ago, or a new one while that is still busy. Its memory only grows. */
static Lane *
take_lane (CudaRingCopier *self, CudaRingDevice *gpu, GError **error)
{
  if (self->n_lanes == 0 ||
      (self->n_lanes < MAX_LANES && !cudaring_event_is_reached (&self->lanes[0].emptied))) {
    self->n_lanes++;
  } else {
    Lane oldest = self->lanes[0];

    memmove (self->lanes, self->lanes + 1, (self->n_lanes - 1) * sizeof oldest);
    self->lanes[self->n_lanes - 1] = oldest;
  }

  Lane *lane = &self->lanes[self->n_lanes - 1];
  if (!cudaring_event_wait (&lane->emptied, error))
    return NULL;
  if (!lane->block || lane->block->size < self->direct.size) {
    g_clear_pointer (&lane->block, cudaring_block_unref);
    lane->block = cudaring_block_new (gpu, CUDARING_MEMORY_HOST, self->direct.size, error);
    /* Where that cannot be done, the driver stages it once more. */
    if (lane->block)
      cudaring_block_pin (lane->block, gpu, NULL);
  }
  return lane->block ? lane : NULL;
}

/* A channel's mapped memory is pinned in a reader's process when a GPU there first needs it. */
static gboolean
is_pinned (CudaRingCopier *self, GstBuffer *buffer, CudaRingDevice *gpu)
{
  const CudaRingLoan *loan = cudaring_loan_from_buffer (buffer);

  if (!loan || loan->chunk->block->memory != CUDARING_MEMORY_MAPPED || self->cannot_pin)
    return FALSE;
  self->cannot_pin = !cudaring_block_pin (loan->chunk->block, gpu, NULL);
  return !self->cannot_pin;
}

/* The target's stream, which may still be reading what the memory held before. A fenced slot says
 * just which work that is, so its transfer has a stream of its own, and runs beside the rest. */
static End
end_for_writing (CudaRingCopier *self, const Copy *copy)
{
  gboolean beside =
      copy->loan && copy->loan->fenced && self->direct.size >= CUDARING_WORTH_A_STREAM;

  return (End){ self->target.device,
    copy->to.stream && !beside ? copy->to.stream : self->target.stream };
}

/* Makes later work at @end wait until the target may be written. */
static gboolean
await_target (const Copy *copy, const End *end, GError **error)
{
  if (copy->loan && copy->loan->fenced)
    return cudaring_event_hold_up (&copy->loan->released, end->stream, error);
  return !copy->to.stream ||
      cudaring_device_order (end->device, end->stream, copy->to.stream, error);
}

/* The frame has been queued at @end. Memory with no stream must be complete when it is pushed. */
static gboolean
hand_over (CudaRingCopier *self, const Copy *copy, const End *end, GError **error)
{
  return copy->to.stream
      ? cudaring_device_order (self->target.device, copy->to.stream, end->stream, error)
      : cudaring_device_sync (end->device, end->stream, error);
}

/* Queues @plan at @end, to read the source when that is written. */
static gboolean
read_source (CudaRingCopier *self, const Copy *copy, const End *end, CudaRingPlan *plan,
    guint8 *dst, GError **error)
{
  gboolean ok = cudaring_surface_await (&copy->from, end->device, end->stream, error) &&
      cudaring_plan_run (plan, end->device, end->stream, copy->from.data, dst, error);

  cudaring_buffer_hold_until_read (copy->src, self->fences, end->device, end->stream);
  return ok;
}

static gboolean
copy_directly (CudaRingCopier *self, const Copy *copy, const End *end, GError **error)
{
  return await_target (copy, end, error) &&
      read_source (self, copy, end, &self->direct, copy->to.data, error) &&
      hand_over (self, copy, end, error);
}

static gboolean
copy_on_cpu (CudaRingCopier *self, const Copy *copy, GError **error)
{
  cudaring_stats_set_route (self->stats, "cpu");
  return cudaring_plan_run (
      &self->direct, self->source.device, NULL, copy->from.data, copy->to.data, error);
}

/* The driver's own way with pageable memory is one thread's memcpy, and a wait. */
static gboolean
upload (CudaRingCopier *self, const Copy *copy, GError **error)
{
  End end = end_for_writing (self, copy);

  cudaring_stats_set_route (self->stats, "upload");
  if (is_pinned (self, copy->src, end.device))
    return copy_directly (self, copy, &end, error);

  Lane *lane = take_lane (self, end.device, error);
  return lane && await_target (copy, &end, error) &&
      cudaring_plan_run (
          &self->into_lane, self->source.device, NULL, copy->from.data, lane->block->host, error) &&
      cudaring_plan_run (
          &self->out_of_lane, end.device, end.stream, lane->block->host, copy->to.data, error) &&
      cudaring_event_record (&lane->emptied, end.device, end.stream, error) &&
      hand_over (self, copy, &end, error);
}

static gboolean
download (CudaRingCopier *self, const Copy *copy, GError **error)
{
  const End *end = &self->source;

  cudaring_stats_set_route (self->stats, "download");
  if (is_pinned (self, copy->dst, end->device))
    return read_source (self, copy, end, &self->direct, copy->to.data, error) &&
        cudaring_loan_await_download (copy->loan, end->device, end->stream, error);

  Lane *lane = take_lane (self, end->device, error);
  return lane && read_source (self, copy, end, &self->into_lane, lane->block->host, error) &&
      cudaring_device_sync (end->device, end->stream, error) &&
      cudaring_plan_run (
          &self->out_of_lane, self->target.device, NULL, lane->block->host, copy->to.data, error);
}

static gboolean
copy_through_host (CudaRingCopier *self, const Copy *copy, GError **error)
{
  const End *down = &self->source, up = end_for_writing (self, copy);
  guint n_parts = CLAMP (self->direct.size / PART_SIZE, 1, MAX_PARTS);
  Lane *lane = take_lane (self, down->device, error);
  gboolean ok = lane && await_target (copy, &up, error) &&
      cudaring_surface_await (&copy->from, down->device, down->stream, error);

  cudaring_stats_set_route (self->stats, "host");
  for (guint i = 0; ok && i < n_parts; i++)
    ok = cudaring_plan_run_parts (&self->into_lane, i, i + 1, n_parts, down->device, down->stream,
             copy->from.data, lane->block->host, error) &&
        cudaring_device_order (up.device, up.stream, down->stream, error) &&
        cudaring_plan_run_parts (&self->out_of_lane, i, i + 1, n_parts, up.device, up.stream,
            lane->block->host, copy->to.data, error);
  cudaring_buffer_hold_until_read (copy->src, self->fences, down->device, down->stream);
  return ok && cudaring_event_record (&lane->emptied, up.device, up.stream, error) &&
      hand_over (self, copy, &up, error);
}

/* Leaves the route at PEER only if that is open for this very frame. */
static gboolean
choose_route (CudaRingCopier *self, const Copy *copy, GError **error)
{
  const End *from = &self->source, *to = &self->target;
  g_autoptr (GError) cause = NULL;
  gboolean by_peer = self->wanted != CUDARING_ROUTE_HOST && self->route != CUDARING_ROUTE_HOST &&
      (self->route == CUDARING_ROUTE_PEER ||
          cudaring_route_open_peer (from->device, from->stream, to->device, to->stream, &cause)) &&
      (!copy->loan || cudaring_block_admit (copy->loan->chunk->block, from->device, &cause));

  if (cause && self->wanted == CUDARING_ROUTE_PEER)
    return cudaring_fail (error, cause->code, "%s Set `route` to auto or host.", cause->message);
  if (cause && cause->code != CUDARING_ERROR_NOT_FOUND)
    cudaring_report_warning (self->owner, "%s Frames go through the host.", cause->message);
  else if (cause)
    GST_INFO_OBJECT (self->owner, "going through the host: %s", cause->message);
  self->route = by_peer ? CUDARING_ROUTE_PEER : CUDARING_ROUTE_HOST;
  return TRUE;
}

static gboolean
run (CudaRingCopier *self, const Copy *copy, GError **error)
{
  if (!copy->from.cuda)
    return copy->to.cuda ? upload (self, copy, error) : copy_on_cpu (self, copy, error);
  if (!copy->to.cuda)
    return download (self, copy, error);

  if (self->wanted == CUDARING_ROUTE_AUTO && copy->from.cuda->context == copy->to.cuda->context) {
    End end = { self->target.device, copy->to.stream ? copy->to.stream : self->target.stream };

    cudaring_stats_set_route (self->stats, "local");
    return copy_directly (self, copy, &end, error);
  }
  if (!choose_route (self, copy, error))
    return FALSE;
  if (self->route == CUDARING_ROUTE_HOST)
    return copy_through_host (self, copy, error);
  /* The source's GPU does the work, so that only its context has to be waited for before the source
   * is used again. */
  cudaring_stats_set_route (self->stats, "peer");
  return copy_directly (self, copy, &self->source, error);
}

gboolean
cudaring_copier_copy (
    CudaRingCopier *self, const GstVideoInfo *info, GstBuffer *src, GstBuffer *dst, GError **error)
{
  Copy copy = { .src = src, .dst = dst };
  gboolean ok = cudaring_surface_map (&copy.from, src, info, GST_MAP_READ, error) &&
      cudaring_surface_map (&copy.to, dst, info, GST_MAP_WRITE, error) &&
      update_end (self, &self->source, &copy.from, error) &&
      update_end (self, &self->target, &copy.to, error);

  if (ok && cudaring_plan_update (&self->direct, &copy.from.layout, &copy.to.layout))
    cudaring_plan_chain (&self->direct, &self->into_lane, &self->out_of_lane);
  copy.loan = cudaring_loan_from_buffer (dst);
  ok = ok && run (self, &copy, error);
  cudaring_surface_unmap (&copy.to);
  cudaring_surface_unmap (&copy.from);
  return ok;
}
