/* SPDX-License-Identifier: MIT */
/* `list` and `top`. */
#include "command.h"

#include <math.h>
#include <unistd.h>

#define ROW "%-*s  %-26s %-6s %-7s %8s %10s %7s %9s\n"

/* A channel whose writer cannot be asked has only a name and an error. */
static GPtrArray *
inspect_all (const gchar *pattern)
{
  GPtrArray *channels = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_structure_free);
  g_auto (GStrv) names = gst_cuda_ring_list_channels (pattern, command_directory);

  for (gchar **name = names; *name; name++) {
    g_autoptr (GError) error = NULL;
    GstStructure *channel = gst_cuda_ring_inspect_channel (*name, command_directory, &error);

    if (!channel && error->code != GST_CUDA_RING_ERROR_NOT_FOUND) {
      g_autofree gchar *text = g_utf8_make_valid (error->message, -1);

      channel = gst_structure_new (
          "channel", "name", G_TYPE_STRING, *name, "error", G_TYPE_STRING, text, NULL);
    }
    if (channel)
      g_ptr_array_add (channels, channel);
  }
  return channels;
}

static void
append_string (GString *json, const gchar *text)
{
  g_string_append (json, text ? "\"" : "null");
  for (const gchar *at = text; at && *at; at = g_utf8_next_char (at)) {
    gunichar2 *units = g_utf8_to_utf16 (at, g_utf8_next_char (at) - at, NULL, NULL, NULL);

    if (g_ascii_isprint (*at) && *at != '"' && *at != '\\')
      g_string_append_c (json, *at);
    else
      for (const gunichar2 *unit = units; unit && *unit; unit++)
        g_string_append_printf (json, "\\u%04x", *unit);
    g_free (units);
  }
  g_string_append (json, text ? "\"" : "");
}

static void append_structure (GString *json, const GstStructure *structure);

static void
append_value (GString *json, const GValue *value) /* NOLINT(misc-no-recursion) */
{
  g_autofree gchar *text = NULL;

  if (G_VALUE_HOLDS_STRING (value)) {
    append_string (json, g_value_get_string (value));
  } else if (GST_VALUE_HOLDS_CAPS (value)) {
    text = gst_value_get_caps (value) ? gst_caps_to_string (gst_value_get_caps (value)) : NULL;
    append_string (json, text);
  } else if (G_VALUE_HOLDS_DOUBLE (value)) {
    g_string_append_printf (
        json, "%.2f", isfinite (g_value_get_double (value)) ? g_value_get_double (value) : 0);
  } else if (GST_VALUE_HOLDS_ARRAY (value)) {
    g_string_append_c (json, '[');
    for (guint i = 0; i < gst_value_array_get_size (value); i++) {
      g_string_append (json, i ? ", " : "");
      append_structure (json, gst_value_get_structure (gst_value_array_get_value (value, i)));
    }
    g_string_append_c (json, ']');
  } else {
    g_string_append (json, text = gst_value_serialize (value));
  }
}

static void
append_structure (GString *json, const GstStructure *structure) /* NOLINT(misc-no-recursion) */
{
  for (gint i = 0; i < gst_structure_n_fields (structure); i++) {
    const gchar *name = gst_structure_nth_field_name (structure, i);

    g_string_append_printf (json, "%s\"%s\": ", i ? ", " : "{", name);
    append_value (json, gst_structure_get_value (structure, name));
  }
  g_string_append_c (json, '}');
}

static void
print_json (GPtrArray *channels)
{
  g_autoptr (GString) json = g_string_new ("[");

  for (guint i = 0; i < channels->len; i++)
    append_structure (g_string_append (json, i ? ",\n  " : "\n  "), channels->pdata[i]);
  g_print ("%s%s]\n", json->str, channels->len ? "\n" : "");
}

static gchar *
summarise (const GstCaps *caps)
{
  const GstStructure *structure = caps ? gst_caps_get_structure (caps, 0) : NULL;
  GstVideoInfo info;

  if (!structure)
    return g_strdup ("no frame yet");
  if (gst_structure_has_field (structure, "dims")) {
    g_autofree gchar *dims = gst_value_serialize (gst_structure_get_value (structure, "dims"));
    g_autoptr (GString) text = g_string_new (dims);

    g_string_replace (text, "(int)", "", 0);
    g_string_replace (text, " ", "", 0);
    return g_strjoin (" ", gst_structure_get_string (structure, "type"), text->str, NULL);
  }
  gst_video_info_from_caps (&info, caps);
  return g_strdup_printf ("%s %dx%d", GST_VIDEO_INFO_NAME (&info), info.width, info.height);
}

