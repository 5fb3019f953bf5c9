/* SPDX-License-Identifier: MIT */
#include "cudaring/inbox.h"

#include "ring/shm.h"

/* While frames flow from one channel, the others' sockets are read this often. */
#define HEARING_INTERVAL (500 * CUDARING_US)

typedef struct {
  const gchar *channel;
  CudaRingQuery query;
  GstCudaRingFrame *frame;
  GError *error;

  /* What the last round found */
  guint n_open, n_ended;
  CudaRingFeed *full;
} Search;

static CudaRingFeed *
feed_at (CudaRingInbox *self, guint index)
{
  return g_ptr_array_index (self->roster->feeds, index);
}

static gboolean
is_wanted (const Search *search, const CudaRingFeed *feed)
{
  return !search->channel || g_str_equal (search->channel, feed->name);
}

static gboolean
check_budget (CudaRingInbox *self, Search *search)
{
  guint max_held = self->roster->options->reader.max_held;

  for (guint i = 0; i < self->roster->feeds->len; i++) {
    const CudaRingFeed *feed = feed_at (self, i);
    guint n_held = cudaring_home_count_held (feed->home, 0);

    if (n_held > max_held && is_wanted (search, feed))
      return cudaring_refuse (&search->error, OVER_BUDGET,
          "This program keeps %u frames of channel \"%s\", or arrays of them, and its budget "
          "(`max-held`) is %u. Release some, keep copies of them, or raise the budget.",
          n_held, feed->name, max_held);
  }
  return TRUE;
}

static GstFlowReturn
look (CudaRingInbox *self, CudaRingFeed *feed, const CudaRingQuery *query, gboolean will_sleep,
    CudaRingFrame *frame)
{
  if (feed->error)
    return GST_FLOW_ERROR;

  gboolean was_connected = cudaring_reader_is_connected (feed->reader);
  GstFlowReturn flow = cudaring_reader_look (feed->reader, query, will_sleep, frame, &feed->error);
  if (was_connected && !cudaring_reader_is_connected (feed->reader))
    cudaring_roster_alert (self->roster);
  return flow;
}

/* Frames that did not match stay for a later call, and their feed with them. TRUE if it has gone.
 */
static gboolean
note_end (CudaRingInbox *self, Search *search, CudaRingFeed *feed)
{
  if (feed->error && !feed->has_failed) {
    search->error = g_steal_pointer (&feed->error);
    feed->has_failed = TRUE;
  }
  g_clear_error (&feed->error);
  feed->is_spent = cudaring_reader_has_rest (feed->reader, FALSE);
  if (feed->is_spent) {
    search->full = feed->is_in_the_way ? feed : search->full;
    search->n_ended++;
    return FALSE;
  }
  self->has_an_end = TRUE;
  cudaring_roster_retire (self->roster, feed);
  return TRUE;
}

/* Looks at each feed once, starting after the one that last gave a frame. TRUE with a result. */
static gboolean
go_round (CudaRingInbox *self, Search *search, const CudaRingQuery *query, gboolean will_sleep)
{
  GPtrArray *feeds = self->roster->feeds;

  search->n_open = search->n_ended = 0;
  search->full = NULL;
  for (guint n_left = feeds->len, index = self->turn; n_left > 0 && !search->error; n_left--) {
    index = index < feeds->len ? index : 0;

    CudaRingFeed *feed = feed_at (self, index++);
    if (!is_wanted (search, feed))
      continue;

    g_auto (CudaRingFrame) frame = {};
    GstFlowReturn flow = look (self, feed, query, will_sleep, &frame);
    if (flow == GST_FLOW_OK) {
      /* A channel that is asked for by name does not use up its turn. */
      if (!search->channel)
        self->turn = query->peek ? index - 1 : index;
      if (!query->peek && !query->again)
        cudaring_rhythm_note (&self->rhythm, MIN (frame.head_time, cudaring_now ()));
      search->frame = cudaring_feed_deliver (feed, &frame, &search->error);
      /* A member fails while it still has the frame, so that another gets it. */
      if (!search->frame && frame.is_dealt) {
        feed->has_failed = self->has_an_end = TRUE;
        cudaring_roster_retire (self->roster, feed);
      }
      return TRUE;
    }
    if (flow == CUDARING_FLOW_IDLE) {
      search->n_open += cudaring_roster_expects (self->roster, feed);
    } else if (flow == CUDARING_FLOW_FULL) {
      search->full = feed;
    } else if (note_end (self, search, feed)) {
      index--;
      self->turn -= self->turn > index;
    }
  }
  return search->error != NULL;
}

