#include "core/collector/ledger/processes.h"

#include "core/collector/ledger/forks.h"
#include "core/collector/ledger/hooked_blocks.h"
#include "core/collector/ledger/inheritance.h"
#include "core/collector/ledger/threads.h"
#include "core/collector/ledger/tracked.h"
#include "core/collector/ledger/verdict_table.h"
#include "core/collector/timing/frames.h"
#include "core/collector/timing/gpu.h"
#include "core/collector/timing/stray_zones.h"
#include "core/collector/timing/zone_sweep.h"
#include "core/store/schema/capture.h"
#include "core/store/schema/leaks.h"

/* With fewer allocations than one in so many nanoseconds, the collector has time to spare. */
enum { LEISURELY_NS = 2000, TIGHTENING_INTERVAL_NS = 300000000 };

struct mp_processes {
    struct mp_process_parts parts;
    GPtrArray *running;
    struct mp_leftovers *leftovers;
    struct mp_zone_sweep *sweep;
    uint64_t tightened_ns, last_id_when_tightened;
};

struct mp_processes *mp_processes_new(const struct mp_process_parts *parts)
{
    struct mp_processes processes = {.parts = *parts,
                                     .running = g_ptr_array_new(),
                                     .leftovers = mp_leftovers_new(parts->heap, parts->groups),
                                     .sweep = mp_zone_sweep_new(parts->zones, parts->heap->accounts)};
    return g_memdup2(&processes, sizeof processes);
}

const GPtrArray *mp_processes_running(const struct mp_processes *processes)
{
    return processes->running;
}

struct mp_process *mp_process_new(const struct mp_process_identity *identity)
{
    struct mp_process *process = g_new0(struct mp_process, 1);
    process->identity = *identity;
    mp_blocks_init(&process->blocks);
    process->zones = (struct mp_process_zones){.nodes = g_ptr_array_new(),
                                               .tracks.process_id = identity->id,
                                               .began_unseen = identity->forked || identity->attached};
    process->threads = g_hash_table_new_full(NULL, NULL, mp_thread_free, NULL);
    process->threads_by_tid = g_hash_table_new(NULL, NULL);
    process->early_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    process->tracked = mp_tracked_new();
    process->inheritance = mp_inheritance_new(identity->forked);
    process->last_snapshot = g_rc_box_new0(struct mp_last_snapshot);
    return process;
}

void mp_process_free(struct mp_process *process)
{
    mp_blocks_destroy(&process->blocks);
    g_ptr_array_unref(process->zones.nodes);
    g_hash_table_unref(process->threads);
    g_hash_table_unref(process->threads_by_tid);
    g_hash_table_unref(process->early_names);
    mp_tracked_destroy(process->tracked);
    g_clear_pointer(&process->hooked, mp_hooked_blocks_free);
    mp_inheritance_free(process->inheritance);
    mp_last_snapshot_release(process->last_snapshot);
    g_free(process->identity.command);
    g_free(process->identity.executable);
    g_free(process->identity.allocator);
    g_free(process);
}

static void write_process(struct mp_store *store, struct mp_process *process, bool is_live)
{
    const struct mp_process_identity *identity = &process->identity;
    const struct mp_exit_status *status = &process->status;
    /* An image that the shim never entered has no figures, rather than zeros. */
    int64_t unseen = identity->allocator ? 0 : -1;
    process->total_written = process->total;
    process->held_written = process->held;
    MP_STORE(store, process, .id = identity->id, .pid = identity->pid, .parent_pid = identity->parent_pid,
             .command = identity->command, .executable = identity->executable,
             .allocator = identity->allocator, .start_ns = process->start_ns, .end_ns = process->end_ns,
             .ending = mp_ending_name(status->ending),
             .exit_code = status->ending == MP_ENDING_EXIT ? status->number : -1,
             .signal = status->ending == MP_ENDING_SIGNAL ? status->number : 0,
             .peak_bytes = MAX(process->peak_bytes, process->held.bytes) | unseen,
             .live_bytes = (is_live ? process->held.bytes : 0) | unseen,
             .unfreed_bytes = process->held.bytes | unseen, .unfreed_count = process->held.count | unseen,
             .total_bytes = process->total.bytes | unseen, .total_count = process->total.count | unseen,
             .leak_scan = process->leak_scan, .is_live = is_live);
}

void mp_processes_begin(struct mp_processes *processes, struct mp_process *process, uint64_t time_ns)
{
    const struct mp_process_parts *parts = &processes->parts;
    const struct mp_process_identity *identity = &process->identity;
    process->start_ns = time_ns;
    process->frame_sets = mp_frame_sets_new(parts->store, parts->problems, identity->id, time_ns);
    process->mappings = mp_mappings_new(parts->mapping_sites, identity->id);
    struct mp_inheritance *inheritance = process->inheritance;
    struct mp_heap_view heap = {.blocks = &process->blocks,
                                .held_bytes = &process->held.bytes,
                                .has_gaps = &parts->heap->has_gaps,
                                .is_partial = &inheritance->is_partial,
                                .inherited_bytes = &inheritance->bytes,
                                .inherited_count = &inheritance->count,
                                .inherited_tables = inheritance->tables};
    process->rss = mp_rss_new(
        parts->store, &(struct mp_rss_subject){identity->id, identity->allocator, process->mappings, heap});
    g_ptr_array_add(processes->running, process);
    write_process(parts->store, process, true);
    if (identity->id == 1)
        MP_STORE(parts->store, capture_command, identity->command);
}

