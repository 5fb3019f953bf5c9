/* SPDX-License-Identifier: MIT */
#include "cudaring/record.h"

#include "device/layout.h"
#include "device/tensor.h"
#include "ring/error.h"
#include "ring/shared.h"

#include <gst/base/gstbytereader.h>
#include <gst/cuda/gstcuda.h>
#include <math.h>
#include <string.h>

#include "cudaring/debug.h"

/* The flags that describe the frame, and not the GstBuffer that happens to hold it */
#define FRAME_FLAGS \
  (~((guint32) GST_MINI_OBJECT_FLAG_LAST - 1) & ~(guint32) GST_BUFFER_FLAG_TAG_MEMORY)

void
cudaring_frame_info_fill (CudaRingFrameInfo *self, GstBuffer *buffer, const GstSegment *segment,
    const GstVideoInfo *layout)
{
  GstSegment plain;

  if (segment->format != GST_FORMAT_TIME) {
    gst_segment_init (&plain, GST_FORMAT_TIME);
    segment = &plain;
  }
  *self = (CudaRingFrameInfo){
    .pts = GST_BUFFER_PTS (buffer),
    .dts = GST_BUFFER_DTS (buffer),
    .duration = GST_BUFFER_DURATION (buffer),
    .offset = GST_BUFFER_OFFSET (buffer),
    .offset_end = GST_BUFFER_OFFSET_END (buffer),
    .flags = GST_BUFFER_FLAGS (buffer) & FRAME_FLAGS,
    /* A reader cannot seek, so the end of a segment seek is nothing to it. */
    .segment_flags = segment->flags & ~(GST_SEGMENT_FLAG_SEGMENT | GST_SEGMENT_FLAG_RESET),
    .segment = { segment->rate, segment->applied_rate, segment->base, segment->offset,
        segment->start, segment->stop, segment->time, segment->position, segment->duration },
  };
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (layout); i++) {
    self->plane_offsets[i] = layout->offset[i];
    self->plane_strides[i] = layout->stride[i];
  }
}

void
cudaring_frame_info_to_buffer (const CudaRingFrameInfo *self, GstBuffer *buffer)
{
  GST_BUFFER_PTS (buffer) = self->pts;
  GST_BUFFER_DTS (buffer) = self->dts;
  GST_BUFFER_DURATION (buffer) = self->duration;
  GST_BUFFER_OFFSET (buffer) = self->offset;
  GST_BUFFER_OFFSET_END (buffer) = self->offset_end;
  GST_BUFFER_FLAG_SET (buffer, self->flags & FRAME_FLAGS);
}

gboolean
cudaring_frame_info_to_segment (const CudaRingFrameInfo *self, GstSegment *segment)
{
  *segment = (GstSegment){
    .flags = self->segment_flags,
    .rate = self->segment.rate,
    .applied_rate = self->segment.applied_rate,
    .format = GST_FORMAT_TIME,
    .base = self->segment.base,
    .offset = self->segment.offset,
    .start = self->segment.start,
    .stop = self->segment.stop,
    .time = self->segment.time,
    .position = self->segment.position,
    .duration = self->segment.duration,
  };
  return isnormal (segment->rate) && isnormal (segment->applied_rate);
}

gboolean
cudaring_frame_info_to_layout (const CudaRingFrameInfo *self, gsize slot_size, GstVideoInfo *layout)
{
  gsize end = 0;

  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (layout); i++) {
    layout->offset[i] = self->plane_offsets[i];
    layout->stride[i] = self->plane_strides[i];
    if (layout->stride[i] <= 0 || !cudaring_layout_plane_fits (layout, i, slot_size))
      return FALSE;

    CudaRingPlane plane = cudaring_layout_get_plane (layout, i);
    end = MAX (end, plane.offset + plane.stride * plane.rows);
  }
  layout->size = MIN (MAX (layout->size, end), slot_size);
  return TRUE;
}

gboolean
cudaring_caps_are_cuda (const GstCaps *caps)
{
  return gst_caps_features_contains (
      gst_caps_get_features (caps, 0), GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY);
}

static const gchar *
find_fault (const GstCaps *caps)
{
  if (!gst_caps_is_fixed (caps))
    return "Give each field one value.";

  const GstStructure *structure = gst_caps_get_structure (caps, 0);
  const gchar *format = gst_structure_get_string (structure, "format");
  if (cudaring_caps_are_tensor (caps))
    return "A tensor needs `dims`, and a `type` of uint8, float16, bfloat16 or float32.";
  if (!gst_structure_has_name (structure, "video/x-raw"))
    return "Start them with video/x-raw or tensor/strided.";
  if (!format || gst_video_format_from_string (format) == GST_VIDEO_FORMAT_UNKNOWN)
    return "A frame needs a `format` that GStreamer knows, such as RGB or NV12, in capitals.";
  return "A frame needs a `width` and a `height` from 1 up.";
}

