/* SPDX-License-Identifier: MIT */
/* cudaring.Row, and boxes on their way in and out. */
#include "native.h"

#include <math.h>

typedef struct {
  PyObject base;
  GstCudaRingRow row;
} Row;

static PyObject *
wrap_row (const GstCudaRingRow *row)
{
  PyObject *self = PyType_GenericAlloc (row_type, 0);

  if (self)
    ((Row *) self)->row = *row;
  return self;
}

PyObject *
frame_get_rows (PyObject *frame, void *unused)
{
  GError *error = NULL;
  guint n_rows;
  const GstCudaRingRow *rows = gst_cuda_ring_frame_get_rows (unwrap (frame), &n_rows, &error);

  if (!rows)
    return raise_error (error);

  g_autoptr (PyObject) tuple = PyTuple_New (n_rows);
  for (guint i = 0; tuple && i < n_rows; i++) {
    PyObject *item = wrap_row (&rows[i]);

    if (!item)
      return NULL;
    PyTuple_SetItem (tuple, i, item);
  }
  return g_steal_pointer (&tuple);
}

static PyObject *
from_rectangle (gint x, gint y, gint64 width, gint64 height)
{
  return Py_BuildValue ("(iiLL)", x, y, (long long) x + width, (long long) y + height);
}

static PyObject *
from_label (const gchar *label)
{
  return label ? PyUnicode_DecodeUTF8 (label, (Py_ssize_t) strlen (label), "replace")
               : Py_NewRef (Py_None);
}

static PyObject *
from_region (GstVideoRegionOfInterestMeta *meta)
{
  const GstStructure *detection = gst_video_region_of_interest_meta_get_param (meta, "detection");
  gdouble score;

  return Py_BuildValue ("(NNN)", from_rectangle ((gint) meta->x, (gint) meta->y, meta->w, meta->h),
      from_label (g_quark_to_string (meta->roi_type)),
      detection && gst_structure_get_double (detection, "confidence", &score)
          ? PyFloat_FromDouble (score)
          : Py_NewRef (Py_None));
}

PyObject *
frame_get_regions (PyObject *frame, void *unused)
{
  GError *error = NULL;
  GstBuffer *borrowed = gst_cuda_ring_frame_get_buffer (unwrap (frame), &error);
  /* Another thread may release the frame while the collector runs. */
  g_autoptr (GstBuffer) buffer = borrowed ? gst_buffer_ref (borrowed) : NULL;
  g_autoptr (PyObject) list = buffer ? PyList_New (0) : raise_error (error);
  gpointer state = NULL;

  for (GstMeta *meta; list &&
      (meta = gst_buffer_iterate_meta_filtered (
           buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));) {
    g_autoptr (PyObject) region = from_region ((GstVideoRegionOfInterestMeta *) meta);

    if (!region || PyList_Append (list, region) < 0)
      return NULL;
  }
  return g_steal_pointer (&list);
}

/* A list. An array's own way is one download, where iterating would make one for each number. */
static PyObject *
to_list (PyObject *object)
{
  g_autoptr (PyObject) plain =
      !PyList_Check (object) && !PyTuple_Check (object) && PyObject_HasAttrString (object, "tolist")
      ? PyObject_CallMethod (object, "tolist", NULL)
      : Py_NewRef (object);

  return plain ? PySequence_List (plain) : NULL;
}

static gboolean
to_box (PyObject *object, gdouble box[4])
{
  g_autoptr (PyObject) list = to_list (object);

  if (list && PyList_Size (list) != 4)
    raise_invalid ("A box is four numbers: left, top, right and bottom.");
  for (gint i = 0; i < 4 && !PyErr_Occurred (); i++)
    box[i] = PyFloat_AsDouble (PyList_GetItem (list, i));
  return !PyErr_Occurred ();
}

static PyObject *
map_box (const GstCudaRingRow *row, PyObject *object)
{
  gdouble box[4] = {};

  if (!to_box (object, box))
    return NULL;
  gst_cuda_ring_row_to_source (row, box, 1);
  return Py_BuildValue ("(dddd)", box[0], box[1], box[2], box[3]);
}

static PyObject *
row_to_source (PyObject *self, PyObject *boxes)
{
  const GstCudaRingRow *row = &((Row *) self)->row;
  g_autoptr (PyObject) list = to_list (boxes);

  /* An array of no dimensions is a sequence too, but has no length. */
  if (list && PyList_Size (list) > 0 && PyObject_Size (PyList_GetItem (list, 0)) < 0) {
    PyErr_Clear ();
    return map_box (row, list);
  }
  for (Py_ssize_t i = 0; list && i < PyList_Size (list); i++) {
    PyObject *box = map_box (row, PyList_GetItem (list, i));

    if (!box)
      return NULL;
    PyList_SetItem (list, i, box);
  }
  return g_steal_pointer (&list);
}

