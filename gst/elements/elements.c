/* SPDX-License-Identifier: MIT */
#include "elements/elements.h"

#include "cudaring/record.h"
#include "device/route.h"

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
cudaring_param_route (void)
{
  static const GEnumValue values[] = {
    { CUDARING_ROUTE_AUTO, "Peer access where it works, and no transfer where none is needed",
        "auto" },
    { CUDARING_ROUTE_PEER, "Straight from GPU to GPU", "peer" },
    { CUDARING_ROUTE_HOST, "Through pinned host memory", "host" },
    { 0, NULL, NULL },
  };
  static gsize type;

  return g_param_spec_enum ("route", "Route",
      "How frames go from GPU to GPU; a forced route is taken even within one GPU",
      cudaring_register_enum (&type, "GstCudaRingRoute", values), CUDARING_ROUTE_AUTO,
      CUDARING_PARAM_READY);
}

GParamSpec *
cudaring_param_stats (void)
{
  return g_param_spec_boxed ("stats", "Statistics",
      "The device, the memory kind, counts of frames, and times in nanoseconds", GST_TYPE_STRUCTURE,
      G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
}

gboolean
cudaring_peer_prefers_cuda (GstPad *pad)
{
  g_autoptr (GstCaps) caps = gst_pad_peer_query_caps (pad, NULL);

  return gst_caps_get_size (caps) > 0 &&
      !gst_caps_features_is_any (gst_caps_get_features (caps, 0)) && cudaring_caps_are_cuda (caps);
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
