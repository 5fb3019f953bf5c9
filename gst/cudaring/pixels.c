/* SPDX-License-Identifier: MIT */
#include "cudaring/pixels.h"

#include "cudaring/chunk.h"
#include "cudaring/gpu.h"
#include "cudaring/handle.h"
#include "device/driver.h"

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

/* A pipeline may have a context of its own, where the program works in the primary one. And a copy
 * to or from pinned memory is only queued. */
static CudaRingDevice *
find_user (const CudaRingPixels *self)
{
  const CudaRingLoan *loan = self->device ? NULL : cudaring_loan_from_buffer (self->buffer);
  CudaRingDevice *gpu = loan ? cudaring_block_get_pinner (loan->chunk->block) : self->device;

  if (!gpu)
    return NULL;

  CudaRingDevice *primary = self->flags & CUDARING_PIXELS_FOREIGN &&
          cudaring_driver_has_other_primary (gpu->context, gpu->id)
      ? cudaring_open_gpu (gpu->id, "", NULL)
      : NULL;
  return primary ? primary : cudaring_device_ref (gpu);
}

/* Whether the work on @stream may be in the memory's context as well as in the user's */
static gboolean
spans_contexts (const CudaRingPixels *self, gpointer stream)
{
  return stream == CUDARING_EVERY_STREAM && self->device && self->device != self->user;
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
  self->user = find_user (self);
  self->home = cudaring_home_ref (home);
  if (flags & CUDARING_PIXELS_HELD)
    cudaring_home_count_held (home, +1);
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
  if (stream)
    note_stream (self, stream);
  if (!self->device)
    return self->flags & CUDARING_PIXELS_FOREIGN ||
        cudaring_loan_settle (cudaring_loan_from_buffer (self->buffer), error);
  /* Mapping for a write sets the flag, so this covers earlier reads on that stream too. */
  return !has_work_queued (self) ||
      cudaring_device_join (
          self->device, stream, gst_cuda_stream_get_handle (self->surface.stream), error);
}

