#include "query/analysis/site_table.h"

static guint hash_site(const void *key)
{
    const struct mp_site_row *site = key;
    return (guint)site->callers_id * 2654435761U + (guint)site->stack_id * 31 + (guint)site->pool_id;
}

static gboolean same_site(const void *left, const void *right)
{
    const struct mp_site_row *a = left, *b = right;
    return a->stack_id == b->stack_id && a->pool_id == b->pool_id && a->callers_id == b->callers_id &&
           a->tracked == b->tracked;
}

mp_site_table *mp_site_table_new(void)
{
    mp_site_table *table = g_new0(mp_site_table, 1);
    table->rows = g_ptr_array_new_with_free_func(g_free);
    table->index = g_hash_table_new(hash_site, same_site);
    return table;
}

void mp_site_table_free(mp_site_table *table)
{
    g_hash_table_unref(table->index);
    g_ptr_array_unref(table->rows);
    g_free(table);
}

unsigned mp_site_table_add(mp_site_table *table, const GArray *totals)
{
    g_assert(table->slot_count < MP_SITE_SLOTS);
    for (guint i = 0; totals && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        struct mp_site_row wanted = {.pool_id = total->pool_id,
                                     .stack_id = total->stack_id,
                                     .callers_id = total->callers_id,
                                     .tracked = total->tracked};
        struct mp_site_row *site = g_hash_table_lookup(table->index, &wanted);
        if (!site) {
            site = g_memdup2(&wanted, sizeof wanted);
            g_hash_table_add(table->index, site);
            g_ptr_array_add(table->rows, site);
        }
        mp_amount_add(&site->amounts[table->slot_count], (struct mp_amount){total->bytes, total->count});
    }
    return table->slot_count++;
}
