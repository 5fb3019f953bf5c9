/* SPDX-License-Identifier: MIT */
/* What the inputs of a filter or a batch have in common: the settings, the device and its stream,
 * and the output. For one thread, but for the statistics. */
#pragma once

#include "cudaring/copier.h"
#include "cudaring/store.h"
#include "cudaring/surface.h"
#include "kernel/launcher.h"

/* How a warning about a change that was not made begins */
#define CUDARING_KEEPS_RUNNING "A change was not made. "

/* All that shapes the output, but for the caps and the chain */
typedef struct {
  CudaRingFraming framing;
  CudaRingMethod method;
  gfloat pad[3];
  CudaRingTensorStyle tensor;
} CudaRingLook;

/* An input or the output */
typedef struct {
  GstCaps *caps;
  GstVideoInfo info;
  CudaRingStore *staging; /* for frames that the device cannot use where they lie */
  CudaRingCopier *copier;
} CudaRingSide;

/* Inputs and batchers read these. */
typedef struct {
  GstElement *owner;
  CudaRingStats *stats;
  gint n_launches, n_kernels; /* atomic */

  CudaRingLook look;
  CudaRingSide out;
  guint serial;                  /* changes with those two; never 0 */
  CudaRingChain *chain, *proven; /* the latter has run */

  CudaRingDevice *device;
  GstCudaStream *stream;
  gboolean downstream_has_stream;
  CudaRingLauncher *launcher;
  CudaRingFences *fences;
} CudaRingConverter;

/* Warnings go to @owner's bus. */
CudaRingConverter *cudaring_converter_new (GstElement *owner);
void cudaring_converter_free (CudaRingConverter *converter);
/* Lets go of the device, the chain and the counts. */
void cudaring_converter_reset (CudaRingConverter *converter);

void cudaring_converter_set_look (CudaRingConverter *converter, const CudaRingLook *look);
void cudaring_converter_set_chain (CudaRingConverter *converter, CudaRingChain *chain);
/* The chain has run. */
void cudaring_converter_prove (CudaRingConverter *converter);
/* The chain cannot run, for this @cause. That is the error, unless one has run before. */
gboolean cudaring_converter_fall_back (
    CudaRingConverter *converter, const GError *cause, GError **error);
/* The output's */
gboolean cudaring_converter_set_caps (CudaRingConverter *converter, GstCaps *caps, GError **error);
/* That of one picture of the output. With no @n_pictures to set, there must be just one. */
gboolean cudaring_converter_get_format (
    CudaRingConverter *converter, CudaRingFormat *format, guint *n_pictures, GError **error);

gboolean cudaring_converter_set_device (
    CudaRingConverter *converter, CudaRingDevice *device, GError **error);
/* The same, and sets the output pool in downstream's answer to @query. */
gboolean cudaring_converter_decide_pool (
    CudaRingConverter *converter, CudaRingDevice *device, GstQuery *query, GError **error);
/* Offers upstream the memory, and the stream, that cost least. */
void cudaring_converter_offer_pool (CudaRingConverter *converter, GstQuery *query);

void cudaring_side_init (CudaRingSide *side, CudaRingConverter *converter);
/* Lets go of its memory and its caps. */
void cudaring_side_reset (CudaRingSide *side);
void cudaring_side_clear (CudaRingSide *side);
/* @buffer itself if the device can use it, or else a new one that it can */
GstBuffer *cudaring_converter_stage (CudaRingConverter *converter, CudaRingSide *side,
    const GstVideoInfo *info, GstBuffer *buffer, GError **error);

/* Makes the stream wait for whoever last used the target on another. */
gboolean cudaring_converter_await_target (
    CudaRingConverter *converter, const CudaRingSurface *target, GError **error);
/* Makes whoever uses the target next follow the work on the stream. */
gboolean cudaring_converter_hand_over (
    CudaRingConverter *converter, const CudaRingSurface *target, GError **error);

/* Counts an output that was begun at @start or, with 0, went by as it was. */
void cudaring_converter_count (CudaRingConverter *converter, guint64 start);
GstStructure *cudaring_converter_get_stats (CudaRingConverter *converter);
