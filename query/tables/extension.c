/* memprof_sqlite.so: the event tier for any SQLite client. */
#include <stdio.h>

#include "core/store/statements.h"
#include "query/tables/event_tables.h"

SQLITE_EXTENSION_INIT1

static void print_notice(const char *notice)
{
    fprintf(stderr, "memprof: %s\n", notice);
}

/* query_only forbids even temporary tables, so it is lifted meanwhile. */
static bool register_tables(sqlite3 *db, GError **error)
{
    struct mp_statements statements;
    mp_statements_init(&statements, db);
    bool is_query_only = mp_statements_run_sql(&statements, "PRAGMA query_only");
    mp_statements_clear(&statements);
    if (is_query_only)
        sqlite3_exec(db, "PRAGMA query_only = OFF", NULL, NULL, NULL);
    bool succeeded = mp_event_tables_register(db, NULL, print_notice, error);
    if (is_query_only)
        sqlite3_exec(db, "PRAGMA query_only = ON", NULL, NULL, NULL);
    return succeeded;
}

/* SQLite derives this name from the file's. */
__attribute__((visibility("default"))) int sqlite3_memprofsqlite_init(sqlite3 *db, char **message,
                                                                      const sqlite3_api_routines *api)
{
    SQLITE_EXTENSION_INIT2(api)
    g_autoptr(GError) error = NULL;
    if (register_tables(db, &error))
        return SQLITE_OK;
    *message = sqlite3_mprintf("%s", error->message);
    return error->code;
}
