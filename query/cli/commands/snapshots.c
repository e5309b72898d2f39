#include "query/analysis/snapshots.h"
#include "query/cli/command.h"

static void write_snapshot(struct mp_rows *rows, const struct mp_snapshot_info *snapshot)
{
    mp_rows_text(rows, snapshot->name);
    mp_rows_integer(rows, snapshot->time_ns);
    mp_rows_integer(rows, snapshot->pid);
    mp_rows_text(rows, snapshot->program);
    mp_rows_text(rows, snapshot->cause);
    mp_rows_integer(rows, snapshot->pause_ns);
    int64_t figures[] = {snapshot->heap.count, snapshot->heap.bytes, snapshot->lost.bytes,
                         snapshot->unknown_bytes};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        if (snapshot->skipped)
            mp_rows_null(rows);
        else
            mp_rows_integer(rows, figures[i]);
    }
    mp_rows_text(rows, snapshot->skipped);
}

static enum mp_status run_snapshots(const struct mp_invocation *call, GError **error)
{
    g_autoptr(GArray) snapshots = mp_snapshots_read(call->db, call->scope->process_ids, error);
    if (*error)
        return MP_STATUS_ERROR;
    bool is_table = call->format == MP_FORMAT_TABLE;
    if (is_table && snapshots->len == 0) {
        g_autofree char *advice = mp_snapshot_advice(call->scope, error);
        mp_say(MP_STYLE_PLAIN, "There is no snapshot: %s", advice);
        return MP_STATUS_OK;
    }
    guint first = snapshots->len - MIN(snapshots->len, call->limit);
    if (is_table && first > 0)
        mp_say(MP_STYLE_FAINT, "%s earlier (-n 0 prints all)", mp_count(first).text);
    struct mp_rows *rows =
        mp_rows_begin(stdout, call->format,
                      MP_COLUMNS("snapshot", "time_ns", "pid", "program", "cause", "pause_ns", "blocks",
                                 "bytes", "lost_bytes", "unknown_bytes", "skipped"));
    for (guint i = first; i < snapshots->len; i++)
        write_snapshot(rows, &g_array_index(snapshots, struct mp_snapshot_info, i));
    mp_rows_end(rows);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_snapshots = {
    .name = "snapshots",
    .operands = "FILE",
    .summary = "List the snapshots of a capture",
    .description = "What is lost comes before suppressions. -n keeps the latest.",
    .example = "memprof snapshots server.db --process worker",
    .traits = MP_OPENS_CAPTURE | MP_TAKES_FORMAT | MP_TAKES_LIMIT | MP_TAKES_PROCESS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_snapshots,
};
