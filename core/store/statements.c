#include "core/store/statements.h"

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void mp_statements_init(struct mp_statements *statements, sqlite3 *db)
{
    *statements = (struct mp_statements){
        .db = db,
        .prepared = g_hash_table_new_full(NULL, NULL, NULL, finalize),
    };
}

void mp_statements_clear(struct mp_statements *statements)
{
    g_clear_pointer(&statements->prepared, g_hash_table_destroy);
    g_clear_error(&statements->error);
}

void mp_statements_fail(struct mp_statements *statements, int code, const char *message)
{
    if (!statements->error)
        statements->error = g_error_new_literal(MP_STORE_ERROR, code, message);
}

static void fail_as_sqlite_did(struct mp_statements *statements)
{
    mp_statements_fail(statements, sqlite3_errcode(statements->db), sqlite3_errmsg(statements->db));
}

bool mp_statements_check(struct mp_statements *statements, GError **error)
{
    if (!statements->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&statements->error));
    return false;
}

bool mp_statements_end(struct mp_statements *statements, GError **error)
{
    bool succeeded = mp_statements_check(statements, error);
    mp_statements_clear(statements);
    return succeeded;
}

sqlite3_stmt *mp_statements_bind(struct mp_statements *statements, const char *sql, const int64_t *values,
                                 int count)
{
    /* A forged capture can replace a table that we read by a view of the event tier, which never ends. */
    if (statements->stepping)
        mp_statements_fail(statements, SQLITE_CORRUPT,
                           "the capture is damaged: its tables refer to themselves");
    if (statements->error)
        return NULL;

    sqlite3_stmt *statement = g_hash_table_lookup(statements->prepared, sql);
    if (!statement) {
        if (sqlite3_prepare_v2(statements->db, sql, -1, &statement, NULL) != SQLITE_OK) {
            fail_as_sqlite_did(statements);
            return NULL;
        }
        g_hash_table_insert(statements->prepared, (char *)sql, statement);
    }
    sqlite3_reset(statement);
    for (int i = 0; i < count; i++)
        sqlite3_bind_int64(statement, i + 1, values[i]);
    return statement;
}

bool mp_statements_step(struct mp_statements *statements, sqlite3_stmt *statement)
{
    if (statement && !statements->error) {
        statements->stepping = true;
        int status = sqlite3_step(statement);
        statements->stepping = false;
        if (status == SQLITE_ROW)
            return true;
        if (status != SQLITE_DONE)
            fail_as_sqlite_did(statements);
    }
    sqlite3_reset(statement);
    return false;
}

int64_t mp_statements_run(struct mp_statements *statements, sqlite3_stmt *statement)
{
    if (!mp_statements_step(statements, statement))
        return 0;
    int64_t value = sqlite3_column_int64(statement, 0);
    sqlite3_reset(statement);
    return value;
}

int64_t mp_statements_run_sql(struct mp_statements *statements, const char *sql)
{
    return mp_statements_run(statements, mp_statements_bind(statements, sql, NULL, 0));
}

GHashTable *mp_statements_read_map(struct mp_statements *statements, const char *sql)
{
    GHashTable *map = g_hash_table_new(NULL, NULL);
    sqlite3_stmt *rows = mp_statements_bind(statements, sql, NULL, 0);
    while (mp_statements_step(statements, rows))
        g_hash_table_insert(map, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)),
                            GSIZE_TO_POINTER(sqlite3_column_int64(rows, 1)));
    return map;
}

void mp_statements_script(struct mp_statements *statements, const char *sql)
{
    if (!statements->error && sqlite3_exec(statements->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_as_sqlite_did(statements);
}
