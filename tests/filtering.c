/* SPDX-License-Identifier: MIT */
#include "filtering.h"

#include "device/device.h"
#include "device/driver.h"
#include "device/layout.h"

#include <sys/mman.h>
#include <unistd.h>

/* Some of GStreamer's unpacking reads a little past the last row. */
#define SLACK 64

Frame *
frame_new (const gchar *caps, Strides strides, GRand *random)
{
  Frame *self = g_new0 (Frame, 1);
  GstVideoInfo *info = &self->info;
  gsize end = 0;

  self->caps = gst_caps_from_string (caps);
  fail_unless (self->caps && gst_video_info_from_caps (info, self->caps), "bad caps %s", caps);
  gst_caps_set_simple (self->caps, "framerate", GST_TYPE_FRACTION, 30, 1, NULL);
  for (guint p = 0; p < GST_VIDEO_INFO_N_PLANES (info); p++) {
    CudaRingPlane plane = cudaring_layout_get_plane (info, p);

    info->offset[p] =
        strides == STRIDES_ODD ? end + g_rand_int_range (random, 0, 4) : GST_ROUND_UP_16 (end);
    info->stride[p] = (gint) (strides == STRIDES_ODD ? plane.width + g_rand_int_range (random, 0, 9)
                                                     : GST_ROUND_UP_16 (plane.width));
    end = info->offset[p] + info->stride[p] * (plane.rows - 1) + plane.width;
  }
  info->size = end = strides == STRIDES_ODD ? end : GST_ROUND_UP_16 (end);
  self->bytes = g_malloc0 (end + SLACK);
  for (gsize i = 0; i < end; i++)
    self->bytes[i] = g_rand_int (random);
  return self;
}

Frame *
frame_from_sample (GstSample *sample)
{
  Frame *self = g_new0 (Frame, 1);
  GstVideoFrame frame;

  fail_unless (sample && gst_video_info_from_caps (&self->info, gst_sample_get_caps (sample)));
  fail_unless (
      gst_video_frame_map (&frame, &self->info, gst_sample_get_buffer (sample), GST_MAP_READ));
  self->caps = gst_caps_ref (gst_sample_get_caps (sample));
  self->bytes = g_malloc0 (self->info.size + SLACK);
  for (guint p = 0; p < GST_VIDEO_INFO_N_PLANES (&self->info); p++) {
    CudaRingPlane plane = cudaring_layout_get_plane (&self->info, p);

    for (gssize y = 0; y < (gssize) plane.rows; y++)
      memcpy (self->bytes + plane.offset + y * plane.stride,
          (guint8 *) frame.data[p] + y * frame.info.stride[p], plane.width);
  }
  gst_video_frame_unmap (&frame);
  return self;
}

void
frame_free (Frame *self)
{
  gst_caps_unref (self->caps);
  g_free (self->bytes);
  g_free (self);
}

guint *
frame_get_levels (const Frame *self, guint c)
{
  const GstVideoFormatInfo *format = self->info.finfo;
  guint bits = gst_video_format_get_info (format->unpack_format)->bits, index = (c + 1) % 4;
  gsize width = GST_VIDEO_INFO_COMP_WIDTH (&self->info, c),
        height = GST_VIDEO_INFO_COMP_HEIGHT (&self->info, c);
  g_autofree guint16 *row = g_new (guint16, (gsize) 4 * (self->info.width + SLACK));
  guint *levels = g_new (guint, width * height);
  gpointer planes[GST_VIDEO_MAX_PLANES];

  for (guint p = 0; p < GST_VIDEO_MAX_PLANES; p++)
    planes[p] = self->bytes + self->info.offset[p];
  for (gsize y = 0; y < height; y++) {
    format->unpack_func (format, GST_VIDEO_PACK_FLAG_TRUNCATE_RANGE, row, planes, self->info.stride,
        0, (gint) y << format->h_sub[c], self->info.width);
    for (gsize x = 0; x < width; x++) {
      gsize at = 4 * (x << format->w_sub[c]) + index;

      levels[y * width + x] =
          (bits == 8 ? ((guint8 *) row)[at] : row[at]) >> (bits - format->depth[c]);
    }
  }
  return levels;
}

