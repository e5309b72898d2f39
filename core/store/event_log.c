#include "core/store/event_log.h"

static void take_allocations(struct mp_event_log *log, uint64_t first_id)
{
    log->allocations = mp_store_take_allocations(log->store);
    log->allocations->first_id = first_id;
    log->context_epoch++;
}

void mp_event_log_init(struct mp_event_log *log, struct mp_store *store)
{
    *log = (struct mp_event_log){.store = store, .changes = mp_store_take_changes(store)};
    take_allocations(log, 1);
}

void mp_event_log_next_allocations(struct mp_event_log *log)
{
    uint64_t next_id = log->allocations->first_id + log->allocations->count;
    mp_event_log_next_changes(log);
    mp_store_put_allocations(log->store, log->allocations);
    take_allocations(log, next_id);
}

void mp_event_log_next_changes(struct mp_event_log *log)
{
    mp_store_put_changes(log->store, log->changes);
    log->changes = mp_store_take_changes(log->store);
}

void mp_event_log_flush(struct mp_event_log *log)
{
    if (log->allocations->count)
        mp_event_log_next_allocations(log);
    if (log->changes->count)
        mp_event_log_next_changes(log);
}

void mp_event_log_move(struct mp_event_log *log, uint64_t id, uint32_t account_id, bool is_prompt,
                       uint64_t time_ns)
{
    (void)is_prompt;
    if (id >= log->allocations->first_id)
        log->allocations->rows[id - log->allocations->first_id].account_id = account_id;
    else
        mp_event_log_add_change(log, (struct mp_change_row){id, time_ns, MP_CHANGE_MOVED, account_id});
}

void mp_event_log_handover(struct mp_event_log *log, uint64_t id, uint32_t process_id, uint64_t time_ns)
{
    (void)log, (void)id, (void)process_id, (void)time_ns;
}

void mp_event_log_verdict(struct mp_event_log *log, uint64_t id, enum mp_leak_kind kind, uint32_t group,
                          uint64_t time_ns)
{
    (void)group;
    enum mp_change_kind change = kind == MP_LEAK_LOST ? MP_CHANGE_LOST : MP_CHANGE_INDIRECT;
    mp_event_log_add_change(log, (struct mp_change_row){id, time_ns, change, 0});
}
