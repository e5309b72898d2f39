#include "preload/session/internal.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>

#include "preload/session/own_memory.h"
#include "preload/session/pending_mappings.h"
#include "preload/session/process.h"
#include "wire/futex.h"

__thread bool mp_is_internal;

/*
 * The kernel discards an ignored signal only if the thread that it is meant for does not block it. Otherwise
 * it wakes another thread, whose system call may then fail with EINTR. The actions cannot be remembered,
 * since a raw system call changes them unseen.
 */
static uint64_t signals_to_block(void)
{
    static const int often_ignored[] = {SIGCHLD, SIGWINCH};
    uint64_t mask = ~UINT64_C(0);
    for (size_t i = 0; i < 2 && !__libc_single_threaded && !mp_process_is_sandboxed; i++) {
        struct {
            sighandler_t handler;
            uint64_t flags, restorer, mask;
        } action;
        if (syscall(SYS_rt_sigaction, often_ignored[i], NULL, &action, sizeof mask) == 0 &&
            (action.handler == SIG_DFL || action.handler == SIG_IGN))
            mask &= ~(UINT64_C(1) << (often_ignored[i] - 1));
    }
    return mask;
}

struct mp_internal_section mp_internal_begin(void)
{
    struct mp_internal_section section = {.saved_errno = errno, .was_internal = mp_is_internal};
    if (!section.was_internal) {
        uint64_t mask = signals_to_block();
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, &section.signal_mask, sizeof mask);
        mp_is_internal = true;
    }
    return section;
}

void mp_internal_end(const struct mp_internal_section *section)
{
    if (!section->was_internal) {
        mp_is_internal = false;
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &section->signal_mask, NULL, sizeof section->signal_mask);
    }
    errno = section->saved_errno;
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
    void *pages = mp_own_memory_map(size_bytes);
    if (pages)
        mp_pending_mappings_add_own(pages, size_bytes, MP_MAPPING_SHIM);
    return pages;
}

void *mp_pages_wiped_on_fork(size_t size_bytes)
{
    void *pages = mp_private_pages(size_bytes);
    if (pages)
        madvise(pages, size_bytes, MADV_WIPEONFORK);
    return pages;
}
