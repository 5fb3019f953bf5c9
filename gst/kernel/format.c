/* SPDX-License-Identifier: MIT */
#include "kernel/format.h"

#include "kernel/colour.h"
#include "ring/error.h"

#define PITCH_ALIGNMENT 256

/* Where GstVideoFormatInfo is silent, or wrong */
static void
complete (CudaRingFormat *self, const GstVideoFormatInfo *info)
{
  CudaRingComponent *components = self->components;

  if (info->format == GST_VIDEO_FORMAT_RGB10A2_LE || info->format == GST_VIDEO_FORMAT_BGR10A2_LE) {
    for (guint c = 0; c < 4; c++)
      components[c].bit = 10 * (info->format == GST_VIDEO_FORMAT_BGR10A2_LE && c < 3 ? 2 - c : c);
  } else if (info->bits > 8 && info->poffset[2] == 1) {
    components[2].bit += 8; /* P010 and its kin give this offset in samples */
  } else if (GST_VIDEO_FORMAT_INFO_IS_RGB (info) && info->n_components == 3 &&
      info->pixel_stride[0] == 4) {
    self->opaque = TRUE;
    components[CUDARING_ALPHA] =
        (CudaRingComponent){ 0, 4, components[1].bit == 8 ? 24 : 0, 8, 255, 0 };
  }
}

void
cudaring_format_from_video (CudaRingFormat *self, const GstVideoInfo *video)
{
  const GstVideoFormatInfo *info = video->finfo;
  gint offsets[GST_VIDEO_MAX_COMPONENTS], scales[GST_VIDEO_MAX_COMPONENTS];

  *self = (CudaRingFormat){
    .size = { video->width, video->height },
    .pixel_aspect = video->par_n > 0 ? (gdouble) video->par_n / video->par_d : 1,
    .family = GST_VIDEO_FORMAT_INFO_IS_YUV (info) ? CUDARING_FAMILY_YUV
        : GST_VIDEO_FORMAT_INFO_IS_GRAY (info)    ? CUDARING_FAMILY_GRAY
                                                  : CUDARING_FAMILY_RGB,
    .sub = { info->w_sub[1], info->h_sub[1] },
    .cosited = { info->w_sub[1] && video->chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED,
        info->h_sub[1] && video->chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED },
    .colorimetry = video->colorimetry,
  };
  if (self->colorimetry.range == GST_VIDEO_COLOR_RANGE_UNKNOWN)
    self->colorimetry.range = self->family == CUDARING_FAMILY_YUV ? GST_VIDEO_COLOR_RANGE_16_235
                                                                  : GST_VIDEO_COLOR_RANGE_0_255;

  gst_video_color_range_offsets (self->colorimetry.range, info, offsets, scales);
  for (guint c = 0; c < info->n_components; c++)
    self->components[c] = (CudaRingComponent){ info->plane[c], info->pixel_stride[c],
      8 * info->poffset[c] + info->shift[c], info->depth[c], scales[c], offsets[c] };
  complete (self, info);
}

gboolean
cudaring_tensor_style_is_plain (const CudaRingTensorStyle *style)
{
  for (guint i = 0; i < 3; i++) {
    if (style->mean[i] != 0 || style->std[i] != 1)
      return FALSE;
  }
  return !style->channels_last && !style->bgr;
}

