/* SPDX-License-Identifier: MIT */
#include "device/eglframe.h"

#include "device/driver.h"
#include "device/layout.h"
#include "ring/error.h"

#define ROW_OF_BYTES 4096
#define PLAIN_FORMATS "BGRA (CUDA's ARGB), RGBA, ARGB, ABGR, NV12 and I420"

typedef struct {
  CUeglColorFormat egl;
  GstVideoFormat format;
  GstVideoColorMatrix matrix; /* UNKNOWN leaves it, and the range, as is usual at the size */
  gboolean full_range;
} Format;

/* CUDA names the channels of a little-endian word. A frame that is presented as YUV420_SEMIPLANAR
 * is acquired as YVU420_SEMIPLANAR and the other way round, so both must mean NV12. */
#define FORMAT(egl, format, matrix, full_range) \
  { CU_EGL_COLOR_FORMAT_##egl, GST_VIDEO_FORMAT_##format, GST_VIDEO_COLOR_MATRIX_##matrix, \
    full_range }
#define YUV(egl, format) \
  FORMAT (egl, format, UNKNOWN, FALSE), FORMAT (egl##_709, format, BT709, FALSE), \
      FORMAT (egl##_2020, format, BT2020, FALSE), FORMAT (egl##_ER, format, BT601, TRUE)

static const Format formats[] = {
  FORMAT (ARGB, BGRA, UNKNOWN, FALSE),
  FORMAT (ABGR, RGBA, UNKNOWN, FALSE),
  FORMAT (BGRA, ARGB, UNKNOWN, FALSE),
  FORMAT (RGBA, ABGR, UNKNOWN, FALSE),
  YUV (YUV420_SEMIPLANAR, NV12),
  YUV (YVU420_SEMIPLANAR, NV12),
  YUV (YUV420_PLANAR, I420),
};

CUeglFrame
cudaring_egl_frame_of_bytes (guint8 *address, gsize size)
{
  GstVideoInfo layout;

  gst_video_info_set_format (&layout, GST_VIDEO_FORMAT_BGRA, ROW_OF_BYTES / 4, size / ROW_OF_BYTES);
  return cudaring_egl_frame_of_video (address, &layout);
}

/* Peers compare with the bare name, so a variant is chosen only for colours that are not the usual
 * ones. NULL if no peer would know the format. */
static const Format *
format_for (const GstVideoInfo *info)
{
  const GstVideoColorimetry *colours = &info->colorimetry;
  gboolean full_range = colours->range == GST_VIDEO_COLOR_RANGE_0_255;
  const Format *bare = NULL;
  GstVideoInfo usual;

  gst_video_info_set_format (&usual, GST_VIDEO_INFO_FORMAT (info), info->width, info->height);
  for (const Format *format = formats; format < formats + G_N_ELEMENTS (formats); format++) {
    if (format->format != GST_VIDEO_INFO_FORMAT (info))
      continue;
    if (!bare)
      bare = format;
    else if (format->matrix == colours->matrix && format->full_range == full_range &&
        (full_range || colours->matrix != usual.colorimetry.matrix))
      return format;
  }
  return bare;
}

/* The driver rounds the size of a chroma plane down. */
static gboolean
check_size (const GstVideoInfo *info, GError **error)
{
  return !GST_VIDEO_INFO_IS_YUV (info) || (info->width % 2 == 0 && info->height % 2 == 0) ||
      cudaring_fail (error, CUDARING_ERROR_INVALID,
          "An EGLStream with a plain peer carries %s only at an even width and height, and this is "
          "%dx%d. Scale or crop it.",
          GST_VIDEO_INFO_NAME (info), info->width, info->height);
}

/* A frame has one pitch, which is halved for the chroma of I420, as in NVIDIA's samples. */
static gint
pitch_of (GstVideoFormat format, guint plane, gint pitch)
{
  return format == GST_VIDEO_FORMAT_I420 && plane > 0 ? pitch / 2 : pitch;
}

gboolean
cudaring_egl_make_plain (GstVideoInfo *layout, GError **error)
{
  if (!format_for (layout))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "The consumer is not a cudaringeglsrc, and such a one takes only " PLAIN_FORMATS
        ". Convert to one of those with cudaringfilter.");
  if (!check_size (layout, error))
    return FALSE;

  /* The planes stay where they are, since the driver maps each as if it had the whole pitch. */
  cudaring_layout_make_pitched (layout);
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES (layout); i++)
    layout->stride[i] = pitch_of (GST_VIDEO_INFO_FORMAT (layout), i, layout->stride[0]);
  return TRUE;
}

