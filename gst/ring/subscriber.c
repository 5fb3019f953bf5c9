/* SPDX-License-Identifier: MIT */
#include "ring/subscriber-private.h"

#include "ring/shm.h"
#include "ring/wait.h"

#include <string.h>
#include <sys/mman.h>

CudaRingSubscriber *
cudaring_subscriber_new (int socket, const CudaRingHello *hello)
{
  CudaRingSubscriber *self = g_new0 (CudaRingSubscriber, 1);
  CudaRingMessage message = { .type = CUDARING_MESSAGE_HELLO };

  self->socket = socket;
  self->hello = *hello;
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
    munmap (self->seat, cudaring_seat_size (self->member != NULL));
  g_queue_clear_full (&self->parked, g_free);
  g_free (self->passed);
  cudaring_close (&self->socket);
  g_byte_array_unref (self->frame_info);
  g_byte_array_unref (self->stream_info);
  g_free (self);
}

void
cudaring_subscriber_wake_writer (CudaRingSubscriber *self)
{
  atomic_thread_fence (memory_order_seq_cst);
  /* A member is heard by the door, which has no ticket. */
  if (self->member || cudaring_ticket_answer (&self->board->sleep_ticket, &self->answered_ticket))
    cudaring_wire_wake (self->socket);
}

static gboolean
take_seat (CudaRingSubscriber *self, const CudaRingMessage *message, const int *fds, GError **error)
{
  if (self->board || message->welcome.window < 1 || message->welcome.window > CUDARING_MAX_WINDOW)
    return cudaring_wire_fail_damaged (error);

  self->window = message->welcome.window;
  self->missed = message->welcome.missed;
  self->board = cudaring_shm_map (fds[0], cudaring_board_size (self->window), FALSE, error);
  if (self->board)
    self->seat = cudaring_shm_map (fds[1], cudaring_seat_size (self->hello.group[0]), TRUE, error);
  if (!self->seat)
    return FALSE;
  self->member = self->hello.group[0] ? (CudaRingMemberSeat *) self->seat : NULL;
  self->passed = g_new0 (guint64, self->window);
  self->cursor = MIN (atomic_load (&self->seat->cursor), G_MAXINT64);
  cudaring_subscriber_set_delivery (self, self->hello.delivery);
  return TRUE;
}

static gboolean
is_sound (const CudaRingChunkInfo *chunk)
{
  return chunk->n_slots > 0 && chunk->n_slots <= CUDARING_MAX_SLOTS &&
      chunk->first_slot <= CUDARING_MAX_SLOTS - chunk->n_slots && chunk->slot_size > 0 &&
      chunk->slot_size <= chunk->size / chunk->n_slots;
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
    else if (message.type != CUDARING_MESSAGE_WAKE)
      ok = cudaring_wire_explain_refusal (&message, error);
    cudaring_wire_close_fds (fds);
  }
  return CUDARING_WIRE_BAD;
}

void
cudaring_subscriber_change_hold (CudaRingSubscriber *self, guint slot, int change)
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

/* Points @taken at copies of its infos. */
static void
copy_infos (CudaRingSubscriber *self, CudaRingTaken *taken)
{
  const CudaRingRecordHeader *header = &taken->header;

  copy_bytes (self->frame_info, taken->frame_info, header->frame_size);
  if (header->stream_serial != self->stream_serial || header->stream_size != self->stream_info->len)
    copy_bytes (self->stream_info, taken->stream_info, header->stream_size);
  self->stream_serial = header->stream_serial;
  taken->frame_info = self->frame_info->data;
  taken->stream_info = self->stream_info->data;
}

gboolean
cudaring_subscriber_copy_record (
    CudaRingSubscriber *self, const CudaRingRecord *record, CudaRingTaken *taken)
{
  CudaRingRecordHeader header = *(const volatile CudaRingRecordHeader *) &record->header;

  if (header.slot >= CUDARING_MAX_SLOTS || header.frame_size > CUDARING_MAX_FRAME_INFO ||
      header.stream_size > CUDARING_MAX_STREAM_INFO)
    return FALSE;
  cudaring_subscriber_change_hold (self, header.slot, +1);
  *taken = (CudaRingTaken){ .header = header,
    .oldest_ring = header.ring,
    .ticket = -1,
    .frame_info = record->frame_info,
    .stream_info = record->stream_info };
  copy_infos (self, taken);
  return TRUE;
}

static gint
compare_numbers (gconstpointer a, gconstpointer b, gpointer unused)
{
  return ((const CudaRingTaken *) a)->number < ((const CudaRingTaken *) b)->number ? -1 : 1;
}

void
cudaring_subscriber_park (CudaRingSubscriber *self, const CudaRingTaken *taken)
{
  gsize frame_size = taken->header.frame_size, stream_size = taken->header.stream_size;
  CudaRingTaken *parked = g_malloc (sizeof *parked + frame_size + stream_size);
  guint8 *infos = (guint8 *) (parked + 1);

  *parked = *taken;
  parked->frame_info = memcpy (infos, taken->frame_info, frame_size);
  parked->stream_info = memcpy (infos + frame_size, taken->stream_info, stream_size);
  g_queue_insert_sorted (&self->parked, parked, compare_numbers, NULL);
}

