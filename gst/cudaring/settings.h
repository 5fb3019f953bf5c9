/* SPDX-License-Identifier: MIT */
/* The properties that say what to make of a frame, and their way from the application to a
 * converter. What one g_object_set() changes takes effect together, between two frames. */
#pragma once

#include "cudaring/converter.h"

/* They have the ids from 1 to this. */
#define CUDARING_N_SETTINGS 18

typedef struct CudaRingSettings CudaRingSettings;

/* @playing are the flags of those that could change between frames. */
void cudaring_settings_install (GObjectClass *klass, GParamFlags ready, GParamFlags playing);
/* The crop and the direction, which only the filter has */
void cudaring_settings_install_framing (GObjectClass *klass);
CudaRingSettings *cudaring_settings_new (GObjectClass *klass);
void cudaring_settings_free (CudaRingSettings *settings);

/* These three are for any thread. */
void cudaring_settings_set (CudaRingSettings *settings, guint id, const GValue *value);
void cudaring_settings_get (CudaRingSettings *settings, guint id, GValue *value);
void cudaring_settings_commit (CudaRingSettings *settings);

/* Gives @converter what has been committed, or everything if it has just been reset. A fault is an
 * error until a frame has been made, and then a warning. @size is the input's, or NULL. */
gboolean cudaring_settings_apply (
    CudaRingSettings *settings, CudaRingConverter *converter, const gint size[2], GError **error);
