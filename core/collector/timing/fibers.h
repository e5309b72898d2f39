/*
 * Switches between fibers. A suspended fiber keeps its stack of zones here, and so does a thread's own stack
 * while the thread runs a fiber. One without open zones is remembered only for its track.
 */
#ifndef MP_TIMING_FIBERS_H
#define MP_TIMING_FIBERS_H

#include "core/collector/timing/zones.h"

/* A thread, as what runs fibers. */
struct mp_runner {
    struct mp_zone_stack *stack;
    struct mp_fiber *fiber; /* NULL until it first switches */
    uint64_t own_key;
};

/* Applies MP_NOTE_FIBER. Returns the thread that was still running that fiber and no longer does, or NULL. */
struct mp_runner *mp_fibers_switch(struct mp_zones *zones, struct mp_runner *runner,
                                   const struct mp_note *note, uint64_t time_ns);

/* False unless one of the latest fibers to be suspended has that zone. */
bool mp_fibers_end_suspended_zone(struct mp_zones *zones, struct mp_process_zones *process, uint64_t token,
                                  uint64_t time_ns);

/* The zones of its own stack are recorded as open. A fiber that it runs may go on elsewhere. */
void mp_fibers_end_thread(struct mp_zones *zones, struct mp_runner *runner, uint64_t time_ns);

/* After all threads have ended. The zones of suspended fibers are recorded as open. */
void mp_fibers_end(struct mp_zones *zones, struct mp_process_zones *process, uint64_t time_ns);

#endif
