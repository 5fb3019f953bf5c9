/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringwriter.h"

#include "cudaring/arrays.h"
#include "cudaring/channelwriter.h"
#include "cudaring/frame-private.h"
#include "cudaring/gpu.h"
#include "cudaring/gstcudaringmeta.h"
#include "cudaring/notes.h"
#include "cudaring/params.h"
#include "cudaring/writer-private.h"
#include "ring/wait.h"

enum {
  PROP_0,
  PROP_CHANNEL,
  PROP_DIRECTORY,
  PROP_CAPS,
  PROP_LIVE,
  PROP_MEMORY,
  PROP_SLOTS,
  PROP_MIN_READERS,
  PROP_PERMISSIONS,
  PROP_DEVICE_ID,
  PROP_STATS
};

struct _GstCudaRingWriter {
  GObject parent;

  CudaRingHandle handle;
  gchar *channel, *directory;
  GstCaps *caps;
  gboolean is_live;
  CudaRingMemory memory;
  CudaRingWriterOptions options;
  CudaRingGpu gpu;

  CudaRingWriter *writer;
  CudaRingHome *home;
  GstCaps *ring_caps; /* as last given to the writer */
  guint64 start;      /* CLOCK_MONOTONIC, at the first frame */
  guint64 n_published;
};

/* One call's wait for readers */
typedef struct {
  guint64 deadline;
  GCancellable *cancellable;
} Patience;

/* What a frame is published with */
typedef struct {
  gpointer stream;
  GstClockTime pts;
  guint32 tag;
  GBytes *payload;
} Label;

static void initable_init (GInitableIface *iface);
G_DEFINE_TYPE_WITH_CODE (GstCudaRingWriter, gst_cuda_ring_writer, G_TYPE_OBJECT,
    G_IMPLEMENT_INTERFACE (G_TYPE_INITABLE, initable_init));

static gboolean
prepare (GstCudaRingWriter *self, GstCaps *caps, GError **error)
{
  if (self->ring_caps && gst_caps_is_strictly_equal (caps, self->ring_caps))
    return TRUE;
  gst_clear_caps (&self->ring_caps);
  if (!cudaring_caps_to_layout (caps, &(GstVideoInfo){}, error))
    return FALSE;

  CudaRingMemory memory = cudaring_caps_are_notes (caps) ? CUDARING_MEMORY_HOST : self->memory;
  g_autoptr (CudaRingDevice) device =
      cudaring_gpu_choose_for_ring (&self->gpu, memory, cudaring_caps_are_cuda (caps), error);
  if (!device || !cudaring_writer_set_caps (self->writer, caps, device, memory, error))
    return FALSE;
  self->ring_caps = gst_caps_ref (caps);
  return TRUE;
}

static gboolean
check_caps (GstCaps *caps, GError **error)
{
  gint rate = 0, unit;

  /* As in a caps filter, that leaves the kind of memory open. */
  if (gst_caps_get_size (caps) == 1 && gst_caps_features_is_any (gst_caps_get_features (caps, 0)))
    gst_caps_set_features (caps, 0, NULL);
  if (!gst_caps_is_fixed (caps))
    return cudaring_refuse (
        error, INVALID, "A writer's caps may leave fields out, but must have no lists or ranges.");
  gst_structure_get_fraction (gst_caps_get_structure (caps, 0), "framerate", &rate, &unit);
  return rate >= 0 || cudaring_refuse (error, INVALID, "A `framerate` cannot be negative.");
}

static gboolean
gst_cuda_ring_writer_start (GInitable *initable, GCancellable *cancellable, GError **error)
{
  GstCudaRingWriter *self = GST_CUDA_RING_WRITER (initable);

  if (self->caps && !check_caps (self->caps, error))
    return FALSE;
  if (!cudaring_gpu_start (&self->gpu, error) ||
      !cudaring_channel_writer_open (
          self->writer, self->channel, self->directory, &self->options, error))
    return FALSE;
  cudaring_writer_set_latency (self->writer, self->is_live, 0);
  return TRUE;
}

