/* SPDX-License-Identifier: MIT */
#include "kernel/chain.h"

#include "kernel/statements.h"
#include "kernel/text.h"
#include "ring/error.h"

#include <string.h>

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
    if (!cudaring_chain_add_statements (self, previous,
            &(CudaRingCode){ .name = file, .text = (gchar *) text }, call->settings, TRUE, error)) {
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

    if (!cudaring_chain_add_values (self, setting, error))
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
  cudaring_code_append_place (text, 1, code->name);
  self->kernel.code.text = g_strconcat (text->str, own, "\n", NULL);
  if (cudaring_code_mentions (own, "#\\s*include"))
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
  return !code || cudaring_chain_add_statements (self, previous, code, settings, FALSE, error);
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
