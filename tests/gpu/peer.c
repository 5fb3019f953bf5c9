/* SPDX-License-Identifier: MIT */
/* A plain end of an EGLStream, as programs built on NVIDIA's samples are. Its status says whether
 * every byte that it looked at was as bare_pattern() has it.
 *
 * usage: bare-peer produce|consume PATH BGRA|NV12|I420 WIDTH HEIGHT FRAMES [OPTION...]
 *   array    presents CUDA arrays
 *   padded   presents rows that are 256 bytes longer, rounded up
 *   changes  as a consumer, writes the next frame's pattern into each; as a producer, expects that
 *   curt     closes its socket once the descriptor has passed
 *   pairs    as a producer, wants both its frames back before it presents them again
 *   hasty    disconnects without waiting for its frames to return */
#include "bare.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define N_FRAMES 2

static const gchar *const *options;

static gboolean
has (const gchar *option)
{
  return g_strv_contains (options, option);
}

/* A copy from host memory at @bytes to one plane */
static CUDA_MEMCPY2D
plan_upload (const CUeglFrame *frame, guint plane, const guint8 *bytes)
{
  guint across = plane > 0 && frame->planeCount == 3 ? 2 : 1;
  gsize width = (gsize) frame->width * frame->numChannels / across;
  gboolean is_array = frame->frameType == CU_EGL_FRAME_TYPE_ARRAY;

  return (CUDA_MEMCPY2D){
    .srcMemoryType = CU_MEMORYTYPE_HOST,
    .srcHost = bytes,
    .srcPitch = width,
    .dstMemoryType = is_array ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_DEVICE,
    .dstArray = is_array ? frame->frame.pArray[plane] : NULL,
    .dstDevice = is_array ? 0 : (CUdeviceptr) frame->frame.pPitch[plane],
    .dstPitch = frame->pitch / across,
    .WidthInBytes = width,
    .Height = plane > 0 ? frame->height / 2 : frame->height,
  };
}

static void
fill (BareEnd *end, const CUeglFrame *frame, guint number)
{
  g_autofree guint8 *bytes = g_malloc ((gsize) frame->width * frame->height * 4);

  for (guint plane = 0; plane < frame->planeCount; plane++) {
    CUDA_MEMCPY2D up = plan_upload (frame, plane, bytes);

    for (gsize i = 0; i < up.WidthInBytes * up.Height; i++)
      bytes[i] = bare_pattern (number, plane, i % up.WidthInBytes, i / up.WidthInBytes);
    BARE (cuMemcpy2DAsync, &up, end->work);
  }
}

static void
check (BareEnd *end, const CUeglFrame *frame, guint number)
{
  g_autofree guint8 *bytes = g_malloc ((gsize) frame->width * frame->height * 4);

  for (guint plane = 0; plane < frame->planeCount; plane++) {
    CUDA_MEMCPY2D up = plan_upload (frame, plane, NULL),
                  down = { .srcMemoryType = up.dstMemoryType,
                    .srcDevice = up.dstDevice,
                    .srcArray = up.dstArray,
                    .srcPitch = up.dstPitch,
                    .dstMemoryType = CU_MEMORYTYPE_HOST,
                    .dstHost = bytes,
                    .dstPitch = up.srcPitch,
                    .WidthInBytes = up.WidthInBytes,
                    .Height = up.Height };

    BARE (cuMemcpy2DAsync, &down, end->work);
    BARE (cuStreamSynchronize, end->work);
    for (gsize i = 0; i < up.WidthInBytes * up.Height; i++) {
      if (bytes[i] != bare_pattern (number, plane, i % up.WidthInBytes, i / up.WidthInBytes))
        g_error ("byte %zu of plane %u of frame %u is wrong", i, plane, number);
    }
  }
}

static CUeglFrame
describe (const gchar *format, guint width, guint height)
{
  CUeglFrame frame = { .width = width,
    .height = height,
    .depth = 1,
    .planeCount = 1,
    .numChannels = 1,
    .frameType = has ("array") ? CU_EGL_FRAME_TYPE_ARRAY : CU_EGL_FRAME_TYPE_PITCH,
    .cuFormat = CU_AD_FORMAT_UNSIGNED_INT8 };

  if (g_str_equal (format, "BGRA")) {
    frame.eglColorFormat = CU_EGL_COLOR_FORMAT_ARGB;
    frame.numChannels = 4;
  } else if (g_str_equal (format, "NV12")) {
    frame.eglColorFormat = CU_EGL_COLOR_FORMAT_YUV420_SEMIPLANAR;
    frame.planeCount = 2;
  } else if (g_str_equal (format, "I420")) {
    frame.eglColorFormat = CU_EGL_COLOR_FORMAT_YUV420_PLANAR;
    frame.planeCount = 3;
  } else {
    frame.eglColorFormat = CU_EGL_COLOR_FORMAT_A;
  }
  frame.pitch = has ("array") ? 0
      : has ("padded")        ? (width * frame.numChannels / 256 + 2) * 256
                              : width * frame.numChannels;
  return frame;
}

