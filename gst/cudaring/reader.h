/* SPDX-License-Identifier: MIT */
/* Receives the frames of a channel or an EGLStream, from one writer after another. One thread at a
 * time uses it; the calls marked "any thread" may come from others. Frames that are held outlive
 * it. */
#pragma once

#include "cudaring/chunk.h"
#include "cudaring/eglpair.h"
#include "cudaring/record.h"
#include "cudaring/stats.h"
#include "ring/subscriber.h"

typedef struct CudaRingReader CudaRingReader;
typedef struct CudaRingHold CudaRingHold;
typedef struct CudaRingTransport CudaRingTransport;

extern const CudaRingTransport cudaring_channel_transport, cudaring_egl_transport;

#define CUDARING_DEFAULT_MAX_HELD 4
/* For an EGLStream: that, or 0 with a plain producer */
#define CUDARING_AUTO_MAX_HELD ((guint) - 1)

typedef struct {
  gchar *channel; /* or an EGLStream's socket path */
  gchar *directory;
  CudaRingDelivery delivery;
  guint max_held;
  gboolean wait_after_eos;
  GstClockTime timeout; /* 0 for none */

  /* For a channel */
  gchar *group; /* may be NULL */
  gint64 tag;   /* the only one that it wants, or CUDARING_ANY_TAG */
  gboolean is_passive;

  /* For an EGLStream */
  CudaRingEglOptions egl;
  gint device_id; /* the GPU that the frames are wanted on, or -1 */
} CudaRingReaderOptions;

/* The device on which to map the memory of the GPU that this process knows as @id, or any if that
 * is -1 */
typedef CudaRingDevice *(*CudaRingOpenGpuFunc) (GstElement *owner, gint id, GError **error);

/* The pointers in it last until the next call to the reader. */
typedef struct {
  CudaRingFrameInfo info;
  const gchar *channel; /* interned; NULL for an EGLStream */
  const CudaRingStream *stream;
  GstSegment segment;
  GstVideoInfo layout;
  const guint8 *metas;
  gsize metas_size;
  guint64 sequence, skipped;
  guint64 published; /* CLOCK_MONOTONIC */
  guint64 head_time; /* when the newest frame became visible */
  gboolean live;
  gboolean restarted;     /* the first from its writer, or the first after a flush */
  gboolean within_budget; /* fewer than max_held frames are kept */
  gboolean was_copied;    /* on its way here */
  gboolean is_peek;
  gboolean is_dealt; /* to a group's member: it counts as done once its slot is released */
  CudaRingChunk *chunk;

  /*< private >*/
  CudaRingHold *hold;
} CudaRingFrame;

#define CUDARING_FLOW_IDLE GST_FLOW_CUSTOM_SUCCESS_1
#define CUDARING_FLOW_LATE GST_FLOW_CUSTOM_SUCCESS_2
#define CUDARING_FLOW_FULL GST_FLOW_CUSTOM_ERROR

/* Notices go to the bus of @owner, or to the log if that is NULL. */
CudaRingReader *cudaring_reader_new (
    const CudaRingTransport *transport, GstElement *owner, CudaRingOpenGpuFunc open_gpu);
void cudaring_reader_free (CudaRingReader *reader);

/* Checks the options and clears the stats. It connects on the first receive. */
gboolean cudaring_reader_open (CudaRingReader *reader, GError **error);
/* Tells the writer that this reader wants no more. A later receive joins anew. */
void cudaring_reader_leave (CudaRingReader *reader, gboolean failed);
void cudaring_reader_close (CudaRingReader *reader);
/* Waits, for up to @timeout microseconds, until the frames that only await the GPU are back. */
void cudaring_reader_settle (CudaRingReader *reader, gint64 timeout);

/* OK, EOS, FLUSHING if interrupted, CUDARING_FLOW_IDLE, CUDARING_FLOW_LATE at @deadline, or ERROR.
 * With OK, @frame must be lent or dropped. */
GstFlowReturn cudaring_reader_receive (
    CudaRingReader *reader, CudaRingFrame *frame, guint64 deadline, GError **error);

/* For one who does the waiting itself, on several channels' readers at once. From now on the reader
 * tells of news by an edge-triggered event with @key in the epoll set @news. It gets a live stream
 * from @since on. */
gboolean cudaring_reader_attach (
    CudaRingReader *reader, int news, guint64 key, guint64 since, GError **error);
/* Looks for a writer, and gives one a moment to seat us. */
gboolean cudaring_reader_connect (CudaRingReader *reader, GError **error);
gboolean cudaring_reader_is_connected (CudaRingReader *reader);
/* The identity of the socket that it last tried */
guint64 cudaring_reader_get_writer (CudaRingReader *reader);
/* For each event */
void cudaring_reader_rouse (CudaRingReader *reader);
/* For one who spins, so that the writer makes no system call */
void cudaring_reader_end_doze (CudaRingReader *reader);
/* As a receive that does not wait, except briefly for a group's dealer, nor connect. It may also
 * give CUDARING_FLOW_FULL. After an IDLE for one who @will_sleep, any change brings an event. */
GstFlowReturn cudaring_reader_look (CudaRingReader *reader, const CudaRingQuery *query,
    gboolean will_sleep, CudaRingFrame *frame, GError **error);
/* After a look that found the stream over: whether frames are left that did not match and, with
 * @is_owed, must not be lost */
gboolean cudaring_reader_has_rest (CudaRingReader *reader, gboolean is_owed);
/* A group's member is no longer free. */
void cudaring_reader_withdraw (CudaRingReader *reader);

/* A buffer of the frame's slot, read-only but for write-back, as CUDA memory of @device or, if that
 * is NULL, as system memory. The slot goes back to the writer when the memory has been released and
 * the GPU has done all the work queued until then. A buffer that is @kept counts towards max_held.
 */
GstBuffer *cudaring_frame_lend (CudaRingFrame *frame, CudaRingDevice *device, gboolean kept);
/* Does nothing once the frame has been lent. */
void cudaring_frame_drop (CudaRingFrame *frame);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CudaRingFrame, cudaring_frame_drop)

/* Any thread. The channel, delivery and timeout take effect at once. */
void cudaring_reader_set_options (CudaRingReader *reader, const CudaRingReaderOptions *options);
void cudaring_reader_set_interrupted (CudaRingReader *reader, gboolean interrupted);
/* The first receive that has no frame at or after @time returns IDLE. CUDARING_FOREVER cancels. */
void cudaring_reader_report_idle_at (CudaRingReader *reader, guint64 time);
CudaRingStats *cudaring_reader_peek_stats (CudaRingReader *reader);
GstStructure *cudaring_reader_get_stats (CudaRingReader *reader);
