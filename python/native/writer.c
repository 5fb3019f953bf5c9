/* SPDX-License-Identifier: MIT */
/* The base of cudaring.Writer. */
#include "native.h"

typedef struct {
  GstCudaRingWriter *writer;
  GstCudaRingFrame *frame;
  gpointer stream;
  guint64 pts, tag;
  GBytes *payload;
  GstClockTime timeout;
} Publication;

static void
publication_clear (Publication *publication)
{
  g_clear_object (&publication->frame);
  g_bytes_unref (publication->payload);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Publication, publication_clear)

static int
writer_init (PyObject *self, PyObject *args, PyObject *properties)
{
  return wrapper_init (self, GST_TYPE_CUDA_RING_WRITER, properties);
}

static PyObject *
writer_acquire (PyObject *self, PyObject *unused)
{
  GstCudaRingWriter *writer = unwrap (self);
  GError *error = NULL;
  GstCudaRingFrame *slot =
      writer ? WITHOUT_GIL (gst_cuda_ring_writer_acquire (writer, NULL, &error)) : NULL;

  return wrap_frame (slot, error);
}

static gboolean
to_payload (PyObject *object, GBytes **payload)
{
  if (object == Py_None)
    return TRUE;

  g_autoptr (PyObject) view = PyMemoryView_FromObject (object);
  g_autoptr (PyObject) bytes = view ? PyBytes_FromObject (view) : NULL;
  if (!view)
    PyErr_SetString (PyExc_TypeError, "`payload` must be bytes. Encode text first.");
  if (bytes)
    *payload = g_bytes_new (PyBytes_AsString (bytes), PyBytes_Size (bytes));
  return bytes != NULL;
}

/* Returns the first argument, borrowed. */
static PyObject *
read_arguments (
    PyObject *self, PyObject *args, PyObject *keywords, char *first_name, Publication *publication)
{
  PyObject *first, *pts = Py_None, *tag = Py_None, *payload = Py_None;

  publication->writer = unwrap (self);
  publication->pts = publication->timeout = GST_CLOCK_TIME_NONE;
  return publication->writer &&
          PyArg_ParseTupleAndKeywords (args, keywords, "O|$OOOO&O&",
              KEYWORDS (first_name, "pts", "tag", "payload", "stream", "timeout"), &first, &pts,
              &tag, &payload, to_stream, &publication->stream, to_timeout, &publication->timeout) &&
          to_number (pts, "pts", G_MAXINT64, &publication->pts) &&
          to_number (tag, "tag", G_MAXUINT32, &publication->tag) &&
          to_payload (payload, &publication->payload)
      ? first
      : NULL;
}

static gboolean
try_to_publish (gpointer data, GstClockTime timeout, GError **error)
{
  const Publication *publication = data;

  return gst_cuda_ring_writer_publish (publication->writer, publication->frame, publication->stream,
      publication->pts, publication->tag, publication->payload, timeout, NULL, error);
}

static PyObject *
publish (Publication *publication, GError *error)
{
  if (publication->frame)
    wait_for (try_to_publish, publication, publication->timeout, &error);
  return none_or_raise (error);
}

static PyObject *
writer_publish (PyObject *self, PyObject *args, PyObject *keywords)
{
  g_auto (Publication) publication = {};
  PyObject *frame = read_arguments (self, args, keywords, "frame", &publication);

  if (frame && Py_TYPE (frame) != frame_type)
    PyErr_SetString (PyExc_TypeError, "publish() takes a Frame. For an array, use send().");
  else if (frame)
    publication.frame = g_object_ref (unwrap (frame));
  return publish (&publication, NULL);
}

static GstCudaRingFrame *
fill_slot (const Publication *publication, const GstCudaRingArray *arrays, guint n, GError **error)
{
  g_autoptr (GstCudaRingFrame) slot =
      gst_cuda_ring_writer_acquire_for (publication->writer, arrays, error);

  return slot && gst_cuda_ring_frame_fill (slot, arrays, n, publication->stream, error)
      ? g_steal_pointer (&slot)
      : NULL;
}

typedef struct {
  GstCudaRingWriter *writer;
  const Findings *findings;
} Report;

static gboolean
try_to_report (gpointer data, GstClockTime timeout, GError **error)
{
  const Report *report = data;
  const GArray *rows = report->findings->rows, *regions = report->findings->regions;

  return gst_cuda_ring_writer_send_regions (report->writer, (const GstCudaRingRow *) rows->data,
      rows->len, (const GstCudaRingRegion *) regions->data, regions->len, timeout, NULL, error);
}

static PyObject *
writer_send_regions (PyObject *self, PyObject *args, PyObject *keywords)
{
  g_auto (Findings) findings = {};
  Report report = { unwrap (self), &findings };
  GstClockTime timeout = GST_CLOCK_TIME_NONE;
  PyObject *about, *regions;
  GError *error = NULL;

  if (report.writer &&
      PyArg_ParseTupleAndKeywords (args, keywords, "OO|$O&:send_regions",
          KEYWORDS ("about", "regions", "timeout"), &about, &regions, to_timeout, &timeout) &&
      to_findings (about, regions, &findings))
    wait_for (try_to_report, &report, timeout, &error);
  return none_or_raise (error);
}

