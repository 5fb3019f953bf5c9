/* SPDX-License-Identifier: MIT */
#include "cudaring/converter.h"

#include "cudaring/copier.h"
#include "cudaring/pool.h"
#include "cudaring/record.h"
#include "cudaring/remap.h"
#include "cudaring/report.h"
#include "cudaring/stats.h"
#include "cudaring/surface.h"
#include "device/fences.h"
#include "kernel/program.h"
#include "ring/error.h"
#include "ring/wait.h"

/* The input or the output */
typedef struct {
  GstCaps *caps;
  GstVideoInfo info;
  CudaRingStore *staging; /* for frames that the device cannot use where they lie */
  CudaRingCopier *copier;
} Side;

struct CudaRingConverter {
  GstElement *owner;
  CudaRingStats *stats;
  gint n_launches, n_kernels; /* atomic */

  CudaRingLook look;
  CudaRingChain *chain, *proven; /* the latter has run */
  Side in, out;
  CudaRingBox visible; /* of the last input */
  CudaRingJob job;
  gboolean has_job, program_has_job;
  gint64 n_frames;

  CudaRingDevice *device;
  GstCudaStream *stream;
  gboolean downstream_has_stream;
  CudaRingProgram *program;
  CudaRingFences *fences;
  GArray *boxes;
};

CudaRingConverter *
cudaring_converter_new (GstElement *owner)
{
  CudaRingConverter *self = g_new0 (CudaRingConverter, 1);

  self->owner = owner;
  self->stats = cudaring_stats_new ();
  self->in.copier = cudaring_copier_new (owner, self->stats);
  self->out.copier = cudaring_copier_new (owner, self->stats);
  self->boxes = g_array_new (FALSE, FALSE, sizeof (CudaRingLabelledBox));
  return self;
}

static void
release_staging (Side *side)
{
  cudaring_copier_reset (side->copier);
  g_clear_pointer (&side->staging, cudaring_store_unref);
}

static void
release_device (CudaRingConverter *self)
{
  if (self->fences)
    cudaring_fences_wait (self->fences, 0, CUDARING_FENCES_CLOSING_TIME);
  g_clear_pointer (&self->fences, cudaring_fences_unref);
  g_clear_pointer (&self->program, cudaring_program_free);
  release_staging (&self->in);
  release_staging (&self->out);
  gst_clear_cuda_stream (&self->stream);
  g_clear_pointer (&self->device, cudaring_device_unref);
  self->program_has_job = FALSE;
}

void
cudaring_converter_reset (CudaRingConverter *self)
{
  release_device (self);
  g_clear_pointer (&self->chain, cudaring_chain_unref);
  g_clear_pointer (&self->proven, cudaring_chain_unref);
  gst_clear_caps (&self->in.caps);
  gst_clear_caps (&self->out.caps);
  self->has_job = FALSE;
  self->n_frames = 0;
}

void
cudaring_converter_free (CudaRingConverter *self)
{
  cudaring_converter_reset (self);
  cudaring_copier_free (self->in.copier);
  cudaring_copier_free (self->out.copier);
  cudaring_stats_free (self->stats);
  g_array_unref (self->boxes);
  g_free (self);
}

static void
replace_chain (CudaRingChain **place, CudaRingChain *chain)
{
  if (*place == chain)
    return;
  g_clear_pointer (place, cudaring_chain_unref);
  *place = cudaring_chain_ref (chain);
}

void
cudaring_converter_set_chain (CudaRingConverter *self, CudaRingChain *chain)
{
  if (!self->chain) {
    cudaring_stats_reset (self->stats);
    g_atomic_int_set (&self->n_launches, 0);
    g_atomic_int_set (&self->n_kernels, 0);
  }
  replace_chain (&self->chain, chain);
  self->program_has_job = FALSE;
}

void
cudaring_converter_set_look (CudaRingConverter *self, const CudaRingLook *look)
{
  self->look = *look;
  self->has_job = FALSE;
}

void
cudaring_converter_flush (CudaRingConverter *self)
{
  if (self->program)
    cudaring_program_forget (self->program);
}

static gboolean
make_job (CudaRingConverter *self, GError **error)
{
  CudaRingJob *job = &self->job;
  const CudaRingBox *visible = &self->visible;

  self->program_has_job = FALSE;
  cudaring_format_from_video (&job->in, &self->in.info);
  if (!cudaring_caps_are_tensor (self->out.caps) &&
      !cudaring_tensor_style_is_plain (&self->look.tensor))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "`layout`, `channel-order`, `mean` and `std` are for tensors. Put tensor/strided caps "
        "after the filter.");
  if (!cudaring_caps_are_tensor (self->out.caps))
    cudaring_format_from_video (&job->out, &self->out.info);
  else if (!cudaring_format_from_tensor (
               &job->out, gst_caps_get_structure (self->out.caps, 0), &self->look.tensor, error))
    return FALSE;
  job->method = self->look.method;
  memcpy (job->pad, self->look.pad, sizeof job->pad);
  self->has_job = cudaring_geometry_init (
      &job->geometry, &self->look.framing, &job->in, visible, &job->out, error);
  return self->has_job;
}

