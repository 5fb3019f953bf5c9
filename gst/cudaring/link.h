/* SPDX-License-Identifier: MIT */
/* One reader's connection to one writer: it maps the ring, turns records into frames, and gives
 * their slots back. It never blocks. It lives until its last frame is released. */
#pragma once

#include "cudaring/reader.h"
#include "device/fences.h"

typedef struct CudaRingLink CudaRingLink;

/* What a reader shares with its links, and they with their frames. Reference-counted. */
typedef struct {
  CudaRingStats *stats;
  CudaRingFences *fences;
  gint n_kept; /* atomic, as is the next */
  gint n_held;
  int bell; /* wakes the receiving thread; made when the reader first opens */
} CudaRingHolder;

CudaRingHolder *cudaring_holder_new (void);
void cudaring_holder_unref (CudaRingHolder *holder);

typedef enum {
  CUDARING_LINK_FRAME,
  CUDARING_LINK_EMPTY,
  CUDARING_LINK_ENDED, /* cleanly, and the writer is still there */
  /* The writer is gone, and had: */
  CUDARING_LINK_GONE_ENDED,
  CUDARING_LINK_GONE_CUT,  /* a stream that is not live, and no EOS */
  CUDARING_LINK_GONE_LIVE, /* a live stream, or none yet */
  CUDARING_LINK_ERROR,
} CudaRingLinkResult;

/* Takes @socket. */
CudaRingLink *cudaring_link_new (int socket, const CudaRingHello *hello, CudaRingHolder *holder,
    GstElement *owner, CudaRingOpenGpuFunc open_gpu);
void cudaring_link_close (CudaRingLink *link, CudaRingSeatState how);

/* Makes no system call while frames flow. */
CudaRingLinkResult cudaring_link_next (CudaRingLink *link, CudaRingFrame *frame, GError **error);
/* The same, but if there is no frame it also reads the socket, and asks to be woken. Then @socket
 * is what to poll beside the bell, and cudaring_link_wake_up() must follow. */
CudaRingLinkResult cudaring_link_next_or_doze (
    CudaRingLink *link, CudaRingFrame *frame, int *socket, GError **error);
void cudaring_link_wake_up (CudaRingLink *link);

/* Frames of a file that a lossless reader came too late for */
guint64 cudaring_link_get_missed (CudaRingLink *link);
/* Any thread */
void cudaring_link_leave (CudaRingLink *link, CudaRingSeatState how);
void cudaring_link_set_delivery (CudaRingLink *link, CudaRingDelivery delivery);
