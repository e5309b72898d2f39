#include "core/collector/ledger.h"

#include "core/collector/gpu.h"
#include "core/collector/growth.h"
#include "core/collector/heap.h"
#include "core/collector/memory/forks.h"
#include "core/collector/notes.h"
#include "core/collector/problems.h"
#include "core/collector/timeline.h"
#include "core/collector/tracked.h"
#include "core/collector/zones.h"

enum { PREFETCH_EVENTS = 8, CACHED_BLOCKS = 1024, CACHED_ACCOUNTS = 3000 };

struct mp_ledger *mp_ledger_new(struct mp_store *store, const struct mp_options *options,
                                const struct mp_timebase *timebase, const struct mp_names *names)
{
    struct mp_ledger *ledger = g_new0(struct mp_ledger, 1);
    ledger->store = store;
    ledger->options = options;
    ledger->timebase = timebase;
    ledger->sample_bytes = options->sample_bytes;
    ledger->paused = options->paused;
    ledger->has_gaps = options->paused || options->sample_bytes;
    ledger->names = mp_name_cache_new(names);
    ledger->stacks = mp_stacks_new(store);
    ledger->problems = mp_problems_new();
    ledger->forks = mp_forks_new();
    ledger->growth = mp_growth_new();
    ledger->processes = g_ptr_array_new();
    mp_accounts_init(ledger);
    mp_heap_init(ledger);
    mp_zones_init(ledger);
    mp_timeline_init(ledger);

    uint64_t elapsed_ns = mp_monotonic_ns() - timebase->zero_monotonic_ns;
    mp_store_row(store, "UPDATE capture_info SET started_unix = ?, depth = ?, sample_bytes = ?, cpu_hz = ?",
                 "fizz", (double)g_get_real_time() / 1e6 - (double)elapsed_ns / 1e9, (int64_t)options->depth,
                 (int64_t)options->sample_bytes, (int64_t)options->cpu_hz);
    return ledger;
}

static void apply_rare(struct mp_ledger *ledger, const struct mp_event *event)
{
    switch (event->kind) {
    case MP_RECORD_TRACK_ALLOC:
        mp_tracked_allocate(ledger, event);
        break;
    case MP_RECORD_NOTE:
        mp_notes_apply(ledger, event->source, event->note, event->time_ns);
        g_free(event->note->text);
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

/* The cache misses of a large heap overlap, if they are all started before any is needed. */
static void prefetch_blocks(const struct mp_event *events, size_t count)
{
    for (const struct mp_event *event = events; event != events + count; event++) {
        if (event->kind > MP_RECORD_RESIZE_BEGIN || event->source->process->ended)
            continue;
        const char *slot = (const char *)mp_table_home(
            mp_blocks_region(&event->source->process->blocks, event->value), event->value);
        __builtin_prefetch(slot, 1);
        __builtin_prefetch(slot + 2 * sizeof(struct mp_slot) - 1, 1);
    }
}

/* With very many stacks, each step from an origin to its site misses the cache. One step is taken for each
 * group. */
static void prefetch_accounts(const struct mp_event *events, const struct mp_event *end)
{
    for (int steps = 0; steps < 3; steps++) {
        const struct mp_event *event = events + MIN(end - events, (3 - steps) * PREFETCH_EVENTS);
        for (const struct mp_event *group_end = event + MIN(end - event, PREFETCH_EVENTS); event != group_end;
             event++) {
            if (event->kind != MP_RECORD_ALLOC)
                continue;
            if (steps == 0) {
                __builtin_prefetch(event->origin);
            } else if (steps == 1) {
                __builtin_prefetch(event->origin->account, 1);
            } else if (event->origin->account) {
                __builtin_prefetch(event->origin->account->site, 1);
                __builtin_prefetch(&event->origin->account->site->streak_last_frame, 1);
            }
        }
    }
}

static __attribute__((noinline)) void apply_other(struct mp_ledger *ledger, const struct mp_event *event)
{
    if (event->kind == MP_RECORD_ZONE_BEGIN)
        mp_zones_begin(ledger, event);
    else if (event->kind == MP_RECORD_ZONE_END)
        mp_zones_end(ledger, event);
    else if (event->kind == MP_RECORD_RESIZE_BEGIN)
        mp_heap_begin_resize(event);
    else if (event->kind == MP_RECORD_RESIZE_END)
        mp_heap_end_resize(ledger, event);
    else
        apply_rare(ledger, event);
}

MP_INLINE void apply(struct mp_ledger *ledger, const struct mp_event *event)
{
    if (MP_UNLIKELY(event->time_ns > ledger->interval_end_ns))
        mp_timeline_advance(ledger, event->time_ns);
    /* What another thread slipped in while its process was exiting. */
    if (MP_UNLIKELY(event->kind < MP_RECORD_NOTE && event->source->process->ended))
        return;
    if (event->kind == MP_RECORD_ALLOC)
        mp_heap_allocate(ledger, event);
    else if (MP_LIKELY(event->kind == MP_RECORD_FREE))
        mp_heap_free(ledger, event);
    else
        apply_other(ledger, event);
}

void mp_ledger_apply(void *context, const struct mp_event *events, size_t count)
{
    struct mp_ledger *ledger = context;
    for (const struct mp_event *event = events, *end = events + count; event != end;) {
        if (ledger->changed_accounts->len > CACHED_ACCOUNTS)
            prefetch_accounts(event, end);
        const struct mp_event *group_end = event + MIN(end - event, PREFETCH_EVENTS);
        if (event->kind < MP_RECORD_NOTE && event->source->process->blocks.count > CACHED_BLOCKS)
            prefetch_blocks(group_end, (size_t)MIN(end - group_end, PREFETCH_EVENTS));
        for (; event != group_end; event++)
            apply(ledger, event);
    }
}

void mp_ledger_mark(struct mp_ledger *ledger, const char *kind, const char *text, uint64_t time_ns)
{
    mp_store_row(ledger->store, "INSERT INTO messages(time_ns, kind, text) VALUES (?, ?, ?)", "itt",
                 (int64_t)time_ns, kind, text);
}

void mp_ledger_set_paused(struct mp_ledger *ledger, bool paused, uint64_t time_ns)
{
    if (ledger->paused == paused)
        return;
    ledger->paused = paused;
    ledger->has_gaps = true;
    if (paused) {
        ledger->paused_since_ns = time_ns;
    } else {
        ledger->paused_ns += time_ns - ledger->paused_since_ns;
        ledger->resumed_ns = time_ns;
    }
    mp_ledger_mark(ledger, paused ? "pause" : "resume", paused ? "paused" : "resumed", time_ns);
}

void mp_ledger_write(struct mp_ledger *ledger, uint64_t time_ns, bool thorough)
{
    mp_accounts_write(ledger, time_ns, thorough);
    mp_zones_write(ledger);
    mp_gpu_write(ledger, time_ns);
    mp_heap_write(ledger);
    mp_timeline_write(ledger, time_ns);
    mp_growth_write(ledger);
    mp_processes_write(ledger);
    mp_problems_write(ledger);
    uint64_t paused_ns = ledger->paused_ns + (ledger->paused ? time_ns - ledger->paused_since_ns : 0);
    mp_store_row(ledger->store,
                 "UPDATE capture_info SET updated_unix = ?, duration_ns = ?, lost_events = ?, paused_ns = ?",
                 "fiii", (double)g_get_real_time() / 1e6, (int64_t)time_ns, (int64_t)ledger->lost_events,
                 (int64_t)paused_ns);
}
