/* SPDX-License-Identifier: MIT */
#include "elements/elements.h"

GParamSpec *
cudaring_param_channel (void)
{
  return g_param_spec_string ("channel", "Channel",
      "The channel's name: up to 64 letters, digits, '.', '_' and '-'", CUDARING_DEFAULT_CHANNEL,
      CUDARING_PARAM_PLAYING);
}

GParamSpec *
cudaring_param_directory (void)
{
  return g_param_spec_string ("directory", "Directory",
      "The folder of channels (NULL = $CUDARING_DIR, or else a private one in the user's runtime "
      "directory)",
      NULL, CUDARING_PARAM_READY);
}

GParamSpec *
cudaring_param_device_id (void)
{
  return g_param_spec_int ("cuda-device-id", "CUDA device ID",
      "The GPU to use (-1 = the one that the frames are on, or the host if there is none)", -1,
      G_MAXINT, -1, CUDARING_PARAM_READY);
}

GParamSpec *
cudaring_param_stats (void)
{
  return g_param_spec_boxed ("stats", "Statistics",
      "The device, the memory kind, counts of frames, and times in nanoseconds", GST_TYPE_STRUCTURE,
      G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
}

GType
cudaring_register_enum (gsize *type, const gchar *name, const GEnumValue *values)
{
  if (g_once_init_enter (type)) {
    GType registered = g_enum_register_static (name, values);

    gst_type_mark_as_plugin_api (registered, 0);
    g_once_init_leave (type, registered);
  }
  return *type;
}
