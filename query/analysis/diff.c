#include "query/analysis/diff.h"

/* Looking for stacks that a rebuild has split takes time with the square of their number. */
enum { MOST_PAIRED_STACKS = 200 };

/* The rows of both tables that have the same functions in their site and in their whole stack. */
struct group {
    GPtrArray *site; /* the site's groups that changed */
    uint64_t callers_key;
    GPtrArray *names; /* from mp_callers_names; NULL until they are needed */
    struct mp_change change;
    GPtrArray *rows[MP_SIDES];
};

struct comparer {
    const struct mp_diff_request *request;
    mp_stack_keys *keys;
    GHashTable *sites;  /* from mp_stack_key to a group's `site` */
    GHashTable *groups; /* a set */
    GPtrArray *groups_in_order;
};

static guint hash_group(const void *key)
{
    const struct group *group = key;
    return g_direct_hash(group->site) * 31 + (guint)group->callers_key;
}

static gboolean same_group(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->site == b->site && a->callers_key == b->callers_key;
}

static void free_group(void *data)
{
    struct group *group = data;
    for (int side = 0; side < MP_SIDES; side++)
        g_ptr_array_unref(group->rows[side]);
    g_clear_pointer(&group->names, g_ptr_array_unref);
    g_free(group);
}

static GPtrArray *site_for(struct comparer *comparer, GBytes *key)
{
    GPtrArray *site = g_hash_table_lookup(comparer->sites, key);
    if (!site) {
        site = g_ptr_array_new();
        g_hash_table_insert(comparer->sites, g_bytes_ref(key), site);
    }
    return site;
}

static struct group *group_for(struct comparer *comparer, GPtrArray *site, uint64_t callers_key)
{
    struct group wanted = {.site = site, .callers_key = callers_key};
    struct group *group = g_hash_table_lookup(comparer->groups, &wanted);
    if (!group) {
        group = g_memdup2(&wanted, sizeof wanted);
        for (int side = 0; side < MP_SIDES; side++)
            group->rows[side] = g_ptr_array_new();
        g_hash_table_add(comparer->groups, group);
        g_ptr_array_add(comparer->groups_in_order, group);
    }
    return group;
}

static void add_side(struct comparer *comparer, enum mp_side side, GError **error)
{
    const struct mp_diff_request *request = comparer->request;
    const mp_site_table *table = request->tables[side];
    g_autoptr(GHashTable) pools = mp_pool_names(request->dbs[side], error);
    g_autoptr(GHashTable) sites = g_hash_table_new(mp_site_hash, mp_site_equal);
    for (guint i = 0; i < table->rows->len && !*error; i++) {
        struct mp_site_row *row = table->rows->pdata[i];
        GPtrArray *site = g_hash_table_lookup(sites, row);
        if (!site) {
            const char *pool = g_hash_table_lookup(pools, GSIZE_TO_POINTER(row->pool_id));
            g_autoptr(GBytes) key =
                mp_stack_key(comparer->keys, side, pool ? pool : "", row->stack_id, error);
            g_hash_table_insert(sites, row, site = site_for(comparer, key));
        }
        struct group *group =
            group_for(comparer, site,
                      row->callers_id ? mp_callers_key(comparer->keys, side, row->callers_id, error) : 0);
        g_ptr_array_add(group->rows[side], row);
        for (unsigned slot = 0; slot < table->slot_count; slot++) {
            bool is_bytes = mp_measure_is_bytes(request->measures[slot]);
            mp_add(&group->change.values[side][slot],
                   is_bytes ? row->amounts[slot].bytes : row->amounts[slot].count);
        }
    }
}

/* The first slot that differs, or MP_SITE_SLOTS. */
static unsigned changed_slot(const struct mp_change *change)
{
    unsigned slot = 0;
    while (slot < MP_SITE_SLOTS && mp_change_delta(change, slot) == 0)
        slot++;
    return slot;
}

/* 1 if it grew, -1 if it shrank, 0 if neither. */
static int direction(const struct group *group)
{
    unsigned slot = changed_slot(&group->change);
    return slot < MP_SITE_SLOTS ? MP_COMPARE(mp_change_delta(&group->change, slot), 0) : 0;
}

static void add_values(struct mp_change *sum, const struct mp_change *more)
{
    for (int side = 0; side < MP_SIDES; side++) {
        for (int slot = 0; slot < MP_SITE_SLOTS; slot++)
            mp_add(&sum->values[side][slot], more->values[side][slot]);
    }
}

static bool is_subsequence(const GPtrArray *part, const GPtrArray *whole)
{
    guint found = 0;
    for (guint i = 0; i < whole->len && found < part->len; i++)
        found += part->pdata[found] == whole->pdata[i];
    return found == part->len;
}

static bool is_opposite(const struct group *a, const struct group *b)
{
    for (int slot = 0; slot < MP_SITE_SLOTS; slot++) {
        if ((uint64_t)mp_change_delta(&a->change, slot) + (uint64_t)mp_change_delta(&b->change, slot) != 0)
            return false;
    }
    return true;
}

static bool may_be_one_path(const struct group *a, const struct group *b)
{
    bool is_on_one_side = false;
    for (int side = 0; side < MP_SIDES; side++)
        is_on_one_side |= a->rows[side]->len == 0 || b->rows[side]->len == 0;
    return is_on_one_side && direction(a) * direction(b) < 0 &&
           (is_subsequence(a->names, b->names) || is_subsequence(b->names, a->names));
}

static void merge(struct group *into, struct group *other)
{
    add_values(&into->change, &other->change);
    other->change = (struct mp_change){0};
    for (int side = 0; side < MP_SIDES; side++) {
        g_ptr_array_extend(into->rows[side], other->rows[side], NULL, NULL);
        g_ptr_array_set_size(other->rows[side], 0);
    }
}

