/* SPDX-License-Identifier: MIT */
/* A reader's end of the protocol, for one connection to one writer. It never blocks, and the
 * caller serialises all calls. */
#pragma once

#include "ring/shared.h"
#include "ring/wire.h"

typedef struct CudaRingSubscriber CudaRingSubscriber;

/* A private copy of a record. The infos last until the next take. */
typedef struct {
  CudaRingRecordHeader header;
  guint64 number;
  guint64 skipped;
  guint64 head_time; /* when the newest record became visible */
  const guint8 *frame_info;
  const guint8 *stream_info;
} CudaRingTaken;

typedef enum {
  CUDARING_TAKE_OK,
  CUDARING_TAKE_EMPTY,
  CUDARING_TAKE_ENDED, /* a clean end, after every frame */
  CUDARING_TAKE_BAD,
} CudaRingTakeResult;

/* Takes @socket, and says hello on it. */
CudaRingSubscriber *cudaring_subscriber_new (int socket, const CudaRingHello *hello);
void cudaring_subscriber_free (CudaRingSubscriber *subscriber);

/* Reads messages until one brings a chunk (OK; the caller owns @fd) or none is left. */
CudaRingWireResult cudaring_subscriber_listen (
    CudaRingSubscriber *subscriber, CudaRingChunkInfo *chunk, int *fd, GError **error);

/* Holds the next record's slot, until it is released. */
CudaRingTakeResult cudaring_subscriber_take (
    CudaRingSubscriber *subscriber, CudaRingTaken *taken, GError **error);
void cudaring_subscriber_release (CudaRingSubscriber *subscriber, guint slot, guint64 return_time);

/* Brackets a last look and a sleep on the socket, which the writer ends when it has news. */
void cudaring_subscriber_set_sleeping (CudaRingSubscriber *subscriber, gboolean sleeping);
int cudaring_subscriber_get_socket (CudaRingSubscriber *subscriber);

void cudaring_subscriber_set_delivery (CudaRingSubscriber *subscriber, CudaRingDelivery delivery);
void cudaring_subscriber_leave (CudaRingSubscriber *subscriber, CudaRingSeatState how);

gboolean cudaring_subscriber_is_lossless (CudaRingSubscriber *subscriber);
CudaRingLiveness cudaring_subscriber_get_liveness (CudaRingSubscriber *subscriber);
guint cudaring_subscriber_get_taken (CudaRingSubscriber *subscriber);
guint64 cudaring_subscriber_get_missed (CudaRingSubscriber *subscriber);
