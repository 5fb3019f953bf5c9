/* SPDX-License-Identifier: MIT */
#include "reference.h"

#include <math.h>

#define PAD (114 / 255.0)

typedef struct {
  gint x, y, width, height;
} Rectangle;

/* Along one axis: where each output sample's centre lies among the input's, of which i spans i to i
 * + 1 */
typedef struct {
  const gchar *method;
  gdouble first, step;
  gint n, low, high;
} Sampling;

static gboolean
is (const gchar *value, const gchar *name)
{
  return g_strcmp0 (value, name) == 0;
}

gchar *
way_to_properties (const Way *way)
{
  return g_strdup_printf (
      "method=%s fit=%s video-direction=%s crop-left=%d crop-top=%d crop-right=%d crop-bottom=%d",
      way->method ? way->method : "antialias", way->fit ? way->fit : "stretch",
      way->direction ? way->direction : "identity", way->left, way->top, way->right, way->bottom);
}

static Plane
plane_new (gint width, gint height, gdouble value)
{
  Plane plane = { width, height, g_new0 (gdouble, (gsize) width * height + 1) };

  for (gint i = 0; i < width * height; i++)
    plane.values[i] = value;
  return plane;
}

gdouble
plane_get (const Plane *plane, gint x, gint y)
{
  return plane
      ->values[CLAMP (y, 0, plane->height - 1) * plane->width + CLAMP (x, 0, plane->width - 1)];
}

/* The functions from a plane to a plane free the one that they are given. */
static Plane
transpose (Plane from)
{
  Plane to = plane_new (from.height, from.width, 0);

  for (gint i = 0; i < to.width * to.height; i++)
    to.values[i] = plane_get (&from, i / to.width, i % to.width);
  g_free (from.values);
  return to;
}

/* @box of the result is the plane from (@x, @y) on, and the rest is @fill. */
static Plane
paste (Plane from, gint x, gint y, Rectangle box, gint width, gint height, gdouble fill)
{
  Plane to = plane_new (width, height, fill);

  for (gint i = 0; i < box.width * box.height; i++)
    to.values[(box.y + i / box.width) * width + box.x + i % box.width] =
        plane_get (&from, x + i % box.width, y + i / box.width);
  g_free (from.values);
  return to;
}

static gdouble
kernel (const gchar *method, gdouble x)
{
  const gdouble a = -0.5;

  x = fabs (x);
  if (is (method, "lanczos"))
    return x < 1e-12 ? 1
        : x < 3      ? 3 * sin (G_PI * x) * sin (G_PI * x / 3) / (G_PI * G_PI * x * x)
                     : 0;
  if (is (method, "bicubic"))
    return x < 1 ? (a + 2) * pow (x, 3) - (a + 3) * x * x + 1
        : x < 2  ? a * (pow (x, 3) - 5 * x * x + 8 * x - 4)
                 : 0;
  return MAX (1 - x, 0);
}

/* Resamples the rows, and transposes, so that twice does both axes. */
static Plane
resample (Plane from, Sampling how)
{
  gdouble width = is (how.method, "bilinear") ? 1 : MAX (fabs (how.step), 1);
  Plane to = plane_new (from.height, how.n, 0);

  for (gint n = 0; n < how.n; n++) {
    gdouble centre = CLAMP (how.first + n * how.step, how.low, how.high), total = 0,
            *sums = to.values + (gsize) n * to.width;
    gint nearest = MIN ((gint) floor (centre + 1e-7), how.high - 1);

    for (gint i = MAX (how.low, (gint) (centre - 3 * width - 1));
        i < MIN (how.high, centre + 3 * width + 1); i++) {
      gdouble weight = is (how.method, "nearest") ? i == nearest
                                                  : kernel (how.method, (i + 0.5 - centre) / width);

      total += weight;
      for (gint y = 0; y < from.height && weight != 0; y++)
        sums[y] += weight * from.values[y * from.width + i];
    }
    for (gint y = 0; y < from.height; y++)
      sums[y] /= total;
  }
  g_free (from.values);
  return to;
}

static gboolean
is_halved (const GstVideoInfo *info, guint c, guint axis)
{
  return (axis ? info->finfo->h_sub : info->finfo->w_sub)[c] > 0;
}

/* The centre of a component's first sample, in pixels */
static gdouble
site (const GstVideoInfo *info, guint c, guint axis)
{
  return is_halved (info, c, axis) &&
          !(info->chroma_site &
              (axis ? GST_VIDEO_CHROMA_SITE_V_COSITED : GST_VIDEO_CHROMA_SITE_H_COSITED))
      ? 1
      : 0.5;
}

