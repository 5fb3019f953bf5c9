/* SPDX-License-Identifier: MIT */
#include "cudaring/chunk.h"

#include "cudaring/memory.h"
#include "device/layout.h"
#include "device/tensor.h"
#include "ring/error.h"

static void
loan_free (gpointer data)
{
  CudaRingLoan *loan = data;

  cudaring_loan_settle (loan, NULL);
  cudaring_event_clear (&loan->download);
  cudaring_event_wait (&loan->released, NULL);
  cudaring_event_clear (&loan->released);
  g_clear_pointer (&loan->view.device, cudaring_device_unref);
  gst_clear_cuda_stream (&loan->view.stream);
  g_free (loan);
}

static gboolean
on_last_unref (GstMiniObject *memory)
{
  CudaRingLoan *loan = cudaring_loan_from_memory (GST_MEMORY_CAST (memory));

  if (!loan->chunk)
    return TRUE;
  gst_mini_object_ref (memory);
  loan->returned (loan);
  return FALSE;
}

static guint8 *
locate (const CudaRingChunk *chunk, guint index, gboolean for_gpu)
{
  return (for_gpu ? chunk->block->gpu : chunk->block->host) + index * chunk->info.slot_size;
}

static CudaRingLoan *
loan_new (CudaRingChunk *chunk, guint index, const CudaRingView *view)
{
  CudaRingLoan *loan = g_new0 (CudaRingLoan, 1);

  loan->view.layout = view->layout;
  loan->view.device = view->device ? cudaring_device_ref (view->device) : NULL;
  loan->view.stream = view->device && view->stream ? gst_cuda_stream_ref (view->stream) : NULL;
  loan->memory =
      cudaring_memory_wrap (loan, locate (chunk, index, view->device != NULL), loan_free);
  if (chunk->block->read_only)
    GST_MINI_OBJECT_FLAG_SET (loan->memory, GST_MEMORY_FLAG_READONLY);

  GST_MINI_OBJECT (loan->memory)->dispose = on_last_unref;
  return loan;
}

static gboolean
view_equal (const CudaRingView *a, const CudaRingView *b)
{
  if (!a->device || !b->device ? a->device != b->device
                               : a->device->context != b->device->context || a->stream != b->stream)
    return FALSE;
  return a->layout.size == b->layout.size && cudaring_layout_equal (&a->layout, &b->layout);
}