/* A class's number will do as its name, and models often give that as a float. */
static PyObject *
to_name (PyObject *label)
{
  gdouble number = PyNumber_Check (label) ? PyFloat_AsDouble (label) : NAN;

  PyErr_Clear ();
  return fabs (number) <= G_MAXINT && number == (gint) number
      ? PyUnicode_FromFormat ("%d", (gint) number)
      : Py_NewRef (label);
}

static gboolean
add_region (Findings *findings, guint row, PyObject *object)
{
  g_autoptr (PyObject) fields = PySequence_List (object);
  GstCudaRingRegion region = { .row = row };
  const gchar *text = NULL;

  if (fields && PyList_Size (fields) != 3)
    raise_invalid ("A region is (box, label, score).");
  if (PyErr_Occurred () || !to_box (PyList_GetItem (fields, 0), region.box))
    return FALSE;

  PyObject *label = PyList_GetItem (fields, 1), *score = PyList_GetItem (fields, 2);
  g_autoptr (PyObject) name = to_name (label);
  if (!name || !PyArg_Parse (name, "z;A label is text, a whole number or None.", &text))
    return FALSE;
  region.label = text ? g_string_chunk_insert_const (findings->labels, text) : NULL;
  region.score = score == Py_None ? 1 : PyFloat_AsDouble (score);
  g_array_append_val (findings->regions, region);
  return !PyErr_Occurred ();
}

static gboolean
add_row (Findings *findings, PyObject *row, PyObject *regions)
{
  if (Py_TYPE (row) != row_type) {
    PyErr_SetString (PyExc_TypeError, "Regions are about a Frame, a Row, or a list of rows.");
    return FALSE;
  }

  g_autoptr (PyObject) list = PySequence_List (regions);
  for (Py_ssize_t i = 0; list && i < PyList_Size (list); i++) {
    if (!add_region (findings, findings->rows->len, PyList_GetItem (list, i)))
      return FALSE;
  }
  g_array_append_val (findings->rows, ((Row *) row)->row);
  return list != NULL;
}

gboolean
to_findings (PyObject *about, PyObject *regions, Findings *findings)
{
  *findings = (Findings){ g_array_new (FALSE, FALSE, sizeof (GstCudaRingRow)),
    g_array_new (FALSE, FALSE, sizeof (GstCudaRingRegion)), g_string_chunk_new (256) };
  if (Py_TYPE (about) == row_type)
    return add_row (findings, about, regions);

  gboolean is_frame = Py_TYPE (about) == frame_type;
  const GstCudaRingFrameInfo *info =
      is_frame ? gst_cuda_ring_frame_get_info (unwrap (about), NULL) : NULL;
  g_autoptr (PyObject) rows = is_frame ? frame_get_rows (about, NULL) : PySequence_Tuple (about);
  if (rows && info && info->format && PyTuple_Size (rows) == 1)
    return add_row (findings, PyTuple_GetItem (rows, 0), regions);

  g_autoptr (PyObject) lists = rows ? PySequence_List (regions) : NULL;
  if (!lists)
    return FALSE;

  /* A model that ran on the whole tensor has results for its empty rows too. */
  Py_ssize_t n_rows = PyTuple_Size (rows), n_lists = PyList_Size (lists);
  if (n_lists < n_rows || (n_lists > n_rows && !is_frame)) {
    raise_invalid ("Give a list of regions for each of the %zd rows, not %zd.", n_rows, n_lists);
    return FALSE;
  }
  for (Py_ssize_t i = 0; i < n_rows; i++) {
    if (!add_row (findings, PyTuple_GetItem (rows, i), PyList_GetItem (lists, i)))
      return FALSE;
  }
  return TRUE;
}

void
findings_clear (Findings *findings)
{
  g_clear_pointer (&findings->rows, g_array_unref);
  g_clear_pointer (&findings->regions, g_array_unref);
  g_clear_pointer (&findings->labels, g_string_chunk_free);
}

#define FIELD(name) offsetof (GstCudaRingRow, name)
#define MEMBER(type) G_STRUCT_MEMBER (type, row, GPOINTER_TO_SIZE (field))