static void
get_range (const GstVideoInfo *info, guint c, gdouble *zero, gdouble *span)
{
  gboolean is_chroma = GST_VIDEO_INFO_IS_YUV (info) && (c == 1 || c == 2);
  gboolean is_limited = c < 3 && info->colorimetry.range == GST_VIDEO_COLOR_RANGE_16_235;
  gdouble unit = pow (2, info->finfo->depth[c] - 8.0);

  *zero = is_chroma ? 128 * unit : is_limited ? 16 * unit : 0;
  *span = !is_limited ? 256 * unit - 1 : (is_chroma ? 224 : 219) * unit;
}

static void
get_luma_weights (const GstVideoInfo *info, gdouble weights[3])
{
  if (!gst_video_color_matrix_get_Kr_Kb (info->colorimetry.matrix, &weights[0], &weights[2])) {
    weights[0] = 0.299;
    weights[2] = 0.114;
  }
  weights[1] = 1 - weights[0] - weights[2];
}

static Plane
read_plane (const Frame *frame, guint c)
{
  const GstVideoInfo *info = &frame->info;
  gdouble zero, span;

  if (c >= GST_VIDEO_INFO_N_COMPONENTS (info))
    return plane_new (info->width, info->height, c == 3);

  Plane plane =
      plane_new (GST_VIDEO_INFO_COMP_WIDTH (info, c), GST_VIDEO_INFO_COMP_HEIGHT (info, c), 0);
  g_autofree guint *levels = frame_get_levels (frame, c);
  get_range (info, c, &zero, &span);
  for (gint i = 0; i < plane.width * plane.height; i++)
    plane.values[i] = (levels[i] - zero) / span;
  return plane;
}

/* Along one axis, and transposing: pixels @start to @start + @n of a component, at full resolution
 */
static Plane
widen (
    Plane plane, const GstVideoInfo *info, guint c, guint axis, gint start, gint n, const Way *way)
{
  gint sub = is_halved (info, c, axis) ? 2 : 1;
  gboolean nearest = is (way->method, "nearest");

  return resample (plane,
      (Sampling){ nearest ? "nearest" : "bilinear",
          nearest ? (start + 0.5) / sub : (start + 0.5 - site (info, c, axis)) / sub + 0.5,
          1.0 / sub, n, start / sub, (start + n - 1) / sub + 1 });
}

/* The other way: the mean over two pixels' width around each site */
static Plane
narrow (Plane from, const GstVideoInfo *info, guint c, guint axis, const Way *way)
{
  if (!is_halved (info, c, axis))
    return transpose (from);

  Plane to = plane_new ((from.width + 1) / 2, from.height, 0);
  for (gint i = 0; i < to.width * to.height; i++) {
    gint x = i % to.width * 2, y = i / to.width;

    to.values[i] = is (way->method, "nearest") ? plane_get (&from, x, y)
        : site (info, c, axis) == 1 ? (plane_get (&from, x, y) + plane_get (&from, x + 1, y)) / 2
                                    : (plane_get (&from, x - 1, y) + 2 * plane_get (&from, x, y) +
                                          plane_get (&from, x + 1, y)) /
            4;
  }
  g_free (from.values);
  return transpose (to);
}

typedef struct {
  Rectangle source, picture;
  gboolean turns, mirrors[2]; /* the latter by the output's axis */
} Placing;

static Placing
place (const GstVideoInfo *in, const Way *way, gint width, gint height)
{
  const gchar *d = way->direction;
  Placing p = {
    { way->left, way->top, in->width - way->left - way->right,
        in->height - way->top - way->bottom },
    { 0, 0, width, height },
    is (d, "90r") || is (d, "90l") || is (d, "ul-lr") || is (d, "ur-ll"),
    { is (d, "horiz") || is (d, "180") || is (d, "90r") || is (d, "ur-ll"),
        is (d, "vert") || is (d, "180") || is (d, "90l") || is (d, "ur-ll") },
  };
  Rectangle *box = is (way->fit, "crop") ? &p.source
      : is (way->fit, "letterbox")       ? &p.picture
                                         : NULL;
  const Rectangle *other = box == &p.source ? &p.picture : &p.source;

  if (box) {
    gdouble w = p.turns ? other->height : other->width, h = p.turns ? other->width : other->height;
    gdouble scale = MIN (box->width / w, box->height / h);
    gint new_width = MAX ((gint) floor (w * scale + 0.5 + 1e-9), 1),
         new_height = MAX ((gint) floor (h * scale + 0.5 + 1e-9), 1);

    *box = (Rectangle){ box->x + (box->width - new_width) / 2,
      box->y + (box->height - new_height) / 2, new_width, new_height };
  }
  return p;
}

