/* SPDX-License-Identifier: MIT */
/* A ring of slots that grows on demand and never waits. With a publisher it is a channel's ring,
 * and hands out only slots that no record or reader has. Without one it is a private pool.
 * Thread-safe and reference-counted; buffers outlive it. */
#pragma once

#include "cudaring/chunk.h"
#include "ring/publisher.h"

typedef struct CudaRingStore CudaRingStore;

/* What a slot must be */
typedef struct {
  CudaRingDevice *device;
  CudaRingMemory memory;
  GstVideoInfo layout;
  gboolean as_cuda; /* lent as GstCudaMemory on @stream, and not as system memory */
  GstCudaStream *stream;
} CudaRingSlotFormat;

void cudaring_slot_format_copy (CudaRingSlotFormat *to, const CudaRingSlotFormat *from);
void cudaring_slot_format_clear (CudaRingSlotFormat *format);

CudaRingStore *cudaring_store_new (void);
CudaRingStore *cudaring_store_ref (CudaRingStore *store);
void cudaring_store_unref (CudaRingStore *store);

/* Whether a private pool's CUDA loans are fenced: each marks, as it is released, all the work that
 * could still use it. Whoever fills one must wait for that mark, which is an old one, since a slot
 * rests before it is lent again. */
void cudaring_store_set_fenced (CudaRingStore *store, gboolean fenced);

/* Lets go of the present ring, which readers may still be reading. @publisher may be NULL. */
void cudaring_store_reset (CudaRingStore *store, CudaRingPublisher *publisher);

/* Until the next reset it keeps no memory, though upstream may go on taking slots for a moment. */
void cudaring_store_close (CudaRingStore *store);

/* The ring is to have so many slots, now and whenever it starts anew. If a new ring has room for
 * the writer's but not for the readers', readers are turned away until it has. */
gboolean cudaring_store_reserve (
    CudaRingStore *store, guint for_writer, guint for_readers, GError **error);
/* Starts a new ring unless @format fits the present one. */
gboolean cudaring_store_prepare (
    CudaRingStore *store, const CudaRingSlotFormat *format, GError **error);
GstBuffer *cudaring_store_acquire (
    CudaRingStore *store, const CudaRingSlotFormat *format, GError **error);

/* Whether that is a slot of the present ring */
gboolean cudaring_store_has (CudaRingStore *store, const CudaRingLoan *loan);
void cudaring_store_get_size (CudaRingStore *store, guint *n_slots, guint64 *bytes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CudaRingStore, cudaring_store_unref)
