/* SPDX-License-Identifier: MIT */
/* The one interface to memory, streams, copies, fences and kernels. The CUDA device queues work
 * on streams. The host device does it at once, and its streams are NULL. */
#pragma once

#include "ring/wire.h"

#include <gst/cuda/gstcuda.h>

typedef enum {
  CUDARING_MEMORY_AUTO,
  CUDARING_MEMORY_DEVICE,      /* exportable GPU memory */
  CUDARING_MEMORY_MAPPED,      /* shared host memory, pinned, that the GPU addresses too */
  CUDARING_MEMORY_HOST,        /* shared host memory */
  CUDARING_MEMORY_PRIVATE,     /* GPU memory that is not for sharing, and quicker to allocate */
  CUDARING_MEMORY_PRESENTABLE, /* GPU memory that an EGLStream can carry */
} CudaRingMemory;

/* In place of a CUstream. Unlike a NULL GstCudaStream, it covers non-blocking streams on an old
 * driver too, where the host then waits for them. */
#define CUDARING_EVERY_STREAM ((gpointer) - 1)

typedef struct CudaRingDeviceOps CudaRingDeviceOps;

/* Reference-counted, and constant once made. Every call is thread-safe. */
typedef struct {
  const CudaRingDeviceOps *ops;
  GstCudaContext *context; /* NULL on the host */
  gint id;                 /* -1 on the host */
  guint8 uuid[CUDARING_UUID_SIZE];
  gboolean exports_memory;
  gchar name[16]; /* "host" or "cuda:N" */
} CudaRingDevice;

/* One allocation that can be shared by descriptor. Reference-counted. */
typedef struct {
  CudaRingDevice *device;
  CudaRingMemory memory;
  gsize size;
  gboolean read_only;
  int fd;       /* of a block made here, until its owner closes it */
  guint8 *host; /* NULL for device memory */
  guint8 *gpu;  /* NULL where no GPU can address it */

  /*< private >*/
  CudaRingDevice *mapper; /* the one that gave it @gpu and must take it back, or NULL */
  GSList *guests;         /* the ids of other GPUs that may write to it */
} CudaRingBlock;

/* A point on a stream, which can be set again and again. Starts zeroed, which counts as reached. */
typedef struct {
  CudaRingDevice *device;
  gpointer handle;
} CudaRingEvent;

/* @rows rows of @width bytes. Strides may be negative. */
typedef struct {
  gssize src, dst;
  gssize src_stride, dst_stride;
  gsize width, rows;
} CudaRingPiece;

/* Runs rows @first to @end of a grid. */
typedef void (*CudaRingHostFunction) (
    const void *args, unsigned width, unsigned first, unsigned end);

/* Pixel code: one text for both devices */
typedef struct {
  const gchar *name; /* of the function */
  const gchar *text;
  guint block[2]; /* threads, on CUDA */

  CudaRingHostFunction host_function; /* if the text is already compiled for the host */
  GBytes *binary;                     /* PTX, a cubin or a fatbin, in place of the text */
  const gchar *folder;                /* for #include */
  gsize args_size;                    /* if set, what the function's one parameter must take */
} CudaRingKernelSource;

/* Reference-counted */
typedef struct {
  CudaRingDevice *device;
  guint block[2];
  gpointer module, function;

  /* The host's */
  int fd;
  gint64 cost;
} CudaRingKernel;

const gchar *cudaring_memory_name (CudaRingMemory memory);

CudaRingDevice *cudaring_device_new_host (void);
CudaRingDevice *cudaring_device_new_cuda (GstCudaContext *context, GError **error);
CudaRingDevice *cudaring_device_ref (CudaRingDevice *device);
void cudaring_device_unref (CudaRingDevice *device);

gboolean cudaring_device_new_stream (
    CudaRingDevice *device, GstCudaStream **stream, GError **error);
gboolean cudaring_device_sync (CudaRingDevice *device, GstCudaStream *stream, GError **error);
/* Makes later work on @stream wait for the work now on @other, which may be another context's.
 * With no @other, it waits for all the device's work. */
gboolean cudaring_device_order (
    CudaRingDevice *device, GstCudaStream *stream, GstCudaStream *other, GError **error);
/* The same for bare CUstreams of @device, such as a program's own. With no @stream, the host waits.
 * @other may be CUDARING_EVERY_STREAM. */
gboolean cudaring_device_join (
    CudaRingDevice *device, gpointer stream, gpointer other, GError **error);
/* On CUDA either address may be on the host or on any GPU. */
gboolean cudaring_device_copy (CudaRingDevice *device, GstCudaStream *stream,
    const CudaRingPiece *piece, const guint8 *src, guint8 *dst, GError **error);
/* Sets @size bytes of the device's own memory to 0. */
gboolean cudaring_device_clear (
    CudaRingDevice *device, GstCudaStream *stream, guint8 *data, gsize size, GError **error);

/* Lets @device address the memory of @other. FALSE if the two have no peer access. */
gboolean cudaring_device_reach (CudaRingDevice *device, CudaRingDevice *other);

/* These are for CUDA devices. @stream is one of @device, or NULL for all of them. */
gboolean cudaring_event_record (
    CudaRingEvent *event, CudaRingDevice *device, GstCudaStream *stream, GError **error);
gboolean cudaring_event_is_reached (const CudaRingEvent *event);
gboolean cudaring_event_wait (const CudaRingEvent *event, GError **error);
/* Makes later work on @stream, of any context, wait for it. */
gboolean cudaring_event_hold_up (const CudaRingEvent *event, GstCudaStream *stream, GError **error);
void cudaring_event_clear (CudaRingEvent *event);

/* The size may be rounded up. */
CudaRingBlock *cudaring_block_new (
    CudaRingDevice *device, CudaRingMemory memory, gsize size, GError **error);
/* Maps another's block read-only. Mapped memory needs only the host device. @fd stays the caller's.
 */
CudaRingBlock *cudaring_block_import (
    CudaRingDevice *device, CudaRingMemory memory, int fd, gsize size, GError **error);
/* Around memory of @device that stays another's */
CudaRingBlock *cudaring_block_wrap (
    CudaRingDevice *device, gpointer address, gsize size, gboolean read_only);
/* Lets @guest, which has reached the block's device, write to it. */
gboolean cudaring_block_admit (CudaRingBlock *block, CudaRingDevice *guest, GError **error);
/* Gives a mapped block its GPU address, if it has none. */
gboolean cudaring_block_pin (CudaRingBlock *block, CudaRingDevice *device, GError **error);
/* The device that did, or NULL */
CudaRingDevice *cudaring_block_get_pinner (CudaRingBlock *block);
CudaRingBlock *cudaring_block_ref (CudaRingBlock *block);
void cudaring_block_unref (CudaRingBlock *block);

/* Fails with CUDARING_ERROR_INVALID if the source is at fault. */
CudaRingKernel *cudaring_kernel_new (
    CudaRingDevice *device, const CudaRingKernelSource *source, GError **error);
/* Runs the kernel once for each of @width x @height cells. */
gboolean cudaring_kernel_launch (CudaRingKernel *kernel, GstCudaStream *stream, gconstpointer args,
    guint width, guint height, GError **error);
CudaRingKernel *cudaring_kernel_ref (CudaRingKernel *kernel);
void cudaring_kernel_unref (CudaRingKernel *kernel);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CudaRingDevice, cudaring_device_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (CudaRingBlock, cudaring_block_unref)
