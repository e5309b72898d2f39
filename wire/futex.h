/* Futexes that work between processes and are no cancellation points. They may change errno. */
#ifndef MP_WIRE_FUTEX_H
#define MP_WIRE_FUTEX_H

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* How long a waiter goes without checking that the other side is still there. */
enum { MP_PATIENCE_US = 20000 };

static inline void mp_futex_wait(_Atomic uint32_t *word, uint32_t while_value, long timeout_us)
{
    struct timespec timeout = {.tv_sec = timeout_us / 1000000, .tv_nsec = timeout_us % 1000000 * 1000};
    syscall(SYS_futex, word, FUTEX_WAIT, while_value, &timeout, NULL, 0);
}

static inline void mp_futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static inline void mp_sleep_us(long duration_us)
{
    _Atomic uint32_t never = 0;
    mp_futex_wait(&never, 0, duration_us);
}

#endif
