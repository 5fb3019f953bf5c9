/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringreader.h"

#include "cudaring/gatherer.h"
#include "cudaring/gpu.h"
#include "cudaring/params.h"

enum {
  PROP_WIDTH = CUDARING_N_SETTINGS + 1,
  PROP_HEIGHT,
  PROP_TYPE,
  PROP_GRAY,
  PROP_REGIONS,
  PROP_DEADLINE,
  /* Those so far need this one. */
  PROP_BATCH,
  PROP_CHANNELS,
  PROP_DIRECTORY,
  PROP_DELIVERY,
  PROP_MAX_HELD,
  PROP_ON_EOS,
  PROP_GROUP,
  PROP_TAG,
  PROP_PASSIVE,
  PROP_WRITABLE,
  PROP_MEMORY,
  PROP_DEVICE_ID
};

struct _GstCudaRingReader {
  GObject parent;

  CudaRingHandle handle;
  GStrv channels;
  CudaRingFeedOptions options;
  CudaRingInbox inbox;

  CudaRingBatchShape shape;
  CudaRingSettings *settings;
  CudaRingFeedOptions feeds;  /* the roster's, with the strings of `options` */
  CudaRingGatherer *gatherer; /* with a `batch`, until it is closed */
};

static void initable_init (GInitableIface *iface);
G_DEFINE_TYPE_WITH_CODE (GstCudaRingReader, gst_cuda_ring_reader, G_TYPE_OBJECT,
    G_IMPLEMENT_INTERFACE (G_TYPE_INITABLE, initable_init));

static gboolean
check_options (const CudaRingFeedOptions *options, GError **error)
{
  if (options->reader.group && options->reader.is_passive)
    return cudaring_refuse (error, INVALID, "A `passive` reader cannot be in a `group`.");
  if (options->memory == GST_CUDA_RING_MEMORY_MAPPED)
    return cudaring_refuse (error, INVALID, "A reader's `memory` is auto, device or host.");
  if (options->memory == GST_CUDA_RING_MEMORY_HOST && options->device_id >= 0)
    return cudaring_refuse (error, INVALID, "Set either `cuda-device-id` or memory=host.");

  g_auto (CudaRingGpu) choice;
  cudaring_gpu_init (&choice, NULL);
  choice.device_id = options->device_id;
  if (!cudaring_gpu_start (&choice, error))
    return FALSE;

  g_autoptr (CudaRingDevice) gpu = options->memory == GST_CUDA_RING_MEMORY_DEVICE
      ? cudaring_gpu_open (&choice, -1, "memory=device", error)
      : NULL;
  return gpu || options->memory != GST_CUDA_RING_MEMORY_DEVICE;
}

static gboolean
check_has_no_shape (GstCudaRingReader *self, GError **error)
{
  guint n_specs;
  g_autofree GParamSpec **specs =
      g_object_class_list_properties (G_OBJECT_GET_CLASS (self), &n_specs);

  for (guint i = 0; i < n_specs; i++) {
    g_auto (GValue) value = G_VALUE_INIT;

    g_object_get_property (G_OBJECT (self), specs[i]->name, &value);
    if (specs[i]->param_id < PROP_BATCH && !g_param_value_defaults (specs[i], &value))
      return cudaring_refuse (error, INVALID,
          "`%s` is for a reader of batches. Give it a `batch` and a size.", specs[i]->name);
  }
  return TRUE;
}

static gboolean
start_gatherer (GstCudaRingReader *self, GError **error)
{
  if (self->shape.n_rows == 0) {
    self->feeds = self->options;
    return check_has_no_shape (self, error);
  }
  if (!self->gatherer)
    self->gatherer =
        cudaring_gatherer_new (&self->shape, self->settings, &self->options, &self->feeds, error);
  return self->gatherer != NULL;
}

