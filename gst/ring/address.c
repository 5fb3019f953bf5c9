/* SPDX-License-Identifier: MIT */
#include "ring/address.h"

#include "ring/error.h"
#include "ring/fork.h"
#include "ring/shared.h"
#include "ring/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_SUFFIX ".sock"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"
/* What is left of a socket address beside the folder's descriptor */
#define MAX_SOCKET_FILE 80
#define OUR_MARK ".cudaring-end-"

static CudaRingAddress *
address_new_in (const gchar *directory)
{
  CudaRingAddress *self = g_new0 (CudaRingAddress, 1);

  if (!directory || !*directory)
    directory = g_getenv ("CUDARING_DIR");
  self->is_default = !directory || !*directory;
  self->directory = self->is_default
      ? g_build_filename (g_get_user_runtime_dir (), "cudaring", NULL)
      : g_canonicalize_filename (directory, NULL);
  return self;
}

gboolean
cudaring_is_name (const gchar *name)
{
  return name && *name && *name != '.' && strlen (name) <= CUDARING_MAX_NAME &&
      !name[strspn (name, NAME_CHARACTERS)];
}

gboolean
cudaring_check_name (const gchar *name, const gchar *what, GError **error)
{
  if (cudaring_is_name (name))
    return TRUE;

  g_autofree gchar *shown = g_utf8_make_valid (name ? name : "", -1);
  return cudaring_fail (error, CUDARING_ERROR_INVALID,
      "\"%s\" is not a valid %s name. Use 1 to %d of A-Z, a-z, 0-9, '.', '_' and '-', and do not "
      "start with '.'.%s",
      shown, what, CUDARING_MAX_NAME,
      g_str_equal (what, "channel") ? " To choose a folder, set `directory`." : "");
}

gchar *
cudaring_address_get_directory (const gchar *directory)
{
  g_autoptr (CudaRingAddress) address = address_new_in (directory);

  return g_steal_pointer (&address->directory);
}

gchar *
cudaring_address_pin_directory (const gchar *directory)
{
  g_autoptr (CudaRingAddress) address = address_new_in (directory);

  return address->is_default ? NULL : g_steal_pointer (&address->directory);
}

static gint
compare_names (gconstpointer a, gconstpointer b)
{
  return strverscmp (*(const gchar *const *) a, *(const gchar *const *) b);
}

GStrv
cudaring_address_list (const gchar *pattern, const gchar *directory)
{
  g_autofree gchar *path = cudaring_address_get_directory (directory);
  g_autoptr (GDir) folder = g_dir_open (path, 0, NULL);
  GPtrArray *names = g_ptr_array_new ();

  for (const gchar *file; folder && (file = g_dir_read_name (folder));) {
    g_autofree gchar *name = g_str_has_suffix (file, SOCKET_SUFFIX)
        ? g_strndup (file, strlen (file) - strlen (SOCKET_SUFFIX))
        : NULL;

    if (cudaring_is_name (name) && fnmatch (pattern, name, 0) == 0)
      g_ptr_array_add (names, g_steal_pointer (&name));
  }
  g_ptr_array_sort (names, compare_names);
  g_ptr_array_add (names, NULL);
  return (GStrv) g_ptr_array_free (names, FALSE);
}

CudaRingAddress *
cudaring_address_new (const gchar *name, const gchar *directory, GError **error)
{
  if (!cudaring_check_name (name, "channel", error))
    return NULL;

  CudaRingAddress *self = address_new_in (directory);
  self->socket_file = g_strconcat (name, SOCKET_SUFFIX, NULL);
  self->lock_file = g_strconcat (name, ".lock", NULL);
  self->label = g_strdup_printf ("channel \"%s\" in %s", name, self->directory);
  return self;
}

