/* The life of a block. The parts that run for every malloc and free are inline, for the ledger's loop. */
#ifndef MP_COLLECTOR_HEAP_H
#define MP_COLLECTOR_HEAP_H

#include "core/collector/ledger/processes.h"

/*
 * A block whose id is 0 is a ghost: a heap block that memprof_track_free has taken out of its pool. It counts
 * in its process until the free that normally follows.
 */

void mp_heap_init(struct mp_ledger *ledger);

/* Hands the open batches to the store. */
void mp_heap_write(struct mp_ledger *ledger);

/* Ends the block that the thread passed to realloc. Gives the account of the new block, if there is one. */
struct mp_account *mp_heap_end_resize(struct mp_ledger *ledger, const struct mp_event *event,
                                      struct mp_thread *thread);

/* Moves a live heap block to another account, as if it had always been there. */
void mp_heap_move(struct mp_ledger *ledger, struct mp_block *block, struct mp_account *account,
                  const struct mp_thread *thread, uint64_t time_ns);

/* A block of an ended process stops counting as held. */
void mp_heap_retire(struct mp_ledger *ledger, const struct mp_block *block, uint64_t time_ns);

/* The account that a block at `address` was freed from a moment ago, or NULL. */
const struct mp_account *mp_heap_recently_freed(const struct mp_ledger *ledger,
                                                const struct mp_process *process, uint64_t address);

/* Slow paths of what follows. */
struct mp_amount mp_heap_estimate(const struct mp_ledger *ledger, uint64_t id, uint64_t size);
void mp_heap_next_allocations(struct mp_ledger *ledger);
void mp_heap_next_changes(struct mp_ledger *ledger);
struct mp_block *mp_heap_insert_slowly(struct mp_ledger *ledger, const struct mp_event *event);
void mp_heap_unknown_free(struct mp_ledger *ledger, const struct mp_process *process, uint64_t address,
                          uint64_t time_ns);

/* What a block stands for in the totals: itself, or under sampling also those that were passed over. */
MP_INLINE struct mp_amount mp_heap_weigh(const struct mp_ledger *ledger, uint64_t id, uint64_t size,
                                         bool tracked)
{
    if (MP_UNLIKELY(ledger->sample_bytes) && !tracked)
        return mp_heap_estimate(ledger, id, size);
    return (struct mp_amount){1, size};
}

MP_INLINE struct mp_amount mp_heap_weight(const struct mp_ledger *ledger, const struct mp_block *block,
                                          bool tracked)
{
    return mp_heap_weigh(ledger, mp_block_id(block), mp_block_size(block), tracked);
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
    mp_prefetch_for_write(&ledger->changes->rows[ledger->changes->count] + 32);
    ledger->changes->rows[ledger->changes->count++] = change;
}

MP_INLINE uint64_t mp_heap_add_row(struct mp_ledger *ledger, struct mp_thread *thread, uint32_t account_id,
                                   uint64_t address, uint64_t size, uint64_t time_ns)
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
    uint32_t index = batch->count++;
    mp_prefetch_for_write(&batch->rows[index] + 16);
    mp_prefetch_for_write(&batch->frees[index] + 32);
    batch->rows[index] = (struct mp_allocation_row){address, size, time_ns, account_id, thread->context};
    batch->frees[index].time_ns = 0;
    return thread->last_allocation_id = batch->first_id + index;
}

MP_INLINE struct mp_rise mp_heap_rise(const struct mp_thread *thread, const struct mp_account *account,
                                      uint64_t id, uint64_t size, uint64_t time_ns)
{
    return (struct mp_rise){time_ns, id, size, thread->process->frame, account->id, thread->id};
}

/* Counts a block in its account, site and pool. */
MP_INLINE void mp_heap_credit(struct mp_ledger *ledger, const struct mp_thread *thread,
                              struct mp_account *account, uint64_t id, uint64_t size, struct mp_amount weight,
                              uint64_t time_ns)
{
    struct mp_site *site = account->site;
    struct mp_pool *pool = account->pool;
    mp_amount_add(&account->total, weight);
    mp_amount_add(&pool->sizes[mp_size_bucket(size)], weight);
    mp_site_will_change(ledger, site, weight.bytes, time_ns);
    site->held += weight.bytes;
    if (mp_gauge_raise(&pool->gauge, weight.bytes))
        pool->gauge.latest = mp_heap_rise(thread, account, id, size, time_ns);
    int64_t frame = (int64_t)thread->process->frame;
    if (MP_UNLIKELY(site->streak_last_frame != frame)) {
        if (site->streak_last_frame != frame - 1)
            site->streak_first_frame = frame;
        site->streak_last_frame = frame;
    }
    mp_accounts_touch(ledger, account);
}

