/* SPDX-License-Identifier: MIT */
/* cudaring.Frame and cudaring.Plane. */
#include "native.h"

typedef struct {
  Wrapper frame;
  gint index;
} Plane;

static GstCudaRingFrame *
frame_of (PyObject *self)
{
  return ((Wrapper *) self)->object;
}

/* Takes @frame. */
static PyObject *
wrap_as (PyTypeObject *type, GstCudaRingFrame *frame)
{
  PyObject *self = PyType_GenericAlloc (type, 0);

  if (self)
    ((Wrapper *) self)->object = frame;
  else
    g_object_unref (frame);
  return self;
}

PyObject *
wrap_frame (GstCudaRingFrame *frame, GError *error)
{
  return frame ? wrap_as (frame_type, frame) : raise_error (error);
}

static PyObject *
make_planes (PyObject *self, guint n_planes)
{
  g_autoptr (PyObject) planes = PyTuple_New (n_planes);

  for (guint i = 0; planes && i < n_planes; i++) {
    PyObject *plane = wrap_as (plane_type, g_object_ref (frame_of (self)));

    if (!plane)
      return NULL;
    ((Plane *) plane)->index = (gint) i;
    PyTuple_SetItem (planes, i, plane);
  }
  return g_steal_pointer (&planes);
}

#define FIELD(name) offsetof (GstCudaRingFrameInfo, name)

static PyObject *
frame_get (PyObject *self, void *field)
{
  GError *error = NULL;
  const GstCudaRingFrameInfo *info = gst_cuda_ring_frame_get_info (frame_of (self), &error);
  g_autofree gchar *caps = NULL;

  if (!info)
    return raise_error (error);
  switch (GPOINTER_TO_SIZE (field)) {
    case FIELD (channel):
      return Py_BuildValue ("z", info->channel);
    case FIELD (caps):
      caps = gst_caps_to_string (info->caps);
      return PyUnicode_FromString (caps);
    case FIELD (format):
      return Py_BuildValue ("z", info->format ? gst_video_format_to_string (info->format) : NULL);
    case FIELD (width):
    case FIELD (height):
      return PyLong_FromLong (G_STRUCT_MEMBER (gint, info, GPOINTER_TO_SIZE (field)));
    case FIELD (n_planes):
      return make_planes (self, info->n_planes);
    case FIELD (device_id):
      return from_device (info->device_id);
    case FIELD (writable):
    case FIELD (discont):
      return PyBool_FromLong (G_STRUCT_MEMBER (gboolean, info, GPOINTER_TO_SIZE (field)));
    case FIELD (tag):
      return PyLong_FromUnsignedLong (info->tag);
    case FIELD (payload):
      return info->payload ? PyBytes_FromStringAndSize (g_bytes_get_data (info->payload, NULL),
                                 (Py_ssize_t) g_bytes_get_size (info->payload))
                           : Py_NewRef (Py_None);
    default:
      return from_time (G_STRUCT_MEMBER (guint64, info, GPOINTER_TO_SIZE (field)));
  }
}

static PyObject *
frame_get_released (PyObject *self, void *unused)
{
  return PyBool_FromLong (gst_cuda_ring_frame_is_released (frame_of (self)));
}

static PyObject *
frame_wait (PyObject *self, PyObject *args, PyObject *keywords)
{
  gpointer stream = NULL;
  GError *error = NULL;

  if (!PyArg_ParseTupleAndKeywords (
          args, keywords, "|O&:wait", KEYWORDS ("stream"), to_stream, &stream))
    return NULL;
  WITHOUT_GIL (gst_cuda_ring_frame_wait (frame_of (self), stream, &error));
  return none_or_raise (error);
}

static PyObject *
frame_release (PyObject *self, PyObject *args, PyObject *keywords)
{
  gpointer stream = NULL;
  GError *error = NULL;

  if (PyArg_ParseTupleAndKeywords (
          args, keywords, "|O&:release", KEYWORDS ("stream"), to_stream, &stream))
    gst_cuda_ring_frame_release (frame_of (self), stream, &error);
  return none_or_raise (error);
}

