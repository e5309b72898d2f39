#include "core/collector/session/recording.h"

#include "core/collector/allocators/rules.h"
#include "core/collector/session/embedding.h"
#include "core/collector/session/gaps.h"
#include "core/collector/session/sockets.h"
#include "core/store/schema/capture.h"

enum {
    COMMIT_WAIT_US = 2000,
    NS_BETWEEN_WAITS_FACTOR =
        20000,            /* after a wait that ran out, in nanoseconds for each microsecond of it */
    CHANGES_AN_EVENT = 3, /* a backlog shrinks, and the rings are still read in time */
    CHANGES_A_PASS = 8192,
    CHANGES_AT_ONCE = 1 << 16,
};

static void apply_events(void *context, const struct mp_event *events, size_t count)
{
    struct mp_recording *recording = context;
    if (recording->finished)
        return;
    recording->control->signs.counters[MP_WHILE_READING]++;
    if (recording->control->has_module_request &&
        atomic_exchange(&recording->control->has_module_request, false))
        recording->take_module_requests(recording->context);
    mp_ledger_apply(recording->ledger, events, count);
    recording->has_uncommitted_events = true;
    mp_levels_catch_up(mp_ledger_levels(recording->ledger), CHANGES_AN_EVENT * count);
}

static void wake_collector(void *control)
{
    mp_collector_wake(control);
}

/* Before the capture is made, so that a limit on threads leaves no file and moves no older one. */
static bool start_threads(struct mp_recording *recording, GError **error)
{
    const struct mp_resolver_options naming = {.wrappers = recording->options.wrappers,
                                               .pool_rules = recording->options.pool_rules,
                                               .caught_up = wake_collector,
                                               .context = recording->control};
    return (recording->resolver = mp_resolver_new(&naming, error)) &&
           (recording->file_reader = mp_worker_start("memprof-files", error)) &&
           (recording->surveyor = mp_worker_start("memprof-survey", error));
}

static bool create_capture(struct mp_recording *recording, GError **error)
{
    struct mp_options *options = &recording->options;
    struct mp_destination destination = {options->output, options->claim_rule, options->program};
    recording->store = mp_store_create(&destination, options->limits, error);
    options->output = destination.path;
    return recording->store != NULL;
}

static void make_parts(struct mp_recording *recording, pid_t pid)
{
    const struct mp_options *options = &recording->options;
    recording->modules = mp_modules_new(options, recording->control);
    recording->tree = mp_stack_tree_new();
    recording->stacks =
        mp_site_stacks_new(recording->store, recording->tree, recording->resolver, options->depth);
    struct mp_origins *origins = mp_origins_new(recording->modules, recording->resolver, recording->tree);
    recording->intake = mp_intake_new(&recording->timebase, origins, apply_events, recording);
    recording->members = mp_members_new(recording->intake, recording->modules, recording->control);
    recording->problems = mp_problems_new();
    recording->scans = mp_relay_new(recording->surveyor, wake_collector, recording->control);
    recording->ledger =
        mp_ledger_new(&(struct mp_ledger_setup){.options = options,
                                                .store = recording->store,
                                                .problems = recording->problems,
                                                .tree = recording->tree,
                                                .resolver = recording->resolver,
                                                .stacks = recording->stacks,
                                                .modules = recording->modules,
                                                .relay = recording->scans,
                                                .names = &recording->control->names,
                                                .zero_monotonic_ns = recording->timebase.zero_monotonic_ns});
    if (options->cpu_hz)
        recording->sampler = mp_sampler_start(
            &(struct mp_sampler_setup){.pid = pid,
                                       .hz = options->cpu_hz,
                                       .zero_monotonic_ns = recording->timebase.zero_monotonic_ns,
                                       .modules = recording->modules,
                                       .origins = origins,
                                       .intake = recording->intake,
                                       .ledger = recording->ledger,
                                       .problems = recording->problems});
}

