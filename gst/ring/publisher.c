/* SPDX-License-Identifier: MIT */
#include "ring/publisher-private.h"

#include "ring/error.h"
#include "ring/shm.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

typedef CudaRingPublishResult (*Condition) (CudaRingPublisher *self);

static CudaRingEntry *
entry_of (CudaRingPublisher *self, guint64 number)
{
  return &self->entries[number % self->config.window];
}

static void
offer_clear (gpointer offer)
{
  cudaring_close (&((CudaRingOffer *) offer)->fd);
}

static void
publisher_clear (gpointer data)
{
  CudaRingPublisher *self = data;

  if (self->board)
    munmap (self->board, cudaring_board_size (self->config.window));
  cudaring_close (&self->board_fd);
  cudaring_close (&self->bell);
  cudaring_close (&self->door_bell);
  cudaring_close (&self->sleep_set);
  g_ptr_array_unref (self->clients);
  g_ptr_array_unref (self->groups);
  g_array_unref (self->offers);
  g_free (self->entries);
  g_mutex_clear (&self->lock);
}

static gboolean
open_descriptors (CudaRingPublisher *self, GError **error)
{
  self->bell = cudaring_bell_new (error);
  if (self->bell < 0)
    return FALSE;
  self->door_bell = cudaring_bell_new (error);
  if (self->door_bell < 0)
    return FALSE;

  struct epoll_event event = { EPOLLIN, { .fd = self->bell } };
  self->sleep_set = epoll_create1 (EPOLL_CLOEXEC);
  if (self->sleep_set < 0 || epoll_ctl (self->sleep_set, EPOLL_CTL_ADD, self->bell, &event) < 0)
    return cudaring_fail_errno (error, "Could not create a poll set");

  self->board =
      cudaring_shm_new (cudaring_board_size (self->config.window), 0, &self->board_fd, error);
  return self->board != NULL;
}

CudaRingPublisher *
cudaring_publisher_new (
    const CudaRingAddress *address, const CudaRingPublisherConfig *config, GError **error)
{
  g_return_val_if_fail (config->window >= 1 && config->window <= CUDARING_MAX_WINDOW, NULL);

  CudaRingPublisher *self = g_atomic_rc_box_new0 (CudaRingPublisher);
  self->config = *config;
  self->board_fd = self->bell = self->door_bell = self->sleep_set = -1;
  self->clients = g_ptr_array_new ();
  self->groups = g_ptr_array_new_with_free_func (cudaring_group_free);
  self->offers = g_array_new (FALSE, FALSE, sizeof (CudaRingOffer));
  g_array_set_clear_func (self->offers, offer_clear);
  self->entries = g_new0 (CudaRingEntry, config->window);
  g_mutex_init (&self->lock);

  if (open_descriptors (self, error))
    self->listener = cudaring_listener_new (address, config->permissions, error);
  if (!self->listener)
    g_clear_pointer (&self, cudaring_publisher_unref);
  return self;
}

void
cudaring_publisher_start (CudaRingPublisher *self)
{
  self->door = g_thread_new ("cudaring-door", cudaring_door_run, self);
}

void
cudaring_publisher_close (CudaRingPublisher *self)
{
  g_mutex_lock (&self->lock);
  self->closing = TRUE;
  g_mutex_unlock (&self->lock);
  cudaring_bell_ring (self->door_bell);
  g_clear_pointer (&self->door, g_thread_join);
  g_clear_pointer (&self->listener, cudaring_listener_free);
}

