/* SPDX-License-Identifier: MIT */
#include "cudaring/memory.h"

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
    g_autoptr (GstBuffer) buffer = cudaring_block_lend (cudaring_block_ref (block), view);

    copy = gst_buffer_get_memory (buffer, 0);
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
create_allocator (gpointer type)
{
  return gst_object_ref_sink (g_object_new (GPOINTER_TO_SIZE (type), NULL));
}

static GstMemory *
wrap_for_cuda (CudaRingLoan *loan, guint8 *address, GDestroyNotify notify)
{
  static GOnce allocator = G_ONCE_INIT;
  GstVideoInfo wide = loan->view.layout;

  /* A CPU map moves rows as wide as the first plane's, and chroma rows of odd width are wider. */
  if (GST_VIDEO_INFO_COMP_PSTRIDE (&wide, 0) * GST_ROUND_UP_2 (wide.width) <= wide.stride[0])
    wide.width = GST_ROUND_UP_2 (wide.width);

  GstMemory *memory = gst_cuda_allocator_alloc_wrapped (
      g_once (&allocator, create_allocator, GSIZE_TO_POINTER (gst_cuda_ring_allocator_get_type ())),
      loan->view.device->context, loan->view.stream, &wide, (CUdeviceptr) address, loan, notify);
  GST_CUDA_MEMORY_CAST (memory)->info = loan->view.layout;
  return memory;
}

/* System memory whose map waits for a download that is under way */
typedef struct {
  GstMemory parent;

  guint8 *data;
  CudaRingLoan *loan;
  GDestroyNotify notify; /* NULL in a share */
} SystemMemory;

typedef GstAllocator GstCudaRingSystemAllocator;
typedef GstAllocatorClass GstCudaRingSystemAllocatorClass;

GType gst_cuda_ring_system_allocator_get_type (void);
G_DEFINE_TYPE (GstCudaRingSystemAllocator, gst_cuda_ring_system_allocator, GST_TYPE_ALLOCATOR);

static gpointer
system_map (GstMemory *memory, gsize size, GstMapFlags flags)
{
  SystemMemory *self = (SystemMemory *) memory;
  g_autoptr (GError) error = NULL;

  if (cudaring_loan_settle (self->loan, &error))
    return self->data;
  GST_ERROR ("could not download a frame: %s", error->message);
  return NULL;
}

static void
system_unmap (GstMemory *memory)
{
}

static GstMemory *
system_share (GstMemory *memory, gssize offset, gssize size)
{
  SystemMemory *self = (SystemMemory *) memory, *share = g_new (SystemMemory, 1);
  GstMemory *parent = memory->parent ? memory->parent : memory;

  *share = (SystemMemory){ .data = self->data, .loan = self->loan };
  gst_memory_init (&share->parent, GST_MEMORY_FLAGS (parent) | GST_MEMORY_FLAG_READONLY,
      memory->allocator, parent, memory->maxsize, memory->align, memory->offset + offset,
      size == -1 ? memory->size - offset : (gsize) size);
  return &share->parent;
}

static void
system_free (GstAllocator *allocator, GstMemory *memory)
{
  g_autofree SystemMemory *self = (SystemMemory *) memory;

  if (self->notify)
    self->notify (self->loan);
}

static void
gst_cuda_ring_system_allocator_init (GstAllocator *self)
{
  self->mem_type = GST_ALLOCATOR_SYSMEM;
  self->mem_map = system_map;
  self->mem_unmap = system_unmap;
  self->mem_share = system_share;
  GST_OBJECT_FLAG_SET (self, GST_ALLOCATOR_FLAG_CUSTOM_ALLOC | GST_OBJECT_FLAG_MAY_BE_LEAKED);
}

static void
gst_cuda_ring_system_allocator_class_init (GstAllocatorClass *klass)
{
  klass->free = system_free;
}

static GstMemory *
wrap_for_cpu (CudaRingLoan *loan, guint8 *address, GDestroyNotify notify)
{
  static GOnce allocator = G_ONCE_INIT;
  SystemMemory *self = g_new (SystemMemory, 1);
  gsize size = loan->view.layout.size;

  *self = (SystemMemory){ .data = address, .loan = loan, .notify = notify };
  gst_memory_init (&self->parent, 0,
      g_once (&allocator, create_allocator,
          GSIZE_TO_POINTER (gst_cuda_ring_system_allocator_get_type ())),
      NULL, size, 0, 0, size);
  return &self->parent;
}

GstMemory *
cudaring_memory_wrap (CudaRingLoan *loan, guint8 *address, GDestroyNotify notify)
{
  GstMemory *memory = (loan->view.device ? wrap_for_cuda : wrap_for_cpu) (loan, address, notify);

  gst_mini_object_set_qdata (GST_MINI_OBJECT (memory), loan_quark (), loan, NULL);
  return memory;
}
