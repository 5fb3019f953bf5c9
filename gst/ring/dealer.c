/* SPDX-License-Identifier: MIT */
/* Groups. Members share no word, so the writer deals each frame to one of them. It keeps its own
 * copy of the record, and the slot, until that member has released the frame: then no member holds
 * up the ring, and a dead one's frames can go to another. */
#include "ring/publisher-private.h"

#include <string.h>

/* Past this, the oldest that has no members is forgotten. */
#define MAX_GROUPS CUDARING_MAX_READERS

typedef struct {
  CudaRingRecordHeader header;
  guint64 number;
  gboolean is_owed; /* a dead member had it, so it is not dropped for a newer one */
  guint ticket;
  GBytes *stream_info;
  guint8 frame_info[];
} Job;

/* One with no members keeps its place for as long as the ring has the record there. */
typedef struct {
  gchar *name;
  gint64 tag;
  GQueue members; /* the one that has gone longest without a frame comes first */
  GQueue backlog; /* of jobs, by number */
  guint64 next;   /* the first record that it has not taken in */
  guint64 skipped;
  CudaRingDelivery delivery; /* the strictest of its members' */
  gboolean is_done;
} Group;

struct CudaRingMember {
  CudaRingClient *client;
  CudaRingMemberSeat *seat;
  Group *group;
  guint64 request, answer; /* as last read, and written */
  guint64 heard;           /* the request, before the other members' seats were read */
  gint64 tag;
  Job *offered; /* in its seat */
  guint64 offered_skipped;
  GQueue jobs; /* accepted */
  guint64 tickets[CUDARING_MAX_TICKETS / 64];
  gboolean is_at_end; /* it has asked in vain since the stream ended */
};

