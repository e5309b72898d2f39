#include "query/server/json.h"

#include <math.h>

enum { MOST_TEXT_BYTES = 16384, MOST_BLOB_BYTES = 32 };

static const int64_t most_exact_integer = INT64_C(1) << 53;

json_t *mp_json_number(double value)
{
    if (!isfinite(value))
        return json_null();
    bool whole = fabs(value) <= (double)most_exact_integer && value == trunc(value);
    return whole ? json_integer((json_int_t)value) : json_real(value);
}

json_t *mp_json_color(int64_t color)
{
    return color < 0 ? json_null() : json_integer(color & 0xffffff);
}

json_t *mp_json_set_integers(json_t *object, const struct mp_json_integer *members)
{
    for (; members->name; members++)
        json_object_set_new(object, members->name, json_integer(members->value));
    return object;
}

int64_t mp_json_field(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static json_t *blob_text(const uint8_t *bytes, int length)
{
    g_autoptr(GString) text = g_string_new("x'");
    for (int i = 0; i < MIN(length, MOST_BLOB_BYTES); i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    g_string_append_printf(text, length > MOST_BLOB_BYTES ? "…' (%d bytes)" : "'", length);
    return json_string(text->str);
}

json_t *mp_json_column(mp_statement *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return json_null();
    if (type == SQLITE_BLOB)
        return blob_text(sqlite3_column_blob(statement, column), sqlite3_column_bytes(statement, column));
    if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(statement, column)))
        return mp_json_number(sqlite3_column_double(statement, column));
    int64_t integer = sqlite3_column_int64(statement, column);
    if (type == SQLITE_INTEGER && integer >= -most_exact_integer && integer <= most_exact_integer)
        return json_integer(integer);
    const char *text = mp_sql_text(statement, column);
    size_t length = (size_t)sqlite3_column_bytes(statement, column);
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)MIN(length, MOST_TEXT_BYTES));
    return json_pack("s+", valid, length > MOST_TEXT_BYTES ? "…" : "");
}

static json_t *row_object(mp_statement *statement)
{
    json_t *row = json_object();
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        json_object_set_new(row, sqlite3_column_name(statement, i), mp_json_column(statement, i));
    return row;
}

json_t *mp_json_rows(mp_statement *statement, GError **error)
{
    json_t *rows = json_array();
    while (mp_sql_next(statement, error))
        json_array_append_new(rows, row_object(statement));
    sqlite3_finalize(statement);
    return rows;
}

json_t *mp_json_first_row(mp_statement *statement, GError **error)
{
    json_t *row = mp_sql_next(statement, error) ? row_object(statement) : json_null();
    sqlite3_finalize(statement);
    return row;
}
