#include "core/store/allocation_layout.h"
#include "core/store/hot.h"

/* One part, and what its rows so far lead us to expect. */
struct history {
    struct mp_part_builder *part;
    size_t rows;
    uint64_t account_id, context, alloc_ticks, free_ticks, free_context, next_id_offset;
    const struct mp_context_row *contexts;
    struct mp_range sizes, zone_ids, frames;
    uint64_t last_sizes[MP_ACCOUNT_SLOTS];
    uint8_t address_places[1 << MP_ADDRESS_HASH_BITS];
    struct mp_address_memory addresses;
};

/* Most rows have nothing for these, and leave them out. */
static void clear_sparse_columns(struct history *histories, size_t rows)
{
    for (int i = 0; i < MP_ALLOCATION_PARTS; i++) {
        memset(histories[i].part->heads[MP_PACKED_SIZE], 0, rows);
        memset(histories[i].part->heads[MP_PACKED_CONTEXT], 0, rows);
    }
    memset(histories[MP_FREED].part->heads[MP_PACKED_FREE_CONTEXT], 0, rows);
    memset(histories[MP_FREED].part->heads[MP_PACKED_FREE_CALLERS], 0, rows);
}

static void widen_by_context(struct history *history, uint32_t index)
{
    const struct mp_context_row *context = &history->contexts[index];
    mp_range_widen(&history->frames, context->frame);
    if (context->zone_id)
        mp_range_widen(&history->zone_ids, context->zone_id);
}

/* Gives the time of the allocation in ticks. */
static uint64_t put_shared(struct history *restrict history, struct mp_part_builder *restrict part,
                           size_t index, struct mp_allocation_row row)
{
    mp_put_any(part, MP_PACKED_ACCOUNT, index, mp_delta(&history->account_id, row.account_id));
    uint64_t *last_size = &history->last_sizes[row.account_id % MP_ACCOUNT_SLOTS];
    if (row.size != *last_size || G_UNLIKELY(!row.size)) {
        mp_put_any(part, MP_PACKED_SIZE, index, mp_swap_with_zero(row.size, *last_size));
        *last_size = row.size;
        mp_range_widen(&history->sizes, row.size);
    }
    uint64_t steps = mp_put_rest(part, MP_PACKED_ADDRESS_REST, index, row.address, MP_ADDRESS_GRID_BYTES);
    mp_put_any(part, MP_PACKED_ADDRESS, index,
               mp_address_code(&history->addresses, history->address_places, row.size, steps));
    uint64_t ticks = mp_put_rest(part, MP_PACKED_ALLOC_REST, index, row.alloc_ns, MP_TIME_GRID_NS);
    mp_put(part, MP_PACKED_ALLOC, index, ticks - history->alloc_ticks);
    if (G_UNLIKELY(row.context != history->context)) {
        mp_put(part, MP_PACKED_CONTEXT, index, mp_delta(&history->context, row.context));
        widen_by_context(history, row.context);
    }
    return history->alloc_ticks = ticks;
}

/* A block is freed soon after it was made, or along with its neighbours. The low bit says which is nearer. */
static uint64_t free_code(struct history *history, uint64_t alloc_ticks, uint64_t ticks)
{
    uint64_t lifetime = ticks - alloc_ticks, distance = mp_zigzag(ticks - history->free_ticks);
    history->free_ticks = mp_choose(lifetime < MP_BRIEF_LIFETIME_TICKS, history->free_ticks, ticks);
    return MIN(lifetime * 2, distance * 2 + 1);
}

/* For a free outside its allocation's context: from that context or from the last such free's, as above. */
static uint64_t free_context_code(struct history *history, uint64_t alloc_context, uint64_t context)
{
    uint64_t from_allocation = mp_zigzag(context - alloc_context);
    uint64_t from_last = mp_delta(&history->free_context, context);
    return MIN(from_allocation * 2, from_last * 2 + 1);
}

static struct mp_range joined(struct mp_range a, struct mp_range b)
{
    return (struct mp_range){MIN(a.min, b.min), MAX(a.max, b.max)};
}

