#include "query/analysis/blocks.h"

#include <string.h>

#include "query/text/error.h"
#include "query/text/terminal.h"

enum { MAX_THREAD_ID = 1 << 26 };

enum account_state { UNSEEN, LEFT_OUT, CHOSEN };

struct block_thread {
    bool loaded, chosen, scanned, is_live;
};

/* Which accounts and threads the scope chooses. Each is judged when it is first met. */
struct mp_block_choice {
    GError **error;
    struct mp_capture *capture;
    mp_scope scope;
    GHashTable *pools, *places, *chosen_threads; /* NULL: all are chosen */
    struct mp_accounts *accounts;
    uint8_t *account_states; /* by id */
    mp_statement *thread_query;
    struct block_thread *threads; /* by id */
    uint64_t thread_limit;
    int64_t first_ns, last_ns; /* for showing progress */
};

static GHashTable *parse_ids(const char *ids)
{
    GHashTable *set = ids ? g_hash_table_new(NULL, NULL) : NULL;
    for (int64_t id; ids && mp_next_id(&ids, &id);)
        g_hash_table_add(set, GSIZE_TO_POINTER(id));
    return set;
}

static bool allows(GHashTable *set, int64_t id)
{
    return !set || g_hash_table_contains(set, GSIZE_TO_POINTER(id));
}

struct mp_filter mp_filter_window(const mp_scope *scope, int column)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, column, scope->from_ns, scope->to_ns - 1);
    return filter;
}

void mp_blocks_restart(mp_blocks *blocks, const struct mp_filter *filter)
{
    /* The new scan starts first, so that both see one snapshot. */
    struct mp_scan *previous = blocks->scan;
    blocks->scan = mp_scan_allocations(mp_capture_events(blocks->choice->capture), filter);
    if (previous)
        mp_scan_finish(previous, NULL);
    blocks->next = blocks->chunk.count = 0;
}

mp_blocks *mp_blocks_begin(const mp_scope *scope, const struct mp_filter *filter, GError **error)
{
    mp_blocks *blocks = g_new0(mp_blocks, 1);
    struct mp_block_choice *choice = blocks->choice = g_new0(struct mp_block_choice, 1);
    choice->error = error;
    choice->capture = scope->capture;
    mp_blocks_restart(blocks, filter);

    choice->pools = parse_ids(scope->pool_ids);
    choice->scope = *scope;
    choice->places = parse_ids(scope->place_ids);
    choice->chosen_threads = parse_ids(scope->thread_ids);
    choice->accounts = mp_capture_accounts(scope->capture);
    choice->account_states = g_malloc0(choice->accounts->id_limit);
    choice->thread_query = mp_sql_prepare(scope->db, error,
                                          "SELECT p.leak_scan = 'done', p.is_live FROM threads t"
                                          " JOIN processes p ON p.id = t.process_id WHERE t.id = ?");
    int64_t last_thread_id = mp_sql_integer(scope->db, error, "SELECT max(id) FROM threads");
    choice->thread_limit = CLAMP(last_thread_id, 0, MAX_THREAD_ID) + 1;
    choice->threads = g_new0(struct block_thread, choice->thread_limit);

    const struct mp_range *range = &filter->ranges[MP_ALLOCATION_ALLOC_NS];
    uint64_t duration_ns = mp_sql_integer(scope->db, error, "SELECT duration_ns FROM capture_info");
    choice->first_ns = (int64_t)range->min;
    choice->last_ns = (int64_t)MIN(range->max, duration_ns);
    blocks->accounts = choice->accounts->by_id;
    blocks->chosen_rows = g_new(bool, MP_BLOCK_ROWS);
    blocks->sample_bytes = mp_sql_integer(scope->db, error, "SELECT max(sample_bytes, 0) FROM capture_info");
    return blocks;
}

void mp_blocks_end(mp_blocks *blocks)
{
    struct mp_block_choice *choice = blocks->choice;
    mp_scan_finish(blocks->scan, NULL);
    GHashTable *tables[] = {choice->pools, choice->places, choice->chosen_threads};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_clear_pointer(&tables[i], g_hash_table_unref);
    sqlite3_finalize(choice->thread_query);
    g_free(choice->account_states);
    g_free(choice->threads);
    g_free(choice);
    g_free(blocks->chosen_rows);
    g_free(blocks);
}

