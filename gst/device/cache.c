/* SPDX-License-Identifier: MIT */
/* An entry is a file, named for the SHA-256 of its key, that holds a digest of name and code, and
 * then the code. It appears by a rename, so that no reader sees half of one. */
#include "device/cache.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>
#include <utime.h>

#include "cudaring/debug.h"

#define DIGEST_LENGTH 64

typedef struct {
  gchar *path;
  gint64 used, size;
} Entry;

/* NULL unless it is ours alone, since its files are run as code */
static gchar *
open_folder (void)
{
  const gchar *chosen = g_getenv ("CUDARING_CACHE_DIR");
  g_autofree gchar *folder = chosen && *chosen
      ? g_strdup (chosen)
      : g_build_filename (g_get_user_cache_dir (), "gst-cudaring", "kernels", NULL);
  GStatBuf status;

  if (g_mkdir_with_parents (folder, 0700) == 0 && g_stat (folder, &status) == 0 &&
      status.st_uid == geteuid () && !(status.st_mode & 022))
    return g_steal_pointer (&folder);
  GST_WARNING ("not caching kernels: %s cannot be made, or others can write to it", folder);
  return NULL;
}

static gchar *
digest_of (const gchar *name, gconstpointer code, gsize size)
{
  return g_compute_hmac_for_data (
      G_CHECKSUM_SHA256, (const guchar *) name, strlen (name), code, size);
}

static GBytes *
read_entry (const gchar *path, const gchar *name)
{
  g_autofree gchar *contents = NULL;
  gsize size;

  if (!g_file_get_contents (path, &contents, &size, NULL) || size <= DIGEST_LENGTH)
    return NULL;

  g_autofree gchar *digest = digest_of (name, contents + DIGEST_LENGTH, size - DIGEST_LENGTH);
  if (memcmp (digest, contents, DIGEST_LENGTH) != 0)
    return NULL;
  g_utime (path, NULL);
  return g_bytes_new (contents + DIGEST_LENGTH, size - DIGEST_LENGTH);
}

static gint
newest_first (gconstpointer a, gconstpointer b)
{
  gint64 one = ((const Entry *) a)->used, other = ((const Entry *) b)->used;

  return (one < other) - (one > other);
}

/* The user may have chosen a folder that holds other files too. */
static void
evict (const gchar *folder)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  g_autoptr (GArray) entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  gint64 total = 0;
  GStatBuf status;

  for (const gchar *name; dir && (name = g_dir_read_name (dir));) {
    g_autofree gchar *path = g_build_filename (folder, name, NULL);

    if (strspn (name, "0123456789abcdef") == DIGEST_LENGTH &&
        g_str_has_prefix (name + DIGEST_LENGTH, ".kernel") && g_stat (path, &status) == 0) {
      Entry entry = { g_steal_pointer (&path), status.st_mtime, status.st_size };

      g_array_append_val (entries, entry);
    }
  }
  g_array_sort (entries, newest_first);
  for (guint i = 0; i < entries->len; i++) {
    Entry *entry = &g_array_index (entries, Entry, i);

    total += entry->size;
    if (total > CUDARING_CACHE_BYTES)
      g_unlink (entry->path);
    g_free (entry->path);
  }
}

static void
write_entry (const gchar *path, const gchar *name, GBytes *code)
{
  gsize size;
  const gchar *data = g_bytes_get_data (code, &size);
  g_autofree gchar *digest = digest_of (name, data, size);
  g_autoptr (GString) contents = g_string_append_len (g_string_new (digest), data, (gssize) size);
  g_autoptr (GError) error = NULL;

  if (!g_file_set_contents_full (path, contents->str, (gssize) contents->len,
          G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600, &error))
    GST_WARNING ("not caching a kernel: %s", error->message);
}

GBytes *
cudaring_cache_compile (const gchar *compiler, CudaRingCompileFunc compile,
    const CudaRingKernelSource *source, const gchar *const *options, GError **error)
{
  /* The files that a user's kernel includes would have to be in the key. */
  g_autofree gchar *folder = source->folder ? NULL : open_folder ();

  if (!folder)
    return compile (source, options, error);

  g_autofree gchar *flags = g_strjoinv ("\n", (gchar **) options);
  g_autofree gchar *key = g_strjoin ("\f", compiler, flags, source->text, NULL);
  g_autofree gchar *name = g_compute_checksum_for_string (G_CHECKSUM_SHA256, key, -1);
  g_autofree gchar *path = g_strconcat (folder, "/", name, ".kernel", NULL);
  GBytes *code = read_entry (path, name);

  if (code)
    return code;
  GST_INFO ("compiling %s", path);
  code = compile (source, options, error);
  if (code) {
    write_entry (path, name, code);
    evict (folder);
  }
  return code;
}
