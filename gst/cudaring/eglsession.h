/* SPDX-License-Identifier: MIT */
/* A producer's connection to one consumer: the meeting, the frames that are out, and their return.
 * One thread uses it, and no call waits for the consumer for more than about a millisecond. */
#pragma once

#include "cudaring/eglwriter.h"
#include "cudaring/writer-private.h"

/* A frame on its way to a consumer and back */
typedef struct {
  CudaRingPlaced placed;
  GstVideoInfo layout;   /* as its record says */
  gboolean is_exclusive; /* nothing else in this process can see its pixels */
  CudaRingEvent written;
  GstCaps *caps;
  CudaRingRecordHeader header;
  GBytes *frame_info, *stream_info;
  guint64 sequence;
} CudaRingParcel;

void cudaring_parcel_free (CudaRingParcel *parcel);

typedef enum {
  CUDARING_SESSION_MEETING,
  CUDARING_SESSION_OPEN,
  /* In these it takes no more frames, but the consumer may still hold some. */
  CUDARING_SESSION_RENEWED,
  CUDARING_SESSION_LEFT, /* of the consumer's own accord, as far as one can tell */
  CUDARING_SESSION_LOST,
} CudaRingSessionState;

typedef struct CudaRingSession CudaRingSession;

typedef struct {
  GstElement *owner;
  CudaRingStats *stats;
  CudaRingEglOptions options;
  CudaRingHandBackFunc hand_back;
} CudaRingSessionConfig;

/* Where the stream stands, for a consumer that is ours */
typedef struct {
  CudaRingLiveness liveness;
  guint64 flushed;
  gboolean ended; /* and every frame has been presented */

  /* For a new one */
  guint64 next_sequence;
  gboolean continues;
  guint32 epoch;
} CudaRingSessionNews;

/* Takes @socket, which is -1 for a given stream with no meeting. @config outlives the session. */
CudaRingSession *cudaring_session_new (const CudaRingSessionConfig *config, int socket,
    CudaRingDevice *device, const CudaRingSessionNews *news, GError **error);
/* Disconnects. The consumer is told of a @failure. */
void cudaring_session_free (CudaRingSession *session, const GError *failure);

/* Warns of frames that were to be written back, and that the consumer has not let go of. */
void cudaring_session_report_missing (CudaRingSession *session);

/* Moves the meeting on, and takes frames back. It may wait for one if there is nothing better to do
 * (@is_idle). FALSE only for a fault of this end. */
gboolean cudaring_session_service (CudaRingSession *session, gboolean is_idle, GError **error);
/* When it next needs service, unless @fd has news first. @awaits_acquire is for one who waits for
 * the consumer to take a frame, which makes no sound. */
guint64 cudaring_session_get_alarm (CudaRingSession *session, gboolean awaits_acquire, int *fd);
void cudaring_session_tell (CudaRingSession *session, const CudaRingSessionNews *news);

CudaRingSessionState cudaring_session_get_state (const CudaRingSession *session);
gboolean cudaring_session_is_plain (const CudaRingSession *session);
gboolean cudaring_session_is_mailbox (const CudaRingSession *session);
guint cudaring_session_count_out (const CudaRingSession *session);
/* Nothing more will be heard from the consumer, and it holds no frame. */
gboolean cudaring_session_is_over (const CudaRingSession *session);
gboolean cudaring_session_is_all_acquired (const CudaRingSession *session);
/* The time since a frame was last presented, acquired or returned */
guint64 cudaring_session_get_silence (const CudaRingSession *session);

/* Memory may not be freed while its stream lives, and a stream takes only so many frames. So a new
 * ring needs a new stream, if the consumer is one that can make it. */
gboolean cudaring_session_needs_renewal (
    const CudaRingSession *session, const CudaRingParcel *next);
/* Once all is acquired */
void cudaring_session_renew (CudaRingSession *session);

gboolean cudaring_session_has_room (const CudaRingSession *session);
/* Takes *@parcel, unless the consumer turns out to have gone. */
gboolean cudaring_session_present (
    CudaRingSession *session, CudaRingParcel **parcel, GError **error);
/* For when no further frame can be presented at once. Our consumer may see none before this. */
void cudaring_session_end_turn (CudaRingSession *session);
/* Whether presenting is known to take only a moment */
gboolean cudaring_session_is_brisk (const CudaRingSession *session);