static void publish_settings(const struct mp_recording *recording)
{
    const struct mp_options *options = &recording->options;
    struct mp_control *control = recording->control;
    control->depth = options->depth;
    control->callers = options->callers;
    control->free_stacks = options->free_stacks;
    control->has_named_functions = options->named_functions->len > 0;
    control->leak_scan = options->leak_scan;
    control->sample_bytes = options->sample_bytes;
    bool always_fences = options->always_fences || !MP_MAY_DROP_FENCE;
    control->clock = recording->timebase.clock | (always_fences ? MP_CLOCK_FENCED : 0);
    control->checks_stacks = options->checks_stacks;
    control->mode = options->paused ? MP_MODE_DORMANT : MP_MODE_RECORDING;
    g_strlcpy(control->output, options->output, sizeof control->output);
}

/* Commands need the session's name from the first moment of the program's life. */
static void write_start(const struct mp_recording *recording, const char *program)
{
    const struct mp_options *options = &recording->options;
    uint64_t elapsed_ns = mp_monotonic_ns() - recording->timebase.zero_monotonic_ns;
    MP_STORE(recording->store, capture_start,
             .started_unix = (double)g_get_real_time() / 1e6 - (double)elapsed_ns / 1e9,
             .session = recording->control->name, .command = program, .depth = options->depth,
             .callers = options->callers, .free_stacks = options->free_stacks,
             .sample_bytes = options->sample_bytes, .cpu_hz = recording->sampler ? options->cpu_hz : 0,
             .skip = options->skip, .pool_rules = options->pool_rules_text, .program = options->program);
    mp_store_commit(recording->store);
    mp_store_wait(recording->store);
}

struct mp_recording *mp_recording_open(struct mp_control *control, const struct mp_options *options,
                                       const char *program, pid_t pid, GError **error)
{
    g_autofree struct mp_recording *recording = g_new0(struct mp_recording, 1);
    recording->options = *options;
    recording->control = control;
    mp_timebase_init(&recording->timebase);
    if (!start_threads(recording, error) || !create_capture(recording, error))
        return NULL;
    make_parts(recording, pid);
    publish_settings(recording);
    write_start(recording, program);
    mp_store_on_progress(recording->store, wake_collector, control);
    return g_steal_pointer(&recording);
}

/* These go to the store as they come, so that its thread has done them by the time of a commit. */
static void write_stacks(struct mp_recording *recording)
{
    mp_stack_tree_write(recording->tree, recording->store);
    mp_resolver_write(recording->resolver, recording->store);
}

static bool is_control_intact(const struct mp_control *control)
{
    return control->version == MP_WIRE_VERSION && control->state == MP_SESSION_RUNNING;
}

static void report_gaps(struct mp_recording *recording)
{
    if (is_control_intact(recording->control))
        mp_gaps_report(recording->control, &recording->timebase, recording->ledger, recording->problems);
}

size_t mp_recording_pass(struct mp_recording *recording)
{
    report_gaps(recording);
    mp_relay_poll(recording->scans);
    size_t event_count = mp_intake_pass(recording->intake);
    if (recording->finished)
        return 0;
    mp_intake_trim_idle_rings(recording->intake, recording->control);
    write_stacks(recording);
    bool is_behind = mp_levels_catch_up(mp_ledger_levels(recording->ledger), CHANGES_A_PASS);
    return event_count + (is_behind ? CHANGES_A_PASS : 0);
}

void mp_recording_take_no_more(struct mp_recording *recording)
{
    recording->control->mode = MP_MODE_DORMANT;
    recording->control->epoch++;
}

const char *mp_recording_damage(const struct mp_recording *recording)
{
    return is_control_intact(recording->control) ? mp_members_failure(recording->members) : MP_OVERWRITTEN;
}

bool mp_recording_catch_up(struct mp_recording *recording, int64_t limit_us, uint64_t time_ns)
{
    bool may_wait = !recording->names_late_ns ||
                    time_ns - recording->names_late_ns > (uint64_t)limit_us * NS_BETWEEN_WAITS_FACTOR;
    if (!mp_resolver_wait(recording->resolver, may_wait ? limit_us : 0)) {
        if (may_wait)
            recording->names_late_ns = time_ns;
        return false;
    }
    recording->names_late_ns = 0;
    g_clear_pointer(&recording->provisional, mp_provisional_end);
    struct mp_levels *levels = mp_ledger_levels(recording->ledger);
    return levels->backlog_count <= CHANGES_AT_ONCE && !mp_levels_catch_up(levels, CHANGES_AT_ONCE);
}

