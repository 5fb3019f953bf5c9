/* SPDX-License-Identifier: MIT */
#include "cudaring/chunk.h"

#include "device/layout.h"
#include "device/tensor.h"

#include "cudaring/debug.h"

/* Upstream's allocator, with a map that notes GPU use and a deep copy that keeps the pitch */
typedef struct {
  GstCudaAllocator parent;

  GstMemoryMapFunction parent_map;
  GstMemoryCopyFunction parent_copy;
} GstCudaRingAllocator;

typedef GstCudaAllocatorClass GstCudaRingAllocatorClass;

GType gst_cuda_ring_allocator_get_type (void);
G_DEFINE_TYPE (GstCudaRingAllocator, gst_cuda_ring_allocator, GST_TYPE_CUDA_ALLOCATOR);

static gpointer
intern_loan_quark (gpointer unused)
{
  return GUINT_TO_POINTER (g_quark_from_static_string ("cudaring-loan"));
}

static GQuark
loan_quark (void)
{
  static GOnce once = G_ONCE_INIT;

  return GPOINTER_TO_UINT (g_once (&once, intern_loan_quark, NULL));
}

CudaRingLoan *
cudaring_loan_from_memory (GstMemory *memory)
{
  return gst_mini_object_get_qdata (GST_MINI_OBJECT (memory), loan_quark ());
}

static gpointer
allocator_map (GstMemory *memory, gsize size, GstMapFlags flags)
{
  if (flags & GST_MAP_CUDA) {
    CudaRingLoan *loan = cudaring_loan_from_memory (memory);

    g_atomic_int_set (&loan->used_on_gpu, TRUE);
    if (!(flags & GST_MAP_WRITE))
      g_atomic_int_set (&loan->read_on_gpu, TRUE);
  }
  return ((GstCudaRingAllocator *) memory->allocator)->parent_map (memory, size, flags);
}

/* Upstream's copy allocates with a pitch of its own and then writes with ours. */
static GstMemory *
allocator_copy (GstMemory *memory, gssize offset, gssize size)
{
  const CudaRingView *view = &cudaring_loan_from_memory (memory)->view;
  g_autoptr (GError) error = NULL;
  GstMapInfo map;

  if (offset != 0 || (size != -1 && (gsize) size != memory->size))
    return ((GstCudaRingAllocator *) memory->allocator)->parent_copy (memory, offset, size);
  if (!gst_memory_map (memory, &map, GST_MAP_READ | GST_MAP_CUDA))
    return NULL;

  GST_DEBUG ("copying memory %p", memory);
  CudaRingBlock *block =
      cudaring_block_new (view->device, CUDARING_MEMORY_PRIVATE, map.size, &error);
  gboolean ok = block &&
      cudaring_device_copy (view->device, view->stream,
          &(CudaRingPiece){ .width = map.size, .rows = 1 }, map.data, block->gpu, &error) &&
      cudaring_device_sync (view->device, view->stream, &error);
  gst_memory_unmap (memory, &map);

  GstMemory *copy = NULL;
  if (ok) {
    CudaRingChunkInfo info = { .slot_size = block->size, .n_slots = 1 };
    CudaRingChunk *chunk = cudaring_chunk_new (&info, cudaring_block_ref (block));
    g_autoptr (GstBuffer) buffer = cudaring_chunk_lend (chunk, 0, view, cudaring_loan_end, NULL);

    copy = gst_buffer_get_memory (buffer, 0);
    cudaring_chunk_unref (chunk);
  } else {
    GST_ERROR ("could not copy a frame: %s", error->message);
  }
  g_clear_pointer (&block, cudaring_block_unref);
  return copy;
}

static void
gst_cuda_ring_allocator_init (GstCudaRingAllocator *self)
{
  GstAllocator *allocator = GST_ALLOCATOR (self);

  self->parent_map = allocator->mem_map;
  self->parent_copy = allocator->mem_copy;
  allocator->mem_map = allocator_map;
  allocator->mem_copy = allocator_copy;
  GST_OBJECT_FLAG_SET (self, GST_OBJECT_FLAG_MAY_BE_LEAKED);
}

static void
gst_cuda_ring_allocator_class_init (GstCudaRingAllocatorClass *klass)
{
}

static gpointer
create_allocator (gpointer unused)
{
  return gst_object_ref_sink (g_object_new (gst_cuda_ring_allocator_get_type (), NULL));
}

static void
loan_free (gpointer data)
{
  CudaRingLoan *loan = data;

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

static GstMemory *
wrap_for_cuda (CudaRingLoan *loan, guint8 *address)
{
  static GOnce allocator = G_ONCE_INIT;
  GstVideoInfo wide = loan->view.layout;

  /* A CPU map moves rows as wide as the first plane's, and chroma rows of odd width are wider. */
  if (GST_VIDEO_INFO_COMP_PSTRIDE (&wide, 0) * GST_ROUND_UP_2 (wide.width) <= wide.stride[0])
    wide.width = GST_ROUND_UP_2 (wide.width);

  GstMemory *memory = gst_cuda_allocator_alloc_wrapped (g_once (&allocator, create_allocator, NULL),
      loan->view.device->context, loan->view.stream, &wide, (CUdeviceptr) address, loan, loan_free);
  GST_CUDA_MEMORY_CAST (memory)->info = loan->view.layout;
  return memory;
}

static CudaRingLoan *
loan_new (CudaRingChunk *chunk, guint index, const CudaRingView *view)
{
  CudaRingLoan *loan = g_new0 (CudaRingLoan, 1);
  gsize offset = index * chunk->info.slot_size, size = view->layout.size;

  loan->view.layout = view->layout;
  if (view->device) {
    loan->view.device = cudaring_device_ref (view->device);
    loan->view.stream = view->stream ? gst_cuda_stream_ref (view->stream) : NULL;
    loan->memory = wrap_for_cuda (loan, chunk->block->gpu + offset);
  } else {
    loan->memory =
        gst_memory_new_wrapped (0, chunk->block->host + offset, size, 0, size, loan, loan_free);
  }
  if (chunk->block->read_only)
    GST_MINI_OBJECT_FLAG_SET (loan->memory, GST_MEMORY_FLAG_READONLY);
  gst_mini_object_set_qdata (GST_MINI_OBJECT (loan->memory), loan_quark (), loan, NULL);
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
