/* SPDX-License-Identifier: MIT */
/* What the suites share. Each test runs in a process and a channel folder of its own. */
#pragma once

#include "cudaring/gstcudaringmeta.h"
#include "pictures.h"

#include <gio/gio.h>
#include <gst/app/app.h>
#include <gst/check/gstcheck.h>
#include <gst/video/video.h>

/* Small stamped frames, in CUDA memory where there is a GPU */
#define SMALL "video/x-raw(ANY),format=NV12,width=64,height=48"
#define CUDA "video/x-raw(memory:CUDAMemory)"
#define SINK "cudaringsink name=sink"
#define SRC "cudaringsrc name=src"
#define EGL_SINK "cudaringeglsink name=sink"
#define EGL_SRC "cudaringeglsrc name=src"
#define VERIFY "cudaringverify name=verify"
#define APPSRC "appsrc name=in format=time"
#define APPSINK "appsink name=out sync=false enable-last-sample=false"

/* No healthy step takes this long, even under a sanitizer on a busy machine. */
#define RIG_PATIENCE (40 * GST_SECOND)

#define wait_until(condition) \
  for (GstClockTime end_ = gst_util_get_timestamp () + RIG_PATIENCE; !(condition); \
      g_usleep (1000)) \
  fail_unless (gst_util_get_timestamp () < end_, "never true: %s", #condition)

typedef struct Pipe Pipe;

/* A suite with one case, to which the caller adds tests */
Suite *rig_suite (const gchar *name, TCase **tests);
/* For main(): the exit status, which is 77 if there are fewer than the @n_gpus that the suite needs
 */
int rig_run (Suite *(*make_suite) (void), gint n_gpus);
/* Whether the elements will choose a GPU */
gboolean rig_has_gpu (void);
const gchar *rig_folder (void);
guint rig_count_descriptors (void);
/* Bytes of shared memory that this process has mapped for channels, and bytes of heap */
gsize rig_mapped_bytes (void);
gsize rig_heap_bytes (void);

Pipe *pipe_new (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
Pipe *pipe_play (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
/* Fails if the pipeline has posted an error that the test did not expect. */
void pipe_free (Pipe *pipe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Pipe, pipe_free)

GstElement *pipe_get (Pipe *pipe, const gchar *name); /* NULL for the pipeline; borrowed */
void pipe_set_state (Pipe *pipe, GstState state);
/* The same, and waits until it is reached */
void pipe_reach (Pipe *pipe, GstState state);
void pipe_set (Pipe *pipe, const gchar *name, const gchar *property, const gchar *value);
guint64 pipe_stat (Pipe *pipe, const gchar *name, const gchar *field);
void pipe_assert_stat_text (Pipe *pipe, const gchar *name, const gchar *field, const gchar *text);

gboolean pipe_has_ended (Pipe *pipe);
void pipe_wait_for_eos (Pipe *pipe);
/* The first error must be of @code, in any domain, and match the glob @pattern. */
void pipe_expect_error (Pipe *pipe, gint code, const gchar *pattern);
guint pipe_count_warnings (Pipe *pipe, const gchar *pattern);
/* Waits for EOS, and checks that the element `verify` saw @n_frames whole and in order. */
void pipe_assert_verified (Pipe *pipe, guint64 n_frames);

/* Into the element `in`, and out of `out`; NULL at EOS */
void pipe_push (Pipe *pipe, GstBuffer *buffer);
void pipe_end (Pipe *pipe);
GstSample *pipe_pull_sample (Pipe *pipe);
GstBuffer *pipe_pull (Pipe *pipe);

/* Checks every byte of a stamped frame. */
void assert_is_whole (GstSample *sample);
guint64 sequence_of (GstBuffer *buffer);
GstClockTime running_time_of (GstSample *sample);

/* A command line, split as by a shell. It dies with the test. */
GSubprocess *rig_spawn (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
/* The same for gst-launch-1.0, behind an optional command such as "unshare ..." */
GSubprocess *launch (const gchar *prefix, const gchar *format, ...) G_GNUC_PRINTF (2, 3);
/* Both take the process. */
gboolean launch_succeeds (GSubprocess *process);
void launch_kill (GSubprocess *process);
