/* SPDX-License-Identifier: MIT */
#include "cudaring/pool.h"

#include "cudaring/report.h"
#include "device/layout.h"
#include "device/tensor.h"
#include "ring/error.h"

typedef struct {
  CudaRingStore *store;
  CudaRingSlotFormat format;
  GWeakRef owner;
} State;

/* Upstream's CUDA elements take only a GstCudaBufferPool, and other elements must not be given
 * one. So there are two types with one behaviour, and neither uses its parent's allocation. */
typedef struct {
  GstBufferPool parent;
  State state;
} GstCudaRingSystemPool;

typedef struct {
  GstCudaBufferPool parent;
  State state;
} GstCudaRingPool;

typedef GstBufferPoolClass GstCudaRingSystemPoolClass;
typedef GstCudaBufferPoolClass GstCudaRingPoolClass;

GType gst_cuda_ring_system_pool_get_type (void);
GType gst_cuda_ring_pool_get_type (void);
G_DEFINE_TYPE (GstCudaRingSystemPool, gst_cuda_ring_system_pool, GST_TYPE_BUFFER_POOL);
G_DEFINE_TYPE (GstCudaRingPool, gst_cuda_ring_pool, GST_TYPE_CUDA_BUFFER_POOL);

static gboolean
is_cuda (gpointer pool)
{
  return G_OBJECT_TYPE (pool) == gst_cuda_ring_pool_get_type ();
}

static State *
state_of (gpointer pool)
{
  return is_cuda (pool) ? &((GstCudaRingPool *) pool)->state
                        : &((GstCudaRingSystemPool *) pool)->state;
}

static gboolean
takes_alignment (GstBufferPool *pool)
{
  return state_of (pool)->format.memory == CUDARING_MEMORY_HOST;
}

static const gchar **
pool_get_options (GstBufferPool *pool)
{
  static const gchar *options[] = { GST_BUFFER_POOL_OPTION_VIDEO_ALIGNMENT,
    GST_BUFFER_POOL_OPTION_VIDEO_META, NULL };

  return takes_alignment (pool) ? options : options + 1;
}

static gboolean
choose_layout (GstBufferPool *pool, GstStructure *config, GstVideoInfo *layout)
{
  GstVideoAlignment alignment;

  if (cudaring_layout_is_tensor (layout) ||
      (!is_cuda (pool) &&
          !gst_buffer_pool_config_has_option (config, GST_BUFFER_POOL_OPTION_VIDEO_META)))
    return TRUE;

  if (!is_cuda (pool) &&
      gst_buffer_pool_config_has_option (config, GST_BUFFER_POOL_OPTION_VIDEO_ALIGNMENT) &&
      gst_buffer_pool_config_get_video_alignment (config, &alignment)) {
    if (!gst_video_info_align (layout, &alignment))
      return FALSE;
    gst_buffer_pool_config_set_video_alignment (config, &alignment);
  } else if (state_of (pool)->format.memory != CUDARING_MEMORY_HOST) {
    cudaring_layout_make_pitched (layout);
  }
  return TRUE;
}

static gboolean
pool_set_config (GstBufferPool *pool, GstStructure *config)
{
  CudaRingSlotFormat *format = &state_of (pool)->format;
  GstVideoInfo layout;
  GstCaps *caps;
  guint min, max;

  if (!gst_buffer_pool_config_get_params (config, &caps, NULL, &min, &max) || !caps ||
      !cudaring_layout_from_caps (&layout, caps) || !choose_layout (pool, config, &layout) ||
      layout.size > G_MAXUINT)
    return FALSE;

  format->layout = layout;
  GstCudaStream *stream = is_cuda (pool) ? gst_buffer_pool_config_get_cuda_stream (config) : NULL;
  if (stream && stream->context == format->device->context) {
    gst_clear_cuda_stream (&format->stream);
    format->stream = g_steal_pointer (&stream);
  }
  gst_clear_cuda_stream (&stream);

  gst_buffer_pool_config_set_params (config, caps, layout.size, min, max);
  return GST_BUFFER_POOL_CLASS (g_type_class_peek (GST_TYPE_BUFFER_POOL))
      ->set_config (pool, config);
}

