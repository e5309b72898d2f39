/* A GTree of things by the address at which they start. It frees them. */
#ifndef MP_COLLECTOR_ADDRESS_TREE_H
#define MP_COLLECTOR_ADDRESS_TREE_H

#include <glib.h>
#include <stdint.h>

static inline int mp_address_tree_compare(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static inline GTree *mp_address_tree_new(void)
{
    return g_tree_new_full(mp_address_tree_compare, NULL, NULL, g_free);
}

/* The last that starts at or before `address`, or NULL. */
static inline void *mp_address_tree_floor(GTree *tree, uint64_t address)
{
    GTreeNode *after = g_tree_upper_bound(tree, (void *)address);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(tree);
    return node ? g_tree_node_value(node) : NULL;
}

#endif
