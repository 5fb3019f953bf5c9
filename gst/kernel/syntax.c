/* SPDX-License-Identifier: MIT */
#include "kernel/syntax.h"

#include "ring/error.h"

#include <math.h>
#include <string.h>

#define SPACES " \t\r\n"

static gboolean
skip (const gchar **text, gchar character)
{
  *text += strspn (*text, SPACES);
  if (**text != character)
    return FALSE;
  *text += character != '\0';
  return TRUE;
}

gboolean
cudaring_read_number (const gchar **text, gfloat *number)
{
  gchar *end;
  gdouble value = g_ascii_strtod (*text, &end);

  if (end == *text || !(fabs (value) <= G_MAXFLOAT))
    return FALSE;
  *number = (gfloat) value;
  *text = end + (*end == 'f');
  return TRUE;
}

gchar *
cudaring_read_name (const gchar **text)
{
  const gchar *start = *text += strspn (*text, SPACES);

  if (!g_ascii_isalpha (*start) && *start != '_')
    return NULL;
  while (g_ascii_isalnum (**text) || **text == '_')
    (*text)++;
  return g_strndup (start, *text - start);
}

static gboolean
read_list (const gchar **text, CudaRingSetting *setting)
{
  do {
    if (setting->n_numbers == G_N_ELEMENTS (setting->numbers) ||
        !cudaring_read_number (text, &setting->numbers[setting->n_numbers]))
      return FALSE;
    setting->n_numbers++;
  } while (skip (text, ','));
  return TRUE;
}

static gboolean
read_value (const gchar **text, CudaRingSetting *setting)
{
  setting->is_list = skip (text, '[');
  if (setting->is_list)
    return read_list (text, setting) && skip (text, ']');

  const gchar *start = *text, *end = start;
  if (*start == '"' || *start == '\'') {
    end = strchr (start + 1, *start);
    if (!end)
      return FALSE;
    setting->text = g_strndup (start + 1, end - start - 1);
    *text = end + 1;
  } else if (cudaring_read_number (&end, setting->numbers) && strchr (SPACES ",)", *end)) {
    setting->n_numbers = 1;
    *text = end;
  } else {
    *text += strcspn (start, ",)");
    setting->text = g_strchomp (g_strndup (start, *text - start));
  }
  return *text > start;
}

static void
setting_clear (gpointer data)
{
  CudaRingSetting *setting = data;

  g_free (setting->name);
  g_free (setting->text);
}

static GArray *
settings_new (void)
{
  GArray *settings = g_array_new (FALSE, TRUE, sizeof (CudaRingSetting));

  g_array_set_clear_func (settings, setting_clear);
  return settings;
}

CudaRingSetting *
cudaring_settings_find (GArray *settings, const gchar *name)
{
  for (guint i = 0; i < settings->len; i++) {
    if (g_strcmp0 (g_array_index (settings, CudaRingSetting, i).name, name) == 0)
      return &g_array_index (settings, CudaRingSetting, i);
  }
  return NULL;
}

static gboolean
expected (const gchar *what, const gchar *at, GError **error)
{
  g_autofree gchar *rest = g_utf8_make_valid (at, (gssize) MIN (strlen (at), 40));

  return *at ? cudaring_fail (error, CUDARING_ERROR_INVALID, "Expected %s at \"%s\".", what, rest)
             : cudaring_fail (error, CUDARING_ERROR_INVALID, "Expected %s at the end.", what);
}

static gboolean
read_settings (const gchar **text, gchar closer, GArray *settings, GError **error)
{
  while (!skip (text, closer)) {
    const gchar *start = *text;
    g_autofree gchar *name = cudaring_read_name (text);

    if (!name || !skip (text, '='))
      return expected (closer ? "name=value or \")\"" : "name=value", start, error);
    if (cudaring_settings_find (settings, name))
      return cudaring_fail (error, CUDARING_ERROR_INVALID, "`%s` is set twice.", name);
    if (settings->len == CUDARING_MAX_PARAMS)
      return cudaring_fail (
          error, CUDARING_ERROR_INVALID, "There are over %d parameters.", CUDARING_MAX_PARAMS);

    g_array_set_size (settings, settings->len + 1);
    CudaRingSetting *setting = &g_array_index (settings, CudaRingSetting, settings->len - 1);
    setting->name = g_steal_pointer (&name);
    if (!read_value (text, setting))
      return expected ("a number, a [list] or a file name", *text, error);
    skip (text, ',');
  }
  return TRUE;
}

GArray *
cudaring_parse_settings (const gchar *text, GError **error)
{
  g_autoptr (GArray) settings = settings_new ();

  return !text || read_settings (&text, '\0', settings, error) ? g_steal_pointer (&settings) : NULL;
}

static void
call_clear (gpointer data)
{
  CudaRingCall *call = data;

  g_free (call->name);
  g_array_unref (call->settings);
}

GArray *
cudaring_parse_calls (const gchar *text, GError **error)
{
  g_autoptr (GArray) calls = g_array_new (FALSE, FALSE, sizeof (CudaRingCall));

  g_array_set_clear_func (calls, call_clear);
  while (text && !skip (&text, '\0')) {
    CudaRingCall call = { cudaring_read_name (&text), settings_new () };

    g_array_append_val (calls, call);
    if (!call.name) {
      expected ("an operation, such as blur(sigma=2),", text, error);
      return NULL;
    }
    if (skip (&text, '(') && !read_settings (&text, ')', call.settings, error))
      return NULL;
    skip (&text, ',');
  }
  return g_steal_pointer (&calls);
}

gboolean
cudaring_parse_triple (const gchar *text, gfloat numbers[3])
{
  CudaRingSetting list = { .n_numbers = 0 };

  if (!text || !read_list (&text, &list) || !skip (&text, '\0') ||
      (list.n_numbers != 1 && list.n_numbers != 3))
    return FALSE;
  for (guint i = 0; i < 3; i++)
    numbers[i] = list.numbers[i % list.n_numbers];
  return TRUE;
}
