#include "query/analysis/neighbours.h"

#include "query/analysis/numbers.h"

static gint largest_first(gconstpointer a, gconstpointer b)
{
    return MP_COMPARE(((const struct mp_function_total *)b)->value,
                      ((const struct mp_function_total *)a)->value);
}

GArray *mp_function_neighbours(mp_stacks *stacks, const GArray *totals, const char *function,
                               enum mp_tree_direction direction, GError **error)
{
    GArray *neighbours = g_array_new(FALSE, FALSE, sizeof(struct mp_function_total));
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL); /* of each neighbour, from 1 */
    g_autoptr(GHashTable) in_this_stack = g_hash_table_new(NULL, NULL);
    for (guint i = 0; !*error && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        const GPtrArray *frames = mp_stacks_frames(stacks, total->stack_id, error);
        g_hash_table_remove_all(in_this_stack);
        for (guint depth = 1; depth < frames->len; depth++) {
            const struct mp_stack_frame *callee = frames->pdata[depth - 1], *caller = frames->pdata[depth];
            const struct mp_stack_frame *self = direction == MP_TREE_CALLERS ? callee : caller;
            const struct mp_stack_frame *other = direction == MP_TREE_CALLERS ? caller : callee;
            if (!g_str_equal(self->function, function) ||
                !g_hash_table_add(in_this_stack, (void *)other->function))
                continue;
            guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, other->function));
            if (number == 0) {
                number = g_array_append_vals(neighbours, &(struct mp_function_total){.frame = other}, 1)->len;
                g_hash_table_insert(numbers, (void *)other->function, GUINT_TO_POINTER(number));
            }
            mp_add(&g_array_index(neighbours, struct mp_function_total, number - 1).value, total->value);
        }
    }
    g_array_sort(neighbours, largest_first);
    return neighbours;
}
