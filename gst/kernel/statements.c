/* SPDX-License-Identifier: MIT */
#include "kernel/statements.h"

#include "ring/error.h"

#include <string.h>

/* Where code does not say: enough to get a pass of its own after anything costly */
#define DEFAULT_SAMPLES 9
#define MAX_CELL 8

/* One operation's file, or the user's, as it is read */
typedef struct {
  CudaRingChain *chain;
  const CudaRingChain *previous;
  const gchar *file;
  GArray *settings;
  GString *params; /* their declarations */
  GPtrArray *known;
  gfloat samples, cell[2]; /* as last declared */
  const gchar *laps;       /* of this stage */
} Reader;

gboolean
cudaring_chain_add_values (CudaRingChain *chain, const CudaRingSetting *setting, GError **error)
{
  if (setting->text)
    return cudaring_fail (error, CUDARING_ERROR_INVALID, "`%s` must be a number, not \"%s\".",
        setting->name, setting->text);
  if (chain->n_values + setting->n_numbers > CUDARING_MAX_PARAMS)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "The parameters come to over %d numbers. Split the work between two filters.",
        CUDARING_MAX_PARAMS);
  memcpy (chain->values + chain->n_values, setting->numbers, setting->n_numbers * sizeof (gfloat));
  chain->n_values += setting->n_numbers;
  return TRUE;
}

static gboolean
claim_name (Reader *self, const gchar *name, GError **error)
{
  static const gchar *const taken[] = { "r", "g", "b", "a", "x", "y", "width", "height", "t",
    "frame", "previous", NULL };

  if (g_strv_contains (taken, name))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "The code already has a `%s`. Give the parameter another name.", name);
  g_ptr_array_add (self->known, g_strdup (name));
  return TRUE;
}

static gboolean
declare_numbers (Reader *self, const CudaRingSetting *setting, GError **error)
{
  guint first = self->chain->n_values;

  if (!claim_name (self, setting->name, error) ||
      !cudaring_chain_add_values (self->chain, setting, error))
    return FALSE;
  g_string_append_printf (
      self->params, "const float %s%s = {", setting->name, setting->is_list ? "[]" : "");
  for (guint i = first; i < self->chain->n_values; i++)
    g_string_append_printf (
        self->params, "%s cudaring->frames.params.values[%u]", i > first ? "," : "", i);
  g_string_append (self->params, " }; ");
  return TRUE;
}

static gboolean
declare_cube (Reader *self, const gchar *name, GError **error)
{
  const CudaRingSetting *setting = cudaring_settings_find (self->settings, name);
  GPtrArray *cubes = self->chain->cubes;

  if (!setting || !setting->text)
    return cudaring_fail (error, CUDARING_ERROR_INVALID, "`%s` must name a .cube file.", name);
  if (cubes->len == CUDARING_MAX_CUBES)
    return cudaring_fail (error, CUDARING_ERROR_INVALID, "A filter takes up to %d look-up tables.",
        CUDARING_MAX_CUBES);

  CudaRingCubeFile *cube =
      cudaring_cube_load (setting->text, self->previous ? self->previous->cubes : NULL, error);
  if (!cube)
    return FALSE;
  g_string_append_printf (
      self->params, "const CudaRingCube %s = cudaring->cubes[%u]; ", name, cubes->len);
  g_ptr_array_add (cubes, cube);
  return claim_name (self, name, error);
}

static gboolean
get_limit (GArray *declaration, const gchar *name, gfloat *limit)
{
  const CudaRingSetting *setting = cudaring_settings_find (declaration, name);

  if (!setting || setting->n_numbers != 1 || setting == (CudaRingSetting *) declaration->data)
    return FALSE;
  *limit = setting->numbers[0];
  return TRUE;
}

/* @rest follows "#pragma param". */
static gboolean
declare_param (Reader *self, const gchar *rest, guint line, GError **error)
{
  g_autoptr (GArray) declaration = cudaring_parse_settings (rest, NULL);
  gfloat low = -G_MAXFLOAT, high = G_MAXFLOAT;

  if (!declaration ||
      declaration->len !=
          1U + get_limit (declaration, "min", &low) + get_limit (declaration, "max", &high))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "%s:%u: write #pragma param NAME = DEFAULT, and then \", min = LOW, max = HIGH\" if there "
        "are limits.",
        self->file, line);

  const CudaRingSetting *usual = (CudaRingSetting *) declaration->data;
  const CudaRingSetting *setting = cudaring_settings_find (self->settings, usual->name);
  if (!setting)
    setting = usual;
  if (usual->is_list && setting->n_numbers != usual->n_numbers)
    return cudaring_fail (error, CUDARING_ERROR_INVALID, "`%s` must be a [list] of %u numbers.",
        usual->name, usual->n_numbers);
  if (setting->is_list != usual->is_list)
    return cudaring_fail (error, CUDARING_ERROR_INVALID, "`%s` must be %s.", usual->name,
        usual->is_list ? "a [list]" : "one number");

  for (guint i = 0; i < setting->n_numbers; i++) {
    if (setting->numbers[i] < low || setting->numbers[i] > high)
      return cudaring_fail (error, CUDARING_ERROR_INVALID, "`%s` must be from %g to %g, not %g.",
          usual->name, low, high, setting->numbers[i]);
  }
  return declare_numbers (self, setting, error);
}

/* The word after "#pragma", with *@line moved past it, or NULL */
static gchar *
read_pragma (const gchar **line)
{
  *line += strspn (*line, " \t");
  if (!g_str_has_prefix (*line, "#pragma"))
    return NULL;
  *line += strlen ("#pragma");
  return cudaring_read_name (line);
}

