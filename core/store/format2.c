#include "core/store/format2.h"

#include "core/store/built_in.h"
#include "core/store/format.h"

bool mp_is_format_2(struct mp_statements *statements)
{
    sqlite3_stmt *changes = mp_statements_bind(statements, "SELECT * FROM change_chunks", NULL, 0);
    return changes && g_strcmp0(sqlite3_column_name(changes, 0), "block") == 0;
}

void mp_show_format_2(struct mp_statements *statements)
{
    if (mp_statements_run_sql(statements, "PRAGMA application_id") != MP_APPLICATION_ID ||
        mp_statements_run_sql(statements, "PRAGMA user_version") != 2 ||
        mp_statements_run_sql(statements, "SELECT 1 FROM temp.sqlite_schema WHERE name = 'capture'"))
        return;
    mp_statements_script(statements, "SAVEPOINT format_2");
    mp_statements_script(statements, mp_format2_views_sql);
    if (statements->error)
        sqlite3_exec(statements->db, "ROLLBACK TO format_2", NULL, NULL, NULL);
    sqlite3_exec(statements->db, "RELEASE format_2", NULL, NULL, NULL);
}
