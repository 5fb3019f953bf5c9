/* SPDX-License-Identifier: MIT */
/* Pushes frames that are being downloaded from a thread of its own, since downstream's map waits
 * for them. So the next frame's transfer starts while downstream works on this one. The calls come
 * from the streaming thread. */
#pragma once

#include <gst/gst.h>

typedef struct {
  GstPad *pad;
  gboolean expects;

  GMutex lock;
  GCond changed;
  GThread *thread; /* made for the first buffer */
  GQueue buffers;  /* the first is being pushed */
  GstFlowReturn flow;
  gboolean stopping;
} CudaRingCourier;

void cudaring_courier_init (CudaRingCourier *courier, GstPad *pad);
void cudaring_courier_clear (CudaRingCourier *courier);
/* Ends the thread, once the pad is inactive. */
void cudaring_courier_stop (CudaRingCourier *courier);

/* The next buffer that is pushed on the pad is a download. That push returns the flow of an earlier
 * one, if that was not OK. */
void cudaring_courier_expect (CudaRingCourier *courier);
/* These come before an event or a query from upstream is handled. */
void cudaring_courier_note_event (CudaRingCourier *courier, GstEvent *event);
void cudaring_courier_note_query (CudaRingCourier *courier, GstQuery *query);
/* Waits until all are pushed, as new caps must. */
void cudaring_courier_wait (CudaRingCourier *courier);
