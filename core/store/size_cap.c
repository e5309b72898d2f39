#include "core/store/size_cap.h"

#include "core/store/chunk_writer.h"
#include "core/store/format.h"
#include "core/store/scan.h"

enum {
    LOG_SHARE = 8,      /* of the cap, for the write-ahead log */
    RESERVE_SHARE = 32, /* of the cap, for the rows written between two checks */
    STEP_SHARE = 8,     /* of the events, dropped in one step */
    MAX_STEPS = 24,     /* then everything that has ended goes */
};

struct mp_size_cap {
    struct mp_statements *statements;
    struct mp_chunk_writer *writer;
    uint64_t max_bytes;
    uint64_t limit_bytes; /* rises when nothing more can be dropped, so as not to try in vain */
    uint64_t uncommitted_bytes;
    int64_t dropped_before_ns;
    struct mp_allocation_batch *kept;
    uint32_t *kept_offsets;
};

static uint64_t normal_limit(const struct mp_size_cap *cap)
{
    return cap->max_bytes - cap->max_bytes / LOG_SHARE - cap->max_bytes / RESERVE_SHARE;
}

static void insert_thinned(void *statements, const struct mp_write *write)
{
    mp_chunk_insert(statements, write->table, &write->ranges, write->bytes);
}

struct mp_size_cap *mp_size_cap_new(struct mp_statements *statements, uint64_t max_bytes)
{
    struct mp_size_cap *cap = g_new(struct mp_size_cap, 1);
    *cap = (struct mp_size_cap){
        .statements = statements,
        .writer = mp_chunk_writer_new(insert_thinned, statements),
        .max_bytes = max_bytes,
        .kept = g_new(struct mp_allocation_batch, 1),
        .kept_offsets = g_new(uint32_t, MP_PARTITION_IDS),
    };
    cap->limit_bytes = normal_limit(cap);
    return cap;
}

void mp_size_cap_free(struct mp_size_cap *cap)
{
    mp_chunk_writer_free(cap->writer);
    g_free(cap->kept);
    g_free(cap->kept_offsets);
    g_free(cap);
}

/* SQLite fills freed pages before it grows the file. */
static uint64_t used_bytes(struct mp_size_cap *cap)
{
    struct mp_statements *statements = cap->statements;
    int64_t pages = mp_statements_run_sql(statements, "PRAGMA page_count") -
                    mp_statements_run_sql(statements, "PRAGMA freelist_count");
    return pages * MP_PAGE_BYTES;
}

bool mp_size_cap_has_room(struct mp_size_cap *cap, uint64_t size_bytes)
{
    return used_bytes(cap) + size_bytes <= normal_limit(cap);
}

void mp_size_cap_forbid_growth(struct mp_size_cap *cap)
{
    g_autofree char *limit =
        g_strdup_printf("PRAGMA max_page_count = %d", (int)MIN(cap->max_bytes / MP_PAGE_BYTES, INT32_MAX));
    mp_statements_script(cap->statements, limit);
}

static void keep_rows(struct mp_size_cap *cap, struct mp_scan *scan, struct mp_selection found)
{
    static const int needed[] = {MP_ALLOCATION_ID,        MP_ALLOCATION_ADDRESS,    MP_ALLOCATION_SIZE,
                                 MP_ALLOCATION_ALLOC_NS,  MP_ALLOCATION_ACCOUNT_ID, MP_ALLOCATION_ZONE_ID,
                                 MP_ALLOCATION_THREAD_ID, MP_ALLOCATION_FRAME};
    const uint64_t *columns[MP_ALLOCATION_COLUMNS] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        columns[needed[i]] = mp_scan_column(scan, needed[i]);

    struct mp_allocation_batch *kept = cap->kept;
    for (uint32_t i = 0; i < found.count && kept->count < MP_PARTITION_IDS; i++) {
        uint32_t row = found.rows[i];
        if (kept->count == 0)
            kept->first_id = columns[MP_ALLOCATION_ID][row];
        struct mp_context_row context = {.zone_id = columns[MP_ALLOCATION_ZONE_ID][row],
                                         .frame = columns[MP_ALLOCATION_FRAME][row],
                                         .thread_id = columns[MP_ALLOCATION_THREAD_ID][row]};
        const struct mp_context_row *last =
            kept->contexts.count ? &kept->contexts.rows[kept->contexts.count - 1] : NULL;
        if (!last || last->zone_id != context.zone_id || last->frame != context.frame ||
            last->thread_id != context.thread_id)
            kept->contexts.rows[kept->contexts.count++] = context;
        cap->kept_offsets[kept->count] = columns[MP_ALLOCATION_ID][row] - kept->first_id;
        kept->frees[kept->count].time_ns = 0;
        kept->rows[kept->count++] = (struct mp_allocation_row){
            .address = columns[MP_ALLOCATION_ADDRESS][row],
            .size = columns[MP_ALLOCATION_SIZE][row],
            .alloc_ns = columns[MP_ALLOCATION_ALLOC_NS][row],
            .account_id = columns[MP_ALLOCATION_ACCOUNT_ID][row],
            .context = kept->contexts.count - 1,
        };
    }
}