CUeglFrame
cudaring_egl_frame_of_video (guint8 *address, const GstVideoInfo *layout)
{
  CUeglFrame frame = {
    .width = layout->width,
    .height = layout->height,
    .pitch = layout->stride[0],
    .planeCount = GST_VIDEO_INFO_N_PLANES (layout),
    .numChannels = GST_VIDEO_INFO_COMP_PSTRIDE (layout, 0),
    .frameType = CU_EGL_FRAME_TYPE_PITCH,
    .eglColorFormat = format_for (layout)->egl,
    .cuFormat = CU_AD_FORMAT_UNSIGNED_INT8,
  };

  for (guint i = 0; i < frame.planeCount; i++)
    frame.frame.pPitch[i] = address + layout->offset[i];
  return frame;
}

gboolean
cudaring_egl_frame_get_info (const CUeglFrame *frame, GstVideoInfo *info, GError **error)
{
  const Format *format = formats, *end = formats + G_N_ELEMENTS (formats);

  while (format < end && format->egl != frame->eglColorFormat)
    format++;
  if (format == end || frame->cuFormat != CU_AD_FORMAT_UNSIGNED_INT8)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "The producer presents CUeglColorFormat %#x with samples of CUarray_format %#x. From a "
        "plain "
        "producer, only " PLAIN_FORMATS " are taken, at 8 bits.",
        frame->eglColorFormat, frame->cuFormat);
  if (MIN (frame->width, frame->height) < 1 || MAX (frame->width, frame->height) > G_MAXINT ||
      !gst_video_info_set_format (info, format->format, frame->width, frame->height) ||
      frame->planeCount != GST_VIDEO_INFO_N_PLANES (info) ||
      (frame->frameType == CU_EGL_FRAME_TYPE_PITCH &&
          (frame->pitch > G_MAXINT || frame->pitch < cudaring_layout_get_plane (info, 0).width)))
    return cudaring_fail (error, CUDARING_ERROR_PEER,
        "The producer presents %ux%u in %u planes with a pitch of %u, which is no %s frame.",
        frame->width, frame->height, frame->planeCount, frame->pitch,
        gst_video_format_to_string (format->format));

  if (format->full_range)
    info->colorimetry.range = GST_VIDEO_COLOR_RANGE_0_255;
  if (format->matrix != GST_VIDEO_COLOR_MATRIX_UNKNOWN)
    info->colorimetry.matrix = format->matrix;
  return check_size (info, error);
}

static gboolean
copy_array (CUarray array, CudaRingDevice *device, GstCudaStream *stream,
    const CudaRingPiece *piece, guint8 *dst, GError **error)
{
  CUDARING_IN_CONTEXT (device->context);
  CUDA_MEMCPY2D copy = {
    .srcMemoryType = CU_MEMORYTYPE_ARRAY,
    .srcArray = array,
    .dstMemoryType = CU_MEMORYTYPE_DEVICE,
    .dstDevice = (CUdeviceptr) (dst + piece->dst),
    .dstPitch = piece->dst_stride,
    .WidthInBytes = piece->width,
    .Height = piece->rows,
  };

  return CUDARING_CU (error, cuMemcpy2DAsync, &copy, gst_cuda_stream_get_handle (stream));
}

gboolean
cudaring_egl_frame_gather (const CUeglFrame *frame, CudaRingDevice *device, GstCudaStream *stream,
    const GstVideoInfo *layout, guint8 *dst, GError **error)
{
  gboolean ok = TRUE;

  /* No plan, which would merge planes that lie side by side in two mappings */
  for (guint i = 0; ok && i < frame->planeCount; i++) {
    CudaRingPlane to = cudaring_layout_get_plane (layout, i);
    CudaRingPiece piece = { 0, to.offset,
      pitch_of (GST_VIDEO_INFO_FORMAT (layout), i, (gint) frame->pitch), to.stride, to.width,
      to.rows };

    ok = frame->frameType == CU_EGL_FRAME_TYPE_ARRAY
        ? copy_array (frame->frame.pArray[i], device, stream, &piece, dst, error)
        : cudaring_device_copy (device, stream, &piece, frame->frame.pPitch[i], dst, error);
  }
  return ok;
}
