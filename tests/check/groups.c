/* SPDX-License-Identifier: MIT */
/* Groups: against a model that is one sorted list, and with real processes. */
#include "embedding.h"

#define N_MEMBERS 3
#define MAX_HELD 2
#define N_STEPS 2000
#define JOIN(...) open_reader ("default", "group", "g", "max-held", MAX_HELD, __VA_ARGS__)

typedef struct {
  GstCudaRingReader *reader;
  GPtrArray *held; /* a peek is released at once */
} Member;

typedef struct {
  GRand *random;
  guint window;
  GstCudaRingWriter *writer;
  Member members[N_MEMBERS];
  GArray *backlog; /* of numbers, whose tags follow from them */
  guint64 n_sent, n_done, n_returned;
} Model;

static guint
roll (Model *model, guint n)
{
  return g_rand_int_range (model->random, 0, (gint) n);
}

static guint32
tag_of (guint64 number)
{
  return number * 2654435761U >> 13 & 1;
}

static gint
compare (gconstpointer a, gconstpointer b)
{
  return (gint) (*(const guint64 *) a - *(const guint64 *) b);
}

static void
send_one (Model *model)
{
  guint64 number = model->n_sent;

  if (model->backlog->len >= model->window) {
    must_fail (try_to_send (model->writer, number, tag_of (number), 0, &error_), TIMED_OUT, "*");
    return;
  }
  send_number (model->writer, number, tag_of (number));
  g_array_append_val (model->backlog, number);
  model->n_sent++;
}

static void
receive_one (Model *model, Member *member, gint64 tag, guint flags)
{
  guint index = 0;

  while (index < model->backlog->len && tag != ANY &&
      tag_of (g_array_index (model->backlog, guint64, index)) != tag)
    index++;
  if (member->held->len > MAX_HELD) {
    must_fail (look (member->reader, NULL, tag, flags, &error_), OVER_BUDGET, "*");
  } else if (index == model->backlog->len) {
    must_fail (look (member->reader, NULL, tag, flags, &error_), TIMED_OUT, "*");
  } else {
    g_autoptr (GstCudaRingFrame) frame = receive (member->reader, NULL, tag, flags);

    assert_equals_uint64 (number_in (frame), g_array_index (model->backlog, guint64, index));
    assert_equals_uint64 (info_of (frame)->skipped, 0);
    if (flags & PEEK)
      return;
    g_array_remove_index (model->backlog, index);
    g_ptr_array_add (member->held, g_steal_pointer (&frame));
  }
}

static void
release_one (Model *model, Member *member)
{
  g_autoptr (GstCudaRingFrame) frame =
      g_ptr_array_steal_index (member->held, roll (model, member->held->len));

  assert_equals_uint64 (number_in (frame), info_of (frame)->sequence);
  model->n_done++;
}

static void
replace (Model *model, Member *member, gboolean dies)
{
  must ((dies ? gst_cuda_ring_reader_abort : gst_cuda_ring_reader_close) (member->reader, &error_));
  for (guint i = 0; dies && i < member->held->len; i++) {
    g_array_append_vals (model->backlog, &info_of (member->held->pdata[i])->sequence, 1);
    model->n_done--;
    model->n_returned++;
  }
  g_array_sort (model->backlog, compare);
  while (member->held->len > 0)
    release_one (model, member);
  g_object_unref (member->reader);
  member->reader = JOIN (NULL);
  wait_until (writer_stat (model->writer, "readers") == N_MEMBERS);
}

static Member *
pick (Model *model)
{
  Member *member = &model->members[roll (model, N_MEMBERS)];

  g_assert (member->held);
  return member;
}

