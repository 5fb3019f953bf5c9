/* SPDX-License-Identifier: MIT */
#include "device/tensor.h"

/* GRAY8 under another address, by which a tensor's layout is known */
static GstVideoFormatInfo bytes_format;

static gpointer
describe_bytes (gpointer unused)
{
  bytes_format = *gst_video_format_get_info (GST_VIDEO_FORMAT_GRAY8);
  bytes_format.name = "tensor";
  return &bytes_format;
}

gboolean
cudaring_layout_is_tensor (const GstVideoInfo *layout)
{
  return layout->finfo == &bytes_format;
}

gboolean
cudaring_caps_are_tensor (const GstCaps *caps)
{
  return gst_structure_has_name (gst_caps_get_structure (caps, 0), CUDARING_TENSOR);
}

gboolean
cudaring_tensor_parse (CudaRingTensor *self, const GstStructure *structure)
{
  static const struct {
    const gchar *name;
    guint size;
  } types[] = {
    [CUDARING_TYPE_INTEGER] = { "uint8", 1 },
    [CUDARING_TYPE_FLOAT16] = { "float16", 2 },
    [CUDARING_TYPE_BFLOAT16] = { "bfloat16", 2 },
    [CUDARING_TYPE_FLOAT32] = { "float32", 4 },
  };
  const GValue *dims = gst_structure_get_value (structure, "dims");

  *self = (CudaRingTensor){ .n_dims = GST_VALUE_HOLDS_ARRAY (dims) ? gst_value_array_get_size (dims)
                                                                   : 0 };
  for (guint i = 0; i < G_N_ELEMENTS (types); i++) {
    if (g_strcmp0 (gst_structure_get_string (structure, "type"), types[i].name) == 0) {
      self->type = i;
      self->size = self->element_size = types[i].size;
    }
  }
  if (self->n_dims < 1 || self->n_dims > CUDARING_MAX_DIMS)
    return FALSE;
  for (guint i = 0; i < self->n_dims && self->size <= G_MAXINT; i++) {
    const GValue *dim = gst_value_array_get_value (dims, i);

    self->dims[i] = G_VALUE_HOLDS_INT (dim) ? MAX (g_value_get_int (dim), 0) : 0;
    self->size *= self->dims[i];
  }
  return self->size > 0 && self->size < G_MAXINT;
}

gboolean
cudaring_layout_from_caps (GstVideoInfo *layout, const GstCaps *caps)
{
  static GOnce once = G_ONCE_INIT;
  const GstStructure *structure = gst_caps_get_structure (caps, 0);
  CudaRingTensor tensor;

  if (!cudaring_caps_are_tensor (caps))
    return gst_video_info_from_caps (layout, caps);
  if (!cudaring_tensor_parse (&tensor, structure))
    return FALSE;

  gst_video_info_init (layout);
  layout->finfo = g_once (&once, describe_bytes, NULL);
  layout->width = layout->stride[0] = (gint) tensor.size;
  layout->height = 1;
  layout->size = tensor.size;
  gst_structure_get_fraction (structure, "framerate", &layout->fps_n, &layout->fps_d);
  return TRUE;
}
