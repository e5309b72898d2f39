#include "core/collector/intake/origins.h"

#include "core/base/table.h"
#include "wire/ring.h"

struct mp_origins {
    struct mp_modules *modules;
    struct mp_resolver *resolver;
    struct mp_stack_tree *tree;
    struct mp_table address_ids; /* by frame */
    GPtrArray *firsts; /* by stack; most have only one origin, which is then found without hashing */
    struct mp_table others;
};

struct mp_origins *mp_origins_new(struct mp_modules *modules, struct mp_resolver *resolver,
                                  struct mp_stack_tree *tree)
{
    struct mp_origins *origins = g_new(struct mp_origins, 1);
    *origins = (struct mp_origins){
        .modules = modules, .resolver = resolver, .tree = tree, .firsts = g_ptr_array_new()};
    mp_table_init(&origins->address_ids);
    mp_table_init(&origins->others);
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

static struct mp_origin *new_origin(uint32_t stack, uint16_t pool, uint16_t entry)
{
    struct mp_origin *origin = g_new(struct mp_origin, 1);
    *origin = (struct mp_origin){.account_is_for = UINT64_MAX, .stack = stack, .pool = pool, .entry = entry};
    return origin;
}

struct mp_origin *mp_origins_find(struct mp_origins *origins, uint32_t stack, uint16_t pool, uint16_t entry)
{
    if (!mp_stack_has_frames(stack))
        stack = MP_STACK_CUT;
    if (stack >= origins->firsts->len)
        g_ptr_array_set_size(origins->firsts, (gint)stack + 1);
    struct mp_origin *first = origins->firsts->pdata[stack];
    if (!first)
        return origins->firsts->pdata[stack] = new_origin(stack, pool, entry);
    if (first->pool == pool && first->entry == entry)
        return first;
    /* No stack is MP_STACK_ROOT, so no key is 0. */
    uint64_t key = (uint64_t)pool << 48 | (uint64_t)entry << 32 | (stack + 1);
    struct mp_slot *slot = mp_table_probe(&origins->others, key);
    if (slot->key)
        return slot->pointer;
    struct mp_origin *origin = new_origin(stack, pool, entry);
    mp_table_fill(&origins->others, slot, (struct mp_slot){.key = key, .pointer = origin});
    return origin;
}
