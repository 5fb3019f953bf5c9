/* SPDX-License-Identifier: MIT */
#include "kernel/colour.h"

#include "ring/error.h"

typedef struct {
  gdouble m[3][3];
} Matrix;

void
cudaring_colour_get_weights (const CudaRingFormat *format, gdouble *kr, gdouble *kb)
{
  if (!gst_video_color_matrix_get_Kr_Kb (format->colorimetry.matrix, kr, kb))
    gst_video_color_matrix_get_Kr_Kb (GST_VIDEO_COLOR_MATRIX_BT601, kr, kb);
}

void
cudaring_colour_to_yuv (const CudaRingFormat *format, gfloat colour[3])
{
  gdouble kr, kb, r = colour[0], g = colour[1], b = colour[2];

  cudaring_colour_get_weights (format, &kr, &kb);
  gdouble y = kr * r + (1 - kr - kb) * g + kb * b;
  colour[0] = (gfloat) y;
  colour[1] = (gfloat) ((b - y) / (2 * (1 - kb)));
  colour[2] = (gfloat) ((r - y) / (2 * (1 - kr)));
}

gboolean
cudaring_colour_skips_matrix (const CudaRingFormat *in, const CudaRingFormat *out)
{
  gdouble kr[2], kb[2];

  if (in->family == CUDARING_FAMILY_RGB || out->family == CUDARING_FAMILY_RGB || out->is_tensor)
    return FALSE;
  if (in->family == CUDARING_FAMILY_GRAY)
    return out->family == CUDARING_FAMILY_GRAY;
  cudaring_colour_get_weights (in, &kr[0], &kb[0]);
  cudaring_colour_get_weights (out, &kr[1], &kb[1]);
  return kr[0] == kr[1] && kb[0] == kb[1];
}

static gboolean
get_curve (GstVideoTransferFunction transfer, CudaRingCurve *curve)
{
  static const CudaRingCurve curves[] = {
    [GST_VIDEO_TRANSFER_GAMMA10] = { 1, 0, 0, 1 },
    [GST_VIDEO_TRANSFER_GAMMA18] = { 1.8, 0, 0, 1 },
    [GST_VIDEO_TRANSFER_GAMMA20] = { 2, 0, 0, 1 },
    [GST_VIDEO_TRANSFER_GAMMA22] = { 2.2, 0, 0, 1 },
    [GST_VIDEO_TRANSFER_GAMMA28] = { 2.8, 0, 0, 1 },
    [GST_VIDEO_TRANSFER_ADOBERGB] = { 2.19921875, 0, 0, 1 },
    [GST_VIDEO_TRANSFER_SRGB] = { 2.4, 0.055, 0.0031308, 12.92 },
    [GST_VIDEO_TRANSFER_SMPTE240M] = { 1 / 0.45, 0.1115, 0.0228, 4 },
    [GST_VIDEO_TRANSFER_BT709] = { 1 / 0.45, 0.099, 0.018, 4.5 },
    [GST_VIDEO_TRANSFER_BT601] = { 1 / 0.45, 0.099, 0.018, 4.5 },
    [GST_VIDEO_TRANSFER_BT2020_10] = { 1 / 0.45, 0.099, 0.018, 4.5 },
    [GST_VIDEO_TRANSFER_BT2020_12] = { 1 / 0.45, 0.0993, 0.0181, 4.5 },
  };

  if (transfer >= G_N_ELEMENTS (curves))
    return FALSE;
  *curve = curves[transfer];
  return curve->gamma > 0;
}

static gboolean
changes_primaries (const GstVideoColorimetry *in, const GstVideoColorimetry *out)
{
  return in->primaries && out->primaries &&
      !gst_video_color_primaries_is_equivalent (in->primaries, out->primaries);
}

gboolean
cudaring_colour_changes_gamut (const CudaRingFormat *in, const CudaRingFormat *out)
{
  const GstVideoColorimetry *from = &in->colorimetry, *to = &out->colorimetry;

  return changes_primaries (from, to) ||
      (from->transfer && to->transfer &&
          !gst_video_transfer_function_is_equivalent (
              from->transfer, in->components[0].depth, to->transfer, out->components[0].depth));
}

static Matrix
multiply (Matrix a, Matrix b)
{
  Matrix product = {};

  for (guint i = 0; i < 27; i++)
    product.m[i / 9][i / 3 % 3] += a.m[i / 9][i % 3] * b.m[i % 3][i / 3 % 3];
  return product;
}

static Matrix
invert (Matrix a)
{
  gdouble determinant = 0;
  Matrix inverse;

  for (guint i = 0; i < 9; i++) {
    guint row = i / 3 + 1, column = i % 3 + 1;

    inverse.m[i % 3][i / 3] = a.m[row % 3][column % 3] * a.m[(row + 1) % 3][(column + 1) % 3] -
        a.m[row % 3][(column + 1) % 3] * a.m[(row + 1) % 3][column % 3];
  }
  for (guint i = 0; i < 3; i++)
    determinant += a.m[0][i] * inverse.m[i][0];
  for (guint i = 0; i < 9; i++)
    inverse.m[i / 3][i % 3] /= determinant;
  return inverse;
}

/* @a applied to the white point's XYZ, along a diagonal */
static Matrix
diagonal_of_white (Matrix a, const GstVideoColorPrimariesInfo *p)
{
  Matrix diagonal = {};

  for (guint i = 0; i < 3; i++)
    diagonal.m[i][i] =
        (a.m[i][0] * p->Wx + a.m[i][1] * p->Wy + a.m[i][2] * (1 - p->Wx - p->Wy)) / p->Wy;
  return diagonal;
}

/* From linear RGB to Bradford's cone responses, relative to those of white */
static Matrix
to_cones (GstVideoColorPrimaries primaries)
{
  static const Matrix bradford = { { { 0.8951, 0.2664, -0.1614 }, { -0.7502, 1.7135, 0.0367 },
      { 0.0389, -0.0685, 1.0296 } } };
  const GstVideoColorPrimariesInfo *p = gst_video_color_primaries_get_info (primaries);
  Matrix xyz = { { { p->Rx, p->Gx, p->Bx }, { p->Ry, p->Gy, p->By },
      { 1 - p->Rx - p->Ry, 1 - p->Gx - p->Gy, 1 - p->Bx - p->By } } };

  xyz = multiply (xyz, diagonal_of_white (invert (xyz), p));
  return multiply (invert (diagonal_of_white (bradford, p)), multiply (bradford, xyz));
}

gboolean
cudaring_colour_get_gamut (
    const CudaRingFormat *in, const CudaRingFormat *out, CudaRingGamut *gamut, GError **error)
{
  const GstVideoColorimetry *from = &in->colorimetry, *to = &out->colorimetry;
  GstVideoTransferFunction known = from->transfer ? from->transfer
      : to->transfer                              ? to->transfer
                                                  : GST_VIDEO_TRANSFER_BT709;
  Matrix matrix = { { { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } } };

  if (!get_curve (known, &gamut->in) ||
      !get_curve (to->transfer ? to->transfer : known, &gamut->out)) {
    g_autofree gchar *one = gst_video_colorimetry_to_string (from),
                     *other = gst_video_colorimetry_to_string (to);

    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "Colorimetry %s cannot be converted to %s: HDR and logarithmic video need tone mapping. "
        "Leave "
        "colorimetry out of the output caps to keep the input's.",
        one, other);
  }
  if (changes_primaries (from, to))
    matrix = multiply (invert (to_cones (to->primaries)), to_cones (from->primaries));
  memcpy (gamut->matrix, matrix.m, sizeof matrix.m);
  return TRUE;
}
