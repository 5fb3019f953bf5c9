/* SPDX-License-Identifier: MIT */
#include "cudaring/remap.h"

#include "cudaring/gstcudaringmapmeta.h"

/* Detectors store a negative corner as it is, in the unsigned field. */
CudaRingBox
cudaring_region_get_box (const GstVideoRegionOfInterestMeta *region)
{
  return (CudaRingBox){ { (gint) region->x, (gint) region->y },
    { MIN (region->w, G_MAXINT), MIN (region->h, G_MAXINT) } };
}

static gboolean
map_region (const GstVideoRegionOfInterestMeta *region, const CudaRingJob *job, CudaRingBox *mapped)
{
  CudaRingBox box = cudaring_region_get_box (region);

  return cudaring_geometry_map_box (&job->geometry, &box, mapped);
}

void
cudaring_metas_get_boxes (GstBuffer *in, const CudaRingJob *job, GArray *boxes)
{
  gpointer state = NULL;

  g_array_set_size (boxes, 0);
  for (GstMeta *meta; (meta = gst_buffer_iterate_meta_filtered (
                           in, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));) {
    const GstVideoRegionOfInterestMeta *region = (GstVideoRegionOfInterestMeta *) meta;
    CudaRingLabelledBox item = { .label = g_quark_to_string (region->roi_type) };

    if (map_region (region, job, &item.box))
      g_array_append_val (boxes, item);
  }
}

static void
move_region (const GstVideoRegionOfInterestMeta *region, GstBuffer *out, const CudaRingJob *job)
{
  CudaRingBox box;

  if (!map_region (region, job, &box))
    return;

  GstVideoRegionOfInterestMeta *moved = gst_buffer_add_video_region_of_interest_meta_id (
      out, region->roi_type, box.start[0], box.start[1], box.size[0], box.size[1]);
  moved->id = region->id;
  moved->parent_id = region->parent_id;
  for (GList *param = region->params; param; param = param->next)
    gst_video_region_of_interest_meta_add_param (moved, gst_structure_copy (param->data));
}

void
cudaring_geometry_get_map (const CudaRingGeometry *geometry, gdouble matrix[6],
    GstVideoRectangle *picture, GstVideoRectangle *source)
{
  for (gsize axis = 0; axis < 2; axis++) {
    gsize other = axis ^ geometry->turns;
    gdouble *row = matrix + 3 * axis;

    row[!other] = 0;
    row[other] = (geometry->flips[axis] ? -1.0 : 1.0) * geometry->source.size[axis] /
        geometry->picture.size[other];
    row[2] = cudaring_geometry_to_source (geometry, axis, 0);
  }
  *picture = cudaring_box_to_rectangle (&geometry->picture);
  *source = cudaring_box_to_rectangle (&geometry->source);
}

static gboolean
only_scales (const CudaRingJob *job)
{
  const CudaRingGeometry *geometry = &job->geometry;

  for (guint i = 0; i < 2; i++) {
    if (geometry->flips[i] || geometry->source.start[i] > 0 ||
        geometry->source.size[i] != job->in.size[i] ||
        geometry->picture.size[i] != job->out.size[i])
      return FALSE;
  }
  return !geometry->turns;
}

/* Another library's meta, such as analytics results, that has places in it */
static void
move_foreign (GstMeta *meta, GstBuffer *in, GstBuffer *out, const CudaRingJob *job)
{
  GstVideoInfo from, to;

  gst_video_info_set_format (&from, GST_VIDEO_FORMAT_GRAY8, job->in.size[0], job->in.size[1]);
  gst_video_info_set_format (&to, GST_VIDEO_FORMAT_GRAY8, job->out.size[0], job->out.size[1]);
  if (only_scales (job)) {
    meta->info->transform_func (out, meta, in, gst_video_meta_transform_scale_get_quark (),
        &(GstVideoMetaTransform){ &from, &to });
    return;
  }
#if GST_CHECK_VERSION(1, 28, 0)
  const CudaRingGeometry *geometry = &job->geometry;
  GstVideoMetaTransformMatrix transform = { &from, cudaring_box_to_rectangle (&geometry->source),
    &to, cudaring_box_to_rectangle (&geometry->picture), { [2][2] = 1 } };

  /* It maps from the corner of one rectangle to the corner of the other. */
  for (guint axis = 0; axis < 2; axis++) {
    guint other = axis ^ geometry->turns;
    gfloat size = (gfloat) geometry->picture.size[other];

    transform.matrix[other][axis] =
        (geometry->flips[axis] ? -size : size) / (gfloat) geometry->source.size[axis];
    transform.matrix[other][2] = geometry->flips[axis] ? size : 0;
  }
  meta->info->transform_func (
      out, meta, in, gst_video_meta_transform_matrix_get_quark (), &transform);
#endif
}

void
cudaring_metas_remap (GstBuffer *in, GstBuffer *out, const CudaRingJob *job)
{
  gboolean stays =
      only_scales (job) && memcmp (job->in.size, job->out.size, sizeof job->in.size) == 0;
  gpointer state = NULL;

  for (GstMeta *meta; in != out && (meta = gst_buffer_iterate_meta (in, &state));) {
    GType api = meta->info->api;

    if (api == GST_VIDEO_META_API_TYPE || api == GST_VIDEO_CROP_META_API_TYPE ||
        !meta->info->transform_func || (api == GST_CUDA_RING_MAP_META_API_TYPE && !stays) ||
        gst_meta_api_type_has_tag (api, _gst_meta_tag_memory) ||
        gst_meta_api_type_has_tag (api, _gst_meta_tag_memory_reference) ||
        (gst_meta_api_type_has_tag (
             api, g_quark_from_static_string (GST_META_TAG_VIDEO_COLORSPACE_STR)) &&
            !cudaring_format_equal (&job->in, &job->out)))
      continue;
    if (api == GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE && !stays)
      move_region ((GstVideoRegionOfInterestMeta *) meta, out, job);
    else if (!stays &&
        (gst_meta_api_type_has_tag (
             api, g_quark_from_static_string (GST_META_TAG_VIDEO_SIZE_STR)) ||
            gst_meta_api_type_has_tag (
                api, g_quark_from_static_string (GST_META_TAG_VIDEO_ORIENTATION_STR))))
      move_foreign (meta, in, out, job);
    else
      meta->info->transform_func (
          out, meta, in, _gst_meta_transform_copy, &(GstMetaTransformCopy){ FALSE, 0, -1 });
  }
  /* A filter that moves nothing keeps the way back that an earlier one gave. */
  if (!gst_buffer_get_cuda_ring_map_meta (out)) {
    GstCudaRingMapMeta *map = gst_buffer_add_cuda_ring_map_meta (out);

    cudaring_geometry_get_map (&job->geometry, map->matrix, &map->picture, &map->source);
  }
}
