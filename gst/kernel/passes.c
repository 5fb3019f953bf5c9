/* SPDX-License-Identifier: MIT */
#include "kernel/passes.h"

/* In instructions a pixel, as measured on an H100. Writing and reading a spare takes as long as
 * PASS_COST of them. */
#define PASS_COST 130
#define CHROMA_COST 70
#define STAGE_COST 12
#define GAMUT_COST 60

static gint
origin_of (const CudaRingJob *job, guint axis)
{
  return job->geometry.source.start[axis] >> job->in.sub[axis] << job->in.sub[axis];
}

static gint
extent_of (const CudaRingJob *job, guint axis)
{
  return job->geometry.source.start[axis] + job->geometry.source.size[axis] - origin_of (job, axis);
}

static gboolean
moves_pixels (const CudaRingJob *job)
{
  return job->roams || !cudaring_geometry_only_crops (&job->geometry, &job->out) ||
      extent_of (job, 0) != job->out.size[0] || extent_of (job, 1) != job->out.size[1];
}

gboolean
cudaring_job_only_crops (const CudaRingJob *job)
{
  CudaRingFormat cropped = job->in;

  memcpy (cropped.size, job->out.size, sizeof cropped.size);
  return !moves_pixels (job) && cudaring_format_equal (&cropped, &job->out);
}

void
cudaring_job_crop (const CudaRingJob *job, CudaRingImage *image)
{
  gssize x = origin_of (job, 0), y = origin_of (job, 1);

  for (guint p = 0; p < 4 && image->data[p] && (x || y); p++) {
    CudaRingUnit unit = cudaring_format_get_unit (&job->in, p);

    image->data[p] += (x >> unit.sub[0]) * unit.bytes + (y >> unit.sub[1]) * image->pitch[p];
  }
  image->width = extent_of (job, 0);
  image->height = extent_of (job, 1);
}

void
cudaring_job_get_alignment (
    const CudaRingJob *job, CudaRingPlace place, const CudaRingImage *image, guint alignment[4])
{
  for (guint p = 0; p < 4; p++) {
    guintptr bits = (guintptr) image->data[p] | (guint) image->pitch[p] | CUDARING_MAX_ALIGNMENT;

    /* A batch's pictures are whole rows apart, so the pitch covers them. */
    if (place == CUDARING_PLACE_SOURCE && job->roams) {
      CudaRingUnit unit = cudaring_format_get_unit (&job->in, p);

      bits |= unit.bytes << (job->in.sub[0] - unit.sub[0]);
    }
    alignment[p] = bits & -bits;
  }
}

static CudaRingEnd
make_end (const CudaRingJob *job, const CudaRingFormat *format, CudaRingPlace place,
    const CudaRingImage *image)
{
  CudaRingEnd end = { .format = *format, .place = place };
  CudaRingImage layout = {};

  for (guint i = 0; i < 2; i++) {
    if (format->sub[i] && job->method != CUDARING_METHOD_NEAREST)
      end.sites[i] = format->cosited[i] ? CUDARING_SITE_COSITED : CUDARING_SITE_CENTRED;
  }
  /* The host does not mind how rows are aligned, and so needs fewer kernels. */
  if (job->on_gpu && image)
    layout = *image;
  else if (job->on_gpu)
    cudaring_format_lay_out (format, NULL, &layout);
  cudaring_job_get_alignment (job, place, &layout, end.alignment);
  return end;
}

/* What lies between two passes: RGBA at 16 bits */
static CudaRingEnd
make_spare (const CudaRingJob *job, guint n_passes)
{
  CudaRingFormat format = { .size = { job->out.size[0], job->out.size[1] },
    .colorimetry.range = GST_VIDEO_COLOR_RANGE_0_255 };

  for (guint c = 0; c < 4; c++)
    format.components[c] = (CudaRingComponent){ 0, 8, 16 * c, 16, G_MAXUINT16, 0 };
  return make_end (job, &format, CUDARING_PLACE_SPARE + n_passes % 2, NULL);
}

static void
drop_chroma (CudaRingEnd *end)
{
  for (guint i = 0; i < 2; i++) {
    end->format.components[1 + i].depth = end->format.sub[i] = 0;
    end->sites[i] = CUDARING_SITE_NEAREST;
  }
}

/* The chroma planes, as a picture of their own */
static void
keep_only_chroma (CudaRingEnd *end)
{
  end->format.components[0].depth = end->format.components[CUDARING_ALPHA].depth = 0;
  for (guint i = 0; i < 2; i++) {
    end->format.size[i] = GST_VIDEO_SUB_SCALE (end->format.sub[i], end->format.size[i]);
    end->format.sub[i] = 0;
    end->sites[i] = CUDARING_SITE_NEAREST;
  }
}

