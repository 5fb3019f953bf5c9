/* SPDX-License-Identifier: MIT */
/* The one error domain. A message names the cause and, where there is one, the remedy. */
#pragma once

#include <glib.h>

#define CUDARING_ERROR (cudaring_error_quark ())

typedef enum {
  CUDARING_ERROR_FAILED,
  CUDARING_ERROR_INVALID,
  CUDARING_ERROR_TAKEN,
  CUDARING_ERROR_NO_MEMORY,
  CUDARING_ERROR_NOT_FOUND,
  CUDARING_ERROR_DENIED,
  CUDARING_ERROR_PEER,
  CUDARING_ERROR_FULL, /* of frames that a reader does not ask for */
} CudaRingError;

GQuark cudaring_error_quark (void);

void cudaring_set_error (GError **error, CudaRingError code, const gchar *format, ...)
    G_GNUC_PRINTF (3, 4);
/* Appends the text of errno. */
void cudaring_set_errno_error (GError **error, const gchar *format, ...) G_GNUC_PRINTF (2, 3);

/* The same with the value FALSE, in a way that a static analyzer can see */
#define cudaring_fail(...) \
  ({ \
    cudaring_set_error (__VA_ARGS__); \
    FALSE; \
  })
#define cudaring_fail_errno(...) \
  ({ \
    cudaring_set_errno_error (__VA_ARGS__); \
    FALSE; \
  })
