/* SPDX-License-Identifier: MIT */
/* cudaringfilter beside its peers. docs/performance.md has the method. Arguments name the cases to
 * run; with none, all that this machine can. */
#include "common.h"
#include "stopwatch.h"
#include "table.h"

#include <math.h>

#define HD ",width=1920,height=1080"
#define UHD ",width=3840,height=2160"
#define NV12 CUDA ",format=NV12"
#define RGBA CUDA ",format=RGBA"
#define MODEL "tensor/strided(memory:CUDAMemory),type=float16,dims=<1,3,640,640>"
#define N_SEEDED_PAIRS 50

static gdouble
time_filter (const gchar *in, const gchar *properties, const gchar *out)
{
  g_autofree gchar *element = g_strconcat ("cudaringfilter ", properties, NULL);

  return bench_time_element (in, element, out);
}

typedef struct {
  const gchar *job, *in, *properties, *out;
  gdouble target;
} Job;

static void
beside_upstream (const Job *jobs, guint n_jobs)
{
  for (const Job *job = jobs; job < jobs + n_jobs; job++) {
    const gchar *turn = strstr (job->properties, "video-direction");
    g_autofree gchar *peer = g_strconcat ("cudaconvertscale ", turn, NULL);

    bench_report (job->job, time_filter (job->in, job->properties, job->out), "cudaconvertscale",
        bench_time_element (job->in, peer, job->out), job->target);
  }
}

static void
run_colours (void)
{
  static const Job jobs[] = {
    { "4K NV12 to RGBA", NV12 UHD, "", RGBA, 1.8 },
    { "4K NV12 to RGBA, nearest", NV12 UHD, "method=nearest", RGBA, 2 },
    { "4K RGBA to NV12", RGBA UHD, "", NV12, 1.8 },
    { "4K RGBA to NV12, nearest", RGBA UHD, "method=nearest", NV12, 2 },
    { "1080p NV12 to RGBA", NV12 HD, "", RGBA, 1.5 },
    { "1080p RGBA to NV12", RGBA HD, "", NV12, 1.5 },
    { "8K NV12 to RGBA", NV12 ",width=7680,height=4320", "", RGBA, 1 },
    { "2561x1441 NV12 to RGB", NV12 ",width=2561,height=1441", "", CUDA ",format=RGB", 1 },
    { "64x64 NV12 to RGBA", NV12 ",width=64,height=64", "", RGBA, 1 },
  };

  beside_upstream (jobs, G_N_ELEMENTS (jobs));
}

static void
run_scaling (void)
{
  static const Job jobs[] = {
    { "4K NV12 to 1080p, bilinear", NV12 UHD, "method=bilinear", NV12 HD, 1 },
    { "4K NV12 to 1080p RGBA, bilinear", NV12 UHD, "method=bilinear", RGBA HD, 1 },
    { "4K RGBA to 1080p NV12, bilinear", RGBA UHD, "method=bilinear", NV12 HD, 1 },
    { "4K NV12 to 640x640 RGBP, bilinear", NV12 UHD, "method=bilinear",
        CUDA ",format=RGBP,width=640,height=640", 1 },
    { "1080p NV12 to 720p, bilinear", NV12 HD, "method=bilinear", NV12 ",width=1280,height=720",
        1 },
    { "1080p NV12 to 4K, bilinear", NV12 HD, "method=bilinear", NV12 UHD, 1 },
    { "1080p NV12 to 4K RGBA, bilinear", NV12 HD, "method=bilinear", RGBA UHD, 1 },
    { "4K NV12 turned", NV12 UHD, "video-direction=90r", NV12, 1 },
    { "4K RGBA turned", RGBA UHD, "video-direction=90r", RGBA, 1 },
    { "4K RGBA mirrored", RGBA UHD, "video-direction=horiz", RGBA, 1 },
    /* Upstream has only the one method. */
    { "4K NV12 to 1080p, antialias", NV12 UHD, "", NV12 HD, 0 },
    { "4K NV12 to 1080p RGBA, lanczos", NV12 UHD, "method=lanczos", RGBA HD, 0 },
  };

  beside_upstream (jobs, G_N_ELEMENTS (jobs));
}

