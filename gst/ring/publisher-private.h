/* SPDX-License-Identifier: MIT */
/* The state that publisher.c (frames), door.c (readers coming and going), dealer.c (groups) and
 * status.c share. */
#pragma once

#include "ring/publisher.h"
#include "ring/wait.h"

typedef struct CudaRingMember CudaRingMember;

typedef struct {
  int socket;
  gint pid;
  CudaRingHello hello;
  CudaRingMember *member; /* while it reads in a group */
  CudaRingSeat *seat;
  gboolean reading;
  guint64 last_chunk; /* the serial of the last chunk sent */
  guint64 last_return_time;
  guint32 answered_ticket;
} CudaRingClient;

typedef struct {
  CudaRingChunkInfo info;
  guint64 serial;
  int fd;
} CudaRingOffer;

/* The private twin of a record, so that nothing is read back from shared memory. */
typedef struct {
  CudaRingRecordHeader header;
  gboolean complete;
} CudaRingEntry;

/* The head, at one moment */
typedef struct {
  guint64 head, time;
} CudaRingProgress;

struct CudaRingPublisher {
  CudaRingPublisherConfig config;
  CudaRingBoard *board;
  int board_fd;
  int bell;      /* wakes the publishing thread */
  int sleep_set; /* epoll: the bell and every client's socket */
  CudaRingSpin spin;

  CudaRingListener *listener;
  GThread *door;
  int door_bell;

  GMutex lock; /* all that follows */
  GPtrArray *clients;
  GPtrArray *groups;
  GArray *offers; /* oldest first */
  guint64 last_offer;
  CudaRingEntry *entries;
  guint64 staged, head, tail, flushed;
  CudaRingProgress progress[2]; /* about a second apart, the older first */
  gboolean ended;
  CudaRingLiveness liveness;
  guint n_reading;
  gboolean started;         /* min_readers were there at once */
  gboolean last_left_clean; /* how the last reader to go went */
  gboolean abandoned;       /* the publishing thread has been told so */
  guint64 dropped;          /* by groups, and by readers that are gone */
  gboolean interrupted, sleeping, closing, has_bequeathed;
};

gpointer cudaring_door_run (gpointer publisher);

/* Sends the chunks that @client lacks. FALSE if its socket would not take them all. */
gboolean cudaring_publisher_update_client_locked (
    CudaRingPublisher *publisher, CudaRingClient *client);
void cudaring_publisher_stop_client_locked (CudaRingPublisher *publisher, CudaRingClient *client);
/* Notices readers that have left, but are still connected. */
void cudaring_publisher_read_seats_locked (CudaRingPublisher *publisher);
void cudaring_publisher_wake_locked (CudaRingPublisher *publisher);
/* The caller has issued a full fence since it changed what @client may be waiting for. */
void cudaring_client_wake (CudaRingClient *client);

static inline CudaRingClient *
cudaring_publisher_get_client (CudaRingPublisher *publisher, guint index)
{
  return g_ptr_array_index (publisher->clients, index);
}

static inline gboolean
cudaring_client_is_in_group (const CudaRingClient *client)
{
  return client->hello.group[0] != '\0';
}

/* All of these need the lock. */

/* A new group starts at record @first. Returns how many frames the group has missed. */
guint64 cudaring_dealer_admit (CudaRingPublisher *publisher, CudaRingClient *client, guint64 first);
/* Unless the member left @cleanly, the frames that it has not released go to the others. */
void cudaring_dealer_dismiss (
    CudaRingPublisher *publisher, CudaRingClient *client, gboolean cleanly);
/* Notes who asks. Its answer will then allow for all that other members did before it asked. */
void cudaring_dealer_hear (CudaRingPublisher *publisher);
/* Takes in new records and what members have done, and answers those that have been heard. */
void cudaring_dealer_deal (CudaRingPublisher *publisher);
/* FALSE while a lossless group is a whole window behind */
gboolean cudaring_dealer_has_room (CudaRingPublisher *publisher);
/* FALSE until each lossless group has had all of a stream that has ended */
gboolean cudaring_dealer_is_done (CudaRingPublisher *publisher);
/* For the close: shares out what is left, for the members to read from the board. */
void cudaring_dealer_bequeath (CudaRingPublisher *publisher);
/* Calls @func for each frame that a member has, or may yet be given. */
void cudaring_dealer_foreach (CudaRingPublisher *publisher,
    void (*func) (const CudaRingRecordHeader *header, gpointer data), gpointer data);
void cudaring_group_free (gpointer group);

/* Answers an inquiry. Takes the lock. */
gboolean cudaring_status_send (CudaRingPublisher *publisher, int socket, GError **error);
