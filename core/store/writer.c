#include "core/store/writer.h"

#include <unistd.h>

#include "core/store/database.h"
#include "core/store/expand.h"
#include "core/store/expiry.h"
#include "core/store/record_queue.h"
#include "core/store/size_cap.h"

enum {
    QUICKLY_EXPANDED_ROWS = 2000,
    LEAST_EXPANDED_ROW_BYTES = 32,
};

enum {
    STEP_BYTES = 64 << 10,
    MOST_BACKLOG_MEMORY_BYTES = 32 << 20, /* it needs that much only if its file cannot be written */
    LEAST_FREE_DISK_BYTES = 4 << 20,      /* that the backlog leaves */
    /* A program's exit waits for a copy of that much, or for a backlog that takes as long. */
    QUICK_FINISH_BYTES = 256 << 20,
    BACKLOG_COST_FACTOR = 4,
};

enum {
    BRIEF_LOCK_US = 100000,
    READER_WAIT_US = 1000000,
    FAILED_COPY_PAUSE_US = 10000000,
    WAIT_AT_FINISH_US = 10000, /* the program's exit waits for this */
    WAIT_AT_CLOSE_US = 10000000,
    FINISH_POLL_US = 1000,
    CLOSE_POLL_US = 20000,
};

struct chunk_row {
    enum mp_chunk_table table;
    int64_t rowid;
};

struct mp_writer {
    struct mp_database database;
    struct mp_record_target records;
    struct mp_size_cap *cap;      /* NULL without --max-size */
    struct mp_expiry *expiry;     /* NULL without --keep */
    struct mp_thinning *thinning; /* for both */
    uint64_t commit_count, shown_commit_count;
    GArray *provisional; /* of struct chunk_row; they are the last of their tables */
    bool is_provisional_committed;

    struct mp_disk_queue *backlog;
    uint64_t backlog_bytes_after_step;
    enum mp_obstacle obstacle;
    int64_t obstacle_since_us, next_copy_us;
    bool has_left_writer; /* and has yet to say so in the capture */

    enum { RECORDING, FINISHING, FINISHING_LATE, FINISHED } stage;
    bool is_complete;
};

static bool has_failed(const struct mp_writer *writer)
{
    return writer->database.statements.error;
}

/* Lately, so that another is not worth trying yet. */
static bool has_copy_failed(const struct mp_writer *writer)
{
    return writer->next_copy_us > g_get_monotonic_time();
}

static uint64_t copy_bytes(const struct mp_writer *writer)
{
    return mp_database_file_bytes(&writer->database) + writer->database.log_bytes;
}

/* Then neither a copy nor a longer log is tried, since a full disk would end the recording. */
static bool is_short_of_disk(const struct mp_writer *writer)
{
    return !writer->database.copy && !mp_database_has_disk_for(&writer->database, copy_bytes(writer));
}

static void meet(struct mp_writer *writer, enum mp_obstacle obstacle)
{
    if (obstacle && !writer->obstacle)
        writer->obstacle_since_us = g_get_monotonic_time();
    writer->obstacle = obstacle;
    if (!obstacle)
        writer->shown_commit_count = writer->commit_count;
}

static void report_left_writer(struct mp_writer *writer)
{
    writer->has_left_writer = false;
    mp_statements_run_sql(
        &writer->database.statements,
        "INSERT INTO problem_counts (id, kind, count, detail, time_ns) SELECT -2, 'locked_out', 1,"
        " 'a client kept a write transaction open, so recording went on in a copy of the file; no event was'"
        " || ' lost, but what that client wrote is not in the capture', duration_ns FROM capture_info"
        " WHERE true ON CONFLICT DO UPDATE SET count = count + 1");
}

/* True if a transaction is open, or nothing will be written anyway. */
static bool begin(struct mp_writer *writer)
{
    enum mp_obstacle obstacle = mp_database_begin(&writer->database);
    if (obstacle && has_copy_failed(writer) && mp_database_begin_regardless(&writer->database))
        obstacle = MP_NO_OBSTACLE;
    meet(writer, obstacle);
    if (!obstacle && writer->has_left_writer)
        report_left_writer(writer);
    return !obstacle;
}

static void withdraw_provisional(struct mp_writer *writer)
{
    for (guint i = 0; i < writer->provisional->len; i++) {
        struct chunk_row row = g_array_index(writer->provisional, struct chunk_row, i);
        mp_chunk_delete(&writer->database.statements, row.table, row.rowid);
    }
    g_array_set_size(writer->provisional, 0);
    writer->is_provisional_committed = false;
}

