#include "query/analysis/call_tree.h"

#include <string.h>

/* Most nodes have so few children that a look at each costs less than a hash table. */
enum { FEW_CHILDREN = 8, NODES_PER_ARRAY = 1024 };

struct mp_call_tree {
    GEqualFunc is_same;
    GHashTable *siblings; /* a set of the nodes that have many, keyed by parent and function */
    GPtrArray *node_arrays;
    guint node_count;
    struct mp_call_node root;
};

static guint hash_node(const void *key)
{
    const struct mp_call_node *node = key;
    return g_direct_hash(node->parent) + node->frame->function_number * 2654435761U;
}

static gboolean same_node(const void *left, const void *right)
{
    const struct mp_call_node *a = left, *b = right;
    return a->parent == b->parent && a->frame->function == b->frame->function;
}

static gboolean same_line(const void *left, const void *right)
{
    const struct mp_call_node *a = left, *b = right;
    return same_node(a, b) && a->frame->line == b->frame->line && a->frame->file == b->frame->file;
}

static struct mp_call_node *add_node(mp_call_tree *tree, const struct mp_call_node *wanted)
{
    if (tree->node_count % NODES_PER_ARRAY == 0)
        g_ptr_array_add(tree->node_arrays, g_new(struct mp_call_node, NODES_PER_ARRAY));
    struct mp_call_node *array = tree->node_arrays->pdata[tree->node_count / NODES_PER_ARRAY];
    struct mp_call_node *node = &array[tree->node_count++ % NODES_PER_ARRAY], *parent = wanted->parent;
    *node = *wanted;
    node->next_sibling = parent->first_child;
    parent->first_child = node;
    if (++parent->child_count > FEW_CHILDREN)
        g_hash_table_add(tree->siblings, node);
    if (parent->child_count == FEW_CHILDREN + 1) {
        for (struct mp_call_node *earlier = node->next_sibling; earlier; earlier = earlier->next_sibling)
            g_hash_table_add(tree->siblings, earlier);
    }
    return node;
}

static struct mp_call_node *child_for(mp_call_tree *tree, struct mp_call_node *parent,
                                      const struct mp_stack_frame *frame)
{
    struct mp_call_node wanted = {.frame = frame, .parent = parent}, *node = parent->first_child;
    if (parent->child_count > FEW_CHILDREN) {
        node = g_hash_table_lookup(tree->siblings, &wanted);
    } else {
        while (node && !tree->is_same(node, &wanted))
            node = node->next_sibling;
    }
    return node ? node : add_node(tree, &wanted);
}

/* `nodes` remembers the answer for each stack's number. */
static struct mp_call_node *callee_node(mp_call_tree *tree, GArray *nodes, const struct mp_stack *stack)
{
    if (!stack)
        return &tree->root;
    struct mp_call_node *node = MP_SLOT(nodes, struct mp_call_node *, stack->number);
    if (!node) {
        node = child_for(tree, callee_node(tree, nodes, mp_stack_next(stack)), stack->frame);
        g_array_index(nodes, struct mp_call_node *, stack->number) = node;
    }
    return node;
}

static int64_t add_up(struct mp_call_node *node)
{
    node->value = node->self;
    for (struct mp_call_node *child = node->first_child; child; child = child->next_sibling)
        mp_add(&node->value, add_up(child));
    return node->value;
}

static void add_callees(mp_call_tree *tree, mp_stacks *stacks, const GArray *totals, GError **error)
{
    g_autoptr(GArray) nodes = g_array_new(FALSE, TRUE, sizeof(struct mp_call_node *));
    for (guint i = 0; i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        mp_add(&callee_node(tree, nodes, mp_stacks_shown(stacks, total->callers_id, total->stack_id, error))
                    ->self,
               total->value);
    }
    add_up(&tree->root);
}

/* A stack on its way into a tree of callers. */
struct walk {
    const struct mp_stack *rest;
    struct mp_call_node *node;
    int64_t value;
};

