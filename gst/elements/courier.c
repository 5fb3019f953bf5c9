/* SPDX-License-Identifier: MIT */
#include "elements/courier.h"

#include "cudaring/debug.h"

/* One with downstream, and enough behind it that the link stays busy while a thread wakes */
#define MAX_BUFFERS 4

static gpointer
run (gpointer data)
{
  CudaRingCourier *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  for (;;) {
    while (self->buffers.length == 0 && !self->stopping)
      g_cond_wait (&self->changed, &self->lock);
    if (self->buffers.length == 0)
      return NULL;

    GstBuffer *buffer = g_queue_peek_head (&self->buffers);
    GstFlowReturn flow = self->flow;
    g_mutex_unlock (&self->lock);
    /* Upstream would not have sent the rest, had it known. */
    if (flow == GST_FLOW_OK || flow == GST_FLOW_NOT_LINKED)
      flow = gst_pad_push (self->pad, buffer);
    else
      gst_buffer_unref (buffer);
    g_mutex_lock (&self->lock);
    self->flow = flow;
    g_queue_pop_head (&self->buffers);
    g_cond_broadcast (&self->changed);
  }
}

void
cudaring_courier_stop (CudaRingCourier *self)
{
  g_mutex_lock (&self->lock);
  self->stopping = TRUE;
  g_cond_broadcast (&self->changed);
  g_mutex_unlock (&self->lock);
  if (self->thread)
    g_thread_join (self->thread);
  self->thread = NULL;
  self->stopping = self->expects = FALSE;
  self->flow = GST_FLOW_OK;
}

static void
wait_locked (CudaRingCourier *self, guint n_left)
{
  while (self->buffers.length > n_left)
    g_cond_wait (&self->changed, &self->lock);
}

static GstFlowReturn
take_flow_locked (CudaRingCourier *self)
{
  wait_locked (self, 0);

  GstFlowReturn flow = self->flow;
  self->flow = GST_FLOW_OK;
  return flow;
}

/* A probe, so that the element's base class sees an ordinary push */
static GstPadProbeReturn
on_push (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  CudaRingCourier *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (g_thread_self () == self->thread)
    return GST_PAD_PROBE_OK;
  if (!self->expects) {
    take_flow_locked (self); /* this buffer's own push will tell */
    return GST_PAD_PROBE_OK;
  }

  self->expects = FALSE;
  if (!self->thread)
    self->thread = g_thread_new ("cudaring-courier", run, self);
  wait_locked (self, MAX_BUFFERS - 1);
  g_queue_push_tail (&self->buffers, GST_PAD_PROBE_INFO_BUFFER (info));
  g_cond_broadcast (&self->changed);
  GST_PAD_PROBE_INFO_FLOW_RETURN (info) =
      self->flow == GST_FLOW_OK ? GST_FLOW_OK : take_flow_locked (self);
  return GST_PAD_PROBE_HANDLED;
}

void
cudaring_courier_init (CudaRingCourier *self, GstPad *pad)
{
  *self = (CudaRingCourier){ .pad = pad };
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, on_push, self, NULL);
}

void
cudaring_courier_clear (CudaRingCourier *self)
{
  g_cond_clear (&self->changed);
  g_mutex_clear (&self->lock);
}

void
cudaring_courier_expect (CudaRingCourier *self)
{
  self->expects = TRUE;
}

void
cudaring_courier_note_event (CudaRingCourier *self, GstEvent *event)
{
  GstEventType type = GST_EVENT_TYPE (event);
  GstFlowReturn flow = GST_FLOW_OK;

  if (!GST_EVENT_IS_SERIALIZED (event))
    return;
  g_mutex_lock (&self->lock);
  wait_locked (self, 0);
  if (type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START)
    flow = take_flow_locked (self);
  g_mutex_unlock (&self->lock);

  /* No frame is left by which upstream could learn of it. */
  if (type == GST_EVENT_EOS && (flow == GST_FLOW_NOT_LINKED || flow < GST_FLOW_EOS))
    GST_ELEMENT_FLOW_ERROR (GST_PAD_PARENT (self->pad), flow);
}

void
cudaring_courier_note_query (CudaRingCourier *self, GstQuery *query)
{
  if (GST_QUERY_IS_SERIALIZED (query))
    cudaring_courier_wait (self);
}

void
cudaring_courier_wait (CudaRingCourier *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  wait_locked (self, 0);
}
