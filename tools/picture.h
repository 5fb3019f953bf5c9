/* SPDX-License-Identifier: MIT */
/* The demo's second half: a frame before and after pipelines/ripple.cu, side by side in a file. */
#pragma once

#include <glib.h>

/* The first frame of @uri, or of a test picture if that is NULL */
gboolean demo_save_picture (const gchar *uri, GError **error);
