/*
 * Reads single events from their packed chunks, a column at a time. Chunks that a filter cannot match are
 * skipped, and a column is decoded only when it is asked for.
 *
 *     struct mp_filter filter = mp_filter_all();
 *     mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, from_ns, to_ns);
 *     struct mp_scan *scan = mp_scan_allocations(events, &filter);
 *     for (struct mp_selection found; mp_scan_next(scan, &found);) {
 *         const uint64_t *sizes = mp_scan_column(scan, MP_ALLOCATION_SIZE);
 *         for (uint32_t i = 0; i < found.count; i++)
 *             total += sizes[found.rows[i]];
 *     }
 *     return mp_scan_finish(scan, error);
 */
#ifndef MP_STORE_SCAN_H
#define MP_STORE_SCAN_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/rows.h"
#include "core/store/sqlite.h"

/* The time of something that has not happened. */
#define MP_NEVER_NS ((uint64_t)INT64_MAX)

/* The row of problem_counts which says that --max-size has dropped blocks that were never freed. */
enum { MP_DROPPED_UNFREED_PROBLEM_ID = -5 };

enum mp_allocation_column {
    MP_ALLOCATION_ID,
    MP_ALLOCATION_ADDRESS,
    MP_ALLOCATION_SIZE,
    MP_ALLOCATION_ALLOC_NS,
    MP_ALLOCATION_FREE_NS,    /* MP_NEVER_NS if never freed */
    MP_ALLOCATION_END_NS,     /* the first time at which it is not held: freed, or its last holder is gone */
    MP_ALLOCATION_ACCOUNT_ID, /* accounts.id, after the moves up to the filter's as_of_ns */
    MP_ALLOCATION_FIRST_ACCOUNT_ID, /* before any move; format 2 has no history, and gives the last */
    MP_ALLOCATION_PROCESS_ID,       /* processes.id of its holder, after the handovers up to as_of_ns */
    MP_ALLOCATION_FIRST_PROCESS_ID,
    MP_ALLOCATION_LAST_PROCESS_ID,
    MP_ALLOCATION_THREAD_ID, /* threads.id of the allocating thread */
    MP_ALLOCATION_ZONE_ID,   /* 0 outside zones */
    MP_ALLOCATION_FRAME,
    MP_ALLOCATION_VERDICT,       /* for mp_leak_kind_of */
    MP_ALLOCATION_VERDICT_GROUP, /* the scan's, or 0 */

    /* These are 0 if it was never freed, and all but the first are in format 2. */
    MP_ALLOCATION_FREE_THREAD_ID,
    MP_ALLOCATION_FREE_ZONE_ID,
    MP_ALLOCATION_FREE_ZONE_NODE_ID,
    MP_ALLOCATION_FREE_FRAME_PLUS_1,
    MP_ALLOCATION_FREE_CALLERS_ID, /* 0 without --free-stacks */
    MP_ALLOCATION_COLUMNS,
};

/* The fields of mp_zone_row and mp_zone_details. */
enum mp_zone_column {
    MP_ZONE_ID,
    MP_ZONE_PARENT_ID,
    MP_ZONE_START_NS,
    MP_ZONE_END_NS, /* start_ns + duration_ns */
    MP_ZONE_DURATION_NS,
    MP_ZONE_SELF_NS,
    MP_ZONE_FRAME,
    MP_ZONE_ALLOC_COUNT,
    MP_ZONE_ALLOC_BYTES,
    MP_ZONE_VALUE,
    MP_ZONE_NODE_ID,
    MP_ZONE_DEPTH,
    MP_ZONE_FLAGS,
    MP_ZONE_COLOR,
    MP_ZONE_NAME_END, /* this and the next two: where those end in the chunk's text; see mp_scan_zone_text */
    MP_ZONE_TEXT_END,
    MP_ZONE_FIBER_NAME_END,
    MP_ZONE_FIBER_ID,
    MP_ZONE_SUSPENDED_NS,
    MP_ZONE_COLUMNS,
};

enum { MP_MAX_COLUMNS = MAX((int)MP_ALLOCATION_COLUMNS, (int)MP_ZONE_COLUMNS) };

/* Both ends are included. */
struct mp_range {
    uint64_t min, max;
};

#define MP_EMPTY_RANGE ((struct mp_range){UINT64_MAX, 0})

static inline void mp_range_widen(struct mp_range *range, uint64_t value)
{
    range->min = MIN(range->min, value);
    range->max = MAX(range->max, value);
}

