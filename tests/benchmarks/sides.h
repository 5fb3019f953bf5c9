/* SPDX-License-Identifier: MIT */
/* The writing and reading processes of a benchmark. The same code drives our elements and a peer's.
 */
#pragma once

#include <glib.h>
#include <stdatomic.h>

#define BENCH_MAX_READERS 16
#define BENCH_MAX_SAMPLES 4096

typedef struct {
  guint64 frames; /* delivered, and with all work on them done */
  guint64 time;
} BenchMark;

typedef struct {
  BenchMark marks[2];
  _Atomic guint mark; /* the one to read */
  _Atomic guint n_samples;
  guint64 latencies[BENCH_MAX_SAMPLES];
} BenchReader;

/* Shared by the processes of one run */
typedef struct {
  _Atomic guint rate;      /* frames a second; 0 is as many as the sink takes */
  _Atomic gboolean uneven; /* each gap is longer by up to 2 ms, as from a network camera */
  _Atomic gboolean timing, writer_ready;
  _Atomic gboolean resting;  /* readers do not wait for their work, which would take CPU time */
  _Atomic guint64 sent_at;   /* just before the latest frame was pushed */
  _Atomic guint64 finished;  /* for the floor: frames whose writer's work is done */
  _Atomic guint32 presented; /* for the bare EGLStream */
  BenchReader readers[BENCH_MAX_READERS];
} BenchControl;

typedef struct {
  BenchControl *control;
  BenchReader *shared;
  BenchMark mark;
} BenchCounter;

/* Waits until the next frame is due, and notes the time. */
void bench_pace (BenchControl *control);
/* Counts a frame, and now and then waits for the work on it. */
void bench_count (BenchCounter *counter, void (*finish_work) (gpointer), gpointer data);

/* Neither returns. The writer pushes frames of @caps from the pool that @elements offer. Each
 * is filled once, so what is timed is the elements alone. */
G_NORETURN void bench_write (BenchControl *control, const gchar *caps, const gchar *elements);
G_NORETURN void bench_read (BenchControl *control, guint index, const gchar *elements);

/* In place of a reader's elements: the C API */
#define BENCH_API "api"
/* After either that or cudaringsrc: each frame has a row copied on the GPU. */
#define BENCH_USER " name=user"

/* The floor: a hand-over that costs nothing. The writer ends in BENCH_FLOOR_SINK and waits for its
 * work. The reader, spinning, then puts a frame of its own through @elements. */
#define BENCH_FLOOR_SINK "fakesink name=floor sync=false enable-last-sample=false"
G_NORETURN void bench_read_floor (BenchControl *control, const gchar *caps, const gchar *elements);

/* 1080p frames over an EGLStream, by the driver alone */
G_NORETURN void bench_write_bare (BenchControl *control);
G_NORETURN void bench_read_bare (BenchControl *control, gboolean works);
