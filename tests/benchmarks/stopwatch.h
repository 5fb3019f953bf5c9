/* SPDX-License-Identifier: MIT */
/* The time that a frame takes, in microseconds, with all the work on it finished. */
#pragma once

#include <glib.h>

/* Through @element into a fakesink, from more frames of noise than any cache holds */
gdouble bench_time_element (const gchar *in_caps, const gchar *element, const gchar *out_caps);
/* From as many frames of @size bytes to one other, on the GPU */
gdouble bench_time_copy (gsize size);
/* In a process that has not used CUDA: from when @description has a context until its frame is done
 */
gdouble bench_time_first_frame (const gchar *description);
