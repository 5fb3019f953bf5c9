/* SPDX-License-Identifier: MIT */
#include "cudaring/params.h"

#include "cudaring/channelwriter.h"
#include "cudaring/gstcudaringtypes.h"

GParamSpec *
cudaring_param_channel (GParamFlags flags)
{
  return g_param_spec_string ("channel", "Channel",
      "The channel's name: up to 64 letters, digits, '.', '_' and '-'", CUDARING_DEFAULT_CHANNEL,
      flags);
}

GParamSpec *
cudaring_param_directory (GParamFlags flags)
{
  return g_param_spec_string ("directory", "Directory",
      "The folder of channels (NULL = $CUDARING_DIR, or else a private one in the user's runtime "
      "directory)",
      NULL, flags);
}

GParamSpec *
cudaring_param_device_id (GParamFlags flags)
{
  return g_param_spec_int ("cuda-device-id", "CUDA device ID",
      "The GPU to use (-1 = the one that the frames are on, or the host if there is none)", -1,
      G_MAXINT, -1, flags);
}

GParamSpec *
cudaring_param_stats (void)
{
  return g_param_spec_boxed ("stats", "Statistics",
      "The device, the memory kind, counts of frames, and times in nanoseconds", GST_TYPE_STRUCTURE,
      G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
}

GParamSpec *
cudaring_param_ring_memory (GParamFlags flags)
{
  return g_param_spec_enum ("memory", "Memory", "Where the ring lies", GST_TYPE_CUDA_RING_MEMORY,
      GST_CUDA_RING_MEMORY_AUTO, flags);
}

GParamSpec *
cudaring_param_slots (GParamFlags flags)
{
  return g_param_spec_uint ("slots", "Slots", "The most frames in flight", 1, CUDARING_MAX_WINDOW,
      CUDARING_DEFAULT_SLOTS, flags);
}

GParamSpec *
cudaring_param_min_readers (GParamFlags flags)
{
  return g_param_spec_uint ("min-readers", "Minimum readers",
      "The readers that a stream that is not live waits for", 0, CUDARING_MAX_READERS,
      CUDARING_DEFAULT_MIN_READERS, flags);
}

GParamSpec *
cudaring_param_permissions (GParamFlags flags)
{
  return g_param_spec_uint ("permissions", "Permissions",
      "Who may connect, as a file mode: 0600 this user, 0660 the group too, 0666 anyone", 0, 0777,
      CUDARING_DEFAULT_PERMISSIONS, flags);
}

GParamSpec *
cudaring_param_delivery (GParamFlags flags)
{
  return g_param_spec_enum ("delivery", "Delivery", "What happens when this reader is slow",
      GST_TYPE_CUDA_RING_DELIVERY, GST_CUDA_RING_DELIVERY_AUTO, flags);
}

GParamSpec *
cudaring_param_on_eos (GParamFlags flags)
{
  return g_param_spec_enum ("on-eos", "On EOS", "What to do when the writer ends cleanly",
      GST_TYPE_CUDA_RING_ON_EOS, GST_CUDA_RING_ON_EOS_EOS, flags);
}

GParamSpec *
cudaring_param_group (GParamFlags flags)
{
  return g_param_spec_string ("group", "Group",
      "Readers with the same group share the frames, each going to one of them (NULL = none)", NULL,
      flags);
}

GParamSpec *
cudaring_param_only_tag (GParamFlags flags)
{
  return g_param_spec_int64 ("tag", "Tag", "Pass only the frames with this tag (-1 = all)",
      CUDARING_ANY_TAG, G_MAXUINT32, CUDARING_ANY_TAG, flags);
}

GParamSpec *
cudaring_param_regions (GParamFlags flags)
{
  return g_param_spec_boolean ("regions", "Regions",
      "Make a row of each region of interest, and not of each frame", FALSE, flags);
}

GParamSpec *
cudaring_param_deadline (GParamFlags flags)
{
  return g_param_spec_uint64 ("deadline", "Deadline",
      "How many nanoseconds a batch's first frame waits for the others", 0, 3600 * GST_SECOND,
      CUDARING_DEFAULT_DEADLINE, flags);
}

GType
cudaring_register_enum (gsize *type, const gchar *name, const GEnumValue *values)
{
  if (g_once_init_enter (type)) {
    GType registered = g_enum_register_static (name, values);

    /* A binding may ask for the type first. */
    if (gst_is_initialized ())
      gst_type_mark_as_plugin_api (registered, 0);
    g_once_init_leave (type, registered);
  }
  return *type;
}
