/* SPDX-License-Identifier: MIT */
/* The writer of a channel. */
#pragma once

#include "cudaring/writer.h"

typedef struct {
  guint slots;
  guint min_readers;
  guint permissions;
} CudaRingWriterOptions;

#define CUDARING_DEFAULT_SLOTS 16
#define CUDARING_DEFAULT_MIN_READERS 1
#define CUDARING_DEFAULT_PERMISSIONS 0600

/* Notices, and errors of the offered pools, go to the bus of @owner. With none, this is a
 * program's own writer. */
CudaRingWriter *cudaring_channel_writer_new (GstElement *owner);
/* On an open writer this moves the stream to another channel; if that fails, nothing changes. */
gboolean cudaring_channel_writer_open (CudaRingWriter *writer, const gchar *channel,
    const gchar *directory, const CudaRingWriterOptions *options, GError **error);
/* Waits until a frame can be published or, with @drains, as cudaring_writer_drain() does. Gives
 * CUDARING_FLOW_WOULD_WAIT at @deadline. */
GstFlowReturn cudaring_channel_writer_await (
    CudaRingWriter *writer, gboolean drains, guint64 deadline, GError **error);
/* Ends the present or the next publish, once, with CUDARING_FLOW_WOKEN. Any thread. */
void cudaring_channel_writer_wake (CudaRingWriter *writer);
