/* SPDX-License-Identifier: MIT */
/* Anonymous shared memory whose size no process can change. */
#pragma once

#include <glib.h>

typedef enum {
  CUDARING_SHM_PEER_WRITES =
      1 << 0,                    /* without this, the creator's mapping is the only writable one */
  CUDARING_SHM_RESERVE = 1 << 1, /* take the pages now, so that a lack of them is an error */
} CudaRingShmFlags;

/* Returns a zeroed mapping, for munmap(), and its descriptor in @fd. */
gpointer cudaring_shm_new (gsize size, guint flags, int *fd, GError **error);

/* Maps a peer's memory, after checking that it is large enough and will stay so. */
gpointer cudaring_shm_map (int fd, gsize size, gboolean writable, GError **error);

void cudaring_close (int *fd);
