/* SPDX-License-Identifier: MIT */
#include "command.h"

#include <locale.h>

gchar *command_directory;

static const struct {
  const gchar *name;
  gboolean (*run) (gchar ***args, GError **error);
} commands[] = {
  { "list", command_list },
  { "top", command_top },
  { "snapshot", command_snapshot },
  { "doctor", command_doctor },
};

static const gchar usage[] =
    "usage: gst-cudaring COMMAND [--directory FOLDER] [--help]\n"
    "  list [--json] [PATTERN]   channels, with their caps, rate, readers and drops\n"
    "  top [PATTERN]             the same and each reader, once a second\n"
    "  snapshot CHANNEL FILE     saves the newest frame as .png or .jpg\n"
    "  doctor                    checks the driver, NVRTC, EGLStream and peer access\n";

gboolean
command_parse (gchar ***args, const gchar *operands, guint min, guint max,
    const GOptionEntry *options, GError **error)
{
  static const GOptionEntry common[] = {
    { "directory", 'd', 0, G_OPTION_ARG_FILENAME, &command_directory,
        "The folder of channels, in place of $CUDARING_DIR or the default", "FOLDER" },
    {},
  };
  g_autofree gchar *name = g_strconcat ("gst-cudaring ", **args, NULL);
  g_autoptr (GOptionContext) context = g_option_context_new (operands);

  g_set_prgname (name);
  g_option_context_add_main_entries (context, common, NULL);
  if (options)
    g_option_context_add_main_entries (context, options, NULL);
  if (!g_option_context_parse_strv (context, args, error))
    return FALSE;
  if (g_strv_length (*args) > min && g_strv_length (*args) <= max + 1)
    return TRUE;
  g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "usage: %s %s", name, operands);
  return FALSE;
}

gboolean
command_doctor (gchar ***args, GError **error)
{
  gboolean all_ok = TRUE;

  if (!command_parse (args, "", 0, 0, NULL, error))
    return FALSE;

  g_autolist (GstStructure) results = gst_cuda_ring_diagnose (command_directory);
  for (GList *result = results; result; result = result->next) {
    gboolean ok = FALSE;

    gst_structure_get_boolean (result->data, "ok", &ok);
    g_print ("%-7s  %-15s %s\n", ok ? "ok" : "MISSING",
        gst_structure_get_string (result->data, "subject"),
        gst_structure_get_string (result->data, "text"));
    all_ok &= ok;
  }
  return all_ok;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  setlocale (LC_CTYPE, "");
  for (guint i = 0; argc > 1 && i < G_N_ELEMENTS (commands); i++) {
    if (!g_str_equal (argv[1], commands[i].name))
      continue;

    g_auto (GStrv) args = g_strdupv (argv + 1);
    if (commands[i].run (&args, &error))
      return 0;
    if (error)
      g_printerr ("%s\n", error->message);
    return error && error->domain == G_OPTION_ERROR ? 2 : 1;
  }

  gboolean is_help =
      argc > 1 && g_strv_contains ((const gchar *const[]){ "help", "-h", "--help", NULL }, argv[1]);
  (is_help ? g_print : g_printerr) ("%s", usage);
  return is_help ? 0 : 2;
}
