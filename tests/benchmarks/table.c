/* SPDX-License-Identifier: MIT */
#include "table.h"

#include "common.h"

#include <gio/gio.h>
#include <sys/wait.h>
#include <unistd.h>

void
bench_print_verdict (gdouble ratio, gdouble target)
{
  g_print (" %7.2fx", ratio);
  if (target > 0)
    g_print ("   %.3gx: %s", target, ratio >= target ? "met" : "MISSED");
  g_print ("\n");
}

void
bench_report (const gchar *job, gdouble ours, const gchar *peer, gdouble theirs, gdouble target)
{
  g_print ("%-44s %9.1f  %-23s %9.1f", job, ours, peer, theirs);
  bench_print_verdict (theirs / ours, target);
}

GStrv
bench_ask_python (const gchar *group)
{
  g_autofree gchar *self = g_file_read_link ("/proc/self/exe", NULL),
                   *folder = g_path_get_dirname (self), *output = NULL;
  g_autofree gchar *script = g_build_filename (folder, "peers.py", NULL);
  g_autoptr (GSubprocess) python =
      g_subprocess_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE, NULL, "python3", script, group, NULL);

  if (!python || !g_subprocess_communicate_utf8 (python, NULL, NULL, &output, NULL, NULL) ||
      !g_subprocess_get_successful (python))
    g_print ("Some peers are missing: they need python3 with PyTorch, and NPP.\n");
  return g_strsplit (output ? output : "", "\n", -1);
}

void
bench_report_beside (const gchar *job, gdouble ours, GStrv lines, const gchar *key, gdouble target)
{
  gboolean has_peer = FALSE;

  for (; *lines; lines++) {
    g_auto (GStrv) fields = g_strsplit (*lines, "\t", 3);

    if (g_strv_length (fields) == 3 && g_strcmp0 (fields[0], key) == 0) {
      bench_report (job, ours, fields[1], g_ascii_strtod (fields[2], NULL),
          g_str_has_prefix (fields[1], "eager") ? 15 : target);
      has_peer = TRUE;
    }
  }
  if (!has_peer)
    g_print ("%-44s %9.1f\n", job, ours);
}

static gboolean
run_apart (void (*function) (void))
{
  pid_t process;
  int status;

  if (bench_fork (&process)) {
    function ();
    _exit (0);
  }
  return waitpid (process, &status, 0) == process && status == 0;
}

int
bench_run_cases (const BenchCase *cases, guint n_cases, char **argv, const gchar *unit)
{
  gboolean lists = g_strcmp0 (argv[1], "--list") == 0, gpu = !lists && bench_has_gpu (), ok = TRUE;

  if (!lists)
    g_print ("%-44s %9s  %-23s %9s %8s   %s\n", "job", unit, "peer", unit, "speed", "target");
  for (guint i = 0; i < n_cases; i++) {
    if (lists)
      g_print ("%s\n", cases[i].name);
    else if (argv[1] && !g_strv_contains ((const gchar *const *) argv + 1, cases[i].name))
      continue;
    else if (cases[i].needs_gpu && !gpu)
      g_print ("%s skipped: it needs a GPU\n", cases[i].name);
    else
      ok &= (!cases[i].prepare || run_apart (cases[i].prepare)) && run_apart (cases[i].run);
  }
  return ok ? 0 : 1;
}
