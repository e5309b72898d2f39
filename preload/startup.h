/* Starting the shim, from its constructor or from whichever hook runs before that. */
#ifndef MP_PRELOAD_STARTUP_H
#define MP_PRELOAD_STARTUP_H

#include <stdbool.h>

#include "wire/arch.h"

extern MP_HIDDEN bool mp_started;

void mp_start(void);

/* Afterwards every real function is known. */
MP_INLINE void mp_startup(void)
{
    if (MP_UNLIKELY(!mp_started))
        mp_start();
}

/* Each file of hooks looks up its real functions. */
void mp_hooks_new_resolve(void);
void mp_hooks_jemalloc_resolve(void);
void mp_hooks_exec_resolve(void);
void mp_hooks_loader_resolve(void);
void mp_api_resolve(void);
void mp_exit_resolve(void);

void mp_exit_install(void);

#endif
