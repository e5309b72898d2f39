#include "core/store/chunk_writer.h"

#include <string.h>

#include "core/base/sparse.h"
#include "core/store/allocation_codec.h"
#include "core/store/change_codec.h"
#include "core/store/chunk_tables.h"
#include "core/store/zone_codec.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

struct mp_chunk_writer {
    mp_chunk_sink *sink;
    void *sink_data;
    struct mp_packer *packer;
    GByteArray *blobs[2];
    uint32_t *run_starts, *order, *spare_order;
};

struct mp_chunk_writer *mp_chunk_writer_new(mp_chunk_sink *sink, void *data)
{
    struct mp_chunk_writer *writer = g_new(struct mp_chunk_writer, 1);
    *writer = (struct mp_chunk_writer){
        .sink = sink,
        .sink_data = data,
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

/* Hands on a row with the writer's blobs, and empties those. */
static void insert(struct mp_chunk_writer *writer, enum mp_chunk_table table, union mp_chunk_ranges ranges)
{
    writer->sink(writer->sink_data, &(struct mp_write){MP_WRITE_CHUNK, table, ranges,
                                                       .bytes = {writer->blobs[0], writer->blobs[1]}});
    for (size_t i = 0; i < G_N_ELEMENTS(writer->blobs); i++)
        g_byte_array_set_size(writer->blobs[i], 0);
}

void mp_write_allocations(struct mp_chunk_writer *writer, const struct mp_allocation_batch *batch,
                          const uint32_t *id_offsets)
{
    struct mp_allocation_summary summary =
        mp_pack_allocations(writer->packer, batch, id_offsets, writer->blobs[0], writer->blobs[1]);
    uint32_t last = batch->count - 1;
    struct mp_allocation_ranges ranges = {
        .first_id = batch->first_id,
        .last_id = batch->first_id + (id_offsets ? id_offsets[last] : last),
        .count = batch->count,
        .survivor_count = summary.survivor_count,
        .thinned = id_offsets != NULL,
        .first_ns = summary.alloc_ns.min,
        .last_ns = summary.alloc_ns.max,
        .last_free_ns = summary.last_free_ns,
        .min_size = MIN(summary.size.min, INT64_MAX),
        .max_size = MIN(summary.size.max, INT64_MAX),
        .min_zone_id = summary.zone_id.min,
        .max_zone_id = summary.zone_id.max,
        .min_frame = summary.frame.min,
        .max_frame = summary.frame.max,
    };
    insert(writer, MP_ALLOCATION_CHUNKS, (union mp_chunk_ranges){.allocations = ranges});
}

void mp_write_zones(struct mp_chunk_writer *writer, const struct mp_zone_batch *batch)
{
    struct mp_zone_summary summary = mp_pack_zones(writer->packer, batch, writer->blobs[0]);
    struct mp_zone_ranges ranges = {
        .first_end_ns = summary.end_ns.min,
        .last_end_ns = summary.end_ns.max,
        .count = batch->count,
        .min_id = summary.id.min,
        .max_id = summary.id.max,
        .min_parent_id = summary.parent_id.min,
        .max_parent_id = summary.parent_id.max,
        .first_start_ns = summary.start_ns.min,
        .last_start_ns = summary.start_ns.max,
        .min_frame = summary.frame.min,
        .max_frame = summary.frame.max,
        .max_duration_ns = summary.max_duration_ns,
    };
    insert(writer, MP_ZONE_CHUNKS, (union mp_chunk_ranges){.zones = ranges});
}

/* Changes are filed by partition and kind. This is both, as one number. */
static uint64_t file_of(const struct mp_change_row *change)
{
    return change->allocation_id / MP_PARTITION_IDS * MP_CHANGE_KINDS + change->kind;
}

/* Splits the changes into runs of one file. Those are long where blocks are freed in order of allocation. */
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
        uint32_t positions[DIGITS + 1] = {0};
        for (uint32_t run = 0; run < run_count; run++)
            positions[((file_of(&changes[starts[run]]) - files.min) >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            positions[digit] += positions[digit - 1];
        for (uint32_t i = 0; i < run_count; i++)
            sorted[positions[((file_of(&changes[starts[order[i]]]) - files.min) >> shift) % DIGITS]++] =
                order[i];
        writer->order = sorted;
        writer->spare_order = order;
    }
}

static void write_file(struct mp_chunk_writer *writer, const struct mp_change_row *changes,
                       const struct mp_context_row *contexts, const uint32_t *picked, uint32_t count)
{
    uint64_t file = file_of(&changes[picked[0]]);
    for (uint32_t first = 0; first < count; first += MP_PART_ROWS) {
        uint32_t rows = MIN(count - first, MP_PART_ROWS);
        struct mp_range times =
            mp_pack_changes(writer->packer, changes, contexts, picked + first, rows, writer->blobs[0]);
        struct mp_change_ranges ranges = {file / MP_CHANGE_KINDS, file % MP_CHANGE_KINDS, times.min,
                                          times.max, rows};
        insert(writer, MP_CHANGE_CHUNKS, (union mp_chunk_ranges){.changes = ranges});
    }
}

void mp_write_changes(struct mp_chunk_writer *writer, const struct mp_change_batch *batch,
                      const struct mp_context_table *contexts)
{
    const struct mp_change_row *changes = batch->rows;
    uint32_t count = batch->count;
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
            write_file(writer, changes, contexts->rows, picked, picked_count);
            picked_count = 0;
        }
        while (first < end)
            picked[picked_count++] = first++;
    }
    write_file(writer, changes, contexts->rows, picked, picked_count);
}

void mp_chunk_writer_shrink(struct mp_chunk_writer *writer)
{
    uint32_t *const arrays[] = {writer->run_starts, writer->order, writer->spare_order};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        mp_discard_pages(arrays[i], MP_CHANGE_ROWS * sizeof *arrays[i]);
    mp_packer_free(writer->packer);
    writer->packer = mp_packer_new();
}
