#include "core/collector/collector.h"

#include <string.h>

#include "core/collector/cpu/sampler.h"
#include "core/collector/embedding.h"
#include "core/collector/ledger/apply.h"
#include "core/collector/ledger/problems.h"
#include "core/collector/memory/survey.h"
#include "core/collector/requests.h"
#include "core/collector/tree.h"
#include "wire/futex.h"

enum {
    COMMIT_INTERVAL_NS = 400000000,
    /* Committing these at once keeps the log short, and little to do after the program has ended. */
    COMMIT_EVENTS = 1 << 20,
    BUSY_PASS_EVENTS = 4096, /* after fewer, a pause lets the cache lines stay with the program for a while */
    QUIET_PASS_EVENTS = 1024,
    SHORT_SLEEP_US = 250,
    LONG_SLEEP_US = 8000,
};

struct ordered_call {
    mp_ordered_call *call;
    void *data;
};

static void apply_events(void *context, const struct mp_event *events, size_t count)
{
    const struct mp_collector *collector = context;
    if (!collector->finished)
        mp_apply_events(collector->ledger, events, count);
}

bool mp_collector_open(struct mp_collector *collector, const char *program, const char *pid, GError **error)
{
    struct mp_control *control = collector->control;
    struct mp_options *options = &collector->options;
    mp_timebase_init(&collector->timebase);
    if (!mp_options_read(options, program, pid, error) ||
        !(collector->store = mp_store_create(options->output, options->max_bytes, error)))
        return false;
    collector->modules = mp_modules_new(options, control);
    collector->origins = mp_origins_new(options, collector->modules, control);
    collector->ledger = mp_ledger_new(collector->store, options, &collector->timebase, &control->names);
    collector->intake = mp_intake_new(&collector->timebase, collector->origins, apply_events, collector);
    collector->tree = mp_tree_new(collector);
    collector->requests = mp_requests_new(collector);
    collector->survey = mp_survey_new(collector);
    collector->after_pass = g_array_new(false, false, sizeof(struct ordered_call));
    if (options->cpu_hz)
        collector->sampler = mp_sampler_start(collector, (pid_t)g_ascii_strtoll(pid, NULL, 10));

    control->depth = options->depth;
    control->callers = options->callers;
    control->free_stacks = options->free_stacks;
    control->leak_scan = options->leak_scan;
    control->sample_bytes = options->sample_bytes;
    control->counter_trusted = !(collector->timebase.clock & MP_CLOCK_SYSTEM);
    control->mode = options->paused ? MP_MODE_DORMANT : MP_MODE_RECORDING;
    g_strlcpy(control->output, options->output, sizeof control->output);

    /* Commands need the session's name from the first moment of the program's life. */
    mp_store_row(collector->store,
                 "UPDATE capture_info SET session = ?, command = ?, updated_unix = started_unix", "tt",
                 control->name, program);
    mp_store_commit(collector->store);
    mp_store_wait(collector->store);
    return true;
}

void mp_collector_after_events(struct mp_collector *collector, mp_ordered_call *call, void *data)
{
    struct ordered_call ordered = {call, data};
    g_array_append_val(collector->after_pass, ordered);
}

static bool control_is_intact(const struct mp_control *control)
{
    return control->version == MP_WIRE_VERSION && control->state == MP_SESSION_RUNNING;
}

static void count_lost_events(struct mp_collector *collector, uint64_t time_ns)
{
    uint64_t lost = collector->control->lost_events;
    if (lost <= collector->shim_lost_events || !control_is_intact(collector->control))
        return;
    collector->ledger->lost_events += MIN(lost - collector->shim_lost_events, (uint64_t)INT32_MAX);
    collector->ledger->has_gaps = true;
    collector->shim_lost_events = lost;
    mp_problem_about(collector->ledger, "lost_events", time_ns,
                     "a thread could get no shared memory for its events");
}

void mp_collector_commit(struct mp_collector *collector, uint64_t time_ns, bool thorough)
{
    count_lost_events(collector, time_ns);
    mp_sampler_write(collector->sampler);
    mp_ledger_write(collector->ledger, time_ns, thorough);
    mp_store_commit(collector->store);
}

static void report_unused_rules(struct mp_collector *collector, uint64_t time_ns)
{
    g_auto(GStrv) rules = mp_pool_rules_unmatched(collector->options.pool_rules);
    for (char **rule = rules; *rule; rule++) {
        g_autofree char *detail = g_strdup_printf("the pool rule %s matched no recorded frame", *rule);
        mp_problem_about(collector->ledger, "unused_rule", time_ns, detail);
    }
}

