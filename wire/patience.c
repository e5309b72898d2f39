#include "wire/patience.h"

#include "wire/clock.h"
#include "wire/control.h"
#include "wire/futex.h"

/* A longer time between two checks means that we did not run either, as when a whole container is paused. */
enum { MAX_SLICE_NS = 2 * MP_WAIT_SLICE_US * 1000 };

bool mp_wait_is_over(struct mp_wait *wait, struct mp_control *control)
{
    struct mp_signs_of_life *signs = &control->signs;
    uint64_t counter = signs->counters[wait->patience];
    if (!mp_collector_is_running(control) || signs->given_up_at[wait->patience] == counter)
        return true;
    uint64_t now_ns = mp_monotonic_ns(), slice_ns = wait->checked_ns ? now_ns - wait->checked_ns : 0;
    if (slice_ns > MAX_SLICE_NS)
        slice_ns = MAX_SLICE_NS;
    wait->checked_ns = now_ns;
    wait->waited_ns += slice_ns;
    wait->silent_ns = counter == wait->counter ? wait->silent_ns + slice_ns : 0;
    wait->counter = counter;
    if (wait->silent_ns < (wait->patience == MP_WHILE_READING ? 25 : 900) * UINT64_C(1000000))
        return false;
    signs->given_up_at[wait->patience] = counter;
    return true;
}

bool mp_wait_on(struct mp_wait *wait, struct mp_control *control, _Atomic uint32_t *word, uint32_t value)
{
    if (mp_wait_is_over(wait, control))
        return false;
    mp_futex_wait(word, value, MP_WAIT_SLICE_US);
    return true;
}
