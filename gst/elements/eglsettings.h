/* SPDX-License-Identifier: MIT */
/* The properties that both ends of an EGLStream have. Their ids count from 1. */
#pragma once

#include "cudaring/eglpair.h"

#define CUDARING_N_EGL_SETTINGS 6

void cudaring_egl_settings_install (GObjectClass *klass);
void cudaring_egl_settings_set (
    CudaRingEglOptions *options, gchar **socket_path, guint id, const GValue *value);
void cudaring_egl_settings_get (
    const CudaRingEglOptions *options, const gchar *socket_path, guint id, GValue *value);
