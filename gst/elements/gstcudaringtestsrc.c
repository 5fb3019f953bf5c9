/* SPDX-License-Identifier: MIT */
/**
 * SECTION:element-cudaringtestsrc
 * @title: cudaringtestsrc
 *
 * Makes test frames, on the GPU if there is one. In a stamped frame every byte follows from the
 * frame's number, so that cudaringverify can check it.
 *
 * ```
 * gst-launch-1.0 cudaringtestsrc is-live=true ! cudaringsink channel=test
 * ```
 */
#include "cudaring/copier.h"
#include "cudaring/gpu.h"
#include "cudaring/pool.h"
#include "cudaring/record.h"
#include "cudaring/report.h"
#include "cudaring/stats.h"
#include "elements/elements.h"
#include "elements/stamper.h"
#include "ring/wait.h"

#include <gst/base/gstpushsrc.h>

#include "cudaring/debug.h"

#define DEFAULT_WIDTH 1280
#define DEFAULT_HEIGHT 720
#define DEFAULT_RATE 30

typedef enum {
  PATTERN_STAMP,
  PATTERN_BARS,
  PATTERN_NOISE
} Pattern;

enum {
  PROP_0,
  PROP_PATTERN,
  PROP_IS_LIVE,
  PROP_DEVICE_ID,
  PROP_STATS
};

