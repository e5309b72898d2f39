/*
 * Single events as the collector hands them to the store. Times are nanoseconds since the capture began,
 * above 0, never falling, and mostly multiples of MP_TIME_GRID_NS. Ids
 * start at 1.
 */
#ifndef MP_STORE_ROWS_H
#define MP_STORE_ROWS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MP_TIME_GRID_NS = 16,
    MP_PARTITION_IDS = 1 << 16, /* a partition is the ids that share a value of id / MP_PARTITION_IDS */
    MP_CONTEXT_ROWS = 1 << 16,
    MP_CHANGE_ROWS = 1 << 17,
    MP_ZONE_ROWS = 1 << 15,
    MP_ZONE_TEXT_BYTES = 1 << 20,
};

/* What a run of a thread's events has in common. */
struct mp_context_row {
    uint64_t zone_id; /* 0 outside zones */
    uint64_t frame;   /* of the main frame set */
    uint32_t thread_id;
    uint32_t zone_node_id; /* the zone's row of zone_places, which names it; 0 outside zones */
};

struct mp_context_table {
    uint32_t count;
    struct mp_context_row rows[MP_CONTEXT_ROWS];
};

struct mp_allocation_row {
    uint64_t address;
    uint64_t size;
    uint64_t alloc_ns;
    uint32_t account_id; /* the first: moves are changes */
    uint32_t context;    /* index into the batch's contexts */
};

/* Apart from the allocations, so that those which are likely to be freed next fit the cache. */
struct mp_free_row {
    uint64_t time_ns; /* 0 if the block was still live when the batch was put */
    uint32_t context;
    uint32_t callers_id; /* 0 if the stack of the free was not recorded */
};

/* Consecutive allocations of one partition: rows[i] has the id first_id + i, and their times rise. */
struct mp_allocation_batch {
    struct mp_allocation_row rows[MP_PARTITION_IDS];
    struct mp_free_row frees[MP_PARTITION_IDS];
    struct mp_context_table contexts;
    uint64_t first_id;
    uint32_t count;
};

/* The values of change_chunks.kind. */
enum mp_change_kind {
    MP_CHANGE_FREE,     /* value: the free's callers_id */
    MP_CHANGE_MOVE,     /* value: the new account's id; detail: whether the move is prompt */
    MP_CHANGE_VERDICT,  /* value: the scan's group; detail: mp_verdict_of(kind) */
    MP_CHANGE_HANDOVER, /* value: the id of the process that takes the block over */
    MP_CHANGE_KINDS,
};

/* Something that happened to a live block, and that its own row does not hold. */
struct mp_change_row {
    uint64_t allocation_id;
    uint64_t time_ns;
    uint32_t value;
    uint16_t context; /* of a free or a move */
    uint8_t kind, detail;
};

static inline bool mp_change_has_context(const struct mp_change_row *change)
{
    return change->kind == MP_CHANGE_FREE || change->kind == MP_CHANGE_MOVE;
}

_Static_assert(MP_CONTEXT_ROWS - 1 <= UINT16_MAX, "a change holds any context");

struct mp_change_batch {
    uint32_t count;
    struct mp_change_row rows[MP_CHANGE_ROWS]; /* in order of time */
};

/* What happened to blocks in a stretch of time. The changes use the contexts of the allocations. */
struct mp_event_batch {
    struct mp_allocation_batch allocations;
    struct mp_change_batch changes;
};

enum { MP_ZONE_OPEN = 1, MP_ZONE_HAS_VALUE = 2, MP_ZONE_CUT = 4 };

/*
 * A row without a node is a *suspension*: a time in which a fiber's or thread's zones did not run. Its parent
 * is the innermost of them, and its value that zone's node.
 */
struct mp_zone_row {
    uint64_t id, parent_id; /* a zone's id rises with start_ns; parent_id is 0 at the root */
    uint64_t start_ns;
    uint64_t duration_ns; /* of an open zone: up to the end of its thread */
    uint64_t self_ns;
    uint32_t
        node_id; /* its zone node, which gives the thread, and the name and colour unless the details do */
    uint32_t depth;
};

/* A row without these has the frame of the row before it, at first 0, and zeros for the rest. */
struct mp_zone_details {
    uint64_t frame; /* at its start */
    uint64_t alloc_count, alloc_bytes;
    uint64_t value;
    uint64_t suspended_ns;
    uint32_t row;
    uint32_t fiber_id; /* 0 on a thread's own stack */
    uint32_t flags;
    uint32_t color;                                    /* 0: the zone node's */
    uint32_t name_bytes, text_bytes, fiber_name_bytes; /* its shares of the batch's text, in this order */
};

/* Zones in the order in which they ended. */
struct mp_zone_batch {
    uint32_t count, details_count, text_bytes;
    struct mp_zone_row rows[MP_ZONE_ROWS];
    struct mp_zone_details details[MP_ZONE_ROWS]; /* in order of row */
    char text[MP_ZONE_TEXT_BYTES];
};

static inline void mp_zone_batch_clear(struct mp_zone_batch *batch)
{
    batch->count = batch->details_count = batch->text_bytes = 0;
}

#endif
