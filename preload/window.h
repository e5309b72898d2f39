/*
 * The stack memory that a thread knows to be readable. Unwind information can be wrong, at the top of a fiber
 * for one, so no address is read on trust.
 */
#ifndef MP_PRELOAD_WINDOW_H
#define MP_PRELOAD_WINDOW_H

#include <stdatomic.h>
#include <stdbool.h>

#include "wire/arch.h"

enum { MP_OTHER_WINDOW_BITS = 8 };

/* Zeroed, it is empty. */
struct mp_window {
    uintptr_t lowest_quick_sp, quick_sp_count; /* they follow from the next two */
    uintptr_t low, size_bytes;

    /* Those of the fibers that it ran a moment ago, which would each take system calls to find again. */
    uint32_t unmap_count;
    bool has_others;
    uint64_t others[1 << MP_OTHER_WINDOW_BITS];
};

/* Raise it before memory is unmapped. */
extern _Atomic uint32_t mp_window_unmap_count;

MP_INLINE bool mp_window_has(const struct mp_window *window, uintptr_t address)
{
    return address - window->low < window->size_bytes;
}

/* Whether it has all that a quick rule may read below `sp`. */
MP_INLINE bool mp_window_has_below(const struct mp_window *window, uintptr_t sp)
{
    return sp - window->lowest_quick_sp < window->quick_sp_count;
}

/* Around a careful walk that starts at `sp`. */
void mp_window_enter(struct mp_window *window, uintptr_t sp);
void mp_window_leave(struct mp_window *window, uintptr_t sp);

/* Grows the window as far as needed, or moves it. False if the address cannot be read. */
bool mp_window_read(struct mp_window *window, uintptr_t address, uintptr_t *value);

/* Call every few thousand events, since not every change to memory passes a hook. */
void mp_window_forget_others(struct mp_window *window);

/* Asks the kernel about one word. It changes errno. */
bool mp_is_readable(uintptr_t address);

#endif
