/* SPDX-License-Identifier: MIT */
/* The publisher's thread, which lets readers in, hears members ask, and notices who is gone. It
 * alone changes the list of clients, so it may read that list without the lock. */
#include "ring/publisher-private.h"

#include "ring/error.h"
#include "ring/shm.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#define RETRY_MS 10
/* Connections that have not said hello. Past this, the oldest is closed. */
#define MAX_CALLERS CUDARING_MAX_READERS

static guint
total_held_locked (CudaRingPublisher *self)
{
  guint total = 0;

  for (guint i = 0; i < self->clients->len; i++)
    total += cudaring_publisher_get_client (self, i)->hello.max_held;
  return total;
}

static guint
total_held (CudaRingPublisher *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return total_held_locked (self);
}

static void
refuse (int socket, const GError *reason)
{
  CudaRingMessage refusal = { .type = CUDARING_MESSAGE_REFUSAL, .refusal.code = reason->code };

  g_strlcpy (refusal.refusal.text, reason->message, sizeof refusal.refusal.text);
  cudaring_wire_send (socket, &refusal, NULL);
}

guint
cudaring_publisher_turn_away (CudaRingPublisher *self, const GError *reason)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CudaRingClient *greediest = NULL;

  for (guint i = 0; i < self->clients->len; i++) {
    CudaRingClient *client = cudaring_publisher_get_client (self, i);

    if (!greediest || client->hello.max_held >= greediest->hello.max_held)
      greediest = client;
  }
  if (greediest && greediest->hello.max_held > 0) {
    refuse (greediest->socket, reason);
    greediest->hello.max_held = 0;
    cudaring_publisher_stop_client_locked (self, greediest);
    if (self->staged == 0)
      self->started = self->n_reading >= self->config.min_readers;
  }
  return total_held_locked (self);
}

static gboolean
is_permitted (CudaRingPublisher *self, int socket, GError **error)
{
  /* The socket's mode decides, except that it would let root in. */
  return self->config.permissions & 0066 || cudaring_socket_peer_is_same_user (socket) ||
      cudaring_fail (error, CUDARING_ERROR_DENIED,
          "It belongs to another user. Run as that user, or widen its `permissions`.");
}

/* Members with different tags are dealt their frames apart, so one with none would get them too. */
static gboolean
would_overlap (CudaRingPublisher *self, const CudaRingHello *hello)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  for (guint i = 0; i < self->clients->len; i++) {
    const CudaRingClient *client = cudaring_publisher_get_client (self, i);

    if (client->member && !client->hello.has_tag != !hello->has_tag &&
        g_str_equal (client->hello.group, hello->group))
      return TRUE;
  }
  return FALSE;
}

static gboolean
may_join (CudaRingPublisher *self, const CudaRingMessage *message, GError **error)
{
  const CudaRingHello *hello = &message->hello;

  if (message->type != CUDARING_MESSAGE_HELLO || hello->max_held > CUDARING_MAX_HELD ||
      hello->group[CUDARING_MAX_NAME] ||
      (hello->group[0] && (hello->is_passive || !cudaring_is_name (hello->group))))
    return cudaring_fail (error, CUDARING_ERROR_PEER, "The request made no sense to it.");
  if (would_overlap (self, hello))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "Either each member of group \"%s\" has a `tag`, or none does. Choose another group.",
        hello->group);
  if (self->clients->len >= CUDARING_MAX_READERS)
    return cudaring_fail (error, CUDARING_ERROR_TAKEN, "It has %d readers, which is the limit.",
        CUDARING_MAX_READERS);
  return self->config.provide (self->config.user_data, total_held (self) + hello->max_held, error);
}

/* A file is read from the oldest frame that is left. A live stream is read from when the reader
 * began to wait, so that one that came first misses nothing while it finds the writer. */
static guint64
first_record_locked (CudaRingPublisher *self, const CudaRingHello *hello)
{
  guint64 first = MAX (self->tail, self->flushed);
  guint kept = hello->delivery == CUDARING_DELIVERY_LATEST ? 1 : 0;

  while (self->liveness == CUDARING_LIVENESS_LIVE && first + kept < self->staged &&
      self->entries[first % self->config.window].header.time < hello->since)
    first++;
  return first;
}

static gboolean
seat_client (CudaRingPublisher *self, CudaRingClient *client, int seat_fd)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CudaRingMessage welcome = { .type = CUDARING_MESSAGE_WELCOME };
  struct epoll_event event = { EPOLLIN, { .fd = client->socket } };
  guint64 first = first_record_locked (self, &client->hello), missed = first - self->flushed;

  /* An abandoned file has stopped early. To a newcomer it is no writer at all. */
  if (self->abandoned)
    return FALSE;

  cudaring_publisher_read_seats_locked (self);
  atomic_store (&client->seat->cursor, first);
  atomic_store (&client->seat->delivery, client->hello.delivery);
  if (cudaring_client_is_in_group (client))
    missed = cudaring_dealer_admit (self, client, first);
  welcome.welcome.window = self->config.window;
  welcome.welcome.missed = self->liveness == CUDARING_LIVENESS_LIVE ? 0 : missed;
  if (!cudaring_wire_send (client->socket, &welcome, (int[]){ self->board_fd, seat_fd }) ||
      (!client->member && epoll_ctl (self->sleep_set, EPOLL_CTL_ADD, client->socket, &event) < 0)) {
    if (client->member)
      cudaring_dealer_dismiss (self, client, TRUE);
    return FALSE;
  }

  g_ptr_array_add (self->clients, client);
  if (!client->hello.is_passive && ++self->n_reading >= self->config.min_readers)
    self->started = TRUE;
  cudaring_publisher_update_client_locked (self, client);
  cudaring_publisher_wake_locked (self);
  return TRUE;
}

