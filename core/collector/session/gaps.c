#include "core/collector/session/gaps.h"

/* Counts that the program may have overwritten are kept within what can be added up. */
static uint64_t take(_Atomic uint64_t *counter)
{
    uint64_t count = *counter ? atomic_exchange(counter, 0) : 0;
    return MIN(count, (uint64_t)INT32_MAX);
}

static uint64_t time_of(const struct mp_timebase *timebase, uint64_t stamp)
{
    int64_t now_ns = mp_timebase_ns(timebase, mp_stamp(timebase->clock));
    return (uint64_t)(stamp ? CLAMP(mp_timebase_ns(timebase, stamp), 0, now_ns) : now_ns);
}

void mp_gaps_report(struct mp_control *control, const struct mp_timebase *timebase, struct mp_ledger *ledger,
                    struct mp_problems *problems)
{
    uint64_t without_ring = take(&control->events_without_ring), in_gap = take(&control->events_in_gaps);
    uint64_t missed_processes = take(&control->missed_processes);
    if (without_ring)
        mp_problem_about(problems, "lost_events", timebase->last_ns,
                         "a thread could get no shared memory for its events");
    if (in_gap) {
        uint64_t start_ns = time_of(timebase, atomic_exchange(&control->gap_start_stamp, 0));
        g_autofree char *detail =
            g_strdup_printf("the collector was stopped and the reserve ran out, so the program ran "
                            "unrecorded from %.3f s to %.3f s",
                            (double)start_ns / 1e9, (double)time_of(timebase, control->gap_end_stamp) / 1e9);
        mp_problem_about(problems, "lost_events", start_ns, detail);
    }
    if (missed_processes)
        mp_problem_about(problems, "unprofiled", timebase->last_ns,
                         "a program that started while the collector was stopped was not recorded");
    if (without_ring || in_gap)
        mp_ledger_lose_events(ledger, without_ring + in_gap);
}
