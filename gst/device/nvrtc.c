/* SPDX-License-Identifier: MIT */
/* CUDA source to machine code. */
#include "device/cache.h"
#include "device/compilers.h"
#include "device/driver.h"
#include "ring/error.h"

#include <dlfcn.h>
#include <glib/gstdio.h>
#include <gmodule.h>
#include <nvrtc.h>

#define DEFAULT_TOOLKIT "/usr/local/cuda"

/* clang-format off */
#define FUNCTIONS(F) \
  F (nvrtcCreateProgram) F (nvrtcCompileProgram) F (nvrtcDestroyProgram) F (nvrtcGetErrorString) \
  F (nvrtcGetProgramLogSize) F (nvrtcGetProgramLog) F (nvrtcGetCUBINSize) F (nvrtcGetCUBIN) \
  F (nvrtcVersion)
/* clang-format on */

static struct {
  FUNCTIONS (CUDARING_DECLARE_FUNCTION)
} nvrtc;

/* The variable that GStreamer's own CUDA elements obey */
static const gchar *
chosen_name (void)
{
  return g_getenv ("GST_CUDA_NVRTC_LIBNAME");
}

/* A text that tells this build of NVRTC from others, or NULL */
static gpointer
load_once (gpointer unused)
{
  /* Run-time packages, such as those that PyTorch brings, have only the versioned name. */
  static const gchar *const names[] = { "libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12",
    DEFAULT_TOOLKIT "/lib64/libnvrtc.so" };
  GModule *module = NULL;
  GStatBuf status = {};
  int major, minor;
  Dl_info library;

  for (guint i = 0; i < G_N_ELEMENTS (names) && !module; i++)
    module = g_module_open (
        chosen_name () ? chosen_name () : names[i], G_MODULE_BIND_LAZY | G_MODULE_BIND_LOCAL);
#define FIND(name) &&g_module_symbol (module, #name, (gpointer *) &nvrtc.name)
  if (!(module FUNCTIONS (FIND)))
    return NULL;
#undef FIND

  /* The version leaves out the patch level. */
  nvrtc.nvrtcVersion (&major, &minor);
  if (dladdr (nvrtc.nvrtcVersion, &library))
    g_stat (library.dli_fname, &status);
  return g_strdup_printf (
      "NVRTC %d.%d of %" G_GINT64_FORMAT " bytes", major, minor, (gint64) status.st_size);
}

const gchar *
cudaring_nvrtc_prepare (GError **error)
{
  static GOnce once = G_ONCE_INIT;
  const gchar *compiler = g_once (&once, load_once, NULL);

  if (!compiler)
    cudaring_fail (error, CUDARING_ERROR_NOT_FOUND,
        "%s could not be loaded. Install the CUDA Toolkit, and add its lib64 folder to "
        "LD_LIBRARY_PATH.",
        chosen_name () ? chosen_name () : "libnvrtc.so");
  return compiler;
}

/* With places written "file:line:", as the host's compiler and editors have them */
static gchar *
get_log (nvrtcProgram program)
{
  g_autoptr (GRegex) place = g_regex_new ("^(.*)\\((\\d+)\\): ", G_REGEX_MULTILINE, 0, NULL);
  size_t size = 0;

  nvrtc.nvrtcGetProgramLogSize (program, &size);
  g_autofree gchar *log = g_malloc0 (size + 1);
  nvrtc.nvrtcGetProgramLog (program, log);
  g_autofree gchar *valid = g_utf8_make_valid (log, -1);
  return g_regex_replace (place, valid, -1, 0, "\\1:\\2: ", 0, NULL);
}

static GBytes *
build (nvrtcProgram program, const gchar *const *options, GError **error)
{
  nvrtcResult result =
      nvrtc.nvrtcCompileProgram (program, (int) g_strv_length ((gchar **) options), options);
  size_t size = 0;

  if (result == NVRTC_SUCCESS)
    result = nvrtc.nvrtcGetCUBINSize (program, &size);
  if (result == NVRTC_SUCCESS) {
    g_autofree gchar *code = g_malloc (size);

    result = nvrtc.nvrtcGetCUBIN (program, code);
    if (result == NVRTC_SUCCESS)
      return g_bytes_new_take (g_steal_pointer (&code), size);
  }

  g_autofree gchar *log = get_log (program);
  if (result == NVRTC_ERROR_COMPILATION)
    cudaring_fail (error, CUDARING_ERROR_INVALID, "The code does not compile:\n%.4000s", log);
  else
    cudaring_fail (error, CUDARING_ERROR_FAILED, "NVRTC failed (%s): %s",
        nvrtc.nvrtcGetErrorString (result), log);
  return NULL;
}

static GBytes *
compile (const CudaRingKernelSource *source, const gchar *const *options, GError **error)
{
  nvrtcProgram program;
  nvrtcResult result = nvrtc.nvrtcCreateProgram (&program, source->text, "kernel", 0, NULL, NULL);

  if (result != NVRTC_SUCCESS) {
    cudaring_fail (
        error, CUDARING_ERROR_FAILED, "NVRTC failed: %s.", nvrtc.nvrtcGetErrorString (result));
    return NULL;
  }

  GBytes *code = build (program, options, error);
  nvrtc.nvrtcDestroyProgram (&program);
  return code;
}

GBytes *
cudaring_nvrtc_compile (const CudaRingKernelSource *source, guint architecture, GError **error)
{
  const gchar *compiler = cudaring_nvrtc_prepare (error), *toolkit = g_getenv ("CUDA_PATH");

  if (!compiler)
    return NULL;

  g_autofree gchar *target = g_strdup_printf ("--gpu-architecture=sm_%u", architecture);
  g_autofree gchar *own =
      source->folder ? g_strconcat ("--include-path=", source->folder, NULL) : NULL;
  g_autofree gchar *headers =
      g_strconcat ("--include-path=", toolkit ? toolkit : DEFAULT_TOOLKIT, "/include", NULL);
  const gchar *options[] = { target, "--device-as-default-execution-space", "--std=c++17",
    "--disable-warnings", own, headers, NULL };
  return cudaring_cache_compile (compiler, compile, source, options, error);
}
