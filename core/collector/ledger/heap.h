/* The life of a block. The parts that run for every malloc and free are inline, for the ledger's loop. */
#ifndef MP_LEDGER_HEAP_H
#define MP_LEDGER_HEAP_H

#include "core/collector/intake/origins.h"
#include "core/collector/ledger/process.h"
#include "core/totals/levels.h"

enum { MP_RECENT_FREES = 1024 };

/* The latest blocks freed, to tell a second free from a stray one. */
struct mp_recent_free {
    uint64_t address;
    uint32_t account_id, process_id;
};

/* What the heaps of all processes share. */
struct mp_heap {
    struct mp_event_log log;
    struct mp_levels *levels;
    struct mp_account_table *accounts;
    uint64_t last_id; /* of the latest allocation */
    bool has_gaps;    /* some allocations were not seen, so an unknown free proves nothing */
    bool has_rules, has_free_stacks;

    struct mp_problems *problems;
    struct mp_name_cache *names;
    GArray *new_free_stacks;
    struct mp_recent_free recent_frees[MP_RECENT_FREES];
    uint16_t pool_ids[MP_NAME_IDS];            /* by name id; 0 until it is used */
    uint16_t default_pool_ids[UINT16_MAX + 1]; /* likewise, by entry point */
};

struct mp_heap *mp_heap_new(struct mp_store *store, struct mp_levels *levels, struct mp_name_cache *names,
                            struct mp_problems *problems);

/* Every stack must have its names. What has provisional ones is written again. */
void mp_heap_write(struct mp_heap *heap, struct mp_site_stacks *stacks, bool is_provisional);

MP_INLINE uint16_t mp_heap_named_pool(struct mp_heap *heap, uint64_t name_id)
{
    uint16_t *id = &heap->pool_ids[name_id < MP_NAME_IDS ? name_id : 0];
    if (MP_UNLIKELY(!*id))
        *id = mp_pool_table_find(heap->accounts->pools, mp_name_text(heap->names, name_id))->id;
    return *id;
}

/* For what comes from that stack, pool scope and entry point, outside zones, if nothing moves it. */
struct mp_account_key mp_heap_key(struct mp_heap *heap, uint32_t stack, uint16_t scope_name_id,
                                  uint32_t entry);

/* The account with that key, but in the thread's present zone. */
struct mp_account *mp_heap_account_here(struct mp_heap *heap, const struct mp_thread *thread,
                                        struct mp_account_key key);

/* Ends the block that the thread passed to realloc. Gives the account of the new block, if there is one. */
struct mp_account *mp_heap_end_resize(struct mp_heap *heap, const struct mp_event *event,
                                      struct mp_thread *thread);

/* Moves a live heap block to another account, which then has its share of the totals. */
void mp_heap_move(struct mp_heap *heap, struct mp_thread *thread, uint64_t address,
                  const struct mp_block *block, struct mp_account *account, uint64_t time_ns);

/* The account that a block at `address` was freed from a moment ago, or NULL. */
const struct mp_account *mp_heap_recently_freed(const struct mp_heap *heap, const struct mp_process *process,
                                                uint64_t address);

/* Reports the free of what is no block of the process's, if that is a fault. */
void mp_heap_report_stray_free(struct mp_heap *heap, const struct mp_thread *thread, uint64_t address,
                               uint64_t time_ns);

/* For a process that has hooked blocks, when that memory goes back. It is defined with those. */
void mp_heap_end_blocks_within(struct mp_heap *heap, struct mp_thread *thread, uint64_t start,
                               uint64_t size_bytes, uint64_t time_ns);

/* False unless the process had a block there from an ancestor. */
bool mp_heap_release_inherited(struct mp_heap *heap, const struct mp_process *process, uint64_t address);

/* One origin can reach several of these, if it calls through a pointer. */
enum mp_allocated_by { MP_BY_MALLOC, MP_BY_OWN_MALLOC, MP_BY_TRACKED_ALLOCATOR };

/* Slow paths of what follows. */
struct mp_account *mp_heap_find_account(struct mp_heap *heap, const struct mp_thread *thread,
                                        const struct mp_origin *origin, enum mp_allocated_by by);
struct mp_bucket_entry *mp_heap_insert_slowly(struct mp_heap *heap, const struct mp_event *event);
void mp_heap_free_unknown(struct mp_heap *heap, const struct mp_thread *thread, uint64_t address,
                          uint64_t time_ns);

MP_INLINE struct mp_account *mp_heap_account_of(const struct mp_heap *heap, const struct mp_block *block)
{
    return mp_account_table_get(heap->accounts, block->account_id);
}

MP_INLINE struct mp_amount mp_heap_weight(const struct mp_heap *heap, const struct mp_block *block)
{
    return mp_levels_weight(heap->levels, mp_heap_account_of(heap, block), mp_block_id(block),
                            mp_block_size(block));
}

/* Until thread->free_stack is set to 0 again, the thread's frees come from that origin. */
MP_INLINE void mp_heap_set_free_stack(struct mp_heap *heap, struct mp_thread *thread,
                                      struct mp_origin *origin)
{
    if (MP_UNLIKELY(!origin->has_freed))
        g_array_append_val(heap->new_free_stacks, origin->stack);
    origin->has_freed = true;
    thread->free_stack = origin->stack;
}

MP_INLINE struct mp_rise mp_heap_rise(const struct mp_thread *thread, const struct mp_account *account,
                                      uint64_t id, uint64_t size, uint64_t time_ns)
{
    const struct mp_context_row *context = &thread->context.row;
    return (struct mp_rise){time_ns, id, size, context->frame, account->id, context->thread_id};
}

