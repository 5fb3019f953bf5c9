/* SPDX-License-Identifier: MIT */
#include "cudaring/settings.h"

#include "cudaring/params.h"
#include "cudaring/report.h"
#include "kernel/syntax.h"
#include "kernel/text.h"
#include "ring/error.h"

enum {
  PROP_0,
  PROP_METHOD,
  PROP_FIT,
  PROP_PAD_COLOR,
  PROP_CROP_LEFT,
  PROP_CROP_TOP,
  PROP_CROP_RIGHT,
  PROP_CROP_BOTTOM,
  PROP_VIDEO_DIRECTION,
  PROP_LAYOUT,
  PROP_CHANNEL_ORDER,
  PROP_MEAN,
  PROP_STD,
  /* The rest make the chain. */
  PROP_OPS,
  PROP_CODE,
  PROP_LOCATION,
  PROP_PARAMS,
  PROP_KERNEL,
  PROP_IN_PLACE,
  N_PROPS
};

static_assert (N_PROPS == CUDARING_N_SETTINGS + 1);

#define BIT(id) (1U << (id))

typedef struct {
  GValue values[N_PROPS];
  guint changed; /* a bit for each that has been set, and not yet passed on */
} Values;

struct CudaRingSettings {
  GMutex lock;
  Values wanted, committed;

  /* The streaming thread's */
  Values adopted;
  gboolean at_start;
  CudaRingCode file;
  CudaRingChain *chain;
};

static const GEnumValue methods[] = {
  { CUDARING_METHOD_ANTIALIAS, "Bilinear, widened when shrinking, as Pillow's and torchvision's",
      "antialias" },
  { CUDARING_METHOD_BILINEAR, "Bilinear from four pixels, as OpenCV's INTER_LINEAR", "bilinear" },
  { CUDARING_METHOD_NEAREST, "The nearest pixel, and the nearest chroma sample", "nearest" },
  { CUDARING_METHOD_BICUBIC, "Bicubic, as Pillow's", "bicubic" },
  { CUDARING_METHOD_LANCZOS, "Lanczos with three lobes, as Pillow's", "lanczos" },
  { 0, NULL, NULL },
};

static const GEnumValue fits[] = {
  { CUDARING_FIT_STRETCH, "Fill the output with the whole picture", "stretch" },
  { CUDARING_FIT_LETTERBOX, "Keep the picture's shape, and pad it", "letterbox" },
  { CUDARING_FIT_CROP, "Keep the picture's shape, and cut off what does not fit", "crop" },
  { 0, NULL, NULL },
};

static const GEnumValue layouts[] = {
  { FALSE, "Channels, then rows, then columns", "nchw" },
  { TRUE, "Rows, then columns, then channels", "nhwc" },
  { 0, NULL, NULL },
};

static const GEnumValue orders[] = {
  { FALSE, "Red, green, blue", "rgb" },
  { TRUE, "Blue, green, red", "bgr" },
  { 0, NULL, NULL },
};

void
cudaring_settings_install (GObjectClass *klass, GParamFlags ready, GParamFlags playing)
{
  static gsize types[4];
  GParamSpec *specs[N_PROPS] = {
    [PROP_METHOD] = g_param_spec_enum ("method", "Method", "How to resample",
        cudaring_register_enum (&types[0], "GstCudaRingMethod", methods), CUDARING_METHOD_ANTIALIAS,
        playing),
    [PROP_FIT] = g_param_spec_enum ("fit", "Fit", "What to do when the output has another shape",
        cudaring_register_enum (&types[1], "GstCudaRingFit", fits), CUDARING_FIT_STRETCH, playing),
    [PROP_PAD_COLOR] = g_param_spec_string ("pad-color", "Padding colour",
        "Red, green and blue from 0 to 255, for fit=letterbox", "114,114,114", playing),
    [PROP_LAYOUT] = g_param_spec_enum ("layout", "Layout", "The order of a tensor's dimensions",
        cudaring_register_enum (&types[2], "GstCudaRingLayout", layouts), FALSE, ready),
    [PROP_CHANNEL_ORDER] =
        g_param_spec_enum ("channel-order", "Channel order", "The order of a tensor's channels",
            cudaring_register_enum (&types[3], "GstCudaRingChannelOrder", orders), FALSE, ready),
    [PROP_MEAN] = g_param_spec_string ("mean", "Mean",
        "Subtracted from a tensor's floats, which run from 0 to 1: one number, or one a channel",
        "0", ready),
    [PROP_STD] = g_param_spec_string ("std", "Standard deviation",
        "Divides a tensor's floats after that: one number, or one a channel", "1", ready),
    [PROP_OPS] = g_param_spec_string ("ops", "Operations",
        "Built-in operations, such as \"balance(saturation=0), blur(sigma=2), sobel\"", NULL,
        playing),
    [PROP_CODE] = g_param_spec_string ("code", "Code",
        "C statements to run for each pixel, such as \"r = 1 - r;\"", NULL, playing),
    [PROP_LOCATION] = g_param_spec_string ("location", "Location",
        "A file of such statements, or the .cu, .ptx, .cubin or .fatbin file of `kernel`", NULL,
        playing),
    [PROP_PARAMS] = g_param_spec_string (
        "params", "Parameters", "Values for the code, such as \"gain=1.5, bias=0\"", NULL, playing),
    [PROP_KERNEL] = g_param_spec_string (
        "kernel", "Kernel", "The name of a whole __global__ function to run", NULL, playing),
    [PROP_IN_PLACE] = g_param_spec_boolean ("in-place", "In place",
        "Whether `kernel` gets one frame as its input and its output", FALSE, playing),
  };

  for (guint id = 1; id < N_PROPS; id++) {
    if (specs[id])
      g_object_class_install_property (klass, id, specs[id]);
  }
}

