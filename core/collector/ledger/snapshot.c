#include "core/collector/ledger/snapshot.h"

#include "core/collector/holders/holders.h"
#include "core/collector/ledger/inheritance.h"
#include "core/collector/ledger/snapshot_totals.h"
#include "core/collector/ledger/threads.h"
#include "core/collector/ledger/verdict_table.h"
#include "core/collector/scan/heap_graph.h"
#include "core/collector/system/access.h"
#include "core/store/schema/snapshots.h"

struct snapshot {
    struct mp_leak_scan scan;
    struct mp_snapshot_order order;
    struct mp_snapshot_record row;
    struct mp_last_snapshot *last; /* the process's */
    bool has_taken_over;
    uint64_t sample_bytes;
    int64_t start_us;
    GHashTable *thread_names;

    struct mp_heap_graph graph;
    struct mp_snapshot_totals *totals; /* NULL if there are no verdicts */
    struct mp_verdict_table *verdicts;
    struct mp_store *draft;
};

static struct mp_snapshot_record begin_row(struct mp_scans *scans, const struct mp_process *process,
                                           uint64_t time_ns)
{
    return (struct mp_snapshot_record){.id = ++scans->snapshot_count,
                                       .time_ns = (int64_t)time_ns,
                                       .pid = process->identity.pid,
                                       .blocks = -1,
                                       .bytes = -1,
                                       .lost_bytes = -1,
                                       .lost_blocks = -1,
                                       .unknown_bytes = -1,
                                       .process_id = process->identity.id,
                                       .last_allocation_id = (int64_t)scans->heap->last_id};
}

static void write_row(const struct mp_scans *scans, struct mp_snapshot_record row,
                      const struct mp_snapshot_order *order)
{
    row.snapshot = order->name;
    row.cause = order->cause;
    row.pause_ns = order->pause_ns ? (int64_t)*order->pause_ns : 0;
    mp_store_snapshot(scans->heap->log.store, &row);
}

void mp_snapshot_skip(struct mp_scans *scans, struct mp_process *process,
                      const struct mp_snapshot_order *order, const char *reason, uint64_t time_ns)
{
    struct mp_snapshot_record row = begin_row(scans, process, time_ns);
    row.skipped = reason;
    write_row(scans, row, order);
}

/* They are the process's own if it ends without a scan at exit. */
static void keep_verdicts(struct snapshot *snapshot)
{
    struct mp_last_snapshot *last = snapshot->last;
    struct mp_leak_scan *scan = &snapshot->scan;
    last->under_way--;
    if (!snapshot->verdicts || snapshot->row.id < last->id)
        return;
    struct mp_last_snapshot earlier = *last;
    last->id = snapshot->row.id;
    last->verdicts = snapshot->verdicts;
    last->group_ids = scan->group_ids;
    last->has_taken_over = snapshot->has_taken_over;
    last->leak_scan = !snapshot->order.is_final ? NULL : scan->failure ? scan->failure : "done";
    snapshot->verdicts = earlier.verdicts;
    scan->group_ids = earlier.group_ids;
}

static void finish(void *data)
{
    struct snapshot *snapshot = data;
    struct mp_leak_scan *scan = &snapshot->scan;
    struct mp_store *store = scan->scans->heap->log.store;
    mp_store_add_draft(store, snapshot->draft);
    if (snapshot->totals) {
        mp_snapshot_totals_write(snapshot->totals, store, scan->scans->groups, scan->group_ids,
                                 &snapshot->row);
        mp_snapshot_totals_free(snapshot->totals);
        snapshot->row.unknown_reason = scan->failure;
    } else {
        snapshot->row.skipped = scan->failure;
    }
    keep_verdicts(snapshot);
    snapshot->row.analysis_ns = (g_get_monotonic_time() - snapshot->start_us) * 1000;
    write_row(scan->scans, snapshot->row, &snapshot->order);
    if (snapshot->order.done)
        snapshot->order.done(snapshot->order.context, snapshot->row.skipped);

    mp_leak_scan_destroy(scan);
    mp_last_snapshot_release(snapshot->last);
    g_clear_pointer(&snapshot->verdicts, mp_verdict_table_free);
    g_hash_table_unref(snapshot->thread_names);
    g_free((char *)snapshot->order.name);
    g_free((char *)snapshot->order.cause);
    g_free(snapshot);
}

