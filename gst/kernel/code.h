/* SPDX-License-Identifier: MIT */
/* A user's code, as it is loaded and looked over. */
#pragma once

#include <glib.h>

#define CUDARING_MAX_CODE (1 << 20)

typedef struct {
  gchar *name;    /* for messages: the path, or "code" */
  gchar *text;    /* or */
  GBytes *binary; /* for .ptx, .cubin and .fatbin */
  gint64 read_at;
} CudaRingCode;

gboolean cudaring_code_load (CudaRingCode *code, const gchar *path, GError **error);
void cudaring_code_clear (CudaRingCode *code);

/* Whether the regular expression @pattern matches anywhere */
gboolean cudaring_code_mentions (const gchar *text, const gchar *pattern);
/* Every line keeps its number. */
gchar *cudaring_code_strip_comments (const gchar *text);
/* A #line directive. The path stays text, whatever is in it. */
void cudaring_code_append_place (GString *to, guint line, const gchar *file);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CudaRingCode, cudaring_code_clear)