gboolean
cudaring_format_from_tensor (CudaRingFormat *self, const GstStructure *structure,
    const CudaRingTensorStyle *style, guint *n_pictures, GError **error)
{
  const gboolean last = style->channels_last;
  CudaRingTensor tensor;
  gboolean valid = cudaring_tensor_parse (&tensor, structure);
  guint n = tensor.dims[last ? 3 : 1], size = tensor.element_size;

  if (gst_structure_has_field (structure, "width") || gst_structure_has_field (structure, "height"))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "A tensor has no width or height. Give its size as in dims=<1,3,480,640>.");
  if (tensor.size >= G_MAXINT)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "A tensor must be under 2 GiB. Give it a smaller size or type, or fewer rows.");
  if (!valid || tensor.n_dims != 4 || (tensor.dims[0] != 1 && !n_pictures) || (n != 1 && n != 3) ||
      g_strcmp0 (gst_structure_get_string (structure, "dims-order"), "col-major") == 0) {
    g_autofree gchar *text = gst_structure_to_string (structure);

    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "With layout=%s, a tensor is row-major, with dims=<%s,%s> and 3 channels or 1. "
        "Change `layout` or the caps: %s",
        last ? "nhwc" : "nchw", n_pictures ? "rows" : "1",
        last ? "height,width,channels" : "channels,height,width", text);
  }

  if (n_pictures)
    *n_pictures = tensor.dims[0];
  *self = (CudaRingFormat){
    .size = { tensor.dims[last ? 2 : 3], tensor.dims[last ? 1 : 2] },
    .pixel_aspect = 1,
    .family = n == 1 ? CUDARING_FAMILY_GRAY : CUDARING_FAMILY_RGB,
    .type = tensor.type,
    .is_tensor = TRUE,
    .colorimetry = { .range = GST_VIDEO_COLOR_RANGE_0_255, .matrix = GST_VIDEO_COLOR_MATRIX_BT601 },
  };
  for (guint i = 0; i < n; i++) {
    gdouble mean = style->mean[i], std = style->std[i];

    if (tensor.type == CUDARING_TYPE_INTEGER && (mean != 0 || std != 1))
      return cudaring_fail (
          error, CUDARING_ERROR_INVALID, "`mean` and `std` need a tensor of floats, not uint8.");
    self->components[style->bgr ? n - 1 - i : i] =
        (CudaRingComponent){ last ? 0 : i, last ? n * size : size, last ? 8 * i * size : 0,
          8 * size, tensor.type == CUDARING_TYPE_INTEGER ? 255 : 1 / std, (0 - mean) / std };
  }
  return TRUE;
}

gboolean
cudaring_format_equal (const CudaRingFormat *a, const CudaRingFormat *b)
{
  for (guint c = 0; c < 4; c++) {
    const CudaRingComponent *one = &a->components[c], *other = &b->components[c];

    if (one->plane != other->plane || one->step != other->step || one->bit != other->bit ||
        one->depth != other->depth || one->scale != other->scale || one->offset != other->offset)
      return FALSE;
  }
  for (guint i = 0; i < 2; i++) {
    if (a->size[i] != b->size[i] || a->sub[i] != b->sub[i] || a->cosited[i] != b->cosited[i])
      return FALSE;
  }
  return a->family == b->family && a->opaque == b->opaque && a->is_tensor == b->is_tensor &&
      (a->family == CUDARING_FAMILY_RGB || cudaring_colour_skips_matrix (a, b)) &&
      !cudaring_colour_changes_gamut (a, b);
}

CudaRingUnit
cudaring_format_get_unit (const CudaRingFormat *self, guint plane)
{
  CudaRingUnit unit = {};

  for (guint c = 0; c < 4; c++) {
    const CudaRingComponent *component = &self->components[c];
    gboolean is_chroma = c == 1 || c == 2;

    if (component->depth && component->plane == plane && component->step > unit.bytes)
      unit = (CudaRingUnit){ component->step,
        { is_chroma ? self->sub[0] : 0, is_chroma ? self->sub[1] : 0 } };
  }
  return unit;
}

gsize
cudaring_format_lay_out (const CudaRingFormat *self, guint8 *base, CudaRingImage *image)
{
  gsize size = 0;

  *image = (CudaRingImage){ .width = self->size[0], .height = self->size[1] };
  for (guint p = 0; p < 4; p++) {
    CudaRingUnit unit = cudaring_format_get_unit (self, p);
    gsize row = (gsize) GST_VIDEO_SUB_SCALE (unit.sub[0], self->size[0]) * unit.bytes;

    image->data[p] = row ? (guint8 *) ((guintptr) base + size) : NULL;
    image->pitch[p] = (gint) (self->is_tensor ? row : GST_ROUND_UP_N (row, PITCH_ALIGNMENT));
    size += (gsize) image->pitch[p] * GST_VIDEO_SUB_SCALE (unit.sub[1], self->size[1]);
  }
  return size;
}
