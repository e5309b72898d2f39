/*
 * The stack memory that a thread knows to be readable. Unwind information can be wrong, at the top of a fiber
 * for one, so no address is read on trust. The kernel's answers are kept until the program revokes a page
 * that any thread has asked about.
 */
#ifndef MP_PRELOAD_UNWINDING_READABLE_H
#define MP_PRELOAD_UNWINDING_READABLE_H

#include "preload/unwinding/revocation.h"

enum { MP_OTHER_PAGE_BITS = 12 };

struct mp_readable_memory {
    uintptr_t lowest_quick_sp, quick_sp_count; /* they follow from the next two */
    uintptr_t low, high;                       /* the range that was read last */
    uint32_t revocation_count;
    uint32_t generation; /* of the valid entries in other_pages */
    bool has_other_pages, knows_own_end;
    bool has_strayed;         /* a walk may have left the stack since the other pages were last forgotten */
    _Atomic bool is_guessing; /* a step that may be wrong is reading, anywhere */
    uintptr_t own_low, own_high;                    /* the readable top of the thread's own stack */
    uintptr_t own_floor;                            /* the lowest that own_low has been */
    uintptr_t other_pages[1 << MP_OTHER_PAGE_BITS]; /* a cache of the kernel's answers */
};

/* For the calling thread. `memory` is zeroed, or was another thread's. */
void mp_readable_init(struct mp_readable_memory *memory);

/* Whether all that a quick step may read below `sp` is known to be readable. */
MP_INLINE bool mp_readable_has_below(const struct mp_readable_memory *memory, uintptr_t sp)
{
    return sp - memory->lowest_quick_sp < memory->quick_sp_count;
}

MP_INLINE bool mp_readable_is_own_stack(const struct mp_readable_memory *memory, uintptr_t address)
{
    return address >= memory->own_floor && address < memory->own_high;
}

/* Whether a word can be read. If so, quick steps near it will succeed. */
bool mp_readable_check(struct mp_readable_memory *memory, uintptr_t address);

/* If so, call mp_readable_forget before the next walk. */
MP_INLINE bool mp_readable_is_stale(const struct mp_readable_memory *memory)
{
    return memory->revocation_count != atomic_load_explicit(&mp_revocation_count, memory_order_relaxed);
}

void mp_readable_forget(struct mp_readable_memory *memory);

/* Keeps only the thread's own stack. True if there was anything to forget. */
bool mp_readable_forget_others(struct mp_readable_memory *memory);

/*
 * For another thread: whether a walk may be reading that memory. `counts_fibers`: it may hold the stack
 * frames of a fiber that is running.
 */
bool mp_readable_may_read(const struct mp_readable_memory *memory, uintptr_t address, size_t size_bytes,
                          bool counts_fibers);

/* As mp_is_readable, for a walk: the program's revocation of that page waits for it to end. */
bool mp_readable_ask(uintptr_t address);

/* Asks the kernel about the eight bytes at `address`. */
bool mp_is_readable(uintptr_t address);

#endif
