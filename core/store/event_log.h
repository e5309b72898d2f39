/* Writes what happens to each block into batches, and hands the full ones to the store. */
#ifndef MP_STORE_EVENT_LOG_H
#define MP_STORE_EVENT_LOG_H

#include "core/store/leak_kind.h"
#include "core/store/store.h"
#include "wire/arch.h"

struct mp_event_log {
    struct mp_event_batch *batch;
    uint64_t context_epoch; /* changes when every thread needs a new context row; never 0 */
    struct mp_store *store;
};

/* A thread's zone and frame, which many of its events share. */
struct mp_event_context {
    struct mp_context_row row;
    uint64_t epoch; /* `index` holds while this equals the log's. Set it to 0 after changing `row`. */
    uint32_t index;
};

void mp_event_log_init(struct mp_event_log *log, struct mp_store *store);

/* Hands the open batch to the store. */
void mp_event_log_flush(struct mp_event_log *log);

/* A live block goes to another account. `is_prompt`: it is the latest that its thread has allocated. */
void mp_event_log_tag(struct mp_event_log *log, struct mp_event_context *context, uint64_t id,
                      uint32_t account_id, bool is_prompt, uint64_t time_ns);

/* The process that held a live block ends, and its forked child takes the block over. */
void mp_event_log_handover(struct mp_event_log *log, uint64_t id, uint32_t process_id, uint64_t time_ns);

/* A block of a scanned process that gets no verdict is reachable. `group` is the scan's, or 0. */
void mp_event_log_verdict(struct mp_event_log *log, uint64_t id, enum mp_leak_kind kind, uint32_t group,
                          uint64_t time_ns);

/* The slow path of what follows. */
void mp_event_log_next_batch(struct mp_event_log *log);

/* Gives the context's index in the open batch, which may be a new one afterwards. */
MP_INLINE uint32_t mp_event_log_context(struct mp_event_log *log, struct mp_event_context *context)
{
    if (MP_UNLIKELY(context->epoch != log->context_epoch)) {
        if (MP_UNLIKELY(log->batch->allocations.contexts.count == MP_CONTEXT_ROWS))
            mp_event_log_next_batch(log);
        struct mp_context_table *contexts = &log->batch->allocations.contexts;
        context->epoch = log->context_epoch;
        context->index = contexts->count++;
        contexts->rows[context->index] = context->row;
    }
    return context->index;
}

MP_INLINE void mp_event_log_add_change(struct mp_event_log *log, struct mp_change_row change)
{
    struct mp_change_batch *changes = &log->batch->changes;
    mp_prefetch_for_write(&changes->rows[changes->count] + 32);
    changes->rows[changes->count++] = change;
    if (MP_UNLIKELY(changes->count == MP_CHANGE_ROWS))
        mp_event_log_next_batch(log);
}

/* Returns the block's id. */
MP_INLINE uint64_t mp_event_log_allocation(struct mp_event_log *log, struct mp_event_context *context,
                                           uint32_t account_id, uint64_t address, uint64_t size,
                                           uint64_t time_ns)
{
    struct mp_allocation_batch *batch = &log->batch->allocations;
    if (MP_UNLIKELY((batch->first_id + batch->count) % MP_PARTITION_IDS == 0 && batch->count))
        mp_event_log_next_batch(log);
    uint32_t context_index = mp_event_log_context(log, context);
    batch = &log->batch->allocations;
    uint32_t index = batch->count++;
    mp_prefetch_for_write(&batch->rows[index] + 16);
    mp_prefetch_for_write(&batch->frees[index] + 32);
    batch->rows[index] = (struct mp_allocation_row){address, size, time_ns, account_id, context_index};
    batch->frees[index].time_ns = 0;
    return batch->first_id + index;
}

/* `callers_id` is the stack of the free, or 0 if that was not recorded. */
MP_INLINE void mp_event_log_free(struct mp_event_log *log, struct mp_event_context *context, uint64_t id,
                                 uint32_t callers_id, uint64_t time_ns)
{
    uint32_t context_index = mp_event_log_context(log, context);
    struct mp_allocation_batch *batch = &log->batch->allocations;
    if (MP_LIKELY(id >= batch->first_id))
        batch->frees[id - batch->first_id] = (struct mp_free_row){time_ns, context_index, callers_id};
    else
        mp_event_log_add_change(
            log, (struct mp_change_row){id, time_ns, callers_id, context_index, MP_CHANGE_FREE, 0});
}

#endif
