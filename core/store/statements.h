/* Prepared statements of one connection, with one place for the first error so that callers check once. */
#ifndef MP_STORE_STATEMENTS_H
#define MP_STORE_STATEMENTS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/sqlite.h"

/* The codes of this domain are SQLite's. */
#define MP_STORE_ERROR g_quark_from_static_string("mp-store-error")

struct mp_statements {
    sqlite3 *db;
    GHashTable *prepared;
    GError *error; /* while it is set, nothing runs */
    bool stepping;
};

void mp_statements_init(struct mp_statements *statements, sqlite3 *db);
void mp_statements_clear(struct mp_statements *statements);

/* Keeps the first error. */
void mp_statements_fail(struct mp_statements *statements, int code, const char *message);

/* The same for a function that takes a GError. */
static inline GError **mp_statements_error_slot(struct mp_statements *statements)
{
    return statements->error ? NULL : &statements->error;
}

/* Moves the error, if there is one, to the caller. True if there was none. */
bool mp_statements_check(struct mp_statements *statements, GError **error);

/* Checks and clears. */
bool mp_statements_end(struct mp_statements *statements, GError **error);

/*
 * The statement for `sql`, which is known by its address, reset and with its first parameters bound. NULL
 * after an error; the functions below and SQLite's own bind functions accept that.
 */
sqlite3_stmt *mp_statements_bind(struct mp_statements *statements, const char *sql, const int64_t *values,
                                 int count);

#define MP_BIND(statements, sql, ...) \
    mp_statements_bind(statements, sql, (const int64_t[]){__VA_ARGS__}, \
                       sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* True if there is a row. Otherwise the statement has been reset. */
bool mp_statements_step(struct mp_statements *statements, sqlite3_stmt *statement);

/* Runs the statement up to its first row and gives that row's first column, or 0. */
int64_t mp_statements_run(struct mp_statements *statements, sqlite3_stmt *statement);

/* The same for one statement without parameters. */
int64_t mp_statements_run_sql(struct mp_statements *statements, const char *sql);

/* A new table from the first column of each row to the second. Both are integers, held as pointers. */
GHashTable *mp_statements_read_map(struct mp_statements *statements, const char *sql);

/* Runs several statements, once. */
void mp_statements_script(struct mp_statements *statements, const char *sql);

#endif
