/* SPDX-License-Identifier: MIT */
/* EGL, opened at run time, and one end of an EGLStream with CUDA connected to it. An error that
 * says that EGLStream cannot work here points to channels. */
#pragma once

#include "device/device.h"

#define EGL_NO_X11
#include <cudaEGL.h>

/* The driver takes no more than this many different frames in the life of a stream. */
#define CUDARING_EGL_MAX_FRAMES 64

/* clang-format off */
#define CUDARING_EGL_DRIVER_FUNCTIONS(F) \
  F (cuEGLStreamConsumerConnect) F (cuEGLStreamConsumerDisconnect) \
  F (cuEGLStreamConsumerAcquireFrame) F (cuEGLStreamConsumerReleaseFrame) \
  F (cuEGLStreamProducerConnect) F (cuEGLStreamProducerDisconnect) \
  F (cuEGLStreamProducerPresentFrame) F (cuEGLStreamProducerReturnFrame) \
  F (cuGraphicsResourceGetMappedEglFrame)

#define CUDARING_EGL_FUNCTIONS(F) \
  F (PFNEGLGETERRORPROC, eglGetError) \
  F (PFNEGLINITIALIZEPROC, eglInitialize) \
  F (PFNEGLQUERYSTRINGPROC, eglQueryString) \
  F (PFNEGLQUERYDEVICESEXTPROC, eglQueryDevicesEXT) \
  F (PFNEGLQUERYDEVICEATTRIBEXTPROC, eglQueryDeviceAttribEXT) \
  F (PFNEGLGETPLATFORMDISPLAYEXTPROC, eglGetPlatformDisplayEXT) \
  F (PFNEGLCREATESTREAMKHRPROC, eglCreateStreamKHR) \
  F (PFNEGLDESTROYSTREAMKHRPROC, eglDestroyStreamKHR) \
  F (PFNEGLQUERYSTREAMKHRPROC, eglQueryStreamKHR) \
  F (PFNEGLQUERYSTREAMU64KHRPROC, eglQueryStreamu64KHR) \
  F (PFNEGLGETSTREAMFILEDESCRIPTORKHRPROC, eglGetStreamFileDescriptorKHR) \
  F (PFNEGLCREATESTREAMFROMFILEDESCRIPTORKHRPROC, eglCreateStreamFromFileDescriptorKHR)
/* clang-format on */

#define CUDARING_DECLARE_EGL_DRIVER_FUNCTION(name) typeof (name) *(name);
#define CUDARING_DECLARE_EGL_FUNCTION(type, name) type name;

typedef struct {
  CUDARING_EGL_DRIVER_FUNCTIONS (CUDARING_DECLARE_EGL_DRIVER_FUNCTION)
  CUDARING_EGL_FUNCTIONS (CUDARING_DECLARE_EGL_FUNCTION)
} CudaRingEgl;

/* Filled in once cudaring_egl_check() has succeeded. */
extern CudaRingEgl cudaring_egl;

/* Whether streams can work on @display or, if that is NULL, on GPU @id, where -1 is any. */
gboolean cudaring_egl_check (gint id, EGLDisplay display, GError **error);
/* Whether the driver carries a stream between these GPUs. It does so only to or from an integrated
 * one. */
gboolean cudaring_egl_crosses (gint id, gint other_id);

/* Starts zeroed. One thread uses it, but any may release a frame. */
typedef struct {
  CudaRingDevice *device;
  GstCudaStream *work;    /* frames are presented or acquired on this */
  GstCudaStream *returns; /* and go back on this, so that neither waits for the other */
  guint fifo_length;      /* 0 for a mailbox */
  gboolean is_given;      /* the stream is a program's own */

  /*< private >*/
  EGLDisplay display;
  EGLStreamKHR stream;
  CUeglStreamConnection connection;
  gboolean is_producer;
} CudaRingEglEnd;

/* Each of these three gives @end a stream. A new one's descriptor comes in @fd. */
gboolean cudaring_egl_end_create (
    CudaRingEglEnd *end, CudaRingDevice *device, guint fifo_length, int *fd, GError **error);
gboolean cudaring_egl_end_import (
    CudaRingEglEnd *end, CudaRingDevice *device, int fd, GError **error);
gboolean cudaring_egl_end_adopt (CudaRingEglEnd *end, CudaRingDevice *device, EGLDisplay display,
    EGLStreamKHR stream, GError **error);
/* Disconnects. Frames that the consumer has acquired stay readable if this is the producer, and
 * those that it has not are lost. */
void cudaring_egl_end_clear (CudaRingEglEnd *end);

/* DISCONNECTED if it cannot be had. A peer that is killed disconnects. */
EGLint cudaring_egl_end_get_state (const CudaRingEglEnd *end);
/* The numbers, from 1, of the last frame presented and of the last one acquired */
guint64 cudaring_egl_end_get_presented (const CudaRingEglEnd *end);
guint64 cudaring_egl_end_get_acquired (const CudaRingEglEnd *end);

/* The first frame connects the producer, in the state CONNECTING. It waits for the work on `work`,
 * and for ever if the FIFO is full. A frame cannot be presented again until it is back. */
gboolean cudaring_egl_end_present (CudaRingEglEnd *end, const CUeglFrame *frame, GError **error);
/* The address of a frame that is back, with all the consumer's work on it done, or NULL after about
 * a millisecond. */
gpointer cudaring_egl_end_take_back (CudaRingEglEnd *end);

gboolean cudaring_egl_end_connect_consumer (CudaRingEglEnd *end, GError **error);
/* A complete frame. Without @error, NULL means that @timeout, in microseconds, ran out. */
CUgraphicsResource cudaring_egl_end_acquire (
    CudaRingEglEnd *end, guint timeout, CUeglFrame *frame, GError **error);
void cudaring_egl_end_release (CudaRingEglEnd *end, CUgraphicsResource resource);
