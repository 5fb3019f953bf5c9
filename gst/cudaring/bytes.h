/* SPDX-License-Identifier: MIT */
/* Structs and strings in a row, for another process on this machine. */
#pragma once

#include <gst/base/gstbytereader.h>
#include <string.h>

/* NULL is written as an empty string. */
static inline void
cudaring_bytes_put_string (GByteArray *bytes, const gchar *text)
{
  g_byte_array_append (bytes, (const guint8 *) (text ? text : ""), (text ? strlen (text) : 0) + 1);
}

static inline gboolean
cudaring_bytes_get (GstByteReader *reader, gpointer to, guint size)
{
  const guint8 *from;

  if (!gst_byte_reader_get_data (reader, size, &from))
    return FALSE;
  memcpy (to, from, size);
  return TRUE;
}

/* An interned string, or NULL for an empty one */
static inline gboolean
cudaring_bytes_get_name (GstByteReader *reader, const gchar **name)
{
  if (!gst_byte_reader_get_string (reader, name))
    return FALSE;
  *name = **name ? g_intern_string (*name) : NULL;
  return TRUE;
}
