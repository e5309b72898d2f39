#include "preload/recording/order.h"

/*
 * A thread that missed the start of a grace period had stored its event by then. The period is far longer
 * than a processor can keep a store to itself, so the collector sees that event before any of the sole
 * writer's.
 */
enum { GRACE_PERIOD_NS = 200000 };

struct mp_sole_writer mp_sole_writer;

void mp_order_try_sole_writer(struct mp_thread_state *thread)
{
    /* Where several threads are busy, none gets as far as disturbing the others. */
    if (mp_settings.clock || mp_order_is_sole_writer(thread) ||
        atomic_exchange(&mp_sole_writer.last_candidate, thread) != thread)
        return;
    uintptr_t in_grace_period = (uintptr_t)thread + 1;
    if (mp_sole_writer.holder != in_grace_period) {
        mp_sole_writer.holder = in_grace_period;
        thread->grace_start_ns = mp_monotonic_ns();
    } else if (mp_monotonic_ns() - thread->grace_start_ns > GRACE_PERIOD_NS) {
        atomic_compare_exchange_strong(&mp_sole_writer.holder, &in_grace_period, (uintptr_t)thread);
    }
}

__attribute__((noinline)) uint64_t mp_order_system_stamp(void)
{
    return mp_stamp(MP_CLOCK_SYSTEM);
}