CudaRingPublisher *
cudaring_publisher_ref (CudaRingPublisher *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
cudaring_publisher_unref (CudaRingPublisher *self)
{
  g_atomic_rc_box_release_full (self, publisher_clear);
}

void
cudaring_publisher_wake_locked (CudaRingPublisher *self)
{
  if (self->sleeping)
    cudaring_bell_ring (self->bell);
  self->sleeping = FALSE;
}

void
cudaring_client_wake (CudaRingClient *client)
{
  if (cudaring_ticket_answer (&client->seat->sleep_ticket, &client->answered_ticket))
    cudaring_wire_wake (client->socket);
}

/* The dealer wakes a member when it has something for that one. */
static void
wake_readers_locked (CudaRingPublisher *self)
{
  atomic_thread_fence (memory_order_seq_cst);
  for (guint i = 0; i < self->clients->len; i++) {
    CudaRingClient *client = cudaring_publisher_get_client (self, i);

    if (!client->member)
      cudaring_client_wake (client);
  }
}

void
cudaring_publisher_set_live (CudaRingPublisher *self, gboolean live)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->liveness = live ? CUDARING_LIVENESS_LIVE : CUDARING_LIVENESS_NOT_LIVE;
  atomic_store (&self->board->liveness, self->liveness);
}

void
cudaring_publisher_set_interrupted (CudaRingPublisher *self, gboolean interrupted)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->interrupted = interrupted;
  cudaring_publisher_wake_locked (self);
}

gboolean
cudaring_publisher_update_client_locked (CudaRingPublisher *self, CudaRingClient *client)
{
  for (guint i = 0; i < self->offers->len && client->reading; i++) {
    CudaRingOffer *offer = &g_array_index (self->offers, CudaRingOffer, i);
    CudaRingMessage message = { .type = CUDARING_MESSAGE_CHUNK };

    if (offer->serial <= client->last_chunk)
      continue;
    message.chunk = offer->info;
    if (!cudaring_wire_send (client->socket, &message, &offer->fd))
      return FALSE;
    client->last_chunk = offer->serial;
  }
  return TRUE;
}

gboolean
cudaring_publisher_add_chunk (
    CudaRingPublisher *self, const CudaRingChunkInfo *info, int fd, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CudaRingOffer offer = { *info, ++self->last_offer, fcntl (fd, F_DUPFD_CLOEXEC, 0) };

  if (offer.fd < 0)
    return cudaring_fail_errno (error, "Could not share the ring");
  g_array_append_val (self->offers, offer);
  for (guint i = 0; i < self->clients->len; i++) {
    if (!cudaring_publisher_update_client_locked (self, cudaring_publisher_get_client (self, i)))
      cudaring_bell_ring (self->door_bell); /* which keeps trying */
  }
  return TRUE;
}

typedef struct {
  guint32 ring;
  guint64 *busy;
} Marking;

static void
mark (const CudaRingRecordHeader *header, gpointer data)
{
  const Marking *marking = data;

  if (header->ring == marking->ring)
    marking->busy[header->slot / 64] |= cudaring_slot_bit (header->slot);
}

void
cudaring_publisher_mark_busy (CudaRingPublisher *self, guint32 ring, guint n_slots, guint64 *busy)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* The entries are exactly the records from the tail on; unused ones are of ring 0. */
  for (guint i = 0; i < self->config.window; i++)
    mark (&self->entries[i].header, &(Marking){ ring, busy });
  cudaring_dealer_foreach (self, mark, &(Marking){ ring, busy });
  /* Acquire: whatever a reader did with a slot is over before we see its bit clear. */
  for (guint i = 0; i < self->clients->len; i++) {
    for (guint word = 0; word * 64 < n_slots; word++)
      busy[word] |= atomic_load_explicit (
          &cudaring_publisher_get_client (self, i)->seat->holds[word], memory_order_acquire);
  }
}

void
cudaring_publisher_stop_client_locked (CudaRingPublisher *self, CudaRingClient *client)
{
  if (!client->reading)
    return;
  client->reading = FALSE;
  if (client->hello.is_passive)
    return;
  self->n_reading--;
  self->last_left_clean = atomic_load (&client->seat->state) == CUDARING_SEAT_LEFT;
  if (client->member)
    cudaring_dealer_dismiss (self, client, self->last_left_clean);
}