static void
initable_init (GInitableIface *iface)
{
  iface->init = gst_cuda_ring_writer_start;
}

GstCudaRingWriter *
gst_cuda_ring_writer_new (const gchar *channel, GError **error, ...)
{
  va_list args;

  va_start (args, error);
  const gchar *first = va_arg (args, const gchar *);
  g_autoptr (GstCudaRingWriter) self =
      GST_CUDA_RING_WRITER (g_object_new_valist (GST_TYPE_CUDA_RING_WRITER, first, args));
  va_end (args);

  g_free (self->channel);
  self->channel = g_strdup (channel);
  return g_initable_init (G_INITABLE (self), NULL, error) ? g_steal_pointer (&self) : NULL;
}

/* As a sink does, unless `cuda-device-id` names another. It takes effect with the next caps. */
static void
follow_gpu (GstCudaRingWriter *self, gint id)
{
  if (id < 0 || g_atomic_pointer_get (&self->gpu.context))
    return;

  g_autoptr (CudaRingDevice) gpu = cudaring_open_gpu (id, "", NULL);
  if (gpu)
    cudaring_gpu_follow (&self->gpu, gpu->context);
}

static CudaRingPixels *
take_slot (GstCudaRingWriter *self, GstCaps *caps, GError **error)
{
  CudaRingWriter *writer = self->writer;
  g_autoptr (GstBuffer) buffer = prepare (self, caps, error)
      ? cudaring_store_acquire (writer->ring, &writer->format, error)
      : NULL;

  return buffer ? cudaring_pixels_new (
                      self->home, buffer, &writer->stream.info, CUDARING_PIXELS_WRITABLE, NULL)
                : NULL;
}

GstCudaRingFrame *
gst_cuda_ring_writer_acquire (GstCudaRingWriter *self, GstCaps *caps, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_WRITER (self), NULL);

  caps = caps ? caps : self->caps;
  if (!caps) {
    cudaring_refuse (error, INVALID, "A slot needs a format and a size. Give the writer `caps`.");
    return NULL;
  }
  if (!cudaring_handle_enter (&self->handle, CUDARING_FOREVER, NULL, error))
    return NULL;

  CudaRingPixels *slot = take_slot (self, caps, error);
  cudaring_handle_leave (&self->handle);
  return cudaring_frame_wrap (slot, caps, NULL);
}

GstCudaRingFrame *
gst_cuda_ring_writer_acquire_for (
    GstCudaRingWriter *self, const GstCudaRingArray *array, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_WRITER (self) && array, NULL);

  follow_gpu (self, array->device_id);

  g_autoptr (GstCaps) caps = cudaring_array_complete_caps (array, self->caps, error);
  return caps ? gst_cuda_ring_writer_acquire (self, caps, error) : NULL;
}

static void
wake (gpointer writer)
{
  cudaring_writer_set_interrupted (writer, TRUE);
}

static void
on_cancelled (GCancellable *cancellable, gpointer writer)
{
  wake (writer);
}

static gboolean
await (GstCudaRingWriter *self, gboolean drains, const Patience *patience, GError **error)
{
  GCancellable *cancellable = patience->cancellable;
  gulong handler = cancellable
      ? g_cancellable_connect (cancellable, G_CALLBACK (on_cancelled), self->writer, NULL)
      : 0;
  GstFlowReturn flow = GST_FLOW_FLUSHING;

  /* An earlier call's cancellation may have left the writer interrupted. */
  while (flow == GST_FLOW_FLUSHING) {
    cudaring_writer_set_interrupted (self->writer, FALSE);
    flow = cudaring_handle_check (&self->handle, cancellable, error)
        ? cudaring_channel_writer_await (self->writer, drains, patience->deadline, error)
        : GST_FLOW_ERROR;
  }
  g_cancellable_disconnect (cancellable, handler);

  if (flow == CUDARING_FLOW_WOULD_WAIT)
    return cudaring_refuse (error, TIMED_OUT,
        "Channel \"%s\" has too few readers, or a lossless one that is behind.", self->channel);
  if (flow == GST_FLOW_EOS)
    return cudaring_refuse (error, ENDED,
        "The last reader of channel \"%s\" has left. A writer that is `live`, or whose "
        "`min-readers` is 0, goes on without.",
        self->channel);
  return flow == GST_FLOW_OK;
}

