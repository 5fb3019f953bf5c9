/* SPDX-License-Identifier: MIT */
#include "cudaring/batcher.h"

#include "cudaring/gstcudaringmeta.h"
#include "cudaring/input.h"
#include "cudaring/remap.h"
#include "cudaring/rows.h"
#include "ring/error.h"
#include "ring/wait.h"

/* A source is forgotten, with its memory, when it has been absent for both of these. */
#define MAX_ABSENT_BATCHES 256
#define MAX_ABSENT_TIME (60 * CUDARING_SECOND)

typedef struct {
  CudaRingInput input;
  gint64 n_frames;
  guint n_held;
  guint64 last_batch, last_time;
} Source;

typedef struct {
  Source *source;
  GstBuffer *buffer;
  gint64 number;
  gboolean restarts;
  gdouble seconds;
  GstClockTime time;
  guint64 since;
  guint n_rows; /* that are yet to be drawn */
  CudaRingReading reading;
} Waiting;

struct CudaRingBatcher {
  CudaRingConverter *converter;
  CudaRingSettings *settings;
  CudaRingBatcherOptions options;
  guint size; /* in rows */
  guint64 n_batches;
  GHashTable *sources; /* by name */

  GArray *rows; /* those that are drawn, and then those of the frames that wait */
  guint n_drawn;
  GQueue waiting, kept;
  gboolean is_crowded, has_failed;

  /* The open batch */
  GstBuffer *batch, *staged; /* the latter if the device cannot write to the former */
  GstClockTime time;
  guint64 since;
};

static void
source_free (gpointer source)
{
  cudaring_input_clear (&((Source *) source)->input);
  g_free (source);
}

static void
waiting_free (gpointer data)
{
  Waiting *frame = data;

  cudaring_reading_clear (&frame->reading);
  gst_buffer_unref (frame->buffer);
  frame->source->n_held--;
  g_free (frame);
}

static gboolean
check_chain (const CudaRingChain *chain, const CudaRingBatcherOptions *options, GError **error)
{
  for (guint i = 0; options->takes_regions && i < chain->stages->len; i++) {
    if (g_array_index (chain->stages, CudaRingStage, i).uses_previous)
      return cudaring_fail (error, CUDARING_ERROR_INVALID,
          "A region has no previous frame, so with `regions` there is no `previous` or "
          "`difference`. Run them in a cudaringfilter before.");
  }
  return TRUE;
}

CudaRingBatcher *
cudaring_batcher_new (CudaRingConverter *converter, CudaRingSettings *settings,
    const CudaRingBatcherOptions *options, GError **error)
{
  if (!cudaring_settings_apply (settings, converter, NULL, error) ||
      !check_chain (converter->chain, options, error))
    return NULL;

  CudaRingBatcher *self = g_new (CudaRingBatcher, 1);
  *self = (CudaRingBatcher){ converter, settings, *options, .size = 1,
    .sources = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, source_free),
    .rows = g_array_new (FALSE, FALSE, sizeof (GstCudaRingRow)), .time = GST_CLOCK_TIME_NONE,
    .since = G_MAXUINT64 };
  return self;
}

static void
note_times (gpointer data, gpointer batcher)
{
  const Waiting *frame = data;
  CudaRingBatcher *self = batcher;

  self->time = MIN (self->time, frame->time);
  self->since = MIN (self->since, frame->since);
}

/* The rows that were not drawn begin the next. */
static void
close_batch (CudaRingBatcher *self)
{
  gst_clear_buffer (&self->batch);
  gst_clear_buffer (&self->staged);
  g_queue_clear_full (&self->kept, waiting_free);
  if (self->n_drawn > 0)
    g_array_remove_range (self->rows, 0, self->n_drawn);
  self->n_drawn = 0;
  self->is_crowded = FALSE;
  self->time = GST_CLOCK_TIME_NONE;
  self->since = G_MAXUINT64;
  g_queue_foreach (&self->waiting, note_times, self);
}

