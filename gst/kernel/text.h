/* SPDX-License-Identifier: MIT */
/* The texts that kernels are made from: the project's own, and users' files. */
#pragma once

#include <glib.h>

/* A file of kernels/, or NULL */
const gchar *cudaring_text_get_builtin (const gchar *name);
/* The names of the built-in operations, in order */
GStrv cudaring_text_list_operations (void);

/* A regular file of at most @limit bytes. A 0 follows them. */
GBytes *cudaring_file_read (const gchar *path, gsize limit, GError **error);
/* As UTF-8 with no byte-order mark, and with lines that end in LF */
gchar *cudaring_text_read (const gchar *path, gsize limit, GError **error);
gchar *cudaring_text_clean (const gchar *text);
