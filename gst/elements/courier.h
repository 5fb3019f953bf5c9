/* SPDX-License-Identifier: MIT */
/* Pushes frames that are being downloaded from a thread of its own, since downstream's map waits
 * for them. So the next frame's transfer starts while downstream works on this one. The calls come
 * from the streaming thread. */
#pragma once

#include <gst/gst.h>

typedef struct {
  GstPad *pad;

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

/* For GstBaseTransform::generate_output, with what the base class has made. Takes *@buffer if it is
 * still being downloaded, and otherwise waits until it is next. Returns the flow of an earlier push
 * that was not OK. */
GstFlowReturn cudaring_courier_offer (CudaRingCourier *courier, GstBuffer **buffer);
/* These come before an event or a query from upstream is handled. */
void cudaring_courier_note_event (CudaRingCourier *courier, GstEvent *event);
void cudaring_courier_note_query (CudaRingCourier *courier, GstQuery *query);
/* Waits until all are pushed, as new caps must. */
void cudaring_courier_wait (CudaRingCourier *courier);
