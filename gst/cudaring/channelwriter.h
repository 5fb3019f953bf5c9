/* SPDX-License-Identifier: MIT */
/* The writer of a channel. */
#pragma once

#include "cudaring/writer.h"

typedef struct {
  guint slots;
  guint min_readers;
  guint permissions;
} CudaRingWriterOptions;

/* Notices, and errors of the offered pools, go to the bus of @owner. */
CudaRingWriter *cudaring_channel_writer_new (GstElement *owner);
/* On an open writer this moves the stream to another channel; if that fails, nothing changes. */
gboolean cudaring_channel_writer_open (CudaRingWriter *writer, const gchar *channel,
    const gchar *directory, const CudaRingWriterOptions *options, GError **error);
/* Ends the present or the next publish, once, with CUDARING_FLOW_WOKEN. Any thread. */
void cudaring_channel_writer_wake (CudaRingWriter *writer);