static PyObject *
writer_send (PyObject *self, PyObject *args, PyObject *keywords)
{
  g_auto (Publication) publication = {};
  PyObject *data = read_arguments (self, args, keywords, "data", &publication);
  GstCudaRingArray arrays[GST_VIDEO_MAX_PLANES];
  GError *error = NULL;

  if (!data)
    return NULL;
  if (Py_TYPE (data) == frame_type) {
    publication.frame = gst_cuda_ring_frame_share (unwrap (data), &error);
    return publish (&publication, error);
  }

  g_autoptr (PyObject) planes = PyList_Check (data) || PyTuple_Check (data)
      ? PySequence_List (data)
      : Py_BuildValue ("[O]", data);
  Py_ssize_t n_planes = planes ? PyList_Size (planes) : 0;
  if (planes && (n_planes < 1 || n_planes > GST_VIDEO_MAX_PLANES))
    raise_invalid ("A list is a frame's planes, of which there are 1 to %d.", GST_VIDEO_MAX_PLANES);
  for (Py_ssize_t i = 0; i < n_planes && !PyErr_Occurred (); i++) {
    PyObject *capsule =
        dlpack_import (PyList_GetItem (planes, i), &publication.stream, i == 0, &arrays[i]);

    if (capsule)
      PyList_SetItem (planes, i, capsule);
  }
  if (!PyErr_Occurred ())
    publication.frame = WITHOUT_GIL (fill_slot (&publication, arrays, n_planes, &error));
  return publish (&publication, error);
}

static gboolean
try_to_end (gpointer writer, GstClockTime timeout, GError **error)
{
  return gst_cuda_ring_writer_end (writer, timeout, NULL, error);
}

static PyObject *
writer_close (PyObject *self, PyObject *args, PyObject *keywords)
{
  GstCudaRingWriter *writer = unwrap (self);
  GstClockTime timeout = GST_CLOCK_TIME_NONE;
  GError *error = NULL;

  if (!writer ||
      !PyArg_ParseTupleAndKeywords (
          args, keywords, "|O&:close", KEYWORDS ("timeout"), to_timeout, &timeout))
    return NULL;
  wait_for (try_to_end, writer, timeout, &error);
  WITHOUT_GIL (gst_cuda_ring_writer_close (writer, NULL));
  return none_or_raise (error);
}

static PyObject *
writer_abort (PyObject *self, PyObject *unused)
{
  GstCudaRingWriter *writer = unwrap (self);
  GError *error = NULL;

  if (writer)
    WITHOUT_GIL (gst_cuda_ring_writer_close (writer, &error));
  return none_or_raise (error);
}

static PyObject *
writer_get_closed (PyObject *self, void *unused)
{
  GstCudaRingWriter *writer = unwrap (self);

  return writer ? PyBool_FromLong (gst_cuda_ring_writer_is_closed (writer)) : NULL;
}

static PyObject *
writer_get_stats (PyObject *self, void *unused)
{
  g_autoptr (GstStructure) stats = NULL;

  if (!unwrap (self))
    return NULL;
  g_object_get (unwrap (self), "stats", &stats, NULL);
  return from_structure (stats);
}

static void
writer_finalize (PyObject *self)
{
  GstCudaRingWriter *writer = ((Wrapper *) self)->object;

  if (writer)
    WITHOUT_GIL (gst_cuda_ring_writer_close (writer, NULL));
}

#define PUBLISH_ARGS ", *, pts=None, tag=0, payload=None, stream=None, timeout=None)\n--\n\n"

static PyMethodDef methods[] = {
  METHOD ("acquire", writer_acquire, METH_NOARGS, "Lends a slot of the ring, to fill and publish."),
  METHOD ("publish", writer_publish, WITH_KEYWORDS,
      "publish($self, frame" PUBLISH_ARGS
      "Publishes and releases a slot, after the work on `stream`, or with none on every stream. If "
      "an array of it still lives, readers get a copy."),
  METHOD ("send", writer_send, WITH_KEYWORDS,
      "send($self, data" PUBLISH_ARGS "Publishes a copy of an array, of a list of planes, or of a "
      "Frame. It does not wait for the GPU "
      "if it has the `stream` that made the array, which PyTorch tells it."),
  METHOD ("send_regions", writer_send_regions, WITH_KEYWORDS,
      "send_regions($self, about, regions, *, timeout=None)\n--\n\n"
      "Sends what a model found, for the `annotations` of a cudaringsrc. For a video frame or a "
      "row, that is a list of (box, label, score). For a batch or a list of rows, it is one such "
      "list for each row. A box is left, top, right and bottom in the pixels that the model saw."),
  METHOD ("close", writer_close, WITH_KEYWORDS,
      "close($self, timeout=None)\n--\n\n"
      "Ends the stream, waits until no reader can lose a frame, and gives up the channel."),
  METHOD ("abort", writer_abort, METH_NOARGS, "Closes it with no end, as if it had died."),
  {},
};

static PyGetSetDef fields[] = {
  { "closed", writer_get_closed, NULL, NULL, NULL },
  { "stats", writer_get_stats, NULL, "As cudaringsink's", NULL },
  {},
};

PyType_Spec writer_spec = { "cudaring._native.Writer", sizeof (Wrapper), 0,
  Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
  (PyType_Slot[]){
      { Py_tp_init, writer_init },
      { Py_tp_finalize, writer_finalize },
      { Py_tp_dealloc, wrapper_free },
      { Py_tp_methods, methods },
      { Py_tp_getset, fields },
      {},
  } };