static gboolean
has_ended (CudaRingInbox *self, const Search *search)
{
  CudaRingRoster *roster = self->roster;

  if (search->n_open > 0 || search->full || roster->options->reader.wait_after_eos)
    return FALSE;
  if (search->n_ended > 0)
    return TRUE;
  return search->channel
      ? cudaring_roster_is_over (roster, search->channel)
      : !roster->has_patterns || (self->has_an_end && g_hash_table_size (roster->absent) == 0);
}

/* For when this thread may have used up what would have woken the others */
static void
wake_sleepers (CudaRingInbox *self)
{
  for (GSList *bell = self->sleepers; bell; bell = bell->next)
    cudaring_bell_ring (GPOINTER_TO_INT (bell->data));
}

static void
hear (CudaRingInbox *self, guint64 now)
{
  if (cudaring_roster_hear (self->roster))
    wake_sleepers (self);
  self->last_heard = now;
}

/* The last look before a sleep. TRUE with a result, which may be that no frame can come. */
static gboolean
conclude (CudaRingInbox *self, Search *search, const CudaRingQuery *query, gboolean is_late)
{
  CudaRingRoster *roster = self->roster;

  search->error = g_steal_pointer (&roster->error);
  if (go_round (self, search, query, TRUE))
    return TRUE;
  if (search->full && search->n_open == 0) {
    /* Frames that only await the GPU will make room. */
    cudaring_feed_settle (search->full, g_get_monotonic_time () + G_TIME_SPAN_SECOND);
    if (go_round (self, search, query, TRUE))
      return TRUE;
  }
  if ((is_late || search->query.again || has_ended (self, search)) &&
      cudaring_roster_scout (roster) && go_round (self, search, query, TRUE))
    return TRUE;

  if (has_ended (self, search)) {
    self->has_an_end &= search->channel != NULL;
    return !cudaring_refuse (&search->error, ENDED,
        search->n_ended > 0 ? "The stream has ended, and none of the frames that are left matches."
                            : "The stream has ended.");
  }
  if (search->full && search->n_open == 0)
    return !cudaring_refuse (&search->error, FULL,
        "No frame with tag %" G_GINT64_FORMAT
        " can come: frames with other tags fill the ring of channel \"%s\". Receive those first, "
        "or raise the writer's `slots`.",
        query->tag, search->full->name);
  return (search->query.again && go_round (self, search, &search->query, TRUE)) ||
      (is_late && !cudaring_refuse (&search->error, TIMED_OUT, "No frame came in time."));
}

static void
ring_bell (GCancellable *cancellable, gpointer bell)
{
  cudaring_bell_ring (GPOINTER_TO_INT (bell));
}

static gboolean
sleep_until (CudaRingInbox *self, guint64 deadline, GCancellable *cancellable, GError **error)
{
  CudaRingRoster *roster = self->roster;
  int bell =
      self->spare_bells ? GPOINTER_TO_INT (self->spare_bells->data) : cudaring_bell_new (error);
  struct pollfd fds[] = { { roster->news, POLLIN, 0 }, { bell, POLLIN, 0 } };
  CudaRingRhythm rhythm = self->rhythm;
  gpointer own = GINT_TO_POINTER (bell);

  if (bell < 0)
    return FALSE;
  self->spare_bells = g_slist_remove (self->spare_bells, own);
  self->sleepers = g_slist_prepend (self->sleepers, own);
  g_mutex_unlock (&roster->lock);

  gulong handler =
      cancellable ? g_cancellable_connect (cancellable, G_CALLBACK (ring_bell), own, NULL) : 0;
  /* Our last hearing may have swallowed the bell of a close. */
  gboolean is_due = !cudaring_handle_is_closed (self->handle) &&
      cudaring_rhythm_poll (&rhythm, fds, G_N_ELEMENTS (fds), deadline);
  g_cancellable_disconnect (cancellable, handler);
  if (fds[1].revents)
    cudaring_bell_clear (bell);

  g_mutex_lock (&roster->lock);
  self->sleepers = g_slist_remove (self->sleepers, own);
  self->spare_bells = g_slist_prepend (self->spare_bells, own);
  self->rhythm.oversleep = rhythm.oversleep;
  if (is_due || fds[0].revents)
    cudaring_spin_renew (&self->spin);
  if (is_due && roster->feeds->len == 1 && !self->sleepers)
    cudaring_reader_end_doze (feed_at (self, 0)->reader);
  return cudaring_handle_check (self->handle, cancellable, error);
}