static CudaRingDevice *
open_gpu (void)
{
  GstCudaContext *context = cudaring_driver_get_primary_context (0, NULL);
  CudaRingDevice *device = cudaring_device_new_cuda (context, NULL);

  gst_object_unref (context);
  return device;
}

static void
copy_bytes (CudaRingDevice *device, const guint8 *from, guint8 *to, gsize size)
{
  fail_unless (cudaring_device_copy (
      device, NULL, &(CudaRingPiece){ .width = size, .rows = 1 }, from, to, NULL));
  fail_unless (cudaring_device_sync (device, NULL, NULL));
}

typedef struct {
  guint8 *start;
  gsize size;
} Mapping;

static void
unmap (gpointer data)
{
  g_autofree Mapping *mapping = data;

  munmap (mapping->start, mapping->size);
}

static GstMemory *
guarded_memory (const Frame *frame)
{
  gsize page = getpagesize (), size = frame->info.size, inside = GST_ROUND_UP_N (size, page);
  Mapping mapping = { mmap (NULL, inside + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
    inside + 2 * page };
  /* Against one page or the other */
  guint8 *data = mapping.start + page + (frame->bytes[0] % 2 ? inside - size : 0);

  fail_unless (mprotect (mapping.start + page, inside, PROT_READ | PROT_WRITE) == 0);
  memcpy (data, frame->bytes, size);
  return gst_memory_new_wrapped (
      0, data, size, 0, size, g_memdup2 (&mapping, sizeof mapping), unmap);
}

static GstMemory *
cuda_memory (const Frame *frame)
{
  g_autoptr (CudaRingDevice) device = open_gpu ();
  CudaRingBlock *block =
      cudaring_block_new (device, CUDARING_MEMORY_PRIVATE, frame->info.size, NULL);

  copy_bytes (device, frame->bytes, block->gpu, frame->info.size);
  return gst_cuda_allocator_alloc_wrapped (NULL, device->context, NULL, &frame->info,
      (CUdeviceptr) block->gpu, block, (GDestroyNotify) cudaring_block_unref);
}

GstBuffer *
frame_to_buffer (const Frame *self)
{
  const GstVideoInfo *info = &self->info;
  GstBuffer *buffer = gst_buffer_new ();

  gst_buffer_append_memory (buffer, rig_has_gpu () ? cuda_memory (self) : guarded_memory (self));
  gst_buffer_add_video_meta_full (buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_INFO_FORMAT (info),
      info->width, info->height, GST_VIDEO_INFO_N_PLANES (info), (gsize *) info->offset,
      (gint *) info->stride);
  return buffer;
}

/* A pool that gives copies of one frame */
typedef struct {
  GstBufferPool parent;
  const Frame *frame;
} FramePool;

typedef GstBufferPoolClass FramePoolClass;

GType frame_pool_get_type (void);
G_DEFINE_TYPE (FramePool, frame_pool, GST_TYPE_BUFFER_POOL);

static GstFlowReturn
frame_pool_alloc (GstBufferPool *pool, GstBuffer **buffer, GstBufferPoolAcquireParams *params)
{
  *buffer = frame_to_buffer (((FramePool *) pool)->frame);
  return GST_FLOW_OK;
}

static void
frame_pool_class_init (FramePoolClass *klass)
{
  klass->alloc_buffer = frame_pool_alloc;
}

static void
frame_pool_init (FramePool *self)
{
}

static GstPadProbeReturn
offer_frame (GstPad *pad, GstPadProbeInfo *info, gpointer frame)
{
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY (info);

  if (GST_QUERY_TYPE (query) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;

  g_autoptr (GstBufferPool) pool =
      gst_object_ref_sink (g_object_new (frame_pool_get_type (), NULL));
  ((FramePool *) pool)->frame = frame;
  gst_query_add_allocation_pool (query, pool, 0, 0, 0);
  gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  return GST_PAD_PROBE_HANDLED;
}

static Pipe *
make_pipe (const Frame *in, const gchar *properties, const gchar *out_caps)
{
  Pipe *pipe = pipe_new (APPSRC " ! " FILTER " %s ! " APPSINK, properties);
  g_autoptr (GstCaps) caps = gst_caps_from_string (out_caps ? out_caps : "video/x-raw");

  fail_unless (caps != NULL, "bad caps %s", out_caps);
  g_object_set (pipe_get (pipe, "in"), "caps", in->caps, NULL);
  g_object_set (pipe_get (pipe, "out"), "caps", caps, NULL);
  return pipe;
}

Pipe *
filter_pipe (const Frame *in, const gchar *properties, const gchar *out_caps)
{
  Pipe *pipe = make_pipe (in, properties, out_caps);

  pipe_set_state (pipe, GST_STATE_PLAYING);
  return pipe;
}

Frame *
filter_next (Pipe *pipe, GstBuffer *buffer)
{
  pipe_push (pipe, buffer);

  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
  return frame_from_sample (sample);
}

static void
assert_only_picture_changed (const Frame *before, const guint8 *after, const gchar *what)
{
  g_autofree guint8 *expected = g_memdup2 (before->bytes, before->info.size);

  for (guint p = 0; p < GST_VIDEO_INFO_N_PLANES (&before->info); p++) {
    CudaRingPlane plane = cudaring_layout_get_plane (&before->info, p);

    for (gsize y = 0; y < plane.rows; y++)
      memcpy (expected + plane.offset + y * plane.stride, after + plane.offset + y * plane.stride,
          plane.width);
  }
  fail_unless (memcmp (expected, after, before->info.size) == 0,
      "%s: a byte between the rows changed", what);
}

Frame *
filter_frame (const Frame *in, const gchar *properties, const gchar *out_caps, Strides strides)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (in->bytes[0]);
  g_autoptr (Frame) blank = frame_new (out_caps, strides, random);
  g_autoptr (Pipe) pipe = make_pipe (in, properties, out_caps);
  g_autoptr (GstPad) pad = gst_element_get_static_pad (pipe_get (pipe, "out"), "sink");

  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, offer_frame, blank, NULL);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  pipe_push (pipe, frame_to_buffer (in));

  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);
  GstBuffer *buffer = gst_sample_get_buffer (sample);
  const Frame *model = pipe_stat (pipe, "filter", "launches") > 0 ? blank : in;
  Frame *out = g_new0 (Frame, 1);
  GstMapInfo map;

  out->caps = gst_caps_ref (gst_sample_get_caps (sample));
  fail_unless (gst_video_info_from_caps (&out->info, out->caps));
  memcpy (out->info.offset, model->info.offset, sizeof out->info.offset);
  memcpy (out->info.stride, model->info.stride, sizeof out->info.stride);
  out->info.size = model->info.size;
  out->bytes = g_malloc0 (out->info.size + SLACK);

  g_autoptr (CudaRingDevice) device = rig_has_gpu () ? open_gpu () : cudaring_device_new_host ();
  fail_unless (gst_buffer_map (buffer, &map, GST_MAP_READ | (rig_has_gpu () ? GST_MAP_CUDA : 0)));
  copy_bytes (device, map.data, out->bytes, out->info.size);
  gst_buffer_unmap (buffer, &map);
  assert_only_picture_changed (model, out->bytes, out_caps);
  assert_equals_uint64 (pipe_stat (pipe, "filter", "copied"), 0);
  return out;
}

