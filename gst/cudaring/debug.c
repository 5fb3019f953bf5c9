/* SPDX-License-Identifier: MIT */
#include "cudaring/debug.h"

static gpointer
create (gpointer unused)
{
  GstDebugCategory *category = NULL;

  GST_DEBUG_CATEGORY_INIT (category, "cudaring", 0, "CUDA ring channels");
  return category;
}

GstDebugCategory *
cudaring_debug_category (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, create, NULL);
}
