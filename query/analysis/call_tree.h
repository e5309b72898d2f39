/* Stack totals merged by function. */
#ifndef MP_ANALYSIS_CALL_TREE_H
#define MP_ANALYSIS_CALL_TREE_H

#include "query/analysis/stacks.h"
#include "query/analysis/totals.h"

enum mp_tree_direction {
    MP_TREE_CALLERS,    /* from the allocating functions outwards: children are callers */
    MP_TREE_CALL_SITES, /* the same, with a node for each line of a function */
    MP_TREE_CALLEES,    /* from the outermost recorded frames inwards, as in a flame graph */
};

struct mp_call_node {
    const struct mp_stack_frame *frame; /* the first one seen of this function; NULL at the root */
    int64_t value;                      /* of all stacks through this node */
    int64_t self;                       /* of those that end here */
    struct mp_call_node *parent;
    struct mp_call_node *first_child, *next_sibling; /* largest value first */
};

typedef struct mp_call_tree mp_call_tree;

/* `totals` is from mp_stack_totals. */
mp_call_tree *mp_call_tree_build(sqlite3 *db, const GArray *totals, enum mp_tree_direction direction,
                                 GError **error);
const struct mp_call_node *mp_call_tree_root(const mp_call_tree *tree);
void mp_call_tree_free(mp_call_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_call_tree, mp_call_tree_free)

struct mp_function_total {
    const struct mp_stack_frame *frame; /* the first one seen of this function */
    int64_t value;                      /* of the stacks that hold it; recursion counts once */
    int64_t self;                       /* of those in which it is innermost */
};

/* A GArray of struct mp_function_total, largest value first. Its frames last as long as `stacks`. */
GArray *mp_function_totals(mp_stacks *stacks, const GArray *totals, GError **error);

#endif
