/* SPDX-License-Identifier: MIT */
#include "kernel/code.h"

#include "kernel/text.h"
#include "ring/error.h"

#include <elf.h>
#include <string.h>

#define MAX_BINARY (256 << 20)
#define FATBIN_MAGIC 0xba55ed50

/* The driver is given no size, and believes the header. */
static gboolean
is_whole (GBytes *binary)
{
  gsize size;
  const Elf64_Ehdr *elf = g_bytes_get_data (binary, &size);
  const struct {
    guint32 magic;
    guint16 version, header_size;
    guint64 size;
  } *fat = (gconstpointer) elf;

  if (size < sizeof *elf)
    return FALSE;
  if (fat->magic == FATBIN_MAGIC)
    return fat->size <= size && fat->header_size <= size - fat->size;
  return memcmp (elf->e_ident, ELFMAG, SELFMAG) == 0 && elf->e_shoff <= size &&
      elf->e_phoff <= size && (gsize) elf->e_shnum * elf->e_shentsize <= size - elf->e_shoff &&
      (gsize) elf->e_phnum * elf->e_phentsize <= size - elf->e_phoff;
}

gboolean
cudaring_code_load (CudaRingCode *self, const gchar *path, GError **error)
{
  g_autofree gchar *lower = g_ascii_strdown (path, -1);

  self->name = g_strdup (path);
  self->read_at = g_get_monotonic_time ();
  if (g_str_has_suffix (lower, ".cubin") || g_str_has_suffix (lower, ".fatbin")) {
    self->binary = cudaring_file_read (path, MAX_BINARY, error);
    if (self->binary && !is_whole (self->binary))
      return cudaring_fail (
          error, CUDARING_ERROR_INVALID, "%s is cut short, or is no cubin or fatbin.", path);
  } else if (g_str_has_suffix (lower, ".ptx")) {
    gchar *text = cudaring_text_read (path, MAX_BINARY, error);

    self->binary = text ? g_bytes_new_take (text, strlen (text) + 1) : NULL;
  } else {
    self->text = cudaring_text_read (path, CUDARING_MAX_CODE, error);
  }
  return self->binary || self->text;
}

void
cudaring_code_clear (CudaRingCode *self)
{
  g_clear_pointer (&self->name, g_free);
  g_clear_pointer (&self->text, g_free);
  g_clear_pointer (&self->binary, g_bytes_unref);
}

gboolean
cudaring_code_mentions (const gchar *text, const gchar *pattern)
{
  return g_regex_match_simple (pattern, text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

static gboolean
keep_newlines (const GMatchInfo *match, GString *result, gpointer unused)
{
  g_autofree gchar *text = g_match_info_fetch (match, 0);

  if (text[0] != '/')
    g_string_append (result, text);
  else
    g_string_append_c (result, ' ');
  for (const gchar *at = text; text[0] == '/' && (at = strchr (at, '\n')); at++)
    g_string_append (result, at[-1] == '\\' ? "\\\n" : "\n");
  return FALSE;
}

gchar *
cudaring_code_strip_comments (const gchar *text)
{
  g_autoptr (GRegex) regex =
      g_regex_new ("//[^\\n]*+|/\\*(?:[^*]++|\\*(?!/))*+\\*/|\"(?:[^\"\\\\\\n]++|\\\\.)*+\"",
          G_REGEX_RAW, 0, NULL);
  gchar *bare = g_regex_replace_eval (regex, text, -1, 0, 0, keep_newlines, NULL, NULL);

  return bare ? bare : g_strdup (text);
}

void
cudaring_code_append_place (GString *to, guint line, const gchar *file)
{
  g_string_append_printf (to, "\n#line %u \"", line);
  for (const gchar *at = file; *at; at++) {
    if (*at == '"' || *at == '\\')
      g_string_append_c (to, '\\');
    g_string_append_c (to, g_ascii_iscntrl (*at) ? ' ' : *at);
  }
  g_string_append (to, "\"\n");
}
