/* SPDX-License-Identifier: MIT */
#include "kernel/regions.h"

#include "kernel/font.h"

#define MAX_BINS_A_SIDE 32
#define MAX_LABEL 64
/* A caption's dots grow by a pixel for so many rows of picture. */
#define ROWS_A_DOT 480

/* The caption sits on the box, or inside it at the top of the picture. */
static CudaRingRegion
describe (const CudaRingLabelledBox *item, const gint size[2], GByteArray *ink)
{
  const CudaRingBox *box = &item->box;
  g_autofree gchar *valid = g_utf8_make_valid (item->label ? item->label : "", -1);
  g_autofree gchar *label = g_str_to_ascii (valid, "C");
  gint dot = MAX (size[1] / ROWS_A_DOT, 1), height = CUDARING_CAPTION_ROWS * dot;
  guint length = MIN (strlen (label), MAX_LABEL), first = ink->len;

  for (guint i = 0; length > 0 && i <= length * (CUDARING_GLYPH_WIDTH + 1); i++) {
    guint column = i % (CUDARING_GLYPH_WIDTH + 1);
    guint8 dots = column
        ? cudaring_font_get_column (label[i / (CUDARING_GLYPH_WIDTH + 1)], column - 1) << 1
        : 0;

    g_byte_array_append (ink, &dots, 1);
  }

  gint width = (gint) (ink->len - first) * dot;
  return (CudaRingRegion){ box->start[0], box->start[1], box->size[0], box->size[1],
    g_str_hash (label), MAX (MIN (box->start[0], size[0] - width), 0),
    box->start[1] - (box->start[1] >= height ? height : 0), width, height, (gint) first };
}

/* The bins that a region or its caption touches, as first and last by axis */
static void
get_reach (
    const CudaRingRegion *region, const gint size[2], gint shift, gint first[2], gint last[2])
{
  first[0] = MIN (region->x, region->caption_x) >> shift;
  first[1] = region->caption_y >> shift;
  last[0] =
      (MIN (MAX (region->x + region->width, region->caption_x + region->caption_width), size[0]) -
          1) >>
      shift;
  last[1] =
      (MIN (MAX (region->y + region->height, region->caption_y + region->caption_height), size[1]) -
          1) >>
      shift;
}

/* Moves each bin's cursor past its regions, and stores them if there are @lists. */
static void
sort_into_bins (const CudaRingRegions *self, const GArray *regions, const gint size[2],
    gint *cursors, CudaRingRegion *lists)
{
  for (guint i = 0; i < regions->len; i++) {
    const CudaRingRegion *region = &g_array_index (regions, CudaRingRegion, i);
    gint first[2], last[2];

    get_reach (region, size, self->bin_shift, first, last);
    for (gint y = first[1]; y <= last[1]; y++) {
      for (gint x = first[0]; x <= last[0]; x++) {
        gint at = cursors[y * self->bins_across + x]++;

        if (lists)
          lists[at] = *region;
      }
    }
  }
}

void
cudaring_regions_build (
    CudaRingRegions *self, GByteArray *bytes, const GArray *boxes, const gint size[2])
{
  g_autoptr (GArray) regions =
      g_array_sized_new (FALSE, FALSE, sizeof (CudaRingRegion), boxes->len);
  g_autoptr (GByteArray) ink = g_byte_array_new ();
  gint cursors[MAX_BINS_A_SIDE * MAX_BINS_A_SIDE] = {};

  for (guint i = 0; i < boxes->len; i++) {
    CudaRingRegion region = describe (&g_array_index (boxes, CudaRingLabelledBox, i), size, ink);

    g_array_append_val (regions, region);
  }
  self->bin_shift = (gint) g_bit_storage ((MAX (size[0], size[1]) - 1) / MAX_BINS_A_SIDE);
  self->bins_across = ((size[0] - 1) >> self->bin_shift) + 1;
  sort_into_bins (self, regions, size, cursors, NULL);

  /* The empty bins share the first list. */
  gsize n_bins = (gsize) self->bins_across * (((size[1] - 1) >> self->bin_shift) + 1),
        n_entries = 1;
  for (gsize i = 0; i < n_bins; i++) {
    gint count = cursors[i];

    cursors[i] = count ? (gint) n_entries : 0;
    n_entries += count ? count + 1 : 0;
  }

  gsize lists_at = n_bins * sizeof (gint), ink_at = lists_at + n_entries * sizeof (CudaRingRegion);
  g_byte_array_set_size (bytes, ink_at);
  memcpy (bytes->data, cursors, lists_at);
  memset (bytes->data + lists_at, 0, ink_at - lists_at);
  sort_into_bins (self, regions, size, cursors, (CudaRingRegion *) (bytes->data + lists_at));
  g_byte_array_append (bytes, ink->data, ink->len);
  self->lists = (const CudaRingRegion *) lists_at;
  self->ink = (const guint8 *) ink_at;
}

void
cudaring_regions_rebase (CudaRingRegions *self, const guint8 *base)
{
  self->bins = (const gint *) base;
  self->lists = (const CudaRingRegion *) (base + (gsize) self->lists);
  self->ink = base + (gsize) self->ink;
}
