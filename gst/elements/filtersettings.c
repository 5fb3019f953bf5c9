/* SPDX-License-Identifier: MIT */
#include "elements/filtersettings.h"

#include "elements/elements.h"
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

static_assert (N_PROPS == CUDARING_N_FILTER_SETTINGS + 1);

#define BIT(id) (1U << (id))

typedef struct {
  GValue values[N_PROPS];
  guint changed; /* a bit for each that has been set, and not yet passed on */
} Values;

struct CudaRingFilterSettings {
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

static GParamSpec *
crop_param (const gchar *name, const gchar *nick)
{
  return g_param_spec_int (name, nick, "Pixels to take off this side of the input", 0, G_MAXINT, 0,
      CUDARING_PARAM_PLAYING);
}

void
cudaring_filter_settings_install (GObjectClass *klass)
{
  static gsize types[4];
  GParamSpec *specs[N_PROPS] = {
    [PROP_METHOD] = g_param_spec_enum ("method", "Method", "How to resample",
        cudaring_register_enum (&types[0], "GstCudaRingMethod", methods), CUDARING_METHOD_ANTIALIAS,
        CUDARING_PARAM_PLAYING),
    [PROP_FIT] = g_param_spec_enum ("fit", "Fit", "What to do when the output has another shape",
        cudaring_register_enum (&types[1], "GstCudaRingFit", fits), CUDARING_FIT_STRETCH,
        CUDARING_PARAM_PLAYING),
    [PROP_PAD_COLOR] = g_param_spec_string ("pad-color", "Padding colour",
        "Red, green and blue from 0 to 255, for fit=letterbox", "114,114,114",
        CUDARING_PARAM_PLAYING),
    [PROP_CROP_LEFT] = crop_param ("crop-left", "Crop left"),
    [PROP_CROP_TOP] = crop_param ("crop-top", "Crop top"),
    [PROP_CROP_RIGHT] = crop_param ("crop-right", "Crop right"),
    [PROP_CROP_BOTTOM] = crop_param ("crop-bottom", "Crop bottom"),
    [PROP_LAYOUT] = g_param_spec_enum ("layout", "Layout", "The order of a tensor's dimensions",
        cudaring_register_enum (&types[2], "GstCudaRingLayout", layouts), FALSE,
        CUDARING_PARAM_READY),
    [PROP_CHANNEL_ORDER] =
        g_param_spec_enum ("channel-order", "Channel order", "The order of a tensor's channels",
            cudaring_register_enum (&types[3], "GstCudaRingChannelOrder", orders), FALSE,
            CUDARING_PARAM_READY),
    [PROP_MEAN] = g_param_spec_string ("mean", "Mean",
        "Subtracted from a tensor's floats, which run from 0 to 1: one number, or one a channel",
        "0", CUDARING_PARAM_READY),
    [PROP_STD] = g_param_spec_string ("std", "Standard deviation",
        "Divides a tensor's floats after that: one number, or one a channel", "1",
        CUDARING_PARAM_READY),
    [PROP_OPS] = g_param_spec_string ("ops", "Operations",
        "Built-in operations, such as \"balance(saturation=0), blur(sigma=2), sobel\"", NULL,
        CUDARING_PARAM_PLAYING),
    [PROP_CODE] = g_param_spec_string ("code", "Code",
        "C statements to run for each pixel, such as \"r = 1 - r;\"", NULL, CUDARING_PARAM_PLAYING),
    [PROP_LOCATION] = g_param_spec_string ("location", "Location",
        "A file of such statements, or the .cu, .ptx, .cubin or .fatbin file of `kernel`", NULL,
        CUDARING_PARAM_PLAYING),
    [PROP_PARAMS] = g_param_spec_string ("params", "Parameters",
        "Values for the code, such as \"gain=1.5, bias=0\"", NULL, CUDARING_PARAM_PLAYING),
    [PROP_KERNEL] = g_param_spec_string ("kernel", "Kernel",
        "The name of a whole __global__ function to run", NULL, CUDARING_PARAM_PLAYING),
    [PROP_IN_PLACE] = g_param_spec_boolean ("in-place", "In place",
        "Whether `kernel` gets one frame as its input and its output", FALSE,
        CUDARING_PARAM_PLAYING),
  };

  for (guint id = 1; id < N_PROPS; id++) {
    if (specs[id])
      g_object_class_install_property (klass, id, specs[id]);
  }
  g_object_class_override_property (klass, PROP_VIDEO_DIRECTION, "video-direction");
}

CudaRingFilterSettings *
cudaring_filter_settings_new (GObjectClass *klass)
{
  CudaRingFilterSettings *self = g_new0 (CudaRingFilterSettings, 1);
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
    g_value_init (&self->committed.values[id], specs[i]->value_type);
    g_value_init (&self->adopted.values[id], specs[i]->value_type);
  }
  return self;
}

void
cudaring_filter_settings_free (CudaRingFilterSettings *self)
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
cudaring_filter_settings_set (CudaRingFilterSettings *self, guint id, const GValue *value)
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
cudaring_filter_settings_get (CudaRingFilterSettings *self, guint id, GValue *value)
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
cudaring_filter_settings_commit (CudaRingFilterSettings *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  pass_on (&self->wanted, &self->committed);
}

CudaRingChange
cudaring_filter_settings_adopt (CudaRingFilterSettings *self, gboolean start)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->at_start = start;
  if (start) {
    self->wanted.changed = BIT (N_PROPS) - 2;
    pass_on (&self->wanted, &self->committed);
  }

  guint changed = pass_on (&self->committed, &self->adopted);
  return (changed % BIT (PROP_OPS) ? CUDARING_CHANGED_LOOK : 0) |
      (changed >= BIT (PROP_OPS) ? CUDARING_CHANGED_CHAIN : 0);
}

/* NULL if it is empty */
static const gchar *
text_of (const CudaRingFilterSettings *self, guint id)
{
  const gchar *text = g_value_get_string (&self->adopted.values[id]);

  return text && *text ? text : NULL;
}

static gboolean
get_triple (const CudaRingFilterSettings *self, guint id, const gchar *name, gfloat low,
    gfloat high, gfloat numbers[3], GError **error)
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

gboolean
cudaring_filter_settings_get_look (CudaRingFilterSettings *self, CudaRingLook *look, GError **error)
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

CudaRingChain *
cudaring_filter_settings_get_chain (CudaRingFilterSettings *self, GError **error)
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
