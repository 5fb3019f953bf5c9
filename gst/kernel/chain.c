/* SPDX-License-Identifier: MIT */
#include "kernel/chain.h"

#include "kernel/syntax.h"
#include "kernel/text.h"
#include "ring/error.h"

#include <elf.h>
#include <string.h>

#define MAX_BINARY (256 << 20)
#define FATBIN_MAGIC 0xba55ed50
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

static gboolean
mentions (const gchar *text, const gchar *pattern)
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
    g_string_append_c (result, '\n');
  return FALSE;
}

/* So that no word or directive in a comment counts */
static gchar *
strip_comments (const gchar *text)
{
  g_autoptr (GRegex) regex =
      g_regex_new ("//[^\\n]*+|/\\*(?:[^*]++|\\*(?!/))*+\\*/|\"(?:[^\"\\\\\\n]++|\\\\.)*+\"",
          G_REGEX_RAW, 0, NULL);
  gchar *bare = g_regex_replace_eval (regex, text, -1, 0, 0, keep_newlines, NULL, NULL);

  return bare ? bare : g_strdup (text);
}

/* The path stays text, whatever is in it. */
static void
append_line_directive (GString *to, guint line, const gchar *file)
{
  g_string_append_printf (to, "\n#line %u \"", line);
  for (const gchar *at = file; *at; at++) {
    if (*at == '"' || *at == '\\')
      g_string_append_c (to, '\\');
    g_string_append_c (to, g_ascii_iscntrl (*at) ? ' ' : *at);
  }
  g_string_append (to, "\"\n");
}

static gboolean
add_values (CudaRingChain *chain, const CudaRingSetting *setting, GError **error)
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

  if (!claim_name (self, setting->name, error) || !add_values (self->chain, setting, error))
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
    self->laps || mentions (code, "^(?!#line).*\\bsample(_or_black)?\\b")
        ? (guint) CLAMP (self->samples, 1, 1e6)
        : 0,
    { (gint) CLAMP (self->cell[0], 0, MAX_CELL), (gint) CLAMP (self->cell[1], 0, MAX_CELL) },
    g_strdup (self->laps), !self->laps && mentions (code, "^(?!#line).*\\bprevious\\b") };
  self->laps = NULL;
  g_array_append_val (self->chain->stages, stage);
  self->chain->uses_regions |= mentions (code, "\\bfor_regions\\b");
  return TRUE;
}

/* "#pragma pass" starts a new stage. It may land in another kernel, so it gets the other directives
 * so far.
 */
static gboolean
read_stages (Reader *self, GStrv lines, GError **error)
{
  g_autoptr (GString) code = g_string_new (NULL), macros = g_string_new (NULL);
  gboolean in_macro = FALSE;

  append_line_directive (code, 1, self->file);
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
      append_line_directive (code, i + 2, self->file);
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

/* Unless it is built in, code that declares no parameter takes whichever are set. */
static gboolean
add_code (Reader reader, const gchar *text, gboolean built_in, GError **error)
{
  static const gchar *const refusals[][2] = {
    { "\\b__global__\\b", "a __global__ function. Set `kernel` to its name." },
    { "^\\s*#\\s*include",
        "an #include, which only a whole `kernel` may have. The maths functions are there without "
        "one." },
    { "\\b(void|bool|int|unsigned|float|double|pixel)\\s+\\w+\\s*\\([^;{}()]*\\)\\s*\\{",
        "a function, which only a whole `kernel` may have. Make it a macro." },
  };
  g_autofree gchar *bare = g_strchomp (strip_comments (text));
  g_auto (GStrv) lines = g_strsplit (bare, "\n", -1);
  g_autoptr (GPtrArray) known = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GString) params = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (refusals); i++) {
    if (mentions (bare, refusals[i][0]))
      return cudaring_fail (
          error, CUDARING_ERROR_INVALID, "%s has %s", reader.file, refusals[i][1]);
  }
  reader.known = known;
  reader.params = params;
  reader.samples = DEFAULT_SAMPLES;
  return read_declarations (&reader, lines, error) &&
      check_settings (&reader, !built_in && known->len == 0, error) &&
      read_stages (&reader, lines, error);
}

static gboolean
add_operations (
    CudaRingChain *self, const CudaRingChain *previous, const gchar *ops, GError **error)
{
  g_autoptr (GArray) calls = cudaring_parse_calls (ops, error);

  if (!calls)
    g_prefix_error (error, "In `ops`: ");
  for (guint i = 0; calls && i < calls->len; i++) {
    const CudaRingCall *call = &g_array_index (calls, CudaRingCall, i);
    g_autofree gchar *file = g_strconcat (call->name, ".cu", NULL);
    const gchar *text = cudaring_text_get_builtin (file);

    if (!text) {
      g_auto (GStrv) names = cudaring_text_list_operations ();
      g_autofree gchar *known = g_strjoinv (", ", names);

      return cudaring_fail (error, CUDARING_ERROR_INVALID,
          "There is no operation `%s`. The operations are: %s.", call->name, known);
    }
    if (!add_code (
            (Reader){
                .chain = self, .previous = previous, .file = file, .settings = call->settings },
            text, TRUE, error)) {
      g_prefix_error (error, "In `%s`: ", call->name);
      return FALSE;
    }
  }
  return calls != NULL;
}

