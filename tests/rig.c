/* SPDX-License-Identifier: MIT */
#include "rig.h"

#include "device/driver.h"
#include "ring/error.h"

#include <execinfo.h>
#include <glib/gstdio.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct Pipe {
  GstElement *pipeline;
  GMutex lock;
  GError *error; /* the first */
  gboolean error_expected, ended;
  GPtrArray *warnings;
};

static gchar *folder;

[[maybe_unused]] static void
show_crash (int number)
{
  gpointer frames[40];

  /* NOLINTNEXTLINE(bugprone-signal-handler): the process is lost anyway */
  backtrace_symbols_fd (frames, backtrace (frames, G_N_ELEMENTS (frames)), STDERR_FILENO);
  raise (number);
}

static void
set_up (void)
{
#ifndef __SANITIZE_ADDRESS__
  sigaction (
      SIGSEGV, &(struct sigaction){ .sa_handler = show_crash, .sa_flags = SA_RESETHAND }, NULL);
#endif
  folder = g_dir_make_tmp ("cudaring-test-XXXXXX", NULL);
  fail_unless (folder != NULL);
  g_setenv ("CUDARING_DIR", folder, TRUE);
}

static void
remove_tree (const gchar *path) /* NOLINT(misc-no-recursion) */
{
  g_autoptr (GDir) dir = g_dir_open (path, 0, NULL);

  for (const gchar *name; dir && (name = g_dir_read_name (dir));) {
    g_autofree gchar *child = g_build_filename (path, name, NULL);

    remove_tree (child);
  }
  g_remove (path);
}

static void
tear_down (void)
{
  remove_tree (folder);
  g_clear_pointer (&folder, g_free);
}

const gchar *
rig_folder (void)
{
  return folder;
}

Suite *
rig_suite (const gchar *name, TCase **tests)
{
  Suite *suite = suite_create (name);

  *tests = tcase_create ("all");
  tcase_set_timeout (*tests, 200);
  tcase_add_checked_fixture (*tests, set_up, tear_down);
  suite_add_tcase (suite, *tests);
  return suite;
}

/* In a child, since CUDA does not survive the fork before each test. A GPU that is there but
 * broken is no reason to skip. */
static gboolean
lacks_gpus (gint n_needed)
{
  pid_t child = fork ();
  int status;

  if (child == 0) {
    GError *error = NULL;
    int n_gpus = 0;

    gst_init (NULL, NULL);
    if (cudaring_driver_load (&error))
      cudaring_driver.cuDeviceGetCount (&n_gpus);
    if (error ? error->code != CUDARING_ERROR_NOT_FOUND : n_gpus >= n_needed)
      _exit (0);
    g_printerr ("skipped: %s\n", error ? error->message : "There is only one GPU.");
    _exit (1);
  }
  return waitpid (child, &status, 0) == child && WIFEXITED (status) && WEXITSTATUS (status) == 1;
}

int
rig_run (Suite *(*make_suite) (void), gint n_gpus)
{
  if (n_gpus > 0 && lacks_gpus (n_gpus))
    return 77;
  if (n_gpus > 0)
    g_unsetenv ("CUDARING_DEVICE");
  gst_check_init (NULL, NULL);
  return gst_check_run_suite (make_suite (), "cudaring", __FILE__) == 0 ? 0 : 1;
}

gboolean
rig_has_gpu (void)
{
  return g_strcmp0 (g_getenv ("CUDARING_DEVICE"), "host") != 0 && cudaring_driver_load (NULL);
}

guint
rig_count_descriptors (void)
{
  g_autoptr (GDir) dir = g_dir_open ("/proc/self/fd", 0, NULL);
  guint count = 0;

  while (g_dir_read_name (dir))
    count++;
  return count;
}

gsize
rig_mapped_bytes (void)
{
  g_autofree gchar *text = NULL;
  gsize total = 0;

  fail_unless (g_file_get_contents ("/proc/self/maps", &text, NULL, NULL));
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);
  for (gchar **line = lines; *line; line++) {
    gchar *dash;
    guint64 start = g_ascii_strtoull (*line, &dash, 16);

    if (strstr (*line, "memfd:cudaring"))
      total += g_ascii_strtoull (dash + 1, NULL, 16) - start;
  }
  return total;
}

gsize
rig_heap_bytes (void)
{
  struct mallinfo2 info = mallinfo2 ();

  return info.uordblks + info.hblkhd;
}

static void
recalculate_latency (GstElement *pipeline, gpointer unused)
{
  gst_bin_recalculate_latency (GST_BIN (pipeline));
}

