/*
 * Getting the hooks into libraries that do not look at the shim first. One opened with RTLD_DEEPBIND finds
 * malloc in the symbol table of the C library, or of an allocator that it links. So those tables are changed
 * to give the address of our hook. That covers every later binding: lazy ones, those of dependencies, and
 * those that constructors use.
 */
#ifndef MP_PRELOAD_HOOKS_REBINDING_H
#define MP_PRELOAD_HOOKS_REBINDING_H

#include <stdbool.h>

/*
 * No call changes its allocator. Where the program's is not the C library's, the latter gets detours, or else
 * a library that binds to it is reported when it calls it. False if some of this could not be done. It acts
 * only once.
 */
bool mp_rebinding_redirect(void);

/* The path of a module with a malloc that this does not cover, or NULL. Needs the loader's lock. */
const char *mp_rebinding_find_other_allocator(void);

#endif
