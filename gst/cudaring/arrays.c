/* SPDX-License-Identifier: MIT */
#include "cudaring/arrays.h"

#include "cudaring/handle.h"
#include "device/layout.h"
#include "device/tensor.h"

static void
describe_tensor (const GstCaps *caps, GstCudaRingArray *array)
{
  CudaRingTensor tensor;

  cudaring_tensor_parse (&tensor, gst_caps_get_structure (caps, 0));
  array->type = (GstCudaRingDataType) tensor.type;
  array->n_dims = tensor.n_dims;
  for (gint64 i = tensor.n_dims, stride = tensor.element_size; i-- > 0; stride *= tensor.dims[i]) {
    array->shape[i] = tensor.dims[i];
    array->strides[i] = stride;
  }
}

/* The bytes of an element, or 0 unless each sample of the plane is one of its own */
static guint
get_sample_size (const GstVideoInfo *layout, guint plane, guint *pixel_size)
{
  const GstVideoFormatInfo *format = layout->finfo;
  gint components[GST_VIDEO_MAX_COMPONENTS];
  guint n_components = 0;

  if (format->flags &
      (GST_VIDEO_FORMAT_FLAG_COMPLEX | GST_VIDEO_FORMAT_FLAG_TILED | GST_VIDEO_FORMAT_FLAG_PALETTE))
    return 0;
  gst_video_format_info_component (format, plane, components);
  while (n_components < GST_VIDEO_MAX_COMPONENTS && components[n_components] >= 0)
    n_components++;

  guint size = (format->depth[components[0]] + 7) / 8;
  *pixel_size = format->pixel_stride[components[0]];
  return *pixel_size >= n_components * size &&
          (size == 1 || (size == 2 && GST_VIDEO_FORMAT_INFO_IS_LE (format)))
      ? size
      : 0;
}

void
cudaring_array_of_plane (const GstCaps *caps, const GstVideoInfo *layout, guint8 *data, guint index,
    GstCudaRingArray *array)
{
  CudaRingPlane plane = cudaring_layout_get_plane (layout, index);
  guint pixel_size, size = get_sample_size (layout, index, &pixel_size);

  array->data = data + plane.offset;
  if (cudaring_layout_is_tensor (layout)) {
    describe_tensor (caps, array);
    return;
  }
  if (size == 0)
    pixel_size = size = 1;
  array->type = size == 2 ? GST_CUDA_RING_DATA_TYPE_UINT16 : GST_CUDA_RING_DATA_TYPE_UINT8;
  array->n_dims = pixel_size > size ? 3 : 2;
  array->shape[0] = (gint64) plane.rows;
  array->shape[1] = (gint64) (plane.width / pixel_size);
  array->shape[2] = pixel_size / size;
  array->strides[0] = plane.stride;
  array->strides[1] = pixel_size;
  array->strides[2] = size;
}

static gboolean
has_even_planes (const GstVideoInfo *layout)
{
  for (guint i = 1; i < GST_VIDEO_INFO_N_PLANES (layout); i++) {
    if (layout->stride[i] != layout->stride[0] ||
        (gssize) (layout->offset[1] - layout->offset[0]) <= 0 ||
        layout->offset[i] - layout->offset[i - 1] != layout->offset[1] - layout->offset[0])
      return FALSE;
  }
  return TRUE;
}

gboolean
cudaring_array_of_frame (const GstCaps *caps, const GstVideoInfo *layout, guint8 *data,
    GstCudaRingArray *array, GError **error)
{
  guint n_planes = GST_VIDEO_INFO_N_PLANES (layout);

  if (GST_VIDEO_INFO_IS_YUV (layout) || get_sample_size (layout, 0, &(guint){ 0 }) == 0 ||
      !has_even_planes (layout))
    return cudaring_refuse (error, NOT_AN_ARRAY,
        "A frame of %s is not one array. Take each of `frame.planes` (in C, "
        "gst_cuda_ring_frame_get_plane), or get RGB: put `cudaringfilter ! "
        "video/x-raw(ANY),format=RGB` or `cudaringfilter ! tensor/strided(ANY)` before the "
        "channel's sink, or in a relay to a second channel.",
        GST_VIDEO_INFO_NAME (layout));

  cudaring_array_of_plane (caps, layout, data, 0, array);
  if (n_planes > 1) {
    memmove (array->shape + 1, array->shape, 2 * sizeof array->shape[0]);
    memmove (array->strides + 1, array->strides, 2 * sizeof array->strides[0]);
    array->n_dims = 3;
    array->shape[0] = n_planes;
    array->strides[0] = (gint64) (layout->offset[1] - layout->offset[0]);
  }
  return TRUE;
}

