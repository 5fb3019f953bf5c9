/* SPDX-License-Identifier: MIT */
/* A job as a list of passes. Each is generated code to load, resample, operate and store. */
#pragma once

#include "kernel/chain.h"
#include "kernel/colour.h"
#include "kernel/geometry.h"
#include "kernel/taps.h"

#define CUDARING_MAX_ALIGNMENT 16

typedef struct {
  CudaRingFormat in, out;
  CudaRingGeometry geometry;
  CudaRingMethod method;
  gfloat pad[3]; /* RGB, from 0 to 1 */
  gboolean on_gpu;
  gboolean is_batched; /* the target is one of a tensor's pictures */
  gboolean roams;      /* and one plan must serve any geometry */
} CudaRingJob;

typedef enum {
  CUDARING_PLACE_SOURCE,
  CUDARING_PLACE_TARGET,
  CUDARING_PLACE_SPARE, /* and the one after it */
} CudaRingPlace;

/* Kernels know these by number. */
typedef enum {
  CUDARING_SITE_NEAREST,
  CUDARING_SITE_COSITED,
  CUDARING_SITE_CENTRED,
} CudaRingSite;

/* One end of a pass */
typedef struct {
  CudaRingFormat format; /* with only the components that the pass needs */
  CudaRingPlace place;
  CudaRingSite sites[2];
  guint alignment[4]; /* of each plane's rows */
} CudaRingEnd;

/* How the work is cut up. The kernels' texts explain the terms. */
typedef struct {
  gint cell[2], read[2];
  gint taps[2]; /* by the source's axis, or 0 if the kernel is to take any number */
  gint groups;  /* 0 unless it works in tiles */
  gint span, max_tile_u, batch, kept_steps;
  gboolean chunked, reads_odd;
  guint threads, block_width; /* a block's, and for cells those in one of its rows */
  guint grid[2];              /* in blocks */
  guint max_registers;        /* or 0 */
} CudaRingShape;

typedef struct {
  CudaRingEnd in, out;
  gboolean raw_yuv; /* no matrix is applied */
  gboolean keeps[2];
  gboolean has_twin;     /* the next pass is in the same launch */
  gboolean shares_plane; /* with another pass's components */
  gboolean has_gamut;
  CudaRingGamut gamut;

  guint first_stage, n_stages;
  guint n_before_sampler; /* all, if none calls sample() */
  guint samples;
  gint cell[2]; /* what that one asks for, or 0 */
  gboolean uses_previous;

  gboolean is_batched;
  gboolean resamples, turns;
  gboolean roams; /* then it has no tables, and each strip needs room for its own */
  gsize strip_size;
  CudaRingAxis axes[2]; /* the source's */
  CudaRingTaps taps;
  GBytes *tables;

  CudaRingShape shape;
} CudaRingPass;

/* Whether the target's bytes would be those of the source's rectangle */
gboolean cudaring_job_only_crops (const CudaRingJob *job);
/* Makes the whole frame's @image into the source as passes see it: from the chroma sample in which
 * its rectangle starts, to the end of the rectangle. */
void cudaring_job_crop (const CudaRingJob *job, CudaRingImage *image);
/* That which the rows of each plane have in all frames like @image, which lies at @place */
void cudaring_job_get_alignment (
    const CudaRingJob *job, CudaRingPlace place, const CudaRingImage *image, guint alignment[4]);

/* An array of CudaRingPass, for images aligned as those in @frames are. If the chain has a whole
 * kernel that is not in place, they end in a spare, and there may be none. */
GArray *cudaring_passes_plan (const CudaRingJob *job, const CudaRingChain *chain,
    const CudaRingFrames *frames, GError **error);

/* Gives a pass that roams the job's present geometry. */
void cudaring_pass_aim (CudaRingPass *pass, const CudaRingJob *job);

/* Whether the pass needs the pixel before each cell, along @axis of the target */
gboolean cudaring_pass_has_halo (const CudaRingPass *pass, guint axis);
/* Sets the shape and the tables. */
void cudaring_pass_choose_shape (CudaRingPass *pass, gboolean on_gpu);
/* Makes two shapes fit for one launch. */
void cudaring_shapes_match (CudaRingShape *a, CudaRingShape *b);
