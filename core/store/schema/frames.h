/* The records that write the tables of frames.sql. */
#ifndef MP_SCHEMA_FRAMES_H
#define MP_SCHEMA_FRAMES_H

#include "core/store/schema/record.h"

#define MP_FRAME_FIELDS(X) \
    X(TEXT, frame_set) \
    X(INTEGER, process_id) \
    X(INTEGER, frame) \
    X(INTEGER, start_ns) \
    X(INTEGER, duration_ns) \
    X(INTEGER, alloc_count) \
    X(INTEGER, alloc_bytes)
MP_DEFINE_TABLE_RECORD(frame, "all_frames", MP_FRAME_FIELDS)

#define MP_FRAME_SOURCE_FIELDS(X) \
    X(INTEGER, process_id) \
    X(TEXT, kind) \
    X(TEXT, function) \
    X(INTEGER, first_frame)
MP_DEFINE_TABLE_RECORD(frame_source, "frame_sources", MP_FRAME_SOURCE_FIELDS)

#define MP_GPU_CONTEXT_FIELDS(X) \
    X(INTEGER, id) \
    X(INTEGER, process_id) \
    X(TEXT, name) \
    X(REAL, tick_ns) \
    X(INTEGER, valid_bits) \
    X(INTEGER, calibrations) \
    X(REAL, drift_ppm) \
    X(INTEGER, max_duration_ns)
MP_DEFINE_TABLE_RECORD(gpu_context, "gpu_contexts", MP_GPU_CONTEXT_FIELDS)

#define MP_GPU_ZONE_FIELDS(X) \
    X(INTEGER, id) \
    X(NONZERO, parent_id) \
    X(INTEGER, context_id) \
    X(TEXT, name) \
    X(INTEGER, depth) \
    X(NONZERO, color) \
    X(INTEGER, thread_id) \
    X(NONZERO, zone_id) \
    X(INTEGER, frame) \
    X(INTEGER, start_ns) \
    X(INTEGER, duration_ns) \
    X(INTEGER, submit_ns) \
    X(INTEGER, submit_end_ns)
MP_DEFINE_TABLE_RECORD(gpu_zone, "gpu_zone_times", MP_GPU_ZONE_FIELDS)

#endif
