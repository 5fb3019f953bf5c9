/* SPDX-License-Identifier: MIT */
/* The memory that a channel's processes share. docs/architecture.md explains the protocol.
 *
 * Every word has one writer, so a process may die at any instruction. The board is the writer's
 * and is sealed against readers. Each reader has a seat, which only it and the writer can see. */
#pragma once

#include <glib.h>
#include <stdatomic.h>

#define CUDARING_MAX_WINDOW 1024 /* frames in flight: the `slots` property */
#define CUDARING_MAX_HELD 256
#define CUDARING_MAX_READERS 256
#define CUDARING_MAX_SLOTS 4096 /* in a ring, with all that readers and upstream add */
#define CUDARING_SLOT_WORDS (CUDARING_MAX_SLOTS / 64)
#define CUDARING_MAX_FRAME_INFO (192 << 10)
#define CUDARING_MAX_STREAM_INFO (60 << 10)
#define CUDARING_MAX_NAME 64     /* of a channel or a group */
#define CUDARING_MAX_TICKETS 512 /* more than a member can hold */
#define CUDARING_ANY_TAG (-1)

typedef enum {
  CUDARING_DELIVERY_AUTO,
  CUDARING_DELIVERY_LOSSLESS,
  CUDARING_DELIVERY_LEAKY,
  CUDARING_DELIVERY_LATEST,
} CudaRingDelivery;

typedef enum {
  CUDARING_LIVENESS_UNKNOWN, /* until the first frame or the end */
  CUDARING_LIVENESS_LIVE,
  CUDARING_LIVENESS_NOT_LIVE,
} CudaRingLiveness;

typedef enum {
  CUDARING_SEAT_READING,
  CUDARING_SEAT_LEFT,   /* wants no more frames, but may still hold some */
  CUDARING_SEAT_FAILED, /* the same, after an error: the writer treats it as a death */
} CudaRingSeatState;

typedef struct {
  guint64 time; /* CLOCK_MONOTONIC, when the writer had the frame and room for it */
  guint32 ring; /* never falls from one record to the next */
  guint32 slot;
  guint32 frame_size;
  guint32 stream_size;
  guint32 stream_serial; /* changes with the stream info; never 0 */
  guint32 tag;
} CudaRingRecordHeader;

/* The two infos mean nothing to this layer. Pages that are never touched cost no memory. */
typedef struct {
  CudaRingRecordHeader header;
  guint8 frame_info[CUDARING_MAX_FRAME_INFO];
  guint8 stream_info[CUDARING_MAX_STREAM_INFO];
  guint8 padding[4096 - sizeof (CudaRingRecordHeader)];
} CudaRingRecord;

/* Records are numbered from 0 without gaps; number n lies in records[n % window]. */
typedef struct {
  _Atomic guint64 head;      /* records below this are complete */
  _Atomic guint64 head_time; /* CLOCK_MONOTONIC, when it last moved; only a hint */
  _Atomic guint64 tail;      /* records below this may be overwritten, and their slots too */
  _Atomic guint64 flushed;   /* records below this are not to be delivered */
  _Atomic guint64 ended;     /* 0, or 1 + the number of records before a clean end */
  _Atomic guint32 liveness;  /* CudaRingLiveness */
  alignas (64) _Atomic guint32 sleep_ticket; /* odd while the writer sleeps */
  alignas (4096) CudaRingRecord records[];
} CudaRingBoard;

/* The writer sets `cursor` and `delivery` once, before it hands the seat over. */
typedef struct {
  _Atomic guint64 cursor;       /* the next record that the reader wants */
  _Atomic guint64 dropped;      /* records that it passed over */
  _Atomic guint64 return_time;  /* ns from publication to release, of the last frame released */
  _Atomic guint32 taken;        /* frames not yet released */
  _Atomic guint32 delivery;     /* CudaRingDelivery */
  _Atomic guint32 state;        /* CudaRingSeatState */
  _Atomic guint32 sleep_ticket; /* odd while the reader sleeps */
  _Atomic guint64 holds[CUDARING_SLOT_WORDS]; /* a bit a slot */
} CudaRingSeat;

typedef enum {
  CUDARING_ANSWER_NOTHING, /* so far */
  CUDARING_ANSWER_FRAME,
  CUDARING_ANSWER_END,  /* of the frames that match */
  CUDARING_ANSWER_FULL, /* of frames that no member asks for */
  CUDARING_N_ANSWERS,
} CudaRingAnswer;

typedef struct {
  guint64 number, skipped;
  guint32 ticket;
  guint32 oldest_ring; /* that the group may yet be given a frame of */
} CudaRingDeal;

/* The seat of a group's member. It asks for a frame, and the writer puts one here, which stays
 * until `request` moves on. */
typedef struct {
  CudaRingSeat seat;
  _Atomic gint64 tag;                                    /* that it asks for */
  _Atomic guint64 request;                               /* odd while it asks */
  _Atomic guint64 accepted;                              /* the last request whose frame it took */
  _Atomic guint64 unreleased[CUDARING_MAX_TICKETS / 64]; /* a bit a ticket */

  /* The writer's */
  alignas (64) _Atomic guint64 answer; /* request * CUDARING_N_ANSWERS + CudaRingAnswer */
  _Atomic guint32 ended;               /* the group has had all of a stream that has ended */
  _Atomic guint32 backlog;             /* the frames that wait for a member */
  _Atomic guint64 heard;               /* the last request that the writer saw */
  CudaRingDeal deal;
  /* Its share of the backlog once the writer has closed: a bit for each place in the window */
  _Atomic guint64 bequest[CUDARING_MAX_WINDOW / 64];
  _Atomic guint32 has_bequest;
  alignas (4096) CudaRingRecord record;
} CudaRingMemberSeat;

static_assert (sizeof (CudaRingRecordHeader) == 32);
static_assert (sizeof (CudaRingRecord) == 256 << 10);
static_assert (sizeof (CudaRingBoard) == 4096);
static_assert (sizeof (CudaRingSeat) == 552);
static_assert (sizeof (CudaRingMemberSeat) == 260 << 10);

static inline gsize
cudaring_board_size (guint window)
{
  return sizeof (CudaRingBoard) + window * sizeof (CudaRingRecord);
}

static inline gsize
cudaring_seat_size (gboolean is_member)
{
  return is_member ? sizeof (CudaRingMemberSeat) : sizeof (CudaRingSeat);
}

static inline gboolean
cudaring_tag_matches (gint64 wanted, guint32 tag)
{
  return wanted == CUDARING_ANY_TAG || wanted == tag;
}

static inline guint64
cudaring_slot_bit (guint slot)
{
  return G_GUINT64_CONSTANT (1) << (slot % 64);
}

static inline gboolean
cudaring_is_lossless (guint32 delivery, guint32 liveness)
{
  return delivery == CUDARING_DELIVERY_LOSSLESS ||
      (delivery == CUDARING_DELIVERY_AUTO && liveness != CUDARING_LIVENESS_LIVE);
}