GST_START_TEST (random_operations_agree_with_the_model)
{
  Model model = { .random = g_rand_new_with_seed (__i__),
    .window = 1 + 2 * __i__,
    .backlog = g_array_new (FALSE, FALSE, sizeof (guint64)) };

  model.writer =
      open_writer ("default", "memory", GST_CUDA_RING_MEMORY_HOST, "slots", model.window, NULL);
  for (guint i = 0; i < N_MEMBERS; i++)
    model.members[i] = (Member){ JOIN (NULL), g_ptr_array_new () };
  wait_until (writer_stat (model.writer, "readers") == N_MEMBERS);

  for (guint step = 0; step < N_STEPS; step++) {
    Member *member = pick (&model);
    guint choice = roll (&model, 100);

    if (choice < 30)
      send_one (&model);
    else if (choice < 70)
      receive_one (&model, member, (gint64) roll (&model, 3) - 1, roll (&model, 4) ? 0 : PEEK);
    else if (choice < 95 && member->held->len > 0)
      release_one (&model, member);
    else if (choice >= 95)
      replace (&model, member, roll (&model, 3) > 0);
  }

  for (guint i = 0; i < N_MEMBERS; i++) {
    while (model.members[i].held->len > 0 || model.backlog->len > 0) {
      receive_one (&model, &model.members[i], ANY, 0);
      release_one (&model, &model.members[i]);
    }
  }
  end_stream (model.writer);
  assert_equals_uint64 (model.n_done, model.n_sent);
  fail_unless (model.n_returned > 10);
  for (guint i = 0; i < N_MEMBERS; i++) {
    assert_has_ended (model.members[i].reader, ANY);
    g_object_unref (model.members[i].reader);
    g_ptr_array_unref (model.members[i].held);
  }
  g_object_unref (model.writer);
  g_array_unref (model.backlog);
  g_rand_free (model.random);
}
GST_END_TEST

GST_START_TEST (elements_share_the_frames_and_others_get_all)
{
  g_autoptr (Pipe) writer =
      pipe_play ("cudaringtestsrc num-buffers=300 ! " SMALL " ! " SINK " slots=4 min-readers=5");
  g_autoptr (Pipe) alone = pipe_play (SRC " ! " VERIFY " ! fakesink sync=false");
  g_autoptr (Pipe) other_group = pipe_play (SRC " group=h ! " VERIFY " ! fakesink sync=false");
  guint counts[300] = {};
  Pipe *members[3];

  for (guint i = 0; i < 3; i++)
    members[i] = pipe_play (SRC " group=g ! " VERIFY " ! identity sleep-time=2000 ! " APPSINK);
  for (guint i = 0; i < 3; i++) {
    for (GstBuffer *buffer; (buffer = pipe_pull (members[i])); gst_buffer_unref (buffer))
      counts[sequence_of (buffer)]++;
    fail_unless (pipe_stat (members[i], "verify", "delivered") > 0);
    pipe_free (members[i]);
  }
  for (guint i = 0; i < 300; i++)
    assert_equals_int (counts[i], 1);
  pipe_assert_verified (alone, 300);
  pipe_assert_verified (other_group, 300);
  pipe_wait_for_eos (writer);
}
GST_END_TEST

/* On a GPU the later two have a copy, as on another GPU, which holds the frame as a slot does. */
GST_START_TEST (a_killed_members_frame_goes_to_another)
{
  static const gchar *const outputs[] = { "", " ! tensor/strided", " route=host" };
  g_autoptr (GstCudaRingWriter) writer = open_writer ("default", "slots", 2, NULL);
  GSubprocess *victim = launch (
      NULL, "cudaringsrc group=g%s ! identity sleep-time=100000000 ! fakesink", outputs[__i__]);

  send_number (writer, 0, 0);
  wait_until (writer_stat (writer, "slots-held") == 1);

  g_autoptr (GstCudaRingReader) survivor = JOIN (NULL);
  for (guint i = 1; i < 30; i++) {
    send_number (writer, i, 0);
    assert_equals_uint64 (receive_number (survivor, NULL, ANY, 0), i);
  }
  must_fail (gst_cuda_ring_writer_end (writer, 0, NULL, &error_), TIMED_OUT, "*");
  must_fail (look (survivor, NULL, ANY, 0, &error_), TIMED_OUT, "*");
  launch_kill (victim);
  assert_equals_uint64 (receive_number (survivor, NULL, ANY, 0), 0);
  assert_has_ended (survivor, ANY);
  end_stream (writer);
}
GST_END_TEST

GST_START_TEST (what_a_pipeline_has_not_finished_goes_to_another)
{
  gboolean is_killed = __i__ == 0;
  g_autoptr (GstCudaRingWriter) writer = open_writer ("default", "slots", 32, NULL);
  GSubprocess *member =
      launch (NULL, "cudaringsrc group=g ! %s ! fakesink enable-last-sample=false",
          is_killed ? "queue ! identity sleep-time=100000000" : "identity error-after=2");

  for (guint i = 0; i < (is_killed ? 20 : 2); i++)
    send_number (writer, i, 0);
  if (is_killed) {
    wait_until (writer_stat (writer, "slots-held") == 20);
    g_subprocess_force_exit (member);
  }
  fail_if (launch_succeeds (member));

  g_autoptr (GstCudaRingReader) successor = JOIN (NULL);
  for (guint i = is_killed ? 0 : 1; i < (is_killed ? 20 : 2); i++)
    assert_equals_uint64 (receive_number (successor, NULL, ANY, 0), i);
}
GST_END_TEST

