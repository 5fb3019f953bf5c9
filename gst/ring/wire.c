/* SPDX-License-Identifier: MIT */
#include "ring/wire.h"

#include "ring/error.h"
#include "ring/shm.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

typedef union {
  struct cmsghdr header;
  guint8 bytes[CMSG_SPACE (CUDARING_WIRE_FDS * sizeof (int))];
} Control;

static gsize
fds_of (const CudaRingMessage *message)
{
  if (message->type == CUDARING_MESSAGE_WELCOME)
    return 2;
  return message->type == CUDARING_MESSAGE_CHUNK || message->type == CUDARING_MESSAGE_OFFER ||
      message->type == CUDARING_MESSAGE_STATUS;
}

static gsize
size_of (const CudaRingMessage *message)
{
  return message->type == CUDARING_MESSAGE_WAKE ? offsetof (CudaRingMessage, hello)
                                                : sizeof *message;
}

gboolean
cudaring_socket_send (int socket, gconstpointer data, gsize size, const int *fds, guint n_fds)
{
  struct iovec part = { (gpointer) data, size };
  struct msghdr packet = { .msg_iov = &part, .msg_iovlen = 1 };
  gsize fd_bytes = n_fds * sizeof (int);
  Control control = { .bytes = {} };

  if (n_fds > 0) {
    control.header.cmsg_len = CMSG_LEN (fd_bytes);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy (control.bytes + CMSG_LEN (0), fds, fd_bytes);
    packet.msg_control = &control;
    packet.msg_controllen = CMSG_SPACE (fd_bytes);
  }
  return sendmsg (socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

gboolean
cudaring_wire_send (int socket, CudaRingMessage *message, const int *fds)
{
  message->magic = CUDARING_WIRE_MAGIC;
  message->version = CUDARING_WIRE_VERSION;
  return cudaring_socket_send (socket, message, size_of (message), fds, fds ? fds_of (message) : 0);
}

void
cudaring_wire_wake (int socket)
{
  CudaRingMessage message = { .type = CUDARING_MESSAGE_WAKE };

  /* If the socket is full, its reader has enough to wake it. */
  cudaring_wire_send (socket, &message, NULL);
}

static gboolean
check (const CudaRingMessage *message, gsize size, gsize n_fds, int flags, GError **error)
{
  if (size < offsetof (CudaRingMessage, hello) || message->magic != CUDARING_WIRE_MAGIC)
    return cudaring_fail (error, CUDARING_ERROR_PEER, "The other side is not a cudaring channel.");
  if (message->version != CUDARING_WIRE_VERSION)
    return cudaring_fail (error, CUDARING_ERROR_PEER,
        "The other side speaks protocol version %u and this one %u. Use one release of "
        "gst-cudaring on both.",
        message->version, CUDARING_WIRE_VERSION);
  if (flags & MSG_CTRUNC)
    return cudaring_fail (error, CUDARING_ERROR_FAILED,
        "A descriptor could not be received. Raise the limit on open files (ulimit -n).");
  if (flags & MSG_TRUNC || size != size_of (message) || n_fds != fds_of (message))
    return cudaring_fail (error, CUDARING_ERROR_PEER, "The other side sent a damaged message.");
  return TRUE;
}

static gssize
receive (int socket, struct iovec part, int fds[CUDARING_WIRE_FDS], int *flags)
{
  Control control;
  struct msghdr packet = {
    .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
  };
  gssize size;

  fds[0] = fds[1] = -1;
  /* A reset is reported once, ahead of the messages that the peer sent before it closed. */
  do
    size = recvmsg (socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  while (size < 0 && errno == ECONNRESET);
  if (size < 0)
    return errno == EAGAIN ? -1 : 0;

  if (CMSG_FIRSTHDR (&packet) && control.header.cmsg_type == SCM_RIGHTS)
    memcpy (fds, control.bytes + CMSG_LEN (0), control.header.cmsg_len - CMSG_LEN (0));
  *flags = packet.msg_flags;
  return size;
}

gssize
cudaring_socket_receive (int socket, gpointer data, gsize size, int *fd)
{
  int fds[CUDARING_WIRE_FDS], flags;
  gssize result = receive (socket, (struct iovec){ data, size }, fds, &flags);

  if (fd) {
    *fd = fds[0];
    fds[0] = -1;
  }
  cudaring_wire_close_fds (fds);
  return result;
}

CudaRingWireResult
cudaring_wire_receive (
    int socket, CudaRingMessage *message, int fds[CUDARING_WIRE_FDS], GError **error)
{
  int flags = 0;
  gssize size = receive (socket, (struct iovec){ message, sizeof *message }, fds, &flags);

  if (size < 0)
    return CUDARING_WIRE_EMPTY;
  if (size > 0 && check (message, size, (fds[0] >= 0) + (fds[1] >= 0), flags, error))
    return CUDARING_WIRE_OK;
  cudaring_wire_close_fds (fds);
  return size == 0 ? CUDARING_WIRE_CLOSED : CUDARING_WIRE_BAD;
}

void
cudaring_wire_close_fds (int fds[CUDARING_WIRE_FDS])
{
  for (guint i = 0; i < CUDARING_WIRE_FDS; i++)
    cudaring_close (&fds[i]);
}

gboolean
cudaring_wire_explain_refusal (const CudaRingMessage *message, GError **error)
{
  if (message->type != CUDARING_MESSAGE_REFUSAL)
    return cudaring_wire_fail_damaged (error);

  g_autofree gchar *text = g_utf8_make_valid (message->refusal.text,
      (gssize) strnlen (message->refusal.text, sizeof message->refusal.text));
  return cudaring_fail (error, MIN (message->refusal.code, CUDARING_ERROR_PEER),
      "The writer refused this reader. %s", text);
}

gboolean
cudaring_wire_fail_damaged (GError **error)
{
  return cudaring_fail (error, CUDARING_ERROR_PEER, "The writer broke the channel protocol.");
}
