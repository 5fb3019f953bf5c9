/* SPDX-License-Identifier: MIT */
/* An EGLStream with nothing around it: a FIFO of 5, four frames out, and a futex to wake the
 * consumer. Each side's work is one kernel that writes a frame. */
#include "sides.h"

#include "bare.h"
#include "ring/wait.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WIDTH 1920
#define HEIGHT 1080
#define N_PIXELS ((gsize) WIDTH * HEIGHT)
#define N_SLOTS 8
#define MAX_OUT 4

void
bench_write_bare (BenchControl *control)
{
  CUdeviceptr slots[N_SLOTS];
  BareEnd end;

  bare_start (&end);
  for (guint i = 0; i < N_SLOTS; i++)
    BARE (cuMemAlloc, &slots[i], 4 * N_PIXELS);
  control->writer_ready = TRUE;
  bare_meet_consumer (&end, "peer", WIDTH, HEIGHT);
  for (guint i = 0;; i++) {
    CUeglFrame frame = { .frame.pPitch = { (gpointer) slots[i % N_SLOTS] },
      .width = WIDTH,
      .height = HEIGHT,
      .pitch = 4 * WIDTH,
      .planeCount = 1,
      .numChannels = 4,
      .frameType = CU_EGL_FRAME_TYPE_PITCH,
      .eglColorFormat = CU_EGL_COLOR_FORMAT_ARGB,
      .cuFormat = CU_AD_FORMAT_UNSIGNED_INT8 };

    if (i >= MAX_OUT)
      bare_take_back (&end);
    bench_pace (control);
    BARE (cuMemsetD32Async, slots[i % N_SLOTS], i, N_PIXELS, end.work);
    BARE (cuEGLStreamProducerPresentFrame, &end.connection, frame, &end.work);
    control->presented++;
    syscall (SYS_futex, &control->presented, FUTEX_WAKE, 1, NULL, NULL, 0);
  }
}

static void
finish_work (gpointer end)
{
  BARE (cuStreamSynchronize, ((BareEnd *) end)->work);
}

void
bench_read_bare (BenchControl *control, gboolean works)
{
  BenchCounter counter = { control, &control->readers[0], { 0, 0 } };
  CUdeviceptr result;
  BareEnd end;

  bare_start (&end);
  BARE (cuMemAlloc, &result, 4 * N_PIXELS);
  bare_make_stream (&end, MAX_OUT + 1, FALSE);
  bare_meet_producer (&end, "peer");
  for (guint i = 0;; i++) {
    CUgraphicsResource resource;
    CUeglFrame frame;

    while (control->presented == i)
      syscall (SYS_futex, &control->presented, FUTEX_WAIT, i, NULL, NULL, 0);
    BARE (cuEGLStreamConsumerAcquireFrame, &end.connection, &resource, &end.work,
        CUDA_EGL_INFINITE_TIMEOUT);
    BARE (cuGraphicsResourceGetMappedEglFrame, &frame, resource, 0, 0);
    if (works)
      BARE (cuMemsetD32Async, result, i, N_PIXELS, end.work);
    bench_count (&counter, finish_work, &end);
    BARE (cuEGLStreamConsumerReleaseFrame, &end.connection, resource, &end.work);
  }
}
