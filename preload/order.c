#include "preload/order.h"

/*
 * A thread that missed the start of a trial had stored its event by then. The trial is far longer than a
 * processor can keep a store to itself, so the collector sees that event before any of the solo.
 */
enum { TRIAL_NS = 200000 };

struct mp_solo mp_solo;

void mp_order_apply_for_solo(struct mp_thread *thread)
{
    /* Where several threads are busy, none gets as far as disturbing the others. */
    if (mp_settings.clock & MP_CLOCK_SYSTEM || mp_order_is_soloist(thread) ||
        atomic_exchange(&mp_solo.last_applicant, thread) != thread)
        return;
    uintptr_t on_trial = (uintptr_t)thread + 1;
    if (mp_solo.soloist != on_trial) {
        mp_solo.soloist = on_trial;
        thread->trial_start_ns = mp_monotonic_ns();
    } else if (mp_monotonic_ns() - thread->trial_start_ns > TRIAL_NS) {
        thread->solo_stamp = mp_order_fenced_stamp();
        atomic_compare_exchange_strong(&mp_solo.soloist, &on_trial, (uintptr_t)thread);
    }
}
