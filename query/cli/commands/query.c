#include <errno.h>
#include <string.h>

#include "query/cli/command.h"

static char *read_standard_input(GError **error)
{
    GString *text = g_string_new(NULL);
    char piece[4096];
    for (size_t length; (length = fread(piece, 1, sizeof piece, stdin)) > 0;)
        g_string_append_len(text, piece, (gssize)length);
    if (ferror(stdin))
        mp_fail(error, "cannot read the SQL: %s", g_strerror(errno));
    /* SQLite would stop there, and the statements after it would silently not run. */
    if (strlen(text->str) < text->len)
        mp_fail(error, "the SQL holds a NUL byte; if it is UTF-16, save it as UTF-8");
    return g_string_free(text, FALSE);
}

static enum mp_status run_query(const struct mp_invocation *call, GError **error)
{
    const char *sql = call->operands[1];
    g_autofree char *input = strcmp(sql, "-") == 0 ? read_standard_input(error) : NULL;
    enum mp_format format = call->format == MP_FORMAT_TABLE ? MP_FORMAT_RAW_TABLE : call->format;
    int statements = 0, results = 0;
    for (const char *rest = input ? input : sql; *rest && !*error;) {
        g_autoptr(mp_statement) statement = NULL;
        if (sqlite3_prepare_v2(call->db, rest, -1, &statement, &rest) != SQLITE_OK) {
            mp_fail(error, "bad SQL: %s", sqlite3_errmsg(call->db));
        } else if (statement) {
            statements++;
            if (sqlite3_column_count(statement) > 0 && results++ > 0 && format != MP_FORMAT_JSON)
                putchar('\n');
            mp_rows_write(stdout, format, statement, error);
        }
    }
    if (statements == 0)
        mp_fail(error, "the SQL holds no statement");
    if (results == 0 && format == MP_FORMAT_JSON && !*error)
        puts("[]");
    return MP_STATUS_OK;
}

const struct mp_command mp_command_query = {
    .name = "query",
    .operands = "FILE SQL",
    .summary = "Ask a capture a question in SQL",
    .description = "SQL may hold several statements; each prints its own result. With - it is read from\n"
                   "standard input. The capture is never changed, but temporary tables and views work.",
    .example = "memprof query app.db 'SELECT pool, live_bytes FROM pools'\n"
               "memprof query app.db 'SELECT * FROM allocations' --format csv > allocations.csv",
    .traits = MP_OPENS_CAPTURE | MP_TAKES_FORMAT,
    .min_operands = 2,
    .max_operands = 2,
    .run = run_query,
};