static PyObject *
frame_copy (PyObject *self, PyObject *args, PyObject *keywords)
{
  Device device = { GST_CUDA_RING_MEMORY_AUTO, -1 };
  gpointer stream = NULL;
  GError *error = NULL;

  if (!PyArg_ParseTupleAndKeywords (args, keywords, "|O&$O&:copy", KEYWORDS ("device", "stream"),
          to_device, &device, to_stream, &stream))
    return NULL;

  GstCudaRingFrame *copy = WITHOUT_GIL (
      gst_cuda_ring_frame_copy (frame_of (self), device.memory, device.id, stream, &error));
  return wrap_frame (copy, error);
}

static PyObject *
frame_enter (PyObject *self, PyObject *unused)
{
  GError *error = NULL;

  return gst_cuda_ring_frame_get_info (frame_of (self), &error) ? Py_NewRef (self)
                                                                : raise_error (error);
}

/* After an exception the object keeps the slot. If that goes on to end a worker, the frame is then
 * still that one's, and goes to another. */
static PyObject *
frame_exit (PyObject *self, PyObject *args)
{
  PyObject *kind, *exception, *traceback;

  if (!PyArg_ParseTuple (args, "OOO", &kind, &exception, &traceback))
    return NULL;
  if (exception != Py_None && !((Wrapper *) self)->kept)
    ((Wrapper *) self)->kept = gst_cuda_ring_frame_share (frame_of (self), NULL);
  gst_cuda_ring_frame_release (frame_of (self), NULL, NULL);
  return Py_NewRef (Py_None);
}

static PyObject *
frame_repr (PyObject *self)
{
  const GstCudaRingFrameInfo *info = gst_cuda_ring_frame_get_info (frame_of (self), NULL);

  if (!info)
    return PyUnicode_FromString ("<cudaring.Frame, released>");

  g_autoptr (PyObject) device = from_device (info->device_id);
  g_autofree gchar *shape = info->format
      ? g_strdup_printf (
            "%s %dx%d", gst_video_format_to_string (info->format), info->width, info->height)
      : g_strdup ("tensor");
  return device ? PyUnicode_FromFormat ("<cudaring.Frame %llu, %s on %U>",
                      (unsigned long long) info->sequence, shape, device)
                : NULL;
}

/* The rest serve both types. */
static gint
plane_of (PyObject *self)
{
  return Py_TYPE (self) == plane_type ? ((Plane *) self)->index : -1;
}

static PyObject *
export (PyObject *self, PyObject *args, PyObject *keywords)
{
  return dlpack_export (frame_of (self), plane_of (self), args, keywords);
}

/* Or NumPy would make an array of one object. */
static PyObject *
to_numpy (PyObject *self, PyObject *args, PyObject *keywords)
{
  PyErr_SetString (PyExc_TypeError,
      "Use numpy.from_dlpack(frame) for an array, with device=\"cpu\" if it is on a GPU.");
  return NULL;
}

static PyObject *
get_device (PyObject *self, PyObject *unused)
{
  return dlpack_get_device (frame_of (self));
}

static PyObject *
make_tuple (const gint64 *numbers, guint n)
{
  PyObject *tuple = PyTuple_New (n);

  for (guint i = 0; tuple && i < n; i++)
    PyTuple_SetItem (tuple, i, PyLong_FromLongLong (numbers[i]));
  return tuple;
}

enum {
  PLANE_PTR,
  PLANE_PITCH,
  PLANE_SHAPE,
  PLANE_STRIDES,
  PLANE_DTYPE
};

static PyObject *
plane_get (PyObject *self, void *field)
{
  GstCudaRingArray array;
  GError *error = NULL;

  if (!WITHOUT_GIL (get_array (frame_of (self), plane_of (self), &array, &error)))
    return raise_error (error);
  switch (GPOINTER_TO_INT (field)) {
    case PLANE_PTR:
      return PyLong_FromVoidPtr (array.data);
    case PLANE_PITCH:
      return PyLong_FromLongLong (array.strides[0]);
    case PLANE_SHAPE:
      return make_tuple (array.shape, array.n_dims);
    case PLANE_STRIDES:
      return make_tuple (array.strides, array.n_dims);
    default:
      return PyUnicode_FromString (gst_cuda_ring_data_type_get_name (array.type));
  }
}

#define DLPACK_METHODS \
  METHOD ("__dlpack__", export, WITH_KEYWORDS, \
      "Exports it where it lies. The array keeps the memory for as long as it lives."), \
      METHOD ("__array__", to_numpy, WITH_KEYWORDS, NULL), \
      METHOD ("__dlpack_device__", get_device, METH_NOARGS, NULL)
