/* SPDX-License-Identifier: MIT */
/* A reader's hold on one of its writer's slots, from when it takes a frame until the GPU is done
 * with that. */
#pragma once

#include "cudaring/reader.h"
#include "device/fences.h"

/* What a reader shares with its links, and they with their frames. Reference-counted. */
typedef struct {
  CudaRingStats *stats;
  CudaRingFences *fences;
  gint n_kept; /* atomic, as is the next */
  gint n_held;
  int bell; /* wakes the receiving thread; made when the reader first opens */
} CudaRingHolder;

CudaRingHolder *cudaring_holder_new (void);
CudaRingHolder *cudaring_holder_ref (CudaRingHolder *holder);
void cudaring_holder_unref (CudaRingHolder *holder);

/* Gives the slot back, on any thread. */
typedef void (*CudaRingReleaseFunc) (CudaRingHold *hold);

/* A link's own hold begins with this. */
struct CudaRingHold {
  guint slot;
  GstBuffer *copy; /* if the link has made one, it is lent in place of the slot */
  gboolean was_lent;

  /*< private >*/
  CudaRingHolder *holder;
  CudaRingReleaseFunc release;
  guint64 received;
  gboolean kept;
};

/* Gives @frame a hold of @size bytes, zeroed, and returns it. Sets whether the frame is within
 * @max_held. */
gpointer cudaring_frame_hold (CudaRingFrame *frame, gsize size, CudaRingHolder *holder, guint slot,
    guint max_held, CudaRingReleaseFunc release);
