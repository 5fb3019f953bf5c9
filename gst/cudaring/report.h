/* SPDX-License-Identifier: MIT */
/* Errors and notices on an element's bus. */
#pragma once

#include <gst/gst.h>

/* Posts @error as the GST_RESOURCE_ERROR that fits its code. Returns GST_FLOW_ERROR. */
GstFlowReturn cudaring_report_error (gpointer element, const GError *error);
/* With no @element, it is a message in GLib's log. */
void cudaring_report_warning (gpointer element, const gchar *format, ...) G_GNUC_PRINTF (2, 3);
