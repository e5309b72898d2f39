#include "core/store/allocation_layout.h"
#include "core/store/hot.h"

/* What the previous rows of one part lead us to expect. */
struct history {
    uint64_t next_id_offset, context, alloc_ticks, free_ticks;
    struct {
        uint64_t size, address_words;
    } accounts[MP_ACCOUNT_SLOTS];
};

/* The rows of one tile that go to one part. */
struct picked {
    uint32_t count;
    uint32_t rows[MP_TILE_ROWS + 1];
};

MP_HOT static void split_tile(const struct mp_allocation_batch *batch, uint32_t first,
                              struct picked picked[MP_ALLOCATION_PARTS],
                              struct mp_allocation_summary *summary)
{
    struct mp_allocation_summary seen = *summary;
    uint32_t end = MIN(first + MP_TILE_ROWS, batch->count), survivors = 0, freed = 0;
    for (uint32_t i = first; i < end; i++) {
        const struct mp_allocation_row *row = &batch->rows[i];
        picked[MP_SURVIVORS].rows[survivors] = picked[MP_FREED].rows[freed] = i;
        survivors += row->free_ns == 0;
        freed += row->free_ns != 0;
        mp_range_widen(&seen.alloc_ns, row->alloc_ns);
        mp_range_widen(&seen.size, row->size);
        seen.last_free_ns = MAX(seen.last_free_ns, row->free_ns);
    }
    picked[MP_SURVIVORS].count = survivors;
    picked[MP_FREED].count = freed;
    seen.survivor_count += survivors;
    *summary = seen;
}

MP_HOT static void fill_shared(struct mp_tile *restrict tile, const struct mp_allocation_batch *batch,
                               const struct picked *picked, struct history *restrict history)
{
    for (uint32_t i = 0; i < picked->count; i++) {
        const struct mp_allocation_row *row = &batch->rows[picked->rows[i]];
        uint32_t slot = row->account_id % MP_ACCOUNT_SLOTS;
        tile->columns[MP_PACKED_ACCOUNT][i] = row->account_id;
        tile->columns[MP_PACKED_SIZE][i] = mp_swap_with_zero(row->size, history->accounts[slot].size);
        history->accounts[slot].size = row->size;
        tile->columns[MP_PACKED_ADDRESS][i] =
            mp_delta(&history->accounts[slot].address_words, mp_address_words(row->address));
        uint64_t ticks = mp_ticks(row->alloc_ns);
        tile->columns[MP_PACKED_ALLOC][i] = ticks - history->alloc_ticks;
        history->alloc_ticks = ticks;
        tile->columns[MP_PACKED_CONTEXT][i] = mp_delta(&history->context, row->context);
    }
}

static void fill_id_gaps(struct mp_tile *restrict tile, const uint32_t *id_offsets,
                         const struct picked *picked, struct history *restrict history)
{
    for (uint32_t i = 0; i < picked->count; i++) {
        uint32_t offset = id_offsets ? id_offsets[picked->rows[i]] : picked->rows[i];
        tile->columns[MP_PACKED_ID_GAP][i] = offset - history->next_id_offset;
        history->next_id_offset = offset + 1;
    }
}

/* A block is freed soon after it was made, or along with its neighbours. The low bit says which is nearer. */
MP_HOT static void fill_frees(struct mp_tile *restrict tile, const struct mp_allocation_batch *batch,
                              const struct picked *picked, struct history *restrict history)
{
    for (uint32_t i = 0; i < picked->count; i++) {
        const struct mp_allocation_row *row = &batch->rows[picked->rows[i]];
        uint64_t ticks = mp_ticks(row->free_ns);
        uint64_t lifetime = MIN(ticks - mp_ticks(row->alloc_ns), INT64_MAX) * 2;
        uint64_t from_neighbour = mp_zigzag(ticks - history->free_ticks) * 2 + 1;
        tile->columns[MP_PACKED_FREE][i] = MIN(lifetime, from_neighbour);
        history->free_ticks = lifetime < MP_BRIEF_LIFETIME_CODES ? history->free_ticks : ticks;
        tile->columns[MP_PACKED_FREE_THREAD][i] =
            mp_swap_with_zero(row->free_thread_id, batch->contexts[row->context].thread_id);
    }
}

static void pack_contexts(struct mp_packer *packer, const struct mp_allocation_batch *batch,
                          struct mp_allocation_summary *summary, GByteArray *out)
{
    struct mp_tile *tile = mp_packer_tile(packer);
    uint64_t thread_id = 0, zone_id = 0, frame = 0;
    for (uint32_t first = 0; first < batch->context_count; first += MP_TILE_ROWS) {
        uint32_t count = MIN(MP_TILE_ROWS, batch->context_count - first);
        for (uint32_t i = 0; i < count; i++) {
            const struct mp_context_row *context = &batch->contexts[first + i];
            tile->columns[MP_PACKED_THREAD][i] = mp_delta(&thread_id, context->thread_id);
            tile->columns[MP_PACKED_FRAME][i] = mp_delta(&frame, context->frame);
            tile->columns[MP_PACKED_ZONE][i] =
                context->zone_id ? mp_delta(&zone_id, context->zone_id) + 1 : 0;
            mp_range_widen(&summary->frame, context->frame);
            if (context->zone_id)
                mp_range_widen(&summary->zone_id, context->zone_id);
        }
        mp_packer_add(packer, 0, &mp_context_layout, count);
    }
    mp_packer_finish(packer, 0, &mp_context_layout, out);
    summary->zone_id.min = MIN(summary->zone_id.min, summary->zone_id.max);
}

struct mp_allocation_summary mp_pack_allocations(struct mp_packer *packer,
                                                 const struct mp_allocation_batch *batch,
                                                 const uint32_t *id_offsets, GByteArray *survivors,
                                                 GByteArray *freed)
{
    struct mp_allocation_summary summary = {.alloc_ns = MP_EMPTY_RANGE,
                                            .size = MP_EMPTY_RANGE,
                                            .zone_id = MP_EMPTY_RANGE,
                                            .frame = MP_EMPTY_RANGE};
    struct mp_tile *tile = mp_packer_tile(packer);
    struct history histories[MP_ALLOCATION_PARTS] = {0};
    for (uint32_t first = 0; first < batch->count; first += MP_TILE_ROWS) {
        struct picked picked[MP_ALLOCATION_PARTS];
        split_tile(batch, first, picked, &summary);
        for (int part = 0; part < MP_ALLOCATION_PARTS; part++) {
            fill_shared(tile, batch, &picked[part], &histories[part]);
            if (part == MP_SURVIVORS)
                fill_id_gaps(tile, id_offsets, &picked[part], &histories[part]);
            else
                fill_frees(tile, batch, &picked[part], &histories[part]);
            mp_packer_add(packer, part, &mp_allocation_layouts[part], picked[part].count);
        }
    }
    mp_packer_finish(packer, MP_FREED, &mp_allocation_layouts[MP_FREED], freed);
    mp_packer_finish(packer, MP_SURVIVORS, &mp_allocation_layouts[MP_SURVIVORS], survivors);
    pack_contexts(packer, batch, &summary, survivors);
    return summary;
}