static PyObject *
row_get (PyObject *self, void *field)
{
  const GstCudaRingRow *row = &((Row *) self)->row;
  const gdouble *m = row->matrix;

  switch (GPOINTER_TO_SIZE (field)) {
    case FIELD (channel):
    case FIELD (label):
      return from_label (MEMBER (const gchar *));
    case FIELD (writer):
    case FIELD (sequence):
    case FIELD (skipped):
      return PyLong_FromUnsignedLongLong (MEMBER (guint64));
    case FIELD (pts):
    case FIELD (capture_time):
      return from_time (MEMBER (GstClockTime));
    case FIELD (matrix):
      return Py_BuildValue ("(dddddd)", m[0], m[1], m[2], m[3], m[4], m[5]);
    case FIELD (picture):
    case FIELD (source): {
      GstVideoRectangle box = MEMBER (GstVideoRectangle);

      return from_rectangle (box.x, box.y, box.w, box.h);
    }
    case FIELD (tag):
      return PyLong_FromUnsignedLong (row->tag);
    default:
      return MEMBER (gint) < 0 ? Py_NewRef (Py_None) : PyLong_FromLong (MEMBER (gint));
  }
}

static PyObject *
row_repr (PyObject *self)
{
  const GstCudaRingRow *row = &((Row *) self)->row;

  return PyUnicode_FromFormat ("<cudaring.Row of frame %llu of %s>",
      (unsigned long long) row->sequence, row->channel ? row->channel : "a pad");
}

/* A pickled row is its two names and these. Pickles are stored, so only add optional ones. */
#define NUMBERS_FORMAT "KKKKKddddddiiiiiiiiiiiIiiI"
#define NUMBERS(of) \
  of writer, of sequence, of skipped, of pts, of capture_time, of matrix[0], of matrix[1], \
      of matrix[2], of matrix[3], of matrix[4], of matrix[5], of picture.x, of picture.y, \
      of picture.w, of picture.h, of source.x, of source.y, of source.w, of source.h, of width, \
      of height, of pad, of tag, of region, of region_id, of n_left

static PyObject *
row_reduce (PyObject *self, PyObject *unused)
{
  const GstCudaRingRow *row = &((Row *) self)->row;

  return Py_BuildValue ("N(NN" NUMBERS_FORMAT ")",
      PyObject_GetAttrString ((PyObject *) row_type, "_restore"), from_label (row->channel),
      from_label (row->label), NUMBERS (row->));
}

static PyObject *
row_restore (PyObject *type, PyObject *args)
{
  GstCudaRingRow row;

  if (!PyArg_ParseTuple (args, "zz" NUMBERS_FORMAT, &row.channel, &row.label, NUMBERS (&row.)))
    return NULL;
  row.channel = g_intern_string (row.channel);
  row.label = g_intern_string (row.label);
  return wrap_row (&row);
}

#define INFO(name, text) { #name, row_get, NULL, text, GSIZE_TO_POINTER (FIELD (name)) }

static PyGetSetDef fields[] = {
  INFO (channel, "The one that its frame was read from, or None"),
  INFO (pad, "The number of cudaringbatch's pad, or None"),
  INFO (writer, "A number that tells the frame's writer from all others"),
  INFO (sequence, "The frame's"),
  INFO (skipped, "How many frames were lost just before it"),
  INFO (pts, "In nanoseconds, or None"),
  INFO (capture_time, "As time.monotonic_ns(), or None"),
  INFO (tag, "The frame's"),
  INFO (width, "The frame's"),
  INFO (height, "The frame's"),
  INFO (region, "Its place in the frame's `regions`, or None for a whole frame"),
  INFO (label, "That region's, or None"),
  INFO (source, "The part of the frame that it shows: left, top, right and bottom"),
  INFO (picture, "The part of the row that is not padding"),
  INFO (matrix, "Source x is m[0] x + m[1] y + m[2], and y likewise."),
  {},
};

static PyMethodDef methods[] = {
  METHOD ("__reduce__", row_reduce, METH_NOARGS, NULL),
  METHOD ("_restore", row_restore, METH_VARARGS | METH_CLASS, NULL),
  METHOD ("to_source", row_to_source, METH_O,
      "to_source($self, boxes, /)\n--\n\n"
      "A box, or a list or array of boxes, in the frame's pixels and cut to `source`."),
  {},
};

PyType_Spec row_spec = { "cudaring.Row", sizeof (Row), 0,
  Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
  (PyType_Slot[]){
      { Py_tp_doc, "Where a row of a batch came from. It may be kept after the batch." },
      { Py_tp_repr, row_repr },
      { Py_tp_getset, fields },
      { Py_tp_methods, methods },
      {},
  } };