/* Component @c from @in's samples, of which @plane has all, to @out's */
static Plane
move_plane (Plane plane, const GstVideoInfo *in, const GstVideoInfo *out, guint c, const Placing *p,
    const Way *way, gdouble pad)
{
  gint first[2], n[2];

  if (p->turns)
    plane = transpose (plane);
  for (guint axis = 0; axis < 2; axis++) {
    guint theirs = axis ^ p->turns;
    gint from = theirs ? p->source.y : p->source.x,
         length = theirs ? p->source.height : p->source.width;
    gint start = axis ? p->picture.y : p->picture.x,
         size = axis ? p->picture.height : p->picture.width;
    gint in_sub = is_halved (in, c, theirs) ? 2 : 1, out_sub = is_halved (out, c, axis) ? 2 : 1;
    gdouble scale = (p->mirrors[axis] ? -1.0 : 1.0) * length / size;

    first[axis] = (start + out_sub - 1) / out_sub;
    n[axis] = (start + size + out_sub - 1) / out_sub - first[axis];

    gdouble pixel = from + (p->mirrors[axis] ? length : 0) +
        (first[axis] * out_sub + site (out, c, axis) - start) * scale;
    plane = resample (plane,
        (Sampling){ way->method, (pixel - site (in, c, theirs)) / in_sub + 0.5,
            scale * out_sub / in_sub, n[axis], from / in_sub, (from + length - 1) / in_sub + 1 });
  }
  return paste (plane, 0, 0, (Rectangle){ first[0], first[1], n[0], n[1] },
      GST_VIDEO_INFO_COMP_WIDTH (out, c), GST_VIDEO_INFO_COMP_HEIGHT (out, c), pad);
}

Image *
image_new (gint width, gint height)
{
  Image *self = g_new (Image, 1);

  for (guint c = 0; c < 4; c++)
    self->planes[c] = plane_new (width, height, c == 3);
  return self;
}

void
image_free (Image *self)
{
  for (guint c = 0; c < 4; c++)
    g_free (self->planes[c].values);
  g_free (self);
}

static void
clamp_plane (Plane *plane)
{
  for (gint i = 0; i < plane->width * plane->height; i++)
    plane->values[i] = CLAMP (plane->values[i], 0, 1);
}

Image *
image_from_frame (const Frame *frame, const Way *way, gint width, gint height)
{
  const GstVideoInfo *info = &frame->info;
  Placing p = place (info, way, width, height);
  Image *self = g_new (Image, 1);
  Plane *planes = self->planes;
  GstVideoInfo full;
  gdouble k[3];

  for (guint c = 0; c < 4; c++)
    planes[c] = widen (widen (read_plane (frame, c), info, c, 0, p.source.x, p.source.width, way),
        info, c, 1, p.source.y, p.source.height, way);
  get_luma_weights (info, k);
  for (gint i = 0; i < planes[0].width * planes[0].height && !GST_VIDEO_INFO_IS_RGB (info); i++) {
    gdouble y = planes[0].values[i], b = y + 2 * (1 - k[2]) * planes[1].values[i],
            r = y + 2 * (1 - k[0]) * planes[2].values[i];

    planes[0].values[i] = r;
    planes[1].values[i] = (y - k[0] * r - k[2] * b) / k[1];
    planes[2].values[i] = b;
  }

  p.source.x = p.source.y = 0;
  gst_video_info_set_format (&full, GST_VIDEO_FORMAT_RGBA, width, height);
  for (guint c = 0; c < 4; c++) {
    clamp_plane (&planes[c]);
    planes[c] = move_plane (planes[c], &full, &full, c, &p, way, c == 3 ? 1 : PAD);
    clamp_plane (&planes[c]);
  }
  return self;
}

