/* SPDX-License-Identifier: MIT */
/* Frames as other libraries' arrays. */
#include "dlpack.h"

/* An array's own handle on a frame */
typedef struct {
  union {
    Managed managed;
    OldManaged old;
  };
  GstCudaRingFrame *frame;
  GstCudaRingArray array;
} Export;

/* On any thread, with or without the GIL. By now the array may have been used on any stream, and
 * the one that it came with may be gone, so the release is for all. */
static void
export_free (gpointer export)
{
  g_object_unref (((Export *) export)->frame);
  g_free (export);
}

/* Whoever takes the tensor renames the capsule. */
static void
capsule_free (PyObject *capsule)
{
  const gchar *name = PyCapsule_GetName (capsule);

  if (g_strcmp0 (name, NAME) == 0 || g_strcmp0 (name, OLD_NAME) == 0)
    export_free (PyCapsule_GetPointer (capsule, name));
}

gboolean
get_array (GstCudaRingFrame *frame, gint plane, GstCudaRingArray *array, GError **error)
{
  return plane < 0 ? gst_cuda_ring_frame_get_array (frame, array, error)
                   : gst_cuda_ring_frame_get_plane (frame, plane, array, error);
}

PyObject *
dlpack_get_device (GstCudaRingFrame *frame)
{
  GError *error = NULL;
  const GstCudaRingFrameInfo *info = gst_cuda_ring_frame_get_info (frame, &error);

  return info ? Py_BuildValue (
                    "ii", info->device_id < 0 ? DEVICE_CPU : DEVICE_CUDA, MAX (info->device_id, 0))
              : raise_error (error);
}

/* What a consumer asks for */
typedef struct {
  gpointer stream; /* NULL has the host wait */
  gint device_id;
  gboolean is_versioned, copies;
} Request;

static gboolean
refuse (const gchar *text)
{
  PyErr_SetString (PyExc_BufferError, text);
  return FALSE;
}

static gboolean
read_request (
    PyObject *args, PyObject *keywords, const GstCudaRingFrameInfo *info, Request *request)
{
  PyObject *stream = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None;
  int major = 0, minor, type = info->device_id < 0 ? DEVICE_CPU : DEVICE_CUDA, id = info->device_id;
  long long handle = LEGACY_STREAM;
  int copies = FALSE;

  if (!PyArg_ParseTupleAndKeywords (args, keywords, "|$OOOO:__dlpack__",
          KEYWORDS ("stream", "max_version", "dl_device", "copy"), &stream, &version, &device,
          &copy) ||
      (stream != Py_None && !PyArg_Parse (stream, "L", &handle)) ||
      !PyArg_Parse (copy, "p", &copies) ||
      (version != Py_None && !PyArg_Parse (version, "(ii)", &major, &minor)) ||
      (device != Py_None && !PyArg_Parse (device, "(ii)", &type, &id)))
    return FALSE;
  if ((type != DEVICE_CPU && type != DEVICE_CUDA) || (type == DEVICE_CUDA && id < 0))
    return refuse ("A frame can go only to the CPU or to a CUDA GPU.");
  if (handle < -1 || (type == DEVICE_CPU && stream != Py_None && handle != -1))
    return refuse ("That is no stream for this device.");

  /* With -1 the consumer orders its work itself, but it cannot know of a copy of ours. */
  *request = (Request){ GSIZE_TO_POINTER (MAX (handle, 0)), type == DEVICE_CPU ? -1 : id,
    major >= 1, copies };
  gboolean must_copy =
      request->device_id != info->device_id || (!request->is_versioned && !info->writable);
  if (must_copy && !request->copies && copy != Py_None)
    return refuse (request->device_id != info->device_id
            ? "The frame is on another device, so it must be copied."
            : "The frame is read-only, which DLPack before 1.0 cannot say, so it must be copied.");
  request->copies |= must_copy;
  return TRUE;
}

static gboolean
prepare (
    Export *export, GstCudaRingFrame *frame, gint plane, const Request *request, GError **error)
{
  export->frame = request->copies
      ? gst_cuda_ring_frame_copy (frame,
            request->device_id < 0 ? GST_CUDA_RING_MEMORY_HOST : GST_CUDA_RING_MEMORY_DEVICE,
            request->device_id, NULL, error)
      : gst_cuda_ring_frame_share (frame, error);
  return export->frame && get_array (export->frame, plane, &export->array, error) &&
      gst_cuda_ring_frame_wait (export->frame, request->stream, error);
}

PyObject *
dlpack_export (GstCudaRingFrame *frame, gint plane, PyObject *args, PyObject *keywords)
{
  GError *error = NULL;
  const GstCudaRingFrameInfo *info = gst_cuda_ring_frame_get_info (frame, &error);
  Request request;

  if (!info || !read_request (args, keywords, info, &request))
    return raise_error (error);

  Export *export = g_new0 (Export, 1);
  gboolean may_wait = request.copies || info->writable || !request.stream;
  if (!(may_wait ? WITHOUT_GIL (prepare (export, frame, plane, &request, &error))
                 : prepare (export, frame, plane, &request, &error))) {
    g_clear_object (&export->frame);
    g_free (export);
    return raise_error (error);
  }

  GstCudaRingArray *array = &export->array;
  guint size = gst_cuda_ring_data_type_get_size (array->type);
  Tensor tensor = { array->data, array->device_id < 0 ? DEVICE_CPU : DEVICE_CUDA,
    MAX (array->device_id, 0), (gint32) array->n_dims, type_codes[array->type], 8 * size, 1,
    array->shape, array->strides, 0 };
  for (guint i = 0; i < array->n_dims; i++)
    array->strides[i] /= size;
  if (request.is_versioned)
    export->managed = (Managed){ 1, 0, export, (void (*) (Managed *)) export_free,
      request.copies       ? FLAG_IS_COPIED
          : info->writable ? 0
                           : FLAG_READ_ONLY,
      tensor };
  else
    export->old = (OldManaged){ tensor, export, (void (*) (OldManaged *)) export_free };

  PyObject *capsule = PyCapsule_New (export, request.is_versioned ? NAME : OLD_NAME, capsule_free);
  if (!capsule)
    export_free (export);
  return capsule;
}