GstBuffer *
cudaring_chunk_lend (CudaRingChunk *self, guint slot, const CudaRingView *view,
    CudaRingReturnFunc returned, gpointer user_data)
{
  guint index = slot - self->info.first_slot;
  const GstVideoInfo *layout = &view->layout;
  CudaRingLoan *loan = atomic_exchange (&self->idle[index], NULL);

  if (loan && !view_equal (&loan->view, view))
    gst_memory_unref (g_steal_pointer (&loan)->memory);
  if (!loan)
    loan = loan_new (self, index, view);

  loan->chunk = cudaring_chunk_ref (self);
  loan->slot = slot;
  loan->returned = returned;
  loan->user_data = user_data;
  loan->fenced = FALSE;
  loan->memory->offset = 0;
  loan->memory->size = layout->size;
  if (view->device) {
    /* The slot's content is complete, and is not what upstream's staging copy has. */
    GST_MINI_OBJECT_FLAG_UNSET (
        loan->memory, GST_CUDA_MEMORY_TRANSFER_NEED_UPLOAD | GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
    GST_MINI_OBJECT_FLAG_SET (loan->memory, GST_CUDA_MEMORY_TRANSFER_NEED_DOWNLOAD);
  }

  GstBuffer *buffer = gst_buffer_new ();
  gst_buffer_append_memory (buffer, loan->memory);
  GST_BUFFER_FLAG_UNSET (buffer, GST_BUFFER_FLAG_TAG_MEMORY);
  if (!cudaring_layout_is_tensor (layout))
    gst_buffer_add_video_meta_full (buffer, GST_VIDEO_FRAME_FLAG_NONE,
        GST_VIDEO_INFO_FORMAT (layout), layout->width, layout->height,
        GST_VIDEO_INFO_N_PLANES (layout), (gsize *) layout->offset, (gint *) layout->stride);
  return buffer;
}

GstBuffer *
cudaring_block_lend (CudaRingBlock *block, const CudaRingView *view)
{
  CudaRingChunk *chunk =
      cudaring_chunk_new (&(CudaRingChunkInfo){ .slot_size = block->size, .n_slots = 1 }, block);
  GstBuffer *buffer = cudaring_chunk_lend (chunk, 0, view, cudaring_loan_end, NULL);

  cudaring_chunk_unref (chunk);
  return buffer;
}

CudaRingLoan *
cudaring_loan_from_buffer (GstBuffer *buffer)
{
  return gst_buffer_n_memory (buffer) == 1
      ? cudaring_loan_from_memory (gst_buffer_peek_memory (buffer, 0))
      : NULL;
}

guint8 *
cudaring_loan_get_data (const CudaRingLoan *self)
{
  return locate (self->chunk, self->slot - self->chunk->info.first_slot, self->view.device != NULL);
}

guint8 *
cudaring_loan_get_address (const CudaRingLoan *self)
{
  return locate (self->chunk, self->slot - self->chunk->info.first_slot, TRUE);
}

gboolean
cudaring_loan_await_download (
    CudaRingLoan *self, CudaRingDevice *device, GstCudaStream *stream, GError **error)
{
  g_atomic_int_set (&self->downloading, TRUE);
  return cudaring_event_record (&self->download, device, stream, error);
}

gboolean
cudaring_loan_settle (CudaRingLoan *self, GError **error)
{
  GstMapInfo map;

  if (g_atomic_int_get (&self->downloading) && !cudaring_event_wait (&self->download, error))
    return FALSE;
  g_atomic_int_set (&self->downloading, FALSE);

  /* What was written through a CPU map of CUDA memory is still in upstream's staging copy. */
  if (!self->chunk || !self->view.device ||
      !GST_MEMORY_FLAG_IS_SET (self->memory, GST_CUDA_MEMORY_TRANSFER_NEED_UPLOAD))
    return TRUE;
  if (!gst_memory_map (self->memory, &map, GST_MAP_READ | GST_MAP_CUDA))
    return cudaring_fail (error, CUDARING_ERROR_FAILED, "A frame could not be uploaded.");
  gst_memory_unmap (self->memory, &map);
  return TRUE;
}

void
cudaring_loan_seal (CudaRingLoan *self)
{
  /* A second exclusive lock, beside a buffer's, is how GStreamer knows shared memory. */
  if (g_atomic_int_compare_and_exchange (&self->sealed, FALSE, TRUE) &&
      !gst_memory_lock (self->memory, GST_LOCK_FLAG_EXCLUSIVE))
    self->sealed = FALSE; /* upstream still has it mapped for writing */
}

void
cudaring_loan_end (CudaRingLoan *self)
{
  CudaRingChunk *chunk = g_steal_pointer (&self->chunk);

  if (self->sealed)
    gst_memory_unlock (self->memory, GST_LOCK_FLAG_EXCLUSIVE);
  self->sealed = FALSE;

  /* A slot that is in several records can be on loan several times. */
  CudaRingLoan *other = atomic_exchange (&chunk->idle[self->slot - chunk->info.first_slot], self);
  if (other)
    gst_memory_unref (other->memory);
  cudaring_chunk_unref (chunk);
}

CudaRingChunk *
cudaring_chunk_new (const CudaRingChunkInfo *info, CudaRingBlock *block)
{
  CudaRingChunk *self =
      g_atomic_rc_box_alloc0 (sizeof (CudaRingChunk) + info->n_slots * sizeof self->idle[0]);

  self->info = *info;
  self->block = block;
  return self;
}

CudaRingChunk *
cudaring_chunk_ref (CudaRingChunk *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
chunk_clear (gpointer data)
{
  CudaRingChunk *self = data;

  for (guint i = 0; i < self->info.n_slots; i++) {
    CudaRingLoan *loan = atomic_load (&self->idle[i]);

    if (loan)
      gst_memory_unref (loan->memory);
  }
  cudaring_block_unref (self->block);
}

void
cudaring_chunk_unref (CudaRingChunk *self)
{
  g_atomic_rc_box_release_full (self, chunk_clear);
}

CudaRingChunk *
cudaring_chunk_find (GPtrArray *chunks, guint32 ring, guint slot)
{
  for (guint i = 0; i < chunks->len; i++) {
    CudaRingChunk *chunk = g_ptr_array_index (chunks, i);

    if (chunk->info.ring == ring && slot - chunk->info.first_slot < chunk->info.n_slots)
      return chunk;
  }
  return NULL;
}
