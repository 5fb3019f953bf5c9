/* SPDX-License-Identifier: MIT */
#include "cudaring/stats.h"

#include <math.h>
#include <string.h>

#include "cudaring/debug.h"

/* Each power of two has 16 buckets, so a percentile is right to about 3%. */
#define STEP_BITS 4
#define STEPS (1 << STEP_BITS)
#define N_BUCKETS ((64 - STEP_BITS + 1) * STEPS)

typedef struct {
  guint64 n, min, max;
  gdouble mean, squares; /* Welford's running sums */
  guint64 buckets[N_BUCKETS];
} Times;

struct CudaRingStats {
  GMutex lock;
  struct {
    gchar device[sizeof ((CudaRingDevice *) NULL)->name];
    CudaRingMemory memory;
    const gchar *route;
    guint64 counts[CUDARING_N_COUNTS];
    Times times[CUDARING_N_TIMES];
  } now;
};

CudaRingStats *
cudaring_stats_new (void)
{
  CudaRingStats *self = g_new0 (CudaRingStats, 1);

  g_mutex_init (&self->lock);
  return self;
}

void
cudaring_stats_free (CudaRingStats *self)
{
  g_mutex_clear (&self->lock);
  g_free (self);
}

void
cudaring_stats_reset (CudaRingStats *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  memset (&self->now, 0, sizeof self->now);
}

void
cudaring_stats_set_device (
    CudaRingStats *self, GstObject *owner, const CudaRingDevice *device, CudaRingMemory memory)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (memory == self->now.memory && g_str_equal (device->name, self->now.device))
    return;
  GST_INFO_OBJECT (
      owner, "using device %s and %s memory", device->name, cudaring_memory_name (memory));
  g_strlcpy (self->now.device, device->name, sizeof self->now.device);
  self->now.memory = memory;
}

void
cudaring_stats_set_route (CudaRingStats *self, const gchar *route)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->now.route = route;
}

void
cudaring_stats_count (CudaRingStats *self, CudaRingCount count, guint64 n)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->now.counts[count] += n;
}

static guint
bucket_of (guint64 ns)
{
  guint shift = ns < STEPS ? 0 : 63 - __builtin_clzll (ns) - STEP_BITS;

  return shift * STEPS + (guint) (ns >> shift);
}

static guint64
middle_of (guint bucket)
{
  guint shift = bucket < STEPS ? 0 : bucket / STEPS - 1;

  return ((guint64) (bucket - shift * STEPS) << shift) + (G_GUINT64_CONSTANT (1) << shift) / 2;
}

void
cudaring_stats_time (CudaRingStats *self, CudaRingTime time, guint64 ns)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Times *times = &self->now.times[time];
  gdouble step = (gdouble) ns - times->mean;

  times->min = times->n == 0 ? ns : MIN (times->min, ns);
  times->max = MAX (times->max, ns);
  times->n++;
  times->mean += step / (gdouble) times->n;
  times->squares += step * ((gdouble) ns - times->mean);
  times->buckets[bucket_of (ns)]++;
}

static guint64
percentile (const Times *times, guint percent)
{
  guint64 rank = (times->n * percent + 99) / 100, seen = 0;
  guint bucket = 0;

  while ((seen += times->buckets[bucket]) < rank)
    bucket++;
  return CLAMP (middle_of (bucket), times->min, times->max);
}

static void
add_time_locked (CudaRingStats *self, CudaRingTime time, GstStructure *structure)
{
  static const gchar *const names[] = { "publish", "wait", "return", "present", "acquire",
    "release" };
  const Times *times = &self->now.times[time];
  const struct {
    const gchar *suffix;
    guint64 value;
  } figures[] = {
    { "min", times->min },
    { "mean", (guint64) round (times->mean) },
    { "deviation", times->n ? (guint64) round (sqrt (times->squares / (gdouble) times->n)) : 0 },
    { "p50", percentile (times, 50) },
    { "p99", percentile (times, 99) },
    { "max", times->max },
  };

  for (guint i = 0; i < G_N_ELEMENTS (figures); i++) {
    g_autofree gchar *field = g_strjoin ("-", names[time], figures[i].suffix, NULL);

    gst_structure_set (structure, field, G_TYPE_UINT64, figures[i].value, NULL);
  }
}

GstStructure *
cudaring_stats_to_structure (CudaRingStats *self, guint slots_held)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  static const gchar *const count_names[] = { "delivered", "dropped", "copied" };

  gboolean chosen = self->now.device[0] != '\0';
  GstStructure *structure = gst_structure_new ("application/x-cudaring-stats", "device",
      G_TYPE_STRING, chosen ? self->now.device : "none", "memory", G_TYPE_STRING,
      chosen ? cudaring_memory_name (self->now.memory) : "none", "route", G_TYPE_STRING,
      self->now.route ? self->now.route : "none", NULL);

  for (guint i = 0; i < CUDARING_N_COUNTS; i++)
    gst_structure_set (structure, count_names[i], G_TYPE_UINT64, self->now.counts[i], NULL);
  gst_structure_set (structure, "slots-held", G_TYPE_UINT64, (guint64) slots_held, NULL);
  for (guint i = 0; i <= CUDARING_TIME_RETURN; i++)
    add_time_locked (self, i, structure);
  return structure;
}

void
cudaring_stats_add_time (CudaRingStats *self, CudaRingTime time, GstStructure *structure)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  add_time_locked (self, time, structure);
}
