/* The life of a block. The parts that run for every malloc and free are inline, for the ledger's loop. */
#ifndef MP_COLLECTOR_HEAP_H
#define MP_COLLECTOR_HEAP_H

#include "core/collector/processes.h"

/*
 * A slot whose id is 0 is a ghost: a heap block that memprof_track_free has taken out of its pool. It counts
 * in its process until the free that normally follows.
 */

void mp_heap_init(struct mp_ledger *ledger);

/* Hands the open batches to the store. */
void mp_heap_write(struct mp_ledger *ledger);

void mp_heap_begin_resize(const struct mp_event *event);
void mp_heap_end_resize(struct mp_ledger *ledger, const struct mp_event *event);

/* Moves a live heap block to another account, as if it had always been there. */
void mp_heap_move(struct mp_ledger *ledger, struct mp_slot *block, struct mp_account *account,
                  const struct mp_thread *thread, uint64_t time_ns);

/* The blocks of an ended process stop counting as held. */
void mp_heap_retire(struct mp_ledger *ledger, const struct mp_table *blocks, uint64_t time_ns);

/* The account that a block at `address` was freed from a moment ago, or NULL. */
const struct mp_account *mp_heap_recently_freed(const struct mp_ledger *ledger,
                                                const struct mp_process *process, uint64_t address);

/* Slow paths of what follows. */
struct mp_amount mp_heap_estimate(const struct mp_ledger *ledger, uint64_t id, uint64_t size);
void mp_heap_next_allocations(struct mp_ledger *ledger);
void mp_heap_next_changes(struct mp_ledger *ledger);
void mp_heap_displace(struct mp_ledger *ledger, const struct mp_event *event);
void mp_heap_unknown_free(struct mp_ledger *ledger, const struct mp_process *process, uint64_t address,
                          uint64_t time_ns);

/* What a block stands for in the totals: itself, or under sampling also those that were passed over. */
MP_INLINE struct mp_amount mp_heap_weight(const struct mp_ledger *ledger, const struct mp_slot *block,
                                          bool tracked)
{
    if (MP_UNLIKELY(ledger->sample_bytes) && !tracked)
        return mp_heap_estimate(ledger, mp_block_id(block), mp_block_size(block));
    return (struct mp_amount){1, mp_block_size(block)};
}

MP_INLINE void mp_amount_add(struct mp_amount *sum, struct mp_amount amount)
{
    sum->count += amount.count;
    sum->bytes += amount.bytes;
}

MP_INLINE void mp_amount_subtract(struct mp_amount *sum, struct mp_amount amount)
{
    sum->count -= amount.count;
    sum->bytes -= amount.bytes;
}

MP_INLINE void mp_heap_add_change(struct mp_ledger *ledger, struct mp_change_row change)
{
    if (MP_UNLIKELY(ledger->changes->count == MP_CHANGE_ROWS))
        mp_heap_next_changes(ledger);
    ledger->changes->rows[ledger->changes->count++] = change;
}

MP_INLINE struct mp_slot mp_heap_add_row(struct mp_ledger *ledger, struct mp_thread *thread,
                                         uint32_t account_id, uint64_t address, uint64_t size,
                                         uint64_t time_ns)
{
    struct mp_allocation_batch *batch = ledger->allocations;
    if (MP_UNLIKELY((batch->first_id + batch->count) % MP_BLOCK_ROWS == 0 && batch->count)) {
        mp_heap_next_allocations(ledger);
        batch = ledger->allocations;
    }
    if (thread->context_epoch != ledger->context_epoch) {
        thread->context_epoch = ledger->context_epoch;
        thread->context = batch->context_count++;
        batch->contexts[thread->context] =
            (struct mp_context_row){thread->zone->id, thread->process->frame, thread->id};
    }
    struct mp_allocation_row *row = &batch->rows[batch->count];
    __builtin_prefetch(row + 8, 1);
    *row = (struct mp_allocation_row){.address = address,
                                      .size = size,
                                      .alloc_ns = time_ns,
                                      .account_id = account_id,
                                      .context = thread->context};
    thread->last_allocation_id = batch->first_id + batch->count++;
    return mp_block(address, thread->last_allocation_id, size, account_id);
}

/* Counts a block in its account, site and pool. */
MP_INLINE void mp_heap_credit(struct mp_ledger *ledger, struct mp_account *account, struct mp_amount weight,
                              const struct mp_rise *rise)
{
    struct mp_site *site = account->site;
    mp_accounts_touch(ledger, account);
    mp_amount_add(&account->counts.total, weight);
    mp_amount_add(&account->counts.live, weight);
    mp_site_will_change(ledger, site, rise->time_ns);
    site->held += weight.bytes;
    mp_gauge_raise(&site->pool->gauge, weight.bytes, rise);
    int64_t frame = (int64_t)rise->frame;
    if (MP_UNLIKELY(site->streak_last_frame != frame)) {
        if (site->streak_last_frame != frame - 1)
            site->streak_first_frame = frame;
        site->streak_last_frame = frame;
    }
}

