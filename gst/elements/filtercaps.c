/* SPDX-License-Identifier: MIT */
#include "elements/filtercaps.h"

#include <math.h>

static const gchar *const free_fields[] = { "format", "width", "height", "pixel-aspect-ratio",
  "colorimetry", "chroma-site" };

static GstCaps *
merge (GstCaps *caps, const GstStructure *structure, gboolean cuda)
{
  return gst_caps_merge_structure_full (caps, gst_structure_copy (structure),
      cuda ? gst_caps_features_new (GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY, NULL) : NULL);
}

static gboolean
is_cuda (const GstCaps *caps, guint index)
{
  const GstCapsFeatures *features = gst_caps_get_features (caps, index);

  return !gst_caps_features_is_any (features) &&
      gst_caps_features_contains (features, GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY);
}

/* All that a tensor and video have in common */
static GstStructure *
new_at_rate_of (const gchar *name, const GstStructure *other)
{
  GstStructure *structure = gst_structure_new_empty (name);

  if (gst_structure_has_field (other, "framerate"))
    gst_structure_set_value (structure, "framerate", gst_structure_get_value (other, "framerate"));
  return structure;
}

/* The base class cuts the result down to the pad's template. */
GstCaps *
cudaring_filter_caps_transform (GstPadDirection direction, GstCaps *caps)
{
  GstCaps *result = gst_caps_new_empty ();

  /* Upstream had best send what downstream wants. */
  for (guint i = 0; direction == GST_PAD_SRC && i < gst_caps_get_size (caps); i++) {
    if (gst_structure_has_name (gst_caps_get_structure (caps, i), "video/x-raw"))
      result = gst_caps_merge (result, gst_caps_copy_nth (caps, i));
  }

  for (guint i = 0; i < gst_caps_get_size (caps); i++) {
    const GstStructure *given = gst_caps_get_structure (caps, i);
    g_autoptr (GstStructure) video = gst_structure_has_name (given, CUDARING_TENSOR)
        ? new_at_rate_of ("video/x-raw", given)
        : gst_structure_copy (given);
    g_autoptr (GstStructure) tensor = new_at_rate_of (CUDARING_TENSOR, given);

    for (guint field = 0; field < G_N_ELEMENTS (free_fields); field++)
      gst_structure_remove_field (video, free_fields[field]);
    result = merge (merge (result, video, TRUE), video, FALSE);
    if (direction == GST_PAD_SINK)
      result = merge (merge (result, tensor, TRUE), tensor, FALSE);
  }
  return result;
}

/* What is lost counts for more than what is added for nothing. */
static guint
cost_of_format (const GstVideoFormatInfo *in, const GstVideoFormatInfo *out)
{
  const guint family =
      GST_VIDEO_FORMAT_FLAG_YUV | GST_VIDEO_FORMAT_FLAG_RGB | GST_VIDEO_FORMAT_FLAG_GRAY;
  guint cost = 1 + ((in->flags ^ out->flags) & family ? 4 : 0);

  if (in == out)
    return 0;
  if (GST_VIDEO_FORMAT_INFO_IS_GRAY (out) && !GST_VIDEO_FORMAT_INFO_IS_GRAY (in))
    cost += 256;
  if (GST_VIDEO_FORMAT_INFO_HAS_ALPHA (in) != GST_VIDEO_FORMAT_INFO_HAS_ALPHA (out))
    cost += GST_VIDEO_FORMAT_INFO_HAS_ALPHA (in) ? 32 : 1;
  if (in->depth[0] != out->depth[0])
    cost += in->depth[0] > out->depth[0] ? 16 : 2;
  if (in->w_sub[1] != out->w_sub[1] || in->h_sub[1] != out->h_sub[1])
    cost += in->w_sub[1] + in->h_sub[1] < out->w_sub[1] + out->h_sub[1] ? 64 + out->h_sub[1] : 1;
  return cost;
}

/* Sets the best format, and returns its cost. */
static guint
fixate_format (GstStructure *structure, const GstVideoInfo *in)
{
  const GValue *formats = gst_structure_get_value (structure, "format");
  const GstVideoFormatInfo *best = NULL;
  gboolean is_list = GST_VALUE_HOLDS_LIST (formats);

  if (gst_structure_has_name (structure, CUDARING_TENSOR))
    return 1024;
  for (guint i = 0; i < (is_list ? gst_value_list_get_size (formats) : 1); i++) {
    const GstVideoFormatInfo *format = gst_video_format_get_info (gst_video_format_from_string (
        g_value_get_string (is_list ? gst_value_list_get_value (formats, i) : formats)));

    if (!best || cost_of_format (in->finfo, format) < cost_of_format (in->finfo, best))
      best = format;
  }
  if (!best)
    return G_MAXUINT16;
  gst_structure_set (structure, "format", G_TYPE_STRING, best->name, NULL);
  return cost_of_format (in->finfo, best);
}