/*
 * Tail calls, and inlining without debug information, take frames out of a stack in one build and not in
 * another. Those that cancel exactly are joined first.
 */
static void join_rebuilt_paths(mp_stack_keys *keys, const GPtrArray *site, GError **error)
{
    if (site->len < 2 || site->len > MOST_PAIRED_STACKS)
        return;
    for (guint i = 0; i < site->len; i++) {
        struct group *group = site->pdata[i];
        enum mp_side side = group->rows[MP_NEW]->len > 0 ? MP_NEW : MP_OLD;
        const struct mp_site_row *row = group->rows[side]->pdata[0];
        group->names = mp_callers_names(keys, side, row->callers_id, error);
    }
    for (int round = 0; round < 2; round++) {
        for (guint i = 0; i < site->len; i++) {
            for (guint j = 0; j < site->len; j++) {
                if ((round > 0 || is_opposite(site->pdata[i], site->pdata[j])) &&
                    may_be_one_path(site->pdata[i], site->pdata[j]))
                    merge(site->pdata[i], site->pdata[j]);
            }
        }
    }
}

static int largest_row_first(const void *left, const void *right)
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

/* The first of `rows` whose numbers none of `others` repeats, or NULL. Both are sorted. */
static const struct mp_site_row *first_unpaired(const GPtrArray *rows, const GPtrArray *others)
{
    for (guint i = 0, j = 0; i < rows->len; i++, j++) {
        while (j < others->len && largest_row_first(&others->pdata[j], &rows->pdata[i]) < 0)
            j++;
        if (j == others->len || largest_row_first(&others->pdata[j], &rows->pdata[i]) != 0)
            return rows->pdata[i];
    }
    return NULL;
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

static int largest_group_first(const void *left, const void *right)
{
    return largest_change_first(&(*(struct group *const *)left)->change,
                                &(*(struct group *const *)right)->change);
}

/* A function may allocate on several lines. Their numbers tell which one changed; line numbers cannot. */
static const struct mp_site_row *changed_row(const struct group *group, enum mp_side side)
{
    const struct mp_site_row *row = first_unpaired(group->rows[side], group->rows[!side]);
    return row || group->rows[side]->len == 0 ? row : group->rows[side]->pdata[0];
}

static enum mp_side choose_side(const GPtrArray *groups)
{
    const struct group *largest = groups->pdata[0];
    enum mp_side side = first_unpaired(largest->rows[MP_NEW], largest->rows[MP_OLD]) ? MP_NEW : MP_OLD;
    for (guint i = 0; i < groups->len; i++) {
        if (((const struct group *)groups->pdata[i])->rows[side]->len == 0)
            return !side;
    }
    return side;
}

static void add_change(GArray *changes, const GPtrArray *site, int wanted_direction)
{
    struct mp_change change = {0};
    g_autoptr(GPtrArray) groups = g_ptr_array_new();
    for (guint i = 0; i < site->len; i++) {
        struct group *group = site->pdata[i];
        if (direction(group) != wanted_direction)
            continue;
        g_ptr_array_add(groups, group);
        add_values(&change, &group->change);
        for (int side = 0; side < MP_SIDES; side++)
            g_ptr_array_sort(group->rows[side], largest_row_first);
    }
    unsigned slot = changed_slot(&change);
    if (slot == MP_SITE_SLOTS)
        return;
    g_ptr_array_sort(groups, largest_group_first);
    change.side = choose_side(groups);
    change.callers = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    for (guint i = 0; i < groups->len; i++) {
        const struct group *group = groups->pdata[i];
        const struct mp_site_row *row = changed_row(group, change.side);
        uint64_t delta = (uint64_t)mp_change_delta(&group->change, slot) * (uint64_t)wanted_direction;
        if (!row || delta == 0)
            continue;
        if (change.callers->len == 0) {
            change.pool_id = row->pool_id;
            change.stack_id = row->stack_id;
        }
        struct mp_stack_total total = {.pool_id = change.pool_id,
                                       .stack_id = change.stack_id,
                                       .callers_id = row->callers_id,
                                       .value = (int64_t)delta};
        g_array_append_val(change.callers, total);
    }
    g_array_append_val(changes, change);
}

static void clear_change(void *change)
{
    g_array_unref(((struct mp_change *)change)->callers);
}

GArray *mp_diff(const struct mp_diff_request *request, GError **error)
{
    g_autoptr(mp_stack_keys) keys = mp_stack_keys_new(request->dbs, request->depth, error);
    g_autoptr(GHashTable) sites = g_hash_table_new_full(
        g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) groups = g_hash_table_new(hash_group, same_group);
    g_autoptr(GPtrArray) groups_in_order = g_ptr_array_new_with_free_func(free_group);
    struct comparer comparer = {request, keys, sites, groups, groups_in_order};
    for (int side = 0; side < MP_SIDES; side++)
        add_side(&comparer, side, error);
    if (*error)
        return NULL;
    for (guint i = 0; i < groups_in_order->len; i++) {
        struct group *group = groups_in_order->pdata[i];
        if (direction(group) != 0)
            g_ptr_array_add(group->site, group);
    }
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct mp_change));
    g_array_set_clear_func(changes, clear_change);
    bool was_rebuilt = !mp_stack_keys_have_same_code(keys);
    GHashTableIter each;
    g_hash_table_iter_init(&each, sites);
    for (void *site; g_hash_table_iter_next(&each, NULL, &site);) {
        if (was_rebuilt)
            join_rebuilt_paths(keys, site, error);
        add_change(changes, site, 1);
        add_change(changes, site, -1);
    }
    g_array_sort(changes, largest_change_first);
    return *error ? NULL : g_steal_pointer(&changes);
}
