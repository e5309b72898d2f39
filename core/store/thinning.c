#include "core/store/thinning.h"

#include "core/store/chunk_writer.h"
#include "core/store/scan.h"

struct mp_thinning {
    struct mp_statements *statements;
    struct mp_chunk_writer *writer;
    int64_t dropped_before_ns;
    struct mp_allocation_batch *kept;
    uint32_t *kept_offsets;
    GHashTable *gone_processes; /* while their blocks are being dropped; otherwise NULL */
    int64_t gone_count;
    bool has_handovers; /* among the rows that are kept, while blocks are being dropped */
};

static void insert_thinned(void *statements, const struct mp_write *write)
{
    mp_chunk_insert(statements, write->table, &write->ranges, write->bytes);
}

struct mp_thinning *mp_thinning_new(struct mp_statements *statements)
{
    struct mp_thinning thinning = {.statements = statements,
                                   .writer = mp_chunk_writer_new(insert_thinned, statements),
                                   .kept = g_new(struct mp_allocation_batch, 1),
                                   .kept_offsets = g_new(uint32_t, MP_PARTITION_IDS)};
    return g_memdup2(&thinning, sizeof thinning);
}

void mp_thinning_free(struct mp_thinning *thinning)
{
    mp_chunk_writer_free(thinning->writer);
    g_free(thinning->kept);
    g_free(thinning->kept_offsets);
    g_free(thinning);
}

int64_t mp_thinning_horizon_ns(const struct mp_thinning *thinning)
{
    return thinning->dropped_before_ns;
}

static void keep_rows(struct mp_thinning *thinning, struct mp_scan *scan, struct mp_selection found)
{
    static const int needed[] = {MP_ALLOCATION_ID,        MP_ALLOCATION_ADDRESS,    MP_ALLOCATION_SIZE,
                                 MP_ALLOCATION_ALLOC_NS,  MP_ALLOCATION_ACCOUNT_ID, MP_ALLOCATION_ZONE_ID,
                                 MP_ALLOCATION_THREAD_ID, MP_ALLOCATION_FRAME};
    const uint64_t *columns[MP_ALLOCATION_COLUMNS] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        columns[needed[i]] = mp_scan_column(scan, needed[i]);
    const uint64_t *holders =
        thinning->gone_processes ? mp_scan_column(scan, MP_ALLOCATION_LAST_PROCESS_ID) : NULL;
    const uint64_t *makers = holders ? mp_scan_column(scan, MP_ALLOCATION_FIRST_PROCESS_ID) : NULL;

    struct mp_allocation_batch *kept = thinning->kept;
    for (uint32_t i = 0; i < found.count && kept->count < MP_PARTITION_IDS; i++) {
        uint32_t row = found.rows[i];
        if (holders && g_hash_table_contains(thinning->gone_processes, GSIZE_TO_POINTER(holders[row]))) {
            thinning->gone_count++;
            continue;
        }
        thinning->has_handovers |= holders && holders[row] != makers[row];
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
        thinning->kept_offsets[kept->count] = columns[MP_ALLOCATION_ID][row] - kept->first_id;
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
 * Of these ids, all of one partition, reads the rows that outlived the horizon, with the accounts that they
 * had then. Those were all survivors, so their frees are among the changes that stay.
 */
static void read_kept(struct mp_thinning *thinning, struct mp_events *events, struct mp_range ids)
{
    struct mp_statements *statements = thinning->statements;
    struct mp_filter filter = mp_filter_all();
    filter.as_of_ns = thinning->dropped_before_ns - 1;
    mp_filter_narrow(&filter, MP_ALLOCATION_ID, ids.min, ids.max);
    mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, thinning->dropped_before_ns, UINT64_MAX);
    thinning->kept->count = thinning->kept->contexts.count = 0;
    thinning->has_handovers = false;
    struct mp_scan *scan = mp_scan_allocations(events, &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);)
        keep_rows(thinning, scan, found);
    mp_scan_finish(scan, mp_statements_error_slot(statements));
}

