/* The records that write the tables of memory.sql. */
#ifndef MP_SCHEMA_MEMORY_H
#define MP_SCHEMA_MEMORY_H

#include "core/store/schema/record.h"

#define MP_MAPPING_FIELDS(X) \
    X(INTEGER, id) \
    X(INTEGER, process_id) \
    X(INTEGER, stack_id) \
    X(NONZERO, callers_id) \
    X(TEXT, kind) \
    X(INTEGER, live_bytes) \
    X(OPTIONAL, resident_bytes) \
    X(INTEGER, peak_bytes) \
    X(OPTIONAL, peak_resident_bytes) \
    X(INTEGER, total_bytes) \
    X(INTEGER, total_count) \
    X(INTEGER, site_peak_bytes) \
    X(INTEGER, site_peak_resident_bytes)
MP_DEFINE_TABLE_RECORD(mapping, "mapping_totals", MP_MAPPING_FIELDS)

#define MP_MAPPING_LEVEL_FIELDS(X) \
    X(INTEGER, mapping_id) \
    X(INTEGER, time_ns) \
    X(INTEGER, live_bytes) \
    X(INTEGER, resident_bytes)
MP_DEFINE_TABLE_RECORD(mapping_level, "mapping_history", MP_MAPPING_LEVEL_FIELDS)

#define MP_RSS_FIELDS(X) \
    X(INTEGER, process_id) \
    X(INTEGER, time_ns) \
    X(INTEGER, rss_bytes) \
    X(OPTIONAL, heap_bytes) \
    X(OPTIONAL, slack_bytes) \
    X(OPTIONAL, mapped_bytes) \
    X(OPTIONAL, static_bytes) \
    X(OPTIONAL, file_bytes) \
    X(OPTIONAL, memprof_bytes) \
    X(INTEGER, live_bytes) \
    X(INTEGER, peak_rss_bytes) \
    X(INTEGER, swap_bytes) \
    X(OPTIONAL, allocated_bytes) \
    X(OPTIONAL, active_bytes) \
    X(OPTIONAL, resident_bytes) \
    X(OPTIONAL, retained_bytes) \
    X(INTEGER, unseen_bytes) \
    X(INTEGER, static_arena_bytes) \
    X(INTEGER, unmeasured_bytes) \
    X(NONZERO, collector_bytes) \
    X(NONZERO, collector_peak_bytes)
MP_DEFINE_TABLE_RECORD(rss, "rss_points", MP_RSS_FIELDS)

#define MP_NO_RSS_FIELDS(X) \
    X(INTEGER, process_id) \
    X(INTEGER, time_ns)
MP_DEFINE_STATEMENT(no_rss, "DELETE FROM rss_points WHERE process_id = ? AND time_ns = ?", MP_NO_RSS_FIELDS)

#endif
