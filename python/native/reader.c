/* SPDX-License-Identifier: MIT */
/* The base of cudaring.Reader. */
#include "native.h"

typedef struct {
  GstCudaRingReader *reader;
  const gchar *channel;
  gint64 tag;
  GstCudaRingReceiveFlags flags;
  GstCudaRingFrame *frame;
} Receipt;

typedef struct {
  Wrapper wrapper;
  gboolean is_member;
} Reader;

static int
reader_init (PyObject *self, PyObject *args, PyObject *properties)
{
  g_autofree gchar *group = NULL;

  if (wrapper_init (self, GST_TYPE_CUDA_RING_READER, properties) < 0)
    return -1;
  g_object_get (unwrap (self), "group", &group, NULL);
  ((Reader *) self)->is_member = group != NULL;
  return 0;
}

static gboolean
try_to_receive (gpointer data, GstClockTime timeout, GError **error)
{
  Receipt *receipt = data;

  receipt->frame = gst_cuda_ring_reader_receive (
      receipt->reader, receipt->channel, receipt->tag, receipt->flags, timeout, NULL, error);
  return receipt->frame != NULL;
}

/* A worker that fails drops its frame too. So unless it is released, a member's frame is done only
 * when the program asks for the next, or closes the reader. */
static void
receive_within (PyObject *self, Receipt *receipt, GstClockTime timeout, GError **error)
{
  g_clear_object (&((Wrapper *) self)->kept);
  if (wait_for (try_to_receive, receipt, timeout, error) && ((Reader *) self)->is_member &&
      !(receipt->flags & GST_CUDA_RING_RECEIVE_PEEK))
    g_set_object (&((Wrapper *) self)->kept, receipt->frame);
}

static PyObject *
receive (PyObject *self, PyObject *args, PyObject *keywords, GstCudaRingReceiveFlags flags)
{
  Receipt receipt = { unwrap (self), NULL, GST_CUDA_RING_ANY_TAG, flags, NULL };
  GstClockTime timeout = GST_CLOCK_TIME_NONE;
  PyObject *tag = Py_None;
  GError *error = NULL;
  int again = FALSE;

  if (!receipt.reader ||
      !PyArg_ParseTupleAndKeywords (args, keywords, "|zO$O&p",
          KEYWORDS ("channel", "tag", "timeout", "again"), &receipt.channel, &tag, to_timeout,
          &timeout, &again) ||
      !to_number (tag, "tag", G_MAXUINT32, (guint64 *) &receipt.tag))
    return NULL;
  receipt.flags |= again ? GST_CUDA_RING_RECEIVE_AGAIN : 0;
  receive_within (self, &receipt, timeout, &error);
  return wrap_frame (receipt.frame, error);
}

static PyObject *
reader_receive (PyObject *self, PyObject *args, PyObject *keywords)
{
  return receive (self, args, keywords, GST_CUDA_RING_RECEIVE_NONE);
}

static PyObject *
reader_peek (PyObject *self, PyObject *args, PyObject *keywords)
{
  return receive (self, args, keywords, GST_CUDA_RING_RECEIVE_PEEK);
}

static PyObject *
reader_next (PyObject *self)
{
  Receipt receipt = { unwrap (self), NULL, GST_CUDA_RING_ANY_TAG, GST_CUDA_RING_RECEIVE_NONE,
    NULL };
  GError *error = NULL;

  if (receipt.reader)
    receive_within (self, &receipt, GST_CLOCK_TIME_NONE, &error);
  if (g_error_matches (error, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_ENDED))
    g_clear_error (&error);
  return wrap_frame (receipt.frame, error);
}

static PyObject *
reader_fileno (PyObject *self, PyObject *unused)
{
  GstCudaRingReader *reader = unwrap (self);
  GError *error = NULL;
  gint fd = reader ? WITHOUT_GIL (gst_cuda_ring_reader_get_fd (reader, &error)) : -1;

  return fd >= 0 ? PyLong_FromLong (fd) : raise_error (error);
}

static PyObject *
reader_close (PyObject *self, PyObject *unused)
{
  GstCudaRingReader *reader = unwrap (self);
  GError *error = NULL;

  g_clear_object (&((Wrapper *) self)->kept);
  if (reader)
    WITHOUT_GIL (gst_cuda_ring_reader_close (reader, &error));
  return none_or_raise (error);
}

static PyObject *
reader_abort (PyObject *self, PyObject *unused)
{
  GstCudaRingReader *reader = unwrap (self);
  GError *error = NULL;

  if (reader)
    WITHOUT_GIL (gst_cuda_ring_reader_abort (reader, &error));
  g_clear_object (&((Wrapper *) self)->kept);
  return none_or_raise (error);
}

static PyObject *
reader_get_closed (PyObject *self, void *unused)
{
  GstCudaRingReader *reader = unwrap (self);

  return reader ? PyBool_FromLong (gst_cuda_ring_reader_is_closed (reader)) : NULL;
}

/* An exception that leaves `for frame in Reader(...)` takes the reader with it. Other ways for a
 * worker to fail leave no such sign, so only a close says that a member has finished its frames. */
static void
reader_finalize (PyObject *self)
{
  GstCudaRingReader *reader = ((Wrapper *) self)->object;

  if (!reader)
    return;
  if (((Reader *) self)->is_member ||
      (PyErr_Occurred () && PyErr_ExceptionMatches (PyExc_Exception)))
    WITHOUT_GIL (gst_cuda_ring_reader_abort (reader, NULL));
  else
    WITHOUT_GIL (gst_cuda_ring_reader_close (reader, NULL));
}

#define RECEIVE_ARGS "($self, channel=None, tag=None, *, timeout=None, again=False)\n--\n\n"

static PyMethodDef methods[] = {
  METHOD ("receive", reader_receive, WITH_KEYWORDS,
      "receive" RECEIVE_ARGS
      "The next frame that matches; others stay queued. `timeout` is in seconds. With `again`, a "
      "latest reader gets the newest frame even if it has had it."),
  METHOD ("peek", reader_peek, WITH_KEYWORDS,
      "peek" RECEIVE_ARGS "What receive() would give. It stays to be received."),
  METHOD ("fileno", reader_fileno, METH_NOARGS,
      "A descriptor for select or asyncio. When it is readable, receive with timeout=0."),
  METHOD ("close", reader_close, METH_NOARGS,
      "Leaves its channels, and ends other threads' waits. Frames stay valid."),
  METHOD (
      "abort", reader_abort, METH_NOARGS, "Closes it, and has writers treat that as its death."),
  {},
};

PyType_Spec reader_spec = { "cudaring._native.Reader", sizeof (Reader), 0,
  Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
  (PyType_Slot[]){
      { Py_tp_init, reader_init },
      { Py_tp_finalize, reader_finalize },
      { Py_tp_dealloc, wrapper_free },
      { Py_tp_iternext, reader_next },
      { Py_tp_methods, methods },
      { Py_tp_getset, (PyGetSetDef[]){ { "closed", reader_get_closed, NULL, NULL, NULL }, {} } },
      {},
  } };
