#include "query/analysis/scope.h"

#include "query/analysis/window.h"
#include "query/text/error.h"
#include "query/text/names.h"

enum { LISTED_NAMES = 20 };

/* Only * and ? are wildcards, since brackets are common in names: operator new[]. */
static char *to_glob(const char *name)
{
    GString *glob = g_string_new(name);
    g_string_replace(glob, "[", "[[]", 0);
    return g_string_free(glob, FALSE);
}

/* Passes `ids` on. If it is NULL, fails with the names that `names_sql` gives. */
static char *require(sqlite3 *db, char *ids, const char *noun, const char *name, const char *names_sql,
                     GError **error)
{
    if (ids || *error)
        return ids;
    g_autoptr(GString) known = g_string_new(NULL);
    g_autoptr(mp_statement) names = mp_sql_prepare(db, error, "%s", names_sql);
    int count = 0;
    while (mp_sql_next(names, error) && count++ < LISTED_NAMES)
        g_string_append_printf(known, "%s%s", count > 1 ? ", " : "", mp_sql_text(names, 0));
    mp_fail(error, "no %s matches '%s'; the capture has %s%s", noun, name, count > 0 ? known->str : "none",
            count > LISTED_NAMES ? " and more" : "");
    return NULL;
}

static char *find_pools(sqlite3 *db, const char *name, GError **error)
{
    g_autofree char *glob = to_glob(name);
    char *ids =
        mp_sql_string(db, error,
                      "SELECT coalesce((SELECT id FROM pool_totals WHERE pool = %Q), group_concat(id))"
                      " FROM pool_totals WHERE pool GLOB %Q",
                      name, glob);
    return require(db, ids, "pool", name, "SELECT pool FROM pool_totals ORDER BY total_bytes DESC", error);
}

#define PROGRAM "substr(command, 1, instr(command || ' ', ' ') - 1)"

static char *find_processes(sqlite3 *db, const char *name, GError **error)
{
    g_autofree char *glob = to_glob(name);
    char *ids =
        mp_sql_string(db, error,
                      "SELECT group_concat(id) FROM (SELECT *, " PROGRAM " AS program"
                      " FROM processes) WHERE CAST(pid AS TEXT) = %Q OR command GLOB %Q OR program GLOB %Q"
                      " OR program GLOB '*/' || %Q",
                      name, glob, glob, glob);
    return require(db, ids, "process", name,
                   "SELECT pid || coalesce(' (' || " PROGRAM " || ')', '') FROM processes", error);
}

/* `name` may be NULL, for all threads of the chosen processes. */
static char *find_threads(const mp_scope *scope, const char *name, GError **error)
{
    g_autoptr(GString) source = g_string_new("FROM threads WHERE 1");
    mp_where_in(source, "process_id", scope->process_ids);
    if (!name)
        return mp_sql_string(scope->db, error, "SELECT coalesce(group_concat(id), '') %s", source->str);
    g_autofree char *glob = to_glob(name);
    g_autofree char *names_sql =
        g_strconcat("SELECT thread || coalesce(' (' || name || ')', '') ", source->str, NULL);
    char *ids = mp_sql_string(scope->db, error,
                              "SELECT group_concat(id) %s AND (CAST(thread AS TEXT) = %Q OR name GLOB %Q)",
                              source->str, name, glob);
    return require(scope->db, ids, "thread", name, names_sql, error);
}

static char *find_places(const mp_scope *scope, const char *name, GError **error)
{
    g_autofree char *glob = to_glob(name);
    g_autofree char *ids = mp_sql_string(
        scope->db, error,
        "WITH RECURSIVE chosen(id) AS (SELECT id FROM zone_places WHERE name GLOB %Q OR path GLOB %Q"
        " UNION SELECT z.id FROM chosen JOIN zone_places z ON z.parent_id = chosen.id)"
        " SELECT group_concat(id) FROM chosen",
        glob, glob);
    require(scope->db, ids, "zone", name, "SELECT name FROM zone_totals ORDER BY total_ns DESC", error);
    g_autoptr(GString) conditions = g_string_new(NULL);
    mp_where_in(conditions, "id", ids);
    mp_where_in(conditions, "thread_id", scope->thread_ids);
    return mp_sql_string(scope->db, error, "SELECT coalesce(group_concat(id), '') FROM zone_places WHERE 1%s",
                         conditions->str);
}

