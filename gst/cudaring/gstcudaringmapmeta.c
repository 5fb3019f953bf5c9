/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringmapmeta.h"

#include <string.h>

/* All that follows the header. It is serialized in the machine's byte order. */
#define BODY(meta) ((guint8 *) ((GstCudaRingMapMeta *) (meta))->matrix)
#define BODY_SIZE (sizeof (GstCudaRingMapMeta) - offsetof (GstCudaRingMapMeta, matrix))

static gboolean
meta_init (GstMeta *meta, gpointer params, GstBuffer *buffer)
{
  *(GstCudaRingMapMeta *) meta =
      (GstCudaRingMapMeta){ .meta = *meta, .matrix = { 1, 0, 0, 0, 1, 0 } };
  return TRUE;
}

static GstMeta *
meta_deserialize (
    const GstMetaInfo *info, GstBuffer *buffer, const guint8 *data, gsize size, guint8 version)
{
  GstMeta *meta =
      version == 0 && size == BODY_SIZE ? gst_buffer_add_meta (buffer, info, NULL) : NULL;

  if (meta)
    memcpy (BODY (meta), data, size);
  return meta;
}

static gboolean
meta_serialize (const GstMeta *meta, GstByteArrayInterface *data, guint8 *version)
{
  return gst_byte_array_interface_append_data (data, BODY (meta), BODY_SIZE);
}

static gboolean
meta_transform (GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type, gpointer data)
{
  const GstVideoMetaTransform *scaling = GST_VIDEO_META_TRANSFORM_IS_SCALE (type) ? data : NULL;

  if (!GST_META_TRANSFORM_IS_COPY (type) &&
      !(scaling && scaling->in_info->width == scaling->out_info->width &&
          scaling->in_info->height == scaling->out_info->height))
    return FALSE;
  return meta_deserialize (meta->info, to, BODY (meta), BODY_SIZE, 0) != NULL;
}

static gpointer
register_meta (gpointer unused)
{
  static const gchar *tags[] = { GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_SIZE_STR,
    GST_META_TAG_VIDEO_ORIENTATION_STR, NULL };
  GstMetaInfo *info = gst_meta_info_new (gst_meta_api_type_register ("GstCudaRingMapMetaAPI", tags),
      "GstCudaRingMapMeta", sizeof (GstCudaRingMapMeta));

  info->init_func = meta_init;
  info->transform_func = meta_transform;
  info->serialize_func = meta_serialize;
  info->deserialize_func = meta_deserialize;
  return (gpointer) gst_meta_info_register (info);
}

const GstMetaInfo *
gst_cuda_ring_map_meta_get_info (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, register_meta, NULL);
}

GType
gst_cuda_ring_map_meta_api_get_type (void)
{
  return gst_cuda_ring_map_meta_get_info ()->api;
}

GstCudaRingMapMeta *
gst_buffer_add_cuda_ring_map_meta (GstBuffer *buffer)
{
  return (GstCudaRingMapMeta *) gst_buffer_add_meta (
      buffer, gst_cuda_ring_map_meta_get_info (), NULL);
}

void
gst_cuda_ring_map_meta_to_source (const GstCudaRingMapMeta *meta, gdouble *x, gdouble *y)
{
  const gdouble *m = meta->matrix;
  gdouble across = *x, down = *y;

  *x = m[0] * across + m[1] * down + m[2];
  *y = m[3] * across + m[4] * down + m[5];
}
