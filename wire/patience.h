/*
 * Waiting for the collector. One that is slow is waited for, so that nothing is lost. One that is stopped is
 * not, so that the program runs on. They are told apart by counters that a working collector keeps raising.
 */
#ifndef MP_WIRE_PATIENCE_H
#define MP_WIRE_PATIENCE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct mp_control;

enum mp_patience {
    MP_WHILE_READING, /* until it has not looked at the rings for 25 ms: for what can be done later */
    MP_WHILE_WORKING, /* until it has used no processor time for 0.9 s */
    MP_WHILE_ALIVE,   /* the same, but it may also wait for its disk, for up to 30 s */
    MP_PATIENCES,
};

struct mp_signs_of_life {
    _Atomic uint64_t counters[MP_PATIENCES];
    _Atomic uint64_t given_up_at[MP_PATIENCES]; /* so that only the first to wait pays for a stall */
};

/* One wait. Set `patience`, and leave the rest 0. */
struct mp_wait {
    enum mp_patience patience;
    uint64_t counter, checked_ns, silent_ns;
    uint64_t waited_ns; /* in all */
};

/* How long to sleep between two calls of mp_wait_is_over. */
enum { MP_WAIT_SLICE_US = 5000 };

/* True if the collector has ended, or has shown no sign for too long. */
bool mp_wait_is_over(struct mp_wait *wait, struct mp_control *control);

/* Sleeps while `word` is `value`, for one slice at most. False, at once, if the wait is over. */
bool mp_wait_on(struct mp_wait *wait, struct mp_control *control, _Atomic uint32_t *word, uint32_t value);

#endif
