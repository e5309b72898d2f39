/*
 * The stack memory that a thread knows to be readable. Unwind information can be wrong, at the top of a fiber
 * for one, so no address is read on trust. The thread's own stack stays readable for as long as it lives.
 * Others, such as those of fibers and signal handlers, can be unmapped at any time.
 */
#ifndef MP_PRELOAD_UNWINDING_READABLE_H
#define MP_PRELOAD_UNWINDING_READABLE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "wire/arch.h"

enum { MP_OTHER_PAGE_BITS = 12 };

struct mp_readable_memory {
    uintptr_t lowest_quick_sp, quick_sp_count; /* they follow from the next two */
    uintptr_t low, high;                       /* the range that was read last */
    uint32_t unmap_count;
    uint32_t generation; /* of the valid entries in other_pages */
    bool has_other_pages, knows_own_end;
    bool has_strayed; /* a walk may have left the stack since the other pages were last forgotten */
    uintptr_t own_low, own_high;
    uintptr_t other_pages[1 << MP_OTHER_PAGE_BITS]; /* a cache of the kernel's answers */
};

/* Raise it before memory is unmapped or protected. */
extern MP_HIDDEN _Atomic uint32_t mp_readable_unmap_count;

/* For the calling thread. `memory` is zeroed, or was another thread's. */
void mp_readable_init(struct mp_readable_memory *memory);

/* Whether all that a quick step may read below `sp` is known to be readable. */
MP_INLINE bool mp_readable_has_below(const struct mp_readable_memory *memory, uintptr_t sp)
{
    return sp - memory->lowest_quick_sp < memory->quick_sp_count;
}

MP_INLINE bool mp_readable_is_own_stack(const struct mp_readable_memory *memory, uintptr_t address)
{
    return address >= memory->own_low && address < memory->own_high;
}

/* Whether a word can be read. If so, quick steps near it will succeed. */
bool mp_readable_check(struct mp_readable_memory *memory, uintptr_t address);

/* If so, call mp_readable_forget_others before the next walk. */
MP_INLINE bool mp_readable_is_stale(const struct mp_readable_memory *memory)
{
    return memory->unmap_count != atomic_load_explicit(&mp_readable_unmap_count, memory_order_relaxed);
}

/* Keeps only the thread's own stack. True if there was anything to forget. */
bool mp_readable_forget_others(struct mp_readable_memory *memory);

/* Asks the kernel about the eight bytes at `address`. */
bool mp_is_readable(uintptr_t address);

#endif
