/* SPDX-License-Identifier: MIT */
#include "cudaring/roster.h"

#include "cudaring/report.h"
#include "ring/address.h"
#include "ring/shm.h"
#include "ring/wait.h"

#include <fnmatch.h>
#include <sys/epoll.h>

#define SCOUT_INTERVAL (20 * G_TIME_SPAN_MILLISECOND)

gboolean
cudaring_is_pattern (const gchar *name)
{
  return strpbrk (name, "*?[") != NULL;
}

static gboolean
is_pattern (CudaRingRoster *self, const gchar *name)
{
  return self->options->has_only_patterns || cudaring_is_pattern (name);
}

static gboolean
is_named (CudaRingRoster *self, const gchar *channel)
{
  return !self->options->has_only_patterns &&
      g_strv_contains ((const gchar *const *) self->names, channel);
}

gboolean
cudaring_roster_covers (CudaRingRoster *self, const gchar *channel)
{
  for (gchar **name = self->names; *name; name++) {
    if (fnmatch (*name, channel, 0) == 0)
      return TRUE;
  }
  return FALSE;
}

gboolean
cudaring_roster_expects (CudaRingRoster *self, const CudaRingFeed *feed)
{
  return feed->has_frames || cudaring_reader_is_connected (feed->reader) ||
      is_named (self, feed->name);
}

gboolean
cudaring_roster_is_over (CudaRingRoster *self, const gchar *channel)
{
  return g_hash_table_contains (self->over, channel);
}

static gboolean
has_name (gconstpointer feed, gconstpointer name)
{
  return g_str_equal (((const CudaRingFeed *) feed)->name, name);
}

static gboolean
has_next_writer (CudaRingRoster *self, const gchar *channel, guint64 last)
{
  if (is_named (self, channel) && !self->options->reader.wait_after_eos)
    return FALSE;

  g_autoptr (CudaRingAddress) address =
      cudaring_address_new (channel, self->options->reader.directory, NULL);
  guint64 identity = cudaring_address_identify (address);
  return identity != 0 && identity != last;
}

static CudaRingFeed *
find_feed (CudaRingRoster *self, const gchar *channel)
{
  guint index;

  return g_ptr_array_find_with_equal_func (self->feeds, channel, has_name, &index)
      ? g_ptr_array_index (self->feeds, index)
      : NULL;
}

static gboolean
take_up (CudaRingRoster *self, const gchar *channel)
{
  CudaRingFeed *feed = find_feed (self, channel);

  if (feed && feed->is_spent && !feed->is_in_the_way &&
      has_next_writer (self, channel, cudaring_reader_get_writer (feed->reader))) {
    if (cudaring_reader_has_rest (feed->reader, TRUE))
      return feed->is_in_the_way = TRUE;
    cudaring_roster_retire (self, g_steal_pointer (&feed));
  }
  if (!feed) {
    const guint64 *last = g_hash_table_lookup (self->over, channel);

    if (self->error || (last && !has_next_writer (self, channel, *last)))
      return FALSE;
    feed = cudaring_feed_new (
        channel, self->options, self->news, ++self->last_key, self->since, &self->error);
    if (!feed)
      return TRUE;
    g_hash_table_remove (self->over, channel);
    feed->has_frames = g_hash_table_remove (self->absent, channel);
    g_ptr_array_add (self->feeds, feed);
  }
  return !feed->error && !cudaring_reader_is_connected (feed->reader) &&
      (!cudaring_reader_connect (feed->reader, &feed->error) ||
          cudaring_reader_is_connected (feed->reader));
}

/* Those that a pattern found, and whose writers have gone with their sockets */
static void
forget_gone (CudaRingRoster *self, GPtrArray *found)
{
  for (guint i = self->feeds->len; i-- > 0;) {
    CudaRingFeed *feed = g_ptr_array_index (self->feeds, i);

    if (feed->error || cudaring_reader_is_connected (feed->reader) ||
        g_ptr_array_find_with_equal_func (found, feed->name, g_str_equal, NULL))
      continue;
    if (feed->has_frames)
      g_hash_table_add (self->absent, g_strdup (feed->name));
    g_ptr_array_remove_index (self->feeds, i);
  }
}

