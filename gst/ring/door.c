/* SPDX-License-Identifier: MIT */
/* The publisher's thread, which lets readers in and notices when they are gone. It alone changes
 * the list of clients, so it may read that list without the lock. */
#include "ring/publisher-private.h"

#include "ring/error.h"
#include "ring/shm.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define RETRY_MS 10
/* Connections that have not said hello. Past this, the oldest is closed. */
#define MAX_CALLERS CUDARING_MAX_READERS

static guint
total_held_locked (CudaRingPublisher *self)
{
  guint total = 0;

  for (guint i = 0; i < self->clients->len; i++)
    total += ((CudaRingClient *) g_ptr_array_index (self->clients, i))->max_held;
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
    CudaRingClient *client = g_ptr_array_index (self->clients, i);

    if (!greediest || client->max_held >= greediest->max_held)
      greediest = client;
  }
  if (greediest && greediest->max_held > 0) {
    refuse (greediest->socket, reason);
    greediest->max_held = 0;
    cudaring_publisher_stop_client_locked (self, greediest);
    if (self->staged == 0)
      self->started = self->n_reading >= self->config.min_readers;
  }
  return total_held_locked (self);
}

static gboolean
may_join (CudaRingPublisher *self, int socket, const CudaRingMessage *message, GError **error)
{

  if (message->type != CUDARING_MESSAGE_HELLO || message->hello.max_held > CUDARING_MAX_HELD)
    return cudaring_fail (error, CUDARING_ERROR_PEER, "The request made no sense to it.");
  /* The socket's mode decides, except that it would let root in. */
  if (!(self->config.permissions & 0066) && !cudaring_socket_peer_is_same_user (socket))
    return cudaring_fail (error, CUDARING_ERROR_DENIED,
        "It belongs to another user. Run as that user, or widen its `permissions`.");
  if (self->clients->len >= CUDARING_MAX_READERS)
    return cudaring_fail (error, CUDARING_ERROR_TAKEN, "It has %d readers, which is the limit.",
        CUDARING_MAX_READERS);
  return self->config.provide (
      self->config.user_data, total_held (self) + message->hello.max_held, error);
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
seat_client (
    CudaRingPublisher *self, CudaRingClient *client, const CudaRingHello *hello, int seat_fd)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  CudaRingMessage welcome = { .type = CUDARING_MESSAGE_WELCOME };
  struct epoll_event event = { EPOLLIN, { .fd = client->socket } };
  guint64 first = first_record_locked (self, hello);

  /* An abandoned file has stopped early. To a newcomer it is no writer at all. */
  if (self->abandoned)
    return FALSE;

  atomic_store (&client->seat->cursor, first);
  atomic_store (&client->seat->delivery, hello->delivery);
  welcome.welcome.window = self->config.window;
  welcome.welcome.missed = self->liveness == CUDARING_LIVENESS_LIVE ? 0 : first - self->flushed;
  if (!cudaring_wire_send (client->socket, &welcome, (int[]){ self->board_fd, seat_fd }) ||
      epoll_ctl (self->sleep_set, EPOLL_CTL_ADD, client->socket, &event) < 0)
    return FALSE;

  cudaring_publisher_read_seats_locked (self);
  g_ptr_array_add (self->clients, client);
  if (++self->n_reading >= self->config.min_readers)
    self->started = TRUE;
  cudaring_publisher_update_client_locked (self, client);
  cudaring_publisher_wake_locked (self);
  return TRUE;
}

static void
client_free (CudaRingClient *client)
{
  if (client->seat)
    munmap (client->seat, sizeof (CudaRingSeat));
  close (client->socket);
  g_free (client);
}

/* Reads a caller's hello, and seats or refuses it. Takes @socket. */
static void
answer (CudaRingPublisher *self, int socket)
{
  g_autoptr (GError) error = NULL;
  CudaRingClient *client = g_new0 (CudaRingClient, 1);
  CudaRingMessage message;
  int fds[CUDARING_WIRE_FDS];
  int seat_fd = -1;

  *client = (CudaRingClient){ .socket = socket, .reading = TRUE };
  if (cudaring_wire_receive (socket, &message, fds, &error) == CUDARING_WIRE_OK &&
      may_join (self, socket, &message, &error)) {
    client->max_held = message.hello.max_held;
    client->seat =
        cudaring_shm_new (sizeof (CudaRingSeat), CUDARING_SHM_PEER_WRITES, &seat_fd, &error);
  }
  if (error)
    refuse (socket, error);
  if (!client->seat || !seat_client (self, client, &message.hello, seat_fd))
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
  self->dropped_by_gone += atomic_load (&client->seat->dropped);
  epoll_ctl (self->sleep_set, EPOLL_CTL_DEL, client->socket, NULL);
  client_free (client);
  cudaring_publisher_wake_locked (self);
}

/* FALSE when it is time to close. @behind says whether a client still lacks chunks. */
static gboolean
update_clients (CudaRingPublisher *self, gboolean *behind)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  *behind = FALSE;
  for (guint i = 0; i < self->clients->len; i++)
    *behind |=
        !cudaring_publisher_update_client_locked (self, g_ptr_array_index (self->clients, i));
  return !self->closing;
}

static void
accept_caller (CudaRingPublisher *self, GArray *callers)
{
  int socket = accept4 (self->listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

  if (socket < 0) {
    if (errno != EAGAIN)
      g_usleep (
          RETRY_MS * G_TIME_SPAN_MILLISECOND); /* out of descriptors; the caller stays queued */
    return;
  }
  if (callers->len == MAX_CALLERS) {
    close (g_array_index (callers, int, 0));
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

  /* A client's messages are for the publishing thread. A hang-up is reported unasked. */
  for (guint i = 0; i < n_clients; i++)
    client_fds[i].fd = ((CudaRingClient *) g_ptr_array_index (self->clients, i))->socket;
  for (guint i = 0; i < callers->len; i++)
    caller_fds[i] = (struct pollfd){ g_array_index (callers, int, i), POLLIN, 0 };
  if (poll (fds, 2 + n_clients + callers->len, timeout) <= 0)
    return;

  for (guint i = n_clients; i-- > 0;) {
    if (client_fds[i].revents) {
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
    close (g_array_index (callers, int, i));
  while (self->clients->len > 0)
    remove_client (self, 0);
  return NULL;
}
