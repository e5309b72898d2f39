#include "core/store/size_cap.h"

#include "core/store/folding.h"
#include "core/store/format.h"

/* Shares of the cap. */
enum {
    LOG_SHARE = 8,      /* for the write-ahead log */
    RESERVE_SHARE = 16, /* for the rows that come between two commits */
    FOLDING_SHARE = 16, /* up to this, ended threads and processes keep their rows if there is another way */
    GRAPH_SHARE = 4,    /* up to this, the latest snapshot keeps its graph, likewise */
    KEPT_SHARE = 2,     /* up to this, so do the blocks that folded processes left */
};

enum {
    STEP_SHARE = 8, /* of the events, dropped in one step */
    MAX_STEPS = 24, /* then everything that has ended goes */
    COMMITS_A_LOG = 4,
    LEAST_COMMIT_BYTES = 64 << 10,
};

struct mp_size_cap {
    struct mp_statements *statements;
    struct mp_thinning *thinning;
    uint64_t max_bytes;
    uint64_t limit_bytes; /* rises when nothing more can be dropped, so as not to try in vain */
    uint64_t uncommitted_bytes;
    bool has_dropped_uncommitted;
};

static uint64_t normal_limit(const struct mp_size_cap *cap)
{
    return cap->max_bytes - cap->max_bytes / LOG_SHARE - cap->max_bytes / RESERVE_SHARE;
}

struct mp_size_cap *mp_size_cap_new(struct mp_statements *statements, struct mp_thinning *thinning,
                                    uint64_t max_bytes)
{
    struct mp_size_cap cap = {statements, thinning, .max_bytes = max_bytes};
    cap.limit_bytes = normal_limit(&cap);
    return g_memdup2(&cap, sizeof cap);
}

static int64_t horizon_ns(const struct mp_size_cap *cap)
{
    return mp_thinning_horizon_ns(cap->thinning);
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
    return used_bytes(cap) + size_bytes <= cap->max_bytes - cap->max_bytes / RESERVE_SHARE;
}

void mp_size_cap_forbid_growth(struct mp_size_cap *cap)
{
    g_autofree char *limit =
        g_strdup_printf("PRAGMA max_page_count = %d", (int)MIN(cap->max_bytes / MP_PAGE_BYTES, INT32_MAX));
    mp_statements_script(cap->statements, limit);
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
    int64_t by_time = horizon_ns(cap) + (end_ns - horizon_ns(cap)) / STEP_SHARE;
    sqlite3_stmt *query = MP_BIND(
        cap->statements,
        "WITH ends AS (SELECT max(last_ns, last_free_ns) AS time FROM allocation_chunks WHERE time >= ?1"
        "              UNION ALL SELECT last_end_ns FROM zone_chunks)"
        " SELECT time FROM ends ORDER BY time LIMIT 1 OFFSET (SELECT count(*) / ?2 FROM ends)",
        horizon_ns(cap), STEP_SHARE);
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
                              cap->max_bytes, horizon_ns(cap)));
}

static void fold_if_worthwhile(struct mp_size_cap *cap)
{
    if (mp_foldable_bytes(cap->statements) <= cap->max_bytes / FOLDING_SHARE)
        return;
    mp_fold(cap->statements, cap->thinning, MP_FOLD_FOR_ROOM);
    if (mp_thinning_kept_bytes(cap->thinning) > cap->max_bytes / KEPT_SHARE)
        mp_thinning_drop_leftovers(cap->thinning);
}

/* It frees some more than is needed, so that the cost of a round is spread over many chunks. */
static void drop_oldest(struct mp_size_cap *cap, uint64_t size_bytes, bool may_fold)
{
    uint64_t goal_bytes = normal_limit(cap) - cap->max_bytes / RESERVE_SHARE;
    int64_t end_ns = latest_ns(cap) + 1;
    for (int step = 1; horizon_ns(cap) < end_ns && used_bytes(cap) + size_bytes > goal_bytes; step++) {
        mp_thinning_drop_before(cap->thinning, step < MAX_STEPS ? next_horizon(cap, end_ns) : end_ns,
                                cap->max_bytes / GRAPH_SHARE);
        if (may_fold)
            fold_if_worthwhile(cap);
    }
}

static void set_limit(struct mp_size_cap *cap, uint64_t needed_bytes)
{
    cap->limit_bytes = normal_limit(cap);
    if (needed_bytes > cap->max_bytes)
        cap->limit_bytes = needed_bytes + needed_bytes / STEP_SHARE;
    else if (needed_bytes > cap->limit_bytes)
        cap->limit_bytes = (needed_bytes + cap->max_bytes) / 2;
}

void mp_size_cap_make_room(struct mp_size_cap *cap, uint64_t size_bytes)
{
    cap->uncommitted_bytes += size_bytes;
    if (used_bytes(cap) + size_bytes <= cap->limit_bytes + cap->max_bytes / RESERVE_SHARE)
        return;
    drop_oldest(cap, size_bytes, false);
    set_limit(cap, used_bytes(cap) + size_bytes);
    cap->has_dropped_uncommitted = true;
}

bool mp_size_cap_needs_commit(const struct mp_size_cap *cap)
{
    uint64_t log_bytes = MAX(cap->max_bytes, cap->limit_bytes) / LOG_SHARE;
    return cap->uncommitted_bytes > MAX(log_bytes / COMMITS_A_LOG, LEAST_COMMIT_BYTES);
}

void mp_size_cap_before_commit(struct mp_size_cap *cap)
{
    cap->uncommitted_bytes = 0;
    if (!cap->has_dropped_uncommitted && used_bytes(cap) <= cap->limit_bytes)
        return;
    if (cap->has_dropped_uncommitted) {
        /* This takes the rest of a graph that was dropped while it was being written. */
        mp_thinning_drop_before(cap->thinning, horizon_ns(cap), cap->max_bytes / GRAPH_SHARE);
        fold_if_worthwhile(cap);
    }
    cap->has_dropped_uncommitted = false;
    if (used_bytes(cap) > normal_limit(cap))
        drop_oldest(cap, 0, true);
    if (used_bytes(cap) > cap->max_bytes) {
        mp_thinning_drop_before(cap->thinning, horizon_ns(cap), 0);
        mp_fold(cap->statements, cap->thinning, MP_FOLD_FOR_ROOM);
    }
    if (used_bytes(cap) > cap->max_bytes)
        mp_thinning_drop_leftovers(cap->thinning);
    if (used_bytes(cap) > cap->max_bytes)
        report_excess(cap);
    set_limit(cap, used_bytes(cap));
}

bool mp_size_cap_is_bloated(struct mp_size_cap *cap)
{
    uint64_t file_bytes = mp_statements_run_sql(cap->statements, "PRAGMA page_count") * MP_PAGE_BYTES;
    return file_bytes > cap->max_bytes && used_bytes(cap) <= cap->max_bytes;
}