static void
client_free (CudaRingClient *client)
{
  if (client->seat)
    munmap (client->seat, cudaring_seat_size (cudaring_client_is_in_group (client)));
  cudaring_close (&client->socket);
  g_free (client);
}

/* Reads a caller's first message, and seats, informs or refuses it. Takes @socket. */
static void
answer (CudaRingPublisher *self, int socket)
{
  g_autoptr (GError) error = NULL;
  CudaRingClient *client = g_new0 (CudaRingClient, 1);
  CudaRingMessage message;
  int fds[CUDARING_WIRE_FDS];
  int seat_fd = -1;
  gboolean heard = cudaring_wire_receive (socket, &message, fds, &error) == CUDARING_WIRE_OK &&
      is_permitted (self, socket, &error);

  *client = (CudaRingClient){ socket, cudaring_socket_get_peer_pid (socket), .reading = TRUE };
  if (heard && message.type == CUDARING_MESSAGE_INQUIRY) {
    cudaring_status_send (self, socket, &error);
  } else if (heard && may_join (self, &message, &error)) {
    client->hello = message.hello;
    client->seat = cudaring_shm_new (cudaring_seat_size (cudaring_client_is_in_group (client)),
        CUDARING_SHM_PEER_WRITES, &seat_fd, &error);
  }
  if (error)
    refuse (socket, error);
  if (!client->seat || !seat_client (self, client, seat_fd))
    client_free (client);
  cudaring_wire_close_fds (fds);
  cudaring_close (&seat_fd);
}

static void
remove_client (CudaRingPublisher *self, guint index)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CudaRingClient *client = g_ptr_array_steal_index (self->clients, index);

  cudaring_publisher_stop_client_locked (self, client);
  self->dropped += atomic_load (&client->seat->dropped);
  epoll_ctl (self->sleep_set, EPOLL_CTL_DEL, client->socket, NULL);
  client_free (client);
  cudaring_publisher_wake_locked (self);
}

/* The message itself says nothing. FALSE if the member has hung up. */
static gboolean
hear_member (int socket)
{
  CudaRingMessage message;

  return cudaring_socket_receive (socket, &message, sizeof message, NULL) != 0;
}

/* FALSE when it is time to close. @behind says whether a client still lacks chunks. */
static gboolean
update_clients (CudaRingPublisher *self, gboolean *behind)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->groups->len > 0 && !self->closing) {
    cudaring_publisher_read_seats_locked (self);
    cudaring_publisher_wake_locked (self);
  }
  *behind = FALSE;
  for (guint i = 0; i < self->clients->len; i++)
    *behind |=
        !cudaring_publisher_update_client_locked (self, cudaring_publisher_get_client (self, i));
  return !self->closing;
}

static void
accept_caller (CudaRingPublisher *self, GArray *callers)
{
  int socket = cudaring_listener_accept (self->listener);

  if (socket < 0) {
    if (errno != EAGAIN)
      g_usleep (
          RETRY_MS * G_TIME_SPAN_MILLISECOND); /* out of descriptors; the caller stays queued */
    return;
  }
  if (callers->len == MAX_CALLERS) {
    cudaring_close (&g_array_index (callers, int, 0));
    g_array_remove_index (callers, 0);
  }
  g_array_append_val (callers, socket);
}

static void
serve (CudaRingPublisher *self, GArray *callers, int timeout)
{
  struct pollfd fds[2 + CUDARING_MAX_READERS + MAX_CALLERS] = {
    { self->door_bell, POLLIN, 0 },
    { self->listener->socket, POLLIN, 0 },
  };
  guint n_clients = self->clients->len;
  struct pollfd *client_fds = fds + 2, *caller_fds = client_fds + n_clients;

  /* Other clients' messages are for the publishing thread. A hang-up is reported unasked. */
  for (guint i = 0; i < n_clients; i++) {
    const CudaRingClient *client = cudaring_publisher_get_client (self, i);

    client_fds[i] =
        (struct pollfd){ client->socket, cudaring_client_is_in_group (client) ? POLLIN : 0, 0 };
  }
  for (guint i = 0; i < callers->len; i++)
    caller_fds[i] = (struct pollfd){ g_array_index (callers, int, i), POLLIN, 0 };
  if (poll (fds, 2 + n_clients + callers->len, timeout) <= 0)
    return;

  for (guint i = n_clients; i-- > 0;) {
    if (client_fds[i].revents &&
        (client_fds[i].revents != POLLIN || !hear_member (client_fds[i].fd))) {
      remove_client (self, i);
      self->config.provide (self->config.user_data, total_held (self), NULL);
    }
  }
  for (guint i = callers->len; i-- > 0;) {
    if (caller_fds[i].revents) {
      g_array_remove_index (callers, i);
      answer (self, caller_fds[i].fd);
    }
  }
  if (fds[0].revents)
    cudaring_bell_clear (self->door_bell);
  if (fds[1].revents)
    accept_caller (self, callers);
}

gpointer
cudaring_door_run (gpointer publisher)
{
  CudaRingPublisher *self = publisher;
  g_autoptr (GArray) callers = g_array_new (FALSE, FALSE, sizeof (int));
  gboolean behind;

  while (update_clients (self, &behind))
    serve (self, callers, behind ? RETRY_MS : -1);

  for (guint i = 0; i < callers->len; i++)
    cudaring_close (&g_array_index (callers, int, i));
  g_mutex_lock (&self->lock);
  cudaring_publisher_read_seats_locked (self);
  cudaring_dealer_bequeath (self);
  g_mutex_unlock (&self->lock);
  while (self->clients->len > 0)
    remove_client (self, 0);
  return NULL;
}