void
cudaring_batcher_flush (CudaRingBatcher *self)
{
  CudaRingConverter *converter = self->converter;

  /* Nobody will wait for what is queued to write a batch that never leaves. */
  if (self->batch)
    cudaring_device_sync (converter->device, converter->stream, NULL);
  g_queue_clear_full (&self->waiting, waiting_free);
  self->n_drawn = self->rows->len;
  self->has_failed = FALSE;
  close_batch (self);
}

void
cudaring_batcher_free (CudaRingBatcher *self)
{
  cudaring_batcher_flush (self);
  g_hash_table_unref (self->sources);
  g_array_unref (self->rows);
  g_free (self);
}

gboolean
cudaring_batcher_is_begun (const CudaRingBatcher *self)
{
  return self->batch != NULL;
}

gboolean
cudaring_batcher_set_caps (CudaRingBatcher *self, GstCaps *caps, GError **error)
{
  CudaRingFormat format;

  if (!cudaring_converter_set_caps (self->converter, caps, error) ||
      !cudaring_converter_get_format (self->converter, &format, &self->size, error))
    return FALSE;
  if (MAX (format.size[0], format.size[1]) > CUDARING_MAX_SIDE)
    return cudaring_fail (
        error, CUDARING_ERROR_INVALID, "A row may have up to %d pixels a side.", CUDARING_MAX_SIDE);
  return self->size <= GST_CUDA_RING_MAX_ROWS ||
      cudaring_fail (error, CUDARING_ERROR_INVALID, "A batch has up to %d rows, not %u.",
          GST_CUDA_RING_MAX_ROWS, self->size);
}

guint
cudaring_batcher_count (const CudaRingBatcher *self)
{
  return self->rows->len;
}

gboolean
cudaring_batcher_has_failed (const CudaRingBatcher *self)
{
  return self->has_failed;
}

gboolean
cudaring_batcher_is_empty (const CudaRingBatcher *self)
{
  return self->rows->len == 0;
}

gboolean
cudaring_batcher_is_full (const CudaRingBatcher *self)
{
  return self->rows->len >= self->size || self->is_crowded;
}

guint64
cudaring_batcher_get_since (const CudaRingBatcher *self)
{
  return self->since;
}

static gsize
row_size (const CudaRingBatcher *self)
{
  return self->converter->out.info.size / self->size;
}

/* The settings hold for a whole batch. */
static gboolean
begin_batch (CudaRingBatcher *self, GError **error)
{
  CudaRingConverter *converter = self->converter;
  g_autoptr (GError) fault = NULL;

  if (!cudaring_settings_apply (self->settings, converter, NULL, error))
    return FALSE;
  if (converter->chain != converter->proven &&
      !check_chain (converter->chain, &self->options, &fault) &&
      !cudaring_converter_fall_back (converter, fault, error))
    return FALSE;
  self->batch = self->options.acquire (self->options.user_data, error);

  GstBuffer *near = self->batch ? cudaring_converter_stage (converter, &converter->out,
                                      &converter->out.info, self->batch, error)
                                : NULL;
  self->staged = near != self->batch ? near : NULL;
  return near != NULL;
}

static gboolean
queue_rows (CudaRingBatcher *self, Waiting *frame, guint8 *tensor, GError **error)
{
  CudaRingInput *input = &frame->source->input;

  if (frame->restarts)
    cudaring_input_flush (input);
  input->n_frames = frame->number;
  if (!cudaring_input_update (input, frame->buffer, error) ||
      !cudaring_input_read (input, frame->buffer, &frame->reading, error))
    return FALSE;

  for (; frame->n_rows > 0 && self->n_drawn < self->size; frame->n_rows--, self->n_drawn++) {
    GstCudaRingRow *row = &g_array_index (self->rows, GstCudaRingRow, self->n_drawn);
    CudaRingBox region = cudaring_box_from_rectangle (&row->source);
    CudaRingImage target;

    cudaring_format_lay_out (&input->job.out, tensor + self->n_drawn * row_size (self), &target);
    if (!cudaring_input_draw (input, &frame->reading, &region, &target, frame->seconds, error))
      return FALSE;
    cudaring_geometry_get_map (&input->job.geometry, row->matrix, &row->picture, &row->source);
  }
  return TRUE;
}

