/* SPDX-License-Identifier: MIT */
#include "ring/subscriber.h"

#include "ring/error.h"
#include "ring/shm.h"
#include "ring/wait.h"

#include <string.h>
#include <sys/mman.h>

struct CudaRingSubscriber {
  int socket;
  const CudaRingBoard *board;
  CudaRingSeat *seat; /* set once we are welcome */
  guint window;
  guint64 missed;

  CudaRingDelivery delivery;
  guint64 cursor, dropped;
  guint taken;
  guint32 answered_ticket;
  gboolean sleeping;
  guint16 holds[CUDARING_MAX_SLOTS]; /* one slot may be in several records */

  GByteArray *frame_info, *stream_info;
  guint32 stream_serial;
};

CudaRingSubscriber *
cudaring_subscriber_new (int socket, const CudaRingHello *hello)
{
  CudaRingSubscriber *self = g_new0 (CudaRingSubscriber, 1);
  CudaRingMessage message = { .type = CUDARING_MESSAGE_HELLO };

  self->socket = socket;
  self->delivery = hello->delivery;
  self->frame_info = g_byte_array_sized_new (256);
  self->stream_info = g_byte_array_sized_new (256);
  message.hello = *hello;
  /* If this fails the writer has gone, which listening finds out. */
  cudaring_wire_send (socket, &message, NULL);
  return self;
}

void
cudaring_subscriber_free (CudaRingSubscriber *self)
{
  if (self->board)
    munmap ((gpointer) self->board, cudaring_board_size (self->window));
  if (self->seat)
    munmap (self->seat, sizeof (CudaRingSeat));
  cudaring_close (&self->socket);
  g_byte_array_unref (self->frame_info);
  g_byte_array_unref (self->stream_info);
  g_free (self);
}

static void
wake_writer (CudaRingSubscriber *self)
{
  atomic_thread_fence (memory_order_seq_cst);
  if (cudaring_ticket_answer (&self->board->sleep_ticket, &self->answered_ticket))
    cudaring_wire_wake (self->socket);
}

static gboolean
damaged (GError **error)
{
  return cudaring_fail (error, CUDARING_ERROR_PEER, "The writer broke the channel protocol.");
}

static gboolean
take_seat (CudaRingSubscriber *self, const CudaRingMessage *message, const int *fds, GError **error)
{
  if (self->board || message->welcome.window < 1 || message->welcome.window > CUDARING_MAX_WINDOW)
    return damaged (error);

  self->window = message->welcome.window;
  self->missed = message->welcome.missed;
  self->board = cudaring_shm_map (fds[0], cudaring_board_size (self->window), FALSE, error);
  if (self->board)
    self->seat = cudaring_shm_map (fds[1], sizeof (CudaRingSeat), TRUE, error);
  if (!self->seat)
    return FALSE;
  self->cursor = atomic_load (&self->seat->cursor);
  cudaring_subscriber_set_delivery (self, self->delivery);
  return TRUE;
}

static gboolean
is_sound (const CudaRingChunkInfo *chunk)
{
  return chunk->n_slots > 0 && chunk->n_slots <= CUDARING_MAX_SLOTS &&
      chunk->first_slot <= CUDARING_MAX_SLOTS - chunk->n_slots && chunk->slot_size > 0 &&
      chunk->slot_size <= chunk->size / chunk->n_slots;
}

static gboolean
refused (const CudaRingMessage *message, GError **error)
{
  g_autofree gchar *text = g_utf8_make_valid (message->refusal.text,
      (gssize) strnlen (message->refusal.text, sizeof message->refusal.text));

  return cudaring_fail (error, MIN (message->refusal.code, CUDARING_ERROR_PEER),
      "The writer refused this reader. %s", text);
}

CudaRingWireResult
cudaring_subscriber_listen (
    CudaRingSubscriber *self, CudaRingChunkInfo *chunk, int *fd, GError **error)
{
  for (gboolean ok = TRUE; ok;) {
    CudaRingMessage message;
    int fds[CUDARING_WIRE_FDS];
    CudaRingWireResult result = cudaring_wire_receive (self->socket, &message, fds, error);

    if (result != CUDARING_WIRE_OK)
      return result;
    if (message.type == CUDARING_MESSAGE_CHUNK && is_sound (&message.chunk)) {
      *chunk = message.chunk;
      *fd = fds[0];
      return CUDARING_WIRE_OK;
    }

    if (message.type == CUDARING_MESSAGE_WELCOME)
      ok = take_seat (self, &message, fds, error);
    else if (message.type == CUDARING_MESSAGE_REFUSAL)
      ok = refused (&message, error);
    else if (message.type != CUDARING_MESSAGE_WAKE)
      ok = damaged (error);
    cudaring_wire_close_fds (fds);
  }
  return CUDARING_WIRE_BAD;
}

static void
change_hold (CudaRingSubscriber *self, guint slot, int change)
{
  _Atomic guint64 *word = &self->seat->holds[slot / 64];
  guint64 others = atomic_load_explicit (word, memory_order_relaxed) & ~cudaring_slot_bit (slot);

  self->holds[slot] += change;
  self->taken += change;
  /* Release: our reads of the slot come before the writer's reuse of it. */
  atomic_store_explicit (
      word, others | (self->holds[slot] ? cudaring_slot_bit (slot) : 0), memory_order_release);
  atomic_store_explicit (&self->seat->taken, self->taken, memory_order_release);
}

