#include "query/analysis/diff.h"

#include <string.h>

/* The sites that have one key. */
struct group {
    struct mp_change change;
    GPtrArray *sites[MP_SIDES];
};

static void free_group(void *data)
{
    struct group *group = data;
    for (int side = 0; side < MP_SIDES; side++)
        g_ptr_array_unref(group->sites[side]);
    g_free(group);
}

static struct group *group_for(GHashTable *groups, GBytes *key)
{
    struct group *group = g_hash_table_lookup(groups, key);
    if (!group) {
        group = g_new0(struct group, 1);
        for (int side = 0; side < MP_SIDES; side++)
            group->sites[side] = g_ptr_array_new();
        g_hash_table_insert(groups, g_bytes_ref(key), group);
    }
    return group;
}

static void add_side(GHashTable *groups, mp_stack_keys *keys, const struct mp_diff_request *request,
                     enum mp_side side, GError **error)
{
    const mp_site_table *table = request->tables[side];
    g_autoptr(GHashTable) pools = mp_pool_names(request->dbs[side], error);
    for (guint i = 0; i < table->rows->len && !*error; i++) {
        struct mp_site_row *site = table->rows->pdata[i];
        const char *pool = g_hash_table_lookup(pools, GSIZE_TO_POINTER(site->pool_id));
        g_autoptr(GBytes) key = mp_stack_key(keys, side, pool ? pool : "", site->stack_id, error);
        struct group *group = group_for(groups, key);
        g_ptr_array_add(group->sites[side], site);
        for (unsigned slot = 0; slot < table->slot_count; slot++) {
            bool is_bytes = mp_measure_is_bytes(request->measures[slot]);
            mp_add(&group->change.values[side][slot],
                   is_bytes ? site->amounts[slot].bytes : site->amounts[slot].count);
        }
    }
}

static int largest_site_first(const void *left, const void *right)
{
    const struct mp_site_row *a = *(void *const *)left, *b = *(void *const *)right;
    for (int slot = 0; slot < MP_SITE_SLOTS; slot++) {
        if (a->amounts[slot].bytes != b->amounts[slot].bytes)
            return MP_COMPARE(b->amounts[slot].bytes, a->amounts[slot].bytes);
        if (a->amounts[slot].count != b->amounts[slot].count)
            return MP_COMPARE(b->amounts[slot].count, a->amounts[slot].count);
    }
    return 0;
}

/* The first of `sites` whose numbers none of `others` repeats, or NULL. Both are sorted. */
static const struct mp_site_row *first_unpaired(const GPtrArray *sites, const GPtrArray *others)
{
    for (guint i = 0, j = 0; i < sites->len; i++, j++) {
        while (j < others->len && largest_site_first(&others->pdata[j], &sites->pdata[i]) < 0)
            j++;
        if (j == others->len || largest_site_first(&others->pdata[j], &sites->pdata[i]) != 0)
            return sites->pdata[i];
    }
    return NULL;
}

/* A function may allocate on several lines. Their numbers tell which one changed; line numbers cannot. */
static void choose_site(struct group *group)
{
    for (int side = 0; side < MP_SIDES; side++)
        g_ptr_array_sort(group->sites[side], largest_site_first);
    const struct mp_site_row *site = first_unpaired(group->sites[MP_NEW], group->sites[MP_OLD]);
    group->change.side = site ? MP_NEW : MP_OLD;
    if (!site)
        site = first_unpaired(group->sites[MP_OLD], group->sites[MP_NEW]);
    if (site) {
        group->change.pool_id = site->pool_id;
        group->change.stack_id = site->stack_id;
    }
}

static int largest_change_first(const void *left, const void *right)
{
    const struct mp_change *a = left, *b = right;
    for (int slot = 0; slot < MP_SITE_SLOTS; slot++) {
        double first = (double)mp_change_delta(a, slot), second = (double)mp_change_delta(b, slot);
        if (first != second)
            return fabs(first) != fabs(second) ? MP_COMPARE(fabs(second), fabs(first))
                                               : MP_COMPARE(second, first);
    }
    return a->stack_id != b->stack_id ? MP_COMPARE(a->stack_id, b->stack_id)
                                      : MP_COMPARE(a->pool_id, b->pool_id);
}

GArray *mp_diff(const struct mp_diff_request *request, GError **error)
{
    g_autoptr(mp_stack_keys) keys = mp_stack_keys_new(request->dbs, request->depth, error);
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, free_group);
    for (int side = 0; side < MP_SIDES; side++)
        add_side(groups, keys, request, side, error);
    if (*error)
        return NULL;
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct mp_change));
    GHashTableIter each;
    g_hash_table_iter_init(&each, groups);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        struct group *group = value;
        if (memcmp(group->change.values[MP_OLD], group->change.values[MP_NEW],
                   sizeof *group->change.values) == 0)
            continue;
        choose_site(group);
        g_array_append_val(changes, group->change);
    }
    g_array_sort(changes, largest_change_first);
    return changes;
}
