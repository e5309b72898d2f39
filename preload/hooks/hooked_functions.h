/* Which of a running process's functions get a detour, and from where their calls pass it by. */
#ifndef MP_PRELOAD_HOOKS_HOOKED_FUNCTIONS_H
#define MP_PRELOAD_HOOKS_HOOKED_FUNCTIONS_H

#include <stdbool.h>

/* Adds them to the list of detours. False if there is no room. */
bool mp_hooked_functions_list(void);

/* Once real functions can be looked up. */
void mp_hooked_functions_resolve(void);

#endif
