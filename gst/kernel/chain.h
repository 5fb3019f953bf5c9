/* SPDX-License-Identifier: MIT */
/* What is to be done to the pixels: built-in operations, and then the user's code. A chain is
 * constant and reference-counted, and knows nothing of formats or devices. */
#pragma once

#include "kernel/code.h"
#include "kernel/cube.h"

#define CUDARING_MAX_STAGES 64

/* Statements that run for each pixel */
typedef struct {
  gchar *params; /* declarations of its parameters, which hold no values */
  gchar *code;
  guint samples; /* what its calls of sample() cost, in pixels read; 0 if there are none */
  gint cell[2];  /* the pixels that one GPU thread had best do, or 0 */
  gchar *laps;   /* the expression of its "#pragma laps", or NULL */
  gboolean uses_previous;
} CudaRingStage;

typedef struct {
  GArray *stages;
  gfloat values[CUDARING_MAX_PARAMS];
  guint n_values;
  GPtrArray *cubes;
  gboolean uses_regions;

  /* A whole __global__ function, which runs last, if @name is set */
  struct {
    gchar *name;
    CudaRingCode code;
    gchar *folder;     /* if it includes files */
    guint first_value; /* its parameters */
    gboolean in_place;
  } kernel;
} CudaRingChain;

/* Any may be NULL. */
typedef struct {
  const gchar *ops, *params;
  const CudaRingCode *code;
  const gchar *kernel;
  gboolean in_place;
} CudaRingRecipe;

/* Tables that @previous, which may be NULL, has loaded are not read again. */
CudaRingChain *cudaring_chain_new (
    const CudaRingRecipe *recipe, const CudaRingChain *previous, GError **error);
CudaRingChain *cudaring_chain_ref (CudaRingChain *chain);
void cudaring_chain_unref (CudaRingChain *chain);
gboolean cudaring_chain_is_empty (const CudaRingChain *chain);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CudaRingChain, cudaring_chain_unref)
