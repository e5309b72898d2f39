/* memprof_sqlite.so: the event tier for any SQLite client. */
#include <stdio.h>

#include "query/tables/event_tables.h"

SQLITE_EXTENSION_INIT1

static void print_notice(const char *notice)
{
    fprintf(stderr, "memprof: %s\n", notice);
}

/* SQLite derives this name from the file's. */
__attribute__((visibility("default"))) int sqlite3_memprofsqlite_init(sqlite3 *db, char **message,
                                                                      const sqlite3_api_routines *api)
{
    SQLITE_EXTENSION_INIT2(api)
    g_autoptr(GError) error = NULL;
    if (mp_event_tables_register(db, NULL, print_notice, &error))
        return SQLITE_OK;
    *message = sqlite3_mprintf("%s", error->message);
    return error->code;
}