static void insert_chunk(struct mp_writer *writer, const struct mp_write *write)
{
    struct mp_statements *statements = &writer->database.statements;
    mp_chunk_insert(statements, write->table, &write->ranges, write->bytes);
    if (write->is_provisional) {
        struct chunk_row row = {write->table, sqlite3_last_insert_rowid(statements->db)};
        g_array_append_val(writer->provisional, row);
    }
}

static void commit(struct mp_writer *writer, bool is_provisional)
{
    mp_packed_writer_flush(writer->records.packed);
    if (writer->expiry && !is_provisional)
        mp_expiry_before_commit(writer->expiry);
    if (writer->cap && !is_provisional)
        mp_size_cap_before_commit(writer->cap);
    writer->is_provisional_committed = is_provisional;
    writer->commit_count++;
    meet(writer, mp_database_commit(&writer->database));
}

/* The cap never gets to see a provisional chunk, which it might merge with others. */
static void apply(struct mp_writer *writer, const struct mp_write *write)
{
    if (has_failed(writer))
        return;
    if (writer->is_provisional_committed)
        withdraw_provisional(writer);
    if (writer->cap && write->bytes[0] && !write->is_provisional)
        mp_size_cap_make_room(writer->cap,
                              write->bytes[0]->len + (write->bytes[1] ? write->bytes[1]->len : 0));
    if (write->kind == MP_WRITE_RECORDS)
        mp_record_queue_run(write->bytes[0], &writer->records);
    else if (write->kind == MP_WRITE_CHUNK)
        insert_chunk(writer, write);
    else
        commit(writer, write->is_provisional);
}

static uint64_t backlog_bytes(const struct mp_writer *writer)
{
    return mp_disk_queue_sizes(writer->backlog).bytes;
}

void mp_writer_submit(struct mp_writer *writer, const struct mp_write *write)
{
    if (!backlog_bytes(writer) && begin(writer)) {
        apply(writer, write);
    } else {
        bool has_disk = mp_database_has_disk_for(&writer->database, LEAST_FREE_DISK_BYTES);
        mp_disk_queue_set_folder(writer->backlog, has_disk ? writer->database.placement.folder_fd : -1);
        mp_backlog_push(writer->backlog, write);
    }
}

static int64_t waited_us(const struct mp_writer *writer)
{
    return g_get_monotonic_time() - writer->obstacle_since_us;
}

/* A reader only misses later commits. A writer loses its changes, so it is left as a last resort. */
static bool must_go_on_in_copy(const struct mp_writer *writer)
{
    const struct mp_database *database = &writer->database;
    if (has_copy_failed(writer))
        return false;
    /* Commands find the session through the first commit. */
    if (database->copy || writer->obstacle == MP_OBSTACLE_LOGS || writer->commit_count == 0)
        return true;
    if (is_short_of_disk(writer))
        return false;
    if (writer->stage != RECORDING)
        return waited_us(writer) > WAIT_AT_FINISH_US;
    struct mp_disk_queue_sizes backlog = mp_disk_queue_sizes(writer->backlog);
    uint64_t disk_bytes = backlog.disk_bytes + database->log_bytes + mp_database_file_bytes(database);
    return (writer->obstacle == MP_OBSTACLE_READER && waited_us(writer) > READER_WAIT_US) ||
           (database->max_bytes && backlog.disk_bytes && disk_bytes > database->max_bytes) ||
           backlog.bytes - backlog.disk_bytes > MOST_BACKLOG_MEMORY_BYTES;
}

static enum mp_writer_state get_around_obstacle(struct mp_writer *writer)
{
    if (!must_go_on_in_copy(writer)) {
        if (backlog_bytes(writer) - mp_disk_queue_sizes(writer->backlog).disk_bytes >
            2 * (uint64_t)MOST_BACKLOG_MEMORY_BYTES)
            mp_statements_fail(&writer->database.statements, SQLITE_BUSY,
                               "a client has it locked, and nothing can be written beside it");
        int64_t brief_us = writer->obstacle == MP_OBSTACLE_WRITER ? BRIEF_LOCK_US : 2 * READER_WAIT_US;
        return waited_us(writer) > brief_us ? MP_WRITER_LOCKED_OUT : MP_WRITER_WAITING;
    }
    enum mp_copy_progress progress = mp_database_copy(&writer->database);
    if (progress == MP_COPY_FAILED)
        writer->next_copy_us = g_get_monotonic_time() + FAILED_COPY_PAUSE_US;
    if (progress == MP_COPY_DONE) {
        writer->has_left_writer |= writer->obstacle == MP_OBSTACLE_WRITER;
        meet(writer, MP_NO_OBSTACLE);
        begin(writer);
    }
    return MP_WRITER_BEHIND;
}

