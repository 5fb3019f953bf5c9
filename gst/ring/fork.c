/* SPDX-License-Identifier: MIT */
#include "ring/fork.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static GMutex lock;
static GHashTable *inodes; /* by descriptor */
static guint n_forks;

static void
before_fork (void)
{
  g_mutex_lock (&lock);
}

static void
in_parent (void)
{
  g_mutex_unlock (&lock);
}

static gsize
get_inode (int fd)
{
  struct stat status;

  return fstat (fd, &status) == 0 ? status.st_ino : 0;
}

/* Replaced and not closed, since what the child inherited still has the numbers */
static void
in_child (void)
{
  int nothing = open ("/dev/null", O_RDWR | O_CLOEXEC);
  GHashTableIter each;
  gpointer fd, inode;

  n_forks++;
  for (g_hash_table_iter_init (&each, inodes); g_hash_table_iter_next (&each, &fd, &inode);) {
    if (nothing >= 0 && get_inode (GPOINTER_TO_INT (fd)) == GPOINTER_TO_SIZE (inode))
      dup3 (nothing, GPOINTER_TO_INT (fd), O_CLOEXEC);
  }
  if (nothing >= 0)
    close (nothing);
  g_mutex_unlock (&lock);
}

static gpointer
start_once (gpointer unused)
{
  inodes = g_hash_table_new (NULL, NULL);
  pthread_atfork (before_fork, in_parent, in_child);
  return NULL;
}

static void
start (void)
{
  static GOnce once = G_ONCE_INIT;

  g_once (&once, start_once, NULL);
}

int
cudaring_keep_from_children (int fd)
{
  if (fd < 0)
    return fd;
  start ();

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  g_hash_table_insert (inodes, GINT_TO_POINTER (fd), GSIZE_TO_POINTER (get_inode (fd)));
  return fd;
}

void
cudaring_forget_descriptor (int fd)
{
  start ();

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  g_hash_table_remove (inodes, GINT_TO_POINTER (fd));
}

guint
cudaring_count_forks (void)
{
  start ();
  return n_forks;
}