static void
mark_queued (CudaRingPixels *self)
{
  if (self->surface.stream)
    GST_MINI_OBJECT_FLAG_SET (self->surface.cuda, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
}

gboolean
cudaring_pixels_hand_over (CudaRingPixels *self, gpointer stream, GError **error)
{
  gpointer own = gst_cuda_stream_get_handle (self->surface.stream);

  if (!self->user || !(self->flags & CUDARING_PIXELS_WRITABLE) ||
      !g_atomic_int_get (&self->is_exposed))
    return TRUE;
  mark_queued (self);
  stream = note_stream (self, cudaring_pixels_are_shared (self) ? NULL : stream);
  return cudaring_device_join (self->user, own, stream, error) &&
      (!spans_contexts (self, stream) || cudaring_device_join (self->device, own, stream, error));
}

/* With no @stream, the buffer goes at once. */
static void
pixels_free (CudaRingPixels *self, gpointer stream)
{
  gboolean is_foreign = (self->flags & CUDARING_PIXELS_FOREIGN) != 0;
  /* A slot goes with its memory, and its buffer is freed sooner on this thread than on another. */
  gpointer kept = is_foreign ? (gpointer) self->buffer : gst_buffer_peek_memory (self->buffer, 0);

  if (is_foreign)
    cudaring_surface_unmap (&self->surface);
  if (self->flags & CUDARING_PIXELS_HELD)
    cudaring_home_count_held (self->home, -1);
  if (stream)
    cudaring_home_keep (self->home, kept, self->user, stream);
  if (spans_contexts (self, stream))
    cudaring_home_keep (self->home, kept, self->device, stream);
  gst_buffer_unref (self->buffer);
  g_clear_pointer (&self->device, cudaring_device_unref);
  g_clear_pointer (&self->user, cudaring_device_unref);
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
  gboolean has_waited = g_atomic_pointer_get (&self->used_on) != NULL;
  /* The fence comes with the last reference, when another's stream may be gone. */
  gpointer after = note_stream (self, cudaring_pixels_are_shared (self) ? NULL : stream);

  if (!g_atomic_int_dec_and_test (&self->n_references))
    return;
  if (is_foreign_and_writable (self)) {
    /* If this fails the GPU has, and the buffer's next user will find that out. */
    cudaring_pixels_hand_over (self, stream, NULL);
    after = NULL;
  } else if (self->flags & CUDARING_PIXELS_WRITABLE && has_work_queued (self)) {
    /* Our copy must not land on the memory's next frame. */
    after = has_waited ? after : CUDARING_EVERY_STREAM;
  } else if (!self->user || !self->is_exposed) {
    after = NULL;
  }
  pixels_free (self, after);
}

static gboolean
transfer (CudaRingPixels *from, CudaRingPixels *to, gpointer stream, GError **error)
{
  /* The program may go on to write to the source: on @stream, or elsewhere if it can. */
  gboolean may_change = from->user && from->flags & CUDARING_PIXELS_WRITABLE;
  gboolean is_anywhere = may_change && (!from->device || cudaring_pixels_are_shared (from));

  return cudaring_pixels_hand_over (from, stream, error) &&
      cudaring_pixels_hand_over (to, stream, error) &&
      cudaring_home_copy (to->home, &to->info, from->buffer, to->buffer, to->device, error) &&
      ((!may_change && !g_atomic_int_get (&to->is_exposed)) ||
          cudaring_pixels_wait (to, is_anywhere ? NULL : stream, error));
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

CudaRingPixels *
cudaring_pixels_duplicate (
    CudaRingPixels *self, GstCudaRingMemory memory, gint device_id, gpointer stream, GError **error)
{
  gboolean on_gpu = cudaring_wants_gpu (memory, device_id, self->device != NULL);
  g_autoptr (CudaRingDevice) gpu = NULL;

  if (on_gpu && self->device && (device_id < 0 || device_id == self->device->id))
    gpu = cudaring_device_ref (self->device);
  else if (on_gpu)
    gpu = cudaring_open_gpu (device_id, "a copy in GPU memory", error);
  if (on_gpu && !gpu)
    return NULL;

  GstBuffer *buffer = cudaring_home_take (self->home, &self->info, gpu, self->device, error);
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

/* Writable pixels around memory that stays another's, for frames like those of @model */
static CudaRingPixels *
borrow (CudaRingPixels *model, guint8 *data, const CudaRingView *view, gboolean is_exposed)
{
  g_autoptr (CudaRingDevice) host = cudaring_device_new_host ();
  g_autoptr (GstBuffer) buffer = cudaring_block_lend (
      cudaring_block_wrap (view->device ? view->device : host, data, view->layout.size, FALSE),
      view);
  CudaRingPixels *self =
      cudaring_pixels_new (model->home, buffer, &model->info, CUDARING_PIXELS_WRITABLE, NULL);

  self->is_exposed = is_exposed;
  return self;
}

static void
give_back (CudaRingPixels *self)
{
  /* Or freeing the memory would wait for its stream. */
  if (self->surface.cuda)
    GST_MINI_OBJECT_FLAG_UNSET (self->surface.cuda, GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
  cudaring_pixels_let_go (self);
}

/* GStreamer maps no buffer for writing that has other references, as a view's has. */
static gboolean
transfer_to_any (CudaRingPixels *from, CudaRingPixels *self, gpointer stream, GError **error)
{
  if (!(self->flags & CUDARING_PIXELS_FOREIGN) && gst_buffer_is_writable (self->buffer))
    return transfer (from, self, stream, error);

  CudaRingView view = { self->surface.layout, self->device, self->surface.stream };
  view.layout.size = gst_buffer_get_size (self->buffer);
  CudaRingPixels *to = borrow (self, self->surface.data, &view, FALSE);
  gboolean ok =
      cudaring_pixels_hand_over (self, stream, error) && transfer (from, to, stream, error);

  give_back (to);
  mark_queued (self);
  return ok && cudaring_pixels_wait (self, stream, error);
}

gboolean
cudaring_pixels_fill (CudaRingPixels *self, guint8 *data, const GstVideoInfo *layout,
    gint device_id, gpointer stream, GError **error)
{
  gboolean is_local =
      self->device && self->device->id == device_id && self->device->context == self->user->context;
  g_autoptr (CudaRingDevice) gpu = NULL;

  if (!(self->flags & CUDARING_PIXELS_WRITABLE))
    return cudaring_refuse (error, INVALID,
        "This frame is read-only, and cannot be filled. Take a slot from a writer, or a copy.");
  if (is_local || (device_id < 0 && self->user))
    gpu = cudaring_device_ref (is_local ? self->device : self->user);
  else if (device_id >= 0 || stream)
    gpu = cudaring_open_gpu (device_id, "an array in GPU memory, or a stream", error);
  /* The stream may be downloading into an array on the host. */
  if ((!gpu && (device_id >= 0 || stream)) ||
      (device_id < 0 && stream && !cudaring_device_join (gpu, NULL, stream, error)))
    return FALSE;

  CudaRingView view = { *layout, device_id < 0 ? NULL : gpu,
    is_local ? self->surface.stream : NULL };
  CudaRingPixels *from = borrow (self, data, &view, TRUE);
  gboolean ok = transfer_to_any (from, self, stream, error);
  give_back (from);
  return ok;
}