static void write_all(struct mp_recording *recording, uint64_t time_ns, bool thorough, bool with_trends)
{
    write_stacks(recording);
    if (recording->sampler)
        mp_sampler_write(recording->sampler, recording->store, recording->stacks);
    mp_ledger_write(recording->ledger, time_ns, thorough, with_trends);
    /* The rows that a commit leaves for later are no less at risk. */
    recording->has_uncommitted_events &= !thorough;
}

bool mp_recording_commit(struct mp_recording *recording, uint64_t time_ns, bool thorough)
{
    if (!mp_recording_catch_up(recording, COMMIT_WAIT_US, time_ns))
        return false;
    write_all(recording, time_ns, thorough, true);
    mp_store_commit(recording->store);
    return true;
}

/* False while the real levels can still go on. */
static bool write_provisionally(struct mp_recording *recording, uint64_t time_ns)
{
    struct mp_levels *levels = mp_ledger_levels(recording->ledger);
    if (mp_levels_catch_up(levels, CHANGES_AT_ONCE))
        return false;
    if (!recording->provisional) {
        g_autofree char *folder = g_path_get_dirname(recording->options.output);
        recording->provisional = mp_provisional_begin(levels, recording->resolver, recording->store, folder);
    }
    write_stacks(recording);
    mp_ledger_write_provisionally(recording->ledger, recording->provisional, time_ns);
    recording->has_uncommitted_events = false;
    return true;
}

bool mp_recording_commit_briefly(struct mp_recording *recording, uint64_t time_ns, bool cannot_wait)
{
    if (mp_recording_catch_up(recording, 0, time_ns))
        write_all(recording, time_ns, true, false);
    else if (!(cannot_wait || recording->provisional) || !write_provisionally(recording, time_ns))
        return false;
    mp_store_commit_briefly(recording->store);
    return true;
}

static void report_unused_rules(struct mp_recording *recording, uint64_t time_ns)
{
    g_auto(GStrv) rules = mp_pool_rules_unmatched(recording->options.pool_rules);
    for (char **rule = rules; *rule; rule++) {
        g_autofree char *detail = g_strdup_printf("the pool rule %s matched no recorded frame", *rule);
        mp_problem_about(recording->problems, "unused_rule", time_ns, detail);
    }
    for (guint i = 0; i < recording->options.named_functions->len; i++) {
        const struct mp_named_function *function = recording->options.named_functions->pdata[i];
        g_autofree char *name = g_utf8_make_valid(function->name, -1);
        g_autofree char *detail = g_strdup_printf("no symbol table has a function %.200s; it may be inlined, "
                                                  "its file stripped, or its namespace left out",
                                                  name);
        if (!function->is_found)
            mp_problem_about(recording->problems, "unhooked_function", time_ns, detail);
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

void mp_recording_finish(struct mp_recording *recording, const char *failure, uint64_t time_ns)
{
    if (recording->finished)
        return;
    recording->finished = true;
    report_gaps(recording);
    if (failure) {
        announce_failure(recording->control, failure);
        mp_problem_about(recording->problems, "lost_events", time_ns, failure);
    }
    mp_relay_drain(recording->scans);
    mp_processes_finish(mp_ledger_processes(recording->ledger), time_ns);
    mp_resolver_wait(recording->resolver, -1);
    g_clear_pointer(&recording->provisional, mp_provisional_end);
    mp_resolver_retry_generated(recording->resolver, recording->store);
    mp_levels_catch_up(mp_ledger_levels(recording->ledger), SIZE_MAX);
    report_unused_rules(recording, time_ns);
    if (recording->options.embed_source)
        mp_embed_files(recording->store, recording->resolver, recording->problems, time_ns);
    write_all(recording, time_ns, true, true);
    mp_store_finish(recording->store, !failure && !mp_ledger_has_lost_events(recording->ledger));
    mp_sockets_remove();
    if (!failure && mp_store_failure(recording->store))
        announce_failure(recording->control, mp_store_failure(recording->store));
}
