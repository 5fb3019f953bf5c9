/* SPDX-License-Identifier: MIT */
/* A block cut into slots, which it lends out as GstMemory.
 *
 * A slot is tied to the life of the memory, not of a buffer, since buffers share memories. Each
 * slot keeps its memory between loans, because upstream caches textures and encoder registrations
 * on it. */
#pragma once

#include "device/device.h"

#include <stdatomic.h>

typedef struct CudaRingLoan CudaRingLoan;

/* Reference-counted; each loan holds a reference. */
typedef struct {
  CudaRingChunkInfo info;
  CudaRingBlock *block;
  CudaRingLoan *_Atomic idle[];
} CudaRingChunk;

/* How a slot is to appear */
typedef struct {
  GstVideoInfo layout;
  CudaRingDevice *device; /* as GstCudaMemory of this device; if NULL, as system memory */
  GstCudaStream *stream;
} CudaRingView;

/* The last reference to the memory has gone. Must lead to one cudaring_loan_end(). */
typedef void (*CudaRingReturnFunc) (CudaRingLoan *loan);

struct CudaRingLoan {
  CudaRingChunk *chunk;
  guint slot;
  CudaRingReturnFunc returned;
  gpointer user_data;
  gboolean used_on_gpu; /* this memory's GPU address has been given out, in this loan or an earlier
                           one */
  gboolean read_on_gpu; /* it has been mapped there only to be read; atomic */
  gboolean fenced;      /* @released follows all work that may use what the slot held before */
  CudaRingEvent released;
  CudaRingView view;

  /*< private >*/
  CudaRingEvent download;
  gboolean downloading; /* atomic */
  GstMemory *memory;
  gboolean sealed;
};

/* Takes @block. */
CudaRingChunk *cudaring_chunk_new (const CudaRingChunkInfo *info, CudaRingBlock *block);
CudaRingChunk *cudaring_chunk_ref (CudaRingChunk *chunk);
void cudaring_chunk_unref (CudaRingChunk *chunk);
/* The chunk among @chunks that has @slot of @ring, or NULL */
CudaRingChunk *cudaring_chunk_find (GPtrArray *chunks, guint32 ring, guint slot);

/* A buffer with the slot's memory and, for video, a GstVideoMeta */
GstBuffer *cudaring_chunk_lend (CudaRingChunk *chunk, guint slot, const CudaRingView *view,
    CudaRingReturnFunc returned, gpointer user_data);

/* The same for the whole of @block, which it takes */
GstBuffer *cudaring_block_lend (CudaRingBlock *block, const CudaRingView *view);

/* NULL if @memory is not a slot */
CudaRingLoan *cudaring_loan_from_memory (GstMemory *memory);
/* NULL unless the buffer is one slot */
CudaRingLoan *cudaring_loan_from_buffer (GstBuffer *buffer);
/* Where the slot lies for the memory as which it is lent */
guint8 *cudaring_loan_get_data (const CudaRingLoan *loan);
/* And for a GPU */
guint8 *cudaring_loan_get_address (const CudaRingLoan *loan);
/* The work now on @stream fills this system memory. Whoever maps it will wait for that. */
gboolean cudaring_loan_await_download (
    CudaRingLoan *loan, CudaRingDevice *device, GstCudaStream *stream, GError **error);
/* For one who uses the slot without a map: brings all that was written to the memory into the slot,
 * or at least queues it on the memory's stream. */
gboolean cudaring_loan_settle (CudaRingLoan *loan, GError **error);
/* From now until the loan ends, whoever wants to write gets a copy. */
void cudaring_loan_seal (CudaRingLoan *loan);
void cudaring_loan_end (CudaRingLoan *loan);