static gboolean
add_kernel (CudaRingChain *self, const CudaRingRecipe *recipe, GArray *settings, GError **error)
{
  const CudaRingCode *code = recipe->code;
  const gchar *rest = recipe->kernel;
  g_autoptr (GString) text = g_string_new ("#define CUDARING_PARAM_NAMES");

  self->kernel.name = cudaring_read_name (&rest);
  if (!self->kernel.name || *rest)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "`kernel` must be a function's name, not \"%s\".", recipe->kernel);
  if (!code)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "`kernel` needs a `location` to find %s in.", recipe->kernel);

  self->kernel.in_place = recipe->in_place;
  self->kernel.first_value = self->n_values;
  self->kernel.code.name = g_strdup (code->name);
  self->kernel.code.read_at = code->read_at;
  for (guint i = 0; i < settings->len; i++) {
    const CudaRingSetting *setting = &g_array_index (settings, CudaRingSetting, i);

    if (!add_values (self, setting, error))
      return FALSE;
    g_string_append_printf (text, setting->is_list ? " float %s[%u];" : " float %s;", setting->name,
        setting->n_numbers);
  }
  if (code->binary) {
    self->kernel.code.binary = g_bytes_ref (code->binary);
    return TRUE;
  }

  /* The declaration gives the function C linkage. The user's own #include of the header, by
   * whatever path, is then not needed, and may not be found. */
  g_autoptr (GRegex) header = g_regex_new (
      "^[ \\t]*#[ \\t]*include.*cudaring-kernel\\.h.*$", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
  g_autofree gchar *own = g_regex_replace_literal (header, code->text, -1, 0, "", 0, NULL);
  g_string_append_printf (text, "\n%s\nextern \"C\" __global__ void %s (CudaRingFrames);",
      cudaring_text_get_builtin ("cudaring-kernel.h"), self->kernel.name);
  append_line_directive (text, 1, code->name);
  self->kernel.code.text = g_strconcat (text->str, own, "\n", NULL);
  if (mentions (own, "#\\s*include"))
    self->kernel.folder = g_path_get_dirname (code->name);
  return TRUE;
}

static gboolean
add_users_part (CudaRingChain *self, const CudaRingRecipe *recipe, const CudaRingChain *previous,
    GError **error)
{
  g_autoptr (GArray) settings = cudaring_parse_settings (recipe->params, error);
  const CudaRingCode *code = recipe->code;

  if (!settings) {
    g_prefix_error (error, "In `params`: ");
    return FALSE;
  }
  if (recipe->kernel)
    return add_kernel (self, recipe, settings, error);
  if (code && code->binary)
    return cudaring_fail (
        error, CUDARING_ERROR_INVALID, "Set `kernel` to the name of a function in %s.", code->name);
  if (code && strlen (code->text) > CUDARING_MAX_CODE)
    return cudaring_fail (
        error, CUDARING_ERROR_INVALID, "The code is over %d MiB.", CUDARING_MAX_CODE >> 20);
  return !code ||
      add_code (
          (Reader){ .chain = self, .previous = previous, .file = code->name, .settings = settings },
          code->text, FALSE, error);
}

static void
stage_clear (gpointer data)
{
  CudaRingStage *stage = data;

  g_free (stage->params);
  g_free (stage->code);
  g_free (stage->laps);
}

CudaRingChain *
cudaring_chain_new (const CudaRingRecipe *recipe, const CudaRingChain *previous, GError **error)
{
  g_autoptr (CudaRingChain) self = g_atomic_rc_box_new0 (CudaRingChain);

  self->stages = g_array_new (FALSE, FALSE, sizeof (CudaRingStage));
  g_array_set_clear_func (self->stages, stage_clear);
  self->cubes = g_ptr_array_new_with_free_func ((GDestroyNotify) cudaring_cube_unref);
  return add_operations (self, previous, recipe->ops, error) &&
          add_users_part (self, recipe, previous, error)
      ? g_steal_pointer (&self)
      : NULL;
}

CudaRingChain *
cudaring_chain_ref (CudaRingChain *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
chain_clear (gpointer data)
{
  CudaRingChain *self = data;

  g_array_unref (self->stages);
  g_ptr_array_unref (self->cubes);
  g_free (self->kernel.name);
  g_free (self->kernel.folder);
  cudaring_code_clear (&self->kernel.code);
}

void
cudaring_chain_unref (CudaRingChain *self)
{
  g_atomic_rc_box_release_full (self, chain_clear);
}

gboolean
cudaring_chain_is_empty (const CudaRingChain *self)
{
  return self->stages->len == 0 && !self->kernel.name;
}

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
