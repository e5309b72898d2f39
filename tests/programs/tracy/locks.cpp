/* Each way to tell Tracy of a lock: without contention, and with one thread that has to wait for another. */
#include <mutex>
#include <semaphore.h>
#include <shared_mutex>
#include <thread>
#include <tracy/Tracy.hpp>
#include <tracy/TracyC.h>

#include "header/scenario.h"

static sem_t blocked;

/* It says when a thread is about to block. */
struct UntriedMutex {
    void lock()
    {
        if (mutex.try_lock())
            return;
        sem_post(&blocked);
        mutex.lock();
    }
    void lock_shared()
    {
        if (mutex.try_lock_shared())
            return;
        sem_post(&blocked);
        mutex.lock_shared();
    }
    /* clang-format off */
    void unlock() { mutex.unlock(); }
    void unlock_shared() { mutex.unlock_shared(); }

    std::shared_mutex mutex;
};

struct Mutex : UntriedMutex {
    bool try_lock() { return mutex.try_lock(); }
    bool try_lock_shared() { return mutex.try_lock_shared(); }
};

#ifdef TRACY_ENABLE
template <class Inner> struct WithContext {
    void lock() { const bool wanted = context.BeforeLock(); inner.lock(); if (wanted) context.AfterLock(); }
    void unlock() { inner.unlock(); context.AfterUnlock(); }
    void lock_shared() { context.BeforeLockShared(); inner.lock_shared(); context.AfterLockShared(); }
    void unlock_shared() { inner.unlock_shared(); context.AfterUnlockShared(); }
    void CustomName(const char *name, size_t length) { context.CustomName(name, length); }

    static constexpr tracy::SourceLocationData at{nullptr, "table", __FILE__, __LINE__, 0};
    Inner inner;
    tracy::SharedLockableCtx context{&at};
};

template <class Inner> struct InC {
    InC() { TracyCSharedLockAnnounce(table); }
    ~InC() { TracyCSharedLockTerminate(table); }
    void lock() { TracyCSharedLockBeforeLock(table); inner.lock(); TracyCSharedLockAfterLock(table); }
    void unlock() { inner.unlock(); TracyCSharedLockAfterUnlock(table); }
    void lock_shared()
        { TracyCSharedLockBeforeSharedLock(table); inner.lock_shared(); TracyCSharedLockAfterSharedLock(table); }
    void unlock_shared() { inner.unlock_shared(); TracyCSharedLockAfterSharedUnlock(table); }
    void CustomName(const char *name, size_t length) { TracyCSharedLockCustomName(table, name, length); }

    Inner inner;
    TracyCSharedLockCtx table;
};
/* clang-format on */

template <class First, class Second, class Lock> static void contend(Lock &lock, const char *name)
{
    First first(lock);
    std::thread waiter([&] {
        ZoneTransientN(outer, name, true);
        const Second second(lock);
        ZoneScopedN("holding");
    });
    sem_wait(&blocked);
    usleep(6000);
    first.unlock();
    waiter.join();
}

template <class Lock, class Recursive> static void use(Lock &lock, Recursive &recursive)
{
    using Writer = std::unique_lock<Lock>;
    using Reader = std::shared_lock<Lock>;
    sem_init(&blocked, 0, 0);
    contend<Writer, Reader>(lock, "reader after writer");
    contend<Reader, Writer>(lock, "writer after reader");
    LockableName(lock, "renamed, not this", 7);
    contend<Writer, Writer>(lock, "writer after writer");

    for (int i = 0; i < 1000; i++) {
        const Writer writer(lock);
        const std::lock_guard<Recursive> outer(recursive), inner(recursive);
    }
    const Reader reader(lock);
    std::thread([&] { const Reader another(lock); }).join();
}

static void lockable()
{
    TracySharedLockable(Mutex, table);
    TracyLockable(std::recursive_mutex, recursive);
    use(table, recursive);
}

static void untried()
{
    TracySharedLockableN(UntriedMutex, lock, "table");
    TracyLockable(std::recursive_mutex, recursive);
    use(lock, recursive);
}

template <template <class> class Wrapper> static void wrapped()
{
    Wrapper<Mutex> table;
    Wrapper<std::recursive_mutex> recursive;
    use(table, recursive);
}

/* A job waits for a lock that another holds, and gets it on another thread. */
static void fibers()
{
    static constexpr tracy::SourceLocationData at{nullptr, "table", __FILE__, __LINE__, 0};
    static tracy::LockableCtx context(&at);
    TracyFiberEnter("holder");
    context.BeforeLock();
    context.AfterLock();
    TracyFiberEnter("waiter");
    context.BeforeLock();
    TracyFiberEnter("holder");
    context.AfterUnlock();
    TracyFiberLeave;
    std::thread([] {
        TracyCFiberEnter("waiter");
        context.AfterLock();
        context.AfterUnlock();
        TracyCFiberLeave;
    }).join();
}

SCENARIOS({"fibers", fibers}, {"lockable", lockable}, {"untried", untried}, {"context", wrapped<WithContext>},
          {"c", wrapped<InC>})
#endif
