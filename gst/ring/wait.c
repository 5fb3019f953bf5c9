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

/* In nanoseconds. A rhythm is steady up to this mean error, and the alarm is this early. */
#define STEADY_JITTER 80000
#define ALARM_LEAD 60000
/* An error beyond this is a hiccup or a new rate, and is not averaged in. */
#define OUTLIER 500000

guint64
cudaring_now (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (guint64) now.tv_sec * CUDARING_SECOND + now.tv_nsec;
}

guint64
cudaring_to_utc (guint64 time)
{
  return g_get_real_time () * CUDARING_US - (cudaring_now () - time);
}

int
cudaring_poll (struct pollfd *fds, guint n_fds, guint64 deadline)
{
  guint64 now = cudaring_now (), left = deadline - MIN (now, deadline);
  struct timespec timeout = { (time_t) (left / CUDARING_SECOND), (long) (left % CUDARING_SECOND) };

  return ppoll (fds, n_fds, deadline == CUDARING_FOREVER ? NULL : &timeout, NULL);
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

static void
move_average (gint64 *average, gint64 value)
{
  *average += (value - *average) / 8;
}

void
cudaring_rhythm_note (CudaRingRhythm *self, guint64 time)
{
  gint64 interval = (gint64) (time - self->last), error = ABS (interval - self->interval);

  if (error > OUTLIER)
    self->interval = interval;
  move_average (&self->interval, interval);
  move_average (&self->jitter, MIN (error, OUTLIER));
  self->last = (gint64) time;
}

guint64
cudaring_rhythm_get_alarm (const CudaRingRhythm *self, guint64 now)
{
  gint64 alarm = self->last + self->interval - self->oversleep - ALARM_LEAD;

  return self->jitter <= STEADY_JITTER && alarm > (gint64) now ? (guint64) alarm : CUDARING_FOREVER;
}

void
cudaring_rhythm_note_oversleep (CudaRingRhythm *self, guint64 by)
{
  move_average (&self->oversleep, (gint64) MIN (by, OUTLIER));
}

gboolean
cudaring_rhythm_poll (CudaRingRhythm *self, struct pollfd *fds, guint n_fds, guint64 deadline)
{
  guint64 alarm = cudaring_rhythm_get_alarm (self, cudaring_now ());

  cudaring_poll (fds, n_fds, MIN (deadline, alarm));

  guint64 now = cudaring_now ();
  if (now >= alarm)
    cudaring_rhythm_note_oversleep (self, now - alarm);
  return now >= alarm;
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
