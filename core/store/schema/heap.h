/* The records that write the tables of heap.sql. */
#ifndef MP_SCHEMA_HEAP_H
#define MP_SCHEMA_HEAP_H

#include "core/store/schema/record.h"

#define MP_USAGE_FIELDS(X) \
    X(INTEGER, live_bytes) \
    X(INTEGER, live_count) \
    X(INTEGER, unfreed_bytes) \
    X(INTEGER, unfreed_count) \
    X(INTEGER, total_bytes) \
    X(INTEGER, total_count)

#define MP_FIGURES_FIELDS(X) \
    MP_USAGE_FIELDS(X) \
    X(INTEGER, temporary_count) \
    X(INTEGER, realloc_count) \
    X(INTEGER, realloc_bytes) \
    X(INTEGER, lost_bytes) \
    X(INTEGER, lost_count) \
    X(INTEGER, indirect_bytes) \
    X(INTEGER, indirect_count) \
    X(INTEGER, contained_bytes) \
    X(INTEGER, contained_count) \
    X(INTEGER, reachable_bytes) \
    X(INTEGER, reachable_count) \
    X(INTEGER, held_bytes) \
    X(INTEGER, changed_ns) \
    X(INTEGER, saved_at_peak) \
    X(OPTIONAL, saved_at_pool_peak)

#define MP_POOL_FIELDS(X) \
    X(INTEGER, id) \
    X(TEXT, pool) \
    MP_USAGE_FIELDS(X)
MP_DEFINE_TABLE_RECORD(pool, "pool_totals", MP_POOL_FIELDS)

#define MP_SITE_FIELDS(X) \
    X(INTEGER, id) \
    X(INTEGER, pool_id) \
    X(INTEGER, stack_id) \
    X(INTEGER, tracked) \
    X(OPTIONAL, peak_bytes) \
    X(OPTIONAL, streak_first_frame) \
    X(OPTIONAL, streak_last_frame) \
    MP_FIGURES_FIELDS(X)
MP_DEFINE_TABLE_RECORD(site, "site_totals", MP_SITE_FIELDS)

MP_DEFINE_STATEMENT(no_sites_from, "DELETE FROM site_totals WHERE id >= ?", MP_ID_FIELD)

#define MP_ACCOUNT_FIELDS(X) \
    X(INTEGER, id) \
    X(INTEGER, site_id) \
    X(INTEGER, exact_stack_id) \
    X(NONZERO, place_id) \
    X(NONZERO, callers_id) \
    X(TEXT, entry_point) \
    X(NONZERO, rule_callers_id) \
    X(TEXT, default_pool) \
    MP_FIGURES_FIELDS(X)
MP_DEFINE_TABLE_RECORD(account, "account_rows", MP_ACCOUNT_FIELDS)

#define MP_PEAK_FIELDS(X) \
    X(INTEGER, pool_id) \
    X(OPTIONAL, peak_bytes) \
    X(NONZERO, peak_ns) \
    X(NONZERO, allocation_id) \
    X(OPTIONAL, size) \
    X(ACCOUNT, account_id) \
    X(NONZERO, thread_id) \
    X(OPTIONAL, frame)
MP_DEFINE_TABLE_RECORD(peak, "peak_moments", MP_PEAK_FIELDS)

#define MP_NO_PEAK_FIELDS(X) X(INTEGER, pool_id)
MP_DEFINE_STATEMENT(no_peak, "DELETE FROM peak_moments WHERE pool_id = ?", MP_NO_PEAK_FIELDS)

#define MP_SIZE_BUCKET_FIELDS(X) \
    X(INTEGER, pool_id) \
    X(INTEGER, min_size) \
    X(INTEGER, count) \
    X(INTEGER, bytes)
MP_DEFINE_TABLE_RECORD(size_bucket, "size_buckets", MP_SIZE_BUCKET_FIELDS)

#define MP_NO_SIZE_BUCKET_FIELDS(X) \
    X(INTEGER, pool_id) \
    X(INTEGER, min_size)
MP_DEFINE_STATEMENT(no_size_bucket, "DELETE FROM size_buckets WHERE pool_id = ? AND min_size = ?",
                    MP_NO_SIZE_BUCKET_FIELDS)

#define MP_INTERVAL_FIELDS(X) \
    X(INTEGER, pool_id) \
    X(INTEGER, time_ns) \
    X(INTEGER, live_bytes) \
    X(INTEGER, peak_bytes)
MP_DEFINE_TABLE_RECORD(interval, "pool_intervals", MP_INTERVAL_FIELDS)

#define MP_NO_LATER_INTERVALS_FIELDS(X) \
    X(INTEGER, pool_id) \
    X(INTEGER, time_ns)
MP_DEFINE_STATEMENT(no_later_intervals, "DELETE FROM pool_intervals WHERE pool_id = ? AND time_ns > ?",
                    MP_NO_LATER_INTERVALS_FIELDS)

#endif
