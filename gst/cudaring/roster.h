/* SPDX-License-Identifier: MIT */
/* The channels that a program's reader names. A thread finds their writers, so that one need not
 * wait for the program's next receive. */
#pragma once

#include "cudaring/feed.h"

typedef struct {
  const CudaRingFeedOptions *options;
  int news; /* an epoll set: the bell and all that the feeds report */
  int bell;

  GMutex lock;      /* for all that follows, and for the feeds */
  GPtrArray *feeds; /* those that are not over */
  gboolean has_patterns;
  GHashTable *absent; /* the names of cameras that a pattern found, and that may be back */
  GError *error;      /* why a feed could not be made, until the program is told */

  /*< private >*/
  GStrv names;
  GHashTable *over; /* the identity of its last writer, by name */
  guint64 since, last_key;
  GThread *scout;
  GCond needs_scout;
  gboolean is_closing, has_told;
} CudaRingRoster;

gboolean cudaring_is_pattern (const gchar *name);

/* @names may be patterns. @options outlive it. Writers that are there have seated it on return. */
CudaRingRoster *cudaring_roster_new (
    const gchar *const *names, const CudaRingFeedOptions *options, GError **error);
/* Leaves every channel. */
void cudaring_roster_close (CudaRingRoster *roster, gboolean failed);
void cudaring_roster_free (CudaRingRoster *roster);
/* Whether a name or pattern covers @channel */
gboolean cudaring_roster_covers (CudaRingRoster *roster, const gchar *channel);
/* Adds @fd to `news`, until it is closed. */
gboolean cudaring_roster_watch (CudaRingRoster *roster, int fd, GError **error);

/* The rest need the lock. */

/* Looks for writers now. TRUE if there is something new to look at. */
gboolean cudaring_roster_scout (CudaRingRoster *roster);
gboolean cudaring_roster_has_writer (CudaRingRoster *roster);
/* For when a feed may have lost its writer */
void cudaring_roster_alert (CudaRingRoster *roster);
/* Passes the events on to the feeds' readers. TRUE if there were any. */
gboolean cudaring_roster_hear (CudaRingRoster *roster);
/* The stream of @feed has ended or failed. A pattern, or `on-eos`, may take up its next writer. */
void cudaring_roster_retire (CudaRingRoster *roster, CudaRingFeed *feed);
gboolean cudaring_roster_is_over (CudaRingRoster *roster, const gchar *channel);
/* FALSE for what a pattern has found that may be only a dead writer's socket */
gboolean cudaring_roster_expects (CudaRingRoster *roster, const CudaRingFeed *feed);