static void
put_label (GstCudaRingWriter *self, const CudaRingPixels *slot, const Label *label)
{
  const GstVideoInfo *info = &slot->info;
  GstBuffer *buffer = slot->buffer;
  GstCudaRingMeta *meta = gst_buffer_get_cuda_ring_meta (buffer);
  guint64 now = cudaring_now (), second = info->fps_d * GST_SECOND;

  if (self->n_published == 0)
    self->start = now;
  if (GST_CLOCK_TIME_IS_VALID (label->pts))
    GST_BUFFER_PTS (buffer) = label->pts;
  else if (!GST_BUFFER_PTS_IS_VALID (buffer))
    GST_BUFFER_PTS (buffer) = self->is_live || info->fps_n <= 0
        ? now - self->start
        : gst_util_uint64_scale (self->n_published, second, info->fps_n);
  if (!GST_BUFFER_DURATION_IS_VALID (buffer) && info->fps_n > 0)
    GST_BUFFER_DURATION (buffer) = second / info->fps_n;
  if (label->payload)
    gst_cuda_ring_meta_set_payload (
        meta ? meta : gst_buffer_add_cuda_ring_meta (buffer), label->payload);
}

/* WOULD_WAIT if a reader has come or gone since the wait. */
static GstFlowReturn
publish_slot (GstCudaRingWriter *self, CudaRingPixels *slot, const Label *label, GError **error)
{
  static const GstSegment no_segment = { .format = GST_FORMAT_UNDEFINED };

  if (!cudaring_pixels_hand_over (slot, label->stream, error))
    return GST_FLOW_ERROR;
  put_label (self, slot, label);
  return cudaring_writer_publish (self->writer, slot->buffer,
      &(CudaRingFrameExtras){ &no_segment, 0, label->tag }, FALSE, error);
}

static gboolean
is_own_slot (GstCudaRingWriter *self, CudaRingPixels *pixels)
{
  return !(pixels->flags & CUDARING_PIXELS_FOREIGN) && !cudaring_pixels_are_shared (pixels) &&
      gst_buffer_is_writable (pixels->buffer) &&
      cudaring_store_has (self->writer->ring, cudaring_loan_from_buffer (pixels->buffer));
}

static GstFlowReturn
publish_frame (GstCudaRingWriter *self, GstCudaRingFrame *frame, const Label *label, GError **error)
{
  CudaRingPixels *slot = frame->pixels;
  g_autoptr (GstCaps) caps = self->caps && slot->home != self->home
      ? cudaring_frame_complete_caps (frame->info.caps, self->caps, error)
      : gst_caps_ref (frame->info.caps);
  GstFlowReturn flow = GST_FLOW_ERROR;

  follow_gpu (self, frame->info.device_id);
  if (!caps || !prepare (self, caps, error))
    return GST_FLOW_ERROR;
  if (!is_own_slot (self, slot))
    slot = take_slot (self, caps, error);
  if (!slot)
    return GST_FLOW_ERROR;
  if (slot == frame->pixels || cudaring_pixels_copy (frame->pixels, slot, label->stream, error))
    flow = publish_slot (self, slot, label, error);
  if (flow != GST_FLOW_OK) {
    if (slot != frame->pixels)
      cudaring_pixels_release (slot, NULL);
    return flow;
  }

  self->n_published++;
  cudaring_handle_close_in_turn (&frame->handle, NULL);
  if (slot != frame->pixels) {
    cudaring_stats_count (self->writer->stats, CUDARING_COUNT_COPIED, 1);
    cudaring_pixels_release (frame->pixels, label->stream);
  }
  frame->pixels = NULL;
  cudaring_pixels_let_go (slot);
  return GST_FLOW_OK;
}

