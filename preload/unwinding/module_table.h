/* The loaded files that stacks have passed through, as the collector knows them. */
#ifndef MP_PRELOAD_UNWINDING_MODULE_TABLE_H
#define MP_PRELOAD_UNWINDING_MODULE_TABLE_H

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "wire/requests.h"

enum { MP_MODULE_INDEX_BITS = 12 };

/* Indexes that stand for no file. Stack frames with the second, the shim's own, are not recorded. */
enum { MP_MODULE_GENERATED_CODE, MP_MODULE_NONE, MP_FIRST_FILE_MODULE };

/* Changes when a known module is unloaded. Never 0. */
extern _Atomic uint64_t mp_module_table_generation;

/* The index of a known module, or 0. */
uint32_t mp_module_table_find(const struct dl_find_object *object);

/* The module's index, asking the collector about a new one. Needs the unwinder's lock. */
uint32_t mp_module_table_index(const struct dl_find_object *object);

/* As mp_is_readable, for the page of an address in a known module. It remembers the kernel's answers. */
bool mp_module_table_is_readable(uintptr_t address);

/* The module need not be in the table. */
struct mp_module_mark mp_module_table_mark(const struct link_map *link_map);

bool mp_module_table_is_code(uint32_t index, uintptr_t address);
bool mp_module_table_is_go(uint32_t index);
bool mp_module_table_is_wrapper(uint32_t index, uintptr_t address);

/* The address as an origin record holds it. */
uint64_t mp_module_table_frame(uint32_t index, uintptr_t address);

bool mp_module_table_any_unloaded(void);

/* Needs the unwinder's lock. */
void mp_module_table_drop_unloaded(void);

#endif
