#include "core/collector/ledger/apply.h"

#include "core/collector/ledger/threads.h"
#include "core/collector/ledger/tracked.h"
#include "core/collector/timing/stray_zones.h"
#include "core/store/hot.h"

enum { GROUP_EVENTS = 32, LARGE_GROUP_EVENTS = 128, CACHED_ACCOUNTS = 4000 };

/*
 * Finding an event's thread and bucket is a long chain of loads, which may miss the cache. A short loop does
 * that for a group of events ahead of the rest, so that the chains overlap.
 */
struct lookup {
    struct mp_thread *thread;
    struct mp_home home;
};

/* Returns the end of the group. */
MP_INLINE const struct mp_event *look_ahead(const struct mp_event *event, const struct mp_event *end,
                                            struct lookup *lookup)
{
    for (; event != end && MP_LIKELY(mp_event_is_common(event)); event++, lookup++) {
        const struct mp_process *process = event->source->process;
        if (MP_UNLIKELY(process->ended))
            break;
        lookup->thread = event->source->thread;
        if (event->kind >= MP_RECORD_ZONE_BEGIN)
            continue;
        lookup->home = mp_blocks_home(&process->blocks, event->value);
        mp_bucket_prefetch(lookup->home.bucket);
    }
    return event;
}

/*
 * With very many stacks, each step from an event to its account and on to the site misses the cache too. So
 * the whole group takes one step at a time.
 */
static __attribute__((noinline)) void prefetch_accounts(const struct mp_account_table *table,
                                                        const struct mp_event *event,
                                                        const struct mp_event *end,
                                                        const struct lookup *lookup)
{
    struct mp_account *const *pointers[LARGE_GROUP_EVENTS];
    size_t count = 0;
    for (; event != end; event++, lookup++) {
        if (event->kind <= MP_RECORD_RESIZE_END) {
            pointers[count] = &event->origin->account;
        } else {
            const struct mp_bucket_entry *entry = event->kind < MP_RECORD_ZONE_BEGIN
                                                      ? mp_blocks_locate(lookup->home, event->value).entry
                                                      : NULL;
            if (!entry)
                continue;
            pointers[count] = &table->by_id.accounts[entry->account_id];
        }
        __builtin_prefetch(pointers[count++]);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(*pointers[i], 1);
    for (size_t i = 0; i < count; i++)
        if (*pointers[i])
            __builtin_prefetch((*pointers[i])->site, 1);
}

static __attribute__((noinline)) void free_with_stack(struct mp_heap *heap, const struct mp_event *event,
                                                      const struct lookup *lookup)
{
    mp_heap_set_free_stack(heap, lookup->thread, event->origin);
    mp_heap_free(heap, event, lookup->thread, lookup->home);
    lookup->thread->free_stack = 0;
}

MP_INLINE void apply_zone_event(struct mp_zones *zones, struct mp_thread *thread,
                                const struct mp_event *event)
{
    if (event->kind == MP_RECORD_ZONE_BEGIN) {
        if (MP_UNLIKELY(thread->zones.process->switches_unseen))
            mp_stray_zones_before_begin(zones, &thread->zones, event);
        mp_zones_begin(zones, &thread->zones, event);
    } else if (MP_LIKELY(thread->zones.top->token == event->value)) {
        mp_zones_close(zones, &thread->zones, event->time_ns);
    } else {
        mp_threads_end_zone_out_of_turn(zones, thread, event->value, event->time_ns);
    }
}

/* One thread's zones with nothing between them need no lookups. Returns the next event. */
MP_INLINE const struct mp_event *apply_run_of_zones(struct mp_zones *zones, const struct mp_event *event,
                                                    const struct mp_event *end)
{
    if (event == end || !mp_is_zone_record(event->kind) || event->source->process->ended)
        return event;
    const struct mp_event_source *source = event->source;
    struct mp_thread *thread = source->thread;
    do
        apply_zone_event(zones, thread, event++);
    while (event != end && mp_is_zone_record(event->kind) && event->source == source);
    mp_thread_update_context(thread);
    return event;
}

/* Applies an event but for the new block that it may bring. Returns that block's account, or NULL. */
MP_INLINE struct mp_account *apply_event(struct mp_heap *heap, struct mp_zones *zones,
                                         const struct mp_event *event, const struct lookup *lookup)
{
    struct mp_thread *thread = lookup->thread;
    if (event->kind == MP_RECORD_FREE) {
        mp_heap_free(heap, event, thread, lookup->home);
    } else if (MP_LIKELY(event->kind == MP_RECORD_ALLOC)) {
        return mp_heap_account(heap, thread, event->origin);
    } else if (event->kind >= MP_RECORD_ZONE_BEGIN) {
        apply_zone_event(zones, thread, event);
        mp_thread_update_context(thread);
    } else if (event->kind == MP_RECORD_RESIZE_BEGIN) {
        mp_heap_begin_resize(event, thread, lookup->home);
    } else if (event->kind == MP_RECORD_RESIZE_END) {
        struct mp_account *account = mp_heap_end_resize(heap, event, thread);
        if (account && MP_UNLIKELY(account->kind == MP_ACCOUNT_ADOPTED))
            mp_tracked_adopt(heap, thread->process, account, event->value);
        return account;
    } else {
        free_with_stack(heap, event, lookup);
    }
    return NULL;
}

/* Stops early if the lookups no longer hold. Returns the next event. */
MP_INLINE const struct mp_event *apply_group(struct mp_heap *heap, struct mp_zones *zones,
                                             const struct mp_event *event, const struct mp_event *end,
                                             const struct lookup *lookup)
{
    for (; event != end; event++, lookup++) {
        struct mp_account *account = apply_event(heap, zones, event, lookup);
        if (!account)
            continue;
        struct mp_process *process = lookup->thread->process;
        if (MP_UNLIKELY(process->unpooled_bytes))
            mp_tracked_before_allocation(heap, lookup->thread, event->size, event->time_ns);
        mp_heap_allocate(heap, event, lookup->thread, lookup->home, account);
        if (MP_UNLIKELY(process->blocks.homes_moved)) {
            process->blocks.homes_moved = false;
            return event + 1;
        }
    }
    return end;
}

MP_HOT const struct mp_event *mp_apply_common_events(struct mp_heap *heap, struct mp_zones *zones,
                                                     const struct mp_event *event, const struct mp_event *end)
{
    struct lookup lookups[LARGE_GROUP_EVENTS];
    bool has_many_accounts = heap->accounts->changed->len > CACHED_ACCOUNTS;
    ptrdiff_t group_events = has_many_accounts ? LARGE_GROUP_EVENTS : GROUP_EVENTS;
    for (;;) {
        event = apply_run_of_zones(zones, event, end);
        const struct mp_event *group_end = look_ahead(event, event + MIN(end - event, group_events), lookups);
        if (group_end == event)
            return event;
        if (has_many_accounts)
            prefetch_accounts(heap->accounts, event, group_end, lookups);
        event = apply_group(heap, zones, event, group_end, lookups);
    }
}
