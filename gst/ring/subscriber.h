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
  guint64 head_time;   /* when the newest record became visible */
  guint32 oldest_ring; /* that a later take may name */
  gint ticket;         /* in a group, or -1 */
  const guint8 *frame_info;
  const guint8 *stream_info;
} CudaRingTaken;

typedef struct {
  gint64 tag;       /* or CUDARING_ANY_TAG, as it must be if the hello had one */
  gboolean peek;    /* the record is held, but stays to be taken */
  gboolean again;   /* a latest reader takes the newest record even if it has had it */
  gboolean is_lazy; /* a member asks only if frames wait, as suits one of many channels */
} CudaRingQuery;

#define CUDARING_QUERY_NEXT (&(const CudaRingQuery) { CUDARING_ANY_TAG, FALSE, FALSE, FALSE })

typedef enum {
  CUDARING_TAKE_OK,
  CUDARING_TAKE_EMPTY,
  CUDARING_TAKE_ENDED, /* a clean end, after every frame that matches */
  CUDARING_TAKE_FULL,  /* the writer waits for frames to be taken that do not match */
  CUDARING_TAKE_BAD,
} CudaRingTakeResult;

/* Takes @socket, and says hello on it. */
CudaRingSubscriber *cudaring_subscriber_new (int socket, const CudaRingHello *hello);
void cudaring_subscriber_free (CudaRingSubscriber *subscriber);

/* Reads messages until one brings a chunk (OK; the caller owns @fd) or none is left. */
CudaRingWireResult cudaring_subscriber_listen (
    CudaRingSubscriber *subscriber, CudaRingChunkInfo *chunk, int *fd, GError **error);

/* Holds the next matching record's slot, until it is released. A member asks for one, and goes on
 * asking until it has one or withdraws. */
CudaRingTakeResult cudaring_subscriber_take (CudaRingSubscriber *subscriber,
    const CudaRingQuery *query, CudaRingTaken *taken, GError **error);
/* Keeps @taken, which was no peek, for a later take. */
void cudaring_subscriber_park (CudaRingSubscriber *subscriber, const CudaRingTaken *taken);
void cudaring_subscriber_release (
    CudaRingSubscriber *subscriber, guint slot, gint ticket, guint64 return_time);
/* No take is to name an older ring. */
void cudaring_subscriber_set_oldest_ring (CudaRingSubscriber *subscriber, guint32 ring);

/* These do nothing outside a group. */
void cudaring_subscriber_withdraw (CudaRingSubscriber *subscriber);
/* No answer is awaited until the writer shows that it has heard the present request. */
void cudaring_subscriber_give_up (CudaRingSubscriber *subscriber);
gboolean cudaring_subscriber_awaits_answer (CudaRingSubscriber *subscriber);

/* Brackets a last look and a sleep on the socket, which the writer ends when it has news. */
void cudaring_subscriber_set_sleeping (CudaRingSubscriber *subscriber, gboolean sleeping);
int cudaring_subscriber_get_socket (CudaRingSubscriber *subscriber);

void cudaring_subscriber_set_delivery (CudaRingSubscriber *subscriber, CudaRingDelivery delivery);
void cudaring_subscriber_leave (CudaRingSubscriber *subscriber, CudaRingSeatState how);

gboolean cudaring_subscriber_is_lossless (CudaRingSubscriber *subscriber);
CudaRingLiveness cudaring_subscriber_get_liveness (CudaRingSubscriber *subscriber);
/* Whether it has as many frames as the ring provides for, and the writer would not wait for more.
 * @n_excused do not count. */
gboolean cudaring_subscriber_is_sated (CudaRingSubscriber *subscriber, guint n_excused);
/* After a take that found nothing: whether frames are left that did not match */
gboolean cudaring_subscriber_has_rest (CudaRingSubscriber *subscriber);
/* After a hang-up: whether a member's writer had ended cleanly, which it can no longer be asked */
gboolean cudaring_subscriber_group_has_ended (CudaRingSubscriber *subscriber);
guint64 cudaring_subscriber_get_missed (CudaRingSubscriber *subscriber);
