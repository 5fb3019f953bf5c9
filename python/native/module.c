/* SPDX-License-Identifier: MIT */
#include "native.h"

PyTypeObject *frame_type, *plane_type, *row_type;
PyObject *exceptions;

static PyObject *
parse_device (PyObject *module, PyObject *object)
{
  static const gchar *const nicks[] = { "auto", "device", "mapped", "host" };
  Device device;

  return to_device (object, &device) ? Py_BuildValue ("si", nicks[device.memory], device.id) : NULL;
}

static PyObject *
list_channels (PyObject *module, PyObject *args, PyObject *keywords)
{
  g_autofree gchar *directory = NULL;
  const gchar *pattern = NULL;

  if (!PyArg_ParseTupleAndKeywords (args, keywords, "|sO&:list_channels",
          KEYWORDS ("pattern", "directory"), &pattern, to_folder, &directory))
    return NULL;

  g_auto (GStrv) names = gst_cuda_ring_list_channels (pattern, directory);
  PyObject *list = PyList_New (g_strv_length (names));
  for (guint i = 0; list && names[i]; i++)
    PyList_SetItem (list, i, PyUnicode_FromString (names[i]));
  return list;
}

static PyObject *
inspect_channel (PyObject *module, PyObject *args, PyObject *keywords)
{
  g_autofree gchar *directory = NULL;
  const gchar *channel;
  GError *error = NULL;

  if (!PyArg_ParseTupleAndKeywords (args, keywords, "s|O&:inspect_channel",
          KEYWORDS ("channel", "directory"), &channel, to_folder, &directory))
    return NULL;

  g_autoptr (GstStructure) status =
      WITHOUT_GIL (gst_cuda_ring_inspect_channel (channel, directory, &error));
  return status ? from_structure (status) : raise_error (error);
}

static PyMethodDef functions[] = {
  METHOD ("parse_device", parse_device, METH_O, NULL),
  METHOD ("list_channels", list_channels, WITH_KEYWORDS,
      "list_channels(pattern='*', directory=None)\n--\n\n"
      "Their names. A writer that was killed leaves its name behind."),
  METHOD ("inspect_channel", inspect_channel, WITH_KEYWORDS,
      "inspect_channel(channel, directory=None)\n--\n\n"
      "Its caps, rate, readers and drops, as in `gst-cudaring list --json`."),
  {},
};

/* The module keeps it. */
static PyTypeObject *
add_type (PyObject *module, PyType_Spec *spec)
{
  g_autoptr (PyObject) type = PyType_FromSpec (spec);

  return type && PyModule_AddType (module, (PyTypeObject *) type) == 0 ? (PyTypeObject *) type
                                                                       : NULL;
}

PyMODINIT_FUNC PyInit__native (void); /* NOLINT(readability-redundant-declaration) */

PyMODINIT_FUNC
PyInit__native (void)
{
  static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "cudaring._native",
    .m_size = -1, .m_methods = functions };
  g_autoptr (PyObject) errors = PyImport_ImportModule ("cudaring.errors");
  g_autoptr (PyObject) module = errors ? PyModule_Create (&definition) : NULL;

  return module && (exceptions = PyObject_GetAttrString (errors, "BY_CODE")) &&
          (frame_type = add_type (module, &frame_spec)) &&
          (plane_type = add_type (module, &plane_spec)) &&
          (row_type = add_type (module, &row_spec)) && add_type (module, &reader_spec) &&
          add_type (module, &writer_spec) && add_type (module, &device_set_spec) &&
          PyModule_AddIntConstant (module, "MAX_ROWS", GST_CUDA_RING_MAX_ROWS) == 0
      ? g_steal_pointer (&module)
      : NULL;
}
