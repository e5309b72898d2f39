/* The inside of a scan: what the two kinds of event share, and what each supplies. */
#ifndef MP_STORE_EVENTS_H
#define MP_STORE_EVENTS_H

#include "core/store/allocation_codec.h"
#include "core/store/read_ahead.h"
#include "core/store/statements.h"
#include "core/store/zone_codec.h"

/* A chunk that a scan has to read. */
struct mp_candidate {
    int64_t rowid;
    bool survivors_only;
    int64_t rows;
};

struct mp_loaded_chunk {
    union {
        struct mp_chunk chunk;
        struct mp_allocation_chunk allocations;
        struct mp_zone_chunk zones;
    };
    struct mp_events *events;
    const struct mp_source *source;
    struct mp_candidate key;
    void *blobs[2];
    int users;
    bool cached;
    bool fills_block; /* of allocation ids */
};

struct mp_source {
    /* Appends an mp_candidate for each chunk that could match. */
    void (*find)(struct mp_events *events, const struct mp_filter *filter, GArray *candidates);

    /* Reads and opens the chunk of loaded->key. False if it is damaged. */
    bool (*load)(struct mp_loaded_chunk *loaded, struct mp_unpacker *unpacker);
    void (*close)(struct mp_loaded_chunk *loaded);

    /* The earliest time at which a matching row can have ended. */
    uint64_t (*earliest_end_ns)(const struct mp_filter *filter);

    /* A bit for each column whose decoding reads more than the chunk itself. */
    uint32_t columns_using_sql;
};

extern const struct mp_source mp_allocation_source, mp_zone_source;

/* What happened to the survivors of one block of ids, as allocation columns indexed by id % MP_BLOCK_ROWS. */
struct mp_block_changes {
    struct mp_chunk chunk;
    int64_t block;
    bool has_any[MP_ALLOCATION_COLUMNS]; /* a column without any change is not filled in */
    struct mp_loaded_chunk *asker;       /* while a column is being decoded */
};

struct mp_events {
    struct mp_statements statements;
    struct mp_unpacker *unpacker;
    struct mp_read_ahead *read_ahead; /* NULL until a scan needs it, and while one has it */
    int open_scans;
    sqlite3_stmt *snapshot; /* stays on its row while scans are open, which holds the read transaction */
    uint64_t dropped_before_ns;
    bool touched_dropped;

    /* These hold for one version of the file. */
    unsigned version;
    GQueue cache; /* of mp_loaded_chunk, most recently used first */
    struct mp_block_changes changes;
    /* threads.id to its process's end, for those that ended early; NULL until read */
    GHashTable *thread_ends;
};

/* A range's end as SQLite compares it. */
static inline int64_t mp_sql_bound(uint64_t bound)
{
    return MIN(bound, (uint64_t)INT64_MAX);
}

#define MP_BOUNDS(filter, column) \
    mp_sql_bound((filter)->ranges[column].min), mp_sql_bound((filter)->ranges[column].max)

/* Copies a blob of the statement's row into *copy. */
struct mp_input mp_copy_blob(sqlite3_stmt *statement, int column, void **copy);

#endif
