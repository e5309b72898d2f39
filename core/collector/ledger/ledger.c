#include "core/collector/ledger/ledger.h"

#include <string.h>

#include "core/collector/allocators/rules.h"
#include "core/collector/ledger/apply.h"
#include "core/collector/ledger/exit_scan.h"
#include "core/collector/ledger/forks.h"
#include "core/collector/ledger/hooked_blocks.h"
#include "core/collector/ledger/inheritance.h"
#include "core/collector/ledger/threads.h"
#include "core/collector/ledger/tracked.h"
#include "core/collector/ledger/verdict_table.h"
#include "core/collector/timing/frames.h"
#include "core/collector/timing/gpu.h"
#include "core/store/schema/capture.h"

enum { EVENTS_AHEAD = 8 };

struct pauses {
    bool is_paused;
    uint64_t total_ns, since_ns, resumed_ns;
};

struct mp_ledger {
    struct mp_process_parts parts;
    struct mp_processes *processes;
    struct mp_threads threads;
    struct mp_gpu_log gpu_log;
    struct mp_scans scans;
    struct mp_site_stacks *stacks;
    const struct mp_options *options;
    struct pauses pauses;
    uint64_t lost_events;
};

struct mp_ledger *mp_ledger_new(const struct mp_ledger_setup *setup)
{
    const struct mp_options *options = setup->options;
    struct mp_store *store = setup->store;
    struct mp_name_cache *names = mp_name_cache_new(setup->names);
    g_autofree char *folder = g_path_get_dirname(options->output);
    struct mp_heap *heap = mp_heap_new(store, mp_levels_new(setup->stacks, options->sample_bytes, folder),
                                       names, setup->problems);
    heap->has_gaps = options->attaches || options->paused || options->sample_bytes;
    heap->has_rules = options->pool_rules_text != NULL;
    heap->has_free_stacks = options->free_stacks;

    struct mp_process_parts parts = {.store = store,
                                     .problems = setup->problems,
                                     .heap = heap,
                                     .zones = mp_zones_new(store, names, setup->problems),
                                     .mapping_sites =
                                         mp_mapping_sites_new(store, setup->stacks, heap->levels->growth),
                                     .forks = mp_forks_new(),
                                     .groups = mp_groups_new()};
    struct mp_ledger ledger = {.parts = parts,
                               .processes = mp_processes_new(&parts),
                               .threads = {.store = store, .zones = parts.zones},
                               .gpu_log = {.store = store,
                                           .names = heap->names,
                                           .problems = setup->problems,
                                           .zero_monotonic_ns = setup->zero_monotonic_ns,
                                           .attaches = options->attaches},
                               .scans = {.relay = setup->relay,
                                         .heap = heap,
                                         .groups = parts.groups,
                                         .tree = setup->tree,
                                         .resolver = setup->resolver,
                                         .modules = setup->modules,
                                         .paused_until_ns = options->paused ? UINT64_MAX : 0},
                               .stacks = setup->stacks,
                               .options = options,
                               .pauses.is_paused = options->paused};
    return g_memdup2(&ledger, sizeof ledger);
}

struct mp_processes *mp_ledger_processes(const struct mp_ledger *ledger)
{
    return ledger->processes;
}

struct mp_scans *mp_ledger_scans(struct mp_ledger *ledger)
{
    return &ledger->scans;
}

struct mp_levels *mp_ledger_levels(const struct mp_ledger *ledger)
{
    return ledger->parts.heap->levels;
}

/* Completes the mark. */
static void mark_frame(struct mp_ledger *ledger, struct mp_process *process, struct mp_frame_mark mark,
                       uint64_t time_ns)
{
    const struct mp_named_function *frame_on = mp_named_functions_frame_on(ledger->options->named_functions);
    mark.frame_on = frame_on ? frame_on->name : NULL;
    mark.time_ns = time_ns;
    mark.resumed_ns = ledger->pauses.resumed_ns;
    mark.allocated = process->total;
    mp_amount_add(&mark.allocated, process->tracked_total);
    uint64_t frame = mp_frame_sets_mark(process->frame_sets, &mark);
    if (mark.set || frame == process->zones.frame)
        return;
    process->zones.frame = frame;
    MP_THREADS_EACH (process, thread)
        mp_thread_update_context(thread);
}

static void add_plot(struct mp_ledger *ledger, const struct mp_process *process, const uint64_t *values,
                     uint64_t time_ns)
{
    double value;
    memcpy(&value, &values[1], sizeof value);
    MP_STORE(ledger->parts.store, plot, .time_ns = time_ns, .pid = process->identity.pid,
             .name = mp_name_text(ledger->parts.heap->names, values[0]), .value = value);
}

