/* SPDX-License-Identifier: MIT */
/* Values and errors, between Python and GLib. */
#include "native.h"

/* How soon a wait answers Ctrl-C */
#define SLICE (100 * GST_MSECOND)

gpointer
raise_error (GError *error)
{
  if (!error)
    return NULL;

  g_autofree gchar *text = g_utf8_make_valid (error->message, -1);
  PyErr_SetString (
      PyTuple_GetItem (exceptions, error->domain == GST_CUDA_RING_ERROR ? error->code : 0), text);
  g_error_free (error);
  return NULL;
}

gpointer
raise_invalid (const gchar *format, ...)
{
  va_list args;

  va_start (args, format);
  raise_error (g_error_new_valist (GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_INVALID, format, args));
  va_end (args);
  return NULL;
}

PyObject *
none_or_raise (GError *error)
{
  return error || PyErr_Occurred () ? raise_error (error) : Py_NewRef (Py_None);
}

static gboolean
to_integer (PyObject *object, const gchar *what, gint64 min, guint64 max, gint64 *number)
{
  int overflow;

  *number = PyLong_AsLongLongAndOverflow (object, &overflow);
  if (PyErr_Occurred ())
    return FALSE;
  if (!overflow && *number >= min && (*number < 0 || (guint64) *number <= max))
    return TRUE;
  raise_invalid (
      "`%s` must be from %" G_GINT64_FORMAT " to %" G_GUINT64_FORMAT ".", what, min, max);
  return FALSE;
}

gboolean
to_number (PyObject *object, const gchar *what, guint64 max, guint64 *number)
{
  return object == Py_None || to_integer (object, what, 0, max, (gint64 *) number);
}

int
to_stream (PyObject *object, gpointer *stream)
{
  g_autoptr (PyObject) handle = NULL;
  guint64 address = 0;

  if (object == Py_None || PyLong_Check (object))
    handle = Py_NewRef (object);
  else if (PyObject_HasAttrString (object, "cuda_stream"))
    handle = PyObject_GetAttrString (object, "cuda_stream");
  else if (PyObject_HasAttrString (object, "ptr") && !PyObject_HasAttrString (object, "shape"))
    handle = PyObject_GetAttrString (object, "ptr");
  else
    PyErr_SetString (PyExc_TypeError, "A stream is one of PyTorch or CuPy, or a handle as an int.");
  if (!handle || !to_number (handle, "stream", G_MAXINT64, &address))
    return FALSE;
  /* A library's default stream is 0, where to the C library that stands for all. */
  *stream = GSIZE_TO_POINTER (address == 0 && handle != object ? LEGACY_STREAM : address);
  return TRUE;
}

int
to_device (PyObject *object, Device *device)
{
  g_autoptr (PyObject) name = PyObject_Str (object);
  const gchar *text = name ? PyUnicode_AsUTF8AndSize (name, NULL) : NULL;
  guint64 id;

  *device = (Device){ GST_CUDA_RING_MEMORY_AUTO, -1 };
  if (!text || object == Py_None)
    return text != NULL;
  if (g_str_equal (text, "cpu") || g_str_equal (text, "host"))
    device->memory = GST_CUDA_RING_MEMORY_HOST;
  else if (g_str_equal (text, "cuda"))
    device->memory = GST_CUDA_RING_MEMORY_DEVICE;
  else if (g_ascii_string_to_unsigned (
               g_str_has_prefix (text, "cuda:") ? text + 5 : text, 10, 0, G_MAXINT, &id, NULL))
    device->id = (gint) id;
  else
    raise_invalid (
        "\"%s\" is no device. Give a GPU's number, \"cuda:N\", \"cuda\" or \"cpu\".", text);
  return !PyErr_Occurred ();
}

int
to_timeout (PyObject *object, GstClockTime *timeout)
{
  gdouble seconds = object == Py_None ? G_MAXINT32 : PyFloat_AsDouble (object);

  if (!PyErr_Occurred () && !(seconds >= 0))
    raise_invalid ("`timeout` must be None, or 0 or more seconds.");
  else if (seconds >= 0)
    *timeout = seconds < G_MAXINT32 ? (GstClockTime) (seconds * GST_SECOND) : GST_CLOCK_TIME_NONE;
  return !PyErr_Occurred ();
}

