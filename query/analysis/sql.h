/*
 * Short forms for reading a capture. Formats are sqlite3_mprintf's (%Q, %lld). `error` may not be NULL, and
 * once it is set these do nothing, so that a run of them needs one check at its end.
 */
#ifndef MP_ANALYSIS_SQL_H
#define MP_ANALYSIS_SQL_H

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

typedef sqlite3_stmt mp_statement;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_statement, sqlite3_finalize)

/* NULL on failure, which mp_sql_next accepts. */
mp_statement *mp_sql_prepare(sqlite3 *db, GError **error, const char *format, ...);

/* True if the statement stands on another row. */
bool mp_sql_next(mp_statement *statement, GError **error);

/* A column of the current row; "" for NULL. */
const char *mp_sql_text(mp_statement *statement, int column);

/* The first column of the first row: 0 or NULL if there is none. Free the string with g_free. */
int64_t mp_sql_integer(sqlite3 *db, GError **error, const char *format, ...);
char *mp_sql_string(sqlite3 *db, GError **error, const char *format, ...);

/* One statement that gives no rows. */
void mp_sql_execute(sqlite3 *db, GError **error, const char *format, ...);

void mp_sql_append(GString *sql, const char *format, ...);

/*
 * A pattern for GLOB in which only * and ? are wildcards, since brackets are common in names: operator new[].
 */
char *mp_sql_glob(const char *name);

/* Reads the next number of a list such as 1,2,3 or [1,2,3], and moves *list past it. */
bool mp_next_id(const char **list, int64_t *id);

#endif
