/* SPDX-License-Identifier: MIT */
/* A job and a chain, compiled for a device and run on frames. It owns the memory that the kernels
 * need beside the frames. Not thread-safe. */
#pragma once

#include "kernel/launcher.h"
#include "kernel/regions.h"

typedef struct CudaRingProgram CudaRingProgram;

CudaRingProgram *cudaring_program_new (CudaRingLauncher *launcher);
/* None of its pictures may be in the launcher's queue. */
void cudaring_program_free (CudaRingProgram *program);

/* These two take effect at the next cudaring_program_prepare(). The second is for a job that roams,
 * and needs no new plan. */
void cudaring_program_set_job (
    CudaRingProgram *program, const CudaRingJob *job, CudaRingChain *chain);
void cudaring_program_aim (CudaRingProgram *program, const CudaRingGeometry *geometry);
/* Plans and compiles what @frames need, unless the last ones needed the same, and keeps them for
 * the next run. Their source is the whole frame. */
gboolean cudaring_program_prepare (
    CudaRingProgram *program, const CudaRingFrames *frames, GError **error);
/* Queues the work on the launcher's stream or, for a batched job, in the launcher. @boxes, of
 * CudaRingLabelledBox, are for a chain that uses regions. */
gboolean cudaring_program_run (CudaRingProgram *program, const GArray *boxes, GError **error);
/* The next frame has no previous one. */
void cudaring_program_forget (CudaRingProgram *program);