static gboolean
pool_start_or_stop (GstBufferPool *pool)
{
  return TRUE;
}

static GstFlowReturn
pool_acquire_buffer (GstBufferPool *pool, GstBuffer **buffer, GstBufferPoolAcquireParams *params)
{
  State *state = state_of (pool);
  g_autoptr (GError) error = NULL;

  if (GST_BUFFER_POOL_IS_FLUSHING (pool))
    return GST_FLOW_FLUSHING;
  *buffer = cudaring_store_acquire (state->store, &state->format, &error);
  if (*buffer)
    return GST_FLOW_OK;

  g_autoptr (GstElement) owner = g_weak_ref_get (&state->owner);
  if (owner)
    return cudaring_report_error (owner, error);
  cudaring_report_warning (NULL, "%s", error->message);
  return GST_FLOW_ERROR;
}

/* The store takes the slot back when its memory, which other buffers may share, is released. */
static void
pool_release_buffer (GstBufferPool *pool, GstBuffer *buffer)
{
  gst_buffer_unref (buffer);
}

static void
pool_finalize (GObject *object)
{
  State *state = state_of (object);

  g_clear_pointer (&state->store, cudaring_store_unref);
  cudaring_slot_format_clear (&state->format);
  g_weak_ref_clear (&state->owner);
  G_OBJECT_CLASS (
      is_cuda (object) ? gst_cuda_ring_pool_parent_class : gst_cuda_ring_system_pool_parent_class)
      ->finalize (object);
}

static void
gst_cuda_ring_system_pool_class_init (GstBufferPoolClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pool_finalize;
  klass->get_options = pool_get_options;
  klass->set_config = pool_set_config;
  klass->start = pool_start_or_stop;
  klass->stop = pool_start_or_stop;
  klass->acquire_buffer = pool_acquire_buffer;
  klass->release_buffer = pool_release_buffer;
  klass->alloc_buffer = NULL;
  klass->reset_buffer = NULL;
}

static void
gst_cuda_ring_pool_class_init (GstCudaRingPoolClass *klass)
{
  gst_cuda_ring_system_pool_class_init (GST_BUFFER_POOL_CLASS (klass));
}

static void
gst_cuda_ring_system_pool_init (GstCudaRingSystemPool *self)
{
  g_weak_ref_init (&self->state.owner, NULL);
}

static void
gst_cuda_ring_pool_init (GstCudaRingPool *self)
{
  g_weak_ref_init (&self->state.owner, NULL);
}

gboolean
cudaring_pool_offer (GstQuery *query, GstCaps *caps, CudaRingStore *store,
    const CudaRingSlotFormat *format, GstElement *owner)
{
  g_autoptr (GstBufferPool) pool = gst_object_ref_sink (g_object_new (
      format->as_cuda ? gst_cuda_ring_pool_get_type () : gst_cuda_ring_system_pool_get_type (),
      NULL));
  GstStructure *config = gst_buffer_pool_get_config (pool);
  State *state = state_of (pool);

  state->store = store ? cudaring_store_ref (store) : cudaring_store_new ();
  cudaring_slot_format_copy (&state->format, format);
  g_weak_ref_set (&state->owner, owner);
  if (format->as_cuda) {
    GST_CUDA_BUFFER_POOL (pool)->context = gst_object_ref (format->device->context);
    gst_buffer_pool_config_set_cuda_stream (config, format->stream);
  }

  gst_buffer_pool_config_set_params (config, caps, 0, 0, 0);
  if (!gst_buffer_pool_set_config (pool, config))
    return FALSE;
  if (gst_query_get_n_allocation_pools (query) > 0)
    gst_query_set_nth_allocation_pool (query, 0, pool, state->format.layout.size, 0, 0);
  else
    gst_query_add_allocation_pool (query, pool, state->format.layout.size, 0, 0);
  return TRUE;
}

