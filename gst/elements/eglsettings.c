/* SPDX-License-Identifier: MIT */
#include "elements/eglsettings.h"

#include "elements/elements.h"

enum {
  PROP_SOCKET_PATH = 1,
  PROP_DISPLAY,
  PROP_STREAM,
  PROP_MODE,
  PROP_FIFO_LENGTH,
  PROP_WRITE_BACK
};

static_assert (PROP_WRITE_BACK == CUDARING_N_EGL_SETTINGS);

static GType
mode_get_type (void)
{
  static const GEnumValue values[] = {
    { FALSE, "Every frame; the producer waits", "fifo" },
    { TRUE, "The newest frame", "mailbox" },
    { 0, NULL, NULL },
  };
  static gsize type;

  return cudaring_register_enum (&type, "GstCudaRingEglMode", values);
}

void
cudaring_egl_settings_install (GObjectClass *klass)
{
  g_object_class_install_property (klass, PROP_SOCKET_PATH,
      g_param_spec_string ("socket-path", "Socket path",
          "Where the two ends meet (NULL = default.egl in the folder of channels, or nowhere with "
          "an egl-stream)",
          NULL, CUDARING_PARAM_READY));
  g_object_class_install_property (klass, PROP_DISPLAY,
      g_param_spec_pointer (
          "egl-display", "EGL display", "The EGLDisplay of egl-stream", CUDARING_PARAM_READY));
  g_object_class_install_property (klass, PROP_STREAM,
      g_param_spec_pointer ("egl-stream", "EGL stream",
          "A program's own EGLStreamKHR, which must outlive the element's frames",
          CUDARING_PARAM_READY));
  g_object_class_install_property (klass, PROP_MODE,
      g_param_spec_enum ("mode", "Mode",
          "What happens when the consumer is slow; the stream is a mailbox if either end asks",
          mode_get_type (), FALSE, CUDARING_PARAM_READY));
  g_object_class_install_property (klass, PROP_FIFO_LENGTH,
      g_param_spec_uint ("fifo-length", "FIFO length",
          "The frames that wait in the stream; the consumer's value comes first (0 = the other "
          "end's, or " G_STRINGIFY (CUDARING_EGL_DEFAULT_FIFO) ")",
          0, CUDARING_EGL_MAX_DEPTH, 0, CUDARING_PARAM_READY));
  g_object_class_install_property (klass, PROP_WRITE_BACK,
      g_param_spec_boolean ("write-back", "Write back",
          "The consumer may change frames in place, and the producer gets them back; set it on "
          "both",
          FALSE, CUDARING_PARAM_READY));
}

void
cudaring_egl_settings_set (
    CudaRingEglOptions *options, gchar **socket_path, guint id, const GValue *value)
{
  switch (id) {
    case PROP_SOCKET_PATH:
      g_free (*socket_path);
      *socket_path = g_value_dup_string (value);
      break;
    case PROP_DISPLAY:
      options->display = g_value_get_pointer (value);
      break;
    case PROP_STREAM:
      options->stream = g_value_get_pointer (value);
      break;
    case PROP_MODE:
      options->mailbox = g_value_get_enum (value);
      break;
    case PROP_FIFO_LENGTH:
      options->fifo_length = g_value_get_uint (value);
      break;
    case PROP_WRITE_BACK:
      options->write_back = g_value_get_boolean (value);
      break;
    default:
      g_assert_not_reached ();
  }
}

void
cudaring_egl_settings_get (
    const CudaRingEglOptions *options, const gchar *socket_path, guint id, GValue *value)
{
  switch (id) {
    case PROP_SOCKET_PATH:
      g_value_set_string (value, socket_path);
      break;
    case PROP_DISPLAY:
      g_value_set_pointer (value, options->display);
      break;
    case PROP_STREAM:
      g_value_set_pointer (value, options->stream);
      break;
    case PROP_MODE:
      g_value_set_enum (value, options->mailbox);
      break;
    case PROP_FIFO_LENGTH:
      g_value_set_uint (value, options->fifo_length);
      break;
    case PROP_WRITE_BACK:
      g_value_set_boolean (value, options->write_back);
      break;
    default:
      g_assert_not_reached ();
  }
}
