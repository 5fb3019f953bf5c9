/* SPDX-License-Identifier: MIT */
/* Puts frames through cudaringfilter in the device's own memory, at strides of the test's choice,
 * so that its kernels meet them as they are. */
#pragma once

#include "rig.h"

#define FILTER "cudaringfilter name=filter"
#define VIDEO(format, width, height) \
  "video/x-raw,format=" #format ",width=" #width ",height=" #height

/* A frame on the host. @info has the true strides and offsets. */
typedef struct {
  GstVideoInfo info;
  GstCaps *caps;
  guint8 *bytes;
} Frame;

typedef enum {
  STRIDES_ALIGNED,
  STRIDES_ODD, /* and odd offsets */
} Strides;

/* Random bytes, between the rows too */
Frame *frame_new (const gchar *caps, Strides strides, GRand *random);
/* A copy of the sample's picture */
Frame *frame_from_sample (GstSample *sample);
void frame_free (Frame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Frame, frame_free)

/* The stored value of a component, by GStreamer's own unpacking. @x and @y count its samples. */
guint *frame_get_levels (const Frame *frame, guint component);
/* In CUDA memory, or against a page that cannot be read */
GstBuffer *frame_to_buffer (const Frame *frame);

/* appsrc `in`, `filter` with @properties, and appsink `out` */
Pipe *filter_pipe (const Frame *in, const gchar *properties, const gchar *out_caps);
/* Takes @buffer. */
Frame *filter_next (Pipe *pipe, GstBuffer *buffer);
/* One frame, into fixed @out_caps. Fails if any byte outside the picture changes. */
Frame *filter_frame (
    const Frame *in, const gchar *properties, const gchar *out_caps, Strides strides);
/* The filter must fail with @code, and a message that matches the glob @pattern. */
void filter_expect_error (const gchar *in_caps, const gchar *properties, const gchar *out_caps,
    gint code, const gchar *pattern);

/* Writes a file in the test's folder, and returns its path. */
gchar *write_file (const gchar *name, const gchar *contents);
/* The formats of the filter's sink pad */
GStrv filter_formats (void);
