#include "query/analysis/blocks.h"

#include <string.h>

#include "core/store/estimate.h"
#include "query/text/error.h"
#include "query/text/terminal.h"

enum { MAX_ID = 1 << 26 };

struct block_thread {
    bool loaded, chosen, scanned;
};

/* Accounts and threads are read when first met, so that a narrow window costs little in a large capture. */
struct mp_block_lookup {
    GError **error;
    GHashTable *pools, *stacks, *places, *chosen_threads; /* NULL: all are chosen */
    GHashTable *site_numbers;
    mp_statement *account_query, *thread_query;
    struct mp_account *accounts;
    struct block_thread *threads;
    int64_t account_limit, thread_limit;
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

static int64_t id_limit(sqlite3 *db, const char *table, GError **error)
{
    int64_t last = mp_sql_integer(db, error, "SELECT max(id) FROM %s", table);
    return CLAMP(last, 0, MAX_ID) + 1;
}

mp_blocks *mp_blocks_begin(const mp_scope *scope, const struct mp_filter *filter, GError **error)
{
    mp_blocks *blocks = g_new0(mp_blocks, 1);
    struct mp_block_lookup *lookup = blocks->lookup = g_new0(struct mp_block_lookup, 1);
    blocks->scan = mp_scan_allocations(mp_capture_events(scope->capture), filter);
    blocks->sample_bytes = mp_sql_integer(scope->db, error, "SELECT sample_bytes FROM capture_info");
    lookup->error = error;
    lookup->pools = parse_ids(scope->pool_ids);
    lookup->stacks = parse_ids(scope->stack_ids);
    lookup->places = parse_ids(scope->place_ids);
    lookup->chosen_threads = parse_ids(scope->thread_ids);
    lookup->site_numbers = g_hash_table_new(NULL, NULL);
    lookup->account_query =
        mp_sql_prepare(scope->db, error,
                       "SELECT s.id, s.pool_id, s.stack_id, a.place_id, s.tracked, s.reachable_count > 0"
                       " FROM accounts a JOIN site_totals s ON s.id = a.site_id WHERE a.id = ?");
    lookup->thread_query = mp_sql_prepare(
        scope->db, error,
        "SELECT p.leak_scan = 'done' FROM threads t JOIN processes p ON p.id = t.process_id WHERE t.id = ?");
    lookup->account_limit = id_limit(scope->db, "accounts", error);
    lookup->thread_limit = id_limit(scope->db, "threads", error);
    lookup->accounts = g_new0(struct mp_account, lookup->account_limit);
    lookup->threads = g_new0(struct block_thread, lookup->thread_limit);
    const struct mp_range *range = &filter->ranges[MP_ALLOCATION_ALLOC_NS];
    uint64_t duration_ns = mp_sql_integer(scope->db, error, "SELECT duration_ns FROM capture_info");
    lookup->first_ns = (int64_t)range->min;
    lookup->last_ns = (int64_t)MIN(range->max, duration_ns);
    return blocks;
}

void mp_blocks_end(mp_blocks *blocks)
{
    struct mp_block_lookup *lookup = blocks->lookup;
    mp_scan_finish(blocks->scan, NULL);
    GHashTable *tables[] = {lookup->pools, lookup->stacks, lookup->places, lookup->chosen_threads,
                            lookup->site_numbers};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_clear_pointer(&tables[i], g_hash_table_unref);
    sqlite3_finalize(lookup->account_query);
    sqlite3_finalize(lookup->thread_query);
    g_free(lookup->accounts);
    g_free(lookup->threads);
    g_free(lookup);
    g_free(blocks);
}

static bool look_up(mp_statement *query, int64_t id, GError **error)
{
    sqlite3_reset(query);
    sqlite3_bind_int64(query, 1, id);
    return mp_sql_next(query, error) ||
           mp_fail(error, "the capture is damaged: an allocation has no account or no thread");
}

static void load_account(struct mp_block_lookup *lookup, int64_t id, struct mp_account *account)
{
    mp_statement *query = lookup->account_query;
    account->loaded = true;
    if (!look_up(query, id, lookup->error))
        return;
    account->site_id = sqlite3_column_int64(query, 0);
    gpointer site_id = GSIZE_TO_POINTER(account->site_id);
    gpointer number = GUINT_TO_POINTER(g_hash_table_size(lookup->site_numbers));
    if (!g_hash_table_contains(lookup->site_numbers, site_id))
        g_hash_table_insert(lookup->site_numbers, site_id, number);
    account->site = GPOINTER_TO_UINT(g_hash_table_lookup(lookup->site_numbers, site_id));
    account->pool_id = sqlite3_column_int64(query, 1);
    account->stack_id = sqlite3_column_int64(query, 2);
    account->place_id = sqlite3_column_int64(query, 3);
    account->tracked = sqlite3_column_int(query, 4);
    account->has_reachable = sqlite3_column_int(query, 5);
    account->chosen = allows(lookup->pools, account->pool_id) && allows(lookup->stacks, account->stack_id) &&
                      allows(lookup->places, account->place_id);
}

static const struct block_thread *current_thread(mp_blocks *blocks)
{
    struct mp_block_lookup *lookup = blocks->lookup;
    int64_t id = mp_block_get(blocks, MP_ALLOCATION_THREAD_ID);
    struct block_thread *thread = &lookup->threads[id < lookup->thread_limit ? id : 0];
    if (G_UNLIKELY(!thread->loaded)) {
        thread->loaded = true;
        thread->chosen = allows(lookup->chosen_threads, id);
        thread->scanned =
            look_up(lookup->thread_query, id, lookup->error) && sqlite3_column_int(lookup->thread_query, 0);
    }
    return thread;
}

static bool next_chunk(mp_blocks *blocks)
{
    const struct mp_block_lookup *lookup = blocks->lookup;
    if (*lookup->error)
        return false;
    if (!mp_scan_next(blocks->scan, &blocks->chunk)) {
        const GError *failure = mp_scan_error(blocks->scan);
        return failure && mp_fail(lookup->error, "%s", failure->message);
    }
    memset(blocks->columns, 0, sizeof blocks->columns);
    blocks->next = 0;
    if (mp_progress_is_due()) {
        blocks->row = blocks->chunk.rows[0];
        double done_ns = (double)(mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS) - lookup->first_ns);
        mp_progress("Reading allocations", done_ns / ((double)lookup->last_ns - (double)lookup->first_ns));
    }
    return true;
}