#define INFO(name, field, text) { name, frame_get, NULL, text, GSIZE_TO_POINTER (FIELD (field)) }
#define ARRAY(name, field, text) { name, plane_get, NULL, text, GINT_TO_POINTER (field) }
#define FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE)

static PyGetSetDef frame_fields[] = {
  INFO ("channel", channel, "The channel that it came from"),
  INFO ("caps", caps, "Its GStreamer caps, as text"),
  INFO ("format", format, "Such as \"NV12\" or \"RGB\", or None for a tensor"),
  INFO ("width", width, "In pixels, or 0 for a tensor"),
  INFO ("height", height, "In pixels, or 0 for a tensor"),
  INFO ("planes", n_planes, "Each is an array of its own."),
  INFO ("device", device_id, "\"cuda:N\" or \"cpu\""),
  INFO ("writable", writable, "Whether it may be written"),
  INFO ("discont", discont, "Whether it does not follow on from the frame before"),
  INFO ("pts", pts, "In nanoseconds, or None"),
  INFO ("dts", dts, "In nanoseconds, or None"),
  INFO ("duration", duration, "In nanoseconds, or None"),
  INFO ("capture_time", capture_time, "As time.monotonic_ns()"),
  INFO ("capture_utc", capture_utc, "As time.time_ns()"),
  INFO ("sequence", sequence, "Its number among its writer's frames, from 0"),
  INFO ("skipped", skipped, "How many frames were lost since the one before"),
  INFO ("tag", tag, "The writer's number"),
  INFO ("payload", payload, "The writer's bytes, or None"),
  { "rows", frame_get_rows, NULL, "A batch's rows that have a picture, or else the frame as one",
      NULL },
  { "regions", frame_get_regions, NULL, "Its regions of interest: (box, label, score)", NULL },
  { "released", frame_get_released, NULL, "Whether it has been released or published", NULL },
  {},
};

static PyMethodDef frame_methods[] = {
  METHOD ("wait", frame_wait, WITH_KEYWORDS,
      "wait($self, stream=None)\n--\n\n"
      "Makes later work on `stream`, or with none the caller, wait until the frame is complete."),
  METHOD ("release", frame_release, WITH_KEYWORDS,
      "release($self, stream=None)\n--\n\n"
      "Lets go of it after the work now on `stream`, or with none on every stream. Arrays of it "
      "stay valid."),
  METHOD ("copy", frame_copy, WITH_KEYWORDS,
      "copy($self, device=None, *, stream=None)\n--\n\n"
      "A writable copy, which counts towards no budget."),
  METHOD ("__enter__", frame_enter, METH_NOARGS, NULL),
  METHOD ("__exit__", frame_exit, METH_VARARGS, NULL),
  DLPACK_METHODS,
  {},
};

PyType_Spec frame_spec = { "cudaring.Frame", sizeof (Wrapper), 0, FLAGS,
  (PyType_Slot[]){
      { Py_tp_doc, "A frame or a tensor, where it lies. Its last reference releases it." },
      { Py_tp_dealloc, wrapper_free },
      { Py_tp_repr, frame_repr },
      { Py_tp_getset, frame_fields },
      { Py_tp_methods, frame_methods },
      {},
  } };

static PyGetSetDef plane_fields[] = {
  ARRAY ("ptr", PLANE_PTR, "Its address, for use between the frame's wait() and release()"),
  ARRAY ("pitch", PLANE_PITCH, "The bytes from one row to the next"),
  ARRAY ("shape", PLANE_SHAPE, "Rows, columns, and samples if a pixel has several"),
  ARRAY ("strides", PLANE_STRIDES, "In bytes"),
  ARRAY ("dtype", PLANE_DTYPE, "Such as \"uint8\""),
  {},
};

static PyMethodDef plane_methods[] = { DLPACK_METHODS, {} };

PyType_Spec plane_spec = { "cudaring.Plane", sizeof (Plane), 0, FLAGS,
  (PyType_Slot[]){
      { Py_tp_doc, "One plane of a frame, which it keeps until that is released." },
      { Py_tp_dealloc, wrapper_free },
      { Py_tp_getset, plane_fields },
      { Py_tp_methods, plane_methods },
      {},
  } };