static GstBusSyncReply
on_message (GstBus *bus, GstMessage *message, gpointer data)
{
  Pipe *pipe = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&pipe->lock);
  g_autoptr (GError) warning = NULL;

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR && !pipe->error) {
    gst_message_parse_error (message, &pipe->error, NULL);
  } else if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_WARNING) {
    gst_message_parse_warning (message, &warning, NULL);
    g_ptr_array_add (pipe->warnings, g_strdup (warning->message));
  } else if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_LATENCY &&
      GST_STATE (pipe->pipeline) == GST_STATE_PLAYING) {
    gst_element_call_async (pipe->pipeline, recalculate_latency, NULL, NULL);
  }
  pipe->ended |= GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS;
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    return GST_BUS_PASS;
  gst_message_unref (message);
  return GST_BUS_DROP;
}

G_GNUC_PRINTF (1, 0) static Pipe *pipe_new_valist (const gchar *format, va_list args)
{
  g_autofree gchar *description = g_strdup_vprintf (format, args);
  g_autoptr (GError) error = NULL;
  Pipe *pipe = g_new0 (Pipe, 1);

  pipe->pipeline = gst_parse_launch (description, &error);
  fail_if (error != NULL, "%s: %s", description, error ? error->message : "");
  pipe->warnings = g_ptr_array_new_with_free_func (g_free);
  gst_bus_set_sync_handler (GST_ELEMENT_BUS (pipe->pipeline), on_message, pipe, NULL);
  return pipe;
}

Pipe *
pipe_new (const gchar *format, ...)
{
  va_list args;

  va_start (args, format);
  Pipe *pipe = pipe_new_valist (format, args);
  va_end (args);
  return pipe;
}

Pipe *
pipe_play (const gchar *format, ...)
{
  va_list args;

  va_start (args, format);
  Pipe *pipe = pipe_new_valist (format, args);
  va_end (args);
  pipe_set_state (pipe, GST_STATE_PLAYING);
  return pipe;
}

static void
assert_no_error (Pipe *pipe)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&pipe->lock);

  if (pipe->error && !pipe->error_expected)
    fail ("unexpected error: %s", pipe->error->message);
}

void
pipe_free (Pipe *pipe)
{
  pipe_set_state (pipe, GST_STATE_NULL);
  assert_no_error (pipe);
  gst_bus_set_sync_handler (GST_ELEMENT_BUS (pipe->pipeline), NULL, NULL, NULL);
  gst_bus_set_flushing (GST_ELEMENT_BUS (pipe->pipeline), TRUE);
  gst_object_unref (pipe->pipeline);
  g_clear_error (&pipe->error);
  g_ptr_array_unref (pipe->warnings);
  g_free (pipe);
}

GstElement *
pipe_get (Pipe *pipe, const gchar *name)
{
  if (!name)
    return pipe->pipeline;

  GstElement *element = gst_bin_get_by_name (GST_BIN (pipe->pipeline), name);
  fail_unless (element != NULL, "no element %s", name);
  gst_object_unref (element);
  return element;
}

void
pipe_set_state (Pipe *pipe, GstState state)
{
  gst_element_set_state (pipe->pipeline, state);
}

void
pipe_reach (Pipe *pipe, GstState state)
{
  pipe_set_state (pipe, state);
  GstStateChangeReturn result = gst_element_get_state (pipe->pipeline, NULL, NULL, RIG_PATIENCE);
  assert_no_error (pipe);
  fail_unless (result == GST_STATE_CHANGE_SUCCESS || result == GST_STATE_CHANGE_NO_PREROLL);
}

void
pipe_set (Pipe *pipe, const gchar *name, const gchar *property, const gchar *value)
{
  gst_util_set_object_arg (G_OBJECT (pipe_get (pipe, name)), property, value);
}

static GstStructure *
get_stats (Pipe *pipe, const gchar *name)
{
  GstStructure *stats;

  assert_no_error (pipe);
  g_object_get (pipe_get (pipe, name), "stats", &stats, NULL);
  return stats;
}

guint64
pipe_stat (Pipe *pipe, const gchar *name, const gchar *field)
{
  g_autoptr (GstStructure) stats = get_stats (pipe, name);
  guint64 value;

  fail_unless (gst_structure_get_uint64 (stats, field, &value), "no stat %s", field);
  return value;
}

void
pipe_assert_stat_text (Pipe *pipe, const gchar *name, const gchar *field, const gchar *text)
{
  g_autoptr (GstStructure) stats = get_stats (pipe, name);

  assert_equals_string (gst_structure_get_string (stats, field), text);
}

gboolean
pipe_has_ended (Pipe *pipe)
{
  g_mutex_lock (&pipe->lock);
  gboolean ended = pipe->ended;
  g_mutex_unlock (&pipe->lock);
  assert_no_error (pipe);
  return ended;
}

void
pipe_wait_for_eos (Pipe *pipe)
{
  wait_until (pipe_has_ended (pipe));
}

