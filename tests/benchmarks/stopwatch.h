/* SPDX-License-Identifier: MIT */
/* The time that a frame takes, in microseconds, with all the work on it finished. */
#pragma once

#include "device/device.h"

/* Through @element into a fakesink, from more frames of noise than any cache holds */
gdouble bench_time_element (const gchar *in_caps, const gchar *element, const gchar *out_caps);
/* From as many frames of @size bytes to one other, by one call of the driver each */
gdouble bench_time_copy (gsize size, CudaRingMemory from, CudaRingMemory to);
/* In a process that has not used CUDA: from when @description has a context until its frame is done
 */
gdouble bench_time_first_frame (const gchar *description);
/* A download and an unrelated upload at once, which share the link of one GPU */
gdouble bench_time_both_ways (gsize size);

/* Sorts @times. */
gdouble bench_median (gdouble *times, guint n_times);