static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE ("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS (CUDARING_CAPS));

G_DECLARE_FINAL_TYPE (
    GstCudaRingTestSrc, gst_cuda_ring_test_src, GST, CUDA_RING_TEST_SRC, GstPushSrc)

struct _GstCudaRingTestSrc {
  GstPushSrc parent;

  CudaRingGpu gpu;
  CudaRingStats *stats;
  gint pattern; /* atomic */

  /* The streaming thread's */
  GstVideoInfo info;
  CudaRingStamper stamper;
  CudaRingCopier *copier;
  GstBuffer *bars;
  guint64 number;
  guint64 first_number;    /* the first frame at the present rate */
  GstClockTime first_time; /* and its time */
  GstClockTime seek_time;  /* NONE once it has been turned into a frame */
};

#define parent_class gst_cuda_ring_test_src_parent_class
G_DEFINE_TYPE (GstCudaRingTestSrc, gst_cuda_ring_test_src, GST_TYPE_PUSH_SRC);
GST_ELEMENT_REGISTER_DEFINE_WITH_CODE (cudaringtestsrc, "cudaringtestsrc", GST_RANK_NONE,
    gst_cuda_ring_test_src_get_type (), cudaring_stamp_meta_register ());

static GType
pattern_get_type (void)
{
  static const GEnumValue values[] = {
    { PATTERN_STAMP, "Stamped frames, for cudaringverify", "stamp" },
    { PATTERN_BARS, "Colour bars", "bars" },
    { PATTERN_NOISE, "Noise, the same in every run", "noise" },
    { 0, NULL, NULL },
  };
  static gsize type;

  return cudaring_register_enum (&type, "GstCudaRingPattern", values);
}

/* NONE for a stream that has no rate */
static GstClockTime
time_of (GstCudaRingTestSrc *self, guint64 number)
{
  if (self->info.fps_n <= 0)
    return number == self->first_number ? self->first_time : GST_CLOCK_TIME_NONE;
  return self->first_time +
      gst_util_uint64_scale (
          number - self->first_number, self->info.fps_d * GST_SECOND, self->info.fps_n);
}

static gboolean
is_system_memory (GstCapsFeatures *features, GstStructure *structure, gpointer unused)
{
  return !gst_caps_features_contains (features, GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY);
}

static GstCaps *
gst_cuda_ring_test_src_fixate (GstBaseSrc *src, GstCaps *caps)
{
  GstCudaRingTestSrc *self = GST_CUDA_RING_TEST_SRC (src);
  gboolean use_gpu;

  /* If the GPU is broken or only CUDA caps are left, setting up the pool gives the error. */
  if (cudaring_gpu_is_preferred (&self->gpu, &use_gpu, NULL) && !use_gpu) {
    g_autoptr (GstCaps) system = gst_caps_copy (caps);

    gst_caps_filter_and_map_in_place (system, is_system_memory, NULL);
    if (!gst_caps_is_empty (system))
      gst_caps_replace (&caps, system);
  }

  caps = gst_caps_make_writable (gst_caps_truncate (caps));
  GstStructure *structure = gst_caps_get_structure (caps, 0);
  gst_structure_fixate_field_string (structure, "format", "NV12");
  gst_structure_fixate_field_nearest_int (structure, "width", DEFAULT_WIDTH);
  gst_structure_fixate_field_nearest_int (structure, "height", DEFAULT_HEIGHT);
  gst_structure_fixate_field_nearest_fraction (structure, "framerate", DEFAULT_RATE, 1);
  if (gst_structure_has_field (structure, "pixel-aspect-ratio"))
    gst_structure_fixate_field_nearest_fraction (structure, "pixel-aspect-ratio", 1, 1);
  return GST_BASE_SRC_CLASS (parent_class)->fixate (src, caps);
}

static gboolean
gst_cuda_ring_test_src_set_caps (GstBaseSrc *src, GstCaps *caps)
{
  GstCudaRingTestSrc *self = GST_CUDA_RING_TEST_SRC (src);
  GstClockTime time = time_of (self, self->number);

  if (GST_CLOCK_TIME_IS_VALID (time))
    self->first_time = time;
  self->first_number = self->number;
  gst_clear_buffer (&self->bars);
  return gst_video_info_from_caps (&self->info, caps);
}

static gboolean
set_up_pool (GstCudaRingTestSrc *self, GstQuery *query, CudaRingSlotFormat *format, GError **error)
{
  GstCaps *caps;

  gst_query_parse_allocation (query, &caps, NULL);
  format->as_cuda = cudaring_caps_are_cuda (caps);
  format->memory = format->as_cuda ? CUDARING_MEMORY_PRIVATE : CUDARING_MEMORY_HOST;
  format->device = format->as_cuda ? cudaring_gpu_open (&self->gpu, -1, "CUDAMemory caps", error)
                                   : cudaring_device_new_host ();
  format->layout = self->info;
  if (!format->device || !cudaring_device_new_stream (format->device, &format->stream, error) ||
      !cudaring_pool_decide (query, format, CUDARING_FILLED_BY_KERNELS, GST_ELEMENT (self), error))
    return FALSE;
  cudaring_stats_set_device (self->stats, GST_OBJECT (self), format->device, format->memory);
  return TRUE;
}

static gboolean
gst_cuda_ring_test_src_decide_allocation (GstBaseSrc *src, GstQuery *query)
{
  CudaRingSlotFormat format = { .device = NULL };
  g_autoptr (GError) error = NULL;
  gboolean ok = set_up_pool (GST_CUDA_RING_TEST_SRC (src), query, &format, &error);

  cudaring_slot_format_clear (&format);
  if (!ok)
    cudaring_report_error (src, error);
  return ok && GST_BASE_SRC_CLASS (parent_class)->decide_allocation (src, query);
}

/* White, yellow, cyan, green, magenta, red, blue and black, in system memory */
static GstBuffer *
paint_bars (const GstVideoInfo *info)
{
  static const guint8 colours[8][4] = { { 255, 255, 255, 255 }, { 255, 255, 0, 255 },
    { 0, 255, 255, 255 }, { 0, 255, 0, 255 }, { 255, 0, 255, 255 }, { 255, 0, 0, 255 },
    { 0, 0, 255, 255 }, { 0, 0, 0, 255 } };
  GstVideoFrame from, to;
  GstVideoInfo rgba;

  gst_video_info_set_interlaced_format (
      &rgba, GST_VIDEO_FORMAT_RGBA, info->interlace_mode, info->width, info->height);
  rgba.fps_n = info->fps_n;
  rgba.fps_d = info->fps_d;
  guint8 (*pixels)[4] = g_malloc (rgba.size);
  for (gsize i = 0; i < rgba.size / 4; i++)
    memcpy (pixels[i], colours[i % info->width * G_N_ELEMENTS (colours) / info->width], 4);

  g_autoptr (GstBuffer) picture = gst_buffer_new_wrapped (pixels, rgba.size);
  GstBuffer *bars = gst_buffer_new_wrapped (g_malloc0 (info->size), info->size);
  GstVideoConverter *converter = gst_video_converter_new (&rgba, info, NULL);
  gst_video_frame_map (&from, &rgba, picture, GST_MAP_READ);
  gst_video_frame_map (&to, info, bars, GST_MAP_WRITE);
  gst_video_converter_frame (converter, &from, &to);
  gst_video_frame_unmap (&to);
  gst_video_frame_unmap (&from);
  gst_video_converter_free (converter);
  return bars;
}

static gboolean
copy_bars (GstCudaRingTestSrc *self, GstBuffer *buffer, GError **error)
{
  if (self->bars)
    return cudaring_copier_copy (self->copier, &self->info, self->bars, buffer, error);

  /* Kept where the frames are, so that it crosses to the GPU only once */
  g_autoptr (GstBuffer) painted = paint_bars (&self->info);
  if (!cudaring_copier_copy (self->copier, &self->info, painted, buffer, error))
    return FALSE;
  self->bars = gst_buffer_copy_deep (buffer);
  return TRUE;
}

/* The bits of a word that a 10- or 12-bit format uses */
static guint32
noise_mask (const GstVideoFormatInfo *format)
{
  if (format->bits <= 8 || format->pixel_stride[0] != 2)
    return G_MAXUINT32;

  guint16 mask = ((1U << format->depth[0]) - 1) << format->shift[0];
  return (GST_VIDEO_FORMAT_INFO_IS_LE (format) ? mask : GUINT16_SWAP_LE_BE (mask)) * 0x10001U;
}

static gboolean
stamp (GstCudaRingTestSrc *self, GstBuffer *buffer, gboolean noise, GError **error)
{
  StampArgs args = { .number = (guint32) self->number,
    .noise_mask = noise ? noise_mask (self->info.finfo) : 0 };
  g_auto (CudaRingSurface) surface = {};

  if (!noise)
    gst_structure_set (
        gst_custom_meta_get_structure (gst_buffer_add_custom_meta (buffer, CUDARING_STAMP_META)),
        "number", G_TYPE_UINT, args.number, NULL);
  return cudaring_surface_map (&surface, buffer, &self->info, GST_MAP_WRITE, error) &&
      cudaring_stamper_prepare (&self->stamper, CUDARING_STAMP_FILL, &surface, error) &&
      cudaring_stamper_run (&self->stamper, &surface, &args, error) &&
      (surface.stream || cudaring_device_sync (self->stamper.device, NULL, error));
}

static GstFlowReturn
gst_cuda_ring_test_src_fill (GstPushSrc *src, GstBuffer *buffer)
{
  GstCudaRingTestSrc *self = GST_CUDA_RING_TEST_SRC (src);
  Pattern pattern = g_atomic_int_get (&self->pattern);
  g_autoptr (GError) error = NULL;
  guint64 start = cudaring_now ();

  if (GST_CLOCK_TIME_IS_VALID (self->seek_time)) {
    self->first_number = self->first_time = 0;
    self->number =
        gst_util_uint64_scale (self->seek_time, self->info.fps_n, self->info.fps_d * GST_SECOND);
    self->seek_time = GST_CLOCK_TIME_NONE;
  }
  if (!(pattern == PATTERN_BARS ? copy_bars (self, buffer, &error)
                                : stamp (self, buffer, pattern == PATTERN_NOISE, &error)))
    return cudaring_report_error (self, error);

  GST_BUFFER_PTS (buffer) = time_of (self, self->number);
  GST_BUFFER_DURATION (buffer) = self->info.fps_n > 0
      ? time_of (self, self->number + 1) - GST_BUFFER_PTS (buffer)
      : GST_CLOCK_TIME_NONE;
  GST_BUFFER_OFFSET (buffer) = self->number;
  GST_BUFFER_OFFSET_END (buffer) = ++self->number;
  cudaring_stats_count (self->stats, CUDARING_COUNT_DELIVERED, 1);
  cudaring_stats_time (self->stats, CUDARING_TIME_PUBLISH, cudaring_now () - start);
  return GST_FLOW_OK;
}

static void
gst_cuda_ring_test_src_get_times (
    GstBaseSrc *src, GstBuffer *buffer, GstClockTime *start, GstClockTime *end)
{
  if (gst_base_src_is_live (src))
    *start = GST_BUFFER_PTS (buffer);
}

static gboolean
gst_cuda_ring_test_src_is_seekable (GstBaseSrc *src)
{
  return !gst_base_src_is_live (src);
}

static gboolean
gst_cuda_ring_test_src_do_seek (GstBaseSrc *src, GstSegment *segment)
{
  if (segment->rate < 0)
    return FALSE;
  segment->time = segment->start;
  GST_CUDA_RING_TEST_SRC (src)->seek_time = segment->position;
  return TRUE;
}

static gboolean
gst_cuda_ring_test_src_query (GstBaseSrc *src, GstQuery *query)
{
  return cudaring_gpu_answer (&GST_CUDA_RING_TEST_SRC (src)->gpu, query) ||
      GST_BASE_SRC_CLASS (parent_class)->query (src, query);
}

static gboolean
gst_cuda_ring_test_src_start (GstBaseSrc *src)
{
  GstCudaRingTestSrc *self = GST_CUDA_RING_TEST_SRC (src);
  g_autoptr (GError) error = NULL;

  gst_video_info_init (&self->info);
  self->seek_time = 0;
  cudaring_stats_reset (self->stats);
  if (cudaring_gpu_start (&self->gpu, &error))
    return TRUE;
  cudaring_report_error (self, error);
  return FALSE;
}

static gboolean
gst_cuda_ring_test_src_stop (GstBaseSrc *src)
{
  GstCudaRingTestSrc *self = GST_CUDA_RING_TEST_SRC (src);

  gst_clear_buffer (&self->bars);
  cudaring_copier_reset (self->copier);
  cudaring_stamper_clear (&self->stamper);
  cudaring_gpu_reset (&self->gpu);
  return TRUE;
}

static void
gst_cuda_ring_test_src_set_context (GstElement *element, GstContext *context)
{
  cudaring_gpu_set_context (&GST_CUDA_RING_TEST_SRC (element)->gpu, context);
  GST_ELEMENT_CLASS (parent_class)->set_context (element, context);
}

static void
gst_cuda_ring_test_src_set_property (
    GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingTestSrc *self = GST_CUDA_RING_TEST_SRC (object);

  switch (id) {
    case PROP_PATTERN:
      g_atomic_int_set (&self->pattern, g_value_get_enum (value));
      break;
    case PROP_IS_LIVE:
      gst_base_src_set_live (GST_BASE_SRC (self), g_value_get_boolean (value));
      break;
    case PROP_DEVICE_ID:
      self->gpu.device_id = g_value_get_int (value);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_test_src_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingTestSrc *self = GST_CUDA_RING_TEST_SRC (object);

  switch (id) {
    case PROP_PATTERN:
      g_value_set_enum (value, g_atomic_int_get (&self->pattern));
      break;
    case PROP_IS_LIVE:
      g_value_set_boolean (value, gst_base_src_is_live (GST_BASE_SRC (self)));
      break;
    case PROP_DEVICE_ID:
      g_value_set_int (value, self->gpu.device_id);
      break;
    case PROP_STATS:
      g_value_take_boxed (value, cudaring_stats_to_structure (self->stats, 0));
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_test_src_finalize (GObject *object)
{
  GstCudaRingTestSrc *self = GST_CUDA_RING_TEST_SRC (object);

  cudaring_copier_free (self->copier);
  cudaring_stats_free (self->stats);
  cudaring_gpu_clear (&self->gpu);
  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
gst_cuda_ring_test_src_init (GstCudaRingTestSrc *self)
{
  cudaring_gpu_init (&self->gpu, self);
  self->stats = cudaring_stats_new ();
  self->copier = cudaring_copier_new (GST_ELEMENT (self), self->stats);
  gst_base_src_set_format (GST_BASE_SRC (self), GST_FORMAT_TIME);
}

static void
gst_cuda_ring_test_src_class_init (GstCudaRingTestSrcClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);
  GstBaseSrcClass *src_class = GST_BASE_SRC_CLASS (klass);

  object_class->set_property = gst_cuda_ring_test_src_set_property;
  object_class->get_property = gst_cuda_ring_test_src_get_property;
  object_class->finalize = gst_cuda_ring_test_src_finalize;
  g_object_class_install_property (object_class, PROP_PATTERN,
      g_param_spec_enum ("pattern", "Pattern", "What the frames show", pattern_get_type (),
          PATTERN_STAMP, CUDARING_PARAM_PLAYING));
  g_object_class_install_property (object_class, PROP_IS_LIVE,
      g_param_spec_boolean ("is-live", "Is live", "Make frames at their rate, like a camera", FALSE,
          CUDARING_PARAM_READY));
  g_object_class_install_property (
      object_class, PROP_DEVICE_ID, cudaring_param_device_id (CUDARING_PARAM_READY));
  g_object_class_install_property (object_class, PROP_STATS, cudaring_param_stats ());

  gst_element_class_set_static_metadata (element_class, "CUDA ring test source",
      "Source/Video/Hardware", "Makes stamped frames, bars or noise", CUDARING_AUTHOR);
  gst_element_class_add_static_pad_template (element_class, &src_template);
  element_class->set_context = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_set_context);

  src_class->start = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_start);
  src_class->stop = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_stop);
  src_class->fixate = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_fixate);
  src_class->set_caps = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_set_caps);
  src_class->decide_allocation = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_decide_allocation);
  src_class->get_times = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_get_times);
  src_class->is_seekable = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_is_seekable);
  src_class->do_seek = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_do_seek);
  src_class->query = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_query);
  GST_PUSH_SRC_CLASS (klass)->fill = GST_DEBUG_FUNCPTR (gst_cuda_ring_test_src_fill);
}
