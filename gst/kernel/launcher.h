/* SPDX-License-Identifier: MIT */
/* What the programs of one converter share: its device and stream, the kernels that are loaded, and
 * a queue in which the pictures of a batch wait to share launches. Not thread-safe. */
#pragma once

#include "kernel/passes.h"
#include "kernel/scratch.h"

/* Reference-counted */
typedef struct {
  CudaRingDevice *device;
  GstCudaStream *stream; /* the owner's. A new one must be ordered after the last. */
  guint n_kernels;       /* compiled or loaded so far */
  guint n_launches;      /* the owner may reset it */
  guint64 round;         /* changes whenever the queue is emptied */

  /*< private >*/
  GHashTable *kernels; /* by text, or by binary */
  GArray *lots;
  GArray *front; /* the first lot's pictures, kept since new pages cost more than the copies */
  gsize tables_size;
  CudaRingScratch pictures, tables;
} CudaRingLauncher;

CudaRingLauncher *cudaring_launcher_new (CudaRingDevice *device);
CudaRingLauncher *cudaring_launcher_ref (CudaRingLauncher *launcher);
void cudaring_launcher_unref (CudaRingLauncher *launcher);

/* Takes @key, and returns a reference. */
CudaRingKernel *cudaring_launcher_load (
    CudaRingLauncher *launcher, GBytes *key, const CudaRingKernelSource *source, GError **error);
gboolean cudaring_launcher_launch (CudaRingLauncher *launcher, CudaRingKernel *kernel,
    gconstpointer args, guint width, guint height, GError **error);

/* For a batched @pass, which is number @index of its program. All that @args point to must stay as
 * it is until the next flush. */
void cudaring_launcher_queue (CudaRingLauncher *launcher, CudaRingKernel *kernel,
    const CudaRingPass *pass, guint index, const CudaRingArgs *args);
/* Launches each kernel once, for all its pictures. */
gboolean cudaring_launcher_flush (CudaRingLauncher *launcher, GError **error);
void cudaring_launcher_discard (CudaRingLauncher *launcher);
