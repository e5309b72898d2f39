#include "core/store/expand.h"
#include "query/cli/command.h"

static bool expand(sqlite3 *db, void *rows, GError **error)
{
    return mp_expand_count(db, rows, error) && mp_expand(db, error);
}

static enum mp_status run_expand(const struct mp_invocation *call, GError **error)
{
    int64_t rows = 0;
    if (mp_is_terminal(stderr))
        mp_notice("writing a row for every allocation and zone; a large capture takes minutes");
    if (mp_capture_change(call->operands[0], expand, &rows, error))
        mp_say(MP_STYLE_PLAIN, "%s now holds its %s allocations and zones as ordinary tables",
               call->operands[0], mp_count(rows).text);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_expand = {
    .name = "expand",
    .operands = "FILE",
    .summary = "Write single events out as ordinary tables, for any SQLite client",
    .description = "Small captures are expanded when they close. A large one grows many times over.",
    .example = "memprof expand app.db && sqlite3 app.db 'SELECT max(size) FROM allocations'",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_expand,
};
