/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringmeta.h"

static gboolean
meta_init (GstMeta *meta, gpointer params, GstBuffer *buffer)
{
  *(GstCudaRingMeta *) meta = (GstCudaRingMeta){
    .meta = *meta, .capture_time = GST_CLOCK_TIME_NONE, .capture_utc = GST_CLOCK_TIME_NONE
  };
  return TRUE;
}

static void
meta_free (GstMeta *meta, GstBuffer *buffer)
{
  gst_cuda_ring_meta_set_payload ((GstCudaRingMeta *) meta, NULL);
}

/* Nothing in it depends on the pixels, so it survives every transformation. */
static gboolean
meta_transform (GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type, gpointer data)
{
  GstCudaRingMeta *copy = gst_buffer_get_cuda_ring_meta (to);

  if (!copy)
    copy = gst_buffer_add_cuda_ring_meta (to);
  if (!copy)
    return FALSE;

  GstMeta header = copy->meta;
  gst_cuda_ring_meta_set_payload (copy, ((GstCudaRingMeta *) meta)->payload);
  *copy = *(GstCudaRingMeta *) meta;
  copy->meta = header;
  return TRUE;
}

static gpointer
register_meta (gpointer unused)
{
  static const gchar *tags[] = { NULL };

  return (gpointer) gst_meta_register (gst_meta_api_type_register ("GstCudaRingMetaAPI", tags),
      "GstCudaRingMeta", sizeof (GstCudaRingMeta), meta_init, meta_free, meta_transform);
}

const GstMetaInfo *
gst_cuda_ring_meta_get_info (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, register_meta, NULL);
}

GType
gst_cuda_ring_meta_api_get_type (void)
{
  return gst_cuda_ring_meta_get_info ()->api;
}

GstCudaRingMeta *
gst_buffer_add_cuda_ring_meta (GstBuffer *buffer)
{
  return (GstCudaRingMeta *) gst_buffer_add_meta (buffer, gst_cuda_ring_meta_get_info (), NULL);
}

void
gst_cuda_ring_meta_set_payload (GstCudaRingMeta *meta, GBytes *payload)
{
  g_autoptr (GBytes) old = meta->payload;

  meta->payload = payload ? g_bytes_ref (payload) : NULL;
}
