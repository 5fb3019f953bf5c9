/* SPDX-License-Identifier: MIT */
#include "kernel/program.h"

#include "kernel/generator.h"
#include "ring/error.h"

#define PAST_PIXEL_SIZE 8
/* A batch that needs more than this between two passes is made in parts. */
#define MAX_SPARE_SIZE (128 << 20)

/* What a pass keeps from frame to frame */
typedef struct {
  CudaRingKernel *kernel; /* NULL for the second of twins */
  CudaRingScratch tables, frames[2];
  /* The frame for which it has kept `previous`, and where the pass then started */
  gint64 kept_for;
  guint kept_stage;
} Launch;

struct CudaRingProgram {
  CudaRingLauncher *launcher;

  CudaRingJob job;
  CudaRingChain *chain;
  GArray *passes; /* NULL until they are planned and compiled */
  guint alignment[2][4];
  CudaRingFrames frames;

  Launch launches[CUDARING_MAX_STAGES + 1];
  CudaRingArgs args[CUDARING_MAX_STAGES + 1]; /* in a row, as twins take them */
  CudaRingKernel *whole;
  CudaRingScratch spares[2], regions, cubes[CUDARING_MAX_CUBES];
  CudaRingCubeFile *uploaded[CUDARING_MAX_CUBES];
  GByteArray *region_bytes;

  /* Each of its pictures in the launcher's queue has a lane of the spares. */
  guint64 round;
  guint n_queued, n_lanes;
  gsize lane_size;
};

static gboolean
reserve (CudaRingProgram *self, CudaRingScratch *scratch, gsize size, GError **error)
{
  return cudaring_scratch_reserve (scratch, self->launcher->device, size, error);
}

static gboolean
upload (
    CudaRingProgram *self, CudaRingScratch *scratch, gconstpointer data, gsize size, GError **error)
{
  return cudaring_scratch_upload (
      scratch, self->launcher->device, self->launcher->stream, data, size, error);
}

static guint
count_queued (const CudaRingProgram *self)
{
  return self->round == self->launcher->round ? self->n_queued : 0;
}

/* Before a change to memory that its queued pictures use */
static gboolean
settle (CudaRingProgram *self, GError **error)
{
  return count_queued (self) == 0 || cudaring_launcher_flush (self->launcher, error);
}

CudaRingProgram *
cudaring_program_new (CudaRingLauncher *launcher)
{
  CudaRingProgram *self = g_new0 (CudaRingProgram, 1);

  self->launcher = cudaring_launcher_ref (launcher);
  self->n_lanes = 1;
  self->region_bytes = g_byte_array_new ();
  return self;
}

static void
drop_kernels (CudaRingProgram *self)
{
  for (guint i = 0; i < G_N_ELEMENTS (self->launches); i++)
    g_clear_pointer (&self->launches[i].kernel, cudaring_kernel_unref);
  g_clear_pointer (&self->whole, cudaring_kernel_unref);
}

void
cudaring_program_free (CudaRingProgram *self)
{
  drop_kernels (self);
  for (guint i = 0; i < G_N_ELEMENTS (self->launches); i++) {
    cudaring_scratch_clear (&self->launches[i].tables);
    cudaring_scratch_clear (&self->launches[i].frames[0]);
    cudaring_scratch_clear (&self->launches[i].frames[1]);
  }
  for (guint i = 0; i < CUDARING_MAX_CUBES; i++) {
    cudaring_scratch_clear (&self->cubes[i]);
    g_clear_pointer (&self->uploaded[i], cudaring_cube_unref);
  }
  cudaring_scratch_clear (&self->spares[0]);
  cudaring_scratch_clear (&self->spares[1]);
  cudaring_scratch_clear (&self->regions);
  g_byte_array_unref (self->region_bytes);
  g_clear_pointer (&self->passes, g_array_unref);
  g_clear_pointer (&self->chain, cudaring_chain_unref);
  cudaring_launcher_unref (self->launcher);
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
  self->job.on_gpu = self->launcher->device->context != NULL;
}