GST_START_TEST (a_member_that_cannot_take_the_caps_loses_no_frame)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("default", NULL);
  g_autoptr (Pipe) misfit = pipe_play (SRC " group=g ! video/x-raw ! fakesink");

  send_number (writer, 5, 0);
  pipe_expect_error (misfit, GST_RESOURCE_ERROR_SETTINGS, "*downstream takes only*");

  g_autoptr (GstCudaRingReader) successor = JOIN (NULL);
  assert_equals_uint64 (receive_number (successor, NULL, ANY, 0), 5);
}
GST_END_TEST

GST_START_TEST (a_member_that_polls_is_free_only_where_it_asked)
{
  g_autoptr (GstCudaRingWriter) a = open_writer ("a", NULL), b = open_writer ("b", NULL);
  g_autoptr (GstCudaRingReader) polling = open_reader ("?", "group", "g", NULL);

  gst_cuda_ring_reader_get_fd (polling, NULL);
  must_fail (look (polling, "a", ANY, 0, &error_), TIMED_OUT, "*");
  must_fail (look (polling, "b", ANY, 0, &error_), TIMED_OUT, "*");
  send_number (a, 5, 0);

  g_autoptr (GstCudaRingReader) other = open_reader ("a", "group", "g", NULL);
  assert_equals_uint64 (receive_number (other, NULL, ANY, 0), 5);
  send_number (b, 6, 0);
  assert_equals_uint64 (receive_number (polling, "b", ANY, 0), 6);
}
GST_END_TEST

GST_START_TEST (a_group_keeps_its_place_while_it_has_no_member)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("default", NULL);
  g_autoptr (GstCudaRingReader) failing = JOIN ("writable", TRUE, NULL), successor = NULL;

  for (guint i = 0; i < 4; i++)
    send_number (writer, i, 0);
  assert_equals_uint64 (receive_number (failing, NULL, ANY, 0), 0);

  g_autoptr (GstCudaRingFrame) unfinished = receive (failing, NULL, ANY, 0);
  must (gst_cuda_ring_reader_abort (failing, &error_));
  must_fail (try_to_send (writer, 4, 0, 0, &error_), TIMED_OUT, "*too few readers*");
  successor = JOIN (NULL);
  for (guint i = 1; i < 4; i++)
    assert_equals_uint64 (receive_number (successor, NULL, ANY, 0), i);
}
GST_END_TEST

GST_START_TEST (a_slow_group_does_not_stall_a_camera)
{
  gboolean is_latest = __i__ == 1;
  g_autoptr (GstCudaRingWriter) writer = open_writer ("default", "live", TRUE, "slots", 4, NULL);
  g_autoptr (GstCudaRingReader) member = JOIN (
      "delivery", is_latest ? GST_CUDA_RING_DELIVERY_LATEST : GST_CUDA_RING_DELIVERY_AUTO, NULL);

  wait_until (writer_stat (writer, "readers") == 1);
  for (guint i = 0; i < 100; i++)
    send_number (writer, i, 0);

  g_autoptr (GstCudaRingFrame) frame = receive (member, NULL, ANY, 0);
  assert_equals_uint64 (number_in (frame), is_latest ? 99 : 96);
  assert_equals_uint64 (info_of (frame)->skipped, is_latest ? 99 : 96);
  assert_equals_uint64 (writer_stat (writer, "dropped"), is_latest ? 99 : 96);
  send_number (writer, 100, 0);
  end_stream (writer);
  for (guint i = is_latest ? 100 : 97; i <= 100; i++)
    assert_equals_uint64 (receive_number (member, NULL, ANY, 0), i);
  assert_has_ended (member, ANY);
}
GST_END_TEST

GST_START_TEST (a_lone_member_learns_that_its_tag_cannot_come)
{
  g_autoptr (GstCudaRingWriter) writer = open_writer ("default", "slots", 2, NULL);
  g_autoptr (GstCudaRingReader) member = JOIN (NULL);

  send_number (writer, 0, 1);
  send_number (writer, 1, 1);
  must_fail (
      gst_cuda_ring_reader_receive (member, NULL, 2, 0, RIG_PATIENCE, NULL, &error_), FULL, "*");
  must (gst_cuda_ring_writer_close (writer, &error_));
  for (guint i = 0; i < 2; i++)
    assert_equals_uint64 (receive_number (member, NULL, ANY, 0), i);
  must_fail (gst_cuda_ring_reader_next (member, &error_), PEER, "*frames are missing*");
}
GST_END_TEST

