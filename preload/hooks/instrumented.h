/* Code that uses memprof.h looks for the shim once, as it is loaded. A shim that comes later goes to it
 * instead. */
#ifndef MP_PRELOAD_HOOKS_INSTRUMENTED_H
#define MP_PRELOAD_HOOKS_INSTRUMENTED_H

#include <stdbool.h>

/* Gives every such module the shim's functions, or takes them back. It needs the loader's list of modules. */
void mp_instrumented_connect(bool is_connected);

/* Whether the program has such a module now. */
bool mp_instrumented_is_loaded(void);

/* What memprof.h looks up under that name, or NULL. */
const void *mp_instrumented_find(const char *name);

#endif