static void
print_readers (const GValue *readers)
{
  for (guint i = 0; i < gst_value_array_get_size (readers); i++) {
    const GstStructure *reader = gst_value_get_structure (gst_value_array_get_value (readers, i));
    const gchar *group = gst_structure_get_string (reader, "group");
    guint64 dropped;
    guint held;
    gint pid;

    gst_structure_get (reader, "pid", G_TYPE_INT, &pid, "held", G_TYPE_UINT, &held, "dropped",
        G_TYPE_UINT64, &dropped, NULL);
    g_print ("  pid %d, %s%s%s, holds %u, dropped %" G_GUINT64_FORMAT "\n", pid,
        gst_structure_get_string (reader, "delivery"), group ? ", group " : "", group ? group : "",
        held, dropped);
  }
}

static void
print_channel (const GstStructure *channel, gint width, gboolean with_readers)
{
  const gchar *name = gst_structure_get_string (channel, "name");
  const gchar *memory = gst_structure_get_string (channel, "memory");
  const GValue *readers = gst_structure_get_value (channel, "readers");
  gboolean live, ended;
  guint64 published, dropped;
  gdouble rate;
  gchar cells[4][24];

  if (!readers) {
    g_print ("%-*s  %s\n", width, name, gst_structure_get_string (channel, "error"));
    return;
  }
  gst_structure_get (channel, "live", G_TYPE_BOOLEAN, &live, "ended", G_TYPE_BOOLEAN, &ended,
      "published", G_TYPE_UINT64, &published, "dropped", G_TYPE_UINT64, &dropped, "rate",
      G_TYPE_DOUBLE, &rate, NULL);
  g_snprintf (cells[0], sizeof cells[0], "%.1f", rate);
  g_snprintf (cells[1], sizeof cells[1], "%" G_GUINT64_FORMAT, published);
  g_snprintf (cells[2], sizeof cells[2], "%u", gst_value_array_get_size (readers));
  g_snprintf (cells[3], sizeof cells[3], "%" G_GUINT64_FORMAT, dropped);

  g_autofree gchar *caps =
      summarise (gst_value_get_caps (gst_structure_get_value (channel, "caps")));
  const gchar *state = live ? "live" : "file";
  g_print (ROW, width, name, caps, memory ? memory : "-", ended ? "ended" : state, cells[0],
      cells[1], cells[2], cells[3]);
  if (with_readers)
    print_readers (readers);
}

static void
print_table (GPtrArray *channels, gboolean with_readers)
{
  gint width = strlen ("CHANNEL");

  for (guint i = 0; i < channels->len; i++)
    width = MAX (width, (gint) strlen (gst_structure_get_string (channels->pdata[i], "name")));
  g_print (
      ROW, width, "CHANNEL", "CAPS", "MEMORY", "STATE", "FRAMES/S", "FRAMES", "READERS", "DROPPED");
  for (guint i = 0; i < channels->len; i++)
    print_channel (channels->pdata[i], width, with_readers);
}

gboolean
command_list (gchar ***args, GError **error)
{
  gboolean as_json = FALSE;
  const GOptionEntry options[] = {
    { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print every field, as JSON", NULL },
    {},
  };

  if (!command_parse (args, "[PATTERN]", 0, 1, options, error))
    return FALSE;
  gst_init (NULL, NULL);

  g_autoptr (GPtrArray) channels = inspect_all ((*args)[1]);
  if (as_json)
    print_json (channels);
  else
    print_table (channels, FALSE);
  return TRUE;
}

gboolean
command_top (gchar ***args, GError **error)
{
  gint count = 0;
  const GOptionEntry options[] = {
    { "count", 'n', 0, G_OPTION_ARG_INT, &count, "Stop after this many tables", "N" },
    {},
  };

  if (!command_parse (args, "[PATTERN]", 0, 1, options, error))
    return FALSE;
  gst_init (NULL, NULL);
  for (gint i = 0; count <= 0 || i < count; i++) {
    g_usleep (i > 0 ? G_USEC_PER_SEC : 0);

    g_autoptr (GPtrArray) channels = inspect_all ((*args)[1]);
    if (isatty (STDOUT_FILENO))
      g_print ("\033[H\033[2J");
    else if (i > 0)
      g_print ("\n");
    print_table (channels, TRUE);
  }
  return TRUE;
}
