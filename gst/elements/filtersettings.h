/* SPDX-License-Identifier: MIT */
/* cudaringfilter's properties, and their way from the application to the streaming thread. What one
 * g_object_set() changes takes effect together, between two frames. */
#pragma once

#include "cudaring/converter.h"

/* They have the ids from 1 to this. */
#define CUDARING_N_FILTER_SETTINGS 18

typedef struct CudaRingFilterSettings CudaRingFilterSettings;

void cudaring_filter_settings_install (GObjectClass *klass);
CudaRingFilterSettings *cudaring_filter_settings_new (GObjectClass *klass);
void cudaring_filter_settings_free (CudaRingFilterSettings *settings);

/* These three are for any thread. */
void cudaring_filter_settings_set (CudaRingFilterSettings *settings, guint id, const GValue *value);
void cudaring_filter_settings_get (CudaRingFilterSettings *settings, guint id, GValue *value);
void cudaring_filter_settings_commit (CudaRingFilterSettings *settings);

typedef enum {
  CUDARING_CHANGED_LOOK = 1 << 0,
  CUDARING_CHANGED_CHAIN = 1 << 1,
} CudaRingChange;

/* Takes over what has been committed, or at the @start everything, for the next two to read. */
CudaRingChange cudaring_filter_settings_adopt (CudaRingFilterSettings *settings, gboolean start);
gboolean cudaring_filter_settings_get_look (
    CudaRingFilterSettings *settings, CudaRingLook *look, GError **error);
/* Borrowed. `location` is read only if it has been set since the last time. */
CudaRingChain *cudaring_filter_settings_get_chain (
    CudaRingFilterSettings *settings, GError **error);
