/*
 * The stack memory that a thread knows to be readable. Unwind information can be wrong, at the top of a fiber
 * for one, so no address is read on trust.
 */
#ifndef MP_PRELOAD_UNWINDING_READABLE_H
#define MP_PRELOAD_UNWINDING_READABLE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "wire/arch.h"

enum { MP_OTHER_RANGE_BITS = 8 };

/* Zeroed, it is empty. */
struct mp_readable_range {
    uintptr_t lowest_quick_sp, quick_sp_count; /* they follow from the next two */
    uintptr_t low, size_bytes;

    /* Those of the fibers that it ran a moment ago, which would each take system calls to find again. */
    uint32_t unmap_count;
    bool has_others;
    uint64_t others[1 << MP_OTHER_RANGE_BITS];
};

/* Raise it before memory is unmapped. */
extern _Atomic uint32_t mp_readable_unmap_count;

MP_INLINE bool mp_readable_has(const struct mp_readable_range *range, uintptr_t address)
{
    return address - range->low < range->size_bytes;
}

/* Whether it has all that a quick step may read below `sp`. */
MP_INLINE bool mp_readable_has_below(const struct mp_readable_range *range, uintptr_t sp)
{
    return sp - range->lowest_quick_sp < range->quick_sp_count;
}

/* Around a careful walk that starts at `sp`. */
void mp_readable_enter(struct mp_readable_range *range, uintptr_t sp);
void mp_readable_leave(struct mp_readable_range *range, uintptr_t sp);

/* Grows the range as far as needed, or moves it. False if the address cannot be read. */
bool mp_readable_read(struct mp_readable_range *range, uintptr_t address, uintptr_t *value);

/* Call every few thousand events, since not every change to memory passes a hook. */
void mp_readable_forget_others(struct mp_readable_range *range);

/* Asks the kernel about one word. It changes errno. */
bool mp_is_readable(uintptr_t address);

#endif
