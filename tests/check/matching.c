/* SPDX-License-Identifier: MIT */
/* Matching, peeking and fairness: seeded random operations on three channels, beside a model that
 * is a list of frames for each. */
#include "embedding.h"

#define N_CHANNELS 3
#define N_TAGS 3
#define N_STEPS 2500
#define N_SEEDS 4

static const gchar *const names[] = { "a", "b", "c", NULL };

typedef struct {
  guint64 number;
  guint32 tag;
} Sent;

typedef struct {
  GstCudaRingWriter *writer;
  GArray *ring;    /* the last frames sent */
  GArray *waiting; /* those not yet received */
  GPtrArray *held;
  guint64 n_sent, n_received, n_skipped;
} Channel;

typedef struct {
  GRand *random;
  GstCudaRingDelivery delivery;
  guint window, max_held;
  GstCudaRingReader *reader;
  Channel channels[N_CHANNELS];
  guint turn;
  guint n_full, n_over_budget;
} Model;

static guint
roll (Model *model, guint n)
{
  return g_rand_int_range (model->random, 0, (gint) n);
}

static gboolean
is_full (const Model *model, const Channel *channel)
{
  return model->delivery == GST_CUDA_RING_DELIVERY_LOSSLESS &&
      channel->waiting->len + channel->held->len >= model->window + model->max_held;
}

static void
send_one (Model *model, Channel *channel)
{
  /* Tag 0 is the commonest, so that the others are waited for. */
  Sent sent = { channel->n_sent, roll (model, 2) * roll (model, N_TAGS) };
  g_autoptr (GError) error = NULL;

  if (!try_to_send (channel->writer, sent.number, sent.tag, 0, &error)) {
    assert_error (error, GST_CUDA_RING_ERROR_TIMED_OUT, "*");
    assert_equals_int (model->delivery, GST_CUDA_RING_DELIVERY_LOSSLESS);
    fail_unless (is_full (model, channel) || channel->waiting->len >= model->window);
    return;
  }
  fail_if (is_full (model, channel));
  channel->n_sent++;
  g_array_append_val (channel->waiting, sent);
  g_array_append_val (channel->ring, sent);
  if (channel->ring->len > model->window)
    g_array_remove_index (channel->ring, 0);
  if (model->delivery != GST_CUDA_RING_DELIVERY_LOSSLESS &&
      g_array_index (channel->waiting, Sent, 0).number + model->window < channel->n_sent)
    g_array_remove_index (channel->waiting, 0);
}

/* The index in @frames, or -1 */
static gint
find (const Model *model, const GArray *frames, gint64 tag)
{
  gint found = -1;

  for (guint i = 0; i < frames->len; i++) {
    if ((tag == ANY || g_array_index (frames, Sent, i).tag == tag) &&
        (found < 0 || model->delivery == GST_CUDA_RING_DELIVERY_LATEST))
      found = (gint) i;
  }
  return found;
}

static void
take (Model *model, Channel *channel, gint index, gint64 tag)
{
  for (gint i = index; i >= 0; i--) {
    if (i == index ||
        (model->delivery == GST_CUDA_RING_DELIVERY_LATEST &&
            (tag == ANY || g_array_index (channel->waiting, Sent, i).tag == tag)))
      g_array_remove_index (channel->waiting, i);
  }
  channel->n_received++;
}

/* The channel whose turn it is among those with a match, or -1 */
static gint
choose (const Model *model, gint only, gint64 tag, gboolean again)
{
  for (guint i = 0; i < N_CHANNELS; i++) {
    gint index = (gint) (model->turn + i) % N_CHANNELS;
    const Channel *channel = &model->channels[index];

    if ((only < 0 || only == index) &&
        find (model, again ? channel->ring : channel->waiting, tag) >= 0)
      return index;
  }
  return -1;
}

/* TRUE if no frame is to come */
static gboolean
check_lack (Model *model, gint only, gboolean has_match, const GError *error)
{
  gboolean all_full = TRUE, over_budget = FALSE;

  for (gint i = 0; i < N_CHANNELS; i++) {
    all_full &= (only >= 0 && only != i) || is_full (model, &model->channels[i]);
    over_budget |= (only < 0 || only == i) && model->channels[i].held->len > model->max_held;
  }
  if (over_budget) {
    assert_error (error, GST_CUDA_RING_ERROR_OVER_BUDGET, "*keeps*max-held*");
    model->n_over_budget++;
  } else if (!has_match && all_full) {
    assert_error (error, GST_CUDA_RING_ERROR_FULL, "*other tags fill the ring*");
    model->n_full++;
  } else if (!has_match) {
    assert_error (error, GST_CUDA_RING_ERROR_TIMED_OUT, "*");
  }
  return over_budget || !has_match;
}

