/* SPDX-License-Identifier: MIT */
/* The base of cudaring.DeviceSet. */
#include "native.h"

static gboolean
to_ids (PyObject *devices, GArray *ids)
{
  g_autoptr (PyObject) list = PySequence_List (devices);

  for (Py_ssize_t i = 0; list && i < PyList_Size (list); i++) {
    Device device;

    if (!to_device (PyList_GetItem (list, i), &device))
      return FALSE;
    g_array_append_val (ids, device.id);
  }
  return list != NULL;
}

static int
set_init (PyObject *self, PyObject *args, PyObject *keywords)
{
  g_autoptr (GArray) ids = g_array_new (FALSE, FALSE, sizeof (gint));
  PyObject *devices = Py_None;
  GError *error = NULL;
  int n_streams = 4;

  if (!PyArg_ParseTupleAndKeywords (
          args, keywords, "|Oi", KEYWORDS ("devices", "streams"), &devices, &n_streams) ||
      (devices != Py_None && !to_ids (devices, ids)))
    return -1;
  if (((Wrapper *) self)->object)
    raise_invalid ("This object has been set up already.");
  else
    ((Wrapper *) self)->object = WITHOUT_GIL (
        gst_cuda_ring_device_set_new ((gint *) ids->data, ids->len, n_streams, &error));
  raise_error (error);
  return PyErr_Occurred () ? -1 : 0;
}

static const gint *
get_ids (PyObject *self, guint *n_devices)
{
  GstCudaRingDeviceSet *set = unwrap (self);
  GError *error = NULL;
  const gint *ids = set ? gst_cuda_ring_device_set_get_ids (set, n_devices, &error) : NULL;

  return ids ? ids : raise_error (error);
}

static PyObject *
set_get_devices (PyObject *self, void *unused)
{
  guint n_devices = 0;
  const gint *ids = get_ids (self, &n_devices);
  PyObject *names = ids ? PyTuple_New (n_devices) : NULL;

  for (guint i = 0; names && i < n_devices; i++)
    PyTuple_SetItem (names, i, from_device (ids[i]));
  return names;
}

static PyObject *
set_stream (PyObject *self, PyObject *args, PyObject *keywords)
{
  const gint *ids = get_ids (self, &(guint){ 0 });
  Device device = { GST_CUDA_RING_MEMORY_AUTO, -1 };
  GError *error = NULL;
  gpointer stream;

  if (!ids ||
      !PyArg_ParseTupleAndKeywords (
          args, keywords, "|O&:stream", KEYWORDS ("device"), to_device, &device))
    return NULL;
  if (device.id < 0 && device.memory != GST_CUDA_RING_MEMORY_HOST)
    device.id = ids[0];

  GstCudaRingDeviceSet *set = unwrap (self);
  WITHOUT_GIL (gst_cuda_ring_device_set_next_stream (set, device.id, &stream, &error));
  return stream ? PyLong_FromVoidPtr (stream) : none_or_raise (error);
}

static PyObject *
set_synchronize (PyObject *self, PyObject *unused)
{
  GstCudaRingDeviceSet *set = unwrap (self);
  GError *error = NULL;

  if (set)
    WITHOUT_GIL (gst_cuda_ring_device_set_synchronize (set, &error));
  return none_or_raise (error);
}

static PyObject *
set_close (PyObject *self, PyObject *unused)
{
  GstCudaRingDeviceSet *set = unwrap (self);
  GError *error = NULL;

  if (set)
    WITHOUT_GIL (gst_cuda_ring_device_set_close (set, &error));
  return none_or_raise (error);
}

static PyObject *
set_get_closed (PyObject *self, void *unused)
{
  GstCudaRingDeviceSet *set = unwrap (self);

  return set ? PyBool_FromLong (gst_cuda_ring_device_set_is_closed (set)) : NULL;
}

static PyMethodDef methods[] = {
  METHOD ("stream", set_stream, WITH_KEYWORDS,
      "stream($self, device=None)\n--\n\n"
      "The handle of each of that device's streams in turn, or None for the CPU."),
  METHOD ("synchronize", set_synchronize, METH_NOARGS, "Waits for the work on all its streams."),
  METHOD ("close", set_close, METH_NOARGS, "Waits for that work, and destroys the streams."),
  {},
};

static PyGetSetDef fields[] = {
  { "closed", set_get_closed, NULL, NULL, NULL },
  { "devices", set_get_devices, NULL, "\"cuda:N\" for each GPU, or with none \"cpu\"", NULL },
  {},
};

PyType_Spec device_set_spec = { "cudaring._native.DeviceSet", sizeof (Wrapper), 0,
  Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
  (PyType_Slot[]){
      { Py_tp_init, set_init },
      { Py_tp_dealloc, wrapper_free },
      { Py_tp_methods, methods },
      { Py_tp_getset, fields },
      {},
  } };
