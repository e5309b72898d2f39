/*
 * Streams rows as a table, CSV or JSON, in bounded memory. CSV and JSON hold exact numbers. In CSV, text that
 * a spreadsheet would run as a formula gets an apostrophe. In a table a column's name gives its unit:
 *   ending in bytes or size     1.50 MiB
 *   ending in ns                16.7 ms
 *   ending in count, blocks, calls, samples, steps, containers or elements    1,234
 *   ending in share             12.5% (the value is 0.125)
 * A name may also begin with bytes_ or count_.
 */
#ifndef MP_TEXT_ROWS_H
#define MP_TEXT_ROWS_H

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum mp_format {
    MP_FORMAT_TABLE,
    MP_FORMAT_RAW_TABLE, /* a table without units, for the user's own SQL */
    MP_FORMAT_CSV,
    MP_FORMAT_JSON, /* an array of objects */
};

/* table, csv or json, in any letter case. */
bool mp_format_parse(const char *name, enum mp_format *format, GError **error);

/* Appends any bytes as a JSON string. */
void mp_append_json_text(GString *line, const char *text, size_t length);

struct mp_rows;

/* `columns` ends with NULL and is copied. */
struct mp_rows *mp_rows_begin(FILE *out, enum mp_format format, const char *const *columns);
#define MP_COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Each of these writes the next cell. A row ends with its last column. */
void mp_rows_integer(struct mp_rows *rows, int64_t value);
void mp_rows_real(struct mp_rows *rows, double value);
void mp_rows_text(struct mp_rows *rows, const char *text); /* any bytes, or NULL */
void mp_rows_null(struct mp_rows *rows);
void mp_rows_skip_rest(struct mp_rows *rows); /* nulls, to the end of a row that has begun */
void mp_rows_column(struct mp_rows *rows, sqlite3_stmt *statement, int column);

/* Writes what is pending, frees `rows` and returns how many there were. */
int64_t mp_rows_end(struct mp_rows *rows);

/* Steps through a statement and writes all its rows. Returns how many, or -1 if SQLite or `out` failed. */
int64_t mp_rows_write(FILE *out, enum mp_format format, sqlite3_stmt *statement, GError **error);

#endif