void mp_processes_stop(struct mp_processes *processes, struct mp_process *process, uint64_t time_ns)
{
    if (process->ended)
        return;
    process->ended = true;
    if (process->gpu)
        mp_gpu_end(g_steal_pointer(&process->gpu), time_ns);
    MP_THREADS_EACH (process, thread) {
        /* Before the end, so that they are held for a moment. The first thread finds them all. */
        mp_tracked_repool(processes->parts.heap, thread, time_ns - 1);
        mp_fibers_end_thread(processes->parts.zones, &thread->runner, time_ns);
    }
    mp_fibers_end(processes->parts.zones, &process->zones, time_ns);
    mp_stray_zones_abandon(processes->parts.zones, &process->zones, time_ns);
    mp_fiber_tracks_clear(&process->zones.tracks);
}

static const char *why_no_scan(enum mp_ending ending)
{
    if (ending == MP_ENDING_SIGNAL)
        return "a signal ended the process";
    if (ending == MP_ENDING_EXEC)
        return "the process ran another program";
    return ending == MP_ENDING_NONE ? "recording stopped before the process did"
                                    : "the process did not end through exit";
}

void mp_process_write_suppressions(struct mp_process *process, struct mp_store *store, const char *copied)
{
    const char *text = process->suppressions ? process->suppressions->str : copied;
    if (!text || g_strcmp0(text, process->written_suppressions) == 0)
        return;
    g_free(process->written_suppressions);
    process->written_suppressions = g_strdup(text);
    MP_STORE(store, built_in_suppressions, .process_id = process->identity.id, .text = text);
}

void mp_processes_end(struct mp_processes *processes, struct mp_process *process,
                      struct mp_exit_status status, bool ends_capture, uint64_t time_ns)
{
    mp_processes_stop(processes, process, time_ns);
    process->status = status;
    process->end_ns = status.ending == MP_ENDING_NONE ? 0 : time_ns;
    if (!process->leak_scan)
        process->leak_scan = why_no_scan(status.ending);
    mp_leftovers_settle(processes->leftovers, process, ends_capture, time_ns);
    mp_inheritance_end(process);
    mp_forks_forget(processes->parts.forks, process);
    write_process(processes->parts.store, process, ends_capture);
    mp_process_write_suppressions(process, processes->parts.store, NULL);
    g_clear_pointer(&process->written_suppressions, g_free);
    if (process->suppressions)
        g_string_free(g_steal_pointer(&process->suppressions), true);

    mp_zone_sweep_adopt(processes->sweep, &process->zones);
    mp_mappings_end(g_steal_pointer(&process->mappings), time_ns);
    g_clear_pointer(&process->rss, mp_rss_free);
    g_clear_pointer(&process->frame_sets, mp_frame_sets_free);
    g_clear_pointer(&process->verdicts, g_free);
    g_clear_pointer(&process->group_ids, g_array_unref);
    g_ptr_array_remove_fast(processes->running, process);
}

void mp_processes_finish(struct mp_processes *processes, uint64_t time_ns)
{
    for (guint i = 0; i < processes->running->len; i++)
        mp_processes_stop(processes, processes->running->pdata[i], time_ns);
    while (processes->running->len)
        mp_processes_end(processes, processes->running->pdata[0], (struct mp_exit_status){MP_ENDING_NONE, 0},
                         true, time_ns);
    mp_leftovers_finish(processes->leftovers);
}

static void sweep_zones(struct mp_zone_sweep *sweep, struct mp_process *process)
{
    g_autoptr(GHashTable) running = g_hash_table_new(NULL, NULL);
    MP_THREADS_EACH (process, thread)
        g_hash_table_add(running, GUINT_TO_POINTER(thread->zones.thread_id));
    mp_zone_sweep_process(sweep, &process->zones, running);
}

static void tighten_at_leisure(struct mp_processes *processes, uint64_t time_ns)
{
    uint64_t passed_ns = time_ns - processes->tightened_ns, last_id = processes->parts.heap->last_id;
    if (passed_ns < TIGHTENING_INTERVAL_NS)
        return;
    bool has_time = last_id - processes->last_id_when_tightened < passed_ns / LEISURELY_NS;
    for (guint i = 0; has_time && i < processes->running->len; i++) {
        struct mp_process *process = processes->running->pdata[i];
        if (!process->ended)
            mp_blocks_tighten(&process->blocks);
    }
    processes->tightened_ns = time_ns;
    processes->last_id_when_tightened = last_id;
}

void mp_processes_write(struct mp_processes *processes, uint64_t time_ns)
{
    tighten_at_leisure(processes, time_ns);
    bool is_sweeping = mp_zone_sweep_begin(processes->sweep);
    for (guint i = 0; i < processes->running->len; i++) {
        struct mp_process *process = processes->running->pdata[i];
        if (is_sweeping)
            sweep_zones(processes->sweep, process);
        if (process->gpu)
            mp_gpu_write(process->gpu, time_ns);
        if (!process->ended)
            mp_tracked_trim(process->tracked);
        if (process->total.count != process->total_written.count ||
            process->held.count != process->held_written.count) {
            write_process(processes->parts.store, process, true);
            mp_blocks_trim(&process->blocks);
        }
    }
}