gboolean
cudaring_converter_set_caps (CudaRingConverter *self, GstCaps *in, GstCaps *out, GError **error)
{
  gboolean are_valid = cudaring_layout_from_caps (&self->in.info, in) &&
      (cudaring_layout_from_caps (&self->out.info, out) || cudaring_caps_are_tensor (out));

  gst_clear_caps (&self->in.caps);
  self->has_job = FALSE;
  if (!are_valid)
    return cudaring_fail (
        error, CUDARING_ERROR_INVALID, "The caps do not describe frames of under 4 GiB.");
  gst_caps_replace (&self->in.caps, in);
  gst_caps_replace (&self->out.caps, out);
  self->visible = (CudaRingBox){ .size = { self->in.info.width, self->in.info.height } };
  return make_job (self, error);
}

static gboolean
update_job (CudaRingConverter *self, GstBuffer *buffer, GError **error)
{
  const GstVideoCropMeta *crop = buffer ? gst_buffer_get_video_crop_meta (buffer) : NULL;
  CudaRingBox visible = buffer
      ? (CudaRingBox){ .size = { self->in.info.width, self->in.info.height } }
      : self->visible;

  if (crop && crop->width > 0 && crop->height > 0) {
    const GstVideoMeta *meta = gst_buffer_get_video_meta (buffer);
    guint width = meta ? meta->width : (guint) visible.size[0],
          height = meta ? meta->height : (guint) visible.size[1];

    if ((guint64) crop->x + crop->width > MIN (width, CUDARING_MAX_SIDE) ||
        (guint64) crop->y + crop->height > MIN (height, CUDARING_MAX_SIDE))
      return cudaring_fail (error, CUDARING_ERROR_INVALID,
          "A crop meta of %ux%u at %u,%u reaches outside its %ux%u frame.", crop->width,
          crop->height, crop->x, crop->y, width, height);
    visible = (CudaRingBox){ { (gint) crop->x, (gint) crop->y },
      { (gint) crop->width, (gint) crop->height } };
  }
  if (self->has_job && memcmp (&visible, &self->visible, sizeof visible) == 0)
    return TRUE;
  self->visible = visible;
  return make_job (self, error);
}

static gboolean
keeps_frame (CudaRingConverter *self, GstBuffer *buffer)
{
  const CudaRingJob *job = &self->job;

  return self->in.caps && self->chain->stages->len == 0 &&
      self->in.info.finfo == self->out.info.finfo && update_job (self, buffer, NULL) &&
      job->geometry.source.start[0] == 0 && job->geometry.source.start[1] == 0 &&
      cudaring_format_equal (&job->in, &job->out) && cudaring_job_only_crops (job) &&
      cudaring_caps_are_cuda (self->in.caps) == cudaring_caps_are_cuda (self->out.caps);
}

gboolean
cudaring_converter_is_idle (CudaRingConverter *self, GstBuffer *buffer)
{
  return cudaring_chain_is_empty (self->chain) && keeps_frame (self, buffer);
}

gboolean
cudaring_converter_is_plain (CudaRingConverter *self, GstBuffer *buffer)
{
  return cudaring_caps_are_cuda (self->in.caps) ||
      cudaring_buffer_has_layout (buffer, &self->in.info);
}

void
cudaring_converter_pass (CudaRingConverter *self)
{
  replace_chain (&self->proven, self->chain);
  self->n_frames++;
  g_atomic_int_set (&self->n_launches, 0);
  cudaring_stats_count (self->stats, CUDARING_COUNT_DELIVERED, 1);
}

gboolean
cudaring_converter_works_in_place (CudaRingConverter *self, GstBuffer *buffer)
{
  GstCudaMemory *memory =
      self->chain->kernel.in_place ? cudaring_buffer_get_cuda_memory (buffer) : NULL;

  /* All that may read it, before us and after, must be on our stream. Around a tee it is not. */
  return memory && self->downstream_has_stream && self->chain == self->proven &&
      gst_cuda_memory_get_stream (memory) == self->stream && gst_buffer_is_writable (buffer) &&
      gst_memory_is_writable (GST_MEMORY_CAST (memory)) && !GST_MEMORY_IS_READONLY (memory) &&
      keeps_frame (self, buffer);
}

