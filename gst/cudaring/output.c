/* SPDX-License-Identifier: MIT */
#include "cudaring/output.h"

#include "cudaring/gstcudaringmeta.h"
#include "cudaring/metas.h"
#include "device/layout.h"
#include "ring/error.h"

void
cudaring_output_init (CudaRingOutput *self, GstElement *owner, CudaRingStats *stats)
{
  *self = (CudaRingOutput){ .copies = cudaring_store_new (),
    .copier = cudaring_copier_new (owner, stats) };
  cudaring_store_set_fenced (self->copies, TRUE);
}

gboolean
cudaring_output_configure (CudaRingOutput *self, const CudaRingFrame *frame, CudaRingDevice *gpu,
    GstCudaStream *stream, gboolean takes_video_meta, GError **error)
{
  const CudaRingBlock *block = frame->chunk->block;
  CudaRingSlotFormat format = { .layout = frame->stream->info, .as_cuda = gpu != NULL };

  if (gpu) {
    format.device = gpu;
    format.memory = CUDARING_MEMORY_PRIVATE;
    format.stream = stream && stream->context == gpu->context ? stream : NULL;
    cudaring_layout_make_pitched (&format.layout);
  } else {
    /* A download is many times faster into pinned memory. */
    format.device = block->device;
    format.memory = block->host ? CUDARING_MEMORY_HOST : CUDARING_MEMORY_MAPPED;
  }
  cudaring_slot_format_copy (&self->format, &format);
  self->any_layout = gpu ? self->writes_back : takes_video_meta;
  cudaring_copier_set_route (self->copier, self->route);
  return !gpu || self->format.stream ||
      cudaring_device_new_stream (gpu, &self->format.stream, error);
}

static GstBuffer *
copy_frame (CudaRingOutput *self, CudaRingFrame *frame, CudaRingDevice *gpu, GError **error)
{
  g_autoptr (GstBuffer) copy = cudaring_store_acquire (self->copies, &self->format, error);
  /* If this member dies while it works on the copy, the frame is to go to another. */
  gboolean keeps_slot = frame->is_dealt;
  g_autoptr (GstBuffer) slot = copy ? cudaring_frame_lend (frame, gpu, keeps_slot) : NULL;

  if (!copy || !cudaring_copier_copy (self->copier, &frame->stream->info, slot, copy, error))
    return NULL;
  if (keeps_slot)
    gst_buffer_add_parent_buffer_meta (copy, slot);
  return g_steal_pointer (&copy);
}

static GstBuffer *
get_pixels (CudaRingOutput *self, CudaRingFrame *frame, gboolean *copied, GError **error)
{
  const CudaRingSlotFormat *format = &self->format;
  CudaRingBlock *block = frame->chunk->block;

  if (format->as_cuda && block->memory == CUDARING_MEMORY_MAPPED &&
      !cudaring_block_pin (block, format->device, error))
    return NULL;

  gboolean on_gpu = format->as_cuda ? block->gpu != NULL : block->host == NULL;
  gboolean as_expected = cudaring_layout_equal (&frame->layout, &format->layout) &&
      format->layout.size <= frame->chunk->info.slot_size;
  gboolean crosses = format->as_cuda && !block->host &&
      (block->device->id != format->device->id || self->route != CUDARING_ROUTE_AUTO);
  CudaRingDevice *gpu = on_gpu ? format->device : NULL;

  if (as_expected)
    frame->layout.size = format->layout.size;
  *copied = self->always_copies || crosses || !frame->within_budget || on_gpu != format->as_cuda ||
      !(as_expected || self->any_layout);
  if (*copied && self->writes_back) {
    cudaring_fail (error, CUDARING_ERROR_INVALID,
        "`write-back` needs downstream to take the frames where they lie: in CUDA memory, on the "
        "producer's GPU, and with no forced `route`.");
    return NULL;
  }
  return *copied ? copy_frame (self, frame, crosses ? block->device : gpu, error)
                 : cudaring_frame_lend (frame, gpu, TRUE);
}

GstBuffer *
cudaring_output_make_buffer (
    CudaRingOutput *self, CudaRingFrame *frame, gboolean *copied, GError **error)
{
  g_autoptr (GstBuffer) buffer = get_pixels (self, frame, copied, error);

  if (!buffer)
    return NULL;

  GstCudaRingMeta *meta = gst_buffer_add_cuda_ring_meta (buffer);
  if (!cudaring_metas_read (buffer, frame->metas, frame->metas_size)) {
    cudaring_fail (error, CUDARING_ERROR_PEER, "The writer sent damaged metas.");
    return NULL;
  }

  cudaring_frame_info_to_buffer (&frame->info, buffer);
  if (frame->restarted || frame->skipped > 0)
    GST_BUFFER_FLAG_SET (buffer, GST_BUFFER_FLAG_DISCONT);

  meta->sequence = frame->sequence;
  meta->skipped = frame->skipped;
  meta->capture_time = frame->info.capture_time;
  meta->capture_utc = frame->info.capture_utc;
  meta->tag = frame->info.tag;
  meta->channel = frame->channel;
  meta->writer = frame->info.writer;
  return g_steal_pointer (&buffer);
}

void
cudaring_output_reset (CudaRingOutput *self)
{
  cudaring_copier_reset (self->copier);
  cudaring_slot_format_clear (&self->format);
  cudaring_store_reset (self->copies, NULL);
}

void
cudaring_output_clear (CudaRingOutput *self)
{
  cudaring_output_reset (self);
  cudaring_copier_free (self->copier);
  cudaring_store_unref (self->copies);
}
