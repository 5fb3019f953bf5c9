/* SPDX-License-Identifier: MIT */
#include "ring/shm.h"

#include "ring/error.h"
#include "ring/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel answers an oversized reservation by killing a process, so ask first. */
static gboolean
is_available (gsize size)
{
  static const gchar key[] = "MemAvailable:";
  g_autofree gchar *text = NULL;
  const gchar *line =
      g_file_get_contents ("/proc/meminfo", &text, NULL, NULL) ? strstr (text, key) : NULL;

  return !line || size / 1024 < g_ascii_strtoull (line + strlen (key), NULL, 10);
}

static gboolean
reserve (int fd, gsize size)
{
  int result = ENOMEM;

  if (is_available (size)) {
    do
      result = posix_fallocate (fd, 0, (off_t) size);
    while (result == EINTR);
  }
  errno = result;
  return result == 0;
}

gpointer
cudaring_shm_new (gsize size, guint flags, int *fd, GError **error)
{
  int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL |
      (flags & CUDARING_SHM_PEER_WRITES ? 0 : F_SEAL_FUTURE_WRITE);
  gpointer data = MAP_FAILED;

  *fd = memfd_create ("cudaring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (*fd >= 0 && ftruncate (*fd, (off_t) size) == 0 &&
      (!(flags & CUDARING_SHM_RESERVE) || reserve (*fd, size)))
    data = mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
  if (data != MAP_FAILED && fcntl (*fd, F_ADD_SEALS, seals) == 0)
    return data;

  cudaring_fail_errno (error, "Could not create shared memory");
  if (data != MAP_FAILED)
    munmap (data, size);
  cudaring_close (fd);
  return NULL;
}

gpointer
cudaring_shm_map (int fd, gsize size, gboolean writable, GError **error)
{
  int seals = fcntl (fd, F_GET_SEALS);
  struct stat status;

  if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat (fd, &status) < 0 ||
      (gsize) status.st_size < size) {
    cudaring_fail (error, CUDARING_ERROR_PEER, "The writer sent unusable shared memory.");
    return NULL;
  }

  gpointer data = mmap (NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
  if (data == MAP_FAILED) {
    cudaring_fail_errno (error, "Could not map the writer's memory");
    return NULL;
  }
  return data;
}

void
cudaring_close (int *fd)
{
  if (*fd < 0)
    return;
  cudaring_forget_descriptor (*fd);
  close (*fd);
  *fd = -1;
}
