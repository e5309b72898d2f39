#include "query/analysis/selection.h"

#include <string.h>

#include "query/analysis/cut_stacks.h"
#include "query/analysis/processes.h"
#include "query/analysis/zone_nodes.h"
#include "query/text/error.h"
#include "query/text/names.h"

enum { LISTED_NAMES = 20 };

/* What a filter chooses among. */
struct subject {
    const char *noun;
    const char *rows;      /* "FROM ... WHERE ...", with the column id */
    const char *condition; /* for a row that has the name ?1, which as a glob is ?2 */
    const char *names_sql; /* gives the names to offer when none matches */
    char *(*find_more)(sqlite3 *db, const char *name, GError **error); /* ids; may be NULL */
    bool may_be_missing;
};

static char *describe_miss(sqlite3 *db, const struct subject *subject, const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    g_autoptr(mp_statement) names = mp_sql_prepare(db, error, "%s", subject->names_sql);
    int count = 0;
    while (mp_sql_next(names, error) && count++ < LISTED_NAMES)
        g_string_append_printf(known, "%s%s", count > 1 ? ", " : "", mp_sql_text(names, 0));
    return g_strdup_printf("no %s matches '%s'; the capture has %s%s", subject->noun, name,
                           count > 0 ? known->str : "none", count > LISTED_NAMES ? " and more" : "");
}

static void report_miss(mp_scope *scope, const struct subject *subject, const char *name, const char *remark,
                        GError **error)
{
    g_autofree char *miss = describe_miss(scope->db, subject, name, error);
    g_autofree char *message = g_strconcat(miss, remark ? "; but " : NULL, remark, NULL);
    if (scope->missing && subject->may_be_missing)
        g_hash_table_insert(scope->missing, g_strconcat(subject->noun, " ", name, NULL), g_strdup(message));
    else
        mp_fail(error, "%s", message);
}

static void append_ids(GString *list, const char *ids)
{
    if (ids && *ids)
        g_string_append_printf(list, "%s%s", list->len > 0 ? "," : "", ids);
}

/* Each id comes once. */
static char *find_ids(mp_scope *scope, const struct subject *subject, const char *const *names,
                      GError **error)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    g_autoptr(mp_statement) found = mp_sql_prepare(scope->db, error, "SELECT group_concat(id) %s AND (%s)",
                                                   subject->rows, subject->condition);
    for (; *names && !*error; names++) {
        sqlite3_bind_text(found, 1, *names, -1, SQLITE_STATIC);
        sqlite3_bind_text(found, 2, mp_sql_glob(*names), -1, g_free);
        g_autofree char *more = subject->find_more ? subject->find_more(scope->db, *names, error) : NULL;
        size_t length = ids->len;
        append_ids(ids, mp_sql_next(found, error) ? mp_sql_text(found, 0) : NULL);
        append_ids(ids, more);
        if (ids->len == length)
            report_miss(scope, subject, *names, NULL, error);
        sqlite3_reset(found);
    }
    return mp_sql_string(scope->db, error, "SELECT coalesce(group_concat(id), '') %s AND id IN (%s)",
                         subject->rows, ids->str);
}

/* Choosing all there is need not cost a scan of single events, and must not change an answer. */
static void drop_if_all(sqlite3 *db, char **ids, const char *table, GError **error)
{
    if (*ids && !mp_sql_integer(db, error, "SELECT count(*) FROM %s WHERE id NOT IN (%s)", table, *ids))
        g_clear_pointer(ids, g_free);
}