int
to_folder (PyObject *object, gchar **path)
{
  g_autoptr (PyObject) bytes = NULL;

  if (object != Py_None && !PyUnicode_FSConverter (object, &bytes))
    return FALSE;
  *path = bytes ? g_strdup (PyBytes_AsString (bytes)) : NULL;
  return TRUE;
}

PyObject *
from_device (gint id)
{
  return id < 0 ? PyUnicode_FromString ("cpu") : PyUnicode_FromFormat ("cuda:%d", id);
}

PyObject *
from_time (GstClockTime time)
{
  return GST_CLOCK_TIME_IS_VALID (time) ? PyLong_FromUnsignedLongLong (time) : Py_NewRef (Py_None);
}

static PyObject *
from_value (const GValue *value) /* NOLINT(misc-no-recursion) */
{
  g_auto (GValue) number = G_VALUE_INIT;

  if (G_VALUE_HOLDS_STRING (value))
    return Py_BuildValue ("z", g_value_get_string (value));
  if (G_VALUE_HOLDS_BOOLEAN (value))
    return PyBool_FromLong (g_value_get_boolean (value));
  if (G_VALUE_HOLDS_DOUBLE (value))
    return PyFloat_FromDouble (g_value_get_double (value));
  if (GST_VALUE_HOLDS_STRUCTURE (value))
    return from_structure (gst_value_get_structure (value));
  if (GST_VALUE_HOLDS_CAPS (value)) {
    const GstCaps *caps = gst_value_get_caps (value);
    g_autofree gchar *text = caps ? gst_caps_to_string (caps) : NULL;

    return Py_BuildValue ("z", text);
  }
  if (!GST_VALUE_HOLDS_ARRAY (value)) {
    g_value_transform (value, g_value_init (&number, G_TYPE_INT64));
    return PyLong_FromLongLong (g_value_get_int64 (&number));
  }

  g_autoptr (PyObject) list = PyList_New (0);
  for (guint i = 0; list && i < gst_value_array_get_size (value); i++) {
    g_autoptr (PyObject) item = from_value (gst_value_array_get_value (value, i));

    if (!item || PyList_Append (list, item) < 0)
      return NULL;
  }
  return g_steal_pointer (&list);
}

PyObject *
from_structure (const GstStructure *structure) /* NOLINT(misc-no-recursion) */
{
  g_autoptr (PyObject) fields = PyDict_New ();

  for (gint i = 0; fields && i < gst_structure_n_fields (structure); i++) {
    const gchar *name = gst_structure_nth_field_name (structure, i);
    g_autoptr (PyObject) value = from_value (gst_structure_get_value (structure, name));

    if (!value || PyDict_SetItemString (fields, name, value) < 0)
      return NULL;
  }
  return g_steal_pointer (&fields);
}

gboolean
wait_for (Attempt attempt, gpointer data, GstClockTime timeout, GError **error)
{
  for (;;) {
    GstClockTime slice = MIN (timeout, SLICE);

    if (WITHOUT_GIL (attempt (data, slice, error)))
      return TRUE;
    if (timeout == slice ||
        !g_error_matches (*error, GST_CUDA_RING_ERROR, GST_CUDA_RING_ERROR_TIMED_OUT))
      return FALSE;
    g_clear_error (error);
    if (PyErr_CheckSignals () < 0)
      return FALSE;
    timeout -= GST_CLOCK_TIME_IS_VALID (timeout) ? slice : 0;
  }
}

static gboolean
to_enum (const gchar *text, const gchar *name, GParamSpecEnum *spec, GValue *value)
{
  const GEnumValue *choice = g_enum_get_value_by_nick (spec->enum_class, text);
  g_autoptr (GString) choices = g_string_new (NULL);

  if (choice) {
    g_value_set_enum (value, choice->value);
    return TRUE;
  }
  for (choice = spec->enum_class->values; choice->value_nick; choice++)
    g_string_append_printf (choices, ", %s", choice->value_nick);
  raise_invalid ("`%s` is \"%s\". Choose one of%s.", name, text, choices->str + 1);
  return FALSE;
}

static gboolean
to_names (PyObject *list, GValue *value)
{
  gchar **names = g_new0 (gchar *, MAX (PyList_Size (list), 0) + 1);
  const gchar *text;

  g_value_take_boxed (value, names);
  for (Py_ssize_t i = 0; i < PyList_Size (list); i++) {
    if (!PyArg_Parse (PyList_GetItem (list, i), "s", &text))
      return FALSE;
    names[i] = g_strdup (text);
  }
  return !PyErr_Occurred ();
}