/* Replaces the chunks of these ids by one. */
static void write_kept(struct mp_thinning *thinning, struct mp_range ids)
{
    struct mp_statements *statements = thinning->statements;
    mp_statements_run(statements,
                      MP_BIND(statements, "DELETE FROM allocation_chunks WHERE first_id BETWEEN ? AND ?",
                              ids.min, ids.max));
    if (thinning->kept->count > 0)
        mp_write_allocations(thinning->writer, thinning->kept, thinning->kept_offsets);
}

/*
 * The chunks before `last_id` had ended by the horizon. A change concerns an earlier allocation, so one that
 * is older than the first chunk to stay whole has been applied by the thinning.
 */
static void thin_allocations(struct mp_thinning *thinning, int64_t last_id, int64_t applied_before_ns)
{
    struct mp_statements *statements = thinning->statements;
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
        struct mp_range ids = {first_id, MIN(last_id, end_id)};
        read_kept(thinning, events, ids);
        write_kept(thinning, ids);
        mp_statements_run(
            statements,
            MP_BIND(statements,
                    "DELETE FROM change_chunks WHERE id_partition = ? AND kind IN (?, ?) AND last_ns < ?",
                    partition, MP_CHANGE_FREE, MP_CHANGE_MOVE,
                    end_id <= last_id ? thinning->dropped_before_ns : applied_before_ns));
    }
    mp_events_free(events);

    /* Changes to a partition of which no row is left. */
    mp_statements_run(statements,
                      MP_BIND(statements,
                              "DELETE FROM change_chunks WHERE id_partition < (?2 + 1) / ?1 AND id_partition"
                              " NOT IN (SELECT first_id / ?1 FROM allocation_chunks)",
                              MP_PARTITION_IDS, last_id));
}

static void drop_allocations(struct mp_thinning *thinning)
{
    struct mp_statements *statements = thinning->statements;
    sqlite3_stmt *query = MP_BIND(statements,
                                  "SELECT first_id - 1, first_ns FROM allocation_chunks"
                                  " WHERE max(last_ns, last_free_ns) >= ?"
                                  " UNION ALL SELECT * FROM (SELECT last_id, last_ns FROM allocation_chunks"
                                  " ORDER BY first_id DESC LIMIT 1) ORDER BY 1 LIMIT 1",
                                  thinning->dropped_before_ns);
    if (!mp_statements_step(statements, query))
        return;
    int64_t last_id = sqlite3_column_int64(query, 0), applied_before_ns = sqlite3_column_int64(query, 1);
    sqlite3_reset(query);
    thin_allocations(thinning, last_id, MIN(applied_before_ns, thinning->dropped_before_ns));
}

void mp_thinning_drop_before(struct mp_thinning *thinning, int64_t time_ns, uint64_t graph_bytes)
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
    thinning->dropped_before_ns = time_ns;
    for (size_t i = 0; i < G_N_ELEMENTS(deletions); i++)
        mp_statements_run(thinning->statements, MP_BIND(thinning->statements, deletions[i], time_ns));
    mp_statements_run(
        thinning->statements,
        MP_BIND(thinning->statements,
                "DELETE FROM graph_chunks WHERE time_ns < ? AND snapshot_id NOT IN ("
                " SELECT snapshot_id FROM graph_chunks WHERE snapshot_id = (SELECT max(snapshot_id)"
                " FROM graph_chunks) GROUP BY 1 HAVING sum(length(data)) <= ? AND min(part) = 0)",
                time_ns, graph_bytes));
    drop_allocations(thinning);
}

static bool renumber(GHashTable *map, uint32_t *id)
{
    uint32_t new_id = GPOINTER_TO_UINT(g_hash_table_lookup(map, GUINT_TO_POINTER(*id)));
    if (new_id)
        *id = new_id;
    return new_id;
}

