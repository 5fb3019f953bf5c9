/* SPDX-License-Identifier: MIT */
#include "cudaring/gstcudaringreader.h"

#include "cudaring/gpu.h"
#include "cudaring/inbox.h"
#include "cudaring/params.h"

enum {
  PROP_0,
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
gst_cuda_ring_reader_start (GInitable *initable, GCancellable *cancellable, GError **error)
{
  GstCudaRingReader *self = GST_CUDA_RING_READER (initable);

  if (!self->inbox.roster && check_options (&self->options, error))
    self->inbox.roster =
        cudaring_roster_new ((const gchar *const *) self->channels, &self->options, error);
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
  /* A member has one request at a time. */
  gboolean takes_turn = self->options.reader.group != NULL;

  if (!cudaring_handle_check (&self->handle, cancellable, error) ||
      !check_request (self, channel, &query, error) ||
      (takes_turn && !cudaring_handle_enter (&self->handle, deadline, cancellable, error)))
    return NULL;
  if (self->options.reader.tag != CUDARING_ANY_TAG)
    query.tag = CUDARING_ANY_TAG;

  GstCudaRingFrame *frame =
      cudaring_inbox_receive (&self->inbox, channel, &query, deadline, cancellable, error);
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

gint
gst_cuda_ring_reader_get_fd (GstCudaRingReader *self, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_READER (self) && self->inbox.roster, -1);

  if (!cudaring_handle_check (&self->handle, NULL, error))
    return -1;
  cudaring_inbox_start_polling (&self->inbox);
  return self->inbox.roster->news;
}

static void
interrupt (gpointer roster)
{
  cudaring_bell_ring (((CudaRingRoster *) roster)->bell);
}

static gboolean
leave (GstCudaRingReader *self, gboolean failed, GError **error)
{
  g_return_val_if_fail (GST_IS_CUDA_RING_READER (self) && self->inbox.roster, FALSE);

  if (!cudaring_handle_close (&self->handle, interrupt, self->inbox.roster, error))
    return FALSE;
  cudaring_roster_close (self->inbox.roster, failed);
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
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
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
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
  }
}

static void
gst_cuda_ring_reader_finalize (GObject *object)
{
  GstCudaRingReader *self = GST_CUDA_RING_READER (object);

  if (!cudaring_handle_is_inherited (&self->handle))
    cudaring_inbox_clear (&self->inbox);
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
}
