/* SPDX-License-Identifier: MIT */
#include "ring/address.h"

#include "ring/error.h"
#include "ring/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_NAME 64
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"
#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)

CudaRingAddress *
cudaring_address_new (const gchar *name, const gchar *directory, GError **error)
{
  if (!name || !*name || *name == '.' || strlen (name) > MAX_NAME ||
      name[strspn (name, NAME_CHARACTERS)]) {
    g_autofree gchar *shown = g_utf8_make_valid (name ? name : "", -1);

    cudaring_fail (error, CUDARING_ERROR_INVALID,
        "\"%s\" is not a valid channel name. Use 1 to %d of A-Z, a-z, 0-9, '.', '_' and '-', and "
        "do not start with '.'. To choose a folder, set `directory`.",
        shown, MAX_NAME);
    return NULL;
  }

  if (!directory || !*directory)
    directory = g_getenv ("CUDARING_DIR");

  CudaRingAddress *self = g_new0 (CudaRingAddress, 1);
  self->name = g_strdup (name);
  self->is_default = !directory || !*directory;
  self->directory = self->is_default
      ? g_build_filename (g_get_user_runtime_dir (), "cudaring", NULL)
      : g_canonicalize_filename (directory, NULL);
  return self;
}

void
cudaring_address_free (CudaRingAddress *self)
{
  g_free (self->name);
  g_free (self->directory);
  g_free (self);
}

gboolean
cudaring_address_equal (const CudaRingAddress *a, const CudaRingAddress *b)
{
  return g_str_equal (a->name, b->name) && g_str_equal (a->directory, b->directory);
}

/* Going through the folder's descriptor frees its path from the 108 bytes of a socket address. */
static struct sockaddr_un
socket_address (int directory, const gchar *name)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };

  g_snprintf (
      address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s.sock", directory, name);
  return address;
}

static gboolean
check_private (const CudaRingAddress *self, int directory, GError **error)
{
  struct stat status;

  if (!self->is_default ||
      (fstat (directory, &status) == 0 && status.st_uid == geteuid () && !(status.st_mode & 022)))
    return TRUE;
  return cudaring_fail (error, CUDARING_ERROR_DENIED,
      "Another user can change the channel folder %s. Remove it, or name a folder with `directory` "
      "or CUDARING_DIR.",
      self->directory);
}

gboolean
cudaring_address_connect (const CudaRingAddress *self, int *result, GError **error)
{
  int directory = open (self->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

  *result = -1;
  if (directory < 0)
    return errno == ENOENT ||
        cudaring_fail_errno (error, "Could not open the channel folder %s", self->directory);

  struct sockaddr_un address = socket_address (directory, self->name);
  gboolean ok = check_private (self, directory, error);
  if (ok) {
    *result = socket (AF_UNIX, SOCKET_TYPE, 0);
    if (*result < 0 || connect (*result, (struct sockaddr *) &address, sizeof address) < 0) {
      if (errno == EACCES)
        ok = cudaring_fail (error, CUDARING_ERROR_DENIED,
            "This user may not read channel \"%s\" in %s. Run as its writer's user, or widen the "
            "writer's `permissions`.",
            self->name, self->directory);
      else if (errno != ENOENT && errno != ECONNREFUSED && errno != EAGAIN)
        ok = cudaring_fail_errno (
            error, "Could not connect to channel \"%s\" in %s", self->name, self->directory);
      cudaring_close (result);
    }
  }
  close (directory);
  return ok;
}

static gboolean
take_name (
    CudaRingListener *self, const CudaRingAddress *address, guint permissions, GError **error)
{
  g_autofree gchar *file = g_strconcat (self->name, ".lock", NULL);
  struct stat locked, named;

  for (;;) {
    self->lock = openat (self->directory, file,
        O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, permissions);
    if (self->lock < 0 || flock (self->lock, LOCK_EX | LOCK_NB) < 0 ||
        fstat (self->lock, &locked) < 0)
      break;
    /* A writer that leaves removes the file, perhaps after we opened it. */
    if (fstatat (self->directory, file, &named, 0) == 0 && named.st_ino == locked.st_ino)
      return TRUE;
    cudaring_close (&self->lock);
  }

  if (errno == EWOULDBLOCK)
    cudaring_fail (error, CUDARING_ERROR_TAKEN,
        "Channel \"%s\" in %s already has a writer. Stop that one, or choose another `channel`.",
        self->name, address->directory);
  else
    cudaring_fail_errno (
        error, "Could not create channel \"%s\" in %s", self->name, address->directory);
  cudaring_close (&self->lock);
  return FALSE;
}

static void
remove_file (CudaRingListener *self, const gchar *suffix)
{
  g_autofree gchar *file = g_strconcat (self->name, suffix, NULL);

  unlinkat (self->directory, file, 0);
}

static gboolean
start_listening (
    CudaRingListener *self, const CudaRingAddress *address, guint permissions, GError **error)
{
  struct sockaddr_un path = socket_address (self->directory, self->name);

  remove_file (self, ".sock"); /* a dead writer's */
  self->socket = socket (AF_UNIX, SOCKET_TYPE, 0);
  /* The file is born with the socket's mode less the umask, so it is never too open. */
  if (self->socket < 0 || fchmod (self->socket, permissions) < 0 ||
      bind (self->socket, (struct sockaddr *) &path, sizeof path) < 0 ||
      chmod (path.sun_path, permissions) < 0 || listen (self->socket, SOMAXCONN) < 0)
    return cudaring_fail_errno (
        error, "Could not listen on channel \"%s\" in %s", self->name, address->directory);
  return TRUE;
}

CudaRingListener *
cudaring_listener_new (const CudaRingAddress *address, guint permissions, GError **error)
{
  CudaRingListener *self = g_new (CudaRingListener, 1);
  /* Whoever may connect must be able to reach the socket in a folder that we make. */
  int mode = 0700 | (permissions & 0060 ? 0050 : 0) | (permissions & 0006 ? 0055 : 0);

  *self = (CudaRingListener){ -1, -1, -1, g_strdup (address->name) };
  if (g_mkdir_with_parents (address->directory, address->is_default ? 0700 : mode) == 0)
    self->directory = open (address->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

  if (self->directory < 0)
    cudaring_fail_errno (error,
        "Could not create the channel folder %s (`directory` or CUDARING_DIR names another)",
        address->directory);
  else if (check_private (address, self->directory, error) &&
      take_name (self, address, permissions, error) &&
      start_listening (self, address, permissions, error))
    return self;

  cudaring_listener_free (self);
  return NULL;
}

void
cudaring_listener_free (CudaRingListener *self)
{
  if (self->lock >= 0) {
    remove_file (self, ".sock");
    remove_file (self, ".lock");
  }
  cudaring_close (&self->socket);
  cudaring_close (&self->lock);
  cudaring_close (&self->directory);
  g_free (self->name);
  g_free (self);
}