enum mp_writer_state mp_writer_catch_up(struct mp_writer *writer)
{
    uint64_t kept_bytes =
        writer->backlog_bytes_after_step - MIN(writer->backlog_bytes_after_step, STEP_BYTES);
    while ((writer->obstacle || backlog_bytes(writer) > kept_bytes) && begin(writer) &&
           backlog_bytes(writer)) {
        struct mp_write write = mp_backlog_pop(writer->backlog);
        apply(writer, &write);
        mp_write_clear(&write);
    }
    writer->backlog_bytes_after_step = backlog_bytes(writer);
    if (writer->obstacle)
        return get_around_obstacle(writer);
    return backlog_bytes(writer) ? MP_WRITER_BEHIND : MP_WRITER_CURRENT;
}

struct mp_writer *mp_writer_create(struct mp_destination *destination, struct mp_store_limits limits,
                                   GError **error)
{
    int fd = mp_claim_destination(destination, error);
    if (fd < 0)
        return NULL;

    struct mp_writer *writer = g_new0(struct mp_writer, 1);
    struct mp_statements *statements = &writer->database.statements;
    mp_database_create(&writer->database, fd, destination->path, limits.max_bytes);
    writer->provisional = g_array_new(false, false, sizeof(struct chunk_row));
    writer->thinning = limits.max_bytes || limits.keep_ns ? mp_thinning_new(statements) : NULL;
    writer->records = (struct mp_record_target){
        statements, mp_packed_writer_new(statements, writer->thinning), g_hash_table_new(NULL, NULL)};
    writer->cap = limits.max_bytes ? mp_size_cap_new(statements, writer->thinning, limits.max_bytes) : NULL;
    writer->expiry = limits.keep_ns ? mp_expiry_new(statements, writer->thinning, limits.keep_ns) : NULL;
    writer->backlog = mp_disk_queue_new(1, ".");
    /* Holding the write lock from the start, it can make its first commit. */
    if (begin(writer))
        mp_statements_run_sql(statements, "UPDATE capture_info SET updated_unix = strftime('%s', 'now')");
    if (!has_failed(writer))
        return writer;

    if (!writer->database.placement.path)
        writer->database.placement.path = g_strdup(destination->path);
    g_autofree char *failure = mp_writer_failure(writer);
    g_set_error_literal(error, MP_STORE_ERROR, statements->error->code, failure);
    mp_remove_logs(mp_writer_path(writer));
    unlink(mp_writer_path(writer));
    mp_writer_close(writer);
    return NULL;
}

uint64_t mp_writer_commit_count(const struct mp_writer *writer)
{
    return writer->shown_commit_count;
}

bool mp_writer_needs_commit(const struct mp_writer *writer)
{
    return writer->cap && !backlog_bytes(writer) && mp_size_cap_needs_commit(writer->cap);
}

const char *mp_writer_path(const struct mp_writer *writer)
{
    return writer->database.placement.path;
}

char *mp_writer_failure(const struct mp_writer *writer)
{
    const GError *error = writer->database.statements.error;
    if (!error)
        return NULL;
    const char *reason = error->code == SQLITE_FULL ? "the disk is full" : error->message;
    return g_strdup_printf("cannot write %s: %s", mp_writer_path(writer), reason);
}

/* False if the program should not wait for that. */
static bool may_take_time(const struct mp_writer *writer)
{
    uint64_t copied_bytes = writer->obstacle ? copy_bytes(writer) : 0;
    return writer->stage == FINISHING_LATE ||
           (copied_bytes + BACKLOG_COST_FACTOR * backlog_bytes(writer) <= QUICK_FINISH_BYTES &&
            !(writer->obstacle && (has_copy_failed(writer) || is_short_of_disk(writer))));
}

static void pause_for_client(const struct mp_writer *writer)
{
    g_usleep(writer->stage == FINISHING_LATE ? CLOSE_POLL_US : FINISH_POLL_US);
}

/* Ends in an open transaction, unless there is no time. */
static bool write_backlog(struct mp_writer *writer)
{
    while (backlog_bytes(writer) || !begin(writer)) {
        if (!may_take_time(writer))
            return false;
        if (mp_writer_catch_up(writer) >= MP_WRITER_WAITING)
            pause_for_client(writer);
    }
    return true;
}

static void roll_back(struct mp_writer *writer)
{
    if (mp_database_in_transaction(&writer->database))
        sqlite3_exec(writer->database.statements.db, "ROLLBACK", NULL, NULL, NULL);
}