gboolean
cudaring_roster_scout (CudaRingRoster *self)
{
  g_autoptr (GPtrArray) found = g_ptr_array_new ();
  g_auto (GStrv) present =
      self->has_patterns ? cudaring_address_list ("*", self->options->reader.directory) : NULL;
  gboolean has_news = FALSE;

  for (gchar **name = self->names; *name; name++) {
    if (!is_pattern (self, *name))
      g_ptr_array_add (found, *name);
  }
  for (gchar **name = present; name && *name; name++) {
    if (cudaring_roster_covers (self, *name))
      g_ptr_array_add (found, *name);
  }
  for (guint i = 0; i < found->len; i++)
    has_news |= take_up (self, g_ptr_array_index (found, i));
  forget_gone (self, found);
  return has_news;
}

static gboolean
lacks_writer (gconstpointer feed, gconstpointer unused)
{
  return !cudaring_reader_is_connected (((const CudaRingFeed *) feed)->reader);
}

gboolean
cudaring_roster_has_writer (CudaRingRoster *self)
{
  for (guint i = 0; i < self->feeds->len; i++) {
    if (!lacks_writer (g_ptr_array_index (self->feeds, i), NULL))
      return TRUE;
  }
  return FALSE;
}

static void
tell_once (CudaRingRoster *self)
{
  g_autoptr (GString) missing = g_string_new (NULL);
  gboolean has_any = g_hash_table_size (self->over) > 0;

  if (self->has_told || cudaring_now () < self->since + CUDARING_PATIENCE)
    return;
  self->has_told = TRUE;
  for (guint i = 0; i < self->feeds->len; i++) {
    const CudaRingFeed *feed = g_ptr_array_index (self->feeds, i);

    if (feed->has_frames || !lacks_writer (feed, NULL))
      has_any = TRUE;
    else if (is_named (self, feed->name))
      g_string_append_printf (missing, ", \"%s\"", feed->name);
  }
  for (gchar **name = self->names; *name && !has_any; name++) {
    if (is_pattern (self, *name))
      g_string_append_printf (missing, ", \"%s\"", *name);
  }

  g_autofree gchar *directory = cudaring_address_get_directory (self->options->reader.directory);
  if (missing->len > 0)
    cudaring_report_warning (
        NULL, "Waiting for a writer of channel %s in %s.", missing->str + 2, directory);
}

static gpointer
run_scout (gpointer data)
{
  CudaRingRoster *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  while (!self->is_closing) {
    gint64 due = g_get_monotonic_time () + SCOUT_INTERVAL;

    if (!self->has_patterns &&
        !g_ptr_array_find_with_equal_func (self->feeds, NULL, lacks_writer, NULL) &&
        !(self->options->reader.wait_after_eos && g_hash_table_size (self->over) > 0)) {
      g_cond_wait (&self->needs_scout, &self->lock);
      continue;
    }
    while (!self->is_closing && g_cond_wait_until (&self->needs_scout, &self->lock, due))
      continue;
    if (!self->is_closing && cudaring_roster_scout (self))
      cudaring_bell_ring (self->bell);
    tell_once (self);
  }
  return NULL;
}

void
cudaring_roster_alert (CudaRingRoster *self)
{
  g_cond_signal (&self->needs_scout);
}

gboolean
cudaring_roster_hear (CudaRingRoster *self)
{
  struct epoll_event events[64];
  gboolean has_news = FALSE;

  for (int n_events = G_N_ELEMENTS (events); n_events == G_N_ELEMENTS (events);) {
    n_events = epoll_wait (self->news, events, G_N_ELEMENTS (events), 0);
    has_news |= n_events > 0;
    for (guint i = 0; i < self->feeds->len; i++) {
      CudaRingFeed *feed = g_ptr_array_index (self->feeds, i);

      for (int j = 0; j < n_events; j++) {
        if (events[j].data.u64 == feed->key)
          cudaring_reader_rouse (feed->reader);
      }
    }
  }
  return has_news;
}