void
filter_expect_error (const gchar *in_caps, const gchar *properties, const gchar *out_caps,
    gint code, const gchar *pattern)
{
  g_autoptr (Pipe) pipe =
      pipe_play ("videotestsrc num-buffers=1 ! %s ! " FILTER " %s ! %s ! fakesink", in_caps,
          properties, out_caps ? out_caps : "video/x-raw");

  pipe_expect_error (pipe, code, pattern);
}

gchar *
write_file (const gchar *name, const gchar *contents)
{
  gchar *path = g_build_filename (rig_folder (), name, NULL);

  fail_unless (g_file_set_contents (path, contents, -1, NULL));
  return path;
}

GStrv
filter_formats (void)
{
  g_autoptr (GstElement) filter =
      gst_object_ref_sink (gst_element_factory_make ("cudaringfilter", NULL));
  g_autoptr (GstCaps) caps = gst_pad_get_pad_template_caps (filter->sinkpads->data);
  const GValue *list = gst_structure_get_value (gst_caps_get_structure (caps, 0), "format");
  GStrv names = g_new0 (gchar *, gst_value_list_get_size (list) + 1);

  for (guint i = 0; i < gst_value_list_get_size (list); i++)
    names[i] = g_value_dup_string (gst_value_list_get_value (list, i));
  return names;
}