static GstBufferPool *
get_first_pool (GstQuery *query)
{
  GstBufferPool *pool = NULL;

  if (gst_query_get_n_allocation_pools (query) > 0)
    gst_query_parse_nth_allocation_pool (query, 0, &pool, NULL, NULL, NULL);
  return pool;
}

GstCudaStream *
cudaring_query_get_stream (GstQuery *query)
{
  g_autoptr (GstBufferPool) pool = get_first_pool (query);

  if (!pool)
    return NULL;

  g_autoptr (GstStructure) config = gst_buffer_pool_get_config (pool);
  return gst_buffer_pool_config_get_cuda_stream (config);
}

/* Whether it gives nothing but heap memory */
static gboolean
is_ordinary (GstBufferPool *pool, GstQuery *query)
{
  g_autoptr (GstStructure) config = gst_buffer_pool_get_config (pool);
  g_autoptr (GstAllocator) proposed = NULL, usual = gst_allocator_find (GST_ALLOCATOR_SYSMEM);
  GstAllocator *configured = NULL;

  gst_buffer_pool_config_get_allocator (config, &configured, NULL);
  if (gst_query_get_n_allocation_params (query) > 0)
    gst_query_parse_nth_allocation_param (query, 0, &proposed, NULL);
  return (G_OBJECT_TYPE (pool) == GST_TYPE_BUFFER_POOL ||
             G_OBJECT_TYPE (pool) == GST_TYPE_VIDEO_BUFFER_POOL) &&
      (!configured || configured == usual) && (!proposed || proposed == usual);
}

static gboolean
suits (
    GstBufferPool *pool, GstQuery *query, const CudaRingSlotFormat *format, CudaRingFilling filling)
{
  /* A download is many times faster into pinned memory, so only a special pool is preferred. */
  if (!format->as_cuda)
    return format->memory != CUDARING_MEMORY_MAPPED || !is_ordinary (pool, query);
  /* A ring is better still than fenced slots, since its sink would copy those again. */
  return GST_IS_CUDA_BUFFER_POOL (pool) &&
      GST_CUDA_BUFFER_POOL (pool)->context == format->device->context &&
      (filling == CUDARING_FILLED_BY_KERNELS ||
          (is_cuda (pool) && state_of (pool)->format.memory != CUDARING_MEMORY_PRIVATE));
}

gboolean
cudaring_pool_decide (GstQuery *query, const CudaRingSlotFormat *format, CudaRingFilling filling,
    GstElement *owner, GError **error)
{
  g_autoptr (GstBufferPool) pool = get_first_pool (query);
  guint size, min, max;
  GstCaps *caps;

  gst_query_parse_allocation (query, &caps, NULL);
  if (!pool || !suits (pool, query, format, filling)) {
    g_autoptr (CudaRingStore) store = cudaring_store_new ();

    cudaring_store_set_fenced (store, filling == CUDARING_FILLED_BY_TRANSFERS);
    if (!cudaring_pool_offer (query, caps, store, format, owner))
      return cudaring_fail (error, CUDARING_ERROR_INVALID,
          "Frames of %dx%d are too large. Choose a size of under 4 GiB.", format->layout.width,
          format->layout.height);
    gst_clear_object (&pool);
    pool = get_first_pool (query);
  }

  GstStructure *config = gst_buffer_pool_get_config (pool);
  GstCudaStream *stream = gst_buffer_pool_config_get_cuda_stream (config);
  gst_query_parse_nth_allocation_pool (query, 0, NULL, &size, &min, &max);
  size = MAX (size, format->layout.size);
  gst_buffer_pool_config_set_params (config, caps, size, min, max);
  if (format->as_cuda || gst_query_find_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL))
    gst_buffer_pool_config_add_option (config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (format->as_cuda && !stream)
    gst_buffer_pool_config_set_cuda_stream (config, format->stream);
  gst_clear_cuda_stream (&stream);
  gst_buffer_pool_set_config (pool, config);
  gst_query_set_nth_allocation_pool (query, 0, pool, size, min, max);
  return TRUE;
}
