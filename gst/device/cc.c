/* SPDX-License-Identifier: MIT */
/* C source to a shared library. */
#include "device/cache.h"
#include "device/compilers.h"
#include "ring/error.h"

#include <gio/gio.h>
#include <glib/gstdio.h>
#include <unistd.h>

/* clang-format off */
#define COMPILER "cc", "-x", "c", "-std=gnu11", "-O2", "-ftree-vectorize", "-march=native", \
  "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing", WIDE_VECTORS
#ifdef __x86_64__
#define WIDE_VECTORS "-mprefer-vector-width=512",
#else
#define WIDE_VECTORS
#endif

static const gchar *const describe_command[] = { COMPILER "-E", "-dM", "-include", "math.h",
  "/dev/null", NULL };
static const gchar *const build_command[] = { COMPILER "-shared", "-fPIC", "-s",
  "-fstack-clash-protection", "-Werror=implicit-function-declaration", "-Wl,-z,defs", "kernel.c",
  "-o", "kernel.so", "-lm", NULL };
/* clang-format on */

/* What the command printed, or NULL */
static gchar *
run (const gchar *const *command, const gchar *folder, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_MERGE);
  g_autoptr (GBytes) out = NULL;
  g_autoptr (GError) cause = NULL;

  g_subprocess_launcher_set_cwd (launcher, folder);
  g_subprocess_launcher_unsetenv (launcher, "LD_PRELOAD");
  g_autoptr (GSubprocess) process = g_subprocess_launcher_spawnv (launcher, command, &cause);
  if (!process || !g_subprocess_communicate (process, NULL, NULL, &out, NULL, &cause)) {
    cudaring_fail (error, CUDARING_ERROR_NOT_FOUND,
        "Without a GPU, kernels need a C compiler called `cc`. Install GCC or Clang. %s",
        cause->message);
    return NULL;
  }

  gsize size;
  const gchar *bytes = g_bytes_get_data (out, &size);
  g_autofree gchar *text = g_utf8_make_valid (size ? bytes : "", (gssize) size);
  if (g_subprocess_get_successful (process))
    return g_steal_pointer (&text);
  cudaring_fail (error, CUDARING_ERROR_INVALID, "The code does not compile:\n%.4000s", text);
  return NULL;
}

static GBytes *
compile (const CudaRingKernelSource *source, const gchar *const *options, GError **error)
{
  g_autofree gchar *folder = g_dir_make_tmp ("cudaring-XXXXXX", error);

  if (!folder)
    return NULL;

  g_autofree gchar *in = g_build_filename (folder, "kernel.c", NULL),
                   *out = g_build_filename (folder, "kernel.so", NULL);
  g_autofree gchar *log =
      g_file_set_contents (in, source->text, -1, error) ? run (options, folder, error) : NULL;
  g_autoptr (GFile) file = g_file_new_for_path (out);
  GBytes *code = log ? g_file_load_bytes (file, NULL, NULL, error) : NULL;
  g_unlink (in);
  g_unlink (out);
  g_rmdir (folder);
  return code;
}

GBytes *
cudaring_cc_compile (const CudaRingKernelSource *source, GError **error)
{
  /* Its macros tell the compiler's version, and what "native" means on this processor. */
  static gchar *macros;
  static GMutex lock;

  g_mutex_lock (&lock);
  if (!macros)
    macros = run (describe_command, NULL, error);
  const gchar *compiler = macros;
  g_mutex_unlock (&lock);
  return compiler ? cudaring_cache_compile (compiler, compile, source, build_command, error) : NULL;
}
