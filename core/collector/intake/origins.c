#include "core/collector/intake/origins.h"

#include "wire/ring.h"

struct mp_origins {
    struct mp_modules *modules;
    struct mp_resolver *resolver;
    struct mp_stack_tree *tree;
    struct mp_table address_ids; /* by frame */
    struct mp_table by_key;
};

struct mp_origins *mp_origins_new(struct mp_modules *modules, struct mp_resolver *resolver,
                                  struct mp_stack_tree *tree)
{
    struct mp_origins *origins = g_new(struct mp_origins, 1);
    *origins = (struct mp_origins){.modules = modules, .resolver = resolver, .tree = tree};
    mp_table_init(&origins->address_ids);
    mp_table_init(&origins->by_key);
    return origins;
}

static uint32_t address_id_of(struct mp_origins *origins, uint64_t frame)
{
    uint64_t key = frame ? frame : 1;
    struct mp_slot *slot = mp_table_probe(&origins->address_ids, key);
    if (MP_LIKELY(slot->key))
        return (uint32_t)slot->number;
    uint32_t id = mp_resolver_add(origins->resolver,
                                  mp_modules_get(origins->modules, (uint32_t)(frame >> MP_MODULE_SHIFT)),
                                  frame & ((UINT64_C(1) << MP_MODULE_SHIFT) - 1));
    mp_table_fill(&origins->address_ids, slot, (struct mp_slot){.key = key, .number = id});
    return id;
}

uint32_t mp_origins_stack(struct mp_origins *origins, uint32_t outer, const uint64_t *frames, size_t count)
{
    for (const volatile uint64_t *frame = frames + count; frame != frames;)
        outer = mp_stack_tree_child(origins->tree, outer, address_id_of(origins, *--frame));
    return outer;
}

struct mp_origin *mp_origins_find(struct mp_origins *origins, uint32_t stack, uint16_t pool, uint16_t entry)
{
    if (!mp_stack_has_frames(stack))
        stack = MP_STACK_CUT;
    /* No stack is MP_STACK_ROOT, so no key is 0. */
    uint64_t key = (uint64_t)pool << 48 | (uint64_t)entry << 32 | (stack + 1);
    struct mp_slot *slot = mp_table_probe(&origins->by_key, key);
    if (slot->key)
        return slot->pointer;
    struct mp_origin *origin = g_new(struct mp_origin, 1);
    *origin = (struct mp_origin){.zone_id = UINT32_MAX, .stack = stack, .pool = pool, .entry = entry};
    mp_table_fill(&origins->by_key, slot, (struct mp_slot){.key = key, .pointer = origin});
    return origin;
}
