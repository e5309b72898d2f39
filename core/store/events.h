/* The inside of a scan: what the two kinds of event share, and what each supplies. */
#ifndef MP_STORE_EVENTS_H
#define MP_STORE_EVENTS_H

#include "core/store/allocation_codec.h"
#include "core/store/chunk_tables.h"
#include "core/store/partition.h"
#include "core/store/read_ahead.h"
#include "core/store/statements.h"
#include "core/store/zone_codec.h"

/* A chunk that a scan has to read. */
struct mp_candidate {
    const struct mp_chunk_entry *entry;
    bool survivors_only;
    uint64_t as_of_ns; /* the filter's, or MP_NEVER_NS if that gives the same */
    int64_t rows;
};

struct mp_loaded_chunk {
    union {
        struct mp_chunk chunk;
        struct mp_allocation_chunk allocations;
        struct mp_zone_chunk zones;
    };
    struct mp_events *events;
    const struct mp_chunk_source *source;
    struct mp_candidate key;
    void *blobs[2];
    int users;
    bool cached;
    bool has_read_history;
    struct mp_history *history;        /* a reference, or NULL */
    struct mp_partition own_partition; /* once it is detached */
};

struct mp_chunk_source {
    enum mp_chunk_table table;

    /* Appends an mp_candidate for each chunk that could match. */
    void (*find)(struct mp_events *events, const GArray *entries, const struct mp_filter *filter,
                 GArray *candidates);

    /* Reads and opens the chunk of loaded->key. False if it is damaged. */
    bool (*load)(struct mp_loaded_chunk *loaded, struct mp_unpacker *unpacker);
    void (*close)(struct mp_loaded_chunk *loaded);

    /* The earliest time at which a matching row can have ended. */
    uint64_t (*earliest_end_ns)(const struct mp_filter *filter);

    /*
     * Reads what these columns need besides the chunk itself, and gives those that another thread can now
     * decode. NULL if none needs anything.
     */
    uint32_t (*detach)(struct mp_loaded_chunk *loaded, uint32_t columns);
};

extern const struct mp_chunk_source mp_allocation_source, mp_zone_source;

struct mp_events {
    struct mp_statements statements;
    struct mp_unpacker *unpacker;
    struct mp_read_ahead *read_ahead; /* NULL until a scan needs it, and while one has it */
    int open_scans;
    sqlite3_stmt *snapshot; /* stays on its row while scans are open, which holds the read transaction */
    uint64_t dropped_before_ns;
    bool has_dropped_unfreed, touched_dropped;

    /* These hold for one version of the file. */
    unsigned version;
    struct mp_chunk_reader reader;
    GArray *entries[MP_CHUNK_TABLES]; /* NULL until read */
    GQueue cache;                     /* of mp_loaded_chunk, most recently used first */
    struct mp_partition partition;    /* the last that was used */
    GHashTable *thread_processes;     /* threads.id to processes.id; NULL until read */
    GHashTable *process_ends; /* processes.id to when it is gone, if it ended early; NULL until read */
};

/* Whether a filter's range meets a chunk's, whose ends are cut to what SQLite can store. */
static inline bool mp_range_meets(struct mp_range range, int64_t min, int64_t max)
{
    return MIN(range.min, (uint64_t)INT64_MAX) <= (uint64_t)max && range.max >= (uint64_t)min;
}

/* For mp_scan_history. */
const struct mp_history *mp_allocation_history(struct mp_loaded_chunk *loaded);

#endif
