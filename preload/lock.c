#include "preload/lock.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include "preload/mappings.h"
#include "wire/futex.h"

__thread bool mp_sheltered;

struct mp_shelter mp_shelter_enter(void)
{
    struct mp_shelter shelter = {.saved_errno = errno, .was_sheltered = mp_sheltered};
    if (!shelter.was_sheltered) {
        uint64_t all = ~UINT64_C(0);
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &shelter.signal_mask, sizeof all);
        mp_sheltered = true;
    }
    return shelter;
}

void mp_shelter_leave(const struct mp_shelter *shelter)
{
    if (!shelter->was_sheltered) {
        mp_sheltered = false;
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &shelter->signal_mask, NULL, sizeof shelter->signal_mask);
    }
    errno = shelter->saved_errno;
}

enum { UNLOCKED, LOCKED, CONTENDED };

void mp_lock_acquire(mp_lock *lock)
{
    uint32_t expected = UNLOCKED;
    if (atomic_compare_exchange_strong(lock, &expected, LOCKED))
        return;
    while (atomic_exchange(lock, CONTENDED) != UNLOCKED)
        mp_futex_wait(lock, CONTENDED, MP_PATIENCE_US);
}

void mp_lock_release(mp_lock *lock)
{
    if (atomic_exchange(lock, UNLOCKED) == CONTENDED)
        mp_futex_wake(lock);
}

void *mp_private_pages(uint64_t size_bytes)
{
    long pages = syscall(SYS_mmap, NULL, size_bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == -1)
        return NULL;
    mp_mappings_own((void *)pages, size_bytes, MP_MAPPING_SHIM);
    return (void *)pages;
}
