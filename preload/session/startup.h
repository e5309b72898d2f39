/* Starting the shim, from its constructor or from whichever hook runs before that. */
#ifndef MP_PRELOAD_SESSION_STARTUP_H
#define MP_PRELOAD_SESSION_STARTUP_H

#include <stdbool.h>

#include "wire/arch.h"

extern MP_HIDDEN bool mp_started;

/* Defined with the hooks, all of which it sets up. */
void mp_start(void);

/* Afterwards every real function is known. */
MP_INLINE void mp_startup(void)
{
    if (MP_UNLIKELY(!mp_started))
        mp_start();
}

#endif
