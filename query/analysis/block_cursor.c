#include "query/analysis/block_cursor.h"

#include <string.h>

#include "core/store/format.h"
#include "query/analysis/block_choice.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/ids.h"
#include "query/text/error.h"
#include "query/text/terminal.h"

/* What is known of an account, a thread or a process. Each is judged when it is first met. */
enum { JUDGED = 1 << 0, CHOSEN = 1 << 1, SCANNED = 1 << 2, LIVE = 1 << 3 };

struct judgements {
    uint8_t *by_id;
    uint64_t id_limit;
    uint8_t (*judge)(struct mp_block_walk *walk, uint64_t id);
};

struct mp_block_walk {
    struct mp_block_choice choice;
    struct judgements accounts, threads, processes;
    mp_statement *process_query;
    enum mp_allocation_column process_column; /* the one that --process goes by */
    int64_t first_ns, last_ns;                /* for showing progress */
};

static uint8_t judge_account(struct mp_block_walk *walk, uint64_t id)
{
    return mp_block_choice_has_account(&walk->choice, id) ? CHOSEN : 0;
}

static uint8_t judge_thread(struct mp_block_walk *walk, uint64_t id)
{
    return mp_id_set_has(walk->choice.threads, (int64_t)id) ? CHOSEN : 0;
}

static uint8_t judge_process(struct mp_block_walk *walk, uint64_t id)
{
    mp_statement *row = walk->process_query;
    sqlite3_reset(row);
    sqlite3_bind_int64(row, 1, (int64_t)id);
    if (!mp_sql_next(row, walk->choice.error))
        return mp_fail(walk->choice.error, "the capture is damaged: an allocation has no process");
    return (mp_id_set_has(walk->choice.processes, (int64_t)id) ? CHOSEN : 0) |
           (sqlite3_column_int(row, 0) ? SCANNED : 0) | (sqlite3_column_int(row, 1) ? LIVE : 0);
}

static struct judgements new_judgements(const mp_scope *scope, const char *table,
                                        uint8_t (*judge)(struct mp_block_walk *, uint64_t), GError **error)
{
    int64_t last_id = mp_sql_integer(scope->db, error, "SELECT max(id) FROM %s", table);
    uint64_t id_limit = CLAMP(last_id, 0, MP_MAX_ROW_ID) + 1;
    return (struct judgements){g_malloc0(id_limit), id_limit, judge};
}

/* An id that the table cannot have counts as 0, which nothing has. */
static inline uint8_t judgement(struct mp_block_walk *walk, const struct judgements *known, uint64_t id)
{
    id = id < known->id_limit ? id : 0;
    if (G_UNLIKELY(!known->by_id[id]))
        known->by_id[id] = JUDGED | known->judge(walk, id);
    return known->by_id[id];
}

struct mp_filter mp_filter_window(const mp_scope *scope, int column)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, column, scope->from_ns, scope->to_ns - 1);
    return filter;
}

void mp_block_cursor_restart(mp_block_cursor *blocks, const struct mp_filter *filter)
{
    /* The new scan starts first, so that both see one snapshot. */
    struct mp_scan *previous = blocks->scan;
    blocks->scan = mp_scan_allocations(mp_capture_events(blocks->walk->choice.scope.capture), filter);
    if (previous)
        mp_scan_finish(previous, NULL);
    blocks->next = blocks->chunk.count = 0;
}

static bool asks_about_ends(const struct mp_filter *filter)
{
    const struct mp_range *freed = &filter->ranges[MP_ALLOCATION_FREE_NS];
    return freed->min > 0 || freed->max < UINT64_MAX || filter->ranges[MP_ALLOCATION_END_NS].min > 0;
}

mp_block_cursor *mp_block_cursor_begin(const mp_scope *scope, const struct mp_filter *filter, GError **error)
{
    mp_block_cursor *blocks = g_new0(mp_block_cursor, 1);
    struct mp_block_walk *walk = blocks->walk = g_new0(struct mp_block_walk, 1);
    /* The scan comes first, since it holds the snapshot. */
    blocks->scan = mp_scan_allocations(mp_capture_events(scope->capture), filter);
    mp_block_choice_init(&walk->choice, scope, error);
    walk->accounts = new_judgements(scope, "accounts", judge_account, error);
    walk->threads = new_judgements(scope, "threads", judge_thread, error);
    walk->processes = new_judgements(scope, "processes", judge_process, error);
    walk->process_query =
        mp_sql_prepare(scope->db, error, "SELECT leak_scan = 'done', is_live FROM processes WHERE id = ?");
    walk->process_column =
        asks_about_ends(filter) ? MP_ALLOCATION_PROCESS_ID : MP_ALLOCATION_FIRST_PROCESS_ID;

    struct mp_capture_facts facts = mp_capture_facts_read(scope->db, error);
    const struct mp_range *range = &filter->ranges[MP_ALLOCATION_ALLOC_NS];
    walk->first_ns = (int64_t)range->min;
    walk->last_ns = (int64_t)MIN(range->max, (uint64_t)facts.duration_ns);
    blocks->accounts = walk->choice.accounts->by_id;
    blocks->chosen_rows = g_new(bool, MP_PARTITION_IDS);
    blocks->sample_bytes = MAX(facts.sample_bytes, 0);
    return blocks;
}