void
cudaring_publisher_read_seats_locked (CudaRingPublisher *self)
{
  cudaring_dealer_hear (self);
  for (guint i = 0; i < self->clients->len; i++) {
    CudaRingClient *client = cudaring_publisher_get_client (self, i);
    guint64 time = atomic_load_explicit (&client->seat->return_time, memory_order_relaxed);

    if (time != client->last_return_time)
      self->config.returned (self->config.user_data, time);
    client->last_return_time = time;
    if (atomic_load (&client->seat->state) != CUDARING_SEAT_READING)
      cudaring_publisher_stop_client_locked (self, client);
  }
  cudaring_dealer_deal (self);
}

static gboolean
is_waited_for (CudaRingPublisher *self, CudaRingClient *client)
{
  return client->reading && !client->member && !client->hello.is_passive &&
      cudaring_is_lossless (atomic_load (&client->seat->delivery), self->liveness);
}

/* How many records @client must still be given; none unless it is lossless. */
static guint64
owed_to (CudaRingPublisher *self, CudaRingClient *client)
{
  if (!is_waited_for (self, client))
    return 0;

  guint64 cursor = atomic_load (&client->seat->cursor);
  return self->staged - CLAMP (cursor, MAX (self->flushed, self->tail), self->staged);
}

static CudaRingPublishResult
has_audience (CudaRingPublisher *self)
{
  if (self->liveness == CUDARING_LIVENESS_LIVE || self->config.min_readers == 0 ||
      (self->started && self->n_reading > 0))
    return CUDARING_PUBLISH_OK;
  if (!self->started || !self->last_left_clean)
    return CUDARING_PUBLISH_NO_READERS;
  self->abandoned = TRUE;
  return CUDARING_PUBLISH_ABANDONED;
}

static CudaRingPublishResult
has_room (CudaRingPublisher *self)
{
  /* The first frame never waits for readers: they may need it to preroll in our own pipeline. */
  CudaRingPublishResult result =
      self->staged == self->flushed ? CUDARING_PUBLISH_OK : has_audience (self);
  guint window = self->config.window;

  if (result != CUDARING_PUBLISH_OK)
    return result;
  if (self->staged - self->head >= window)
    return CUDARING_PUBLISH_INCOMPLETE;

  for (guint i = 0; i < self->clients->len; i++) {
    CudaRingClient *client = cudaring_publisher_get_client (self, i);
    guint64 owed = owed_to (self, client);

    if (owed >= window)
      return CUDARING_PUBLISH_SLOW_READER;
    /* Frames that a lossless reader's GPU has yet to read are still in flight. */
    if (is_waited_for (self, client) &&
        owed + atomic_load (&client->seat->taken) >= window + client->hello.max_held)
      return CUDARING_PUBLISH_SLOW_READER;
  }
  return cudaring_dealer_has_room (self) ? CUDARING_PUBLISH_OK : CUDARING_PUBLISH_SLOW_READER;
}

static gboolean
finishes_alone (CudaRingPublisher *self, const CudaRingClient *client)
{
  return self->config.may_read_itself && client->pid == getpid () &&
      client->last_chunk == self->last_offer;
}

static CudaRingPublishResult
is_drained (CudaRingPublisher *self)
{
  if (self->head < self->staged)
    return CUDARING_PUBLISH_INCOMPLETE;
  if (!cudaring_dealer_is_done (self))
    return CUDARING_PUBLISH_SLOW_READER;
  /* Readers keep the board and the slots, so they can finish after a live writer has gone. */
  if (self->liveness == CUDARING_LIVENESS_LIVE)
    return CUDARING_PUBLISH_OK;
  if (has_audience (self) == CUDARING_PUBLISH_NO_READERS)
    return CUDARING_PUBLISH_NO_READERS;
  for (guint i = 0; i < self->clients->len; i++) {
    CudaRingClient *client = cudaring_publisher_get_client (self, i);

    if (owed_to (self, client) > 0 && !finishes_alone (self, client))
      return CUDARING_PUBLISH_SLOW_READER;
  }
  return CUDARING_PUBLISH_OK;
}

