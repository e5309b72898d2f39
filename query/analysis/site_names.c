#include "query/analysis/site_names.h"

#include "query/analysis/totals.h"

struct mp_site_names {
    mp_statement *stack_query;
    GHashTable *pools;
    GHashTable *tracked; /* a set of sites */
};

GHashTable *mp_pool_names(sqlite3 *db, GError **error)
{
    GHashTable *names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(mp_statement) pools = mp_sql_prepare(db, error, "SELECT id, pool FROM pool_totals");
    while (mp_sql_next(pools, error))
        g_hash_table_insert(names, GSIZE_TO_POINTER(sqlite3_column_int64(pools, 0)),
                            g_strdup(mp_sql_text(pools, 1)));
    return names;
}

mp_site_names *mp_site_names_open(sqlite3 *db, GError **error)
{
    mp_site_names *names = g_new(mp_site_names, 1);
    names->stack_query = mp_sql_prepare(
        db, error, "SELECT function, file, callstack, line FROM (SELECT 1) LEFT JOIN stacks ON id = ?");
    names->pools = mp_pool_names(db, error);
    names->tracked = g_hash_table_new_full(mp_site_hash, mp_site_equal, g_free, NULL);
    g_autoptr(mp_statement) sites =
        mp_sql_prepare(db, error, "SELECT pool_id, stack_id FROM site_totals WHERE tracked");
    while (mp_sql_next(sites, error)) {
        int64_t key[] = {sqlite3_column_int64(sites, 0), sqlite3_column_int64(sites, 1)};
        g_hash_table_add(names->tracked, g_memdup2(key, sizeof key));
    }
    return names;
}

void mp_site_names_free(mp_site_names *names)
{
    sqlite3_finalize(names->stack_query);
    g_hash_table_unref(names->pools);
    g_hash_table_unref(names->tracked);
    g_free(names);
}

struct mp_site_name mp_site_names_get(mp_site_names *names, int64_t pool_id, int64_t stack_id, GError **error)
{
    int64_t key[] = {pool_id, stack_id};
    struct mp_site_name name = {.pool = g_hash_table_lookup(names->pools, GSIZE_TO_POINTER(pool_id)),
                                .tracked = g_hash_table_contains(names->tracked, key)};
    mp_statement *stack = names->stack_query;
    sqlite3_reset(stack);
    sqlite3_bind_int64(stack, 1, stack_id);
    if (mp_sql_next(stack, error)) {
        name.function = (const char *)sqlite3_column_text(stack, 0);
        name.file = (const char *)sqlite3_column_text(stack, 1);
        name.callstack = (const char *)sqlite3_column_text(stack, 2);
        name.line = sqlite3_column_int(stack, 3);
    }
    return name;
}