static void sql_plain_name(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    const char *name = (const char *)sqlite3_value_text(values[0]);
    sqlite3_result_text(context, mp_plain_name(name ? name : ""), -1, g_free);
}

/* A name may be whole, shortened as tables print it, or plain and without its outer namespaces. */
static char *find_stacks(sqlite3 *db, const char *name, GError **error)
{
    sqlite3_create_function(db, "plain_name", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, sql_plain_name, NULL,
                            NULL);
    g_autofree char *glob = to_glob(name);
    char *ids = mp_sql_string(
        db, error,
        "SELECT group_concat(stack_id) FROM (SELECT DISTINCT stack_id FROM stack_locations WHERE"
        " location_id IN (SELECT id FROM locations WHERE function GLOB replace(%Q, '…', '*')"
        " OR '::' || plain_name(function) GLOB '*::' || %Q))",
        glob, glob);
    return require(db, ids, "function", name,
                   "SELECT plain_name(function) FROM sites WHERE function NOT NULL GROUP BY 1"
                   " ORDER BY sum(total_bytes) DESC",
                   error);
}

mp_scope *mp_scope_new(struct mp_capture *capture, const struct mp_criteria *criteria, GError **error)
{
    static const struct mp_criteria everything;
    if (!criteria)
        criteria = &everything;
    sqlite3 *db = mp_capture_db(capture);
    mp_scope *scope = g_new0(mp_scope, 1);
    scope->capture = capture;
    scope->db = db;
    if (criteria->pool)
        scope->pool_ids = find_pools(db, criteria->pool, error);
    if (criteria->process)
        scope->process_ids = find_processes(db, criteria->process, error);
    /* Choosing all there is need not cost a scan of single events. */
    if (scope->process_ids &&
        !mp_sql_integer(db, error, "SELECT count(*) FROM processes WHERE id NOT IN (%s)", scope->process_ids))
        g_clear_pointer(&scope->process_ids, g_free);
    if (criteria->thread || scope->process_ids)
        scope->thread_ids = find_threads(scope, criteria->thread, error);
    if (criteria->zone)
        scope->place_ids = find_places(scope, criteria->zone, error);
    if (criteria->function)
        scope->stack_ids = find_stacks(db, criteria->function, error);
    mp_window_resolve(scope, criteria, error);
    if (*error)
        g_clear_pointer(&scope, mp_scope_free);
    return scope;
}

void mp_scope_free(mp_scope *scope)
{
    if (!scope)
        return;
    g_free(scope->pool_ids);
    g_free(scope->process_ids);
    g_free(scope->thread_ids);
    g_free(scope->place_ids);
    g_free(scope->stack_ids);
    g_free(scope);
}

bool mp_scope_has_window(const mp_scope *scope)
{
    return scope->from_ns > 0 || scope->to_ns < INT64_MAX;
}

bool mp_scope_fits_sites(const mp_scope *scope)
{
    return !scope->thread_ids && !scope->place_ids && !mp_scope_has_window(scope);
}

bool mp_scope_is_everything(const mp_scope *scope)
{
    return mp_scope_fits_sites(scope) && !scope->pool_ids && !scope->stack_ids;
}

char *mp_scope_threads_of(const mp_scope *scope, int64_t process_id, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->thread_ids);
    return mp_sql_string(scope->db, error,
                         "SELECT coalesce(group_concat(id), '') FROM threads WHERE process_id = %lld%s",
                         (long long)process_id, chosen->str);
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

void mp_where_sites(GString *sql, const mp_scope *scope)
{
    mp_where_in(sql, "pool_id", scope->pool_ids);
    mp_where_in(sql, "stack_id", scope->stack_ids);
}
