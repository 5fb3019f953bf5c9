/* SPDX-License-Identifier: MIT */
/* The protocol alone, with no GStreamer above it: a slot here is a word that holds a number. */
#include "rig.h"

#include "ring/error.h"
#include "ring/publisher.h"
#include "ring/shm.h"
#include "ring/subscriber.h"
#include "ring/wait.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define WINDOW 4
#define MAX_HELD 3
#define N_SLOTS (WINDOW + 1 + 3 * (MAX_HELD + 1))
#define N_RECORDS 200000

static _Atomic guint64 slots[N_SLOTS];

static gboolean
provide (gpointer unused, guint n_held, GError **error)
{
  return n_held < 100 || cudaring_fail (error, CUDARING_ERROR_NO_MEMORY, "No room.");
}

static void
ignore_return (gpointer unused, guint64 time)
{
}

static CudaRingPublisher *
start_publisher (guint min_readers)
{
  g_autoptr (CudaRingAddress) address = cudaring_address_new ("test", NULL, NULL);
  CudaRingPublisherConfig config = { WINDOW, min_readers, 0600, provide, ignore_return, NULL,
    FALSE };
  CudaRingPublisher *publisher = cudaring_publisher_new (address, &config, NULL);

  fail_unless (publisher != NULL);
  cudaring_publisher_set_live (publisher, FALSE);
  cudaring_publisher_start (publisher);
  return publisher;
}

static void
stop_publisher (CudaRingPublisher *publisher)
{
  cudaring_publisher_close (publisher);
  cudaring_publisher_unref (publisher);
}

static int
dial (void)
{
  g_autoptr (CudaRingAddress) address = cudaring_address_new ("test", NULL, NULL);
  int socket;

  fail_unless (cudaring_address_connect (address, &socket, NULL) && socket >= 0);
  return socket;
}

static void
wait_readable (int socket)
{
  assert_equals_int (
      poll (&(struct pollfd){ socket, POLLIN, 0 }, 1, GST_TIME_AS_MSECONDS (RIG_PATIENCE)), 1);
}

static CudaRingWireResult
hear (CudaRingSubscriber *subscriber, GError **error)
{
  CudaRingChunkInfo chunk;
  int fd;

  wait_readable (cudaring_subscriber_get_socket (subscriber));
  return cudaring_subscriber_listen (subscriber, &chunk, &fd, error);
}

static CudaRingSubscriber *
subscribe (CudaRingDelivery delivery)
{
  CudaRingSubscriber *subscriber = cudaring_subscriber_new (
      dial (), &(CudaRingHello){ .delivery = delivery, .max_held = MAX_HELD });

  assert_equals_int (hear (subscriber, NULL), CUDARING_WIRE_EMPTY);
  return subscriber;
}

static CudaRingPublishResult
stage (CudaRingPublisher *publisher, guint slot, guint64 value, guint64 deadline)
{
  CudaRingRecordHeader header = { .ring = 1,
    .slot = slot,
    .frame_size = sizeof value,
    .stream_size = sizeof value,
    .stream_serial = value / 7 + 1 };
  guint64 stream = header.stream_serial, number, waited = 0;

  return cudaring_publisher_stage (publisher, &header, &value, &stream, deadline, &number, &waited);
}

/* Sleeps as a reader does, so that a lost wake-up ends the test. */
static CudaRingTakeResult
take (CudaRingSubscriber *subscriber, CudaRingTaken *taken)
{
  CudaRingTakeResult result =
      cudaring_subscriber_take (subscriber, CUDARING_QUERY_NEXT, taken, NULL);

  while (result == CUDARING_TAKE_EMPTY) {
    cudaring_subscriber_set_sleeping (subscriber, TRUE);
    result = cudaring_subscriber_take (subscriber, CUDARING_QUERY_NEXT, taken, NULL);
    if (result == CUDARING_TAKE_EMPTY)
      hear (subscriber, NULL);
    cudaring_subscriber_set_sleeping (subscriber, FALSE);
  }
  return result;
}

