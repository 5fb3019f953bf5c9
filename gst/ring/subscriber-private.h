/* SPDX-License-Identifier: MIT */
/* The state that subscriber.c (the connection and its holds) shares with the two ways to get a
 * record: cursor.c (from the board) and member.c (from a group's dealer). */
#pragma once

#include "ring/subscriber.h"

struct CudaRingSubscriber {
  int socket;
  CudaRingHello hello;
  const CudaRingBoard *board;
  CudaRingSeat *seat;         /* set once we are welcome */
  CudaRingMemberSeat *member; /* the same, in a group */
  guint window;
  guint64 missed;

  CudaRingSeatState state;
  guint taken;
  guint32 answered_ticket;
  gboolean sleeping;
  guint16 holds[CUDARING_MAX_SLOTS]; /* one slot may be in several records */
  GQueue parked;                     /* of CudaRingTaken, in order: held, and yet to be asked for */

  GByteArray *frame_info, *stream_info;
  guint32 stream_serial;

  /* cursor.c's */
  guint64 cursor;  /* the oldest record that is not done with */
  guint64 *passed; /* by place in the window: 1 + the number of a later one that is */
  guint64 skipped; /* since the last one taken */
  guint64 dropped;
  guint32 oldest_ring; /* whose memory we still have */

  /* member.c's */
  guint64 request, given_up;
};

void cudaring_subscriber_change_hold (CudaRingSubscriber *subscriber, guint slot, int change);
/* Holds the slot of @record and copies it. FALSE, with nothing held, if it makes no sense. */
gboolean cudaring_subscriber_copy_record (
    CudaRingSubscriber *subscriber, const CudaRingRecord *record, CudaRingTaken *taken);
void cudaring_subscriber_wake_writer (CudaRingSubscriber *subscriber);

CudaRingTakeResult cudaring_cursor_take (
    CudaRingSubscriber *subscriber, const CudaRingQuery *query, CudaRingTaken *taken);

CudaRingTakeResult cudaring_member_take (
    CudaRingSubscriber *subscriber, const CudaRingQuery *query, CudaRingTaken *taken);
void cudaring_member_release (CudaRingSubscriber *subscriber, guint ticket);
