#include "core/collector/ledger/apply.h"

#include "core/collector/ledger/heap.h"
#include "core/collector/ledger/notes.h"
#include "core/collector/ledger/problems.h"
#include "core/collector/ledger/timeline.h"
#include "core/collector/ledger/tracked.h"
#include "core/collector/ledger/zones.h"
#include "core/store/hot.h"

enum { GROUP_EVENTS = 32, CACHED_ACCOUNTS = 4000 };

/*
 * Finding an event's thread and bucket is a long chain of loads, which may miss the cache. A short loop does
 * that for a group of events ahead of the rest, so that the chains overlap.
 */
struct aim {
    struct mp_thread *thread;
    struct mp_home home;
};

/* Any other kind can change threads, processes and tables in ways that would spoil an aim. */
MP_INLINE bool is_common(const struct mp_event *event)
{
    return event->kind <= MP_RECORD_ZONE_END && event->kind != MP_RECORD_TRACK_ALLOC;
}

/* Returns the end of the group. */
MP_INLINE const struct mp_event *take_aim(const struct mp_event *event, const struct mp_event *end,
                                          struct aim *aim)
{
    for (; event != end && MP_LIKELY(is_common(event)); event++, aim++) {
        const struct mp_process *process = event->source->process;
        if (MP_UNLIKELY(process->ended))
            break;
        aim->thread = event->source->thread;
        if (event->kind >= MP_RECORD_ZONE_BEGIN)
            continue;
        aim->home = mp_blocks_home(&process->blocks, event->value);
        __builtin_prefetch(aim->home.bucket, 1);
        __builtin_prefetch((const void *)((uintptr_t)aim->home.bucket + sizeof(struct mp_bucket) / 2), 1);
    }
    return event;
}

/* With very many stacks, each step from an origin to its site misses the cache. */
static __attribute__((noinline)) void prefetch_accounts(const struct mp_event *events,
                                                        const struct mp_event *end)
{
    const struct mp_origin *origins[GROUP_EVENTS + 1];
    size_t count = 0;
    for (const struct mp_event *event = events; event != end; event++) {
        origins[count] = event->origin;
        count += event->kind <= MP_RECORD_RESIZE_END;
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(origins[i]->account, 1);
    for (size_t i = 0; i < count; i++)
        if (origins[i]->account)
            __builtin_prefetch(origins[i]->account->site, 1);
}

/* Stops early if the aims no longer hold. Returns the next event. */
MP_INLINE const struct mp_event *apply_group(struct mp_ledger *ledger, const struct mp_event *event,
                                             const struct mp_event *end, const struct aim *aim)
{
    for (; event != end; event++, aim++) {
        struct mp_thread *thread = aim->thread;
        if (MP_UNLIKELY(event->time_ns > ledger->interval_end_ns))
            mp_timeline_advance(ledger, event->time_ns);
        struct mp_account *account;
        if (event->kind == MP_RECORD_FREE || event->kind == MP_RECORD_FREE_WITH_STACK) {
            mp_heap_free(ledger, event, thread, aim->home);
            continue;
        }
        if (MP_LIKELY(event->kind == MP_RECORD_ALLOC)) {
            account = mp_heap_account(ledger, thread, event->origin);
        } else if (event->kind != MP_RECORD_RESIZE_END) {
            if (event->kind == MP_RECORD_RESIZE_BEGIN)
                mp_heap_begin_resize(event, thread, aim->home);
            else if (event->kind == MP_RECORD_ZONE_BEGIN)
                mp_zones_begin(ledger, event, thread);
            else
                mp_zones_end(ledger, event, thread);
            continue;
        } else if (!(account = mp_heap_end_resize(ledger, event, thread))) {
            continue;
        } else if (MP_UNLIKELY(account->kind == MP_ACCOUNT_ADOPTED)) {
            mp_tracked_adopt(ledger, thread->process, account->pool, event->value);
        }
        mp_heap_allocate(ledger, event, thread, aim->home, account);
        if (MP_UNLIKELY(thread->process->blocks.homes_moved)) {
            thread->process->blocks.homes_moved = false;
            return event + 1;
        }
    }
    return end;
}

static __attribute__((noinline)) void apply_rare(struct mp_ledger *ledger, const struct mp_event *event)
{
    if (event->time_ns > ledger->interval_end_ns)
        mp_timeline_advance(ledger, event->time_ns);
    /* What another thread slipped in while its process was exiting. */
    if (event->kind < MP_RECORD_NOTE && event->source->process->ended)
        return;
    switch (event->kind) {
    case MP_RECORD_TRACK_ALLOC:
        mp_tracked_allocate(ledger, event);
        break;
    case MP_RECORD_NOTE:
        mp_notes_apply(ledger, event->source, event->note, event->time_ns);
        g_free(event->note);
        break;
    case MP_EVENT_CALL:
        event->call(event->data, event->time_ns);
        break;
    default:
        ledger->lost_events++;
        ledger->has_gaps = true;
        mp_problem_at(ledger, "corrupt_ring", 0, event->time_ns,
                      "process %d overwrote a thread's event ring; that thread's later events are lost",
                      event->source->process->pid);
    }
}

MP_HOT void mp_apply_events(struct mp_ledger *ledger, const struct mp_event *events, size_t count)
{
    struct aim aims[GROUP_EVENTS];
    for (const struct mp_event *event = events, *end = events + count; event != end;) {
        const struct mp_event *group_end = take_aim(event, event + MIN(end - event, GROUP_EVENTS), aims);
        if (group_end == event) {
            apply_rare(ledger, event++);
            continue;
        }
        if (ledger->accounts->len > CACHED_ACCOUNTS)
            prefetch_accounts(event, group_end);
        event = apply_group(ledger, event, group_end, aims);
    }
}
