/* SPDX-License-Identifier: MIT */
#include "cudaring/metas.h"

#include "cudaring/bytes.h"
#include "cudaring/gstcudaringbatchmeta.h"
#include "cudaring/gstcudaringmapmeta.h"
#include "cudaring/gstcudaringmeta.h"

#include <gst/video/video.h>

/* Each meta is a kind, in one byte, and then the struct of that name or GStreamer's own form.
 * Both ends are on one machine, so numbers are in its byte order. */
enum {
  KIND_SERIALIZED,
  KIND_CROP,
  KIND_REGION,
  KIND_TIMECODE,
  KIND_PAYLOAD /* its size in 32 bits, and its bytes */
};

typedef struct {
  guint32 x, y, width, height;
} Rectangle;

/* Followed by the label and by each parameter structure, as strings */
typedef struct {
  Rectangle box;
  gint32 id, parent_id;
  guint32 n_params;
} Region;

/* Followed by the daily jam in ISO 8601, or by an empty string */
typedef struct {
  guint32 fps_n, fps_d, flags, hours, minutes, seconds, frames, field_count;
} Timecode;

static void
put (GByteArray *bytes, guint8 kind, gconstpointer data, guint size)
{
  g_byte_array_append (bytes, &kind, 1);
  g_byte_array_append (bytes, data, size);
}

static void
write_region (const GstVideoRegionOfInterestMeta *meta, GByteArray *bytes)
{
  Region region = { { meta->x, meta->y, meta->w, meta->h }, meta->id, meta->parent_id,
    g_list_length (meta->params) };

  put (bytes, KIND_REGION, &region, sizeof region);
  cudaring_bytes_put_string (bytes, g_quark_to_string (meta->roi_type));
  for (GList *param = meta->params; param; param = param->next) {
    /* Strictly, so that pointers and objects stay behind; the reader then gets an empty string. */
    g_autofree gchar *text = gst_structure_serialize_full (param->data, GST_SERIALIZE_FLAG_STRICT);

    cudaring_bytes_put_string (bytes, text);
  }
}

static void
write_timecode (const GstVideoTimeCode *code, GByteArray *bytes)
{
  Timecode timecode = { code->config.fps_n, code->config.fps_d, code->config.flags, code->hours,
    code->minutes, code->seconds, code->frames, code->field_count };
  g_autofree gchar *jam = code->config.latest_daily_jam
      ? g_date_time_format_iso8601 (code->config.latest_daily_jam)
      : NULL;

  put (bytes, KIND_TIMECODE, &timecode, sizeof timecode);
  cudaring_bytes_put_string (bytes, jam);
}

static void
write_payload (GBytes *payload, GByteArray *bytes)
{
  guint32 size = g_bytes_get_size (payload);

  put (bytes, KIND_PAYLOAD, &size, sizeof size);
  g_byte_array_append (bytes, g_bytes_get_data (payload, NULL), size);
}

void
cudaring_metas_write (GstBuffer *buffer, GByteArray *bytes)
{
  gpointer state = NULL;

  for (GstMeta *meta; (meta = gst_buffer_iterate_meta (buffer, &state));) {
    GType api = meta->info->api;

    if (api == GST_VIDEO_META_API_TYPE)
      continue;
    if (api == GST_VIDEO_CROP_META_API_TYPE) {
      const GstVideoCropMeta *crop = (GstVideoCropMeta *) meta;

      put (bytes, KIND_CROP, &(Rectangle){ crop->x, crop->y, crop->width, crop->height },
          sizeof (Rectangle));
    } else if (api == GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE) {
      write_region ((GstVideoRegionOfInterestMeta *) meta, bytes);
    } else if (api == GST_VIDEO_TIME_CODE_META_API_TYPE) {
      write_timecode (&((GstVideoTimeCodeMeta *) meta)->tc, bytes);
    } else if (api == GST_CUDA_RING_META_API_TYPE) {
      if (((GstCudaRingMeta *) meta)->payload)
        write_payload (((GstCudaRingMeta *) meta)->payload, bytes);
    } else {
      put (bytes, KIND_SERIALIZED, "", 0);
      if (!gst_meta_serialize_simple (meta, bytes))
        g_byte_array_set_size (bytes, bytes->len - 1);
    }
  }
}