/*
 * Replaces the chunks of these ids, all of one partition, by one of the rows that outlived the horizon, with
 * the accounts that they had then. Those were all survivors, so their frees are among the changes that stay.
 */
static void thin_ids(struct mp_size_cap *cap, struct mp_events *events, struct mp_range ids)
{
    struct mp_statements *statements = cap->statements;
    struct mp_filter filter = mp_filter_all();
    filter.as_of_ns = cap->dropped_before_ns - 1;
    mp_filter_narrow(&filter, MP_ALLOCATION_ID, ids.min, ids.max);
    mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, cap->dropped_before_ns, UINT64_MAX);
    cap->kept->count = cap->kept->contexts.count = 0;
    struct mp_scan *scan = mp_scan_allocations(events, &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);)
        keep_rows(cap, scan, found);
    mp_scan_finish(scan, mp_statements_error_slot(statements));

    mp_statements_run(statements,
                      MP_BIND(statements, "DELETE FROM allocation_chunks WHERE first_id BETWEEN ? AND ?",
                              ids.min, ids.max));
    if (cap->kept->count > 0)
        mp_write_allocations(cap->writer, cap->kept, cap->kept_offsets);
}

/*
 * The chunks before `last_id` had ended by the horizon. A change concerns an earlier allocation, so one that
 * is older than the first chunk to stay whole has been applied by the thinning.
 */
static void thin_allocations(struct mp_size_cap *cap, int64_t last_id, int64_t applied_before_ns)
{
    struct mp_statements *statements = cap->statements;
    g_autoptr(GArray) partitions = g_array_new(false, false, sizeof(int64_t));
    sqlite3_stmt *query =
        MP_BIND(statements,
                "SELECT first_id / ?1 AS p FROM allocation_chunks WHERE first_id <= ?2"
                " GROUP BY p HAVING NOT min(thinned) OR EXISTS (SELECT 1 FROM change_chunks"
                " WHERE id_partition = p AND kind IN (?3, ?4) AND last_ns < ?5)",
                MP_PARTITION_IDS, last_id, MP_CHANGE_FREE, MP_CHANGE_MOVE, applied_before_ns);
    while (mp_statements_step(statements, query)) {
        int64_t partition = sqlite3_column_int64(query, 0);
        g_array_append_val(partitions, partition);
    }

    /* One reader serves them all, since it is never asked for a partition that has been rewritten. */
    struct mp_events *events = mp_events_new(statements->db);
    for (guint i = 0; i < partitions->len; i++) {
        int64_t partition = g_array_index(partitions, int64_t, i);
        int64_t first_id = partition * MP_PARTITION_IDS, end_id = first_id + MP_PARTITION_IDS - 1;
        thin_ids(cap, events, (struct mp_range){first_id, MIN(last_id, end_id)});
        mp_statements_run(
            statements,
            MP_BIND(statements,
                    "DELETE FROM change_chunks WHERE id_partition = ? AND kind IN (?, ?) AND last_ns < ?",
                    partition, MP_CHANGE_FREE, MP_CHANGE_MOVE,
                    end_id <= last_id ? cap->dropped_before_ns : applied_before_ns));
    }
    mp_events_free(events);

    /* Changes to a partition of which no row is left. */
    mp_statements_run(statements,
                      MP_BIND(statements,
                              "DELETE FROM change_chunks WHERE id_partition < (?2 + 1) / ?1 AND id_partition"
                              " NOT IN (SELECT first_id / ?1 FROM allocation_chunks)",
                              MP_PARTITION_IDS, last_id));
}

static void drop_allocations(struct mp_size_cap *cap)
{
    struct mp_statements *statements = cap->statements;
    sqlite3_stmt *query = MP_BIND(statements,
                                  "SELECT first_id - 1, first_ns FROM allocation_chunks"
                                  " WHERE max(last_ns, last_free_ns) >= ?"
                                  " UNION ALL SELECT * FROM (SELECT last_id, last_ns FROM allocation_chunks"
                                  " ORDER BY first_id DESC LIMIT 1) ORDER BY 1 LIMIT 1",
                                  cap->dropped_before_ns);
    if (!mp_statements_step(statements, query))
        return;
    int64_t last_id = sqlite3_column_int64(query, 0), applied_before_ns = sqlite3_column_int64(query, 1);
    sqlite3_reset(query);
    thin_allocations(cap, last_id, MIN(applied_before_ns, cap->dropped_before_ns));
}