/* Lets go of the frames whose rows are all on the stream. Those that need a fence share one. */
static void
release_drawn (CudaRingBatcher *self)
{
  const CudaRingConverter *converter = self->converter;
  g_autoptr (GstBufferList) held = gst_buffer_list_new ();

  for (Waiting *frame; (frame = g_queue_peek_head (&self->waiting)) && frame->reading.buffer;) {
    if (converter->device->context && !frame->reading.copy &&
        cudaring_buffer_needs_holding (frame->buffer, converter->device, converter->stream))
      gst_buffer_list_add (held, gst_buffer_ref (frame->buffer));
    cudaring_reading_clear (&frame->reading);
    if (frame->n_rows > 0)
      break;
    g_queue_pop_head (&self->waiting);
    if (self->options.keeps_frames)
      g_queue_push_tail (&self->kept, frame);
    else
      waiting_free (frame);
  }
  if (gst_buffer_list_length (held) > 0)
    cudaring_hold_until_read (held, converter->fences, converter->device, converter->stream);
}

/* Draws the rows that wait, as far as they fit. @is_last clears the rest, and hands the tensor
 * over.
 */
static gboolean
draw (CudaRingBatcher *self, gboolean is_last, GError **error)
{
  CudaRingConverter *converter = self->converter;
  g_auto (CudaRingSurface) target = {};
  gboolean begins = !self->batch;

  self->has_failed = TRUE;
  if ((begins && !begin_batch (self, error)) ||
      !cudaring_surface_map (&target, self->staged ? self->staged : self->batch,
          &converter->out.info, GST_MAP_WRITE, error) ||
      (begins && !cudaring_converter_await_target (converter, &target, error)))
    return FALSE;

  for (GList *link = self->waiting.head; link && self->n_drawn < self->size; link = link->next) {
    if (!queue_rows (self, link->data, target.data, error)) {
      cudaring_launcher_discard (converter->launcher);
      return FALSE;
    }
  }
  if (!cudaring_launcher_flush (converter->launcher, error))
    return FALSE;

  if (is_last &&
      (!cudaring_device_clear (converter->device, converter->stream,
           target.data + self->n_drawn * row_size (self),
           (self->size - self->n_drawn) * row_size (self), error) ||
          !cudaring_converter_hand_over (converter, &target, error)))
    return FALSE;
  release_drawn (self);
  self->has_failed = FALSE;
  return TRUE;
}

static Source *
get_source (CudaRingBatcher *self, const gchar *name)
{
  Source *source = g_hash_table_lookup (self->sources, name);

  if (!source) {
    source = g_new0 (Source, 1);
    cudaring_input_init (&source->input, self->converter);
    source->input.job.is_batched = TRUE;
    source->input.job.roams = self->options.takes_regions;
    g_hash_table_insert (self->sources, g_strdup (name), source);
  }
  source->last_batch = self->n_batches;
  source->last_time = cudaring_now ();
  return source;
}

static gboolean
check_caps (const CudaRingArrival *arrival, GError **error)
{
  const gchar *name =
      gst_structure_get_string (gst_caps_get_structure (arrival->caps, 0), "format");
  GstVideoFormat format = name ? gst_video_format_from_string (name) : GST_VIDEO_FORMAT_UNKNOWN;

  if (!cudaring_caps_are_tensor (arrival->caps) &&
      (cudaring_format_is_for_cuda (format) || cudaring_format_is_only_ours (format)))
    return TRUE;
  return cudaring_fail (error, CUDARING_ERROR_INVALID,
      "A batch takes video in the formats of cudaringfilter, and \"%s\" has %s. Leave it out, or "
      "convert it before its sink.",
      arrival->source, name ? name : "tensors");
}

/* Frames that wait are drawn with the caps that they came with. */
static gboolean
follow_caps (CudaRingBatcher *self, Source *source, const CudaRingArrival *arrival, GError **error)
{
  GstCaps *old = source->input.side.caps;

  if (old && (old == arrival->caps || gst_caps_is_equal (old, arrival->caps))) {
    gst_caps_replace (&source->input.side.caps, arrival->caps);
    return TRUE;
  }
  return check_caps (arrival, error) && (source->n_held == 0 || draw (self, FALSE, error)) &&
      cudaring_input_set_caps (&source->input, arrival->caps, error);
}

