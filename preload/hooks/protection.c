#include "preload/hooks/protection.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/mman.h>

#include "preload/hooks/resolve.h"
#include "preload/recording/thread.h"
#include "preload/session/real.h"
#include "wire/futex.h"

enum { GUARD_INSTALL = 102 }; /* the advice of Linux 6.13 */
enum { MAX_WAITS = 10000, WAIT_US = 50, MAX_ERRNO = 4095 };

/* The C library declares it with `...`, but a function like that cannot end in a jump. */
typedef long syscall_function(long, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static long kernel_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
                           uintptr_t f)
{
    long result = mp_system_call(number, (const uintptr_t[]){a, b, c, d, e, f});
    if (result < -MAX_ERRNO || result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

static struct {
    syscall_function *syscall;
    int (*mprotect)(void *, size_t, int);
    int (*pkey_mprotect)(void *, size_t, int, int);
    int (*madvise)(void *, size_t, int);
} real = {.syscall = kernel_syscall};

void mp_hooks_protection_resolve(void)
{
    real.syscall = mp_real_next("syscall");
    real.mprotect = mp_real_next("mprotect");
    real.pkey_mprotect = mp_real_next("pkey_mprotect");
    real.madvise = mp_real_next("madvise");
}

struct revoked_range {
    uintptr_t address, size_bytes;
    bool may_come_back; /* then it may hold the stack frames of a running fiber */
};

static struct revoked_range range_of(long number, const uintptr_t *arguments)
{
    struct revoked_range range = {arguments[0], arguments[1], true}, none = {0};
    bool stays_readable = arguments[2] & PROT_READ;
    switch (number) {
    case SYS_mprotect:
        return stays_readable ? none : range;
    case SYS_pkey_mprotect:
        return stays_readable && (int)arguments[3] <= 0 ? none : range;
    case SYS_madvise:
        return (int)arguments[2] == GUARD_INSTALL ? range : none;
    case SYS_mmap:
        range.may_come_back = false;
        return stays_readable || !(arguments[3] & MAP_FIXED) ? none : range;
    default:
        range.may_come_back = false;
        return range;
    }
}

static bool is_walking(const struct mp_thread_state *thread)
{
    return __atomic_load_n(&thread->gate, __ATOMIC_RELAXED) == MP_GATE_BUSY &&
           mp_readable_is_stale(&thread->walker.memory);
}

/* A thread's next walk will see the revocation. One that began before it has to end first. */
static void wait_for_walks(struct revoked_range range)
{
    /* What an allocator gives back holds no stack frames, and the others may be waiting for its lock. */
    if (!mp_rings || mp_self->gate == MP_GATE_BUSY)
        return;
    int saved_errno = errno, waits = 0;
    for (const struct mp_thread_state *thread = mp_rings->threads; thread; thread = thread->next) {
        if (thread == mp_self || !mp_readable_may_read(&thread->walker.memory, range.address,
                                                       range.size_bytes, range.may_come_back))
            continue;
        for (; is_walking(thread) && waits < MAX_WAITS; waits++)
            mp_sleep_us(WAIT_US);
    }
    errno = saved_errno;
}

struct mp_revocation mp_protection_before(long number, const uintptr_t arguments[static 4])
{
    struct revoked_range range = range_of(number, arguments);
    struct mp_revocation revocation = mp_revocation_announce(range.address, range.size_bytes);
    if (revocation.is_watched)
        wait_for_walks(range);
    mp_revocation_begin(&revocation);
    return revocation;
}

/* Before start-up, it goes through the hook of syscall. */
#define FORWARD(name, address, ...) \
    (real.name ? MP_REVOKING(real.name(address, __VA_ARGS__), SYS_##name, (uintptr_t)(address), __VA_ARGS__) \
               : (int)syscall(SYS_##name, address, __VA_ARGS__))

MP_EXPORT int mprotect(void *address, size_t length, int protection)
{
    return FORWARD(mprotect, address, length, protection);
}

MP_EXPORT int pkey_mprotect(void *address, size_t length, int protection, int key)
{
    return FORWARD(pkey_mprotect, address, length, protection, key);
}

static void count_fork_advice(long number, int advice)
{
    if (number == SYS_madvise && (advice == MADV_DONTFORK || advice == MADV_WIPEONFORK) && !mp_is_internal)
        __atomic_fetch_add(&mp_freeze_guide.fork_advice_count, 1, __ATOMIC_RELAXED);
}

MP_EXPORT int madvise(void *address, size_t length, int advice)
{
    count_fork_advice(SYS_madvise, advice);
    int result = FORWARD(madvise, address, length, advice);
    count_fork_advice(SYS_madvise, advice);
    return result;
}

static __attribute__((noinline)) long revoking_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c,
                                                       uintptr_t d, uintptr_t e, uintptr_t f)
{
    count_fork_advice(number, (int)c);
    long result = MP_REVOKING(real.syscall(number, a, b, c, d, e, f), number, a, b, c, d);
    count_fork_advice(number, (int)c);
    return result;
}

/* It ends in a jump, since after a clone the call may return on another stack. */
MP_EXPORT syscall_function hook_syscall __asm__("syscall");

long hook_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f)
{
    if (number == SYS_seccomp && a == SECCOMP_SET_MODE_FILTER)
        mp_hooks_before_filter((const void *)c);
    bool may_revoke = number == SYS_mprotect || number == SYS_pkey_mprotect || number == SYS_madvise ||
                      number == SYS_mmap || number == SYS_munmap || number == SYS_mremap;
    return (may_revoke ? revoking_syscall : real.syscall)(number, a, b, c, d, e, f);
}
