/*
 * The hook of a function about which only a signature is known: one that the user has named, or the program's
 * own malloc or operator new. Such an allocator may be built on another, and may leave by an exception or a
 * longjmp. So nothing is held during its call, and the collector sorts out which frees are its own.
 */
#ifndef MP_PRELOAD_HOOKS_WRAPPED_CALLS_H
#define MP_PRELOAD_HOOKS_WRAPPED_CALLS_H

#include "preload/hooks/swaps.h"
#include "wire/arch.h"

/* It lies after all the shim's other code. */
extern MP_HIDDEN const char mp_wrap_code[];

/* What to do when a hook learns of more to hook. */
struct mp_discoveries {
    void (*on_load)(void); /* for MP_FUNCTION_TELLS_OF_LOADS */
    mp_swap_hooker *on_swap;
};

/* Before the first detour leads there. `discoveries` must last. */
void mp_wrapped_calls_prepare(const struct mp_discoveries *discoveries);

#endif
