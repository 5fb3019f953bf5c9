/* SPDX-License-Identifier: MIT */
/* The fields, and their order, are those of ITU-T H.264, clause 7.3. */
#include "h264.h"

#include <gst/base/gstbitwriter.h>

static void
put (GstBitWriter *bits, guint32 value, guint n_bits)
{
  gst_bit_writer_put_bits_uint32 (bits, value, n_bits);
}

/* Exp-Golomb. A signed 0 has the same code. */
static void
put_ue (GstBitWriter *bits, guint32 value)
{
  put (bits, value + 1, 2 * g_bit_storage (value + 1) - 1);
}

/* No payload here has two zero bytes in a row, so none needs escaping. */
static void
end_unit (GstBitWriter *bits, guint8 header, GByteArray *stream)
{
  put (bits, 1, 1);
  gst_bit_writer_align_bytes (bits, 0);
  g_byte_array_append (stream, (guint8[]){ 0, 0, 0, 1, header }, 5);
  g_byte_array_append (stream, gst_bit_writer_get_data (bits), gst_bit_writer_get_size (bits) / 8);
  gst_bit_writer_reset (bits);
  gst_bit_writer_init (bits);
}

static void
put_sequence_parameters (GstBitWriter *bits, guint width, guint height)
{
  put (bits, 0x42c028, 24); /* constrained baseline, level 4 */
  put_ue (bits, 0);         /* id */
  put_ue (bits, 0);         /* frame numbers have 4 bits */
  put_ue (bits, 2);         /* output order is decoding order */
  put_ue (bits, 1);         /* reference frames */
  put (bits, 0, 1);         /* no gaps */
  put_ue (bits, (width + 15) / 16 - 1);
  put_ue (bits, (height + 15) / 16 - 1);
  put (bits, 7, 3); /* frames only, direct inference, cropped: */
  put_ue (bits, 0);
  put_ue (bits, -width % 16 / 2);
  put_ue (bits, 0);
  put_ue (bits, -height % 16 / 2);
  put (bits, 0, 1); /* no usability information */
}

static void
put_picture_parameters (GstBitWriter *bits)
{
  put (bits, 3, 2); /* both ids are 0 */
  put (bits, 0, 2); /* CAVLC, no field order */
  put (bits, 7, 3); /* one slice group, one reference in each list */
  put (bits, 0, 3); /* no weighted prediction */
  put (bits, 7, 3); /* no quantiser offsets */
  put (bits, 0, 3); /* no deblocking control, constrained prediction or redundant pictures */
}

static void
put_picture (GstBitWriter *bits, guint number, guint n_macroblocks, GRand *random)
{
  put_ue (bits, 0); /* first macroblock */
  put_ue (bits, 7); /* an I slice */
  put_ue (bits, 0); /* picture parameters */
  put (bits, 0, 4); /* frame number */
  put_ue (bits, number % 2);
  put (bits, 0, 2); /* reference marking */
  put_ue (bits, 0); /* quantiser */
  for (guint i = 0; i < n_macroblocks; i++) {
    put_ue (bits, 25); /* I_PCM */
    gst_bit_writer_align_bytes (bits, 0);
    for (guint word = 0; word < 384 / 4; word++)
      put (bits, g_rand_int (random) | 0x10101010, 32);
  }
}

GBytes *
h264_make_stream (guint width, guint height, guint n_frames)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (264);
  GByteArray *stream = g_byte_array_new ();
  GstBitWriter bits;

  gst_bit_writer_init (&bits);
  put_sequence_parameters (&bits, width, height);
  end_unit (&bits, 0x67, stream);
  put_picture_parameters (&bits);
  end_unit (&bits, 0x68, stream);
  for (guint i = 0; i < n_frames; i++) {
    put_picture (&bits, i, ((width + 15) / 16) * ((height + 15) / 16), random);
    end_unit (&bits, 0x65, stream);
  }
  gst_bit_writer_reset (&bits);
  return g_byte_array_free_to_bytes (stream);
}
