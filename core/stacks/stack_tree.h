/*
 * Whole stacks as they were walked. A stack is a node: a code address and the node of its caller. So stacks
 * share their outer frames, and one number stands for each. No name is needed for that.
 */
#ifndef MP_STACKS_STACK_TREE_H
#define MP_STACKS_STACK_TREE_H

#include <stdbool.h>

#include "core/store/schema/record.h"

/* What stands as the caller of the outermost recorded frame. MP_STACK_CUT is also the stack of no frames. */
#define MP_STACK_ROOT UINT32_MAX /* it has none */
#define MP_STACK_CUT UINT32_C(0) /* it has, but that was not recorded */

struct mp_stack_node {
    uint32_t parent, address_id;
    uint32_t first_child; /* most nodes have only one, which is then found without hashing */
    uint32_t next_in_bucket;
};

struct mp_stack_tree {
    struct mp_stack_node *nodes; /* by id, from 1 */
    uint32_t count, capacity, written_count;
    /* A chained hash table of the later children. It is small enough for the cache. */
    uint32_t *buckets;
    uint32_t bucket_count, hashed_count;
};

struct mp_stack_tree *mp_stack_tree_new(void);

/* The stack in which `parent` goes on to that address of the resolver's. A new one has the next id. */
uint32_t mp_stack_tree_child(struct mp_stack_tree *tree, uint32_t parent, uint32_t address_id);

/* False for MP_STACK_ROOT and MP_STACK_CUT. */
static inline bool mp_stack_has_frames(uint32_t stack)
{
    return stack != MP_STACK_ROOT && stack != MP_STACK_CUT;
}

/* Writes the nodes that are new since the last call. */
void mp_stack_tree_write(struct mp_stack_tree *tree, struct mp_store *store);

#endif
