/* What a detour tells its hook about a function that the collector has found. */
#ifndef MP_PRELOAD_HOOKS_FUNCTION_HOOK_H
#define MP_PRELOAD_HOOKS_FUNCTION_HOOK_H

#include <link.h>

#include "preload/recording/clearing.h"
#include "wire/functions.h"

/* What the functions of one allocator share. Any of its helpers may be NULL. */
struct mp_linked_allocator {
    size_t (*usable_size)(void *block, int zero);
    size_t (*size_class)(size_t size, int flags);
    bool (*visit_heap)(void *heap, bool all_blocks, void *visitor, void *data);
    uint8_t kind;
    _Atomic bool has_own_blocks; /* it does not only pass calls on */
    _Atomic uint32_t pool_id;
    char name[MP_MAX_POOL_BYTES];
    uint16_t size_classes[MP_SIZE_CLASSES]; /* filled as sizes turn up */
};

struct mp_function_hook {
    uintptr_t (*original)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
    struct mp_linked_allocator *allocator; /* NULL: this entry is free, or its function is no allocator's */
    struct mp_signature signature;
    const struct link_map *module;
    uintptr_t bias; /* of that module */
};

/* Arguments are counted from 1, and the first element is 1. */
MP_INLINE size_t mp_signature_size(const struct mp_signature *signature, const uintptr_t *arguments)
{
    return arguments[signature->size] * arguments[signature->count];
}

#endif
