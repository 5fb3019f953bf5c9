/* SPDX-License-Identifier: MIT */
/* The writer of an EGLStream, for one consumer after another. Its memory is PRESENTABLE. */
#pragma once

#include "cudaring/eglpair.h"
#include "cudaring/writer.h"

/* With write-back, a frame as the consumer has left it. Called on the writer's own thread. */
typedef void (*CudaRingHandBackFunc) (GstElement *owner, GstSample *sample);

/* Notices and errors go to the bus of @owner. */
CudaRingWriter *cudaring_egl_writer_new (GstElement *owner, CudaRingHandBackFunc hand_back);
/* @device is the one to offer a consumer that comes before the first frame. */
gboolean cudaring_egl_writer_open (CudaRingWriter *writer, const gchar *socket_path,
    const CudaRingEglOptions *options, CudaRingDevice *device, GError **error);