CudaRingAddress *
cudaring_address_new_egl (const gchar *path, gboolean is_given, GError **error)
{
  gboolean has_path = path && *path;
  g_autofree gchar *directory = has_path ? g_path_get_dirname (path) : NULL;
  g_autoptr (CudaRingAddress) self = address_new_in (directory);

  self->is_egl = TRUE;
  if (is_given && !has_path) {
    self->label = g_strdup ("the given EGLStream");
    return g_steal_pointer (&self);
  }
  self->socket_file = has_path ? g_path_get_basename (path) : g_strdup ("default.egl");
  self->lock_file = g_strconcat (self->socket_file, ".cudaring-lock", NULL);

  g_autofree gchar *whole = g_build_filename (self->directory, self->socket_file, NULL),
                   *shown = g_filename_display_name (whole);
  self->label = g_strconcat ("the EGLStream at ", shown, NULL);
  if (strlen (self->socket_file) <= MAX_SOCKET_FILE && !(has_path && g_str_has_suffix (path, "/")))
    return g_steal_pointer (&self);
  cudaring_fail (error, CUDARING_ERROR_INVALID,
      "`socket-path` must end in a file name of 1 to %d bytes.", MAX_SOCKET_FILE);
  return NULL;
}

void
cudaring_address_free (CudaRingAddress *self)
{
  g_free (self->directory);
  g_free (self->socket_file);
  g_free (self->lock_file);
  g_free (self->label);
  g_free (self);
}

gboolean
cudaring_address_equal (const CudaRingAddress *a, const CudaRingAddress *b)
{
  return g_strcmp0 (a->socket_file, b->socket_file) == 0 &&
      g_str_equal (a->directory, b->directory);
}

/* Going through the folder's descriptor frees its path from the 108 bytes of a socket address. */
static struct sockaddr_un
socket_address (int directory, const gchar *file)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };

  g_snprintf (address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, file);
  return address;
}

/* NVIDIA's samples, which plain peers follow, use a stream socket. */
static int
socket_new (const CudaRingAddress *address)
{
  return cudaring_keep_from_children (socket (
      AF_UNIX, (address->is_egl ? SOCK_STREAM : SOCK_SEQPACKET) | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

static gchar *
make_marked_name (void)
{
  g_autofree gchar *unique = g_uuid_string_random ();

  return g_strconcat (OUR_MARK, unique, NULL);
}

/* In the abstract namespace, which leaves no file */
static gboolean
bind_marked (int socket)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };
  g_autofree gchar *name = make_marked_name ();

  g_strlcpy (address.sun_path + 1, name, sizeof address.sun_path - 1);
  return bind (socket, (struct sockaddr *) &address, sizeof address) == 0;
}

gboolean
cudaring_socket_peer_is_ours (int socket)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };
  socklen_t size = sizeof address;

  return getpeername (socket, (struct sockaddr *) &address, &size) == 0 &&
      memmem (address.sun_path, sizeof address.sun_path, OUR_MARK, strlen (OUR_MARK));
}