static void
drop_parked (CudaRingSubscriber *self, guint64 below)
{
  for (CudaRingTaken *first;
      (first = g_queue_peek_head (&self->parked)) && first->number < below;) {
    cudaring_subscriber_release (self, first->header.slot, first->ticket, 0);
    self->skipped += 1 + first->skipped;
    g_free (g_queue_pop_head (&self->parked));
  }
}

static gboolean
take_parked (CudaRingSubscriber *self, const CudaRingQuery *query, CudaRingTaken *taken)
{
  drop_parked (self, atomic_load (&self->board->flushed));
  for (GList *link = self->parked.head; link; link = link->next) {
    if (!cudaring_tag_matches (query->tag, ((CudaRingTaken *) link->data)->header.tag))
      continue;

    *taken = *(CudaRingTaken *) link->data;
    copy_infos (self, taken);
    if (query->peek) {
      cudaring_subscriber_change_hold (self, taken->header.slot, +1);
      taken->ticket = -1;
    } else {
      g_free (link->data);
      g_queue_delete_link (&self->parked, link);
    }
    return TRUE;
  }
  return FALSE;
}

CudaRingTakeResult
cudaring_subscriber_take (
    CudaRingSubscriber *self, const CudaRingQuery *query, CudaRingTaken *taken, GError **error)
{
  CudaRingTakeResult result = CUDARING_TAKE_OK;

  if (!self->seat || self->state != CUDARING_SEAT_READING)
    return CUDARING_TAKE_EMPTY;
  if (!take_parked (self, query, taken))
    result = (self->member ? cudaring_member_take : cudaring_cursor_take) (self, query, taken);
  if (result == CUDARING_TAKE_BAD)
    cudaring_wire_fail_damaged (error);
  if (result != CUDARING_TAKE_OK)
    return result;

  const CudaRingTaken *first = g_queue_peek_head (&self->parked);
  if (first)
    taken->oldest_ring = MIN (taken->oldest_ring, first->header.ring);
  taken->head_time = atomic_load_explicit (&self->board->head_time, memory_order_relaxed);
  return CUDARING_TAKE_OK;
}

void
cudaring_subscriber_release (CudaRingSubscriber *self, guint slot, gint ticket, guint64 return_time)
{
  cudaring_subscriber_change_hold (self, slot, -1);
  atomic_store_explicit (&self->seat->return_time, return_time, memory_order_relaxed);
  if (ticket >= 0)
    cudaring_member_release (self, ticket);
  else if (!self->member && cudaring_subscriber_is_lossless (self))
    cudaring_subscriber_wake_writer (self);
}

void
cudaring_subscriber_set_oldest_ring (CudaRingSubscriber *self, guint32 ring)
{
  self->oldest_ring = MAX (self->oldest_ring, ring);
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
  self->hello.delivery = delivery;
  if (!self->seat)
    return;
  atomic_store (&self->seat->delivery, delivery);
  cudaring_subscriber_wake_writer (self);
}

void
cudaring_subscriber_leave (CudaRingSubscriber *self, CudaRingSeatState how)
{
  self->state = how;
  if (!self->seat)
    return;
  drop_parked (self, G_MAXUINT64);
  atomic_store (&self->seat->state, how);
  cudaring_subscriber_wake_writer (self);
}

gboolean
cudaring_subscriber_is_lossless (CudaRingSubscriber *self)
{
  return !self->hello.is_passive &&
      cudaring_is_lossless (self->hello.delivery, cudaring_subscriber_get_liveness (self));
}

CudaRingLiveness
cudaring_subscriber_get_liveness (CudaRingSubscriber *self)
{
  return self->seat ? atomic_load (&self->board->liveness) : CUDARING_LIVENESS_UNKNOWN;
}

gboolean
cudaring_subscriber_is_sated (CudaRingSubscriber *self, guint n_excused)
{
  return (self->member || !cudaring_subscriber_is_lossless (self)) &&
      self->taken - self->parked.length > self->hello.max_held + n_excused;
}

gboolean
cudaring_subscriber_has_rest (CudaRingSubscriber *self)
{
  if (!self->seat || self->parked.length > 0)
    return self->seat != NULL;
  return self->member ? !atomic_load (&self->member->ended)
                      : self->cursor < atomic_load (&self->board->head);
}

gboolean
cudaring_subscriber_group_has_ended (CudaRingSubscriber *self)
{
  return self->member &&
      (atomic_load (&self->member->ended) ||
          (atomic_load (&self->board->ended) && !cudaring_subscriber_is_lossless (self)));
}

guint64
cudaring_subscriber_get_missed (CudaRingSubscriber *self)
{
  return self->missed;
}
