/* SPDX-License-Identifier: MIT */
/* Waiting: a short spin while a stream is busy, and otherwise a sleep that only costs the other
 * side a system call when there is a sleeper. */
#pragma once

#include <glib.h>
#include <poll.h>
#include <stdatomic.h>

#define CUDARING_FOREVER G_MAXUINT64
#define CUDARING_US G_GUINT64_CONSTANT (1000)
#define CUDARING_MS (1000 * CUDARING_US)
#define CUDARING_SECOND (1000 * CUDARING_MS)
/* After this long, a side says what it is waiting for. */
#define CUDARING_PATIENCE (3 * CUDARING_SECOND)

/* CLOCK_MONOTONIC in nanoseconds. Every deadline is on this clock. */
guint64 cudaring_now (void);
/* A @time on that clock, in nanoseconds since 1970 */
guint64 cudaring_to_utc (guint64 time);

/* poll(), with a deadline */
int cudaring_poll (struct pollfd *fds, guint n_fds, guint64 deadline);

/* One waiter's memory of whether spinning has lately paid. Starts zeroed. */
typedef struct {
  guint64 start, until;
  guint long_waits;
} CudaRingSpin;

void cudaring_spin_begin (CudaRingSpin *spin, guint64 now);
/* Pauses for a moment. FALSE means that it is time to sleep instead. */
gboolean cudaring_spin_again (CudaRingSpin *spin);
/* Spins once more, whatever the past, since the waiter has been told that the end is near. */
void cudaring_spin_renew (CudaRingSpin *spin);
void cudaring_spin_end (CudaRingSpin *spin, guint64 now);

/* Waking an idle core can take 100 us, far longer than the hand-over. So a waiter whose frames come
 * like clockwork sets an alarm for just before the next, and spins. Starts zeroed. */
typedef struct {
  gint64 last, interval, jitter;
  gint64 oversleep; /* how late the alarm tends to be */
} CudaRingRhythm;

/* A frame became visible at @time. */
void cudaring_rhythm_note (CudaRingRhythm *rhythm, guint64 time);
/* CUDARING_FOREVER if the frames are irregular, or the moment has passed */
guint64 cudaring_rhythm_get_alarm (const CudaRingRhythm *rhythm, guint64 now);
void cudaring_rhythm_note_oversleep (CudaRingRhythm *rhythm, guint64 by);
/* cudaring_poll(), cut short by the alarm. TRUE if it was. */
gboolean cudaring_rhythm_poll (
    CudaRingRhythm *rhythm, struct pollfd *fds, guint n_fds, guint64 deadline);

/* The sleeper flips its ticket, checks its condition once more, sleeps, and flips it back. The
 * waker changes the condition and then looks at the ticket. With a full fence on each side, at
 * least one of them sees the other. */
static inline void
cudaring_ticket_flip (_Atomic guint32 *ticket)
{
  atomic_store_explicit (
      ticket, atomic_load_explicit (ticket, memory_order_relaxed) + 1, memory_order_relaxed);
  atomic_thread_fence (memory_order_seq_cst);
}

/* TRUE once for each sleep. The caller has issued the fence. */
static inline gboolean
cudaring_ticket_answer (const _Atomic guint32 *ticket, guint32 *answered)
{
  guint32 value = atomic_load_explicit (ticket, memory_order_relaxed);

  if (value % 2 == 0 || value == *answered)
    return FALSE;
  *answered = value;
  return TRUE;
}

/* A descriptor by which a process wakes one of its own threads. */
int cudaring_bell_new (GError **error);
void cudaring_bell_ring (int bell);
void cudaring_bell_clear (int bell);