gboolean
cudaring_caps_to_layout (const GstCaps *caps, GstVideoInfo *layout, GError **error)
{
  if (gst_caps_is_fixed (caps) && cudaring_layout_from_caps (layout, caps) &&
      GST_VIDEO_INFO_N_PLANES (layout) > 0 && layout->width > 0 && layout->height > 0)
    return TRUE;

  g_autofree gchar *text = gst_caps_to_string (caps);
  return cudaring_fail (error, CUDARING_ERROR_INVALID,
      "These caps do not describe a raw video frame of under 4 GiB, or a tensor of under 2 GiB: "
      "%s. %s",
      text, find_fault (caps));
}

gboolean
cudaring_stream_set_caps (CudaRingStream *self, const GstCaps *caps, GError **error)
{
  GstVideoInfo info;

  if (!cudaring_caps_to_layout (caps, &info, error))
    return FALSE;

  g_autoptr (GstCaps) plain =
      gst_caps_new_full (gst_structure_copy (gst_caps_get_structure (caps, 0)), NULL);
  if (!self->caps || !gst_caps_is_equal (self->caps, plain))
    gst_caps_replace (&self->caps, plain);
  self->info = info;
  return TRUE;
}

/* Attachments such as cover art are far larger than a record. */
static void
copy_small_tag (const GstTagList *from, const gchar *tag, gpointer to)
{
  if (gst_tag_get_type (tag) == GST_TYPE_SAMPLE || gst_tag_get_type (tag) == GST_TYPE_BUFFER)
    return;
  for (guint i = 0; i < gst_tag_list_get_tag_size (from, tag); i++)
    gst_tag_list_add_value (
        to, GST_TAG_MERGE_APPEND, tag, gst_tag_list_get_value_index (from, tag, i));
}

static gchar *
tags_to_string (const GstTagList *tags)
{
  g_autoptr (GstTagList) small = gst_tag_list_new_empty ();

  if (tags)
    gst_tag_list_foreach (tags, copy_small_tag, small);
  return gst_tag_list_is_empty (small) ? g_strdup ("") : gst_tag_list_to_string (small);
}

gboolean
cudaring_stream_write (const CudaRingStream *self, GByteArray *bytes, GError **error)
{
  g_autofree gchar *caps = gst_caps_serialize (self->caps, GST_SERIALIZE_FLAG_NONE);
  gsize size = strlen (caps) + 1;

  if (size + G_N_ELEMENTS (self->tags) > CUDARING_MAX_STREAM_INFO)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "The caps take %zu bytes as text, and a channel carries %d. Remove the large fields.", size,
        CUDARING_MAX_STREAM_INFO);

  g_byte_array_set_size (bytes, 0);
  g_byte_array_append (bytes, (const guint8 *) caps, size);
  for (guint i = 0; i < G_N_ELEMENTS (self->tags); i++) {
    g_autofree gchar *text = tags_to_string (self->tags[i]);

    if (bytes->len + strlen (text) + G_N_ELEMENTS (self->tags) - i > CUDARING_MAX_STREAM_INFO) {
      GST_WARNING ("leaving out a tag list of %zu bytes", strlen (text));
      text[0] = '\0';
    }
    g_byte_array_append (bytes, (const guint8 *) text, strlen (text) + 1);
  }
  return TRUE;
}

gboolean
cudaring_stream_read (CudaRingStream *self, const guint8 *data, gsize size, GError **error)
{
  GstByteReader reader = { .data = data, .size = size };
  const gchar *text;

  if (!gst_byte_reader_get_string (&reader, &text))
    return cudaring_fail (error, CUDARING_ERROR_PEER, "The writer sent no caps.");

  /* The one type in video caps that GStreamer's core does not know */
  g_type_ensure (GST_TYPE_VIDEO_MULTIVIEW_FLAGSET);
  g_autoptr (GstCaps) caps = gst_caps_from_string (text);
  if (!caps)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "The channel's caps have a field of a type that this process does not know. Remove it "
        "before the sink: %s",
        text);
  if (!cudaring_stream_set_caps (self, caps, error))
    return FALSE;

  for (guint i = 0; i < G_N_ELEMENTS (self->tags); i++) {
    g_autoptr (GstTagList) tags = gst_byte_reader_get_string (&reader, &text) && *text
        ? gst_tag_list_new_from_string (text)
        : NULL;

    if (tags)
      gst_tag_list_set_scope (tags, i);
    if (!tags || !self->tags[i] || !gst_tag_list_is_equal (tags, self->tags[i]))
      gst_tag_list_replace (&self->tags[i], tags);
  }
  return TRUE;
}

void
cudaring_stream_clear (CudaRingStream *self)
{
  gst_clear_caps (&self->caps);
  for (guint i = 0; i < G_N_ELEMENTS (self->tags); i++)
    gst_clear_tag_list (&self->tags[i]);
}