void
cudaring_roster_retire (CudaRingRoster *self, CudaRingFeed *feed)
{
  guint64 identity = cudaring_reader_get_writer (feed->reader);

  g_hash_table_insert (self->over, g_strdup (feed->name), g_memdup2 (&identity, sizeof identity));
  cudaring_reader_leave (feed->reader, feed->has_failed);
  g_ptr_array_remove (self->feeds, feed);
  cudaring_roster_alert (self);
}

static gboolean
check_names (CudaRingRoster *self, GError **error)
{
  const gchar *group = self->options->reader.group;

  if (!self->names || !*self->names)
    return cudaring_refuse (error, INVALID, "A reader needs a channel, or a pattern such as cam*.");
  for (gchar **name = self->names; *name; name++) {
    g_autofree gchar *letters = g_strdelimit (g_strdup (*name), "*?[]!", '_');

    self->has_patterns |= is_pattern (self, *name);
    if (!(cudaring_is_pattern (*name) && cudaring_is_name (letters)) &&
        !cudaring_check_name (*name, "channel", error))
      return FALSE;
  }
  return !group || cudaring_check_name (group, "group", error);
}

gboolean
cudaring_roster_watch (CudaRingRoster *self, int fd, GError **error)
{
  struct epoll_event event = { EPOLLIN | EPOLLET, { .u64 = 0 } };

  return epoll_ctl (self->news, EPOLL_CTL_ADD, fd, &event) == 0 ||
      cudaring_fail_errno (error, "Could not add to a poll set");
}

static gboolean
start (CudaRingRoster *self, GError **error)
{
  self->bell = cudaring_bell_new (error);
  if (self->bell < 0)
    return FALSE;
  self->news = epoll_create1 (EPOLL_CLOEXEC);
  if (self->news < 0)
    return cudaring_fail_errno (error, "Could not create a poll set");
  if (!cudaring_roster_watch (self, self->bell, error))
    return FALSE;

  cudaring_roster_scout (self);
  if (self->error) {
    g_propagate_error (error, g_steal_pointer (&self->error));
    return FALSE;
  }
  self->scout = g_thread_new ("cudaring-scout", run_scout, self);
  return TRUE;
}

CudaRingRoster *
cudaring_roster_new (const gchar *const *names, const CudaRingFeedOptions *options, GError **error)
{
  CudaRingRoster *self = g_new (CudaRingRoster, 1);

  *self = (CudaRingRoster){ options, -1, -1,
    .feeds = g_ptr_array_new_with_free_func ((GDestroyNotify) cudaring_feed_free),
    .absent = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
    .names = g_strdupv ((gchar **) names),
    .over = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
    .since = cudaring_now () };
  g_mutex_init (&self->lock);
  g_cond_init (&self->needs_scout);
  if (!check_names (self, error) || !start (self, error))
    g_clear_pointer (&self, cudaring_roster_free);
  return self;
}

void
cudaring_roster_close (CudaRingRoster *self, gboolean failed)
{
  g_mutex_lock (&self->lock);
  self->is_closing = TRUE;
  cudaring_roster_alert (self);
  g_mutex_unlock (&self->lock);
  g_clear_pointer (&self->scout, g_thread_join);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 deadline = g_get_monotonic_time () + CUDARING_FENCES_CLOSING_TIME;
  for (guint i = 0; i < self->feeds->len; i++) {
    CudaRingFeed *feed = g_ptr_array_index (self->feeds, i);

    cudaring_feed_settle (feed, deadline);
    cudaring_reader_leave (feed->reader, failed);
  }
  g_ptr_array_set_size (self->feeds, 0);
}

void
cudaring_roster_free (CudaRingRoster *self)
{
  cudaring_roster_close (self, FALSE);
  cudaring_close (&self->news);
  cudaring_close (&self->bell);
  g_ptr_array_unref (self->feeds);
  g_strfreev (self->names);
  g_hash_table_unref (self->over);
  g_hash_table_unref (self->absent);
  g_clear_error (&self->error);
  g_cond_clear (&self->needs_scout);
  g_mutex_clear (&self->lock);
  g_free (self);
}
