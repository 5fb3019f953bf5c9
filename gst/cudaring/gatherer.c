/* SPDX-License-Identifier: MIT */
#include "cudaring/gatherer.h"

#include "cudaring/batcher.h"
#include "cudaring/gpu.h"
#include "ring/shm.h"

#include <sys/timerfd.h>

struct CudaRingGatherer {
  GstClockTime deadline;
  GstCudaRingMemory memory;
  gboolean is_member;
  CudaRingGpu gpu;
  CudaRingConverter *converter;
  CudaRingBatcher *batcher;
  CudaRingHome *home;

  GError *end;               /* to be told after the last batch */
  GstCudaRingFrame *failure; /* a frame that is not done, until the program goes on */
  int timer;
};

static GstBuffer *
acquire (gpointer data, GError **error)
{
  CudaRingGatherer *self = data;
  CudaRingDevice *gpu = self->converter->device->context ? self->converter->device : NULL;

  return cudaring_home_take (self->home, &self->converter->out.info,
      self->memory == GST_CUDA_RING_MEMORY_HOST ? NULL : gpu, gpu, error);
}

static gboolean
set_shape (CudaRingGatherer *self, const CudaRingBatchShape *shape, GError **error)
{
  static const gchar *const types[] = { "float32", "float16", "bfloat16", "uint8", NULL };
  gint n_channels = shape->is_gray ? 1 : 3, width = shape->size[0], height = shape->size[1];

  if (width == 0 || height == 0)
    return cudaring_refuse (error, INVALID, "A batch needs a size: a `width` and a `height`.");
  if (!shape->type || !g_strv_contains (types, shape->type))
    return cudaring_refuse (error, INVALID,
        "A batch's type is float32, float16, bfloat16 or uint8, not \"%s\".",
        shape->type ? shape->type : "");

  g_autofree gchar *dims = self->converter->look.tensor.channels_last
      ? g_strdup_printf ("%d,%d,%d", height, width, n_channels)
      : g_strdup_printf ("%d,%d,%d", n_channels, height, width);
  g_autofree gchar *text = g_strdup_printf (
      CUDARING_TENSOR ",type=%s,dims=<%u,%s>,framerate=0/1", shape->type, shape->n_rows, dims);
  g_autoptr (GstCaps) caps = gst_caps_from_string (text);
  return cudaring_batcher_set_caps (self->batcher, caps, error);
}

CudaRingGatherer *
cudaring_gatherer_new (const CudaRingBatchShape *shape, CudaRingSettings *settings,
    const CudaRingFeedOptions *wanted, CudaRingFeedOptions *feeds, GError **error)
{
  CudaRingGatherer *self = g_new (CudaRingGatherer, 1);
  gboolean is_member = wanted->reader.group != NULL;
  CudaRingBatcherOptions options = { shape->takes_regions, wanted->reader.max_held, is_member,
    acquire, self };

  /* The batcher moves frames itself. A member has those of two batches, and one that spans them. */
  *feeds = (CudaRingFeedOptions){ .reader = wanted->reader, .device_id = -1 };
  if (is_member) {
    options.max_waiting = CLAMP (options.max_waiting, 1, CUDARING_MAX_HELD / 2 - 1);
    feeds->reader.max_held = 2 * options.max_waiting + 1;
  }

  *self = (CudaRingGatherer){ shape->deadline, wanted->memory, is_member,
    .converter = cudaring_converter_new (NULL), .home = cudaring_home_new (), .timer = -1 };
  cudaring_gpu_init (&self->gpu, NULL);
  self->gpu.device_id = wanted->device_id;
  self->batcher = cudaring_batcher_new (self->converter, settings, &options, error);
  if (!self->batcher || !set_shape (self, shape, error) ||
      !cudaring_gpu_start_for_work (&self->gpu, error))
    g_clear_pointer (&self, cudaring_gatherer_free);
  return self;
}

void
cudaring_gatherer_free (CudaRingGatherer *self)
{
  g_clear_pointer (&self->batcher, cudaring_batcher_free);
  g_clear_object (&self->failure);
  cudaring_home_settle (self->home, CUDARING_FENCES_CLOSING_TIME);
  cudaring_home_unref (self->home);
  cudaring_converter_free (self->converter);
  cudaring_gpu_clear (&self->gpu);
  g_clear_error (&self->end);
  cudaring_close (&self->timer);
  g_free (self);
}

gboolean
cudaring_gatherer_has_frames (CudaRingGatherer *self)
{
  return self->failure || !cudaring_batcher_is_empty (self->batcher);
}

/* Unless the program has named a GPU, that of the first frame */
static gboolean
open_device (CudaRingGatherer *self, const GstCudaRingFrame *frame, GError **error)
{
  const CudaRingDevice *place = frame->pixels->device;

  if (place)
    cudaring_gpu_follow (&self->gpu, place->context);

  g_autoptr (CudaRingDevice) device = cudaring_gpu_choose_for_work (
      &self->gpu, place || self->memory == GST_CUDA_RING_MEMORY_DEVICE, NULL, error);
  return device && cudaring_converter_set_device (self->converter, device, error);
}

