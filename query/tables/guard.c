#include "query/tables/guard.h"

#include <glib.h>
#include <string.h>

enum { STEPS_BETWEEN_CHECKS = 1000 };

void mp_guard_against_file(sqlite3 *db)
{
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_enable_load_extension(db, false);
    sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0); /* VACUUM INTO attaches too */
    const char *kept_modules[] = {"json_each", "json_tree", "dbstat", NULL};
    sqlite3_drop_modules(db, kept_modules);
}

static bool is_harmless_pragma(const char *name, const char *argument)
{
    static const char *const with_any_argument[] = {"table_info",          "table_xinfo",     "table_list",
                                                    "index_list",          "index_info",      "index_xinfo",
                                                    "integrity_check",     "quick_check",     "cache_size",
                                                    "case_sensitive_like", "automatic_index", NULL};
    static const char *const as_question[] = {
        "application_id", "user_version",  "data_version", "page_count",    "page_size", "freelist_count",
        "journal_mode",   "function_list", "module_list",  "database_list", NULL};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_strv_contains(with_any_argument, lower) || (!argument && g_strv_contains(as_question, lower));
}

static bool is_capped(const char *table, const char *column)
{
    static const char *const tables[] = {"messages",        "plots",     "cpu_ticks",  "gpu_zone_times",
                                         "allocation_rows", "zone_rows", "heap_edges", NULL};
    /* The event tier asks all_frames only whether a process has frames, and that answer is never dropped. */
    return g_strv_contains(tables, table) ||
           (strcmp(table, "all_frames") == 0 && g_strcmp0(column, "frame_set") &&
            g_strcmp0(column, "process_id"));
}

static int authorize(void *data, int action, const char *first, const char *second,
                     const char *database G_GNUC_UNUSED, const char *view G_GNUC_UNUSED)
{
    struct mp_guard *guard = data;
    switch (action) {
    case SQLITE_READ:
        guard->read_capped_table |= is_capped(first, second);
        return SQLITE_OK;
    case SQLITE_PRAGMA:
        return is_harmless_pragma(first, second) ? SQLITE_OK : SQLITE_DENY;
    case SQLITE_ATTACH:
        return SQLITE_DENY;
    default:
        return SQLITE_OK; /* the file itself is open read-only */
    }
}

static int should_stop(void *data)
{
    struct mp_guard *guard = data;
    return guard->cancelled || (guard->deadline_us && g_get_monotonic_time() > guard->deadline_us);
}

void mp_guard_against_statements(sqlite3 *db, struct mp_guard *guard)
{
    sqlite3_set_authorizer(db, authorize, guard);
    sqlite3_progress_handler(db, STEPS_BETWEEN_CHECKS, should_stop, guard);
}
