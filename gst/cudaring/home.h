/* SPDX-License-Identifier: MIT */
/* What a program's frames of one channel share: their budget, their fences, and the pools of their
 * copies. Thread-safe and reference-counted. */
#pragma once

#include "device/device.h"

#include <gst/video/video.h>

typedef struct CudaRingHome CudaRingHome;

CudaRingHome *cudaring_home_new (void);
CudaRingHome *cudaring_home_ref (CudaRingHome *home);
void cudaring_home_unref (CudaRingHome *home);
/* That of frames from no channel */
CudaRingHome *cudaring_home_get_default (void);

/* The slots that the program keeps, after a @change */
guint cudaring_home_count_held (CudaRingHome *home, gint change);
/* Until the work now on a bare @stream of @gpu is done */
void cudaring_home_keep (
    CudaRingHome *home, gpointer mini_object, CudaRingDevice *gpu, gpointer stream);
/* Waits, for up to @timeout microseconds, until it keeps nothing. */
void cudaring_home_settle (CudaRingHome *home, gint64 timeout);

/* In these two, the copy is on @gpu. That and @source are NULL for system memory. */
GstBuffer *cudaring_home_take (CudaRingHome *home, const GstVideoInfo *info, CudaRingDevice *gpu,
    CudaRingDevice *source, GError **error);
gboolean cudaring_home_copy (CudaRingHome *home, const GstVideoInfo *info, GstBuffer *from,
    GstBuffer *to, CudaRingDevice *gpu, GError **error);
