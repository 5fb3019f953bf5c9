/* SPDX-License-Identifier: MIT */
/* Where a channel lives: NAME.sock, and NAME.lock, which its writer keeps locked. */
#pragma once

#include <glib.h>

typedef struct {
  gchar *name;
  gchar *directory;
  gboolean is_default; /* nobody named the folder, so it must be private */
} CudaRingAddress;

typedef struct {
  int socket;
  int lock;
  int directory;
  gchar *name;
} CudaRingListener;

/* @directory may be NULL, for $CUDARING_DIR or else the user's runtime directory. */
CudaRingAddress *cudaring_address_new (const gchar *name, const gchar *directory, GError **error);
void cudaring_address_free (CudaRingAddress *address);
gboolean cudaring_address_equal (const CudaRingAddress *a, const CudaRingAddress *b);

/* Sets @socket to a connection, or to -1 if there is no writer, which is not an error. */
gboolean cudaring_address_connect (const CudaRingAddress *address, int *socket, GError **error);

CudaRingListener *cudaring_listener_new (
    const CudaRingAddress *address, guint permissions, GError **error);
void cudaring_listener_free (CudaRingListener *listener);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CudaRingAddress, cudaring_address_free)
