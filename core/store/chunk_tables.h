/*
 * The rows of the three chunk tables. Each starts with its ranges, which say what a scan could find in it,
 * and their checksum; an index repeats both. Each blob ends with a checksum that continues that one, so a
 * blob fits no other row. Format 2 has no checksums. Errors are left in `statements`.
 */
#ifndef MP_STORE_CHUNK_TABLES_H
#define MP_STORE_CHUNK_TABLES_H

#include "core/store/part.h"
#include "core/store/statements.h"

enum mp_chunk_table { MP_ALLOCATION_CHUNKS, MP_CHANGE_CHUNKS, MP_ZONE_CHUNKS, MP_CHUNK_TABLES };

/* The members are the columns of schema/events.sql, in order. */
struct mp_allocation_ranges {
    int64_t first_id, last_id, count, survivor_count, thinned, first_ns, last_ns, last_free_ns;
    int64_t min_size, max_size, min_zone_id, max_zone_id, min_frame, max_frame;
};

struct mp_change_ranges {
    int64_t id_partition, kind, first_ns, last_ns, count;
};

struct mp_zone_ranges {
    int64_t first_end_ns, last_end_ns, count, min_id, max_id, min_parent_id, max_parent_id;
    int64_t first_start_ns, last_start_ns, min_frame, max_frame, max_duration_ns;
};

union mp_chunk_ranges {
    struct mp_allocation_ranges allocations;
    struct mp_change_ranges changes;
    struct mp_zone_ranges zones;
    int64_t values[sizeof(struct mp_allocation_ranges) / sizeof(int64_t)];
};

/* Adds the checksums to the blobs: an allocation chunk has two, the others one. */
void mp_chunk_insert(struct mp_statements *statements, enum mp_chunk_table table,
                     const union mp_chunk_ranges *ranges, GByteArray *const *blobs);

void mp_chunk_delete(struct mp_statements *statements, enum mp_chunk_table table, int64_t rowid);

/* A chunk as the index has it. */
struct mp_chunk_entry {
    int64_t rowid;
    uint32_t checksum;
    union mp_chunk_ranges ranges;
};

struct mp_chunk_reader {
    struct mp_statements *statements;
    bool is_format_2;
    bool has_gaps; /* --max-size has deleted chunks */
};

/* Every mp_chunk_entry of the allocations, by id, or of the zones, by end. NULL after an error. */
GArray *mp_chunk_read_entries(const struct mp_chunk_reader *reader, enum mp_chunk_table table);

/* Appends the entries of one partition's changes, by kind and then by time. */
void mp_chunk_read_change_entries(const struct mp_chunk_reader *reader, int64_t id_partition,
                                  GArray *entries);

/* Gives a chunk's first or second blob, without its checksum. Free *copy, also after a failure. */
bool mp_chunk_read_blob(const struct mp_chunk_reader *reader, enum mp_chunk_table table,
                        const struct mp_chunk_entry *entry, int index, void **copy, struct mp_input *blob);

#endif
