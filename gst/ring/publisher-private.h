/* SPDX-License-Identifier: MIT */
/* The state that publisher.c (frames) and door.c (readers coming and going) share. */
#pragma once

#include "ring/publisher.h"
#include "ring/wait.h"

typedef struct {
  int socket;
  CudaRingSeat *seat;
  guint max_held;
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
  GArray *offers; /* oldest first */
  guint64 last_offer;
  CudaRingEntry *entries;
  guint64 staged, head, tail, flushed;
  gboolean ended;
  CudaRingLiveness liveness;
  guint n_reading;
  gboolean started;         /* min_readers were there at once */
  gboolean last_left_clean; /* how the last reader to go went */
  gboolean abandoned;       /* the publishing thread has been told so */
  guint64 dropped_by_gone;
  gboolean interrupted, sleeping, closing;
};

gpointer cudaring_door_run (gpointer publisher);

/* Sends the chunks that @client lacks. FALSE if its socket would not take them all. */
gboolean cudaring_publisher_update_client_locked (
    CudaRingPublisher *publisher, CudaRingClient *client);
void cudaring_publisher_stop_client_locked (CudaRingPublisher *publisher, CudaRingClient *client);
/* Notices readers that have left, but are still connected. */
void cudaring_publisher_read_seats_locked (CudaRingPublisher *publisher);
void cudaring_publisher_wake_locked (CudaRingPublisher *publisher);
