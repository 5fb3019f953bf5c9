/* SPDX-License-Identifier: MIT */
#include "elements/stamper.h"

#include "kernel/text.h"

static const CudaRingKernelSource sources[] = {
  [CUDARING_STAMP_FILL] = { .name = "stamp_fill", .block = { 64, 4 }, .host_function = stamp_fill },
  [CUDARING_STAMP_CHECK] = { .name = "stamp_check",
      .block = { 64, 4 },
      .host_function = stamp_check },
};

void
cudaring_stamp_meta_register (void)
{
  if (!gst_meta_get_info (CUDARING_STAMP_META))
    gst_meta_register_custom_simple (CUDARING_STAMP_META);
}

gboolean
cudaring_stamper_prepare (
    CudaRingStamper *self, CudaRingStampJob job, const CudaRingSurface *surface, GError **error)
{
  gboolean changed;

  if (!cudaring_surface_update_device (surface, &self->device, &changed, error))
    return FALSE;
  if (changed)
    g_clear_pointer (&self->kernel, cudaring_kernel_unref);
  if (!self->kernel) {
    CudaRingKernelSource source = sources[job];

    source.text = cudaring_text_get_builtin ("stamp.h");
    self->kernel = cudaring_kernel_new (self->device, &source, error);
  }
  return self->kernel != NULL;
}

gboolean
cudaring_stamper_run (
    CudaRingStamper *self, const CudaRingSurface *surface, StampArgs *args, GError **error)
{
  guint width = 0, rows = 0;

  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (&surface->layout); i++) {
    CudaRingPlane plane = cudaring_layout_get_plane (&surface->layout, i);

    args->planes[i] =
        (StampPlane){ surface->data + plane.offset, plane.stride, plane.width, plane.rows };
    width = MAX (width, plane.width);
    rows += plane.rows;
  }
  return cudaring_kernel_launch (
      self->kernel, surface->stream, args, (width + STAMP_CELL - 1) / STAMP_CELL, rows, error);
}

void
cudaring_stamper_clear (CudaRingStamper *self)
{
  g_clear_pointer (&self->kernel, cudaring_kernel_unref);
  g_clear_pointer (&self->device, cudaring_device_unref);
}