gboolean
gst_cuda_ring_writer_publish (GstCudaRingWriter *self, GstCudaRingFrame *frame, gpointer stream,
    GstClockTime pts, guint32 tag, GBytes *payload, GstClockTime timeout, GCancellable *cancellable,
    GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_WRITER (self) && GST_IS_CUDA_RING_FRAME (frame), FALSE);

  Patience patience = { cudaring_deadline_from (timeout), cancellable };
  GstFlowReturn flow = CUDARING_FLOW_WOULD_WAIT;

  if (!cudaring_handle_check (&frame->handle, NULL, error) ||
      !cudaring_payload_check (payload, error) ||
      !cudaring_handle_enter (&self->handle, patience.deadline, cancellable, error))
    return FALSE;
  if (self->writer->ended)
    cudaring_writer_start_stream (self->writer);
  while (flow != GST_FLOW_OK && flow != GST_FLOW_ERROR && await (self, FALSE, &patience, error) &&
      cudaring_handle_enter (&frame->handle, CUDARING_FOREVER, NULL, error)) {
    flow = publish_frame (self, frame, &(Label){ stream, pts, tag, payload }, error);
    cudaring_handle_leave (&frame->handle);
  }
  cudaring_handle_leave (&self->handle);
  return flow == GST_FLOW_OK;
}

gboolean
gst_cuda_ring_writer_send_regions (GstCudaRingWriter *self, const GstCudaRingRow *rows,
    guint n_rows, const GstCudaRingRegion *regions, guint n_regions, GstClockTime timeout,
    GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (
      GST_IS_CUDA_RING_WRITER (self) && (rows || !n_rows) && (regions || !n_regions), FALSE);

  g_autoptr (GByteArray) bytes = cudaring_notes_write (rows, n_rows, regions, n_regions, error);
  g_autoptr (GstCaps) caps = bytes ? cudaring_notes_make_caps (bytes->len) : NULL;
  g_autoptr (GstCudaRingFrame) slot =
      caps ? gst_cuda_ring_writer_acquire (self, caps, error) : NULL;
  GstCudaRingArray array;

  if (!slot || !gst_cuda_ring_frame_get_array (slot, &array, error))
    return FALSE;
  memcpy (array.data, bytes->data, bytes->len);
  return gst_cuda_ring_writer_publish (
      self, slot, NULL, GST_CLOCK_TIME_NONE, 0, NULL, timeout, cancellable, error);
}

gboolean
gst_cuda_ring_writer_end (
    GstCudaRingWriter *self, GstClockTime timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_WRITER (self), FALSE);

  Patience patience = { cudaring_deadline_from (timeout), cancellable };

  if (!cudaring_handle_enter (&self->handle, patience.deadline, cancellable, error))
    return FALSE;
  if (!self->writer->ended)
    cudaring_writer_end (self->writer);

  gboolean ok = await (self, TRUE, &patience, error);
  cudaring_handle_leave (&self->handle);
  return ok;
}

gboolean
gst_cuda_ring_writer_close (GstCudaRingWriter *self, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_WRITER (self), FALSE);

  if (!cudaring_handle_close (&self->handle, wake, self->writer, error))
    return FALSE;
  cudaring_home_settle (self->home, CUDARING_FENCES_CLOSING_TIME);
  cudaring_writer_close (self->writer);
  return TRUE;
}

gboolean
gst_cuda_ring_writer_is_closed (GstCudaRingWriter *self)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_WRITER (self), TRUE);

  return cudaring_handle_is_closed (&self->handle);
}