/* A row matches if each of its columns lies in that column's range. */
struct mp_filter {
    struct mp_range ranges[MP_MAX_COLUMNS];
    uint64_t as_of_ns; /* accounts and holders are those at this time; at first MP_NEVER_NS, for the last */

    /* Hints. */
    struct mp_range changing_ns;   /* allocations to which nothing happens in this time may be left out */
    bool is_for_running_processes; /* what others left may have been dropped, and is not missed */
    bool is_read_once; /* keeps the chunks out of the cache, so that they reuse each other's memory */
};

struct mp_filter mp_filter_all(void);
void mp_filter_narrow(struct mp_filter *filter, int column, uint64_t min, uint64_t max);

/* Keeps the blocks that are held at that time, with the accounts and holders that they have then. */
void mp_filter_live_at(struct mp_filter *filter, uint64_t time_ns);

/* The event tier of one connection, with a cache of decoded chunks. One thread uses it at a time. */
struct mp_events;

struct mp_events *mp_events_new(sqlite3 *db);

/* Call it after the last scan has finished and before closing the connection. */
void mp_events_free(struct mp_events *events);

sqlite3 *mp_events_db(const struct mp_events *events);

/* Whether a scan since the last call could have matched events that --max-size dropped. */
bool mp_events_take_dropped(struct mp_events *events, uint64_t *dropped_before_ns);

/* Differs from its last value if the file has changed by the time of the latest scan's snapshot. */
unsigned mp_events_version(const struct mp_events *events);

/*
 * A scan sees one snapshot of a running capture, and several may be open at once. Allocations come in order
 * of id; zones in the order in which they ended, so children come before their parent.
 */
struct mp_scan;

struct mp_scan *mp_scan_allocations(struct mp_events *events, const struct mp_filter *filter);
struct mp_scan *mp_scan_zones(struct mp_events *events, const struct mp_filter *filter);

/* Also gives the rows of suspensions, which rows.h describes. */
struct mp_scan *mp_scan_zones_and_suspensions(struct mp_events *events, const struct mp_filter *filter);

/* The matching rows of one chunk, as rising indexes into its columns. */
struct mp_selection {
    uint32_t count;
    const uint32_t *rows;
};

/* Moves to the next chunk with a match. False at the end, and after an error. */
bool mp_scan_next(struct mp_scan *scan, struct mp_selection *found);

/*
 * A column of the current chunk, valid until the next mp_scan_next. Never NULL: a damaged column reads as
 * zeros and fails the scan. Ids come from the file, so check them before using them as indexes.
 */
const uint64_t *mp_scan_column(struct mp_scan *scan, int column);

/* Lets the next column reuse this one's memory, which costs less than touching more. Needs is_read_once. */
void mp_scan_drop_column(struct mp_scan *scan, int column);

/* A move or a handover. */
struct mp_transfer {
    uint64_t time_ns;
    uint64_t frame;     /* in which a move was made */
    uint32_t thread_id; /* that made a move */
    uint32_t to_id;     /* of the account or the process */
    bool is_handover;
    bool is_prompt; /* a move of the latest block that its thread had allocated */
};

/* The transfers of the blocks of one partition. */
struct mp_history {
    uint32_t starts[MP_PARTITION_IDS + 1]; /* of each block's, by id % MP_PARTITION_IDS */
    struct mp_transfer transfers[];
};

/* That of the current chunk's partition, valid until the next mp_scan_next. NULL if there are none. */
const struct mp_history *mp_scan_history(struct mp_scan *scan);

/* Gives the first of a block's transfers, which are in order of time, and sets *end after the last. */
static inline const struct mp_transfer *mp_history_of(const struct mp_history *history, uint64_t id,
                                                      const struct mp_transfer **end)
{
    *end = history->transfers + history->starts[id % MP_PARTITION_IDS + 1];
    return history->transfers + history->starts[id % MP_PARTITION_IDS];
}

/* Not terminated. */
struct mp_text {
    const char *bytes;
    uint32_t length;
};

/* What the program attached to one zone of the current chunk. The length is 0 if it attached nothing. */
struct mp_text mp_scan_zone_name(struct mp_scan *scan, uint32_t row);
struct mp_text mp_scan_zone_text(struct mp_scan *scan, uint32_t row);

/* Only where the fiber's row of `fibers` is shared, and so has another name. */
struct mp_text mp_scan_zone_fiber_name(struct mp_scan *scan, uint32_t row);

/* Why the scan has failed, or NULL. */
const GError *mp_scan_error(const struct mp_scan *scan);

/* Frees the scan, at any point. False if it failed. */
bool mp_scan_finish(struct mp_scan *scan, GError **error);

#endif
