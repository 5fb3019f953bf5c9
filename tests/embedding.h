/* SPDX-License-Identifier: MIT */
/* What the suites of the C API share. Its frames are tensors that hold a number. */
#pragma once

#include "rig.h"

#include <gst/cudaring/cudaring.h>

#define NUMBER_CAPS "tensor/strided,type=uint8,dims=<8>"
#define ANY GST_CUDA_RING_ANY_TAG
#define PEEK GST_CUDA_RING_RECEIVE_PEEK
#define AGAIN GST_CUDA_RING_RECEIVE_AGAIN

/* The value of a call that has `&error_` among its arguments, which must succeed */
#define must(call) \
  ({ \
    GError *error_ = NULL; \
    auto result_ = (call); \
    fail_unless (result_ && !error_, "%s: %s", #call, error_ ? error_->message : "no error"); \
    result_; \
  })
/* The same for one that must fail with GST_CUDA_RING_ERROR_@code, and a message like @pattern */
#define must_fail(call, code, pattern) \
  G_STMT_START \
  { \
    g_autoptr (GError) error_ = NULL; \
    fail_if ((call), "%s succeeded", #call); \
    assert_error (error_, GST_CUDA_RING_ERROR_##code, pattern); \
  } \
  G_STMT_END

/* With names and values of properties, ending in NULL */
#define open_reader(channel, ...) must (gst_cuda_ring_reader_new (channel, &error_, __VA_ARGS__))
#define open_writer(channel, ...) must (gst_cuda_ring_writer_new (channel, &error_, __VA_ARGS__))

void assert_error (const GError *error, gint code, const gchar *pattern);

GstCudaRingFrame *acquire (GstCudaRingWriter *writer, const gchar *caps);
gboolean try_to_send (
    GstCudaRingWriter *writer, guint64 number, guint32 tag, GstClockTime timeout, GError **error);
void send_number (GstCudaRingWriter *writer, guint64 number, guint32 tag);
void end_stream (GstCudaRingWriter *writer);
guint64 writer_stat (GstCudaRingWriter *writer, const gchar *field);

/* Waits for as long as a healthy step may take. */
GstCudaRingFrame *receive (
    GstCudaRingReader *reader, const gchar *channel, gint64 tag, guint flags);
/* Does not wait. */
GstCudaRingFrame *look (
    GstCudaRingReader *reader, const gchar *channel, gint64 tag, guint flags, GError **error);
guint64 receive_number (GstCudaRingReader *reader, const gchar *channel, gint64 tag, guint flags);
void assert_has_ended (GstCudaRingReader *reader, gint64 tag);

const GstCudaRingFrameInfo *info_of (GstCudaRingFrame *frame);
GstCudaRingArray plane_of (GstCudaRingFrame *frame, guint index);
/* The first eight bytes, wherever the frame lies */
guint64 number_in (GstCudaRingFrame *frame);
void put_number (GstCudaRingFrame *frame, guint64 number);
