/* SPDX-License-Identifier: MIT */
/* `./run demo [VIDEO]`: one writer and two readers, each in a process of its own, and then a
 * kernel on one frame. */
#include "picture.h"
#include <gio/gio.h>
#include <glib-unix.h>
#include <glib/gstdio.h>
#include <gst/gst.h>
#include <signal.h>
#include <sys/prctl.h>

#define N_READERS 2
#define ROLE_VARIABLE "CUDARING_DEMO_ROLE"

#define SINK "cudaringsink name=ring channel=demo min-readers=" G_STRINGIFY (N_READERS)
#define SOURCE "cudaringsrc name=ring channel=demo"
#define STAMPED_WRITER \
  "cudaringtestsrc num-buffers=2000 ! video/x-raw(ANY),width=1920,height=1080 ! " SINK
#define STAMPED_READER SOURCE " ! cudaringverify ! fakesink"
#define VIDEO_WRITER "uridecodebin name=file caps=video/x-raw(ANY) expose-all-streams=false ! " SINK
#define VIDEO_READER SOURCE " ! fakesink"

static guint64
get (const GstStructure *stats, const gchar *field)
{
  guint64 value = 0;

  gst_structure_get_uint64 (stats, field, &value);
  return value;
}

static void
report (GstElement *pipeline, const gchar *role, gdouble seconds)
{
  g_autoptr (GstElement) ring = gst_bin_get_by_name (GST_BIN (pipeline), "ring");
  g_autoptr (GstStructure) stats = NULL;

  g_object_get (ring, "stats", &stats, NULL);
  g_print ("%-9s %-7s %7" G_GUINT64_FORMAT " %5" G_GUINT64_FORMAT " %7" G_GUINT64_FORMAT, role,
      gst_structure_get_string (stats, "device"), get (stats, "delivered"), get (stats, "dropped"),
      get (stats, "copied"));
  if (g_str_has_prefix (role, "reader"))
    g_print (" %9.0f %9.0f us %9.0f us", (gdouble) get (stats, "delivered") / seconds,
        (gdouble) get (stats, "publish-p50") / GST_USECOND,
        (gdouble) get (stats, "publish-p99") / GST_USECOND);
  g_print ("\n");
}

static GstPadProbeReturn
note_start (GstPad *pad, GstPadProbeInfo *info, gpointer start)
{
  static guint n_frames;

  /* At the second frame, since the first waits for the other processes to start */
  *(gint64 *) start = g_get_monotonic_time ();
  return ++n_frames < 2 ? GST_PAD_PROBE_OK : GST_PAD_PROBE_REMOVE;
}

static gboolean
play (GstElement *pipeline, const gchar *role, GError **error)
{
  g_autoptr (GstElement) ring = gst_bin_get_by_name (GST_BIN (pipeline), "ring");
  gint64 start = g_get_monotonic_time ();

  gst_pad_add_probe (ring->pads->data, GST_PAD_PROBE_TYPE_BUFFER, note_start, &start, NULL);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);

  g_autoptr (GstMessage) message = gst_bus_timed_pop_filtered (
      GST_ELEMENT_BUS (pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    gst_message_parse_error (message, error, NULL);
  else
    report (pipeline, role, (gdouble) (g_get_monotonic_time () - start) / G_TIME_SPAN_SECOND);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  return GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS;
}

static gboolean
run_role (const gchar *role, const gchar *video, GError **error)
{
  gboolean writes = g_str_equal (role, "writer");
  const gchar *for_video = writes ? VIDEO_WRITER : VIDEO_READER,
              *for_stamps = writes ? STAMPED_WRITER : STAMPED_READER;

  prctl (PR_SET_PDEATHSIG, SIGKILL);
  gst_init (NULL, NULL);

  g_autoptr (GstElement) pipeline = gst_parse_launch_full (
      video ? for_video : for_stamps, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  if (!pipeline)
    return FALSE;
  if (video && writes) {
    g_autoptr (GstElement) decoder = gst_bin_get_by_name (GST_BIN (pipeline), "file");
    g_object_set (decoder, "uri", video, NULL);
  }
  return play (pipeline, role, error);
}

typedef struct {
  GSubprocess *processes[1 + N_READERS];
  guint n_running;
  gboolean failed;
} Demo;

static void
stop_all (Demo *demo)
{
  demo->failed = TRUE;
  for (guint i = 0; i < G_N_ELEMENTS (demo->processes); i++)
    g_subprocess_force_exit (demo->processes[i]);
}

/* If one fails, the others might wait for it for ever. */
static void
on_exit_of (GObject *process, GAsyncResult *result, gpointer data)
{
  Demo *demo = data;

  demo->n_running--;
  if (!g_subprocess_wait_check_finish (G_SUBPROCESS (process), result, NULL))
    stop_all (demo);
}

/* With what a killed writer leaves in it */
static void
remove_folder (const gchar *folder)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);

  for (const gchar *name; dir && (name = g_dir_read_name (dir));) {
    g_autofree gchar *path = g_build_filename (folder, name, NULL);

    g_unlink (path);
  }
  g_rmdir (folder);
}