/* Holds up to MAX_HELD records, and releases them in a random order. Returns how many it got. */
static gpointer
read_all (gpointer delivery)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (GPOINTER_TO_INT (delivery));
  CudaRingSubscriber *subscriber = subscribe (GPOINTER_TO_INT (delivery));
  CudaRingTaken held[MAX_HELD + 1];
  guint64 next = 0, faults = 0, frame, stream;
  guint n_held = 0, n_taken = 0;

  while (take (subscriber, &held[n_held]) == CUDARING_TAKE_OK) {
    const CudaRingTaken *taken = &held[n_held++];

    memcpy (&frame, taken->frame_info, sizeof frame);
    memcpy (&stream, taken->stream_info, sizeof stream);
    faults +=
        taken->number != next + taken->skipped || frame != taken->number || stream != frame / 7 + 1;
    next = taken->number + 1;
    n_taken++;
    while (n_held > MAX_HELD || (n_held > 0 && g_rand_boolean (random))) {
      CudaRingTaken *victim = &held[g_rand_int_range (random, 0, (gint) n_held)];

      faults += slots[victim->header.slot] != victim->number;
      cudaring_subscriber_release (subscriber, victim->header.slot, -1, 0);
      *victim = held[--n_held];
    }
  }
  assert_equals_uint64 (faults, 0);
  assert_equals_uint64 (next, N_RECORDS);
  cudaring_subscriber_leave (subscriber, CUDARING_SEAT_LEFT);
  cudaring_subscriber_free (subscriber);
  return GUINT_TO_POINTER (n_taken);
}

GST_START_TEST (held_slots_are_never_rewritten)
{
  CudaRingPublisher *publisher = start_publisher (3);
  GThread *lossless = g_thread_new (NULL, read_all, GINT_TO_POINTER (CUDARING_DELIVERY_LOSSLESS));
  GThread *leaky = g_thread_new (NULL, read_all, GINT_TO_POINTER (CUDARING_DELIVERY_LEAKY));
  GThread *latest = g_thread_new (NULL, read_all, GINT_TO_POINTER (CUDARING_DELIVERY_LATEST));

  for (guint64 number = 0; number < N_RECORDS; number++) {
    guint64 busy[CUDARING_SLOT_WORDS] = {};

    cudaring_publisher_mark_busy (publisher, 1, N_SLOTS, busy);
    guint slot = __builtin_ctzll (~busy[0]);
    if (slot >= N_SLOTS)
      fail ("more slots are busy than the window and the readers can account for");
    slots[slot] = number;
    if (stage (publisher, slot, number, CUDARING_FOREVER) != CUDARING_PUBLISH_OK)
      fail ("could not publish");
    cudaring_publisher_commit (publisher, number);
  }
  cudaring_publisher_end (publisher);
  assert_equals_int (cudaring_publisher_drain (publisher, CUDARING_FOREVER), CUDARING_PUBLISH_OK);

  assert_equals_int (GPOINTER_TO_INT (g_thread_join (lossless)), N_RECORDS);
  guint64 got =
      GPOINTER_TO_UINT (g_thread_join (leaky)) + GPOINTER_TO_UINT (g_thread_join (latest));
  assert_equals_uint64 (
      got + cudaring_publisher_count (publisher).dropped, G_GUINT64_CONSTANT (2) * N_RECORDS);
  stop_publisher (publisher);
}
GST_END_TEST

GST_START_TEST (incomplete_records_stay_hidden)
{
  CudaRingPublisher *publisher = start_publisher (1);
  CudaRingSubscriber *subscriber = subscribe (CUDARING_DELIVERY_LEAKY);
  CudaRingTaken taken;

  for (guint i = 0; i < WINDOW; i++)
    assert_equals_int (stage (publisher, i, i, CUDARING_FOREVER), CUDARING_PUBLISH_OK);
  assert_equals_int (stage (publisher, WINDOW, WINDOW, 0), CUDARING_PUBLISH_INCOMPLETE);
  cudaring_publisher_commit (publisher, 1);
  assert_equals_int (cudaring_subscriber_take (subscriber, CUDARING_QUERY_NEXT, &taken, NULL),
      CUDARING_TAKE_EMPTY);

  /* The writer goes with two frames half made, and that is no clean end. */
  cudaring_publisher_commit (publisher, 0);
  cudaring_publisher_end (publisher);
  stop_publisher (publisher);
  for (guint i = 0; i < 2; i++)
    assert_equals_int (
        cudaring_subscriber_take (subscriber, CUDARING_QUERY_NEXT, &taken, NULL), CUDARING_TAKE_OK);
  assert_equals_int (cudaring_subscriber_take (subscriber, CUDARING_QUERY_NEXT, &taken, NULL),
      CUDARING_TAKE_EMPTY);
  cudaring_subscriber_free (subscriber);
}
GST_END_TEST

