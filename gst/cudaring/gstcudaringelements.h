/* SPDX-License-Identifier: MIT */
/* With GST_ELEMENT_REGISTER (cudaringsink, NULL), a program has an element without the plugin. */
#pragma once

#include <gst/gst.h>

#ifndef __GI_SCANNER__
GST_ELEMENT_REGISTER_DECLARE (cudaringbatch);
GST_ELEMENT_REGISTER_DECLARE (cudaringcopy);
GST_ELEMENT_REGISTER_DECLARE (cudaringeglsink);
GST_ELEMENT_REGISTER_DECLARE (cudaringeglsrc);
GST_ELEMENT_REGISTER_DECLARE (cudaringfilter);
GST_ELEMENT_REGISTER_DECLARE (cudaringsink);
GST_ELEMENT_REGISTER_DECLARE (cudaringsrc);
GST_ELEMENT_REGISTER_DECLARE (cudaringtestsrc);
GST_ELEMENT_REGISTER_DECLARE (cudaringverify);
#endif