void mp_select_pools(mp_scope *scope, const char *const *names, GError **error)
{
    static const struct subject pools = {
        .noun = "pool",
        .rows = "FROM pool_totals WHERE 1",
        .condition = "pool = ?1 OR pool GLOB ?2 AND ?1 NOT IN (SELECT pool FROM pool_totals)",
        .names_sql = "SELECT pool FROM pool_totals ORDER BY total_bytes DESC",
        .may_be_missing = true,
    };
    scope->pool_ids = find_ids(scope, &pools, names, error);
    /*
     * Tracked blocks count in the pools that are named, but not in the heap. One pool has figures of its own.
     */
    if (g_strv_contains(names, "*") ||
        (scope->pool_ids && strchr(scope->pool_ids, ',') && !mp_capture_has_tracked(scope->db, error)))
        drop_if_all(scope->db, &scope->pool_ids, "pool_totals", error);
}

#define IS_NAMED(path) path " GLOB ?2 OR " path " GLOB '*/' || ?2"

void mp_select_processes(mp_scope *scope, const char *const *names, GError **error)
{
    static const struct subject processes = {
        .noun = "process",
        .rows = "FROM processes WHERE 1",
        .condition = "CAST(pid AS TEXT) = ?1 OR command GLOB ?2 OR " IS_NAMED(
            MP_FIRST_WORD_SQL) " OR " IS_NAMED("executable"),
        .names_sql = "SELECT pid || coalesce(' (' || " MP_PROGRAM_SQL " || ')', '') FROM processes",
    };
    scope->process_ids = find_ids(scope, &processes, names, error);
    drop_if_all(scope->db, &scope->process_ids, "processes", error);
    if (scope->process_ids)
        scope->thread_ids = mp_sql_string(
            scope->db, error, "SELECT coalesce(group_concat(id), '') FROM threads WHERE process_id IN (%s)",
            scope->process_ids);
}

void mp_select_threads(mp_scope *scope, const char *const *names, GError **error)
{
    g_autoptr(GString) rows = g_string_new("FROM threads WHERE 1");
    mp_where_in(rows, "process_id", scope->process_ids);
    g_autofree char *names_sql =
        g_strconcat("SELECT thread || coalesce(' (' || name || ')', '') ", rows->str, NULL);
    struct subject threads = {.noun = "thread",
                              .rows = rows->str,
                              .condition = "CAST(thread AS TEXT) = ?1 OR name GLOB ?2",
                              .names_sql = names_sql};
    g_free(scope->thread_ids);
    scope->thread_ids = find_ids(scope, &threads, names, error);
    if (!scope->process_ids)
        drop_if_all(scope->db, &scope->thread_ids, "threads", error);
}

void mp_select_zones(mp_scope *scope, const char *const *names, GError **error)
{
    static const struct subject zones = {
        .noun = "zone",
        .rows = "FROM zone_places WHERE 1",
        .condition = "name GLOB ?2 OR path GLOB ?2 OR declared_name GLOB ?2 OR declared_path GLOB ?2",
        .names_sql = "SELECT name FROM zone_totals GROUP BY name ORDER BY sum(total_ns) DESC",
        .find_more = mp_zone_nodes_labelled,
        .may_be_missing = true,
    };
    g_autofree char *ids = find_ids(scope, &zones, names, error);
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", ids);
    mp_where_in(chosen, "thread_id", scope->thread_ids);
    scope->zone_node_ids =
        mp_sql_string(scope->db, error,
                      "WITH RECURSIVE chosen(id) AS (SELECT id FROM zone_places WHERE 1%s"
                      " UNION SELECT z.id FROM chosen JOIN zone_places z ON z.parent_id = chosen.id)"
                      " SELECT coalesce(group_concat(id), '') FROM chosen",
                      chosen->str);
}

static void sql_plain_name(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    const char *name = (const char *)sqlite3_value_text(values[0]);
    sqlite3_result_text(context, mp_plain_name(name ? name : ""), -1, g_free);
}

static void report_missing_function(mp_scope *scope, const char *name, GError **error)
{
    static const struct subject functions = {
        .noun = "function",
        .names_sql = "SELECT plain_name(function) FROM sites WHERE function NOT NULL GROUP BY 1"
                     " ORDER BY sum(total_bytes) DESC",
        .may_be_missing = true,
    };
    sqlite3_create_function(scope->db, "plain_name", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, sql_plain_name,
                            NULL, NULL);
    g_autofree char *cut = mp_describe_undecided(scope, MP_MEASURE_BYTES, error);
    report_miss(scope, &functions, name, cut, error);
}