/* Makes the file whole by itself, unless there is no time. An idle client stays, and sees the end. */
static bool empty_log(struct mp_writer *writer)
{
    struct mp_database *database = &writer->database;
    while (!mp_database_become_single_file(database)) {
        meet(writer, mp_database_empty_log(database, has_copy_failed(writer)));
        if (!writer->obstacle || has_failed(writer))
            break;
        if (!may_take_time(writer))
            return false;
        if (get_around_obstacle(writer) >= MP_WRITER_WAITING)
            pause_for_client(writer);
        if (mp_database_in_transaction(database))
            mp_database_commit(database);
    }
    meet(writer, MP_NO_OBSTACLE);
    return true;
}

/* Outside WAL mode large changes are several times as fast, but readers can find the file locked. */
static bool prepare_large_change(struct mp_writer *writer)
{
    mp_database_commit(&writer->database);
    return empty_log(writer) && write_backlog(writer);
}

static bool shrink_to_cap(struct mp_writer *writer)
{
    if (!writer->cap || !mp_size_cap_is_bloated(writer->cap))
        return true;
    if (!prepare_large_change(writer))
        return false;
    /* If it fails, the file is merely larger. */
    sqlite3_exec(writer->database.statements.db, "COMMIT; VACUUM", NULL, NULL, NULL);
    return write_backlog(writer);
}

static bool is_small(const struct mp_writer *writer, int64_t rows)
{
    return rows <= MP_EXPANDED_ROWS &&
           (!writer->cap || mp_size_cap_has_room(writer->cap, rows * LEAST_EXPANDED_ROW_BYTES));
}

/* The capture is whole without it, so if there is no room it is left out. */
static bool expand_if_small(struct mp_writer *writer)
{
    struct mp_database *database = &writer->database;
    struct mp_expansion counts;
    if (!mp_expand_count(database->statements.db, &counts, NULL) || !is_small(writer, counts.events))
        return true;
    bool with_edges = is_small(writer, counts.events + counts.edges);
    int64_t rows = counts.events + (with_edges ? counts.edges : 0);
    if (rows > QUICKLY_EXPANDED_ROWS && !prepare_large_change(writer))
        return false;
    if (writer->cap)
        mp_size_cap_forbid_growth(writer->cap);
    if (!has_failed(writer))
        mp_expand(database->statements.db, with_edges, NULL);
    return true;
}

static bool write_state(struct mp_writer *writer)
{
    struct mp_statements *statements = &writer->database.statements;
    if (!write_backlog(writer))
        return false;
    if (writer->is_complete)
        mp_statements_run_sql(statements, "UPDATE capture_info SET state = 'complete'");
    else
        mp_statements_run_sql(statements, "UPDATE capture_info SET state = 'interrupted'");
    mp_statements_run_sql(statements, "COMMIT");
    if (has_failed(writer) && statements->db) {
        roll_back(writer);
        sqlite3_exec(statements->db, "UPDATE capture_info SET state = 'interrupted'", NULL, NULL, NULL);
    }
    return true;
}

/* Each step may be done again. */
static void try_to_finish(struct mp_writer *writer)
{
    if (write_backlog(writer) && (has_failed(writer) || (shrink_to_cap(writer) && expand_if_small(writer))) &&
        write_state(writer) && empty_log(writer)) {
        mp_database_release(&writer->database);
        writer->stage = FINISHED;
    }
}

void mp_writer_finish(struct mp_writer *writer, bool complete)
{
    writer->stage = FINISHING;
    writer->is_complete = complete;
    try_to_finish(writer);
}

void mp_writer_close(struct mp_writer *writer)
{
    struct mp_database *database = &writer->database;
    if (writer->stage == FINISHING) {
        writer->stage = FINISHING_LATE;
        try_to_finish(writer);
    }
    int64_t deadline_us = g_get_monotonic_time() + WAIT_AT_CLOSE_US;
    while (writer->stage == FINISHED && !mp_database_become_single_file(database) && !database->is_nameless &&
           database->statements.db && g_get_monotonic_time() < deadline_us)
        g_usleep(CLOSE_POLL_US);

    mp_disk_queue_free(writer->backlog);
    g_array_unref(writer->provisional);
    g_hash_table_unref(writer->records.sql_by_type);
    mp_packed_writer_free(writer->records.packed);
    g_free(writer->cap);
    g_free(writer->expiry);
    g_clear_pointer(&writer->thinning, mp_thinning_free);
    mp_database_close(database);
    g_free(writer);
}
