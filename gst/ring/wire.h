/* SPDX-License-Identifier: MIT */
/* The messages on a channel's socket. They set a reader up and wake sleepers; frames do not
 * pass here. Nothing in this file blocks. */
#pragma once

#include "ring/shared.h"

#define CUDARING_WIRE_MAGIC 0x676e5243u
/* Covers the messages, shared.h and the infos in a record. */
#define CUDARING_WIRE_VERSION 2
#define CUDARING_WIRE_FDS 2
#define CUDARING_UUID_SIZE 16

typedef enum {
  CUDARING_MESSAGE_WAKE,    /* either way */
  CUDARING_MESSAGE_HELLO,   /* the reader's first */
  CUDARING_MESSAGE_REFUSAL, /* one answer to it */
  CUDARING_MESSAGE_WELCOME, /* the other, with the board and the seat */
  CUDARING_MESSAGE_CHUNK,   /* more slots, with their memory */
  CUDARING_MESSAGE_OFFER,   /* the first of an EGLStream's producer, with its board */
  CUDARING_MESSAGE_INQUIRY, /* in place of a hello, from one who only wants to know */
  CUDARING_MESSAGE_STATUS,  /* the answer to that, with a CudaRingStatus */
} CudaRingMessageType;

typedef struct {
  guint64 since; /* CLOCK_MONOTONIC, when the reader began to wait for a writer */
  guint32 delivery;
  guint32 max_held;
  guint32 has_tag, tag;               /* the reader wants no frames with another */
  guint32 is_passive;                 /* the writer is to go on as if it were not there */
  gchar group[CUDARING_MAX_NAME + 1]; /* or empty */
} CudaRingHello;

/* One allocation, cut into equal slots. */
typedef struct {
  guint64 size;
  guint64 slot_size;
  guint32 ring;
  guint32 first_slot;
  guint32 n_slots;
  guint32 memory;                  /* CudaRingMemory */
  guint8 uuid[CUDARING_UUID_SIZE]; /* of the GPU */
} CudaRingChunkInfo;

typedef struct {
  guint32 magic;
  guint16 version;
  guint16 type;
  union {
    struct {
      guint32 code; /* CudaRingError */
      gchar text[500];
    } refusal;
    CudaRingHello hello;
    struct {
      guint64 missed; /* frames of a file that went by before this reader came */
      guint32 window;
    } welcome;
    CudaRingChunkInfo chunk;
  };
} CudaRingMessage;

static_assert (sizeof (CudaRingChunkInfo) == 48);
static_assert (sizeof (CudaRingMessage) == 512);

typedef enum {
  CUDARING_WIRE_OK,
  CUDARING_WIRE_EMPTY,
  CUDARING_WIRE_CLOSED,
  CUDARING_WIRE_BAD,
} CudaRingWireResult;

/* Any bytes, with up to CUDARING_WIRE_FDS descriptors */
gboolean cudaring_socket_send (
    int socket, gconstpointer data, gsize size, const int *fds, guint n_fds);
/* The size, which is 0 after a hang-up, or -1 if there is nothing. Sets @fd, if it is not NULL, to
 * the descriptor that came along, or to -1. */
gssize cudaring_socket_receive (int socket, gpointer data, gsize size, int *fd);

/* Fills in the magic and version. @fds has as many entries as the message's type calls for. */
gboolean cudaring_wire_send (int socket, CudaRingMessage *message, const int *fds);
void cudaring_wire_wake (int socket);

/* With OK, the caller owns the descriptors in @fds; the unused ones are -1. BAD sets @error. */
CudaRingWireResult cudaring_wire_receive (
    int socket, CudaRingMessage *message, int fds[CUDARING_WIRE_FDS], GError **error);
void cudaring_wire_close_fds (int fds[CUDARING_WIRE_FDS]);

/* Both set @error and return FALSE: for a writer's @message that is not the one hoped for, and for
 * values that make no sense. */
gboolean cudaring_wire_explain_refusal (const CudaRingMessage *message, GError **error);
gboolean cudaring_wire_fail_damaged (GError **error);
