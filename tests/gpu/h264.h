/* SPDX-License-Identifier: MIT */
/* An H.264 stream of noise, made without an encoder, which many GPUs lack. */
#pragma once

#include <glib.h>

/* Every macroblock is stored raw. @width and @height are even. */
GBytes *h264_make_stream (guint width, guint height, guint n_frames);
