/* SPDX-License-Identifier: MIT */
/* What becomes of a frame's metas when its picture is moved. */
#pragma once

#include "kernel/passes.h"
#include "kernel/regions.h"

CudaRingBox cudaring_region_get_box (const GstVideoRegionOfInterestMeta *region);
/* The fields of a GstCudaRingMapMeta */
void cudaring_geometry_get_map (const CudaRingGeometry *geometry, gdouble matrix[6],
    GstVideoRectangle *picture, GstVideoRectangle *source);

/* Gives @out those of @in's metas that still hold, moved with the picture, and a map meta. The two
 * may be one buffer if the job changes nothing. */
void cudaring_metas_remap (GstBuffer *in, GstBuffer *out, const CudaRingJob *job);
/* Replaces @boxes with @in's regions of interest, as CudaRingLabelledBox on the target. */
void cudaring_metas_get_boxes (GstBuffer *in, const CudaRingJob *job, GArray *boxes);