static void
search_until (CudaRingInbox *self, Search *search, guint64 deadline, GCancellable *cancellable)
{
  /* A frame that it has had counts only once it is clear that the stream goes on. */
  CudaRingQuery fresh = { search->query.tag, search->query.peek, FALSE,
    self->roster->feeds->len > 1 && !search->channel };
  guint64 now = cudaring_now ();

  cudaring_spin_begin (&self->spin, now);
  if (self->roster->feeds->len > 1 && now - self->last_heard > HEARING_INTERVAL)
    hear (self, now);
  while (!go_round (self, search, &fresh, FALSE)) {
    now = cudaring_now ();
    if (now < deadline && !search->query.again && !self->sleepers &&
        cudaring_spin_again (&self->spin))
      continue;
    hear (self, now);
    if (conclude (self, search, &fresh, now >= deadline) ||
        !sleep_until (self, deadline, cancellable, &search->error))
      break;
  }
  cudaring_spin_end (&self->spin, cudaring_now ());
}

static void
arm (CudaRingInbox *self)
{
  CudaRingRoster *roster = self->roster;
  Search nothing = {};
  /* A member cannot look without asking, and then it would count as free. */
  gboolean is_ready = roster->options->reader.group || roster->error;

  hear (self, cudaring_now ());
  for (guint i = 0; i < roster->feeds->len && !is_ready; i++) {
    g_auto (CudaRingFrame) frame = {};
    CudaRingFeed *feed = feed_at (self, i);

    is_ready = look (self, feed, &(CudaRingQuery){ .tag = CUDARING_ANY_TAG, .peek = TRUE }, TRUE,
                   &frame) != CUDARING_FLOW_IDLE;
    nothing.n_open += cudaring_roster_expects (roster, feed);
  }
  if (is_ready || has_ended (self, &nothing))
    cudaring_bell_ring (roster->bell);
}

void
cudaring_inbox_start_polling (CudaRingInbox *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->roster->lock);

  if (!self->is_polled)
    arm (self);
  self->is_polled = TRUE;
}

GstCudaRingFrame *
cudaring_inbox_receive (CudaRingInbox *self, const gchar *channel, const CudaRingQuery *query,
    guint64 deadline, GCancellable *cancellable, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->roster->lock);
  Search search = { channel, *query, NULL, NULL, 0, 0, NULL };

  if (cudaring_handle_check (self->handle, cancellable, &search.error) &&
      check_budget (self, &search))
    search_until (self, &search, deadline, cancellable);

  /* One who goes back to poll stays free, and is woken by what the search has set up. */
  gboolean stays_free = self->is_polled &&
      g_error_matches (search.error, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_TIMED_OUT);
  for (guint i = 0; self->roster->options->reader.group && i < self->roster->feeds->len; i++) {
    if (!stays_free || !is_wanted (&search, feed_at (self, i)))
      cudaring_reader_withdraw (feed_at (self, i)->reader);
  }
  if (self->is_polled && !stays_free)
    arm (self);
  if (!g_error_matches (search.error, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_TIMED_OUT))
    wake_sleepers (self);
  if (search.error)
    g_propagate_error (error, search.error);
  return search.frame;
}

void
cudaring_inbox_clear (CudaRingInbox *self)
{
  for (GSList *bell = self->spare_bells; bell; bell = bell->next)
    cudaring_close (&(int){ GPOINTER_TO_INT (bell->data) });
  g_slist_free (self->spare_bells);
  g_clear_pointer (&self->roster, cudaring_roster_free);
}
