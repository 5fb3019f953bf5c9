/* SPDX-License-Identifier: MIT */
#include "kernel/program.h"

#include "kernel/generator.h"
#include "ring/error.h"
#include "ring/shm.h"

#include "cudaring/debug.h"

/* Beyond this many, all are unloaded. Those in use come back from the disk cache. */
#define MAX_KERNELS 32
#define PAST_PIXEL_SIZE 8

/* Memory that only grows. Starts zeroed. */
typedef struct {
  CudaRingBlock *block;
  guint8 *data;
} Scratch;

/* What a pass keeps from frame to frame */
typedef struct {
  CudaRingKernel *kernel; /* NULL for the second of twins */
  Scratch tables, frames[2];
  /* The frame for which it has kept `previous`, and where the pass then started */
  gint64 kept_for;
  guint kept_stage;
} Launch;

struct CudaRingProgram {
  CudaRingDevice *device;
  GstCudaStream *stream; /* the caller's */
  GHashTable *kernels;   /* by text, or by binary */
  guint n_kernels, n_launches;

  CudaRingJob job;
  CudaRingChain *chain;
  GArray *passes; /* NULL until they are planned and compiled */
  guint alignment[2][4];
  CudaRingFrames frames;

  Launch launches[CUDARING_MAX_STAGES + 1];
  CudaRingArgs args[CUDARING_MAX_STAGES + 1]; /* in a row, as twins take them */
  CudaRingKernel *whole;
  Scratch spares[2], regions, cubes[CUDARING_MAX_CUBES];
  CudaRingCubeFile *uploaded[CUDARING_MAX_CUBES];
  GByteArray *region_bytes;
};

static void
scratch_clear (Scratch *scratch)
{
  g_clear_pointer (&scratch->block, cudaring_block_unref);
}

static gboolean
reserve (CudaRingProgram *self, Scratch *scratch, gsize size, GError **error)
{
  if (scratch->block && scratch->block->size >= size)
    return TRUE;
  /* Freeing waits for the GPU, so what has grown once gets room to grow again. */
  size += scratch->block ? size / 2 : 0;
  scratch_clear (scratch);
  scratch->block = cudaring_block_new (self->device,
      self->device->context ? CUDARING_MEMORY_PRIVATE : CUDARING_MEMORY_HOST, size, error);
  if (!scratch->block)
    return FALSE;
  cudaring_close (&scratch->block->fd);
  scratch->data = self->device->context ? scratch->block->gpu : scratch->block->host;
  return TRUE;
}

/* The driver has copied pageable memory by the time it returns. */
static gboolean
upload (CudaRingProgram *self, Scratch *scratch, gconstpointer data, gsize size, GError **error)
{
  return reserve (self, scratch, size, error) &&
      cudaring_device_copy (self->device, self->stream,
          &(CudaRingPiece){ .width = size, .rows = 1 }, data, scratch->data, error);
}

CudaRingProgram *
cudaring_program_new (CudaRingDevice *device)
{
  CudaRingProgram *self = g_new0 (CudaRingProgram, 1);

  self->device = cudaring_device_ref (device);
  self->kernels = g_hash_table_new_full (g_bytes_hash, g_bytes_equal,
      (GDestroyNotify) g_bytes_unref, (GDestroyNotify) cudaring_kernel_free);
  self->region_bytes = g_byte_array_new ();
  return self;
}

void
cudaring_program_free (CudaRingProgram *self)
{
  g_hash_table_unref (self->kernels);
  for (guint i = 0; i < G_N_ELEMENTS (self->launches); i++) {
    scratch_clear (&self->launches[i].tables);
    scratch_clear (&self->launches[i].frames[0]);
    scratch_clear (&self->launches[i].frames[1]);
  }
  for (guint i = 0; i < CUDARING_MAX_CUBES; i++) {
    scratch_clear (&self->cubes[i]);
    g_clear_pointer (&self->uploaded[i], cudaring_cube_unref);
  }
  scratch_clear (&self->spares[0]);
  scratch_clear (&self->spares[1]);
  scratch_clear (&self->regions);
  g_byte_array_unref (self->region_bytes);
  g_clear_pointer (&self->passes, g_array_unref);
  g_clear_pointer (&self->chain, cudaring_chain_unref);
  cudaring_device_unref (self->device);
  g_free (self);
}

