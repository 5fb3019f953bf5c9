/* SPDX-License-Identifier: MIT */
/* Other libraries' arrays, borrowed for a writer to copy. */
#include "dlpack.h"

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

static void
free_managed (PyObject *capsule)
{
  Managed *managed = PyCapsule_GetPointer (capsule, NAME);

  if (managed->free)
    managed->free (managed);
}

/* PyTorch's __dlpack__ takes longer than all the rest of a send, and this way also tells on which
 * stream it works. NULL, perhaps with no exception, if it is not open. */
static PyObject *
ask_quickly (PyObject *object, gpointer *stream, gboolean may_choose)
{
  g_autoptr (PyObject) table =
      PyObject_GetAttrString ((PyObject *) Py_TYPE (object), "__dlpack_c_exchange_api__");
  const Exchange *exchange = table ? PyCapsule_GetPointer (table, EXCHANGE_NAME) : NULL;
  Managed *managed;
  gpointer current;

  PyErr_Clear ();
  if (!exchange || exchange->major != 1 || exchange->from_object (object, &managed) != 0)
    return NULL;

  g_autoptr (PyObject) capsule = PyCapsule_New (managed, NAME, free_managed);
  if (managed->tensor.device_type != DEVICE_CUDA)
    return g_steal_pointer (&capsule);
  if (exchange->get_stream (DEVICE_CUDA, managed->tensor.device_id, &current) != 0)
    return NULL;
  current = current ? current : GINT_TO_POINTER (LEGACY_STREAM);
  if (!*stream && may_choose)
    *stream = current;
  return *stream == current ? g_steal_pointer (&capsule) : NULL;
}

PyObject *
dlpack_import (PyObject *object, gpointer *stream, gboolean may_choose, GstCudaRingArray *array)
{
  /* We only borrow the tensor, so the capsule keeps its name, and frees it. */
  g_autoptr (PyObject) capsule = ask_quickly (object, stream, may_choose);
  const Tensor *tensor = NULL;

  if (!capsule && !PyErr_Occurred ())
    capsule = ask_for_capsule (object, *stream);
  if (capsule && PyCapsule_IsValid (capsule, NAME)) {
    const Managed *managed = PyCapsule_GetPointer (capsule, NAME);

    tensor = managed->major == 1 ? &managed->tensor : raise_invalid ("Its DLPack is too new.");
  } else if (capsule) {
    tensor = PyCapsule_GetPointer (capsule, OLD_NAME);
  }
  return tensor && read_tensor (tensor, array) ? g_steal_pointer (&capsule) : NULL;
}
