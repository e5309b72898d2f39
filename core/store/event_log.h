/* Writes what happens to each block into batches, and hands the full ones to the store. */
#ifndef MP_STORE_EVENT_LOG_H
#define MP_STORE_EVENT_LOG_H

#include "core/store/leak_kind.h"
#include "core/store/store.h"
#include "wire/arch.h"

struct mp_event_log {
    struct mp_allocation_batch *allocations;
    struct mp_change_batch *changes;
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

/* Hands the open batches to the store. */
void mp_event_log_flush(struct mp_event_log *log);

/* A live block goes to another account. `is_prompt`: it is the latest that its thread has allocated. */
void mp_event_log_move(struct mp_event_log *log, uint64_t id, uint32_t account_id, bool is_prompt,
                       uint64_t time_ns);

/* The process that held a live block ends, and its forked child takes the block over. */
void mp_event_log_handover(struct mp_event_log *log, uint64_t id, uint32_t process_id, uint64_t time_ns);

/* A block of a scanned process that gets no verdict is reachable. `group` is the scan's, or 0. */
void mp_event_log_verdict(struct mp_event_log *log, uint64_t id, enum mp_leak_kind kind, uint32_t group,
                          uint64_t time_ns);

/* Slow paths of what follows. */
void mp_event_log_next_allocations(struct mp_event_log *log);
void mp_event_log_next_changes(struct mp_event_log *log);

MP_INLINE void mp_event_log_add_change(struct mp_event_log *log, struct mp_change_row change)
{
    if (MP_UNLIKELY(log->changes->count == MP_CHANGE_ROWS))
        mp_event_log_next_changes(log);
    mp_prefetch_for_write(&log->changes->rows[log->changes->count] + 32);
    log->changes->rows[log->changes->count++] = change;
}

/* Returns the block's id. */
MP_INLINE uint64_t mp_event_log_allocation(struct mp_event_log *log, struct mp_event_context *context,
                                           uint32_t account_id, uint64_t address, uint64_t size,
                                           uint64_t time_ns)
{
    struct mp_allocation_batch *batch = log->allocations;
    if (MP_UNLIKELY((batch->first_id + batch->count) % MP_BLOCK_ROWS == 0 && batch->count)) {
        mp_event_log_next_allocations(log);
        batch = log->allocations;
    }
    if (context->epoch != log->context_epoch) {
        context->epoch = log->context_epoch;
        context->index = batch->context_count++;
        batch->contexts[context->index] = context->row;
    }
    uint32_t index = batch->count++;
    mp_prefetch_for_write(&batch->rows[index] + 16);
    mp_prefetch_for_write(&batch->frees[index] + 32);
    batch->rows[index] = (struct mp_allocation_row){address, size, time_ns, account_id, context->index};
    batch->frees[index].time_ns = 0;
    return batch->first_id + index;
}

/* `callers_id` is the stack of the free, or 0 if that was not recorded. */
MP_INLINE void mp_event_log_free(struct mp_event_log *log, struct mp_event_context *context, uint64_t id,
                                 uint32_t callers_id, uint64_t time_ns)
{
    (void)callers_id;
    struct mp_allocation_batch *batch = log->allocations;
    if (id >= batch->first_id)
        batch->frees[id - batch->first_id] = (struct mp_free_row){time_ns, context->row.thread_id};
    else
        mp_event_log_add_change(log,
                                (struct mp_change_row){id, time_ns, MP_CHANGE_FREED, context->row.thread_id});
}

#endif
