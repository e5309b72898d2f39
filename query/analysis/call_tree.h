/*
 * Totals merged by function. Stacks are as mp_stacks_shown gives them, and end at main.
 */
#ifndef MP_ANALYSIS_CALL_TREE_H
#define MP_ANALYSIS_CALL_TREE_H

#include "query/analysis/totals.h"

enum mp_tree_direction {
    MP_TREE_CALLERS,    /* from the allocating functions outwards: children are callers */
    MP_TREE_CALL_SITES, /* the same, with a node for each line of a function */
    MP_TREE_CALLEES,    /* from the outermost frames inwards, as in a flame graph */
};

struct mp_call_node {
    const struct mp_stack_frame *frame; /* the first one seen of this function; NULL at the root */
    int64_t value;                      /* of all stacks through this node */
    int64_t self;                       /* of those that end here */
    uint32_t child_count;
    struct mp_call_node *parent;
    struct mp_call_node *first_child, *next_sibling; /* largest value first */
};

typedef struct mp_call_tree mp_call_tree;

/*
 * `totals` is from mp_caller_totals. A node with less than `least_share` of the root may lack its children: a
 * tree of callers shares little, and whole it can have a node for every frame of every stack.
 */
mp_call_tree *mp_call_tree_build(mp_stacks *stacks, const GArray *totals, enum mp_tree_direction direction,
                                 double least_share, GError **error);
const struct mp_call_node *mp_call_tree_root(const mp_call_tree *tree);
void mp_call_tree_free(mp_call_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_call_tree, mp_call_tree_free)

struct mp_function_total {
    const struct mp_stack_frame *frame; /* the first one seen of this function */
    int64_t value;                      /* of the stacks that hold it; recursion counts once */
    int64_t self;                       /* of those in which it is innermost */
};

/* A GArray of struct mp_function_total, largest value first. */
GArray *mp_function_totals(mp_stacks *stacks, const GArray *totals, GError **error);

struct mp_neighbour {
    const struct mp_stack_frame *frame; /* NULL for the stacks that have none on that side */
    int64_t value;     /* a stack counts for one neighbour: that of the last call on that side */
    int64_t recursive; /* of the stacks that have it between two calls of the function */
};

/*
 * A GArray of those for the direct callers or callees of a function, largest value first. Their values add up
 * to the function's.
 */
GArray *mp_function_neighbours(mp_stacks *stacks, const GArray *totals, const char *function,
                               enum mp_tree_direction direction, GError **error);

#endif