static gchar *
describe (const GstCudaRingArray *array)
{
  GString *text = g_string_new (gst_cuda_ring_data_type_get_name (array->type));

  for (guint i = 0; i < array->n_dims; i++)
    g_string_append_printf (text, "%s%" G_GINT64_FORMAT, i ? ", " : " (", array->shape[i]);
  return g_string_free (g_string_append (text, array->n_dims ? ")" : ""), FALSE);
}

static gboolean
check_sound (const GstCudaRingArray *array, GError **error)
{
  gboolean ok = array->data && array->type <= GST_CUDA_RING_DATA_TYPE_UINT16 &&
      array->n_dims >= 1 && array->n_dims <= GST_CUDA_RING_MAX_DIMS;

  for (guint i = 0; ok && i < array->n_dims; i++)
    ok = array->shape[i] >= 1 && array->shape[i] <= G_MAXINT;
  return ok ||
      cudaring_refuse (error, INVALID, "An array must have 1 to %d dimensions, and none of size 0.",
          GST_CUDA_RING_MAX_DIMS);
}

/* The first @n_free dimensions may have gaps. A last one of size 1, as in gray, may be added. */
static gboolean
check_like (const GstCudaRingArray *array, const GstCudaRingArray *model, guint n_free,
    const GstVideoInfo *layout, GError **error)
{
  guint n_dims = array->n_dims;

  if (n_dims == model->n_dims + 1 && array->shape[n_dims - 1] == 1)
    n_dims--;
  if (array->type != model->type || n_dims != model->n_dims ||
      memcmp (array->shape, model->shape, n_dims * sizeof array->shape[0]) != 0) {
    g_autofree gchar *has = describe (array), *needs = describe (model);

    return cudaring_refuse (error, INVALID, "An array is %s, where this %s frame has %s.", has,
        GST_VIDEO_INFO_NAME (layout), needs);
  }

  for (gint64 i = n_dims, size = gst_cuda_ring_data_type_get_size (array->type); i-- > 0;) {
    gint64 stride = array->shape[i] > 1 ? array->strides[i] : size;

    if (i < n_free ? stride < size || stride > G_MAXINT : stride != size)
      return cudaring_refuse (error, INVALID,
          "An array's elements are out of order, as after a transpose, a flip or a slice with a "
          "step. Make it contiguous first.");
    size += stride * (array->shape[i] - 1);
  }
  return TRUE;
}

guint8 *
cudaring_arrays_to_layout (const GstCudaRingArray *arrays, guint n_arrays, const GstCaps *caps,
    GstVideoInfo *layout, GError **error)
{
  guint n_planes = GST_VIDEO_INFO_N_PLANES (layout), rows_dim = n_arrays < n_planes;
  guint8 *starts[GST_VIDEO_MAX_PLANES], *base = NULL;
  gboolean is_tensor = cudaring_layout_is_tensor (layout);
  GstCudaRingArray model;

  if (n_arrays != n_planes &&
      (n_arrays != 1 || !cudaring_array_of_frame (caps, layout, arrays->data, &model, NULL))) {
    cudaring_refuse (error, INVALID, "A frame of %s needs an array for each of its %u planes.",
        GST_VIDEO_INFO_NAME (layout), n_planes);
    return NULL;
  }
  for (guint i = 0; i < n_planes; i++) {
    const GstCudaRingArray *array = &arrays[rows_dim ? 0 : i];

    if (!rows_dim)
      cudaring_array_of_plane (caps, layout, array->data, i, &model);
    if (!check_sound (array, error) ||
        !check_like (array, &model, is_tensor ? 0 : rows_dim + 1, layout, error) ||
        (array->device_id != arrays->device_id &&
            !cudaring_refuse (error, INVALID, "A frame's planes must be on one device.")))
      return NULL;
    if (!is_tensor && array->shape[rows_dim] > 1 && !cudaring_layout_is_tiled (layout, i))
      layout->stride[i] = (gint) array->strides[rows_dim];
    else if (!is_tensor && !cudaring_layout_is_tiled (layout, i))
      layout->stride[i] = (gint) cudaring_layout_get_plane (layout, i).width;
    starts[i] = (guint8 *) array->data + (rows_dim ? i * array->strides[0] : 0);
    base = base && base < starts[i] ? base : starts[i];
  }

  layout->size = 0;
  for (guint i = 0; i < n_planes; i++) {
    layout->offset[i] = (guintptr) starts[i] - (guintptr) base;

    CudaRingPlane plane = cudaring_layout_get_plane (layout, i);
    layout->size = MAX (layout->size, plane.offset + plane.stride * plane.rows);
  }
  return base;
}

