/* The records that write the tables of zones.sql. */
#ifndef MP_SCHEMA_ZONES_H
#define MP_SCHEMA_ZONES_H

#include "core/store/schema/record.h"

#define MP_ZONE_NODE_FIELDS(X) \
    X(INTEGER, id) \
    X(NONZERO, parent_id) \
    X(INTEGER, thread_id) \
    X(TEXT, name) \
    X(TEXT, path) \
    X(TEXT, declared_name) \
    X(TEXT, declared_path) \
    X(INTEGER, has_renamed_calls) \
    X(INTEGER, path_id) \
    X(INTEGER, depth) \
    X(INTEGER, recursive) \
    X(TEXT, function) \
    X(TEXT, file) \
    X(NONZERO, line) \
    X(NONZERO, color) \
    X(INTEGER, calls) \
    X(INTEGER, open_calls) \
    X(INTEGER, total_ns) \
    X(INTEGER, self_ns) \
    X(INTEGER, suspended_ns) \
    X(OPTIONAL, min_ns) \
    X(OPTIONAL, max_ns) \
    X(INTEGER, alloc_count) \
    X(INTEGER, alloc_bytes) \
    X(INTEGER, live_bytes) \
    X(INTEGER, unfreed_bytes)
MP_DEFINE_TABLE_RECORD(zone_node, "zone_places", MP_ZONE_NODE_FIELDS)

#define MP_FINAL_ZONE_NODE_FIELDS(X) X(INTEGER, id)
MP_DEFINE_STATEMENT(final_zone_node, "UPDATE zone_places SET is_final = 1 WHERE id = ?",
                    MP_FINAL_ZONE_NODE_FIELDS)

#define MP_FIBER_FIELDS(X) \
    X(INTEGER, id) \
    X(INTEGER, process_id) \
    X(TEXT, name) \
    X(INTEGER, shared) \
    X(INTEGER, depth)
MP_DEFINE_TABLE_RECORD(fiber, "fibers", MP_FIBER_FIELDS)

#endif
