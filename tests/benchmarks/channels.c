/* SPDX-License-Identifier: MIT */
/* Channels beside upstream's cudaipc and unixfd elements, the EGLStream pair beside a bare one, and
 * the C reader beside cudaringsrc. docs/performance.md has the method. Arguments name the cases to
 * run; with none, all that this machine can. */
#include "sides.h"

#include "common.h"
#include "ring/wait.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LATENCY_RATE 200
#define CAMERA_RATE 30

#define HD ",width=1920,height=1080,framerate=30/1"
#define IPC_SINK "cudaipcsink sync=false address=peer"
#define IPC_SRC "cudaipcsrc io-mode=import address=peer"
#define FD_SINK "unixfdsink sync=false socket-path=peer"
#define FD_SRC "unixfdsrc socket-path=peer"
#define TO_RGBA "cudaconvert ! " CUDA ",format=RGBA ! "
#define SCALE "cudaconvertscale ! " CUDA ",format=RGBP,width=640,height=640"
#define TO_MODEL " ! " SCALE
#define WORK "cudaringfilter ops=invert"

typedef struct {
  const gchar *writer,
      *reader; /* with no writer, a bare EGLStream; its reader works if it is set */
} Pair;

typedef struct {
  const gchar *name;
  gboolean needs_gpu;
  guint n_readers;
  const gchar *caps;
  Pair ours, peer;
  /* Targets, or 0: at least this multiple of the peer's rate, at most this multiple of its
   * latency, and at most this percentage of a core */
  gdouble rate, latency, cpu;
} Case;

static const Case cases[] = {
  { "idle", TRUE, 1, CUDA ",format=RGBA" HD, { "cudaringsink", "cudaringsrc" },
      { IPC_SINK, IPC_SRC }, 10, 0.2, 1 },
  { "four", TRUE, 4, CUDA ",format=RGBA" HD, { "cudaringsink", "cudaringsrc" },
      { IPC_SINK, IPC_SRC }, 20, 0, 0 },
  { "working", TRUE, 1, CUDA ",format=NV12" HD, { TO_RGBA "cudaringsink", "cudaringsrc" TO_MODEL },
      { TO_RGBA IPC_SINK, IPC_SRC TO_MODEL }, 5, 0.4, 1 },
  { "convert", TRUE, 1, CUDA ",format=NV12" HD, { TO_RGBA "cudaringsink", "cudaringsrc" },
      { TO_RGBA IPC_SINK, IPC_SRC }, 0, 0, 0 },
  { "small", TRUE, 1, CUDA ",format=NV12,width=322,height=242,framerate=30/1",
      { TO_RGBA "cudaringsink", "cudaringsrc" TO_MODEL }, { TO_RGBA IPC_SINK, IPC_SRC TO_MODEL }, 0,
      0, 0 },
  { "4k", TRUE, 1, CUDA ",format=NV12,width=3840,height=2160,framerate=30/1",
      { TO_RGBA "cudaringsink", "cudaringsrc" TO_MODEL }, { TO_RGBA IPC_SINK, IPC_SRC TO_MODEL }, 0,
      0, 0 },
  { "upload", TRUE, 1, "video/x-raw,format=NV12" HD, { "cudaringsink", "cudaringsrc" },
      { "cudaupload ! " CUDA " ! " IPC_SINK, IPC_SRC }, 0, 0, 0 },
  { "download", TRUE, 1, CUDA ",format=NV12" HD, { "cudaringsink", "cudaringsrc ! video/x-raw" },
      { IPC_SINK, IPC_SRC " ! cudadownload ! video/x-raw" }, 0, 0, 0 },
  { "egl", TRUE, 1, CUDA ",format=RGBA" HD,
      { WORK " ! cudaringeglsink live=true", "cudaringeglsrc" }, { NULL, NULL }, 0.9, 1.2, 2 },
  { "egl-work", TRUE, 1, CUDA ",format=RGBA" HD,
      { WORK " ! cudaringeglsink live=true", "cudaringeglsrc ! " WORK }, { NULL, WORK }, 0.9, 1.2,
      0 },
  { "api", TRUE, 1, CUDA ",format=RGBA" HD, { "cudaringsink", BENCH_API },
      { "cudaringsink", "cudaringsrc" }, 1, 0, 1 },
  { "api-use", TRUE, 1, CUDA ",format=RGBA" HD, { "cudaringsink", BENCH_API BENCH_USER },
      { "cudaringsink", "cudaringsrc" BENCH_USER }, 1, 0, 0 },
  { "host", FALSE, 1, "video/x-raw,format=RGBA" HD, { "cudaringsink memory=host", "cudaringsrc" },
      { FD_SINK, FD_SRC }, 2, 0, 1 },
  { "api-host", FALSE, 1, "video/x-raw,format=RGBA" HD, { "cudaringsink memory=host", BENCH_API },
      { "cudaringsink memory=host", "cudaringsrc" }, 0, 0, 0 },
};

