/* SPDX-License-Identifier: MIT */
/* Runs a program on GstBuffers, wherever they lie: it moves them to the device and back if need be,
 * and orders the work among their streams. For one thread, but for the statistics. */
#pragma once

#include "device/device.h"
#include "kernel/passes.h"

/* How a warning about a change that was not made begins */
#define CUDARING_KEEPS_RUNNING "A change was not made. "

typedef struct CudaRingConverter CudaRingConverter;

/* All that shapes the output, but for the caps and the chain */
typedef struct {
  CudaRingFraming framing;
  CudaRingMethod method;
  gfloat pad[3];
  CudaRingTensorStyle tensor;
} CudaRingLook;

/* Warnings go to @owner's bus. */
CudaRingConverter *cudaring_converter_new (GstElement *owner);
void cudaring_converter_free (CudaRingConverter *converter);
/* Lets go of the device, the chain and the counts. */
void cudaring_converter_reset (CudaRingConverter *converter);

void cudaring_converter_set_look (CudaRingConverter *converter, const CudaRingLook *look);
/* If @chain turns out not to compile, one that has run before stays, and there is a warning. */
void cudaring_converter_set_chain (CudaRingConverter *converter, CudaRingChain *chain);
gboolean cudaring_converter_set_caps (
    CudaRingConverter *converter, GstCaps *in, GstCaps *out, GError **error);
/* The next frame has no previous one. */
void cudaring_converter_flush (CudaRingConverter *converter);

/* Sets the device, and the output pool in downstream's answer to @query. */
gboolean cudaring_converter_decide_pool (
    CudaRingConverter *converter, CudaRingDevice *device, GstQuery *query, GError **error);
/* Offers upstream the memory, and the stream, that cost least. */
void cudaring_converter_offer_pool (CudaRingConverter *converter, GstQuery *query);

/* Whether @buffer is its own output. With none, it goes by the last. */
gboolean cudaring_converter_is_idle (CudaRingConverter *converter, GstBuffer *buffer);
/* Whether any element that takes the input's caps can read @buffer */
gboolean cudaring_converter_is_plain (CudaRingConverter *converter, GstBuffer *buffer);
/* Counts a frame that went by as it was. */
void cudaring_converter_pass (CudaRingConverter *converter);
/* Whether @buffer can be given to cudaring_converter_run() as both @in and @out */
gboolean cudaring_converter_works_in_place (CudaRingConverter *converter, GstBuffer *buffer);
/* Pixels and metas. The work on an @out that has a stream is only queued there. */
gboolean cudaring_converter_run (
    CudaRingConverter *converter, GstBuffer *in, GstBuffer *out, gdouble seconds, GError **error);

GstStructure *cudaring_converter_get_stats (CudaRingConverter *converter);
