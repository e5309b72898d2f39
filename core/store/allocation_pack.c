#include "core/store/allocation_layout.h"
#include "core/store/hot.h"

/* One part, and what its rows so far lead us to expect. */
struct history {
    struct mp_part_builder *part;
    size_t rows;
    uint64_t context, alloc_ticks, free_ticks, next_id_offset;
    struct {
        uint64_t size, address_words;
    } accounts[MP_ACCOUNT_SLOTS];
};

static void put_shared(struct history *restrict history, const struct mp_allocation_row *row,
                       struct mp_range *restrict sizes)
{
    struct mp_part_builder *part = history->part;
    size_t index = history->rows, slot = row->account_id % MP_ACCOUNT_SLOTS;
    mp_put(part, MP_PACKED_ACCOUNT, index, row->account_id);
    if (row->size == history->accounts[slot].size) {
        mp_put(part, MP_PACKED_SIZE, index, 0);
    } else {
        mp_put_any(part, MP_PACKED_SIZE, index, mp_swap_with_zero(row->size, history->accounts[slot].size));
        history->accounts[slot].size = row->size;
    }
    mp_range_widen(sizes, row->size);
    mp_put_any(part, MP_PACKED_ADDRESS, index,
               mp_delta(&history->accounts[slot].address_words, mp_address_words(row->address)));
    uint64_t ticks = mp_ticks(row->alloc_ns);
    mp_put(part, MP_PACKED_ALLOC, index, ticks - history->alloc_ticks);
    history->alloc_ticks = ticks;
    mp_put(part, MP_PACKED_CONTEXT, index, mp_delta(&history->context, row->context));
}

/* A block is freed soon after it was made, or along with its neighbours. The low bit says which is nearer. */
static void put_free(struct history *restrict history, struct mp_free_row end, uint32_t thread_id)
{
    uint64_t ticks = mp_ticks(end.time_ns), lifetime = ticks - history->alloc_ticks;
    uint64_t distance = mp_zigzag(ticks - history->free_ticks);
    mp_put_any(history->part, MP_PACKED_FREE, history->rows,
               MIN(lifetime, distance) * 2 + (distance < lifetime));
    history->free_ticks ^= (history->free_ticks ^ ticks) & -(uint64_t)(lifetime >= MP_BRIEF_LIFETIME_TICKS);
    mp_put(history->part, MP_PACKED_FREE_THREAD, history->rows, end.thread_id ^ thread_id);
}

MP_HOT static void put_rows(const struct mp_allocation_batch *batch, const uint32_t *id_offsets,
                            struct history *restrict survivors, struct history *restrict freed,
                            struct mp_allocation_summary *summary)
{
    struct mp_range sizes = MP_EMPTY_RANGE;
    uint64_t last_free_ns = 0;
    for (size_t i = 0, count = batch->count; i < count; i++) {
        const struct mp_allocation_row row = batch->rows[i];
        mp_prefetch_ahead(&batch->rows[i]);
        mp_prefetch_ahead(&batch->frees[i]);
        if (batch->frees[i].time_ns) {
            put_shared(freed, &row, &sizes);
            put_free(freed, batch->frees[i], batch->contexts[row.context].thread_id);
            last_free_ns = MAX(last_free_ns, batch->frees[i].time_ns);
            freed->rows++;
        } else {
            put_shared(survivors, &row, &sizes);
            uint64_t offset = id_offsets ? id_offsets[i] : i;
            mp_put(survivors->part, MP_PACKED_ID_GAP, survivors->rows++, offset - survivors->next_id_offset);
            survivors->next_id_offset = offset + 1;
        }
    }
    summary->size = sizes;
    summary->last_free_ns = last_free_ns;
    summary->survivor_count = survivors->rows;
}

static void pack_contexts(struct mp_packer *packer, const struct mp_allocation_batch *batch,
                          struct mp_allocation_summary *summary, GByteArray *out)
{
    struct mp_part_builder *part = mp_packer_begin(packer, 0, &mp_context_layout);
    struct mp_range zone_ids = MP_EMPTY_RANGE, frames = MP_EMPTY_RANGE;
    uint64_t thread_id = 0, zone_id = 0, frame = 0;
    for (size_t i = 0; i < batch->context_count; i++) {
        const struct mp_context_row context = batch->contexts[i];
        mp_put(part, MP_PACKED_THREAD, i, mp_delta(&thread_id, context.thread_id));
        mp_put(part, MP_PACKED_FRAME, i, mp_delta(&frame, context.frame));
        mp_put(part, MP_PACKED_ZONE, i, context.zone_id ? mp_delta(&zone_id, context.zone_id) + 1 : 0);
        mp_range_widen(&frames, context.frame);
        if (context.zone_id)
            mp_range_widen(&zone_ids, context.zone_id);
    }
    mp_packer_append_part(packer, part, &mp_context_layout, batch->context_count, out);
    summary->frame = frames;
    summary->zone_id = (struct mp_range){MIN(zone_ids.min, zone_ids.max), zone_ids.max};
}

struct mp_allocation_summary mp_pack_allocations(struct mp_packer *packer,
                                                 const struct mp_allocation_batch *batch,
                                                 const uint32_t *id_offsets, GByteArray *survivors,
                                                 GByteArray *freed)
{
    struct mp_allocation_summary summary = {
        .alloc_ns = {batch->rows[0].alloc_ns, batch->rows[batch->count - 1].alloc_ns},
    };
    struct history histories[MP_ALLOCATION_PARTS] = {0};
    for (int i = 0; i < MP_ALLOCATION_PARTS; i++)
        histories[i].part = mp_packer_begin(packer, i, &mp_allocation_layouts[i]);
    put_rows(batch, id_offsets, &histories[MP_SURVIVORS], &histories[MP_FREED], &summary);
    for (int i = 0; i < MP_ALLOCATION_PARTS; i++)
        mp_packer_append_part(packer, histories[i].part, &mp_allocation_layouts[i], histories[i].rows,
                              i == MP_SURVIVORS ? survivors : freed);
    pack_contexts(packer, batch, &summary, survivors);
    return summary;
}
