#include "core/store/event_log.h"

static void take_batch(struct mp_event_log *log, uint64_t first_id)
{
    log->batch = mp_store_take_events(log->store);
    log->batch->allocations.first_id = first_id;
    log->context_epoch++;
}

void mp_event_log_init(struct mp_event_log *log, struct mp_store *store)
{
    *log = (struct mp_event_log){.store = store};
    take_batch(log, 1);
}

void mp_event_log_next_batch(struct mp_event_log *log)
{
    uint64_t next_id = log->batch->allocations.first_id + log->batch->allocations.count;
    mp_store_put_events(log->store, log->batch);
    take_batch(log, next_id);
}

void mp_event_log_flush(struct mp_event_log *log)
{
    if (log->batch->allocations.count || log->batch->changes.count)
        mp_event_log_next_batch(log);
}

void mp_event_log_tag(struct mp_event_log *log, struct mp_event_context *context, uint64_t id,
                      uint32_t account_id, bool is_prompt, uint64_t time_ns)
{
    uint32_t context_index = mp_event_log_context(log, context);
    mp_event_log_add_change(
        log, (struct mp_change_row){id, time_ns, account_id, context_index, MP_CHANGE_MOVE, is_prompt});
}

void mp_event_log_handover(struct mp_event_log *log, uint64_t id, uint32_t process_id, uint64_t time_ns)
{
    mp_event_log_add_change(log, (struct mp_change_row){id, time_ns, process_id, 0, MP_CHANGE_HANDOVER, 0});
}

void mp_event_log_verdict(struct mp_event_log *log, uint64_t id, enum mp_leak_kind kind, uint32_t group,
                          uint64_t time_ns)
{
    mp_event_log_add_change(
        log, (struct mp_change_row){id, time_ns, group, 0, MP_CHANGE_VERDICT, mp_verdict_of(kind)});
}
