#include "core/collector/session/survey.h"

#include <time.h>

#include "core/collector/ledger/inheritance.h"
#include "core/collector/system/access.h"

enum {
    MIN_INTERVAL_NS = 10000000,
    MAX_INTERVAL_NS = 1000000000,
    INTERVALS_A_RUN = 64,
    REST_FACTOR = 100, /* the least pause after a round, in multiples of its processor time */
};

/* One process in one round. */
struct process_reading {
    uint32_t process_id;
    pid_t pid;
    struct mp_rss_reading reading;
};

/* A round passes from the main loop to the ledger, the surveyor, the main loop and the ledger again. */
enum stage { RESTING, UNDER_WAY, MEASURED };

struct mp_survey {
    struct mp_recording *recording;
    _Atomic enum stage stage;
    GArray *readings;
    uint64_t due_ns, cost_ns;
};

static uint64_t thread_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

static void measure(void *data)
{
    struct mp_survey *survey = data;
    uint64_t start_ns = thread_cpu_ns();
    for (guint i = 0; i < survey->readings->len; i++) {
        struct process_reading *entry = &g_array_index(survey->readings, struct process_reading, i);
        mp_access_begin(entry->pid);
        g_autoptr(mp_layout) layout = mp_layout_read(entry->pid);
        mp_rss_measure(&entry->reading, layout);
        mp_access_end();
    }
    survey->cost_ns += thread_cpu_ns() - start_ns;
    survey->stage = MEASURED;
    mp_collector_wake(survey->recording->control);
}

static void clear_reading(void *entry)
{
    mp_rss_reading_clear(&((struct process_reading *)entry)->reading);
}

struct mp_survey *mp_survey_new(struct mp_recording *recording)
{
    struct mp_survey *survey = g_new0(struct mp_survey, 1);
    survey->recording = recording;
    survey->readings = g_array_new(false, false, sizeof(struct process_reading));
    g_array_set_clear_func(survey->readings, clear_reading);
    survey->due_ns = mp_monotonic_ns() + MIN_INTERVAL_NS;
    const char *no_proc = mp_access_why_no_proc();
    if (no_proc) {
        g_autofree char *detail = g_strconcat(no_proc, ", so memprof cannot look into processes", NULL);
        mp_problem_about(recording->problems, "no_proc", 0, detail);
    }
    return survey;
}

static void plan(void *data, uint64_t time_ns)
{
    (void)time_ns;
    struct mp_survey *survey = data;
    const struct mp_ledger *ledger = survey->recording->ledger;
    const GPtrArray *running = mp_processes_running(mp_ledger_processes(ledger));
    struct mp_control *control = survey->recording->control;
    uint64_t start_ns = thread_cpu_ns();
    bool large_heaps[MP_LARGE_HEAP_FLAGS] = {0};
    for (guint i = 0; i < running->len; i++) {
        const struct mp_process *process = running->pdata[i];
        /* A child that has only just appeared is about to say whose blocks it has. */
        bool is_newborn = process->inheritance->is_partial && !process->total.count;
        if (!process->identity.proc_pid || process->ended || is_newborn)
            continue;
        struct process_reading entry = {process->identity.id, process->identity.proc_pid,
                                        mp_rss_begin(process->rss)};
        g_array_append_val(survey->readings, entry);
        if (!mp_rss_wants_stats(process->rss))
            large_heaps[process->identity.id % MP_LARGE_HEAP_FLAGS] = true;
    }
    for (size_t i = 0; i < MP_LARGE_HEAP_FLAGS; i++)
        atomic_store_explicit(&control->large_heaps[i], large_heaps[i], memory_order_relaxed);
    survey->cost_ns = thread_cpu_ns() - start_ns;
    control->stats_round++;
    control->epoch++;
    mp_worker_push(survey->recording->surveyor, measure, survey);
}

static void record(void *data, uint64_t time_ns)
{
    struct mp_survey *survey = data;
    const GPtrArray *running = mp_processes_running(mp_ledger_processes(survey->recording->ledger));
    uint64_t start_ns = thread_cpu_ns();
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < running->len; i++) {
        struct mp_process *process = running->pdata[i];
        g_hash_table_insert(by_id, GUINT_TO_POINTER(process->identity.id), process);
    }
    for (guint i = 0; i < survey->readings->len; i++) {
        const struct process_reading *entry = &g_array_index(survey->readings, struct process_reading, i);
        const struct mp_process *process = g_hash_table_lookup(by_id, GUINT_TO_POINTER(entry->process_id));
        if (process && !process->ended)
            mp_rss_record(process->rss, &entry->reading, time_ns);
    }
    g_array_set_size(survey->readings, 0);
    survey->cost_ns += thread_cpu_ns() - start_ns;
    uint64_t interval_ns = CLAMP(time_ns / INTERVALS_A_RUN, MIN_INTERVAL_NS, MAX_INTERVAL_NS);
    survey->due_ns = mp_monotonic_ns() + MAX(interval_ns, survey->cost_ns * REST_FACTOR);
    survey->stage = RESTING;
}

void mp_survey_poll(struct mp_survey *survey, uint64_t monotonic_ns)
{
    if (survey->stage == MEASURED) {
        survey->stage = UNDER_WAY;
        mp_intake_after_events(survey->recording->intake, record, survey);
    } else if (survey->stage == RESTING && monotonic_ns >= survey->due_ns) {
        survey->stage = UNDER_WAY;
        mp_intake_after_events(survey->recording->intake, plan, survey);
    }
}