/* TRUE if there is no more to wait for. */
static gboolean
check_locked (CudaRingPublisher *self, Condition condition, CudaRingPublishResult *result)
{
  cudaring_publisher_read_seats_locked (self);
  *result = self->interrupted ? CUDARING_PUBLISH_INTERRUPTED : condition (self);
  return *result <= CUDARING_PUBLISH_ABANDONED;
}

static void
hear_client_locked (CudaRingPublisher *self, int socket)
{
  CudaRingMessage message;
  int fds[CUDARING_WIRE_FDS];

  /* The door may have closed it since epoll_wait() returned. */
  for (guint i = 0; i < self->clients->len; i++) {
    if (cudaring_publisher_get_client (self, i)->socket != socket)
      continue;
    if (cudaring_wire_receive (socket, &message, fds, NULL) == CUDARING_WIRE_CLOSED)
      epoll_ctl (self->sleep_set, EPOLL_CTL_DEL, socket, NULL);
    cudaring_wire_close_fds (fds);
  }
}

static void
sleep_locked (CudaRingPublisher *self, guint64 deadline)
{
  struct epoll_event events[16];

  self->sleeping = TRUE;
  g_mutex_unlock (&self->lock);
  cudaring_poll (&(struct pollfd){ self->sleep_set, POLLIN, 0 }, 1, deadline);
  int n_events = epoll_wait (self->sleep_set, events, G_N_ELEMENTS (events), 0);
  g_mutex_lock (&self->lock);
  self->sleeping = FALSE;

  for (int i = 0; i < n_events; i++) {
    if (events[i].data.fd == self->bell)
      cudaring_bell_clear (self->bell);
    else
      hear_client_locked (self, events[i].data.fd);
  }
}

static CudaRingPublishResult
wait_locked (CudaRingPublisher *self, Condition condition, guint64 deadline, guint64 *waited)
{
  CudaRingPublishResult result;

  if (check_locked (self, condition, &result))
    return result;

  guint64 start = cudaring_now ();
  cudaring_spin_begin (&self->spin, start);
  while (cudaring_now () < deadline && !check_locked (self, condition, &result)) {
    g_mutex_unlock (&self->lock);
    gboolean spun = cudaring_spin_again (&self->spin);
    g_mutex_lock (&self->lock);
    if (spun)
      continue;

    cudaring_ticket_flip (&self->board->sleep_ticket);
    if (!check_locked (self, condition, &result))
      sleep_locked (self, deadline);
    cudaring_ticket_flip (&self->board->sleep_ticket);
    if (result <= CUDARING_PUBLISH_ABANDONED)
      break;
  }

  guint64 end = cudaring_now ();
  cudaring_spin_end (&self->spin, end);
  *waited += end - start;
  return result;
}

static void
set_ended_locked (CudaRingPublisher *self, gboolean ended)
{
  self->ended = ended;
  atomic_store (&self->board->ended, ended ? self->staged + 1 : 0);
  cudaring_dealer_deal (self);
}

static void
retire_oldest_locked (CudaRingPublisher *self)
{
  /* A reader sets its hold, fences, and reads the tail. We move the tail, fence, and only then
   * overwrite the record or read the holds. So a reader that we miss gives the record up. */
  atomic_store_explicit (&self->board->tail, ++self->tail, memory_order_relaxed);
  atomic_thread_fence (memory_order_seq_cst);
}

static void
find_oldest (const CudaRingRecordHeader *header, gpointer oldest)
{
  *(guint32 *) oldest = MIN (*(guint32 *) oldest, header->ring);
}

static void
forget_old_rings_locked (CudaRingPublisher *self)
{
  guint32 oldest = entry_of (self, self->tail)->header.ring;

  cudaring_dealer_foreach (self, find_oldest, &oldest);
  while (self->offers->len > 0 && g_array_index (self->offers, CudaRingOffer, 0).info.ring < oldest)
    g_array_remove_index (self->offers, 0);
}