void
cudaring_program_forget (CudaRingProgram *self)
{
  for (guint i = 0; i < G_N_ELEMENTS (self->launches); i++)
    self->launches[i].kept_for = -1;
}

static gboolean
has_same_code (const CudaRingChain *a, const CudaRingChain *b)
{
  for (guint i = 0; i < MIN (a->stages->len, b->stages->len); i++) {
    if (!g_str_equal (g_array_index (a->stages, CudaRingStage, i).code,
            g_array_index (b->stages, CudaRingStage, i).code))
      return FALSE;
  }
  return a->stages->len == b->stages->len;
}

void
cudaring_program_set_job (CudaRingProgram *self, const CudaRingJob *job, CudaRingChain *chain)
{
  if (!self->chain || !has_same_code (self->chain, chain) ||
      memcmp (self->job.out.size, job->out.size, sizeof job->out.size) != 0)
    cudaring_program_forget (self);
  cudaring_chain_ref (chain);
  g_clear_pointer (&self->chain, cudaring_chain_unref);
  g_clear_pointer (&self->passes, g_array_unref);
  self->chain = chain;
  self->job = *job;
  self->job.on_gpu = self->device->context != NULL;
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

/* Takes @key. */
static CudaRingKernel *
get_kernel (CudaRingProgram *self, GBytes *key, const CudaRingKernelSource *source, GError **error)
{
  CudaRingKernel *kernel = g_hash_table_lookup (self->kernels, key);

  if (!kernel) {
    dump (source->text);
    kernel = cudaring_kernel_new (self->device, source, error);
    if (kernel) {
      g_hash_table_insert (self->kernels, g_bytes_ref (key), kernel);
      self->n_kernels++;
    }
  }
  g_bytes_unref (key);
  return kernel;
}

static const CudaRingPass *
pass_at (const GArray *passes, guint index)
{
  return &g_array_index (passes, CudaRingPass, index);
}

static CudaRingKernel *
compile_pass (CudaRingProgram *self, const CudaRingPass *pass, GError **error)
{
  gchar *text = cudaring_generate (pass, self->chain, self->job.on_gpu);
  CudaRingKernelSource source = {
    .name = CUDARING_PASS_FUNCTION, .text = text, .block = { pass->shape.threads, 1 }
  };

  return get_kernel (self, g_bytes_new_take (text, strlen (text)), &source, error);
}

static gboolean
prepare_pass (CudaRingProgram *self, const GArray *passes, guint index, GError **error)
{
  const CudaRingPass *pass = pass_at (passes, index);
  const CudaRingFormat *out = &pass->out.format;
  CudaRingArgs *args = &self->args[index];
  Launch *launch = &self->launches[index];
  gboolean is_second = index > 0 && pass[-1].has_twin;

  launch->kernel = is_second ? NULL : compile_pass (self, pass, error);
  if (!launch->kernel && !is_second)
    return FALSE;

  *args = (CudaRingArgs){ .taps = pass->taps, .n_block_rows = (gint) pass->shape.grid[1] };
  memcpy (args->frames.params.values, self->chain->values, sizeof self->chain->values);
  for (guint i = 0; i < self->chain->cubes->len; i++) {
    args->cubes[i] = self->uploaded[i]->table;
    args->cubes[i].data = (const gfloat *) self->cubes[i].data;
  }
  if (pass->tables) {
    if (!upload (self, &launch->tables, g_bytes_get_data (pass->tables, NULL),
            g_bytes_get_size (pass->tables), error))
      return FALSE;
    cudaring_taps_rebase (&args->taps, launch->tables.data);
  }
  for (guint i = 0; i < 2 && pass->uses_previous; i++) {
    if (!reserve (self, &launch->frames[i],
            (gsize) PAST_PIXEL_SIZE * GST_ROUND_UP_N (out->size[0], CUDARING_PAST_WEAVE) *
                out->size[1],
            error))
      return FALSE;
  }
  return TRUE;
}

/* A pass that feeds a whole kernel may have only some of the target's components. */
static const CudaRingFormat *
format_of_spare (const CudaRingProgram *self, const CudaRingPass *pass, const CudaRingEnd *end)
{
  return pass->raw_yuv ? &self->job.out : &end->format;
}

static gboolean
prepare_whole_kernel (CudaRingProgram *self, GError **error)
{
  const CudaRingCode *code = &self->chain->kernel.code;
  CudaRingKernelSource source = { .name = self->chain->kernel.name,
    .text = code->text,
    .block = { 32, 8 },
    .binary = code->binary,
    .folder = self->chain->kernel.folder,
    .args_size = sizeof (CudaRingFrames) };
  GByteArray *key = g_byte_array_new ();

  /* What it includes may have changed whenever its file is read again. */
  g_autofree gchar *head =
      g_strdup_printf ("%s %" G_GINT64_FORMAT " ", source.name, source.folder ? code->read_at : 0);
  g_byte_array_append (key, (const guint8 *) head, strlen (head));
  if (code->binary)
    g_byte_array_append (
        key, g_bytes_get_data (code->binary, NULL), g_bytes_get_size (code->binary));
  else
    g_byte_array_append (key, (const guint8 *) code->text, strlen (code->text));
  self->whole = get_kernel (self, g_byte_array_free_to_bytes (key), &source, error);
  if (!self->whole)
    g_prefix_error (error, "In %s: ", code->name);
  return self->whole != NULL;
}

static gboolean
upload_cubes (CudaRingProgram *self, GError **error)
{
  for (guint i = 0; i < self->chain->cubes->len; i++) {
    CudaRingCubeFile *cube = g_ptr_array_index (self->chain->cubes, i);

    if (cube == self->uploaded[i])
      continue;
    g_clear_pointer (&self->uploaded[i], cudaring_cube_unref);
    if (!upload (self, &self->cubes[i], cube->table.data, cudaring_cube_get_size (cube), error))
      return FALSE;
    self->uploaded[i] = cudaring_cube_ref (cube);
  }
  return TRUE;
}

static gboolean
build (CudaRingProgram *self, GError **error)
{
  if (self->chain->kernel.name && !self->job.on_gpu)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "`kernel` names a __global__ function, which needs a GPU. Statements in `code` or "
        "`location` run on the host too.");

  g_autoptr (GArray) passes = cudaring_passes_plan (&self->job, self->chain, &self->frames, error);
  if (!passes || !upload_cubes (self, error))
    return FALSE;
  if (g_hash_table_size (self->kernels) > MAX_KERNELS + passes->len)
    g_hash_table_remove_all (self->kernels);

  for (guint i = 0; i < passes->len; i++) {
    const CudaRingPass *pass = pass_at (passes, i);
    CudaRingImage image;

    if (!prepare_pass (self, passes, i, error) ||
        (pass->out.place != CUDARING_PLACE_TARGET &&
            !reserve (self, &self->spares[pass->out.place - CUDARING_PLACE_SPARE],
                cudaring_format_lay_out (format_of_spare (self, pass, &pass->out), NULL, &image),
                error)))
      return FALSE;
  }
  self->whole = NULL;
  if (self->chain->kernel.name && !prepare_whole_kernel (self, error))
    return FALSE;
  self->passes = g_steal_pointer (&passes);
  return TRUE;
}

