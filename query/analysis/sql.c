#include "query/analysis/sql.h"

#include "query/text/error.h"

static mp_statement *prepare(sqlite3 *db, GError **error, const char *format, va_list arguments)
{
    if (*error)
        return NULL;
    char *sql = sqlite3_vmprintf(format, arguments);
    mp_statement *statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
        mp_fail(error, "cannot read the capture: %s", sqlite3_errmsg(db));
    sqlite3_free(sql);
    return statement;
}

mp_statement *mp_sql_prepare(sqlite3 *db, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mp_statement *statement = prepare(db, error, format, arguments);
    va_end(arguments);
    return statement;
}

bool mp_sql_next(mp_statement *statement, GError **error)
{
    if (*error)
        return false;
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        mp_fail(error, "cannot read the capture: %s", sqlite3_errmsg(sqlite3_db_handle(statement)));
    return result == SQLITE_ROW;
}

const char *mp_sql_text(mp_statement *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

int64_t mp_sql_integer(sqlite3 *db, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(mp_statement) statement = prepare(db, error, format, arguments);
    va_end(arguments);
    return mp_sql_next(statement, error) ? sqlite3_column_int64(statement, 0) : 0;
}

char *mp_sql_string(sqlite3 *db, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(mp_statement) statement = prepare(db, error, format, arguments);
    va_end(arguments);
    return mp_sql_next(statement, error) ? g_strdup((const char *)sqlite3_column_text(statement, 0)) : NULL;
}

void mp_sql_execute(sqlite3 *db, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(mp_statement) statement = prepare(db, error, format, arguments);
    va_end(arguments);
    mp_sql_next(statement, error);
}

void mp_sql_append(GString *sql, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    g_string_append(sql, text);
    sqlite3_free(text);
}

char *mp_sql_glob(const char *name)
{
    GString *glob = g_string_new(name);
    g_string_replace(glob, "[", "[[]", 0);
    return g_string_free(glob, FALSE);
}

bool mp_next_id(const char **list, int64_t *id)
{
    const char *start = *list;
    while (*start == '[' || *start == ',' || *start == ' ')
        start++;
    uint64_t value = 0;
    for (*list = start; g_ascii_isdigit(**list); ++*list)
        value = value * 10 + (uint64_t)(**list - '0');
    *id = (int64_t)value;
    return *list != start;
}