/* Each of upstream's formats once as input and once as output, and then seeded pairs */
static void
run_pairs (void)
{
  g_autoptr (GstElement) upstream =
      gst_object_ref_sink (gst_element_factory_make ("cudaconvertscale", NULL));
  g_autoptr (GstCaps) caps = gst_pad_get_pad_template_caps (upstream->sinkpads->data);
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  const GValue *formats = gst_structure_get_value (gst_caps_get_structure (caps, 0), "format");
  gint n = (gint) gst_value_list_get_size (formats);
  gdouble sum = 0, worst = INFINITY;

  g_assert (n > 11);

  for (gint i = 0; i < n + N_SEEDED_PAIRS; i++) {
    gint one = i < n ? i : g_rand_int_range (random, 0, n),
         other = (one + (i < n ? 11 : g_rand_int_range (random, 1, n))) % n;
    const gchar *from = g_value_get_string (gst_value_list_get_value (formats, one)),
                *to = g_value_get_string (gst_value_list_get_value (formats, other));
    g_autofree gchar *in = g_strconcat (CUDA UHD ",format=", from, NULL),
                     *out = g_strconcat (CUDA ",format=", to, NULL);
    g_autofree gchar *job = g_strdup_printf ("4K %s to %s", from, to);
    gdouble ours = time_filter (in, "", out),
            theirs = bench_time_element (in, "cudaconvertscale", out);

    bench_report (job, ours, "cudaconvertscale", theirs, 0);
    sum += log (theirs / ours);
    worst = MIN (worst, theirs / ours);
  }
  g_print ("%-89s", "The worst of these");
  bench_print_verdict (worst, 1);
  g_print ("%-89s", "Their geometric mean");
  bench_print_verdict (exp (sum / (n + N_SEEDED_PAIRS)), 1.5);
}

static void
beside_python (GStrv lines, const gchar *key, const Job *job)
{
  bench_report_beside (
      job->job, time_filter (job->in, job->properties, job->out), lines, key, job->target);
}

static void
run_tensors (void)
{
  g_auto (GStrv) peers = bench_ask_python ("tensors");

  beside_python (peers, "tensor-1080p",
      &(Job){ "1080p NV12 to a letterboxed tensor", NV12 HD, "fit=letterbox", MODEL, 2 });
  beside_python (peers, "tensor-4K",
      &(Job){ "4K NV12 to a letterboxed tensor", NV12 UHD, "fit=letterbox", MODEL, 2 });
}

