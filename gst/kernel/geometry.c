/* SPDX-License-Identifier: MIT */
#include "kernel/geometry.h"

#include "ring/error.h"

#include <math.h>

gboolean
cudaring_box_clip (CudaRingBox *box, const CudaRingBox *bounds)
{
  for (guint i = 0; i < 2; i++) {
    gint64 low = MAX (box->start[i], bounds->start[i]),
           high = MIN ((gint64) box->start[i] + box->size[i], bounds->start[i] + bounds->size[i]);

    if (low >= high)
      return FALSE;
    box->start[i] = (gint) low;
    box->size[i] = (gint) (high - low);
  }
  return TRUE;
}

gboolean
cudaring_direction_turns (GstVideoOrientationMethod direction)
{
  return direction == GST_VIDEO_ORIENTATION_90R || direction == GST_VIDEO_ORIENTATION_90L ||
      direction == GST_VIDEO_ORIENTATION_UL_LR || direction == GST_VIDEO_ORIENTATION_UR_LL;
}

gboolean
cudaring_framing_check (const CudaRingFraming *framing, const gint size[2], GError **error)
{
  for (guint i = 0; i < 2; i++) {
    if ((gint64) framing->crop_start[i] + framing->crop_end[i] >= size[i])
      return cudaring_fail (error, CUDARING_ERROR_INVALID, "%s leave nothing of a %dx%d frame.",
          i ? "`crop-top` and `crop-bottom`" : "`crop-left` and `crop-right`", size[0], size[1]);
  }
  return TRUE;
}

/* Shrinks @box around its centre, along one axis, so that its width over its height grows by
 * @factor. */
static void
reshape (CudaRingBox *box, gdouble factor)
{
  guint axis = factor > 1;
  gint size = MAX ((gint) round (box->size[axis] * (axis ? 1 / factor : factor) + 1e-9), 1);

  box->start[axis] += (box->size[axis] - size) / 2;
  box->size[axis] = size;
}

gboolean
cudaring_geometry_init (CudaRingGeometry *self, const CudaRingFraming *framing,
    const CudaRingFormat *in, const CudaRingBox *visible, const CudaRingFormat *out, GError **error)
{
  GstVideoOrientationMethod way = framing->direction;
  gboolean flips_both = way == GST_VIDEO_ORIENTATION_180 || way == GST_VIDEO_ORIENTATION_UR_LL;

  *self = (CudaRingGeometry){
    .picture = { .size = { out->size[0], out->size[1] } },
    .turns = cudaring_direction_turns (way),
    .flips = { flips_both || way == GST_VIDEO_ORIENTATION_HORIZ || way == GST_VIDEO_ORIENTATION_90L,
        flips_both || way == GST_VIDEO_ORIENTATION_VERT || way == GST_VIDEO_ORIENTATION_90R },
  };
  if (!cudaring_framing_check (framing, visible->size, error))
    return FALSE;
  for (guint i = 0; i < 2; i++) {
    if (MAX (visible->size[i], out->size[i]) > CUDARING_MAX_SIDE)
      return cudaring_fail (error, CUDARING_ERROR_INVALID,
          "A frame may have up to %d pixels a side.", CUDARING_MAX_SIDE);
    self->source.start[i] = visible->start[i] + framing->crop_start[i];
    self->source.size[i] = visible->size[i] - framing->crop_start[i] - framing->crop_end[i];
  }

  gdouble shape = in->pixel_aspect * self->source.size[0] / self->source.size[1];
  gdouble room = out->pixel_aspect * out->size[0] / out->size[1];
  if (framing->fit == CUDARING_FIT_LETTERBOX)
    reshape (&self->picture, (self->turns ? 1 / shape : shape) / room);
  else if (framing->fit == CUDARING_FIT_CROP)
    reshape (&self->source, (self->turns ? 1 / room : room) / shape);
  return TRUE;
}

gboolean
cudaring_geometry_only_crops (const CudaRingGeometry *self, const CudaRingFormat *out)
{
  for (guint i = 0; i < 2; i++) {
    if (self->flips[i] || self->source.size[i] != out->size[i] ||
        self->picture.size[i] != out->size[i])
      return FALSE;
  }
  return !self->turns;
}

gdouble
cudaring_geometry_to_source (const CudaRingGeometry *self, guint axis, gdouble place)
{
  guint other = axis ^ self->turns;
  gdouble along = place - self->picture.start[other], size = self->picture.size[other];

  return self->source.start[axis] +
      (self->flips[axis] ? size - along : along) * self->source.size[axis] / size;
}

gboolean
cudaring_geometry_map_box (
    const CudaRingGeometry *self, const CudaRingBox *box, CudaRingBox *mapped)
{
  CudaRingBox shown = *box;

  if (!cudaring_box_clip (&shown, &self->source))
    return FALSE;
  for (guint axis = 0; axis < 2; axis++) {
    guint other = axis ^ self->turns;
    gint64 from = self->source.size[axis], to = self->picture.size[other];
    gint64 start = shown.start[axis] - self->source.start[axis];
    gint64 low = start * to / from, high = ((start + shown.size[axis]) * to + from - 1) / from;

    mapped->start[other] =
        self->picture.start[other] + (gint) (self->flips[axis] ? to - high : low);
    mapped->size[other] = (gint) (high - low);
  }
  return TRUE;
}
