/* SPDX-License-Identifier: MIT */
/* Checks of what frames carry, for any @transport: a part of a pipeline from a sink named `sink` to
 * a source. */
#pragma once

#include "rig.h"

#define GRAY "video/x-raw,format=GRAY8,width=16,height=16,framerate=30/1"

GstBuffer *gray_frame (void);
/* A query probe, for a sink that is to take any strides */
GstPadProbeReturn offer_video_meta (GstPad *pad, GstPadProbeInfo *info, gpointer unused);

/* Into system memory, system memory at any strides, or any memory, as @variant is 0, 1 or 2 */
void check_every_format (const gchar *transport, guint variant);

void check_times_flags_and_metas (const gchar *transport);
