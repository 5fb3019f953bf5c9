/* SPDX-License-Identifier: MIT */
#include "cudaring/input.h"

#include "cudaring/record.h"
#include "cudaring/remap.h"
#include "ring/error.h"
#include "ring/wait.h"

void
cudaring_input_init (CudaRingInput *self, CudaRingConverter *converter)
{
  *self = (CudaRingInput){ .converter = converter,
    .boxes = g_array_new (FALSE, FALSE, sizeof (CudaRingLabelledBox)) };
  cudaring_side_init (&self->side, converter);
}

void
cudaring_input_reset (CudaRingInput *self)
{
  g_clear_pointer (&self->program, cudaring_program_free);
  cudaring_side_reset (&self->side);
  self->job_serial = 0;
  self->n_frames = 0;
}

void
cudaring_input_clear (CudaRingInput *self)
{
  cudaring_input_reset (self);
  cudaring_side_clear (&self->side);
  g_array_unref (self->boxes);
}

void
cudaring_input_flush (CudaRingInput *self)
{
  if (self->program)
    cudaring_program_forget (self->program);
}

static gboolean
frame_region (CudaRingInput *self, const CudaRingBox *region, GError **error)
{
  CudaRingJob *job = &self->job;

  return cudaring_geometry_init (
      &job->geometry, &self->converter->look.framing, &job->in, region, &job->out, error);
}

static gboolean
make_job (CudaRingInput *self, GError **error)
{
  const CudaRingLook *look = &self->converter->look;
  CudaRingJob *job = &self->job;

  self->job_serial = 0;
  self->chain = NULL;
  cudaring_format_from_video (&job->in, &self->side.info);
  job->method = look->method;
  memcpy (job->pad, look->pad, sizeof job->pad);
  if (!cudaring_converter_get_format (
          self->converter, &job->out, job->is_batched ? &(guint){ 0 } : NULL, error) ||
      !frame_region (self, &self->visible, error))
    return FALSE;
  self->job_serial = self->converter->serial;
  return TRUE;
}

static CudaRingBox
whole_frame (const CudaRingInput *self)
{
  return (CudaRingBox){ .size = { self->side.info.width, self->side.info.height } };
}

gboolean
cudaring_input_set_caps (CudaRingInput *self, GstCaps *caps, GError **error)
{
  gst_clear_caps (&self->side.caps);
  if (!cudaring_layout_from_caps (&self->side.info, caps))
    return cudaring_fail (
        error, CUDARING_ERROR_INVALID, "The caps do not describe frames of under 4 GiB.");
  self->visible = whole_frame (self);
  self->side.caps = make_job (self, error) ? gst_caps_ref (caps) : NULL;
  return self->side.caps != NULL;
}

gboolean
cudaring_input_update (CudaRingInput *self, GstBuffer *buffer, GError **error)
{
  const GstVideoCropMeta *crop = buffer ? gst_buffer_get_video_crop_meta (buffer) : NULL;
  CudaRingBox visible = buffer ? whole_frame (self) : self->visible;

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
  if (self->job_serial == self->converter->serial &&
      memcmp (&visible, &self->visible, sizeof visible) == 0)
    return TRUE;
  self->visible = visible;
  return make_job (self, error);
}

gboolean
cudaring_input_read (
    CudaRingInput *self, GstBuffer *buffer, CudaRingReading *reading, GError **error)
{
  CudaRingConverter *converter = self->converter;
  GstVideoInfo info = self->side.info;
  gint width = self->visible.start[0] + self->visible.size[0],
       height = self->visible.start[1] + self->visible.size[1];

  /* With a crop meta, the frame may be larger than its caps say. */
  if (width > info.width || height > info.height)
    gst_video_info_set_format (&info, GST_VIDEO_INFO_FORMAT (&self->side.info),
        MAX (width, info.width), MAX (height, info.height));

  GstBuffer *near = cudaring_converter_stage (converter, &self->side, &info, buffer, error);
  reading->buffer = buffer;
  reading->copy = near != buffer ? near : NULL;
  return near &&
      (near == buffer || cudaring_copier_copy (self->side.copier, &info, buffer, near, error)) &&
      cudaring_surface_map (&reading->surface, near, &info, GST_MAP_READ, error) &&
      cudaring_surface_await (&reading->surface, converter->device, converter->stream, error);
}

