/* SPDX-License-Identifier: MIT */
/* One reader's connection to one writer: it turns what arrives into frames, and gives their slots
 * back. It lives until its last frame is released. A transport is one kind of link. */
#pragma once

#include "cudaring/hold.h"
#include "ring/address.h"

typedef enum {
  CUDARING_LINK_FRAME,
  CUDARING_LINK_EMPTY,
  CUDARING_LINK_ENDED,   /* cleanly, and the writer is still there */
  CUDARING_LINK_FULL,    /* of frames that the query does not match */
  CUDARING_LINK_RENEWED, /* the writer goes on with a new link */
  /* The writer is gone, and had: */
  CUDARING_LINK_GONE_ENDED,
  CUDARING_LINK_GONE_CUT,  /* a stream that is not live, and no EOS */
  CUDARING_LINK_GONE_LIVE, /* a live stream, or none yet */
  CUDARING_LINK_ERROR,
} CudaRingLinkResult;

/* A transport's own link begins with this. It is in a GLib atomic box. */
typedef struct {
  CudaRingHolder *holder;
  GstElement *owner;
  CudaRingOpenGpuFunc open_gpu;

  /* For a channel */
  CudaRingQuery query;
  gboolean is_program; /* so a look finds out at once whether a group has a frame */
  gboolean has_rest;   /* set when the stream is over: frames are left that did not match */
  gboolean owes_rest;  /* and they must not be lost */

  CudaRingStream stream;
  guint32 stream_serial; /* 0 before the first frame */
  guint32 epoch;
  gboolean has_epoch;
} CudaRingLink;

struct CudaRingTransport {
  CudaRingAddress *(*locate) (const CudaRingReaderOptions *options, GError **error);
  /* Takes @socket, which is -1 for an address that has none. Never blocks. */
  CudaRingLink *(*open) (
      const CudaRingLink *base, int socket, const CudaRingReaderOptions *options, guint64 since);
  /* With READING, the reader will be back at once. */
  void (*close) (CudaRingLink *link, CudaRingSeatState how);

  /* Does not block. */
  CudaRingLinkResult (*next) (CudaRingLink *link, CudaRingFrame *frame, GError **error);
  /* The same, but if there is no frame it also reads the socket, and asks to be woken. Then @socket
   * is what to poll beside the bell, and wake_up() must follow. A link that nobody would wake waits
   * a little itself, and rings the bell. */
  CudaRingLinkResult (*next_or_doze) (
      CudaRingLink *link, CudaRingFrame *frame, int *socket, GError **error);

  /* These may be NULL. */
  void (*wake_up) (CudaRingLink *link);
  void (*withdraw) (CudaRingLink *link);
  /* Frames of a file that a lossless reader came too late for */
  guint64 (*get_missed) (CudaRingLink *link);
  /* Any thread */
  void (*update) (CudaRingLink *link, CudaRingDelivery delivery, gboolean has_left);
};

/* The id of the GPU with @uuid, or -1. @remedy follows "Make that GPU visible, or". */
gint cudaring_link_find_gpu (const guint8 *uuid, const gchar *remedy, GError **error);
/* Fills in all that a record says of @frame, whose chunk is set. The infos stay the caller's. */
gboolean cudaring_link_read_record (CudaRingLink *link, const CudaRingRecordHeader *header,
    const guint8 *frame_info, const guint8 *stream_info, CudaRingFrame *frame, GError **error);