static void add_suppressions(struct mp_process *process, const char *text)
{
    if (!process->suppressions)
        process->suppressions = g_string_new(NULL);
    if (process->suppressions->len < MP_MAX_SUPPRESSION_BYTES)
        g_string_append(process->suppressions, text);
}

static void free_tracked(struct mp_heap *heap, struct mp_thread *thread, const struct mp_note *note,
                         uint64_t time_ns)
{
    if (note->values[2] && note->origin)
        mp_heap_set_free_stack(heap, thread, note->origin);
    if (note->kind == MP_NOTE_TRACK_FREE)
        mp_tracked_free(heap, thread, mp_heap_named_pool(heap, note->values[1]), note->values[0], time_ns);
    else if (note->kind != MP_NOTE_TRACK_DISCARD)
        mp_hooked_blocks_release(heap, thread, note, time_ns);
    else
        mp_tracked_discard(heap, thread, mp_heap_named_pool(heap, note->values[0]), time_ns);
    thread->free_stack = 0;
}

static void apply_short_free(struct mp_heap *heap, const struct mp_event *event)
{
    enum mp_note_kind kind = event->kind == MP_RECORD_TRACK_FREE ? MP_NOTE_TRACK_FREE : MP_NOTE_HOOKED_FREE;
    struct mp_note note = {kind, .values = {event->value & MP_ADDRESS_MASK, event->value >> MP_POOL_SHIFT}};
    free_tracked(heap, event->source->thread, &note, event->time_ns);
}

static void apply_note(struct mp_ledger *ledger, struct mp_event_source *source, const struct mp_note *note,
                       uint64_t time_ns)
{
    static const char *const problem_kinds[MP_SHIM_PROBLEMS] = {MP_SHIM_PROBLEM_KINDS(MP_PROBLEM_AS_KIND)};
    const struct mp_process_parts *parts = &ledger->parts;
    struct mp_heap *heap = parts->heap;
    struct mp_process *process = source->process;
    struct mp_thread *thread = source->thread;
    const uint64_t *values = note->values;
    switch (note->kind) {
    case MP_NOTE_THREAD:
        mp_threads_add(&ledger->threads, source, (pid_t)values[0], values[1], note->text, time_ns);
        break;
    case MP_NOTE_THREAD_NAME:
        mp_threads_name(&ledger->threads, process, values[0] ? (pid_t)values[0] : thread->tid, note->text);
        break;
    case MP_NOTE_RESIZE_FAILED:
        thread->resizing = (struct mp_slot){0};
        break;
    case MP_NOTE_TAG:
        mp_tracked_tag(heap, thread, mp_heap_named_pool(heap, values[1]), values[0], time_ns);
        break;
    case MP_NOTE_TRACK_FREE ... MP_NOTE_HOOKED_RESIZED:
        free_tracked(heap, thread, note, time_ns);
        break;
    case MP_NOTE_LINKED_ALLOCATOR:
        mp_hooked_blocks_learn(process, values[0], note->text);
        break;
    case MP_NOTE_ZONE_NAME ... MP_NOTE_ZONE_COLOR:
        mp_zones_describe(parts->zones, &thread->zones, note, time_ns);
        mp_thread_update_context(thread);
        break;
    case MP_NOTE_ZONE_END_AT:
        if (values[0] && thread->zones.top->node->site_id == values[0])
            mp_zones_close(parts->zones, &thread->zones, time_ns);
        mp_thread_update_context(thread);
        break;
    case MP_NOTE_FIBER:
        mp_threads_switch_fiber(parts->zones, thread, note, time_ns);
        break;
    case MP_NOTE_FRAME:
        mark_frame(ledger, process,
                   (struct mp_frame_mark){MP_MARKED_BY_PROGRAM,
                                          .set = values[0] ? mp_name_text(heap->names, values[0]) : NULL,
                                          .edge = (enum memprof_frame_edge)MIN(values[1], MEMPROF_FRAME_END)},
                   time_ns);
        break;
    case MP_NOTE_FRAME_ON:
        mark_frame(ledger, process, (struct mp_frame_mark){.source = MP_MARKED_BY_FRAME_ON}, time_ns);
        break;
    case MP_NOTE_SWAP:
        mark_frame(ledger, process, (struct mp_frame_mark){values[0] % MP_SWAPS, .window = values[1]},
                   time_ns);
        break;
    case MP_NOTE_MESSAGE:
        MP_STORE(parts->store, message, .time_ns = time_ns, .kind = "message", .pid = process->identity.pid,
                 .thread = thread->tid, .text = note->text, .color = values[0]);
        break;
    case MP_NOTE_PLOT:
        add_plot(ledger, process, values, time_ns);
        break;
    case MP_NOTE_PROBLEM:
        process->has_unseen_library |= values[0] == MP_PROBLEM_UNSEEN_LIBRARY;
        mp_problem_about(parts->problems, problem_kinds[values[0] % MP_SHIM_PROBLEMS], time_ns, note->text);
        break;
    case MP_NOTE_GPU_CREATE ... MP_NOTE_GPU_DROP:
    case MP_NOTE_GPU_QUERY_BEGIN ... MP_NOTE_GPU_QUERY_TIME:
        if (!process->gpu)
            process->gpu = mp_gpu_new(&ledger->gpu_log, process->identity.id);
        mp_gpu_apply(process->gpu, &thread->context.row, note, time_ns);
        break;
    case MP_NOTE_MAP:
    case MP_NOTE_UNMAP:
        if (process->hooked && note->kind == MP_NOTE_UNMAP && values[3] >> MP_SLOT_BITS != MP_MAPPING_MOVED)
            mp_heap_end_blocks_within(heap, thread, values[0], values[1], time_ns);
        mp_mappings_apply(process->mappings, note, &thread->moving_kind, time_ns);
        break;
    case MP_NOTE_FORKING:
        mp_forks_begin(parts->forks, process, values[0], heap->last_id, time_ns);
        break;
    case MP_NOTE_FORKED:
        mp_forks_claim(parts->forks, process, values[0], time_ns);
        break;
    case MP_NOTE_ALLOCATOR_STATS:
        mp_rss_note_stats(process->rss, values);
        break;
    case MP_NOTE_SUPPRESSIONS:
        add_suppressions(process, note->text);
        break;
    case MP_NOTE_KINDS:
        break;
    }
}

