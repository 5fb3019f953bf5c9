/* SPDX-License-Identifier: MIT */
/* Reads and writes channels from a program. docs/embedding.md is the guide.
 *
 * Every call may be made from any thread. A reader, writer, frame or device set is a handle: it is
 * closed or released once, and any use after that fails with %GST_CUDA_RING_ERROR_RELEASED. The
 * object itself lasts until its last reference goes, which closes it if that has not been done.
 *
 * A stream is a CUstream or cudaStream_t on the frame's GPU. NULL is always safe: it stands for
 * every stream of that GPU's primary context, and of a pipeline's own. */
#pragma once

#include <gst/cudaring/gstcudaringbatchmeta.h>
#include <gst/cudaring/gstcudaringdeviceset.h>
#include <gst/cudaring/gstcudaringelements.h>
#include <gst/cudaring/gstcudaringframe.h>
#include <gst/cudaring/gstcudaringinspect.h>
#include <gst/cudaring/gstcudaringmapmeta.h>
#include <gst/cudaring/gstcudaringmeta.h>
#include <gst/cudaring/gstcudaringpool.h>
#include <gst/cudaring/gstcudaringreader.h>
#include <gst/cudaring/gstcudaringtypes.h>
#include <gst/cudaring/gstcudaringwriter.h>