/* Where sample 0 lies, in pixels */
static gdouble
site_of (const CudaRingFormat *format, guint axis, guint sub)
{
  return sub && !format->cosited[axis] ? 1 : 0.5;
}

static void
set_axes (CudaRingPass *pass, const CudaRingJob *job, gboolean for_chroma)
{
  const CudaRingGeometry *geometry = &job->geometry;

  pass->resamples = TRUE;
  pass->turns = geometry->turns;
  for (guint i = 0; i < 2; i++) {
    guint other = i ^ geometry->turns;
    guint in_sub = for_chroma ? job->in.sub[i] : 0, out_sub = for_chroma ? job->out.sub[other] : 0;
    gint start = geometry->picture.start[other], origin = origin_of (job, i);
    gdouble centres[2];

    for (guint n = 0; n < 2; n++) {
      gdouble place = cudaring_geometry_to_source (
          geometry, i, (n << out_sub) + site_of (&job->out, other, out_sub));

      centres[n] = (place - origin - site_of (&job->in, i, in_sub)) / (1 << in_sub) + 0.5;
    }
    pass->axes[i] = (CudaRingAxis){
      .method = job->method,
      .origin = centres[0],
      .pitch = centres[1] - centres[0],
      .low = (geometry->source.start[i] - origin) >> in_sub,
      .high = GST_VIDEO_SUB_SCALE (in_sub, extent_of (job, i)),
      .first = GST_VIDEO_SUB_SCALE (out_sub, start),
      .end = GST_VIDEO_SUB_SCALE (out_sub, start + geometry->picture.size[other]),
      .size = GST_VIDEO_SUB_SCALE (out_sub, job->out.size[other]),
    };
  }
  memcpy (pass->taps.pad, job->pad, sizeof job->pad);
  pass->taps.pad[CUDARING_ALPHA] = 1;
  if (pass->raw_yuv)
    cudaring_colour_to_yuv (&job->out, pass->taps.pad);
}

static void
set_extent (CudaRingPass *pass, const CudaRingJob *job)
{
  pass->in.format.size[0] = extent_of (job, 0);
  pass->in.format.size[1] = extent_of (job, 1);
}

void
cudaring_pass_aim (CudaRingPass *pass, const CudaRingJob *job)
{
  set_extent (pass, job);
  set_axes (pass, job, FALSE);
  pass->strip_size =
      cudaring_taps_outline (&pass->taps, &pass->axes[0], &pass->axes[1], pass->shape.batch);
}

gboolean
cudaring_pass_has_halo (const CudaRingPass *pass, guint axis)
{
  return pass->out.sites[axis] == CUDARING_SITE_COSITED;
}

static void
add_pass (GArray *passes, const CudaRingJob *job, CudaRingPass pass)
{
  CudaRingFormat *in = &pass.in.format, *out = &pass.out.format;

  /* Alpha is carried only from where it has a meaning to where it is used. */
  if (in->opaque || (pass.n_stages == 0 && (out->opaque || !out->components[CUDARING_ALPHA].depth)))
    in->components[CUDARING_ALPHA].depth = 0;
  if (pass.n_stages == 0 && !in->components[CUDARING_ALPHA].depth)
    out->opaque = TRUE;
  pass.is_batched = job->is_batched;
  cudaring_pass_choose_shape (&pass, job->on_gpu);
  if (pass.roams)
    cudaring_pass_aim (&pass, job);
  g_array_append_val (passes, pass);
}

/* YUV to YUV at one size. Chroma is left alone along an axis on which both have it in one place. */
static void
plan_repacking (GArray *passes, const CudaRingJob *job, CudaRingPass pass)
{
  const CudaRingFormat *in = &pass.in.format, *out = &pass.out.format;

  for (guint i = 0; i < 2; i++) {
    pass.keeps[i] = in->sub[i] && out->sub[i] && in->cosited[i] == out->cosited[i];
    if (pass.keeps[i])
      pass.in.sites[i] = pass.out.sites[i] = CUDARING_SITE_NEAREST;
  }
  /* A halo is whole pixels. Repeating a sample and picking it again gives the same. */
  if (cudaring_pass_has_halo (&pass, 0) || cudaring_pass_has_halo (&pass, 1))
    pass.keeps[0] = pass.keeps[1] = FALSE;
  add_pass (passes, job, pass);
}

