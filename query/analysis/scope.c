#include "query/analysis/scope.h"

#include "query/analysis/selection.h"
#include "query/analysis/window.h"

static bool has_names(const char *const *names)
{
    return names && *names;
}

mp_scope *mp_scope_new(struct mp_capture *capture, const struct mp_criteria *criteria, GError **error)
{
    static const struct mp_criteria everything;
    if (!criteria)
        criteria = &everything;
    g_autoptr(mp_scope) scope = g_new0(mp_scope, 1);
    scope->capture = capture;
    scope->db = mp_capture_db(capture);
    scope->to_ns = INT64_MAX;
    scope->snapshot = g_strdup(criteria->snapshot);
    scope->since = g_strdup(criteria->since);
    if (has_names(criteria->suppression_files))
        scope->suppression_files = g_strdupv((char **)criteria->suppression_files);
    scope->stacks = mp_stacks_open(scope->db, error);
    if (*error)
        return NULL;
    if (criteria->allows_missing)
        scope->missing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (criteria->untracked)
        scope->untracked = mp_capture_has_tracked(scope->db, error);
    if (has_names(criteria->pools))
        mp_select_pools(scope, criteria->pools, error);
    if (has_names(criteria->processes))
        mp_select_processes(scope, criteria->processes, error);
    if (has_names(criteria->threads))
        mp_select_threads(scope, criteria->threads, error);
    if (has_names(criteria->zones))
        mp_select_zones(scope, criteria->zones, error);
    if (has_names(criteria->functions))
        mp_select_functions(scope, criteria->functions, criteria->prefers_whole_names, error);
    if (has_names(criteria->holders))
        mp_select_holders(scope, criteria->holders, error);
    if (has_names(criteria->types))
        mp_select_types(scope, criteria->types, error);
    mp_window_resolve(scope, criteria, error);
    return *error ? NULL : g_steal_pointer(&scope);
}

void mp_scope_free(mp_scope *scope)
{
    if (!scope)
        return;
    mp_function_filter_free(scope->functions);
    mp_stacks_free(scope->stacks);
    g_clear_pointer(&scope->missing, g_hash_table_unref);
    g_free(scope->pool_ids);
    g_free(scope->process_ids);
    g_free(scope->thread_ids);
    g_free(scope->zone_node_ids);
    g_clear_pointer(&scope->zone_call_ids, g_hash_table_unref);
    g_free(scope->snapshot);
    g_free(scope->since);
    g_free(scope->holder_condition);
    g_free(scope->type_condition);
    g_strfreev(scope->suppression_files);
    g_free(scope);
}

bool mp_scope_has_window(const mp_scope *scope)
{
    return scope->from_ns > 0 || scope->to_ns < INT64_MAX;
}

bool mp_scope_names_snapshot(const mp_scope *scope)
{
    return scope->snapshot || scope->since;
}

bool mp_scope_fits_summary(const mp_scope *scope)
{
    return !scope->thread_ids && !scope->zone_node_ids && !mp_scope_has_window(scope);
}

mp_scope mp_scope_of_summary(const mp_scope *scope)
{
    mp_scope copy = *scope;
    copy.thread_ids = NULL;
    copy.from_ns = 0;
    copy.to_ns = INT64_MAX;
    return copy;
}

bool mp_scope_chooses_whole_processes(const mp_scope *scope, GError **error)
{
    if (!scope->process_ids || scope->zone_node_ids)
        return false;
    return !scope->thread_ids ||
           !mp_sql_integer(scope->db, error,
                           "SELECT count(*) FROM threads WHERE process_id IN (%s) AND id NOT IN (%s)",
                           scope->process_ids, scope->thread_ids);
}

bool mp_scope_splits_pools(const mp_scope *scope)
{
    return scope->functions || scope->untracked;
}

bool mp_scope_is_everything(const mp_scope *scope)
{
    return mp_scope_fits_summary(scope) && !scope->pool_ids && !mp_scope_splits_pools(scope);
}

bool mp_capture_has_tracked(sqlite3 *db, GError **error)
{
    return mp_sql_integer(db, error, "SELECT EXISTS (SELECT 1 FROM site_totals WHERE tracked)");
}

char *mp_scope_threads_of(const mp_scope *scope, int64_t process_id, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->thread_ids);
    return mp_sql_string(scope->db, error,
                         "SELECT coalesce(group_concat(id), '') FROM threads WHERE process_id = %lld%s",
                         (long long)process_id, chosen->str);
}

bool mp_scope_chooses_account(const mp_scope *scope, int64_t account_id, int64_t stack_id, bool tracked,
                              GError **error)
{
    if (tracked && scope->untracked)
        return false;
    if (!scope->functions)
        return true;
    int64_t callers_id = mp_stacks_of_account(scope->stacks, account_id, error).callers_id;
    return mp_function_filter_judge(scope->functions, callers_id, stack_id, error) == scope->wanted_match;
}

char *mp_scope_summary(const mp_scope *scope, enum mp_grouping grouping)
{
    GString *sql =
        g_string_new(grouping == MP_BY_CALLERS || scope->functions
                         ? "FROM site_callers WHERE 1"
                         : "FROM (SELECT id AS site_id, NULL AS callers_id, * FROM site_totals) WHERE 1");
    mp_where_sites(sql, scope);
    return g_string_free(sql, FALSE);
}

void mp_where_in(GString *sql, const char *column, const char *ids)
{
    if (ids)
        mp_sql_append(sql, " AND %s IN (%s)", column, ids);
}

void mp_where_window(GString *sql, const mp_scope *scope, const char *column)
{
    if (mp_scope_has_window(scope))
        mp_sql_append(sql, " AND %s >= %lld AND %s < %lld", column, (long long)scope->from_ns, column,
                      (long long)scope->to_ns);
}

void mp_where_callers(GString *sql, const mp_scope *scope)
{
    if (scope->functions)
        mp_function_filter_where(scope->functions, sql, scope->wanted_match);
}

void mp_where_sites(GString *sql, const mp_scope *scope)
{
    mp_where_in(sql, "pool_id", scope->pool_ids);
    if (scope->listed_stack_ids)
        mp_sql_append(sql, " AND site_id IN (SELECT id FROM site_totals WHERE stack_id IN (%s))",
                      scope->listed_stack_ids);
    if (scope->untracked)
        g_string_append(sql, " AND NOT tracked");
    mp_where_callers(sql, scope);
}
