/* SPDX-License-Identifier: MIT */
#include "kernel/generator.h"

#include "kernel/text.h"

/* On one multiprocessor */
#define REGISTERS 65536

static void
append_number (GString *text, gdouble number)
{
  gchar digits[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append (text, g_ascii_dtostr (digits, sizeof digits, number));
}

static void
define_int (GString *text, const gchar *prefix, const gchar *name, gint value)
{
  g_string_append_printf (text, "#define %s%s %d\n", prefix, name, value);
}

static void
define_real (GString *text, const gchar *prefix, const gchar *name, gdouble value)
{
  g_string_append_printf (text, "#define %s%s ((double) ", prefix, name);
  append_number (text, value);
  g_string_append (text, ")\n");
}

static void
append_list (GString *text, const gdouble *values, guint n)
{
  for (guint i = 0; i < n; i++) {
    g_string_append (text, i ? ", " : "");
    append_number (text, values[i]);
  }
}

/* A macro that takes a component or a plane */
static void
define_table (GString *text, const gchar *prefix, const gchar *name, const gdouble values[4])
{
  g_string_append_printf (text, "#define %s%s(i) PICK (i, ", prefix, name);
  append_list (text, values, 4);
  g_string_append (text, ")\n");
}

#define TABLE(name, value) \
  do { \
    gdouble values[4]; \
    for (guint i = 0; i < 4; i++) \
      values[i] = (value); \
    define_table (text, prefix, name, values); \
  } while (0)

static void
define_end (
    GString *text, const gchar *prefix, const CudaRingEnd *end, gboolean is_read, gboolean raw_yuv)
{
  const CudaRingFormat *format = &end->format;
  const CudaRingComponent *c = format->components;
  guint n_planes = 0, max_step = 0;
  CudaRingUnit units[4];

  for (guint i = 0; i < 4; i++) {
    units[i] = cudaring_format_get_unit (format, i);
    n_planes = units[i].bytes ? i + 1 : n_planes;
    max_step = MAX (max_step, units[i].bytes);
  }
  TABLE ("HAS", c[i].depth > 0);
  TABLE ("PLANE", c[i].depth ? c[i].plane : 0);
  TABLE ("STEP", c[i].depth ? c[i].step : 1);
  TABLE ("BIT", c[i].depth ? c[i].bit : 0);
  TABLE ("DEPTH", c[i].depth ? c[i].depth : 8);
  TABLE ("SCALE", !c[i].depth ? 1 : is_read ? 1 / c[i].scale : c[i].scale);
  TABLE ("OFFSET", !c[i].depth ? 0 : is_read ? (0 - c[i].offset) / c[i].scale : c[i].offset);
  TABLE ("UNIT", units[i].bytes);
  TABLE ("WIDE", units[i].sub[0]);
  TABLE ("TALL", units[i].sub[1]);
  TABLE ("ALIGN", end->alignment[i]);
  define_int (text, prefix, "PLANES", (gint) n_planes);
  define_int (text, prefix, "MAX_STEP", (gint) max_step);
  define_int (text, prefix, "SUB_X", (gint) format->sub[0]);
  define_int (text, prefix, "SUB_Y", (gint) format->sub[1]);
  define_int (text, prefix, "SITE_X", end->sites[0]);
  define_int (text, prefix, "SITE_Y", end->sites[1]);

  if (!raw_yuv && format->family != CUDARING_FAMILY_RGB) {
    gdouble kr, kb;

    cudaring_colour_get_weights (format, &kr, &kb);
    define_real (text, prefix, "KR", kr);
    define_real (text, prefix, "KB", kb);
  }
}

static void
define_curve (GString *text, const gchar *prefix, const CudaRingCurve *curve)
{
  define_real (text, prefix, "GAMMA", curve->gamma);
  define_real (text, prefix, "LIFT", curve->lift);
  define_real (text, prefix, "KNEE", curve->knee);
  define_real (text, prefix, "SLOPE", curve->slope);
}

static gboolean
has_padding (const CudaRingAxis *axis)
{
  return axis->first > 0 || axis->end < axis->size;
}

static void
define_pass (GString *text, const CudaRingPass *pass, gboolean on_gpu)
{
  const CudaRingFormat *in = &pass->in.format, *out = &pass->out.format;
  const CudaRingShape *shape = &pass->shape;
  /* Checks for a ragged edge cost the host nothing, so there one kernel serves every size. */
  const struct {
    const gchar *name;
    gint value;
  } constants[] = {
    { "IN_CLAMPS",
        !pass->raw_yuv && in->family != CUDARING_FAMILY_YUV &&
            in->colorimetry.range == GST_VIDEO_COLOR_RANGE_16_235 },
    { "IN_RAGGED", !on_gpu || pass->roams || in->size[0] % shape->read[0] != 0 },
    { "IN_NARROW", pass->roams || in->size[0] < 5 },
    { "OUT_RAGGED", !on_gpu || out->size[0] % shape->cell[0] != 0 },
    { "OUT_RAGGED_Y", !on_gpu || out->size[1] % shape->cell[1] != 0 },
    { "OUT_ODD", (out->size[0] & (gint) out->sub[0]) || (out->size[1] & (gint) out->sub[1]) },
    { "OUT_TYPE", out->type },
    { "OUT_OPAQUE", out->opaque },
    { "OUT_SHARED", pass->shares_plane },
    { "RAW_YUV", pass->raw_yuv },
    { "KEEP_X", pass->keeps[0] },
    { "KEEP_Y", pass->keeps[1] },
    { "OPERATES",
        pass->n_stages > 0 || pass->has_gamut ||
            (!pass->raw_yuv && out->family != CUDARING_FAMILY_RGB) },
    { "TAPS_U", shape->taps[0] },
    { "TAPS_V", shape->taps[1] },
    { "BATCH", shape->batch },
    { "KEPT_STEPS", shape->kept_steps },

    { "READ_ODD", shape->reads_odd },
    { "RUNS_OVER", on_gpu && pass->samples },
    { "CUDARING_BATCHED", pass->is_batched },
    { "TURNS", pass->turns },
    { "PADS", pass->roams || has_padding (&pass->axes[0]) || has_padding (&pass->axes[1]) },
    { "CHUNKED", shape->chunked },
    { "CELL_W", shape->cell[0] },
    { "CELL_H", shape->cell[1] },
    { "READ_W", shape->read[0] },
    { "READ_H", shape->read[1] },
    { "GROUPS", shape->groups },
    { "MIN_BLOCKS",
        shape->max_registers ? (gint) (REGISTERS / shape->max_registers / shape->threads) : 1 },
    { "BLOCK_W", (gint) shape->block_width },
    { "SPAN", shape->span },
    { "MAX_TILE_U", shape->max_tile_u },
    { "THREADS", (gint) shape->threads },
  };

  for (guint i = 0; i < G_N_ELEMENTS (constants); i++)
    define_int (text, "", constants[i].name, constants[i].value);
  define_end (text, "IN_", &pass->in, TRUE, pass->raw_yuv);
  define_end (text, "OUT_", &pass->out, FALSE, pass->raw_yuv);
  if (pass->has_gamut) {
    define_curve (text, "IN_", &pass->gamut.in);
    define_curve (text, "OUT_", &pass->gamut.out);
    g_string_append (text, "#define GAMUT ");
    append_list (text, (const gdouble *) pass->gamut.matrix, 9);
    g_string_append_c (text, '\n');
  }
}

static void
append_file (GString *text, const gchar *name)
{
  g_string_append_printf (text, "#line 1 \"%s\"\n%s", name, cudaring_text_get_builtin (name));
}

static void
append_caller (GString *text, const gchar *name, guint first, guint end)
{
  g_string_append_printf (text, "STAGE (%s) {", name);
  for (guint i = first; i < end; i++)
    g_string_append_printf (text, " RUN_STAGE (stage_%u)", i);
  g_string_append (text, " return cudaring_in; }\n");
}

static const CudaRingStage *
stage_of (const CudaRingPass *pass, const CudaRingChain *chain, guint index)
{
  return &g_array_index (chain->stages, CudaRingStage, pass->first_stage + index);
}

static void
append_batch (GString *text, const CudaRingPass *pass)
{
  define_int (text, "CUDARING_", "ROAMS", pass->roams);
  if (pass->roams) {
    define_int (text, "CUDARING_", "METHOD", pass->axes[0].method);
    g_string_append (text, "typedef float Real;\n");
    append_file (text, "engine/weights.h");
  }
  append_file (text, "engine/batch.h");
}

/* All but the stages themselves */
static void
append_engine (GString *text, const CudaRingPass *pass, const CudaRingChain *chain, gboolean on_gpu)
{
  static const gchar *const files[] = { "engine/pixels.h", "engine/colour.h", "engine/load.h",
    "engine/store.h", "engine/operate.h" };
  gboolean has_laps = pass->samples && stage_of (pass, chain, pass->n_before_sampler)->laps;

  define_pass (text, pass, on_gpu);
  define_int (text, "", "HAS_LAPS", has_laps);
  for (guint i = 0; i < G_N_ELEMENTS (files); i++)
    append_file (text, files[i]);
  if (pass->resamples)
    append_file (text, "engine/resample.h");
  append_file (text,
      !pass->resamples         ? "engine/direct.h"
          : pass->shape.groups ? "engine/tiles.h"
                               : "engine/gather.h");

  if (pass->is_batched)
    append_batch (text, pass);

  for (guint i = 0; i < pass->n_stages; i++)
    g_string_append_printf (text, "STAGE (stage_%u);\n", i);
  append_caller (text, "operate", has_laps ? pass->n_before_sampler + 1 : 0, pass->n_stages);
  append_caller (text, "operate_first", 0, pass->samples ? pass->n_before_sampler : 0);
}

static void
append_stage (GString *text, const CudaRingStage *stage, guint index)
{
  g_string_append (text, "#line 1 \"params\"\n");
  if (stage->laps)
    g_string_append_printf (text,
        "INLINE int count_laps (const CudaRingArgs *cudaring) { BEGIN_STAGE { %s\n"
        "#line 1 \"#pragma laps\"\nreturn (int) ceilf (%s); } }\n"
        "#define total (*cudaring_total)\nLAP_STAGE",
        stage->params, stage->laps);
  else
    g_string_append_printf (text, "STAGE (stage_%u)", index);
  g_string_append_printf (text,
      " { BEGIN_STAGE %s %s { BEGIN_CODE\n#define return return STAGE_RESULT\n%s\nreturn; } "
      "}\n#undef return\n#undef total\n",
      stage->uses_previous ? "DECLARE_PREVIOUS" : "", stage->params, stage->code);
}

/* Two copies of the engine, each with its own constants */
static void
append_twins (GString *text, const CudaRingPass *passes, const CudaRingChain *chain)
{
  g_autoptr (GRegex) definition =
      g_regex_new ("^#define (\\w+)", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
  g_autoptr (GString) first = g_string_new ("namespace luma_pass {\n");
  g_autoptr (GMatchInfo) match = NULL;

  append_engine (first, &passes[0], chain, TRUE);
  g_string_append (text, first->str);
  for (g_regex_match (definition, first->str, 0, &match); g_match_info_matches (match);
      g_match_info_next (match, NULL)) {
    g_autofree gchar *name = g_match_info_fetch (match, 1);

    g_string_append_printf (text, "#undef %s\n", name);
  }
  g_string_append (text, "}\nnamespace chroma_pass {\n");
  append_engine (text, &passes[1], chain, TRUE);
  g_string_append (text, "}\nTWO_PASSES (luma_pass, chroma_pass)\n");
}

gchar *
cudaring_generate (const CudaRingPass *pass, const CudaRingChain *chain, gboolean on_gpu)
{
  GString *text = g_string_sized_new (48 << 10);

  append_file (text, "cudaring-kernel.h");
  append_file (text, "engine/args.h");
  append_file (text, "engine/device.h");
  if (pass->has_twin) {
    append_twins (text, pass, chain);
    return g_string_free (text, FALSE);
  }
  append_engine (text, pass, chain, on_gpu);
  g_string_append (text,
      pass->is_batched ? "ONE_PASS (CudaRingBatch, BatchShared, run_batch)\n"
                       : "ONE_PASS (CudaRingArgs, Shared, run_block)\n");

  /* Users' code comes last, where its macros and its mistakes cannot reach the engine. */
  for (guint i = 0; i < pass->n_stages; i++)
    append_stage (text, stage_of (pass, chain, i), i);
  return g_string_free (text, FALSE);
}
