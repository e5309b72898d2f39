#include "query/analysis/leaks.h"

#include "query/analysis/blocks.h"
#include "query/analysis/suppressions.h"

struct site_leaks {
    int64_t pool_id, stack_id;
    struct mp_amount kinds[MP_LEAK_KINDS];
};

static void add_site(GArray *rows, const struct site_leaks *site)
{
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++) {
        struct mp_leak leak = {.kind = kind,
                               .pool_id = site->pool_id,
                               .stack_id = site->stack_id,
                               .bytes = site->kinds[kind].bytes,
                               .blocks = site->kinds[kind].count};
        if (leak.blocks > 0)
            g_array_append_val(rows, leak);
    }
}

/* The rows of the view `leaks`, in one pass over the sites where it takes four. */
static void add_from_sites(GArray *rows, const mp_scope *scope, GError **error)
{
    g_autofree char *chosen = mp_scope_summary(scope, MP_BY_SITE);
    g_autoptr(mp_statement) sites = mp_sql_prepare(
        scope->db, error,
        "SELECT pool_id, stack_id, sum(lost_bytes), sum(lost_count), sum(indirect_bytes),"
        " sum(indirect_count), sum(unfreed_bytes - lost_bytes - indirect_bytes - contained_bytes - "
        "reachable_bytes),"
        " sum(unfreed_count - lost_count - indirect_count - contained_count - reachable_count),"
        " sum(contained_bytes), sum(contained_count), sum(reachable_bytes), sum(reachable_count)"
        " %s AND unfreed_count > 0 GROUP BY site_id",
        chosen);
    while (mp_sql_next(sites, error)) {
        struct site_leaks site = {.pool_id = sqlite3_column_int64(sites, 0),
                                  .stack_id = sqlite3_column_int64(sites, 1)};
        for (int kind = 0; kind < MP_LEAK_KINDS; kind++) {
            site.kinds[kind].count = sqlite3_column_int64(sites, 3 + 2 * kind);
            site.kinds[kind].bytes = site.kinds[kind].count ? sqlite3_column_int64(sites, 2 + 2 * kind) : 0;
        }
        add_site(rows, &site);
    }
}

static void add_from_blocks(GArray *rows, const mp_scope *scope, GError **error)
{
    struct mp_filter filter = mp_filter_window(scope, MP_ALLOCATION_ALLOC_NS);
    mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, MP_NEVER_NS, MP_NEVER_NS);
    g_autoptr(GArray) sites = g_array_new(FALSE, TRUE, sizeof(struct site_leaks));
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(scope, &filter, error);
    while (mp_blocks_next(blocks)) {
        struct site_leaks *site = MP_BLOCK_SITE_SLOT(blocks, sites, struct site_leaks);
        site->pool_id = blocks->account->pool_id;
        site->stack_id = blocks->account->stack_id;
        mp_amount_add(&site->kinds[mp_block_leak_kind(blocks)], mp_block_amount(blocks));
    }
    for (guint i = 0; i < sites->len; i++)
        add_site(rows, &g_array_index(sites, struct site_leaks, i));
}

static void suppress(mp_leaks *leaks, sqlite3 *db, char *const *files, GError **error)
{
    g_autoptr(mp_suppressions) suppressions = mp_suppressions_new();
    g_autoptr(mp_stacks) stacks = mp_stacks_open(db, error);
    for (; *files && !*error; files++) {
        g_autofree char *text = NULL;
        gsize length;
        if (g_file_get_contents(*files, &text, &length, error))
            mp_suppressions_add(suppressions, *files, text, length, error);
    }
    for (guint i = 0; i < leaks->rows->len && !*error; i++) {
        struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
        leak->suppressed =
            leak->kind != MP_LEAK_REACHABLE &&
            mp_suppressions_match(suppressions, mp_stacks_frames(stacks, leak->stack_id, error));
    }
    leaks->unused_suppressions = mp_suppressions_unused(suppressions);
}

static int by_kind_then_size(const void *left, const void *right)
{
    const struct mp_leak *a = left, *b = right;
    if (a->kind != b->kind)
        return MP_COMPARE(a->kind, b->kind);
    return a->bytes != b->bytes ? MP_COMPARE(b->bytes, a->bytes) : MP_COMPARE(a->stack_id, b->stack_id);
}

mp_leaks *mp_leaks_find(const mp_scope *scope, char *const *suppression_files, GError **error)
{
    mp_leaks *leaks = g_new0(mp_leaks, 1);
    leaks->rows = g_array_new(FALSE, FALSE, sizeof(struct mp_leak));
    if (mp_scope_fits_sites(scope))
        add_from_sites(leaks->rows, scope, error);
    else
        add_from_blocks(leaks->rows, scope, error);
    if (suppression_files)
        suppress(leaks, scope->db, suppression_files, error);
    g_array_sort(leaks->rows, by_kind_then_size);
    for (guint i = 0; i < leaks->rows->len; i++) {
        const struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
        struct mp_leak_sum *sum = leak->suppressed ? &leaks->suppressed : &leaks->kinds[leak->kind];
        mp_add(&sum->bytes, leak->bytes);
        mp_add(&sum->blocks, leak->blocks);
        sum->sites++;
    }
    if (*error)
        g_clear_pointer(&leaks, mp_leaks_free);
    return leaks;
}

void mp_leaks_free(mp_leaks *leaks)
{
    if (!leaks)
        return;
    g_array_unref(leaks->rows);
    g_free(leaks);
}

char *mp_leaks_unknown_reason(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->process_ids);
    return mp_sql_string(
        scope->db, error,
        "SELECT group_concat(reason || CASE WHEN (SELECT count(*) FROM processes) = 1 THEN ''"
        "  WHEN n = 1 THEN ' (pid ' || pid || ')' ELSE ' (' || n || ' processes)' END, '; ')"
        " FROM (SELECT coalesce(leak_scan, CASE (SELECT state FROM capture) WHEN 'running'"
        "  THEN 'the program is still running' ELSE 'the recording stopped before the program ended' END)"
        "  AS reason, count(*) AS n, pid FROM processes WHERE leak_scan IS NOT 'done' AND live_bytes > 0%s"
        "  GROUP BY reason ORDER BY sum(live_bytes) DESC LIMIT 5)",
        chosen->str);
}
