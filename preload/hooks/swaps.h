/*
 * The hooks of swaps, and of the functions that look them up. A lookup's result is given to the program as it
 * is, and gets a detour. So no pointer of the program's leads into the shim after a detach.
 */
#ifndef MP_PRELOAD_HOOKS_SWAPS_H
#define MP_PRELOAD_HOOKS_SWAPS_H

#include "wire/arch_wrap.h"
#include "wire/functions.h"
#include "wire/swaps.h"

/* Gives a detour to a swap that no other thread is running. It needs an internal section. */
typedef void mp_swap_hooker(const void *function, enum mp_swap swap);

/* As mp_wrap_before and mp_wrap_after, for MP_FUNCTION_SWAPS and MP_FUNCTION_LOOKS_UP_SWAPS. */
bool mp_swaps_before(struct mp_wrapped_call *call, const struct mp_signature *signature);
void mp_swaps_after(const struct mp_wrapped_call *call, const struct mp_signature *signature,
                    mp_swap_hooker *hook);

#endif
