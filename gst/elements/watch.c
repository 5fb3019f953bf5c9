/* SPDX-License-Identifier: MIT */
#include "elements/watch.h"

static void
add_pad (const GValue *value, gpointer pads)
{
  if (!g_ptr_array_find (pads, g_value_get_object (value), NULL))
    g_ptr_array_add (pads, g_value_dup_object (value));
}

static gboolean
is_upstream (GstObject *element, GstPad *start)
{
  g_autoptr (GPtrArray) pads = g_ptr_array_new_with_free_func (gst_object_unref);

  g_ptr_array_add (pads, gst_object_ref (start));
  for (guint i = 0; i < pads->len; i++) {
    g_autoptr (GstPad) peer = gst_pad_get_peer (pads->pdata[i]);
    g_autoptr (GstIterator) links = peer ? gst_pad_iterate_internal_links (peer) : NULL;

    if (peer && gst_object_has_as_parent (GST_OBJECT (peer), element))
      return TRUE;
    while (links && gst_iterator_foreach (links, add_pad, pads) == GST_ITERATOR_RESYNC)
      gst_iterator_resync (links);
  }
  return FALSE;
}

static void
on_error (GstBus *bus, GstMessage *message, gpointer data)
{
  CudaRingWatch *self = data;

  if (GST_MESSAGE_SRC (message) && is_upstream (GST_MESSAGE_SRC (message), self->pad))
    g_atomic_int_set (&self->failed, TRUE);
}

void
cudaring_watch_start (CudaRingWatch *self, GstPad *pad)
{
  g_autoptr (GstObject) top = gst_pad_get_parent (pad);
  GClosure *closure = g_cclosure_new (G_CALLBACK (on_error), self, NULL);

  /* This keeps the element alive through a call that is under way when the watch stops. */
  g_object_watch_closure (G_OBJECT (top), closure);
  for (GstObject *parent; (parent = gst_object_get_parent (top)); top = parent)
    gst_object_unref (top);

  *self = (CudaRingWatch){ FALSE, pad, gst_element_get_bus (GST_ELEMENT (top)), 0 };
  g_closure_sink (g_closure_ref (closure));
  if (self->bus) {
    gst_bus_enable_sync_message_emission (self->bus);
    self->handler = g_signal_connect_closure (self->bus, "sync-message::error", closure, FALSE);
  }
  g_closure_unref (closure);
}

void
cudaring_watch_stop (CudaRingWatch *self)
{
  if (!self->bus)
    return;
  g_clear_signal_handler (&self->handler, self->bus);
  gst_bus_disable_sync_message_emission (self->bus);
  gst_clear_object (&self->bus);
}
