#include "query/analysis/catalog.h"

mp_statement *mp_catalog_select(sqlite3 *db, GError **error)
{
    /* A definition's first comment says what it holds. Temporary views show an older format as this one. */
    return mp_sql_prepare(
        db, error,
        "WITH events(name, note) AS (VALUES ('allocations', 'One row for each allocation.'),"
        "  ('live_allocations', 'Blocks that were never freed.'),"
        "  ('live_at', 'live_at(time_ns): the blocks that are live at that time.'),"
        "  ('zones', 'One row for each CPU zone.')),"
        " defined AS (SELECT name, type, sql FROM sqlite_schema UNION ALL SELECT name, type, sql"
        "  FROM sqlite_temp_schema WHERE name NOT IN (SELECT name FROM sqlite_schema)),"
        " stored AS (SELECT name, type, substr(sql, instr(sql, '-- ') + 3) AS rest, instr(sql, '-- ') AS "
        "noted"
        "  FROM defined WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        "  AND name NOT IN (SELECT name FROM events))"
        " SELECT name, note, 'Events' AS kind FROM events UNION ALL"
        " SELECT name, iif(noted, substr(rest, 1, instr(rest, char(10)) - 1), ''),"
        "  iif(type = 'view', 'Summaries', 'Tables') FROM stored ORDER BY kind, name");
}

mp_statement *mp_catalog_columns(sqlite3 *db, const char *name)
{
    g_autoptr(GError) unreadable = NULL;
    return mp_sql_prepare(db, &unreadable, "SELECT * FROM \"%w\"%s", name,
                          g_strcmp0(name, "live_at") == 0 ? "(0)" : "");
}
