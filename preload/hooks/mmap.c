/* The functions that map and unmap memory. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/hooks/protection.h"
#include "preload/hooks/resolve.h"
#include "preload/recording/mapping_notes.h"
#include "preload/session/linked_code.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"

void *__sbrk(intptr_t increment);

static void *kernel_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    return (void *)syscall(SYS_mmap, address, length, protection, flags, fd, offset);
}

static int kernel_munmap(void *address, size_t length)
{
    return (int)syscall(SYS_munmap, address, length);
}

static struct {
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    int (*munmap)(void *, size_t);
    void *(*mremap)(void *, size_t, size_t, int, ...);
} real = {kernel_mmap, kernel_munmap, NULL};

void mp_hooks_mmap_resolve(void)
{
    real.mmap = mp_real_next("mmap");
    real.munmap = mp_real_next("munmap");
    real.mremap = mp_real_next("mremap");
    mp_hooks_protection_resolve();
    struct dl_find_object shim;
    if (_dl_find_object((void *)mp_hooks_mmap_resolve, &shim) == 0)
        mp_pending_mappings_add_own(shim.dlfo_map_start,
                                    (char *)shim.dlfo_map_end - (char *)shim.dlfo_map_start, MP_MAPPING_SHIM);
}

/* glibc's allocator does not come through these hooks. */
static bool is_allocators(const void *caller)
{
    return mp_linked_state != MP_LINKED_IDLE || mp_linked_code_is_mapper(caller) ||
           (!mp_real.is_libc && (mp_self->gate == MP_GATE_BUSY || mp_is_allocator_code(caller)));
}

/* Inlined, to see the hook's caller. */
MP_INLINE void record(struct mp_mapping_change change)
{
    const void *caller = __builtin_return_address(0);
    if (!mp_started) {
        mp_pending_mappings_add(change, caller);
        return;
    }
    if (mp_is_internal || is_allocators(caller))
        return;
    struct mp_thread_state *thread =
        mp_thread_enter(change.note == MP_NOTE_MAP ? MP_TO_ACQUIRE : MP_TO_RELEASE);
    if (thread) {
        mp_mapping_notes_write(thread, change, mp_first_frame());
        mp_thread_leave(thread);
    }
}

static size_t whole_pages(size_t size_bytes)
{
    size_t page_bytes = (size_t)getpagesize();
    return (size_bytes + page_bytes - 1) & -page_bytes;
}

MP_INLINE void record_map(const void *address, size_t size_bytes, enum mp_mapping_kind kind)
{
    record((struct mp_mapping_change){MP_NOTE_MAP, kind, (uintptr_t)address, size_bytes, 0});
}

/* `stamp` is from before the real call, so it spares what another thread has mapped there since. */
MP_INLINE void record_unmap(const void *address, size_t size_bytes, enum mp_mapping_kind kind, uint64_t stamp)
{
    record((struct mp_mapping_change){MP_NOTE_UNMAP, kind, (uintptr_t)address, size_bytes, stamp});
}

static uint64_t stamp_before_unmap(void)
{
    return mp_control ? mp_order_fenced_stamp() : 0;
}

MP_EXPORT void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    void *memory = MP_REVOKING(real.mmap(address, length, protection, flags, fd, offset), SYS_mmap,
                               (uintptr_t)address, length, protection, flags);
    enum mp_mapping_kind kind = !(flags & MAP_ANONYMOUS) ? MP_MAPPING_FILE
                                : flags & MAP_SHARED     ? MP_MAPPING_SHARED
                                                         : MP_MAPPING_ANONYMOUS;
    if (memory != MAP_FAILED)
        record_map(memory, whole_pages(length), kind);
    return memory;
}

MP_EXPORT void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

MP_EXPORT int munmap(void *address, size_t length)
{
    uint64_t stamp = stamp_before_unmap();
    int result = MP_REVOKING(real.munmap(address, length), SYS_munmap, (uintptr_t)address, length);
    if (result == 0)
        record_unmap(address, whole_pages(length), MP_MAPPING_ANONYMOUS, stamp);
    return result;
}

MP_EXPORT void *mremap(void *old, size_t old_length, size_t length, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it is started just above */
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    uint64_t stamp = stamp_before_unmap();
    void *memory = real.mremap ? MP_REVOKING(real.mremap(old, old_length, length, flags, target), SYS_mremap,
                                             (uintptr_t)old, old_length)
                               : (void *)syscall(SYS_mremap, old, old_length, length, flags, target);
    if (memory != MAP_FAILED) {
        record_unmap(old, flags & MREMAP_DONTUNMAP ? 0 : whole_pages(old_length), MP_MAPPING_MOVED, stamp);
        record_map(memory, whole_pages(length), MP_MAPPING_MOVED);
    }
    return memory;
}

MP_EXPORT void *shmat(int id, const void *address, int flags)
{
    long memory = syscall(SYS_shmat, id, address, flags);
    int saved_errno = errno;
    struct shmid_ds status;
    if (memory != -1 && !mp_is_internal && shmctl(id, IPC_STAT, &status) == 0)
        record_map((void *)memory, whole_pages(status.shm_segsz), MP_MAPPING_SHARED);
    errno = saved_errno;
    return (void *)memory;
}

MP_EXPORT int shmdt(const void *address)
{
    uint64_t stamp = stamp_before_unmap();
    /* Its size is not given, so every walker has to ask about its pages again. */
    mp_revocation_count++;
    int result = (int)syscall(SYS_shmdt, address);
    if (result == 0)
        record_unmap(address, 0, MP_MAPPING_SHARED, stamp);
    return result;
}

MP_INLINE void *move_break(intptr_t increment)
{
    uint64_t stamp = stamp_before_unmap();
    char *old = increment < 0 ? MP_REVOKING(__sbrk(increment), SYS_munmap, (uintptr_t)__sbrk(0) + increment,
                                            -(size_t)increment)
                              : __sbrk(increment);
    if ((intptr_t)old != -1 && increment > 0)
        record_map(old, (size_t)increment, MP_MAPPING_BREAK);
    else if ((intptr_t)old != -1 && increment < 0)
        record_unmap(old + increment, -(size_t)increment, MP_MAPPING_BREAK, stamp);
    return old;
}

MP_EXPORT void *sbrk(intptr_t increment)
{
    return move_break(increment);
}

MP_EXPORT int brk(void *end)
{
    return (intptr_t)move_break((char *)end - (char *)__sbrk(0)) == -1 ? -1 : 0;
}
