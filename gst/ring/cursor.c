/* SPDX-License-Identifier: MIT */
/* Which of the board's records a reader takes next.
 *
 * A record that a query does not match waits for a later one. For a lossless reader it is parked,
 * so that the writer can go on. For any other it stays on the board until it is overwritten. */
#include "ring/subscriber-private.h"

#define NONE G_MAXUINT64

/* The records that can be taken */
typedef struct {
  guint64 first, head;
} Span;

static const volatile CudaRingRecordHeader *
header_of (CudaRingSubscriber *self, guint64 number)
{
  return &self->board->records[number % self->window].header;
}

static gboolean
is_passed (CudaRingSubscriber *self, guint64 number)
{
  return number < self->cursor || self->passed[number % self->window] == number + 1;
}

static void
pass (CudaRingSubscriber *self, guint64 number)
{
  self->passed[number % self->window] = number + 1;
  while (is_passed (self, self->cursor))
    self->cursor++;
}

/* Records below @first are lost. */
static void
catch_up (CudaRingSubscriber *self, guint64 first)
{
  guint64 end = MIN (first, self->cursor + self->window), n_passed = 0;

  if (first <= self->cursor)
    return;
  for (guint64 number = self->cursor; number < end; number++)
    n_passed += is_passed (self, number);
  self->skipped += first - self->cursor - n_passed;
  self->cursor = first;
  while (is_passed (self, self->cursor))
    self->cursor++;
}

/* Without a hold, a header may be torn. But then its record is lost whatever we make of it. */
static gboolean
matches (CudaRingSubscriber *self, const CudaRingQuery *query, guint64 number)
{
  const volatile CudaRingRecordHeader *header = header_of (self, number);

  return cudaring_tag_matches (self->hello.has_tag ? self->hello.tag : query->tag, header->tag) &&
      header->ring >= self->oldest_ring;
}

static guint64
find_newest (CudaRingSubscriber *self, const CudaRingQuery *query, const Span *span)
{
  guint64 first = query->again ? span->first : self->cursor;

  for (guint64 number = span->head; number-- > first;) {
    if ((query->again || !is_passed (self, number)) && matches (self, query, number))
      return number;
  }
  return NONE;
}

/* With @parks, the oldest whether it matches or not */
static guint64
find_oldest (CudaRingSubscriber *self, const CudaRingQuery *query, const Span *span, gboolean parks)
{
  for (guint64 number = self->cursor; number < span->head; number++) {
    if (!is_passed (self, number) && (parks || matches (self, query, number)))
      return number;
  }
  return NONE;
}

static guint64
find (CudaRingSubscriber *self, const CudaRingQuery *query, const Span *span)
{
  for (guint64 number = self->cursor; self->hello.has_tag && number < span->head; number++) {
    if (!matches (self, query, number))
      pass (self, number);
  }
  return self->hello.delivery == CUDARING_DELIVERY_LATEST
      ? find_newest (self, query, span)
      : find_oldest (self, query, span, cudaring_subscriber_is_lossless (self));
}

/* EMPTY if the writer retired record @number meanwhile, so that the copy may be torn. */
static CudaRingTakeResult
claim (CudaRingSubscriber *self, guint64 number, CudaRingTaken *taken)
{
  gboolean sound =
      cudaring_subscriber_copy_record (self, &self->board->records[number % self->window], taken);

  /* Pairs with the fence after the writer moves the tail. */
  atomic_thread_fence (memory_order_seq_cst);
  if (atomic_load_explicit (&self->board->tail, memory_order_relaxed) <= number) {
    taken->number = number;
    return sound ? CUDARING_TAKE_OK : CUDARING_TAKE_BAD;
  }
  if (sound)
    cudaring_subscriber_change_hold (self, taken->header.slot, -1);
  self->stream_serial = 0;
  return CUDARING_TAKE_EMPTY;
}

/* Moves past @taken, and past the older matches that a latest reader skips for it. */
static void
settle (CudaRingSubscriber *self, const CudaRingQuery *query, CudaRingTaken *taken)
{
  taken->skipped = self->skipped;
  for (guint64 number = self->cursor;
      self->hello.delivery == CUDARING_DELIVERY_LATEST && number < taken->number; number++) {
    if (is_passed (self, number) ||
        (query->tag != CUDARING_ANY_TAG && !matches (self, query, number)))
      continue;
    taken->skipped++;
    if (!query->peek)
      pass (self, number);
  }
  if (!query->peek) {
    pass (self, taken->number);
    self->skipped = 0;
    self->dropped += taken->skipped;
  }
  if (self->cursor < taken->number)
    taken->oldest_ring = MIN (taken->oldest_ring, header_of (self, self->cursor)->ring);
}

static CudaRingTakeResult
explain_lack (CudaRingSubscriber *self, const Span *span)
{
  if (atomic_load (&self->board->ended) == MAX (span->head, self->cursor) + 1)
    return CUDARING_TAKE_ENDED;
  /* The writer's own rule for when it waits */
  return self->parked.length >= self->window &&
          self->taken >= self->window + self->hello.max_held &&
          cudaring_subscriber_is_lossless (self)
      ? CUDARING_TAKE_FULL
      : CUDARING_TAKE_EMPTY;
}

static CudaRingTakeResult
search (CudaRingSubscriber *self, const CudaRingQuery *query, CudaRingTaken *taken)
{
  for (;;) {
    Span span = { .head = atomic_load (&self->board->head) };

    span.first = MAX (atomic_load (&self->board->tail), atomic_load (&self->board->flushed));
    if (span.first > G_MAXINT64 || span.head > span.first + self->window)
      return CUDARING_TAKE_BAD;
    catch_up (self, span.first);

    guint64 number = find (self, query, &span);
    if (number == NONE)
      return explain_lack (self, &span);

    CudaRingTakeResult result = claim (self, number, taken);
    if (result == CUDARING_TAKE_OK && !cudaring_tag_matches (query->tag, taken->header.tag)) {
      pass (self, number);
      cudaring_subscriber_park (self, taken);
    } else if (result != CUDARING_TAKE_EMPTY) {
      if (result == CUDARING_TAKE_OK)
        settle (self, query, taken);
      return result;
    }
  }
}

CudaRingTakeResult
cudaring_cursor_take (CudaRingSubscriber *self, const CudaRingQuery *query, CudaRingTaken *taken)
{
  guint64 before = self->cursor;
  CudaRingTakeResult result = search (self, query, taken);

  if (result == CUDARING_TAKE_OK || self->cursor != before)
    atomic_store_explicit (
        &self->seat->dropped, self->dropped + self->skipped, memory_order_relaxed);
  if (self->cursor == before)
    return result;
  atomic_store_explicit (&self->seat->cursor, self->cursor, memory_order_release);
  if (cudaring_subscriber_is_lossless (self))
    cudaring_subscriber_wake_writer (self);
  return result;
}