bool mp_blocks_next_any(mp_blocks *blocks)
{
    struct mp_block_lookup *lookup = blocks->lookup;
    if (G_UNLIKELY(blocks->next == blocks->chunk.count) && !next_chunk(blocks))
        return false;
    blocks->row = blocks->chunk.rows[blocks->next++];
    int64_t id = mp_block_get(blocks, MP_ALLOCATION_ACCOUNT_ID);
    struct mp_account *account = &lookup->accounts[id < lookup->account_limit ? id : 0];
    if (G_UNLIKELY(!account->loaded))
        load_account(lookup, id, account);
    blocks->account = account;
    blocks->chosen = account->chosen && (!lookup->chosen_threads || current_thread(blocks)->chosen);
    return true;
}

bool mp_blocks_next(mp_blocks *blocks)
{
    while (mp_blocks_next_any(blocks)) {
        if (blocks->chosen)
            return true;
    }
    return false;
}

struct mp_amount mp_block_amount(mp_blocks *blocks)
{
    int64_t size = mp_block_get(blocks, MP_ALLOCATION_SIZE);
    if (blocks->sample_bytes <= 0 || blocks->account->tracked)
        return (struct mp_amount){size, 1};
    struct mp_estimate estimate =
        mp_estimate_block(blocks->sample_bytes, mp_block_get(blocks, MP_ALLOCATION_ID), size);
    return (struct mp_amount){estimate.bytes, estimate.count};
}

enum mp_leak_kind mp_block_leak_kind(mp_blocks *blocks)
{
    int64_t verdict = mp_block_get(blocks, MP_ALLOCATION_VERDICT);
    if (verdict == MP_CHANGE_LOST)
        return MP_LEAK_LOST;
    if (verdict == MP_CHANGE_INDIRECT)
        return MP_LEAK_INDIRECT;
    return blocks->account->has_reachable && current_thread(blocks)->scanned ? MP_LEAK_REACHABLE
                                                                             : MP_LEAK_UNKNOWN;
}

void *mp_block_site_slot(const mp_blocks *blocks, GArray *per_site)
{
    uint32_t site = blocks->account->site;
    if (G_UNLIKELY(site >= per_site->len))
        g_array_set_size(per_site, site + 1);
    return per_site->data + (size_t)site * g_array_get_element_size(per_site);
}
