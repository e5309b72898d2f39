#include "core/store/insertion.h"

#include <glib.h>

const char *mp_insertion(const char *verb, const char *table, const struct mp_field *fields,
                         size_t field_count, int row_count)
{
    g_autoptr(GString) sql = g_string_new(verb);
    g_string_append(g_string_append(sql, " INTO "), table);
    for (size_t i = 0; i < field_count; i++)
        g_string_append(g_string_append_c(sql, i ? ',' : '('), fields[i].name);
    for (int row = 0; row < row_count; row++) {
        g_string_append(sql, row ? "),(?" : ") VALUES (?");
        for (size_t i = 1; i < field_count; i++)
            g_string_append(sql, ",?");
    }
    return g_intern_string(g_string_append_c(sql, ')')->str);
}

void mp_bind_field(sqlite3_stmt *statement, int index, enum mp_field_type type, union mp_field_value value)
{
    if (mp_field_is_null(type, value))
        sqlite3_bind_null(statement, index);
    else if (type == MP_FIELD_REAL)
        sqlite3_bind_double(statement, index, value.real);
    else if (type == MP_FIELD_BLOB)
        sqlite3_bind_blob64(statement, index, value.blob.bytes, value.blob.size, SQLITE_STATIC);
    else if (type == MP_FIELD_TEXT)
        sqlite3_bind_text(statement, index, value.text, -1, SQLITE_STATIC);
    else
        sqlite3_bind_int64(statement, index, value.integer);
}
