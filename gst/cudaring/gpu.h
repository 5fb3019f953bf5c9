/* SPDX-License-Identifier: MIT */
/* An element's choice of device, and its part in the sharing of a GstCudaContext. A program's
 * reader or writer has no element, and so uses primary contexts. Thread-safe. */
#pragma once

#include "cudaring/gstcudaringtypes.h"
#include "device/device.h"

typedef struct {
  GstElement *element;
  gint device_id; /* the property */

  GMutex lock;
  GstCudaContext *context;
} CudaRingGpu;

void cudaring_gpu_init (CudaRingGpu *gpu, gpointer element);
void cudaring_gpu_clear (CudaRingGpu *gpu);
/* Forgets the context. */
void cudaring_gpu_reset (CudaRingGpu *gpu);

/* For GstElement::set_context, and for queries on every pad. FALSE if @query is another's. */
void cudaring_gpu_set_context (CudaRingGpu *gpu, GstContext *context);
gboolean cudaring_gpu_answer (CudaRingGpu *gpu, GstQuery *query);

/* Fails if the user has asked for a GPU that is not there. Opens one named by `cuda-device-id`,
 * so that neighbours can follow. */
gboolean cudaring_gpu_start (CudaRingGpu *gpu, GError **error);

/* Whether to use a GPU where the host would do. Fails if there is one and it does not work. */
gboolean cudaring_gpu_is_preferred (CudaRingGpu *gpu, gboolean *preferred, GError **error);

/* The device of the pipeline's context, or else of the primary one. @id is the GPU that it must
 * be unless `cuda-device-id` names one, or -1. @reason completes "A GPU is needed for ...". */
CudaRingDevice *cudaring_gpu_open (CudaRingGpu *gpu, gint id, const gchar *reason, GError **error);

/* The same for no element */
CudaRingDevice *cudaring_open_gpu (gint id, const gchar *reason, GError **error);
/* That of a ring of @memory, which is to be filled from CUDA memory if @cuda_caps */
CudaRingDevice *cudaring_gpu_choose_for_ring (
    CudaRingGpu *gpu, CudaRingMemory memory, gboolean cuda_caps, GError **error);

/* For one who runs generated kernels. The first loads their compiler too. */
gboolean cudaring_gpu_start_for_work (CudaRingGpu *gpu, GError **error);
/* A GPU if there is one: by preference that of what lies beyond @pad, which may be NULL */
CudaRingDevice *cudaring_gpu_choose_for_work (
    CudaRingGpu *gpu, gboolean cuda_caps, GstPad *pad, GError **error);

/* Moves to a producer's @context, unless `cuda-device-id` names another GPU. */
void cudaring_gpu_follow (CudaRingGpu *gpu, GstCudaContext *context);
/* The same, for the context of what lies beyond @pad, if it has one */
void cudaring_gpu_follow_peer (CudaRingGpu *gpu, GstPad *pad);

/* Whether `cuda-device-id` names another GPU than that of @context */
gboolean cudaring_gpu_excludes (CudaRingGpu *gpu, GstCudaContext *context);
/* For an allocation @query on the sink @pad. Upstream's decoders would take another GPU's pool, and
 * write to it by a route that nobody has opened or tested. */
gboolean cudaring_gpu_can_offer_pool (CudaRingGpu *gpu, GstPad *pad, GstQuery *query);

/* Whether a program that asks for @memory and GPU @id, or -1, gets a frame on a GPU. If it asks for
 * neither, that is whether the frame @is_on_gpu. */
gboolean cudaring_wants_gpu (GstCudaRingMemory memory, gint id, gboolean is_on_gpu);

/* That of what lies beyond @pad, or NULL */
GstCudaContext *cudaring_peer_get_context (GstPad *pad);
gint cudaring_context_get_id (GstCudaContext *context);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CudaRingGpu, cudaring_gpu_clear)