void
cudaring_reading_clear (CudaRingReading *reading)
{
  cudaring_surface_unmap (&reading->surface);
  gst_clear_buffer (&reading->copy);
  reading->buffer = NULL;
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
prepare (CudaRingInput *self, const CudaRingFrames *frames, GError **error)
{
  CudaRingConverter *converter = self->converter;

  if (!self->program || self->launcher != converter->launcher) {
    g_clear_pointer (&self->program, cudaring_program_free);
    self->program = cudaring_program_new (converter->launcher);
    self->launcher = converter->launcher;
    self->chain = NULL;
  }
  if (self->chain != converter->chain)
    cudaring_program_set_job (self->program, &self->job, converter->chain);
  else if (self->job.roams)
    cudaring_program_aim (self->program, &self->job.geometry);
  self->chain = converter->chain;
  return cudaring_program_prepare (self->program, frames, error);
}

static gboolean
prepare_or_fall_back (CudaRingInput *self, const CudaRingFrames *frames, GError **error)
{
  CudaRingConverter *converter = self->converter;
  g_autoptr (GError) cause = NULL;

  if (!prepare (self, frames, &cause) &&
      (!cudaring_converter_fall_back (converter, cause, error) || !prepare (self, frames, error)))
    return FALSE;
  cudaring_converter_prove (converter);
  return TRUE;
}

gboolean
cudaring_input_draw (CudaRingInput *self, const CudaRingReading *reading, const CudaRingBox *region,
    const CudaRingImage *target, gdouble seconds, GError **error)
{
  CudaRingFrames frames = { .out = *target, .t = seconds, .frame = self->n_frames };

  describe (&reading->surface, &self->job.in, &frames.in);
  if ((self->job.roams && !frame_region (self, region, error)) ||
      !prepare_or_fall_back (self, &frames, error))
    return FALSE;
  if (self->chain->uses_regions)
    cudaring_metas_get_boxes (reading->buffer, &self->job, self->boxes);
  return cudaring_program_run (self->program, self->boxes, error);
}

static gboolean
keeps_frame (CudaRingInput *self, GstBuffer *buffer)
{
  const CudaRingSide *in = &self->side, *out = &self->converter->out;
  const CudaRingJob *job = &self->job;

  return in->caps && self->converter->chain->stages->len == 0 &&
      in->info.finfo == out->info.finfo && cudaring_input_update (self, buffer, NULL) &&
      job->geometry.source.start[0] == 0 && job->geometry.source.start[1] == 0 &&
      cudaring_format_equal (&job->in, &job->out) && cudaring_job_only_crops (job) &&
      cudaring_caps_are_cuda (in->caps) == cudaring_caps_are_cuda (out->caps);
}

gboolean
cudaring_input_is_idle (CudaRingInput *self, GstBuffer *buffer)
{
  return cudaring_chain_is_empty (self->converter->chain) && keeps_frame (self, buffer);
}

gboolean
cudaring_input_is_plain (CudaRingInput *self, GstBuffer *buffer)
{
  return cudaring_caps_are_cuda (self->side.caps) ||
      cudaring_buffer_has_layout (buffer, &self->side.info);
}

void
cudaring_input_pass (CudaRingInput *self)
{
  cudaring_converter_prove (self->converter);
  cudaring_converter_count (self->converter, 0);
  self->n_frames++;
}

gboolean
cudaring_input_works_in_place (CudaRingInput *self, GstBuffer *buffer)
{
  const CudaRingConverter *converter = self->converter;
  GstCudaMemory *memory =
      converter->chain->kernel.in_place ? cudaring_buffer_get_cuda_memory (buffer) : NULL;

  /* All that may read it, before us and after, must be on our stream. Around a tee it is not. */
  return memory && converter->downstream_has_stream && converter->chain == converter->proven &&
      gst_cuda_memory_get_stream (memory) == converter->stream && gst_buffer_is_writable (buffer) &&
      gst_memory_is_writable (GST_MEMORY_CAST (memory)) && !GST_MEMORY_IS_READONLY (memory) &&
      keeps_frame (self, buffer);
}

static gboolean
convert_in_place (CudaRingInput *self, GstBuffer *buffer, gdouble seconds, GError **error)
{
  g_auto (CudaRingReading) reading = { .buffer = buffer };
  CudaRingImage image;

  if (!cudaring_surface_map (
          &reading.surface, buffer, &self->converter->out.info, GST_MAP_READWRITE, error))
    return FALSE;
  describe (&reading.surface, &self->job.out, &image);
  return cudaring_input_draw (self, &reading, NULL, &image, seconds, error);
}

static gboolean
draw_onto (CudaRingInput *self, const CudaRingReading *reading, GstBuffer *buffer, gdouble seconds,
    GError **error)
{
  CudaRingConverter *converter = self->converter;
  g_auto (CudaRingSurface) target = {};
  CudaRingImage image;

  if (!cudaring_surface_map (&target, buffer, &converter->out.info, GST_MAP_WRITE, error))
    return FALSE;
  describe (&target, &self->job.out, &image);
  return cudaring_converter_await_target (converter, &target, error) &&
      cudaring_input_draw (self, reading, NULL, &image, seconds, error) &&
      cudaring_converter_hand_over (converter, &target, error);
}

static gboolean
convert_apart (CudaRingInput *self, GstBuffer *in, GstBuffer *out, gdouble seconds, GError **error)
{
  CudaRingConverter *converter = self->converter;
  CudaRingSide *side = &converter->out;
  CudaRingReading reading = {};
  GstBuffer *to = cudaring_converter_stage (converter, side, &side->info, out, error);
  gboolean ok = to && cudaring_input_read (self, in, &reading, error) &&
      draw_onto (self, &reading, to, seconds, error) &&
      (to == out || cudaring_copier_copy (side->copier, &side->info, to, out, error));
  gboolean is_read = converter->device->context && !reading.copy;

  if (to && to != out)
    gst_buffer_unref (to);
  cudaring_reading_clear (&reading);
  if (is_read)
    cudaring_buffer_hold_until_read (in, converter->fences, converter->device, converter->stream);
  return ok;
}

gboolean
cudaring_input_convert (
    CudaRingInput *self, GstBuffer *in, GstBuffer *out, gdouble seconds, GError **error)
{
  guint64 start = cudaring_now ();

  if (!cudaring_input_update (self, in, error) ||
      !(in == out ? convert_in_place (self, in, seconds, error)
                  : convert_apart (self, in, out, seconds, error)))
    return FALSE;
  cudaring_metas_remap (in, out, &self->job);
  cudaring_converter_count (self->converter, start);
  self->n_frames++;
  return TRUE;
}