/* A level at a time, so that a node's value is known before its children are made. */
static void add_callers(mp_call_tree *tree, mp_stacks *stacks, const GArray *totals, double least_share,
                        GError **error)
{
    g_autofree struct walk *walks = g_new(struct walk, totals->len);
    for (guint i = 0; i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        walks[i] = (struct walk){mp_stacks_shown(stacks, total->callers_id, total->stack_id, error),
                                 &tree->root, total->value};
    }
    tree->root.value = mp_totals_sum(totals);
    double least = least_share * (double)tree->root.value;
    for (guint count = totals->len, kept; count > 0; count = kept) {
        kept = 0;
        for (guint i = 0; i < count; i++) {
            struct walk walk = walks[i];
            if (!walk.rest) {
                mp_add(&walk.node->self, walk.value);
            } else if ((double)walk.node->value >= least) {
                struct mp_call_node *child = child_for(tree, walk.node, walk.rest->frame);
                mp_add(&child->value, walk.value);
                walks[kept++] = (struct walk){mp_stack_next(walk.rest), child, walk.value};
            }
        }
    }
}

static int smallest_node_first(const void *left, const void *right)
{
    const struct mp_call_node *a = *(void *const *)left, *b = *(void *const *)right;
    return a->value != b->value ? MP_COMPARE(a->value, b->value)
                                : strcmp(b->frame->function, a->frame->function);
}

static void sort_children(struct mp_call_node *node, GPtrArray *children)
{
    if (node->first_child && node->first_child->next_sibling) {
        g_ptr_array_set_size(children, 0);
        for (; node->first_child; node->first_child = node->first_child->next_sibling)
            g_ptr_array_add(children, node->first_child);
        g_ptr_array_sort(children, smallest_node_first);
        for (guint i = 0; i < children->len; i++) {
            struct mp_call_node *child = children->pdata[i];
            child->next_sibling = node->first_child;
            node->first_child = child;
        }
    }
    for (struct mp_call_node *child = node->first_child; child; child = child->next_sibling)
        sort_children(child, children);
}

mp_call_tree *mp_call_tree_build(mp_stacks *stacks, const GArray *totals, enum mp_tree_direction direction,
                                 double least_share, GError **error)
{
    if (*error)
        return NULL;
    g_autoptr(mp_call_tree) tree = g_new0(mp_call_tree, 1);
    tree->is_same = direction == MP_TREE_CALL_SITES ? same_line : same_node;
    tree->siblings = g_hash_table_new(hash_node, tree->is_same);
    tree->node_arrays = g_ptr_array_new_with_free_func(g_free);
    if (direction == MP_TREE_CALLEES)
        add_callees(tree, stacks, totals, error);
    else
        add_callers(tree, stacks, totals, least_share, error);
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    sort_children(&tree->root, children);
    return *error ? NULL : g_steal_pointer(&tree);
}

const struct mp_call_node *mp_call_tree_root(const mp_call_tree *tree)
{
    return &tree->root;
}

void mp_call_tree_free(mp_call_tree *tree)
{
    if (!tree)
        return;
    g_hash_table_unref(tree->siblings);
    g_ptr_array_unref(tree->node_arrays);
    g_free(tree);
}

static int largest_function_first(const void *left, const void *right)
{
    const struct mp_function_total *a = left, *b = right;
    if (a->value != b->value)
        return MP_COMPARE(b->value, a->value);
    return a->self != b->self ? MP_COMPARE(b->self, a->self) : strcmp(a->frame->function, b->frame->function);
}

/* Counts a stack once for each function in it. */
struct function_counter {
    struct mp_function_total total;
    guint last_stack; /* from 1 */
};

static void count_function(GArray *counters, const struct mp_stack_frame *frame, guint stack, int64_t value)
{
    struct function_counter *counter = &MP_SLOT(counters, struct function_counter, frame->function_number);
    if (!counter->total.frame)
        counter->total.frame = frame;
    if (counter->last_stack != stack + 1)
        mp_add(&counter->total.value, value);
    counter->last_stack = stack + 1;
}

