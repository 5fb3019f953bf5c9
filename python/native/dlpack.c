/* SPDX-License-Identifier: MIT */
/* Frames to and from other libraries' arrays, by DLPack 1.0 and the form before it. */
#include "native.h"

enum {
  DEVICE_CPU = 1,
  DEVICE_CUDA = 2,
  DEVICE_CUDA_HOST = 3,
  DEVICE_CUDA_MANAGED = 13
};

enum {
  FLAG_READ_ONLY = 1 << 0,
  FLAG_IS_COPIED = 1 << 1
};

#define LEGACY_STREAM 1
#define OLD_NAME "dltensor"
#define NAME "dltensor_versioned"

/* DLPack's binary interface */
typedef struct {
  gpointer data;
  gint32 device_type, device_id;
  gint32 n_dims;
  guint8 type_code, type_bits;
  guint16 type_lanes;
  gint64 *shape, *strides; /* the latter in elements */
  guint64 offset;
} Tensor;

typedef struct OldManaged {
  Tensor tensor;
  gpointer owner;
  void (*free) (struct OldManaged *self);
} OldManaged;

typedef struct Managed {
  guint32 major, minor;
  gpointer owner;
  void (*free) (struct Managed *self);
  guint64 flags;
  Tensor tensor;
} Managed;

G_STATIC_ASSERT (sizeof (OldManaged) == 64 && sizeof (Managed) == 80);

static const guint8 type_codes[] = {
  [GST_CUDA_RING_DATA_TYPE_UINT8] = 1,
  [GST_CUDA_RING_DATA_TYPE_FLOAT16] = 2,
  [GST_CUDA_RING_DATA_TYPE_BFLOAT16] = 4,
  [GST_CUDA_RING_DATA_TYPE_FLOAT32] = 2,
  [GST_CUDA_RING_DATA_TYPE_UINT16] = 1,
};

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

  if (!PyArg_ParseTupleAndKeywords (args, keywords, "|$OOOO:__dlpack__",
          KEYWORDS ("stream", "max_version", "dl_device", "copy"), &stream, &version, &device,
          &copy) ||
      (stream != Py_None && !PyArg_Parse (stream, "L", &handle)) ||
      (version != Py_None && !PyArg_Parse (version, "(ii)", &major, &minor)) ||
      (device != Py_None && !PyArg_Parse (device, "(ii)", &type, &id)))
    return FALSE;
  if ((type != DEVICE_CPU && type != DEVICE_CUDA) || (type == DEVICE_CUDA && id < 0))
    return refuse ("A frame can go only to the CPU or to a CUDA GPU.");
  if (handle < -1 || (type == DEVICE_CPU && stream != Py_None && handle != -1))
    return refuse ("That is no stream for this device.");

  /* With -1 the consumer orders its work itself, but it cannot know of a copy of ours. */
  *request = (Request){ GSIZE_TO_POINTER (MAX (handle, 0)), type == DEVICE_CPU ? -1 : id,
    major >= 1, copy != Py_None && PyObject_IsTrue (copy) };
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

static PyObject *
ask_for_capsule (PyObject *object, gpointer stream)
{
  if (!PyObject_HasAttrString (object, "__dlpack__"))
    return PyErr_Format (PyExc_TypeError,
        "A writer sends an array with __dlpack__, such as NumPy's, PyTorch's or CuPy's, or a list "
        "of planes. This is a %R.",
        Py_TYPE (object));

  g_autoptr (PyObject) device = PyObject_CallMethod (object, "__dlpack_device__", NULL);
  g_autoptr (PyObject) export = device ? PyObject_GetAttrString (object, "__dlpack__") : NULL;
  g_autoptr (PyObject) no_args = PyTuple_New (0);
  int type, id;

  if (!export || !PyArg_Parse (device, "(ii)", &type, &id))
    return NULL;

  g_autoptr (PyObject) keywords = Py_BuildValue ("{s:(ii),s:N}", "max_version", 1, 0, "stream",
      type == DEVICE_CUDA || type == DEVICE_CUDA_MANAGED
          ? PyLong_FromSize_t (MAX (GPOINTER_TO_SIZE (stream), LEGACY_STREAM))
          : Py_NewRef (Py_None));
  PyObject *capsule = keywords ? PyObject_Call (export, no_args, keywords) : NULL;
  /* As DLPack has a consumer meet an older producer */
  if (capsule || !PyErr_ExceptionMatches (PyExc_TypeError))
    return capsule;
  PyErr_Clear ();
  PyDict_DelItemString (keywords, "max_version");
  return PyObject_Call (export, no_args, keywords);
}

static gboolean
read_tensor (const Tensor *tensor, GstCudaRingArray *array)
{
  gboolean on_gpu =
      tensor->device_type == DEVICE_CUDA || tensor->device_type == DEVICE_CUDA_MANAGED;
  guint size = tensor->type_bits / 8;

  *array = (GstCudaRingArray){ .data = GSIZE_TO_POINTER ((guintptr) tensor->data + tensor->offset),
    .device_id = on_gpu ? tensor->device_id : -1,
    .n_dims = tensor->n_dims };
  while (array->type < G_N_ELEMENTS (type_codes) &&
      (type_codes[array->type] != tensor->type_code ||
          gst_cuda_ring_data_type_get_size (array->type) != size))
    array->type++;
  if (array->type == G_N_ELEMENTS (type_codes) || tensor->type_lanes != 1)
    raise_invalid ("An array must be of uint8, uint16, float16, bfloat16 or float32. Convert it.");
  else if (!on_gpu && tensor->device_type != DEVICE_CPU && tensor->device_type != DEVICE_CUDA_HOST)
    raise_invalid ("An array must be on the CPU or on a CUDA GPU.");

  for (gint64 i = MIN (array->n_dims, GST_CUDA_RING_MAX_DIMS), packed = 1; i-- > 0;) {
    array->shape[i] = tensor->shape[i];
    array->strides[i] = (tensor->strides ? tensor->strides[i] : packed) * size;
    packed *= tensor->shape[i];
  }
  return !PyErr_Occurred ();
}

PyObject *
dlpack_import (PyObject *object, gpointer stream, GstCudaRingArray *array)
{
  /* We only borrow the tensor, so the capsule keeps its name, and frees it. */
  g_autoptr (PyObject) capsule = ask_for_capsule (object, stream);
  const Tensor *tensor = NULL;

  if (capsule && PyCapsule_IsValid (capsule, NAME)) {
    const Managed *managed = PyCapsule_GetPointer (capsule, NAME);

    tensor = managed->major == 1 ? &managed->tensor : raise_invalid ("Its DLPack is too new.");
  } else if (capsule) {
    tensor = PyCapsule_GetPointer (capsule, OLD_NAME);
  }
  return tensor && read_tensor (tensor, array) ? g_steal_pointer (&capsule) : NULL;
}