/* Of the id's partition, if that is complete and all in one thinned chunk. */
static void drop_handovers(struct mp_thinning *thinning, int64_t id)
{
    mp_statements_run(thinning->statements,
                      MP_BIND(thinning->statements,
                              "DELETE FROM change_chunks WHERE id_partition = ?1 AND kind = ?2"
                              " AND ?3 * (?1 + 1) <= (SELECT max(first_id) FROM allocation_chunks)"
                              " AND NOT EXISTS (SELECT 1 FROM allocation_chunks"
                              " WHERE first_id >= ?3 * ?1 AND first_id < ?3 * (?1 + 1) AND NOT thinned)",
                              id / MP_PARTITION_IDS, MP_CHANGE_HANDOVER, MP_PARTITION_IDS));
}

static void rewrite_chunk(struct mp_thinning *thinning, struct mp_events *events, struct mp_range ids,
                          GHashTable *threads, GHashTable *accounts)
{
    int64_t gone_before = thinning->gone_count;
    read_kept(thinning, events, ids);
    struct mp_allocation_batch *kept = thinning->kept;
    bool has_changed = thinning->gone_count > gone_before;
    for (uint32_t i = 0; i < kept->contexts.count; i++)
        has_changed |= renumber(threads, &kept->contexts.rows[i].thread_id);
    for (uint32_t i = 0; g_hash_table_size(accounts) > 0 && i < kept->count; i++)
        has_changed |= renumber(accounts, &kept->rows[i].account_id);
    if (has_changed)
        write_kept(thinning, ids);
    if (thinning->gone_processes && !thinning->has_handovers)
        drop_handovers(thinning, (int64_t)ids.min);
}

static void report_gone(struct mp_thinning *thinning)
{
    mp_statements_run(
        thinning->statements,
        MP_BIND(thinning->statements,
                "INSERT INTO problem_counts (id, kind, count, detail, time_ns) VALUES (?, "
                "'dropped_unfreed', ?, 'for --keep or --max-size, single blocks that ended processes"
                " had left were dropped; totals and leaks are exact', ?)"
                " ON CONFLICT DO UPDATE SET count = count + excluded.count",
                MP_DROPPED_UNFREED_PROBLEM_ID, thinning->gone_count, thinning->dropped_before_ns));
}

void mp_thinning_rewrite(struct mp_thinning *thinning, GHashTable *threads, GHashTable *accounts,
                         GHashTable *gone_processes)
{
    struct mp_statements *statements = thinning->statements;
    thinning->gone_processes = g_hash_table_size(gone_processes) > 0 ? gone_processes : NULL;
    thinning->gone_count = 0;
    if (!thinning->gone_processes && g_hash_table_size(threads) == 0)
        return;
    g_autoptr(GHashTable) last_ids =
        mp_statements_read_map(statements, "SELECT first_id, last_id FROM allocation_chunks WHERE thinned");
    struct mp_events *events = mp_events_new(statements->db);
    GHashTableIter chunks;
    g_hash_table_iter_init(&chunks, last_ids);
    for (void *first_id, *last_id; g_hash_table_iter_next(&chunks, &first_id, &last_id);)
        rewrite_chunk(thinning, events,
                      (struct mp_range){GPOINTER_TO_SIZE(first_id), GPOINTER_TO_SIZE(last_id)}, threads,
                      accounts);
    mp_events_free(events);
    thinning->gone_processes = NULL;
    if (thinning->gone_count > 0)
        report_gone(thinning);
}

uint64_t mp_thinning_kept_bytes(struct mp_thinning *thinning)
{
    return mp_statements_run_sql(thinning->statements,
                                 "SELECT total(length(survivors)) FROM allocation_chunks WHERE thinned");
}

void mp_thinning_drop_leftovers(struct mp_thinning *thinning)
{
    g_autoptr(GHashTable) unchanged = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) folded = mp_statements_read_map(
        thinning->statements, "SELECT id, 1 FROM processes WHERE folded_count NOT NULL");
    mp_thinning_rewrite(thinning, unchanged, unchanged, folded);
}