/* The `working` case without any transport */
static const Pair floor_pair = { TO_RGBA BENCH_FLOOR_SINK, SCALE };

typedef struct {
  gdouble rate;                 /* frames a second, of the slowest reader */
  gdouble p50, p99, uneven_p50; /* microseconds */
  gdouble cpu[2];               /* percent of a core, of the writer and of a reader */
} Result;

typedef struct {
  BenchControl *control;
  guint n_readers;
  pid_t processes[1 + BENCH_MAX_READERS];
} Run;

static void
rest (gdouble seconds)
{
  g_usleep ((gulong) (seconds * G_USEC_PER_SEC));
}

static BenchMark
mark_of (const Run *run, guint reader)
{
  const BenchReader *shared = &run->control->readers[reader];

  return shared->marks[shared->mark];
}

static void
wait_for_frames (const Run *run, guint n_readers)
{
  for (guint tries = 0; tries < 3000 && waitpid (-1, NULL, WNOHANG) == 0; tries++) {
    guint n_going = 0;

    while (n_going < n_readers && mark_of (run, n_going).frames > 50)
      n_going++;
    if (run->control->writer_ready && n_going == n_readers)
      return;
    rest (0.01);
  }
  g_printerr ("The frames did not start to flow.\n");
  exit (1);
}

static gdouble
measure_rate (const Run *run, guint offered, gdouble seconds)
{
  BenchMark before[BENCH_MAX_READERS] = { { 0, 0 } };
  gdouble slowest = G_MAXDOUBLE;

  run->control->rate = offered;
  rest (0.15);
  for (guint i = 0; i < run->n_readers; i++)
    before[i] = mark_of (run, i);
  rest (seconds);
  for (guint i = 0; i < run->n_readers; i++) {
    BenchMark after = mark_of (run, i);

    slowest = MIN (slowest,
        (gdouble) (after.frames - before[i].frames) * GST_SECOND /
            (gdouble) MAX (after.time - before[i].time, 1));
  }
  return slowest;
}

/* cudaipcsink drops what its reader cannot take, and a flood may slow it, so it is also offered
 * gentler rates. Its best one counts. */
static gdouble
measure_best_rate (const Run *run, gboolean drops)
{
  static const gdouble factors[] = { 4, 2, 1.25 };
  gdouble best = measure_rate (run, 0, 1);

  for (guint i = 0; drops && i < G_N_ELEMENTS (factors); i++) {
    gdouble rate = measure_rate (run, (guint) (best * factors[i]) + 1, 0.4);

    best = MAX (best, rate);
  }
  return best;
}

static int
compare (const void *a, const void *b)
{
  return (*(const guint64 *) a > *(const guint64 *) b) -
      (*(const guint64 *) a < *(const guint64 *) b);
}

static void
measure_latency (const Run *run, gboolean uneven, gdouble *p50, gdouble *p99)
{
  run->control->rate = LATENCY_RATE;
  run->control->uneven = uneven;
  rest (0.3);
  run->control->timing = TRUE;
  rest (1.5);
  run->control->timing = FALSE;
  rest (0.02);

  for (guint i = 0; i < run->n_readers; i++) {
    BenchReader *reader = &run->control->readers[i];
    guint n = reader->n_samples, middle = n / 2, top = n * 99 / 100;

    qsort (reader->latencies, n, sizeof reader->latencies[0], compare);
    *p50 = MAX (*p50, (gdouble) reader->latencies[middle] / CUDARING_US);
    *p99 = MAX (*p99, (gdouble) reader->latencies[top] / CUDARING_US);
    reader->n_samples = 0;
  }
  run->control->uneven = FALSE;
}

static gdouble
cpu_seconds (pid_t process)
{
  struct timespec time = { 0, 0 };
  clockid_t clock;

  if (clock_getcpuclockid (process, &clock) == 0)
    clock_gettime (clock, &time);
  return (gdouble) time.tv_sec + (gdouble) time.tv_nsec / GST_SECOND;
}

static void
measure_cpu (const Run *run, Result *result)
{
  const gdouble seconds = 2;

  run->control->rate = CAMERA_RATE;
  run->control->resting = TRUE;
  rest (0.2);
  gdouble before[] = { cpu_seconds (run->processes[0]), cpu_seconds (run->processes[1]) };
  rest (seconds);
  for (guint i = 0; i < 2; i++)
    result->cpu[i] = (cpu_seconds (run->processes[i]) - before[i]) / seconds * 100;
}

