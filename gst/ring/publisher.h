/* SPDX-License-Identifier: MIT */
/* The writer's end of the protocol: which records exist, which slots are in use, and who has to
 * be waited for. One thread publishes; every other call is safe from any thread. */
#pragma once

#include "ring/address.h"
#include "ring/shared.h"
#include "ring/wire.h"

typedef struct CudaRingPublisher CudaRingPublisher;

typedef struct {
  guint window;
  guint min_readers;
  guint permissions;
  /* Readers together may now hold @n_held frames. FALSE refuses the one that is joining.
   * Called on the publisher's own thread, with no lock held. */
  gboolean (*provide) (gpointer user_data, guint n_held, GError **error);
  /* A reader gave a frame back @time ns after its publication. Called with the lock held. */
  void (*returned) (gpointer user_data, guint64 time);
  gpointer user_data;
  /* A drain does not wait for a reader in this process that has all it needs to finish alone, since
   * one thread may be doing both. */
  gboolean may_read_itself;
} CudaRingPublisherConfig;

typedef enum {
  CUDARING_PUBLISH_OK,
  CUDARING_PUBLISH_INTERRUPTED,
  CUDARING_PUBLISH_ABANDONED, /* not live, and its last reader has left */
  /* The deadline came while waiting for: */
  CUDARING_PUBLISH_NO_READERS,
  CUDARING_PUBLISH_SLOW_READER,
  CUDARING_PUBLISH_INCOMPLETE,
} CudaRingPublishResult;

typedef struct {
  guint readers;
  guint slots_held;
  guint64 dropped; /* over all readers, past and present */
} CudaRingPublisherCounts;

/* Takes the name. Readers queue until it is started. */
CudaRingPublisher *cudaring_publisher_new (
    const CudaRingAddress *address, const CudaRingPublisherConfig *config, GError **error);
void cudaring_publisher_start (CudaRingPublisher *publisher);
/* Gives up the name and the readers. No callback is made afterwards. */
void cudaring_publisher_close (CudaRingPublisher *publisher);
CudaRingPublisher *cudaring_publisher_ref (CudaRingPublisher *publisher);
void cudaring_publisher_unref (CudaRingPublisher *publisher);

void cudaring_publisher_set_live (CudaRingPublisher *publisher, gboolean live);
/* While set, every wait returns INTERRUPTED. */
void cudaring_publisher_set_interrupted (CudaRingPublisher *publisher, gboolean interrupted);

/* Offers slots to all readers, present and future. @fd stays the caller's. */
gboolean cudaring_publisher_add_chunk (
    CudaRingPublisher *publisher, const CudaRingChunkInfo *info, int fd, GError **error);
/* Refuses, after all, the reader that may hold the most. Returns what the others may hold. */
guint cudaring_publisher_turn_away (CudaRingPublisher *publisher, const GError *reason);
/* Adds to @busy the slots of @ring, among the first @n_slots, that must not be written. */
void cudaring_publisher_mark_busy (
    CudaRingPublisher *publisher, guint32 ring, guint n_slots, guint64 *busy);

/* Waits for room, and writes the next record. Readers see it once it and all before it are
 * committed. Sets @number, and adds to @waited, by which the record's time moves on. */
CudaRingPublishResult cudaring_publisher_stage (CudaRingPublisher *publisher,
    const CudaRingRecordHeader *header, gconstpointer frame_info, gconstpointer stream_info,
    guint64 deadline, guint64 *number, guint64 *waited);
/* Only the wait */
CudaRingPublishResult cudaring_publisher_await_room (
    CudaRingPublisher *publisher, guint64 deadline);
void cudaring_publisher_commit (CudaRingPublisher *publisher, guint64 number);
/* Wakes sleeping readers ahead of a commit, so that they are spinning when it comes. */
void cudaring_publisher_announce (CudaRingPublisher *publisher);

/* Discards what has not been delivered, and takes back an end. */
void cudaring_publisher_flush (CudaRingPublisher *publisher);
/* Marks a clean end, which the next record takes back. */
void cudaring_publisher_end (CudaRingPublisher *publisher);
/* Waits until every record is complete and, unless live, taken by the lossless readers. A
 * lossless group is waited for even then, since a member may yet die. */
CudaRingPublishResult cudaring_publisher_drain (CudaRingPublisher *publisher, guint64 deadline);

CudaRingPublisherCounts cudaring_publisher_count (CudaRingPublisher *publisher);
