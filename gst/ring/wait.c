/* SPDX-License-Identifier: MIT */
#include "ring/wait.h"

#include "ring/error.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <time.h>

#define SPIN_LIMIT (95 * CUDARING_US)
/* A wait up to this long, which includes being woken, shows a busy stream. */
#define SHORT_WAIT (200 * CUDARING_US)
/* Frames that come in bursts, as from a GPU that two processes share, keep the spin. */
#define LONG_WAITS_TO_STOP 3

guint64
cudaring_now (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (guint64) now.tv_sec * 1000 * CUDARING_MS + now.tv_nsec;
}

int
cudaring_poll_timeout (guint64 deadline)
{
  if (deadline == CUDARING_FOREVER)
    return -1;

  guint64 now = cudaring_now ();
  return deadline <= now ? 0 : (int) MIN ((deadline - now) / CUDARING_MS + 1, G_MAXINT);
}

void
cudaring_spin_begin (CudaRingSpin *spin, guint64 now)
{
  spin->start = now;
  spin->until = spin->long_waits < LONG_WAITS_TO_STOP ? now + SPIN_LIMIT : 0;
}

void
cudaring_spin_renew (CudaRingSpin *spin)
{
  spin->until = cudaring_now () + SPIN_LIMIT;
}

gboolean
cudaring_spin_again (CudaRingSpin *spin)
{
  if (cudaring_now () >= spin->until)
    return FALSE;
  /* With more busy threads than cores, the one that we wait for may need this core. */
  sched_yield ();
  return TRUE;
}

void
cudaring_spin_end (CudaRingSpin *spin, guint64 now)
{
  if (now - spin->start <= SHORT_WAIT)
    spin->long_waits = 0;
  else if (spin->long_waits < LONG_WAITS_TO_STOP)
    spin->long_waits++;
}

int
cudaring_bell_new (GError **error)
{
  int bell = eventfd (0, EFD_CLOEXEC | EFD_NONBLOCK);

  if (bell < 0)
    cudaring_fail_errno (error, "Could not create an event descriptor");
  return bell;
}

void
cudaring_bell_ring (int bell)
{
  eventfd_write (bell, 1);
}

void
cudaring_bell_clear (int bell)
{
  eventfd_t count;

  eventfd_read (bell, &count);
}