void mp_block_cursor_end(mp_block_cursor *blocks)
{
    struct mp_block_walk *walk = blocks->walk;
    mp_scan_finish(blocks->scan, NULL);
    mp_block_choice_clear(&walk->choice);
    sqlite3_finalize(walk->process_query);
    g_free(walk->accounts.by_id);
    g_free(walk->threads.by_id);
    g_free(walk->processes.by_id);
    g_free(walk);
    g_free(blocks->chosen_rows);
    g_free(blocks);
}

static void narrow_rows(mp_block_cursor *blocks, const struct judgements *all_known,
                        enum mp_allocation_column column)
{
    const struct mp_selection chunk = blocks->chunk;
    const struct judgements known = *all_known;
    const uint64_t *ids = blocks->columns[column] = mp_scan_column(blocks->scan, column);
    bool *chosen = blocks->chosen_rows;
    for (uint32_t i = 0; i < chunk.count; i++)
        chosen[i] &= (judgement(blocks->walk, &known, ids[chunk.rows[i]]) & CHOSEN) != 0;
}

static void narrow_to_calls(mp_block_cursor *blocks, GHashTable *zone_ids)
{
    const uint64_t *ids = mp_scan_column(blocks->scan, MP_ALLOCATION_ZONE_ID);
    for (uint32_t i = 0; i < blocks->chunk.count; i++)
        blocks->chosen_rows[i] &=
            g_hash_table_contains(zone_ids, GSIZE_TO_POINTER(ids[blocks->chunk.rows[i]]));
}

/* If it succeeds, every row of the chunk has an account that is loaded. */
static bool choose_rows(mp_block_cursor *blocks)
{
    struct mp_block_walk *walk = blocks->walk;
    memset(blocks->chosen_rows, true, blocks->chunk.count);
    narrow_rows(blocks, &walk->accounts, MP_ALLOCATION_ACCOUNT_ID);
    if (walk->choice.threads)
        narrow_rows(blocks, &walk->threads, MP_ALLOCATION_THREAD_ID);
    if (walk->choice.processes)
        narrow_rows(blocks, &walk->processes, walk->process_column);
    if (walk->choice.scope.zone_call_ids)
        narrow_to_calls(blocks, walk->choice.scope.zone_call_ids);
    return !*walk->choice.error && !mp_scan_error(blocks->scan);
}

static void show_progress(mp_block_cursor *blocks)
{
    const struct mp_block_walk *walk = blocks->walk;
    blocks->row = blocks->chunk.rows[0];
    double done_ns = (double)(mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS) - walk->first_ns);
    mp_progress("Reading allocations", done_ns / ((double)walk->last_ns - (double)walk->first_ns));
}

bool mp_block_cursor_next_chunk(mp_block_cursor *blocks)
{
    GError **error = blocks->walk->choice.error;
    memset(blocks->columns, 0, sizeof blocks->columns);
    blocks->has_read_history = false;
    blocks->next = 0;
    if (*error || !mp_scan_next(blocks->scan, &blocks->chunk) || !choose_rows(blocks)) {
        blocks->chunk.count = 0;
        const GError *failure = mp_scan_error(blocks->scan);
        return failure && mp_fail(error, "%s", failure->message);
    }
    if (mp_progress_is_due())
        show_progress(blocks);
    return true;
}

bool mp_block_is_chosen_as(mp_block_cursor *blocks, uint64_t account_id, uint64_t process_id)
{
    struct mp_block_walk *walk = blocks->walk;
    return judgement(walk, &walk->accounts, account_id) & judgement(walk, &walk->processes, process_id) &
           judgement(walk, &walk->threads, mp_block_get(blocks, MP_ALLOCATION_THREAD_ID)) & CHOSEN;
}

static uint8_t last_holder(mp_block_cursor *blocks)
{
    return judgement(blocks->walk, &blocks->walk->processes,
                     mp_block_get(blocks, MP_ALLOCATION_LAST_PROCESS_ID));
}

bool mp_block_is_live(mp_block_cursor *blocks)
{
    return last_holder(blocks) & LIVE;
}

enum mp_leak_kind mp_block_leak_kind(mp_block_cursor *blocks)
{
    return mp_leak_kind_of(mp_block_get(blocks, MP_ALLOCATION_VERDICT), last_holder(blocks) & SCANNED);
}