static bool judge_account(struct mp_block_choice *choice, int64_t id)
{
    const struct mp_account *account = &choice->accounts->by_id[id];
    g_autoptr(GError) failure = NULL;
    if (!account->loaded && !mp_accounts_load(choice->accounts, id, &failure))
        return mp_fail(choice->error, "%s", failure->message);
    bool chosen =
        allows(choice->pools, account->pool_id) && allows(choice->places, account->place_id) &&
        mp_scope_chooses_account(&choice->scope, id, account->stack_id, account->tracked, choice->error);
    choice->account_states[id] = chosen ? CHOSEN : LEFT_OUT;
    return true;
}

static void load_thread(struct mp_block_choice *choice, uint64_t id, struct block_thread *thread)
{
    thread->loaded = true;
    thread->chosen = allows(choice->chosen_threads, (int64_t)id);
    sqlite3_reset(choice->thread_query);
    sqlite3_bind_int64(choice->thread_query, 1, (int64_t)id);
    if (mp_sql_next(choice->thread_query, choice->error)) {
        thread->scanned = sqlite3_column_int(choice->thread_query, 0);
        thread->is_live = sqlite3_column_int(choice->thread_query, 1);
    } else {
        mp_fail(choice->error, "the capture is damaged: an allocation has no thread");
    }
}

static inline const struct block_thread *thread_for(struct mp_block_choice *choice, uint64_t id)
{
    struct block_thread *thread = &choice->threads[id < choice->thread_limit ? id : 0];
    if (G_UNLIKELY(!thread->loaded))
        load_thread(choice, id, thread);
    return thread;
}

/* Afterwards every row of the chunk has an account that is loaded. */
static bool choose_by_account(mp_blocks *blocks)
{
    struct mp_block_choice *choice = blocks->choice;
    const struct mp_selection chunk = blocks->chunk;
    const uint64_t *ids = blocks->columns[MP_ALLOCATION_ACCOUNT_ID] =
        mp_scan_column(blocks->scan, MP_ALLOCATION_ACCOUNT_ID);
    uint64_t id_limit = choice->accounts->id_limit;
    const uint8_t *states = choice->account_states;
    bool *chosen = blocks->chosen_rows;
    for (uint32_t i = 0; i < chunk.count; i++) {
        uint64_t id = ids[chunk.rows[i]] < id_limit ? ids[chunk.rows[i]] : 0;
        if (G_UNLIKELY(states[id] == UNSEEN) && !judge_account(choice, (int64_t)id))
            return false;
        chosen[i] = states[id] == CHOSEN;
    }
    return true;
}

static void choose_by_thread(mp_blocks *blocks)
{
    const struct mp_selection chunk = blocks->chunk;
    const uint64_t *ids = mp_scan_column(blocks->scan, MP_ALLOCATION_THREAD_ID);
    for (uint32_t i = 0; i < chunk.count; i++)
        blocks->chosen_rows[i] &= thread_for(blocks->choice, ids[chunk.rows[i]])->chosen;
}

static void show_progress(mp_blocks *blocks)
{
    const struct mp_block_choice *choice = blocks->choice;
    blocks->row = blocks->chunk.rows[0];
    double done_ns = (double)(mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS) - choice->first_ns);
    mp_progress("Reading allocations", done_ns / ((double)choice->last_ns - (double)choice->first_ns));
}

bool mp_blocks_next_chunk(mp_blocks *blocks)
{
    const struct mp_block_choice *choice = blocks->choice;
    memset(blocks->columns, 0, sizeof blocks->columns);
    blocks->next = 0;
    if (*choice->error || !mp_scan_next(blocks->scan, &blocks->chunk) || !choose_by_account(blocks)) {
        blocks->chunk.count = 0;
        const GError *failure = mp_scan_error(blocks->scan);
        return failure && mp_fail(choice->error, "%s", failure->message);
    }
    if (choice->chosen_threads)
        choose_by_thread(blocks);
    if (mp_progress_is_due())
        show_progress(blocks);
    return true;
}

bool mp_block_is_live(mp_blocks *blocks)
{
    return thread_for(blocks->choice, mp_block_get(blocks, MP_ALLOCATION_THREAD_ID))->is_live;
}

enum mp_leak_kind mp_block_leak_kind(mp_blocks *blocks)
{
    int64_t verdict = mp_block_get(blocks, MP_ALLOCATION_VERDICT);
    if (verdict == MP_CHANGE_LOST)
        return MP_LEAK_LOST;
    if (verdict == MP_CHANGE_INDIRECT)
        return MP_LEAK_INDIRECT;
    bool is_reachable = blocks->account->has_reachable &&
                        thread_for(blocks->choice, mp_block_get(blocks, MP_ALLOCATION_THREAD_ID))->scanned;
    return is_reachable ? MP_LEAK_REACHABLE : MP_LEAK_UNKNOWN;
}