GST_START_TEST (elements_with_tags_take_their_own)
{
  g_autoptr (GstCudaRingWriter) writer =
      open_writer ("default", "slots", 2, "min-readers", 2, NULL);
  g_autoptr (Pipe) ones = pipe_play (SRC " group=g tag=1 ! " APPSINK);
  g_autoptr (Pipe) twos = pipe_play (SRC " group=g tag=2 ! " APPSINK);

  for (guint i = 0; i < 30; i++)
    send_number (writer, i, i % 3);

  g_autoptr (GstCudaRingReader) untagged = JOIN (NULL);
  must_fail (gst_cuda_ring_reader_next (untagged, &error_), INVALID, "*has a `tag`, or none*");
  end_stream (writer);
  for (guint i = 0; i < 30; i++) {
    g_autoptr (GstBuffer) buffer = i % 3 ? pipe_pull (i % 3 == 1 ? ones : twos) : NULL;

    fail_unless (i % 3 == 0 || sequence_of (buffer) == i);
  }
  fail_unless (pipe_pull (ones) == NULL && pipe_pull (twos) == NULL);
}
GST_END_TEST

GST_START_TEST (a_member_of_two_channels_takes_turns)
{
  g_autoptr (GstCudaRingWriter) a = open_writer ("cam0", NULL), b = open_writer ("cam1", NULL);
  g_autoptr (GstCudaRingReader) member = open_reader ("cam*", "group", "g", NULL);
  guint64 next[2] = { 0, 0 };

  for (guint i = 0; i < 10; i++) {
    send_number (a, i, 0);
    send_number (b, i, 1);
  }
  for (guint i = 0; i < 20; i++) {
    g_autoptr (GstCudaRingFrame) frame = receive (member, NULL, ANY, 0);

    assert_equals_uint64 (number_in (frame), next[info_of (frame)->tag]++);
    fail_unless (i != 9 || MIN (next[0], next[1]) >= 3);
  }

  g_autoptr (Pipe) late = pipe_play ("cudaringtestsrc num-buffers=20 ! " SMALL
                                     " ! identity sleep-time=3000 ! " SINK " channel=cam2");
  for (guint i = 0; i < 20; i++)
    g_object_unref (receive (member, NULL, ANY, 0));
  end_stream (a);
  end_stream (b);
  assert_has_ended (member, ANY);
}
GST_END_TEST

GST_START_TEST (a_bad_group_name_is_refused)
{
  g_autoptr (Pipe) element = pipe_play (SRC " group=a/b ! fakesink");

  pipe_expect_error (element, GST_RESOURCE_ERROR_SETTINGS, "\"a/b\" is not a valid group name*");
  must_fail (gst_cuda_ring_reader_new ("x*", &error_, "group", "", NULL), INVALID, "*group name*");
}
GST_END_TEST

static Suite *
make_suite (void)
{
  TCase *tests;
  Suite *suite = rig_suite ("groups", &tests);

  tcase_add_loop_test (tests, random_operations_agree_with_the_model, 0, 4);
  tcase_add_test (tests, elements_share_the_frames_and_others_get_all);
  tcase_add_loop_test (tests, a_killed_members_frame_goes_to_another, 0, 3);
  tcase_add_loop_test (tests, what_a_pipeline_has_not_finished_goes_to_another, 0, 2);
  tcase_add_test (tests, a_member_that_cannot_take_the_caps_loses_no_frame);
  tcase_add_test (tests, a_member_that_polls_is_free_only_where_it_asked);
  tcase_add_test (tests, a_group_keeps_its_place_while_it_has_no_member);
  tcase_add_loop_test (tests, a_slow_group_does_not_stall_a_camera, 0, 2);
  tcase_add_test (tests, a_lone_member_learns_that_its_tag_cannot_come);
  tcase_add_test (tests, elements_with_tags_take_their_own);
  tcase_add_test (tests, a_member_of_two_channels_takes_turns);
  tcase_add_test (tests, a_bad_group_name_is_refused);
  return suite;
}

int
main (void)
{
  return rig_run (make_suite, 0);
}
