/* SPDX-License-Identifier: MIT */
#include "cudaring/eglpair.h"

#include "ring/error.h"

gboolean
cudaring_egl_check_write_back (gboolean write_back, gboolean mailbox, GError **error)
{
  return !write_back || !mailbox ||
      cudaring_fail (error, CUDARING_ERROR_INVALID,
          "`write-back` needs mode=fifo, since a mailbox also returns frames that nobody has "
          "seen.");
}

gboolean
cudaring_egl_options_check (const CudaRingEglOptions *self, gint id, GError **error)
{
  if (!self->display != !self->stream)
    return cudaring_fail (
        error, CUDARING_ERROR_INVALID, "Set both `egl-display` and `egl-stream`, or neither.");
  return cudaring_egl_check_write_back (self->write_back, self->mailbox, error) &&
      cudaring_egl_check (id, self->display, error);
}
