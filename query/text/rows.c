#include "query/text/rows.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "query/text/digits.h"
#include "query/text/error.h"
#include "query/text/table.h"
#include "query/text/terminal.h"

struct mp_rows {
    FILE *out;
    enum mp_format format;
    struct mp_text_table *table; /* NULL for CSV and JSON */
    GPtrArray *json_keys;        /* quoted, each with what stands before and after it */
    GString *line;
    guint column, column_count;
    int64_t row_count;
};

bool mp_format_parse(const char *name, enum mp_format *format, GError **error)
{
    if (g_ascii_strcasecmp(name, "table") == 0)
        *format = MP_FORMAT_TABLE;
    else if (g_ascii_strcasecmp(name, "csv") == 0)
        *format = MP_FORMAT_CSV;
    else if (g_ascii_strcasecmp(name, "json") == 0)
        *format = MP_FORMAT_JSON;
    else
        return mp_fail(error, "unknown format '%s': choose table, csv or json", name);
    return true;
}

static int append_json_piece(const char *piece, size_t length, void *line)
{
    g_string_append_len(line, piece, (gssize)length);
    return 0;
}

static bool needs_no_escape(const char *text, size_t length)
{
    size_t plain = 0;
    while (plain < length && g_ascii_isprint(text[plain]) && text[plain] != '"' && text[plain] != '\\')
        plain++;
    return plain == length;
}

void mp_append_json_text(GString *line, const char *text, size_t length)
{
    if (needs_no_escape(text, length)) {
        g_string_append_c(line, '"');
        g_string_append_len(line, text, (gssize)length);
        g_string_append_c(line, '"');
        return;
    }
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
    json_t *string = json_string_nocheck(valid);
    json_dump_callback(string, append_json_piece, line, JSON_ENCODE_ANY);
    json_decref(string);
}

/* Whether a spreadsheet would run the cell as a formula. Some of them first drop leading white space. */
static bool looks_like_formula(const char *text)
{
    char first = text[strspn(text, " \n")];
    return first != '\0' && strchr("=+-@\t\r", first);
}

/* Semicolons and tabs are quoted too: a spreadsheet may split at them, and run what follows. */
static void append_csv_text(GString *line, const char *text, size_t length)
{
    bool is_quoted = length == 0 || strcspn(text, ",;\"\t\r\n") < length;
    if (is_quoted)
        g_string_append_c(line, '"');
    if (looks_like_formula(text))
        g_string_append_c(line, '\'');
    if (!is_quoted) {
        g_string_append_len(line, text, (gssize)length);
        return;
    }
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"')
            g_string_append_c(line, '"');
        g_string_append_c(line, text[i]);
    }
    g_string_append_c(line, '"');
}

/* An object cannot hold a key twice, so a join's second `id` becomes `id:2`. */
static GPtrArray *make_json_keys(const char *const *columns)
{
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; columns[i]; i++) {
        char *name = g_strdup(columns[i]);
        for (int repeat = 2; g_hash_table_contains(taken, name); repeat++) {
            g_free(name);
            name = g_strdup_printf("%s:%d", columns[i], repeat);
        }
        g_hash_table_add(taken, name);
        GString *key = g_string_new(i == 0 ? "{" : ", ");
        mp_append_json_text(key, name, strlen(name));
        g_ptr_array_add(keys, g_string_free(g_string_append(key, ": "), FALSE));
    }
    return keys;
}

struct mp_rows *mp_rows_begin(FILE *out, enum mp_format format, const char *const *columns)
{
    struct mp_rows *rows = g_new0(struct mp_rows, 1);
    rows->out = out;
    rows->format = format;
    rows->line = g_string_new(NULL);
    rows->column_count = g_strv_length((char **)columns);
    if (format == MP_FORMAT_JSON) {
        rows->json_keys = make_json_keys(columns);
    } else if (format == MP_FORMAT_CSV) {
        for (guint i = 0; columns[i]; i++)
            mp_rows_text(rows, columns[i]);
        rows->row_count = 0;
    } else {
        rows->table = mp_text_table_begin(out, columns, format == MP_FORMAT_TABLE);
    }
    return rows;
}

static void begin_cell(struct mp_rows *rows)
{
    if (rows->format == MP_FORMAT_JSON) {
        if (rows->column == 0)
            g_string_append(rows->line, rows->row_count == 0 ? "[" : ",\n ");
        g_string_append(rows->line, rows->json_keys->pdata[rows->column]);
    } else if (rows->format == MP_FORMAT_CSV && rows->column > 0) {
        g_string_append_c(rows->line, ',');
    }
}

static void end_cell(struct mp_rows *rows)
{
    if (++rows->column < rows->column_count)
        return;
    rows->column = 0;
    rows->row_count++;
    if (rows->table)
        return;
    g_string_append_c(rows->line, rows->format == MP_FORMAT_JSON ? '}' : '\n');
    mp_progress_clear();
    fwrite(rows->line->str, 1, rows->line->len, rows->out);
    g_string_truncate(rows->line, 0);
}

