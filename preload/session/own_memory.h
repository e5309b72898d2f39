/* The shim's private memory, most of which is never touched. A program's mlockall must leave it out. */
#ifndef MP_PRELOAD_SESSION_OWN_MEMORY_H
#define MP_PRELOAD_SESSION_OWN_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/span.h"

/* The program has asked for MCL_FUTURE. */
extern _Atomic bool mp_own_memory_must_unlock;

/* Zeroed, and not locked. NULL on failure. */
void *mp_own_memory_map(size_t size_bytes);
void mp_own_memory_adopt(void *pages, size_t size_bytes);
void mp_own_memory_unmap(void *pages, size_t size_bytes);

/* The lowest of those mappings that ends beyond `address`; or UINTPTR_MAX for both. */
struct mp_span mp_own_memory_after(uintptr_t address);

#endif