/* The item may be removed. Only `return` leaves it early. */
#define EACH_OF(type, item, queue) \
  for (GList *item##_link = (queue).head; item##_link;) \
    for (type *item = item##_link->data; item && (item##_link = item##_link->next, TRUE); \
        item = NULL)

static void
job_free (gpointer data)
{
  g_bytes_unref (((Job *) data)->stream_info);
  g_free (data);
}

void
cudaring_group_free (gpointer data)
{
  Group *group = data;

  g_queue_clear_full (&group->backlog, job_free);
  g_free (group->name);
  g_free (group);
}

static Group *
group_at (CudaRingPublisher *self, guint index)
{
  return g_ptr_array_index (self->groups, index);
}

static gint
compare_jobs (gconstpointer a, gconstpointer b, gpointer unused)
{
  return ((const Job *) a)->number < ((const Job *) b)->number ? -1 : 1;
}

static void
skip (CudaRingPublisher *self, Group *group, guint64 n_frames)
{
  group->skipped += n_frames;
  self->dropped += n_frames;
}

static void
drop (CudaRingPublisher *self, Group *group, Job *job)
{
  g_queue_remove (&group->backlog, job);
  job_free (job);
  skip (self, group, 1);
}

/* Leaves the newest @n_kept, and those that are owed. */
static void
trim (CudaRingPublisher *self, Group *group, guint n_kept)
{
  guint n_left = group->backlog.length;

  EACH_OF (Job, job, group->backlog) {
    if (n_left-- <= n_kept)
      return;
    if (!job->is_owed)
      drop (self, group, job);
  }
}

static void
take_in (CudaRingPublisher *self, Group *group)
{
  for (; group->next < self->head; group->next++) {
    const CudaRingRecordHeader *header = &self->entries[group->next % self->config.window].header;
    const CudaRingRecord *record = &self->board->records[group->next % self->config.window];

    if (!cudaring_tag_matches (group->tag, header->tag))
      continue;

    Job *job = g_malloc (sizeof *job + header->frame_size);
    *job = (Job){ *header, group->next, FALSE, 0,
      g_bytes_new (record->stream_info, header->stream_size) };
    memcpy (job->frame_info, record->frame_info, header->frame_size);
    g_queue_push_tail (&group->backlog, job);
  }
}

static void
take_back_offer (CudaRingMember *member)
{
  g_queue_insert_sorted (
      &member->group->backlog, g_steal_pointer (&member->offered), compare_jobs, NULL);
  member->group->skipped += member->offered_skipped;
}

static void
read_seat (CudaRingMember *member)
{
  /* In the reverse of the order in which the member writes them */
  guint64 request = atomic_load (&member->seat->request);

  member->tag = atomic_load (&member->seat->tag);
  if (member->offered && atomic_load (&member->seat->accepted) == member->request) {
    member->tickets[member->offered->ticket / 64] |= cudaring_slot_bit (member->offered->ticket);
    g_queue_push_tail (&member->jobs, g_steal_pointer (&member->offered));
  } else if (member->offered && request != member->request) {
    take_back_offer (member);
  }
  member->request = request;

  EACH_OF (Job, job, member->jobs) {
    guint64 bit = cudaring_slot_bit (job->ticket);

    if (atomic_load (&member->seat->unreleased[job->ticket / 64]) & bit)
      continue;
    member->tickets[job->ticket / 64] &= ~bit;
    g_queue_remove (&member->jobs, job);
    job_free (job);
  }
}

static guint64
answer_of (const CudaRingMember *member, CudaRingAnswer answer)
{
  return member->request * CUDARING_N_ANSWERS + answer;
}

static gboolean
is_free (const CudaRingMember *member)
{
  return member->request % 2 == 1 && member->request == member->heard &&
      member->answer != answer_of (member, CUDARING_ANSWER_FRAME) &&
      member->jobs.length < CUDARING_MAX_TICKETS;
}

static void
reply (CudaRingMember *member, CudaRingAnswer answer)
{
  if (member->answer == answer_of (member, answer))
    return;
  member->answer = answer_of (member, answer);
  atomic_store (&member->seat->answer, member->answer);
  atomic_thread_fence (memory_order_seq_cst);
  cudaring_client_wake (member->client);
}

static Job *
choose (CudaRingPublisher *self, Group *group, gint64 tag)
{
  Job *chosen = NULL;

  EACH_OF (Job, job, group->backlog) {
    if (!cudaring_tag_matches (tag, job->header.tag))
      continue;
    if (job->is_owed || group->delivery != CUDARING_DELIVERY_LATEST)
      return job;
    if (chosen)
      drop (self, group, chosen);
    chosen = job;
  }
  return chosen;
}

static guint32
get_oldest_ring (Group *group)
{
  guint32 oldest = ((Job *) g_queue_peek_head (&group->backlog))->header.ring;

  EACH_OF (CudaRingMember, member, group->members) {
    if (member->offered)
      oldest = MIN (oldest, member->offered->header.ring);
    EACH_OF (Job, job, member->jobs)
      oldest = MIN (oldest, job->header.ring);
  }
  return oldest;
}

static void
offer (CudaRingMember *member, Job *job)
{
  CudaRingRecord *record = &member->seat->record;
  Group *group = member->group;

  job->ticket = 0;
  while (member->tickets[job->ticket / 64] & cudaring_slot_bit (job->ticket))
    job->ticket++;
  member->seat->deal =
      (CudaRingDeal){ job->number, group->skipped, job->ticket, get_oldest_ring (group) };
  record->header = job->header;
  memcpy (record->frame_info, job->frame_info, job->header.frame_size);
  memcpy (record->stream_info, g_bytes_get_data (job->stream_info, NULL), job->header.stream_size);

  g_queue_remove (&group->backlog, job);
  member->offered = job;
  member->offered_skipped = group->skipped;
  member->is_at_end = FALSE;
  group->skipped = 0;
  reply (member, CUDARING_ANSWER_FRAME);
}

static CudaRingDelivery
get_delivery (CudaRingPublisher *self, const CudaRingMember *member)
{
  guint32 delivery = atomic_load (&member->seat->seat.delivery);

  if (cudaring_is_lossless (delivery, self->liveness))
    return CUDARING_DELIVERY_LOSSLESS;
  return delivery == CUDARING_DELIVERY_LATEST ? CUDARING_DELIVERY_LATEST : CUDARING_DELIVERY_LEAKY;
}

static void
deal_jobs (CudaRingPublisher *self, Group *group)
{
  GQueue served = G_QUEUE_INIT;

  EACH_OF (CudaRingMember, member, group->members) {
    Job *job = is_free (member) ? choose (self, group, member->tag) : NULL;

    if (job) {
      offer (member, job);
      g_queue_push_tail (&served, member);
    }
  }
  for (CudaRingMember *member; (member = g_queue_pop_head (&served));) {
    g_queue_remove (&group->members, member);
    g_queue_push_tail (&group->members, member);
  }
}

/* Members stay for the end of a lossless stream while one of them is at work, since it may die. */
static void
answer_the_rest (CudaRingPublisher *self, Group *group)
{
  gboolean is_lossless = group->delivery == CUDARING_DELIVERY_LOSSLESS;
  gboolean has_ended = self->ended && self->head == self->staged, is_over = has_ended;
  gboolean is_stuck = is_lossless && !self->ended && group->backlog.length >= self->config.window;

  EACH_OF (CudaRingMember, member, group->members) {
    member->is_at_end = has_ended && (member->is_at_end || is_free (member));
    is_over &= !is_lossless || (!member->offered && (member->is_at_end || !member->jobs.length));
    is_stuck &= is_free (member);
  }
  group->is_done = is_over && g_queue_is_empty (&group->backlog);

  CudaRingAnswer otherwise = is_stuck ? CUDARING_ANSWER_FULL : CUDARING_ANSWER_NOTHING;
  EACH_OF (CudaRingMember, member, group->members) {
    atomic_store (&member->seat->ended, group->is_done);
    atomic_store (&member->seat->backlog, group->backlog.length);
    atomic_thread_fence (memory_order_seq_cst);
    if (is_free (member))
      reply (member, is_over ? CUDARING_ANSWER_END : otherwise);
    else if (member->request % 2 == 0 && (group->backlog.length > 0 || self->ended))
      cudaring_client_wake (member->client); /* one that asks only when it may be answered */
  }
}

void
cudaring_dealer_hear (CudaRingPublisher *self)
{
  for (guint i = 0; i < self->groups->len; i++) {
    EACH_OF (CudaRingMember, member, group_at (self, i)->members)
      atomic_store (&member->seat->heard, member->heard = atomic_load (&member->seat->request));
  }
}

void
cudaring_dealer_deal (CudaRingPublisher *self)
{
  for (guint i = 0; i < self->groups->len && !self->has_bequeathed; i++) {
    Group *group = group_at (self, i);
    gboolean is_empty = g_queue_is_empty (&group->members);

    group->delivery = CUDARING_DELIVERY_LATEST;
    EACH_OF (CudaRingMember, member, group->members) {
      read_seat (member);
      group->delivery = MIN (group->delivery, get_delivery (self, member));
    }
    if (!is_empty)
      take_in (self, group);
    for (Job *job; (job = g_queue_peek_head (&group->backlog)) &&
        (job->number < self->flushed || group->next < self->tail);)
      drop (self, group, job);
    if (is_empty)
      continue;

    deal_jobs (self, group);
    if (group->delivery != CUDARING_DELIVERY_LOSSLESS)
      trim (self, group, self->config.window);
    answer_the_rest (self, group);
  }
}

static Group *
find_group (CudaRingPublisher *self, const CudaRingHello *hello)
{
  gint64 tag = hello->has_tag ? (gint64) hello->tag : CUDARING_ANY_TAG;

  for (guint i = 0; i < self->groups->len; i++) {
    if (group_at (self, i)->tag == tag && g_str_equal (group_at (self, i)->name, hello->group))
      return group_at (self, i);
  }
  for (guint i = 0; self->groups->len == MAX_GROUPS; i++) {
    if (g_queue_is_empty (&group_at (self, i)->members))
      g_ptr_array_remove_index (self->groups, i);
  }

  Group *group = g_new0 (Group, 1);
  group->name = g_strdup (hello->group);
  group->tag = tag;
  g_ptr_array_add (self->groups, group);
  return group;
}

guint64
cudaring_dealer_admit (CudaRingPublisher *self, CudaRingClient *client, guint64 first)
{
  Group *group = find_group (self, &client->hello);
  guint64 missed = 0;

  if (g_queue_is_empty (&group->members)) {
    if (self->liveness == CUDARING_LIVENESS_LIVE)
      trim (self, group, 0);
    missed = first - MIN (MAX (group->next, self->flushed), first);
    if (group->next > 0)
      skip (self, group, missed);
    group->next = MAX (group->next, first);
  }
  client->member = g_new (CudaRingMember, 1);
  *client->member = (CudaRingMember){
    .client = client, .seat = (CudaRingMemberSeat *) client->seat, .group = group
  };
  g_queue_push_head (&group->members, client->member);
  cudaring_dealer_deal (self);
  return missed;
}

void
cudaring_dealer_dismiss (CudaRingPublisher *self, CudaRingClient *client, gboolean cleanly)
{
  g_autofree CudaRingMember *member = g_steal_pointer (&client->member);

  read_seat (member);
  if (member->offered)
    take_back_offer (member);
  for (Job *job; !cleanly && (job = g_queue_pop_head (&member->jobs));) {
    job->is_owed = TRUE;
    g_queue_insert_sorted (&member->group->backlog, job, compare_jobs, NULL);
  }
  g_queue_clear_full (&member->jobs, job_free);
  g_queue_remove (&member->group->members, member);
}

gboolean
cudaring_dealer_has_room (CudaRingPublisher *self)
{
  for (guint i = 0; i < self->groups->len; i++) {
    const Group *group = group_at (self, i);

    if (group->delivery == CUDARING_DELIVERY_LOSSLESS &&
        group->backlog.length + self->staged - MIN (group->next, self->staged) >=
            self->config.window)
      return FALSE;
  }
  return TRUE;
}

gboolean
cudaring_dealer_is_done (CudaRingPublisher *self)
{
  for (guint i = 0; i < self->groups->len; i++) {
    if (group_at (self, i)->delivery == CUDARING_DELIVERY_LOSSLESS && !group_at (self, i)->is_done)
      return FALSE;
  }
  return TRUE;
}

void
cudaring_dealer_bequeath (CudaRingPublisher *self)
{
  self->has_bequeathed = TRUE;
  for (guint i = 0; i < self->groups->len; i++) {
    Group *group = group_at (self, i);
    guint n_given = 0;

    if (group->delivery == CUDARING_DELIVERY_LATEST)
      trim (self, group, 1);
    EACH_OF (Job, job, group->backlog) {
      guint place = job->number % self->config.window;

      if (job->number < self->tail || g_queue_is_empty (&group->members))
        continue;

      CudaRingMember *heir = g_queue_peek_nth (&group->members, n_given++ % group->members.length);
      atomic_fetch_or (&heir->seat->bequest[place / 64], cudaring_slot_bit (place));
      atomic_store (&heir->seat->has_bequest, TRUE);
    }
  }
}

void
cudaring_dealer_foreach (CudaRingPublisher *self,
    void (*func) (const CudaRingRecordHeader *header, gpointer data), gpointer data)
{
  for (guint i = 0; i < self->groups->len; i++) {
    EACH_OF (Job, job, group_at (self, i)->backlog)
      func (&job->header, data);
    EACH_OF (CudaRingMember, member, group_at (self, i)->members) {
      if (member->offered)
        func (&member->offered->header, data);
      EACH_OF (Job, job, member->jobs)
        func (&job->header, data);
    }
  }
}