static gboolean
gst_cuda_ring_reader_start (GInitable *initable, GCancellable *cancellable, GError **error)
{
  GstCudaRingReader *self = GST_CUDA_RING_READER (initable);

  if (!self->inbox.roster && check_options (&self->options, error) && start_gatherer (self, error))
    self->inbox.roster =
        cudaring_roster_new ((const gchar *const *) self->channels, &self->feeds, error);
  return self->inbox.roster != NULL;
}

static void
initable_init (GInitableIface *iface)
{
  iface->init = gst_cuda_ring_reader_start;
}

GstCudaRingReader *
gst_cuda_ring_reader_new (const gchar *channel, GError **error, ...)
{
  va_list args;

  va_start (args, error);
  const gchar *first = va_arg (args, const gchar *);
  g_autoptr (GstCudaRingReader) self =
      GST_CUDA_RING_READER (g_object_new_valist (GST_TYPE_CUDA_RING_READER, first, args));
  va_end (args);

  if (channel) {
    g_strfreev (self->channels);
    self->channels = g_strdupv ((gchar *[]){ (gchar *) channel, NULL });
  }
  return g_initable_init (G_INITABLE (self), NULL, error) ? g_steal_pointer (&self) : NULL;
}

static gboolean
check_request (
    GstCudaRingReader *self, const gchar *channel, const CudaRingQuery *query, GError **error)
{
  const CudaRingReaderOptions *options = &self->options.reader;

  if (self->shape.n_rows > 0 &&
      (channel || query->tag != GST_CUDA_RING_ANY_TAG || query->peek || query->again))
    return cudaring_refuse (error, INVALID,
        "A batch is of all the reader's channels, and is received once. Choose its frames with the "
        "reader's `channels` and `tag`.");
  if (query->tag < GST_CUDA_RING_ANY_TAG || query->tag > G_MAXUINT32)
    return cudaring_refuse (error, INVALID, "A tag is a number from 0 to %u.", G_MAXUINT32);
  if (options->tag != CUDARING_ANY_TAG && !cudaring_tag_matches (query->tag, options->tag))
    return cudaring_refuse (error, INVALID,
        "This reader has only the frames with tag %" G_GINT64_FORMAT ".", options->tag);
  if (query->again && (options->delivery != CUDARING_DELIVERY_LATEST || options->group))
    return cudaring_refuse (
        error, INVALID, "Only a reader with delivery=latest and no group can have a frame again.");
  return !channel ||
      (cudaring_check_name (channel, "channel", error) &&
          (cudaring_roster_covers (self->inbox.roster, channel) ||
              cudaring_refuse (
                  error, INVALID, "\"%s\" is not one of this reader's channels.", channel)));
}

GstCudaRingFrame *
gst_cuda_ring_reader_receive (GstCudaRingReader *self, const gchar *channel, gint64 tag,
    GstCudaRingReceiveFlags flags, GstClockTime timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_READER (self) && self->inbox.roster, NULL);

  CudaRingQuery query = { tag, (flags & GST_CUDA_RING_RECEIVE_PEEK) != 0,
    (flags & GST_CUDA_RING_RECEIVE_AGAIN) != 0, FALSE };
  guint64 deadline = cudaring_deadline_from (timeout);
  /* A member has one request at a time, and a gatherer one open batch. */
  gboolean takes_turn = self->options.reader.group || self->shape.n_rows > 0;

  if (!cudaring_handle_check (&self->handle, cancellable, error) ||
      !check_request (self, channel, &query, error) ||
      (takes_turn && !cudaring_handle_enter (&self->handle, deadline, cancellable, error)))
    return NULL;
  if (self->options.reader.tag != CUDARING_ANY_TAG)
    query.tag = CUDARING_ANY_TAG;

  GstCudaRingFrame *frame = self->gatherer
      ? cudaring_gatherer_receive (self->gatherer, &self->inbox, deadline, cancellable, error)
      : cudaring_inbox_receive (&self->inbox, channel, &query, deadline, cancellable, error);
  if (takes_turn)
    cudaring_handle_leave (&self->handle);
  return frame;
}

