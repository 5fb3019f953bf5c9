/* SPDX-License-Identifier: MIT */
/* gst_cuda_ring_diagnose(): each part is tried by the code that the elements use. */
#include "cudaring/gpu.h"
#include "cudaring/gstcudaringinspect.h"
#include "cudaring/handle.h"
#include "device/compilers.h"
#include "device/driver.h"
#include "device/egl.h"
#include "device/route.h"
#include "ring/address.h"

#include <unistd.h>

/* Takes *@error, which is the cause of a lack. @text then follows it, and may be empty. */
G_GNUC_PRINTF (4, 5)
static void
note (GList **results, const gchar *subject, GError **error, const gchar *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autofree gchar *text = g_strdup_vprintf (format, args);
  va_end (args);

  g_autofree gchar *whole = g_strjoin (" ", *error ? (*error)->message : "", text, NULL);
  *results = g_list_append (*results,
      gst_structure_new ("result", "subject", G_TYPE_STRING, subject, "ok", G_TYPE_BOOLEAN,
          *error == NULL, "text", G_TYPE_STRING, g_strstrip (whole), NULL));
  g_clear_error (error);
}

static void
try_folder (GList **results, const gchar *directory)
{
  g_autofree gchar *name = g_strdup_printf ("doctor-%d", getpid ());
  g_autoptr (CudaRingAddress) address = cudaring_address_new (name, directory, NULL);
  GError *error = NULL;
  CudaRingListener *listener = cudaring_listener_new (address, 0600, &error);

  note (results, "channel folder", &error, "%s", listener ? address->directory : "");
  g_clear_pointer (&listener, cudaring_listener_free);
}

static gboolean
try_driver (GList **results)
{
  GError *error = NULL;
  int version = 0;

  if (!cudaring_driver_load (&error)) {
    note (results, "driver", &error,
        "Install NVIDIA's driver, or give this container a GPU (--gpus all). Until then, channels "
        "and filters run on the host.");
    return FALSE;
  }
  cudaring_driver.cuDriverGetVersion (&version);
  note (results, "driver", &error, "CUDA %d.%d%s", version / 1000, version % 1000 / 10,
      cudaring_driver.record_context
          ? ""
          : ". With driver 555 or later, releasing a frame would never wait for the GPU.");
  return TRUE;
}

static CudaRingDevice *
try_gpu (GList **results, gint id)
{
  g_autofree gchar *subject = g_strdup_printf ("GPU %d", id);
  GError *error = NULL;
  CudaRingDevice *gpu = cudaring_open_gpu (id, "channels in GPU memory", &error);
  g_autoptr (CudaRingBlock) block =
      gpu ? cudaring_block_new (gpu, CUDARING_MEMORY_DEVICE, 1, &error) : NULL;
  gchar name[128] = "";

  cudaring_driver.cuDeviceGetName (name, sizeof name, id);
  if (block)
    note (results, subject, &error, "%s", name);
  else
    note (results, subject, &error, "%s",
        gpu ? "Free some of its memory, or set memory=mapped on writers."
            : "Look at its state and compute mode in nvidia-smi.");
  return gpu;
}

static void
try_compilers (GList **results, gboolean has_driver)
{
  GError *error = NULL;
  const gchar *nvrtc = cudaring_nvrtc_prepare (&error);

  note (
      results, "NVRTC", &error, "%s", nvrtc ? nvrtc : "Channels work without it; filters do not.");
  if (has_driver)
    return;

  g_autofree gchar *cc = g_find_program_in_path ("cc");
  if (!cc)
    cudaring_fail (&error, CUDARING_ERROR_NOT_FOUND, "There is no `cc`.");
  note (
      results, "host compiler", &error, "%s", cc ? cc : "Install one to run filters on the host.");
}

static void
try_peers (GList **results, CudaRingDevice *from, CudaRingDevice *to)
{
  g_autofree gchar *subject = g_strdup_printf ("peer access %d to %d", from->id, to->id);
  GstCudaStream *streams[2] = { NULL, NULL };
  GError *error = NULL;
  gboolean ok = cudaring_device_new_stream (from, &streams[0], &error) &&
      cudaring_device_new_stream (to, &streams[1], &error) &&
      cudaring_route_open_peer (from, streams[0], to, streams[1], &error);

  note (results, subject, &error, "%s",
      ok ? "a test pattern arrived whole"
         : "Frames go through the host, which is slower. See `nvidia-smi topo -m`, and turn off "
           "ACS "
           "or the IOMMU's translation.");
  gst_clear_cuda_stream (&streams[0]);
  gst_clear_cuda_stream (&streams[1]);
}

GList *
gst_cuda_ring_diagnose (const gchar *directory)
{
  g_autoptr (GPtrArray) gpus =
      g_ptr_array_new_with_free_func ((GDestroyNotify) cudaring_device_unref);
  GList *results = NULL;
  GError *error = NULL;

  cudaring_init ();
  try_folder (&results, directory);

  gboolean has_driver = try_driver (&results);
  for (gint id = 0; has_driver && id < cudaring_driver_count_gpus (); id++) {
    CudaRingDevice *gpu = try_gpu (&results, id);

    if (gpu)
      g_ptr_array_add (gpus, gpu);
  }
  try_compilers (&results, has_driver);

  gboolean has_egl = cudaring_egl_check (-1, NULL, &error);
  note (&results, "EGLStream", &error, "%s",
      has_egl ? "the driver has all that the EGL elements call"
              : "For the EGL elements, install libEGL and NVIDIA's EGL driver.");

  if (gpus->len < 2)
    note (&results, "peer access", &error, "not needed with fewer than two GPUs");
  for (guint i = 0; i < gpus->len * gpus->len; i++) {
    if (i / gpus->len != i % gpus->len)
      try_peers (&results, gpus->pdata[i / gpus->len], gpus->pdata[i % gpus->len]);
  }
  return results;
}