/* For frames on the device or, if not @on_device, as near to it as system memory gets */
static CudaRingSlotFormat
slot_format (const CudaRingConverter *self, const GstVideoInfo *info, gboolean on_device)
{
  CudaRingSlotFormat format = { self->device, CUDARING_MEMORY_HOST, *info,
    self->device->context && on_device, self->stream };

  if (self->device->context)
    format.memory = on_device ? CUDARING_MEMORY_PRIVATE : CUDARING_MEMORY_MAPPED;
  return format;
}

gboolean
cudaring_converter_decide_pool (
    CudaRingConverter *self, CudaRingDevice *device, GstQuery *query, GError **error)
{
  if (!self->device || self->device->context != device->context) {
    release_device (self);
    if (!cudaring_device_new_stream (device, &self->stream, error))
      return FALSE;
    self->device = cudaring_device_ref (device);
    self->program = cudaring_program_new (device);
    self->fences = cudaring_fences_new (NULL);
    self->in.staging = cudaring_store_new ();
    self->out.staging = cudaring_store_new ();
  }

  GstCudaStream *theirs = cudaring_query_get_stream (query);
  self->downstream_has_stream = theirs && theirs->context == device->context;
  /* The staging frames, tables and spares were last used on the old one. */
  gboolean ok =
      !self->downstream_has_stream || cudaring_device_order (device, theirs, self->stream, error);
  if (self->downstream_has_stream) {
    gst_clear_cuda_stream (&self->stream);
    self->stream = g_steal_pointer (&theirs);
  }
  gst_clear_cuda_stream (&theirs);

  CudaRingSlotFormat format =
      slot_format (self, &self->out.info, cudaring_caps_are_cuda (self->out.caps));
  cudaring_stats_set_device (self->stats, GST_OBJECT (self->owner), device, format.memory);
  return ok &&
      cudaring_pool_decide (query, &format, CUDARING_FILLED_BY_KERNELS, self->owner, error);
}

void
cudaring_converter_offer_pool (CudaRingConverter *self, GstQuery *query)
{
  GstCaps *caps;

  gst_query_parse_allocation (query, &caps, NULL);
  if (caps && self->device && self->device->context) {
    CudaRingSlotFormat format = slot_format (self, &self->in.info, cudaring_caps_are_cuda (caps));

    cudaring_pool_offer (query, caps, NULL, &format, self->owner);
  }
}

/* @buffer itself if the device can use it, or else one that it can */
static GstBuffer *
stage (CudaRingConverter *self, Side *side, const GstVideoInfo *info, GstBuffer *buffer,
    GError **error)
{
  const GstCudaMemory *memory = cudaring_buffer_get_cuda_memory (buffer);

  if ((memory ? memory->context : NULL) == self->device->context)
    return buffer;

  CudaRingSlotFormat format = slot_format (self, info, TRUE);
  cudaring_layout_make_pitched (&format.layout);
  /* A small input is written and read on our stream alone. */
  cudaring_store_set_fenced (
      side->staging, side == &self->out || info->size >= CUDARING_WORTH_A_STREAM);
  cudaring_stats_count (self->stats, CUDARING_COUNT_COPIED, 1);
  return cudaring_store_acquire (side->staging, &format, error);
}

static void
describe (const CudaRingSurface *surface, const CudaRingFormat *format, CudaRingImage *image)
{
  if (format->is_tensor) {
    cudaring_format_lay_out (format, surface->data, image);
    return;
  }
  *image = (CudaRingImage){ .width = format->size[0], .height = format->size[1] };
  for (guint p = 0; p < GST_VIDEO_INFO_N_PLANES (&surface->layout); p++) {
    image->data[p] = (guint8 *) ((guintptr) surface->data + surface->layout.offset[p]);
    image->pitch[p] = surface->layout.stride[p];
  }
}

static gboolean
prepare (CudaRingConverter *self, const CudaRingFrames *frames, GError **error)
{
  if (!self->program_has_job)
    cudaring_program_set_job (self->program, &self->job, self->chain);
  self->program_has_job = TRUE;
  return cudaring_program_prepare (self->program, self->stream, frames, error);
}

static gboolean
prepare_or_fall_back (CudaRingConverter *self, const CudaRingFrames *frames, GError **error)
{
  g_autoptr (GError) cause = NULL;

  if (!self->proven || self->proven == self->chain) {
    if (!prepare (self, frames, error))
      return FALSE;
  } else if (!prepare (self, frames, &cause)) {
    cudaring_report_warning (self->owner, CUDARING_KEEPS_RUNNING "%s", cause->message);
    cudaring_converter_set_chain (self, self->proven);
    if (!prepare (self, frames, error))
      return FALSE;
  }
  replace_chain (&self->proven, self->chain);
  return TRUE;
}