void
cudaring_program_aim (CudaRingProgram *self, const CudaRingGeometry *geometry)
{
  self->job.geometry = *geometry;
  if (!self->passes)
    return;

  CudaRingPass *pass = &g_array_index (self->passes, CudaRingPass, 0);
  cudaring_pass_aim (pass, &self->job);
  self->args[0].taps = pass->taps;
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

  return cudaring_launcher_load (
      self->launcher, g_bytes_new_take (text, strlen (text)), &source, error);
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
  self->whole =
      cudaring_launcher_load (self->launcher, g_byte_array_free_to_bytes (key), &source, error);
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
reserve_spares (CudaRingProgram *self, const GArray *passes, GError **error)
{
  for (guint i = 0; i < passes->len; i++) {
    CudaRingPlace place = pass_at (passes, i)->out.place;

    if (place != CUDARING_PLACE_TARGET &&
        !reserve (self, &self->spares[place - CUDARING_PLACE_SPARE],
            self->n_lanes * self->lane_size, error))
      return FALSE;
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
  if (!passes || !settle (self, error) || !upload_cubes (self, error))
    return FALSE;

  drop_kernels (self);
  self->lane_size = 0;
  for (guint i = 0; i < passes->len; i++) {
    const CudaRingPass *pass = pass_at (passes, i);
    CudaRingImage image;
    gsize size = cudaring_format_lay_out (format_of_spare (self, pass, &pass->out), NULL, &image);

    if (!prepare_pass (self, passes, i, error))
      return FALSE;
    if (pass->out.place != CUDARING_PLACE_TARGET)
      self->lane_size = MAX (self->lane_size, GST_ROUND_UP_N (size, CUDARING_MAX_ALIGNMENT));
  }
  if (!reserve_spares (self, passes, error) ||
      (self->chain->kernel.name && !prepare_whole_kernel (self, error)))
    return FALSE;
  self->passes = g_steal_pointer (&passes);
  return TRUE;
}

gboolean
cudaring_program_prepare (CudaRingProgram *self, const CudaRingFrames *frames, GError **error)
{
  guint alignment[2][4];

  self->frames = *frames;
  cudaring_job_crop (&self->job, &self->frames.in);
  cudaring_job_get_alignment (&self->job, CUDARING_PLACE_SOURCE, &self->frames.in, alignment[0]);
  cudaring_job_get_alignment (&self->job, CUDARING_PLACE_TARGET, &self->frames.out, alignment[1]);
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
        self->spares[end->place - CUDARING_PLACE_SPARE].data +
            count_queued (self) * self->lane_size,
        image);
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

  if (pass->is_batched) {
    cudaring_launcher_queue (
        self->launcher, self->launches[index].kernel, pass, index, &self->args[index]);
    return TRUE;
  }
  if (pass->has_twin) {
    width = MAX (width, pass[1].shape.grid[0]);
    height += pass[1].shape.grid[1];
  }
  return cudaring_launcher_launch (self->launcher, self->launches[index].kernel, &self->args[index],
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
  return settle (self, error) &&
      cudaring_launcher_launch (
          self->launcher, self->whole, &frames, frames.out.width, frames.out.height, error);
}

/* Its last picture in the queue may use what the next is about to. */
static gboolean
make_way (CudaRingProgram *self, GError **error)
{
  gboolean keeps_state = self->chain->uses_regions;

  for (guint i = 0; i < self->passes->len; i++)
    keeps_state |= pass_at (self->passes, i)->uses_previous;
  if (keeps_state)
    return settle (self, error);
  if (self->lane_size == 0 || count_queued (self) < self->n_lanes)
    return TRUE;
  if (!settle (self, error))
    return FALSE;
  if (self->lane_size * 2 * self->n_lanes > MAX_SPARE_SIZE)
    return TRUE;
  self->n_lanes *= 2;
  if (reserve_spares (self, self->passes, error))
    return TRUE;
  g_clear_pointer (&self->passes, g_array_unref);
  return FALSE;
}

gboolean
cudaring_program_run (CudaRingProgram *self, const GArray *boxes, GError **error)
{
  CudaRingRegions regions = {};

  if (!make_way (self, error))
    return FALSE;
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
  self->n_queued = count_queued (self) + self->job.is_batched;
  self->round = self->launcher->round;
  for (guint i = 0; i < n_passes; i++) {
    if (self->launches[i].kernel && !run_pass (self, i, error))
      return FALSE;
  }
  return !self->whole || run_whole_kernel (self, error);
}