static GArray *rank_functions(const GArray *counters, GError **error)
{
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct mp_function_total));
    for (guint i = 0; i < counters->len; i++) {
        const struct function_counter *counter = &g_array_index(counters, struct function_counter, i);
        if (counter->total.frame)
            g_array_append_val(functions, counter->total);
    }
    g_array_sort(functions, largest_function_first);
    return *error ? NULL : g_steal_pointer(&functions);
}

GArray *mp_function_totals(mp_stacks *stacks, const GArray *totals, GError **error)
{
    g_autoptr(GArray) counters = g_array_new(FALSE, TRUE, sizeof(struct function_counter));
    for (guint i = 0; !*error && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        const struct mp_stack *stack = mp_stacks_shown(stacks, total->callers_id, total->stack_id, error);
        uint32_t innermost = stack->frame->function_number;
        for (; stack; stack = mp_stack_next(stack))
            count_function(counters, stack->frame, i, total->value);
        mp_add(&g_array_index(counters, struct function_counter, innermost).total.self, total->value);
    }
    return rank_functions(counters, error);
}

struct neighbour_counter {
    struct mp_neighbour sums;
    guint last_stack; /* from 1 */
};

static struct neighbour_counter *counter_for(GArray *counters, const struct mp_stack_frame *frame)
{
    struct neighbour_counter *counter =
        &MP_SLOT(counters, struct neighbour_counter, frame ? frame->function_number + 1 : 0);
    counter->sums.frame = counter->sums.frame ? counter->sums.frame : frame;
    return counter;
}

/* The frame beside each call of the function, or NULL where there is none; innermost first. */
static void list_neighbours(GPtrArray *found, const struct mp_stack *stack, const char *function,
                            bool callees)
{
    g_ptr_array_set_size(found, 0);
    for (const struct mp_stack_frame *callee = NULL; stack;
         callee = stack->frame, stack = mp_stack_next(stack)) {
        const struct mp_stack *callers = mp_stack_next(stack);
        const struct mp_stack_frame *caller = callers ? callers->frame : NULL;
        if (g_str_equal(stack->frame->function, function))
            g_ptr_array_add(found, (void *)(callees ? callee : caller));
    }
}

static int largest_neighbour_first(const void *left, const void *right)
{
    const struct mp_neighbour *a = left, *b = right;
    return a->value != b->value ? MP_COMPARE(b->value, a->value) : MP_COMPARE(b->recursive, a->recursive);
}

GArray *mp_function_neighbours(mp_stacks *stacks, const GArray *totals, const char *function,
                               enum mp_tree_direction direction, GError **error)
{
    g_autoptr(GArray) counters = g_array_new(FALSE, TRUE, sizeof(struct neighbour_counter));
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    bool callees = direction == MP_TREE_CALLEES;
    for (guint i = 0; !*error && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        list_neighbours(found, mp_stacks_shown(stacks, total->callers_id, total->stack_id, error), function,
                        callees);
        for (guint call = 0; call < found->len; call++) {
            struct neighbour_counter *counter = counter_for(counters, found->pdata[call]);
            if (call == (callees ? 0 : found->len - 1)) {
                mp_add(&counter->sums.value, total->value);
            } else if (counter->last_stack != i + 1) {
                mp_add(&counter->sums.recursive, total->value);
                counter->last_stack = i + 1;
            }
        }
    }
    GArray *neighbours = g_array_new(FALSE, FALSE, sizeof(struct mp_neighbour));
    for (guint i = 0; i < counters->len; i++) {
        const struct mp_neighbour *sums = &g_array_index(counters, struct neighbour_counter, i).sums;
        g_array_append_vals(neighbours, sums, sums->frame || sums->value);
    }
    g_array_sort(neighbours, largest_neighbour_first);
    return neighbours;
}