void
pipe_expect_error (Pipe *pipe, gint code, const gchar *pattern)
{
  wait_until (g_atomic_pointer_get (&pipe->error));

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&pipe->lock);
  pipe->error_expected = TRUE;
  fail_unless (g_pattern_match_simple (pattern, pipe->error->message), "\"%s\" is not \"%s\"",
      pipe->error->message, pattern);
  assert_equals_int (pipe->error->code, code);
}

guint
pipe_count_warnings (Pipe *pipe, const gchar *pattern)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&pipe->lock);
  guint count = 0;

  for (guint i = 0; i < pipe->warnings->len; i++)
    count += g_pattern_match_simple (pattern, pipe->warnings->pdata[i]);
  return count;
}

void
pipe_assert_verified (Pipe *pipe, guint64 n_frames)
{
  pipe_wait_for_eos (pipe);
  assert_equals_uint64 (pipe_stat (pipe, "verify", "delivered"), n_frames);
  assert_equals_uint64 (pipe_stat (pipe, "verify", "missing"), 0);
  assert_equals_uint64 (pipe_stat (pipe, "verify", "repeated"), 0);
}

void
pipe_push (Pipe *pipe, GstBuffer *buffer)
{
  assert_equals_int (
      gst_app_src_push_buffer (GST_APP_SRC (pipe_get (pipe, "in")), buffer), GST_FLOW_OK);
}

void
pipe_end (Pipe *pipe)
{
  gst_app_src_end_of_stream (GST_APP_SRC (pipe_get (pipe, "in")));
}

GstSample *
pipe_pull_sample (Pipe *pipe)
{
  GstAppSink *sink = GST_APP_SINK (pipe_get (pipe, "out"));
  GstSample *sample = gst_app_sink_try_pull_sample (sink, RIG_PATIENCE);

  assert_no_error (pipe);
  fail_unless (sample || gst_app_sink_is_eos (sink), "no frame came");
  if (!sample)
    return NULL;

  /* appsink keeps the sample that it hands out, and with it a slot. */
  GstSample *own = gst_sample_copy (sample);
  gst_sample_unref (sample);
  gst_sample_set_buffer (sample, NULL);
  return own;
}

GstBuffer *
pipe_pull (Pipe *pipe)
{
  g_autoptr (GstSample) sample = pipe_pull_sample (pipe);

  return sample ? gst_buffer_ref (gst_sample_get_buffer (sample)) : NULL;
}

void
assert_is_whole (GstSample *sample)
{
  g_autoptr (Pipe) checker = pipe_play (APPSRC " ! " VERIFY " ! fakesink");

  gst_app_src_push_sample (GST_APP_SRC (pipe_get (checker, "in")), sample);
  pipe_end (checker);
  pipe_assert_verified (checker, 1);
}

guint64
sequence_of (GstBuffer *buffer)
{
  fail_unless (buffer != NULL);
  return gst_buffer_get_cuda_ring_meta (buffer)->sequence;
}

GstClockTime
running_time_of (GstSample *sample)
{
  return gst_segment_to_running_time (gst_sample_get_segment (sample), GST_FORMAT_TIME,
      GST_BUFFER_PTS (gst_sample_get_buffer (sample)));
}

static void
die_with_parent (gpointer unused)
{
  prctl (PR_SET_PDEATHSIG, SIGKILL);
}

GSubprocess *
rig_spawn (const gchar *format, ...)
{
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_NONE);
  g_auto (GStrv) argv = NULL;
  va_list args;

  va_start (args, format);
  g_autofree gchar *command = g_strdup_vprintf (format, args);
  va_end (args);

  fail_unless (g_shell_parse_argv (command, NULL, &argv, NULL));
  /* A sanitized plugin needs the sanitizer's runtime in the program that loads it. */
  if (g_getenv ("CUDARING_TEST_PRELOAD")) {
    g_subprocess_launcher_setenv (launcher, "LD_PRELOAD", g_getenv ("CUDARING_TEST_PRELOAD"), TRUE);
    g_subprocess_launcher_setenv (launcher, "ASAN_OPTIONS", "detect_leaks=0", TRUE);
  }
  g_subprocess_launcher_set_child_setup (launcher, die_with_parent, NULL, NULL);
  GSubprocess *process = g_subprocess_launcher_spawnv (launcher, (const gchar *const *) argv, NULL);
  fail_unless (process != NULL, "could not run %s", command);
  return process;
}

GSubprocess *
launch (const gchar *prefix, const gchar *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autofree gchar *pipeline = g_strdup_vprintf (format, args);
  va_end (args);
  return rig_spawn ("%s gst-launch-1.0 -q %s", prefix ? prefix : "", pipeline);
}

gboolean
launch_succeeds (GSubprocess *process)
{
  wait_until (!g_subprocess_get_identifier (process));

  gboolean ok = g_subprocess_wait_check (process, NULL, NULL);
  g_object_unref (process);
  return ok;
}

void
launch_kill (GSubprocess *process)
{
  g_subprocess_force_exit (process);
  fail_if (launch_succeeds (process));
}
