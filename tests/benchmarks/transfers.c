/* SPDX-License-Identifier: MIT */
/* Uploads, downloads and the routes between contexts, beside upstream's elements and a bare copy of
 * pinned memory. docs/performance.md has the method. Arguments name the cases to run. */
#include "common.h"
#include "stopwatch.h"

#include <gst/video/video.h>

#define SYSTEM "video/x-raw"
/* Upstream of this, frames come from a pool of their own. */
#define FOREIGN "identity drop-allocation=true ! "
#define QUEUE " ! " SYSTEM " ! queue max-size-buffers=3 max-size-bytes=0 max-size-time=0"
#define FILTER "cudaringfilter ops=invert"

typedef struct {
  const gchar *name, *what;
  const gchar *from, *to;
  const gchar *ours, *peer;
  /* Targets, or 0: a share of the bare copy's speed, and multiples of the peer's at any size, at
   * 1080p and at 4K */
  gdouble share, ratios[3];
} Case;

static const Case cases[] = {
  { "up", "cudaringcopy", SYSTEM, CUDA, "cudaringcopy", "cudaupload", 0.8, { 0, 4, 4 } },
  { "up", "cudaringfilter", SYSTEM, CUDA, FILTER, "cudaupload", 0.8, { 0, 4, 4 } },
  { "pageable", "cudaringcopy", SYSTEM, CUDA, FOREIGN "cudaringcopy", FOREIGN "cudaupload", 0,
      { 1, 1, 2 } },
  { "pageable", "cudaringfilter", SYSTEM, CUDA, FOREIGN FILTER, FOREIGN "cudaupload", 0,
      { 0, 1, 2 } },
  { "down", "cudaringcopy", CUDA, SYSTEM, "cudaringcopy", "cudadownload", 0.8, { 0, 4, 4 } },
  { "down", "cudaringfilter", CUDA, SYSTEM, FILTER, "cudadownload", 0.8, { 0, 4, 4 } },
  { "down", "filter ! queue", CUDA, SYSTEM, FILTER QUEUE, "cudadownload" QUEUE, 0.8, { 0, 4, 4 } },
  { "routes", "route=host", CUDA, CUDA, "cudaringcopy name=far route=host", NULL, 0.7,
      { 0, 0, 0 } },
  { "routes", "route=peer", CUDA, CUDA, "cudaringcopy name=far route=peer", NULL, 0, { 0, 0, 0 } },
};

static const struct {
  const gchar *format;
  gint width, height;
  guint target; /* the index of its ratio */
} frames[] = {
  { "NV12", 1920, 1080, 1 },
  { "NV12", 3840, 2160, 2 },
  { "NV12", 64, 64, 0 },
  { "I420", 321, 241, 0 },
  { "NV12", 640, 480, 0 },
  { "RGB", 1278, 720, 0 },
  { "P010_10LE", 7680, 4320, 0 },
};

static const gchar *
verdict (gdouble value, gdouble target)
{
  return target <= 0 ? "" : value >= target ? "met" : "MISSED";
}

static void
run_row (const Case *test, guint index)
{
  g_autofree gchar *shape = g_strdup_printf (",format=%s,width=%d,height=%d", frames[index].format,
                       frames[index].width, frames[index].height),
                   *from = g_strconcat (test->from, shape, NULL),
                   *to = g_strconcat (test->to, shape, NULL);
  gboolean goes_up = g_str_equal (test->from, SYSTEM);
  guint target = frames[index].target;
  GstVideoInfo info;

  gst_video_info_set_format (&info, gst_video_format_from_string (frames[index].format),
      frames[index].width, frames[index].height);

  gdouble ours = bench_time_element (from, test->ours, to);
  gdouble bare =
      bench_time_copy (info.size, goes_up ? CUDARING_MEMORY_MAPPED : CUDARING_MEMORY_PRIVATE,
          goes_up ? CUDARING_MEMORY_PRIVATE : CUDARING_MEMORY_MAPPED);
  g_print ("%-8s %-14s %-9s %4dx%-4d %8.1f %8.1f %4.0f%% %-6s", test->name, test->what,
      frames[index].format, info.width, info.height, ours, bare, 100 * bare / ours,
      verdict (bare / ours, target > 0 ? test->share : 0));
  if (test->peer) {
    gdouble peer = bench_time_element (from, test->peer, to);

    g_print (" %8.1f %6.2f %s", peer, peer / ours, verdict (peer / ours, test->ratios[target]));
  } else if (test->share > 0) {
    gdouble both = bench_time_both_ways (info.size);

    g_print (" %8.1f %6.2f (bare copies both ways at once)", both, both / ours);
  }
  g_print ("\n");
}

int
main (int argc, char **argv)
{
  if (g_strcmp0 (argv[1], "--list") == 0) {
    for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
      if (i == 0 || !g_str_equal (cases[i].name, cases[i - 1].name))
        g_print ("%s\n", cases[i].name);
    }
    return 0;
  }
  if (!bench_has_gpu ()) {
    g_print ("transfers skipped: they need a GPU\n");
    return 0;
  }

  gst_init (NULL, NULL);
  g_print ("%-8s %-14s %-19s %8s %8s %5s %-6s %8s %6s\n", "case", "element", "frame", "us", "bare",
      "share", "", "peer", "ratio");
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    if (argc > 1 && !g_strv_contains ((const gchar *const *) argv + 1, cases[i].name))
      continue;
    for (guint frame = 0; frame < G_N_ELEMENTS (frames); frame++)
      run_row (&cases[i], frame);
  }
  return 0;
}
