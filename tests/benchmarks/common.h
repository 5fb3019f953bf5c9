/* SPDX-License-Identifier: MIT */
/* What the benchmarks share. Each takes the names of cases to run, or --list. */
#pragma once

#include <gst/gst.h>

#define CUDA "video/x-raw(memory:CUDAMemory)"

/* Any error, now or on its bus, ends the process. */
GstElement *bench_make_pipeline (const gchar *description);

/* Waits until the frame is all there. */
void bench_finish_work (GstBuffer *buffer);

/* TRUE in the child, which has started GStreamer. The parent must never start it, nor CUDA. */
gboolean bench_fork (pid_t *process);
gboolean bench_has_gpu (void);
