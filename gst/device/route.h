/* SPDX-License-Identifier: MIT */
/* The way that frames take from one CUDA context to another. */
#pragma once

#include "device/device.h"

typedef enum {
  CUDARING_ROUTE_AUTO,
  CUDARING_ROUTE_PEER, /* the first GPU writes into the second one's memory */
  CUDARING_ROUTE_HOST, /* down into pinned memory, and up again */
} CudaRingRoute;

/* Gives @from peer access to @to, and checks that a pattern arrives whole: behind some IOMMUs, a
 * copy that reports success delivers wrong bytes. Fails with CUDARING_ERROR_NOT_FOUND if the pair
 * has no peer access. Each stream is of its device. */
gboolean cudaring_route_open_peer (CudaRingDevice *from, GstCudaStream *from_stream,
    CudaRingDevice *to, GstCudaStream *to_stream, GError **error);
