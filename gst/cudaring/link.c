/* SPDX-License-Identifier: MIT */
#include "cudaring/link.h"

#include "device/driver.h"
#include "ring/error.h"

#include <string.h>

gint
cudaring_link_find_gpu (const guint8 *uuid, const gchar *remedy, GError **error)
{
  g_autoptr (GError) cause = NULL;
  gint id = cudaring_driver_load (&cause) ? cudaring_driver_find_gpu (uuid) : -1;

  if (id < 0)
    cudaring_fail (error, CUDARING_ERROR_NOT_FOUND,
        "The writer's frames are on a GPU that this process cannot see. %s Make that GPU visible, "
        "or %s.",
        cause ? cause->message : "It sees only others.", remedy);
  return id;
}

gboolean
cudaring_link_read_record (CudaRingLink *self, const CudaRingRecordHeader *header,
    const guint8 *frame_info, const guint8 *stream_info, CudaRingFrame *frame, GError **error)
{
  if ((self->stream_serial == 0 || header->stream_serial != self->stream_serial) &&
      !cudaring_stream_read (&self->stream, stream_info, header->stream_size, error))
    return FALSE;
  self->stream_serial = header->stream_serial;

  frame->layout = self->stream.info;
  memcpy (&frame->info, frame_info, MIN (header->frame_size, sizeof frame->info));
  if (header->frame_size < sizeof frame->info ||
      !cudaring_frame_info_to_segment (&frame->info, &frame->segment) ||
      !cudaring_frame_info_to_layout (&frame->info, frame->chunk->info.slot_size, &frame->layout))
    return cudaring_fail (error, CUDARING_ERROR_PEER, "The writer described a frame wrongly.");

  frame->stream = &self->stream;
  frame->metas = frame_info + sizeof frame->info;
  frame->metas_size = header->frame_size - sizeof frame->info;
  frame->published = header->time;
  frame->restarted = !self->has_epoch || frame->info.epoch != self->epoch;
  if (!frame->is_peek) {
    self->epoch = frame->info.epoch;
    self->has_epoch = TRUE;
  }
  return TRUE;
}
