/* SPDX-License-Identifier: MIT */
#include "cudaring/pixels.h"

#include "cudaring/gpu.h"
#include "cudaring/handle.h"
#include "cudaring/store.h"

/* What it takes to copy frames to one device */
typedef struct {
  CudaRingDevice *device; /* NULL for system memory */
  GstCudaStream *stream;
  CudaRingStore *store;
  CudaRingStats *stats;
  CudaRingCopier *copier;
} Shelf;

struct CudaRingHome {
  CudaRingFences *fences;
  gint n_held; /* atomic */

  GMutex lock;         /* held for a whole copy */
  GHashTable *shelves; /* by GstCudaContext */
};

static void
shelf_free (gpointer data)
{
  Shelf *shelf = data;

  cudaring_copier_free (shelf->copier);
  cudaring_stats_free (shelf->stats);
  cudaring_store_unref (shelf->store);
  gst_clear_cuda_stream (&shelf->stream);
  g_clear_pointer (&shelf->device, cudaring_device_unref);
  g_free (shelf);
}

static Shelf *
get_shelf_locked (CudaRingHome *self, CudaRingDevice *device)
{
  Shelf *shelf = g_hash_table_lookup (self->shelves, device ? device->context : NULL);

  if (shelf)
    return shelf;
  shelf = g_new (Shelf, 1);
  *shelf = (Shelf){ device ? cudaring_device_ref (device) : NULL, NULL, cudaring_store_new (),
    cudaring_stats_new (), NULL };
  shelf->copier = cudaring_copier_new (NULL, shelf->stats);
  g_hash_table_insert (self->shelves, device ? device->context : NULL, shelf);
  return shelf;
}

CudaRingHome *
cudaring_home_new (void)
{
  CudaRingHome *self = g_atomic_rc_box_new0 (CudaRingHome);

  self->fences = cudaring_fences_new (NULL);
  g_mutex_init (&self->lock);
  self->shelves = g_hash_table_new_full (NULL, NULL, NULL, shelf_free);
  return self;
}

static void
home_clear (gpointer data)
{
  CudaRingHome *self = data;

  g_hash_table_unref (self->shelves);
  g_mutex_clear (&self->lock);
  cudaring_fences_unref (self->fences);
}

void
cudaring_home_unref (CudaRingHome *self)
{
  g_atomic_rc_box_release_full (self, home_clear);
}

static gpointer
make_default_home (gpointer unused)
{
  return cudaring_home_new ();
}

CudaRingHome *
cudaring_home_get_default (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, make_default_home, NULL);
}

guint
cudaring_home_count_held (CudaRingHome *self)
{
  return g_atomic_int_get (&self->n_held);
}

void
cudaring_home_settle (CudaRingHome *self, gint64 timeout)
{
  cudaring_fences_wait (self->fences, 0, timeout);
}

/* With no map, which would make the slot's release wait for the whole context */
static void
locate_slot (CudaRingPixels *self)
{
  const CudaRingLoan *loan = cudaring_loan_from_buffer (self->buffer);
  CudaRingSurface *surface = &self->surface;

  surface->data = cudaring_loan_get_data (loan);
  surface->cuda = cudaring_buffer_get_cuda_memory (self->buffer);
  surface->stream = loan->view.stream;
  surface->layout = loan->view.layout;
  self->device = loan->view.device ? cudaring_device_ref (loan->view.device) : NULL;
}

static gboolean
map_foreign (CudaRingPixels *self, GError **error)
{
  CudaRingSurface *surface = &self->surface;
  gboolean ok = cudaring_surface_map (surface, self->buffer, &self->info,
      self->flags & CUDARING_PIXELS_WRITABLE ? GST_MAP_READWRITE : GST_MAP_READ, error);

  if (ok && surface->cuda) {
    self->device = cudaring_device_new_cuda (surface->cuda->context, error);
    ok = self->device != NULL;
  }
  if (!ok)
    cudaring_surface_unmap (surface);
  return ok;
}

CudaRingPixels *
cudaring_pixels_new (
    CudaRingHome *home, GstBuffer *buffer, const GstVideoInfo *info, guint flags, GError **error)
{
  g_autofree CudaRingPixels *self = g_new0 (CudaRingPixels, 1);

  self->buffer = buffer;
  self->info = *info;
  self->flags = flags;
  self->n_references = 1;
  if (!(flags & CUDARING_PIXELS_FOREIGN))
    locate_slot (self);
  else if (!map_foreign (self, error))
    return NULL;
  gst_buffer_ref (buffer);
  self->home = g_atomic_rc_box_acquire (home);
  if (flags & CUDARING_PIXELS_HELD)
    g_atomic_int_inc (&home->n_held);
  return g_steal_pointer (&self);
}

CudaRingPixels *
cudaring_pixels_ref (CudaRingPixels *self)
{
  g_atomic_int_inc (&self->n_references);
  return self;
}

