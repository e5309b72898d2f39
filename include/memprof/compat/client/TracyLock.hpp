/* Locks whose waits are zones. */
#ifndef MEMPROF_TRACY_LOCK_HPP
#define MEMPROF_TRACY_LOCK_HPP

#include "TracyScoped.hpp"

#ifdef TRACY_ENABLE
#include "../memprof_tracy_locks.h"

namespace tracy
{
/* For a lock of the program's own, which calls these around what it does. */
class LockableCtx
{
  public:
    LockableCtx(const SourceLocationData *at) : lock_()
    {
        MEMPROF_TRACY_DESCRIBE_LOCK_(&lock_, at);
    }
    LockableCtx(const LockableCtx &) = delete;
    LockableCtx &operator=(const LockableCtx &) = delete;

    /* clang-format off */
    bool BeforeLock() { return memprof_tracy_before_lock_(&lock_, MEMPROF_TRACY_EXCLUSIVE_), true; }
    void AfterLock() { memprof_tracy_after_lock_(&lock_, MEMPROF_TRACY_EXCLUSIVE_); }
    void AfterUnlock() { memprof_tracy_after_unlock_(&lock_, MEMPROF_TRACY_EXCLUSIVE_); }
    void AfterTryLock(bool acquired) { memprof_tracy_after_try_lock_(&lock_, MEMPROF_TRACY_EXCLUSIVE_, acquired); }
    void Mark(const SourceLocationData *) {}
    void CustomName(const char *name, size_t length) { memprof_tracy_name_lock_(&lock_, name, length); }
    /* clang-format on */

    /* Not Tracy's. */
    ScopedZone::Begun BeginWait() const
    {
        return {memprof_tracy_begin_(memprof_tracy_wait_site_(&lock_))};
    }

  protected:
    memprof_tracy_lock_ lock_;
};

class SharedLockableCtx : public LockableCtx
{
  public:
    using LockableCtx::LockableCtx;

    /* clang-format off */
    bool BeforeLockShared() { return memprof_tracy_before_lock_(&lock_, MEMPROF_TRACY_SHARED_), true; }
    void AfterLockShared() { memprof_tracy_after_lock_(&lock_, MEMPROF_TRACY_SHARED_); }
    void AfterUnlockShared() { memprof_tracy_after_unlock_(&lock_, MEMPROF_TRACY_SHARED_); }
    void AfterTryLockShared(bool acquired) { memprof_tracy_after_try_lock_(&lock_, MEMPROF_TRACY_SHARED_, acquired); }
    /* clang-format on */
};

namespace detail
{
/* A mutex that can be tried needs no counting: only a failed try begins a zone. */
template <class Mutex> auto HasTryLock(Mutex *mutex) -> decltype(void(!mutex->try_lock()), std::true_type());
std::false_type HasTryLock(...);
template <class Mutex>
auto HasTryLockShared(Mutex *mutex) -> decltype(void(!mutex->try_lock_shared()), std::true_type());
std::false_type HasTryLockShared(...);

template <class Mutex, bool IsShared>
using CanBeTried =
    std::integral_constant<bool,
                           decltype(HasTryLock(std::declval<Mutex *>()))::value &&
                               (!IsShared || decltype(HasTryLockShared(std::declval<Mutex *>()))::value)>;

template <class Mutex, bool IsShared> class ExclusiveLocking
{
  public:
    ExclusiveLocking(const SourceLocationData *at) : m_lockable(), context_(at)
    {
    }
    void lock()
    {
        if (memprof_present())
            Lock(Tried());
        else
            m_lockable.lock();
    }
    bool try_lock()
    {
        const bool acquired = m_lockable.try_lock();
        if (!Tried::value)
            context_.AfterTryLock(acquired);
        return acquired;
    }
    void unlock()
    {
        if (!Tried::value)
            context_.AfterUnlock();
        m_lockable.unlock();
    }
    void Mark(const SourceLocationData *)
    {
    }
    void CustomName(const char *name, size_t length)
    {
        context_.CustomName(name, length);
    }

    Mutex m_lockable;

  protected:
    using Tried = CanBeTried<Mutex, IsShared>;
    SharedLockableCtx context_;

  private:
    void Lock(std::true_type)
    {
        if (m_lockable.try_lock())
            return;
        const ScopedZone waiting(context_.BeginWait());
        m_lockable.lock();
    }
    void Lock(std::false_type)
    {
        context_.BeforeLock();
        m_lockable.lock();
        context_.AfterLock();
    }
};
} // namespace detail

template <class Mutex> class Lockable : public detail::ExclusiveLocking<Mutex, false>
{
  public:
    Lockable(const SourceLocationData *at) : detail::ExclusiveLocking<Mutex, false>(at)
    {
    }
};

template <class Mutex> class SharedLockable : public detail::ExclusiveLocking<Mutex, true>
{
    using Tried = detail::CanBeTried<Mutex, true>;

  public:
    SharedLockable(const SourceLocationData *at) : detail::ExclusiveLocking<Mutex, true>(at)
    {
    }
    void lock_shared()
    {
        if (memprof_present())
            LockShared(Tried());
        else
            this->m_lockable.lock_shared();
    }
    bool try_lock_shared()
    {
        const bool acquired = this->m_lockable.try_lock_shared();
        if (!Tried::value)
            this->context_.AfterTryLockShared(acquired);
        return acquired;
    }
    void unlock_shared()
    {
        if (!Tried::value)
            this->context_.AfterUnlockShared();
        this->m_lockable.unlock_shared();
    }

  private:
    void LockShared(std::true_type)
    {
        if (this->m_lockable.try_lock_shared())
            return;
        const ScopedZone waiting(this->context_.BeginWait());
        this->m_lockable.lock_shared();
    }
    void LockShared(std::false_type)
    {
        this->context_.BeforeLockShared();
        this->m_lockable.lock_shared();
        this->context_.AfterLockShared();
    }
};
} // namespace tracy
#endif

#endif