void mp_rows_integer(struct mp_rows *rows, int64_t value)
{
    begin_cell(rows);
    mp_append_integer(rows->line, value);
    if (rows->table) {
        mp_text_table_number(rows->table, (double)value, value, rows->line->str);
        g_string_truncate(rows->line, 0);
    }
    end_cell(rows);
}

/* The shortest of the usual precisions that reads back as the same number. */
static void format_real(char digits[G_ASCII_DTOSTR_BUF_SIZE], double value)
{
    g_ascii_formatd(digits, G_ASCII_DTOSTR_BUF_SIZE, "%.15g", value);
    if (g_ascii_strtod(digits, NULL) != value)
        g_ascii_dtostr(digits, G_ASCII_DTOSTR_BUF_SIZE, value);
}

void mp_rows_real(struct mp_rows *rows, double value)
{
    if (isnan(value) || (isinf(value) && rows->format == MP_FORMAT_JSON)) {
        mp_rows_null(rows);
        return;
    }
    begin_cell(rows);
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    format_real(digits, value);
    if (rows->table)
        mp_text_table_number(rows->table, value, llround(value), digits);
    else
        g_string_append(rows->line, digits);
    end_cell(rows);
}

void mp_rows_null(struct mp_rows *rows)
{
    begin_cell(rows);
    if (rows->table)
        mp_text_table_text(rows->table, "", 0);
    else if (rows->format == MP_FORMAT_JSON)
        g_string_append(rows->line, "null");
    end_cell(rows);
}

void mp_rows_skip_rest(struct mp_rows *rows)
{
    while (rows->column > 0)
        mp_rows_null(rows);
}

/* text[length] is NUL, and so may be bytes before it. */
static void write_text(struct mp_rows *rows, const char *text, size_t length)
{
    begin_cell(rows);
    if (rows->table)
        mp_text_table_text(rows->table, text, length);
    else if (rows->format == MP_FORMAT_JSON)
        mp_append_json_text(rows->line, text, length);
    else
        append_csv_text(rows->line, text, length);
    end_cell(rows);
}

void mp_rows_text(struct mp_rows *rows, const char *text)
{
    if (text)
        write_text(rows, text, strlen(text));
    else
        mp_rows_null(rows);
}

static void write_blob(struct mp_rows *rows, const unsigned char *bytes, int length)
{
    g_autoptr(GString) hex = g_string_sized_new(2 * (gsize)length);
    for (int i = 0; i < length; i++) {
        g_string_append_c(hex, "0123456789abcdef"[bytes[i] >> 4]);
        g_string_append_c(hex, "0123456789abcdef"[bytes[i] & 15]);
    }
    write_text(rows, hex->str, hex->len);
}

void mp_rows_column(struct mp_rows *rows, sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        mp_rows_integer(rows, sqlite3_column_int64(statement, column));
        break;
    case SQLITE_FLOAT:
        mp_rows_real(rows, sqlite3_column_double(statement, column));
        break;
    case SQLITE_TEXT: {
        const char *text = (const char *)sqlite3_column_text(statement, column);
        write_text(rows, text, (size_t)sqlite3_column_bytes(statement, column));
        break;
    }
    case SQLITE_BLOB: {
        const unsigned char *bytes = sqlite3_column_blob(statement, column);
        write_blob(rows, bytes, sqlite3_column_bytes(statement, column));
        break;
    }
    default:
        mp_rows_null(rows);
    }
}

int64_t mp_rows_end(struct mp_rows *rows)
{
    int64_t count = rows->row_count;
    if (rows->table)
        mp_text_table_end(rows->table);
    if (rows->json_keys) {
        fputs(count == 0 ? "[]\n" : "]\n", rows->out);
        g_ptr_array_unref(rows->json_keys);
    }
    g_string_free(rows->line, TRUE);
    g_free(rows);
    return count;
}

int64_t mp_rows_write(FILE *out, enum mp_format format, sqlite3_stmt *statement, GError **error)
{
    /* Stepping first keeps a statement that fails at once from printing a header. */
    int result = sqlite3_step(statement);
    int column_count = sqlite3_column_count(statement);
    int64_t count = 0;
    if (column_count > 0 && (result == SQLITE_ROW || result == SQLITE_DONE)) {
        const char **columns = g_new0(const char *, column_count + 1);
        for (int i = 0; i < column_count; i++)
            columns[i] = sqlite3_column_name(statement, i);
        struct mp_rows *rows = mp_rows_begin(out, format, columns);
        g_free(columns);
        for (; result == SQLITE_ROW && !ferror(out); result = sqlite3_step(statement)) {
            for (int i = 0; i < column_count; i++)
                mp_rows_column(rows, statement, i);
        }
        count = mp_rows_end(rows);
    }
    if (ferror(out))
        mp_fail(error, "cannot write the output: %s", g_strerror(errno));
    else if (result != SQLITE_DONE)
        mp_fail(error, "%s", sqlite3_errmsg(sqlite3_db_handle(statement)));
    else
        return count;
    return -1;
}