static gint
fixate_side (GstStructure *structure, const gchar *field, gdouble wish)
{
  gint side = 1;

  gst_structure_fixate_field_nearest_int (
      structure, field, (gint) CLAMP (round (wish), 1, G_MAXINT));
  gst_structure_fixate_field (structure, field);
  gst_structure_get_int (structure, field, &side);
  return side;
}

static gdouble
fixate_pixel_aspect (GstStructure *structure, gint n, gint d)
{
  if (!gst_structure_has_field (structure, "pixel-aspect-ratio"))
    gst_structure_set (structure, "pixel-aspect-ratio", GST_TYPE_FRACTION, n, d, NULL);
  gst_structure_fixate_field_nearest_fraction (structure, "pixel-aspect-ratio", n, d);
  gst_structure_get_fraction (structure, "pixel-aspect-ratio", &n, &d);
  return n > 0 ? (gdouble) n / d : 1;
}

/* The input, cropped and turned */
typedef struct {
  gint size[2], pixel_aspect[2];
} Natural;

static Natural
get_natural (const GstVideoInfo *in, const CudaRingFraming *framing)
{
  guint turns = cudaring_direction_turns (framing->direction);
  Natural natural;

  for (guint i = 0; i < 2; i++) {
    natural.size[i ^ turns] = (gint) MAX (
        (gint64) (i ? in->height : in->width) - framing->crop_start[i] - framing->crop_end[i], 1);
    natural.pixel_aspect[i ^ turns] = in->par_n < 1 ? 1 : i ? in->par_d : in->par_n;
  }
  return natural;
}

/* Keeps the picture's shape: by the size where that is free, and otherwise by the pixels' shape.
 * Returns whether the size changes. */
static gboolean
fixate_size (GstStructure *structure, const Natural *natural, CudaRingFit fit)
{
  gint width, height, n = natural->pixel_aspect[0], d = natural->pixel_aspect[1];
  gboolean has_width = gst_structure_get_int (structure, "width", &width);
  gboolean has_height = gst_structure_get_int (structure, "height", &height);
  gdouble shape = (gdouble) natural->size[0] * n / natural->size[1] / d;

  if (has_width && has_height && (width != natural->size[0] || height != natural->size[1])) {
    if (fit != CUDARING_FIT_STRETCH ||
        !gst_util_fraction_multiply (n, d, natural->size[0], natural->size[1], &n, &d) ||
        !gst_util_fraction_multiply (n, d, height, width, &n, &d))
      n = d = 1;
  }
  shape /= fixate_pixel_aspect (structure, n, d);

  if (!has_width && !has_height) {
    g_autoptr (GstStructure) trial = gst_structure_copy (structure);

    height = fixate_side (trial, "height", natural->size[1]);
  }
  if (!has_width)
    width = fixate_side (structure, "width", height * shape);
  if (!has_height)
    height = fixate_side (structure, "height",
        !has_width && fabs (width - height * shape) <= 0.5 ? height : width / shape);
  return width != natural->size[0] || height != natural->size[1];
}

static void
suggest (GstStructure *structure, const gchar *field, gchar *value)
{
  if (value && !gst_structure_has_field (structure, field))
    gst_structure_set (structure, field, G_TYPE_STRING, value, NULL);
  else if (value)
    gst_structure_fixate_field_string (structure, field, value);
  g_free (value);
}

/* Spelled out, since what caps leave out depends on their size. */
static void
fixate_colours (GstStructure *structure, const GstVideoInfo *in)
{
  GstVideoInfo usual;
  gint height = 1;

  gst_structure_get_int (structure, "height", &height);
  gst_video_info_set_format (&usual,
      gst_video_format_from_string (gst_structure_get_string (structure, "format")), 2,
      MIN (height, CUDARING_MAX_SIDE));

  GstVideoColorimetry colours = in->colorimetry;
  gboolean same_family = GST_VIDEO_INFO_IS_YUV (in) == GST_VIDEO_INFO_IS_YUV (&usual) &&
      GST_VIDEO_INFO_IS_RGB (in) == GST_VIDEO_INFO_IS_RGB (&usual);
  if (!same_family) {
    colours.range = usual.colorimetry.range;
    if (!GST_VIDEO_INFO_IS_YUV (in) || !GST_VIDEO_INFO_IS_GRAY (&usual))
      colours.matrix = usual.colorimetry.matrix;
  }
  if (!colours.transfer && !colours.primaries && !same_family)
    colours = usual.colorimetry;
  suggest (structure, "colorimetry", gst_video_colorimetry_to_string (&colours));
  if (usual.finfo->w_sub[1] && in->finfo->w_sub[1])
    suggest (structure, "chroma-site", gst_video_chroma_site_to_string (in->chroma_site));
}

