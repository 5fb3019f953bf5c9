/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringbatchmeta.h"

#include "cudaring/bytes.h"

/* A row is serialized as its numbers, in the machine's byte order, and then its two names. */
#define NUMBERS(row) ((guint8 *) (row) + offsetof (GstCudaRingRow, writer))
#define NUMBERS_SIZE \
  (offsetof (GstCudaRingRow, n_left) + sizeof (guint) - offsetof (GstCudaRingRow, writer))

static gboolean
meta_init (GstMeta *meta, gpointer params, GstBuffer *buffer)
{
  *(GstCudaRingBatchMeta *) meta = (GstCudaRingBatchMeta){ .meta = *meta };
  return TRUE;
}

static void
meta_free (GstMeta *meta, GstBuffer *buffer)
{
  g_free (((GstCudaRingBatchMeta *) meta)->rows);
}

static gboolean
meta_serialize (const GstMeta *meta, GstByteArrayInterface *data, guint8 *version)
{
  const GstCudaRingBatchMeta *self = (const GstCudaRingBatchMeta *) meta;
  g_autoptr (GByteArray) bytes = g_byte_array_sized_new (self->n_rows * sizeof *self->rows);

  for (guint i = 0; i < self->n_rows; i++) {
    g_byte_array_append (bytes, NUMBERS (&self->rows[i]), NUMBERS_SIZE);
    cudaring_bytes_put_string (bytes, self->rows[i].channel);
    cudaring_bytes_put_string (bytes, self->rows[i].label);
  }
  return bytes->len == 0 || gst_byte_array_interface_append_data (data, bytes->data, bytes->len);
}

static GstMeta *
meta_deserialize (
    const GstMetaInfo *info, GstBuffer *buffer, const guint8 *data, gsize size, guint8 version)
{
  g_autofree GstCudaRingRow *rows = g_new (GstCudaRingRow, size / NUMBERS_SIZE + 1);
  GstByteReader reader = { .data = data, .size = size };
  guint n_rows = 0;

  for (GstCudaRingRow *row = rows; gst_byte_reader_get_remaining (&reader) > 0; row++, n_rows++) {
    if (version != 0 || !cudaring_bytes_get (&reader, NUMBERS (row), NUMBERS_SIZE) ||
        !cudaring_bytes_get_name (&reader, &row->channel) ||
        !cudaring_bytes_get_name (&reader, &row->label))
      return NULL;
  }
  return (GstMeta *) gst_buffer_add_cuda_ring_batch_meta (buffer, rows, n_rows);
}

static gboolean
meta_transform (GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type, gpointer data)
{
  const GstCudaRingBatchMeta *self = (GstCudaRingBatchMeta *) meta;

  return GST_META_TRANSFORM_IS_COPY (type) &&
      gst_buffer_add_cuda_ring_batch_meta (to, self->rows, self->n_rows);
}

static gpointer
register_meta (gpointer unused)
{
  static const gchar *tags[] = { NULL };
  GstMetaInfo *info =
      gst_meta_info_new (gst_meta_api_type_register ("GstCudaRingBatchMetaAPI", tags),
          "GstCudaRingBatchMeta", sizeof (GstCudaRingBatchMeta));

  info->init_func = meta_init;
  info->free_func = meta_free;
  info->transform_func = meta_transform;
  info->serialize_func = meta_serialize;
  info->deserialize_func = meta_deserialize;
  return (gpointer) gst_meta_info_register (info);
}

const GstMetaInfo *
gst_cuda_ring_batch_meta_get_info (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, register_meta, NULL);
}

GType
gst_cuda_ring_batch_meta_api_get_type (void)
{
  return gst_cuda_ring_batch_meta_get_info ()->api;
}

GstCudaRingBatchMeta *
gst_buffer_add_cuda_ring_batch_meta (GstBuffer *buffer, const GstCudaRingRow *rows, guint n_rows)
{
  GstCudaRingBatchMeta *meta = (GstCudaRingBatchMeta *) gst_buffer_add_meta (
      buffer, gst_cuda_ring_batch_meta_get_info (), NULL);

  if (meta) {
    meta->n_rows = n_rows;
    meta->rows = g_memdup2 (rows, n_rows * sizeof *rows);
  }
  return meta;
}

/* A batch turns and mirrors nothing, so each axis maps by itself. */
void
gst_cuda_ring_row_to_source (const GstCudaRingRow *row, gdouble *boxes, guint n_boxes)
{
  const GstVideoRectangle *source = &row->source;
  const gdouble *m = row->matrix;

  for (gdouble *place = boxes; place < boxes + (gsize) 4 * n_boxes; place += 2) {
    gdouble x = m[0] * place[0] + m[2], y = m[4] * place[1] + m[5];

    place[0] = CLAMP (x, source->x, (gdouble) source->x + source->w);
    place[1] = CLAMP (y, source->y, (gdouble) source->y + source->h);
  }
}
