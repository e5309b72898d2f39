#include "core/store/expand.h"
#include "query/cli/command.h"

static bool expand(sqlite3 *db, void *counts, GError **error)
{
    return mp_expand_count(db, counts, error) && mp_expand(db, true, error);
}

static enum mp_status run_expand(const struct mp_invocation *call, GError **error)
{
    struct mp_expansion counts = {0};
    if (mp_is_terminal(stderr))
        mp_notice("writing a row for every allocation and zone; a large capture takes minutes");
    if (!mp_capture_change(call->operands[0], expand, &counts, error))
        return MP_STATUS_ERROR;
    g_autofree char *edges = g_strdup_printf(", and %s pointers,", mp_count(counts.edges).text);
    mp_say(MP_STYLE_PLAIN, "%s now holds its %s allocations and zones%s as ordinary tables",
           call->operands[0], mp_count(counts.events).text, counts.edges > 0 ? edges : "");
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