/* YUV to YUV at another size: luma, and then chroma at its own sites */
static void
plan_planes (GArray *passes, const CudaRingJob *job, CudaRingPass luma)
{
  const CudaRingComponent *out = job->out.components;
  gboolean splits = out[1].depth && (job->in.sub[0] || job->out.sub[0]);

  luma.shares_plane = splits && out[0].plane == out[1].plane;

  CudaRingPass chroma = luma;
  set_axes (&luma, job, FALSE);
  if (!splits) {
    add_pass (passes, job, luma);
    return;
  }
  drop_chroma (&luma.in);
  drop_chroma (&luma.out);
  add_pass (passes, job, luma);

  set_axes (&chroma, job, TRUE);
  keep_only_chroma (&chroma.in);
  keep_only_chroma (&chroma.out);
  add_pass (passes, job, chroma);
  if (job->on_gpu) {
    CudaRingPass *both = (CudaRingPass *) passes->data;

    both[0].has_twin = TRUE;
    cudaring_shapes_match (&both[0].shape, &both[1].shape);
  }
}

/* A stage that calls sample() computes its input anew for each call, unless a spare is cheaper. */
static gboolean
can_fuse (const CudaRingPass *pass, const CudaRingStage *stage)
{
  guint cost = CHROMA_COST * pass->in.format.sub[0] + STAGE_COST * pass->n_stages +
      GAMUT_COST * pass->has_gamut;

  if (pass->uses_previous && (stage->uses_previous || stage->samples))
    return FALSE;
  return !stage->samples ||
      (!pass->resamples && !pass->samples && (stage->samples - 1) * cost <= PASS_COST);
}

static void
plan_stages (GArray *passes, const CudaRingJob *job, const CudaRingChain *chain, CudaRingPass pass)
{
  if (moves_pixels (job))
    set_axes (&pass, job, FALSE);
  for (guint i = 0; i < chain->stages->len; i++) {
    const CudaRingStage *stage = &g_array_index (chain->stages, CudaRingStage, i);

    if (!can_fuse (&pass, stage)) {
      CudaRingPass next = {
        .in = make_spare (job, passes->len), .out = pass.out, .first_stage = i
      };

      pass.out = next.in;
      add_pass (passes, job, pass);
      pass = next;
    }
    pass.n_stages++;
    pass.samples += stage->samples;
    if (stage->samples)
      memcpy (pass.cell, stage->cell, sizeof pass.cell);
    pass.n_before_sampler += !pass.samples;
    pass.uses_previous |= stage->uses_previous;
  }
  if (pass.out.place != CUDARING_PLACE_TARGET)
    pass.out.place = CUDARING_PLACE_SPARE + passes->len % 2;
  add_pass (passes, job, pass);
}

static void
pass_clear (gpointer pass)
{
  g_clear_pointer (&((CudaRingPass *) pass)->tables, g_bytes_unref);
}

GArray *
cudaring_passes_plan (const CudaRingJob *job, const CudaRingChain *chain,
    const CudaRingFrames *frames, GError **error)
{
  g_autoptr (GArray) passes = g_array_new (FALSE, FALSE, sizeof (CudaRingPass));
  gboolean feeds_kernel = chain->kernel.name && !chain->kernel.in_place;
  CudaRingPass pass = {
    .in = make_end (job, &job->in, CUDARING_PLACE_SOURCE, &frames->in),
    .out = feeds_kernel ? make_end (job, &job->out, CUDARING_PLACE_SPARE, NULL)
                        : make_end (job, &job->out, CUDARING_PLACE_TARGET, &frames->out),
    .has_gamut = cudaring_colour_changes_gamut (&job->in, &job->out),
    .roams = job->roams,
  };

  g_array_set_clear_func (passes, pass_clear);
  if (feeds_kernel && chain->stages->len == 0 && cudaring_job_only_crops (job))
    return g_steal_pointer (&passes);
  if (pass.has_gamut && !cudaring_colour_get_gamut (&job->in, &job->out, &pass.gamut, error))
    return NULL;

  set_extent (&pass, job);
  pass.raw_yuv = chain->stages->len == 0 && !pass.has_gamut &&
      cudaring_colour_skips_matrix (&job->in, &job->out);
  if (pass.raw_yuv && job->out.family == CUDARING_FAMILY_GRAY)
    drop_chroma (&pass.in);

  if (!pass.raw_yuv)
    plan_stages (passes, job, chain, pass);
  else if (moves_pixels (job))
    plan_planes (passes, job, pass);
  else
    plan_repacking (passes, job, pass);
  return g_steal_pointer (&passes);
}
