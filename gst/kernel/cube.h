/* SPDX-License-Identifier: MIT */
/* 3D look-up tables in the .cube format. */
#pragma once

#include "kernel/args.h"

#include <glib.h>

/* Reference-counted and constant. Its data is on the host. */
typedef struct {
  CudaRingCube table;
  gchar *identity; /* the file's path, size and time */
} CudaRingCubeFile;

/* If one of @known, which may be NULL, is that file as it is now, it is not read again. */
CudaRingCubeFile *cudaring_cube_load (const gchar *path, GPtrArray *known, GError **error);
CudaRingCubeFile *cudaring_cube_ref (CudaRingCubeFile *cube);
void cudaring_cube_unref (CudaRingCubeFile *cube);
gsize cudaring_cube_get_size (const CudaRingCubeFile *cube);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CudaRingCubeFile, cudaring_cube_unref)