static gboolean
to_value (PyObject *object, const gchar *name, GParamSpec *spec, GValue *value)
{
  const gchar *text;
  gchar *path;
  gint64 number;

  if (G_IS_PARAM_SPEC_BOOLEAN (spec)) {
    g_value_set_boolean (value, PyObject_IsTrue (object) > 0);
  } else if (G_IS_PARAM_SPEC_INT (spec)) {
    if (to_integer (object, name, G_PARAM_SPEC_INT (spec)->minimum,
            G_PARAM_SPEC_INT (spec)->maximum, &number))
      g_value_set_int (value, (gint) number);
  } else if (G_IS_PARAM_SPEC_INT64 (spec)) {
    number = G_PARAM_SPEC_INT64 (spec)->default_value;
    if (to_number (object, name, G_PARAM_SPEC_INT64 (spec)->maximum, (guint64 *) &number))
      g_value_set_int64 (value, number);
  } else if (G_IS_PARAM_SPEC_UINT (spec)) {
    if (to_integer (object, name, G_PARAM_SPEC_UINT (spec)->minimum,
            G_PARAM_SPEC_UINT (spec)->maximum, &number))
      g_value_set_uint (value, (guint) number);
  } else if (G_IS_PARAM_SPEC_UINT64 (spec)) {
    if (to_integer (object, name, 0, G_PARAM_SPEC_UINT64 (spec)->maximum, &number))
      g_value_set_uint64 (value, number);
  } else if (G_IS_PARAM_SPEC_STRING (spec)) {
    if (to_folder (object, &path))
      g_value_take_string (value, path);
  } else if (spec->value_type == G_TYPE_STRV) {
    to_names (object, value);
  } else if (!PyArg_Parse (object, "s", &text)) {
    return FALSE;
  } else if (G_IS_PARAM_SPEC_ENUM (spec)) {
    to_enum (text, name, G_PARAM_SPEC_ENUM (spec), value);
  } else if (!gst_value_deserialize (value, text)) {
    raise_invalid ("`%s` makes no sense: %s", name, text);
  }
  return !PyErr_Occurred ();
}

int
wrapper_init (PyObject *self, GType type, PyObject *properties)
{
  g_autoptr (GTypeClass) klass = WITHOUT_GIL (g_type_class_ref (type));
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  g_autoptr (GArray) values = g_array_new (FALSE, TRUE, sizeof (GValue));
  GError *error = NULL;
  PyObject *key, *item;

  g_array_set_clear_func (values, (GDestroyNotify) g_value_unset);
  for (Py_ssize_t at = 0; properties && PyDict_Next (properties, &at, &key, &item);) {
    const gchar *name = PyUnicode_AsUTF8AndSize (key, NULL);
    GParamSpec *spec = name ? g_object_class_find_property (G_OBJECT_CLASS (klass), name) : NULL;

    if (!spec) {
      PyErr_Format (PyExc_TypeError, "There is no setting %R.", key);
      return -1;
    }
    g_ptr_array_add (names, (gpointer) spec->name);
    g_array_set_size (values, names->len);
    if (!to_value (item, name, spec,
            g_value_init (&g_array_index (values, GValue, names->len - 1), spec->value_type)))
      return -1;
  }

  g_autoptr (GObject) object = g_object_new_with_properties (
      type, names->len, (const gchar **) names->pdata, (const GValue *) values->data);
  if (((Wrapper *) self)->object)
    raise_invalid ("This object has been set up already.");
  else if (!WITHOUT_GIL (g_initable_init (G_INITABLE (object), NULL, &error)))
    raise_error (error);
  else
    ((Wrapper *) self)->object = g_steal_pointer (&object);
  return object ? -1 : 0;
}

gpointer
unwrap (PyObject *self)
{
  gpointer object = ((Wrapper *) self)->object;

  return object ? object : raise_invalid ("This object's __init__ has not run.");
}

void
wrapper_free (PyObject *self)
{
  PyTypeObject *type = Py_TYPE (self);

  g_clear_object (&((Wrapper *) self)->object);
  g_clear_object (&((Wrapper *) self)->kept);
  ((freefunc) PyType_GetSlot (type, Py_tp_free)) (self);
  Py_DECREF (type);
}
