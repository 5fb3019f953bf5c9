/* SPDX-License-Identifier: MIT */
/* Where a channel or an EGLStream lives: a socket, and a file that its writer keeps locked. */
#pragma once

#include <glib.h>

typedef struct {
  gchar *directory;
  gchar *socket_file; /* NULL for a program's own stream that needs no meeting */
  gchar *lock_file;
  gchar *label;        /* what messages call it */
  gboolean is_default; /* nobody named the folder, so it must be private */
  gboolean is_egl;
} CudaRingAddress;

typedef struct {
  int socket;
  int lock;
  int directory;
  gchar *socket_file, *lock_file;
} CudaRingListener;

/* @directory may be NULL, for $CUDARING_DIR or else the user's runtime directory. */
CudaRingAddress *cudaring_address_new (const gchar *name, const gchar *directory, GError **error);
/* Whether a channel or a group may be called so */
gboolean cudaring_is_name (const gchar *name);
/* The same, with the reason. @what is "channel" or "group". */
gboolean cudaring_check_name (const gchar *name, const gchar *what, GError **error);
/* The channels in a folder whose names match a shell @pattern, sorted. Some may have no writer. */
GStrv cudaring_address_list (const gchar *pattern, const gchar *directory);
/* That folder, in full */
gchar *cudaring_address_get_directory (const gchar *directory);
/* What to pass as @directory from now on, whatever becomes of the current folder or the
 * environment. It is NULL for the private default. */
gchar *cudaring_address_pin_directory (const gchar *directory);
/* With no @path, it is default.egl among the channels, or nowhere if the stream @is_given. */
CudaRingAddress *cudaring_address_new_egl (const gchar *path, gboolean is_given, GError **error);
void cudaring_address_free (CudaRingAddress *address);
gboolean cudaring_address_equal (const CudaRingAddress *a, const CudaRingAddress *b);

/* Sets @socket to a connection, or to -1 if there is no writer, which is not an error. */
gboolean cudaring_address_connect (const CudaRingAddress *address, int *socket, GError **error);

/* A number that tells the present writer's socket from earlier ones, or 0 if there is none */
guint64 cudaring_address_identify (const CudaRingAddress *address);

CudaRingListener *cudaring_listener_new (
    const CudaRingAddress *address, guint permissions, GError **error);
/* -1, with errno, if nobody calls */
int cudaring_listener_accept (CudaRingListener *listener);
void cudaring_listener_free (CudaRingListener *listener);

gboolean cudaring_socket_peer_is_same_user (int socket);
/* 0 if the peer is in a PID namespace that we cannot see into */
gint cudaring_socket_get_peer_pid (int socket);
/* Whether the peer on an EGLStream's socket is one of our ends. They are known by the names of
 * their sockets, so that a plain peer is sent no byte that it does not expect. */
gboolean cudaring_socket_peer_is_ours (int socket);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CudaRingAddress, cudaring_address_free)