gboolean
cudaring_pixels_are_shared (CudaRingPixels *self)
{
  return g_atomic_int_get (&self->n_references) > 1;
}

/* Returns what stands for all the streams named so far. Only one is remembered, and only to be
 * compared, since the program may destroy it. */
static gpointer
note_stream (CudaRingPixels *self, gpointer stream)
{
  if (stream &&
      (g_atomic_pointer_compare_and_exchange (&self->used_on, NULL, stream) ||
          g_atomic_pointer_get (&self->used_on) == stream))
    return stream;
  g_atomic_pointer_set (&self->used_on, CUDARING_EVERY_STREAM);
  return CUDARING_EVERY_STREAM;
}

static gboolean
has_work_queued (const CudaRingPixels *self)
{
  return self->surface.stream &&
      GST_MEMORY_FLAG_IS_SET (self->surface.cuda, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
}

static gboolean
is_foreign_and_writable (const CudaRingPixels *self)
{
  return self->flags & CUDARING_PIXELS_FOREIGN && self->flags & CUDARING_PIXELS_WRITABLE;
}

guint8 *
cudaring_pixels_expose (CudaRingPixels *self, GError **error)
{
  g_atomic_int_set (&self->is_exposed, TRUE);
  return self->device || cudaring_pixels_wait (self, NULL, error) ? self->surface.data : NULL;
}

gboolean
cudaring_pixels_wait (CudaRingPixels *self, gpointer stream, GError **error)
{
  if (!self->device)
    return self->flags & CUDARING_PIXELS_FOREIGN ||
        cudaring_loan_settle (cudaring_loan_from_buffer (self->buffer), error);
  if (stream)
    note_stream (self, stream);
  /* Mapping for a write sets the flag, so this covers earlier reads on that stream too. */
  return !has_work_queued (self) ||
      cudaring_device_join (
          self->device, stream, gst_cuda_stream_get_handle (self->surface.stream), error);
}

gboolean
cudaring_pixels_hand_over (CudaRingPixels *self, gpointer stream, GError **error)
{
  GstCudaStream *own = self->surface.stream;

  if (!self->device || !(self->flags & CUDARING_PIXELS_WRITABLE) ||
      !g_atomic_int_get (&self->is_exposed))
    return TRUE;
  if (own)
    GST_MINI_OBJECT_FLAG_SET (self->surface.cuda, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
  return cudaring_device_join (self->device, gst_cuda_stream_get_handle (own),
      note_stream (self, cudaring_pixels_are_shared (self) ? NULL : stream), error);
}

static void
let_go_of_buffer (gpointer buffer, const GError *error)
{
  gst_buffer_unref (buffer);
}

/* With no @stream, the buffer goes at once. */
static void
pixels_free (CudaRingPixels *self, gpointer stream)
{
  if (self->flags & CUDARING_PIXELS_FOREIGN)
    cudaring_surface_unmap (&self->surface);
  if (self->flags & CUDARING_PIXELS_HELD)
    g_atomic_int_add (&self->home->n_held, -1);
  if (stream)
    cudaring_fences_add_bare (
        self->home->fences, self->device, stream, let_go_of_buffer, self->buffer);
  else
    gst_buffer_unref (self->buffer);
  g_clear_pointer (&self->device, cudaring_device_unref);
  cudaring_home_unref (self->home);
  g_free (self);
}

void
cudaring_pixels_let_go (CudaRingPixels *self)
{
  pixels_free (self, NULL);
}

void
cudaring_pixels_release (CudaRingPixels *self, gpointer stream)
{
  /* The fence comes with the last reference, when another's stream may be gone. */
  gpointer after = note_stream (self, cudaring_pixels_are_shared (self) ? NULL : stream);

  if (!g_atomic_int_dec_and_test (&self->n_references))
    return;
  if (is_foreign_and_writable (self)) {
    /* If this fails the GPU has, and the buffer's next user will find that out. */
    cudaring_pixels_hand_over (self, stream, NULL);
    after = NULL;
  } else if (self->flags & CUDARING_PIXELS_WRITABLE && has_work_queued (self)) {
    after = CUDARING_EVERY_STREAM;
  } else if (!self->device || !self->is_exposed) {
    after = NULL;
  }
  pixels_free (self, after);
}

static gboolean
transfer (CudaRingPixels *from, CudaRingPixels *to, gpointer stream, GError **error)
{
  if (!(to->flags & CUDARING_PIXELS_WRITABLE) || !gst_buffer_is_writable (to->buffer))
    return cudaring_refuse (error, INVALID,
        "This frame cannot be filled. Take a slot from a writer, or a copy of a frame.");
  if (!cudaring_pixels_hand_over (from, stream, error) ||
      !cudaring_pixels_hand_over (to, stream, error))
    return FALSE;

  g_mutex_lock (&to->home->lock);
  gboolean ok = cudaring_copier_copy (
      get_shelf_locked (to->home, to->device)->copier, &to->info, from->buffer, to->buffer, error);
  g_mutex_unlock (&to->home->lock);

  /* The program may now write to either, on any stream if it has several handles. */
  gboolean may_change = from->device && from->flags & CUDARING_PIXELS_WRITABLE;
  return ok &&
      ((!may_change && !g_atomic_int_get (&to->is_exposed)) ||
          cudaring_pixels_wait (to, stream, error));
}

/* Those that speak of its memory stay behind. */
static gboolean
copy_meta (GstBuffer *from, GstMeta **meta, gpointer to)
{
  const GstMetaInfo *info = (*meta)->info;

  if (info->transform_func && info->api != GST_PARENT_BUFFER_META_API_TYPE &&
      !gst_meta_api_type_has_tag (info->api, g_quark_from_static_string (GST_META_TAG_MEMORY_STR)))
    info->transform_func (to, *meta, from, g_quark_from_static_string ("gst-copy"),
        &(GstMetaTransformCopy){ FALSE, 0, -1 });
  return TRUE;
}

gboolean
cudaring_pixels_copy (CudaRingPixels *from, CudaRingPixels *to, gpointer stream, GError **error)
{
  return transfer (from, to, stream, error) &&
      gst_buffer_copy_into (
          to->buffer, from->buffer, GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1) &&
      gst_buffer_foreach_meta (from->buffer, copy_meta, to->buffer);
}

static GstBuffer *
take_from_shelf (CudaRingPixels *from, CudaRingDevice *gpu, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&from->home->lock);
  g_autoptr (CudaRingDevice) host = cudaring_device_new_host ();
  Shelf *shelf = get_shelf_locked (from->home, gpu);
  CudaRingSlotFormat format = { host, CUDARING_MEMORY_HOST, from->info, FALSE, NULL };

  if (gpu) {
    if (!shelf->stream && !cudaring_device_new_stream (gpu, &shelf->stream, error))
      return NULL;
    format = (CudaRingSlotFormat){ gpu, CUDARING_MEMORY_PRIVATE, from->info, TRUE, shelf->stream };
    cudaring_layout_make_pitched (&format.layout);
  } else if (from->device) {
    /* A download is many times faster into pinned memory. */
    format.device = from->device;
    format.memory = CUDARING_MEMORY_MAPPED;
  }
  return cudaring_store_acquire (shelf->store, &format, error);
}

CudaRingPixels *
cudaring_pixels_duplicate (
    CudaRingPixels *self, GstCudaRingMemory memory, gint device_id, gpointer stream, GError **error)
{
  gboolean on_gpu = memory != GST_CUDA_RING_MEMORY_HOST &&
      (memory != GST_CUDA_RING_MEMORY_AUTO || device_id >= 0 || self->device);
  g_autoptr (CudaRingDevice) gpu = NULL;

  if (on_gpu && self->device && (device_id < 0 || device_id == self->device->id))
    gpu = cudaring_device_ref (self->device);
  else if (on_gpu)
    gpu = cudaring_open_gpu (device_id, "a copy in GPU memory", error);
  if (on_gpu && !gpu)
    return NULL;

  GstBuffer *buffer = take_from_shelf (self, gpu, error);
  if (!buffer)
    return NULL;

  CudaRingPixels *copy =
      cudaring_pixels_new (self->home, buffer, &self->info, CUDARING_PIXELS_WRITABLE, NULL);
  gst_buffer_unref (buffer);
  if (cudaring_pixels_copy (self, copy, stream, error))
    return copy;
  cudaring_pixels_release (copy, NULL);
  return NULL;
}

gboolean
cudaring_pixels_fill (CudaRingPixels *self, guint8 *data, const GstVideoInfo *layout,
    gint device_id, gpointer stream, GError **error)
{
  gboolean is_local = self->device && self->device->id == device_id;
  g_autoptr (CudaRingDevice) device = NULL;

  if (device_id < 0)
    device = cudaring_device_new_host ();
  else if (is_local)
    device = cudaring_device_ref (self->device);
  else
    device = cudaring_open_gpu (device_id, "an array in GPU memory", error);
  if (!device)
    return FALSE;

  CudaRingView view = { *layout, device_id < 0 ? NULL : device,
    is_local ? self->surface.stream : NULL };
  g_autoptr (GstBuffer) buffer =
      cudaring_block_lend (cudaring_block_wrap (device, data, layout->size, FALSE), &view);
  CudaRingPixels *from =
      cudaring_pixels_new (self->home, buffer, &self->info, CUDARING_PIXELS_WRITABLE, NULL);

  from->is_exposed = TRUE;
  gboolean ok = transfer (from, self, stream, error);
  /* Or freeing the memory would wait for its stream. */
  GST_MINI_OBJECT_FLAG_UNSET (
      gst_buffer_peek_memory (buffer, 0), GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
  cudaring_pixels_let_go (from);
  return ok;
}
