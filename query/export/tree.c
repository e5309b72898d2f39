#include "query/export/tree.h"

mp_call_tree *mp_export_tree(const struct mp_export *export, GError **error)
{
    g_autoptr(GArray) totals = mp_export_totals(export, error);
    return totals ? mp_call_tree_build(export->scope->stacks, totals, MP_TREE_CALLEES, 0, error) : NULL;
}

const struct mp_call_node *mp_call_node_next(const struct mp_call_node *node, int *depth)
{
    if (node->first_child) {
        ++*depth;
        return node->first_child;
    }
    for (; node->parent && !node->next_sibling; node = node->parent)
        --*depth;
    return node->next_sibling;
}
