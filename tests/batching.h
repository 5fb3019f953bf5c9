/* SPDX-License-Identifier: MIT */
/* What the suites of batches share. */
#pragma once

#include "embedding.h"
#include "filtering.h"

#define BATCH "cudaringbatch name=batch"
/* Tiny rows, for tests of which frames go where */
#define ROWS(n) "tensor/strided,type=uint8,dims=<" #n ",3,6,8>"
#define ROW_SIZE ((gsize) 3 * 6 * 8)

/* appsrcs `in0` and so on with the caps of @frames, `batch` with @properties, and appsink `out` */
Pipe *batch_pipe (
    Frame *const *frames, guint n_frames, const gchar *properties, const gchar *out_caps);
/* Takes @buffer, and gives it the times of frame @number at 30 a second. */
void batch_push (Pipe *pipe, guint pad, GstBuffer *buffer, guint number);
void batch_end (Pipe *pipe, guint n_pads);

const GstCudaRingBatchMeta *rows_of (GstBuffer *batch);
GBytes *row_bytes (GstBuffer *batch, guint index, gsize row_size);
/* Every byte after the rows that have a picture is 0. */
void assert_rest_is_clear (GstBuffer *batch, gsize row_size);
/* The filter's tensor. Takes @buffer, which has the caps of @frame. */
GstBuffer *filter_tensor (
    const Frame *frame, GstBuffer *buffer, const gchar *properties, const gchar *out_caps);
void assert_row_equals (GstBuffer *batch, guint index, GstBuffer *tensor, const gchar *what);

/* Gray frames of 32x24, all of one @level */
#define GRAY_CAPS VIDEO (GRAY8, 32, 24) ",framerate=30/1"
GstBuffer *gray_buffer (guint8 level);
/* With @n_regions regions of interest. It returns when readers can see the frame. */
void send_gray (GstCudaRingWriter *writer, guint8 level, guint n_regions);
/* The one level of a row of uint8 */
guint8 level_of (GstBuffer *batch, guint index);

#define open_batch_reader(channel, n_rows, ...) \
  open_reader (channel, "batch", n_rows, "width", 8, "height", 6, "type", "uint8", __VA_ARGS__)
GstBuffer *buffer_of (GstCudaRingFrame *frame);