GstCudaRingFrame *
gst_cuda_ring_reader_next (GstCudaRingReader *self, GError **error)
{
  g_autoptr (GError) cause = NULL;
  GstCudaRingFrame *frame = gst_cuda_ring_reader_receive (self, NULL, GST_CUDA_RING_ANY_TAG,
      GST_CUDA_RING_RECEIVE_NONE, GST_CLOCK_TIME_NONE, NULL, &cause);

  if (cause && !g_error_matches (cause, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_ENDED))
    g_propagate_error (error, g_steal_pointer (&cause));
  return frame;
}

static gboolean
start_timer (GstCudaRingReader *self, GError **error)
{
  if (!cudaring_handle_enter (&self->handle, CUDARING_FOREVER, NULL, error))
    return FALSE;

  gboolean ok = cudaring_gatherer_start_polling (self->gatherer, &self->inbox, error);
  cudaring_handle_leave (&self->handle);
  return ok;
}

gint
gst_cuda_ring_reader_get_fd (GstCudaRingReader *self, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_READER (self) && self->inbox.roster, -1);

  if (!cudaring_handle_check (&self->handle, NULL, error) ||
      (self->shape.n_rows > 0 && !start_timer (self, error)))
    return -1;
  cudaring_inbox_start_polling (&self->inbox);
  return self->inbox.roster->news;
}

static void
interrupt (gpointer roster)
{
  cudaring_bell_ring (((CudaRingRoster *) roster)->bell);
}

/* A member's frames that never reached the program go to another. */
static void
stop (GstCudaRingReader *self, gboolean failed)
{
  if (self->inbox.roster)
    cudaring_roster_close (self->inbox.roster,
        failed ||
            (self->gatherer && self->options.reader.group &&
                cudaring_gatherer_has_frames (self->gatherer)));
  g_clear_pointer (&self->gatherer, cudaring_gatherer_free);
}

static gboolean
leave (GstCudaRingReader *self, gboolean failed, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_READER (self) && self->inbox.roster, FALSE);

  if (!cudaring_handle_close (&self->handle, interrupt, self->inbox.roster, error))
    return FALSE;
  stop (self, failed);
  return TRUE;
}

gboolean
gst_cuda_ring_reader_close (GstCudaRingReader *self, GError **error)
{
  return leave (self, FALSE, error);
}

gboolean
gst_cuda_ring_reader_abort (GstCudaRingReader *self, GError **error)
{
  return leave (self, TRUE, error);
}

gboolean
gst_cuda_ring_reader_is_closed (GstCudaRingReader *self)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_READER (self), TRUE);

  return cudaring_handle_is_closed (&self->handle);
}

static void
set_shape_property (GstCudaRingReader *self, guint id, const GValue *value)
{
  CudaRingBatchShape *shape = &self->shape;

  switch (id) {
    case PROP_BATCH:
      shape->n_rows = g_value_get_uint (value);
      break;
    case PROP_WIDTH:
    case PROP_HEIGHT:
      shape->size[id - PROP_WIDTH] = g_value_get_int (value);
      break;
    case PROP_TYPE:
      shape->type = g_value_dup_string (value);
      break;
    case PROP_GRAY:
      shape->is_gray = g_value_get_boolean (value);
      break;
    case PROP_REGIONS:
      shape->takes_regions = g_value_get_boolean (value);
      break;
    case PROP_DEADLINE:
      shape->deadline = g_value_get_uint64 (value);
      break;
    default:
      cudaring_settings_set (self->settings, id, value);
  }
}