static void
copy_bytes (GByteArray *to, const guint8 *from, guint size)
{
  g_byte_array_set_size (to, size);
  memcpy (to->data, from, size);
}

/* EMPTY if the writer retired record @number meanwhile, so that the copy may be torn. */
static CudaRingTakeResult
claim (CudaRingSubscriber *self, guint64 number, CudaRingRecordHeader *header)
{
  const CudaRingRecord *record = &self->board->records[number % self->window];

  *header = *(const volatile CudaRingRecordHeader *) &record->header;
  gboolean sound = header->slot < CUDARING_MAX_SLOTS &&
      header->frame_size <= CUDARING_MAX_FRAME_INFO &&
      header->stream_size <= CUDARING_MAX_STREAM_INFO;
  if (sound) {
    change_hold (self, header->slot, +1);
    copy_bytes (self->frame_info, record->frame_info, header->frame_size);
    if (header->stream_serial != self->stream_serial ||
        header->stream_size != self->stream_info->len)
      copy_bytes (self->stream_info, record->stream_info, header->stream_size);
    self->stream_serial = header->stream_serial;
  }

  /* Pairs with the fence after the writer moves the tail. */
  atomic_thread_fence (memory_order_seq_cst);
  if (atomic_load_explicit (&self->board->tail, memory_order_relaxed) <= number)
    return sound ? CUDARING_TAKE_OK : CUDARING_TAKE_BAD;

  if (sound)
    change_hold (self, header->slot, -1);
  self->stream_serial = 0;
  return CUDARING_TAKE_EMPTY;
}

CudaRingTakeResult
cudaring_subscriber_take (CudaRingSubscriber *self, CudaRingTaken *taken, GError **error)
{
  CudaRingTakeResult result = CUDARING_TAKE_EMPTY;
  guint64 number = 0;

  if (!self->seat)
    return CUDARING_TAKE_EMPTY;

  while (result == CUDARING_TAKE_EMPTY) {
    guint64 head = atomic_load (&self->board->head);
    guint64 tail = atomic_load (&self->board->tail);
    guint64 flushed = atomic_load (&self->board->flushed);

    number = MAX (self->cursor, MAX (tail, flushed));
    if (number >= head)
      return atomic_load (&self->board->ended) == number + 1 ? CUDARING_TAKE_ENDED
                                                             : CUDARING_TAKE_EMPTY;
    if (self->delivery == CUDARING_DELIVERY_LATEST)
      number = head - 1;
    result = claim (self, number, &taken->header);
  }
  if (result == CUDARING_TAKE_BAD) {
    damaged (error);
    return result;
  }

  taken->number = number;
  taken->head_time = atomic_load_explicit (&self->board->head_time, memory_order_relaxed);
  taken->skipped = number - self->cursor;
  taken->frame_info = self->frame_info->data;
  taken->stream_info = self->stream_info->data;
  self->cursor = number + 1;
  self->dropped += taken->skipped;
  atomic_store_explicit (&self->seat->dropped, self->dropped, memory_order_relaxed);
  atomic_store_explicit (&self->seat->cursor, self->cursor, memory_order_release);
  if (cudaring_subscriber_is_lossless (self))
    wake_writer (self);
  return CUDARING_TAKE_OK;
}

void
cudaring_subscriber_release (CudaRingSubscriber *self, guint slot, guint64 return_time)
{
  change_hold (self, slot, -1);
  atomic_store_explicit (&self->seat->return_time, return_time, memory_order_relaxed);
  if (cudaring_subscriber_is_lossless (self))
    wake_writer (self);
}

void
cudaring_subscriber_set_sleeping (CudaRingSubscriber *self, gboolean sleeping)
{
  if (!self->seat || self->sleeping == sleeping)
    return;
  self->sleeping = sleeping;
  cudaring_ticket_flip (&self->seat->sleep_ticket);
}

int
cudaring_subscriber_get_socket (CudaRingSubscriber *self)
{
  return self->socket;
}

void
cudaring_subscriber_set_delivery (CudaRingSubscriber *self, CudaRingDelivery delivery)
{
  self->delivery = delivery;
  if (!self->seat)
    return;
  atomic_store (&self->seat->delivery, delivery);
  wake_writer (self);
}

void
cudaring_subscriber_leave (CudaRingSubscriber *self, CudaRingSeatState how)
{
  if (!self->seat)
    return;
  atomic_store (&self->seat->state, how);
  wake_writer (self);
}

gboolean
cudaring_subscriber_is_lossless (CudaRingSubscriber *self)
{
  return cudaring_is_lossless (self->delivery, cudaring_subscriber_get_liveness (self));
}

CudaRingLiveness
cudaring_subscriber_get_liveness (CudaRingSubscriber *self)
{
  return self->seat ? atomic_load (&self->board->liveness) : CUDARING_LIVENESS_UNKNOWN;
}

guint
cudaring_subscriber_get_taken (CudaRingSubscriber *self)
{
  return self->taken;
}

guint64
cudaring_subscriber_get_missed (CudaRingSubscriber *self)
{
  return self->missed;
}
