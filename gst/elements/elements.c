/* SPDX-License-Identifier: MIT */
#include "elements/elements.h"

#include "cudaring/record.h"
#include "device/route.h"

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

gboolean
cudaring_peer_prefers_cuda (GstPad *pad)
{
  g_autoptr (GstCaps) caps = gst_pad_peer_query_caps (pad, NULL);

  return gst_caps_get_size (caps) > 0 &&
      !gst_caps_features_is_any (gst_caps_get_features (caps, 0)) && cudaring_caps_are_cuda (caps);
}
