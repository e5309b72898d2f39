#include "core/collector/ledger/exit_scan.h"

#include "core/collector/ledger/inheritance.h"
#include "core/collector/system/access.h"

struct exit_scan {
    struct mp_leak_scan scan;
    struct mp_process *process; /* for the steps on the main thread */
    struct mp_rss_reading reading;
    uint64_t time_ns;
};

static void swap_tables(struct mp_blocks *one, struct mp_blocks *other)
{
    struct mp_blocks kept = *one;
    *one = *other;
    *other = kept;
}

static void finish(struct exit_scan *ending)
{
    ending->process->is_being_scanned = false;
    mp_leak_scan_destroy(&ending->scan);
    g_free(ending);
}

static void give_verdicts(void *data)
{
    struct exit_scan *ending = data;
    struct mp_leak_scan *scan = &ending->scan;
    struct mp_process *process = ending->process;
    swap_tables(&process->blocks, scan->blocks);
    process->leak_scan = scan->failure ? scan->failure : "done";
    if (scan->verdicts) {
        process->verdicts = g_steal_pointer(&scan->verdicts);
        process->group_ids = g_steal_pointer(&scan->group_ids);
    }
    finish(ending);
}

static void search(void *data)
{
    struct mp_leak_scan *scan = data;
    mp_access_begin(scan->frozen.pid);
    mp_leak_scan_run(scan);
    mp_access_end();
    mp_leak_scan_import_groups(scan, give_verdicts);
}

static void record_measures(void *data)
{
    struct exit_scan *ending = data;
    struct mp_leak_scan *scan = &ending->scan;
    struct mp_process *process = ending->process;
    mp_rss_record_last(process->rss, &ending->reading, scan->frozen.state.single_threaded, ending->time_ns);
    mp_rss_reading_clear(&ending->reading);
    if (process->leak_scan) {
        finish(ending);
        return;
    }
    /* It lends its table, since a copy would stay beside the sorted blocks. */
    scan->blocks = g_new(struct mp_blocks, 1);
    mp_blocks_init(scan->blocks);
    swap_tables(&process->blocks, scan->blocks);
    if (!scan->blocks->count && !scan->tracked->len) {
        scan->verdicts = g_new(struct mp_verdict, 1);
        give_verdicts(ending);
        return;
    }
    scan->job.inherited = mp_inheritance_copy(process->inheritance);
    /* The callers serve only to tell a vector's end from a pointer to the next block. */
    if (!mp_scan_job_lacks_headers(&scan->job))
        scan->max_frames = 1;
    mp_leak_scan_prepare(scan, search);
}

static void measure(void *data)
{
    struct exit_scan *ending = data;
    struct mp_leak_scan *scan = &ending->scan;
    mp_access_begin(scan->frozen.pid);
    scan->job.layout = mp_layout_read(scan->frozen.pid);
    mp_rss_measure(&ending->reading, scan->job.layout);
    mp_access_end();
    mp_relay_to_main(scan->scans->relay, record_measures, ending);
}

void mp_exit_scan_start(struct mp_scans *scans, struct mp_process *process,
                        const struct mp_frozen_process *frozen, uint64_t time_ns)
{
    struct exit_scan *ending = g_new(struct exit_scan, 1);
    *ending =
        (struct exit_scan){.process = process, .reading = mp_rss_begin(process->rss), .time_ns = time_ns};
    mp_leak_scan_init(&ending->scan, scans, process, frozen);
    process->is_being_scanned = true;
    mp_relay_to_worker(scans->relay, measure, ending);
}