static void
describe (CudaRingBatcher *self, const CudaRingInput *input, const CudaRingArrival *arrival)
{
  GstCudaRingRow row;

  cudaring_row_init (&row, arrival->buffer, input->side.info.width, input->side.info.height);
  row.source = cudaring_box_to_rectangle (&input->visible);
  row.pad = arrival->pad;
  row.sequence = row.writer ? row.sequence : arrival->number;
  if (self->options.takes_regions)
    cudaring_rows_add_regions (self->rows, &row, arrival->buffer);
  else
    g_array_append_val (self->rows, row);
}

gboolean
cudaring_batcher_add (CudaRingBatcher *self, const CudaRingArrival *arrival, GError **error)
{
  Source *source = get_source (self, arrival->source);
  guint n_before = self->rows->len;

  if (!follow_caps (self, source, arrival, error) ||
      !cudaring_input_update (&source->input, arrival->buffer, error))
    return FALSE;
  describe (self, &source->input, arrival);
  gint64 number = source->n_frames++;
  if (self->rows->len == n_before)
    return TRUE;

  Waiting *frame = g_new (Waiting, 1);
  *frame = (Waiting){ source, gst_buffer_ref (arrival->buffer), number, arrival->restarts,
    arrival->seconds, arrival->time, arrival->since, self->rows->len - n_before, {} };
  g_queue_push_tail (&self->waiting, frame);
  note_times (frame, self);
  source->n_held++;
  self->is_crowded = self->options.keeps_frames && source->n_held >= self->options.max_waiting;
  return source->n_held <= self->options.max_waiting || cudaring_batcher_is_full (self) ||
      draw (self, FALSE, error);
}

static void
keep_frame (gpointer frame, gpointer batch)
{
  gst_buffer_add_parent_buffer_meta (batch, ((Waiting *) frame)->buffer);
}

static void
add_metas (CudaRingBatcher *self, GstBuffer *batch)
{
  const GstCudaRingRow *rows = (const GstCudaRingRow *) self->rows->data;
  GstCudaRingMeta *meta = gst_buffer_add_cuda_ring_meta (batch);

  gst_buffer_add_cuda_ring_batch_meta (batch, rows, self->n_drawn);
  GST_BUFFER_PTS (batch) = self->time;
  meta->sequence = self->n_batches;
  for (guint i = 0; i < self->n_drawn; i++) {
    meta->capture_time = MIN (meta->capture_time, rows[i].capture_time);
    meta->skipped += rows[i].n_left == 0 ? rows[i].skipped : 0;
  }
  if (GST_CLOCK_TIME_IS_VALID (meta->capture_time))
    meta->capture_utc = cudaring_to_utc (meta->capture_time);
  if (self->options.keeps_frames) {
    g_queue_foreach (&self->kept, keep_frame, batch);
    g_queue_foreach (&self->waiting, keep_frame, batch);
  }
}

static gboolean
is_absent (gpointer name, gpointer data, gpointer batcher)
{
  const Source *source = data;

  return source->n_held == 0 &&
      ((CudaRingBatcher *) batcher)->n_batches > source->last_batch + MAX_ABSENT_BATCHES &&
      cudaring_now () > source->last_time + MAX_ABSENT_TIME;
}

GstBuffer *
cudaring_batcher_finish (CudaRingBatcher *self, GError **error)
{
  CudaRingSide *out = &self->converter->out;
  guint64 start = cudaring_now ();

  self->has_failed = !draw (self, TRUE, error) ||
      (self->staged &&
          !cudaring_copier_copy (out->copier, &out->info, self->staged, self->batch, error));
  if (self->has_failed)
    return NULL;

  GstBuffer *batch = g_steal_pointer (&self->batch);
  add_metas (self, batch);
  close_batch (self);
  cudaring_converter_count (self->converter, start);
  if (++self->n_batches % MAX_ABSENT_BATCHES == 0)
    g_hash_table_foreach_remove (self->sources, is_absent, self);
  return batch;
}