static void
receive_one (Model *model)
{
  gint only = roll (model, 2) ? (gint) roll (model, N_CHANNELS) : -1;
  gint64 tag = roll (model, 4) ? (gint64) roll (model, N_TAGS) : ANY;
  guint flags = (roll (model, 4) ? 0 : PEEK) |
      (model->delivery == GST_CUDA_RING_DELIVERY_LATEST && !roll (model, 3) ? AGAIN : 0);
  g_autoptr (GError) error = NULL;
  GstCudaRingFrame *frame = look (model->reader, only < 0 ? NULL : names[only], tag, flags, &error);
  gint index = choose (model, only, tag, FALSE);
  gboolean again = index < 0 && flags & AGAIN;

  index = again ? choose (model, only, tag, TRUE) : index;
  if (check_lack (model, only, index >= 0, error))
    return;
  fail_unless (frame != NULL, "%s", error ? error->message : "");

  Channel *channel = &model->channels[index];
  GArray *frames = again ? channel->ring : channel->waiting;
  gint place = find (model, frames, tag);
  g_assert (index >= 0 && index < N_CHANNELS);
  assert_equals_string (info_of (frame)->channel, names[index]);
  assert_equals_uint64 (info_of (frame)->sequence, g_array_index (frames, Sent, place).number);
  assert_equals_int (info_of (frame)->tag, g_array_index (frames, Sent, place).tag);
  g_ptr_array_add (channel->held, frame);
  if (only < 0)
    model->turn = index + !(flags & PEEK);
  if (!(flags & PEEK))
    channel->n_skipped += info_of (frame)->skipped;
  if (!(flags & PEEK) && !again)
    take (model, channel, place, tag);
}

/* However long it has been held, it has its own pixels. */
static void
release_one (Model *model, Channel *channel)
{
  if (channel->held->len == 0)
    return;

  g_autoptr (GstCudaRingFrame) frame =
      g_ptr_array_steal_index (channel->held, roll (model, channel->held->len));
  assert_equals_uint64 (number_in (frame), info_of (frame)->sequence);
}

/* What is left outlives the writer, and every frame is accounted for. */
static void
finish (Model *model, guint index)
{
  Channel *channel = &model->channels[index];

  while (channel->held->len > 0)
    release_one (model, channel);
  while (channel->waiting->len == 0)
    send_one (model, channel);
  end_stream (channel->writer);
  must_fail (look (model->reader, names[index], N_TAGS, 0, &error_), ENDED, "*none*matches*");
  while (channel->waiting->len > 0) {
    g_autoptr (GstCudaRingFrame) frame = receive (model->reader, names[index], ANY, 0);
    gint place = find (model, channel->waiting, ANY);

    assert_equals_uint64 (number_in (frame), g_array_index (channel->waiting, Sent, place).number);
    channel->n_skipped += info_of (frame)->skipped;
    take (model, channel, place, ANY);
  }
  assert_equals_uint64 (channel->n_received + channel->n_skipped, channel->n_sent);
  g_object_unref (channel->writer);
  g_array_unref (channel->ring);
  g_array_unref (channel->waiting);
  g_ptr_array_unref (channel->held);
}

GST_START_TEST (random_operations_agree_with_the_model)
{
  Model model = { .random = g_rand_new_with_seed (__i__),
    .delivery = GST_CUDA_RING_DELIVERY_LOSSLESS + __i__ % 3,
    .window = 1 + __i__ / 3 * 2,
    .max_held = 1 + __i__ % 2 };

  for (guint i = 0; i < N_CHANNELS; i++)
    model.channels[i] = (Channel){
      .writer =
          open_writer (names[i], "memory", GST_CUDA_RING_MEMORY_HOST, "slots", model.window, NULL),
      .ring = g_array_new (FALSE, FALSE, sizeof (Sent)),
      .waiting = g_array_new (FALSE, FALSE, sizeof (Sent)),
      .held = g_ptr_array_new (),
    };
  model.reader = open_reader (
      NULL, "channels", names, "delivery", model.delivery, "max-held", model.max_held, NULL);
  for (guint i = 0; i < N_CHANNELS; i++)
    wait_until (writer_stat (model.channels[i].writer, "readers") == 1);

  for (guint step = 0; step < N_STEPS; step++) {
    Channel *channel = &model.channels[roll (&model, N_CHANNELS)];
    guint choice = roll (&model, 3);

    if (choice == 0)
      send_one (&model, channel);
    else if (choice == 1)
      receive_one (&model);
    else
      release_one (&model, channel);
  }
  fail_unless (model.n_over_budget > 0);
  fail_unless (model.n_full > 0 || model.delivery != GST_CUDA_RING_DELIVERY_LOSSLESS);

  for (guint i = 0; i < N_CHANNELS; i++)
    finish (&model, i);
  assert_has_ended (model.reader, ANY);
  g_object_unref (model.reader);
  g_rand_free (model.random);
}
GST_END_TEST

