#include "core/store/chunk_writer.h"

#include <string.h>

#include "core/store/allocation_codec.h"
#include "core/store/change_codec.h"
#include "core/store/zone_codec.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

struct mp_chunk_writer {
    struct mp_statements *statements;
    mp_make_room_function *make_room;
    void *make_room_data;
    struct mp_packer *packer;
    GByteArray *blobs[2];
    uint32_t *run_starts, *order, *spare_order;
};

struct mp_chunk_writer *mp_chunk_writer_new(struct mp_statements *statements,
                                            mp_make_room_function *make_room, void *data)
{
    struct mp_chunk_writer *writer = g_new(struct mp_chunk_writer, 1);
    *writer = (struct mp_chunk_writer){
        .statements = statements,
        .make_room = make_room,
        .make_room_data = data,
        .packer = mp_packer_new(),
        .blobs = {g_byte_array_new(), g_byte_array_new()},
        .run_starts = g_new(uint32_t, MP_CHANGE_ROWS + 1),
        .order = g_new(uint32_t, MP_CHANGE_ROWS),
        .spare_order = g_new(uint32_t, MP_CHANGE_ROWS),
    };
    return writer;
}

void mp_chunk_writer_free(struct mp_chunk_writer *writer)
{
    mp_packer_free(writer->packer);
    for (size_t i = 0; i < G_N_ELEMENTS(writer->blobs); i++)
        g_byte_array_unref(writer->blobs[i]);
    g_free(writer->run_starts);
    g_free(writer->order);
    g_free(writer->spare_order);
    g_free(writer);
}

/* Inserts a row of integers followed by the first `blob_count` blobs, and empties those. */
static void insert(struct mp_chunk_writer *writer, const char *sql, const int64_t *values, int value_count,
                   int blob_count)
{
    if (writer->make_room)
        writer->make_room(writer->make_room_data, writer->blobs[0]->len + writer->blobs[1]->len);
    sqlite3_stmt *row = mp_statements_bind(writer->statements, sql, values, value_count);
    for (int i = 0; i < blob_count; i++)
        sqlite3_bind_blob(row, value_count + 1 + i, writer->blobs[i]->data, writer->blobs[i]->len,
                          SQLITE_STATIC);
    mp_statements_run(writer->statements, row);
    for (int i = 0; i < blob_count; i++)
        g_byte_array_set_size(writer->blobs[i], 0);
}

void mp_write_allocations(struct mp_chunk_writer *writer, const struct mp_allocation_batch *batch,
                          const uint32_t *id_offsets)
{
    struct mp_allocation_summary summary =
        mp_pack_allocations(writer->packer, batch, id_offsets, writer->blobs[0], writer->blobs[1]);
    uint32_t last = batch->count - 1;
    const int64_t values[] = {
        batch->first_id,
        batch->first_id + (id_offsets ? id_offsets[last] : last),
        batch->count,
        summary.survivor_count,
        id_offsets != NULL,
        summary.alloc_ns.min,
        summary.alloc_ns.max,
        summary.last_free_ns,
        MIN(summary.size.min, INT64_MAX),
        MIN(summary.size.max, INT64_MAX),
        summary.zone_id.min,
        summary.zone_id.max,
        summary.frame.min,
        summary.frame.max,
    };
    insert(writer, "INSERT INTO allocation_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           values, G_N_ELEMENTS(values), 2);
}

void mp_write_zones(struct mp_chunk_writer *writer, const struct mp_zone_batch *batch)
{
    struct mp_zone_summary summary = mp_pack_zones(writer->packer, batch, writer->blobs[0]);
    const int64_t values[] = {
        summary.end_ns.min,   summary.end_ns.max,    batch->count,          summary.id.min,
        summary.id.max,       summary.parent_id.min, summary.parent_id.max, summary.start_ns.min,
        summary.start_ns.max, summary.frame.min,     summary.frame.max,     summary.max_duration_ns,
    };
    insert(writer, "INSERT INTO zone_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values,
           G_N_ELEMENTS(values), 1);
}

/* The block and the filed kind, as one number. */
static uint64_t file_of(const struct mp_change_row *change)
{
    return change->allocation_id / MP_BLOCK_ROWS * MP_FILED_KINDS + MIN(change->kind, MP_FILED_VERDICT);
}

/* Splits the changes into runs of one file, which are long where blocks are freed in the order of their
 * making. */
static uint32_t find_runs(const struct mp_change_row *changes, uint32_t count, uint32_t *starts,
                          struct mp_range *range)
{
    struct mp_range files = MP_EMPTY_RANGE;
    uint64_t previous = UINT64_MAX;
    uint32_t run_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t file = file_of(&changes[i]);
        starts[run_count] = i;
        run_count += file != previous;
        previous = file;
        mp_range_widen(&files, file);
    }
    starts[run_count] = count;
    *range = files;
    return run_count;
}

/* A radix sort of runs, which keeps the order of time within a file. One pass is nearly always enough. */
static void sort_runs(struct mp_chunk_writer *writer, const struct mp_change_row *changes, uint32_t run_count,
                      struct mp_range files)
{
    const uint32_t *starts = writer->run_starts;
    for (uint32_t run = 0; run < run_count; run++)
        writer->order[run] = run;
    for (int shift = 0; (files.max - files.min) >> shift; shift += DIGIT_BITS) {
        uint32_t *order = writer->order, *sorted = writer->spare_order;
        uint32_t places[DIGITS + 1] = {0};
        for (uint32_t run = 0; run < run_count; run++)
            places[((file_of(&changes[starts[run]]) - files.min) >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (uint32_t i = 0; i < run_count; i++)
            sorted[places[((file_of(&changes[starts[order[i]]]) - files.min) >> shift) % DIGITS]++] =
                order[i];
        writer->order = sorted;
        writer->spare_order = order;
    }
}

static void write_file(struct mp_chunk_writer *writer, const struct mp_change_row *changes,
                       const uint32_t *picked, uint32_t count)
{
    uint64_t file = file_of(&changes[picked[0]]);
    for (uint32_t first = 0; first < count; first += MP_PART_ROWS) {
        uint32_t rows = MIN(count - first, MP_PART_ROWS);
        struct mp_range times =
            mp_pack_changes(writer->packer, changes, picked + first, rows, writer->blobs[0]);
        const int64_t values[] = {file / MP_FILED_KINDS, file % MP_FILED_KINDS, times.min, times.max, rows};
        insert(writer, "INSERT INTO change_chunks VALUES (?, ?, ?, ?, ?, ?)", values, G_N_ELEMENTS(values),
               1);
    }
}

void mp_write_changes(struct mp_chunk_writer *writer, const struct mp_change_row *changes, uint32_t count)
{
    if (count == 0)
        return;
    const uint32_t *starts = writer->run_starts;
    struct mp_range files;
    uint32_t run_count = find_runs(changes, count, writer->run_starts, &files);
    sort_runs(writer, changes, run_count, files);

    uint32_t *picked = writer->spare_order, picked_count = 0;
    for (uint32_t i = 0; i < run_count; i++) {
        uint32_t first = starts[writer->order[i]], end = starts[writer->order[i] + 1];
        if (picked_count > 0 && file_of(&changes[first]) != file_of(&changes[picked[0]])) {
            write_file(writer, changes, picked, picked_count);
            picked_count = 0;
        }
        while (first < end)
            picked[picked_count++] = first++;
    }
    write_file(writer, changes, picked, picked_count);
}
