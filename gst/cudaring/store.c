/* SPDX-License-Identifier: MIT */
#include "cudaring/store.h"

#include "ring/error.h"
#include "ring/shm.h"

#include <string.h>

#include "cudaring/debug.h"

#define SLOT_ALIGNMENT 4096
/* A GPU allocation is rounded up, by as much as 2 MiB. This many further slots may fill it. */
#define MAX_FREE_RIDERS 64
#define N_RESTING 2

struct CudaRingStore {
  GMutex lock; /* taken before the publisher's */
  gboolean fenced, closed;
  CudaRingPublisher *publisher;
  guint n_for_writer, n_for_readers;

  guint32 ring;
  CudaRingDevice *device; /* NULL while there is no ring */
  CudaRingMemory memory;
  gsize slot_size;
  GPtrArray *chunks;
  guint n_slots;
  guint64 bytes;
  guint64 lent[CUDARING_SLOT_WORDS];
  GQueue resting; /* slots that are back, and still count as lent */
};

void
cudaring_slot_format_copy (CudaRingSlotFormat *to, const CudaRingSlotFormat *from)
{
  CudaRingSlotFormat old = *to;

  *to = *from;
  cudaring_device_ref (to->device);
  if (to->stream)
    gst_cuda_stream_ref (to->stream);
  cudaring_slot_format_clear (&old);
}

void
cudaring_slot_format_clear (CudaRingSlotFormat *self)
{
  gst_clear_cuda_stream (&self->stream);
  g_clear_pointer (&self->device, cudaring_device_unref);
}

CudaRingStore *
cudaring_store_new (void)
{
  CudaRingStore *self = g_atomic_rc_box_new0 (CudaRingStore);

  g_mutex_init (&self->lock);
  self->chunks = g_ptr_array_new_with_free_func ((GDestroyNotify) cudaring_chunk_unref);
  self->ring = 1;
  return self;
}

void
cudaring_store_set_fenced (CudaRingStore *self, gboolean fenced)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->fenced = fenced;
}

