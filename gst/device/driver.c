/* SPDX-License-Identifier: MIT */
#include "device/driver.h"

#include "ring/error.h"
#include "ring/wire.h"

#include <gmodule.h>
#include <string.h>

#define LIBRARY "libcuda.so.1"

CudaRingDriver cudaring_driver;
static GModule *module;
static int n_gpus;

gboolean
cudaring_driver_check (CUresult result, const gchar *call, GError **error)
{
  const char *name = "unknown", *text = "unknown error";

  if (G_LIKELY (result == CUDA_SUCCESS))
    return TRUE;
  cudaring_driver.cuGetErrorName (result, &name);
  cudaring_driver.cuGetErrorString (result, &text);
  return cudaring_fail (error,
      result == CUDA_ERROR_OUT_OF_MEMORY ? CUDARING_ERROR_NO_MEMORY : CUDARING_ERROR_FAILED,
      "%s failed: %s (%s).", call, text, name);
}

gpointer
cudaring_driver_find (const gchar *name)
{
  gpointer function = NULL;

  g_module_symbol (module, name, &function);
  return function;
}

static gboolean
find_functions (GError **error)
{
#define ENTRY(name) { G_STRINGIFY (name), (gpointer *) &cudaring_driver.name },
  static const struct {
    const gchar *name;
    gpointer *address;
  } entries[] = { CUDARING_DRIVER_FUNCTIONS (ENTRY) };
#undef ENTRY

  for (guint i = 0; i < G_N_ELEMENTS (entries); i++) {
    if (!g_module_symbol (module, entries[i].name, entries[i].address))
      return cudaring_fail (error, CUDARING_ERROR_FAILED,
          "The NVIDIA driver lacks %s. Install version 470 or later.", entries[i].name);
  }
  cudaring_driver.record_context = cudaring_driver_find ("cuCtxRecordEvent");
  cudaring_driver.get_parameter = cudaring_driver_find ("cuFuncGetParamInfo");
  return TRUE;
}

static gboolean
load_driver (GError **error)
{
  module = g_module_open (LIBRARY, G_MODULE_BIND_LAZY | G_MODULE_BIND_LOCAL);
  if (!module)
    return cudaring_fail (error, CUDARING_ERROR_NOT_FOUND,
        "There is no NVIDIA driver: " LIBRARY " could not be loaded.");
  if (!find_functions (error))
    return FALSE;

  CUresult result = cudaring_driver.cuInit (0);
  if (result == CUDA_ERROR_STUB_LIBRARY)
    return cudaring_fail (error, CUDARING_ERROR_NOT_FOUND,
        "There is no NVIDIA driver: " LIBRARY " is the toolkit's stub.");
  if (result != CUDA_ERROR_NO_DEVICE &&
      (!cudaring_driver_check (result, "cuInit", error) ||
          !CUDARING_CU (error, cuDeviceGetCount, &n_gpus)))
    return FALSE;
  if (n_gpus == 0)
    return cudaring_fail (error, CUDARING_ERROR_NOT_FOUND,
        "The NVIDIA driver shows no GPU (see nvidia-smi and CUDA_VISIBLE_DEVICES).");
  if (!gst_cuda_load_library ())
    return cudaring_fail (error, CUDARING_ERROR_FAILED,
        "GStreamer's CUDA library could not use " LIBRARY ". Update the NVIDIA driver.");
  gst_cuda_memory_init_once ();
  return TRUE;
}

static gpointer
get_verdict (gpointer load)
{
  GError *error = NULL;

  ((gboolean (*) (GError **)) load) (&error);
  return error;
}

gboolean
cudaring_load_once (GOnce *once, gboolean (*load) (GError **error), GError **error)
{
  const GError *failure = g_once (once, get_verdict, load);

  if (failure)
    g_propagate_error (error, g_error_copy (failure));
  return !failure;
}

gboolean
cudaring_driver_load (GError **error)
{
  static GOnce once = G_ONCE_INIT;

  return cudaring_load_once (&once, load_driver, error);
}

gint
cudaring_driver_count_gpus (void)
{
  return n_gpus;
}

gint
cudaring_driver_find_gpu (const guint8 *uuid)
{
  CUuuid other;

  for (gint id = 0; id < n_gpus; id++) {
    if (cudaring_driver.cuDeviceGetUuid (&other, id) == CUDA_SUCCESS &&
        memcmp (other.bytes, uuid, CUDARING_UUID_SIZE) == 0)
      return id;
  }
  return -1;
}

GstCudaContext *
cudaring_driver_get_primary_context (gint id, GError **error)
{
  /* Upstream compares contexts by their wrappers, so there must be only one. It is kept for the
   * life of the process, since making a context takes a third of a second. */
  static GstCudaContext **contexts;
  static GMutex lock;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  CUcontext handle;

  if (id < 0 || id >= n_gpus) {
    cudaring_fail (error, CUDARING_ERROR_INVALID,
        "There is no GPU %d: this process sees %d. Set `cuda-device-id` to a lower number.", id,
        n_gpus);
    return NULL;
  }
  if (!contexts)
    contexts = g_new0 (GstCudaContext *, n_gpus);
  if (!contexts[id]) {
    if (!CUDARING_CU (error, cuDevicePrimaryCtxRetain, &handle, id))
      return NULL;
    contexts[id] = gst_cuda_context_new_wrapped (handle, id);
    if (!contexts[id]) {
      cudaring_fail (error, CUDARING_ERROR_FAILED, "GStreamer could not use GPU %d.", id);
      return NULL;
    }
    GST_OBJECT_FLAG_SET (contexts[id], GST_OBJECT_FLAG_MAY_BE_LEAKED);
  }
  return gst_object_ref (contexts[id]);
}

gboolean
cudaring_driver_has_other_primary (GstCudaContext *context, gint id)
{
  int is_active = FALSE;

  cudaring_driver.cuDevicePrimaryCtxGetState (id, &(unsigned){ 0 }, &is_active);

  g_autoptr (GstObject) primary =
      is_active ? (GstObject *) cudaring_driver_get_primary_context (id, NULL) : NULL;
  return primary &&
      gst_cuda_context_get_handle (GST_CUDA_CONTEXT (primary)) !=
      gst_cuda_context_get_handle (context);
}
