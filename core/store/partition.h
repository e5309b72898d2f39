/* What happened to the blocks of one partition after their own rows were made, read as it is asked for. */
#ifndef MP_STORE_PARTITION_H
#define MP_STORE_PARTITION_H

#include "core/store/allocation_codec.h"
#include "core/store/chunk_tables.h"

/* The columns that a survivor's free or verdict fills in, with a bit for each. */
enum {
    MP_SURVIVOR_COLUMNS = 1 << MP_ALLOCATION_FREE_NS | 1 << MP_ALLOCATION_FREE_THREAD_ID |
                          1 << MP_ALLOCATION_FREE_ZONE_ID | 1 << MP_ALLOCATION_FREE_ZONE_NODE_ID |
                          1 << MP_ALLOCATION_FREE_FRAME_PLUS_1 | 1 << MP_ALLOCATION_FREE_CALLERS_ID |
                          1 << MP_ALLOCATION_VERDICT | 1 << MP_ALLOCATION_VERDICT_GROUP,
};

/* All zeros is no partition. */
struct mp_partition {
    const struct mp_chunk_reader *reader;
    struct mp_unpacker *unpacker;
    int64_t number;
    GArray *entries; /* of its change chunks */
    GArray *blobs;   /* one for each entry, or NULL; see mp_partition_fetch */
    struct mp_change_summary {
        int64_t count, last_ns;
    } summaries[MP_CHANGE_KINDS];
    uint64_t *by_slot[MP_ALLOCATION_COLUMNS]; /* 0 where nothing changed */
    struct mp_history *history;               /* a GRcBox */
};

/* These return false if the capture is damaged, or if the reader's statements have an error. */

/* Makes it that partition, unless it is. */
bool mp_partition_open(struct mp_partition *partition, const struct mp_chunk_reader *reader,
                       struct mp_unpacker *unpacker, int64_t number);
void mp_partition_clear(struct mp_partition *partition);

/* Whether it can have a change of that kind in that range, judged without unpacking anything. */
bool mp_partition_has_change(const struct mp_partition *partition, enum mp_change_kind kind,
                             struct mp_range time_ns);

/* Reads the blobs from which these columns are brought up to date, so that this needs no more SQL. */
bool mp_partition_fetch(struct mp_partition *partition, uint32_t columns);

/* Brings one of MP_SURVIVOR_COLUMNS up to date for a chunk. `is_only_chunk`: the partition has no other. */
bool mp_partition_update_survivors(struct mp_partition *partition, struct mp_allocation_chunk *chunk,
                                   bool is_only_chunk, int column, uint64_t *values);

/* Sets `history`, if there is any. */
bool mp_partition_read_history(struct mp_partition *partition);

#endif
