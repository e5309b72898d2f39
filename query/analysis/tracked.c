#include "query/analysis/tracked.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/processes.h"

/* What a process had allocated up to and including a time. */
struct running_total {
    int64_t time_ns;
    struct mp_amount sum;
};

struct mp_tracked_blocks {
    GHashTable *by_zone_call; /* from zones.id to struct mp_amount */
    GHashTable *by_process;   /* from processes.id to a GArray of struct running_total */
};

GHashTable *mp_tracked_pools(sqlite3 *db, GError **error)
{
    GHashTable *pools = g_hash_table_new(NULL, NULL);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error,
                       "SELECT pool_id, min(tracked) FROM site_totals"
                       " WHERE pool_id IN (SELECT pool_id FROM site_totals WHERE tracked) GROUP BY pool_id");
    while (mp_sql_next(row, error))
        g_hash_table_insert(pools, GSIZE_TO_POINTER(sqlite3_column_int64(row, 0)),
                            GINT_TO_POINTER(sqlite3_column_int(row, 1) ? MP_TRACKED_ALL : MP_TRACKED_SOME));
    return pools;
}

enum mp_tracked_share mp_tracked_share_of(GHashTable *tracked_pools, int64_t pool_id)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(tracked_pools, GSIZE_TO_POINTER(pool_id)));
}

static void add_to_zone_call(mp_tracked_blocks *tracked, int64_t zone_id, struct mp_amount amount)
{
    struct mp_amount *sum = g_hash_table_lookup(tracked->by_zone_call, GSIZE_TO_POINTER(zone_id));
    if (!sum)
        g_hash_table_insert(tracked->by_zone_call, GSIZE_TO_POINTER(zone_id),
                            sum = g_new0(struct mp_amount, 1));
    mp_amount_add(sum, amount);
}

static void add_to_process(mp_tracked_blocks *tracked, int64_t process_id, struct running_total block)
{
    GArray *totals = g_hash_table_lookup(tracked->by_process, GSIZE_TO_POINTER(process_id));
    if (totals) {
        mp_amount_add(&block.sum, g_array_index(totals, struct running_total, totals->len - 1).sum);
    } else {
        totals = g_array_new(FALSE, FALSE, sizeof block);
        g_hash_table_insert(tracked->by_process, GSIZE_TO_POINTER(process_id), totals);
    }
    g_array_append_val(totals, block);
}

mp_tracked_blocks *mp_tracked_blocks_left_out(const mp_scope *scope, GError **error)
{
    if (!scope->untracked)
        return NULL;
    mp_tracked_blocks *tracked = g_new(mp_tracked_blocks, 1);
    tracked->by_zone_call = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tracked->by_process = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) threads = mp_threads_read(scope->db, NULL, error);
    struct mp_filter all = mp_filter_all();
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &all, error);
    while (mp_block_cursor_next_any(blocks)) {
        if (!blocks->account->tracked)
            continue;
        struct running_total block = {mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS), mp_block_amount(blocks)};
        add_to_zone_call(tracked, mp_block_get(blocks, MP_ALLOCATION_ZONE_ID), block.sum);
        const struct mp_thread_info *thread =
            mp_thread_with_id(threads, mp_block_get(blocks, MP_ALLOCATION_THREAD_ID));
        if (thread)
            add_to_process(tracked, thread->process_id, block);
    }
    return tracked;
}

void mp_tracked_blocks_free(mp_tracked_blocks *tracked)
{
    g_hash_table_unref(tracked->by_zone_call);
    g_hash_table_unref(tracked->by_process);
    g_free(tracked);
}

static struct mp_amount less(struct mp_amount whole, struct mp_amount part)
{
    return (struct mp_amount){(int64_t)((uint64_t)whole.bytes - (uint64_t)part.bytes),
                              (int64_t)((uint64_t)whole.count - (uint64_t)part.count)};
}

struct mp_amount mp_zone_call_without(const mp_tracked_blocks *tracked, struct mp_amount stored,
                                      int64_t zone_id)
{
    const struct mp_amount *made =
        tracked ? g_hash_table_lookup(tracked->by_zone_call, GSIZE_TO_POINTER(zone_id)) : NULL;
    return made ? less(stored, *made) : stored;
}

static struct mp_amount total_before(const GArray *totals, int64_t time_ns)
{
    guint low = 0;
    for (guint high = totals->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(totals, struct running_total, middle).time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? g_array_index(totals, struct running_total, low - 1).sum : (struct mp_amount){0, 0};
}

struct mp_amount mp_window_without(const mp_tracked_blocks *tracked, struct mp_amount stored,
                                   int64_t process_id, int64_t from_ns, int64_t to_ns)
{
    const GArray *totals =
        tracked ? g_hash_table_lookup(tracked->by_process, GSIZE_TO_POINTER(process_id)) : NULL;
    return totals ? less(stored, less(total_before(totals, to_ns), total_before(totals, from_ns))) : stored;
}
