/* SPDX-License-Identifier: MIT */
/* The parts of gst-cudaring. Each takes its own arguments, after its name. */
#pragma once

#include <gst/cudaring/cudaring.h>

/* A command that fails with no error has said why. */
gboolean command_list (gchar ***args, GError **error);
gboolean command_top (gchar ***args, GError **error);
gboolean command_snapshot (gchar ***args, GError **error);
gboolean command_doctor (gchar ***args, GError **error);

/* Set by command_parse() */
extern gchar *command_directory;

/* Leaves the command's name and from @min to @max operands in @args. @options may be NULL. */
gboolean command_parse (gchar ***args, const gchar *operands, guint min, guint max,
    const GOptionEntry *options, GError **error);