static void
get_shape_property (GstCudaRingReader *self, guint id, GValue *value)
{
  const CudaRingBatchShape *shape = &self->shape;

  switch (id) {
    case PROP_BATCH:
      g_value_set_uint (value, shape->n_rows);
      break;
    case PROP_WIDTH:
    case PROP_HEIGHT:
      g_value_set_int (value, shape->size[id - PROP_WIDTH]);
      break;
    case PROP_TYPE:
      g_value_set_string (value, shape->type);
      break;
    case PROP_GRAY:
      g_value_set_boolean (value, shape->is_gray);
      break;
    case PROP_REGIONS:
      g_value_set_boolean (value, shape->takes_regions);
      break;
    case PROP_DEADLINE:
      g_value_set_uint64 (value, shape->deadline);
      break;
    default:
      cudaring_settings_get (self->settings, id, value);
  }
}

static void
gst_cuda_ring_reader_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstCudaRingReader *self = GST_CUDA_RING_READER (object);
  CudaRingReaderOptions *options = &self->options.reader;

  switch (id) {
    case PROP_CHANNELS:
      self->channels = g_value_dup_boxed (value);
      break;
    case PROP_DIRECTORY:
      /* Now, since the program may change its folder or its environment */
      options->directory = cudaring_address_pin_directory (g_value_get_string (value));
      break;
    case PROP_DELIVERY:
      options->delivery = g_value_get_enum (value);
      break;
    case PROP_MAX_HELD:
      options->max_held = g_value_get_uint (value);
      break;
    case PROP_ON_EOS:
      options->wait_after_eos = g_value_get_enum (value) == GST_CUDA_RING_ON_EOS_WAIT;
      break;
    case PROP_GROUP:
      options->group = g_value_dup_string (value);
      break;
    case PROP_TAG:
      options->tag = g_value_get_int64 (value);
      break;
    case PROP_PASSIVE:
      options->is_passive = g_value_get_boolean (value);
      break;
    case PROP_WRITABLE:
      self->options.writable = g_value_get_boolean (value);
      break;
    case PROP_MEMORY:
      self->options.memory = g_value_get_enum (value);
      break;
    case PROP_DEVICE_ID:
      self->options.device_id = g_value_get_int (value);
      break;
    default:
      set_shape_property (self, id, value);
  }
}

static void
gst_cuda_ring_reader_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstCudaRingReader *self = GST_CUDA_RING_READER (object);
  const CudaRingReaderOptions *options = &self->options.reader;

  switch (id) {
    case PROP_CHANNELS:
      g_value_set_boxed (value, self->channels);
      break;
    case PROP_DIRECTORY:
      g_value_set_string (value, options->directory);
      break;
    case PROP_DELIVERY:
      g_value_set_enum (value, (gint) options->delivery);
      break;
    case PROP_MAX_HELD:
      g_value_set_uint (value, options->max_held);
      break;
    case PROP_ON_EOS:
      g_value_set_enum (
          value, options->wait_after_eos ? GST_CUDA_RING_ON_EOS_WAIT : GST_CUDA_RING_ON_EOS_EOS);
      break;
    case PROP_GROUP:
      g_value_set_string (value, options->group);
      break;
    case PROP_TAG:
      g_value_set_int64 (value, options->tag);
      break;
    case PROP_PASSIVE:
      g_value_set_boolean (value, options->is_passive);
      break;
    case PROP_WRITABLE:
      g_value_set_boolean (value, self->options.writable);
      break;
    case PROP_MEMORY:
      g_value_set_enum (value, (gint) self->options.memory);
      break;
    case PROP_DEVICE_ID:
      g_value_set_int (value, self->options.device_id);
      break;
    default:
      get_shape_property (self, id, value);
  }
}

static void
gst_cuda_ring_reader_finalize (GObject *object)
{
  GstCudaRingReader *self = GST_CUDA_RING_READER (object);

  if (!cudaring_handle_is_inherited (&self->handle)) {
    stop (self, FALSE);
    cudaring_inbox_clear (&self->inbox);
    cudaring_settings_free (self->settings);
  }
  g_free (self->shape.type);
  g_strfreev (self->channels);
  g_free (self->options.reader.directory);
  g_free (self->options.reader.group);
  cudaring_handle_clear (&self->handle);
  G_OBJECT_CLASS (gst_cuda_ring_reader_parent_class)->finalize (object);
}

