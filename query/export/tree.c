#include "query/export/tree.h"

mp_call_tree *mp_export_tree(const struct mp_export *export, GError **error)
{
    g_autoptr(GArray) totals = mp_export_totals(export, error);
    int64_t tracked = totals && !export->scope->pool_ids ? mp_totals_tracked(totals) : 0;
    if (tracked)
        g_ptr_array_add(export->notes,
                        g_strdup_printf("the stacks include %s tracked in the program's own allocators; "
                                        "--untracked leaves that out",
                                        mp_measure_quantity(export->measure, tracked).text));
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
