#include "core/store/packing.h"

#include <string.h>

#include "core/store/change_buffer.h"
#include "core/store/durations.h"

/* Up to these, writing the same events at each commit costs little. */
enum { FEW_ROWS = 4096, FEW_CHUNKS = 32, FEW_COMMITS = 100 };

struct mp_packing {
    struct mp_writer *writer;
    struct mp_chunk_writer *chunks;
    struct mp_change_buffer *changes;
    struct mp_durations *durations;

    /*
     * The latest allocations stay unpacked until the next ones come. Most of their survivors are freed
     * meanwhile, and a free costs least, to write and to read, in its block's own row.
     */
    struct mp_event_batch *held;
    struct mp_zone_batch *few_zones;

    bool is_provisional;
    int provisional_count; /* of the chunks of the latest commit */
    int keeping_count;     /* of the commits in a row that kept their events */
};

static void submit(void *data, const struct mp_write *chunk)
{
    struct mp_packing *packing = data;
    struct mp_write write = *chunk;
    write.is_provisional = packing->is_provisional;
    packing->provisional_count += packing->is_provisional;
    mp_writer_submit(packing->writer, &write);
}

struct mp_packing *mp_packing_new(struct mp_writer *writer)
{
    struct mp_packing *packing = g_new0(struct mp_packing, 1);
    packing->writer = writer;
    packing->chunks = mp_chunk_writer_new(submit, packing);
    packing->changes = mp_change_buffer_new(packing->chunks);
    packing->durations = mp_durations_new();
    packing->few_zones = g_new(struct mp_zone_batch, 1);
    mp_zone_batch_clear(packing->few_zones);
    return packing;
}

void mp_packing_free(struct mp_packing *packing)
{
    mp_durations_free(packing->durations);
    g_free(packing->few_zones);
    g_free(packing->changes);
    mp_chunk_writer_free(packing->chunks);
    g_free(packing);
}

static void write_held(struct mp_packing *packing)
{
    if (packing->held)
        mp_write_allocations(packing->chunks, &packing->held->allocations, NULL);
}

/* False unless they are few, and of one partition. */
static bool append_allocations(struct mp_allocation_batch *to, const struct mp_allocation_batch *from)
{
    if (to->count + from->count > 2 * FEW_ROWS ||
        to->contexts.count + from->contexts.count > MP_CONTEXT_ROWS ||
        from->first_id != to->first_id + to->count || from->first_id % MP_PARTITION_IDS == 0)
        return false;
    for (uint32_t i = 0; i < from->count; i++, to->count++) {
        to->rows[to->count] = from->rows[i];
        to->rows[to->count].context += to->contexts.count;
        to->frees[to->count] = from->frees[i];
        if (from->frees[i].time_ns)
            to->frees[to->count].context += to->contexts.count;
    }
    memcpy(to->contexts.rows + to->contexts.count, from->contexts.rows,
           from->contexts.count * sizeof *from->contexts.rows);
    to->contexts.count += from->contexts.count;
    return true;
}

struct mp_event_batch *mp_packing_add_events(struct mp_packing *packing, struct mp_event_batch *batch)
{
    struct mp_event_batch *held = packing->held;
    if (batch->changes.count > 0)
        mp_change_buffer_add(packing->changes, batch, held ? &held->allocations : NULL);
    if (batch->allocations.count == 0 ||
        (held && append_allocations(&held->allocations, &batch->allocations)))
        return batch;
    write_held(packing);
    packing->held = batch;
    return held;
}

static void write_few_zones(struct mp_packing *packing)
{
    if (packing->few_zones->count > 0)
        mp_write_zones(packing->chunks, packing->few_zones);
}

/* False unless they are few. */
static bool append_zones(struct mp_zone_batch *to, const struct mp_zone_batch *from)
{
    if (to->count + from->count > 2 * FEW_ROWS || to->text_bytes + from->text_bytes > MP_ZONE_TEXT_BYTES)
        return false;
    /* A batch starts in frame 0, whatever the last one ended in. */
    bool starts_with_details = from->details_count > 0 && from->details[0].row == 0;
    if (!starts_with_details && to->details_count > 0 && to->details[to->details_count - 1].frame != 0)
        to->details[to->details_count++] = (struct mp_zone_details){.row = to->count};
    for (uint32_t i = 0; i < from->details_count; i++) {
        to->details[to->details_count] = from->details[i];
        to->details[to->details_count++].row += to->count;
    }
    memcpy(to->rows + to->count, from->rows, from->count * sizeof *from->rows);
    memcpy(to->text + to->text_bytes, from->text, from->text_bytes);
    to->count += from->count;
    to->text_bytes += from->text_bytes;
    return true;
}

void mp_packing_add_zones(struct mp_packing *packing, const struct mp_zone_batch *batch)
{
    if (batch->count == 0)
        return;
    mp_durations_add(packing->durations, batch);
    if (append_zones(packing->few_zones, batch))
        return;
    write_few_zones(packing);
    mp_zone_batch_clear(packing->few_zones);
    mp_write_zones(packing->chunks, batch);
}

void mp_packing_write_rows(struct mp_packing *packing, struct mp_store *draft)
{
    mp_durations_flush(packing->durations, draft);
}

static bool has_few(const struct mp_packing *packing)
{
    return (!packing->held || packing->held->allocations.count <= FEW_ROWS) &&
           mp_change_buffer_count(packing->changes) <= FEW_ROWS && packing->few_zones->count <= FEW_ROWS &&
           packing->provisional_count <= FEW_CHUNKS && packing->keeping_count < FEW_COMMITS;
}

struct mp_event_batch *mp_packing_commit(struct mp_packing *packing, bool may_keep)
{
    bool keeps = packing->is_provisional = may_keep && has_few(packing);
    packing->provisional_count = 0;
    packing->keeping_count = keeps ? packing->keeping_count + 1 : 0;
    write_held(packing);
    write_few_zones(packing);
    if (keeps) {
        mp_change_buffer_write(packing->changes);
    } else {
        mp_change_buffer_flush(packing->changes);
        mp_zone_batch_clear(packing->few_zones);
    }
    packing->is_provisional = false;
    mp_writer_submit(packing->writer, &(struct mp_write){.kind = MP_WRITE_COMMIT, .is_provisional = keeps});
    return keeps ? NULL : g_steal_pointer(&packing->held);
}

void mp_packing_shrink(struct mp_packing *packing)
{
    mp_change_buffer_shrink(packing->changes);
    mp_chunk_writer_shrink(packing->chunks);
}
