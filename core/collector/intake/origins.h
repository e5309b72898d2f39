/* Origins: the distinct combinations of whole stack, pool scope and entry point that events come from. */
#ifndef MP_INTAKE_ORIGINS_H
#define MP_INTAKE_ORIGINS_H

#include "core/collector/intake/modules.h"
#include "core/stacks/resolver.h"
#include "core/stacks/stack_tree.h"

struct mp_origin {
    /* The ledger's: the account of its latest allocation, and for which zone node and allocator that is. */
    struct mp_account *account;
    uint64_t account_is_for;
    bool has_freed; /* likewise */

    uint32_t stack;
    uint16_t pool, entry; /* a name id or 0, and an enum mp_entry */
};

/* New code addresses go to the resolver. */
struct mp_origins *mp_origins_new(struct mp_modules *modules, struct mp_resolver *resolver,
                                  struct mp_stack_tree *tree);

/*
 * The stack in which `outer`, a stack, MP_STACK_ROOT or MP_STACK_CUT, goes on through `frames`. Those are
 * innermost first, as in struct mp_origin_record, and each is read once.
 */
uint32_t mp_origins_stack(struct mp_origins *origins, uint32_t outer, const uint64_t *frames, size_t count);

/* It lasts as long as the collector. */
struct mp_origin *mp_origins_find(struct mp_origins *origins, uint32_t stack, uint16_t pool, uint16_t entry);

#endif