GST_START_TEST (a_reader_that_cannot_be_provided_for_is_refused)
{
  CudaRingPublisher *publisher = start_publisher (1);
  CudaRingSubscriber *greedy =
      cudaring_subscriber_new (dial (), &(CudaRingHello){ .max_held = 100 });
  g_autoptr (GError) error = NULL;

  assert_equals_int (hear (greedy, &error), CUDARING_WIRE_BAD);
  assert_equals_int (error->code, CUDARING_ERROR_NO_MEMORY);
  assert_equals_string (error->message, "The writer refused this reader. No room.");
  assert_equals_int (cudaring_publisher_count (publisher).readers, 0);
  cudaring_subscriber_free (greedy);
  stop_publisher (publisher);
}
GST_END_TEST

GST_START_TEST (another_version_is_refused_and_a_silent_caller_harms_nobody)
{
  CudaRingPublisher *publisher = start_publisher (1);
  CudaRingMessage message = { .magic = CUDARING_WIRE_MAGIC,
    .version = CUDARING_WIRE_VERSION + 1,
    .type = CUDARING_MESSAGE_HELLO };
  int silent = dial (), newer = dial (), fds[CUDARING_WIRE_FDS];

  assert_equals_int (send (newer, &message, sizeof message, 0), sizeof message);
  wait_readable (newer);
  assert_equals_int (cudaring_wire_receive (newer, &message, fds, NULL), CUDARING_WIRE_OK);
  assert_equals_int (message.type, CUDARING_MESSAGE_REFUSAL);
  fail_unless (strstr (message.refusal.text, "protocol version"));

  cudaring_subscriber_free (subscribe (CUDARING_DELIVERY_AUTO));
  close (newer);
  close (silent);
  stop_publisher (publisher);
}
GST_END_TEST

GST_START_TEST (shared_memory_is_read_only_to_readers)
{
  int fd;
  gpointer own = cudaring_shm_new (4096, 0, &fd, NULL);
  gpointer other = cudaring_shm_map (fd, 4096, FALSE, NULL);

  fail_unless (own && other);
  fail_unless (cudaring_shm_map (fd, 4096, TRUE, NULL) == NULL);
  fail_unless (cudaring_shm_map (fd, 8192, FALSE, NULL) == NULL);
  assert_equals_int (mprotect (other, 4096, PROT_READ | PROT_WRITE), -1);
  assert_equals_int (ftruncate (fd, 0), -1);
  close (fd);
}
GST_END_TEST

GST_START_TEST (only_a_steady_rhythm_sets_an_alarm)
{
  const guint64 period = 10 * CUDARING_MS;
  g_autoptr (GRand) random = g_rand_new_with_seed (4);
  CudaRingRhythm rhythm = {};
  guint64 now = 1000 * period;

  for (guint i = 0; i < 30; i++)
    cudaring_rhythm_note (&rhythm, now += period);
  guint64 alarm = cudaring_rhythm_get_alarm (&rhythm, now);
  fail_unless (alarm < now + period && alarm > now + period - 100 * CUDARING_US);
  assert_equals_uint64 (cudaring_rhythm_get_alarm (&rhythm, alarm), CUDARING_FOREVER);

  for (guint i = 0; i < 30; i++)
    cudaring_rhythm_note (&rhythm, now += period + g_rand_int_range (random, 0, 2 * CUDARING_MS));
  assert_equals_uint64 (cudaring_rhythm_get_alarm (&rhythm, now), CUDARING_FOREVER);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("ring", &tests);

  tcase_add_test (tests, held_slots_are_never_rewritten);
  tcase_add_test (tests, incomplete_records_stay_hidden);
  tcase_add_test (tests, a_reader_that_cannot_be_provided_for_is_refused);
  tcase_add_test (tests, another_version_is_refused_and_a_silent_caller_harms_nobody);
  tcase_add_test (tests, shared_memory_is_read_only_to_readers);
  tcase_add_test (tests, only_a_steady_rhythm_sets_an_alarm);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