/* Counts an allocation, and returns the entry for its table. */
MP_INLINE struct mp_block mp_heap_begin_block(struct mp_heap *heap, struct mp_thread *thread,
                                              struct mp_account *account, uint64_t address, uint64_t size,
                                              uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    uint64_t id = mp_event_log_allocation(&heap->log, &thread->context, account->id, address, size, time_ns);
    struct mp_amount weight = mp_levels_weight(heap->levels, account, id, size);
    heap->last_id = thread->last_allocation_id = id;
    mp_amount_add(&thread->zones.top->allocated, weight);
    if (MP_LIKELY(account->kind != MP_ACCOUNT_TRACKED)) {
        mp_amount_add(&process->total, weight);
        mp_amount_add(&process->held, weight);
    } else {
        mp_amount_add(&process->tracked_total, weight);
    }
    mp_account_count_allocation(heap->accounts, account, weight);
    mp_levels_raise(heap->levels, account, mp_heap_rise(thread, account, id, size, time_ns), weight);
    return mp_block(id, size, account->id);
}

MP_INLINE size_t mp_heap_recent_index(uint64_t address)
{
    return address / 16 % MP_RECENT_FREES;
}

MP_INLINE void mp_process_lower(struct mp_process *process, struct mp_amount amount)
{
    process->peak_bytes = MAX(process->peak_bytes, process->held.bytes);
    process->held = mp_amount_less(process->held, amount);
}

/* Counts a free. The caller takes the block out of its table. */
MP_INLINE void mp_heap_end_block(struct mp_heap *heap, struct mp_thread *thread, uint64_t address,
                                 const struct mp_block *block, uint64_t time_ns)
{
    uint64_t id = mp_block_id(block);
    struct mp_account *account = mp_heap_account_of(heap, block);
    struct mp_amount weight = mp_levels_weight(heap->levels, account, id, mp_block_size(block));
    heap->recent_frees[mp_heap_recent_index(address)] =
        (struct mp_recent_free){address, block->account_id, thread->process->identity.id};
    if (MP_LIKELY(account->kind != MP_ACCOUNT_TRACKED))
        mp_process_lower(thread->process, weight);
    /* Under sampling, nobody knows what the thread allocated in between. */
    mp_account_count_free(heap->accounts, account, weight,
                          (id == thread->last_allocation_id) & !heap->levels->sample_bytes);
    mp_event_log_free(&heap->log, &thread->context, id, thread->free_stack, time_ns);
    mp_levels_lower(heap->levels, account, (uint64_t)weight.bytes, time_ns);
}

MP_INLINE void mp_heap_release(struct mp_heap *heap, struct mp_thread *thread, uint64_t address,
                               struct mp_spot spot, uint64_t time_ns)
{
    const struct mp_block block = mp_blocks_remove(&thread->process->blocks, address, spot);
    if (MP_UNLIKELY(thread->process->hooked))
        mp_heap_end_blocks_within(heap, thread, address, mp_block_size(&block), time_ns);
    if (MP_LIKELY(mp_block_id(&block)))
        mp_heap_end_block(heap, thread, address, &block, time_ns);
    else
        thread->process->unpooled_bytes -= mp_block_size(&block);
}

MP_INLINE struct mp_account *mp_heap_account_as(struct mp_heap *heap, const struct mp_thread *thread,
                                                struct mp_origin *origin, enum mp_allocated_by by)
{
    uint64_t account_is_for = (uint64_t)by << 32 | thread->context.row.zone_node_id;
    if (MP_UNLIKELY(origin->account_is_for != account_is_for)) {
        origin->account = mp_heap_find_account(heap, thread, origin, by);
        origin->account_is_for = account_is_for;
    }
    return origin->account;
}

MP_INLINE struct mp_account *mp_heap_account(struct mp_heap *heap, const struct mp_thread *thread,
                                             struct mp_origin *origin)
{
    return mp_heap_account_as(heap, thread, origin, MP_BY_MALLOC);
}

/* The events of the heap take their thread, and the home of their address. */

MP_INLINE void mp_heap_allocate(struct mp_heap *heap, const struct mp_event *event, struct mp_thread *thread,
                                struct mp_home home, struct mp_account *account)
{
    struct mp_process *process = thread->process;
    if (MP_UNLIKELY(!process->used_malloc))
        process->used_malloc = !mp_entry_point(event->origin->entry).is_aligned;
    struct mp_bucket_entry *entry = mp_blocks_insert_at_home(&process->blocks, home, event->value);
    if (MP_UNLIKELY(!entry))
        entry = mp_heap_insert_slowly(heap, event);
    mp_blocks_fill(&process->blocks, event->value, entry,
                   mp_heap_begin_block(heap, thread, account, event->value, event->size, event->time_ns));
}

MP_INLINE void mp_heap_free(struct mp_heap *heap, const struct mp_event *event, struct mp_thread *thread,
                            struct mp_home home)
{
    struct mp_spot spot = mp_blocks_locate(home, event->value);
    if (MP_LIKELY(spot.entry))
        mp_heap_release(heap, thread, event->value, spot, event->time_ns);
    else
        mp_heap_free_unknown(heap, thread, event->value, event->time_ns);
}

MP_INLINE void mp_heap_begin_resize(const struct mp_event *event, struct mp_thread *thread,
                                    struct mp_home home)
{
    thread->resizing = (struct mp_slot){
        .key = event->value, .block = mp_blocks_find_from(&thread->process->blocks, home, event->value)};
}

#endif
