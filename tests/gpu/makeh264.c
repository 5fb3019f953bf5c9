/* SPDX-License-Identifier: MIT */
/* usage: make-h264 FILE. Writes 40 frames of 640x360, for tests that decode a file. */
#include "h264.h"

int
main (int argc, char **argv)
{
  g_autoptr (GBytes) stream = h264_make_stream (640, 360, 40);

  return argc != 2 ||
      !g_file_set_contents (
          argv[1], g_bytes_get_data (stream, NULL), (gssize) g_bytes_get_size (stream), NULL);
}
