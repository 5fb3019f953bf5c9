/* SPDX-License-Identifier: MIT */
/* What the GPU suites ask of the driver themselves. */
#pragma once

#include "bare.h"
#include "rig.h"

#include "device/driver.h"

#define CALL(function, ...) assert_equals_int (BARE_TRY (function, __VA_ARGS__), CUDA_SUCCESS)

GstCudaMemory *cuda_memory_of (GstBuffer *buffer);
/* For cuLaunchHostFunc() */
void sleep_20_ms (void *unused);
/* A buffer probe. The delay is queued behind this frame's work, and so ahead of the next one's. */
GstPadProbeReturn delay_work (GstPad *pad, GstPadProbeInfo *info, gpointer unused);

/* Gives the element @name a new context on GPU 0, and returns that, borrowed. */
GstCudaContext *pipe_give_context (Pipe *pipe, const gchar *name);
/* A buffer probe on the first source pad of the element @name */
void pipe_probe (Pipe *pipe, const gchar *name, GstPadProbeCallback callback, gpointer data);

/* This process uses little CPU time in the next half second. */
void assert_is_at_rest (void);