void
cudaring_settings_install_framing (GObjectClass *klass)
{
  static const gchar *const names[][2] = { { "crop-left", "Crop left" }, { "crop-top", "Crop top" },
    { "crop-right", "Crop right" }, { "crop-bottom", "Crop bottom" } };

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    g_object_class_install_property (klass, PROP_CROP_LEFT + i,
        g_param_spec_int (names[i][0], names[i][1], "Pixels to take off this side of the input", 0,
            G_MAXINT, 0, CUDARING_PARAM_PLAYING));
  g_object_class_override_property (klass, PROP_VIDEO_DIRECTION, "video-direction");
}

CudaRingSettings *
cudaring_settings_new (GObjectClass *klass)
{
  CudaRingSettings *self = g_new0 (CudaRingSettings, 1);
  guint n_specs;
  g_autofree GParamSpec **specs = g_object_class_list_properties (klass, &n_specs);

  g_mutex_init (&self->lock);
  for (guint i = 0; i < n_specs; i++) {
    guint id = specs[i]->owner_type == GST_TYPE_VIDEO_DIRECTION ? PROP_VIDEO_DIRECTION
        : specs[i]->owner_type == G_OBJECT_CLASS_TYPE (klass)   ? specs[i]->param_id
                                                                : N_PROPS;

    if (id >= N_PROPS)
      continue;
    g_param_value_set_default (
        specs[i], g_value_init (&self->wanted.values[id], specs[i]->value_type));
  }
  for (guint id = 1; id < N_PROPS; id++) {
    GValue *value = &self->wanted.values[id];

    if (!G_IS_VALUE (value))
      g_value_init (
          value, id == PROP_VIDEO_DIRECTION ? GST_TYPE_VIDEO_ORIENTATION_METHOD : G_TYPE_INT);
    g_value_init (&self->committed.values[id], G_VALUE_TYPE (value));
    g_value_init (&self->adopted.values[id], G_VALUE_TYPE (value));
  }
  return self;
}

void
cudaring_settings_free (CudaRingSettings *self)
{
  for (guint id = 1; id < N_PROPS; id++) {
    g_value_unset (&self->wanted.values[id]);
    g_value_unset (&self->committed.values[id]);
    g_value_unset (&self->adopted.values[id]);
  }
  cudaring_code_clear (&self->file);
  g_clear_pointer (&self->chain, cudaring_chain_unref);
  g_mutex_clear (&self->lock);
  g_free (self);
}

void
cudaring_settings_set (CudaRingSettings *self, guint id, const GValue *value)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* g_value_copy() would share a string that the caller calls static, and may free. */
  if (G_VALUE_HOLDS_STRING (value))
    g_value_set_string (&self->wanted.values[id], g_value_get_string (value));
  else
    g_value_copy (value, &self->wanted.values[id]);
  self->wanted.changed |= BIT (id);
}

void
cudaring_settings_get (CudaRingSettings *self, guint id, GValue *value)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_value_copy (&self->wanted.values[id], value);
}

static guint
pass_on (Values *from, Values *to)
{
  guint changed = from->changed;

  for (guint id = 1; changed >> id; id++) {
    if (changed & BIT (id))
      g_value_copy (&from->values[id], &to->values[id]);
  }
  from->changed = 0;
  to->changed |= changed;
  return changed;
}

void
cudaring_settings_commit (CudaRingSettings *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  pass_on (&self->wanted, &self->committed);
}

/* Returns a bit for each that has changed. */
static guint
adopt (CudaRingSettings *self, gboolean start)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->at_start = start;
  if (start) {
    self->wanted.changed = BIT (N_PROPS) - 2;
    pass_on (&self->wanted, &self->committed);
  }

  return pass_on (&self->committed, &self->adopted);
}

/* NULL if it is empty */
static const gchar *
text_of (const CudaRingSettings *self, guint id)
{
  const gchar *text = g_value_get_string (&self->adopted.values[id]);

  return text && *text ? text : NULL;
}