GST_START_TEST (one_unmatched_frame_holds_up_nothing)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", "slots", 4, NULL);
  g_autoptr (GstCudaRingReader) reader = open_reader ("a", NULL);

  send_number (writer, 1000, 1);
  for (guint i = 0; i < 100; i++) {
    send_number (writer, i, 2);
    assert_equals_uint64 (receive_number (reader, NULL, 2, 0), i);
  }
  assert_equals_uint64 (receive_number (reader, NULL, ANY, 0), 1000);
}
GST_END_TEST

GST_START_TEST (a_wait_that_cannot_end_is_an_error)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=50 ! " SMALL " ! " SINK " tag=1 slots=4");
  g_autoptr (GstCudaRingReader) reader = open_reader ("default", NULL);

  must_fail (gst_cuda_ring_reader_receive (reader, NULL, 2, 0, GST_CLOCK_TIME_NONE, NULL, &error_),
      FULL, "No frame with tag 2 can come*\"default\"*");
  for (guint i = 0; i < 50; i++) {
    g_autoptr (GstCudaRingFrame) frame = receive (reader, NULL, 1, 0);

    assert_equals_uint64 (info_of (frame)->sequence, i);
  }
  assert_has_ended (reader, ANY);
}
GST_END_TEST

GST_START_TEST (unmatched_frames_outlive_their_ring)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("a", NULL);
  g_autoptr (GstCudaRingReader) reader =
      open_reader ("a", "delivery", GST_CUDA_RING_DELIVERY_LOSSLESS + __i__, NULL);
  g_autoptr (GstCudaRingFrame) large = NULL, received = NULL;

  send_number (writer, 7, 1);
  large = acquire (writer, "video/x-raw,format=RGB,width=640,height=480");
  must (
      gst_cuda_ring_writer_publish (writer, large, NULL, 0, 2, NULL, RIG_PATIENCE, NULL, &error_));
  received = receive (reader, NULL, 2, 0);
  assert_equals_int (info_of (received)->width, 640);
  assert_equals_uint64 (receive_number (reader, NULL, 1, 0), 7);
}
GST_END_TEST

GST_START_TEST (the_element_passes_only_its_tag)
{
  static const gchar *const deliveries[] = { "lossless", "leaky", "latest" };
  g_autoptr (GstCudaRingWriter) writer = open_writer ("default", "slots", 12, NULL);
  g_autoptr (Pipe) reader = pipe_play (SRC " tag=0 delivery=%s ! " APPSINK, deliveries[__i__]);

  for (guint i = 0; i < 60; i++) {
    send_number (writer, i, i % 5);
    if (i % 5 < 4)
      continue;

    g_autoptr (GstBuffer) buffer = pipe_pull (reader);
    assert_equals_uint64 (sequence_of (buffer), i - 4);
    assert_equals_int (GST_BUFFER_IS_DISCONT (buffer), i == 4);
  }
  end_stream (writer);
  fail_unless (pipe_pull (reader) == NULL);
  fail_unless (__i__ > 0 || pipe_stat (reader, "src", "dropped") == 0);
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("matching", &tests);

  tcase_add_loop_test (tests, random_operations_agree_with_the_model, 0, 3 * N_SEEDS);
  tcase_add_test (tests, one_unmatched_frame_holds_up_nothing);
  tcase_add_test (tests, a_wait_that_cannot_end_is_an_error);
  tcase_add_loop_test (tests, unmatched_frames_outlive_their_ring, 0, 3);
  tcase_add_loop_test (tests, the_element_passes_only_its_tag, 0, 3);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
