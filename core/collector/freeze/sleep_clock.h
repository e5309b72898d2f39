/*
 * Since when a thread has been asleep. The kernel tells nobody what is left of a timeout, but its scheduler
 * shows when a thread last ran, by a clock of which each processor has its own.
 */
#ifndef MP_FREEZE_SLEEP_CLOCK_H
#define MP_FREEZE_SLEEP_CLOCK_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mp_sleep {
    uint64_t start_ns; /* CLOCK_MONOTONIC */
    uint64_t count;    /* how often the thread has gone to sleep */
};

/* `clocks` is a table with direct keys whose values are freed; it keeps what is learned for a short while. */
bool mp_sleep_read(pid_t pid, pid_t tid, GHashTable *clocks, struct mp_sleep *sleep);

/* Whether that sleep lasted until ptrace stopped the thread. */
bool mp_sleep_has_lasted(pid_t pid, pid_t tid, const struct mp_sleep *sleep);

#endif
