/* SPDX-License-Identifier: MIT */
#include "cudaring/home.h"

#include "cudaring/copier.h"
#include "cudaring/store.h"
#include "device/fences.h"
#include "device/layout.h"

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

CudaRingHome *
cudaring_home_ref (CudaRingHome *self)
{
  return g_atomic_rc_box_acquire (self);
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
cudaring_home_count_held (CudaRingHome *self, gint change)
{
  return g_atomic_int_add (&self->n_held, change) + change;
}

void
cudaring_home_settle (CudaRingHome *self, gint64 timeout)
{
  cudaring_fences_wait (self->fences, 0, timeout);
}

static void
let_go (gpointer mini_object, const GError *error)
{
  gst_mini_object_unref (mini_object);
}

void
cudaring_home_keep (CudaRingHome *self, gpointer mini_object, CudaRingDevice *gpu, gpointer stream)
{
  cudaring_fences_add_bare (self->fences, gpu, stream, let_go, gst_mini_object_ref (mini_object));
}

GstBuffer *
cudaring_home_take (CudaRingHome *self, const GstVideoInfo *info, CudaRingDevice *gpu,
    CudaRingDevice *source, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autoptr (CudaRingDevice) host = cudaring_device_new_host ();
  Shelf *shelf = get_shelf_locked (self, gpu);
  CudaRingSlotFormat format = { host, CUDARING_MEMORY_HOST, *info, FALSE, NULL };

  if (gpu) {
    if (!shelf->stream && !cudaring_device_new_stream (gpu, &shelf->stream, error))
      return NULL;
    format = (CudaRingSlotFormat){ gpu, CUDARING_MEMORY_PRIVATE, *info, TRUE, shelf->stream };
    cudaring_layout_make_pitched (&format.layout);
  } else if (source) {
    /* A download is many times faster into pinned memory. */
    format.device = source;
    format.memory = CUDARING_MEMORY_MAPPED;
  }
  return cudaring_store_acquire (shelf->store, &format, error);
}

gboolean
cudaring_home_copy (CudaRingHome *self, const GstVideoInfo *info, GstBuffer *from, GstBuffer *to,
    CudaRingDevice *gpu, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return cudaring_copier_copy (get_shelf_locked (self, gpu)->copier, info, from, to, error);
}