static struct ucred
get_peer (int socket)
{
  struct ucred peer = { 0, (uid_t) -1, (gid_t) -1 };

  getsockopt (socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
  return peer;
}

gboolean
cudaring_socket_peer_is_same_user (int socket)
{
  return get_peer (socket).uid == geteuid ();
}

gint
cudaring_socket_get_peer_pid (int socket)
{
  return get_peer (socket).pid;
}

guint64
cudaring_address_identify (const CudaRingAddress *self)
{
  g_autofree gchar *path = g_build_filename (self->directory, self->socket_file, NULL);
  struct stat status;

  /* An inode's number is soon used again. */
  return stat (path, &status) == 0
      ? status.st_ino ^ (guint64) status.st_mtim.tv_sec << 32 ^ status.st_mtim.tv_nsec
      : 0;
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

  struct sockaddr_un address = socket_address (directory, self->socket_file);
  gboolean ok = check_private (self, directory, error);
  if (ok) {
    *result = socket_new (self);
    if (*result < 0 || (self->is_egl && !bind_marked (*result)) ||
        connect (*result, (struct sockaddr *) &address, sizeof address) < 0) {
      if (errno == EACCES)
        ok = cudaring_fail (error, CUDARING_ERROR_DENIED,
            "This user may not read %s. Run as its writer's user%s.", self->label,
            self->is_egl ? "" : ", or widen the writer's `permissions`");
      else if (errno != ENOENT && errno != ECONNREFUSED && errno != EAGAIN)
        ok = cudaring_fail_errno (error, "Could not connect to %s", self->label);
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
  const gchar *file = self->lock_file;
  struct stat locked, named;

  for (;;) {
    self->lock = cudaring_keep_from_children (openat (self->directory, file,
        O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, permissions));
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
        "%c%s already has a writer. Stop that one, or choose another `%s`.",
        g_ascii_toupper (address->label[0]), address->label + 1,
        address->is_egl ? "socket-path" : "channel");
  else
    cudaring_fail_errno (error, "Could not create %s", address->label);
  cudaring_close (&self->lock);
  return FALSE;
}

/* A dead writer's socket is replaced, but a user's path may name any file. */
static gboolean
check_replaceable (CudaRingListener *self, const CudaRingAddress *address, GError **error)
{
  struct stat status;

  return fstatat (self->directory, self->socket_file, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
      S_ISSOCK (status.st_mode) ||
      cudaring_fail (error, CUDARING_ERROR_INVALID,
          "A file that is not a socket is in the place of %s. Move it, or choose another name.",
          address->label);
}

/* A socket keeps the name that it was bound to when its file is renamed, which is how it bears the
 * mark. */
static gboolean
start_listening (
    CudaRingListener *self, const CudaRingAddress *address, guint permissions, GError **error)
{
  g_autofree gchar *first_name = make_marked_name ();
  struct sockaddr_un path = socket_address (self->directory, first_name);

  self->socket = socket_new (address);
  /* The file is born with the socket's mode less the umask, so it is never too open. */
  if (self->socket >= 0 && fchmod (self->socket, permissions) == 0 &&
      bind (self->socket, (struct sockaddr *) &path, sizeof path) == 0 &&
      chmod (path.sun_path, permissions) == 0 && listen (self->socket, SOMAXCONN) == 0 &&
      renameat (self->directory, first_name, self->directory, self->socket_file) == 0)
    return TRUE;
  cudaring_fail_errno (error, "Could not listen on %s", address->label);
  unlinkat (self->directory, first_name, 0);
  cudaring_close (&self->socket);
  return FALSE;
}

CudaRingListener *
cudaring_listener_new (const CudaRingAddress *address, guint permissions, GError **error)
{
  CudaRingListener *self = g_new (CudaRingListener, 1);
  /* Whoever may connect must be able to reach the socket in a folder that we make. */
  int mode = 0700 | (permissions & 0060 ? 0050 : 0) | (permissions & 0006 ? 0055 : 0);

  *self = (CudaRingListener){ -1, -1, -1, g_strdup (address->socket_file),
    g_strdup (address->lock_file) };
  if (g_mkdir_with_parents (address->directory, address->is_default ? 0700 : mode) == 0)
    self->directory = open (address->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

  if (self->directory < 0)
    cudaring_fail_errno (error, "Could not create the %s folder %s (%s names another)",
        address->is_egl ? "socket's" : "channel", address->directory,
        address->is_egl ? "`socket-path`" : "`directory` or CUDARING_DIR");
  else if (check_private (address, self->directory, error) &&
      take_name (self, address, permissions, error) && check_replaceable (self, address, error) &&
      start_listening (self, address, permissions, error))
    return self;

  cudaring_listener_free (self);
  return NULL;
}

int
cudaring_listener_accept (CudaRingListener *self)
{
  return cudaring_keep_from_children (
      accept4 (self->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

void
cudaring_listener_free (CudaRingListener *self)
{
  if (self->socket >= 0)
    unlinkat (self->directory, self->socket_file, 0);
  if (self->lock >= 0)
    unlinkat (self->directory, self->lock_file, 0);
  cudaring_close (&self->socket);
  cudaring_close (&self->lock);
  cudaring_close (&self->directory);
  g_free (self->socket_file);
  g_free (self->lock_file);
  g_free (self);
}
