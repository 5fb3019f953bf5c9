/* SPDX-License-Identifier: MIT */
/* cudaring._native: the C library's calls, with Python's values, exceptions and DLPack. Unless it
 * says otherwise, a function here needs the GIL, and sets an exception when it fails. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <gst/cudaring/cudaring.h>

/* A frame, reader, writer or device set */
typedef struct {
  PyObject base;
  gpointer object; /* NULL until __init__ has run */
  gpointer kept;   /* another object, or NULL */
} Wrapper;

typedef struct {
  GstCudaRingMemory memory;
  gint id;
} Device;

#define LEGACY_STREAM 1

#define KEYWORDS(...) ((char *[]) { __VA_ARGS__, NULL })
#define METHOD(name, function, flags, text) \
  { name, (PyCFunction) (void (*) (void)) (function), flags, text }
#define WITH_KEYWORDS (METH_VARARGS | METH_KEYWORDS)

/* Evaluates a call that may wait. */
#define WITHOUT_GIL(call) \
  ({ \
    PyThreadState *thread_ = PyEval_SaveThread (); \
    auto result_ = (call); \
    PyEval_RestoreThread (thread_); \
    result_; \
  })

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PyObject, Py_DecRef)

extern PyType_Spec frame_spec, plane_spec, row_spec, reader_spec, writer_spec, device_set_spec;
extern PyTypeObject *frame_type, *plane_type, *row_type;
extern PyObject *exceptions; /* by GstCudaRingError */

/* convert.c. Those that raise return NULL. */

/* Takes @error. */
gpointer raise_error (GError *error);
gpointer raise_invalid (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
/* None, or with an @error that */
PyObject *none_or_raise (GError *error);

/* For "O&" */
int to_stream (PyObject *object, gpointer *stream);
int to_device (PyObject *object, Device *device);
int to_timeout (PyObject *object, GstClockTime *timeout);
int to_folder (PyObject *object, gchar **path);
/* From 0 to @max. None leaves *@number as it is. */
gboolean to_number (PyObject *object, const gchar *what, guint64 max, guint64 *number);

PyObject *from_device (gint id);
PyObject *from_time (GstClockTime time);
PyObject *from_structure (const GstStructure *structure);

/* Repeats @attempt without the GIL while it times out, and answers signals in between. A failure is
 * left in @error, unless it is a signal's exception. */
typedef gboolean (*Attempt) (gpointer data, GstClockTime timeout, GError **error);
gboolean wait_for (Attempt attempt, gpointer data, GstClockTime timeout, GError **error);

/* For __init__, with the names of properties as keywords */
int wrapper_init (PyObject *self, GType type, PyObject *properties);
gpointer unwrap (PyObject *self);
void wrapper_free (PyObject *self);

/* frame.c. Takes @frame, or with none raises @error. */
PyObject *wrap_frame (GstCudaRingFrame *frame, GError *error);

/* rows.c */
PyObject *frame_get_rows (PyObject *frame, void *unused);
PyObject *frame_get_regions (PyObject *frame, void *unused);

/* The arguments of gst_cuda_ring_writer_send_regions() */
typedef struct {
  GArray *rows, *regions;
  GStringChunk *labels;
} Findings;

/* @findings start zeroed. */
gboolean to_findings (PyObject *about, PyObject *regions, Findings *findings);
void findings_clear (Findings *findings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Findings, findings_clear)

/* export.c. A negative @plane is the whole frame. */
gboolean get_array (GstCudaRingFrame *frame, gint plane, GstCudaRingArray *array, GError **error);
PyObject *dlpack_export (GstCudaRingFrame *frame, gint plane, PyObject *args, PyObject *keywords);
PyObject *dlpack_get_device (GstCudaRingFrame *frame);

/* import.c. Returns what keeps @array valid, for work on *@stream. If it @may_choose, it may
 * replace a NULL there with the stream that the array's library is working on. */
PyObject *dlpack_import (
    PyObject *object, gpointer *stream, gboolean may_choose, GstCudaRingArray *array);
