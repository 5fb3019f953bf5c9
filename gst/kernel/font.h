/* SPDX-License-Identifier: MIT */
/* Capital letters, digits and signs of 5x7 dots, for captions. */
#pragma once

#include <glib.h>

#define CUDARING_GLYPH_WIDTH 5

/* Column @column of an ASCII character, with the top dot in the low bit */
guint8 cudaring_font_get_column (gchar character, guint column);
