/* SPDX-License-Identifier: MIT */
#include "cudaring/reader.h"

#include "cudaring/link.h"
#include "cudaring/report.h"
#include "ring/address.h"
#include "ring/error.h"
#include "ring/wait.h"

#include <sys/epoll.h>

#include "cudaring/debug.h"

/* An absent writer is looked for at once, and then less and less often. A reader loses nothing by
 * being this late, since it starts at the first frame published after it began to wait. */
#define FIRST_RETRY CUDARING_MS
#define LAST_RETRY (20 * CUDARING_MS)
/* How long a connect waits to be seated */
#define SEATING_TIME (100 * CUDARING_MS)

/* Not a result yet: look again. */
#define FLOW_AGAIN GST_FLOW_CUSTOM_SUCCESS

struct CudaRingReader {
  const CudaRingTransport *transport;
  GstElement *owner;
  CudaRingOpenGpuFunc open_gpu;
  CudaRingHolder *holder;
  gint interrupted; /* atomic, as is the next */
  gint options_changed;
  _Atomic guint64 idle_at;

  GMutex lock; /* for other threads' access to the following */
  CudaRingReaderOptions wanted;
  CudaRingLink *link;
  gboolean link_is_left;

  CudaRingReaderOptions options; /* in force; the strings are in the address */
  CudaRingAddress *address;
  const gchar *channel; /* interned */
  guint64 since;        /* when the search for a writer began, or 0 */
  guint64 retry, deadline;
  gboolean has_frames; /* from the present writer */
  gboolean told;
  CudaRingSpin spin;
  CudaRingRhythm rhythm;

  /* For one who does the waiting itself */
  int news;
  guint64 key;
  guint64 tried; /* the identity of a socket */
  gboolean has_news, is_dozing;
};

CudaRingReader *
cudaring_reader_new (
    const CudaRingTransport *transport, GstElement *owner, CudaRingOpenGpuFunc open_gpu)
{
  CudaRingReader *self = g_new0 (CudaRingReader, 1);

  self->transport = transport;
  self->owner = owner;
  self->open_gpu = open_gpu;
  self->idle_at = CUDARING_FOREVER;
  self->news = -1;
  self->holder = cudaring_holder_new ();
  g_mutex_init (&self->lock);
  return self;
}

void
cudaring_reader_free (CudaRingReader *self)
{
  cudaring_reader_leave (self, FALSE);
  cudaring_holder_unref (self->holder);
  g_clear_pointer (&self->address, cudaring_address_free);
  g_free (self->wanted.channel);
  g_free (self->wanted.directory);
  g_free (self->wanted.group);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static void
ring_bell_locked (CudaRingReader *self)
{
  if (self->holder->bell >= 0)
    cudaring_bell_ring (self->holder->bell);
}

void
cudaring_reader_set_options (CudaRingReader *self, const CudaRingReaderOptions *options)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* The receiving thread may be stuck downstream while the writer waits, so that is told here. */
  if (self->link && self->transport->update) {
    self->link_is_left |= g_strcmp0 (options->channel, self->wanted.channel) != 0;
    self->transport->update (self->link, options->delivery, self->link_is_left);
  }

  g_free (self->wanted.channel);
  g_free (self->wanted.directory);
  g_free (self->wanted.group);
  self->wanted = *options;
  self->wanted.group = g_strdup (options->group);
  self->wanted.channel = g_strdup (options->channel);
  self->wanted.directory = g_strdup (options->directory);
  g_atomic_int_set (&self->options_changed, TRUE);
  ring_bell_locked (self);
}

void
cudaring_reader_set_interrupted (CudaRingReader *self, gboolean interrupted)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_atomic_int_set (&self->interrupted, interrupted);
  ring_bell_locked (self);
}

void
cudaring_reader_report_idle_at (CudaRingReader *self, guint64 time)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->idle_at = time;
  ring_bell_locked (self);
}

static void
disconnect (CudaRingReader *self, CudaRingSeatState how)
{
  g_mutex_lock (&self->lock);
  CudaRingLink *link = g_steal_pointer (&self->link);
  self->link_is_left = FALSE;
  g_mutex_unlock (&self->lock);

  if (link)
    self->transport->close (link, how);
  self->has_frames = self->is_dozing = FALSE;
}

void
cudaring_reader_leave (CudaRingReader *self, gboolean failed)
{
  disconnect (self, failed ? CUDARING_SEAT_FAILED : CUDARING_SEAT_LEFT);
  self->since = 0;
}