gboolean
cudaring_program_prepare (
    CudaRingProgram *self, GstCudaStream *stream, const CudaRingFrames *frames, GError **error)
{
  guint alignment[2][4];

  self->stream = stream;
  self->frames = *frames;
  cudaring_job_crop (&self->job, &self->frames.in);
  cudaring_image_get_alignment (&self->frames.in, alignment[0]);
  cudaring_image_get_alignment (&self->frames.out, alignment[1]);
  if (self->job.on_gpu && memcmp (alignment, self->alignment, sizeof alignment) != 0)
    g_clear_pointer (&self->passes, g_array_unref);
  memcpy (self->alignment, alignment, sizeof alignment);
  return self->passes || build (self, error);
}

static void
locate (const CudaRingProgram *self, const CudaRingPass *pass, const CudaRingEnd *end,
    CudaRingImage *image)
{
  if (end->place >= CUDARING_PLACE_SPARE)
    cudaring_format_lay_out (format_of_spare (self, pass, end),
        self->spares[end->place - CUDARING_PLACE_SPARE].data, image);
  else
    *image = end->place == CUDARING_PLACE_SOURCE ? self->frames.in : self->frames.out;
  image->width = end->format.size[0];
  image->height = end->format.size[1];
}

static void
update_args (CudaRingProgram *self, guint index, const CudaRingRegions *regions)
{
  const CudaRingPass *pass = pass_at (self->passes, index);
  CudaRingArgs *args = &self->args[index];
  Launch *launch = &self->launches[index];

  args->regions = *regions;

  locate (self, pass, &pass->in, &args->frames.in);
  locate (self, pass, &pass->out, &args->frames.out);
  args->frames.t = self->frames.t;
  args->frames.frame = self->frames.frame;
  if (pass->uses_previous) {
    gint64 frame = self->frames.frame;

    args->past = launch->kept_for == frame && launch->kept_stage == pass->first_stage
        ? launch->frames[frame % 2].data
        : NULL;
    args->present = launch->frames[(frame + 1) % 2].data;
    launch->kept_for = frame + 1;
    launch->kept_stage = pass->first_stage;
  }
}

