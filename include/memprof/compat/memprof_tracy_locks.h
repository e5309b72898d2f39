/* Private: the wait for a lock, as a zone. */
#ifndef MEMPROF_TRACY_LOCKS_H
#define MEMPROF_TRACY_LOCKS_H

#include "memprof_tracy.h"

/* All zeros but for the first four. The rest serves locks that the program takes itself. */
struct memprof_tracy_lock_ {
    const char *name, *file;
    uint32_t line, color;
    char custom_name[60];
    uint32_t wait_site;
    uint64_t users; /* the holders and waiters of either kind, and MEMPROF_TRACY_CONTENDED_ */
    uint64_t owner; /* its thread or fiber << 16 | how often it holds the lock */
};

/* A kind of user is what one of them adds to `users`. */
#define MEMPROF_TRACY_EXCLUSIVE_ UINT64_C(1)
#define MEMPROF_TRACY_SHARED_ (UINT64_C(1) << 31)
#define MEMPROF_TRACY_USERS_(kind) ((kind) * (MEMPROF_TRACY_SHARED_ - 1))
/* Somebody has begun a zone since the lock was last without users. */
#define MEMPROF_TRACY_CONTENDED_ (UINT64_C(1) << 62)

/* Sets those first four from one of Tracy's source locations. */
#define MEMPROF_TRACY_DESCRIBE_LOCK_(lock, at) \
    ((lock)->name = memprof_tracy_name_or_((at)->name, (at)->function), (lock)->file = (at)->file, \
     (lock)->line = (at)->line, (lock)->color = (at)->color)

MEMPROF_INLINE_ void memprof_tracy_name_lock_(struct memprof_tracy_lock_ *lock, const char *name,
                                              size_t length)
{
    memprof_tracy_copy_name_(lock->custom_name, sizeof lock->custom_name, name, length);
}

static inline uint32_t memprof_tracy_wait_site_(const struct memprof_tracy_lock_ *lock)
{
    char name[256] = "wait for ";
    const size_t used = strlen(name);
    memprof_tracy_copy_name_(name + used, sizeof name - used,
                             *lock->custom_name ? lock->custom_name : lock->name, MEMPROF_WHOLE);
    return memprof_tracy_site_(lock->line, lock->file, MEMPROF_WHOLE, lock->name, MEMPROF_WHOLE, name,
                               MEMPROF_WHOLE, lock->color);
}

/* What `owner` is when the caller has no hold on the lock. */
MEMPROF_INLINE_ uint64_t memprof_tracy_self_(void)
{
    const struct memprof_tracy_api *const shim = memprof_tracy_shim_();
    return shim ? shim->fiber_key() << 16 : 0;
}

/* A recursive lock may be held more than once. */
MEMPROF_INLINE_ uint64_t memprof_tracy_holds_(const struct memprof_tracy_lock_ *lock, uint64_t self)
{
    const uint64_t difference = __atomic_load_n(&lock->owner, __ATOMIC_RELAXED) ^ self;
    return difference >> 16 ? 0 : difference;
}

MEMPROF_INLINE_ void memprof_tracy_count_hold_(struct memprof_tracy_lock_ *lock, int is_taken)
{
    const uint64_t self = memprof_tracy_self_(), holds = memprof_tracy_holds_(lock, self);
    if (is_taken || holds)
        __atomic_store_n(&lock->owner, self | ((is_taken ? holds + 1 : holds - 1) & 0xffff),
                         __ATOMIC_RELAXED);
}

MEMPROF_INLINE_ void memprof_tracy_before_lock_(struct memprof_tracy_lock_ *lock, uint64_t kind)
{
    if (!memprof_present())
        return;
    const uint64_t users = __atomic_fetch_add(&lock->users, kind, __ATOMIC_RELAXED);
    const uint64_t rivals =
        kind == MEMPROF_TRACY_SHARED_ ? users & MEMPROF_TRACY_USERS_(MEMPROF_TRACY_EXCLUSIVE_) : users;
    if (!rivals || memprof_tracy_holds_(lock, memprof_tracy_self_()))
        return;
    const uint32_t site = memprof_tracy_wait_site_(lock);
    __atomic_store_n(&lock->wait_site, site, __ATOMIC_RELAXED);
    __atomic_fetch_or(&lock->users, MEMPROF_TRACY_CONTENDED_, __ATOMIC_RELAXED);
    memprof_tracy_begin_(site);
}

/* A fiber may have waited its way to another thread, so it is the collector that knows who has a zone to end.
 */
MEMPROF_INLINE_ void memprof_tracy_after_lock_(struct memprof_tracy_lock_ *lock, uint64_t kind)
{
    if (!memprof_present())
        return;
    if (__atomic_load_n(&lock->users, __ATOMIC_RELAXED) & MEMPROF_TRACY_CONTENDED_)
        MEMPROF_TRACY_CALL_(zone_end_at, __atomic_load_n(&lock->wait_site, __ATOMIC_RELAXED));
    if (kind == MEMPROF_TRACY_EXCLUSIVE_)
        memprof_tracy_count_hold_(lock, 1);
}

MEMPROF_INLINE_ void memprof_tracy_after_try_lock_(struct memprof_tracy_lock_ *lock, uint64_t kind,
                                                   int acquired)
{
    if (!acquired || !memprof_present())
        return;
    __atomic_fetch_add(&lock->users, kind, __ATOMIC_RELAXED);
    memprof_tracy_after_lock_(lock, kind);
}

/* Recording may have begun or ended while the lock was held. */
MEMPROF_INLINE_ void memprof_tracy_after_unlock_(struct memprof_tracy_lock_ *lock, uint64_t kind)
{
    uint64_t users = __atomic_load_n(&lock->users, __ATOMIC_RELAXED);
    if (!users)
        return;
    if (kind == MEMPROF_TRACY_EXCLUSIVE_)
        memprof_tracy_count_hold_(lock, 0);
    while (users & MEMPROF_TRACY_USERS_(kind) &&
           !__atomic_compare_exchange_n(&lock->users, &users,
                                        users - kind == MEMPROF_TRACY_CONTENDED_ ? 0 : users - kind, 1,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

#endif