CudaRingStore *
cudaring_store_ref (CudaRingStore *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
store_clear (gpointer data)
{
  CudaRingStore *self = data;

  cudaring_store_reset (self, NULL);
  g_ptr_array_unref (self->chunks);
  g_mutex_clear (&self->lock);
}

void
cudaring_store_unref (CudaRingStore *self)
{
  g_atomic_rc_box_release_full (self, store_clear);
}

static void
drop_ring_locked (CudaRingStore *self)
{
  g_ptr_array_set_size (self->chunks, 0);
  g_clear_pointer (&self->device, cudaring_device_unref);
  memset (self->lent, 0, sizeof self->lent);
  g_queue_clear (&self->resting);
  self->n_slots = 0;
  self->bytes = 0;
  self->ring++;
}

void
cudaring_store_reset (CudaRingStore *self, CudaRingPublisher *publisher)
{

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  drop_ring_locked (self);
  g_clear_pointer (&self->publisher, cudaring_publisher_unref);
  self->publisher = publisher ? cudaring_publisher_ref (publisher) : NULL;
  self->n_for_writer = self->n_for_readers = 0;
  self->closed = FALSE;
}

void
cudaring_store_close (CudaRingStore *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  drop_ring_locked (self);
  self->closed = TRUE;
}

static gboolean
explain_failure (CudaRingStore *self, guint n_slots, const GError *cause, GError **error)
{
  g_autofree gchar *size = g_format_size_full (n_slots * self->slot_size, G_FORMAT_SIZE_IEC_UNITS);

  return cudaring_fail (error, cause->code,
      "There is no room on %s for %u %sslots (%s of %s memory). %s %s", self->device->name, n_slots,
      self->n_slots ? "more " : "", size, cudaring_memory_name (self->memory),
      self->publisher
          ? "Lower `slots`, the readers' `max-held` or the frame size, or free some memory."
          : "Hold fewer frames in queues, or free some memory.",
      cause->message);
}

static gboolean
grow_locked (CudaRingStore *self, guint n_slots, GError **error)
{
  g_autoptr (GError) cause = NULL;
  guint room = CUDARING_MAX_SLOTS - self->n_slots;

  if (n_slots > room)
    return cudaring_fail (error, CUDARING_ERROR_NO_MEMORY,
        "A ring has at most %d slots. Lower `slots` or the readers' `max-held`, or hold fewer "
        "frames in queues.",
        CUDARING_MAX_SLOTS);

  g_autoptr (CudaRingBlock) block =
      cudaring_block_new (self->device, self->memory, n_slots * self->slot_size, &cause);
  if (!block)
    return explain_failure (self, n_slots, cause, error);

  CudaRingChunkInfo info = {
    .size = block->size,
    .slot_size = self->slot_size,
    .ring = self->ring,
    .first_slot = self->n_slots,
    .n_slots = MIN (block->size / self->slot_size, MIN (n_slots + MAX_FREE_RIDERS, room)),
    .memory = self->memory,
  };
  memcpy (info.uuid, self->device->uuid, sizeof info.uuid);
  if (self->publisher && !cudaring_publisher_add_chunk (self->publisher, &info, block->fd, error))
    return FALSE;
  cudaring_close (&block->fd);

  g_ptr_array_add (self->chunks, cudaring_chunk_new (&info, g_steal_pointer (&block)));
  self->n_slots += info.n_slots;
  self->bytes += info.size;
  GST_DEBUG ("ring %u now has %u slots of %zu bytes", self->ring, self->n_slots, self->slot_size);
  return TRUE;
}

gboolean
cudaring_store_reserve (CudaRingStore *self, guint for_writer, guint for_readers, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint n_slots = for_writer + for_readers;

  if (self->device && n_slots > self->n_slots &&
      !grow_locked (self, n_slots - self->n_slots, error))
    return FALSE;
  self->n_for_writer = for_writer;
  self->n_for_readers = for_readers;
  return TRUE;
}

static guint
n_reserved (const CudaRingStore *self)
{
  return self->n_for_writer + self->n_for_readers;
}

/* In one piece if that can be had, and otherwise the writer's slots first */
static gboolean
start_ring_locked (CudaRingStore *self, GError **error)
{
  if (self->publisher && self->n_for_readers > 0 && grow_locked (self, n_reserved (self), NULL))
    return TRUE;
  if (!grow_locked (self, MAX (self->n_for_writer, 1), error))
    return FALSE;

  while (self->publisher && n_reserved (self) > self->n_slots) {
    g_autoptr (GError) cause = NULL;

    if (!grow_locked (self, n_reserved (self) - self->n_slots, &cause))
      self->n_for_readers = cudaring_publisher_turn_away (self->publisher, cause);
  }
  return TRUE;
}

static gboolean
prepare_locked (CudaRingStore *self, const CudaRingSlotFormat *format, GError **error)
{
  if (self->device && self->device->context == format->device->context &&
      self->memory == format->memory && self->slot_size >= format->layout.size)
    return TRUE;

  drop_ring_locked (self);
  self->device = cudaring_device_ref (format->device);
  self->memory = format->memory;
  self->slot_size = GST_ROUND_UP_N (format->layout.size, (gsize) SLOT_ALIGNMENT);
  if (start_ring_locked (self, error))
    return TRUE;
  drop_ring_locked (self);
  return FALSE;
}

gboolean
cudaring_store_prepare (CudaRingStore *self, const CudaRingSlotFormat *format, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return prepare_locked (self, format, error);
}

/* n_slots if there is none */
static guint
find_free_locked (CudaRingStore *self)
{
  guint64 busy[CUDARING_SLOT_WORDS];

  memcpy (busy, self->lent, sizeof busy);
  if (self->publisher)
    cudaring_publisher_mark_busy (self->publisher, self->ring, self->n_slots, busy);
  for (guint word = 0; word * 64 < self->n_slots; word++) {
    if (~busy[word])
      return MIN (word * 64 + __builtin_ctzll (~busy[word]), self->n_slots);
  }
  return self->n_slots;
}

static void
take_back (CudaRingLoan *loan)
{
  g_autoptr (CudaRingStore) self = loan->user_data;
  guint32 ring = loan->chunk->info.ring;
  guint slot = loan->slot;
  gboolean rests = loan->fenced;

  /* If this fails the GPU has, and the slot's next user will find that out. */
  if (rests)
    cudaring_event_record (&loan->released, loan->view.device, NULL, NULL);
  cudaring_loan_end (loan);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  if (ring != self->ring)
    return;
  g_queue_push_tail (&self->resting, GUINT_TO_POINTER (slot));
  while (self->resting.length > (rests ? N_RESTING : 0)) {
    slot = GPOINTER_TO_UINT (g_queue_pop_head (&self->resting));
    self->lent[slot / 64] &= ~cudaring_slot_bit (slot);
  }
}

GstBuffer *
cudaring_store_acquire (CudaRingStore *self, const CudaRingSlotFormat *format, GError **error)
{

  /* Held throughout, or a slot could pass from upstream's hands into a record unseen. */
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!prepare_locked (self, format, error))
    return NULL;

  guint slot = find_free_locked (self);
  /* A private pool has no limit: its full ring lives on in the buffers. */
  if (slot == CUDARING_MAX_SLOTS && !self->publisher) {
    drop_ring_locked (self);
    if (!prepare_locked (self, format, error))
      return NULL;
    slot = 0;
  }
  if (slot == self->n_slots) {
    /* By a quarter of what it has grown already, so that a long queue costs few allocations */
    guint step = MIN ((self->n_slots - MIN (n_reserved (self), self->n_slots)) / 4,
        CUDARING_MAX_SLOTS - self->n_slots);

    if (!grow_locked (self, MAX (step, 1), error))
      return NULL;
  }

  CudaRingView view = { format->layout, format->as_cuda ? format->device : NULL, format->stream };
  self->lent[slot / 64] |= cudaring_slot_bit (slot);
  GstBuffer *buffer = cudaring_chunk_lend (cudaring_chunk_find (self->chunks, self->ring, slot),
      slot, &view, take_back, cudaring_store_ref (self));
  if (self->fenced && format->as_cuda)
    cudaring_loan_from_buffer (buffer)->fenced = TRUE;
  if (self->closed)
    drop_ring_locked (self);
  return buffer;
}

gboolean
cudaring_store_has (CudaRingStore *self, const CudaRingLoan *loan)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return loan->user_data == self && loan->chunk->info.ring == self->ring;
}

void
cudaring_store_get_size (CudaRingStore *self, guint *n_slots, guint64 *bytes)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  *n_slots = self->n_slots;
  *bytes = self->bytes;
}
