/* SPDX-License-Identifier: MIT */
#include "bare.h"

#include <gio/gio.h>
#include <gio/gunixconnection.h>
#include <gio/gunixsocketaddress.h>
#include <glib/gstdio.h>
#include <gmodule.h>
#include <unistd.h>

#define EGL(type, name) ((PFN##type##PROC) find_in_egl (#name))

static gpointer
find_in (const gchar *library, const gchar *name)
{
  GModule *module = g_module_open (library, G_MODULE_BIND_LAZY);
  gpointer function;

  if (!module || !g_module_symbol (module, name, &function))
    g_error ("%s", g_module_error ());
  return function;
}

gpointer
bare_find (const gchar *name)
{
  return find_in ("libcuda.so.1", name);
}

static gpointer
find_in_egl (const gchar *name)
{
  gpointer (*find) (const gchar *) = find_in ("libEGL.so.1", "eglGetProcAddress");

  return find (name);
}

void
bare_check (CUresult result, const gchar *call)
{
  if (result == CUDA_SUCCESS)
    return;
  g_printerr ("bare peer: %s gave %d\n", call, result);
  _exit (1);
}

void
bare_start (BareEnd *self)
{
  EGLDeviceEXT devices[16];
  EGLint n_devices = 0;
  CUcontext context;

  *self = (BareEnd){ .socket = -1 };
  BARE (cuInit, 0);
  BARE (cuDevicePrimaryCtxRetain, &context, 0);
  BARE (cuCtxSetCurrent, context);
  BARE (cuStreamCreate, &self->work, CU_STREAM_NON_BLOCKING);
  EGL (EGLQUERYDEVICESEXT, eglQueryDevicesEXT) (G_N_ELEMENTS (devices), devices, &n_devices);
  for (EGLint i = 0; i < n_devices && !self->display; i++) {
    EGLAttrib id = -1;

    EGL (EGLQUERYDEVICEATTRIBEXT, eglQueryDeviceAttribEXT) (devices[i], EGL_CUDA_DEVICE_NV, &id);
    if (id == 0)
      self->display = EGL (EGLGETPLATFORMDISPLAYEXT, eglGetPlatformDisplayEXT) (
          EGL_PLATFORM_DEVICE_EXT, devices[i], NULL);
  }
  if (!EGL (EGLINITIALIZE, eglInitialize) (self->display, NULL, NULL))
    g_error ("GPU 0 has no EGL display");
}

void
bare_make_stream (BareEnd *self, EGLint fifo_length, gboolean reuse)
{
  const EGLint attributes[] = { EGL_STREAM_FIFO_LENGTH_KHR, fifo_length, EGL_SUPPORT_REUSE_NV,
    reuse, EGL_NONE };

  self->stream = EGL (EGLCREATESTREAMKHR, eglCreateStreamKHR) (self->display, attributes);
}

static GSocket *
socket_new (void)
{
  return g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, NULL);
}

void
bare_meet_producer (BareEnd *self, const gchar *path)
{
  g_autoptr (GSocketAddress) address = g_unix_socket_address_new (path);
  g_autoptr (GSocket) socket = socket_new ();

  while (!g_socket_connect (socket, address, NULL, NULL))
    g_usleep (10000);

  g_autoptr (GSocketConnection) connection = g_socket_connection_factory_create_connection (socket);
  int fd = EGL (EGLGETSTREAMFILEDESCRIPTORKHR, eglGetStreamFileDescriptorKHR) (
      self->display, self->stream);
  if (!g_unix_connection_send_fd (G_UNIX_CONNECTION (connection), fd, NULL, NULL))
    g_error ("the descriptor could not be sent");
  close (fd);
  self->socket = dup (g_socket_get_fd (socket));
  g_usleep (20000);
  BARE (cuEGLStreamConsumerConnect, &self->connection, self->stream);
}

void
bare_meet_consumer (BareEnd *self, const gchar *path, EGLint width, EGLint height)
{
  g_autoptr (GSocketAddress) address = g_unix_socket_address_new (path);
  g_autoptr (GSocket) listener = socket_new ();

  if (!g_socket_bind (listener, address, FALSE, NULL) || !g_socket_listen (listener, NULL))
    g_error ("could not listen at %s", path);

  g_autoptr (GSocket) socket = g_socket_accept (listener, NULL, NULL);
  g_autoptr (GSocketConnection) connection = g_socket_connection_factory_create_connection (socket);
  int fd = g_unix_connection_receive_fd (G_UNIX_CONNECTION (connection), NULL, NULL);
  g_unlink (path);
  self->socket = dup (g_socket_get_fd (socket));
  self->stream = EGL (EGLCREATESTREAMFROMFILEDESCRIPTORKHR, eglCreateStreamFromFileDescriptorKHR) (
      self->display, fd);
  close (fd);
  while (bare_get_state (self) == EGL_STREAM_STATE_CREATED_KHR)
    g_usleep (1000);
  BARE (cuEGLStreamProducerConnect, &self->connection, self->stream, width, height);
}

EGLint
bare_get_state (BareEnd *self)
{
  static PFNEGLQUERYSTREAMKHRPROC query;
  EGLint state = EGL_STREAM_STATE_DISCONNECTED_KHR;

  if (!query)
    query = EGL (EGLQUERYSTREAMKHR, eglQueryStreamKHR);
  query (self->display, self->stream, EGL_STREAM_STATE_KHR, &state);
  return state;
}

CUeglFrame
bare_take_back (BareEnd *self)
{
  CUeglFrame frame;
  CUresult result;

  do
    result = BARE_TRY (cuEGLStreamProducerReturnFrame, &self->connection, &frame, &self->work);
  while (result == CUDA_ERROR_LAUNCH_TIMEOUT);
  bare_check (result, "cuEGLStreamProducerReturnFrame");
  return frame;
}