/* The program stops writing at once, and one of its processes tells the user. */
static void announce_failure(struct mp_control *control, const char *failure)
{
    g_strlcpy(control->failure, failure, sizeof control->failure);
    control->failure_told = 0;
    control->state = MP_SESSION_FAILED;
    control->epoch++;
}

void mp_collector_finish(struct mp_collector *collector, const char *failure, uint64_t time_ns)
{
    struct mp_ledger *ledger = collector->ledger;
    if (collector->finished)
        return;
    collector->finished = true;
    count_lost_events(collector, time_ns);
    if (failure) {
        announce_failure(collector->control, failure);
        mp_problem_about(ledger, "lost_events", time_ns, failure);
    }
    while (ledger->processes->len)
        mp_process_end(ledger, ledger->processes->pdata[0], (struct mp_exit_status){MP_ENDING_NONE, 0}, true,
                       time_ns);
    report_unused_rules(collector, time_ns);
    if (collector->options.embed_source)
        mp_embed_files(ledger, time_ns);
    mp_sampler_write(collector->sampler);
    mp_ledger_write(ledger, time_ns, true);
    mp_store_finish(collector->store, !failure && !ledger->lost_events);
    if (!failure && mp_store_failure(collector->store))
        announce_failure(collector->control, mp_store_failure(collector->store));
}

static void tick(void *data, uint64_t time_ns)
{
    struct mp_collector *collector = data;
    if (collector->finished)
        return;
    if (!control_is_intact(collector->control))
        mp_collector_finish(collector, "the program overwrote memprof's shared memory", time_ns);
    else if (mp_store_failure(collector->store))
        mp_collector_finish(collector, mp_store_failure(collector->store), time_ns);
    else if (mp_tree_is_over(collector->tree))
        mp_collector_finish(collector, NULL, time_ns);
    else
        mp_collector_commit(collector, time_ns, false);
}

static size_t run_pass(struct mp_collector *collector)
{
    size_t event_count = mp_intake_pass(collector->intake);
    mp_tree_after_pass(collector->tree);
    for (guint i = 0; i < collector->after_pass->len; i++) {
        const struct ordered_call *ordered = &g_array_index(collector->after_pass, struct ordered_call, i);
        mp_intake_call(collector->intake, ordered->call, ordered->data);
    }
    g_array_set_size(collector->after_pass, 0);
    mp_requests_after_pass(collector->requests);
    mp_intake_deliver(collector->intake);
    return event_count;
}

void mp_collector_run(struct mp_collector *collector)
{
    struct mp_control *control = collector->control;
    uint64_t next_tick_ns = mp_monotonic_ns() + COMMIT_INTERVAL_NS, new_events = 0;
    for (long sleep_us = SHORT_SLEEP_US; !collector->finished;) {
        /* Deaths first: a request may come from a process that has already seen one. */
        uint32_t posted = mp_requests_posted(collector->requests);
        mp_tree_poll(collector->tree);
        mp_requests_take(collector->requests, posted);
        uint64_t now_ns = mp_monotonic_ns();
        mp_survey_poll(collector->survey, now_ns);
        if (now_ns >= next_tick_ns || new_events >= COMMIT_EVENTS || !control_is_intact(control) ||
            mp_tree_is_over(collector->tree)) {
            next_tick_ns = now_ns + COMMIT_INTERVAL_NS;
            new_events = 0;
            mp_tree_check_images(collector->tree);
            mp_requests_tidy(collector->requests);
            mp_collector_after_events(collector, tick, collector);
        }

        size_t event_count = run_pass(collector);
        new_events += event_count;
        sleep_us = CLAMP(event_count < QUIET_PASS_EVENTS ? 2 * sleep_us : sleep_us / 2, SHORT_SLEEP_US,
                         LONG_SLEEP_US);
        /* The doorbell stays rung while we are busy, so that ringing it costs the program no system call. */
        if (event_count < BUSY_PASS_EVENTS && !collector->finished && !atomic_exchange(&control->doorbell, 0))
            mp_futex_wait(&control->doorbell, 0, sleep_us);
    }
    uint32_t running = MP_SESSION_RUNNING;
    atomic_compare_exchange_strong(&control->state, &running, MP_SESSION_FINISHED);
    mp_requests_wake_all(collector->requests);
}