/* Makes our stream wait for whoever last used the two frames on another. */
static gboolean
wait_for_others (
    CudaRingConverter *self, const CudaRingSurface *from, const CudaRingSurface *to, GError **error)
{
  CudaRingLoan *loan =
      to->cuda && from != to ? cudaring_loan_from_memory (GST_MEMORY_CAST (to->cuda)) : NULL;

  if (loan && loan->fenced && !cudaring_event_hold_up (&loan->released, self->stream, error))
    return FALSE;

  /* Upstream's elements let go of a frame that they have only queued the reading of. */
  if (loan && !loan->fenced && !self->downstream_has_stream &&
      g_atomic_int_compare_and_exchange (&loan->read_on_gpu, TRUE, FALSE))
    return cudaring_device_order (self->device, self->stream, NULL, error);
  return cudaring_surface_await (from, self->device, self->stream, error) &&
      (!to->stream || cudaring_device_order (self->device, self->stream, to->stream, error));
}

static gboolean
launch (CudaRingConverter *self, const GstVideoInfo *in_info, GstBuffer *in, GstBuffer *out,
    GstBuffer *with_metas, gdouble seconds, GError **error)
{
  g_auto (CudaRingSurface) source = {}, to = {};
  const CudaRingSurface *from = in == out ? &to : &source;
  CudaRingFrames frames = { .t = seconds, .frame = self->n_frames };

  if ((in != out && !cudaring_surface_map (&source, in, in_info, GST_MAP_READ, error)) ||
      !cudaring_surface_map (
          &to, out, &self->out.info, in == out ? GST_MAP_READWRITE : GST_MAP_WRITE, error))
    return FALSE;
  describe (from, &self->job.in, &frames.in);
  describe (&to, &self->job.out, &frames.out);
  if (!prepare_or_fall_back (self, &frames, error))
    return FALSE;
  if (self->chain->uses_regions)
    cudaring_metas_get_boxes (with_metas, &self->job, self->boxes);

  /* Memory with no stream must be complete when it is pushed. */
  return wait_for_others (self, from, &to, error) &&
      cudaring_program_run (self->program, self->boxes, error) &&
      (to.stream ? cudaring_device_order (self->device, to.stream, self->stream, error)
                 : cudaring_device_sync (self->device, self->stream, error));
}

static void
count_frame (CudaRingConverter *self, guint64 start)
{
  guint n_launches, n_kernels;

  self->n_frames++;
  cudaring_program_count (self->program, &n_launches, &n_kernels);
  g_atomic_int_set (&self->n_launches, n_launches);
  g_atomic_int_set (&self->n_kernels, n_kernels);
  cudaring_stats_count (self->stats, CUDARING_COUNT_DELIVERED, 1);
  cudaring_stats_time (self->stats, CUDARING_TIME_PUBLISH, cudaring_now () - start);
}

gboolean
cudaring_converter_run (
    CudaRingConverter *self, GstBuffer *in, GstBuffer *out, gdouble seconds, GError **error)
{
  guint64 start = cudaring_now ();

  if (!update_job (self, in, error))
    return FALSE;

  /* With a crop meta, the frame may be larger than its caps say. */
  GstVideoInfo in_info = self->in.info;
  gint width = self->visible.start[0] + self->visible.size[0],
       height = self->visible.start[1] + self->visible.size[1];
  if (width > in_info.width || height > in_info.height)
    gst_video_info_set_format (&in_info, GST_VIDEO_INFO_FORMAT (&self->in.info),
        MAX (width, in_info.width), MAX (height, in_info.height));

  GstBuffer *from = stage (self, &self->in, &in_info, in, error);
  GstBuffer *to = from ? stage (self, &self->out, &self->out.info, out, error) : NULL;
  gboolean ok = to &&
      (from == in || cudaring_copier_copy (self->in.copier, &in_info, in, from, error)) &&
      launch (self, &in_info, from, to, in, seconds, error) &&
      (to == out || cudaring_copier_copy (self->out.copier, &self->out.info, to, out, error));

  if (ok) {
    cudaring_metas_remap (in, out, &self->job);
    count_frame (self, start);
  }
  if (to && to != out)
    gst_buffer_unref (to);
  if (from && from != in)
    gst_buffer_unref (from);
  if (self->device->context && from == in)
    cudaring_buffer_hold_until_read (in, self->fences, self->device, self->stream);
  return ok;
}

GstStructure *
cudaring_converter_get_stats (CudaRingConverter *self)
{
  GstStructure *stats = cudaring_stats_to_structure (self->stats, 0);

  gst_structure_set (stats, "launches", G_TYPE_UINT64,
      (guint64) g_atomic_int_get (&self->n_launches), "kernels", G_TYPE_UINT64,
      (guint64) g_atomic_int_get (&self->n_kernels), NULL);
  return stats;
}
