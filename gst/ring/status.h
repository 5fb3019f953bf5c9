/* SPDX-License-Identifier: MIT */
/* What a writer tells a caller who only wants to know. Asking does not count as reading. */
#pragma once

#include "ring/address.h"
#include "ring/shared.h"

typedef struct {
  guint64 dropped;
  gint32 pid; /* as the writer sees it */
  guint32 delivery, held;
  gchar group[CUDARING_MAX_NAME + 4];
} CudaRingReaderStatus;

typedef struct {
  guint64 published, dropped;
  gdouble rate; /* frames a second, over the last second or two */
  gint32 pid;   /* as the caller sees it */
  guint32 liveness, has_ended, window;
  guint32 memory; /* CudaRingMemory, which is AUTO before there is a ring */
  guint32 n_readers, stream_size;
  CudaRingReaderStatus readers[CUDARING_MAX_READERS];
  guint8 stream_info[CUDARING_MAX_STREAM_INFO]; /* of the newest record */
} CudaRingStatus;

/* Fails with CUDARING_ERROR_NOT_FOUND if there is no writer. Waits for up to a second. The counts
 * in the result are within their arrays, and its strings end. */
CudaRingStatus *cudaring_status_fetch (const CudaRingAddress *address, GError **error);
