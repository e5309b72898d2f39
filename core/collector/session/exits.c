#include "core/collector/session/exits.h"

#include "core/collector/ledger/snapshot.h"
#include "core/collector/scan/threads.h"
#include "core/collector/system/access.h"

enum { MANY_ALLOCATIONS = 100000, MANY_BLOCKS = 200000, MANY_ACCOUNTS = 8000 };

struct mp_exits {
    struct mp_recording *recording;
    struct mp_process_watch *watch;
    struct mp_file_requests *files;
};

struct exit_job {
    struct mp_exits *exits;
    struct mp_request *request;
    pid_t pid, own_pid;
    GArray *threads;            /* from mp_threads_stop */
    struct mp_process *process; /* NULL until it is examined */
    uint64_t time_ns;
    bool has_snapshot;
};

struct mp_exits *mp_exits_new(struct mp_recording *recording, struct mp_process_watch *watch,
                              struct mp_file_requests *files)
{
    return g_memdup2(&(struct mp_exits){recording, watch, files}, sizeof(struct mp_exits));
}

static struct mp_frozen_process describe(const struct exit_job *job, const struct mp_process *process)
{
    return (struct mp_frozen_process){.pid = process->identity.proc_pid,
                                      .own_pid = process->identity.pid,
                                      .state = job->request->body.exit.state,
                                      .threads = job->threads ? g_array_ref(job->threads) : NULL};
}

static void examine(void *data)
{
    struct exit_job *job = data;
    struct mp_frozen_process frozen = describe(job, job->process);
    mp_ledger_examine(job->exits->recording->ledger, job->process, &frozen, job->time_ns);
}

/* For --snapshot-at-exit. The process waits in exit anyway, so it needs no copy. */
static bool awaits_snapshot(struct exit_job *job, struct mp_process *process, uint64_t time_ns)
{
    const struct mp_recording *recording = job->exits->recording;
    if (recording->options.snapshot_at_exit && !job->has_snapshot) {
        const struct mp_snapshot_order order = {.name = "exit", .cause = "exit"};
        struct mp_frozen_process frozen = describe(job, process);
        job->has_snapshot = true;
        mp_snapshot_take(mp_ledger_scans(recording->ledger), process, &order, &frozen, time_ns);
    }
    return job->has_snapshot && mp_ledger_awaits_verdicts(process);
}

/* The store's thread then writes during the scan, but must write each account that gets a verdict again. */
static bool is_commit_worthwhile(const struct mp_recording *recording, const struct mp_process *process)
{
    bool has_few_accounts = mp_ledger_levels(recording->ledger)->accounts->by_id.count < MANY_ACCOUNTS;
    return process->blocks.count > MANY_BLOCKS ||
           (process->total.count > MANY_ALLOCATIONS && has_few_accounts);
}

static void begin_examination(struct exit_job *job, const struct mp_image *image, uint64_t time_ns)
{
    struct mp_recording *recording = job->exits->recording;
    job->process = image->process;
    job->time_ns = time_ns;
    mp_processes_stop(mp_ledger_processes(recording->ledger), image->process, time_ns);
    if (!mp_process_watch_is_alone(image)) {
        examine(job);
        return;
    }
    if (is_commit_worthwhile(recording, image->process))
        mp_recording_commit(recording, time_ns, true);
    /* Nobody else needs this thread, so it does every step itself. */
    mp_relay_to_main(recording->scans, examine, job);
    mp_relay_drain(recording->scans);
}

/* Takes the exit as far as it can go for now. */
static bool is_ready_to_end(struct exit_job *job, const struct mp_image *image, uint64_t time_ns)
{
    const struct mp_process *process = image->process;
    if (!job->process && !process->is_being_scanned && !mp_ledger_awaits_parent(process) &&
        !mp_ledger_awaits_child(job->exits->recording->ledger, process, time_ns) &&
        !awaits_snapshot(job, image->process, time_ns))
        begin_examination(job, image, time_ns);
    return job->process && !mp_ledger_awaits_verdicts(process);
}

static void end_in_order(void *data, uint64_t time_ns)
{
    struct exit_job *job = data;
    struct mp_recording *recording = job->exits->recording;
    struct mp_request *request = job->request;
    struct mp_image *image = mp_process_watch_image(job->exits->watch, request->body.process);
    if (!image || recording->finished) {
        mp_request_answer(request, false, NULL);
    } else if (!image->over && !is_ready_to_end(job, image, time_ns)) {
        mp_intake_after_events(recording->intake, end_in_order, job);
        return;
    } else {
        mp_process_watch_exit(image, request->body.exit.code, time_ns);
        /* `memprof run` says it itself. */
        mp_file_requests_answer_once_safe(job->exits->files, request,
                                          recording->control->is_observed ? NULL : image->message);
    }
    g_clear_pointer(&job->threads, g_array_unref);
    g_free(job);
}

static void end_after_events(void *data)
{
    struct exit_job *job = data;
    mp_intake_after_events(job->exits->recording->intake, end_in_order, job);
}

/* On a worker, since a thread may be slow to stop. */
static void stop_threads(void *data)
{
    struct exit_job *job = data;
    mp_access_begin(job->pid);
    job->threads = mp_threads_stop(job->pid, job->own_pid, &job->request->body.exit.state);
    mp_access_end();
    mp_relay_to_main(job->exits->recording->scans, end_after_events, job);
}

void mp_exits_take(struct mp_exits *exits, struct mp_request *request)
{
    const struct mp_recording *recording = exits->recording;
    const struct mp_image *image = mp_process_watch_image(exits->watch, request->body.process);
    struct exit_job *job = g_new(struct exit_job, 1);
    *job = (struct exit_job){.exits = exits, .request = request};
    if (image && image->pid && !request->body.exit.state.single_threaded &&
        !mp_ledger_why_no_scan(recording->ledger)) {
        job->pid = image->pid;
        job->own_pid = image->process->identity.pid;
        mp_relay_to_worker(recording->scans, stop_threads, job);
    } else {
        end_after_events(job);
    }
}
