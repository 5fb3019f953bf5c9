/* SPDX-License-Identifier: MIT */
/* The properties that elements share with each other, and with a program's readers and writers. */
#pragma once

#include <gst/gst.h>

#define CUDARING_DEFAULT_CHANNEL "default"
#define CUDARING_DEFAULT_DEADLINE (40 * GST_MSECOND)

#define CUDARING_PARAM_READY (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)
#define CUDARING_PARAM_PLAYING \
  (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)
#define CUDARING_PARAM_FIXED (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | G_PARAM_CONSTRUCT_ONLY)

GParamSpec *cudaring_param_channel (GParamFlags flags);
GParamSpec *cudaring_param_directory (GParamFlags flags);
GParamSpec *cudaring_param_device_id (GParamFlags flags);
GParamSpec *cudaring_param_stats (void);

/* A writer's */
GParamSpec *cudaring_param_ring_memory (GParamFlags flags);
GParamSpec *cudaring_param_slots (GParamFlags flags);
GParamSpec *cudaring_param_min_readers (GParamFlags flags);
GParamSpec *cudaring_param_permissions (GParamFlags flags);

/* A reader's */
GParamSpec *cudaring_param_delivery (GParamFlags flags);
GParamSpec *cudaring_param_on_eos (GParamFlags flags);
GParamSpec *cudaring_param_group (GParamFlags flags);
GParamSpec *cudaring_param_only_tag (GParamFlags flags);

/* A batch's */
GParamSpec *cudaring_param_regions (GParamFlags flags);
GParamSpec *cudaring_param_deadline (GParamFlags flags);

/* @type starts as 0, and @values must be static. */
GType cudaring_register_enum (gsize *type, const gchar *name, const GEnumValue *values);
