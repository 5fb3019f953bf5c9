/* SPDX-License-Identifier: MIT */
#include "ring/error.h"

#include <errno.h>

GQuark
cudaring_error_quark (void)
{
  return g_quark_from_static_string ("cudaring-error-quark");
}

void
cudaring_set_error (GError **error, CudaRingError code, const gchar *format, ...)
{
  va_list args;

  va_start (args, format);
  g_propagate_error (error, g_error_new_valist (CUDARING_ERROR, code, format, args));
  va_end (args);
}

void
cudaring_set_errno_error (GError **error, const gchar *format, ...)
{
  int number = errno;
  CudaRingError code = CUDARING_ERROR_FAILED;
  va_list args;

  if (number == EACCES || number == EPERM)
    code = CUDARING_ERROR_DENIED;
  else if (number == ENOMEM || number == ENOSPC)
    code = CUDARING_ERROR_NO_MEMORY;

  va_start (args, format);
  g_autofree gchar *what = g_strdup_vprintf (format, args);
  va_end (args);
  cudaring_set_error (error, code, "%s: %s.", what, g_strerror (number));
}
