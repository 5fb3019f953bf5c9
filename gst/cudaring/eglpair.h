/* SPDX-License-Identifier: MIT */
/* What the two ends of an EGLStream have in common: their options, and what passes between them
 * beside the stream when both are ours. docs/architecture.md explains the protocol. A change to the
 * board or the bytes needs a new CUDARING_WIRE_VERSION. */
#pragma once

#include "device/egl.h"
#include "ring/shared.h"
#include "ring/wait.h"

#define CUDARING_EGL_DEFAULT_FIFO 8
/* Of `fifo-length`, and of the consumer's `max-held` */
#define CUDARING_EGL_MAX_DEPTH 16
/* For the other end to connect to the stream, once the two have met */
#define CUDARING_EGL_SETUP_TIME (10000 * CUDARING_MS)

typedef struct {
  EGLDisplay display; /* with the stream, a program's own; or both NULL */
  EGLStreamKHR stream;
  gboolean mailbox;
  guint fifo_length; /* 0 leaves it to the other end */
  gboolean write_back;
} CudaRingEglOptions;

/* What the producer's entry of the same index says of the frame that it has presented from there */
typedef struct {
  _Atomic guint64 number; /* on the stream; set last */
  guint64 sequence;
} CudaRingEglLabel;

/* The producer's alone to write. A label and its record do not change while their frame is out. */
typedef struct {
  /* Set before the board is sent */
  guint8 uuid[CUDARING_UUID_SIZE];
  guint32 mailbox, fifo_length, write_back, has_stream;
  guint32 continues, epoch; /* the stream that it renews, and that one's last epoch */
  guint64 next_sequence;

  _Atomic guint32 liveness; /* CudaRingLiveness */
  _Atomic guint32 renewed;  /* no more frames come here, and the consumer is to connect again */
  _Atomic guint64 shown; /* the number of the last frame that the consumer is to acquire for now */
  _Atomic guint64 flushed; /* frames with a lower sequence number are not to be delivered */
  _Atomic guint64 ended;   /* 0, or 1 + the number of the last frame before a clean end */
  gchar failure[512];      /* why the producer hung up, if it failed to present */
  CudaRingEglLabel labels[CUDARING_EGL_MAX_FRAMES];
  alignas (4096) CudaRingRecord records[CUDARING_EGL_MAX_FRAMES];
} CudaRingEglBoard;

static_assert (offsetof (CudaRingEglBoard, labels) == 592);
static_assert (offsetof (CudaRingEglBoard, records) == 4096);

/* The consumer's first byte comes with the stream's descriptor. Each later one is the index of a
 * frame that it has released, or one of these. Each of the producer's is a wake-up. */
#define CUDARING_EGL_UNSEEN 0x40 /* added to the index of one that was never pushed */
#define CUDARING_EGL_LEAVING 0xff
#define CUDARING_EGL_FAILING 0xfe

/* @id is the GPU that must work with EGL, or -1 for any. */
gboolean cudaring_egl_options_check (const CudaRingEglOptions *options, gint id, GError **error);
gboolean cudaring_egl_check_write_back (gboolean write_back, gboolean mailbox, GError **error);
