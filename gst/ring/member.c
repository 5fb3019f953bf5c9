/* SPDX-License-Identifier: MIT */
/* A reader in a group: it asks the writer for each frame. dealer.c is the other side. */
#include "ring/subscriber-private.h"

static gboolean
is_asking (const CudaRingSubscriber *self)
{
  return self->request % 2 == 1;
}

static void
move_on (CudaRingSubscriber *self)
{
  atomic_store (&self->member->request, ++self->request);
}

static void
set_unreleased (CudaRingSubscriber *self, guint ticket, gboolean unreleased)
{
  _Atomic guint64 *word = &self->member->unreleased[ticket / 64];
  guint64 bit = cudaring_slot_bit (ticket);

  atomic_store (word, (atomic_load (word) & ~bit) | (unreleased ? bit : 0));
}

void
cudaring_subscriber_withdraw (CudaRingSubscriber *self)
{
  if (!is_asking (self))
    return;
  move_on (self);
  cudaring_subscriber_wake_writer (self);
}

void
cudaring_subscriber_give_up (CudaRingSubscriber *self)
{
  self->given_up = self->request;
}

gboolean
cudaring_subscriber_awaits_answer (CudaRingSubscriber *self)
{
  return is_asking (self) && atomic_load (&self->member->heard) >= self->given_up &&
      atomic_load (&self->member->answer) / CUDARING_N_ANSWERS != self->request;
}

static CudaRingTakeResult
accept_deal (CudaRingSubscriber *self, gboolean peek, CudaRingTaken *taken)
{
  CudaRingDeal deal = *(const volatile CudaRingDeal *) &self->member->deal;

  if (deal.ticket >= CUDARING_MAX_TICKETS ||
      !cudaring_subscriber_copy_record (self, &self->member->record, taken))
    return CUDARING_TAKE_BAD;
  taken->number = deal.number;
  taken->skipped = deal.skipped;
  taken->oldest_ring = MIN (taken->oldest_ring, deal.oldest_ring);
  if (peek) {
    cudaring_subscriber_withdraw (self);
    return CUDARING_TAKE_OK;
  }
  taken->ticket = (gint) deal.ticket;
  set_unreleased (self, deal.ticket, TRUE);
  atomic_store (&self->member->accepted, self->request);
  move_on (self);
  return CUDARING_TAKE_OK;
}

/* The writer has closed, so the board and the slots stay as they are. */
static CudaRingTakeResult
inherit (CudaRingSubscriber *self, const CudaRingQuery *query, CudaRingTaken *taken)
{
  guint64 first = MIN (atomic_load (&self->board->tail), G_MAXINT64);

  for (guint64 number = first; number < first + self->window; number++) {
    guint place = number % self->window;
    const CudaRingRecord *record = &self->board->records[place];

    if (!(atomic_load (&self->member->bequest[place / 64]) & cudaring_slot_bit (place)) ||
        self->passed[place] || !cudaring_tag_matches (query->tag, record->header.tag))
      continue;
    self->passed[place] = !query->peek;
    if (!cudaring_subscriber_copy_record (self, record, taken))
      return CUDARING_TAKE_BAD;
    taken->number = number;
    taken->oldest_ring = 0;
    return CUDARING_TAKE_OK;
  }
  return CUDARING_TAKE_EMPTY;
}

static CudaRingTakeResult
ask (CudaRingSubscriber *self, const CudaRingQuery *query, CudaRingTaken *taken)
{
  static const CudaRingTakeResult results[] = {
    [CUDARING_ANSWER_NOTHING] = CUDARING_TAKE_EMPTY,
    [CUDARING_ANSWER_END] = CUDARING_TAKE_ENDED,
    [CUDARING_ANSWER_FULL] = CUDARING_TAKE_FULL,
  };

  if (is_asking (self) && atomic_load (&self->member->tag) != query->tag)
    move_on (self);
  if (!is_asking (self)) {
    if (atomic_load (&self->member->has_bequest) ||
        (query->is_lazy && atomic_load (&self->member->backlog) == 0 &&
            !atomic_load (&self->board->ended)))
      return CUDARING_TAKE_EMPTY;
    atomic_store (&self->member->tag, query->tag);
    move_on (self);
    cudaring_subscriber_wake_writer (self);
  }

  guint64 answer = atomic_load (&self->member->answer);
  if (answer / CUDARING_N_ANSWERS != self->request)
    return CUDARING_TAKE_EMPTY;
  return answer % CUDARING_N_ANSWERS == CUDARING_ANSWER_FRAME
      ? accept_deal (self, query->peek, taken)
      : results[answer % CUDARING_N_ANSWERS];
}

CudaRingTakeResult
cudaring_member_take (CudaRingSubscriber *self, const CudaRingQuery *query, CudaRingTaken *taken)
{
  /* Read first, so that a frame that was dealt before the close comes first */
  gboolean has_bequest = atomic_load (&self->member->has_bequest);
  CudaRingTakeResult result = ask (self, query, taken);

  return has_bequest && result != CUDARING_TAKE_OK && result != CUDARING_TAKE_BAD
      ? inherit (self, query, taken)
      : result;
}

void
cudaring_member_release (CudaRingSubscriber *self, guint ticket)
{
  /* What it had when it failed goes to another, however late the writer looks. */
  if (self->state == CUDARING_SEAT_FAILED)
    return;
  set_unreleased (self, ticket, FALSE);
  /* Until the end, the writer finds out soon enough. */
  if (atomic_load (&self->board->ended))
    cudaring_subscriber_wake_writer (self);
}
