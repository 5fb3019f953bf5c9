/* SPDX-License-Identifier: MIT */
#include "kernel/cube.h"

#include "kernel/syntax.h"
#include "kernel/text.h"
#include "ring/error.h"

#include <glib/gstdio.h>
#include <string.h>

#define MAX_SIZE 129
#define MAX_FILE (128 << 20)

static gsize
count_entries (const CudaRingCubeFile *self)
{
  gsize side = self->table.size;

  return side * side * side;
}

gsize
cudaring_cube_get_size (const CudaRingCubeFile *self)
{
  return count_entries (self) * 4 * sizeof (gfloat);
}

/* Whether the rest of @line is @n numbers */
static gboolean
read_numbers (const gchar *line, gfloat *numbers, guint n)
{
  for (guint i = 0; i < n; i++) {
    if (!cudaring_read_number (&line, &numbers[i]) || (*line && !strchr (" \t#", *line)))
      return FALSE;
  }
  line += strspn (line, " \t");
  return *line == '\0' || *line == '#';
}

static gboolean
starts (const gchar **line, const gchar *keyword)
{
  if (!g_str_has_prefix (*line, keyword))
    return FALSE;
  *line += strlen (keyword);
  return TRUE;
}

/* NULL, or what is wrong with the line */
static const gchar *
read_line (CudaRingCubeFile *self, const gchar *line, gsize *filled)
{
  CudaRingCube *table = &self->table;
  gfloat numbers[2];

  line += strspn (line, " \t");
  if (*line == '\0' || *line == '#' || starts (&line, "TITLE"))
    return NULL;
  if (starts (&line, "LUT_1D_"))
    return "this is a 1D table or shaper. Export a 3D table alone";
  if (starts (&line, "DOMAIN_MIN"))
    return read_numbers (line, table->low, 3) ? NULL : "DOMAIN_MIN takes three numbers";
  if (starts (&line, "DOMAIN_MAX"))
    return read_numbers (line, table->high, 3) ? NULL : "DOMAIN_MAX takes three numbers";
  if (starts (&line, "LUT_3D_INPUT_RANGE")) {
    if (!read_numbers (line, numbers, 2))
      return "LUT_3D_INPUT_RANGE takes two numbers";
    for (guint c = 0; c < 3; c++) {
      table->low[c] = numbers[0];
      table->high[c] = numbers[1];
    }
    return NULL;
  }
  if (starts (&line, "LUT_3D_SIZE")) {
    if (table->data || !read_numbers (line, numbers, 1) || numbers[0] < 2 ||
        numbers[0] > MAX_SIZE || numbers[0] != (gfloat) (gint) numbers[0])
      return "LUT_3D_SIZE comes once, with a whole number from 2 to " G_STRINGIFY (MAX_SIZE);
    table->size = (gint) numbers[0];
    table->data = g_malloc0 (cudaring_cube_get_size (self));
    return NULL;
  }

  if (g_ascii_isalpha (*line))
    return "the keywords are TITLE, LUT_3D_SIZE, LUT_3D_INPUT_RANGE, DOMAIN_MIN and DOMAIN_MAX";
  if (*filled == count_entries (self))
    return table->data ? "there are more entries than LUT_3D_SIZE allows"
                       : "LUT_3D_SIZE must come first";
  if (!read_numbers (line, (gfloat *) table->data + 4 * *filled, 3))
    return "an entry is three numbers, with decimal points and spaces between them";
  (*filled)++;
  return NULL;
}

static gboolean
parse (CudaRingCubeFile *self, const gchar *path, gchar *text, GError **error)
{
  gsize filled = 0;

  for (guint number = 1; text; number++) {
    const gchar *fault = read_line (self, strsep (&text, "\n"), &filled);

    if (fault)
      return cudaring_fail (error, CUDARING_ERROR_INVALID, "%s:%u: %s.", path, number, fault);
  }
  if (filled == 0 || filled < count_entries (self))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "%s ends after %zu entries, which is too few for a LUT_3D_SIZE of %d.", path, filled,
        self->table.size);
  for (guint c = 0; c < 3; c++) {
    if (self->table.low[c] >= self->table.high[c])
      return cudaring_fail (
          error, CUDARING_ERROR_INVALID, "%s: DOMAIN_MIN must be below DOMAIN_MAX.", path);
  }
  return TRUE;
}

CudaRingCubeFile *
cudaring_cube_load (const gchar *path, GPtrArray *known, GError **error)
{
  g_autoptr (CudaRingCubeFile) self = g_atomic_rc_box_new0 (CudaRingCubeFile);
  GStatBuf status = {};

  g_stat (path, &status);
  self->identity = g_strdup_printf ("%s %ld %ld.%ld", path, (long) status.st_size,
      (long) status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  for (guint i = 0; known && i < known->len; i++) {
    CudaRingCubeFile *other = g_ptr_array_index (known, i);

    if (g_str_equal (other->identity, self->identity))
      return cudaring_cube_ref (other);
  }

  g_autofree gchar *text = cudaring_text_read (path, MAX_FILE, error);
  self->table = (CudaRingCube){ .high = { 1, 1, 1 } };
  return text && parse (self, path, text, error) ? g_steal_pointer (&self) : NULL;
}

CudaRingCubeFile *
cudaring_cube_ref (CudaRingCubeFile *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
cube_clear (gpointer data)
{
  CudaRingCubeFile *self = data;

  g_free ((gpointer) self->table.data);
  g_free (self->identity);
}

void
cudaring_cube_unref (CudaRingCubeFile *self)
{
  g_atomic_rc_box_release_full (self, cube_clear);
}
