#include "core/collector/session/snapshot_job.h"

#include "core/collector/freeze/freeze.h"
#include "core/collector/ledger/snapshot.h"
#include "core/collector/session/identify.h"
#include "core/collector/system/access.h"

#define ENDED "it has ended or runs another program"

struct snapshot_job {
    struct mp_recording *recording;
    struct mp_snapshot_wish wish;
    struct mp_member member; /* a copy with only its facts and its segment */
    struct mp_exit_state asker_state;
    struct mp_freeze_order order;
    _Atomic uint64_t pause_ns;

    /* The freezing thread writes each of these before the ordered call that reads it. */
    struct mp_frozen_process frozen;
    char *refusal, *suppressions;

    GThread *freezer; /* NULL once it has ended */
    bool is_scanning, has_finished;
    char *failure;
};

/* The watch forgets a process as it dies, but the ledger only after its last event. */
static struct mp_process *find_process(const struct snapshot_job *job)
{
    const GPtrArray *running = mp_processes_running(mp_ledger_processes(job->recording->ledger));
    for (guint i = 0; i < running->len && !job->recording->finished; i++)
        if (((const struct mp_process *)running->pdata[i])->identity.id == job->wish.process)
            return running->pdata[i];
    return NULL;
}

static void answer_asker(void *data)
{
    struct snapshot_job *job = data;
    if (job->wish.asker)
        mp_request_answer(g_steal_pointer(&job->wish.asker), true, NULL);
}

/* Once the recording has finished, no ordered call tells of the thread's end. */
static void finish_if_idle(struct snapshot_job *job)
{
    if (job->is_scanning || (job->freezer && !job->recording->finished))
        return;
    if (!job->has_finished) {
        job->has_finished = true;
        job->wish.finished(job->wish.context, job->failure);
    }
    if (job->freezer)
        return;
    if (job->member.segment)
        mp_segment_unref(job->member.segment);
    g_clear_pointer(&job->order.shim_memory, g_array_unref);
    g_free(job->refusal);
    g_free(job->suppressions);
    g_free(job->failure);
    g_free(job);
}

static void note_scan_done(void *data, const char *failure)
{
    struct snapshot_job *job = data;
    job->is_scanning = false;
    job->failure = g_strdup(failure);
    finish_if_idle(job);
}

static struct mp_snapshot_order order_of(struct snapshot_job *job)
{
    return (struct mp_snapshot_order){.name = job->wish.name,
                                      .cause = job->wish.cause,
                                      .pause_ns = &job->pause_ns,
                                      .is_final = job->wish.is_for_stop || job->order.signal_context != 0,
                                      .done = note_scan_done,
                                      .context = job};
}

static void skip(struct snapshot_job *job, const char *reason, uint64_t time_ns)
{
    struct mp_process *process = find_process(job);
    struct mp_snapshot_order order = order_of(job);
    job->failure = g_strdup(reason);
    if (process)
        mp_snapshot_skip(mp_ledger_scans(job->recording->ledger), process, &order, reason, time_ns);
}

static void scan_in_order(void *data, uint64_t time_ns)
{
    struct snapshot_job *job = data;
    struct mp_process *process = find_process(job);
    struct mp_snapshot_order order = order_of(job);
    if (!process) {
        job->failure = g_strdup(ENDED);
        job->frozen.release(job->frozen.context);
        mp_frozen_process_clear(&job->frozen);
        return;
    }
    job->is_scanning = true;
    mp_snapshot_take(mp_ledger_scans(job->recording->ledger), process, &order, &job->frozen, time_ns);
}

static void end_freeze_in_order(void *data, uint64_t time_ns)
{
    struct snapshot_job *job = data;
    g_thread_join(g_steal_pointer(&job->freezer));
    struct mp_process *process = find_process(job);
    if (process)
        mp_process_write_suppressions(process, job->recording->store, job->suppressions);
    if (job->refusal)
        skip(job, job->refusal, time_ns);
    answer_asker(job);
    finish_if_idle(job);
}

static void call_main_thread(struct snapshot_job *job, mp_ordered_call *call)
{
    struct mp_control *control = job->recording->control;
    mp_intake_at_this_moment(job->recording->intake, call, job);
    mp_collector_wake(control);
}

static void hand_to_scan(void *data, const struct mp_frozen_process *frozen)
{
    struct snapshot_job *job = data;
    job->frozen = *frozen;
    if (job->wish.ends_recording)
        mp_recording_take_no_more(job->recording);
    call_main_thread(job, scan_in_order);
}

static bool is_member(void *data, pid_t tid)
{
    return mp_identify_is_proved(&((const struct snapshot_job *)data)->member, tid);
}

static void *freeze(void *data)
{
    struct snapshot_job *job = data;
    mp_access_begin(job->order.target.pid);
    job->refusal = mp_freeze(&job->order);
    mp_access_end();
    call_main_thread(job, end_freeze_in_order);
    return NULL;
}

static GArray *list_shim_memory(const struct mp_process *process)
{
    GArray *memory = mp_address_set_new();
    g_autoptr(GArray) ranges = mp_mappings_copy(process->mappings);
    for (guint i = 0; i < ranges->len; i++) {
        const struct mp_mapped_range *range = &g_array_index(ranges, struct mp_mapped_range, i);
        if (range->kind == MP_MAPPING_SHIM || range->kind == MP_MAPPING_RINGS)
            mp_address_set_add(memory, range->span);
    }
    return memory;
}

static void describe(struct snapshot_job *job, const struct mp_image *image)
{
    const struct mp_request *asker = job->wish.asker;
    const struct mp_process *process = image->process;
    job->member =
        (struct mp_member){.facts = image->member->facts, .segment = mp_segment_ref(image->member->segment)};
    job->order = (struct mp_freeze_order){.target = {image->pid, job->wish.lock, is_member, job},
                                          .own_pid = process->identity.pid,
                                          .guide = job->member.facts.guide_address,
                                          .shim_memory = list_shim_memory(process),
                                          .block_count = process->blocks.count,
                                          .may_stop_long = job->wish.may_stop_long,
                                          .has_recorded_parent = process->identity.id > 1,
                                          .pause_ns = &job->pause_ns,
                                          .suppressions = &job->suppressions,
                                          .frozen = hand_to_scan,
                                          .resumed = answer_asker};
    if (!asker)
        return;
    job->asker_state = asker->body.exit.state;
    job->order.asker = &job->asker_state;
    if (asker->body.kind == MP_REQUEST_FATAL_SIGNAL)
        job->order.signal_context = asker->body.exit.signal_context;
}

void mp_snapshot_job_start(struct mp_recording *recording, struct mp_process_watch *watch,
                           const struct mp_snapshot_wish *wish, uint64_t time_ns)
{
    struct snapshot_job *job = g_new(struct snapshot_job, 1);
    *job = (struct snapshot_job){.recording = recording, .wish = *wish};
    const struct mp_image *image = mp_process_watch_image(watch, wish->process);
    g_autoptr(GError) error = NULL;
    if (recording->finished || !image || !image->member || image->over ||
        image->status.ending == MP_ENDING_EXIT) {
        job->failure = g_strdup(ENDED);
    } else if (!recording->options.leak_scan) {
        skip(job, "the leak scan was turned off", time_ns);
    } else if (!image->pid) {
        skip(job, mp_access_explain(image->watched_pid), time_ns);
    } else {
        describe(job, image);
        job->freezer = mp_start_thread("memprof-freeze", freeze, job, &error);
        if (job->freezer)
            return;
        skip(job, error->message, time_ns);
    }
    answer_asker(job);
    finish_if_idle(job);
}