static void count_verdicts(struct snapshot *snapshot)
{
    const struct mp_scan_job *job = &snapshot->scan.job;
    const struct mp_verdict *verdicts = snapshot->scan.verdicts;
    snapshot->totals = mp_snapshot_totals_count(job, verdicts, snapshot->sample_bytes);
    snapshot->verdicts = mp_verdict_table_new();
    for (size_t i = 0; i < (size_t)job->block_count + job->tracked_count; i++) {
        const struct mp_slot *slot =
            i < job->block_count ? &job->blocks[i] : &job->tracked[i - job->block_count];
        /* One without an id counts nowhere: see tracked.h. */
        if (mp_block_id(&slot->block))
            mp_verdict_table_add(snapshot->verdicts, slot, verdicts[i]);
    }
}

static void name_threads(const struct snapshot *snapshot)
{
    const GArray *threads = snapshot->graph.threads;
    for (guint i = 0; i < threads->len; i++) {
        struct mp_root_thread *thread = &g_array_index(threads, struct mp_root_thread, i);
        thread->name = g_strdup(g_hash_table_lookup(snapshot->thread_names, GINT_TO_POINTER(thread->tid)));
        if (!thread->name && snapshot->scan.frozen.pid == snapshot->row.pid)
            thread->name = mp_threads_read_name(snapshot->scan.frozen.pid, thread->tid);
    }
}

static void analyse(void *data)
{
    struct snapshot *snapshot = data;
    struct mp_leak_scan *scan = &snapshot->scan;
    const struct mp_frozen_process *frozen = &scan->frozen;
    struct mp_scan_job *job = &scan->job;
    struct mp_heap_graph *graph = job->heap_graph = &snapshot->graph;
    mp_heap_graph_init(graph);

    pid_t pid = frozen->copy_pid ? frozen->copy_pid : frozen->pid;
    mp_access_begin(pid);
    job->layout = mp_layout_read(pid);
    if (frozen->copy_pid)
        job->shared_pages = mp_scan_find_shared_pages(frozen->pid);
    struct mp_holders *holders = mp_holders_new(&(struct mp_holders_setup){
        snapshot->row.id, snapshot->row.time_ns, job->block_count, snapshot->sample_bytes, &job->accounts,
        job->layout, scan->scans->modules, pid});
    job->observer = mp_holders_see_block;
    job->observer_context = holders;
    mp_leak_scan_run(scan);
    if (scan->verdicts) {
        count_verdicts(snapshot);
        name_threads(snapshot);
        graph->block_count = job->block_count;
        graph->blocks = g_steal_pointer(&scan->blocks->sorted);
        graph->verdicts = g_steal_pointer(&scan->verdicts);
        mp_holders_read(holders, graph);
    }
    if (!snapshot->totals && frozen->copy_pid && mp_access_is_dying(pid))
        scan->failure = "its copy was ended during the scan, for lack of memory or by a signal";
    mp_access_end();
    if (frozen->release)
        frozen->release(frozen->context);

    if (graph->verdicts) {
        mp_scan_accounts_wait_for_names(&job->accounts);
        mp_holders_analyse(holders, graph, snapshot->draft);
    }
    mp_holders_free(holders);
    mp_heap_graph_destroy(graph);
    mp_leak_scan_import_groups(scan, finish);
}

void mp_snapshot_take(struct mp_scans *scans, struct mp_process *process,
                      const struct mp_snapshot_order *order, const struct mp_frozen_process *frozen,
                      uint64_t time_ns)
{
    struct snapshot *snapshot = g_new(struct snapshot, 1);
    *snapshot = (struct snapshot){.order = *order,
                                  .row = begin_row(scans, process, time_ns),
                                  .last = g_rc_box_acquire(process->last_snapshot),
                                  .has_taken_over = process->inheritance->has_taken_over,
                                  .sample_bytes = scans->heap->levels->sample_bytes,
                                  .start_us = g_get_monotonic_time(),
                                  .thread_names = mp_threads_copy_names(process),
                                  .draft = mp_store_new_draft()};
    snapshot->order.name = g_utf8_make_valid(order->name, -1);
    snapshot->order.cause = g_strdup(order->cause);
    snapshot->last->under_way++;
    process->inheritance->has_been_copied |= frozen->copy_pid != 0;

    struct mp_leak_scan *scan = &snapshot->scan;
    mp_leak_scan_init(scan, scans, process, frozen);
    if (process->ended) {
        scan->failure = "the process had begun to exit";
        if (frozen->release)
            frozen->release(frozen->context);
        mp_relay_to_main(scans->relay, finish, snapshot);
        return;
    }
    scan->blocks = mp_blocks_copy(&process->blocks);
    scan->job.inherited = mp_inheritance_copy(process->inheritance);
    mp_leak_scan_prepare(scan, analyse);
}
