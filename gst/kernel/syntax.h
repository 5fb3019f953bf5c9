/* SPDX-License-Identifier: MIT */
/* The syntax of `ops` and `params`:
 *
 *   calls    = name [ "(" settings ")" ] { "," calls }
 *   settings = name "=" value { "," settings }
 *   value    = number | "[" number { "," number } "]" | a file name, in quotes if need be */
#pragma once

#include "kernel/args.h"

#include <glib.h>

typedef struct {
  gchar *name;
  gchar *text; /* the value, if it is not numbers */
  gboolean is_list;
  guint n_numbers;
  gfloat numbers[CUDARING_MAX_PARAMS];
} CudaRingSetting;

typedef struct {
  gchar *name;
  GArray *settings;
} CudaRingCall;

/* Each moves *@text past what it has read, and past spaces before that. */
gboolean cudaring_read_number (const gchar **text, gfloat *number);
gchar *cudaring_read_name (const gchar **text);

CudaRingSetting *cudaring_settings_find (GArray *settings, const gchar *name);

/* Of CudaRingSetting, and of CudaRingCall. @text may be NULL. */
GArray *cudaring_parse_settings (const gchar *text, GError **error);
GArray *cudaring_parse_calls (const gchar *text, GError **error);
/* One number for all three, or three with commas between them */
gboolean cudaring_parse_triple (const gchar *text, gfloat numbers[3]);
