/* Finds the allocators in a module's symbol table, and the functions that the user has named. */
#ifndef MP_ALLOCATORS_FINDER_H
#define MP_ALLOCATORS_FINDER_H

#include "core/collector/allocators/rules.h"
#include "core/symbols/module.h"

/*
 * Appends struct mp_found_function, with the addresses of a module that is loaded at `bias`. An allocator is
 * there whole, or else as a refusal. Any thread may call it.
 */
void mp_find_functions(struct mp_module *module, uint64_t bias, enum mp_search_scope scope,
                       const GPtrArray *named, GArray *found);

/* The same for one swap, whose address in the process a lookup has given. */
void mp_find_swap_at(struct mp_module *module, uint64_t bias, uint64_t address, enum mp_swap swap,
                     const GPtrArray *named, GArray *found);

#endif