static gboolean
read_declarations (Reader *self, GStrv lines, GError **error)
{
  static const gchar *const pragmas[] = { "param", "cube", "pass", "samples", "cell", "laps",
    "unroll", "GCC", "clang", NULL };

  for (guint i = 0; lines[i]; i++) {
    const gchar *rest = lines[i];
    g_autofree gchar *word = read_pragma (&rest);
    g_autofree gchar *cube = g_strcmp0 (word, "cube") == 0 ? cudaring_read_name (&rest) : NULL;

    if (word && !g_strv_contains (pragmas, word))
      return cudaring_fail (error, CUDARING_ERROR_INVALID,
          "%s:%u: there is no #pragma %s. There are param, cube, pass, samples, cell and laps.",
          self->file, i + 1, word);
    if (g_strcmp0 (word, "param") == 0 && !declare_param (self, rest, i + 1, error))
      return FALSE;
    if (cube && !declare_cube (self, cube, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
check_settings (Reader *self, gboolean takes_any, GError **error)
{
  for (guint i = 0; i < self->settings->len; i++) {
    const CudaRingSetting *setting = &g_array_index (self->settings, CudaRingSetting, i);

    if (takes_any && !declare_numbers (self, setting, error))
      return FALSE;
    if (g_ptr_array_find_with_equal_func (self->known, setting->name, g_str_equal, NULL))
      continue;

    g_ptr_array_add (self->known, NULL);
    g_autofree gchar *known = g_strjoinv (", ", (gchar **) self->known->pdata);
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "There is no parameter `%s`. The parameters are: %s.", setting->name,
        *known ? known : "none");
  }
  return TRUE;
}

static gboolean
add_stage (Reader *self, const gchar *code, GError **error)
{
  if (self->chain->stages->len == CUDARING_MAX_STAGES)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "A filter takes up to %d operations and passes.", CUDARING_MAX_STAGES);

  CudaRingStage stage = { g_strdup (self->params->str), g_strdup (code),
    self->laps || cudaring_code_mentions (code, "^(?!#line).*\\bsample(_or_black)?\\b")
        ? (guint) CLAMP (self->samples, 1, 1e6)
        : 0,
    { (gint) CLAMP (self->cell[0], 0, MAX_CELL), (gint) CLAMP (self->cell[1], 0, MAX_CELL) },
    g_strdup (self->laps),
    !self->laps && cudaring_code_mentions (code, "^(?!#line).*\\bprevious\\b") };
  self->laps = NULL;
  g_array_append_val (self->chain->stages, stage);
  self->chain->uses_regions |= cudaring_code_mentions (code, "\\bfor_regions\\b");
  return TRUE;
}

/* "#pragma pass" starts a new stage. It may land in another kernel, so it gets the other directives
 * so far. */
static gboolean
read_stages (Reader *self, GStrv lines, GError **error)
{
  g_autoptr (GString) code = g_string_new (NULL), macros = g_string_new (NULL);
  gboolean in_macro = FALSE;

  cudaring_code_append_place (code, 1, self->file);
  for (guint i = 0; lines[i]; i++) {
    const gchar *rest = lines[i];
    g_autofree gchar *word = read_pragma (&rest);

    if (g_strcmp0 (word, "laps") == 0)
      self->laps = rest;
    if (g_strcmp0 (word, "samples") == 0)
      cudaring_read_number (&rest, &self->samples);
    if (g_strcmp0 (word, "cell") == 0 && cudaring_read_number (&rest, &self->cell[0]))
      cudaring_read_number (&rest, &self->cell[1]);
    if (g_strcmp0 (word, "pass") == 0) {
      if (!add_stage (self, code->str, error))
        return FALSE;
      g_string_assign (code, macros->str);
      cudaring_code_append_place (code, i + 2, self->file);
      continue;
    }
    g_string_append_printf (code, lines[i + 1] ? "%s\n" : "%s", lines[i]);
    if (in_macro || (!word && rest[0] == '#')) {
      g_string_append_printf (macros, "%s\n", lines[i]);
      in_macro = g_str_has_suffix (lines[i], "\\");
    }
  }
  return add_stage (self, code->str, error);
}

gboolean
cudaring_chain_add_statements (CudaRingChain *chain, const CudaRingChain *previous,
    const CudaRingCode *code, GArray *settings, gboolean built_in, GError **error)
{
  static const gchar *const refusals[][2] = {
    { "\\b__global__\\b", "a __global__ function. Set `kernel` to its name." },
    { "^\\s*#\\s*include",
        "an #include, which only a whole `kernel` may have. The maths functions are there without "
        "one." },
    { "\\b(void|bool|int|unsigned|float|double|pixel)\\s+\\w+\\s*\\([^;{}()]*\\)\\s*\\{",
        "a function, which only a whole `kernel` may have. Make it a macro." },
  };
  g_autofree gchar *bare = g_strchomp (cudaring_code_strip_comments (code->text));
  g_auto (GStrv) lines = g_strsplit (bare, "\n", -1);
  g_autoptr (GPtrArray) known = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GString) params = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (refusals); i++) {
    if (cudaring_code_mentions (bare, refusals[i][0]))
      return cudaring_fail (error, CUDARING_ERROR_INVALID, "%s has %s", code->name, refusals[i][1]);
  }

  Reader reader = { chain, previous, code->name, settings, params, known,
    .samples = DEFAULT_SAMPLES };
  return read_declarations (&reader, lines, error) &&
      check_settings (&reader, !built_in && known->len == 0, error) &&
      read_stages (&reader, lines, error);
}