static gboolean
read_serialized (GstBuffer *buffer, GstByteReader *reader)
{
  guint size = gst_byte_reader_get_remaining (reader);
  guint32 consumed;

  /* GStreamer finds a meta by name only once something has registered it. */
  gst_reference_timestamp_meta_get_info ();
  gst_video_caption_meta_get_info ();
  gst_cuda_ring_map_meta_get_info ();
  gst_cuda_ring_batch_meta_get_info ();
  gst_meta_deserialize (buffer, gst_byte_reader_peek_data_unchecked (reader), size, &consumed);
  return consumed > 0 && gst_byte_reader_skip (reader, consumed);
}

static gboolean
read_crop (GstBuffer *buffer, GstByteReader *reader)
{
  Rectangle box;

  if (!cudaring_bytes_get (reader, &box, sizeof box))
    return FALSE;

  GstVideoCropMeta *meta = gst_buffer_add_video_crop_meta (buffer);
  meta->x = box.x;
  meta->y = box.y;
  meta->width = box.width;
  meta->height = box.height;
  return TRUE;
}

static gboolean
read_region (GstBuffer *buffer, GstByteReader *reader)
{
  Region region;
  const gchar *text;

  if (!cudaring_bytes_get (reader, &region, sizeof region) ||
      !gst_byte_reader_get_string (reader, &text))
    return FALSE;

  GstVideoRegionOfInterestMeta *meta = gst_buffer_add_video_region_of_interest_meta_id (buffer,
      *text ? g_quark_from_string (text) : 0, region.box.x, region.box.y, region.box.width,
      region.box.height);
  meta->id = region.id;
  meta->parent_id = region.parent_id;
  for (guint i = 0; i < region.n_params; i++) {
    if (!gst_byte_reader_get_string (reader, &text))
      return FALSE;

    GstStructure *param = *text ? gst_structure_from_string (text, NULL) : NULL;
    if (param)
      gst_video_region_of_interest_meta_add_param (meta, param);
  }
  return TRUE;
}

static gboolean
read_timecode (GstBuffer *buffer, GstByteReader *reader)
{
  Timecode code;
  const gchar *text;

  if (!cudaring_bytes_get (reader, &code, sizeof code) ||
      !gst_byte_reader_get_string (reader, &text))
    return FALSE;

  g_autoptr (GDateTime) jam = g_date_time_new_from_iso8601 (text, NULL);
  gst_buffer_add_video_time_code_meta_full (buffer, code.fps_n, code.fps_d, jam, code.flags,
      code.hours, code.minutes, code.seconds, code.frames, code.field_count);
  return TRUE;
}

static gboolean
read_payload (GstBuffer *buffer, GstByteReader *reader)
{
  const guint8 *data;
  guint32 size;

  if (!cudaring_bytes_get (reader, &size, sizeof size) ||
      !gst_byte_reader_get_data (reader, size, &data))
    return FALSE;

  g_autoptr (GBytes) payload = g_bytes_new (data, size);
  gst_cuda_ring_meta_set_payload (gst_buffer_get_cuda_ring_meta (buffer), payload);
  return TRUE;
}

gboolean
cudaring_metas_read (GstBuffer *buffer, const guint8 *data, gsize size)
{
  static gboolean (*const readers[]) (GstBuffer *, GstByteReader *) = {
    [KIND_SERIALIZED] = read_serialized,
    [KIND_CROP] = read_crop,
    [KIND_REGION] = read_region,
    [KIND_TIMECODE] = read_timecode,
    [KIND_PAYLOAD] = read_payload,
  };
  GstByteReader reader = { .data = data, .size = size };
  guint8 kind;

  while (gst_byte_reader_get_uint8 (&reader, &kind)) {
    if (kind >= G_N_ELEMENTS (readers) || !readers[kind](buffer, &reader))
      return FALSE;
  }
  return TRUE;
}
