/* SPDX-License-Identifier: MIT */
#include "cudaring/report.h"

#include "ring/error.h"

#include "cudaring/debug.h"

GstFlowReturn
cudaring_report_error (gpointer element, const GError *error)
{
  static const GstResourceError codes[] = {
    [CUDARING_ERROR_FAILED] = GST_RESOURCE_ERROR_FAILED,
    [CUDARING_ERROR_INVALID] = GST_RESOURCE_ERROR_SETTINGS,
    [CUDARING_ERROR_TAKEN] = GST_RESOURCE_ERROR_BUSY,
    [CUDARING_ERROR_NO_MEMORY] = GST_RESOURCE_ERROR_NO_SPACE_LEFT,
    [CUDARING_ERROR_NOT_FOUND] = GST_RESOURCE_ERROR_NOT_FOUND,
    [CUDARING_ERROR_DENIED] = GST_RESOURCE_ERROR_NOT_AUTHORIZED,
    [CUDARING_ERROR_PEER] = GST_RESOURCE_ERROR_READ,
    [CUDARING_ERROR_FULL] = GST_RESOURCE_ERROR_NO_SPACE_LEFT,
  };
  GstResourceError code =
      error->domain == CUDARING_ERROR ? codes[error->code] : GST_RESOURCE_ERROR_FAILED;

  GST_WARNING_OBJECT (element, "error: %s", error->message);
  gst_element_message_full (element, GST_MESSAGE_ERROR, GST_RESOURCE_ERROR, code,
      g_strdup (error->message), NULL, __FILE__, GST_FUNCTION, __LINE__);
  return GST_FLOW_ERROR;
}

void
cudaring_report_warning (gpointer element, const gchar *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autofree gchar *text = g_strdup_vprintf (format, args);
  va_end (args);
  if (element)
    GST_ELEMENT_WARNING (element, RESOURCE, FAILED, ("%s", text), (NULL));
  else
    g_log ("cudaring", G_LOG_LEVEL_MESSAGE, "%s", text);
}