static void apply_rare(struct mp_ledger *ledger, const struct mp_event *event)
{
    const struct mp_process *process = event->source->process;
    struct mp_note *note = event->kind == MP_RECORD_NOTE ? event->note : NULL;
    if (event->kind == MP_EVENT_CORRUPT) {
        mp_ledger_lose_events(ledger, 1);
        mp_problem_at(ledger->parts.problems, "corrupt_ring", 0, event->time_ns,
                      "process %d overwrote a thread's event ring; that thread's later events are lost",
                      process->identity.pid);
    } else if (process->ended) {
        /* Another thread slipped it in while its process was exiting. */
    } else if (note) {
        apply_note(ledger, event->source, note, event->time_ns);
    } else if (event->kind != MP_RECORD_TRACK_ALLOC) {
        apply_short_free(ledger->parts.heap, event);
    } else if (event->origin->entry == MP_ENTRY_TRACK_ALLOC) {
        mp_tracked_allocate(ledger->parts.heap, event);
    } else {
        mp_hooked_blocks_allocate(ledger->parts.heap, event);
    }
    if (note)
        g_free(note);
}

/* For a program whose events mostly come from its own allocators. */
static void prefetch_block(const struct mp_event *event)
{
    if (event->kind <= MP_RECORD_HOOKED_FREE && !event->source->process->ended)
        mp_tracked_prefetch(event->source->process, event->value & MP_ADDRESS_MASK);
}

void mp_ledger_apply(struct mp_ledger *ledger, const struct mp_event *events, size_t count)
{
    const struct mp_event *end = events + count;
    while ((events = mp_apply_common_events(ledger->parts.heap, ledger->parts.zones, events, end)) != end)
        do {
            if (end - events > EVENTS_AHEAD)
                prefetch_block(events + EVENTS_AHEAD);
            apply_rare(ledger, events++);
        } while (events != end && !mp_event_is_common(events));
}

void mp_ledger_lose_events(struct mp_ledger *ledger, uint64_t count)
{
    ledger->lost_events += count;
    ledger->scans.has_lost_events = ledger->lost_events > 0;
    ledger->parts.heap->has_gaps = true;
}

bool mp_ledger_has_lost_events(const struct mp_ledger *ledger)
{
    return ledger->lost_events > 0;
}

void mp_ledger_mark(struct mp_ledger *ledger, const char *kind, const char *text, uint64_t time_ns)
{
    MP_STORE(ledger->parts.store, message, .time_ns = time_ns, .kind = kind, .text = text);
}

void mp_ledger_set_paused(struct mp_ledger *ledger, bool paused, uint64_t time_ns)
{
    struct pauses *pauses = &ledger->pauses;
    if (pauses->is_paused == paused)
        return;
    pauses->is_paused = paused;
    ledger->parts.heap->has_gaps = true;
    ledger->scans.paused_until_ns = paused ? UINT64_MAX : time_ns;
    if (paused) {
        pauses->since_ns = time_ns;
    } else {
        pauses->total_ns += time_ns - pauses->since_ns;
        pauses->resumed_ns = time_ns;
    }
    mp_ledger_mark(ledger, paused ? "pause" : "resume", paused ? "paused" : "resumed", time_ns);
}