/* Takes @frame. A camera's has been waiting since it was published. */
static gboolean
add (CudaRingGatherer *self, GstCudaRingFrame *frame, GError **error)
{
  const GstCudaRingFrameInfo *info = &frame->info;
  guint64 now = cudaring_now ();
  CudaRingArrival arrival = { info->channel, info->caps, frame->pixels->buffer, .pad = -1,
    .restarts = info->discont && info->skipped == 0,
    .seconds = GST_CLOCK_TIME_IS_VALID (info->pts) ? (gdouble) info->pts / GST_SECOND : 0,
    .time = info->pts, .since = frame->live_since ? MIN (frame->live_since, now) : now };

  if ((!self->converter->device && !open_device (self, frame, error)) ||
      !cudaring_batcher_add (self->batcher, &arrival, error)) {
    self->failure = frame;
    return FALSE;
  }
  g_object_unref (frame);
  return TRUE;
}

static GstCudaRingFrame *
finish (CudaRingGatherer *self, GError **error)
{
  const CudaRingSide *out = &self->converter->out;
  GstBuffer *buffer = cudaring_batcher_finish (self->batcher, error);

  if (!buffer)
    return NULL;

  CudaRingPixels *pixels = cudaring_pixels_new (self->home, buffer, &out->info,
      CUDARING_PIXELS_WRITABLE | (self->is_member ? CUDARING_PIXELS_HELD : 0), NULL);
  gst_buffer_unref (buffer);
  return cudaring_frame_wrap (pixels, out->caps, NULL);
}

static guint64
get_due_time (CudaRingGatherer *self)
{
  if (cudaring_batcher_is_full (self->batcher) || self->end)
    return 1;
  return cudaring_batcher_is_empty (self->batcher)
      ? CUDARING_FOREVER
      : cudaring_batcher_get_since (self->batcher) + self->deadline;
}

/* Until a batch is to leave. Frames that are there are taken even when it is overdue. */
static gboolean
gather (CudaRingGatherer *self, CudaRingInbox *inbox, guint64 deadline, GCancellable *cancellable,
    GError **error)
{
  while (!cudaring_batcher_is_full (self->batcher) && !self->end) {
    guint64 due = get_due_time (self), n_before = cudaring_batcher_count (self->batcher);
    g_autoptr (GError) cause = NULL;
    GstCudaRingFrame *frame = cudaring_inbox_receive (
        inbox, NULL, CUDARING_QUERY_NEXT, MIN (due, deadline), cancellable, &cause);

    if (frame && !add (self, frame, error))
      return FALSE;
    if (g_error_matches (cause, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_ENDED)) {
      self->end = g_steal_pointer (&cause);
    } else if (cause &&
        !g_error_matches (cause, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_TIMED_OUT)) {
      g_propagate_error (error, g_steal_pointer (&cause));
      return FALSE;
    } else if (cudaring_batcher_count (self->batcher) == n_before) {
      /* Frames with no regions could keep coming for ever. */
      guint64 now = cudaring_now ();

      if (now >= due)
        return TRUE;
      if (now >= deadline)
        return cudaring_refuse (error, TIMED_OUT, "No batch came in time.");
    }
  }
  if (!cudaring_batcher_is_empty (self->batcher))
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&self->end));
  return FALSE;
}

static void
set_timer (CudaRingGatherer *self)
{
  guint64 due = get_due_time (self);
  struct itimerspec when = {};

  if (due != CUDARING_FOREVER)
    GST_TIME_TO_TIMESPEC (due, when.it_value);
  if (self->timer >= 0)
    timerfd_settime (self->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

GstCudaRingFrame *
cudaring_gatherer_receive (CudaRingGatherer *self, CudaRingInbox *inbox, guint64 deadline,
    GCancellable *cancellable, GError **error)
{
  GstCudaRingFrame *batch = NULL;

  g_clear_object (&self->failure);
  if (cudaring_batcher_has_failed (self->batcher))
    cudaring_batcher_flush (self->batcher);

  if (cudaring_home_count_held (self->home, 0) > 1) {
    cudaring_refuse (error, OVER_BUDGET,
        "A batch of a `group` keeps its frames' slots, so the program may keep only one, or its "
        "arrays, while it receives another. Release the others, or keep copies of them.");
  } else if (gather (self, inbox, deadline, cancellable, error)) {
    batch = finish (self, error);
  }
  set_timer (self);
  return batch;
}

gboolean
cudaring_gatherer_start_polling (CudaRingGatherer *self, CudaRingInbox *inbox, GError **error)
{
  if (self->timer >= 0)
    return TRUE;
  self->timer = timerfd_create (CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
  if (self->timer < 0)
    return cudaring_fail_errno (error, "Could not create a timer");
  if (!cudaring_roster_watch (inbox->roster, self->timer, error))
    cudaring_close (&self->timer);
  set_timer (self);
  return self->timer >= 0;
}