void
cudaring_reader_settle (CudaRingReader *self, gint64 timeout)
{
  cudaring_fences_wait (self->holder->fences, 0, timeout);
}

void
cudaring_reader_close (CudaRingReader *self)
{
  cudaring_reader_leave (self, FALSE);
  cudaring_reader_settle (self, CUDARING_FENCES_CLOSING_TIME);
}

static gboolean
adopt_options (CudaRingReader *self, GError **error)
{
  g_mutex_lock (&self->lock);
  g_atomic_int_set (&self->options_changed, FALSE);
  g_autoptr (CudaRingAddress) address = self->transport->locate (&self->wanted, error);
  gboolean has_left = self->link_is_left;
  self->channel = address && !address->is_egl ? g_intern_string (self->wanted.channel) : NULL;
  self->options = self->wanted;
  self->options.channel = self->options.directory = self->options.group = NULL;
  g_mutex_unlock (&self->lock);

  if (!address)
    return FALSE;
  if (has_left || !self->address || !cudaring_address_equal (address, self->address)) {
    disconnect (self, CUDARING_SEAT_LEFT);
    g_clear_pointer (&self->address, cudaring_address_free);
    self->address = g_steal_pointer (&address);
    self->since = 0;
  }
  return TRUE;
}

gboolean
cudaring_reader_open (CudaRingReader *self, GError **error)
{
  g_mutex_lock (&self->lock);
  if (self->holder->bell < 0)
    self->holder->bell = cudaring_bell_new (error);
  g_mutex_unlock (&self->lock);
  cudaring_stats_reset (self->holder->stats);
  return self->holder->bell >= 0 && adopt_options (self, error);
}

static gboolean
try_to_connect (CudaRingReader *self, int *socket, GError **error)
{
  gboolean meets = self->address->socket_file != NULL;

  *socket = -1;
  if (self->since == 0) {
    self->since = cudaring_now ();
    self->retry = FIRST_RETRY;
    self->told = FALSE;
  }
  if (meets && !cudaring_address_connect (self->address, socket, error))
    return FALSE;

  if (*socket >= 0 || !meets) {
    g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
    CudaRingLink base = { .holder = self->holder,
      .owner = self->owner,
      .open_gpu = self->open_gpu,
      .query = *CUDARING_QUERY_NEXT,
      .is_program = self->news >= 0 };

    self->link = self->transport->open (&base, *socket, &self->wanted, self->since);
  }
  return TRUE;
}

/* Sleeps until @socket or the bell has news, or until @until. Fails if the wait that began at
 * @start has outlasted the timeout. */
static GstFlowReturn
sleep_on (CudaRingReader *self, int socket, guint64 start, guint64 until, GError **error)
{
  const CudaRingAddress *address = self->address;
  struct pollfd fds[] = { { self->holder->bell, POLLIN, 0 }, { socket, POLLIN, 0 } };
  guint64 timeout = self->options.timeout, now = cudaring_now ();
  guint64 idle_at = self->idle_at;

  if (now >= idle_at && atomic_compare_exchange_strong (&self->idle_at, &idle_at, CUDARING_FOREVER))
    return CUDARING_FLOW_IDLE;
  if (now >= self->deadline)
    return CUDARING_FLOW_LATE;
  until = MIN (until, MIN (idle_at, self->deadline));

  if (timeout > 0 && now - start >= timeout) {
    cudaring_fail (error, CUDARING_ERROR_NOT_FOUND,
        "%c%s had no %s within the `timeout` of %g s. Start its writer, check the "
        "name and folder, or raise the timeout, which is in nanoseconds.",
        g_ascii_toupper (address->label[0]), address->label + 1, self->link ? "frame" : "writer",
        (gdouble) timeout / GST_SECOND);
    return GST_FLOW_ERROR;
  }
  if (timeout > 0)
    until = MIN (until, start + MIN (timeout, CUDARING_FOREVER - start));

  if (!self->has_frames && !self->told) {
    self->told = now >= self->since + CUDARING_PATIENCE;
    if (self->told)
      cudaring_report_warning (self->owner, "Waiting for %s of %s.",
          self->link ? "the first frame" : "a writer", address->label);
    else
      until = MIN (until, self->since + CUDARING_PATIENCE);
  }

  gboolean is_due = FALSE;
  if (socket >= 0)
    is_due = cudaring_rhythm_poll (&self->rhythm, fds, G_N_ELEMENTS (fds), until);
  else
    cudaring_poll (fds, 1, until);
  if (fds[0].revents)
    cudaring_bell_clear (self->holder->bell);
  if (fds[1].revents || is_due)
    cudaring_spin_renew (&self->spin);
  return FLOW_AGAIN;
}

