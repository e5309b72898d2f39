/*
 * Has the collector search modules for allocators, swaps and the functions that the user has named, and hooks
 * those before the module's code first runs. Only modules that can have any are asked about.
 */
#ifndef MP_PRELOAD_HOOKS_MODULE_SEARCH_H
#define MP_PRELOAD_HOOKS_MODULE_SEARCH_H

#include <link.h>
#include <stdbool.h>

/* As a module's constructors are about to run. It starts the shim early if they might call such a function.
 */
void mp_module_search_before_constructors(const struct link_map *module);

/* From the shim's own constructor, for all that the program has started with. */
void mp_module_search_at_start(void);

/* Under the loader's lock. Whether the module's exported function of that name is hooked afterwards. */
bool mp_module_search_hooks(const struct link_map *module, const char *name);

/* For a library that will bind to the C library's malloc where the program does not. False on failure. */
bool mp_module_search_hook_c_library(void);

/* Before a dlmopen. Modules in other namespaces are searched from then on. False on failure. */
bool mp_module_search_watch_loader(void);

/* Two steps of an attach, for the functions that the collector has put into its state. */
bool mp_module_search_list_attached(void);
void mp_module_search_begin_attached(void);

#endif