static void
run_points (void)
{
  static const gchar *const jobs[][2] = {
    { "Five point operations on 4K RGBA",
        "ops=\"balance(saturation=1.2, hue=0.1), gamma(gamma=1.5), invert, balance(contrast=1.1), "
        "threshold\"" },
    { "A user's code on 4K RGBA",
        "params=gain=1.5 code=\"float d = (x - width / 2.0f) / width; r *= gain; g = 1 - g; b *= 1 "
        "- d * d;\"" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (jobs); i++)
    bench_report (jobs[i][0], time_filter (RGBA UHD, jobs[i][1], RGBA), "a copy on the GPU",
        bench_time_copy ((gsize) 3840 * 2160 * 4, CUDARING_MEMORY_PRIVATE, CUDARING_MEMORY_PRIVATE),
        1 / 1.15);
}

static void
run_neighbours (void)
{
  static const gchar *const jobs[][3] = {
    { "blur-1", "Blur of sigma 1 on 4K RGBA", "ops=\"blur(sigma=1)\"" },
    { "blur-2", "Blur of sigma 2 on 4K RGBA", "ops=\"blur(sigma=2)\"" },
    { "blur-5", "Blur of sigma 5 on 4K RGBA", "ops=\"blur(sigma=5)\"" },
    { "blur-10", "Blur of sigma 10 on 4K RGBA", "ops=\"blur(sigma=10)\"" },
    { "sobel", "Sobel on 4K RGBA", "ops=sobel" },
    { "sobel-half", "Sobel on 4K RGBA", "ops=sobel" },
    { "median", "Median on 4K RGBA", "ops=median" },
    { "warp", "Warp on 4K RGBA",
        "ops=\"warp(matrix=[0.95, 0.05, 20, -0.04, 0.97, 60, -1e-5, 1e-5, 1])\"" },
  };
  g_auto (GStrv) peers = bench_ask_python ("operations");

  for (guint i = 0; i < G_N_ELEMENTS (jobs); i++)
    beside_python (peers, jobs[i][0], &(Job){ jobs[i][1], RGBA UHD, jobs[i][2], RGBA, 1 });
}

static void
run_start (void)
{
  gdouble time = bench_time_first_frame ("cudaringtestsrc num-buffers=1 ! " NV12 HD
                                         " ! cudaringfilter fit=letterbox ops=invert ! " MODEL);

  g_print (
      "%-44s %9.1f  %-23s %9.1f", "First frame, with a warm cache", time, "the limit", 20000.0);
  bench_print_verdict (20000 / time, 1);
}

static void
warm_cache (void)
{
  bench_time_first_frame ("cudaringtestsrc num-buffers=1 ! " NV12 HD
                          " ! cudaringfilter fit=letterbox ops=invert ! " MODEL);
}

static void
run_cpu (void)
{
  static const gchar *const pairs[][2] = { { "NV12", "RGBA" }, { "NV12", "RGB" },
    { "I420", "BGRx" }, { "YUY2", "BGR" }, { "P010_10LE", "RGBA" }, { "RGBA", "NV12" },
    { "RGB", "I420" }, { "NV12", "I420" }, { "YUY2", "I420" }, { "P010_10LE", "NV12" },
    { "NV12", "GRAY8" }, { "RGB", "BGRx" }, { "NV12", "NV12,width=1280,height=720" },
    { "NV12", "RGB,width=640,height=360" }, { "RGBA", "RGBA,width=1280,height=720" } };
  gdouble sum = 0;

  g_setenv ("CUDARING_DEVICE", "host", TRUE);
  for (guint i = 0; i < G_N_ELEMENTS (pairs); i++) {
    g_autofree gchar *in = g_strconcat ("video/x-raw" HD ",format=", pairs[i][0], NULL),
                     *out = g_strconcat ("video/x-raw,format=", pairs[i][1], NULL);
    g_autofree gchar *job = g_strdup_printf ("%s to %s", pairs[i][0], pairs[i][1]);
    gdouble ours = time_filter (in, "method=bilinear", out);
    gdouble alone = bench_time_element (in, "videoconvertscale dither=none", out);
    gdouble threaded = bench_time_element (in, "videoconvertscale dither=none n-threads=0", out);

    bench_report (job, ours, "videoconvertscale", MIN (alone, threaded), 0);
    sum += log (MIN (alone, threaded) / ours);
  }
  g_print ("%-89s", "Their geometric mean");
  bench_print_verdict (exp (sum / (gdouble) G_N_ELEMENTS (pairs)), 1);
}

static const BenchCase cases[] = {
  { "colours", TRUE, run_colours, NULL },
  { "pairs", TRUE, run_pairs, NULL },
  { "scaling", TRUE, run_scaling, NULL },
  { "tensors", TRUE, run_tensors, NULL },
  { "points", TRUE, run_points, NULL },
  { "neighbours", TRUE, run_neighbours, NULL },
  { "start", TRUE, run_start, warm_cache },
  { "cpu", FALSE, run_cpu, NULL },
};

int
main (int argc, char **argv)
{
  return bench_run_cases (cases, G_N_ELEMENTS (cases), argv, "us/frame");
}
