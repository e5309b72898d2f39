#include "query/analysis/call_tree.h"

#include <string.h>

struct mp_call_tree {
    mp_stacks *stacks;
    GHashTable *nodes; /* a set, keyed by parent and function */
    struct mp_call_node root;
};

/* Stands in for a stack without frames, so that its value shows somewhere. */
static const struct mp_stack_frame unknown_frame = {.function = "[no stack]", .file = "", .module_path = ""};

static const struct mp_stack_frame *frame_at(const GPtrArray *frames, guint depth)
{
    return frames->len > 0 ? frames->pdata[depth] : &unknown_frame;
}

static int by_stack(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_stack_total *)left)->stack_id,
                      ((const struct mp_stack_total *)right)->stack_id);
}

/* Stacks are read fastest in the order of their ids. */
static GArray *in_stack_order(const GArray *totals)
{
    GArray *sorted = g_array_copy((GArray *)totals);
    g_array_sort(sorted, by_stack);
    return sorted;
}

static guint hash_node(const void *key)
{
    const struct mp_call_node *node = key;
    return g_direct_hash(node->parent) * 31 + g_direct_hash(node->frame->function);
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

static struct mp_call_node *child_for(mp_call_tree *tree, struct mp_call_node *parent,
                                      const struct mp_stack_frame *frame)
{
    struct mp_call_node wanted = {.frame = frame, .parent = parent};
    struct mp_call_node *node = g_hash_table_lookup(tree->nodes, &wanted);
    if (!node) {
        node = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(tree->nodes, node);
    }
    return node;
}

static int smallest_node_first(const void *left, const void *right)
{
    const struct mp_call_node *a = *(void *const *)left, *b = *(void *const *)right;
    return a->value != b->value ? MP_COMPARE(a->value, b->value)
                                : strcmp(b->frame->function, a->frame->function);
}

static void link_children(mp_call_tree *tree)
{
    guint count;
    g_autofree void **nodes = g_hash_table_get_keys_as_array(tree->nodes, &count);
    qsort(nodes, count, sizeof *nodes, smallest_node_first);
    for (guint i = 0; i < count; i++) {
        struct mp_call_node *node = nodes[i];
        node->next_sibling = node->parent->first_child;
        node->parent->first_child = node;
    }
}

mp_call_tree *mp_call_tree_build(sqlite3 *db, const GArray *totals, enum mp_tree_direction direction,
                                 GError **error)
{
    mp_call_tree *tree = g_new0(mp_call_tree, 1);
    tree->nodes = g_hash_table_new_full(hash_node, direction == MP_TREE_CALL_SITES ? same_line : same_node,
                                        g_free, NULL);
    tree->stacks = mp_stacks_open(db, error);
    g_autoptr(GArray) sorted = *error ? NULL : in_stack_order(totals);
    for (guint i = 0; !*error && i < sorted->len; i++) {
        const struct mp_stack_total *total = &g_array_index(sorted, struct mp_stack_total, i);
        const GPtrArray *frames = mp_stacks_frames(tree->stacks, total->stack_id, error);
        struct mp_call_node *node = &tree->root;
        mp_add(&node->value, total->value);
        for (guint step = 0; step < MAX(frames->len, 1); step++) {
            guint depth = direction == MP_TREE_CALLEES ? frames->len - 1 - step : step;
            node = child_for(tree, node, frame_at(frames, depth));
            mp_add(&node->value, total->value);
        }
        mp_add(&node->self, total->value);
    }
    link_children(tree);
    if (*error)
        g_clear_pointer(&tree, mp_call_tree_free);
    return tree;
}

const struct mp_call_node *mp_call_tree_root(const mp_call_tree *tree)
{
    return &tree->root;
}

void mp_call_tree_free(mp_call_tree *tree)
{
    if (!tree)
        return;
    g_hash_table_unref(tree->nodes);
    mp_stacks_free(tree->stacks);
    g_free(tree);
}

static int largest_function_first(const void *left, const void *right)
{
    const struct mp_function_total *a = left, *b = right;
    if (a->value != b->value)
        return MP_COMPARE(b->value, a->value);
    return a->self != b->self ? MP_COMPARE(b->self, a->self) : strcmp(a->frame->function, b->frame->function);
}

GArray *mp_function_totals(mp_stacks *stacks, const GArray *totals, GError **error)
{
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct mp_function_total));
    g_autoptr(GArray) last_stacks = g_array_new(FALSE, TRUE, sizeof(guint)); /* for each function, from 1 */
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);            /* of each function, from 1 */
    g_autoptr(GArray) sorted = *error ? NULL : in_stack_order(totals);
    for (guint i = 0; !*error && i < sorted->len; i++) {
        const struct mp_stack_total *total = &g_array_index(sorted, struct mp_stack_total, i);
        const GPtrArray *frames = mp_stacks_frames(stacks, total->stack_id, error);
        for (guint depth = 0; depth < MAX(frames->len, 1); depth++) {
            const struct mp_stack_frame *frame = frame_at(frames, depth);
            guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, frame->function));
            if (number == 0) {
                number = g_array_append_vals(functions, &(struct mp_function_total){.frame = frame}, 1)->len;
                g_array_set_size(last_stacks, number);
                g_hash_table_insert(numbers, (void *)frame->function, GUINT_TO_POINTER(number));
            }
            struct mp_function_total *function =
                &g_array_index(functions, struct mp_function_total, number - 1);
            guint *last_stack = &g_array_index(last_stacks, guint, number - 1);
            mp_add(&function->value, *last_stack == i + 1 ? 0 : total->value);
            mp_add(&function->self, depth == 0 ? total->value : 0);
            *last_stack = i + 1;
        }
    }
    g_array_sort(functions, largest_function_first);
    return *error ? NULL : g_steal_pointer(&functions);
}
