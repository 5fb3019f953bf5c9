/* SPDX-License-Identifier: MIT */
#include "cudaring/notes.h"

#include "cudaring/handle.h"
#include "device/tensor.h"

#include <math.h>

#define CONTENT "cudaring-regions"
#define MIN_SLOT_SIZE (16 << 10)

/* In the frame's pixels, and followed by its label */
typedef struct {
  gdouble corners[4];
  gdouble score;
} Box;

/* Few sizes, so that the caps seldom change */
GstCaps *
cudaring_notes_make_caps (gsize size)
{
  gsize slot_size = MIN_SLOT_SIZE;

  while (slot_size < size)
    slot_size *= 4;

  g_autofree gchar *text =
      g_strdup_printf (CUDARING_TENSOR ",type=uint8,dims=<%zu>,content=" CONTENT, slot_size);
  return gst_caps_from_string (text);
}

gboolean
cudaring_caps_are_notes (const GstCaps *caps)
{
  return cudaring_caps_are_tensor (caps) &&
      g_strcmp0 (gst_structure_get_string (gst_caps_get_structure (caps, 0), "content"), CONTENT) ==
      0;
}

static gboolean
check_region (const GstCudaRingRegion *region, guint n_rows, GError **error)
{
  const gdouble *box = region->box;

  if (region->row >= n_rows)
    return cudaring_refuse (
        error, INVALID, "A region is about row %u, and there are %u rows.", region->row, n_rows);
  if (!(box[0] <= box[2] && box[1] <= box[3]) || !isfinite (box[0] + box[1] + box[2] + box[3]))
    return cudaring_refuse (error, INVALID,
        "A box is its left, top, right and bottom, and row %u has %g, %g, %g, %g.", region->row,
        box[0], box[1], box[2], box[3]);
  if (region->label &&
      (strlen (region->label) > GST_CUDA_RING_MAX_LABEL ||
          !g_utf8_validate (region->label, -1, NULL)))
    return cudaring_refuse (
        error, INVALID, "A label is UTF-8 text of up to %d bytes.", GST_CUDA_RING_MAX_LABEL);
  return TRUE;
}

static gint
compare_rows (gconstpointer a, gconstpointer b)
{
  return (gint) (*(const GstCudaRingRegion *const *) a)->row -
      (gint) (*(const GstCudaRingRegion *const *) b)->row;
}

static void
write_box (GByteArray *bytes, const GstCudaRingRow *row, const GstCudaRingRegion *region)
{
  Box box = { .score = region->score };

  memcpy (box.corners, region->box, sizeof box.corners);
  gst_cuda_ring_row_to_source (row, box.corners, 1);
  g_byte_array_append (bytes, (const guint8 *) &box, sizeof box);
  cudaring_bytes_put_string (bytes, region->label);
}

GByteArray *
cudaring_notes_write (const GstCudaRingRow *rows, guint n_rows, const GstCudaRingRegion *regions,
    guint n_regions, GError **error)
{
  if (n_rows > GST_CUDA_RING_MAX_ROWS || n_regions > GST_CUDA_RING_MAX_REGIONS) {
    cudaring_refuse (error, INVALID, "One call sends up to %d regions, about up to %d rows.",
        GST_CUDA_RING_MAX_REGIONS, GST_CUDA_RING_MAX_ROWS);
    return NULL;
  }

  for (guint i = 0; i < n_rows; i++) {
    if (rows[i].width <= 0) {
      cudaring_refuse (error, INVALID,
          "Regions are about a video frame or a batch's rows, and this tensor is no batch. Make it "
          "with cudaringbatch, or with a reader's `batch`.");
      return NULL;
    }
  }

  g_autoptr (GPtrArray) sorted = g_ptr_array_sized_new (n_regions);
  for (guint i = 0; i < n_regions; i++) {
    if (!check_region (&regions[i], n_rows, error))
      return NULL;
    g_ptr_array_add (sorted, (gpointer) &regions[i]);
  }
  g_ptr_array_sort (sorted, compare_rows);

  /* The size comes first. */
  GByteArray *bytes = g_byte_array_set_size (g_byte_array_new (), sizeof (guint32));
  const GstCudaRingRegion **list = (const GstCudaRingRegion **) sorted->pdata;
  for (guint i = 0, next = 0; i < n_rows; i++) {
    const GstCudaRingRow *row = &rows[i];
    guint note_at = bytes->len;

    g_byte_array_set_size (bytes, note_at + sizeof (CudaRingNote));
    cudaring_bytes_put_string (bytes, row->channel);

    guint boxes_at = bytes->len;
    while (next < n_regions && list[next]->row == i)
      write_box (bytes, row, list[next++]);

    CudaRingNote note = { row->writer, row->sequence, row->width, row->height, row->region_id,
      row->n_left, row->region >= 0, bytes->len - boxes_at };
    memcpy (bytes->data + note_at, &note, sizeof note);
  }
  memcpy (bytes->data, &(guint32){ bytes->len - sizeof (guint32) }, sizeof (guint32));
  return bytes;
}

gboolean
cudaring_notes_open (GstByteReader *notes, const guint8 *data, gsize size)
{
  GstByteReader message = { .data = data, .size = size };
  guint32 used;

  return cudaring_bytes_get (&message, &used, sizeof used) &&
      gst_byte_reader_get_sub_reader (&message, notes, used);
}

gboolean
cudaring_notes_next (
    GstByteReader *notes, CudaRingNote *note, const gchar **channel, const guint8 **boxes)
{
  return cudaring_bytes_get (notes, note, sizeof *note) &&
      gst_byte_reader_get_string (notes, channel) &&
      gst_byte_reader_get_data (notes, note->size, boxes);
}

static gint
find_free_id (GstBuffer *buffer)
{
  gpointer state = NULL;
  gint id = 0;

  for (GstMeta *meta; (meta = gst_buffer_iterate_meta_filtered (
                           buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));) {
    gint taken = ((GstVideoRegionOfInterestMeta *) meta)->id;

    id = taken >= id && taken < G_MAXINT / 2 ? taken + 1 : id;
  }
  return id;
}

/* The nearest edge of a pixel. A scaler may have stood between the channel and the batch. */
static guint
place_edge (gdouble place, gint from, gint to)
{
  return from > 0 ? (guint) round (fmin (fmax (place * to / from, 0), to)) : 0;
}

gboolean
cudaring_note_attach (
    const CudaRingNote *note, const guint8 *boxes, GstBuffer *buffer, gint width, gint height)
{
  GstByteReader reader = { .data = boxes, .size = note->size };

  for (gint id = note->size ? find_free_id (buffer) : 0; gst_byte_reader_get_remaining (&reader);) {
    const gchar *label;
    guint edges[4];
    Box box;

    if (!cudaring_bytes_get (&reader, &box, sizeof box) ||
        !gst_byte_reader_get_string (&reader, &label))
      return FALSE;
    for (guint i = 0; i < 4; i++)
      edges[i] =
          place_edge (box.corners[i], i % 2 ? note->height : note->width, i % 2 ? height : width);
    if (edges[0] >= edges[2] || edges[1] >= edges[3])
      continue;

    GstVideoRegionOfInterestMeta *meta = gst_buffer_add_video_region_of_interest_meta_id (buffer,
        *label ? g_quark_from_string (label) : 0, edges[0], edges[1], edges[2] - edges[0],
        edges[3] - edges[1]);
    meta->id = id++;
    meta->parent_id = note->parent_id;
    gst_video_region_of_interest_meta_add_param (
        meta, gst_structure_new ("detection", "confidence", G_TYPE_DOUBLE, box.score, NULL));
  }
  return TRUE;
}
