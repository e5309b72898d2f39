/*
 * The hooks of a known allocator that the loader does not bind through the shim. Its functions follow the
 * calling convention, so these are plain C, with the struct mp_function_hook as a sixth argument.
 */
#ifndef MP_PRELOAD_HOOKS_LINKED_ALLOCATORS_H
#define MP_PRELOAD_HOOKS_LINKED_ALLOCATORS_H

#include "preload/hooks/function_hook.h"

const void *mp_linked_allocators_hook(const struct mp_signature *signature);

/*
 * The program's allocator may call functions that have detours, and may do so by a jump. Afterwards such
 * calls are known for its own, even where sampling has passed over the program's.
 */
void mp_linked_allocators_frame_real_calls(void);

#endif