static GstFlowReturn
sleep_before_retry (CudaRingReader *self, guint64 start, GError **error)
{
  guint64 until = cudaring_now () + self->retry;

  self->retry = MIN (2 * self->retry, LAST_RETRY);
  return sleep_on (self, -1, start, until, error);
}

static gboolean
is_idle (CudaRingReader *self, CudaRingLinkResult result)
{
  return result == CUDARING_LINK_EMPTY ||
      (result == CUDARING_LINK_ENDED && self->options.wait_after_eos);
}

/* FLOW_AGAIN once it has disconnected, to look for the next writer */
static GstFlowReturn
judge (CudaRingReader *self, CudaRingLinkResult result, GError **error)
{
  if (result == CUDARING_LINK_FRAME)
    return GST_FLOW_OK;
  if (result == CUDARING_LINK_ERROR)
    return GST_FLOW_ERROR;
  if (result == CUDARING_LINK_FULL)
    return CUDARING_FLOW_FULL;
  if (result == CUDARING_LINK_RENEWED) {
    disconnect (self, CUDARING_SEAT_READING);
    self->since = 0;
    return FLOW_AGAIN;
  }
  if (result == CUDARING_LINK_GONE_CUT) {
    cudaring_fail (error, CUDARING_ERROR_PEER,
        "The writer of %s died or stopped before the end of its stream, so frames are "
        "missing. If it is a camera, set live=true on it, and readers will wait for its return.",
        self->address->label);
    return GST_FLOW_ERROR;
  }
  if (result != CUDARING_LINK_GONE_LIVE && !self->options.wait_after_eos)
    return GST_FLOW_EOS;
  if (self->link->owes_rest)
    return CUDARING_FLOW_FULL;

  GST_INFO_OBJECT (self->owner, "the writer has gone; waiting for the next");
  /* A program may notice this long after the successor began. */
  if (self->has_frames && self->news < 0)
    self->since = 0;
  disconnect (self, CUDARING_SEAT_LEFT);
  return FLOW_AGAIN;
}

static GstFlowReturn
step (CudaRingReader *self, CudaRingFrame *frame, guint64 start, GError **error)
{
  GstFlowReturn flow = FLOW_AGAIN;
  int socket;

  if (g_atomic_int_get (&self->interrupted))
    return GST_FLOW_FLUSHING;
  if ((g_atomic_int_get (&self->options_changed) && !adopt_options (self, error)) ||
      (!self->link && !try_to_connect (self, &socket, error)))
    return GST_FLOW_ERROR;
  if (!self->link)
    return sleep_before_retry (self, start, error);

  CudaRingLinkResult result = self->transport->next (self->link, frame, error);
  if (is_idle (self, result) && !cudaring_spin_again (&self->spin)) {
    result = self->transport->next_or_doze (self->link, frame, &socket, error);
    if (is_idle (self, result))
      flow = sleep_on (self, socket, start, CUDARING_FOREVER, error);
    if (self->transport->wake_up)
      self->transport->wake_up (self->link);
  }
  if (is_idle (self, result))
    return flow;
  flow = judge (self, result, error);
  return flow == FLOW_AGAIN && self->since != 0 ? sleep_before_retry (self, start, error) : flow;
}

static void
note_frame (CudaRingReader *self, CudaRingFrame *frame, guint64 now)
{
  CudaRingStats *stats = self->holder->stats;
  guint64 missed = self->has_frames || !self->transport->get_missed
      ? 0
      : self->transport->get_missed (self->link);

  if (missed > 0)
    cudaring_report_warning (self->owner,
        "Joined %s late and missed %" G_GUINT64_FORMAT
        " frames. Raise `min-readers` on its writer to have it wait.",
        self->address->label, missed);
  self->has_frames = TRUE;
  frame->channel = self->channel;
  if (frame->is_peek)
    return;
  cudaring_stats_time (stats, CUDARING_TIME_PUBLISH, now - MIN (frame->published, now));
  if (frame->skipped > 0)
    cudaring_stats_count (stats, CUDARING_COUNT_DROPPED, frame->skipped);
}

