/* SPDX-License-Identifier: MIT */
#include "elements/stamper.h"

/* The text of the header that is compiled in above, for NVRTC */
__asm__ (".pushsection .rodata\n"
         "stamp_text: .incbin \"" SOURCE_ROOT "/kernels/stamp.h\"\n"
         ".byte 0\n"
         ".popsection");
extern const gchar stamp_text[] __attribute__ ((visibility ("hidden")));

static const CudaRingKernelSource sources[] = {
  [CUDARING_STAMP_FILL] = { "stamp_fill", stamp_text, stamp_fill },
  [CUDARING_STAMP_CHECK] = { "stamp_check", stamp_text, stamp_check },
};

void
cudaring_stamp_meta_register (void)
{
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
    g_clear_pointer (&self->kernel, cudaring_kernel_free);
  if (!self->kernel)
    self->kernel = cudaring_kernel_new (self->device, &sources[job], error);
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
  g_clear_pointer (&self->kernel, cudaring_kernel_free);
  g_clear_pointer (&self->device, cudaring_device_unref);
}
