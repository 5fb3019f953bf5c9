/* SPDX-License-Identifier: MIT */
/* What a program's frames, readers, writers and device sets have in common: they close once, and
 * threads take turns with them. */
#pragma once

#include "cudaring/gstcudaringtypes.h"
#include "ring/error.h"

#include <gio/gio.h>

/* cudaring_fail(), for the codes that only a program sees */
#define cudaring_refuse(error, code, ...) \
  cudaring_fail (error, (CudaRingError) GST_CUDA_RING_ERROR_##code, __VA_ARGS__)

typedef struct {
  const gchar *when_closed; /* the message */
  guint process;
  gint is_closed; /* atomic */

  GMutex lock;
  GCond freed;
  guint n_waiting;
  gboolean is_taken;
} CudaRingHandle;

/* Starts GStreamer, if the program has not. */
void cudaring_init (void);
guint64 cudaring_deadline_from (GstClockTime timeout);

void cudaring_handle_init (CudaRingHandle *handle, const gchar *when_closed);
void cudaring_handle_clear (CudaRingHandle *handle);

/* It came through a fork(), so all behind it is another process's and must be left alone. */
gboolean cudaring_handle_is_inherited (const CudaRingHandle *handle);
gboolean cudaring_handle_is_closed (const CudaRingHandle *handle);
/* Fails if it is closed, or @cancellable has been cancelled. */
gboolean cudaring_handle_check (
    const CudaRingHandle *handle, GCancellable *cancellable, GError **error);

/* Waits for this thread's turn. */
gboolean cudaring_handle_enter (
    CudaRingHandle *handle, guint64 deadline, GCancellable *cancellable, GError **error);
void cudaring_handle_leave (CudaRingHandle *handle);

/* TRUE once. It then calls @interrupt, if that is set, and waits until no thread has a turn. */
gboolean cudaring_handle_close (
    CudaRingHandle *handle, GDestroyNotify interrupt, gpointer data, GError **error);
/* The same, by the thread whose turn it is */
gboolean cudaring_handle_close_in_turn (CudaRingHandle *handle, GError **error);