GstFlowReturn
cudaring_reader_receive (
    CudaRingReader *self, CudaRingFrame *frame, guint64 deadline, GError **error)
{
  guint64 start = cudaring_now ();
  GstFlowReturn flow;

  self->deadline = deadline;
  cudaring_spin_begin (&self->spin, start);
  do
    flow = step (self, frame, start, error);
  while (flow == FLOW_AGAIN);
  if (flow != GST_FLOW_OK) {
    cudaring_reader_withdraw (self);
    return flow;
  }

  guint64 now = cudaring_now ();
  cudaring_spin_end (&self->spin, now);
  cudaring_rhythm_note (&self->rhythm, MIN (frame->head_time, now));
  cudaring_stats_time (self->holder->stats, CUDARING_TIME_WAIT, now - start);
  note_frame (self, frame, now);
  return GST_FLOW_OK;
}

/* A descriptor leaves the set when it is closed. Until then it can only bring a needless event. */
static gboolean
report_news_of (CudaRingReader *self, int fd, GError **error)
{
  struct epoll_event event = { EPOLLIN | EPOLLET, { .u64 = self->key } };

  return epoll_ctl (self->news, EPOLL_CTL_ADD, fd, &event) == 0 ||
      cudaring_fail_errno (error, "Could not watch %s", self->address->label);
}

gboolean
cudaring_reader_attach (CudaRingReader *self, int news, guint64 key, guint64 since, GError **error)
{
  self->news = news;
  self->key = key;
  self->since = since;
  return report_news_of (self, self->holder->bell, error);
}

gboolean
cudaring_reader_connect (CudaRingReader *self, GError **error)
{
  int socket;
  gboolean ok = try_to_connect (self, &socket, error);

  /* Only now: had the socket been replaced just before, we would read its stream twice. */
  if (!ok || socket >= 0)
    self->tried = cudaring_address_identify (self->address);
  if (socket < 0)
    return ok;
  cudaring_poll (&(struct pollfd){ socket, POLLIN, 0 }, 1, cudaring_now () + SEATING_TIME);
  self->has_news = TRUE;
  return report_news_of (self, socket, error);
}

gboolean
cudaring_reader_is_connected (CudaRingReader *self)
{
  return self->link != NULL;
}

guint64
cudaring_reader_get_writer (CudaRingReader *self)
{
  return self->tried;
}

void
cudaring_reader_rouse (CudaRingReader *self)
{
  self->has_news = TRUE;
}

void
cudaring_reader_end_doze (CudaRingReader *self)
{
  if (self->is_dozing)
    self->transport->wake_up (self->link);
  self->is_dozing = FALSE;
}

GstFlowReturn
cudaring_reader_look (CudaRingReader *self, const CudaRingQuery *query, gboolean will_sleep,
    CudaRingFrame *frame, GError **error)
{
  CudaRingLinkResult result;

  if (!self->link)
    return CUDARING_FLOW_IDLE;

  self->link->query = *query;
  if (self->has_news || (will_sleep && !self->is_dozing)) {
    cudaring_reader_end_doze (self);
    result = self->transport->next_or_doze (self->link, frame, &(int){ 0 }, error);
    self->has_news = FALSE;
    self->is_dozing = TRUE;
  } else {
    result = self->transport->next (self->link, frame, error);
  }
  if (result == CUDARING_LINK_FRAME) {
    cudaring_reader_end_doze (self);
    note_frame (self, frame, cudaring_now ());
  }

  GstFlowReturn flow = is_idle (self, result) ? FLOW_AGAIN : judge (self, result, error);
  return flow == FLOW_AGAIN ? CUDARING_FLOW_IDLE : flow;
}

gboolean
cudaring_reader_has_rest (CudaRingReader *self, gboolean is_owed)
{
  return self->link && (is_owed ? self->link->owes_rest : self->link->has_rest);
}

void
cudaring_reader_withdraw (CudaRingReader *self)
{
  if (self->link && self->transport->withdraw)
    self->transport->withdraw (self->link);
}

CudaRingStats *
cudaring_reader_peek_stats (CudaRingReader *self)
{
  return self->holder->stats;
}

GstStructure *
cudaring_reader_get_stats (CudaRingReader *self)
{
  return cudaring_stats_to_structure (
      self->holder->stats, g_atomic_int_get (&self->holder->n_held));
}