static gboolean
on_interrupt (gpointer data)
{
  stop_all (data);
  return G_SOURCE_CONTINUE;
}

static gboolean
run_demo (const gchar *video, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE);
  g_autofree gchar *folder = g_dir_make_tmp ("cudaring-demo-XXXXXX", error);
  Demo demo = { .n_running = 0 };

  if (!folder)
    return FALSE;
  g_print ("Sending %s from one process to %d others, as fast as they can take it.\n",
      video ? video : "1080p test frames, every byte checked,", N_READERS);
  g_subprocess_launcher_setenv (launcher, "CUDARING_DIR", folder, TRUE);
  for (guint i = 0; i <= N_READERS; i++) {
    g_autofree gchar *role = i == 0 ? g_strdup ("writer") : g_strdup_printf ("reader %u", i);

    g_subprocess_launcher_setenv (launcher, ROLE_VARIABLE, role, TRUE);
    demo.processes[i] =
        g_subprocess_launcher_spawn (launcher, error, "/proc/self/exe", video, NULL);
    if (!demo.processes[i])
      return FALSE;
    g_subprocess_wait_check_async (demo.processes[i], NULL, on_exit_of, &demo);
    demo.n_running++;
  }
  g_unix_signal_add (SIGINT, on_interrupt, &demo);
  while (demo.n_running > 0)
    g_main_context_iteration (NULL, TRUE);

  if (!demo.failed)
    g_print ("\n%-9s %-7s %7s %5s %7s %9s %12s %12s\n", "", "device", "frames", "lost", "copies",
        "frames/s", "latency p50", "latency p99");
  for (guint i = 0; i <= N_READERS; i++) {
    g_autofree gchar *line = NULL;

    if (!demo.failed &&
        g_subprocess_communicate_utf8 (demo.processes[i], NULL, NULL, &line, NULL, NULL))
      g_print ("%s", line);
    g_object_unref (demo.processes[i]);
  }
  if (!demo.failed)
    g_print ("\nLatency includes the frames that wait in the ring while a reader starts.\n");
  remove_folder (folder);
  return !demo.failed;
}

int
main (int argc, char **argv)
{
  const gchar *role = g_getenv (ROLE_VARIABLE);
  g_autoptr (GError) error = NULL;

  if (argc > 2 ||
      (argc == 2 && !gst_uri_is_valid (argv[1]) &&
          !g_file_test (argv[1], G_FILE_TEST_IS_REGULAR))) {
    g_printerr ("usage: demo [VIDEO], where VIDEO is a file that exists, or a URI\n");
    return 2;
  }

  g_autoptr (GFile) file =
      argv[1] && !gst_uri_is_valid (argv[1]) ? g_file_new_for_commandline_arg (argv[1]) : NULL;
  g_autofree gchar *uri = file ? g_file_get_uri (file) : g_strdup (argv[1]);
  gboolean ok = role ? run_role (role, uri, &error)
                     : run_demo (uri, &error) && demo_save_picture (uri, &error);
  if (error)
    g_printerr ("%s: %s\n", role ? role : "demo", error->message);
  return ok ? 0 : 1;
}
