/* SPDX-License-Identifier: MIT */
/* A job and a chain, compiled for a device and run on frames. It owns the kernels, and the memory
 * that they need beside the frames. Not thread-safe. */
#pragma once

#include "device/device.h"
#include "kernel/passes.h"
#include "kernel/regions.h"

typedef struct CudaRingProgram CudaRingProgram;

CudaRingProgram *cudaring_program_new (CudaRingDevice *device);
void cudaring_program_free (CudaRingProgram *program);

/* Takes effect at the next cudaring_program_prepare(). */
void cudaring_program_set_job (
    CudaRingProgram *program, const CudaRingJob *job, CudaRingChain *chain);
/* Plans and compiles what @frames need, unless the last ones needed the same, and keeps them for
 * the next run. Their source is the whole frame. A new @stream must be ordered after the last. */
gboolean cudaring_program_prepare (
    CudaRingProgram *program, GstCudaStream *stream, const CudaRingFrames *frames, GError **error);
/* Queues the work on that stream. @boxes, of CudaRingLabelledBox, are for a chain that uses
 * regions. */
gboolean cudaring_program_run (CudaRingProgram *program, const GArray *boxes, GError **error);
/* The next frame has no previous one. */
void cudaring_program_forget (CudaRingProgram *program);

/* Launches for the last frame, and kernels that have been compiled or loaded so far */
void cudaring_program_count (const CudaRingProgram *program, guint *n_launches, guint *n_kernels);
