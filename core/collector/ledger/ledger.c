#include "core/collector/ledger/ledger.h"

#include "core/collector/ledger/gpu.h"
#include "core/collector/ledger/growth.h"
#include "core/collector/ledger/heap.h"
#include "core/collector/ledger/problems.h"
#include "core/collector/ledger/sweep.h"
#include "core/collector/ledger/timeline.h"
#include "core/collector/ledger/zones.h"
#include "core/collector/memory/forks.h"

struct mp_ledger *mp_ledger_new(struct mp_store *store, const struct mp_options *options,
                                const struct mp_timebase *timebase, const struct mp_names *names)
{
    struct mp_ledger *ledger = g_new0(struct mp_ledger, 1);
    ledger->store = store;
    ledger->options = options;
    ledger->timebase = timebase;
    ledger->sample_bytes = options->sample_bytes;
    ledger->paused = options->paused;
    ledger->has_gaps = options->paused || options->sample_bytes;
    ledger->names = mp_name_cache_new(names);
    ledger->stacks = mp_stacks_new(store);
    ledger->problems = mp_problems_new();
    ledger->forks = mp_forks_new();
    ledger->growth = mp_growth_new();
    ledger->processes = g_ptr_array_new();
    mp_accounts_init(ledger);
    mp_heap_init(ledger);
    mp_zones_init(ledger);
    mp_timeline_init(ledger);

    uint64_t elapsed_ns = mp_monotonic_ns() - timebase->zero_monotonic_ns;
    mp_store_row(store, "UPDATE capture_info SET started_unix = ?, depth = ?, sample_bytes = ?, cpu_hz = ?",
                 "fizz", (double)g_get_real_time() / 1e6 - (double)elapsed_ns / 1e9, (int64_t)options->depth,
                 (int64_t)options->sample_bytes, (int64_t)options->cpu_hz);
    return ledger;
}

void mp_ledger_mark(struct mp_ledger *ledger, const char *kind, const char *text, uint64_t time_ns)
{
    mp_store_row(ledger->store, "INSERT INTO messages(time_ns, kind, text) VALUES (?, ?, ?)", "itt",
                 (int64_t)time_ns, kind, text);
}

void mp_ledger_set_paused(struct mp_ledger *ledger, bool paused, uint64_t time_ns)
{
    if (ledger->paused == paused)
        return;
    ledger->paused = paused;
    ledger->has_gaps = true;
    if (paused) {
        ledger->paused_since_ns = time_ns;
    } else {
        ledger->paused_ns += time_ns - ledger->paused_since_ns;
        ledger->resumed_ns = time_ns;
    }
    mp_ledger_mark(ledger, paused ? "pause" : "resume", paused ? "paused" : "resumed", time_ns);
}

void mp_ledger_write(struct mp_ledger *ledger, uint64_t time_ns, bool thorough)
{
    mp_accounts_write(ledger, time_ns, thorough);
    mp_zones_write(ledger);
    mp_sweep(ledger);
    mp_gpu_write(ledger, time_ns);
    mp_heap_write(ledger);
    mp_timeline_write(ledger, time_ns);
    mp_growth_write(ledger);
    mp_processes_write(ledger);
    mp_problems_write(ledger);
    uint64_t paused_ns = ledger->paused_ns + (ledger->paused ? time_ns - ledger->paused_since_ns : 0);
    mp_store_row(ledger->store,
                 "UPDATE capture_info SET updated_unix = ?, duration_ns = ?, lost_events = ?, paused_ns = ?",
                 "fiii", (double)g_get_real_time() / 1e6, (int64_t)time_ns, (int64_t)ledger->lost_events,
                 (int64_t)paused_ns);
}