/* Starts an allocation, and returns the entry for its table. `in_heap`: it adds to its process's heap. */
MP_INLINE struct mp_slot mp_heap_begin_block(struct mp_ledger *ledger, struct mp_thread *thread,
                                             struct mp_account *account, uint64_t address, uint64_t size,
                                             uint64_t time_ns, bool in_heap)
{
    struct mp_process *process = thread->process;
    struct mp_slot block = mp_heap_add_row(ledger, thread, account->id, address, size, time_ns);
    struct mp_amount weight = mp_heap_weight(ledger, &block, !in_heap);
    struct mp_rise rise = {time_ns, mp_block_id(&block), size, process->frame, account->id, thread->id};
    mp_heap_credit(ledger, account, weight, &rise);
    mp_amount_add(&thread->zone->allocated, weight);
    mp_amount_add(in_heap ? &process->total : &process->tracked_total, weight);
    if (in_heap) {
        process->held += weight.bytes;
        mp_gauge_raise(&ledger->heap, weight.bytes, &rise);
    }
    return block;
}

MP_INLINE void mp_heap_lower_site(struct mp_ledger *ledger, struct mp_account *account, uint64_t bytes,
                                  uint64_t time_ns)
{
    struct mp_site *site = account->site;
    mp_accounts_touch(ledger, account);
    mp_gauge_lower(&site->pool->gauge, bytes);
    mp_site_will_change(ledger, site, time_ns);
    site->peak = MAX(site->peak, site->held);
    site->held -= bytes;
}

MP_INLINE size_t mp_heap_recent_index(uint64_t address)
{
    return address / 16 % MP_RECENT_FREES;
}

/* Ends an allocation, in everything but its process's heap and its table. */
MP_INLINE void mp_heap_end_block(struct mp_ledger *ledger, const struct mp_thread *thread,
                                 const struct mp_slot *block, struct mp_amount weight, uint64_t time_ns)
{
    uint64_t id = mp_block_id(block);
    struct mp_account *account = mp_accounts_get(ledger, block->account_id);
    mp_heap_lower_site(ledger, account, weight.bytes, time_ns);
    mp_amount_subtract(&account->counts.live, weight);
    account->site->temporary_count += id == thread->last_allocation_id && !ledger->sample_bytes;
    ledger->recent_frees[mp_heap_recent_index(block->key)] =
        (struct mp_recent_free){block->key, account->id, thread->process->id};

    struct mp_allocation_batch *batch = ledger->allocations;
    if (id >= batch->first_id) {
        batch->rows[id - batch->first_id].free_ns = time_ns;
        batch->rows[id - batch->first_id].free_thread_id = thread->id;
    } else {
        mp_heap_add_change(ledger, (struct mp_change_row){id, time_ns, MP_CHANGE_FREED, thread->id});
    }
}

MP_INLINE void mp_heap_release(struct mp_ledger *ledger, const struct mp_thread *thread,
                               struct mp_slot *block, uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    struct mp_table *region = mp_blocks_region(&process->blocks, block->key);
    struct mp_amount weight = mp_heap_weight(ledger, block, false);
    mp_gauge_lower(&ledger->heap, weight.bytes);
    process->peak = MAX(process->peak, process->held);
    process->held -= weight.bytes;
    if (MP_LIKELY(mp_block_id(block)))
        mp_heap_end_block(ledger, thread, block, weight, time_ns);
    mp_blocks_remove(&process->blocks, region, block);
}

MP_INLINE struct mp_account *mp_heap_account(struct mp_ledger *ledger, const struct mp_thread *thread,
                                             struct mp_origin *origin)
{
    struct mp_place *place = thread->zone->place;
    if (MP_UNLIKELY(origin->place != place)) {
        origin->account = mp_accounts_find(ledger, origin, place, NULL, MP_ACCOUNT_HEAP);
        origin->place = place;
    }
    return origin->account;
}

MP_INLINE void mp_heap_allocate_in(struct mp_ledger *ledger, const struct mp_event *event,
                                   struct mp_account *account)
{
    struct mp_thread *thread = event->source->thread;
    struct mp_table *region = mp_blocks_region(&thread->process->blocks, event->value);
    struct mp_slot *slot = mp_table_probe(region, event->value);
    if (MP_UNLIKELY(slot->key)) {
        mp_heap_displace(ledger, event);
        slot = mp_table_probe(region, event->value);
    }
    if (MP_UNLIKELY(!thread->process->used_malloc))
        thread->process->used_malloc = event->origin->flavor == MP_FLAVOR_HEAP;
    mp_blocks_fill(
        &thread->process->blocks, region, slot,
        mp_heap_begin_block(ledger, thread, account, event->value, event->size, event->time_ns, true));
}

MP_INLINE void mp_heap_allocate(struct mp_ledger *ledger, const struct mp_event *event)
{
    mp_heap_allocate_in(ledger, event, mp_heap_account(ledger, event->source->thread, event->origin));
}

MP_INLINE void mp_heap_free(struct mp_ledger *ledger, const struct mp_event *event)
{
    const struct mp_thread *thread = event->source->thread;
    struct mp_slot *block = mp_blocks_probe(&thread->process->blocks, event->value);
    if (MP_LIKELY(block->key))
        mp_heap_release(ledger, thread, block, event->time_ns);
    else
        mp_heap_unknown_free(ledger, thread->process, event->value, event->time_ns);
}

#endif
