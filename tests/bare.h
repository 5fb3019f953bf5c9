/* SPDX-License-Identifier: MIT */
/* An EGLStream by the driver alone, with none of this project's code, for the peers that tests and
 * benchmarks meet. Any failure ends the process. */
#pragma once

#include <glib.h>

#define EGL_NO_X11
#include <cudaEGL.h>

gpointer bare_find (const gchar *name);

#define BARE_TRY(function, ...) \
  ({ \
    static typeof (function) *function_; \
    if (!function_) \
      function_ = bare_find (G_STRINGIFY (function)); \
    function_ (__VA_ARGS__); \
  })
#define BARE(function, ...) bare_check (BARE_TRY (function, __VA_ARGS__), #function)

void bare_check (CUresult result, const gchar *call);

typedef struct {
  EGLDisplay display;
  EGLStreamKHR stream;
  CUeglStreamConnection connection;
  CUstream work;
  int socket;
} BareEnd;

/* Makes GPU 0's primary context current, and opens its display. */
void bare_start (BareEnd *end);
void bare_make_stream (BareEnd *end, EGLint fifo_length, gboolean reuse);
/* As in NVIDIA's cross-GPU sample: the producer listens at @path, and the consumer sends it one
 * byte with the stream's descriptor, and only then connects to the stream. */
void bare_meet_producer (BareEnd *end, const gchar *path);
void bare_meet_consumer (BareEnd *end, const gchar *path, EGLint width, EGLint height);
EGLint bare_get_state (BareEnd *end);
/* Waits until a frame is back. */
CUeglFrame bare_take_back (BareEnd *end);

/* What the test peers put in a frame, or look for */
static inline guint8
bare_pattern (guint frame, guint plane, guint x, guint y)
{
  return (frame * 31 + plane * 83 + x * 7 + y * 13 + x * y) % 251;
}