MP_HOT static void put_rows(const struct mp_allocation_batch *restrict batch, const uint32_t *id_offsets,
                            struct history *restrict histories, struct mp_allocation_summary *summary)
{
    struct history *survivors = &histories[MP_SURVIVORS], *freed = &histories[MP_FREED];
    struct mp_part_builder *freed_part = freed->part;
    size_t freed_rows = 0;
    uint64_t last_free_ns = 0;
    for (size_t i = 0, count = batch->count; i < count; i++) {
        const struct mp_allocation_row row = batch->rows[i];
        const struct mp_free_row end = batch->frees[i];
        mp_prefetch_ahead(&batch->rows[i]);
        mp_prefetch_ahead(&batch->frees[i]);
        if (G_LIKELY(end.time_ns)) {
            if (G_UNLIKELY(end.context != row.context))
                mp_put(freed_part, MP_PACKED_FREE_CONTEXT, freed_rows,
                       free_context_code(freed, row.context, end.context));
            if (G_UNLIKELY(end.callers_id))
                mp_put_any(freed_part, MP_PACKED_FREE_CALLERS, freed_rows, end.callers_id);
            uint64_t ticks =
                mp_put_rest(freed_part, MP_PACKED_FREE_REST, freed_rows, end.time_ns, MP_TIME_GRID_NS);
            uint64_t alloc_ticks = put_shared(freed, freed_part, freed_rows, row);
            mp_put_any(freed_part, MP_PACKED_FREE, freed_rows++, free_code(freed, alloc_ticks, ticks));
            last_free_ns = MAX(last_free_ns, end.time_ns);
        } else {
            size_t index = i - freed_rows;
            put_shared(survivors, survivors->part, index, row);
            uint64_t offset = id_offsets ? id_offsets[i] : i;
            mp_put(survivors->part, MP_PACKED_ID_GAP, index, offset - survivors->next_id_offset);
            survivors->next_id_offset = offset + 1;
        }
    }
    freed->rows = freed_rows;
    summary->survivor_count = survivors->rows = batch->count - freed_rows;
    summary->last_free_ns = last_free_ns;
    summary->size = joined(survivors->sizes, freed->sizes);
    summary->frame = joined(survivors->frames, freed->frames);
    summary->zone_id = joined(survivors->zone_ids, freed->zone_ids);
    summary->zone_id.min = MIN(summary->zone_id.min, summary->zone_id.max);
}

static void pack_contexts(struct mp_packer *packer, const struct mp_context_table *contexts, GByteArray *out)
{
    struct mp_part_builder *part = mp_packer_begin(packer, 0, &mp_context_layout);
    uint64_t thread_id = 0, zone_id = 0, frame = 0;
    for (size_t i = 0; i < contexts->count; i++) {
        const struct mp_context_row context = contexts->rows[i];
        mp_put(part, MP_PACKED_THREAD, i, mp_delta(&thread_id, context.thread_id));
        mp_put(part, MP_PACKED_FRAME, i, mp_delta(&frame, context.frame));
        mp_put(part, MP_PACKED_ZONE, i, context.zone_id ? mp_delta(&zone_id, context.zone_id) + 1 : 0);
        mp_put(part, MP_PACKED_ZONE_NODE, i, context.zone_node_id);
    }
    mp_packer_append_part(packer, part, &mp_context_layout, contexts->count, out);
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
    for (int i = 0; i < MP_ALLOCATION_PARTS; i++) {
        histories[i].part = mp_packer_begin(packer, i, &mp_allocation_layouts[i]);
        histories[i].contexts = batch->contexts.rows;
        histories[i].sizes = histories[i].zone_ids = histories[i].frames = MP_EMPTY_RANGE;
    }
    /* Rows widen the ranges as they change the context, which starts as the first. */
    widen_by_context(&histories[MP_SURVIVORS], 0);
    clear_sparse_columns(histories, batch->count);
    put_rows(batch, id_offsets, histories, &summary);
    for (int i = 0; i < MP_ALLOCATION_PARTS; i++)
        mp_packer_append_part(packer, histories[i].part, &mp_allocation_layouts[i], histories[i].rows,
                              i == MP_SURVIVORS ? survivors : freed);
    pack_contexts(packer, &batch->contexts, survivors);
    return summary;
}
