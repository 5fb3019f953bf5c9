/* SPDX-License-Identifier: MIT */
/* The counts and times behind every element's `stats` property. Thread-safe. */
#pragma once

#include "device/device.h"

typedef enum {
  CUDARING_COUNT_DELIVERED,
  CUDARING_COUNT_DROPPED,
  CUDARING_COUNT_COPIED,
  CUDARING_N_COUNTS,
} CudaRingCount;

typedef enum {
  CUDARING_TIME_PUBLISH,
  CUDARING_TIME_WAIT,
  CUDARING_TIME_RETURN,
  /* Only an EGLStream has these. */
  CUDARING_TIME_PRESENT,
  CUDARING_TIME_ACQUIRE,
  CUDARING_TIME_RELEASE,
  CUDARING_N_TIMES,
} CudaRingTime;

typedef struct CudaRingStats CudaRingStats;

CudaRingStats *cudaring_stats_new (void);
void cudaring_stats_free (CudaRingStats *stats);
void cudaring_stats_reset (CudaRingStats *stats);

/* Logs the choice against @owner when it changes. */
void cudaring_stats_set_device (
    CudaRingStats *stats, GstObject *owner, const CudaRingDevice *device, CudaRingMemory memory);
/* @route is a static string. */
void cudaring_stats_set_route (CudaRingStats *stats, const gchar *route);
void cudaring_stats_count (CudaRingStats *stats, CudaRingCount count, guint64 n);
void cudaring_stats_time (CudaRingStats *stats, CudaRingTime time, guint64 ns);

GstStructure *cudaring_stats_to_structure (CudaRingStats *stats, guint slots_held);
/* Adds one of the times that not every element has. */
void cudaring_stats_add_time (CudaRingStats *stats, CudaRingTime time, GstStructure *structure);