static gboolean
get_triple (const CudaRingSettings *self, guint id, const gchar *name, gfloat low, gfloat high,
    gfloat numbers[3], GError **error)
{
  const gchar *text = text_of (self, id);

  if (!cudaring_parse_triple (text, numbers))
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "`%s` must be one number, or three with commas between them, not \"%s\".", name,
        text ? text : "");
  for (guint i = 0; i < 3; i++) {
    if (numbers[i] < low || numbers[i] > high)
      return cudaring_fail (error, CUDARING_ERROR_INVALID, "`%s` must be from %g to %g, not %g.",
          name, low, high, numbers[i]);
  }
  return TRUE;
}

static gboolean
get_look (CudaRingSettings *self, CudaRingLook *look, GError **error)
{
  const GValue *values = self->adopted.values;

  *look = (CudaRingLook){
    .framing = { .direction = g_value_get_enum (&values[PROP_VIDEO_DIRECTION]),
        .fit = g_value_get_enum (&values[PROP_FIT]) },
    .method = g_value_get_enum (&values[PROP_METHOD]),
    .tensor = { .channels_last = g_value_get_enum (&values[PROP_LAYOUT]),
        .bgr = g_value_get_enum (&values[PROP_CHANNEL_ORDER]) },
  };
  for (guint i = 0; i < 2; i++) {
    look->framing.crop_start[i] = g_value_get_int (&values[PROP_CROP_LEFT + i]);
    look->framing.crop_end[i] = g_value_get_int (&values[PROP_CROP_RIGHT + i]);
  }
  if (look->framing.direction == GST_VIDEO_ORIENTATION_CUSTOM)
    return cudaring_fail (error, CUDARING_ERROR_INVALID,
        "There is no video-direction=custom. Use ops=\"warp(matrix=[...])\".");
  if (!get_triple (self, PROP_PAD_COLOR, "pad-color", 0, 255, look->pad, error) ||
      !get_triple (self, PROP_MEAN, "mean", -1e6F, 1e6F, look->tensor.mean, error) ||
      !get_triple (self, PROP_STD, "std", 1e-6F, 1e6F, look->tensor.std, error))
    return FALSE;
  for (guint i = 0; i < 3; i++)
    look->pad[i] /= 255;
  return TRUE;
}

/* Borrowed. `location` is read only if it has been set since the last time. */
static CudaRingChain *
get_chain (CudaRingSettings *self, GError **error)
{
  const gchar *text = text_of (self, PROP_CODE), *location = text_of (self, PROP_LOCATION);
  g_auto (CudaRingCode)
      code = { .name = g_strdup ("code"), .text = text ? cudaring_text_clean (text) : NULL };
  CudaRingRecipe recipe = { text_of (self, PROP_OPS), text_of (self, PROP_PARAMS),
    text           ? &code
        : location ? &self->file
                   : NULL,
    text_of (self, PROP_KERNEL), g_value_get_boolean (&self->adopted.values[PROP_IN_PLACE]) };

  if (text && location) {
    cudaring_fail (
        error, CUDARING_ERROR_INVALID, "`code` and `location` are both set. Clear one of them.");
    return NULL;
  }
  /* Later, the code may be about to follow its parameters. */
  if (self->at_start && recipe.params && !recipe.code) {
    cudaring_fail (error, CUDARING_ERROR_INVALID,
        "`params` is for `code` or `location`. An operation's go in brackets, as in "
        "ops=\"blur(sigma=2)\".");
    return NULL;
  }
  if (self->adopted.changed & BIT (PROP_LOCATION)) {
    cudaring_code_clear (&self->file);
    if (location && !cudaring_code_load (&self->file, location, error))
      return NULL;
    self->adopted.changed &= ~BIT (PROP_LOCATION);
  }

  CudaRingChain *chain = cudaring_chain_new (&recipe, self->chain, error);
  if (chain) {
    g_clear_pointer (&self->chain, cudaring_chain_unref);
    self->chain = chain;
  }
  return chain;
}

/* Takes @fault. */
static gboolean
put_up_with (CudaRingConverter *converter, GError *fault, GError **error)
{
  if (!converter->proven) {
    g_propagate_error (error, fault);
    return FALSE;
  }
  cudaring_report_warning (converter->owner, CUDARING_KEEPS_RUNNING "%s", fault->message);
  g_error_free (fault);
  return TRUE;
}

gboolean
cudaring_settings_apply (
    CudaRingSettings *self, CudaRingConverter *converter, const gint size[2], GError **error)
{
  guint changed = adopt (self, converter->chain == NULL);
  GError *fault = NULL;
  CudaRingLook look;

  if (changed % BIT (PROP_OPS)) {
    if (get_look (self, &look, &fault) &&
        (!size || !converter->proven || cudaring_framing_check (&look.framing, size, &fault)))
      cudaring_converter_set_look (converter, &look);
    else if (!put_up_with (converter, g_steal_pointer (&fault), error))
      return FALSE;
  }
  if (changed < BIT (PROP_OPS))
    return TRUE;

  CudaRingChain *chain = get_chain (self, &fault);
  if (chain)
    cudaring_converter_set_chain (converter, chain);
  return chain || put_up_with (converter, fault, error);
}