/* That of an array whose caps name none, or NULL if it is a tensor */
static const gchar *
guess_format (const GstCudaRingArray *array)
{
  static const gchar *const formats[][5] = {
    { NULL, "GRAY8", NULL, "RGB", "RGBA" },
    { NULL, "GRAY16_LE", NULL, NULL, "RGBA64_LE" },
  };
  gboolean is_wide = array->type == GST_CUDA_RING_DATA_TYPE_UINT16;
  gint64 n_channels = array->n_dims == 3 ? array->shape[2] : array->n_dims == 2;

  return (is_wide || array->type == GST_CUDA_RING_DATA_TYPE_UINT8) && n_channels <= 4
      ? formats[is_wide][n_channels]
      : NULL;
}

static void
set_missing (GstStructure *structure, const gchar *field, GValue *value)
{
  if (!gst_structure_has_field (structure, field))
    gst_structure_set_value (structure, field, value);
  g_value_unset (value);
}

static void
set_missing_text (GstStructure *structure, const gchar *field, const gchar *text)
{
  if (text && !gst_structure_has_field (structure, field))
    gst_structure_set (structure, field, G_TYPE_STRING, text, NULL);
}

static void
complete_tensor (GstStructure *structure, const GstCudaRingArray *array)
{
  GValue dims = G_VALUE_INIT, dim = G_VALUE_INIT;

  g_value_init (&dim, G_TYPE_INT);
  gst_value_array_init (&dims, array->n_dims);
  for (guint i = 0; i < array->n_dims; i++) {
    g_value_set_int (&dim, (gint) array->shape[i]);
    gst_value_array_append_value (&dims, &dim);
  }
  gst_structure_set_name (structure, CUDARING_TENSOR);
  set_missing (structure, "dims", &dims);
  set_missing_text (structure, "type", gst_cuda_ring_data_type_get_name (array->type));
}

static void
complete_video (GstStructure *structure, const GstCudaRingArray *array)
{
  set_missing_text (structure, "format", guess_format (array));

  const gchar *name = gst_structure_get_string (structure, "format");
  const GstVideoFormatInfo *format =
      gst_video_format_get_info (name ? gst_video_format_from_string (name) : 0);
  guint rows_dim = format->n_planes > 1 && array->n_dims == 3 && array->shape[2] > 1;

  if (array->n_dims >= 2 && !gst_structure_has_field (structure, "height"))
    gst_structure_set (structure, "height", G_TYPE_INT, (gint) array->shape[rows_dim], NULL);
  /* Where samples share elements, as in YUY2, an array's rows are bytes. */
  if (array->n_dims >= 2 && !gst_structure_has_field (structure, "width"))
    gst_structure_set (structure, "width", G_TYPE_INT,
        (gint) array->shape[rows_dim + 1] /
            (array->n_dims == 2 && array->type == GST_CUDA_RING_DATA_TYPE_UINT8
                    ? MAX (format->pixel_stride[0], 1)
                    : 1),
        NULL);
}

static gboolean
says_video (const GstStructure *structure)
{
  return gst_structure_has_field (structure, "format") ||
      gst_structure_has_field (structure, "width") || gst_structure_has_field (structure, "height");
}

GstCaps *
cudaring_array_complete_caps (const GstCudaRingArray *array, const GstCaps *wanted, GError **error)
{
  if (!check_sound (array, error))
    return NULL;

  GstCaps *caps = wanted ? gst_caps_copy (wanted) : gst_caps_new_empty_simple ("video/x-raw");
  GstStructure *structure = gst_caps_get_structure (caps, 0);
  if (cudaring_caps_are_tensor (caps) || (!says_video (structure) && !guess_format (array)))
    complete_tensor (structure, array);
  else
    complete_video (structure, array);
  return caps;
}

GstCaps *
cudaring_frame_complete_caps (const GstCaps *own, const GstCaps *wanted, GError **error)
{
  g_autoptr (GstCaps) caps = gst_caps_copy (own);
  GstStructure *structure = gst_caps_get_structure (caps, 0);
  g_autoptr (GstStructure) fields = gst_structure_copy (gst_caps_get_structure (wanted, 0));

  if (gst_structure_has_field (fields, "framerate"))
    gst_structure_remove_field (structure, "framerate");
  if (cudaring_caps_are_tensor (own) && !says_video (fields))
    gst_structure_set_name (fields, CUDARING_TENSOR);

  GstStructure *both = gst_structure_intersect (structure, fields);
  if (both)
    return gst_caps_new_full (both, NULL);

  g_autofree gchar *has = gst_caps_to_string (own), *needs = gst_caps_to_string (wanted);
  cudaring_refuse (error, INVALID, "A frame is %s, where this writer has %s.", has, needs);
  return NULL;
}
