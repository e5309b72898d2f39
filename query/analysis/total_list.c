#include "query/analysis/total_list.h"

#include <string.h>

static int by_site(const void *left, const void *right)
{
    const struct mp_stack_total *a = left, *b = right;
    if (a->stack_id != b->stack_id)
        return MP_COMPARE(a->stack_id, b->stack_id);
    return a->pool_id != b->pool_id ? MP_COMPARE(a->pool_id, b->pool_id) : MP_COMPARE(a->tracked, b->tracked);
}

static int largest_first(const void *left, const void *right)
{
    const struct mp_stack_total *a = left, *b = right;
    return a->value != b->value ? MP_COMPARE(b->value, a->value) : by_site(a, b);
}

void mp_totals_sort(GArray *totals)
{
    g_array_sort(totals, largest_first);
}

guint mp_site_hash(const void *key)
{
    const int64_t *ids = key;
    return (guint)ids[1] * 31 + (guint)ids[0];
}

gboolean mp_site_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(int64_t[2])) == 0;
}

static gboolean same_site(const void *left, const void *right)
{
    return by_site(left, right) == 0;
}

GArray *mp_totals_by_site(const GArray *totals)
{
    if (!totals)
        return NULL;
    GArray *sites = g_array_new(FALSE, TRUE, sizeof(struct mp_stack_total));
    g_autoptr(GHashTable) numbers = g_hash_table_new(mp_site_hash, same_site); /* in `sites`, from 1 */
    for (guint i = 0; i < totals->len; i++) {
        struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, total));
        if (number == 0) {
            struct mp_stack_total site = *total;
            site.callers_id = 0;
            g_hash_table_insert(numbers, total, GUINT_TO_POINTER(g_array_append_val(sites, site)->len));
            continue;
        }
        struct mp_stack_total *site = &g_array_index(sites, struct mp_stack_total, number - 1);
        mp_add(&site->value, total->value);
        mp_add(&site->bytes, total->bytes);
        mp_add(&site->count, MAX(total->count, 0));
    }
    mp_totals_sort(sites);
    return sites;
}

static guint hash_callers(const void *key)
{
    return mp_site_hash(key) * 31 + (guint)((const struct mp_stack_total *)key)->callers_id;
}

static gboolean same_callers(const void *left, const void *right)
{
    const struct mp_stack_total *a = left, *b = right;
    return same_site(a, b) && a->callers_id == b->callers_id;
}

GArray *mp_caller_gains(const GArray *now, const GArray *earlier)
{
    GArray *gains = g_array_copy((GArray *)now);
    if (earlier->len == 0)
        return gains;
    g_autoptr(GHashTable) firsts = g_hash_table_new(hash_callers, same_callers);
    for (guint i = 0; i < gains->len; i++) {
        struct mp_stack_total *total = &g_array_index(gains, struct mp_stack_total, i);
        struct mp_stack_total *first = g_hash_table_lookup(firsts, total);
        if (!first) {
            g_hash_table_add(firsts, total);
            continue;
        }
        mp_add(&first->bytes, total->bytes);
        mp_add(&first->count, total->count);
        total->bytes = total->count = 0;
    }
    for (guint i = 0; i < earlier->len; i++) {
        const struct mp_stack_total *old = &g_array_index(earlier, struct mp_stack_total, i);
        struct mp_stack_total *total = g_hash_table_lookup(firsts, old);
        if (!total)
            continue;
        struct mp_amount gain = mp_amount_less((struct mp_amount){total->bytes, total->count},
                                               (struct mp_amount){old->bytes, old->count});
        total->bytes = gain.bytes;
        total->count = gain.count;
    }
    for (guint i = gains->len; i-- > 0;) {
        struct mp_stack_total *total = &g_array_index(gains, struct mp_stack_total, i);
        total->value = total->bytes;
        if (total->bytes < 0 || (total->bytes == 0 && total->count <= 0))
            g_array_remove_index_fast(gains, i);
    }
    return gains;
}

GArray *mp_site_gains(const GArray *now, const GArray *earlier)
{
    g_autoptr(GArray) sites = mp_totals_by_site(now);
    g_autoptr(GArray) earlier_sites = mp_totals_by_site(earlier);
    GArray *gains = mp_caller_gains(sites, earlier_sites);
    if (earlier->len > 0)
        mp_totals_sort(gains);
    return gains;
}

int64_t mp_totals_sum(const GArray *totals)
{
    int64_t sum = 0;
    for (guint i = 0; i < totals->len; i++)
        mp_add(&sum, g_array_index(totals, struct mp_stack_total, i).value);
    return sum;
}

int64_t mp_totals_tracked(const GArray *totals)
{
    int64_t sum = 0;
    for (guint i = 0; i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        mp_add(&sum, total->tracked ? total->value : 0);
    }
    return sum;
}

GArray *mp_totals_if_tracked(const GArray *totals, bool tracked)
{
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    for (guint i = 0; totals && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        g_array_append_vals(chosen, total, total->tracked == tracked);
    }
    return chosen;
}

GHashTable *mp_totals_by_pool(const GArray *totals)
{
    GHashTable *sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; totals && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        void *key = GSIZE_TO_POINTER(total->pool_id);
        if (!g_hash_table_contains(sums, key))
            g_hash_table_insert(sums, key, g_new0(struct mp_amount, 1));
        mp_amount_add(g_hash_table_lookup(sums, key), (struct mp_amount){total->bytes, total->count});
    }
    return sums;
}

struct mp_amount mp_pool_amount(GHashTable *sums, int64_t pool_id)
{
    const struct mp_amount *sum = g_hash_table_lookup(sums, GSIZE_TO_POINTER(pool_id));
    return sum ? *sum : (struct mp_amount){0, 0};
}
