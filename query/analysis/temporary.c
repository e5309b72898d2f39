#include "query/analysis/temporary.h"

#include "query/analysis/block_cursor.h"

/* A thread's latest allocation, while it may still turn out to be temporary. */
struct candidate {
    int64_t free_ns, count;
    uint32_t site;
};

static void add_from_sites(GArray *sites, const mp_scope *scope, GError **error)
{
    g_autofree char *chosen = mp_scope_summary(scope, MP_BY_SITE);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(scope->db, error,
                       "SELECT pool_id, stack_id, sum(temporary_count), sum(total_bytes),"
                       " sum(total_count) %s GROUP BY site_id HAVING sum(temporary_count) > 0",
                       chosen);
    while (mp_sql_next(row, error)) {
        struct mp_temporary site = {sqlite3_column_int64(row, 0),
                                    sqlite3_column_int64(row, 1),
                                    sqlite3_column_int64(row, 2),
                                    {sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4)}};
        g_array_append_val(sites, site);
    }
}

static struct mp_temporary *count_block(mp_block_cursor *blocks, GArray *sites, struct mp_amount amount)
{
    struct mp_temporary *site = MP_BLOCK_SITE_SLOT(blocks, sites, struct mp_temporary);
    site->pool_id = blocks->account->pool_id;
    site->stack_id = blocks->account->stack_id;
    mp_amount_add(&site->total, amount);
    return site;
}

static void add_short_lived(GArray *sites, const mp_scope *scope, int64_t lifetime_ns, GError **error)
{
    struct mp_filter filter = mp_filter_window(scope, MP_ALLOCATION_ALLOC_NS);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, error);
    while (mp_block_cursor_next(blocks)) {
        struct mp_amount amount = mp_block_amount(blocks);
        struct mp_temporary *site = count_block(blocks, sites, amount);
        int64_t free_ns = mp_block_get(blocks, MP_ALLOCATION_FREE_NS);
        if (free_ns != INT64_MAX && free_ns - mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS) < lifetime_ns)
            mp_add(&site->count, amount.count);
    }
}

static void settle(struct candidate *candidate, int64_t next_alloc_ns, GArray *sites)
{
    /* A realloc ends one block and starts the next at the same time. */
    if (candidate->count > 0 && candidate->free_ns <= next_alloc_ns)
        mp_add(&g_array_index(sites, struct mp_temporary, candidate->site).count, candidate->count);
    candidate->count = 0;
}

/* A thread's next allocation may be one that the scope leaves out, or come after the window. */
static void add_freed_at_once(GArray *sites, const mp_scope *scope, GError **error)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, scope->from_ns, MP_NEVER_NS);
    g_autoptr(GHashTable) candidates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, error);
    int64_t open_until_ns = scope->to_ns;
    while (mp_block_cursor_next_any(blocks) &&
           mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS) <= open_until_ns) {
        void *thread = GSIZE_TO_POINTER(mp_block_get(blocks, MP_ALLOCATION_THREAD_ID));
        struct candidate *candidate = g_hash_table_lookup(candidates, thread);
        if (!candidate) {
            candidate = g_new0(struct candidate, 1);
            g_hash_table_insert(candidates, thread, candidate);
        }
        int64_t alloc_ns = mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS);
        settle(candidate, alloc_ns, sites);
        if (!blocks->chosen || alloc_ns >= scope->to_ns)
            continue;
        struct mp_amount amount = mp_block_amount(blocks);
        count_block(blocks, sites, amount);
        *candidate = (struct candidate){mp_block_get(blocks, MP_ALLOCATION_FREE_NS), amount.count,
                                        blocks->account->site};
        if (mp_block_get(blocks, MP_ALLOCATION_FREE_THREAD_ID) ==
            mp_block_get(blocks, MP_ALLOCATION_THREAD_ID))
            open_until_ns = MAX(open_until_ns, candidate->free_ns);
        else
            candidate->count = 0;
    }
    g_autoptr(GList) unsettled = g_hash_table_get_values(candidates);
    for (GList *item = unsettled; item; item = item->next)
        settle(item->data, INT64_MAX, sites);
}

static int highest_count_first(const void *left, const void *right)
{
    const struct mp_temporary *a = left, *b = right;
    return a->count != b->count ? MP_COMPARE(b->count, a->count) : MP_COMPARE(a->stack_id, b->stack_id);
}

GArray *mp_temporaries(const mp_scope *scope, int64_t lifetime_ns, GError **error)
{
    g_autoptr(GArray) sites = g_array_new(FALSE, TRUE, sizeof(struct mp_temporary));
    if (lifetime_ns > 0)
        add_short_lived(sites, scope, lifetime_ns, error);
    else if (mp_scope_fits_summary(scope))
        add_from_sites(sites, scope, error);
    else
        add_freed_at_once(sites, scope, error);
    g_array_sort(sites, highest_count_first);
    while (sites->len > 0 && g_array_index(sites, struct mp_temporary, sites->len - 1).count == 0)
        g_array_set_size(sites, sites->len - 1);
    return *error ? NULL : g_steal_pointer(&sites);
}