static void
gst_cuda_ring_reader_init (GstCudaRingReader *self)
{
  cudaring_handle_init (&self->handle, "The reader has been closed.");
  self->inbox.handle = &self->handle;
  self->settings = cudaring_settings_new (G_OBJECT_GET_CLASS (self));
}

static void
install_shape_properties (GObjectClass *klass, GParamFlags flags)
{
  cudaring_settings_install (klass, flags, flags);
  g_object_class_install_property (klass, PROP_BATCH,
      g_param_spec_uint ("batch", "Batch", "Give tensors of so many rows (0 = give frames)", 0,
          GST_CUDA_RING_MAX_ROWS, 0, flags));
  g_object_class_install_property (klass, PROP_WIDTH,
      g_param_spec_int ("width", "Width", "Of a batch's rows", 0, CUDARING_MAX_SIDE, 0, flags));
  g_object_class_install_property (klass, PROP_HEIGHT,
      g_param_spec_int ("height", "Height", "Of a batch's rows", 0, CUDARING_MAX_SIDE, 0, flags));
  g_object_class_install_property (klass, PROP_TYPE,
      g_param_spec_string ("type", "Type",
          "Of a batch's elements: float32, float16, bfloat16 or uint8", "float32", flags));
  g_object_class_install_property (klass, PROP_GRAY,
      g_param_spec_boolean ("gray", "Gray", "A batch has one channel, of luma", FALSE, flags));
  g_object_class_install_property (klass, PROP_REGIONS, cudaring_param_regions (flags));
  g_object_class_install_property (klass, PROP_DEADLINE, cudaring_param_deadline (flags));
}

static void
gst_cuda_ring_reader_class_init (GstCudaRingReaderClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  const GParamFlags flags = CUDARING_PARAM_FIXED;

  cudaring_init ();
  object_class->set_property = gst_cuda_ring_reader_set_property;
  object_class->get_property = gst_cuda_ring_reader_get_property;
  object_class->finalize = gst_cuda_ring_reader_finalize;
  g_object_class_install_property (object_class, PROP_CHANNELS,
      g_param_spec_boxed ("channels", "Channels",
          "Names, and shell patterns, which also cover channels that appear later", G_TYPE_STRV,
          flags));
  g_object_class_install_property (object_class, PROP_DIRECTORY, cudaring_param_directory (flags));
  g_object_class_install_property (object_class, PROP_DELIVERY, cudaring_param_delivery (flags));
  g_object_class_install_property (object_class, PROP_MAX_HELD,
      g_param_spec_uint ("max-held", "Maximum held",
          "The frames of each channel that the program may keep while it receives another", 0,
          CUDARING_MAX_HELD, CUDARING_DEFAULT_MAX_HELD, flags));
  g_object_class_install_property (object_class, PROP_ON_EOS, cudaring_param_on_eos (flags));
  g_object_class_install_property (object_class, PROP_GROUP, cudaring_param_group (flags));
  g_object_class_install_property (object_class, PROP_TAG, cudaring_param_only_tag (flags));
  g_object_class_install_property (object_class, PROP_PASSIVE,
      g_param_spec_boolean ("passive", "Passive",
          "The writer does not count this reader, and never waits for it", FALSE, flags));
  g_object_class_install_property (object_class, PROP_WRITABLE,
      g_param_spec_boolean (
          "writable", "Writable", "Frames are copies that may be written", FALSE, flags));
  g_object_class_install_property (object_class, PROP_MEMORY,
      g_param_spec_enum ("memory", "Memory", "Where frames are wanted (auto = where they lie)",
          GST_TYPE_CUDA_RING_MEMORY, GST_CUDA_RING_MEMORY_AUTO, flags));
  g_object_class_install_property (object_class, PROP_DEVICE_ID, cudaring_param_device_id (flags));
  install_shape_properties (object_class, flags);
}