static void
allocate (CUeglFrame *frame)
{
  for (guint plane = 0; plane < frame->planeCount; plane++) {
    CUDA_MEMCPY2D up = plan_upload (frame, plane, NULL);
    guint width = plane > 0 ? frame->width / 2 : frame->width;
    CUDA_ARRAY3D_DESCRIPTOR array = { width, up.Height, 1, frame->cuFormat, up.WidthInBytes / width,
      CUDA_ARRAY3D_SURFACE_LDST };

    if (frame->frameType == CU_EGL_FRAME_TYPE_ARRAY)
      BARE (cuArray3DCreate, &frame->frame.pArray[plane], &array);
    else
      BARE (cuMemAlloc, (CUdeviceptr *) &frame->frame.pPitch[plane], up.dstPitch * up.Height);
  }
}

static void
produce (BareEnd *end, const CUeglFrame *shape, guint n_frames)
{
  CUeglFrame frames[N_FRAMES] = { *shape, *shape };

  for (guint i = 0; i < N_FRAMES; i++)
    allocate (&frames[i]);
  for (guint n_sent = 0, n_back = 0; (has ("hasty") ? n_sent : n_back) < n_frames;) {
    if (n_sent < n_frames &&
        n_sent < (has ("pairs") ? n_back / N_FRAMES * N_FRAMES : n_back) + N_FRAMES) {
      fill (end, &frames[n_sent % N_FRAMES], n_sent);
      BARE (cuEGLStreamProducerPresentFrame, &end->connection, frames[n_sent++ % N_FRAMES],
          &end->work);
      continue;
    }

    const CUeglFrame *frame = &frames[n_back % N_FRAMES];
    if (bare_take_back (end).frame.pPitch[0] != frame->frame.pPitch[0])
      g_error ("frames came back out of order");
    check (end, frame, n_back++ + has ("changes"));
  }
  BARE (cuEGLStreamProducerDisconnect, &end->connection);
}

static void
consume (BareEnd *end, const CUeglFrame *shape, guint n_frames)
{
  for (guint i = 0; i < n_frames; i++) {
    CUgraphicsResource resource;
    CUeglFrame frame;

    while (bare_get_state (end) == EGL_STREAM_STATE_CONNECTING_KHR)
      g_usleep (1000);
    BARE (cuEGLStreamConsumerAcquireFrame, &end->connection, &resource, &end->work,
        30 * G_USEC_PER_SEC);
    BARE (cuGraphicsResourceGetMappedEglFrame, &frame, resource, 0, 0);
    /* The driver gives a semi-planar frame the other name. */
    if (frame.width != shape->width || frame.height != shape->height ||
        frame.planeCount != shape->planeCount ||
        frame.eglColorFormat !=
            (frame.planeCount == 2 ? CU_EGL_COLOR_FORMAT_YVU420_SEMIPLANAR : shape->eglColorFormat))
      g_error ("a frame is %ux%u, of format %#x", frame.width, frame.height, frame.eglColorFormat);
    check (end, &frame, i);
    if (has ("changes"))
      fill (end, &frame, i + 1);
    BARE (cuEGLStreamConsumerReleaseFrame, &end->connection, resource, &end->work);
  }
  while (!has ("hasty") && bare_get_state (end) != EGL_STREAM_STATE_DISCONNECTED_KHR)
    g_usleep (1000);
  BARE (cuEGLStreamConsumerDisconnect, &end->connection);
}

int
main (int argc, char **argv)
{
  BareEnd end;
  guint8 byte;

  if (argc < 7)
    return 2;
  options = (const gchar *const *) argv + 7;

  CUeglFrame shape = describe (argv[3], strtoul (argv[4], NULL, 10), strtoul (argv[5], NULL, 10));
  gboolean produces = g_str_equal (argv[1], "produce");
  bare_start (&end);
  if (produces) {
    bare_meet_consumer (&end, argv[2], (EGLint) shape.width, (EGLint) shape.height);
  } else {
    bare_make_stream (&end, 5, FALSE);
    bare_meet_producer (&end, argv[2]);
  }
  if (has ("curt"))
    shutdown (end.socket, SHUT_RDWR);
  (produces ? produce : consume) (&end, &shape, strtoul (argv[6], NULL, 10));
  if (recv (end.socket, &byte, 1, MSG_DONTWAIT) > 0)
    g_error ("the other end sent more than a descriptor");
  return 0;
}