static void
gst_cuda_ring_writer_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingWriter *self = GST_CUDA_RING_WRITER (object);

  switch (id) {
    case PROP_CHANNEL:
      self->channel = g_value_dup_string (value);
      break;
    case PROP_DIRECTORY:
      self->directory = g_value_dup_string (value);
      break;
    case PROP_CAPS:
      self->caps = gst_value_get_caps (value) ? gst_caps_copy (gst_value_get_caps (value)) : NULL;
      break;
    case PROP_LIVE:
      self->is_live = g_value_get_boolean (value);
      break;
    case PROP_MEMORY:
      self->memory = g_value_get_enum (value);
      break;
    case PROP_SLOTS:
      self->options.slots = g_value_get_uint (value);
      break;
    case PROP_MIN_READERS:
      self->options.min_readers = g_value_get_uint (value);
      break;
    case PROP_PERMISSIONS:
      self->options.permissions = g_value_get_uint (value);
      break;
    case PROP_DEVICE_ID:
      self->gpu.device_id = g_value_get_int (value);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_writer_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingWriter *self = GST_CUDA_RING_WRITER (object);

  switch (id) {
    case PROP_CHANNEL:
      g_value_set_string (value, self->channel);
      break;
    case PROP_DIRECTORY:
      g_value_set_string (value, self->directory);
      break;
    case PROP_CAPS:
      g_value_set_boxed (value, self->caps);
      break;
    case PROP_LIVE:
      g_value_set_boolean (value, self->is_live);
      break;
    case PROP_MEMORY:
      g_value_set_enum (value, (gint) self->memory);
      break;
    case PROP_SLOTS:
      g_value_set_uint (value, self->options.slots);
      break;
    case PROP_MIN_READERS:
      g_value_set_uint (value, self->options.min_readers);
      break;
    case PROP_PERMISSIONS:
      g_value_set_uint (value, self->options.permissions);
      break;
    case PROP_DEVICE_ID:
      g_value_set_int (value, self->gpu.device_id);
      break;
    case PROP_STATS:
      g_value_take_boxed (value, cudaring_writer_get_stats (self->writer));
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_writer_finalize (GObject *object)
{
  GstCudaRingWriter *self = GST_CUDA_RING_WRITER (object);

  if (!cudaring_handle_is_inherited (&self->handle)) {
    gst_cuda_ring_writer_close (self, NULL);
    cudaring_writer_free (self->writer);
    cudaring_home_unref (self->home);
    cudaring_gpu_clear (&self->gpu);
  }
  gst_clear_caps (&self->ring_caps);
  gst_clear_caps (&self->caps);
  g_free (self->channel);
  g_free (self->directory);
  cudaring_handle_clear (&self->handle);
  G_OBJECT_CLASS (gst_cuda_ring_writer_parent_class)->finalize (object);
}

static void
gst_cuda_ring_writer_init (GstCudaRingWriter *self)
{
  cudaring_handle_init (&self->handle, "The writer has been closed.");
  cudaring_gpu_init (&self->gpu, NULL);
  self->writer = cudaring_channel_writer_new (NULL);
  self->home = cudaring_home_new ();
}

static void
gst_cuda_ring_writer_class_init (GstCudaRingWriterClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  const GParamFlags flags = CUDARING_PARAM_FIXED;

  cudaring_init ();
  object_class->set_property = gst_cuda_ring_writer_set_property;
  object_class->get_property = gst_cuda_ring_writer_get_property;
  object_class->finalize = gst_cuda_ring_writer_finalize;
  g_object_class_install_property (object_class, PROP_CHANNEL, cudaring_param_channel (flags));
  g_object_class_install_property (object_class, PROP_DIRECTORY, cudaring_param_directory (flags));
  g_object_class_install_property (object_class, PROP_CAPS,
      g_param_spec_boxed (
          "caps", "Caps", "Those of its frames, or some of their fields", GST_TYPE_CAPS, flags));
  g_object_class_install_property (object_class, PROP_LIVE,
      g_param_spec_boolean (
          "live", "Live", "Whether it is like a camera, and not like a file", FALSE, flags));
  g_object_class_install_property (object_class, PROP_MEMORY, cudaring_param_ring_memory (flags));
  g_object_class_install_property (object_class, PROP_SLOTS, cudaring_param_slots (flags));
  g_object_class_install_property (
      object_class, PROP_MIN_READERS, cudaring_param_min_readers (flags));
  g_object_class_install_property (
      object_class, PROP_PERMISSIONS, cudaring_param_permissions (flags));
  g_object_class_install_property (object_class, PROP_DEVICE_ID, cudaring_param_device_id (flags));
  g_object_class_install_property (object_class, PROP_STATS, cudaring_param_stats ());
}
