/* SPDX-License-Identifier: MIT */
/* One stream of frames into a converter. It runs a program on GstBuffers, wherever they lie: it
 * moves them to the device if need be, and orders the work among their streams. */
#pragma once

#include "cudaring/converter.h"
#include "kernel/program.h"

typedef struct {
  CudaRingConverter *converter;
  CudaRingSide side;
  CudaRingBox visible; /* of the last frame */
  CudaRingJob job;     /* a batcher sets `is_batched` and `roams` before the first */
  gint64 n_frames;

  /*< private >*/
  guint job_serial; /* the converter's, or 0 if there is no job */
  CudaRingProgram *program;
  const CudaRingLauncher *launcher; /* the program's, as is the next */
  const CudaRingChain *chain;       /* NULL until the program has the job */
  GArray *boxes;
} CudaRingInput;

/* A frame that the device can read. Starts zeroed. */
typedef struct {
  GstBuffer *buffer; /* as it came; borrowed */
  GstBuffer *copy;   /* or NULL */
  CudaRingSurface surface;
} CudaRingReading;

void cudaring_input_init (CudaRingInput *input, CudaRingConverter *converter);
/* Lets go of the caps and the device's memory. */
void cudaring_input_reset (CudaRingInput *input);
void cudaring_input_clear (CudaRingInput *input);

/* After the converter's, since it checks that the two make a job */
gboolean cudaring_input_set_caps (CudaRingInput *input, GstCaps *caps, GError **error);
/* The next frame has no previous one. */
void cudaring_input_flush (CudaRingInput *input);
/* Makes `visible` and `job` those of @buffer. With none, it goes by the last. */
gboolean cudaring_input_update (CudaRingInput *input, GstBuffer *buffer, GError **error);

/* After an update for @buffer. The converter's stream waits until it is written. */
gboolean cudaring_input_read (
    CudaRingInput *input, GstBuffer *buffer, CudaRingReading *reading, GError **error);
/* Once all its work is on the stream */
void cudaring_reading_clear (CudaRingReading *reading);
/* Runs the job from @reading onto @target. One that roams shows @region. */
gboolean cudaring_input_draw (CudaRingInput *input, const CudaRingReading *reading,
    const CudaRingBox *region, const CudaRingImage *target, gdouble seconds, GError **error);

/* The rest are for an output of one picture. */

/* Whether @buffer is its own output. With none, it goes by the last. */
gboolean cudaring_input_is_idle (CudaRingInput *input, GstBuffer *buffer);
/* Whether any element that takes the input's caps can read @buffer */
gboolean cudaring_input_is_plain (CudaRingInput *input, GstBuffer *buffer);
/* Counts a frame that went by as it was. */
void cudaring_input_pass (CudaRingInput *input);
/* Whether @buffer can be given to cudaring_input_convert() as both @in and @out */
gboolean cudaring_input_works_in_place (CudaRingInput *input, GstBuffer *buffer);
/* Pixels and metas. The work on an @out that has a stream is only queued there. */
gboolean cudaring_input_convert (
    CudaRingInput *input, GstBuffer *in, GstBuffer *out, gdouble seconds, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CudaRingReading, cudaring_reading_clear)
