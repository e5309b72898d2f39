#include "core/stacks/stack_tree.h"

#include <glib.h>

#include "core/store/schema/stacks.h"

enum { FIRST_CAPACITY = 1024 };

struct mp_stack_tree *mp_stack_tree_new(void)
{
    struct mp_stack_tree *tree = g_new(struct mp_stack_tree, 1);
    *tree = (struct mp_stack_tree){g_new0(struct mp_stack_node, FIRST_CAPACITY), .capacity = FIRST_CAPACITY};
    mp_table_init(&tree->later_children);
    return tree;
}

static uint32_t add_node(struct mp_stack_tree *tree, uint32_t parent, uint32_t address_id)
{
    if (++tree->count == tree->capacity) {
        tree->capacity *= 2;
        tree->nodes = g_renew(struct mp_stack_node, tree->nodes, tree->capacity);
    }
    tree->nodes[tree->count] = (struct mp_stack_node){.parent = parent, .address_id = address_id};
    return tree->count;
}

uint32_t mp_stack_tree_child(struct mp_stack_tree *tree, uint32_t parent, uint32_t address_id)
{
    if (mp_stack_has_frames(parent)) {
        uint32_t first = tree->nodes[parent].first_child;
        if (!first) {
            first = add_node(tree, parent, address_id);
            tree->nodes[parent].first_child = first;
        }
        if (tree->nodes[first].address_id == address_id)
            return first;
    }
    uint64_t key = (uint64_t)address_id << 36 | (uint64_t)parent << 4;
    struct mp_slot *slot = mp_table_probe(&tree->later_children, key);
    if (slot->key)
        return (uint32_t)slot->number;
    uint32_t child = add_node(tree, parent, address_id);
    mp_table_fill(&tree->later_children, slot, (struct mp_slot){.key = key, .number = child});
    return child;
}

void mp_stack_tree_write(struct mp_stack_tree *tree, struct mp_store *store)
{
    while (tree->written_count < tree->count) {
        const struct mp_stack_node *node = &tree->nodes[++tree->written_count];
        MP_STORE(store, stack_node, .id = tree->written_count, .address_id = node->address_id,
                 .parent_id = node->parent == MP_STACK_ROOT ? -1 : (int64_t)node->parent);
    }
}