bool mp_ledger_is_paused(const struct mp_ledger *ledger)
{
    return ledger->pauses.is_paused;
}

const struct mp_thread *mp_ledger_thread(struct mp_ledger *ledger, pid_t pid, pid_t tid, uint64_t time_ns)
{
    const GPtrArray *running = mp_processes_running(ledger->processes);
    for (guint i = 0; i < running->len; i++) {
        struct mp_process *process = running->pdata[i];
        if (process->identity.proc_pid == pid && process->identity.pid == pid && !process->ended)
            return mp_threads_find(&ledger->threads, process, tid, time_ns);
    }
    return NULL;
}

GArray *mp_ledger_pool_totals(struct mp_ledger *ledger)
{
    struct mp_account_table *accounts = ledger->parts.heap->accounts;
    GArray *rows = g_array_new(false, true, sizeof(memprof_pool_totals));
    mp_account_table_gather(accounts);
    for (guint id = 1; id <= accounts->pools->pools->len; id++) {
        const struct mp_pool *pool = mp_pool_table_get(accounts->pools, id);
        memprof_pool_totals row = {.live_bytes = pool->usage.live.bytes,
                                   .live_count = pool->usage.live.count,
                                   .peak_bytes =
                                       MAX(mp_gauge_peak(&pool->gauge), (uint64_t)pool->usage.live.bytes),
                                   .total_bytes = pool->usage.total.bytes,
                                   .total_count = pool->usage.total.count};
        g_strlcpy(row.name, pool->name, sizeof row.name);
        if (row.total_count)
            g_array_append_val(rows, row);
    }
    return rows;
}

bool mp_ledger_awaits_child(const struct mp_ledger *ledger, const struct mp_process *process,
                            uint64_t time_ns)
{
    return mp_forks_await_child(ledger->parts.forks, process, time_ns);
}

bool mp_ledger_awaits_parent(const struct mp_process *process)
{
    const struct mp_process *parent = process->inheritance->parent;
    return parent && parent->ended && !process->ended;
}

bool mp_ledger_awaits_verdicts(const struct mp_process *process)
{
    return process->is_being_scanned || (!process->verdicts && process->last_snapshot->under_way);
}

/* A block whose free was missed would look lost. */
const char *mp_ledger_why_no_scan(const struct mp_ledger *ledger)
{
    if (!ledger->options->leak_scan)
        return "the leak scan was turned off";
    return ledger->lost_events ? "events were lost" : NULL;
}

void mp_ledger_examine(struct mp_ledger *ledger, struct mp_process *process,
                       const struct mp_frozen_process *frozen, uint64_t time_ns)
{
    process->leak_scan = mp_ledger_why_no_scan(ledger);
    mp_exit_scan_start(&ledger->scans, process, frozen, time_ns);
}

/* After the totals. */
static void write_unnamed_parts(struct mp_ledger *ledger, uint64_t time_ns)
{
    const struct mp_process_parts *parts = &ledger->parts;
    const struct pauses *pauses = &ledger->pauses;
    mp_zones_write(parts->zones);
    mp_processes_write(ledger->processes, time_ns);
    mp_groups_write(parts->groups, parts->store);
    MP_STORE(parts->store, capture_progress, .updated_unix = (double)g_get_real_time() / 1e6,
             .duration_ns = time_ns, .lost_events = ledger->lost_events,
             .paused_ns = pauses->total_ns + (pauses->is_paused ? time_ns - pauses->since_ns : 0));
}

void mp_ledger_write(struct mp_ledger *ledger, uint64_t time_ns, bool thorough, bool with_trends)
{
    const struct mp_process_parts *parts = &ledger->parts;
    mp_mapping_sites_write(parts->mapping_sites);
    (with_trends ? mp_levels_write : mp_levels_write_totals)(parts->heap->levels, parts->store, time_ns,
                                                             thorough);
    write_unnamed_parts(ledger, time_ns);
    mp_heap_write(parts->heap, ledger->stacks, false);
    mp_problems_write(parts->problems, parts->store, ledger->stacks);
}

void mp_ledger_write_provisionally(struct mp_ledger *ledger, struct mp_provisional *totals, uint64_t time_ns)
{
    const struct mp_process_parts *parts = &ledger->parts;
    mp_provisional_write(totals, time_ns);
    write_unnamed_parts(ledger, time_ns);
    mp_heap_write(parts->heap, mp_provisional_stacks(totals), true);
    mp_problems_write_provisionally(parts->problems, parts->store, mp_provisional_stacks(totals), time_ns);
}