static Result
measure (const Case *test, const Pair *pair)
{
  Run run = { mmap (NULL, sizeof (BenchControl), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                  -1, 0),
    test->n_readers, {} };
  Result result = {};

  run.control->rate = LATENCY_RATE;
  if (bench_fork (&run.processes[0])) {
    if (!pair->writer)
      bench_write_bare (run.control);
    bench_write (run.control, test->caps, pair->writer);
  }
  wait_for_frames (&run, 0);
  for (guint i = 0; i < test->n_readers; i++) {
    if (!bench_fork (&run.processes[1 + i]))
      continue;
    if (pair == &floor_pair)
      bench_read_floor (run.control, CUDA ",format=RGBA" HD, pair->reader);
    if (!pair->writer)
      bench_read_bare (run.control, pair->reader != NULL);
    bench_read (run.control, i, pair->reader);
  }
  wait_for_frames (&run, test->n_readers);

  if (pair != &floor_pair) {
    measure_rate (&run, 0, 0.3); /* until every buffer has been used once */
    result.rate = measure_best_rate (&run, pair->writer && strstr (pair->writer, IPC_SINK));
  }
  measure_latency (&run, FALSE, &result.p50, &result.p99);
  if (pair != &floor_pair && test->latency > 0)
    measure_latency (&run, TRUE, &result.uneven_p50, &(gdouble){});
  if (pair != &floor_pair && test->cpu > 0)
    measure_cpu (&run, &result);

  /* So that none sees another die */
  for (guint i = 0; i <= test->n_readers; i++)
    kill (run.processes[i], SIGSTOP);
  for (guint i = test->n_readers + 1; i-- > 0;) {
    kill (run.processes[i], SIGKILL);
    waitpid (run.processes[i], NULL, 0);
  }
  munmap (run.control, sizeof (BenchControl));
  g_unlink ("peer");
  return result;
}

static void
print_row (const Case *test, const gchar *what, gdouble ours, gdouble peer, const gchar *bound,
    gdouble target, gboolean met)
{
  int digits = ours < 10 ? 2 : 0;

  g_print (
      "%-9s %-24s %10.*f %10.*f %8.2f", test->name, what, digits, ours, digits, peer, ours / peer);
  if (target > 0)
    g_print ("   %s %g: %s", bound, target, met ? "met" : "MISSED");
  g_print ("\n");
}

static void
run_case (const Case *test)
{
  Result ours = measure (test, &test->ours), peer = measure (test, &test->peer);

  print_row (test, "frames/s", ours.rate, peer.rate, "ratio >=", test->rate,
      ours.rate >= test->rate * peer.rate);
  print_row (test, "latency p50, us", ours.p50, peer.p50, "ratio <=", test->latency,
      ours.p50 <= test->latency * peer.p50);
  if (g_str_equal (test->name, "working"))
    print_row (test, "floor of p50, us", measure (test, &floor_pair).p50, peer.p50, NULL, 0, FALSE);
  if (test->latency > 0)
    print_row (test, "p50, uneven pace, us", ours.uneven_p50, peer.uneven_p50, NULL, 0, FALSE);
  print_row (test, "latency p99, us", ours.p99, peer.p99, NULL, 0, FALSE);
  for (guint i = 0; i < 2 && test->cpu > 0; i++)
    print_row (test, i == 0 ? "writer at 30/s, % core" : "reader at 30/s, % core", ours.cpu[i],
        peer.cpu[i], "ours <", test->cpu, ours.cpu[i] < test->cpu);
}

int
main (int argc, char **argv)
{
  if (g_strcmp0 (argv[1], "--list") == 0) {
    for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
      g_print ("%s\n", cases[i].name);
    return 0;
  }

  g_autofree gchar *folder = g_dir_make_tmp ("cudaring-bench-XXXXXX", NULL);
  gboolean gpu = bench_has_gpu ();
  if (!folder || g_chdir (folder) != 0)
    return 1;
  g_setenv ("CUDARING_DIR", folder, TRUE);

  g_print (
      "%-9s %-24s %10s %10s %8s   %s\n", "case", "measure", "cudaring", "peer", "ratio", "target");
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    if (argc > 1 && !g_strv_contains ((const gchar *const *) argv + 1, cases[i].name))
      continue;
    if (cases[i].needs_gpu && !gpu)
      g_print ("%-9s skipped: it needs a GPU\n", cases[i].name);
    else
      run_case (&cases[i]);
  }

  /* What the killed writers left */
  g_unlink ("default.sock");
  g_unlink ("default.lock");
  g_unlink ("default.egl");
  g_unlink ("default.egl.cudaring-lock");
  g_rmdir (folder);
  return 0;
}
