/* SPDX-License-Identifier: MIT */
#include "ring/status.h"

#include "ring/error.h"
#include "ring/publisher-private.h"
#include "ring/shm.h"

#include <string.h>
#include <sys/mman.h>

/* A stream that has missed three frames, and for two seconds, has stopped. */
static gdouble
get_rate_locked (const CudaRingPublisher *self)
{
  const CudaRingProgress *from = &self->progress[self->progress[0].time ? 0 : 1];
  guint64 last = atomic_load (&self->board->head_time), silence = cudaring_now () - last;

  if (self->head == from->head)
    return 0;

  guint64 interval = MAX ((last - from->time) / (self->head - from->head), 1);
  return silence < MAX (3 * interval, 2 * CUDARING_SECOND)
      ? (gdouble) CUDARING_SECOND / (gdouble) interval
      : 0;
}

static void
describe (CudaRingPublisher *self, CudaRingStatus *status)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cudaring_publisher_read_seats_locked (self);
  status->published = self->head;
  status->dropped = self->dropped;
  status->rate = get_rate_locked (self);
  status->liveness = self->liveness;
  status->has_ended = self->ended;
  status->window = self->config.window;
  if (self->offers->len > 0)
    status->memory = g_array_index (self->offers, CudaRingOffer, self->offers->len - 1).info.memory;
  if (self->staged > 0) {
    guint newest = (self->staged - 1) % self->config.window;

    status->stream_size = self->entries[newest].header.stream_size;
    memcpy (status->stream_info, self->board->records[newest].stream_info, status->stream_size);
  }

  for (guint i = 0; i < self->clients->len; i++) {
    const CudaRingClient *client = cudaring_publisher_get_client (self, i);
    const CudaRingSeat *seat = client->seat;
    gboolean is_listed = client->reading && !client->hello.is_passive;
    guint64 dropped = seat->dropped, cursor = seat->cursor;

    /* A reader counts its losses only when it next looks. */
    if (is_listed && !client->member && cursor < self->tail)
      dropped += self->tail - cursor;
    status->dropped += dropped;
    if (!is_listed)
      continue;

    CudaRingReaderStatus *reader = &status->readers[status->n_readers++];
    *reader = (CudaRingReaderStatus){ dropped, client->pid, seat->delivery, seat->taken, "" };
    g_strlcpy (reader->group, client->hello.group, sizeof reader->group);
  }
}

gboolean
cudaring_status_send (CudaRingPublisher *self, int socket, GError **error)
{
  int fd;
  CudaRingStatus *status = cudaring_shm_new (sizeof *status, 0, &fd, error);

  if (!status)
    return FALSE;
  describe (self, status);
  munmap (status, sizeof *status);
  cudaring_wire_send (socket, &(CudaRingMessage){ .type = CUDARING_MESSAGE_STATUS }, &fd);
  cudaring_close (&fd);
  return TRUE;
}

static CudaRingStatus *
read_status (int fd, GError **error)
{
  gpointer shared = cudaring_shm_map (fd, sizeof (CudaRingStatus), FALSE, error);

  if (!shared)
    return NULL;

  CudaRingStatus *status = g_memdup2 (shared, sizeof *status);
  munmap (shared, sizeof *status);
  status->n_readers = MIN (status->n_readers, CUDARING_MAX_READERS);
  status->stream_size = MIN (status->stream_size, CUDARING_MAX_STREAM_INFO);
  for (guint i = 0; i < status->n_readers; i++) {
    gchar *group = status->readers[i].group;

    group[CUDARING_MAX_NAME] = '\0';
    if (!cudaring_is_name (group))
      group[0] = '\0';
  }
  return status;
}

CudaRingStatus *
cudaring_status_fetch (const CudaRingAddress *address, GError **error)
{
  CudaRingMessage message = { .type = CUDARING_MESSAGE_INQUIRY };
  CudaRingWireResult result = CUDARING_WIRE_CLOSED;
  CudaRingStatus *status = NULL;
  int socket, fds[CUDARING_WIRE_FDS] = { -1, -1 };

  if (!cudaring_address_connect (address, &socket, error))
    return NULL;
  if (socket >= 0) {
    cudaring_wire_send (socket, &message, NULL);
    cudaring_poll (&(struct pollfd){ socket, POLLIN, 0 }, 1, cudaring_now () + CUDARING_SECOND);
    result = cudaring_wire_receive (socket, &message, fds, error);
  }

  if (result == CUDARING_WIRE_CLOSED)
    cudaring_fail (error, CUDARING_ERROR_NOT_FOUND, "There is no writer of %s.", address->label);
  else if (result == CUDARING_WIRE_EMPTY)
    cudaring_fail (error, CUDARING_ERROR_PEER,
        "The writer of %s does not answer. Its process may be stopped.", address->label);
  else if (result == CUDARING_WIRE_OK && message.type == CUDARING_MESSAGE_STATUS)
    status = read_status (fds[0], error);
  else if (result == CUDARING_WIRE_OK)
    cudaring_wire_explain_refusal (&message, error);
  if (status)
    status->pid = cudaring_socket_get_peer_pid (socket);
  cudaring_wire_close_fds (fds);
  cudaring_close (&socket);
  return status;
}
