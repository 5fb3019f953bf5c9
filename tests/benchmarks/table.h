/* SPDX-License-Identifier: MIT */
/* A benchmark that prints a row for each job and its peer. */
#pragma once

#include <glib.h>

typedef struct {
  const gchar *name;
  gboolean needs_gpu;
  void (*run) (void);
  void (*prepare) (void); /* or NULL; each has a process of its own */
} BenchCase;

/* For main(): runs those that @argv names, or all. */
int bench_run_cases (const BenchCase *cases, guint n_cases, char **argv, const gchar *unit);

/* In these, @target is the least multiple of the peer's speed, or 0. */
void bench_print_verdict (gdouble ratio, gdouble target);
void bench_report (
    const gchar *job, gdouble ours, const gchar *peer, gdouble theirs, gdouble target);

/* Lines of job, peer and time, from peers.py beside this program */
GStrv bench_ask_python (const gchar *group);
/* A row for each of those @lines whose job is @key */
void bench_report_beside (
    const gchar *job, gdouble ours, GStrv lines, const gchar *key, gdouble target);