/* Its open dimensions are chosen as for video with square pixels. */
static void
fixate_tensor (
    GstStructure *structure, const Natural *natural, const CudaRingLook *look, guint n_rows)
{
  static const gchar *const names[2][4] = { { "batch", "channels", "height", "width" },
    { "batch", "height", "width", "channels" } };
  const gchar *const *order = names[look->tensor.channels_last];
  const GValue *given = gst_structure_get_value (structure, "dims");
  g_autoptr (GstStructure) sides =
      gst_structure_new ("sides", "pixel-aspect-ratio", GST_TYPE_FRACTION, 1, 1, NULL);
  GValue dims = G_VALUE_INIT;

  gst_structure_fixate_field_string (structure, "type", "float32");
  if (given && (!GST_VALUE_HOLDS_ARRAY (given) || gst_value_array_get_size (given) != 4))
    return;
  for (guint i = 0; i < 4; i++) {
    if (given)
      gst_structure_set_value (sides, order[i], gst_value_array_get_value (given, i));
    else
      gst_structure_set (sides, order[i], GST_TYPE_INT_RANGE, 1, G_MAXINT, NULL);
  }
  fixate_side (sides, "batch", n_rows);
  fixate_side (sides, "channels", 3);
  fixate_size (sides, natural, look->framing.fit);
  gst_structure_fixate (sides);

  g_value_init (&dims, GST_TYPE_ARRAY);
  for (guint i = 0; i < 4; i++)
    gst_value_array_append_value (&dims, gst_structure_get_value (sides, order[i]));
  gst_structure_take_value (structure, "dims", &dims);
}

/* Whether @in itself is among the @choices, and means the same as @out */
static gboolean
can_repeat (GstCaps *in, const GstVideoInfo *info, GstCaps *out, GstCaps *choices)
{
  GstVideoInfo made;

  return !cudaring_caps_are_tensor (out) && gst_video_info_from_caps (&made, out) &&
      gst_video_info_is_equal (info, &made) && is_cuda (in, 0) == is_cuda (out, 0) &&
      gst_caps_is_subset (in, choices);
}

GstCaps *
cudaring_filter_caps_fixate (GstCaps *in, GstCaps *choices, const CudaRingLook *look, guint n_rows,
    CudaRingPreference memory)
{
  g_autoptr (GstStructure) best = NULL;
  guint lowest = G_MAXUINT;
  gboolean cuda = FALSE;
  GstVideoInfo info;

  if (!gst_video_info_from_caps (&info, in))
    return gst_caps_new_empty ();

  Natural natural = get_natural (&info, &look->framing);
  for (guint i = 0; i < gst_caps_get_size (choices); i++) {
    g_autoptr (GstStructure) choice = gst_structure_copy (gst_caps_get_structure (choices, i));
    guint cost = 2 * fixate_format (choice, &info);

    if (gst_structure_has_name (choice, CUDARING_TENSOR)) {
      fixate_tensor (choice, &natural, look, n_rows);
    } else {
      cost += (cudaring_tensor_style_is_plain (&look->tensor) ? 0 : 4096) +
          1024 * fixate_size (choice, &natural, look->framing.fit);
      fixate_colours (choice, &info);
    }
    if (is_cuda (choices, i) != (memory == CUDARING_PREFER_CUDA))
      cost += memory == CUDARING_INSIST_ON_SYSTEM ? 1 << 20 : 1;
    if (cost < lowest) {
      lowest = cost;
      cuda = is_cuda (choices, i);
      gst_clear_structure (&best);
      best = g_steal_pointer (&choice);
    }
  }
  if (!best)
    return gst_caps_new_empty ();

  g_autoptr (GstCaps) out = gst_caps_fixate (merge (gst_caps_new_empty (), best, cuda));
  return gst_caps_ref (can_repeat (in, &info, out, choices) ? in : out);
}