static bool are_whole_names(sqlite3 *db, const char *const *names, GError **error)
{
    while (*names && mp_sql_integer(db, error, "SELECT 1 FROM locations WHERE function = %Q LIMIT 1", *names))
        names++;
    return !*names;
}

/* Reads stacks only until every name has matched and one stack has not. */
void mp_select_functions(mp_scope *scope, const char *const *names, bool prefers_whole_names, GError **error)
{
    bool is_literal = prefers_whole_names && are_whole_names(scope->db, names, error);
    scope->functions = mp_function_filter_new(scope->db, scope->stacks, names, is_literal);
    g_autoptr(mp_statement) stacks = mp_sql_prepare(
        scope->db, error,
        "SELECT callers_id, stack_id FROM site_callers UNION ALL SELECT callers_id, stack_id FROM cpu_totals"
        " UNION ALL SELECT callers_id, stack_id FROM mapping_totals");
    bool chooses_all = true;
    guint matched = 0;
    while ((names[matched] || chooses_all) && mp_sql_next(stacks, error)) {
        chooses_all &= mp_function_filter_judge(scope->functions, sqlite3_column_int64(stacks, 0),
                                                sqlite3_column_int64(stacks, 1), error) == MP_STACK_MATCHES;
        while (names[matched] && mp_function_filter_has_matched(scope->functions, matched))
            matched++;
    }
    for (guint i = matched; names[i] && !is_literal && !*error; i++) {
        if (!mp_function_filter_has_matched(scope->functions, i))
            report_missing_function(scope, names[i], error);
    }
    if (chooses_all)
        g_clear_pointer(&scope->functions, mp_function_filter_free);
}

/*
 * Ids differ between snapshots, so this gives a condition instead. A name must be in some snapshot, but not
 * in the chosen one: to hold nothing is an answer. Without any snapshot, that is the thing to complain of.
 */
static char *condition_on(mp_scope *scope, const struct subject *subject, const char *const *names,
                          GError **error)
{
    GString *any = g_string_new("0");
    for (; *names; names++) {
        g_autofree char *glob = mp_sql_glob(*names);
        size_t start = any->len;
        mp_sql_append(any, " OR %s GLOB %Q", subject->condition, glob);
        if (!mp_sql_integer(scope->db, error, "SELECT 1 %s AND (0%s) ORDER BY snapshot_id DESC LIMIT 1",
                            subject->rows, any->str + start) &&
            mp_sql_integer(scope->db, error, "SELECT 1 FROM snapshots WHERE skipped IS NULL LIMIT 1"))
            report_miss(scope, subject, *names,
                        "only a snapshot that is taken while it holds blocks has its name", error);
    }
    return g_string_free(any, FALSE);
}

void mp_select_holders(mp_scope *scope, const char *const *names, GError **error)
{
    static const struct subject holders = {
        .noun = "holder",
        .rows = "FROM holder_nodes WHERE 1",
        .condition = "path",
        .names_sql = "SELECT path FROM holder_nodes GROUP BY path ORDER BY max(retained_bytes) DESC, path",
        .may_be_missing = true,
    };
    scope->holder_condition = condition_on(scope, &holders, names, error);
}

void mp_select_types(mp_scope *scope, const char *const *names, GError **error)
{
    static const struct subject types = {
        .noun = "type",
        .rows = "FROM type_totals WHERE 1",
        .condition = "coalesce(type, '(unknown)')",
        .names_sql = "SELECT type FROM types GROUP BY type ORDER BY max(bytes) DESC",
        .may_be_missing = true,
    };
    scope->type_condition = condition_on(scope, &types, names, error);
}
