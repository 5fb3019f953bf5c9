/* SPDX-License-Identifier: MIT */
#include "cudaring/converter.h"

#include "cudaring/pool.h"
#include "cudaring/record.h"
#include "cudaring/report.h"
#include "ring/error.h"
#include "ring/wait.h"

void
cudaring_side_init (CudaRingSide *side, CudaRingConverter *converter)
{
  *side = (CudaRingSide){ .staging = cudaring_store_new (),
    .copier = cudaring_copier_new (converter->owner, converter->stats) };
}

void
cudaring_side_reset (CudaRingSide *side)
{
  cudaring_copier_reset (side->copier);
  cudaring_store_reset (side->staging, NULL);
  gst_clear_caps (&side->caps);
}

void
cudaring_side_clear (CudaRingSide *side)
{
  cudaring_copier_free (side->copier);
  cudaring_store_unref (side->staging);
  gst_clear_caps (&side->caps);
}

CudaRingConverter *
cudaring_converter_new (GstElement *owner)
{
  CudaRingConverter *self = g_new0 (CudaRingConverter, 1);

  self->owner = owner;
  self->stats = cudaring_stats_new ();
  self->serial = 1;
  cudaring_side_init (&self->out, self);
  return self;
}

static void
release_device (CudaRingConverter *self)
{
  if (self->fences)
    cudaring_fences_wait (self->fences, 0, CUDARING_FENCES_CLOSING_TIME);
  g_clear_pointer (&self->fences, cudaring_fences_unref);
  g_clear_pointer (&self->launcher, cudaring_launcher_unref);
  gst_clear_cuda_stream (&self->stream);
  g_clear_pointer (&self->device, cudaring_device_unref);
  self->downstream_has_stream = FALSE;
}

void
cudaring_converter_reset (CudaRingConverter *self)
{
  release_device (self);
  cudaring_side_reset (&self->out);
  g_clear_pointer (&self->chain, cudaring_chain_unref);
  g_clear_pointer (&self->proven, cudaring_chain_unref);
}

void
cudaring_converter_free (CudaRingConverter *self)
{
  cudaring_converter_reset (self);
  cudaring_side_clear (&self->out);
  cudaring_stats_free (self->stats);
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
}

void
cudaring_converter_prove (CudaRingConverter *self)
{
  replace_chain (&self->proven, self->chain);
}

gboolean
cudaring_converter_fall_back (CudaRingConverter *self, const GError *cause, GError **error)
{
  if (!self->proven || self->proven == self->chain) {
    g_propagate_error (error, g_error_copy (cause));
    return FALSE;
  }
  cudaring_report_warning (self->owner, CUDARING_KEEPS_RUNNING "%s", cause->message);
  replace_chain (&self->chain, self->proven);
  return TRUE;
}

void
cudaring_converter_set_look (CudaRingConverter *self, const CudaRingLook *look)
{
  self->look = *look;
  self->serial = MAX (self->serial + 1, 1);
}

gboolean
cudaring_converter_set_caps (CudaRingConverter *self, GstCaps *caps, GError **error)
{
  self->serial = MAX (self->serial + 1, 1);
  gst_caps_replace (&self->out.caps, caps);
  /* What is wrong with a tensor depends on the look. */
  return cudaring_layout_from_caps (&self->out.info, caps) || cudaring_caps_are_tensor (caps) ||
      cudaring_fail (
          error, CUDARING_ERROR_INVALID, "The caps do not describe frames of under 4 GiB.");
}

gboolean
cudaring_converter_get_format (
    CudaRingConverter *self, CudaRingFormat *format, guint *n_pictures, GError **error)
{
  if (cudaring_caps_are_tensor (self->out.caps))
    return cudaring_format_from_tensor (
        format, gst_caps_get_structure (self->out.caps, 0), &self->look.tensor, n_pictures, error);
  cudaring_format_from_video (format, &self->out.info);
  return cudaring_tensor_style_is_plain (&self->look.tensor) ||
      cudaring_fail (error, CUDARING_ERROR_INVALID,
          "`layout`, `channel-order`, `mean` and `std` are for tensors. Put tensor/strided caps "
          "after the filter.");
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
cudaring_converter_set_device (CudaRingConverter *self, CudaRingDevice *device, GError **error)
{
  if (self->device && self->device->context == device->context)
    return TRUE;
  release_device (self);
  if (!cudaring_device_new_stream (device, &self->stream, error))
    return FALSE;
  self->device = cudaring_device_ref (device);
  self->launcher = cudaring_launcher_new (device);
  self->launcher->stream = self->stream;
  self->fences = cudaring_fences_new (NULL);
  return TRUE;
}

gboolean
cudaring_converter_decide_pool (
    CudaRingConverter *self, CudaRingDevice *device, GstQuery *query, GError **error)
{
  if (!cudaring_converter_set_device (self, device, error))
    return FALSE;

  GstCudaStream *theirs = cudaring_query_get_stream (query);
  self->downstream_has_stream = theirs && theirs->context == device->context;
  /* The staging frames, tables and spares were last used on the old one. */
  gboolean ok =
      !self->downstream_has_stream || cudaring_device_order (device, theirs, self->stream, error);
  if (self->downstream_has_stream) {
    gst_clear_cuda_stream (&self->stream);
    self->launcher->stream = self->stream = g_steal_pointer (&theirs);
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
  GstVideoInfo info;
  GstCaps *caps;

  gst_query_parse_allocation (query, &caps, NULL);
  if (caps && self->device && self->device->context && cudaring_layout_from_caps (&info, caps)) {
    CudaRingSlotFormat format = slot_format (self, &info, cudaring_caps_are_cuda (caps));

    cudaring_pool_offer (query, caps, NULL, &format, self->owner);
  }
}

GstBuffer *
cudaring_converter_stage (CudaRingConverter *self, CudaRingSide *side, const GstVideoInfo *info,
    GstBuffer *buffer, GError **error)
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

gboolean
cudaring_converter_await_target (
    CudaRingConverter *self, const CudaRingSurface *target, GError **error)
{
  CudaRingLoan *loan =
      target->cuda ? cudaring_loan_from_memory (GST_MEMORY_CAST (target->cuda)) : NULL;

  if (loan && loan->fenced && !cudaring_event_hold_up (&loan->released, self->stream, error))
    return FALSE;

  /* Upstream's elements let go of a frame that they have only queued the reading of. */
  if (loan && !loan->fenced && !self->downstream_has_stream &&
      g_atomic_int_compare_and_exchange (&loan->read_on_gpu, TRUE, FALSE))
    return cudaring_device_order (self->device, self->stream, NULL, error);
  return !target->stream ||
      cudaring_device_order (self->device, self->stream, target->stream, error);
}

/* Memory with no stream must be complete when it is pushed. */
gboolean
cudaring_converter_hand_over (
    CudaRingConverter *self, const CudaRingSurface *target, GError **error)
{
  return target->stream ? cudaring_device_order (self->device, target->stream, self->stream, error)
                        : cudaring_device_sync (self->device, self->stream, error);
}

void
cudaring_converter_count (CudaRingConverter *self, guint64 start)
{
  CudaRingLauncher *launcher = self->launcher;

  g_atomic_int_set (&self->n_launches, launcher ? launcher->n_launches : 0);
  if (launcher) {
    g_atomic_int_set (&self->n_kernels, launcher->n_kernels);
    launcher->n_launches = 0;
  }
  cudaring_stats_count (self->stats, CUDARING_COUNT_DELIVERED, 1);
  if (start > 0)
    cudaring_stats_time (self->stats, CUDARING_TIME_PUBLISH, cudaring_now () - start);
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
