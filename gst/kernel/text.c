/* SPDX-License-Identifier: MIT */
#include "kernel/text.h"

#include "ring/error.h"

#include <gio/gio.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "/cudaring/"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const gchar *
cudaring_text_get_builtin (const gchar *name)
{
  g_autofree gchar *path = g_strconcat (PREFIX, name, NULL);
  g_autoptr (GBytes) bytes = g_resources_lookup_data (path, 0, NULL);

  /* It lies in the library itself. */
  return bytes ? g_bytes_get_data (bytes, NULL) : NULL;
}

static int
compare_names (const void *a, const void *b)
{
  return strcmp (*(const gchar *const *) a, *(const gchar *const *) b);
}

GStrv
cudaring_text_list_operations (void)
{
  g_auto (GStrv) files = g_resources_enumerate_children (PREFIX, 0, NULL);
  GStrv names = g_new0 (gchar *, g_strv_length (files) + 1);
  guint n = 0;

  for (gchar **file = files; *file; file++) {
    if (g_str_has_suffix (*file, ".cu"))
      names[n++] = g_strndup (*file, strlen (*file) - strlen (".cu"));
  }
  qsort (names, n, sizeof *names, compare_names);
  return names;
}

GBytes *
cudaring_file_read (const gchar *path, gsize limit, GError **error)
{
  GStatBuf status;
  gchar *contents;
  gsize size;

  if (g_stat (path, &status) != 0)
    cudaring_fail (
        error, CUDARING_ERROR_NOT_FOUND, "Could not read %s: %s.", path, g_strerror (errno));
  else if (!S_ISREG (status.st_mode) || (gsize) status.st_size > limit)
    cudaring_fail (error, CUDARING_ERROR_INVALID, "%s is not a plain file of up to %zu MiB.", path,
        limit >> 20);
  else if (g_file_get_contents (path, &contents, &size, error))
    return g_bytes_new_take (contents, size);
  return NULL;
}

gchar *
cudaring_text_clean (const gchar *text)
{
  gchar *clean = g_utf8_make_valid (
      text + (g_str_has_prefix (text, BYTE_ORDER_MARK) ? strlen (BYTE_ORDER_MARK) : 0), -1);
  gchar *to = clean;

  for (const gchar *from = clean; *from; from++) {
    if (from[0] != '\r' || from[1] != '\n')
      *to++ = (gchar) (*from == '\r' ? '\n' : *from);
  }
  *to = '\0';
  return clean;
}

gchar *
cudaring_text_read (const gchar *path, gsize limit, GError **error)
{
  g_autoptr (GBytes) bytes = cudaring_file_read (path, limit, error);
  gsize size;

  if (!bytes)
    return NULL;

  const gchar *text = g_bytes_get_data (bytes, &size);
  if (size > 0 && strlen (text) == size)
    return cudaring_text_clean (text);
  /* An editor may be half-way through saving it. */
  cudaring_fail (error, CUDARING_ERROR_INVALID, "%s is %s.", path,
      size ? "binary or UTF-16. Save it as UTF-8 text" : "empty");
  return NULL;
}
