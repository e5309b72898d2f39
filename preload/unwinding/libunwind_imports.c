/*
 * All that the shim's copy of libunwind can call. The build binds its import NAME to mp_libunwind_NAME, and
 * any other to mp_libunwind_refuse. So it opens no pipe, calls no mincore and needs no liblzma. It needs no
 * mutex or signal mask either, since it only ever runs under the unwinder's lock.
 */
#include <errno.h>
#include <sys/syscall.h>

#include "preload/session/internal.h"

#define IMPORT(name) __attribute__((used)) mp_libunwind_##name

long IMPORT(refuse)(void)
{
    errno = ENOSYS;
    return -1;
}

/* These have at most four arguments, all in registers, so one type serves to pass them on. */
#define PASS_ON(name) \
    uintptr_t libc_##name(uintptr_t, uintptr_t, uintptr_t, uintptr_t) __asm__(#name); \
    uintptr_t IMPORT(name)(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth) \
    { \
        return libc_##name(first, second, third, fourth); \
    }

PASS_ON(__errno_location)
PASS_ON(__memcpy_chk)
PASS_ON(__memset_chk)
PASS_ON(__stack_chk_fail)
PASS_ON(abort)
PASS_ON(getpagesize)
PASS_ON(memcpy)
PASS_ON(memmove)
PASS_ON(memset)
PASS_ON(strlen)
PASS_ON(sysconf)

/* For its one address space. */
void *IMPORT(malloc)(size_t size_bytes)
{
    return mp_private_pages(size_bytes);
}

void *IMPORT(calloc)(size_t count, size_t size_bytes)
{
    return mp_private_pages(count * size_bytes);
}

/* For its pools of register states. */
intptr_t IMPORT(mmap)(void *address, size_t size_bytes)
{
    (void)address;
    void *pages = mp_private_pages(size_bytes);
    return pages ? (intptr_t)pages : -1;
}

long IMPORT(syscall)(long number, void *address, size_t size_bytes)
{
    return number == SYS_mmap ? mp_libunwind_mmap(address, size_bytes) : mp_libunwind_refuse();
}

/* Ubuntu builds it with 64-bit file offsets. */
intptr_t IMPORT(mmap64)(void *address, size_t size_bytes) __attribute__((alias("mp_libunwind_mmap")));
