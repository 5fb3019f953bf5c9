/* SPDX-License-Identifier: MIT */
#include "cudaring/feed.h"

#include "cudaring/gpu.h"

static CudaRingDevice *
open_gpu (GstElement *no_owner, gint id, GError **error)
{
  return cudaring_open_gpu (id, "the writer's frames", error);
}

CudaRingFeed *
cudaring_feed_new (const gchar *name, const CudaRingFeedOptions *options, int news, guint64 key,
    guint64 since, GError **error)
{
  CudaRingFeed *self = g_new0 (CudaRingFeed, 1);
  CudaRingReaderOptions own = options->reader;

  own.channel = self->name = g_ref_string_new (name);
  self->key = key;
  self->options = options;
  self->home = cudaring_home_new ();
  self->reader = cudaring_reader_new (&cudaring_channel_transport, NULL, open_gpu);
  cudaring_output_init (&self->output, NULL, cudaring_reader_peek_stats (self->reader));
  self->output.always_copies = options->writable;
  cudaring_reader_set_options (self->reader, &own);
  if (!cudaring_reader_open (self->reader, error) ||
      !cudaring_reader_attach (self->reader, news, key, options->takes_backlog ? 1 : since, error))
    g_clear_pointer (&self, cudaring_feed_free);
  return self;
}

void
cudaring_feed_free (CudaRingFeed *self)
{
  cudaring_output_clear (&self->output);
  cudaring_reader_free (self->reader);
  cudaring_home_unref (self->home);
  gst_clear_caps (&self->caps);
  g_clear_error (&self->error);
  g_ref_string_release (self->name);
  g_free (self);
}

void
cudaring_feed_settle (CudaRingFeed *self, gint64 deadline)
{
  cudaring_home_settle (self->home, deadline - g_get_monotonic_time ());
  cudaring_reader_settle (self->reader, deadline - g_get_monotonic_time ());
}

static gboolean
configure (CudaRingFeed *self, const CudaRingFrame *frame, GError **error)
{
  const CudaRingFeedOptions *options = self->options;
  const CudaRingBlock *block = frame->chunk->block;
  gboolean on_gpu = cudaring_wants_gpu (options->memory, options->device_id, !block->host);
  g_autoptr (CudaRingDevice) gpu = on_gpu
      ? open_gpu (NULL, options->device_id >= 0 ? options->device_id : block->device->id, error)
      : NULL;

  if ((on_gpu && !gpu) || !cudaring_output_configure (&self->output, frame, gpu, NULL, TRUE, error))
    return FALSE;
  self->output.any_layout = TRUE;
  gst_caps_replace (&self->caps, frame->stream->caps);
  self->ring = frame->chunk->info.ring;
  return TRUE;
}

GstCudaRingFrame *
cudaring_feed_deliver (CudaRingFeed *self, CudaRingFrame *frame, GError **error)
{
  gboolean copied;

  self->has_frames = TRUE;
  if ((frame->restarted || frame->stream->caps != self->caps ||
          frame->chunk->info.ring != self->ring) &&
      !configure (self, frame, error))
    return NULL;

  /* A program that keeps too many gets an error, and not copies. */
  frame->within_budget = TRUE;
  GstBuffer *buffer = cudaring_output_make_buffer (&self->output, frame, &copied, error);
  if (!buffer)
    return NULL;

  guint flags = (self->options->writable ? CUDARING_PIXELS_WRITABLE : 0) |
      (!copied || frame->is_dealt ? CUDARING_PIXELS_HELD : 0);
  CudaRingPixels *pixels =
      cudaring_pixels_new (self->home, buffer, &frame->stream->info, flags, NULL);
  gst_buffer_unref (buffer);

  GstCudaRingFrame *handle = cudaring_frame_wrap (pixels, self->caps, self->name);
  handle->live_since = frame->live ? frame->published : 0;
  return handle;
}