static gboolean
run_pass (CudaRingProgram *self, guint index, GError **error)
{
  const CudaRingPass *pass = pass_at (self->passes, index);
  guint width = pass->shape.grid[0], height = pass->shape.grid[1];

  if (pass->has_twin) {
    width = MAX (width, pass[1].shape.grid[0]);
    height += pass[1].shape.grid[1];
  }
  self->n_launches++;
  return cudaring_kernel_launch (self->launches[index].kernel, self->stream, &self->args[index],
      width * pass->shape.threads, height, error);
}

static gboolean
run_whole_kernel (CudaRingProgram *self, GError **error)
{
  const CudaRingChain *chain = self->chain;
  CudaRingFrames frames = self->frames;

  if (self->passes->len > 0)
    frames.in = self->args[self->passes->len - 1].frames.out;
  if (chain->kernel.in_place)
    frames.in = frames.out;
  frames.in.width = frames.out.width;
  frames.in.height = frames.out.height;
  memcpy (frames.params.values, chain->values + chain->kernel.first_value,
      (chain->n_values - chain->kernel.first_value) * sizeof (gfloat));
  return cudaring_kernel_launch (
      self->whole, self->stream, &frames, frames.out.width, frames.out.height, error);
}

gboolean
cudaring_program_run (CudaRingProgram *self, const GArray *boxes, GError **error)
{
  CudaRingRegions regions = {};

  if (self->chain->uses_regions) {
    cudaring_regions_build (&regions, self->region_bytes, boxes, self->job.out.size);
    if (!upload (self, &self->regions, self->region_bytes->data, self->region_bytes->len, error))
      return FALSE;
    cudaring_regions_rebase (&regions, self->regions.data);
  }
  /* In place, the passes would only copy the frame onto itself. */
  guint n_passes = self->frames.in.data[0] == self->frames.out.data[0] ? 0 : self->passes->len;
  for (guint i = 0; i < n_passes; i++)
    update_args (self, i, &regions);
  self->n_launches = self->whole != NULL;
  for (guint i = 0; i < n_passes; i++) {
    if (self->launches[i].kernel && !run_pass (self, i, error))
      return FALSE;
  }
  return !self->whole || run_whole_kernel (self, error);
}

void
cudaring_program_count (const CudaRingProgram *self, guint *n_launches, guint *n_kernels)
{
  *n_launches = self->n_launches;
  *n_kernels = self->n_kernels;
}
