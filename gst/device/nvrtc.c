/* SPDX-License-Identifier: MIT */
/* CUDA source to machine code. */
#include "device/driver.h"

#include "ring/error.h"

#include <gmodule.h>
#include <nvrtc.h>

/* clang-format off */
#define FUNCTIONS(F) \
  F (nvrtcCreateProgram) F (nvrtcCompileProgram) F (nvrtcDestroyProgram) F (nvrtcGetErrorString) \
  F (nvrtcGetProgramLogSize) F (nvrtcGetProgramLog) F (nvrtcGetCUBINSize) F (nvrtcGetCUBIN)
/* clang-format on */

static struct {
  FUNCTIONS (CUDARING_DECLARE_FUNCTION)
} nvrtc;

static gpointer
load_once (gpointer unused)
{
  /* Run-time packages, such as those that PyTorch brings, have only the versioned name. */
  static const gchar *const names[] = { "libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12",
    "/usr/local/cuda/lib64/libnvrtc.so" };
  GModule *module = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (names) && !module; i++)
    module = g_module_open (names[i], G_MODULE_BIND_LAZY | G_MODULE_BIND_LOCAL);
#define FIND(name) &&g_module_symbol (module, #name, (gpointer *) &nvrtc.name)
  return module FUNCTIONS (FIND) ? module : NULL;
#undef FIND
}

static GBytes *
build (nvrtcProgram program, const gchar *name, const gchar *architecture, GError **error)
{
  const char *options[] = { architecture, "--device-as-default-execution-space" };
  nvrtcResult result = nvrtc.nvrtcCompileProgram (program, G_N_ELEMENTS (options), options);
  size_t size = 0;

  if (result == NVRTC_SUCCESS)
    result = nvrtc.nvrtcGetCUBINSize (program, &size);
  if (result == NVRTC_SUCCESS) {
    g_autofree gchar *code = g_malloc (size);

    result = nvrtc.nvrtcGetCUBIN (program, code);
    if (result == NVRTC_SUCCESS)
      return g_bytes_new_take (g_steal_pointer (&code), size);
  }

  nvrtc.nvrtcGetProgramLogSize (program, &size);
  g_autofree gchar *log = g_malloc0 (size + 1);
  nvrtc.nvrtcGetProgramLog (program, log);
  cudaring_fail (error, CUDARING_ERROR_FAILED, "Could not compile %s (%s): %s", name,
      nvrtc.nvrtcGetErrorString (result), log);
  return NULL;
}

static GBytes *
compile (const gchar *name, const gchar *source, gint id, GError **error)
{
  static GOnce once = G_ONCE_INIT;
  nvrtcProgram program;
  int major, minor;

  if (!g_once (&once, load_once, NULL)) {
    cudaring_fail (error, CUDARING_ERROR_NOT_FOUND,
        "libnvrtc.so could not be loaded. Install the CUDA Toolkit, and add its lib64 folder to "
        "LD_LIBRARY_PATH.");
    return NULL;
  }
  if (!CUDARING_CU (
          error, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, id) ||
      !CUDARING_CU (
          error, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, id))
    return NULL;

  nvrtcResult result = nvrtc.nvrtcCreateProgram (&program, source, name, 0, NULL, NULL);
  if (result != NVRTC_SUCCESS) {
    cudaring_fail (
        error, CUDARING_ERROR_FAILED, "NVRTC failed: %s.", nvrtc.nvrtcGetErrorString (result));
    return NULL;
  }

  g_autofree gchar *architecture = g_strdup_printf ("--gpu-architecture=sm_%d%d", major, minor);
  GBytes *code = build (program, name, architecture, error);
  nvrtc.nvrtcDestroyProgram (&program);
  return code;
}

GBytes *
cudaring_nvrtc_compile (const gchar *name, const gchar *source, gint id, GError **error)
{
  /* Compiling takes a tenth of a second, which a restarted pipeline should not pay again. */
  static GHashTable *cache;
  static GMutex lock;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  g_autofree gchar *key = g_strdup_printf ("%d %s", id, source);

  if (!cache)
    cache = g_hash_table_new (g_str_hash, g_str_equal);

  GBytes *code = g_hash_table_lookup (cache, key);
  if (!code) {
    code = compile (name, source, id, error);
    if (!code)
      return NULL;
    g_hash_table_insert (cache, g_steal_pointer (&key), code);
  }
  return g_bytes_ref (code);
}
