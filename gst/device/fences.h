/* SPDX-License-Identifier: MIT */
/* Calls functions, in order, once the work queued before them is done. The waiting happens on a
 * thread of the queue's own, so that no streaming thread waits for the GPU. */
#pragma once

#include "device/device.h"

typedef struct CudaRingFences CudaRingFences;

/* @error is set if the work failed, or could not be waited for. */
typedef void (*CudaRingFenceFunc) (gpointer user_data, const GError *error);

/* The work is about to be done. This is a hint, and may not come. */
typedef void (*CudaRingSoonFunc) (gpointer user_data);

/* A queue with a @soon function is one whose latency matters, and spends a little CPU time on it.
 */
CudaRingFences *cudaring_fences_new (CudaRingSoonFunc soon);
/* Fences still pending keep the queue alive. */
void cudaring_fences_unref (CudaRingFences *fences);

/* Calls @func exactly once: after the work now on @stream or, with no @stream, on all streams of
 * @device. If there is none, that may be before this returns. */
void cudaring_fences_add (CudaRingFences *fences, CudaRingDevice *device, GstCudaStream *stream,
    CudaRingFenceFunc func, gpointer user_data);

/* The same for a bare CUstream of @device, or CUDARING_EVERY_STREAM */
void cudaring_fences_add_bare (CudaRingFences *fences, CudaRingDevice *device, gpointer stream,
    CudaRingFenceFunc func, gpointer user_data);

/* Waits until at most @n_pending are left. FALSE if @timeout, in microseconds, ran out first. */
gboolean cudaring_fences_wait (CudaRingFences *fences, guint n_pending, gint64 timeout);

/* How long a closing owner lets its fences run, so that a process seldom exits with a thread
 * inside the driver. */
#define CUDARING_FENCES_CLOSING_TIME (250 * G_TIME_SPAN_MILLISECOND)
