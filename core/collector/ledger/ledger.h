/*
 * The state of the recorded programs, kept up to date event by event and written to the capture. It sends
 * each event to the part that it concerns.
 */
#ifndef MP_LEDGER_LEDGER_H
#define MP_LEDGER_LEDGER_H

#include "core/collector/ledger/leak_scan.h"
#include "core/collector/ledger/processes.h"
#include "core/collector/options.h"
#include "core/totals/provisional.h"

struct mp_ledger_setup {
    const struct mp_options *options;
    struct mp_store *store;
    struct mp_problems *problems;
    const struct mp_stack_tree *tree;
    const struct mp_resolver *resolver;
    struct mp_site_stacks *stacks;
    struct mp_modules *modules;
    struct mp_relay *relay;
    const struct mp_names *names;
    uint64_t zero_monotonic_ns; /* CLOCK_MONOTONIC at time 0 */
};

struct mp_ledger *mp_ledger_new(const struct mp_ledger_setup *setup);

struct mp_processes *mp_ledger_processes(const struct mp_ledger *ledger);
struct mp_scans *mp_ledger_scans(struct mp_ledger *ledger);
struct mp_levels *mp_ledger_levels(const struct mp_ledger *ledger);

void mp_ledger_apply(struct mp_ledger *ledger, const struct mp_event *events, size_t count);

/* Some events never arrived. */
void mp_ledger_lose_events(struct mp_ledger *ledger, uint64_t count);
bool mp_ledger_has_lost_events(const struct mp_ledger *ledger);

void mp_ledger_set_paused(struct mp_ledger *ledger, bool paused, uint64_t time_ns);
bool mp_ledger_is_paused(const struct mp_ledger *ledger);

/* A row of `messages` that no thread wrote. */
void mp_ledger_mark(struct mp_ledger *ledger, const char *kind, const char *text, uint64_t time_ns);

/*
 * A thread by its ids in the collector's pid namespace. NULL if the shim is not in it, or has other ids
 * there.
 */
const struct mp_thread *mp_ledger_thread(struct mp_ledger *ledger, pid_t pid, pid_t tid, uint64_t time_ns);

/* An array of memprof_pool_totals. */
GArray *mp_ledger_pool_totals(struct mp_ledger *ledger);

/*
 * Whether a process that is exiting should wait for a child that it has just forked, to hand it its blocks.
 */
bool mp_ledger_awaits_child(const struct mp_ledger *ledger, const struct mp_process *process,
                            uint64_t time_ns);

/* Whether its parent has ended before it, and has yet to hand it its blocks. */
bool mp_ledger_awaits_parent(const struct mp_process *process);

/* Whether its end must wait for its scan at exit, or for a snapshot that will stand in for that. */
bool mp_ledger_awaits_verdicts(const struct mp_process *process);

/* NULL if processes are scanned for leaks as they exit. */
const char *mp_ledger_why_no_scan(const struct mp_ledger *ledger);

/* Begins to measure and scan a process that waits in exit, as mp_exit_scan_start does. */
void mp_ledger_examine(struct mp_ledger *ledger, struct mp_process *process,
                       const struct mp_frozen_process *frozen, uint64_t time_ns);

/* Queues what has changed, as mp_levels_write does. Every stack must have its names. The caller commits. */
void mp_ledger_write(struct mp_ledger *ledger, uint64_t time_ns, bool thorough, bool with_trends);

/* The same while names are missing. Mappings and trends wait. */
void mp_ledger_write_provisionally(struct mp_ledger *ledger, struct mp_provisional *totals, uint64_t time_ns);

#endif
