/* SPDX-License-Identifier: MIT */
#include "kernel/launcher.h"

#include "cudaring/debug.h"

/* Beyond this many, those that no program uses are unloaded. They come back from the disk cache. */
#define MAX_KERNELS 96
/* CUDA's limit */
#define MAX_GRID_HEIGHT 65535

/* The pictures of one launch */
typedef struct {
  CudaRingKernel *kernel;
  guint index; /* of the pass */
  guint width, height, n_pictures;
  GArray *pictures;
} Lot;

static void
lot_clear (gpointer data)
{
  Lot *lot = data;

  cudaring_kernel_unref (lot->kernel);
  g_array_unref (lot->pictures);
}

CudaRingLauncher *
cudaring_launcher_new (CudaRingDevice *device)
{
  CudaRingLauncher *self = g_rc_box_new0 (CudaRingLauncher);

  self->device = cudaring_device_ref (device);
  self->kernels = g_hash_table_new_full (g_bytes_hash, g_bytes_equal,
      (GDestroyNotify) g_bytes_unref, (GDestroyNotify) cudaring_kernel_unref);
  self->lots = g_array_new (FALSE, FALSE, sizeof (Lot));
  g_array_set_clear_func (self->lots, lot_clear);
  self->front = g_array_new (FALSE, FALSE, sizeof (CudaRingPicture));
  return self;
}

CudaRingLauncher *
cudaring_launcher_ref (CudaRingLauncher *self)
{
  return g_rc_box_acquire (self);
}

static void
launcher_clear (gpointer data)
{
  CudaRingLauncher *self = data;

  g_array_unref (self->lots);
  g_array_unref (self->front);
  g_hash_table_unref (self->kernels);
  cudaring_scratch_clear (&self->pictures);
  cudaring_scratch_clear (&self->tables);
  cudaring_device_unref (self->device);
}

void
cudaring_launcher_unref (CudaRingLauncher *self)
{
  g_rc_box_release_full (self, launcher_clear);
}

static void
dump (const gchar *text)
{
  const gchar *folder = g_getenv ("CUDARING_DUMP_DIR");
  g_autoptr (GError) error = NULL;

  if (!folder || !text)
    return;

  g_autofree gchar *path = g_strdup_printf ("%s/kernel-%08x.c", folder, g_str_hash (text));
  if (!g_file_set_contents (path, text, -1, &error))
    GST_WARNING ("%s", error->message);
}

CudaRingKernel *
cudaring_launcher_load (
    CudaRingLauncher *self, GBytes *key, const CudaRingKernelSource *source, GError **error)
{
  g_autoptr (GBytes) own_key = key;
  CudaRingKernel *kernel = g_hash_table_lookup (self->kernels, own_key);

  if (kernel)
    return cudaring_kernel_ref (kernel);
  if (g_hash_table_size (self->kernels) >= MAX_KERNELS)
    g_hash_table_remove_all (self->kernels);
  dump (source->text);
  kernel = cudaring_kernel_new (self->device, source, error);
  if (kernel) {
    g_hash_table_insert (self->kernels, g_steal_pointer (&own_key), cudaring_kernel_ref (kernel));
    self->n_kernels++;
  }
  return kernel;
}

gboolean
cudaring_launcher_launch (CudaRingLauncher *self, CudaRingKernel *kernel, gconstpointer args,
    guint width, guint height, GError **error)
{
  self->n_launches++;
  return cudaring_kernel_launch (kernel, self->stream, args, width, height, error);
}

static Lot *
lot_at (CudaRingLauncher *self, guint index)
{
  return &g_array_index (self->lots, Lot, index);
}

/* The lots stay in the order of their passes. */
static Lot *
find_lot (CudaRingLauncher *self, CudaRingKernel *kernel, guint index, guint height)
{
  guint at = 0;

  for (; at < self->lots->len && lot_at (self, at)->index <= index; at++) {
    Lot *lot = lot_at (self, at);

    if (lot->kernel == kernel && lot->index == index && lot->height == height &&
        (lot->n_pictures + 1) * height <= MAX_GRID_HEIGHT)
      return lot;
  }

  Lot lot = { cudaring_kernel_ref (kernel), index, 0, height, 0,
    self->lots->len == 0 ? g_array_ref (self->front)
                         : g_array_new (FALSE, FALSE, sizeof (CudaRingPicture)) };
  g_array_insert_val (self->lots, at, lot);
  return lot_at (self, at);
}

void
cudaring_launcher_queue (CudaRingLauncher *self, CudaRingKernel *kernel, const CudaRingPass *pass,
    guint index, const CudaRingArgs *args)
{
  const CudaRingShape *shape = &pass->shape;
  guint n_strips = (shape->grid[1] * shape->groups - 1) / CUDARING_STRIP_GROUPS + 1;
  Lot *lot = find_lot (self, kernel, index, pass->roams ? n_strips : shape->grid[1]);
  CudaRingPicture picture = { *args, (gint) shape->grid[0], { pass->axes[0], pass->axes[1] },
    self->tables_size, pass->strip_size };

  lot->width = MAX (lot->width, (pass->roams ? 1 : shape->grid[0]) * shape->threads);
  self->tables_size += lot->height * pass->strip_size;
  g_array_append_val (lot->pictures, picture);
  lot->n_pictures++;
}

/* Every program begins with pass 0, so the lot that was made first is still the first. */
static gboolean
upload_pictures (CudaRingLauncher *self, GError **error)
{
  for (guint i = 1; i < self->lots->len; i++)
    g_array_append_vals (
        self->front, lot_at (self, i)->pictures->data, lot_at (self, i)->n_pictures);
  return cudaring_scratch_upload (&self->pictures, self->device, self->stream, self->front->data,
             self->front->len * sizeof (CudaRingPicture), error) &&
      (self->tables_size == 0 ||
          cudaring_scratch_reserve (&self->tables, self->device, self->tables_size, error));
}

gboolean
cudaring_launcher_flush (CudaRingLauncher *self, GError **error)
{
  gboolean ok = self->lots->len == 0 || upload_pictures (self, error);
  CudaRingBatch batch = { (const CudaRingPicture *) self->pictures.data, self->tables.data, 0 };

  for (guint i = 0; ok && i < self->lots->len; i++) {
    const Lot *lot = lot_at (self, i);

    batch.height = (gint) lot->height;
    ok = cudaring_launcher_launch (
        self, lot->kernel, &batch, lot->width, lot->n_pictures * lot->height, error);
    batch.pictures += lot->n_pictures;
  }
  cudaring_launcher_discard (self);
  return ok;
}

void
cudaring_launcher_discard (CudaRingLauncher *self)
{
  g_array_set_size (self->lots, 0);
  g_array_set_size (self->front, 0);
  self->tables_size = 0;
  self->round++;
}
