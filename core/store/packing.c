#include "core/store/packing.h"

#include "core/store/change_buffer.h"
#include "core/store/durations.h"

struct mp_packing {
    struct mp_chunk_writer *chunks;
    struct mp_change_buffer *changes;
    struct mp_durations *durations;

    /*
     * The latest allocations stay unpacked until the next ones come. Most of their survivors are freed
     * meanwhile, and a free costs least, to write and to read, in its block's own row.
     */
    struct mp_event_batch *held;
};

static void submit(void *writer, const struct mp_write *write)
{
    mp_writer_submit(writer, write);
}

struct mp_packing *mp_packing_new(struct mp_writer *writer)
{
    struct mp_chunk_writer *chunks = mp_chunk_writer_new(submit, writer);
    struct mp_packing packing = {chunks, mp_change_buffer_new(chunks), mp_durations_new(), NULL};
    return g_memdup2(&packing, sizeof packing);
}

void mp_packing_free(struct mp_packing *packing)
{
    mp_durations_free(packing->durations);
    g_free(packing->changes);
    mp_chunk_writer_free(packing->chunks);
    g_free(packing);
}

static struct mp_event_batch *pack_held(struct mp_packing *packing)
{
    if (packing->held)
        mp_write_allocations(packing->chunks, &packing->held->allocations, NULL);
    return g_steal_pointer(&packing->held);
}

struct mp_event_batch *mp_packing_add_events(struct mp_packing *packing, struct mp_event_batch *batch)
{
    if (batch->changes.count > 0)
        mp_change_buffer_add(packing->changes, batch, packing->held ? &packing->held->allocations : NULL);
    if (batch->allocations.count == 0)
        return batch;
    struct mp_event_batch *packed = pack_held(packing);
    packing->held = batch;
    return packed;
}

void mp_packing_add_zones(struct mp_packing *packing, const struct mp_zone_batch *batch)
{
    if (batch->count == 0)
        return;
    mp_write_zones(packing->chunks, batch);
    mp_durations_add(packing->durations, batch);
}

struct mp_event_batch *mp_packing_flush(struct mp_packing *packing, struct mp_store *draft)
{
    struct mp_event_batch *packed = pack_held(packing);
    mp_change_buffer_flush(packing->changes);
    mp_durations_flush(packing->durations, draft);
    return packed;
}