static void drop_before(struct mp_size_cap *cap, int64_t time_ns)
{
    static const char *const deletions[] = {
        "UPDATE capture_info SET dropped_before_ns = ?",
        "DELETE FROM zone_chunks WHERE last_end_ns < ?",
        "DELETE FROM gpu_zone_times WHERE start_ns < ?1 AND start_ns + duration_ns < ?1",
        "DELETE FROM cpu_ticks WHERE time_ns < ?",
        "DELETE FROM plots WHERE time_ns < ?",
        "DELETE FROM messages WHERE time_ns < ? AND kind = 'message'",
        /* The last frame stays, since it is what says that the process has frames. */
        ("DELETE FROM all_frames AS f WHERE start_ns + duration_ns < ? AND frame < (SELECT max(frame)"
         " FROM all_frames WHERE frame_set = f.frame_set AND process_id = f.process_id)"),
    };
    cap->dropped_before_ns = time_ns;
    for (size_t i = 0; i < G_N_ELEMENTS(deletions); i++)
        mp_statements_run(cap->statements, MP_BIND(cap->statements, deletions[i], time_ns));
    drop_allocations(cap);
}

static int64_t latest_ns(struct mp_size_cap *cap)
{
    return mp_statements_run_sql(cap->statements,
                                 "SELECT max(time) FROM (SELECT duration_ns AS time FROM capture_info"
                                 " UNION ALL SELECT max(max(last_ns, last_free_ns)) FROM allocation_chunks"
                                 " UNION ALL SELECT max(last_ns) FROM change_chunks"
                                 " UNION ALL SELECT max(last_end_ns) FROM zone_chunks"
                                 " UNION ALL SELECT max(time_ns) FROM plots"
                                 " UNION ALL SELECT max(time_ns) FROM messages"
                                 " UNION ALL SELECT max(start_ns + duration_ns) FROM all_frames"
                                 " UNION ALL SELECT max(start_ns) FROM gpu_zone_times)");
}

/* A share of the time that is left or, where events come in bursts, of the chunks. */
static int64_t next_horizon(struct mp_size_cap *cap, int64_t end_ns)
{
    int64_t by_time = cap->dropped_before_ns + (end_ns - cap->dropped_before_ns) / STEP_SHARE;
    sqlite3_stmt *query = MP_BIND(
        cap->statements,
        "WITH ends AS (SELECT max(last_ns, last_free_ns) AS time FROM allocation_chunks WHERE time >= ?1"
        "              UNION ALL SELECT last_end_ns FROM zone_chunks)"
        " SELECT time FROM ends ORDER BY time LIMIT 1 OFFSET (SELECT count(*) / ?2 FROM ends)",
        cap->dropped_before_ns, STEP_SHARE);
    int64_t by_chunks = mp_statements_run(cap->statements, query);
    return (by_chunks ? MIN(by_time, by_chunks) : by_time) + 1;
}

static void report_excess(struct mp_size_cap *cap)
{
    mp_statements_run(cap->statements,
                      MP_BIND(cap->statements,
                              "INSERT OR IGNORE INTO problem_counts (id, kind, count, detail, time_ns) VALUES"
                              " (-1, 'max_size_exceeded', 1, 'the totals and the live blocks alone need more"
                              " than the --max-size of ' || ? || ' bytes; they were kept', ?)",
                              cap->max_bytes, cap->dropped_before_ns));
}

void mp_size_cap_make_room(struct mp_size_cap *cap, uint64_t size_bytes)
{
    cap->uncommitted_bytes += size_bytes;
    if (used_bytes(cap) + size_bytes <= cap->limit_bytes)
        return;
    /* Some more than is needed, so that the cost of a round is spread over many chunks. */
    uint64_t wanted_bytes = size_bytes + 2 * cap->max_bytes / RESERVE_SHARE;
    int64_t end_ns = latest_ns(cap) + 1;
    for (int step = 1; cap->dropped_before_ns < end_ns && !mp_size_cap_has_room(cap, wanted_bytes); step++)
        drop_before(cap, step < MAX_STEPS ? next_horizon(cap, end_ns) : end_ns);

    uint64_t needed_bytes = used_bytes(cap) + size_bytes;
    cap->limit_bytes = normal_limit(cap);
    if (needed_bytes > cap->max_bytes) {
        report_excess(cap);
        cap->limit_bytes = needed_bytes + needed_bytes / STEP_SHARE;
    } else if (needed_bytes > cap->limit_bytes) {
        cap->limit_bytes = (needed_bytes + cap->max_bytes) / 2;
    }
}

bool mp_size_cap_needs_commit(const struct mp_size_cap *cap)
{
    return cap->uncommitted_bytes > MAX(cap->max_bytes, cap->limit_bytes) / LOG_SHARE / 4;
}

void mp_size_cap_before_commit(struct mp_size_cap *cap)
{
    cap->uncommitted_bytes = 0;
}
