#include "core/collector/cpu/sampler.h"

#include "core/collector/cpu/perf_events.h"
#include "core/collector/cpu/sample_stack.h"
#include "core/store/schema/cpu.h"

struct mp_sampler {
    struct mp_sampler_setup setup;
    struct mp_perf_events *events;
    struct mp_address_spaces *spaces;
    GArray *ticks;      /* of struct mp_cpu_tick_record; they get their stack_id as they are written */
    GHashTable *totals; /* struct mp_cpu_total_record, by stack id */
};

static void add_sample(struct mp_sampler *sampler, const struct mp_perf_record *record, int64_t time_ns)
{
    const struct mp_sampler_setup *setup = &sampler->setup;
    uint64_t frames[MP_MAX_DEPTH];
    bool is_whole;
    uint32_t count = mp_sample_stack(sampler->spaces, record, frames, MP_MAX_DEPTH, &is_whole);
    uint64_t ordered_ns = mp_intake_read_to(setup->intake, time_ns);
    if (mp_ledger_is_paused(setup->ledger))
        return;
    const struct mp_thread *thread =
        mp_ledger_thread(setup->ledger, (pid_t)record->pid, (pid_t)record->tid, ordered_ns);
    int64_t counts[MP_CPU_EVENTS] = {0};
    enum mp_cpu_event event = mp_perf_event_of(sampler->events, record);
    counts[event] = event == MP_CPU_CLOCK ? 1 : (int64_t)record->count;
    struct mp_cpu_tick_record tick = {
        .time_ns = ordered_ns,
        .pid = record->pid,
        .thread = record->tid,
        .thread_id = thread ? thread->context.row.thread_id : 0,
        .place_id = thread ? thread->zones.top->node->memory.id : 0,
        .callers_id =
            mp_origins_stack(setup->origins, is_whole ? MP_STACK_ROOT : MP_STACK_CUT, frames, count),
        .samples = counts[MP_CPU_CLOCK],
        .cycles = counts[MP_CPU_CYCLES],
        .instructions = counts[MP_CPU_INSTRUCTIONS],
        .branches = counts[MP_CPU_BRANCHES],
        .branch_misses = counts[MP_CPU_BRANCH_MISSES],
        .cache_references = counts[MP_CPU_CACHE_REFERENCES],
        .cache_misses = counts[MP_CPU_CACHE_MISSES]};
    g_array_append_val(sampler->ticks, tick);
}

static void take_record(void *context, const struct mp_perf_record *record)
{
    struct mp_sampler *sampler = context;
    int64_t time_ns = (int64_t)(record->time_ns - sampler->setup.zero_monotonic_ns);
    if (record->kind == MP_PERF_SAMPLE)
        add_sample(sampler, record, time_ns);
    else if (record->kind == MP_PERF_LOST)
        mp_problem_about(sampler->setup.problems, "cpu_sampling", time_ns,
                         "the kernel dropped a run of CPU samples that were not read in time; lower --cpu");
    else if (record->kind == MP_PERF_THROTTLED)
        mp_problem_about(
            sampler->setup.problems, "cpu_sampling", time_ns,
            "the kernel held back CPU samples; lower --cpu, or raise kernel.perf_event_max_sample_rate");
    else
        mp_address_spaces_update(sampler->spaces, record);
}

static void take_records(void *context, int64_t until_ns)
{
    struct mp_sampler *sampler = context;
    mp_perf_events_read(sampler->events, sampler->setup.zero_monotonic_ns + until_ns, take_record, sampler);
}

struct mp_sampler *mp_sampler_start(const struct mp_sampler_setup *setup)
{
    g_autoptr(GError) refusal = NULL;
    struct mp_perf_events *events = mp_perf_events_open(setup->pid, setup->hz, &refusal);
    if (!events) {
        mp_problem_about(setup->problems, "cpu_sampling", 0, refusal->message);
        return NULL;
    }
    struct mp_sampler *sampler = g_new(struct mp_sampler, 1);
    *sampler = (struct mp_sampler){*setup, events, mp_address_spaces_new(setup->modules, setup->pid),
                                   g_array_new(false, false, sizeof(struct mp_cpu_tick_record)),
                                   g_hash_table_new(NULL, NULL)};
    mp_intake_set_other_source(setup->intake, take_records, sampler);
    return sampler;
}

static struct mp_cpu_total_record *add_to_total(struct mp_sampler *sampler,
                                                const struct mp_cpu_tick_record *tick)
{
    struct mp_cpu_total_record *total =
        g_hash_table_lookup(sampler->totals, GSIZE_TO_POINTER(tick->stack_id));
    if (!total) {
        total = g_new(struct mp_cpu_total_record, 1);
        *total = (struct mp_cpu_total_record){.stack_id = tick->stack_id, .callers_id = tick->callers_id};
        g_hash_table_insert(sampler->totals, GSIZE_TO_POINTER(tick->stack_id), total);
    }
    total->samples += tick->samples;
    total->cycles += tick->cycles;
    total->instructions += tick->instructions;
    total->branches += tick->branches;
    total->branch_misses += tick->branch_misses;
    total->cache_references += tick->cache_references;
    total->cache_misses += tick->cache_misses;
    return total;
}

void mp_sampler_write(struct mp_sampler *sampler, struct mp_store *store, struct mp_site_stacks *stacks)
{
    g_autoptr(GHashTable) changed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < sampler->ticks->len; i++) {
        struct mp_cpu_tick_record *tick = &g_array_index(sampler->ticks, struct mp_cpu_tick_record, i);
        struct mp_site_stack stack = {0};
        mp_site_stacks_find_whole(stacks, (uint32_t)tick->callers_id, &stack);
        tick->stack_id = stack.exact_id;
        mp_store_cpu_tick(store, tick);
        g_hash_table_add(changed, add_to_total(sampler, tick));
    }
    g_array_set_size(sampler->ticks, 0);
    GHashTableIter each;
    g_hash_table_iter_init(&each, changed);
    for (void *total; g_hash_table_iter_next(&each, &total, NULL);)
        mp_store_cpu_total(store, total);
}