CudaRingPublishResult
cudaring_publisher_stage (CudaRingPublisher *self, const CudaRingRecordHeader *header,
    gconstpointer frame_info, gconstpointer stream_info, guint64 deadline, guint64 *number,
    guint64 *waited)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CudaRingPublishResult result = wait_locked (self, has_room, deadline, waited);

  if (result != CUDARING_PUBLISH_OK)
    return result;
  if (self->ended)
    set_ended_locked (self, FALSE);
  if (self->staged - self->tail == self->config.window)
    retire_oldest_locked (self);

  CudaRingRecord *record = &self->board->records[self->staged % self->config.window];
  CudaRingEntry *entry = entry_of (self, self->staged);
  if (entry->header.stream_serial != header->stream_serial)
    memcpy (record->stream_info, stream_info, header->stream_size);
  memcpy (record->frame_info, frame_info, header->frame_size);
  *entry = (CudaRingEntry){ *header, FALSE };
  entry->header.time += *waited;
  record->header = entry->header;
  *number = self->staged++;

  forget_old_rings_locked (self);
  return CUDARING_PUBLISH_OK;
}

CudaRingPublishResult
cudaring_publisher_await_room (CudaRingPublisher *self, guint64 deadline)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return wait_locked (self, has_room, deadline, &(guint64){ 0 });
}

void
cudaring_publisher_commit (CudaRingPublisher *self, guint64 number)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint64 now = cudaring_now ();

  entry_of (self, number)->complete = TRUE;
  while (self->head < self->staged && entry_of (self, self->head)->complete)
    self->head++;
  atomic_store_explicit (&self->board->head_time, now, memory_order_relaxed);
  atomic_store_explicit (&self->board->head, self->head, memory_order_release);
  wake_readers_locked (self);
  cudaring_dealer_deal (self);
  cudaring_publisher_wake_locked (self);
  if (now - self->progress[1].time >= CUDARING_SECOND) {
    self->progress[0] = self->progress[1];
    self->progress[1] = (CudaRingProgress){ self->head, now };
  }
}

void
cudaring_publisher_announce (CudaRingPublisher *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  wake_readers_locked (self);
}

void
cudaring_publisher_flush (CudaRingPublisher *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* A stream that was over starts afresh, and waits for readers again. */
  cudaring_publisher_read_seats_locked (self);
  if (self->ended || self->abandoned)
    self->started = self->n_reading >= self->config.min_readers;
  self->abandoned = FALSE;

  /* In this order, so that no reader takes the discarded frames for the whole stream. */
  set_ended_locked (self, FALSE);
  self->flushed = self->staged;
  atomic_store (&self->board->flushed, self->flushed);
}

void
cudaring_publisher_end (CudaRingPublisher *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  set_ended_locked (self, TRUE);
  wake_readers_locked (self);
}

CudaRingPublishResult
cudaring_publisher_drain (CudaRingPublisher *self, guint64 deadline)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return wait_locked (self, is_drained, deadline, &(guint64){ 0 });
}

CudaRingPublisherCounts
cudaring_publisher_count (CudaRingPublisher *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_publisher_read_seats_locked (self);
  CudaRingPublisherCounts counts = { self->n_reading, 0, self->dropped };
  for (guint word = 0; word < CUDARING_SLOT_WORDS; word++) {
    guint64 held = 0;

    for (guint i = 0; i < self->clients->len; i++)
      held |= atomic_load (&cudaring_publisher_get_client (self, i)->seat->holds[word]);
    counts.slots_held += __builtin_popcountll (held);
  }
  for (guint i = 0; i < self->clients->len; i++)
    counts.dropped += atomic_load (&cudaring_publisher_get_client (self, i)->seat->dropped);
  return counts;
}