/* Frees @plane. */
static void
assert_component (const Frame *frame, guint c, Plane plane, gdouble tolerance, const gchar *what)
{
  g_autofree guint *levels = frame_get_levels (frame, c);
  gdouble zero, span, top = pow (2, frame->info.finfo->depth[c]) - 1;

  assert_equals_int (plane.width, GST_VIDEO_INFO_COMP_WIDTH (&frame->info, c));
  assert_equals_int (plane.height, GST_VIDEO_INFO_COMP_HEIGHT (&frame->info, c));
  get_range (&frame->info, c, &zero, &span);
  for (gint i = 0; i < plane.width * plane.height; i++) {
    gdouble due = CLAMP (plane.values[i] * span + zero, 0, top);

    if (!(fabs (levels[i] - due) <= tolerance))
      fail ("%s: component %u at %d,%d is %u, and should be %.3f", what, c, i % plane.width,
          i / plane.width, levels[i], due);
  }
  g_free (plane.values);
}

void
assert_shows (
    const Frame *frame, const Image *image, const Way *way, gdouble levels, const gchar *what)
{
  const GstVideoInfo *info = &frame->info;
  const Plane *rgb = image->planes;
  gdouble k[3];

  get_luma_weights (info, k);
  for (guint c = 0; c < GST_VIDEO_INFO_N_COMPONENTS (info); c++) {
    Plane plane = plane_new (rgb->width, rgb->height, 0);

    for (gint i = 0; i < rgb->width * rgb->height; i++) {
      gdouble y = k[0] * rgb[0].values[i] + k[1] * rgb[1].values[i] + k[2] * rgb[2].values[i];
      guint other = c == 1 ? 2 : 0;

      plane.values[i] = GST_VIDEO_INFO_IS_RGB (info) || c == 3 ? rgb[c].values[i]
          : c == 0                                             ? y
                   : (rgb[other].values[i] - y) / (2 * (1 - k[other]));
    }
    assert_component (
        frame, c, narrow (narrow (plane, info, c, 0, way), info, c, 1, way), levels, what);
  }
}

/* YUV to YUV with one matrix */
static void
assert_planes (const Frame *in, const Frame *out, const Way *way, gdouble levels, const gchar *what)
{
  const GstVideoInfo *from = &in->info, *to = &out->info;
  Placing p = place (from, way, to->width, to->height);
  gboolean stays = (!way->direction || is (way->direction, "identity")) &&
      p.source.width == to->width && p.source.height == to->height &&
      p.picture.width == to->width && p.picture.height == to->height &&
      !(p.source.x & is_halved (from, 1, 0)) && !(p.source.y & is_halved (from, 1, 1));

  for (guint c = 0; c < GST_VIDEO_INFO_N_COMPONENTS (to); c++) {
    Plane plane = read_plane (in, c);

    if (!stays)
      plane = move_plane (plane, from, to, c, &p, way, c == 0 ? PAD : c == 3);
    for (guint axis = 0; axis < 2 && stays; axis++) {
      gint start = axis ? p.source.y : p.source.x, n = axis ? to->height : to->width;

      if (is_halved (from, c, axis) && is_halved (to, c, axis) &&
          site (from, c, axis) == site (to, c, axis))
        plane = transpose (paste (plane, start / 2, 0,
            (Rectangle){ 0, 0, (n + 1) / 2, plane.height }, (n + 1) / 2, plane.height, 0));
      else
        plane = narrow (transpose (widen (plane, from, c, axis, start, n, way)), to, c, axis, way);
    }
    assert_component (out, c, plane, levels, what);
  }
}

void
assert_converts (
    const gchar *in_caps, const Way *way, const gchar *out_caps, Strides strides, GRand *random)
{
  g_autofree gchar *properties = way_to_properties (way);
  g_autofree gchar *what =
      g_strdup_printf ("%s ! %s ! %s, strides %d", in_caps, properties, out_caps, strides);
  g_autoptr (Frame) in = frame_new (in_caps, strides, random);
  g_autoptr (Frame) out = filter_frame (in, properties, out_caps, strides);
  const GstVideoInfo *from = &in->info, *to = &out->info;
  gdouble levels = to->finfo->depth[0] > 12 ? 1 : 0.51;

  if ((GST_VIDEO_INFO_IS_GRAY (from) && GST_VIDEO_INFO_IS_GRAY (to)) ||
      (GST_VIDEO_INFO_IS_YUV (from) && !GST_VIDEO_INFO_IS_RGB (to) &&
          from->colorimetry.matrix == to->colorimetry.matrix)) {
    assert_planes (in, out, way, levels, what);
  } else {
    g_autoptr (Image) image = image_from_frame (in, way, to->width, to->height);

    assert_shows (out, image, way, levels, what);
  }
}
