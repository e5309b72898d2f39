#include "core/collector/cpu/sampler.h"

#include "core/collector/cpu/perf_events.h"
#include "core/collector/cpu/sample_stack.h"
#include "core/collector/ledger/problems.h"
#include "core/collector/ledger/zones.h"
#include "wire/ring.h"

/* A share "with callees" needs more frames than an allocation site does. */
enum { MIN_DEPTH = 64 };

struct mp_sampler {
    struct mp_collector *collector;
    struct mp_perf_events *events;
    struct mp_address_spaces *spaces;
    GHashTable *totals;  /* int64_t[MP_CPU_EVENTS] by stack id */
    GHashTable *changed; /* a set of stack ids */
};

struct sample {
    struct mp_sampler *sampler;
    struct mp_origin *origin;
    pid_t pid, tid;
    int64_t counts[MP_CPU_EVENTS];
};

/* NULL for a process that the shim has not entered or has left, or whose threads have other ids than we see.
 */
static const struct mp_thread *thread_of(struct mp_ledger *ledger, const struct sample *sample,
                                         uint64_t time_ns)
{
    for (guint i = 0; i < ledger->processes->len; i++) {
        struct mp_process *process = ledger->processes->pdata[i];
        if (process->proc_pid == sample->pid && process->pid == sample->pid && !process->ended)
            return mp_process_thread(ledger, process, sample->tid, time_ns);
    }
    return NULL;
}

static void add_to_totals(struct mp_sampler *sampler, uint32_t stack_id, const int64_t *counts)
{
    int64_t *totals = g_hash_table_lookup(sampler->totals, GUINT_TO_POINTER(stack_id));
    if (!totals) {
        totals = g_new0(int64_t, MP_CPU_EVENTS);
        g_hash_table_insert(sampler->totals, GUINT_TO_POINTER(stack_id), totals);
    }
    for (int event = 0; event < MP_CPU_EVENTS; event++)
        totals[event] += counts[event];
    g_hash_table_add(sampler->changed, GUINT_TO_POINTER(stack_id));
}

#define COUNT_ARGUMENTS(counts) \
    (counts)[MP_CPU_CLOCK], (counts)[MP_CPU_CYCLES], (counts)[MP_CPU_INSTRUCTIONS], \
        (counts)[MP_CPU_BRANCHES], (counts)[MP_CPU_BRANCH_MISSES], (counts)[MP_CPU_CACHE_REFERENCES], \
        (counts)[MP_CPU_CACHE_MISSES]

static void record_in_order(void *data, uint64_t time_ns)
{
    g_autofree struct sample *sample = data;
    struct mp_collector *collector = sample->sampler->collector;
    struct mp_ledger *ledger = collector->ledger;
    if (collector->finished || ledger->paused)
        return;
    mp_stacks_identify(ledger->stacks, sample->origin);
    add_to_totals(sample->sampler, sample->origin->exact_stack_id, sample->counts);
    const struct mp_thread *thread = thread_of(ledger, sample, time_ns);
    mp_store_row(ledger->store, "INSERT INTO cpu_ticks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 "iiizziizzzzzz", (int64_t)time_ns, (int64_t)sample->pid, (int64_t)sample->tid,
                 (int64_t)(thread ? thread->id : 0), (int64_t)(thread ? thread->zone->place->id : 0),
                 (int64_t)sample->origin->exact_stack_id, COUNT_ARGUMENTS(sample->counts));
}

static void queue_sample(struct mp_sampler *sampler, const struct mp_perf_record *record, int64_t time_ns)
{
    struct mp_collector *collector = sampler->collector;
    uint64_t frames[MP_MAX_DEPTH];
    uint32_t count =
        mp_sample_stack(sampler->spaces, record, frames, MAX(collector->options.depth, (uint32_t)MIN_DEPTH));
    struct sample *sample = g_new(struct sample, 1);
    *sample = (struct sample){
        .sampler = sampler,
        .origin = mp_origins_intern(collector->origins, 0, MP_FLAVOR_BARE_STACK, frames, count),
        .pid = (pid_t)record->pid,
        .tid = (pid_t)record->tid};
    enum mp_cpu_event event = mp_perf_event_of(sampler->events, record);
    sample->counts[event] = event == MP_CPU_CLOCK ? 1 : (int64_t)record->count;
    mp_intake_call_at(collector->intake, time_ns, record_in_order, sample);
}

static void take_record(void *context, const struct mp_perf_record *record)
{
    struct mp_sampler *sampler = context;
    struct mp_collector *collector = sampler->collector;
    int64_t time_ns = (int64_t)(record->time_ns - collector->timebase.zero_monotonic_ns);
    if (collector->finished)
        return;
    if (record->kind == MP_PERF_SAMPLE)
        queue_sample(sampler, record, time_ns);
    else if (record->kind == MP_PERF_LOST)
        mp_problem_about(collector->ledger, "cpu_sampling", time_ns,
                         "the kernel dropped a run of CPU samples that were not read in time; lower --cpu");
    else if (record->kind == MP_PERF_THROTTLED)
        mp_problem_about(
            collector->ledger, "cpu_sampling", time_ns,
            "the kernel held back CPU samples; lower --cpu, or raise kernel.perf_event_max_sample_rate");
    else
        mp_address_spaces_update(sampler->spaces, record);
}

static void take_records(void *context, int64_t until_ns)
{
    struct mp_sampler *sampler = context;
    mp_perf_events_read(sampler->events, sampler->collector->timebase.zero_monotonic_ns + until_ns,
                        take_record, sampler);
}

struct mp_sampler *mp_sampler_start(struct mp_collector *collector, pid_t pid)
{
    g_autoptr(GError) refusal = NULL;
    struct mp_perf_events *events = mp_perf_events_open(pid, collector->options.cpu_hz, &refusal);
    if (!events) {
        mp_problem_about(collector->ledger, "cpu_sampling", 0, refusal->message);
        mp_store_row(collector->store, "UPDATE capture_info SET cpu_hz = NULL", "");
        return NULL;
    }
    struct mp_sampler *sampler = g_new(struct mp_sampler, 1);
    *sampler = (struct mp_sampler){collector, events, mp_address_spaces_new(collector->modules, pid),
                                   g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    mp_intake_set_other_source(collector->intake, take_records, sampler);
    return sampler;
}

void mp_sampler_write(struct mp_sampler *sampler)
{
    if (!sampler)
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, sampler->changed);
    for (void *stack_id; g_hash_table_iter_next(&each, &stack_id, NULL);) {
        const int64_t *totals = g_hash_table_lookup(sampler->totals, stack_id);
        mp_store_row(sampler->collector->store, "REPLACE INTO cpu_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                     "iiiiiiii", (int64_t)GPOINTER_TO_UINT(stack_id), COUNT_ARGUMENTS(totals));
    }
    g_hash_table_remove_all(sampler->changed);
}