/* Starts an allocation, and returns the entry for its table. `in_heap`: it adds to its process's heap. */
MP_INLINE struct mp_block mp_heap_begin_block(struct mp_ledger *ledger, struct mp_thread *thread,
                                              struct mp_account *account, uint64_t address, uint64_t size,
                                              uint64_t time_ns, bool in_heap)
{
    struct mp_process *process = thread->process;
    uint64_t id = mp_heap_add_row(ledger, thread, account->id, address, size, time_ns);
    struct mp_amount weight = mp_heap_weigh(ledger, id, size, !in_heap);
    mp_amount_add(&thread->zone->allocated, weight);
    mp_amount_add(in_heap ? &process->total : &process->tracked_total, weight);
    if (in_heap) {
        process->held += weight.bytes;
        if (mp_gauge_raise(&ledger->heap, weight.bytes))
            ledger->heap.latest = mp_heap_rise(thread, account, id, size, time_ns);
    }
    mp_heap_credit(ledger, thread, account, id, size, weight, time_ns);
    return mp_block(id, size, account->id);
}

MP_INLINE void mp_heap_lower_site(struct mp_ledger *ledger, struct mp_account *account, uint64_t bytes,
                                  uint64_t time_ns)
{
    struct mp_site *site = account->site;
    mp_gauge_lower(&account->pool->gauge, bytes, &ledger->latest_peak_ns);
    mp_site_will_change(ledger, site, bytes, time_ns);
    site->peak = MAX(site->peak, site->held);
    site->held -= bytes;
    mp_accounts_touch(ledger, account);
}

MP_INLINE size_t mp_heap_recent_index(uint64_t address)
{
    return address / 16 % MP_RECENT_FREES;
}

/* Ends an allocation, in everything but its process's heap and its table. */
MP_INLINE void mp_heap_end_block(struct mp_ledger *ledger, const struct mp_thread *thread, uint64_t address,
                                 const struct mp_block *block, struct mp_amount weight, uint64_t time_ns)
{
    uint64_t id = mp_block_id(block);
    struct mp_account *account = mp_accounts_get(ledger, block->account_id);
    ledger->recent_frees[mp_heap_recent_index(address)] =
        (struct mp_recent_free){address, block->account_id, thread->process->id};
    mp_amount_add(&account->ended, weight);
    account->site->temporary_count += id == thread->last_allocation_id;

    struct mp_allocation_batch *batch = ledger->allocations;
    if (id >= batch->first_id)
        batch->frees[id - batch->first_id] = (struct mp_free_row){time_ns, thread->id};
    else
        mp_heap_add_change(ledger, (struct mp_change_row){id, time_ns, MP_CHANGE_FREED, thread->id});
    mp_heap_lower_site(ledger, account, weight.bytes, time_ns);
}

MP_INLINE void mp_heap_release(struct mp_ledger *ledger, const struct mp_thread *thread, uint64_t address,
                               struct mp_spot spot, uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    const struct mp_block block = *spot.block;
    mp_blocks_remove(&process->blocks, spot);
    struct mp_amount weight = mp_heap_weight(ledger, &block, false);
    mp_gauge_lower(&ledger->heap, weight.bytes, &ledger->latest_peak_ns);
    process->peak = MAX(process->peak, process->held);
    process->held -= weight.bytes;
    if (MP_LIKELY(mp_block_id(&block)))
        mp_heap_end_block(ledger, thread, address, &block, weight, time_ns);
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

/* The events of the heap take their thread, and the home of their address. */

MP_INLINE void mp_heap_allocate(struct mp_ledger *ledger, const struct mp_event *event,
                                struct mp_thread *thread, struct mp_home home, struct mp_account *account)
{
    struct mp_process *process = thread->process;
    if (MP_UNLIKELY(!process->used_malloc))
        process->used_malloc = !mp_entry_point(event->origin->flavor).is_aligned;
    struct mp_block *block = mp_blocks_insert_at_home(&process->blocks, home, event->value);
    if (MP_UNLIKELY(!block))
        block = mp_heap_insert_slowly(ledger, event);
    *block = mp_heap_begin_block(ledger, thread, account, event->value, event->size, event->time_ns, true);
}

MP_INLINE void mp_heap_free(struct mp_ledger *ledger, const struct mp_event *event,
                            const struct mp_thread *thread, struct mp_home home)
{
    struct mp_spot spot = mp_blocks_locate(home, event->value);
    if (MP_LIKELY(spot.block))
        mp_heap_release(ledger, thread, event->value, spot, event->time_ns);
    else
        mp_heap_unknown_free(ledger, thread->process, event->value, event->time_ns);
}

MP_INLINE void mp_heap_begin_resize(const struct mp_event *event, struct mp_thread *thread,
                                    struct mp_home home)
{
    const struct mp_block *block = mp_blocks_locate(home, event->value).block;
    thread->resizing = (struct mp_slot){.key = event->value, .block = block ? *block : (struct mp_block){0}};
}

#endif
