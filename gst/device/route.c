/* SPDX-License-Identifier: MIT */
#include "device/route.h"

#include "ring/error.h"

#include <string.h>

/* As large as a small frame, and in rows like one, so that the driver treats it as one */
#define PITCH 4096
#define ROWS 512
#define SIZE ((gsize) PITCH * ROWS)

static gboolean
copy_now (
    CudaRingDevice *device, GstCudaStream *stream, gconstpointer src, gpointer dst, GError **error)
{
  static const CudaRingPiece rows = { 0, 0, PITCH, PITCH, PITCH, ROWS };

  return cudaring_device_copy (device, stream, &rows, src, dst, error) &&
      cudaring_device_sync (device, stream, error);
}

gboolean
cudaring_route_open_peer (CudaRingDevice *from, GstCudaStream *from_stream, CudaRingDevice *to,
    GstCudaStream *to_stream, GError **error)
{
  if (!cudaring_device_reach (from, to))
    return cudaring_fail (
        error, CUDARING_ERROR_NOT_FOUND, "%s has no peer access to %s.", from->name, to->name);

  g_autoptr (CudaRingBlock) src = cudaring_block_new (from, CUDARING_MEMORY_PRIVATE, SIZE, error);
  g_autoptr (CudaRingBlock) dst =
      src ? cudaring_block_new (to, CUDARING_MEMORY_PRIVATE, SIZE, error) : NULL;
  g_autofree guint32 *sent = g_malloc (SIZE), *received = g_malloc0 (SIZE);

  for (guint32 i = 0; i < SIZE / sizeof *sent; i++)
    sent[i] = (i + 1) * 0x9e3779b1U;
  /* The target is cleared first, since it may hold the pattern of an earlier test. */
  if (!dst || !copy_now (from, from_stream, sent, src->gpu, error) ||
      !copy_now (to, to_stream, received, dst->gpu, error) ||
      !copy_now (from, from_stream, src->gpu, dst->gpu, error) ||
      !copy_now (to, to_stream, dst->gpu, received, error))
    return FALSE;
  return memcmp (sent, received, SIZE) == 0 ||
      cudaring_fail (error, CUDARING_ERROR_FAILED,
          "A test copy from %s to %s arrived with wrong bytes, as happens behind some IOMMUs.",
          from->name, to->name);
}
