#include "query/analysis/capture_facts.h"

#include "query/text/error.h"

static const char *const state_names[] = {[MP_CAPTURE_INTERRUPTED] = "interrupted",
                                          [MP_CAPTURE_RUNNING] = "running",
                                          [MP_CAPTURE_COMPLETE] = "complete"};

bool mp_capture_lacks_blocks(sqlite3 *db, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT sample_bytes > 0 OR paused_ns > 0 OR lost_events > 0 OR attached_bytes NOT "
                          "NULL FROM capture_info");
}

const char *mp_capture_state_name(enum mp_capture_state state)
{
    return state_names[state];
}

static enum mp_capture_state parse_state(const char *name)
{
    for (size_t state = 0; state < G_N_ELEMENTS(state_names); state++) {
        if (g_str_equal(name, state_names[state]))
            return state;
    }
    return MP_CAPTURE_INTERRUPTED;
}

struct mp_capture_facts mp_capture_facts_read(sqlite3 *db, GError **error)
{
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error,
        "SELECT state, started_unix, (SELECT updated_unix FROM capture_info), duration_ns, paused_ns,"
        " dropped_before_ns, lost_events, depth, sample_bytes, cpu_hz, callers, free_stacks, peak_ns FROM "
        "capture");
    if (!mp_sql_next(row, error)) {
        mp_fail(error, "the capture is damaged: it does not say how it ended");
        return (struct mp_capture_facts){0};
    }
    return (struct mp_capture_facts){
        .state = parse_state(mp_sql_text(row, 0)),
        .started_unix = sqlite3_column_double(row, 1),
        .updated_unix = sqlite3_column_double(row, 2),
        .duration_ns = sqlite3_column_int64(row, 3),
        .paused_ns = sqlite3_column_int64(row, 4),
        .dropped_before_ns = sqlite3_column_int64(row, 5),
        .lost_events = sqlite3_column_int64(row, 6),
        .depth = sqlite3_column_int64(row, 7),
        .sample_bytes = sqlite3_column_int64(row, 8),
        .cpu_hz = sqlite3_column_int64(row, 9),
        .callers = sqlite3_column_int(row, 10),
        .free_stacks = sqlite3_column_int(row, 11),
        .peak_ns = sqlite3_column_int64(row, 12),
    };
}

char *mp_capture_command(sqlite3 *db, int most_characters, GError **error)
{
    char *command = mp_sql_string(
        db, error,
        "SELECT iif(%d BETWEEN 1 AND length(command) - 1, substr(command, 1, %d) || '…', command)"
        " FROM capture_info",
        most_characters, most_characters);
    return command ? command : g_strdup("");
}

int64_t mp_capture_frame_count(sqlite3 *db, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT sum((SELECT max(frame) + 1 FROM all_frames"
                          " WHERE frame_set = '' AND process_id = p.id)) FROM processes p");
}
